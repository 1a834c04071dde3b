"""Encoded rows: the one form in which data moves through rulelens.

A `Matrix` is float64, dense or CSR with sorted indices, with a column per feature. Numbers stand as they are,
a category as its position in ``Feature.categories``, an unseen category as `UNSEEN` and a missing value as NaN.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from scipy import sparse

from rulelens._core.kernels import inlined

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array

UNSEEN = -1.0  # The code of a category that the training rows did not have.


def canonical(matrix: Any) -> sparse.csr_array:
    """Return any sparse matrix as float64 CSR with sorted, unique indices, leaving the original alone."""
    result = sparse.csr_array(matrix, dtype=np.float64)
    if not result.has_canonical_format:
        result = result.copy()
        result.sum_duplicates()
    return result


def stack(parts: Sequence[Matrix]) -> Matrix:
    """Put matrices below one another. They are all dense or all sparse."""
    if sparse.issparse(parts[0]):
        return canonical(sparse.vstack(parts))
    return np.concatenate(parts)


def row_range(matrix: Matrix, start: int, stop: int) -> Matrix:
    """Return consecutive rows. They share the matrix's values, which a slice of a sparse matrix would copy."""
    if isinstance(matrix, np.ndarray):
        return matrix[start:stop]
    row_starts = matrix.indptr[start : stop + 1]
    stored = slice(row_starts[0], row_starts[-1])
    parts = (matrix.data[stored], matrix.indices[stored], row_starts - row_starts[0])
    return sparse.csr_array(parts, shape=(stop - start, matrix.shape[1]))


def dense(matrix: Matrix) -> Array:
    """Return a matrix as an array. Use it on a few rows or columns, since a whole sparse matrix may not fit."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


class MatrixView(NamedTuple):
    """A dense or sparse matrix as one type, so that numba compiles a kernel only once for all layouts.

    Attributes
    ----------
    data : array
        The stored values, in one dimension.
    indices, indptr : array
        As in SciPy's CSR format. Both are empty if the matrix is dense.
    row_step, column_step : int
        In a dense matrix, the distance in ``data`` to the next row and to the next column.
    """

    data: Array
    indices: Array
    indptr: Array
    row_step: int
    column_step: int


def _read_only(array: Array) -> Array:
    # To numba, read-only and writable arrays are different types, and a user's array may be either.
    view = array.view()
    view.flags.writeable = False
    return view


_NO_INDEX = _read_only(np.empty(0, np.int32))


def matrix_view(matrix: Matrix) -> MatrixView:
    """Return the form of a matrix that kernels take, and read with `value_at`."""
    if not isinstance(matrix, np.ndarray):
        indices = _read_only(matrix.indices.astype(np.int32, copy=False))
        indptr = _read_only(matrix.indptr.astype(np.int32, copy=False))
        return MatrixView(_read_only(matrix.data), indices, indptr, row_step=0, column_step=0)

    # A slice of a table's rows or columns is read where it is, with the gaps between its values.
    row_bytes, column_bytes = matrix.strides
    if matrix.size == 0 or not matrix.flags.aligned or min(row_bytes, column_bytes) < 0:
        return MatrixView(_read_only(matrix.ravel()), _NO_INDEX, _NO_INDEX, row_step=matrix.shape[1], column_step=1)
    row_step = row_bytes // matrix.itemsize
    column_step = column_bytes // matrix.itemsize
    if matrix.flags.forc:
        values = matrix.ravel("K")
    else:
        last_value = (matrix.shape[0] - 1) * row_step + (matrix.shape[1] - 1) * column_step
        values = as_strided(matrix, (last_value + 1,), (matrix.itemsize,))
    return MatrixView(_read_only(values), _NO_INDEX, _NO_INDEX, row_step, column_step)


@inlined
def value_at(matrix: MatrixView, row: int, column: int) -> float:
    """Read one value inside a kernel."""
    if len(matrix.indptr) == 0:
        return matrix.data[row * matrix.row_step + column * matrix.column_step]

    # A binary search among the columns that the sparse row stores.
    low = matrix.indptr[row]
    row_end = matrix.indptr[row + 1]
    high = row_end
    while low < high:
        middle = (low + high) >> 1
        if matrix.indices[middle] < column:
            low = middle + 1
        else:
            high = middle
    return matrix.data[low] if low < row_end and matrix.indices[low] == column else 0.0
