"""Queries that stay near the data and are valid rows for the model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulelens.compute import inlined, kernel
from rulelens.induction.chance import new_state, uniform
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node
from rulelens.matrix import Array, Cells, Matrix, cell, cells, stack
from rulelens.networks.base import Network, spread_sample
from rulelens.rules.conditions import Literal
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.schema import Schema

_FEW_VALUES = 8  # A column with no more distinct values may hold codes, so only those values are used.


class _Limits(NamedTuple):
    low: Array
    high: Array
    whole: Array
    movable: Array


@inlined
def _mix(own: float, other: float, feature: int, limits: _Limits, swap: float, noise: float, state: Array) -> float:
    if own == other:
        return own
    value = other if uniform(state) < swap else own
    # Zero often means "none", and stays; a missing value fails the comparison and stays too.
    if limits.movable[feature] and value != 0 and abs(own - other) > 0:
        moved = value + (uniform(state) + uniform(state) - 1) * 2.45 * noise * abs(own - other)
        moved = np.rint(moved) if limits.whole[feature] else moved
        return moved if limits.low[feature] <= moved <= limits.high[feature] else value
    return value


@kernel
def _blend_dense(
    matrix: Cells, bases: Array, partners: Array, limits: _Limits, swap: float, noise: float, state: Array
) -> Array:
    rows = np.empty((len(bases), len(limits.low)))
    for index in range(len(bases)):
        for feature in range(rows.shape[1]):
            own, other = cell(matrix, bases[index], feature), cell(matrix, partners[index], feature)
            rows[index, feature] = _mix(own, other, feature, limits, swap, noise, state)
    return rows


@kernel
def _blend_sparse(
    matrix: Cells, bases: Array, partners: Array, limits: _Limits, swap: float, noise: float, state: Array, room: int
) -> tuple[Array, Array, Array]:
    data, indices, indptr = np.empty(room), np.empty(room, np.int32), np.zeros(len(bases) + 1, np.int32)
    size, width = 0, len(limits.low)
    for index in range(len(bases)):
        a, a_end = matrix.indptr[bases[index]], matrix.indptr[bases[index] + 1]
        b, b_end = matrix.indptr[partners[index]], matrix.indptr[partners[index] + 1]
        while a < a_end or b < b_end:
            a_next, b_next = matrix.indices[a] if a < a_end else width, matrix.indices[b] if b < b_end else width
            feature = min(a_next, b_next)
            own, other = matrix.data[a] if a_next == feature else 0.0, matrix.data[b] if b_next == feature else 0.0
            a, b = a + (a_next == feature), b + (b_next == feature)
            data[size], indices[size] = _mix(own, other, feature, limits, swap, noise, state), feature
            size += data[size] != 0
        indptr[index + 1] = size
    return data[:size], indices[:size], indptr


class Blender:
    """Makes new rows from pairs of real ones.

    Each value comes from one of the two rows. A number then moves by noise in proportion to the pair's
    difference, within the data's range. Integers stay whole, categories valid, zeros zero and text sparse.
    """

    def __init__(self, matrix: Matrix, schema: Schema, rng: np.random.Generator) -> None:
        self._matrix, self._cells, self._rng = matrix, cells(matrix), rng
        kinds = schema.field("kind")
        movable = (kinds == "number") | (kinds == "integer")
        if isinstance(matrix, np.ndarray):
            movable &= (np.diff(np.sort(spread_sample(matrix), axis=0), axis=0) > 0).sum(axis=0) >= _FEW_VALUES
        self._limits = _Limits(schema.field("low"), schema.field("high"), kinds == "integer", movable)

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
        arguments = self._cells, bases, partners, self._limits, swap, noise, new_state(rng or self._rng)
        if isinstance(self._matrix, np.ndarray):
            return _blend_dense(*arguments)
        sizes = np.diff(self._matrix.indptr)
        parts = _blend_sparse(*arguments, int(sizes[bases].sum() + sizes[partners].sum()))
        return sparse.csr_array(parts, shape=(len(bases), self._matrix.shape[1]))


def inside(literals: Sequence[Literal], matrix: Matrix, schema: Schema) -> Array:
    """Return a mask of the rows that meet all the literals."""
    rules = [Rule(tuple(literals), Leaf(1)), Rule((), Leaf(0))]
    return Evaluator(Graph.from_list(rules), schema).labels(matrix) == 1


class NodeSampler:
    """Tops a node up to ``min_rows`` with blends of its own rows that meet its path; a `grow` argument."""

    def __init__(self, pool: Pool, network: Network, min_rows: int, rng: np.random.Generator) -> None:
        self._pool, self._network, self._min_rows, self._rng = pool, network.for_queries(), min_rows, rng
        self._blend = Blender(pool.matrix, pool.schema, rng)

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
