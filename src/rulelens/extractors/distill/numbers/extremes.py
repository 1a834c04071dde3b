"""The few rows, if any, whose numbers lie so far out that R² is mostly about them.

Such a row is treated like a class with a single row. It is never held back, every search sees it, and it may have a
line of its own. Gains are measured by the spread of the other rows, which it would otherwise make look like nothing.
"""

import math

import numpy as np

from rulelens._core.matrix import Array
from rulelens._core.weights import variance, weights_at
from rulelens.extractors.distill import tuning
from rulelens.networks.problem import Problem


def extreme_rows(problem: Problem) -> Array:
    """Return a mask of those rows. A model that gives classes has none."""
    none = np.zeros(len(problem), np.bool_)
    if not problem.gives_number:
        return none
    squares = np.square(problem.numbers - np.median(problem.numbers))
    weighted_squares = squares if problem.weights is None else squares * problem.weights
    is_heavy = weighted_squares > tuning.EXTREME_SHARE * weighted_squares.sum()
    if is_heavy.mean() > tuning.MAX_EXTREME_ROW_SHARE:
        return none
    return is_heavy & (squares > tuning.EXTREME_DEVIATIONS**2 * _variance(problem, ~is_heavy))


def usual_deviation(problem: Problem) -> float:
    """Return the standard deviation of the network's numbers on the rows that are not extreme, by their weights."""
    of_usual_rows = math.sqrt(_variance(problem, ~extreme_rows(problem)))
    of_all_rows = float(problem.numbers.std())
    return max(of_usual_rows, tuning.MIN_USUAL_DEVIATION * of_all_rows)


def _variance(problem: Problem, is_used: Array) -> float:
    return variance(problem.numbers[is_used], weights_at(problem.weights, is_used))
