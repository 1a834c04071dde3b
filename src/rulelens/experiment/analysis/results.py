"""An experiment's runs as a DataFrame, for analyses of the user's own."""

import ast
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from rulelens.data.data_settings import DataSettings
from rulelens.errors import InputError
from rulelens.experiment.analysis import run_labels
from rulelens.experiment.analysis.job import finished_jobs
from rulelens.experiment.config.job_settings import GROUPS, Tracking
from rulelens.experiment.tracking.entries import flatten
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store

# Runs record a setting only if it is set, but these get a column in any case.
_OPTIONAL_KEYS = ("output", "threshold", "label", "max_queries", *run_labels.BUDGET_KEYS, *run_labels.COMMON_KEYS)
# These are names even where they look like something else, as a data set called 2024 does.
_TEXT_KEYS = {*GROUPS, "data_source", "dataset.target", "dataset.group", "dataset.weight"}
_TEXT_KEYS |= {"dataset.file.sheet", "dataset.file.separator", "dataset.file.quote"}
# The types that keep whole numbers and truth values as they are in a column with gaps, by what pandas infers.
_TYPES_WITH_GAPS = {"integer": "Int64", "boolean": "boolean"}


def results(experiment: str = Tracking.experiment, home: str | Path = Tracking.home) -> pd.DataFrame:
    """Return the finished runs of an MLflow experiment, with a row for each fold.

    Parameters
    ----------
    experiment : str, default "rulelens"
        The experiment's name, which is ``tracking.experiment`` in the commands.
    home : str or Path, default "mlruns"
        The folder of the store, which is ``tracking.home``. As in the commands, the environment variable
        ``MLFLOW_TRACKING_URI`` names another store.

    Returns
    -------
    DataFrame
        Of a job that was done several times, it has the newest run. The columns are:

        - ``dataset``, ``method``, ``task``, ``fold`` and ``run_id``. ``method`` is the label that ``rulelens analyse``
          shows, which is the same for all budgets, and ``task`` is ``"classification"`` or ``"regression"``.
        - One for each measure, such as ``val_fidelity`` and ``length``. For regression, fidelity and accuracy are R².
        - One for each setting, under its key in the config, such as ``extractor.max_length``, ``architecture.hidden``
          or ``seed``. Defaults are filled in, and lists become tuples. A setting that is unset, or that a run's
          method lacks, is missing.

    Examples
    --------
    >>> import rulelens
    >>> folds = rulelens.results("rulelens")  # doctest: +SKIP
    >>> folds.groupby(["method", "extractor.max_length"])["val_fidelity"].mean()  # doctest: +SKIP
    """
    tracking = Tracking(experiment, str(home))
    if not tracking.has_store:
        raise InputError(f"there is no store in {tracking.folder}; name the folder of your runs with home=")
    records = run_labels.with_report_names(finished_jobs(Store.open(tracking)))
    methods = run_labels.method_labels(records)

    rows = []
    for record in reversed(records):
        run = {"dataset": record.names["dataset"], "method": methods[record.method], "task": record.task}
        for fold, values in enumerate(zip(*record.folds.values(), strict=True)):
            rows.append(run | {"fold": fold, "run_id": record.run_id} | dict(zip(record.folds, values, strict=True)))
    return pd.DataFrame(rows).join(_settings_table(records), on="run_id")


def _settings_table(records: list[Record]) -> pd.DataFrame:
    """Return a row for each run, by its id, and a column for each setting."""
    defaults = dict.fromkeys(_OPTIONAL_KEYS) | dict(flatten(asdict(DataSettings()), "dataset."))
    runs = []
    for record in records:
        given = {key: text if key in _TEXT_KEYS else _value(text) for key, text in record.params.items()}
        runs.append(defaults | given | {"dataset.task": record.task})
    # The columns dataset and data_source hold the data's name and its path.
    keys = set().union(*runs) - {"dataset", "dataset.name", "dataset.path"}
    columns = {key: _column([run.get(key) for run in runs]) for key in sorted(keys)}
    return pd.DataFrame(columns).set_axis([record.run_id for record in records])


def _value(text: str) -> Any:
    """Return the value that MLflow has stored as text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return float(text) if text in ("inf", "-inf") else text


def _column(values: list[Any]) -> pd.Series:
    # Unlike lists, tuples can be grouped by.
    column = pd.Series([tuple(value) if isinstance(value, list) else value for value in values], dtype=object)
    type_with_gaps = _TYPES_WITH_GAPS.get(pd.api.types.infer_dtype(column))
    return column.astype(type_with_gaps) if type_with_gaps and column.hasnans else column.infer_objects()
