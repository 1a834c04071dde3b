"""Where a ``--model`` comes from: a file, a folder, an MLflow store, or the Hugging Face hub."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override

from rulelens.errors import InputError
from rulelens.experiment.config.credentials import redact
from rulelens.experiment.config.job_settings import URI_VARIABLE, Tracking
from rulelens.networks.adapters import mlflow_models
from rulelens.networks.adapters.model_files import files_of
from rulelens.networks.text import huggingface

# The file in which MLflow itself tracks, unless it is told otherwise.
_MLFLOW_DEFAULT_STORE = Path("mlflow.db")


class ModelSource:
    """A model's name, as the user typed it.

    Parameters
    ----------
    name : str
        The value of ``--model``.
    tracking : Tracking
        Our own store. An MLflow URI is looked up there, unless the user has another.
    """

    def __init__(self, name: str, tracking: Tracking) -> None:
        self._name = name
        self._tracking = tracking

    @cached_property
    def logged(self) -> mlflow_models.LoggedModel | None:
        """The model's record in MLflow, if it is named by a URI."""
        if not mlflow_models.is_uri(self._name):
            return None
        if os.environ.get(URI_VARIABLE) or _MLFLOW_DEFAULT_STORE.is_file():
            return mlflow_models.locate(self._name)
        from rulelens.experiment.tracking.store import Store  # It imports MLflow, which is slow.

        with env_override({URI_VARIABLE: Store.open(self._tracking).uri}):
            return mlflow_models.locate(self._name)

    @property
    def location(self) -> Path | str:
        """What to give to the library: a path on this machine, or a name on the hub."""
        if self.logged is not None:
            return self.logged.folder
        if huggingface.is_name(self._name):
            return self._name
        path = Path(self._name).expanduser()
        if not path.exists():
            raise InputError(f"the model file {path} does not exist")
        return path

    @property
    def contents(self) -> Any:
        """What fixes the model's answers: a hash of each of its files, or its commit on the hub."""
        location = self.location
        if isinstance(location, str):
            return huggingface.identity(location)
        files = huggingface.identity(location) if huggingface.is_folder(location) else files_of(location)
        return [_file_hash(Path(file)) for file in files]

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Within the block, let messages call a model from MLflow by its URI, and not by its temporary folder."""
        try:
            yield
        except InputError as error:
            if self.logged is not None:
                error.args = (str(error).replace(str(self.logged.folder), redact(self._name)),)
            raise


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
