"""Features cut into a few bins at short decimals, and rows as lists of their bins."""

from typing import NamedTuple

import numpy as np

from rulelens._core.decimals import shortest_between
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array, Matrix, MatrixView, matrix_view
from rulelens._core.threads import in_spans
from rulelens.schema import Schema

_SAMPLE_ROWS = 8192
_WORD_BINS = 16
_ROWS_PER_SPARSE_BIN = 16


class Bins(NamedTuple):
    """The bins of all features, numbered in one sequence.

    Feature ``f`` has the bins from ``starts[f]`` up to ``starts[f + 1]``: its ascending ranges or its
    categories, and then one for missing values if it had any.
    """

    starts: Array
    upper: Array
    """For each bin, the largest value in it: infinite in a feature's last range, NaN for missing values."""
    common: Array
    """For each feature, the bin of zero (sparse rows) or of its typical value, which `Binned` leaves out."""
    has_missing: Array
    is_category: Array


class Binned(NamedTuple):
    """Row ``r`` lies in the bins ``entries[start[r]:stop[r]]``, and in the common bin of every other feature."""

    start: Array
    stop: Array
    entries: Array


@kernel
def _cut(values: Array, max_bins: int, cuts: Array) -> int:
    """Write cuts that share ascending values evenly among bins, give zero a bin of its own, and count them."""
    size = len(values)
    while size and np.isnan(values[size - 1]):
        size -= 1
    distinct = 1
    for index in range(1, size):
        distinct += values[index] != values[index - 1]
    count, first = 0, 0
    for index in range(1, size):
        low, high = values[index - 1], values[index]
        if low == high or count == max_bins - 1 or (count and low <= cuts[count - 1]):
            continue
        share = 0 if distinct <= max_bins else (size - first) // (max_bins - count)
        at_zero = low == 0 or high == 0
        if at_zero or index - first >= share:
            # Any number close to the quantile will do, and a wider window holds a shorter one.
            further = values[min(index + share // 3, size - 1)]
            high = high if at_zero or low < 0 <= further else further
            cuts[count] = shortest_between(low, high)
            count, first = count + 1, index
    return count


@kernel
def _edges(
    values: Array, indptr: Array, is_sparse: bool, limits: Array, is_category: Array, has_missing: Array
) -> tuple[Array, Array]:
    starts, upper = np.zeros(len(limits) + 1, np.int64), np.empty(limits.sum() + len(limits))
    for feature in range(len(limits)):
        own = upper[starts[feature] :]
        if is_category[feature]:
            count = limits[feature] - 1
            for code in range(count):
                own[code] = code
        elif is_sparse:
            column = np.zeros(indptr[feature + 1] - indptr[feature] + 1)
            for index in range(1, len(column)):
                column[index] = values[indptr[feature] + index - 1]
            column.sort()
            count = _cut(column, limits[feature], own)
        else:
            count = _cut(values[indptr[feature] : indptr[feature + 1]], limits[feature], own)
        own[count], own[count + 1] = np.inf, np.nan
        starts[feature + 1] = starts[feature] + count + 1 + has_missing[feature]
    return starts, upper[: starts[-1]]


def fit_bins(matrix: Matrix, schema: Schema, max_bins: int | None = None) -> Bins:
    """Choose at most ``max_bins`` ranges for each numeric feature: by default 255, or 64 if there are many."""
    count, width = matrix.shape
    limits = np.full(width, max_bins or (255 if width <= 100 else 64))
    is_sparse = not isinstance(matrix, np.ndarray)
    if isinstance(matrix, np.ndarray):
        chosen = (
            np.random.default_rng(0).choice(count, _SAMPLE_ROWS, replace=False)
            if count > 2 * _SAMPLE_ROWS
            else slice(None)
        )
        columns = np.array(matrix[chosen].T, order="C")
        columns.sort(axis=1)
        values, indptr, typical = columns.ravel(), np.arange(width + 1) * columns.shape[1], schema.field("fill")
    else:
        by_column = matrix.tocsc()
        values, indptr, typical = by_column.data, by_column.indptr.astype(np.int64), np.zeros(width)
        limits = np.where(schema.field("kind") == "word", np.minimum(limits, _WORD_BINS), limits)
        signed = schema.field("low") < 0
        limits = np.minimum(limits, 2 + signed + np.diff(indptr) // _ROWS_PER_SPARSE_BIN)
    for index in np.flatnonzero(schema.is_category).tolist():
        limits[index] = max(len(schema[index].categories), 1)
    has_missing = schema.field("has_missing")
    starts, upper = _edges(values, indptr, is_sparse, limits, schema.is_category, has_missing)
    below = np.add.reduceat(upper < np.repeat(typical, np.diff(starts)), starts[:-1])
    return Bins(starts, upper, starts[:-1] + below, has_missing, schema.is_category)


@kernel
def _fill(bins: Bins, matrix: MatrixView, binned: Binned, first: int, last: int) -> None:
    # Unsigned indices spare numba's check for negative ones.
    upper, is_dense = bins.upper, len(matrix.indptr) == 0
    for row in range(first, last):
        start = end = np.uint64(binned.start[row])
        for index in range(np.uint64(len(bins.common) if is_dense else matrix.indptr[row + 1] - matrix.indptr[row])):
            if is_dense:
                feature = np.uint64(index)
                value = matrix.data[np.uint64(row * matrix.row_step) + index * np.uint64(matrix.column_step)]
            else:
                feature, value = np.uint64(matrix.indices[start + index]), matrix.data[start + index]
            common = bins.common[feature]
            if value == 0 and upper[np.uint64(common)] == 0:
                continue
            found, stop = bins.starts[feature], bins.starts[feature + np.uint64(1)] - bins.has_missing[feature]
            count = stop - found
            while count > 1:
                half = count >> 1
                # The sign bit says whether the value is above; a comparison becomes a branch, three times slower.
                found += half & (np.float64(upper[np.uint64(found + half - 1)] - value).view(np.int64) >> 63)
                count -= half
            if value != value:
                found = stop if bins.has_missing[feature] else common
            binned.entries[end] = found
            end += np.uint64(found != common)
        binned.stop[row] = end


def bin_rows(bins: Bins, matrix: Matrix) -> Binned:
    """Return the rows' bins."""
    view, (count, width) = matrix_view(matrix), matrix.shape
    start = np.arange(count) * width if isinstance(matrix, np.ndarray) else matrix.indptr[:-1].astype(np.int64)
    binned = Binned(start, np.empty(count, np.int64), np.empty(len(view.data), np.int32))
    in_spans(
        lambda first, last: _fill(bins, view, binned, first, last), count, 250_000 * count // (len(view.data) + 1) + 1
    )
    return binned
