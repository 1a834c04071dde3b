"""The most promising new lines under a parent, from histograms of the loss's derivatives, as in gradient boosting.

A line's promise is the squared gradient by its weight, divided by the curvature: twice what the loss would fall if
that weight and its parent's were fitted alone.
"""

import numpy as np

from rulelens._core.bitsets import ONE, WORD_BITS, lowest_set_bit
from rulelens._core.kernels import inlined, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows, has_free_categories, mask_length
from rulelens.extractors.distill.score.lines import LINE, SlopeInputs

_GRADIENT = 0
_CURVATURE = 1
_DAMPING = 1.0  # Added to a curvature, so that a line on a handful of sure rows does not seem to promise much.
_MAX_CATEGORIES = 4  # In one line. Further ones can have lines, and points, of their own for the same length.
_NO_BIN = -1


def best_lines(
    table: BinnedRows, slopes: SlopeInputs, rows: Array, gradients: Array, curvatures: Array
) -> tuple[Array, Array]:
    """Return each feature's best test and its slope, and their promise for each unit of length.

    Parameters
    ----------
    table : BinnedRows
        The queries.
    slopes : SlopeInputs
        Their numeric features.
    rows : ndarray
        The set of the parent's rows.
    gradients, curvatures : ndarray of float32
        By the parent's class's total, for each row.

    Returns
    -------
    lines, promise : ndarray of shape (features, 2)
        A line that is not possible promises 0. The lines' parents and labels are 0.
    """
    lines = np.zeros((len(table.common), 2), LINE)
    promise = np.zeros(lines.shape)
    _propose(table, slopes.bin_means, rows, gradients, curvatures, lines, promise)
    return lines, promise


@kernel
def _propose(
    table: BinnedRows, bin_means: Array, rows: Array, gradients: Array, curvatures: Array, lines: Array, promise: Array
) -> None:
    histogram, curvature = _histogram(table, rows, gradients, curvatures)
    for feature in range(len(table.common)):
        first = table.starts[feature]
        stop = table.starts[feature + 1]
        if has_free_categories(table, feature):
            mask, test_promise = _best_categories(table, feature, histogram[first:stop], curvature)
        else:
            mask, test_promise = _best_threshold(histogram[first:stop], table.has_missing[feature], curvature)
        test = lines[feature, 0]
        test.feature = feature
        test.mask = mask
        test.length = mask_length(table, feature, mask)
        promise[feature, 0] = test_promise

        slope = lines[feature, 1]
        slope.feature = feature
        slope.length = 1
        promise[feature, 1] = _slope_promise(histogram[first:stop], bin_means[first:stop], curvature)


@kernel
def _histogram(table: BinnedRows, rows: Array, gradients: Array, curvatures: Array) -> tuple[Array, float]:
    """Return each bin's sums, less the gradient that the parent's own weight would take up; and the whole curvature."""
    histogram = np.zeros((table.starts[-1], 2), np.float32)
    gradient = 0.0
    curvature = 1e-9
    for word in range(len(rows)):
        bits = rows[word]
        while bits:
            row = np.uint64(WORD_BITS * word) + lowest_set_bit(bits)
            bits &= bits - ONE
            own_gradient = gradients[row]
            own_curvature = curvatures[row]
            gradient += own_gradient
            curvature += own_curvature
            for entry in range(table.row_starts[row], table.row_starts[row + ONE]):
                histogram[table.entries[entry], _GRADIENT] += own_gradient
                histogram[table.entries[entry], _CURVATURE] += own_curvature

    for feature, common in enumerate(table.common):
        common_gradient = gradient
        common_curvature = curvature
        for index in range(table.starts[feature], table.starts[feature + 1]):
            common_gradient -= histogram[index, _GRADIENT]
            common_curvature -= histogram[index, _CURVATURE]
        histogram[common, _GRADIENT] = common_gradient
        histogram[common, _CURVATURE] = max(common_curvature, 0)
    for index in range(len(histogram)):
        histogram[index, _GRADIENT] -= histogram[index, _CURVATURE] * gradient / curvature
    return histogram, curvature


@inlined
def _test_promise(gradient: float, curvature: float, parent_curvature: float) -> float:
    return gradient * gradient / (max(curvature * (1 - curvature / parent_curvature), 0) + _DAMPING)


@kernel
def _best_threshold(sums: Array, has_missing: bool, parent_curvature: float) -> tuple[np.uint64, float]:
    """Return the mask of the best upper ranges, with or without the missing values, and its promise."""
    best_mask = ONE
    best = 0.0
    range_count = len(sums) - has_missing
    for with_missing in range(1 + has_missing):
        mask = np.uint64(0)
        gradient = 0.0
        curvature = 0.0
        # The bin of missing values is the last, and the lowest range always stays outside.
        for offset in range(range_count - 1 + with_missing, 0, -1):
            mask |= ONE << np.uint64(offset)
            gradient += sums[offset, _GRADIENT]
            curvature += sums[offset, _CURVATURE]
            promise = _test_promise(gradient, curvature, parent_curvature)
            if promise > best:
                best = promise
                best_mask = mask
    return best_mask, best


@kernel
def _best_categories(table: BinnedRows, feature: int, sums: Array, parent_curvature: float) -> tuple[np.uint64, float]:
    """Add greedily categories that pull the same way. Return the best mask for its length, and its promise."""
    best_mask = ONE
    best = 0.0
    for sign in (-1.0, 1.0):
        mask = np.uint64(0)
        gradient = 0.0
        curvature = 0.0
        for _ in range(min(len(sums) - 1, _MAX_CATEGORIES)):
            added = _NO_BIN
            most = 0.0
            for offset in range(len(sums)):
                if (mask >> np.uint64(offset)) & ONE or sign * sums[offset, _GRADIENT] <= 0:
                    continue
                new_gradient = gradient + sums[offset, _GRADIENT]
                promise = _test_promise(new_gradient, curvature + sums[offset, _CURVATURE], parent_curvature)
                if promise > most:
                    most = promise
                    added = offset
            if added == _NO_BIN:
                break
            mask |= ONE << np.uint64(added)
            gradient += sums[added, _GRADIENT]
            curvature += sums[added, _CURVATURE]
            if most / mask_length(table, feature, mask) > best:
                best = most / mask_length(table, feature, mask)
                best_mask = mask
    return best_mask, best


@inlined
def _slope_promise(sums: Array, bin_means: Array, parent_curvature: float) -> float:
    gradient = 0.0
    first_moment = 0.0
    second_moment = 0.0
    for offset in range(len(sums)):
        gradient += sums[offset, _GRADIENT] * bin_means[offset]
        first_moment += sums[offset, _CURVATURE] * bin_means[offset]
        second_moment += sums[offset, _CURVATURE] * bin_means[offset] ** 2
    return gradient * gradient / (max(second_moment - first_moment**2 / parent_curvature, 0) + _DAMPING)
