"""Which runs are compared with which, and by what test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.evaluation.significance import Comparison, compare_blocks, compare_folds
from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.measures import MEASURES, Measure


@dataclass(frozen=True)
class Finding:
    """The methods compared on one measure. ``means`` has a row per task, and only the cells that were tested."""

    measure: Measure
    comparison: Comparison
    means: pd.DataFrame
    unit: str


@dataclass(frozen=True)
class Study:
    """Runs that belong in one comparison; ``notes`` name whatever was left out of it."""

    title: str
    findings: list[Finding]
    notes: list[str]


def conduct(results: pd.DataFrame, config: AnalysisConfig) -> list[Study]:
    """Compare the methods on each measure, in as many studies as the runs' settings demand."""
    return [_study(title, rows, config) for title, rows in _divide(results, config)]


def _divide(results: pd.DataFrame, config: AnalysisConfig) -> Iterator[tuple[str, pd.DataFrame]]:
    for part, rows in results.groupby("part"):
        contested = rows[rows.groupby("task")["method"].transform("nunique") > 1]
        # Two settings on one data set are neither independent blocks nor values to average.
        if config.blocks == "dataset" and contested["task"].nunique() > contested["dataset"].nunique():
            yield from ((", ".join(filter(None, [part, setting])), same) for setting, same in rows.groupby("setting"))
        else:
            yield part, rows


def _study(title: str, rows: pd.DataFrame, config: AnalysisConfig) -> Study:
    measures = [name for name in rows if name in MEASURES and MEASURES[name].depends_on_method]
    measures = [name for name in measures if rows[name].notna().any()]
    wide = rows.pivot(index=["task", "seed", "fold"], columns="method", values=measures)
    findings, omissions = [], {}
    for name in measures:
        table = wide[name]
        present = table.notna().groupby(["task", "seed"]).all()
        blocks, methods = _complete_part(present)
        if not present.all(axis=None):
            if config.missing == "error":
                gaps = (
                    f"{method} on {task}, seed {seed}" for task, seed, method in present.stack().loc[lambda p: ~p].index
                )
                raise InputError(f"{name} is missing for {quote_some(gaps)}; run those, or set missing=drop")
            omissions[name] = _omission(present, blocks, methods)
        if methods.sum() > 1:
            kept = table.loc[table.index.droplevel("fold").isin(present.index[blocks]), methods]
            findings.append(_compare(MEASURES[name], kept, config))
    notes = []
    for text in dict.fromkeys(omissions.values()):
        names = [name for name in omissions if omissions[name] == text]
        notes.append(f"Left out of the tests{'' if names == measures else ' on ' + ', '.join(names)}: {text}.")
    if not findings:
        notes = [f"Nothing to compare: no two methods share their folds on {quote_some(rows['task'].unique())}."]
    return Study(title, findings, notes)


def _complete_part(present: pd.DataFrame) -> tuple[Array, Array]:
    """Choose blocks and methods with no gap between them, keeping many cells; return a mask for each."""
    grid, tasks = present.to_numpy(), present.index.codes[0]
    with_each_method = [grid[column].all(axis=0) for column in grid.T if column.any()]
    choices = np.unique([*grid, *with_each_method], axis=0)

    def worth(methods: Array) -> tuple[int, ...]:
        blocks = grid[:, methods].all(axis=1)
        return methods.sum() > 1, methods.sum() * len(np.unique(tasks[blocks])), methods.sum(), blocks.sum()

    methods = max(choices, key=worth)
    return grid[:, methods].all(axis=1), methods


def _omission(present: pd.DataFrame, blocks: Array, methods: Array) -> str:
    """Name every block and method that is left out, with the gaps that caused it."""
    seeds = present.index.get_level_values("task").value_counts()
    present = present.set_axis(
        [task if seeds[task] == 1 else f"{task} with seed {seed}" for task, seed in present.index]
    )
    if methods.sum() < 2:
        return "everything, since no two methods have a value on the same folds"
    lost_methods = [
        f"{method}, which has no result on {quote_some(present.index[blocks & ~present[method].to_numpy()], 3)}"
        for method in present.columns[~methods]
    ]
    lost_blocks = [
        f"{block}, which lacks {quote_some(present.columns[methods & ~row], 3)}"
        for block, row in zip(present.index[~blocks], present.to_numpy()[~blocks], strict=True)
    ]
    return "; ".join(lost_methods + lost_blocks)


def _compare(measure: Measure, folds: pd.DataFrame, config: AnalysisConfig) -> Finding:
    means, lower = folds.groupby("task").mean(), not measure.is_share
    if config.blocks == "fold":
        return Finding(measure, compare_blocks(folds, lower_is_better=lower, alpha=config.alpha), means, "folds")
    if len(means) > 1:
        return Finding(measure, compare_blocks(means, lower_is_better=lower, alpha=config.alpha), means, "data sets")
    count = folds.index.get_level_values("fold").nunique()
    comparison = compare_folds(folds, count, lower_is_better=lower, alpha=config.alpha)
    return Finding(measure, comparison, means, f"folds of {means.index[0]}")
