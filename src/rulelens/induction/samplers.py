"""Queries that stay near the data and are valid rows for the model."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rulelens._core.kernel_random import new_state, uniform
from rulelens._core.kernels import inlined, kernel
from rulelens._core.matrix import Array, Matrix, MatrixView, matrix_view, stack
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node
from rulelens.networks.base import Network, spread_sample
from rulelens.rules.conditions import Literal
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.schema import Schema

_FEW_VALUES = 8  # A column with no more distinct values may hold codes, so only those values are used.


@inlined
def _mix(own: float, other: float, limits: Array, swap: float, noise: float, state: Array, feature: int) -> float:
    value = other if uniform(state) < swap else own
    low, high, step = limits[feature, 0], limits[feature, 1], limits[feature, 2]
    # Zero often means "none", and stays; a missing value fails the comparison and stays too.
    if low < high and value != 0 and abs(own - other) > 0:
        moved = value + (uniform(state) + uniform(state) - 1) * 2.45 * noise * abs(own - other)
        if step >= 1:
            moved = np.rint(moved / step) * step
        elif step > 0:
            moved = np.rint(moved / step) / np.rint(1 / step)
        value = moved if low <= moved <= high else value
    return value


@kernel
def _blend_dense(rows: Array, others: Array, limits: Array, swap: float, noise: float, state: Array) -> None:
    for index in range(len(rows)):
        for feature in range(len(limits)):
            if rows[index, feature] != others[index, feature]:
                rows[index, feature] = _mix(
                    rows[index, feature], others[index, feature], limits, swap, noise, state, feature
                )


@kernel
def _blend_sparse(
    matrix: MatrixView, bases: Array, partners: Array, limits: Array, swap: float, noise: float, state: Array, room: int
) -> tuple[Array, Array, Array]:
    data, indices, indptr = np.empty(room), np.empty(room, np.int32), np.zeros(len(bases) + 1, np.int32)
    size, width = 0, len(limits)
    for index in range(len(bases)):
        a, a_end = matrix.indptr[bases[index]], matrix.indptr[bases[index] + 1]
        b, b_end = matrix.indptr[partners[index]], matrix.indptr[partners[index] + 1]
        while a < a_end or b < b_end:
            a_next, b_next = matrix.indices[a] if a < a_end else width, matrix.indices[b] if b < b_end else width
            feature = min(a_next, b_next)
            own, other = matrix.data[a] if a_next == feature else 0.0, matrix.data[b] if b_next == feature else 0.0
            a, b = a + (a_next == feature), b + (b_next == feature)
            data[size], indices[size] = _mix(own, other, limits, swap, noise, state, feature), feature
            size += data[size] != 0
        indptr[index + 1] = size
    return data[:size], indices[:size], indptr


class Interpolator:
    """Makes new rows from pairs of real ones.

    Each value comes from one of the two rows. A number then moves by noise in proportion to the pair's
    difference, within the data's range. Numbers keep their decimals, categories valid, zeros zero and text sparse.
    """

    def __init__(self, matrix: Matrix, schema: Schema, rng: np.random.Generator) -> None:
        self._matrix, self._rng = np.ascontiguousarray(matrix) if isinstance(matrix, np.ndarray) else matrix, rng
        kinds = schema.field("kind")
        movable = (kinds == "number") | (kinds == "integer")
        step = (kinds == "integer").astype(np.float64)
        if isinstance(matrix, np.ndarray):
            sample = np.sort(spread_sample(matrix, 2048), axis=0)
            movable &= (np.diff(sample, axis=0) > 0).sum(axis=0) >= _FEW_VALUES
            sample = sample[:: len(sample) // 128 + 1] if sample.size > 100_000 else sample
            for power in range(-4, 7):
                open_ = np.flatnonzero(movable & (step == (0.0 if power == -4 else 10.0 ** (power - 1))))
                units = sample[:, open_] / 10.0**power
                step[open_[~(np.abs(units - np.rint(units)) > 1e-9 * np.abs(units)).any(axis=0)]] = 10.0**power
        # By feature: the range within which a value may move, and the power of ten that it stays a multiple of, or 0.
        self._limits = np.column_stack([schema.field("low"), np.where(movable, schema.field("high"), -np.inf), step])

    def __call__(
        self,
        bases: Array,
        partners: Array,
        swap: float = 0.5,
        noise: float = 0.25,
        rng: np.random.Generator | None = None,
    ) -> Matrix:
        """Return a row for each pair of row indices, taking a share ``swap`` of its values from the partner.

        Calls that run side by side each need an ``rng`` of their own.
        """
        settings = self._limits, swap, noise, new_state(rng or self._rng)
        if isinstance(self._matrix, np.ndarray):
            rows = self._matrix[bases]
            _blend_dense(rows, self._matrix[partners], *settings)
            return rows
        sizes = np.diff(self._matrix.indptr)
        parts = _blend_sparse(
            matrix_view(self._matrix), bases, partners, *settings, int(sizes[bases].sum() + sizes[partners].sum())
        )
        return sparse.csr_array(parts, shape=(len(bases), self._matrix.shape[1]))


def inside(literals: Sequence[Literal], matrix: Matrix, schema: Schema) -> Array:
    """Return a mask of the rows that meet all the literals."""
    rules = [Rule(tuple(literals), Leaf(1)), Rule((), Leaf(0))]
    return Evaluator(Graph.from_list(rules), schema).labels(matrix) == 1


class NodeSampler:
    """Tops a node up to ``min_rows`` with blends of its own rows that meet its path; a `grow` argument."""

    def __init__(self, pool: Pool, network: Network, min_rows: int, rng: np.random.Generator) -> None:
        self._pool, self._network, self._min_rows, self._rng = pool, network.for_queries(), min_rows, rng
        self._blend = Interpolator(pool.matrix, pool.schema, rng)

    def __call__(self, node: Node) -> Array:
        pool, wanted = self._pool, self._min_rows - len(node.rows)
        real = node.rows[: np.searchsorted(node.rows, pool.real_count)]
        parts = []
        for _ in range(3):
            if wanted <= 0 or len(real) < 2:
                break
            drawn = self._blend(*real[self._rng.integers(len(real), size=(2, wanted + wanted // 2 + 8))])
            parts.append(drawn[np.flatnonzero(inside(node.path, drawn, pool.schema))[:wanted]])
            wanted -= parts[-1].shape[0]
        if not parts:
            return real[:0]
        queries = stack(parts)
        return pool.append(queries, self._network.probabilities(queries))
