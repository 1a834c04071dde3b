"""The weights of rows, in the form in which the searches count with them."""

import numpy as np

from rulelens._core.matrix import Array
from rulelens.schema.tables import MAX_ROWS

# Weights are multiples of this. Their sums are then exact in any order, so a histogram can be made by subtraction or
# on several threads, and an empty bin holds exactly 0.
_STEP = 2.0**-20


def as_row_counts(weights: Array) -> Array:
    """Return positive weights as the number of rows that each row stands for.

    Whole weights stay as they are, so that they act as repeated rows. Other weights, and those that add up to more
    rows than a table can have, get a mean of 1. Settings such as ``min_samples_leaf`` then keep their meaning.

    Examples
    --------
    >>> as_row_counts(np.array([1.0, 3.0])).tolist(), as_row_counts(np.array([0.1, 0.3])).tolist()
    ([1.0, 3.0], [0.5, 1.5])
    """
    are_repeats = (weights % 1 == 0).all() and weights.sum() <= MAX_ROWS
    return weights if are_repeats else in_steps(weights / weights.mean())


def in_steps(weights: Array) -> Array:
    """Round positive weights so that they add up exactly. They stay positive."""
    return np.maximum(np.rint(weights / _STEP), 1) * _STEP
