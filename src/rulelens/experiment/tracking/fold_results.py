"""Storing each measure's value in each fold, and reading those of many runs quickly.

A run holds them twice: as the steps of the metrics ``fold/NAME``, and as the artifact ``folds.csv``. MLflow's search
returns only the last step of a metric, and its history takes a request for each run and measure. So the file is read,
and the metrics serve only where the file is gone.

Importing this does not load MLflow, which is slow, so folds can be computed before there is a store.
"""

from __future__ import annotations

import csv
import json
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pandas as pd

from rulelens.experiment.tracking import artifact_names

if TYPE_CHECKING:
    from mlflow.entities import Run

    from rulelens.experiment.tracking.store import Store

# For each measure, its value in each fold.
Folds = Mapping[str, Sequence[float]]

_STEPS_PREFIX = "fold/"
# Downloads mostly wait for the server. This many fit into the ten connections that MLflow keeps open.
_PARALLEL_DOWNLOADS = 8


def mean_and_deviation(values: Sequence[float]) -> tuple[float, float]:
    """Return the mean and the sample standard deviation of the values that are not NaN.

    Examples
    --------
    >>> mean_and_deviation([1, 2, 3, math.nan])
    (2.0, 1.0)
    """
    numbers = np.array(values, float)
    known = numbers[~np.isnan(numbers)]
    mean = float(known.mean()) if len(known) > 0 else math.nan
    deviation = float(known.std(ddof=1)) if len(known) > 1 else 0.0
    return mean, deviation


def log_folds(store: Store, run_id: str, folds: Folds) -> None:
    """Log each measure's value in each fold, with its mean and its deviation."""
    metrics: dict[str, float | Sequence[float]] = {}
    for name, values in folds.items():
        is_row_count = name.endswith("_rows")
        if not is_row_count:
            mean, deviation = mean_and_deviation(values)
            metrics[name] = mean
            metrics[f"{name}_std"] = deviation
        metrics[_STEPS_PREFIX + name] = values
    store.log(run_id, metrics=metrics)
    table = pd.DataFrame(folds).rename_axis("fold")
    store.client.log_text(run_id, table.to_csv(lineterminator="\n"), artifact_names.FOLDS)


def read_folds(store: Store, runs: Sequence[Run]) -> list[dict[str, list[float]]]:
    """Return the results of the folds of each run."""
    read = partial(_read_run, store)
    if all(_has_local_artifacts(run) for run in runs):
        return [read(run) for run in runs]
    with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
        return list(pool.map(read, runs))


def _read_run(store: Store, run: Run) -> dict[str, list[float]]:
    from mlflow.exceptions import MlflowException

    if run.data.tags["rulelens.format"] == "1":
        return _from_tags(run)
    try:
        return _from_table(_read_table(store, run))
    except (MlflowException, OSError, ValueError):
        return _from_metrics(store, run)


def _has_local_artifacts(run: Run) -> bool:
    return bool(run.info.artifact_uri.startswith("file:///"))


def _read_table(store: Store, run: Run) -> str:
    if _has_local_artifacts(run):  # MLflow would query the database again and copy the file, which is far slower.
        artifacts = url2pathname(urlparse(run.info.artifact_uri).path)
        return Path(artifacts, artifact_names.FOLDS).read_text(encoding="utf-8")
    with TemporaryDirectory() as folder:
        copy = store.client.download_artifacts(run.info.run_id, artifact_names.FOLDS, folder)
        return Path(copy).read_text(encoding="utf-8")


def _from_table(text: str) -> dict[str, list[float]]:
    """Parse ``folds.csv``. A file that was cut short raises a `ValueError`."""
    if not text.endswith("\n"):
        raise ValueError("the table of the folds is incomplete")
    rows = csv.reader(text.splitlines())
    folds = {}
    for name, *cells in zip(*rows, strict=True):
        if name != "fold":
            folds[name] = [_parse_number(cell) for cell in cells]
    return folds


def _parse_number(cell: str) -> float:
    if cell.isdecimal():  # A count of rules can be too large for a float to hold exactly.
        return int(cell)
    return float(cell) if cell else math.nan


def _from_metrics(store: Store, run: Run) -> dict[str, list[float]]:
    folds = {}
    for key in run.data.metrics:
        if key.startswith(_STEPS_PREFIX):
            folds[key.removeprefix(_STEPS_PREFIX)] = store.metric_steps(run.info.run_id, key)
    return folds


def _from_tags(run: Run) -> dict[str, list[float]]:
    """Read a run of format 1, whose tags ``rulelens.folds.0``, ``.1``, ... are the pieces of one JSON text."""
    tags = run.data.tags
    piece_count = sum(key.startswith("rulelens.folds.") for key in tags)
    pieces = [tags[f"rulelens.folds.{number}"] for number in range(piece_count)]
    return json.loads("".join(pieces))
