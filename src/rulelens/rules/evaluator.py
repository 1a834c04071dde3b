"""The one evaluator. Every condition is compiled to a sum of terms against a threshold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulelens.compute import in_spans, inlined, kernel
from rulelens.matrix import Array, Cells, Matrix, cells
from rulelens.rules.conditions import Atom, Condition, InSet, MofN, Sum, Threshold, WeightedSum, as_sum, mentions
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.schema import Schema

_VALUE, _ABOVE, _MEMBER = range(3)
_LEAF, _COMPOUND = -2, -1
_LIMB = 32  # Rule positions are added up in pieces of this many bits, since a DAG's can pass 2**63.
_TERM = np.dtype(
    [
        ("kind", "i4"),
        ("feature", "i4"),
        ("start", "i4"),
        ("stop", "i4"),
        ("weight", "f8"),
        ("cut", "f8"),
        ("missing", "f8"),
    ]
)
# A plain threshold is held in its node; any other test has the feature _COMPOUND and a span of terms.
_NODE = np.dtype(
    [
        ("feature", "i4"),
        ("missing", "i4"),
        ("if_false", "i4"),
        ("if_true", "i4"),
        ("start", "i4"),
        ("stop", "i4"),
        ("cut", "f8"),
    ]
)


class _Program(NamedTuple):
    nodes: Array
    terms: Array
    members: Array


class _Compiler:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._terms: list[tuple[int, int, int, int, float, float, float]] = []
        self._members: list[bool] = []
        self._spans: dict[Sum, tuple[int, int]] = {}

    def span(self, total: Sum) -> tuple[int, int]:
        if total not in self._spans:
            self._terms += [self._term(*pair) for pair in zip(total.inputs, total.weights, strict=True)]
            self._spans[total] = len(self._terms) - len(total.inputs), len(self._terms)
        return self._spans[total]

    def _term(self, item: int | Atom, weight: float) -> tuple[int, int, int, int, float, float, float]:
        if isinstance(item, Threshold):
            return _ABOVE, item.feature, 0, 0, weight, item.value, item.missing
        if isinstance(item, InSet):
            start, codes = len(self._members), set(item.codes)
            self._members += [code in codes for code in range(max(codes, default=-1) + 1)]
            return _MEMBER, item.feature, start, len(self._members), weight, 0.0, item.missing
        return _VALUE, item, 0, 0, weight, 0.0, self._schema[item].fill

    def node(self, node: Leaf | Branch) -> tuple[int, int, int, int, int, int, float]:
        if isinstance(node, Leaf):
            return _LEAF, 0, 0, 0, 0, 0, 0.0
        test = node.condition
        if isinstance(test, Threshold):
            return test.feature, test.missing, node.if_false, node.if_true, 0, 0, test.value
        if isinstance(test, InSet):
            test = WeightedSum(Sum((test,), (1.0,)), 0.5)
        elif isinstance(test, MofN):
            test = as_sum(test)
        return _COMPOUND, 0, node.if_false, node.if_true, *self.span(test.sum), test.value

    def program(self, graph: Graph) -> _Program:
        nodes = np.array([self.node(node) for node in graph.nodes], _NODE)
        return _Program(nodes, np.array(self._terms, _TERM), np.array(self._members, np.bool_))


@inlined
def _add_up(terms: Array, members: Array, start: int, stop: int, data: Array, first: int, step: int) -> float:
    total = 0.0
    for index in range(start, stop):
        term = terms[index]
        value = data[first + term.feature * step]
        if value != value:
            value = term.missing
        elif term.kind == _ABOVE:
            value = 1.0 if value > term.cut else 0.0
        elif term.kind == _MEMBER:
            value = 1.0 if 0 <= value < term.stop - term.start and members[term.start + int(value)] else 0.0
        total += term.weight * value
    return total


@inlined
def _descend(program: _Program, data: Array, first: int, step: int, tolls: Array, paid: Array, row: int) -> int:
    index = 0
    while program.nodes[index].feature != _LEAF:
        node = program.nodes[index]
        if node.feature == _COMPOUND:
            value = _add_up(program.terms, program.members, node.start, node.stop, data, first, step)
        else:
            value = data[first + node.feature * step]
        outcome = (value > node.cut) | ((value != value) & (node.missing != 0))
        for limb in range(tolls.shape[2]):
            paid[row, limb] += tolls[index, int(outcome), limb]
        index = node.if_true if outcome else node.if_false
    return index


@inlined
def _spread(matrix: Cells, row: int, into: Array, keep: bool) -> None:
    """Write a sparse row into a dense one, or clear it again."""
    for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
        into[matrix.indices[entry]] = matrix.data[entry] if keep else 0.0


@kernel
def _walk(
    nodes: Array,
    terms: Array,
    members: Array,
    matrix: Cells,
    width: int,
    start: int,
    stop: int,
    tolls: Array,
    leaves: Array,
    paid: Array,
) -> None:
    """Find each row's leaf, adding up the tolls of the edges that it takes."""
    program = _Program(nodes, terms, members)
    if len(matrix.indptr) == 0:
        for row in range(start, stop):
            leaves[row] = _descend(program, matrix.data, row * matrix.row_step, matrix.column_step, tolls, paid, row)
        return
    spread = np.zeros(width)
    for row in range(start, stop):
        _spread(matrix, row, spread, True)
        leaves[row] = _descend(program, spread, 0, 1, tolls, paid, row)
        _spread(matrix, row, spread, False)


class Evaluator:
    """A graph, compiled to decide encoded rows."""

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self._graph = graph
        self._program = _Compiler(schema).program(graph)
        self._width = len(schema)
        self._no_tolls = np.empty((len(graph.nodes), 2, 0), np.int64)
        self.node_labels = np.array([node.label if isinstance(node, Leaf) else -1 for node in graph.nodes])

    def _run(self, matrix: Matrix, tolls: Array) -> tuple[Array, Array]:
        count, width = matrix.shape
        if width != self._width:  # The kernel checks no bounds.
            raise ValueError(f"the matrix has {width} columns and its schema {self._width}")
        view, leaves, paid = cells(matrix), np.empty(count, np.intp), np.zeros((count, tolls.shape[2]), np.int64)
        in_spans(
            lambda start, stop: _walk(*self._program, view, width, start, stop, tolls, leaves, paid), count, 20_000
        )
        return leaves, paid

    def _tolls(self, toll: Callable[[Branch, bool], list[int]], size: int) -> Array:
        tolls = np.zeros((len(self._graph.nodes), 2, size), np.int64)
        for index, node in enumerate(self._graph.nodes):
            if isinstance(node, Branch):
                tolls[index] = toll(node, False), toll(node, True)
        return tolls

    def leaves(self, matrix: Matrix) -> Array:
        """Return the node at which each row ends."""
        return self._run(matrix, self._no_tolls)[0]

    def labels(self, matrix: Matrix) -> Array:
        """Return each row's class index."""
        return self.node_labels[self.leaves(matrix)]

    def positions(self, matrix: Matrix) -> Array:
        """Return the position of each row's rule: int64, or Python integers where those are too small."""
        graph = self._graph
        if graph.shape != "dag":
            return (np.cumsum(self.node_labels >= 0) - 1)[self.leaves(matrix)]
        shifts = range(0, graph.rule_count.bit_length(), _LIMB)

        def skipped(node: Branch, holds: bool) -> list[int]:
            return [0 if holds else (graph.path_counts[node.if_true] >> shift) % 2**_LIMB for shift in shifts]

        paid = self._run(matrix, self._tolls(skipped, len(shifts)))[1]
        kind = np.int64 if graph.rule_count < 2**63 else object
        return paid.astype(kind) @ np.array([1 << shift for shift in shifts], kind)

    def terms_read(self, matrix: Matrix) -> Array:
        """Return the terms in the tests that each row passes on its way to its leaf."""
        return self._run(matrix, self._tolls(lambda node, _: [len(mentions(node.condition))], 1))[1][:, 0]


def holds(condition: Condition, matrix: Matrix, schema: Schema) -> Array:
    """Return a mask of the rows on which a condition is true."""
    return Evaluator(Graph((Branch(condition, 1, 2), Leaf(1), Leaf(0))), schema).leaves(matrix) == 1


@kernel
def _project(terms: Array, members: Array, matrix: Cells, width: int, totals: Array) -> None:
    spread = np.zeros(width)
    for row in range(len(totals)):
        if len(matrix.indptr) == 0:
            totals[row] = _add_up(terms, members, 0, len(terms), matrix.data, row * matrix.row_step, matrix.column_step)
        else:
            _spread(matrix, row, spread, True)
            totals[row] = _add_up(terms, members, 0, len(terms), spread, 0, 1)
            _spread(matrix, row, spread, False)


def project(total: Sum, matrix: Matrix, schema: Schema) -> Array:
    """Return a sum's value on each row, to the last bit as rules compute it."""
    program = _Compiler(schema).program(Graph((Branch(WeightedSum(total, 0.0), 0, 0),)))
    totals = np.empty(matrix.shape[0])
    _project(program.terms, program.members, cells(matrix), matrix.shape[1], totals)
    return totals
