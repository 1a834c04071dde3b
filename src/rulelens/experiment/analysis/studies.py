"""Which runs are compared with which, and by what test."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.evaluation.significance import Comparison, compare_blocks, compare_folds
from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.measures import COMPARED_MEASURES, MEASURES, SIZE_MEASURES, Measure

# How many gaps a note names for each method or data set that is left out.
_MAX_NAMED_GAPS = 3


@dataclass(frozen=True)
class MeasureFinding:
    """How the methods compare on one measure.

    Attributes
    ----------
    measure : Measure
        The measure.
    comparison : Comparison
        The outcome of the test.
    means : DataFrame
        The mean of the tested folds, with a row for each task and a column for each method.
    block_noun : str
        What the test counted as observations, such as ``"data sets"``.
    """

    measure: Measure
    comparison: Comparison
    means: pd.DataFrame
    block_noun: str


@dataclass(frozen=True)
class Study:
    """The comparison of runs that belong together.

    Attributes
    ----------
    title : str
        What sets these runs apart from those of other studies. It may be empty.
    findings : list of MeasureFinding
        One for each measure that could be tested.
    notes : list of str
        Sentences that name whatever was left out.
    """

    title: str
    findings: list[MeasureFinding]
    notes: list[str]

    def finding(self, measure: str) -> MeasureFinding | None:
        """Return the finding on the measure of this name, if it could be tested."""
        return next((finding for finding in self.findings if finding.measure.name == measure), None)

    @property
    def size_finding(self) -> MeasureFinding | None:
        """The finding on length or, failing that, on the number of terms."""
        findings = [self.finding(name) for name in SIZE_MEASURES]
        return next(filter(None, findings), None)


def conduct_studies(folds: pd.DataFrame, config: AnalysisConfig) -> list[Study]:
    """Compare the methods in a `fold_table` on each measure, in as many studies as the runs' settings demand."""
    return [_conduct_study(title, rows, config) for title, rows in _split_into_studies(folds, config)]


def _split_into_studies(folds: pd.DataFrame, config: AnalysisConfig) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the title and the rows of each study."""
    for part, rows in folds.groupby("part"):
        # Two settings on one data set are neither independent observations nor values to average.
        if config.blocks == "dataset" and _has_several_settings(rows):
            for setting, setting_rows in rows.groupby("setting"):
                title = f"{part}, {setting}" if part else setting
                yield title, setting_rows
        else:
            yield part, rows


def _has_several_settings(rows: pd.DataFrame) -> bool:
    """Say whether methods can be compared under more than one setting on any data set."""
    method_counts = rows.groupby("task")["method"].transform("nunique")
    comparable = rows[method_counts > 1]
    return comparable["task"].nunique() > comparable["dataset"].nunique()


def _conduct_study(title: str, rows: pd.DataFrame, config: AnalysisConfig) -> Study:
    measures = [name for name in rows.columns if name in COMPARED_MEASURES and rows[name].notna().any()]
    tables = rows.pivot(index=["task", "seed", "fold"], columns="method", values=measures)
    findings = []
    measures_by_omission = defaultdict(list)
    for name in measures:
        table = tables[name]
        # A row for each block, which is a task with one seed. A result counts only if every fold has a value.
        has_result = table.notna().groupby(["task", "seed"]).all()
        kept_blocks, kept_methods = _complete_part(has_result)
        if not has_result.all(axis=None):
            if config.missing == "error":
                raise _missing_results_error(name, has_result)
            measures_by_omission[_omission_text(has_result, kept_blocks, kept_methods)].append(name)
        if kept_methods.sum() > 1:
            kept_folds = table.index.droplevel("fold").isin(has_result.index[kept_blocks])
            findings.append(_test_measure(MEASURES[name], table.loc[kept_folds, kept_methods], config))

    if not findings:
        tasks = quote_some(rows["task"].unique())
        return Study(title, [], [f"Nothing to compare: no two methods share their folds on {tasks}."])
    return Study(title, findings, _omission_notes(measures_by_omission, measures))


def _complete_part(has_result: pd.DataFrame) -> tuple[Array, Array]:
    """Choose blocks and methods that have no gap between them, keeping many results. Return a mask for each.

    Trying every set of methods would take too long, so only two kinds of set are tried: the methods that one block
    has, and those that have a result wherever one method has.
    """
    grid = has_result.to_numpy()
    task_codes = has_result.index.codes[0]
    candidates = list(grid)
    for blocks_of_method in grid.T:
        if blocks_of_method.any():
            candidates.append(grid[blocks_of_method].all(axis=0))

    def complete_blocks(methods: Array) -> Array:
        return grid[:, methods].all(axis=1)

    def preference(methods: Array) -> tuple[int, ...]:
        blocks = complete_blocks(methods)
        method_count = methods.sum()
        task_count = len(np.unique(task_codes[blocks]))
        is_comparable = method_count > 1
        return is_comparable, method_count * task_count, method_count, blocks.sum()

    best_methods = max(np.unique(candidates, axis=0), key=preference)
    return complete_blocks(best_methods), best_methods


def _test_measure(measure: Measure, folds: pd.DataFrame, config: AnalysisConfig) -> MeasureFinding:
    """Apply the test that suits a complete table, which has a row for each fold and a column for each method."""
    means = folds.groupby("task").mean()
    lower_is_better = not measure.is_share
    if config.blocks == "fold":
        comparison = compare_blocks(folds, lower_is_better=lower_is_better, alpha=config.alpha)
        block_noun = "folds"
    elif len(means) > 1:
        comparison = compare_blocks(means, lower_is_better=lower_is_better, alpha=config.alpha)
        block_noun = "data sets"
    else:
        fold_count = folds.index.get_level_values("fold").nunique()
        comparison = compare_folds(folds, fold_count, lower_is_better=lower_is_better, alpha=config.alpha)
        block_noun = f"folds of {means.index[0]}"
    return MeasureFinding(measure, comparison, means, block_noun)


def _missing_results_error(measure: str, has_result: pd.DataFrame) -> InputError:
    cells = has_result.stack()
    gaps = [f"{method} on {task}, seed {seed}" for task, seed, method in cells.index[~cells]]
    return InputError(f"{measure} is missing for {quote_some(gaps)}; run those, or set missing=drop")


def _omission_text(has_result: pd.DataFrame, kept_blocks: Array, kept_methods: Array) -> str:
    """Name every method and block that is left out, with the gaps that caused it."""
    if kept_methods.sum() < 2:
        return "everything, since no two methods have a value on the same folds"
    block_names = _block_names(has_result.index)
    method_names = has_result.columns
    is_gap = ~has_result.to_numpy()

    omissions = []
    for column in np.flatnonzero(~kept_methods):
        gaps = quote_some(block_names[kept_blocks & is_gap[:, column]], _MAX_NAMED_GAPS)
        omissions.append(f"{method_names[column]}, which has no result on {gaps}")
    for row in np.flatnonzero(~kept_blocks):
        gaps = quote_some(method_names[kept_methods & is_gap[row]], _MAX_NAMED_GAPS)
        omissions.append(f"{block_names[row]}, which has no result for {gaps}")
    return "; ".join(omissions)


def _block_names(blocks: pd.MultiIndex) -> pd.Index:
    """Name each block by its task, and also by its seed if the task has several."""
    seed_counts = blocks.get_level_values("task").value_counts()
    return pd.Index([task if seed_counts[task] == 1 else f"{task} with seed {seed}" for task, seed in blocks])


def _omission_notes(measures_by_omission: Mapping[str, list[str]], all_measures: Sequence[str]) -> list[str]:
    notes = []
    for omission, measures in measures_by_omission.items():
        tests = "the tests" if measures == all_measures else f"the tests on {', '.join(measures)}"
        notes.append(f"Left out of {tests}: {omission}.")
    return notes
