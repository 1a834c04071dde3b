"""The columns that weighted sums draw on, scaled alike and laid out for training."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.drawing import NO_FEATURE
from rulelens.extractors.distill.lists.soft_kernels import NO_COLUMN, ColumnBatches
from rulelens.extractors.distill.queries import BATCH_ROWS, Queries
from rulelens.networks.design import Design
from rulelens.rules.conditions import Atom, InSet, is_missing
from rulelens.rules.evaluator import holds
from rulelens.schema import Schema

CONSTANT_COLUMN = 0
EPSILON = 1e-9  # Keeps a divisor from being zero.

_CHUNK_ROWS = 4096  # Rows are scaled in chunks, so that no float64 copy of them all is made.
_STD_PER_MEAN_DEVIATION = 1.25  # As in a normal distribution.


class LinearStandIn(NamedTuple):
    """``weight * column + offset``, which is about 1 where a test holds and 0 elsewhere."""

    column: int
    weight: float
    offset: float


class SumColumns:
    """A constant, the numeric features, and some tests as 0 or 1, each as ``(value - centre) / scale``.

    Parameters
    ----------
    queries : Queries
        The rows and their labels.
    schema : Schema
        The rows' features.
    tests : list of atom
        The tests that get a column.

    Attributes
    ----------
    inputs : list of int or atom
        For each column after the constant, its feature or test.
    centre, scale : ndarray
        A number for each column.
    matrix : dense or sparse matrix of float32
        The columns' values for each query.
    batches : ColumnBatches
        The same, in the form that the kernels read.
    """

    def __init__(self, queries: Queries, schema: Schema, tests: list[Atom]) -> None:
        design = Design(schema)
        numeric = design.numeric
        self.tests = tests
        self.inputs: list[int | Atom] = [*numeric.tolist(), *tests]
        self._features = np.array([NO_FEATURE, *numeric, *(test.feature for test in tests)])
        self._numeric_columns = slice(1, len(numeric) + 1)
        self.centre = np.zeros(len(self._features))
        self.scale = np.ones(len(self._features))

        numbers = design.numbers(queries.rows)
        outcomes = [holds(test, queries.rows, schema) for test in tests]
        indicators = np.array(outcomes, np.float32).reshape(len(tests), len(queries.labels)).T
        self.matrix: Matrix
        if isinstance(numbers, np.ndarray):
            self.matrix = self._scale_dense(numbers, schema.field("fill")[numeric], indicators)
            self.batches = _dense_batches(self.matrix, queries.labels)
            self._sample = self.matrix[: tuning.SOFT_STAND_IN_ROWS]
        else:
            self.matrix = self._scale_sparse(numbers, indicators)
            self.batches = _sparse_batches(self.matrix, queries.labels)
            self._sample = self.matrix[: tuning.SOFT_STAND_IN_ROWS].tocsc()

    def _scale_dense(self, numbers: Array, typical: Array, indicators: Array) -> Array:
        # Leaving out the typical values themselves is fair to columns that seldom have another.
        deviations = np.abs(numbers[: tuning.SOFT_SCALING_ROWS] - typical)
        untypical_counts = np.maximum((deviations > 0).sum(axis=0), 1)
        scale = _STD_PER_MEAN_DEVIATION * deviations.sum(axis=0) / untypical_counts
        scale[scale == 0] = 1
        self.centre[self._numeric_columns] = typical
        self.scale[self._numeric_columns] = scale

        matrix = np.ones((len(numbers), len(self._features)), np.float32)
        for start in range(0, len(numbers), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            matrix[chunk, self._numeric_columns] = (numbers[chunk] - typical) / scale
        matrix[:, self._numeric_columns.stop :] = indicators
        return matrix

    def _scale_sparse(self, numbers: sparse.csr_array, indicators: Array) -> sparse.csr_array:
        row_count, column_count = numbers.shape
        totals = np.bincount(numbers.indices, np.abs(numbers.data), column_count)
        stored_counts = np.bincount(numbers.indices, minlength=column_count)
        scale = np.where(totals > 0, totals / np.maximum(stored_counts, 1), 1)
        self.scale[self._numeric_columns] = scale

        values = (numbers.data / scale[numbers.indices]).astype(np.float32)
        scaled = sparse.csr_array((values, numbers.indices, numbers.indptr), numbers.shape)
        constant = sparse.csr_array(np.ones((row_count, 1), np.float32))
        return sparse.hstack([constant, scaled, sparse.csr_array(indicators)], format="csr")

    def stand_in(self, feature: int, is_met: Array) -> LinearStandIn:
        """Return the term that comes nearest to a test on the feature, given which of the first rows meet it."""
        columns = np.flatnonzero(self._features == feature)
        values = dense(self._sample[:, columns])
        is_met = is_met[: len(values)]
        constant = LinearStandIn(NO_COLUMN, 0.0, float(is_met.mean()))
        if not len(columns) or is_met.all() or not is_met.any():
            return constant

        correlations = (is_met - is_met.mean()) @ values / (values.std(axis=0) + EPSILON)
        best = np.argmax(np.abs(correlations))
        inside = values[is_met, best]
        outside = values[~is_met, best]
        typical_inside = np.median(inside)
        typical_outside = np.median(outside)
        if typical_inside == typical_outside:
            return constant

        # The stand-in is a half where the test cuts the column, or else midway between the two sides.
        if inside.min() > outside.max():
            middle = (inside.min() + outside.max()) / 2
        elif inside.max() <= outside.min():
            middle = (inside.max() + outside.min()) / 2
        else:
            middle = (typical_inside + typical_outside) / 2
        weight = float(1 / (typical_inside - typical_outside))
        return LinearStandIn(int(columns[best]), weight, 0.5 - float(middle) * weight)


def _dense_batches(matrix: Array, labels: Array) -> ColumnBatches:
    values = matrix.reshape(-1, BATCH_ROWS, matrix.shape[1]).transpose(0, 2, 1).ravel()
    value_counts = np.full((len(labels) // BATCH_ROWS, matrix.shape[1]), BATCH_ROWS)
    return _batches(value_counts, values, np.empty(0, np.uint8), labels)


def _sparse_batches(matrix: sparse.csr_array, labels: Array) -> ColumnBatches:
    blocks = [matrix[start : start + BATCH_ROWS].tocsc() for start in range(0, len(labels), BATCH_ROWS)]
    value_counts = np.array([np.diff(block.indptr) for block in blocks])
    values = np.concatenate([block.data for block in blocks])
    rows = np.concatenate([block.indices for block in blocks]).astype(np.uint8)
    return _batches(value_counts, values, rows, labels)


def _batches(value_counts: Array, values: Array, rows: Array, labels: Array) -> ColumnBatches:
    """Assemble batches, given how many values each column has in each."""
    stops = np.cumsum(value_counts, dtype=np.int64).reshape(value_counts.shape)
    batch_starts = stops[:, :1] - value_counts[:, :1]
    starts = np.hstack([batch_starts, stops])
    return ColumnBatches(starts, values, rows, labels.astype(np.int32).reshape(-1, BATCH_ROWS))


def indicator_tests(queries: Queries, schema: Schema) -> list[Atom]:
    """Return tests for missing numbers, for single categories, and for sets of categories that go with a class."""
    numbers_with_gaps = np.flatnonzero(schema.field("has_missing") & ~schema.is_category)
    tests: list[Atom] = [is_missing(feature) for feature in numbers_with_gaps.tolist()]
    for feature in np.flatnonzero(schema.is_category).tolist():
        missing_code = len(schema[feature].categories)
        values = dense(queries.rows[:, [feature]]).ravel()
        codes = np.nan_to_num(values, nan=missing_code).astype(np.intp)
        for members in _useful_sets(codes, queries.labels):
            categories = sorted(code for code in members if code != missing_code)
            tests.append(InSet(feature, tuple(categories), missing_code in members))
    return tests


def _useful_sets(codes: Array, labels: Array) -> list[list[int]]:
    """Return the commonest codes alone, and the codes with the highest or lowest share of a common class."""
    sizes = np.bincount(codes)
    present = np.flatnonzero(sizes)
    sets = [[code] for code in _commonest(sizes, present, tuning.SOFT_SINGLE_CATEGORIES)]

    class_sizes = np.bincount(labels)
    step = len(present) // tuning.SOFT_SETS_PER_CLASS + 1
    for label in _commonest(class_sizes, np.arange(len(class_sizes)), tuning.SOFT_CLASSES_WITH_SETS):
        shares = np.bincount(codes, labels == label)[present] / sizes[present]
        by_share = present[np.argsort(shares, kind="stable")].tolist()
        for cut in range(2, len(by_share) - 1, step):
            sets.append(min(by_share[:cut], by_share[cut:], key=len))
    return sets


def _commonest(sizes: Array, candidates: Array, count: int) -> list[int]:
    """Return the largest candidates. Of only two, one says all."""
    if len(candidates) == 2:
        count = 1
    order = np.argsort(-sizes[candidates], kind="stable")
    return candidates[order[:count]].tolist()
