"""Shares of rows, which may have weights, with their 95% confidence intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.intervals import wilson_interval
from rulelens.evaluation.metrics import Evaluation
from rulelens.rules.support import Support

# The quantile at the upper end of a two-sided 95% interval.
_UPPER_QUANTILE = 0.975


class Share(NamedTuple):
    """A share of rows or of variance, and the ends of its interval. What is not known is NaN."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, row_count: float) -> Share:
        """Return a share that was measured on so many rows of equal weight, with Wilson's interval."""
        low, high = wilson_interval(value * row_count, row_count)
        return cls(value, float(low), float(high))

    @property
    def has_interval(self) -> bool:
        """Whether the ends of the interval are known."""
        return not math.isnan(self.low)


class CountedRows(NamedTuple):
    """The rows that some counts were made on. Where rows have weights, a count is a sum of weights.

    Attributes
    ----------
    row_count : int
        The number of rows.
    total : float
        The count of them all.
    effective_count : float
        The number of rows of equal weight that would give figures as precise.
    is_weighted : bool
        Whether the rows have weights.
    """

    row_count: int
    total: float
    effective_count: float
    is_weighted: bool

    @classmethod
    def of_support(cls, support: Support) -> CountedRows:
        """Return the training rows."""
        is_weighted = support.weighting is not None
        return cls(support.row_count, float(support.total), support.effective_count, is_weighted)

    @classmethod
    def of_evaluations(cls, evaluations: Sequence[Evaluation]) -> CountedRows:
        """Return the rows of one or more evaluations together."""
        totals = np.array([_total_weight(evaluation) for evaluation in evaluations], float)
        effective_counts = np.array([evaluation.effective_count for evaluation in evaluations])
        return cls(
            row_count=sum(evaluation.row_count for evaluation in evaluations),
            total=float(totals.sum()),
            effective_count=float(1 / np.sum(np.square(totals / totals.sum()) / effective_counts)),
            is_weighted=any(evaluation.is_weighted for evaluation in evaluations),
        )

    def part(self, count: float) -> float:
        """Return a count as a share of all the rows."""
        return count / self.total if self.total else math.nan

    def share(self, hits: float, among: float) -> Share:
        """Return the share of one count in another. The interval assumes that weights vary there as they do overall."""
        if not among:
            return Share(math.nan, math.nan, math.nan)
        return Share.of(min(hits / among, 1), self.part(among) * self.effective_count)


def _total_weight(evaluation: Evaluation) -> float:
    if evaluation.closeness is None:
        return float(evaluation.confusion.to_numpy().sum())
    weights = evaluation.closeness.weights
    return evaluation.row_count if weights is None else float(weights.sum())


def mean_over_folds(fold_values: Sequence[float], row_count: float) -> Share:
    """Return the mean of a share over folds, with the wider of Wilson's interval for all rows and the folds' own."""
    mean = float(np.mean(fold_values))
    if len(fold_values) < 2:
        return Share(mean, math.nan, math.nan)
    half_width = half_width_over_folds(fold_values)
    wilson = Share.of(mean, row_count)
    low = min(wilson.low, mean - half_width)
    high = max(wilson.high, mean + half_width)
    return Share(mean, max(low, 0), min(high, 1))


def half_width_over_folds(fold_values: Sequence[float]) -> float:
    """Return half of the t interval for the mean of two or more folds.

    It has the correction for overlapping training sets from Nadeau and Bengio, "Inference for the generalization
    error" (2003).
    """
    fold_count = len(fold_values)
    t_quantile = special.stdtrit(fold_count - 1, _UPPER_QUANTILE)
    test_to_training_ratio = 1 / (fold_count - 1)
    return float(t_quantile * np.std(fold_values, ddof=1) * np.sqrt(1 / fold_count + test_to_training_ratio))
