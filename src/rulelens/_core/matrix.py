"""Encoded rows: the one form in which data moves through rulelens.

A `Matrix` is float64, dense or CSR with sorted indices, with a column per feature. Numbers stand as they are,
a category as its position in ``Feature.categories``, an unseen category as `UNSEEN` and a missing value as NaN.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rulelens._core.kernels import inlined

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array

UNSEEN = -1.0


def canonical(matrix: Any) -> sparse.csr_array:
    """Return any sparse matrix as float64 CSR with sorted, unique indices, leaving the original alone."""
    result = sparse.csr_array(matrix, dtype=np.float64)
    if not result.has_canonical_format:
        result = result.copy()
        result.sum_duplicates()
    return result


def stack(parts: Sequence[Matrix]) -> Matrix:
    """Put matrices below one another."""
    return canonical(sparse.vstack(parts)) if sparse.issparse(parts[0]) else np.concatenate(parts)


def dense(matrix: Matrix) -> Array:
    """Return a few rows or columns as an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


class MatrixView(NamedTuple):
    """A matrix of any layout as one type, so that a kernel is compiled once. ``indptr`` is empty if dense."""

    data: Array
    indices: Array
    indptr: Array
    row_step: int
    column_step: int


def _frozen(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


_NO_INDEX = _frozen(np.empty(0, np.int32))


def matrix_view(matrix: Matrix) -> MatrixView:
    """View a matrix for `value_at`."""
    if not isinstance(matrix, np.ndarray):
        indices, indptr = (_frozen(index.astype(np.int32, copy=False)) for index in (matrix.indices, matrix.indptr))
        return MatrixView(_frozen(matrix.data), indices, indptr, 0, 0)
    if matrix.flags.f_contiguous:
        return MatrixView(_frozen(matrix.ravel("F")), _NO_INDEX, _NO_INDEX, 1, matrix.shape[0])
    return MatrixView(_frozen(matrix.ravel()), _NO_INDEX, _NO_INDEX, matrix.shape[1], 1)


@inlined
def value_at(matrix: MatrixView, row: int, column: int) -> float:
    """Read one value inside a kernel."""
    if len(matrix.indptr) == 0:
        return matrix.data[row * matrix.row_step + column * matrix.column_step]
    low, end = matrix.indptr[row], matrix.indptr[row + 1]
    high = end
    while low < high:
        middle = (low + high) >> 1
        if matrix.indices[middle] < column:
            low = middle + 1
        else:
            high = middle
    return matrix.data[low] if low < end and matrix.indices[low] == column else 0.0
