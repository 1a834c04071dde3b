"""Histograms of a node's rows over the bins, and the kernel that finds each feature's best split in them.

A row's *target* is its label as a one-hot vector or, for the variance criterion, the network's probabilities. A split
sends some of a feature's bins to its *low side*, and the rest to its high side.

Rows are counted by their weights, so a *number of rows* need not be whole.

Indices in the inner loops are unsigned, which spares numba's check for negative ones.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.kernels import inlined, kernel, simd_kernel
from rulelens._core.matrix import Array
from rulelens.induction.binning import Binned, Bins

# The impurity measures. The sum of squares is the Gini index on labels, and the variance on probabilities.
SQUARES = 0
ENTROPY = 1
MISCLASSIFICATION = 2

# The gain of a feature that cannot split a node. Real gains are never negative.
NO_SPLIT = -1.0
# Gains that differ by less than this are equal but for rounding.
GAIN_TOLERANCE = 1e-9
# Stands for the probabilities where the targets are labels, since a kernel needs an array in either case.
NO_PROBABILITIES = np.empty((0, 0))
# Stands for an `xlogx_table` where rows have weights, whose sums cannot be looked up.
NO_TABLE = np.empty(0)

# With more than two classes, categories are sorted by the share of each of this many of the largest classes.
_CATEGORY_ORDERS = 3
# The weight of the Gini index in the misclassification criterion. It keeps that tie-breaker below one row.
_TIE_BREAK_WEIGHT = 0.5
# Stands for the position of the best cut while no cut has improved on the gain.
_NO_CUT = -1
# Less than any row weighs. It keeps an empty side from dividing 0 by 0.
_TINY_WEIGHT = 1e-30


class Histogram(NamedTuple):
    """Totals for each bin. A feature's common bin is left empty, and follows from the node's totals.

    Attributes
    ----------
    rows : ndarray of shape (bins,)
        The number of rows in each bin.
    sums : ndarray of shape (bins, classes)
        The sum of their targets.
    """

    rows: Array
    sums: Array


class Candidates(NamedTuple):
    """Each feature's best split of a node.

    Attributes
    ----------
    gain : ndarray of shape (features,)
        The fall in impurity times the node's rows, or `NO_SPLIT`.
    low_rows : ndarray of shape (features,)
        The number of rows on the low side.
    last_low : ndarray of shape (features,)
        For a numeric feature, the highest range on the low side.
    is_low : ndarray of shape (bins,)
        For a category or the bin of missing values, whether it is on the low side.
    """

    gain: Array
    low_rows: Array
    last_low: Array
    is_low: Array


def empty_histogram(bins: Bins, class_count: int) -> Histogram:
    """Return a histogram that holds no rows."""
    bin_count = len(bins.upper)
    return Histogram(rows=np.zeros(bin_count), sums=np.zeros((bin_count, class_count)))


def xlogx_table(largest: float) -> Array:
    """Return ``x * log(x)`` for the whole numbers from 0 to ``largest``, so that kernels need no logarithms."""
    return -special.entr(np.arange(largest + 1.0))


@inlined
def xlogx_of(count: float, table: Array) -> float:
    """Return ``count * log(count)`` inside a kernel, from an `xlogx_table` unless that is `NO_TABLE`."""
    if len(table) > 0:
        return table[np.uint32(count)]
    return count * np.log(max(count, _TINY_WEIGHT))


@inlined
def is_enough(rows: float, min_rows: int) -> bool:
    """Return whether a side has ``min_rows``. A part of a row counts, so one light row can be a leaf by default."""
    return rows > min_rows - 1


@kernel
def accumulate(
    histogram: Histogram, binned: Binned, rows: Array, weights: Array, labels: Array, probabilities: Array, sign: int
) -> None:
    """Add rows to a histogram, or take them out.

    Parameters
    ----------
    histogram : Histogram
        It is changed in place.
    binned : Binned
        The bins of all rows.
    rows : ndarray
        The indices of the rows to add or take out.
    weights : ndarray
        The weights of all rows.
    labels, probabilities : ndarray
        The targets of all rows. The labels are used if ``probabilities`` is `NO_PROBABILITIES`.
    sign : int
        1 adds the rows, and -1 takes them out.
    """
    counts = histogram.rows
    sums = histogram.sums
    entries = binned.entries
    for row in rows:
        label = labels[row]
        weight = sign * weights[row]
        for entry in range(binned.start[row], binned.stop[row]):
            bin_index = np.uint32(entries[entry])
            counts[bin_index] += weight
            if len(probabilities) == 0:
                sums[bin_index, label] += weight
            else:
                for column in range(probabilities.shape[1]):
                    sums[bin_index, column] += weight * probabilities[row, column]


@simd_kernel
def find_best_splits(
    histogram: Histogram,
    bins: Bins,
    class_totals: Array,
    row_count: float,
    criterion: int,
    min_rows: int,
    xlogx: Array,
    clear: bool,
    best: Candidates,
) -> None:
    """Find each feature's best split of a node.

    Ranges are tried in ascending order, with missing values at either end. Categories are tried in the order of one
    class's share in them, which finds the best of all subsets if there are two classes.

    Parameters
    ----------
    histogram : Histogram
        The node's rows.
    bins : Bins
        The histogram's bins.
    class_totals : ndarray of shape (classes,)
        The sum of the targets of the node's rows.
    row_count : float
        The number of the node's rows.
    criterion : int
        `SQUARES`, `ENTROPY` or `MISCLASSIFICATION`.
    min_rows : int
        The fewest rows on either side.
    xlogx : ndarray
        For `ENTROPY`, an `xlogx_table` that reaches ``row_count``, or `NO_TABLE`.
    clear : bool
        Whether to empty the histogram while reading it, which is quicker than doing so afterwards.
    best : Candidates
        Receives the result.
    """
    classes, totals, class_count = _present_classes(class_totals)
    if class_count == 2:
        # The constant makes the compiler emit a second copy, in which the loops over the classes are unrolled.
        _scan_features(histogram, bins, classes, totals, 2, row_count, criterion, min_rows, xlogx, clear, best)
    else:
        _scan_features(
            histogram, bins, classes, totals, class_count, row_count, criterion, min_rows, xlogx, clear, best
        )


@inlined
def _present_classes(class_totals: Array) -> tuple[Array, Array, int]:
    """Return the classes that occur, largest first, their totals, and how many entries of the two are filled."""
    classes = np.empty(len(class_totals), np.intp)
    totals = np.empty(len(class_totals))
    count = 0
    for label in range(len(class_totals)):
        if class_totals[label] == 0:
            continue
        place = count
        while place > 0 and totals[place - 1] < class_totals[label]:
            classes[place] = classes[place - 1]
            totals[place] = totals[place - 1]
            place -= 1
        classes[place] = label
        totals[place] = class_totals[label]
        count += 1
    return classes, totals, count


@inlined
def _scan_features(
    histogram: Histogram,
    bins: Bins,
    classes: Array,
    totals: Array,
    class_count: int,
    row_count: float,
    criterion: int,
    min_rows: int,
    xlogx: Array,
    clear: bool,
    best: Candidates,
) -> None:
    """Do the work of `find_best_splits` on the classes that occur."""
    most_bins = 0
    for feature in range(len(bins.common)):
        most_bins = max(most_bins, bins.starts[feature + 1] - bins.starts[feature])
    # The occupied bins of one feature at a time are copied to slots, which these arrays describe.
    slot_bins = np.empty(most_bins, np.int64)
    slot_rows = np.empty(most_bins)
    slot_sums = np.empty((most_bins, class_count))
    order = np.empty(most_bins, np.int64)
    low_sums = np.zeros(class_count)
    unsplit_purity = split_purity(criterion, low_sums, 0.0, totals, class_count, row_count, xlogx)

    for feature in range(len(bins.common)):
        best.gain[feature] = NO_SPLIT
        stop = bins.starts[feature + 1]
        slot_count, common_slot, uncommon_rows = _assign_slots(
            histogram.rows, bins.starts[feature], stop, bins.common[feature], slot_bins, slot_rows
        )
        if uncommon_rows == 0:
            continue
        slot_rows[common_slot] = row_count - uncommon_rows
        _copy_sums(histogram.sums, classes, totals, class_count, slot_bins, slot_count, common_slot, slot_sums)
        if clear:
            _clear_bins(histogram.rows, histogram.sums, classes, class_count, slot_bins, slot_count)
        order_size = _list_filled_slots(slot_rows, slot_count, order)

        is_category = bins.is_category[feature]
        has_missing_rows = bins.has_missing[feature] and slot_bins[slot_count - 1] == stop - 1
        for attempt in range(_count_orders(is_category, has_missing_rows, class_count)):
            first_cut = 0
            if is_category:
                _sort_by_share(order, order_size, slot_sums, slot_rows, attempt)
            elif attempt == 1:
                _move_last_to_front(order, order_size)
                # The first order has already tried the missing values on a side of their own.
                first_cut = 1

            # Move the slots to the low side one by one, and try a cut after each.
            for column in range(class_count):
                low_sums[column] = 0.0
            low_rows = 0.0
            best_cut = _NO_CUT
            for cut in range(order_size - 1):
                slot = np.uint64(order[cut])
                low_rows += slot_rows[slot]
                for column in range(class_count):
                    low_sums[column] += slot_sums[slot, column]
                if is_enough(min(low_rows, row_count - low_rows), min_rows) and cut >= first_cut:
                    purity = split_purity(criterion, low_sums, low_rows, totals, class_count, row_count, xlogx)
                    gain = max(purity - unsplit_purity, 0.0)
                    if gain > best.gain[feature] + GAIN_TOLERANCE:
                        best.gain[feature] = gain
                        best.low_rows[feature] = low_rows
                        best_cut = cut

            if best_cut != _NO_CUT:
                best.last_low[feature] = slot_bins[order[best_cut]]
                if is_category or has_missing_rows:
                    for place in range(order_size):
                        best.is_low[slot_bins[order[place]]] = place <= best_cut


@inlined
def _assign_slots(
    bin_rows: Array, first: int, stop: int, common_bin: int, slot_bins: Array, slot_rows: Array
) -> tuple[int, int, float]:
    """Give a slot to a feature's common bin and to each of its occupied bins.

    Returns the number of slots, the slot of the common bin, and the number of rows in the other bins.
    """
    slot_count = 0
    common_slot = 0
    uncommon_rows = 0.0
    # The processor cannot predict which bins are empty, so an empty one is written too, and then overwritten.
    for bin_index in range(first, stop):
        rows = bin_rows[np.uint64(bin_index)]
        is_common = bin_index == common_bin
        slot_bins[np.uint64(slot_count)] = bin_index
        slot_rows[np.uint64(slot_count)] = rows
        common_slot = slot_count if is_common else common_slot
        slot_count += (rows != 0) | is_common
        uncommon_rows += rows
    return slot_count, common_slot, uncommon_rows


@inlined
def _copy_sums(
    bin_sums: Array,
    classes: Array,
    totals: Array,
    class_count: int,
    slot_bins: Array,
    slot_count: int,
    common_slot: int,
    slot_sums: Array,
) -> None:
    """Copy the bins' sums to their slots. The common bin gets what the others leave of the totals."""
    for column in range(class_count):
        label = np.uint64(classes[column])
        remainder = totals[column]
        for slot in range(slot_count):
            slot_sums[slot, column] = bin_sums[np.uint64(slot_bins[slot]), label]
            remainder -= slot_sums[slot, column]
        slot_sums[common_slot, column] += remainder


@inlined
def _clear_bins(
    bin_rows: Array, bin_sums: Array, classes: Array, class_count: int, slot_bins: Array, slot_count: int
) -> None:
    for slot in range(slot_count):
        bin_index = np.uint64(slot_bins[slot])
        bin_rows[bin_index] = 0.0
        for column in range(class_count):
            bin_sums[bin_index, np.uint64(classes[column])] = 0.0


@inlined
def _list_filled_slots(slot_rows: Array, slot_count: int, order: Array) -> int:
    """Write the slots that hold rows to ``order``, and return their number. Only the common bin can be empty."""
    size = 0
    for slot in range(slot_count):
        order[np.uint64(size)] = slot
        size += slot_rows[slot] > 0
    return size


@inlined
def _count_orders(is_category: bool, has_missing_rows: bool, class_count: int) -> int:
    """Return in how many orders a feature's bins are tried."""
    if is_category:
        return 1 if class_count <= 2 else _CATEGORY_ORDERS
    return 2 if has_missing_rows else 1


@inlined
def _sort_by_share(order: Array, size: int, slot_sums: Array, slot_rows: Array, column: int) -> None:
    """Sort slots by one class's share in them, by insertion."""
    for index in range(1, size):
        slot = order[index]
        place = index
        while place > 0:
            previous = order[place - 1]
            # The shares are compared crosswise, which needs no division.
            if slot_sums[previous, column] * slot_rows[slot] <= slot_sums[slot, column] * slot_rows[previous]:
                break
            order[place] = previous
            place -= 1
        order[place] = slot


@inlined
def _move_last_to_front(order: Array, size: int) -> None:
    last = order[size - 1]
    for place in range(size - 1, 0, -1):
        order[place] = order[place - 1]
    order[0] = last


@inlined
def split_purity(
    criterion: int, low_sums: Array, low_rows: float, totals: Array, class_count: int, row_count: float, xlogx: Array
) -> float:
    """Return the negative impurity of both sides of a split, weighted by their rows, up to a constant."""
    high_rows = row_count - low_rows
    if criterion == ENTROPY:
        class_terms = 0.0
        for column in range(class_count):
            high_count = totals[column] - low_sums[column]
            class_terms += xlogx_of(low_sums[column], xlogx) + xlogx_of(high_count, xlogx)
        return class_terms - xlogx_of(low_rows, xlogx) - xlogx_of(high_rows, xlogx)

    low_squares = 0.0
    high_squares = 0.0
    for column in range(class_count):
        low_squares += low_sums[column] ** 2
        high_squares += (totals[column] - low_sums[column]) ** 2
    squares = low_squares / max(low_rows, _TINY_WEIGHT) + high_squares / high_rows
    if criterion == SQUARES:
        return squares

    low_majority = 0.0
    high_majority = 0.0
    for column in range(class_count):
        low_majority = max(low_majority, low_sums[column])
        high_majority = max(high_majority, totals[column] - low_sums[column])
    # Many splits leave the majority as it is, and the Gini index breaks those ties.
    return low_majority + high_majority + _TIE_BREAK_WEIGHT * squares / row_count
