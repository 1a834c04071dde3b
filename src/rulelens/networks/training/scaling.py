"""Bringing a network's inputs to a common scale for training, and folding that scale into its first layer."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, dense
from rulelens._core.outliers import usual_range
from rulelens.networks.mlp import Layer
from rulelens.schema import Schema

_TEXT_NORM = 3  # The typical length of a text's vector after scaling.
_CHUNK_VALUES = 2**16  # Scaling in chunks avoids a second float64 copy of the inputs.
# As a share of a column's range. It keeps a pixel or category that is almost never set from becoming huge when it is.
_MIN_DEVIATION = 0.1


class ScaledInputs(NamedTuple):
    """``values = (inputs - centre) / scale``, as float32.

    A constant input has an infinite scale, so that it ends with no weight.
    """

    values: Matrix
    centre: Array
    scale: Array

    def fold_into(self, layer: Layer) -> Layer:
        """Return a layer that does to the original inputs what ``layer`` does to the scaled ones."""
        weights = layer.weights / self.scale[:, None]
        if sparse.issparse(self.values):
            # Weights that float32 can hold halve the stored size of the only large layer.
            weights = weights.astype(np.float32).astype(np.float64)
        bias = layer.bias - np.einsum("i,ij->j", self.centre, weights)
        return Layer(weights, bias, layer.activation)


def standardise_dense(inputs: Array) -> ScaledInputs:
    """Centre each column, and divide it by its standard deviation."""
    row_count, width = inputs.shape
    centre = inputs.mean(axis=0)
    ranges = np.ptp(inputs, axis=0)
    ranges[ranges == 0] = np.inf

    # Dividing by the range first brings columns of any magnitude within reach of float32.
    values = np.empty(inputs.shape, np.float32)
    chunk_rows = _CHUNK_VALUES // width + 1
    for start in range(0, row_count, chunk_rows):
        chunk = slice(start, start + chunk_rows)
        np.divide(inputs[chunk] - centre, ranges, out=values[chunk])

    variances = np.einsum("ij,ij->j", values, values, dtype=np.float64) / row_count
    deviations = np.maximum(np.sqrt(variances), _MIN_DEVIATION)
    values /= deviations.astype(np.float32)
    return ScaledInputs(values, centre, deviations * ranges)


def standardise_sparse(inputs: sparse.csr_array, is_word: Array) -> ScaledInputs:
    """Scale sparse inputs so that they stay sparse.

    The columns that ``is_word`` marks share one scale, which keeps their weighting. Other columns that most rows fill
    are standardised like dense ones. Each remaining column is divided by its largest value.
    """
    row_count, width = inputs.shape
    centre = np.zeros(width)
    scale = np.zeros(width)
    np.maximum.at(scale, inputs.indices, np.abs(inputs.data))

    word_values = inputs.data[is_word[inputs.indices]]
    typical_norm = math.sqrt(np.square(word_values).sum() / row_count)
    scale[is_word & (scale > 0)] = typical_norm / _TEXT_NORM
    scale[scale == 0] = np.inf

    filled_columns = np.flatnonzero(~is_word & _is_mostly_filled(inputs))
    scale[filled_columns] = np.inf  # Zeroes them, to make room for their standardised values.
    values = sparse.csr_array((inputs.data / scale[inputs.indices], inputs.indices, inputs.indptr), inputs.shape)
    if len(filled_columns):
        filled = standardise_dense(inputs[:, filled_columns].toarray())
        centre[filled_columns] = filled.centre
        scale[filled_columns] = filled.scale
        columns = np.tile(filled_columns, row_count)
        row_starts = np.arange(row_count + 1) * len(filled_columns)
        values += sparse.csr_array((dense(filled.values).ravel(), columns, row_starts), inputs.shape)
    return ScaledInputs(values.astype(np.float32), centre, scale)


def clip_outliers(schema: Schema, matrix: Matrix) -> Matrix | None:
    """Return the rows with each number clipped to its column's usual range, or None if that changes nothing."""
    is_number = np.isin(schema.field("kind"), ("number", "integer"))
    if not isinstance(matrix, np.ndarray):
        is_number &= _is_mostly_filled(matrix)
    columns = np.flatnonzero(is_number)

    low = np.full(len(schema), -np.inf)
    high = np.full(len(schema), np.inf)
    for column, values in zip(columns, dense(matrix[:, columns]).T, strict=True):
        usual = usual_range(values)
        if usual is not None:
            low[column], high[column] = usual
    if np.isinf(low).all():
        return None

    if isinstance(matrix, np.ndarray):
        return np.clip(matrix, low, high)
    clipped = np.clip(matrix.data, low[matrix.indices], high[matrix.indices])
    return sparse.csr_array((clipped, matrix.indices, matrix.indptr), matrix.shape)


def _is_mostly_filled(matrix: sparse.csr_array) -> Array:
    stored_counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return stored_counts > matrix.shape[0] / 2
