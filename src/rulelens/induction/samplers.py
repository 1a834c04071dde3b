"""Queries: synthetic rows that stay near the data and are valid input for the model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rulelens._core.kernel_random import new_state, uniform
from rulelens._core.kernels import inlined, kernel
from rulelens._core.matrix import Array, Matrix, MatrixView, matrix_view, stack
from rulelens.induction.pool import Pool
from rulelens.induction.teacher import Teacher
from rulelens.induction.tree import Node
from rulelens.networks.base import spread_sample
from rulelens.rules.conditions import Literal
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.schema import Schema

# The columns of the table that limits the noise on each feature. A value stays from LOW to HIGH, and a multiple of
# STEP unless that is 0. A feature whose HIGH is minus infinity gets no noise.
_LOW = 0
_HIGH = 1
_STEP = 2
# The square root of 6, which scales the sum of two uniform numbers to a standard deviation of 1.
_UNIT_DEVIATION = 2.45

# A column's distinct values are counted on a sample of this many rows.
_SAMPLE_ROWS = 2048
# A column with no more distinct values than this may hold codes, so it gets no noise.
_MAX_CODES = 8
# If that sample holds more values than this, the columns' steps are found on about this many of its rows.
_LARGE_SAMPLE_VALUES = 100_000
_STEP_SAMPLE_ROWS = 128
# The powers of ten that a column's step can be: from four decimals to millions.
_STEP_POWERS = range(-4, 7)
# The relative rounding error up to which a value counts as a multiple of a step.
_STEP_TOLERANCE = 1e-9

# How often `NodeSampler` draws before it accepts fewer queries than it wants.
_MAX_DRAWS = 3
# Some queries miss the node, so a draw is half as large again as needed, plus this many.
_SPARE_QUERIES = 8
# Where queries are limited, a node may take one of this many parts of those left, so that later nodes get some too.
ALLOWANCE_PARTS = 100


class Interpolator:
    """Makes new rows from pairs of real ones.

    Each value is copied from one of the two rows. A number then gets noise in proportion to the pair's difference,
    within the data's range. Numbers keep their decimals, categories stay valid, zeros stay zero and text stays sparse.

    Parameters
    ----------
    matrix : dense or sparse matrix
        The real rows.
    schema : Schema
        The matrix's features.
    rng : numpy.random.Generator
        The source of randomness for calls that bring none of their own.
    """

    def __init__(self, matrix: Matrix, schema: Schema, rng: np.random.Generator) -> None:
        self._matrix = np.ascontiguousarray(matrix) if isinstance(matrix, np.ndarray) else matrix
        self._limits = _noise_limits(matrix, schema)
        self._rng = rng

    def __call__(
        self,
        bases: Array,
        partners: Array,
        swap: float = 0.5,
        noise: float = 0.25,
        rng: np.random.Generator | None = None,
    ) -> Matrix:
        """Make a new row from each pair of real rows.

        Parameters
        ----------
        bases, partners : ndarray
            The indices of each pair's two rows.
        swap : float, default 0.5
            The probability that a value is copied from the partner.
        noise : float, default 0.25
            The noise's standard deviation, as a share of the pair's difference.
        rng : numpy.random.Generator, optional
            Calls on different threads each need one of their own.

        Returns
        -------
        dense or sparse matrix
            The new rows, in the format of the real ones.
        """
        state = new_state(rng or self._rng)
        if isinstance(self._matrix, np.ndarray):
            rows = self._matrix[bases]
            _interpolate_dense(rows, self._matrix, partners, self._limits, swap, noise, state)
            return rows

        stored_counts = np.diff(self._matrix.indptr)
        capacity = int(stored_counts[bases].sum() + stored_counts[partners].sum())
        view = matrix_view(self._matrix)
        parts = _interpolate_sparse(view, bases, partners, self._limits, swap, noise, state, capacity)
        return sparse.csr_array(parts, shape=(len(bases), self._matrix.shape[1]))


class TopUp(ABC):
    """Adds queries inside a node to the pool, within those that the teacher has left. It is a ``top_up`` for `grow`.

    Parameters
    ----------
    pool : Pool
        The rows of the tree, to which the queries are added.
    teacher : Teacher
        Labels the queries.
    min_rows : int
        The number of rows that each node should have.
    rng : numpy.random.Generator
        The source of randomness.
    """

    def __init__(self, pool: Pool, teacher: Teacher, min_rows: int, rng: np.random.Generator) -> None:
        self._pool = pool
        self._teacher = teacher
        self._min_rows = min_rows
        self._rng = rng
        self._interpolate = Interpolator(pool.matrix, pool.schema, rng)

    @abstractmethod
    def __call__(self, node: Node) -> Array:
        """Add queries that meet the node's path to the pool, and return their indices."""

    def _wanted(self, node: Node) -> int:
        """Return how many queries a node gets."""
        shortfall = max(self._min_rows - len(node.rows), 0)
        return math.ceil(min(shortfall, self._teacher.left / ALLOWANCE_PARTS))

    def _add(self, node: Node, queries: Matrix, answers: Array) -> Array:
        """Add queries that each count as much as the node's average row, and return their indices."""
        return self._pool.append(queries, answers, node.weight / len(node.rows))


class EditSampler(TopUp):
    """Tops a node up with edits of its own texts, for a model of raw text."""

    def __call__(self, node: Node) -> Array:
        """Add the edits that still meet the node's path to the pool, and return their indices."""
        wanted = self._wanted(node)
        real_rows = self._pool.real_among(node.rows)
        if wanted == 0 or len(real_rows) == 0:
            return np.empty(0, np.intp)
        edited_rows = self._pool.draw(real_rows, (wanted,), self._rng)
        queries, answers = self._teacher.edits(edited_rows, wanted, self._rng)
        accepted = np.flatnonzero(meets_all(node.path, queries, self._pool.schema))
        return self._add(node, queries[accepted], answers[accepted])


class NodeSampler(TopUp):
    """Tops a node up with queries that are interpolated between its own real rows."""

    def __call__(self, node: Node) -> Array:
        """Add queries that meet the node's path to the pool, and return their indices."""
        wanted = self._wanted(node)
        real_rows = self._pool.real_among(node.rows)
        if wanted == 0 or len(real_rows) < 2:
            return np.empty(0, np.intp)

        batches = []
        for _ in range(_MAX_DRAWS):
            draw_size = wanted + wanted // 2 + _SPARE_QUERIES
            bases, partners = self._pool.draw(real_rows, (2, draw_size), self._rng)
            drawn = self._interpolate(bases, partners)
            accepted = np.flatnonzero(meets_all(node.path, drawn, self._pool.schema))[:wanted]
            batches.append(drawn[accepted])
            wanted -= len(accepted)
            if wanted == 0:
                break
        queries = stack(batches)
        return self._add(node, queries, self._teacher.answers(queries))


def meets_all(literals: Sequence[Literal], matrix: Matrix, schema: Schema) -> Array:
    """Return a mask of the rows that meet all the literals."""
    graph = Graph.from_list([Rule(tuple(literals), Leaf(1)), Rule((), Leaf(0))])
    return Evaluator(graph, schema).labels(matrix) == 1


def _noise_limits(matrix: Matrix, schema: Schema) -> Array:
    """Return a table with a row for each feature, and the columns `_LOW`, `_HIGH` and `_STEP`."""
    is_integer = schema.field("kind") == "integer"
    gets_noise = is_integer | (schema.field("kind") == "number")
    steps = np.where(is_integer, 1.0, 0.0)
    if isinstance(matrix, np.ndarray):
        sample = np.sort(spread_sample(matrix, _SAMPLE_ROWS), axis=0)
        distinct_counts = 1 + (np.diff(sample, axis=0) > 0).sum(axis=0)
        gets_noise &= distinct_counts > _MAX_CODES
        if sample.size > _LARGE_SAMPLE_VALUES:
            sample = sample[:: len(sample) // _STEP_SAMPLE_ROWS + 1]
        _widen_steps(steps, sample, gets_noise)
    highs = np.where(gets_noise, schema.field("high"), -np.inf)
    return np.column_stack([schema.field("low"), highs, steps])


def _widen_steps(steps: Array, sample: Array, gets_noise: Array) -> None:
    """Raise each noisy feature's step to the largest power of ten that all its sampled values are multiples of."""
    finer_step = 0.0
    for power in _STEP_POWERS:
        step = 10.0**power
        features = np.flatnonzero(gets_noise & (steps == finer_step))
        multiples = sample[:, features] / step
        # A missing value fails the comparison, and so is never off the grid.
        is_off_grid = np.abs(multiples - np.rint(multiples)) > _STEP_TOLERANCE * np.abs(multiples)
        steps[features[~is_off_grid.any(axis=0)]] = step
        finer_step = step


@kernel
def _interpolate_dense(
    rows: Array, matrix: Array, partners: Array, limits: Array, swap: float, noise: float, state: Array
) -> None:
    """Turn copies of the base rows into the new rows. ``partners`` are indices of the matrix's rows."""
    for row in range(len(rows)):
        for feature in range(len(limits)):
            base = rows[row, feature]
            partner = matrix[partners[row], feature]
            if base != partner:
                rows[row, feature] = _draw_value(base, partner, limits, feature, swap, noise, state)


@kernel
def _interpolate_sparse(
    matrix: MatrixView,
    bases: Array,
    partners: Array,
    limits: Array,
    swap: float,
    noise: float,
    state: Array,
    capacity: int,
) -> tuple[Array, Array, Array]:
    """Return the CSR parts of the new rows, which store at most ``capacity`` values."""
    data = np.empty(capacity)
    indices = np.empty(capacity, np.int32)
    indptr = np.zeros(len(bases) + 1, np.int32)
    size = 0
    past_last_feature = len(limits)
    for row in range(len(bases)):
        base_entry = matrix.indptr[bases[row]]
        base_stop = matrix.indptr[bases[row] + 1]
        partner_entry = matrix.indptr[partners[row]]
        partner_stop = matrix.indptr[partners[row] + 1]
        # Merge the two rows' ascending lists of features.
        while base_entry < base_stop or partner_entry < partner_stop:
            base_feature = matrix.indices[base_entry] if base_entry < base_stop else past_last_feature
            partner_feature = matrix.indices[partner_entry] if partner_entry < partner_stop else past_last_feature
            feature = min(base_feature, partner_feature)
            base = matrix.data[base_entry] if base_feature == feature else 0.0
            partner = matrix.data[partner_entry] if partner_feature == feature else 0.0
            base_entry += base_feature == feature
            partner_entry += partner_feature == feature

            # A zero is written too, and then overwritten, which avoids a branch.
            data[size] = _draw_value(base, partner, limits, feature, swap, noise, state)
            indices[size] = feature
            size += data[size] != 0
        indptr[row + 1] = size
    return data[:size], indices[:size], indptr


@inlined
def _draw_value(
    base: float, partner: float, limits: Array, feature: int, swap: float, noise: float, state: Array
) -> float:
    """Return one of a pair's two values, with noise if the feature's limits allow it."""
    value = partner if uniform(state) < swap else base
    low = limits[feature, _LOW]
    high = limits[feature, _HIGH]
    step = limits[feature, _STEP]
    distance = abs(base - partner)
    # Zero often means "none", so it stays. If either value is missing, the distance fails the comparison.
    if low < high and value != 0 and distance > 0:
        triangular = uniform(state) + uniform(state) - 1
        moved = value + triangular * _UNIT_DEVIATION * noise * distance
        if step >= 1:
            moved = np.rint(moved / step) * step
        elif step > 0:
            # Dividing by a whole number gives the float that is nearest to the decimal, and multiplying may not.
            moved = np.rint(moved / step) / np.rint(1 / step)
        if low <= moved <= high:
            value = moved
    return value
