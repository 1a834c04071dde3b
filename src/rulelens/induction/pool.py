"""The rows that a tree is grown on: the real ones, followed by any queries."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from rulelens._core.decimals import shortest_between
from rulelens._core.matrix import Array, Matrix, MatrixView, matrix_view
from rulelens._core.weights import variance
from rulelens.induction.binning import Binned, Bins, bin_rows, fit_bins
from rulelens.induction.histograms import NO_TABLE, xlogx_table
from rulelens.induction.row_weights import as_row_counts, in_steps
from rulelens.induction.tree import Node, descendants, to_graph
from rulelens.networks.problem import Problem
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, Leaf
from rulelens.schema import Schema

# Rounding moves a leaf's constant by at most this share of its rows' standard deviation. That adds at most the share's
# square, a quarter of a percent, to their squared error.
_ROUNDING_SHARE = 0.05
# A tree that fits its rows exactly is rounded as if it left this share of the deviation, so that 1/3 has an end.
_LEAST_DEVIATION_SHARE = 1e-5


class Pool:
    """Labelled rows, to which queries can be added. The nodes of a tree hold indices into it.

    Parameters
    ----------
    matrix : dense or sparse matrix
        The real rows.
    schema : Schema
        The matrix's features.
    labels : ndarray of shape (rows,)
        Each row's class index.
    class_count : int
        The number of classes.
    probabilities : ndarray of shape (rows, classes), optional
        The network's probabilities, which only the variance criterion needs.
    weights : ndarray of shape (rows,), optional
        Each row's positive weight.

    Attributes
    ----------
    real_count : int
        The number of real rows. Rows from this index on are queries.
    is_weighted : bool
        Whether weights were given.
    weights : ndarray of shape (rows,)
        How many rows each row stands for; see `as_row_counts`.
    """

    gives_number: ClassVar[bool] = False

    def __init__(
        self,
        matrix: Matrix,
        schema: Schema,
        labels: Array,
        class_count: int,
        probabilities: Array | None = None,
        weights: Array | None = None,
    ) -> None:
        self.matrix = matrix
        self.schema = schema
        self.labels = labels.astype(np.intp, copy=False)
        self.class_count = class_count
        self.probabilities = probabilities
        self.real_count = matrix.shape[0]
        self.is_weighted = weights is not None
        self.weights = np.ones(len(labels)) if weights is None else as_row_counts(weights)
        self._xlogx = NO_TABLE
        self._binned: Binned | None = None
        self._view: MatrixView | None = None
        self._buffers: dict[str, Array] = {}

    @staticmethod
    def of(problem: Problem) -> Pool:
        """Return a problem's rows with the network's answers."""
        if problem.gives_number:
            return NumberPool(problem.rows, problem.schema, problem.numbers, problem.weights)
        return Pool(
            problem.rows, problem.schema, problem.labels, len(problem.classes), problem.probabilities, problem.weights
        )

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def query_count(self) -> int:
        """The number of queries that were appended."""
        return len(self) - self.real_count

    @cached_property
    def bins(self) -> Bins:
        """The bins, chosen on the real rows. Other bins can be assigned before the pool is searched."""
        real_rows = self.matrix[: self.real_count] if self.query_count else self.matrix
        weights = self.weights[: self.real_count] if self.is_weighted else None
        return fit_bins(real_rows, self.schema, weights=weights)

    @property
    def xlogx(self) -> Array:
        """An `xlogx_table` that reaches any number of these rows, or `NO_TABLE` if they have weights."""
        if not self.is_weighted and len(self._xlogx) <= len(self):
            # Queries may follow, so there is room for as many again.
            self._xlogx = xlogx_table(len(self) + self.query_count)
        return self._xlogx

    @property
    def binned(self) -> Binned:
        """Every row's bins."""
        if self._binned is None:
            self._binned = bin_rows(self.bins, self.matrix)
        return self._binned

    @property
    def view(self) -> MatrixView:
        """The matrix as kernels read it."""
        if self._view is None:
            self._view = matrix_view(self.matrix)
        return self._view

    def real_among(self, rows: Array) -> Array:
        """Return those of the ascending row indices that are real rows, and not queries."""
        return rows[: np.searchsorted(rows, self.real_count)]

    def class_counts(self, rows: Array) -> Array:
        """Count the rows at these indices by class, each with its weight."""
        return np.bincount(self.labels[rows], self.weights[rows], self.class_count)

    def is_pure(self, node: Node) -> bool:
        """Return whether all of a node's rows have the same answer."""
        return bool(np.count_nonzero(node.counts) < 2)

    def graph_of(self, root: Node) -> Graph:
        """Return the rules of a tree that was grown on this pool."""
        return to_graph(root)

    def error(self, graph: Graph) -> float:
        """Return the number of rows to which a graph gives another label, by their weights."""
        answers = Evaluator(graph, self.schema).labels(self.matrix)
        return float(self.weights[answers != self.labels].sum())

    def draw(self, rows: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Draw from these row indices with replacement, each in proportion to its weight."""
        if not self.is_weighted:
            return rows[rng.integers(len(rows), size=shape)]
        weights = self.weights[rows]
        return rng.choice(rows, shape, p=weights / weights.sum())

    def relabelled(self, labels: Array, class_count: int) -> Pool:
        """Return a pool with other labels that shares this one's rows and bins."""
        # Reading these two computes them here, once, so that all copies share them.
        binned = self.binned
        view = self.view
        other = copy.copy(self)
        other._binned = binned
        other._view = view
        other.labels = labels.astype(np.intp)
        other.class_count = class_count
        other.probabilities = None
        other._buffers = {}
        return other

    def append(self, matrix: Matrix, answers: Array, weight: float = 1.0) -> Array:
        """Add queries of this weight each, with their `Teacher.answers`, and return their indices."""
        first = len(self)
        if self._binned is not None:
            self._binned = self._extended_bins(self._binned, bin_rows(self.bins, matrix))
        self.matrix = self._extended_matrix(matrix)
        self._view = None
        self.labels = self._extended("labels", self.labels, answers.argmax(axis=1))
        self.weights = self._extended("weights", self.weights, in_steps(np.full(len(answers), weight)))
        if self.probabilities is not None:
            self.probabilities = self._extended("probabilities", self.probabilities, answers)
        return np.arange(first, len(self))

    def _extended_bins(self, old: Binned, new: Binned) -> Binned:
        offset = len(old.entries)
        return Binned(
            start=self._extended("start", old.start, new.start + offset),
            stop=self._extended("stop", old.stop, new.stop + offset),
            entries=self._extended("entries", old.entries, new.entries),
        )

    def _extended_matrix(self, new: Matrix) -> Matrix:
        old = self.matrix
        if isinstance(old, np.ndarray):
            return self._extended("matrix", old, new)
        assert not isinstance(new, np.ndarray)
        # The parts are assigned to an empty matrix, because SciPy's constructor would check every stored value.
        extended = sparse.csr_array((old.shape[0] + new.shape[0], old.shape[1]))
        extended.indptr = self._extended("indptr", old.indptr, new.indptr[1:] + old.indptr[-1])
        extended.indices = self._extended("indices", old.indices, new.indices)
        extended.data = self._extended("data", old.data, new.data)
        return extended

    def _extended(self, name: str, old: Array, new: Array) -> Array:
        """Concatenate two arrays in the buffer of this name. It has room to spare, so ``old`` is rarely copied."""
        size = len(old) + len(new)
        buffer = self._buffers.get(name)
        if buffer is None or len(buffer) < size:
            buffer = np.empty((2 * size, *old.shape[1:]), old.dtype)
            buffer[: len(old)] = old
            self._buffers[name] = buffer
        buffer[len(old) : size] = new
        return buffer[:size]


class NumberPool(Pool):
    """Rows with the number that the network gives for each. Its trees need the variance criterion.

    To the searches there is one class, and the numbers stand in for its probabilities. For that they are counted in
    standard deviations, so that the searches' tolerances suit any unit, and from 1 upwards, since a total of 0 would
    mean that the class is absent.

    Parameters
    ----------
    matrix, schema, weights
        As for `Pool`.
    numbers : ndarray of shape (rows,)
        The network's answers, which must not all be equal.

    Attributes
    ----------
    numbers : ndarray of shape (rows,)
        The answers in their own units. Those for queries are clipped to the ``bounds``, as the rules' will be.
    bounds : Bounds
        The range of the answers on the real rows.
    """

    gives_number = True

    def __init__(self, matrix: Matrix, schema: Schema, numbers: Array, weights: Array | None = None) -> None:
        self.numbers = numbers
        self.bounds = Bounds.around(numbers)
        self._deviation = float(np.std(numbers))
        super().__init__(matrix, schema, np.zeros(len(numbers)), 1, self._scaled(numbers), weights)

    def is_pure(self, node: Node) -> bool:
        """Return whether all of a node's rows have the same number."""
        return bool(np.ptp(self.numbers[node.rows]) == 0)

    def graph_of(self, root: Node) -> Graph:
        """Return a tree's rules. Each gives the mean of its rows, with no more digits than their spread warrants."""
        leaves = [node for node in descendants(root) if node.children is None]
        means, variances = np.transpose([self._mean_and_variance(leaf) for leaf in leaves])
        tree_variance = np.average(variances, weights=[leaf.reach for leaf in leaves])
        tree_variance = max(tree_variance, (_LEAST_DEVIATION_SHARE * self._deviation) ** 2)

        for leaf, mean, leaf_variance in zip(leaves, means, variances, strict=True):
            # A few rows understate their spread, so the tree's variance counts as that of one more row.
            deviation = np.sqrt((leaf.weight * leaf_variance + tree_variance) / (leaf.weight + 1))
            slack = _ROUNDING_SHARE * deviation
            constant = np.clip(shortest_between(mean - slack, mean + slack), *self.bounds)
            leaf.leaf = Leaf(0, formula=Formula(float(constant)))
        return to_graph(root).with_bounds(self.bounds)

    def error(self, graph: Graph) -> float:
        """Return the sum of the squared gaps between a graph's numbers and the rows', by their weights."""
        gaps = Evaluator(graph, self.schema).numbers(self.matrix) - self.numbers
        return float(np.sum(self.weights * gaps**2))

    def append(self, matrix: Matrix, answers: Array, weight: float = 1.0) -> Array:
        """Add queries of this weight each, with their `Teacher.answers`, and return their indices."""
        numbers = self.bounds.clip(answers[:, 0])
        self.numbers = self._extended("numbers", self.numbers, numbers)
        return super().append(matrix, self._scaled(numbers), weight)

    def _scaled(self, numbers: Array) -> Array:
        return 1 + (numbers[:, np.newaxis] - self.bounds.low) / self._deviation

    def _mean_and_variance(self, node: Node) -> tuple[float, float]:
        numbers = self.numbers[node.rows]
        weights = self.weights[node.rows]
        return np.average(numbers, weights=weights), variance(numbers, weights)
