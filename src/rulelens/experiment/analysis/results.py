"""Tracked runs as one table, in which runs with different settings have different names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pandas as pd

from rulelens.data.data_settings import DataSettings
from rulelens.errors import InputError, quote_some
from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.measures import MEASURES
from rulelens.experiment.tracking.records import Record


def tabulate(records: Sequence[Record], config: AnalysisConfig) -> pd.DataFrame:
    """Return a row per run and fold, with a column per measure and these that place it.

    ``task`` is a data set with one ``setting`` of everything but the method and the seed. ``block`` is a task with
    one seed, whose runs are paired fold by fold. ``part`` holds the values of the parameters in ``config.by``.
    """
    records = _with_distinct_names(records)
    methods = _labels(records, "method", ["extractor"], ("extractor.",))
    variants = _labels(records, "data", ["dataset"], ("dataset.",))
    network = ("architecture.", "training.", "folds")
    settings = _labels(records, "problem", ["feature_selection", "architecture"], network, per_data=True)
    runs = pd.DataFrame(
        {
            "dataset": record.names["dataset"],
            "variant": variants[record.data],
            "setting": settings[record.problem],
            "problem": record.problem,
            "block": record.block,
            "seed": record.params.get("seed", ""),
            "extractor": record.names["extractor"],
            "method": methods[record.method],
            "part": ", ".join(f"{key}={record.params.get(key, _usual(key) or 'default')}" for key in config.by),
            "folds": max(map(len, record.folds.values())),
            "run_id": record.run_id,
        }
        for record in records
    )
    if unknown := [key for key in config.by if not (_usual(key) or any(key in each.params for each in records))]:
        raise InputError(f"by names {quote_some(unknown)}, but no run has such a parameter")
    _name_tasks(runs)
    chosen = _among(runs, config.datasets, "dataset", "task") & _among(runs, config.methods, "extractor", "method")
    table = runs.loc[runs.index.repeat(runs["folds"])].assign(fold=lambda rows: rows.groupby(level=0).cumcount())
    counts = runs["folds"].tolist()
    context = [name for name, measure in MEASURES.items() if not measure.depends_on_method]
    for name in [*config.measures, *context] if config.measures else MEASURES:
        cells = (record.folds.get(name) or [np.nan] * count for record, count in zip(records, counts, strict=True))
        values = np.array([value for cell in cells for value in cell], dtype=float)
        if np.isfinite(values).any():
            table[name] = np.where(np.isfinite(values), values, np.nan)
        elif name in config.measures:
            raise InputError(f"no run has the measure {name!r}")
    table = table[chosen[table.index].to_numpy()].drop(columns=["variant", "problem", "extractor"])
    return table.sort_values(["task", "method", "seed", "fold"], ignore_index=True)


def _with_distinct_names(records: Sequence[Record]) -> list[Record]:
    """Name the data sets of namesakes such as a/train.csv and b/train.csv by as much of their paths as differs."""
    source_of_data: dict[str, str] = {}
    for record in records:
        if "data_source" in record.params:  # A copy of a file is the same data set, under its newest path.
            source_of_data.setdefault(record.data, record.params["data_source"])
    namesakes: dict[str, set[str]] = defaultdict(set)
    for record in records:
        if record.data in source_of_data:
            namesakes[record.names["dataset"]].add(source_of_data[record.data])
    renamed = []
    for record in records:
        sources = namesakes[record.names["dataset"]]
        if len(sources) > 1 and record.data in source_of_data:
            name = _distinct_ending(source_of_data[record.data], sources)
            record = replace(record, names=record.names | {"dataset": name})
        renamed.append(record)
    return renamed


def _distinct_ending(path: str, paths: set[str]) -> str:
    """Return the fewest last parts of a path that tell all the paths apart."""
    length = 1
    while len({tuple(other.split("/")[-length:]) for other in paths}) < len(paths):
        length += 1
    return "/".join(path.split("/")[-length:])


def _usual(key: str) -> str | None:
    """Return the default of a data setting, which runs record only where they depart from it."""
    group, _, name = key.partition(".")
    try:
        return str(attrgetter(name)(DataSettings())) if group == "dataset" else None
    except AttributeError:
        return None


def _name_tasks(runs: pd.DataFrame) -> None:
    """Add ``task``, and extend ``setting`` by the way in which the data was read."""
    several = runs.groupby("variant")["problem"].transform("nunique") > 1
    runs["task"] = runs["variant"].where(~several, runs["variant"] + ", " + runs["setting"])
    runs["setting"] += [variant[len(name) :] for variant, name in zip(runs["variant"], runs["dataset"], strict=True)]


def _labels(
    records: Sequence[Record], identity: str, groups: Sequence[str], keys: tuple[str, ...], per_data: bool = False
) -> dict[str, str]:
    """Label each value of a hash by its options in the config ``groups``, and by what sets it apart from namesakes.

    That is the parameters under ``keys`` on which they differ, or else the hash, as when a file's contents have
    changed. With ``per_data``, only namesakes on the same data need telling apart.
    """
    newest: dict[str, Record] = {}
    for record in records:
        newest.setdefault(getattr(record, identity), record)
    namesakes: dict[tuple[str, str], dict[str, dict[str, str]]] = defaultdict(dict)
    for digest, record in newest.items():
        name = ", ".join(record.names[group] for group in groups)
        namesakes[name, record.data if per_data else ""][digest] = record.params
    varying: dict[str, set[str]] = defaultdict(set)
    for (name, _), same in namesakes.items():
        shared = set.intersection(*(set(params.items()) for params in same.values()))
        varying[name] |= {key for params in same.values() for key, _ in params.items() - shared if key.startswith(keys)}
    labels = {}
    for (name, _), same in namesakes.items():
        taken = set()
        for digest, params in same.items():
            shown = ", ".join(f"{key.split('.', 1)[-1]}={params[key]}" for key in sorted(varying[name] & params.keys()))
            label = f"{name} ({shown})" if shown else name
            labels[digest] = f"{label} [{digest[:6]}]" if label in taken else label
            taken.add(label)
    return labels


def _among(runs: pd.DataFrame, wanted: Sequence[str], name: str, label: str) -> pd.Series:
    """Return a mask of the runs whose plain name or full label is wanted."""
    if unknown := [value for value in wanted if value not in {*runs[name], *runs[label]}]:
        raise InputError(
            f"no finished run has the {name} {quote_some(unknown)}; there are {quote_some(runs[name].unique(), 30)}"
        )
    return runs[name].isin(wanted) | runs[label].isin(wanted) | (not wanted)
