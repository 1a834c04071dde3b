"""Finding values that lie far from all others in their column, such as -9999 written for a missing value."""

import math

import numpy as np

from rulelens._core.matrix import Array

# Values are outliers if the gap before them is more than this many times as wide as the range of the usual values.
_GAP_FACTOR = 10
# The share of the usual rows that must differ from their commonest value. In a column that is nearly constant, the
# far values are all the information that it has.
_MIN_VARYING_SHARE = 0.05
_MIN_DISTINCT_VALUES = 3  # Two to span a range, and one to lie outside it.


def usual_range(values: Array) -> tuple[float, float] | None:
    """Return the range of a column without its outliers.

    The range starts as the middle half of the distinct values. It grows upwards and then downwards, each time until
    it meets a gap that is much wider than itself.

    Parameters
    ----------
    values : array
        One column. NaN is ignored.

    Returns
    -------
    tuple of float, or None
        The lowest and the highest usual value, or None if the column has no outliers.

    Examples
    --------
    >>> usual_range(np.array([-9999.0, 18, 25, 40, 67]))
    (18.0, 67.0)
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < _MIN_DISTINCT_VALUES:
        return None
    first, last = _middle_half(distinct)
    last = _extend_upwards(distinct, first, last)
    first = _extend_downwards(distinct, first, last)

    usual_counts = counts[first : last + 1]
    has_outliers = len(usual_counts) < len(counts)
    is_nearly_constant = usual_counts.max() > (1 - _MIN_VARYING_SHARE) * usual_counts.sum()
    if not has_outliers or is_nearly_constant:
        return None
    return float(distinct[first]), float(distinct[last])


def _middle_half(distinct: Array) -> tuple[int, int]:
    """Return the first and last position of the middle half of sorted values, which holds at least two."""
    first = math.ceil((len(distinct) - 1) / 4)
    last = len(distinct) - 1 - first
    if first < last:
        return first, last
    gap_below = distinct[first] - distinct[first - 1]
    gap_above = distinct[last + 1] - distinct[last]
    if gap_below < gap_above:
        return first - 1, last
    return first, last + 1


def _extend_upwards(distinct: Array, first: int, last: int) -> int:
    """Return the position of the last value before the first wide gap above the range."""
    gaps = np.diff(distinct[last:])
    widths_so_far = distinct[last:-1] - distinct[first]
    wide_gaps = np.flatnonzero(gaps > _GAP_FACTOR * widths_so_far)
    return last + wide_gaps[0] if len(wide_gaps) else len(distinct) - 1


def _extend_downwards(distinct: Array, first: int, last: int) -> int:
    """Return the position of the first value after the last wide gap below the range."""
    gaps = np.diff(distinct[: first + 1])
    widths_so_far = distinct[last] - distinct[1 : first + 1]
    wide_gaps = np.flatnonzero(gaps > _GAP_FACTOR * widths_so_far)
    return wide_gaps[-1] + 1 if len(wide_gaps) else 0
