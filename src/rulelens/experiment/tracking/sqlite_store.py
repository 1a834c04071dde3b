"""The default store, an SQLite file with the artifacts beside it: creating it safely, and keeping it movable.

Only this module knows MLflow's own tables, which is why the project caps MLflow's version. MLflow stores absolute
artifact paths and has no call that changes them, yet its UI, its ``runs:/`` URIs and its model registry all read them.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from rulelens._core.atomic_files import create_once
from rulelens.errors import InputError

# How long to wait for another process that is writing to the database.
_LOCK_TIMEOUT_SECONDS = 60
# Each table and column in which MLflow keeps an artifact path.
_PATH_COLUMNS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("experiments", "artifact_location"),
)
# The artifact folders of the experiments that rulelens created, other than the given one.
_OTHER_LOCATIONS = """
    SELECT DISTINCT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id)
    WHERE key = 'rulelens.format' AND artifact_location LIKE 'file:%' AND artifact_location != ?
"""
# Replace the folder :old by :new at the start of each path.
_REPLACE_LOCATION = """
    UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)
    WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'
"""


def sqlite_uri(database: Path) -> str:
    """Return a database file's URI. It is quoted, since a ``?`` or ``%20`` in the path would open another file."""
    return sqlalchemy.URL.create("sqlite", database=database.as_posix()).render_as_string()


def database_file(uri: str) -> Path:
    """Return the absolute path of the file that an SQLite URI names."""
    return Path(sqlalchemy.make_url(uri).database or "").resolve()


def artifacts_folder(database: Path) -> Path:
    """Return the folder that holds the artifacts of a database's runs."""
    return database.parent / "artifacts"


def create_if_missing(database: Path) -> None:
    """Create MLflow's tables. MLflow alone would break the file if it were killed, or if two processes did it."""

    def create_tables(draft: Path) -> None:
        # Unlike an MlflowClient, this can close the file, which must happen before the draft is renamed.
        store = SqlAlchemyStore(sqlite_uri(draft), artifacts_folder(draft).as_uri())
        store.engine.dispose()

    create_once(database, create_tables)


def update_artifact_paths(database: Path) -> None:
    """Point the runs of a store that was moved or copied at the artifacts that now lie beside it."""
    new_location = artifacts_folder(database).as_uri()
    try:
        with closing(sqlite3.connect(database, timeout=_LOCK_TIMEOUT_SECONDS)) as connection, connection:
            old_locations = connection.execute(_OTHER_LOCATIONS, [new_location]).fetchall()
            for (old_location,) in old_locations:
                for table, column in _PATH_COLUMNS:
                    statement = _REPLACE_LOCATION.format(table=table, column=column)
                    connection.execute(statement, {"old": old_location, "new": new_location})
    except sqlite3.DatabaseError as error:
        raise InputError(f"cannot use {database} as an MLflow store: {error}") from None
