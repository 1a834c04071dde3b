"""The search for a set of categories that may list only a few values."""

import numpy as np

from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.induction.histograms import GAIN_TOLERANCE, NO_SPLIT, Histogram, is_enough, split_purity
from rulelens.schema import Schema

# Stands for the value to add next while none has been found.
_NO_VALUE = -1


def longest_set(schema: Schema) -> int:
    """Return the most values that a test on one feature must list. The shorter side has at most half of them."""
    categorical = (schema[index] for index in np.flatnonzero(schema.is_category).tolist())
    most_values = max((len(feature.categories) + feature.has_missing for feature in categorical), default=0)
    return max(most_values // 2, 1)


@kernel
def best_short_set(
    histogram: Histogram, max_values: int, criterion: int, min_rows: int, xlogx: Array
) -> tuple[float, Array]:
    """Build a set by adding the value that gains most, again and again, and return the best set on the way.

    Parameters
    ----------
    histogram : Histogram
        A node's rows, with a bin for each value of one feature. The common bin is filled too.
    max_values : int
        The most values in the set.
    criterion, min_rows, xlogx
        As in `find_best_splits`.

    Returns
    -------
    gain : float
        The fall in impurity times the node's rows, or `NO_SPLIT` if no set leaves enough rows on both sides.
    is_member : ndarray of shape (values,)
        Which values the set has.
    """
    value_count, class_count = histogram.sums.shape
    totals = histogram.sums.sum(axis=0)
    row_count = histogram.rows.sum()

    is_member = np.zeros(value_count, np.bool_)
    member_sums = np.zeros(class_count)
    member_rows = 0.0
    unsplit_purity = split_purity(criterion, member_sums, member_rows, totals, class_count, row_count, xlogx)
    best_gain = NO_SPLIT
    best_members = is_member.copy()
    for _ in range(max_values):
        added = _NO_VALUE
        gain = NO_SPLIT
        for value in range(value_count):
            rows = member_rows + histogram.rows[value]
            if is_member[value] or histogram.rows[value] == 0 or not is_enough(row_count - rows, min_rows):
                continue
            sums = member_sums + histogram.sums[value]
            purity = split_purity(criterion, sums, rows, totals, class_count, row_count, xlogx)
            if purity - unsplit_purity > gain + GAIN_TOLERANCE:
                gain = max(purity - unsplit_purity, 0.0)
                added = value
        if added == _NO_VALUE:
            break

        is_member[added] = True
        member_sums += histogram.sums[added]
        member_rows += histogram.rows[added]
        if is_enough(member_rows, min_rows) and gain > best_gain + GAIN_TOLERANCE:
            best_gain = gain
            best_members = is_member.copy()
    return best_gain, best_members
