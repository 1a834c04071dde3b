"""Which differences between methods are more than chance.

The tests over data sets follow Demšar, "Statistical comparisons of classifiers over multiple data sets" (2006).
The test within one data set follows Nadeau and Bengio, "Inference for the generalization error" (2003).
"""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some


@dataclass(frozen=True)
class Comparison:
    """The outcome of a test. Tables, diagrams and sentences all read `beats`, so they cannot disagree.

    Attributes
    ----------
    positions : each method's place on the scale that the test judges, best first
    mean_ranks : each method's mean rank, where 1 is the best
    p_value : the chance of differences this large if all methods were alike
    pair_p_values : the same for each pair, corrected for the number of pairs
    """

    test: Literal["friedman", "wilcoxon", "corrected_t"]
    block_count: int
    alpha: float
    positions: pd.Series
    mean_ranks: pd.Series
    p_value: float
    pair_p_values: pd.DataFrame
    statistics: dict[str, float] = field(default_factory=dict)

    @property
    def methods(self) -> list[str]:
        """The methods, best first."""
        return list(self.positions.index)

    @property
    def rejects(self) -> bool:
        """Whether the methods differ at all."""
        return self.p_value < self.alpha

    @cached_property
    def beats(self) -> pd.DataFrame:
        """Whether a row's method is significantly better than a column's; never, unless the test `rejects`."""
        differs = self.pair_p_values.loc[self.methods, self.methods].to_numpy() < self.alpha
        return pd.DataFrame(np.triu(differs & self.rejects, 1), self.methods, self.methods)

    @cached_property
    def groups(self) -> list[list[str]]:
        """The largest sets of methods of which none `beats` another, best first."""
        groups = {frozenset(range(len(self.methods)))}
        for better, row in enumerate(self.beats.to_numpy()):
            worse = frozenset(np.flatnonzero(row).tolist())
            groups = {
                part for group in groups for part in ((group - {better}, group - worse) if better in group else [group])
            }
            groups = {group for group in groups if not any(group < other for other in groups)}
        return [[self.methods[index] for index in group] for group in sorted(map(sorted, groups))]


def compare_blocks(table: pd.DataFrame, *, lower_is_better: bool = False, alpha: float = 0.05) -> Comparison:
    """Compare the columns of a complete table whose rows are independent, such as data sets.

    Three or more methods get Friedman's test with Iman and Davenport's F, then Nemenyi's test for each pair.
    Two get Wilcoxon's signed-rank test.
    """
    losses = _losses(table, lower_is_better, alpha)
    return _wilcoxon(losses, alpha) if losses.shape[1] == 2 else _friedman(losses, alpha)


def compare_folds(table: pd.DataFrame, folds: int, *, lower_is_better: bool = False, alpha: float = 0.05) -> Comparison:
    """Compare methods on the rows of one, possibly repeated, cross-validation with that many ``folds``.

    Training sets overlap, so a plain paired t-test finds differences that are not there. The corrected test
    widens the variance by the ratio of test to training rows, and Holm's method corrects for the number of pairs.
    """
    losses = _losses(table, lower_is_better, alpha)
    count, width = losses.shape
    first, second = np.triu_indices(width, 1)
    gaps = losses.to_numpy()[:, first] - losses.to_numpy()[:, second]
    # Counts move in steps, so a gap may not vary by luck; the variance of rounding two values is the least allowed.
    steps = np.diff(np.unique(losses))
    variance = np.maximum(gaps.var(axis=0, ddof=1), (steps.min() if len(steps) else 1.0) ** 2 / 6)
    t = np.abs(gaps.mean(axis=0)) / np.sqrt(variance * (1 / count + 1 / (folds - 1)))
    pairs = np.ones((width, width))
    pairs[first, second] = pairs[second, first] = holm(2 * stats.t.sf(t, count - 1))
    means = losses.mean().sort_values(kind="stable") * (1 if lower_is_better else -1)
    pair_p_values = pd.DataFrame(pairs, losses.columns, losses.columns)
    return Comparison("corrected_t", count, alpha, means, _mean_ranks(losses), float(pairs.min()), pair_p_values)


def holm(p_values: Array) -> Array:
    """Adjust p-values so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


@cache
def critical_difference(method_count: int, block_count: int, alpha: float) -> float:
    """Return the smallest gap between mean ranks that Nemenyi's test calls significant."""
    spread = math.sqrt(method_count * (method_count + 1) / (12 * block_count))
    return float(stats.studentized_range.isf(alpha, method_count, np.inf)) * spread


def _friedman(losses: pd.DataFrame, alpha: float) -> Comparison:
    from scikit_posthocs import posthoc_nemenyi_friedman

    n, k = losses.shape
    ranks = _mean_ranks(losses)
    chi_squared = 12 * n / (k * (k + 1)) * float(((ranks - (k + 1) / 2) ** 2).sum())
    room = n * (k - 1) - chi_squared
    f = (n - 1) * chi_squared / room if room > 1e-9 else math.inf
    # F is infinite when all blocks give one order, which on few blocks chance alone brings about often.
    same_order = math.exp(-(n - 1) * math.lgamma(k + 1))
    p_value = max(float(stats.f.sf(f, k - 1, (k - 1) * (n - 1))), same_order)
    statistics = {
        "chi_squared": chi_squared,
        "iman_davenport_f": f,
        "critical_difference": critical_difference(k, n, alpha),
    }
    return Comparison("friedman", n, alpha, ranks, ranks, p_value, posthoc_nemenyi_friedman(losses), statistics)


def _wilcoxon(losses: pd.DataFrame, alpha: float) -> Comparison:
    gaps = _settled(losses.iloc[:, 0].to_numpy() - losses.iloc[:, 1].to_numpy(), digits=9)
    # As in Demšar, the ranks of ties are split evenly between the two sides, and one of an odd number is left out.
    ties = np.flatnonzero(gaps == 0)
    gaps = np.delete(gaps, ties[: len(ties) % 2])
    sizes = stats.rankdata(np.abs(gaps))
    lost = float((sizes[gaps > 0].sum() + sizes[gaps == 0].sum() / 2) / sizes.sum())
    p_value = float(stats.wilcoxon(gaps, zero_method="zsplit").pvalue) if np.count_nonzero(gaps) > 1 else 1.0
    # Many narrow wins can lose to a few wide ones here, so plain mean ranks could point the other way.
    positions = pd.Series([1 + lost, 2 - lost], losses.columns).sort_values(kind="stable")
    pairs = pd.DataFrame([[1.0, p_value], [p_value, 1.0]], losses.columns, losses.columns)
    statistics = {"wilcoxon_t": float(min(lost, 1 - lost) * sizes.sum())}
    return Comparison("wilcoxon", len(losses), alpha, positions, _mean_ranks(losses), p_value, pairs, statistics)


def _mean_ranks(losses: pd.DataFrame) -> pd.Series:
    return losses.rank(axis=1).mean().sort_values(kind="stable")


def _losses(table: pd.DataFrame, lower_is_better: bool, alpha: float) -> pd.DataFrame:
    """Check a table, and turn it so that lower is better."""
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha}")
    if min(table.shape) < 2:
        raise InputError(f"a comparison needs two methods on two blocks, not {table.shape[1]} on {table.shape[0]}")
    values = table.to_numpy(np.float64)
    if len(gaps := np.argwhere(~np.isfinite(values))):
        cells = (f"{table.columns[column]} on {table.index[row]}" for row, column in gaps)
        raise InputError(f"the table has no finite value for {quote_some(cells)}")
    return pd.DataFrame(_settled(values if lower_is_better else -values), columns=table.columns)


def _settled(values: Array, digits: int = 12) -> Array:
    """Drop the last digits, so that equal numbers summed in another order still tie."""
    return np.array([float(f"{value:.{digits}g}") for value in values.ravel().tolist()]).reshape(values.shape)
