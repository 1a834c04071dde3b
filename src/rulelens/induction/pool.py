"""The rows that a tree is grown on: the real ones, and then any queries."""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, MatrixView, matrix_view
from rulelens.induction.binning import Binned, Bins, bin_rows, fit_bins
from rulelens.networks.problem import Problem
from rulelens.schema import Schema


def _extended(array: Array, more: Array, stores: dict[str, Array], name: str) -> Array:
    """Append in amortised constant time, in spare room that is kept in ``stores``."""
    size = len(array) + len(more)
    if name not in stores or len(stores[name]) < size:
        stores[name] = np.empty((2 * size, *array.shape[1:]), array.dtype)
        stores[name][: len(array)] = array
    stores[name][len(array) : size] = more
    return stores[name][:size]


class Pool:
    """Rows with a class index each, and optionally the network's probabilities. Nodes hold indices into it."""

    def __init__(
        self, matrix: Matrix, schema: Schema, labels: Array, class_count: int, probabilities: Array | None = None
    ) -> None:
        self.matrix, self.schema, self.class_count, self.probabilities = matrix, schema, class_count, probabilities
        self.labels = labels.astype(np.intp, copy=False)
        self.real_count = matrix.shape[0]
        self._stores: dict[str, Array] = {}

    @classmethod
    def of(cls, problem: Problem) -> Pool:
        """Return a problem's rows with the network's answers."""
        return cls(problem.rows, problem.schema, problem.labels, len(problem.classes), problem.probabilities)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def bins(self) -> Bins:
        """The bins, chosen on the real rows."""
        return fit_bins(self.matrix if len(self) == self.real_count else self.matrix[: self.real_count], self.schema)

    @cached_property
    def binned(self) -> Binned:
        """Every row's bins."""
        return bin_rows(self.bins, self.matrix)

    @cached_property
    def cells(self) -> MatrixView:
        """The matrix as kernels read it."""
        return matrix_view(self.matrix)

    def relabelled(self, labels: Array, class_count: int) -> Pool:
        """Return a pool with other labels that shares this one's rows and binning."""
        _ = self.binned, self.cells
        other = copy.copy(self)
        other.labels, other.class_count, other.probabilities = labels.astype(np.intp), class_count, None
        other._stores = {}
        return other

    def append(self, matrix: Matrix, probabilities: Array) -> Array:
        """Add queries with the network's answers, and return their indices."""
        first, stores, old = len(self), self._stores, self.matrix
        if "binned" in vars(self):
            more, offset = bin_rows(self.bins, matrix), len(self.binned.entries)
            parts = more.start + offset, more.stop + offset, more.entries
            self.binned = Binned(
                *(_extended(a, b, stores, n) for a, b, n in zip(self.binned, parts, Binned._fields, strict=True))
            )
        if isinstance(old, np.ndarray):
            self.matrix = _extended(old, matrix, stores, "matrix")
        else:
            assert not isinstance(matrix, np.ndarray)
            # Assigned rather than constructed, since SciPy's checks read every stored value.
            self.matrix = sparse.csr_array((first + matrix.shape[0], old.shape[1]))
            self.matrix.indptr = _extended(old.indptr, matrix.indptr[1:] + old.indptr[-1], stores, "indptr")
            self.matrix.indices = _extended(old.indices, matrix.indices, stores, "indices")
            self.matrix.data = _extended(old.data, matrix.data, stores, "data")
        vars(self).pop("cells", None)
        self.labels = _extended(self.labels, probabilities.argmax(axis=1), stores, "labels")
        if self.probabilities is not None:
            self.probabilities = _extended(self.probabilities, probabilities, stores, "probabilities")
        return np.arange(first, len(self))
