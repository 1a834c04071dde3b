"""Stepwise selection of lines in the quadratic approximation of the loss.

The sweep operator (Goodnight, 1979) keeps, for every line, what adding or dropping it would change once all other
weights are fitted again. No step reads a row, so many are affordable.
"""

import math

import numpy as np

from rulelens._core.kernels import kernel, simd_kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.drawing import gumbel
from rulelens.extractors.distill.score.lines import NO_PARENT
from rulelens.extractors.distill.tuning import StepwiseTuning

_NO_LINE = -1
_MIN_NEW_SHARE = 1e-4  # A line with less of its curvature left says nothing that the chosen ones do not.


@kernel
def select(
    lines: Array,
    present: int,
    descent: Array,
    hessian: Array,
    max_length: int,
    overshoot: int,
    tuning: StepwiseTuning,
    state: Array,
) -> tuple[Array, Array]:
    """Add lines beyond the length, and drop the weakest until it is kept, a few times over.

    Parameters
    ----------
    lines : ndarray
        The ``present`` lines of the score, and then proposals with the weight 0.
    descent, hessian : ndarray
        The derivatives of the loss by their weights.
    max_length, overshoot : int
        The length to keep, and how far to go beyond it.

    Returns
    -------
    chosen : ndarray of bool
    weights : ndarray
        The best weights of the chosen lines, by the approximation.
    """
    count = len(lines)
    # The last row holds the weight of a chosen line, and the gradient that is left for any other.
    tableau = np.empty((count + 1, count))
    for position in range(count):
        for other in range(count):
            tableau[position, other] = hessian[position, other]
        tableau[count, position] = descent[position]
        for other in range(present):
            tableau[count, position] += hessian[position, other] * lines[other].weight
    chosen = np.zeros(count, np.bool_)
    child_counts = np.zeros(count, np.int64)
    length = 0
    for position in range(present):
        length += _toggle(tableau, lines, position, chosen, child_counts)

    for _ in range(tuning.passes):
        wanted = max(length, max_length) + overshoot
        while length < wanted:
            position = _strongest_left(tableau, hessian, lines, chosen, tuning, state)
            if position == _NO_LINE:
                break
            length += _toggle(tableau, lines, position, chosen, child_counts)
        while length > 0:
            position, gain = _weakest_chosen(tableau, lines, chosen, child_counts, tuning)
            if length <= max_length and gain > tuning.min_gain:
                break
            length += _toggle(tableau, lines, position, chosen, child_counts)
    return chosen, tableau[count].copy()


@kernel
def _gain(tableau: Array, lines: Array, position: int, tuning: StepwiseTuning) -> float:
    """Return twice the difference that a line makes to the loss, for each unit of its length."""
    line = lines[position]
    gain = tableau[-1, position] ** 2 / abs(tableau[position, position]) / line.length
    is_inner = lines[line.parent].parent != NO_PARENT
    return float(gain * tuning.inner_discount if is_inner else gain)


@kernel
def _strongest_left(
    tableau: Array, hessian: Array, lines: Array, chosen: Array, tuning: StepwiseTuning, state: Array
) -> int:
    strongest = _NO_LINE
    most = tuning.min_gain
    for position in range(len(lines)):
        if chosen[position] or not chosen[lines[position].parent]:
            continue
        if tableau[position, position] > _MIN_NEW_SHARE * hessian[position, position]:
            gain = _gain(tableau, lines, position, tuning) * math.exp(tuning.noise * gumbel(state))
            if gain > most:
                most = gain
                strongest = position
    return strongest


@kernel
def _weakest_chosen(
    tableau: Array, lines: Array, chosen: Array, child_counts: Array, tuning: StepwiseTuning
) -> tuple[int, float]:
    """Return the line without children whose loss would matter least, and its gain."""
    weakest = _NO_LINE
    least = np.inf
    for position in range(len(lines)):
        if chosen[position] and lines[position].parent != NO_PARENT and child_counts[position] == 0:
            gain = _gain(tableau, lines, position, tuning)
            if weakest == _NO_LINE or gain < least:
                least = gain
                weakest = position
    return weakest, least


@simd_kernel
def _toggle(tableau: Array, lines: Array, position: int, chosen: Array, child_counts: Array) -> int:
    """Add a line or drop it, by sweeping the tableau on it. Return the change in length."""
    sign = -1 if chosen[position] else 1
    pivot = tableau[position, position]
    pivot_row = tableau[position].copy()
    for index in range(len(tableau)):
        factor = tableau[index, position] / pivot
        for column in range(len(pivot_row)):
            tableau[index, column] -= factor * pivot_row[column]
        tableau[index, position] = sign * factor
    for column in range(len(pivot_row)):
        tableau[position, column] = sign * pivot_row[column] / pivot
    tableau[position, position] = -1 / pivot

    chosen[position] = not chosen[position]
    if lines[position].parent != NO_PARENT:
        child_counts[lines[position].parent] += sign
    return int(sign * lines[position].length)
