"""Each method's held-out fidelity as a function of length, and the area under that curve.

In each fold, a method's curve starts at the trivial baseline, and steps to the fidelity of each of its rule sets at
that rule set's length. So at any length the method is represented by its longest rules that fit, and never by those
that scored best: that choice would use the validation rows, and would reward a method merely for having more runs.

The area is the curve's mean height over a range of log length. The range depends on the budgets alone and not on the
results, so that the order of two methods does not change when a third returns very long rules.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

AREA = "fidelity_area"
FOLD_KEYS = ["task", "seed", "fold"]
_CURVE_KEYS = [*FOLD_KEYS, "method"]

# The lengths of a comparison without a common budget. Rules up to the first are read at a glance, so being shorter
# still earns nothing, and nobody reads rules that are longer than the last.
_DEFAULT_LENGTHS = (10, 30, 100, 300, 1000)
# The range reaches this many times the largest budget, since rules that fill it would otherwise count for nothing.
_REACH_PAST_BUDGET = 2


def curve_points(rows: pd.DataFrame) -> pd.DataFrame:
    """Return those rows of a `fold_table` that have a length, a validation fidelity and a baseline."""
    of_the_run = ["dataset", "kind", "budget", "max_length"]
    points = rows.reindex(columns=[*_CURVE_KEYS, *of_the_run, "length", "val_fidelity", "baseline_fidelity"])
    # R² is measured against the best constant answer.
    points.loc[points["kind"] == "regression", "baseline_fidelity"] = 0.0
    return points.dropna()


class Curves:
    """The curves of several methods on the same folds.

    Parameters
    ----------
    points : DataFrame
        From `curve_points`, with at least one row for each method in each fold.
    lengths : sequence of int
        The lengths at which to compare. If there are none, they follow from the budgets.

    Attributes
    ----------
    lengths : list of int
        The lengths at which the methods are tabulated.
    shortest, longest : int
        The range of the area. It may be a single length.
    """

    def __init__(self, points: pd.DataFrame, lengths: Sequence[int] = ()) -> None:
        self.points = points
        budgets = [] if lengths else _length_budgets(points)
        self.lengths = sorted(set(lengths or budgets or _DEFAULT_LENGTHS))
        self.shortest = self.lengths[0]
        self.longest = self.lengths[-1] * (_REACH_PAST_BUDGET if len(budgets) > 1 else 1)

        self._baselines = points.groupby(_CURVE_KEYS)["baseline_fidelity"].first()
        # Rule sets of one length have an equal claim to it.
        steps = points.groupby([*_CURVE_KEYS, "length"])[["val_fidelity", "baseline_fidelity"]].mean()
        before = steps["val_fidelity"].groupby(_CURVE_KEYS).shift().fillna(steps["baseline_fidelity"])
        self._rises = steps["val_fidelity"] - before
        # Several tables and files show the same lengths.
        self._means_at: dict[int, pd.DataFrame] = {}

    @property
    def span_text(self) -> str:
        """The range of the area, as words that follow "fidelity"."""
        if self.shortest == self.longest:
            return f"within a length of {self.shortest:,}"
        return f"averaged over lengths from {self.shortest:,} to {self.longest:,}"

    @property
    def task_noun(self) -> str:
        """What a task is called: a data set, unless one was run with several settings."""
        return "data set" if self.points["task"].nunique() == self.points["dataset"].nunique() else "setting"

    @property
    def baselines(self) -> pd.Series:
        """The mean trivial baseline of each task."""
        return self._baselines.groupby("task").mean()

    def areas(self) -> pd.DataFrame:
        """Return each curve's mean height, with a row for each fold and a column for each method."""
        return self._mean_heights(self.shortest, self.longest)

    def at(self, length: int) -> pd.DataFrame:
        """Return the mean fidelity within a length, with a row for each task and a column for each method."""
        if length not in self._means_at:
            self._means_at[length] = self._mean_heights(length, length).groupby("task").mean()
        return self._means_at[length]

    @cached_property
    def mean_curves(self) -> dict[str, pd.DataFrame]:
        """Each task's mean curves, with a column for each method and a row for each length of a step."""
        fold_counts = self._baselines.groupby(["task", "method"]).size()
        rises = self._rises.groupby(["task", "method", "length"]).sum().div(fold_counts)
        curves = {}
        for task, baseline in self.baselines.items():
            steps = rises[task].unstack("method")
            curves[task] = baseline + steps.reindex(steps.index.union([0])).fillna(0).cumsum()
        return curves

    def _mean_heights(self, shortest: int, longest: int) -> pd.DataFrame:
        lengths = self._rises.index.get_level_values("length").to_numpy()
        # A rise counts for the share of the range that lies at or beyond its length.
        if shortest == longest:
            shares = (lengths <= longest).astype(float)
        else:
            shares = np.log(longest / lengths.clip(shortest, longest)) / np.log(longest / shortest)
        gains = (self._rises * shares).groupby(_CURVE_KEYS).sum()
        return (self._baselines + gains).unstack("method")


def _length_budgets(points: pd.DataFrame) -> list[int]:
    """Return the values of ``max_length`` that more than one method was given, if all methods have one in common."""
    limited = points[np.isfinite(points["max_length"])]
    method_counts = limited.groupby("max_length")["method"].nunique()
    if not (method_counts == points["method"].nunique()).any():
        return []
    return [int(budget) for budget in method_counts.index[method_counts > 1]]
