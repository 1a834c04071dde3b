"""Cells that lie far from all others in their column, as a code for a missing value such as -9999 does."""

import math

import numpy as np

from rulelens._core.matrix import Array

_FAR = 10  # A gap this many times as wide as all the values before it.
_LEAST_VARIATION = 0.05  # A column that is constant in nearly all rows has no scale to lose.


def usual_range(values: Array) -> tuple[float, float] | None:
    """Return the range of a column without its far cells, or None if it has none.

    The range grows from the middle of the values, and stops at a gap that dwarfs it.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3:
        return None
    first, last = _middle(distinct)
    gaps = np.diff(distinct)
    far_above = np.flatnonzero(gaps[last:] > _FAR * (distinct[last:-1] - distinct[first]))
    top = last + far_above[0] if len(far_above) else len(distinct) - 1
    far_below = np.flatnonzero(gaps[:first] > _FAR * (distinct[top] - distinct[1 : first + 1]))
    bottom = far_below[-1] + 1 if len(far_below) else 0
    usual = counts[bottom : top + 1]
    if len(usual) == len(counts) or usual.max() > (1 - _LEAST_VARIATION) * usual.sum():
        return None
    return float(distinct[bottom]), float(distinct[top])


def _middle(distinct: Array) -> tuple[int, int]:
    """Return the first and last of the middle half of the distinct values, which are at least two."""
    first = math.ceil((len(distinct) - 1) / 4)
    last = len(distinct) - 1 - first
    if first == last:
        is_nearer_below = distinct[first] - distinct[first - 1] < distinct[last + 1] - distinct[last]
        first, last = (first - 1, last) if is_nearer_below else (first, last + 1)
    return first, last
