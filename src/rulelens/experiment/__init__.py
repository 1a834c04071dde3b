"""Tracked runs, sweeps, tuning and their analysis. Only this package uses Hydra, MLflow and Optuna."""

import os
from importlib import import_module
from types import ModuleType

# MLflow starts its telemetry and fetches a model catalogue as soon as it is imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
# With MLflow's default of seven retries, a wrong address is reported only after four minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
# At the end of each run, MLflow would print the server's address with its password.
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"


def __getattr__(name: str) -> ModuleType:
    """Import ``serving`` on first use, so that it can be reached after a plain ``import rulelens``."""
    if name != "serving":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
