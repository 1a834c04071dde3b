"""Which runs are compared with which, and by what test."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.evaluation.significance import Comparison, compare_blocks, compare_folds
from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.curves import AREA, FOLD_KEYS, Curves, curve_points
from rulelens.experiment.analysis.measures import COMPARED_MEASURES, MEASURES_OF_KIND, SIZE_MEASURES, Measure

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
class EqualLength:
    """How the methods compare at equal length: their ``curves``, and the ``finding`` on the area under those."""

    curves: Curves
    finding: MeasureFinding


@dataclass(frozen=True)
class Study:
    """The comparison of runs that belong together.

    Attributes
    ----------
    title : str
        What sets these runs apart from those of other studies. It may be empty.
    findings : list of MeasureFinding
        One for each measure that could be tested, with each method at one budget.
    notes : list of str
        Sentences that name whatever was left out.
    equal_length : EqualLength or None
        None if validation fidelity is not among the measures, or no two methods have a length.
    budgets : dict
        The methods that have each budget in the ``findings``.
    """

    title: str
    findings: list[MeasureFinding]
    notes: list[str]
    equal_length: EqualLength | None = None
    budgets: dict[str, list[str]] = field(default_factory=dict)

    @property
    def all_findings(self) -> list[MeasureFinding]:
        """The finding on the area, if there is one, and then the others."""
        return [self.equal_length.finding, *self.findings] if self.equal_length else self.findings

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
    has_both_kinds = folds["kind"].nunique() > 1
    for (kind, part), rows in folds.groupby(["kind", "part"]):
        titles = [kind if has_both_kinds else "", part]
        # Two settings on one data set are neither independent observations nor values to average.
        if config.blocks == "dataset" and _has_several_settings(rows):
            for setting, setting_rows in rows.groupby("setting"):
                yield ", ".join(filter(None, [*titles, setting])), setting_rows
        else:
            yield ", ".join(filter(None, titles)), rows


def _has_several_settings(rows: pd.DataFrame) -> bool:
    """Say whether methods can be compared under more than one setting on any data set."""
    method_counts = rows.groupby("task")["method"].transform("nunique")
    comparable = rows[method_counts > 1]
    return comparable["task"].nunique() > comparable["dataset"].nunique()


def _conduct_study(title: str, rows: pd.DataFrame, config: AnalysisConfig) -> Study:
    measures = MEASURES_OF_KIND[rows["kind"].iloc[0]]
    wanted = config.measures or [name for name in measures if name in COMPARED_MEASURES]
    names = [name for name in wanted if name in rows and rows[name].notna().any()]
    if not names:
        return Study(title, [], [f"Nothing to compare: these runs do not measure {quote_some(wanted)}."])
    at_one_budget = _at_one_budget(rows)
    tables = at_one_budget.pivot(index=FOLD_KEYS, columns="method", values=names)
    gaps = _Gaps(config)
    findings = []
    for name in names:
        table = gaps.complete_table(name, tables[name])
        if table is not None:
            findings.append(_test_measure(measures[name], table, config))
    if not findings:
        tasks = quote_some(rows["task"].unique())
        return Study(title, [], [f"Nothing to compare: no two methods share their folds on {tasks}."])

    equal_length = None
    if "val_fidelity" in names:
        equal_length = _compare_at_equal_length(rows, measures["val_fidelity"], gaps, config)
    budgets = at_one_budget.groupby("budget")["method"].unique().map(list).to_dict()
    return Study(title, findings, gaps.notes(), equal_length, budgets)


def _at_one_budget(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one run of each method on each block: at the budget that most runs have, and of such at the loosest."""
    preference = rows.assign(popularity=rows.groupby("budget")["run_id"].transform("nunique"))
    preferred_last = preference.sort_values(["popularity", "budget_order"], kind="stable")
    return rows[rows["run_id"].isin(preferred_last.groupby(["block", "method"])["run_id"].last())]


def _compare_at_equal_length(
    rows: pd.DataFrame, fidelity: Measure, gaps: "_Gaps", config: AnalysisConfig
) -> EqualLength | None:
    points = curve_points(rows)
    if points["method"].nunique() < 2:
        return None
    point_counts = points.pivot_table(index=FOLD_KEYS, columns="method", values="length", aggfunc="count")
    # Runs without a length must show as gaps.
    every_fold = pd.MultiIndex.from_frame(rows[FOLD_KEYS].drop_duplicates())
    complete = gaps.complete_table(AREA, point_counts.reindex(index=every_fold, columns=rows["method"].unique()))
    if complete is None:
        return None
    is_kept = points.set_index(FOLD_KEYS).index.isin(complete.index) & points["method"].isin(complete.columns)
    curves = Curves(points[is_kept], config.lengths)
    area = fidelity._replace(name=AREA, meaning=f"held-out fidelity {curves.span_text}")
    return EqualLength(curves, _test_measure(area, curves.areas(), config))


class _Gaps:
    """Cuts the gaps out of each measure's table, and keeps an account of what that leaves out."""

    def __init__(self, config: AnalysisConfig) -> None:
        self._refuses = config.missing == "error"
        self._measures: list[str] = []
        self._measures_by_omission: dict[str, list[str]] = defaultdict(list)

    def complete_table(self, measure: str, table: pd.DataFrame) -> pd.DataFrame | None:
        """Return a part without gaps of a table of folds and methods, or None if that has fewer than two methods."""
        self._measures.append(measure)
        # A row for each block, which is a task with one seed. A result counts only if every fold has a value.
        has_result = table.notna().groupby(["task", "seed"]).all()
        kept_blocks, kept_methods = _complete_part(has_result)
        if not has_result.all(axis=None):
            if self._refuses:
                raise _missing_results_error(measure, has_result)
            self._measures_by_omission[_omission_text(has_result, kept_blocks, kept_methods)].append(measure)
        if kept_methods.sum() < 2:
            return None
        kept_folds = table.index.droplevel("fold").isin(has_result.index[kept_blocks])
        return table.loc[kept_folds, kept_methods]

    def notes(self) -> list[str]:
        """Return a sentence for each distinct omission."""
        notes = []
        for omission, measures in self._measures_by_omission.items():
            tests = "the tests" if measures == self._measures else f"the tests on {', '.join(measures)}"
            notes.append(f"Left out of {tests}: {omission}.")
        return notes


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
    lower_is_better = not measure.scale.higher_is_better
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
