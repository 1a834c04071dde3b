"""The MLflow store: opening it safely, and writing and finding runs."""

from __future__ import annotations

import gc
import logging
import os
import posixpath
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.exceptions import MlflowException
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from rulelens._core.atomic_files import FULL_DISK, create_once, digest
from rulelens.errors import InputError, NotApplicableError
from rulelens.experiment.config.credentials import describe, redact
from rulelens.experiment.config.job_settings import Tracking

FORMAT = "1"
_STORE_ERRORS = (MlflowException, sqlalchemy.exc.SQLAlchemyError)
_NOT_IN_KEYS = re.compile(r"[^\w./ -]")
_PAGE = 5000
_LONGEST_PARAM = 6000
_LONGEST_KEY = 240  # MLflow takes 250 characters.
_SQLITE_FAILURES = ("database or disk is full", "disk I/O error")


class Store:
    """One MLflow experiment, and the folder ``home`` that holds the networks cached for it."""

    def __init__(self, uri: str, experiment: str, home: Path, artifacts: Path | None) -> None:
        self.uri, self.experiment, self.home, self.artifacts = uri, experiment, home, artifacts
        self.label = redact(uri)
        with self._reaching(ImportError):  # Such as a missing database driver.
            self.client = MlflowClient(uri)

    @classmethod
    def open(cls, tracking: Tracking) -> Store:
        """Open the store that ``MLFLOW_TRACKING_URI`` names, or else the SQLite file in the home folder."""
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # It logs a traceback for each error that it raises.
        home = tracking.folder
        uri = os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(home / "mlflow.db")
        if uri.startswith("sqlite:"):
            database = Path(sqlalchemy.make_url(uri).database or "").resolve()
            with _naming(str(database)):
                create_once(database, _create_database)
            _follow_move(database, artifacts := database.parent / "artifacts")
            return cls(_sqlite_uri(database), tracking.experiment, home, artifacts)
        is_database = re.match(r"postgresql|mysql|mssql", uri)  # A server chooses the artifacts' place itself.
        return cls(uri, tracking.experiment, home, home / "artifacts" if is_database else None)

    @contextmanager
    def _reaching(self, *others: type[Exception]) -> Iterator[None]:
        with _naming(self.label, *others):
            yield

    @cached_property
    def experiment_id(self) -> str:
        """The experiment's id; the first to ask creates it."""
        with self._reaching():
            found = self.client.get_experiment_by_name(self.experiment)
            if found and found.lifecycle_stage == "active":
                return str(found.experiment_id)
            with suppress(MlflowException):  # Another process may win the race; its experiment serves as well.
                if found:  # A deleted experiment keeps its name, and can be renamed only while it is active.
                    self.client.restore_experiment(found.experiment_id)
                    self.client.rename_experiment(found.experiment_id, f"{found.name} (deleted {found.experiment_id})")
                    self.client.delete_experiment(found.experiment_id)
            tags = {"rulelens.format": FORMAT, "mlflow.experimentKind": "custom_model_development"}
            try:
                location = self.artifacts.as_uri() if self.artifacts else None
                return str(self.client.create_experiment(self.experiment, location, tags))
            except MlflowException:
                if found := self.client.get_experiment_by_name(self.experiment):
                    return str(found.experiment_id)
                raise

    def search(self, where: str = "", everywhere: bool = False, status: str = "FINISHED") -> list[Run]:
        """Return all runs of one status (of any, if it is empty) that pass an MLflow filter, newest first."""
        where = " AND ".join(filter(None, [status and f"attributes.status = '{status}'", where]))
        with self._reaching():
            if everywhere:
                experiments = _all_pages(self.client.search_experiments)
            else:
                experiments = [self.client.get_experiment_by_name(self.experiment)]
            ids = [experiment.experiment_id for experiment in experiments if experiment]
            return _all_pages(self.client.search_runs, ids, where) if ids else []

    @contextmanager
    def run(self, name: str, kind: str, tags: Mapping[str, str] | None = None, resume: str = "") -> Iterator[str]:
        """Open a new run, or the one to ``resume``, and give its id. It finishes only if the block ends well."""
        with self._reaching():
            if run_id := resume:
                self.client.update_run(run_id, status="RUNNING")
            else:
                tags = {"rulelens.format": FORMAT, "rulelens.kind": kind, **(tags or {})}
                run_id = self.client.create_run(self.experiment_id, tags=tags, run_name=name[:200]).info.run_id
            try:
                yield run_id
            except BaseException as error:
                outcome = "inapplicable" if isinstance(error, NotApplicableError) else "failed"
                with suppress(*_STORE_ERRORS):  # A full store cannot note its own failure, which must still be told.
                    self.client.set_tag(run_id, "rulelens.outcome", outcome)
                    self.client.set_tag(run_id, "rulelens.error", describe(error)[:2000])
                    self.client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
                raise
            self.client.set_terminated(run_id)

    def has_file(self, run_id: str, name: str = "") -> bool:
        """Return whether a run still has an artifact of this name, or without a name, any."""
        with self._reaching():
            return any(name in ("", file.path) for file in self.client.list_artifacts(run_id))

    def bury(self, where: str) -> None:
        """Mark as killed the runs that a dead process left running."""
        for run in self.search(where, status="RUNNING"):
            self.client.set_terminated(run.info.run_id, "KILLED")

    def log(
        self,
        run_id: str,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float | Sequence[float]] | None = None,
    ) -> None:
        """Log nested settings, and metrics; a list of values becomes one step each."""
        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            metrics=[
                Metric(_NOT_IN_KEYS.sub("_", name), float(value), now, step)
                for name, values in (metrics or {}).items()
                for step, value in enumerate(values if isinstance(values, Sequence) else [values])
            ],
            params=[Param(_key(name), redact(str(value))[:_LONGEST_PARAM]) for name, value in _flat(params or {})],
        )


@contextmanager
def _naming(store: str, *others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (*_STORE_ERRORS, *others) as error:
        raise InputError(f"cannot use the MLflow store {store}: {failure_cause(error)}") from None


def failure_cause(error: BaseException) -> str:
    """Return why a store or its files could not be written, without the statements and paths that MLflow lists."""
    known = (*map(os.strerror, FULL_DISK), *_SQLITE_FAILURES)
    text = describe(error)
    return next((cause for cause in known if cause in text), text)


def _key(name: str) -> str:
    """Return a name that MLflow takes for a parameter. A hash keeps those apart that had to be changed."""
    allowed = _NOT_IN_KEYS.sub("_", name)[:_LONGEST_KEY]
    if posixpath.normpath(allowed) != allowed or allowed.startswith((".", "/")):
        allowed = re.sub(r"^\.|/", "_", allowed)
    return name if allowed == name else f"{allowed}_{digest(name)[:6]}"


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None and value != []:
            yield prefix + name, value


def _all_pages(search: Any, *arguments: Any) -> list[Any]:
    # A page is some 400,000 objects, none of them garbage; the collector would take half of the time.
    gc.disable()
    try:
        found = list(page := search(*arguments, max_results=_PAGE))
        while page.token:
            found += (page := search(*arguments, max_results=_PAGE, page_token=page.token))
        return found
    finally:
        gc.enable()


def _sqlite_uri(database: Path) -> str:
    # Unquoted, a "?" or "%20" in the path would open another file.
    return sqlalchemy.URL.create("sqlite", database=database.as_posix()).render_as_string()


def _create_database(draft: Path) -> None:
    SqlAlchemyStore(_sqlite_uri(draft), (draft.parent / "artifacts").as_uri()).engine.dispose()


def _follow_move(database: Path, artifacts: Path) -> None:
    """Point our runs at the artifacts beside the database, since MLflow stores their absolute paths."""
    new = artifacts.as_uri()
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            moved = connection.execute(
                "SELECT DISTINCT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id) "
                "WHERE key = 'rulelens.format' AND artifact_location LIKE 'file:%' AND artifact_location != ?",
                [new],
            )
            for (old,) in moved.fetchall():
                for table, column in (
                    ("runs", "artifact_uri"),
                    ("logged_models", "artifact_location"),
                    ("model_versions", "storage_location"),
                    ("experiments", "artifact_location"),
                ):
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": old, "new": new},
                    )
    except sqlite3.DatabaseError as error:
        raise InputError(f"cannot use {database} as an MLflow store: {error}") from None
