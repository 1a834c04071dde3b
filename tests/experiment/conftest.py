import shutil

import pytest

from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.tracking.store import Store


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """An MLflow database to copy, since creating one takes seconds."""
    folder = tmp_path_factory.mktemp("template")
    Store.open(Tracking(home=str(folder)))
    return folder / "mlflow.db"


@pytest.fixture
def home(empty_store, tmp_path, monkeypatch):
    """Work in a fresh folder, and return its ready ``mlruns``."""
    (tmp_path / "mlruns").mkdir()
    shutil.copy(empty_store, tmp_path / "mlruns")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "mlruns"


@pytest.fixture
def store(home):
    return Store.open(Tracking())
