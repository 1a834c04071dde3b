"""The one evaluator: which leaf, class and rule each encoded row gets."""

from collections.abc import Callable

import numpy as np

from rulelens._core.matrix import Array, Matrix, matrix_view
from rulelens._core.threads import in_spans
from rulelens.rules.conditions import Condition, Sum, WeightedSum, mentions
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.rules.program import compile_graph, walk
from rulelens.schema import Schema

_LIMB = 32  # Rule positions are added up in pieces of this many bits, since a DAG's can pass 2**63.
_NO_SUMS = np.empty(0)


class Evaluator:
    """A graph, compiled to decide encoded rows."""

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self._graph = graph
        self._program = compile_graph(graph, schema)
        self._width = len(schema)
        self._no_tolls = np.empty((len(graph.nodes), 2, 0), np.int64)
        self.node_labels = np.array([node.label if isinstance(node, Leaf) else -1 for node in graph.nodes])

    def _run(self, matrix: Matrix, tolls: Array, root_sums: Array = _NO_SUMS) -> tuple[Array, Array]:
        count, width = matrix.shape
        if width != self._width:  # The kernel checks no bounds.
            raise ValueError(f"the matrix has {width} columns and its schema {self._width}")
        view, leaves, paid = matrix_view(matrix), np.empty(count, np.intp), np.zeros((count, tolls.shape[2]), np.int64)
        results = tolls, leaves, paid, root_sums
        # A thread pays once it has a millisecond or so of tests to make.
        grain = 500_000 // min(len(self._program.terms) + len(self.node_labels) // 8 + 4, 100)
        in_spans(lambda start, stop: walk(*self._program, view, start, stop, *results), count, grain)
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

    def root_sums(self, matrix: Matrix) -> Array:
        """Return the value on each row of the graph's only test, which is a sum."""
        sums = np.empty(matrix.shape[0])
        self._run(matrix, self._no_tolls, sums)
        return sums


def _of_one(condition: Condition, schema: Schema) -> Evaluator:
    return Evaluator(Graph((Branch(condition, 1, 2), Leaf(1), Leaf(0))), schema)


def holds(condition: Condition, matrix: Matrix, schema: Schema) -> Array:
    """Return a mask of the rows on which a condition is true."""
    return _of_one(condition, schema).leaves(matrix) == 1


def project(total: Sum, matrix: Matrix, schema: Schema) -> Array:
    """Return a sum's value on each row, to the last bit as rules compute it."""
    return _of_one(WeightedSum(total, 0.0), schema).root_sums(matrix)
