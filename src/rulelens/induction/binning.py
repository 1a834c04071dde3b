"""Cut each feature into a few bins at short decimals, and list the bins of each row."""

from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ONE
from rulelens._core.decimals import shortest_between
from rulelens._core.kernels import inlined, kernel
from rulelens._core.matrix import Array, Matrix, MatrixView, matrix_view
from rulelens._core.threads import in_spans
from rulelens.schema import Schema

# The default number of ranges for a numeric feature. Wide tables get fewer, which keeps their histograms small.
_DEFAULT_BINS = 255
_WIDE_TABLE_BINS = 64
_WIDE_TABLE_FEATURES = 100
# The most ranges for the weight of a word.
_WORD_BINS = 16
# A sparse feature gets one more range for each this many stored values.
_VALUES_PER_SPARSE_BIN = 16
# The quantiles of a long dense table are estimated on a sample of this many rows.
_SAMPLE_ROWS = 8192
# A thread gets at least this many values to bin, so that starting it pays off.
_VALUES_PER_THREAD = 250_000
# Dense rows are binned this many at a time, which stay in the cache while one feature after another is read.
_BLOCK_ROWS = 32


class Bins(NamedTuple):
    """The bins of all features, numbered in one sequence.

    A feature's bins are its ascending ranges or its categories, followed by one for missing values if it had any.

    Attributes
    ----------
    starts : ndarray of shape (features + 1,)
        Feature ``f`` has the bins from ``starts[f]`` up to ``starts[f + 1]``.
    upper : ndarray of shape (bins,)
        The largest value in each bin. It is infinite in a feature's last range, and NaN for missing values.
    common : ndarray of shape (features,)
        Each feature's *common bin*, which holds zero in sparse data and the typical value in dense data. `Binned`
        leaves it out, so sparse rows stay sparse.
    has_missing : ndarray of shape (features,)
        Whether the feature's last bin is for missing values.
    is_category : ndarray of shape (features,)
        Whether the feature's bins are categories.
    """

    starts: Array
    upper: Array
    common: Array
    has_missing: Array
    is_category: Array


class Binned(NamedTuple):
    """Rows as lists of bins.

    Row ``r`` lies in the bins ``entries[start[r]:stop[r]]``, and in the common bin of every other feature.
    """

    start: Array
    stop: Array
    entries: Array


def fit_bins(matrix: Matrix, schema: Schema, max_bins: int | None = None, weights: Array | None = None) -> Bins:
    """Choose the bins of every feature.

    Parameters
    ----------
    matrix : dense or sparse matrix
        The rows whose values the ranges should share evenly.
    schema : Schema
        The matrix's features.
    max_bins : int, optional
        The most ranges for a numeric feature. The default is 255, or 64 with more than 100 features.
    weights : ndarray, optional
        How many rows each row stands for.

    Returns
    -------
    Bins
    """
    if weights is not None:
        matrix = _repeated(matrix, weights)
    feature_count = matrix.shape[1]
    default_bins = _DEFAULT_BINS if feature_count <= _WIDE_TABLE_FEATURES else _WIDE_TABLE_BINS
    bin_limits = np.full(feature_count, max_bins or default_bins)

    if isinstance(matrix, np.ndarray):
        values, column_starts = _sorted_columns(matrix)
        common_values = schema.field("fill")
    else:
        by_column = matrix.tocsc()
        values, column_starts = _sorted_with_zeros(by_column.data, by_column.indptr.astype(np.int64))
        common_values = np.zeros(feature_count)
        bin_limits = np.minimum(bin_limits, _sparse_bin_limits(schema, np.diff(by_column.indptr)))
    for feature in np.flatnonzero(schema.is_category).tolist():
        bin_limits[feature] = max(len(schema[feature].categories), 1)

    has_missing = schema.field("has_missing")
    starts, upper = _choose_edges(values, column_starts, bin_limits, schema.is_category, has_missing)

    is_below_common = upper < np.repeat(common_values, np.diff(starts))
    common = starts[:-1] + np.add.reduceat(is_below_common, starts[:-1])
    return Bins(starts, upper, common, has_missing, schema.is_category)


def _repeated(matrix: Matrix, weights: Array) -> Matrix:
    """Return the rows that a table with these many copies of each row would be binned on."""
    copy_counts = np.ceil(weights).astype(np.int64)
    row_count = int(copy_counts.sum())
    if row_count <= 2 * _SAMPLE_ROWS:
        return matrix[np.repeat(np.arange(len(weights)), copy_counts)]
    if not isinstance(matrix, np.ndarray):
        # A sample would miss the rare values of sparse columns, and all the copies may not fit in memory.
        return matrix
    return matrix[np.searchsorted(np.cumsum(copy_counts), _sample_of(row_count), side="right")]


def _sample_of(row_count: int) -> Array:
    return np.random.default_rng(0).choice(row_count, _SAMPLE_ROWS, replace=False)


def _sorted_columns(matrix: Array) -> tuple[Array, Array]:
    """Return the sorted values of all columns end to end, and where each column starts."""
    row_count, feature_count = matrix.shape
    if row_count > 2 * _SAMPLE_ROWS:
        matrix = matrix[_sample_of(row_count)]
    columns = np.array(matrix.T, order="C")
    columns.sort(axis=1)
    return columns.ravel(), np.arange(feature_count + 1) * len(matrix)


def _sparse_bin_limits(schema: Schema, stored_counts: Array) -> Array:
    """Return the most ranges for each sparse feature, given how many values it stores."""
    # Zero and the positive values always get a range each, and so do negative values if there are any.
    sign_counts = np.where(schema.field("low") < 0, 3, 2)
    limits = sign_counts + stored_counts // _VALUES_PER_SPARSE_BIN
    is_word = schema.field("kind") == "word"
    return np.where(is_word, np.minimum(limits, _WORD_BINS), limits)


@kernel
def _choose_edges(
    values: Array, column_starts: Array, bin_limits: Array, is_category: Array, has_missing: Array
) -> tuple[Array, Array]:
    """Return `Bins.starts` and `Bins.upper`. Each column must be sorted."""
    feature_count = len(bin_limits)
    starts = np.zeros(feature_count + 1, np.int64)
    upper = np.empty(bin_limits.sum() + feature_count)
    for feature in range(feature_count):
        cuts = upper[starts[feature] :]
        column = values[column_starts[feature] : column_starts[feature + 1]]
        if is_category[feature]:
            cut_count = bin_limits[feature] - 1
            for code in range(cut_count):
                cuts[code] = code
        else:
            cut_count = _choose_cuts(column, bin_limits[feature], cuts)
        cuts[cut_count] = np.inf
        # Without missing values, the next feature overwrites this bin.
        cuts[cut_count + 1] = np.nan
        starts[feature + 1] = starts[feature] + cut_count + 1 + has_missing[feature]
    return starts, upper[: starts[-1]]


@kernel
def _sorted_with_zeros(stored: Array, stored_starts: Array) -> tuple[Array, Array]:
    """Do as `_sorted_columns` for sparse columns. Each gets one zero for all the values that it does not store."""
    column_starts = np.empty_like(stored_starts)
    values = np.zeros(len(stored) + len(stored_starts) - 1)
    column_starts[0] = 0
    for feature in range(len(stored_starts) - 1):
        column_starts[feature + 1] = stored_starts[feature + 1] + feature + 1
        for entry in range(stored_starts[feature], stored_starts[feature + 1]):
            values[entry + feature] = stored[entry]
        values[column_starts[feature] : column_starts[feature + 1]].sort()
    return values, column_starts


@kernel
def _choose_cuts(values: Array, max_bins: int, cuts: Array) -> int:
    """Write cuts that share ascending values evenly among bins, and return their number. Zero gets its own bin."""
    size = len(values)
    while size > 0 and np.isnan(values[size - 1]):
        size -= 1
    distinct_count = 1
    for index in range(1, size):
        distinct_count += values[index] != values[index - 1]

    cut_count = 0
    bin_start = 0
    for index in range(1, size):
        if cut_count == max_bins - 1:
            break
        low = values[index - 1]
        high = values[index]
        is_behind_last_cut = cut_count > 0 and low <= cuts[cut_count - 1]
        if low == high or is_behind_last_cut:
            continue

        wanted_size = 0
        if distinct_count > max_bins:
            wanted_size = (size - bin_start) // (max_bins - cut_count)
        borders_zero = low == 0 or high == 0
        if not borders_zero and index - bin_start < wanted_size:
            continue

        # Any number close to the quantile will do, and a window a third of a bin wider holds a shorter decimal.
        further = values[min(index + wanted_size // 3, size - 1)]
        would_cross_zero = low < 0 <= further
        if not borders_zero and not would_cross_zero:
            high = further
        cuts[cut_count] = shortest_between(low, high)
        cut_count += 1
        bin_start = index
    return cut_count


def bin_rows(bins: Bins, matrix: Matrix) -> Binned:
    """Return the bins that each row of the matrix lies in."""
    view = matrix_view(matrix)
    row_count, feature_count = matrix.shape
    value_count = matrix.size
    # Each row gets room for all of its values, so that threads can fill rows independently.
    if isinstance(matrix, np.ndarray):
        start = np.arange(row_count) * feature_count
    else:
        start = matrix.indptr[:-1].astype(np.int64)
    binned = Binned(start, stop=np.empty(row_count, np.int64), entries=np.empty(value_count, np.int32))

    def bin_span(first_row: int, stop_row: int) -> None:
        _bin_span(bins, view, binned, first_row, stop_row)

    rows_per_thread = _VALUES_PER_THREAD * row_count // (value_count + 1) + 1
    in_spans(bin_span, row_count, rows_per_thread)
    return binned


@kernel
def _bin_span(bins: Bins, matrix: MatrixView, binned: Binned, first_row: int, stop_row: int) -> None:
    is_dense = len(matrix.indptr) == 0
    # Dense rows are binned a block at a time, feature by feature. Within one feature every bisection has as many steps,
    # so the processor can overlap those of several rows. Unsigned indices spare numba's check for negative ones.
    block_rows = _BLOCK_ROWS if is_dense else 1
    for block in range(first_row, stop_row, block_rows):
        rows = range(np.uint64(block), np.uint64(min(block + block_rows, stop_row)))
        for row in rows:
            binned.stop[row] = binned.start[row]
        value_count = len(bins.common) if is_dense else matrix.indptr[block + 1] - matrix.indptr[block]
        for index in range(value_count):
            first_value = index * matrix.column_step if is_dense else matrix.indptr[block] + index
            feature = np.uint64(index if is_dense else matrix.indices[first_value])
            common_bin = bins.common[feature]
            first_bin = bins.starts[feature]
            ranges_stop = bins.starts[feature + ONE] - bins.has_missing[feature]
            bin_if_missing = ranges_stop if bins.has_missing[feature] else common_bin
            for row in rows:
                value = matrix.data[np.uint64(first_value) + row * np.uint64(matrix.row_step)]
                found = bin_if_missing if np.isnan(value) else _find_range(bins.upper, first_bin, ranges_stop, value)
                # A common bin is written too, and then overwritten, which avoids a branch.
                binned.entries[np.uint64(binned.stop[row])] = found
                binned.stop[row] += found != common_bin


@inlined
def _find_range(upper: Array, first: int, stop: int, value: float) -> int:
    """Find by bisection the first bin from ``first`` up to ``stop`` whose upper end reaches the value."""
    found = first
    remaining = stop - first
    while remaining > 1:
        half = remaining >> 1
        # The sign bit says whether the value is above. A comparison would become a branch, three times slower.
        difference = np.float64(upper[np.uint64(found + half - 1)] - value)
        ones_if_above = difference.view(np.int64) >> 63
        found += int(half & ones_if_above)
        remaining -= half
    return found
