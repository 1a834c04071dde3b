"""The kernels of the split search: class totals per bin, and each feature's best split of them."""

from typing import NamedTuple

import numpy as np

from rulelens._core.kernels import inlined, kernel, simd_kernel
from rulelens._core.matrix import Array
from rulelens.induction.binning import Binned, Bins

SQUARES, ENTROPY, MAJORITY = range(3)


class Histogram(NamedTuple):
    """For each bin, its rows and their sum of targets. A feature's common bin is left empty."""

    rows: Array
    sums: Array


class Candidates(NamedTuple):
    """Each feature's best split."""

    gain: Array
    """The fall in impurity times the node's rows, or -1 if the feature has no split."""
    low_rows: Array
    """The rows on the first side."""
    last_low: Array
    """For a number, the highest range on the first side."""
    is_low: Array
    """By bin: whether a category or a missing value is on the first side."""


@kernel
def accumulate(histogram: Histogram, binned: Binned, rows: Array, labels: Array, outputs: Array, sign: int) -> None:
    """Add rows or take them out. A row's target is its outputs, or if there are none its label, one-hot."""
    counts, sums, entries = histogram.rows, histogram.sums, binned.entries
    for row in rows:
        label = labels[row]
        for entry in range(binned.start[row], binned.stop[row]):
            found = np.uint32(entries[entry])
            counts[found] += sign
            if len(outputs) == 0:
                sums[found, label] += sign
            else:
                for column in range(outputs.shape[1]):
                    sums[found, column] += sign * outputs[row, column]


@inlined
def _purity(criterion: int, low: Array, low_rows: int, total: Array, width: int, rows: int, xlogx: Array) -> float:
    """Return the negative impurity of both sides, weighted by their rows, up to a constant."""
    first = second = 0.0
    if criterion == ENTROPY:
        for column in range(width):
            first += xlogx[np.uint32(low[column])] + xlogx[np.uint32(total[column] - low[column])]
        return first - xlogx[np.uint64(low_rows)] - xlogx[np.uint64(rows - low_rows)]
    for column in range(width):
        first += low[column] ** 2
        second += (total[column] - low[column]) ** 2
    squares = first / max(low_rows, 1) + second / (rows - low_rows)
    if criterion == SQUARES:
        return squares
    first = second = 0.0
    for column in range(width):
        first, second = max(first, low[column]), max(second, total[column] - low[column])
    # Many splits leave the majority as it is; the Gini index, kept below one row, breaks those ties.
    return first + second + 0.5 * squares / rows


@inlined
def _sort_by_share(order: Array, sums: Array, sizes: Array, column: int, used: int) -> None:
    for index in range(1, used):
        item, place = order[index], index
        while place and sums[order[place - 1], column] * sizes[item] > sums[item, column] * sizes[order[place - 1]]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = item


@simd_kernel
def scan(
    histogram: Histogram,
    bins: Bins,
    totals: Array,
    rows: int,
    criterion: int,
    min_rows: int,
    xlogx: Array,
    clear: bool,
    best: Candidates,
) -> None:
    """Find each feature's best split of a node, whose targets add up to ``totals``.

    Ranges are swept in order, with missing values at either end. Categories are swept in the order of a
    class's share, which is exact for two classes; of more, the three largest are tried.
    """
    columns, total, width = np.empty(len(totals), np.intp), np.empty(len(totals)), 0
    for column in range(len(totals)):
        if totals[column]:
            place, width = width, width + 1
            while place and total[place - 1] < totals[column]:
                columns[place], total[place], place = columns[place - 1], total[place - 1], place - 1
            columns[place], total[place] = column, totals[column]
    if width == 2:  # A copy in which the loops over the classes are unrolled.
        _sweep(histogram, bins, columns, total, 2, rows, criterion, min_rows, xlogx, clear, best)
    else:
        _sweep(histogram, bins, columns, total, width, rows, criterion, min_rows, xlogx, clear, best)


@inlined
def _sweep(
    histogram: Histogram,
    bins: Bins,
    columns: Array,
    total: Array,
    width: int,
    rows: int,
    criterion: int,
    min_rows: int,
    xlogx: Array,
    clear: bool,
    best: Candidates,
) -> None:
    """Do the work of `scan` on the ``width`` targets that occur, which are in ``columns`` and largest first."""
    longest = 0
    for feature in range(len(bins.common)):
        longest = max(longest, bins.starts[feature + 1] - bins.starts[feature])
    sums, sizes = np.empty((longest, width)), np.empty(longest, np.int64)
    found, order, low = np.empty(longest, np.int64), np.empty(longest, np.int64), np.zeros(width)
    unsplit = _purity(criterion, low, 0, total, width, rows, xlogx)
    for feature in range(len(bins.common)):
        best.gain[feature] = -1.0
        used, common, elsewhere, common_bin = 0, 0, 0, bins.common[feature]
        # Whether a bin is empty is a toss-up, so this loop has no branch on it.
        for index in range(bins.starts[feature], bins.starts[feature + 1]):
            size = histogram.rows[np.uint64(index)]
            found[np.uint64(used)], sizes[np.uint64(used)] = index, size
            common = used if index == common_bin else common
            used, elsewhere = used + ((size != 0) | (index == common_bin)), elsewhere + size
        if elsewhere == 0:
            continue
        sizes[common] = rows - elsewhere
        for column in range(width):
            low[column] = total[column]
        for item in range(used):
            own = np.uint64(found[item])
            for column in range(width):
                sums[item, column] = histogram.sums[own, np.uint64(columns[column])]
                low[column] -= sums[item, column]
            if clear:
                histogram.rows[own] = 0
                for column in range(width):
                    histogram.sums[own, np.uint64(columns[column])] = 0.0
        for column in range(width):
            sums[common, column] += low[column]
        kept = 0
        for item in range(used):
            order[np.uint64(kept)] = item
            kept += sizes[item] > 0
        is_category = bins.is_category[feature]
        with_missing = bins.has_missing[feature] and found[used - 1] == bins.starts[feature + 1] - 1
        for sweep in range((1 if width <= 2 else 3) if is_category else 1 + with_missing):
            if is_category:
                _sort_by_share(order, sums, sizes, sweep, kept)
            elif sweep:
                for place in range(kept - 1, 0, -1):
                    order[place] = order[place - 1]
                order[0] = used - 1
            for column in range(width):
                low[column] = 0.0
            low_rows, chosen = 0, -1
            for place in range(kept - 1):
                joining = np.uint64(order[place])
                low_rows += sizes[joining]
                for column in range(width):
                    low[column] += sums[joining, column]
                if min(low_rows, rows - low_rows) >= min_rows and (is_category or place >= sweep):
                    gain = max(_purity(criterion, low, low_rows, total, width, rows, xlogx) - unsplit, 0.0)
                    if gain > best.gain[feature] + 1e-9:
                        best.gain[feature], best.low_rows[feature], chosen = gain, low_rows, place
            if chosen >= 0:
                best.last_low[feature] = found[order[chosen]]
                if is_category or with_missing:
                    for place in range(kept):
                        best.is_low[found[order[place]]] = place <= chosen
