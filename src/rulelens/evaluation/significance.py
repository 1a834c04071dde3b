"""Tests of whether the differences between methods are more than chance.

A *block* is one observation of every method: usually a data set, and sometimes a fold.

The tests over data sets follow Demšar, "Statistical comparisons of classifiers over multiple data sets" (2006).
The test within one data set follows Nadeau and Bengio, "Inference for the generalization error" (2003).

We depart from them in two ways, both of which guard against false findings on few blocks. Friedman's p-value is
never below the chance that all blocks give one order by luck, and the t-test's variance is never below that of
rounding to the measure's smallest step.
"""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array
from rulelens._core.validation import require
from rulelens.errors import InputError, quote_some
from rulelens.evaluation.multiple_tests import holm

# Values are rounded to this many significant digits, so that equal numbers summed in another order still tie.
_VALUE_DIGITS = 12
# Subtracting two similar values loses digits, so their differences keep fewer.
_DIFFERENCE_DIGITS = 9
# A denominator of Iman and Davenport's F that is no larger than this is zero but for rounding.
_ROUNDING_ERROR = 1e-9


@dataclass(frozen=True)
class Comparison:
    """The outcome of a significance test. Tables, diagrams and sentences all read `beats`, so they cannot disagree.

    Attributes
    ----------
    test : {"friedman", "wilcoxon", "corrected_t"}
        The test that was used.
    block_count : int
        The number of data sets or folds.
    alpha : float
        The significance level.
    positions : Series
        Each method's place on the scale that the test judges, best first. That is its mean rank for Friedman's
        test, a rank weighted by the size of each win for Wilcoxon's, and its mean value for the t-test.
    mean_ranks : Series
        Each method's mean rank, where 1 is the best.
    p_value : float
        The chance of differences this large if all methods were alike.
    pair_p_values : DataFrame
        The same chance for each pair of methods, corrected for the number of pairs.
    statistics : dict
        The test's own statistics, by name.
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
        """Whether the test rejects the hypothesis that all methods are alike."""
        return self.p_value < self.alpha

    @cached_property
    def beats(self) -> pd.DataFrame:
        """Whether a row's method is significantly better than a column's. None is, unless the test `rejects`."""
        methods = self.methods
        p_values = self.pair_p_values.loc[methods, methods].to_numpy()
        differs = (p_values < self.alpha) & self.rejects
        # The methods are sorted, so a row's method is the better one above the diagonal.
        return pd.DataFrame(np.triu(differs, k=1), index=methods, columns=methods)

    @cached_property
    def groups(self) -> list[list[str]]:
        """The largest sets of methods in which none `beats` another, best first. The sets may overlap."""
        methods = self.methods
        groups = {frozenset(range(len(methods)))}
        for winner, row in enumerate(self.beats.to_numpy()):
            losers = frozenset(np.flatnonzero(row).tolist())
            groups = _separated(groups, winner, losers)
        sorted_groups = sorted(sorted(group) for group in groups)
        return [[methods[index] for index in group] for group in sorted_groups]


def compare_blocks(table: pd.DataFrame, *, lower_is_better: bool = False, alpha: float = 0.05) -> Comparison:
    """Compare methods over independent blocks, such as data sets.

    Three or more methods get Friedman's test, judged by Iman and Davenport's F, and then Nemenyi's test for each
    pair. Two methods get Wilcoxon's signed-rank test.

    Parameters
    ----------
    table : DataFrame
        A row for each block and a column for each method, with a finite value in every cell.
    lower_is_better : bool, default False
        Whether the values are costs, such as sizes or times.
    alpha : float, default 0.05
        The significance level.

    Returns
    -------
    Comparison
        The mean ranks, the p-value, and which methods are significantly better than which.

    Examples
    --------
    >>> fidelity = pd.DataFrame(
    ...     {"cart": [0.81, 0.90, 0.75, 0.88, 0.93, 0.79], "distill": [0.86, 0.91, 0.83, 0.92, 0.95, 0.85]}
    ... )
    >>> result = compare_blocks(fidelity)
    >>> result.test, result.p_value
    ('wilcoxon', 0.03125)
    >>> result.groups
    [['distill'], ['cart']]
    """
    losses = _as_losses(table, lower_is_better, alpha)
    if len(losses.columns) == 2:
        return _wilcoxon_test(losses, alpha)
    return _friedman_test(losses, alpha)


def compare_folds(table: pd.DataFrame, folds: int, *, lower_is_better: bool = False, alpha: float = 0.05) -> Comparison:
    """Compare methods over the folds of a cross-validation on one data set.

    The folds' training sets overlap, so a plain paired t-test finds differences that are not there. The corrected
    test widens the variance by the ratio of test rows to training rows. Holm's method then corrects for the number
    of pairs.

    Parameters
    ----------
    table : DataFrame
        A row for each fold of each repeat, and a column for each method.
    folds : int
        The number of folds in one repeat.
    lower_is_better : bool, default False
        Whether the values are costs, such as sizes or times.
    alpha : float, default 0.05
        The significance level.

    Returns
    -------
    Comparison
        Its ``p_value`` is the smallest of any pair.
    """
    losses = _as_losses(table, lower_is_better, alpha)
    block_count, method_count = losses.shape
    values = losses.to_numpy()
    first, second = np.triu_indices(method_count, k=1)
    differences = values[:, first] - values[:, second]

    variances = np.maximum(differences.var(axis=0, ddof=1), _rounding_variance(values))
    test_to_training_ratio = 1 / (folds - 1)
    standard_errors = np.sqrt(variances * (1 / block_count + test_to_training_ratio))
    t_statistics = np.abs(differences.mean(axis=0)) / standard_errors
    p_values = holm(2 * stats.t.sf(t_statistics, block_count - 1))
    pair_p_values = np.ones((method_count, method_count))
    pair_p_values[first, second] = p_values
    pair_p_values[second, first] = p_values

    mean_losses = losses.mean().sort_values(kind="stable")
    return Comparison(
        test="corrected_t",
        block_count=block_count,
        alpha=alpha,
        positions=mean_losses if lower_is_better else -mean_losses,
        mean_ranks=_mean_ranks(losses),
        p_value=float(p_values.min()),
        pair_p_values=pd.DataFrame(pair_p_values, index=losses.columns, columns=losses.columns),
    )


@cache
def critical_difference(method_count: int, block_count: int, alpha: float) -> float:
    """Return the smallest difference between mean ranks that Nemenyi's test calls significant."""
    standard_error = math.sqrt(method_count * (method_count + 1) / (12 * block_count))
    quantile = float(stats.studentized_range.isf(alpha, method_count, np.inf))
    return quantile * standard_error


def _friedman_test(losses: pd.DataFrame, alpha: float) -> Comparison:
    from scikit_posthocs import posthoc_nemenyi_friedman  # Slow to import, and needed only here.

    block_count, method_count = losses.shape
    mean_ranks = _mean_ranks(losses)
    expected_rank = (method_count + 1) / 2
    squared_deviations = float(((mean_ranks - expected_rank) ** 2).sum())
    chi_squared = 12 * block_count / (method_count * (method_count + 1)) * squared_deviations

    # The statistic reaches its maximum, and F is infinite, when all blocks give one order.
    distance_to_maximum = block_count * (method_count - 1) - chi_squared
    if distance_to_maximum > _ROUNDING_ERROR:
        f_statistic = (block_count - 1) * chi_squared / distance_to_maximum
    else:
        f_statistic = math.inf
    p_value = float(stats.f.sf(f_statistic, method_count - 1, (method_count - 1) * (block_count - 1)))
    # On few blocks that often happens by luck: each further block repeats the order with a chance of 1 / methods!.
    log_order_count = math.lgamma(method_count + 1)
    chance_of_one_order = math.exp(-(block_count - 1) * log_order_count)

    return Comparison(
        test="friedman",
        block_count=block_count,
        alpha=alpha,
        positions=mean_ranks,
        mean_ranks=mean_ranks,
        p_value=max(p_value, chance_of_one_order),
        pair_p_values=posthoc_nemenyi_friedman(losses),
        statistics={
            "chi_squared": chi_squared,
            "iman_davenport_f": f_statistic,
            "critical_difference": critical_difference(method_count, block_count, alpha),
        },
    )


def _wilcoxon_test(losses: pd.DataFrame, alpha: float) -> Comparison:
    first_losses, second_losses = losses.to_numpy().T
    differences = _rounded_values(first_losses - second_losses, _DIFFERENCE_DIGITS)
    # As in Demšar, ties are split evenly between the two methods, so one of an odd number is left out.
    ties = np.flatnonzero(differences == 0)
    if len(ties) % 2 == 1:
        differences = np.delete(differences, ties[0])

    p_value = 1.0
    if np.count_nonzero(differences) > 1:
        p_value = float(stats.wilcoxon(differences, zero_method="zsplit").pvalue)

    ranks = stats.rankdata(np.abs(differences))
    rank_sum_lost_by_first = ranks[differences > 0].sum() + ranks[differences == 0].sum() / 2
    share_lost_by_first = float(rank_sum_lost_by_first / ranks.sum())
    smaller_rank_sum = float(min(share_lost_by_first, 1 - share_lost_by_first) * ranks.sum())
    # In this test a few wide wins can outweigh many narrow ones, so plain mean ranks could point the other way.
    weighted_ranks = pd.Series([1 + share_lost_by_first, 2 - share_lost_by_first], index=losses.columns)

    return Comparison(
        test="wilcoxon",
        block_count=len(losses),
        alpha=alpha,
        positions=weighted_ranks.sort_values(kind="stable"),
        mean_ranks=_mean_ranks(losses),
        p_value=p_value,
        pair_p_values=pd.DataFrame([[1.0, p_value], [p_value, 1.0]], index=losses.columns, columns=losses.columns),
        statistics={"wilcoxon_t": smaller_rank_sum},
    )


def _rounding_variance(values: Array) -> float:
    """Return the variance that a difference of two values has from rounding alone.

    Counts and shares of rows move in steps, so a difference can be the same in every fold by luck. Rounding to a
    step has the variance step² / 12, and a difference of two rounded values has twice that.
    """
    steps = np.diff(np.unique(values))
    smallest_step = steps.min() if len(steps) > 0 else 1.0
    return smallest_step**2 / 6


def _separated(groups: set[frozenset[int]], winner: int, losers: frozenset[int]) -> set[frozenset[int]]:
    """Split the groups so that none holds both a method and one that it beats, and keep only the largest."""
    candidates = set()
    for group in groups:
        if winner in group:
            candidates.add(group - {winner})
            candidates.add(group - losers)
        else:
            candidates.add(group)
    return {group for group in candidates if not any(group < other for other in candidates)}


def _mean_ranks(losses: pd.DataFrame) -> pd.Series:
    return losses.rank(axis=1).mean().sort_values(kind="stable")


def _as_losses(table: pd.DataFrame, lower_is_better: bool, alpha: float) -> pd.DataFrame:
    """Check the arguments of a test, and return the table with such signs that lower is better."""
    require(0 < alpha < 1, "alpha", alpha, "between 0 and 1")
    block_count, method_count = table.shape
    if block_count < 2 or method_count < 2:
        raise InputError(
            "a comparison needs at least two rows (data sets or folds) and two columns (methods), "
            f"but the table has the shape {table.shape}"
        )
    values = table.to_numpy(np.float64)
    gaps = [f"{table.columns[column]} on {table.index[row]}" for row, column in np.argwhere(~np.isfinite(values))]
    if gaps:
        raise InputError(f"the table has no finite value for {quote_some(gaps)}")
    losses = values if lower_is_better else -values
    return pd.DataFrame(_rounded_values(losses, _VALUE_DIGITS), columns=table.columns)


def _rounded_values(values: Array, significant_digits: int) -> Array:
    flat = [rounded(value, significant_digits) for value in values.ravel().tolist()]
    return np.array(flat).reshape(values.shape)
