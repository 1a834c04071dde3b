"""The tracked runs as one table, with a row for each fold of each run."""

import math
from collections.abc import Sequence
from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.data.data_settings import DataSettings
from rulelens.errors import InputError, quote_some
from rulelens.experiment.analysis import run_labels
from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.measures import COMPARED_MEASURES, MEASURE_NAMES
from rulelens.experiment.tracking.records import Record

# How many of the known names a message lists when it refuses an unknown one.
_MAX_SUGGESTIONS = 30


def fold_table(records: Sequence[Record], config: AnalysisConfig) -> pd.DataFrame:
    """Tabulate the runs and measures that the settings choose.

    Parameters
    ----------
    records : sequence of Record
        The runs, newest first.
    config : AnalysisConfig
        The settings.

    Returns
    -------
    DataFrame
        A row for each fold of each run. It has a column for each measure, with NaN where a run lacks it, and these:

        - ``dataset``, ``method``, ``seed``, ``fold`` and ``run_id``, and the run's number of ``folds``
        - ``budget``: the run's values of the swept size budgets, with their ``budget_order`` from the tightest
        - ``max_length``: that budget as a number, which is infinite if the run had none
        - ``kind``: ``"classification"`` or ``"regression"``
        - ``setting``: everything else that the run chose, such as its features and its network
        - ``task``: a data set with one setting
        - ``block``: the hash of a task with one seed, whose runs share their folds and so can be paired
        - ``part``: the run's values of the parameters in ``config.by``
    """
    records = run_labels.with_report_names(records)
    _check_parameters_exist(config.by, records)
    runs = _run_table(records, config.by)
    has_chosen_data = _is_chosen(runs, config.datasets, name_column="dataset", label_column="task")
    has_chosen_method = _is_chosen(runs, config.methods, name_column="extractor", label_column="method")

    is_chosen = has_chosen_data & has_chosen_method
    if not is_chosen.any():
        raise InputError("none of the chosen methods has run on the chosen data sets")
    records = list(compress(records, is_chosen))
    runs = runs[is_chosen].reset_index(drop=True)
    # The methods are labelled anew, so that no label tells a method from one that is not in the report.
    runs = runs.assign(**_method_columns(records))

    # Each fold keeps the index of its run.
    table = runs.loc[runs.index.repeat(runs["folds"])].copy()
    table["fold"] = table.groupby(level=0).cumcount()
    fold_counts = runs["folds"].tolist()
    for name in _measure_names(config):
        values = _fold_values(records, fold_counts, name)
        if not np.isnan(values).all():
            table[name] = values
        elif name in config.measures:
            raise InputError(f"no run has the measure {name!r}; runs of another task or an older version lack it")

    table = table.drop(columns=["variant", "problem", "extractor"])
    return table.sort_values(["kind", "task", "method", "budget_order", "seed", "fold"], ignore_index=True)


def _method_columns(records: Sequence[Record]) -> dict[str, list[Any]]:
    methods = run_labels.method_labels(records)
    budgets = run_labels.budget_labels(records, methods)
    limits = [tuple(float(record.params.get(key, math.inf)) for key in run_labels.BUDGET_KEYS) for record in records]
    order = {limit: position for position, limit in enumerate(sorted(set(limits)))}
    return {
        "method": [methods[record.method] for record in records],
        "budget": [budgets[record.method] for record in records],
        "budget_order": [order[limit] for limit in limits],
        "max_length": [float(record.params.get("extractor.max_length", math.inf)) for record in records],
    }


def _run_table(records: Sequence[Record], by: Sequence[str]) -> pd.DataFrame:
    """Return a row for each run. ``variant`` is the data set's name, with how it was read if runs differ in that."""
    methods = run_labels.method_labels(records)
    variants = run_labels.data_labels(records)
    settings = run_labels.setting_labels(records)
    runs = pd.DataFrame(
        {
            "dataset": record.names["dataset"],
            "kind": record.task,
            "variant": variants[record.data],
            "setting": settings[record.problem],
            "problem": record.problem,
            "block": record.block,
            "seed": record.params.get("seed", ""),
            "extractor": record.names["extractor"],
            "method": methods[record.method],
            "part": _parameter_values(record, by),
            "folds": max(len(values) for values in record.folds.values()),
            "run_id": record.run_id,
        }
        for record in records
    )

    # A task names its setting only if its data set was run with several.
    has_one_setting = runs.groupby(["kind", "variant"])["problem"].transform("nunique") == 1
    runs["task"] = runs["variant"].where(has_one_setting, runs["variant"] + ", " + runs["setting"])
    # Runs that read a data set in different ways must not meet in one comparison, so the way is part of the setting.
    ways_of_reading = [
        variant.removeprefix(dataset) for variant, dataset in zip(runs["variant"], runs["dataset"], strict=True)
    ]
    runs["setting"] += ways_of_reading
    return runs


def _measure_names(config: AnalysisConfig) -> list[str]:
    """Return the measures to tabulate. Those that describe the network are always among them, and so is length."""
    if not config.measures:
        return MEASURE_NAMES
    about_network = [name for name in MEASURE_NAMES if name not in COMPARED_MEASURES]
    return list(dict.fromkeys([*config.measures, "length", *about_network]))


def _fold_values(records: Sequence[Record], fold_counts: Sequence[int], measure: str) -> Array:
    """Return a measure's value in each fold of each run, with NaN where it is absent or infinite."""
    values: list[float] = []
    for record, fold_count in zip(records, fold_counts, strict=True):
        values += record.folds.get(measure) or [np.nan] * fold_count
    array = np.array(values, dtype=float)
    array[np.isinf(array)] = np.nan
    return array


def _is_chosen(runs: pd.DataFrame, wanted: Sequence[str], name_column: str, label_column: str) -> pd.Series:
    """Return a mask of the runs whose plain name or full label is wanted. An empty list chooses all runs."""
    if not wanted:
        return pd.Series(True, index=runs.index)
    names = runs[name_column]
    labels = runs[label_column]
    known = {*names, *labels}
    unknown = [value for value in wanted if value not in known]
    if unknown:
        raise InputError(
            f"no finished run has the {name_column} {quote_some(unknown)}; "
            f"there are {quote_some(names.unique(), _MAX_SUGGESTIONS)}"
        )
    return names.isin(wanted) | labels.isin(wanted)


def _check_parameters_exist(keys: Sequence[str], records: Sequence[Record]) -> None:
    unknown = []
    for key in keys:
        is_recorded = any(key in record.params for record in records)
        if not is_recorded and not _default_data_setting(key):
            unknown.append(key)
    if unknown:
        raise InputError(f"by names {quote_some(unknown)}, but no run has such a parameter")


def _parameter_values(record: Record, keys: Sequence[str]) -> str:
    """Write a run's values of some parameters as ``key=value, key=value``."""
    pairs = []
    for key in keys:
        default = _default_data_setting(key) or "default"
        pairs.append(f"{key}={record.params.get(key, default)}")
    return ", ".join(pairs)


def _default_data_setting(key: str) -> str | None:
    """Return the default of a parameter such as ``dataset.binary``, or None if it is no data setting.

    Runs record a data setting only if it differs from its default.
    """
    group, _, name = key.partition(".")
    if group != "dataset":
        return None
    try:
        return str(attrgetter(name)(DataSettings()))
    except AttributeError:
        return None
