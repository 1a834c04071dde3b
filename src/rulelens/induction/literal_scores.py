"""Scores for the set of rows that a conjunction or an m-of-n test covers. Higher scores are better."""

from typing import NamedTuple

import numpy as np

from rulelens._core.kernels import inlined
from rulelens._core.matrix import Array
from rulelens.induction.histograms import xlogx_of

# The information gain of dividing the covered rows from the rest, in units of rows.
INFORMATION_GAIN = 0
# The negative entropy of the covered rows' classes.
NEGATIVE_ENTROPY = 1
# The share of the largest class among the covered rows and the prior's pseudo-counts.
ESTIMATED_PRECISION = 2

# Added to the entropy or precision of a significant set. It exceeds any difference between such scores, so a
# significant set always ranks above one that is not.
SIGNIFICANCE_BONUS = 1000.0
# Scores that differ by less than this are equal but for rounding.
SCORE_TOLERANCE = 1e-12
# The weight of a set's size in `NEGATIVE_ENTROPY`. It makes the larger of two equally pure sets win.
_SIZE_WEIGHT = 1e-6


class CoverObjective(NamedTuple):
    """How a set of covered rows is scored.

    Attributes
    ----------
    measure : int
        `INFORMATION_GAIN`, `NEGATIVE_ENTROPY` or `ESTIMATED_PRECISION`.
    totals : ndarray of float, of shape (classes,)
        The class counts of all rows, covered or not.
    prior : ndarray of float, of shape (classes,)
        The pseudo-counts that `ESTIMATED_PRECISION` adds to the covered rows.
    critical_value : float, default 0
        The likelihood-ratio statistic against ``totals`` from which a set is significant.
    """

    measure: int
    totals: Array
    prior: Array
    critical_value: float = 0.0


class PreparedObjective(NamedTuple):
    """A `CoverObjective` reduced to the classes that occur, with the terms that all its scores share."""

    measure: int
    classes: Array
    totals: Array
    row_count: float
    prior: Array
    prior_sum: float
    critical_value: float
    log_shares: Array
    unsplit_purity: float
    xlogx: Array


def prepare(objective: CoverObjective, xlogx: Array) -> PreparedObjective:
    """Prepare an objective for `score_cover`, with the `Pool.xlogx` table of its rows."""
    classes = np.flatnonzero(objective.totals)
    totals = objective.totals[classes]
    row_count = objective.totals.sum()
    log_shares = np.log(totals / row_count)
    return PreparedObjective(
        measure=objective.measure,
        classes=classes,
        totals=totals,
        row_count=row_count,
        prior=objective.prior[classes],
        prior_sum=objective.prior.sum(),
        critical_value=objective.critical_value,
        log_shares=log_shares,
        unsplit_purity=totals @ log_shares,
        xlogx=xlogx,
    )


@inlined
def score_cover(objective: PreparedObjective, counts: Array, covered_rows: float, to_beat: float) -> float:
    """Score a set of covered rows, inside a kernel.

    Parameters
    ----------
    objective : PreparedObjective
        How to score.
    counts : ndarray
        The covered rows of each of the objective's classes.
    covered_rows : float
        The sum of ``counts``.
    to_beat : float
        The best score so far. A set that cannot beat it may be spared the significance test, and score too low.
    """
    xlogx = objective.xlogx
    if objective.measure == INFORMATION_GAIN:
        class_terms = 0.0
        for label in range(len(counts)):
            uncovered = objective.totals[label] - counts[label]
            class_terms += xlogx_of(counts[label], xlogx) + xlogx_of(uncovered, xlogx)
        uncovered_rows = objective.row_count - covered_rows
        purity = class_terms - xlogx_of(covered_rows, xlogx) - xlogx_of(uncovered_rows, xlogx)
        return purity - objective.unsplit_purity

    quality = 0.0
    if objective.measure == ESTIMATED_PRECISION:
        largest_count = -1.0
        for label in range(len(counts)):
            if counts[label] > largest_count:
                largest_count = counts[label]
                quality = counts[label] + objective.prior[label]
        quality /= covered_rows + objective.prior_sum
        if quality + SIGNIFICANCE_BONUS <= to_beat:
            return quality

    # The log-likelihood of the covered rows' classes under their own shares, and under the shares of all rows.
    own_likelihood = 0.0
    null_likelihood = 0.0
    for label in range(len(counts)):
        own_likelihood += xlogx_of(counts[label], xlogx)
        null_likelihood += counts[label] * objective.log_shares[label]
    own_likelihood -= xlogx_of(covered_rows, xlogx)
    if objective.measure == NEGATIVE_ENTROPY:
        quality = own_likelihood / covered_rows + _SIZE_WEIGHT * covered_rows / objective.row_count

    is_significant = 2 * (own_likelihood - null_likelihood) >= objective.critical_value
    bonus = SIGNIFICANCE_BONUS if is_significant else 0.0
    return quality + bonus


def best_subset_score(objective: CoverObjective, counts: Array) -> float:
    """Return an upper bound on the score of any subset of rows with these class counts.

    The best subset keeps all rows of one class and no others. The bound does not hold for `INFORMATION_GAIN`.
    """
    is_present = counts > 0
    counts = counts[is_present]
    row_count = objective.totals.sum()
    if objective.measure == ESTIMATED_PRECISION:
        qualities = (counts + objective.prior[is_present]) / (counts + objective.prior.sum())
    else:
        qualities = _SIZE_WEIGHT * counts / row_count

    log_shares = np.log(objective.totals[is_present] / row_count)
    can_be_significant = -2 * counts @ log_shares >= objective.critical_value
    bonus = SIGNIFICANCE_BONUS if can_be_significant else 0.0
    return float(qualities.max()) + bonus
