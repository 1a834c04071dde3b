"""Rounding the weights of a least-squares fit to the fewest digits that a small loss allows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rulelens._core.decimals import shortest_between
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.numbers.squared_error import NumberScale
from rulelens.extractors.distill.score.rounding import FreeWeights

_RIDGE = 1e-9  # As a share of the diagonal. It keeps the fit finite, without the bias that would spoil an exact one.


def short_amounts(
    values: Array, targets: Array, scale: NumberScale, to_printed: Array, order: Array, headings: Sequence[int] = ()
) -> Array:
    """Fit a sum of lines to the targets, and return its amounts as they will be printed.

    The amounts are rounded one at a time, and those that are still free make up for each change. An amount that
    matters too little becomes 0.

    Parameters
    ----------
    values : ndarray of shape (lines, rows)
        What each line counts on each row. The first is the constant, which counts 1.
    targets : ndarray of shape (rows,)
        In the units of the ``scale``.
    scale : NumberScale
        The way back to the target's own units.
    to_printed : ndarray of shape (lines, lines)
        Turns the lines' weights into the amounts that are printed, such as the points for each unit of a column.
    order : ndarray
        The lines in the order in which they are rounded.
    headings : sequence of int
        The lines that read much better without an amount. Each in turn gets 0 beforehand, if that costs little.
    """
    values = values.astype(np.float64)
    numbers = scale.unit * targets.astype(np.float64)
    products = values @ values.T
    covariance = np.linalg.inv(products + _RIDGE * np.diag(products.diagonal() + 1))
    weights = covariance @ (values @ numbers)
    squared_gaps = np.square(numbers - weights @ values).sum()
    weights[0] += scale.mean

    negligible = tuning.NEGLIGIBLE_SQUARED_GAP * scale.unit**2 * len(targets)
    allowed_each = (tuning.NUMBER_ROUNDING_LOSS * squared_gaps + negligible) / len(weights)
    free = FreeWeights(weights, covariance)
    allowed_for_heading = min(
        tuning.HEADING_LOSS * squared_gaps, tuning.MAX_HEADING_R_SQUARED * len(numbers) * numbers.var()
    )
    to_round = order.tolist()
    for position in headings:
        exact = to_printed[position] @ free.weights
        if exact**2 < allowed_for_heading * free.variance(to_printed[position]):
            free.fix(to_printed[position], 0.0)
            to_round.remove(position)

    amounts = np.zeros(len(weights))
    for position in to_round:
        exact = to_printed[position] @ free.weights
        slack = math.sqrt(allowed_each * max(free.variance(to_printed[position]), 0))
        amounts[position] = shortest_between(exact - slack, exact + slack)
        free.fix(to_printed[position], amounts[position])
    return amounts
