"""The MLflow store: opening it, and writing and finding runs."""

from __future__ import annotations

import gc
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException

from rulelens._core.atomic_files import FULL_DISK
from rulelens.errors import InputError, NotApplicableError
from rulelens.experiment.config.credentials import describe, redact
from rulelens.experiment.config.job_settings import URI_VARIABLE, Tracking
from rulelens.experiment.tracking import sqlite_store
from rulelens.experiment.tracking.descriptions import description
from rulelens.experiment.tracking.entries import to_metrics, to_params
from rulelens.experiment.tracking.views import RESULTS_VIEW, results_view, view_tag

# The version of the layout of a run. Version 1 kept the results of the folds in tags, and before version 3 every run
# was a classification.
FORMAT = "3"

_STORE_ERRORS = (MlflowException, sqlalchemy.exc.SQLAlchemyError)
_DATABASE_SCHEMES = ("postgresql", "mysql", "mssql")
# How SQLite reports that it could not write.
_SQLITE_FAILURES = ("database or disk is full", "disk I/O error")
# The number of runs that one request of a search returns.
_PAGE = 5000
# Longer texts are cut, so that MLflow does not refuse them.
_LONGEST_RUN_NAME = 200
_LONGEST_ERROR = 2000


class Store:
    """One MLflow experiment. Get one from `Store.open`.

    Parameters
    ----------
    uri : str
        MLflow's tracking URI.
    experiment : str
        The experiment's name.
    home : Path
        The folder of the cached networks and of the locks.
    artifacts : Path or None
        The folder for the artifacts of a new experiment, or None where a tracking server chooses the place.
    parent_run : str or None
        The run under which new runs are grouped.

    Attributes
    ----------
    label : str
        The URI without credentials, for messages.
    client : MlflowClient
        MLflow's client for this store.
    """

    def __init__(
        self, uri: str, experiment: str, home: Path, artifacts: Path | None, parent_run: str | None = None
    ) -> None:
        self.uri = uri
        self.experiment = experiment
        self.home = home
        self.artifacts = artifacts
        self.parent_run = parent_run
        self.label = redact(uri)
        with _translating_errors(self.label, ImportError):  # Such as a missing database driver.
            self.client = MlflowClient(uri)

    @classmethod
    def open(cls, tracking: Tracking) -> Store:
        """Open the store that ``MLFLOW_TRACKING_URI`` names, or else the SQLite file in the home folder."""
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # It logs a traceback for each error that it raises.
        home = tracking.folder
        uri = os.environ.get(URI_VARIABLE) or sqlite_store.sqlite_uri(tracking.database)
        artifacts = None
        if uri.startswith("sqlite:"):
            database = sqlite_store.database_file(uri)
            with _translating_errors(str(database)):
                sqlite_store.create_if_missing(database)
            sqlite_store.update_artifact_paths(database)
            uri = sqlite_store.sqlite_uri(database)
            artifacts = sqlite_store.artifacts_folder(database)
        elif uri.startswith(_DATABASE_SCHEMES):
            artifacts = home / "artifacts"
        return cls(uri, tracking.experiment, home, artifacts, tracking.parent_run)

    @cached_property
    def experiment_id(self) -> str:
        """The experiment's id. The experiment is created if it does not exist."""
        return self.ensure_experiment()

    def ensure_experiment(self) -> str:
        """Create the experiment unless it exists, and return its id."""
        with _translating_errors(self.label):
            experiment = self.client.get_experiment_by_name(self.experiment)
            if experiment is None:
                return self._create_experiment()
            if experiment.lifecycle_stage != "active":
                self._rename_deleted(experiment)
                return self._create_experiment()
            if view_tag(RESULTS_VIEW) not in experiment.tags:
                # Another process may be adding it, or the user may lack the right to change the experiment.
                with suppress(MlflowException):
                    self.client.set_experiment_tag(experiment.experiment_id, view_tag(RESULTS_VIEW), results_view())
            return str(experiment.experiment_id)

    def _rename_deleted(self, experiment: Experiment) -> None:
        """Free the name of a deleted experiment, which MLflow renames only while it is active."""
        experiment_id = experiment.experiment_id
        with suppress(MlflowException):  # Another process may be doing the same.
            self.client.restore_experiment(experiment_id)
            self.client.rename_experiment(experiment_id, f"{experiment.name} (deleted {experiment_id})")
            self.client.delete_experiment(experiment_id)

    def _create_experiment(self) -> str:
        location = self.artifacts.as_uri() if self.artifacts else None
        tags = {
            "rulelens.format": FORMAT,
            "mlflow.experimentKind": "custom_model_development",
            view_tag(RESULTS_VIEW): results_view(),
        }
        try:
            return str(self.client.create_experiment(self.experiment, location, tags))
        except MlflowException:
            # Another process may have created it first, and its experiment serves as well.
            experiment = self.client.get_experiment_by_name(self.experiment)
            if experiment is None:
                raise
            return str(experiment.experiment_id)

    def search(self, where: str = "", everywhere: bool = False, status: str = "FINISHED") -> list[Run]:
        """Find runs.

        Parameters
        ----------
        where : str
            An MLflow filter, such as `tag_filter` returns.
        everywhere : bool
            Whether to search all experiments of the store.
        status : str
            The MLflow status that the runs must have. If it is empty, any will do.

        Returns
        -------
        list of Run
            All such runs, newest first.
        """
        conditions = []
        if status:
            conditions.append(f"attributes.status = '{status}'")
        if where:
            conditions.append(where)
        with _translating_errors(self.label):
            if everywhere:
                experiments = _all_pages(self.client.search_experiments)
            else:
                experiments = [self.client.get_experiment_by_name(self.experiment)]
            ids = [experiment.experiment_id for experiment in experiments if experiment]
            if not ids:
                return []
            return _all_pages(self.client.search_runs, ids, " AND ".join(conditions))

    @contextmanager
    def run(self, name: str, kind: str, tags: Mapping[str, str] | None = None, resume: str = "") -> Iterator[str]:
        """Open a run, which finishes only if the block ends without an error.

        Parameters
        ----------
        name : str
            The run's name.
        kind : str
            The tag ``rulelens.kind``, such as ``"extraction"``.
        tags : mapping, optional
            Further tags.
        resume : str
            The id of a run to continue, in place of a new one.

        Yields
        ------
        str
            The run's id.
        """
        with _translating_errors(self.label):
            if resume:
                run_id = resume
                self._reopen(run_id)
            else:
                parent = {"mlflow.parentRunId": self.parent_run} if self.parent_run else {}
                tags = {"rulelens.format": FORMAT, "rulelens.kind": kind, **parent, **(tags or {})}
                run = self.client.create_run(self.experiment_id, tags=tags, run_name=name[:_LONGEST_RUN_NAME])
                run_id = run.info.run_id
            try:
                yield run_id
            except BaseException as error:
                self._record_failure(run_id, error)
                raise
            self.client.set_terminated(run_id)

    def _reopen(self, run_id: str) -> None:
        self.client.update_run(run_id, status="RUNNING")
        for tag in self.client.get_run(run_id).data.tags.keys() & {"rulelens.outcome", "rulelens.error"}:
            self.client.delete_tag(run_id, tag)

    def _record_failure(self, run_id: str, error: BaseException) -> None:
        outcome = "inapplicable" if isinstance(error, NotApplicableError) else "failed"
        status = "FAILED" if isinstance(error, Exception) else "KILLED"
        # A full store cannot record the failure, and its second error must not hide the first.
        with suppress(*_STORE_ERRORS):
            self.client.set_tag(run_id, "rulelens.outcome", outcome)
            self.client.set_tag(run_id, "rulelens.error", describe(error)[:_LONGEST_ERROR])
            self.describe(run_id, f"{outcome.capitalize()}: {describe(error)}")
            self.client.set_terminated(run_id, status)

    def mark_killed(self, where: str) -> None:
        """Mark as killed the running runs that pass an MLflow filter. The caller knows that their process is dead."""
        for run in self.search(where, status="RUNNING"):
            self.client.set_terminated(run.info.run_id, "KILLED")

    def log(
        self,
        run_id: str,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float | Sequence[float]] | None = None,
    ) -> None:
        """Log nested settings as params, and figures as metrics. A list of figures becomes the steps of one metric."""
        self.client.log_batch(run_id, metrics=to_metrics(metrics or {}), params=to_params(params or {}))

    def describe(
        self, run_id: str, lead: str, details: str = "", link: str = "", table: pd.DataFrame | None = None
    ) -> None:
        """Set what a run's page shows first. The parameters are those of `description`."""
        self.client.set_tag(run_id, "mlflow.note.content", description(lead, details, link, table))

    def metric_steps(self, run_id: str, name: str) -> list[float]:
        """Return a metric's value at each of its steps."""
        with _translating_errors(self.label):
            history = self.client.get_metric_history(run_id, name)
        value_at_step = {metric.step: metric.value for metric in history}
        return [value_at_step[step] for step in sorted(value_at_step)]

    def has_file(self, run_id: str, name: str = "") -> bool:
        """Return whether a run still has the artifact of this name or, without a name, any artifact."""
        with _translating_errors(self.label):
            names = [file.path for file in self.client.list_artifacts(run_id)]
        return name in names if name else bool(names)


def tag_filter(**tags: str) -> str:
    """Return the MLflow filter for runs with these ``rulelens.*`` tags, whose values must hold no quote.

    Examples
    --------
    >>> tag_filter(kind="extraction")
    "tags.`rulelens.kind` = 'extraction'"
    """
    return " AND ".join(f"tags.`rulelens.{name}` = '{value}'" for name, value in tags.items())


def failure_cause(error: BaseException) -> str:
    """Return why a store or its files could not be written, without the statements and paths that MLflow lists."""
    text = describe(error)
    for cause in (*map(os.strerror, FULL_DISK), *_SQLITE_FAILURES):
        if cause in text:
            return cause
    return text


@contextmanager
def _translating_errors(store_label: str, *other_errors: type[Exception]) -> Iterator[None]:
    """Turn the errors of MLflow and its database into an `InputError` that names the store."""
    try:
        yield
    except (*_STORE_ERRORS, *other_errors) as error:
        raise InputError(f"cannot use the MLflow store {store_label}: {failure_cause(error)}") from None


def _all_pages(search: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Return the results of one of MLflow's searches, from all its pages."""
    # A page is some 400,000 objects, none of them garbage; the collector would take half of the time.
    gc.disable()
    try:
        page = search(*arguments, max_results=_PAGE)
        results = list(page)
        while page.token:
            page = search(*arguments, max_results=_PAGE, page_token=page.token)
            results.extend(page)
        return results
    finally:
        gc.enable()
