"""Which leaf, class and rule each encoded row gets. Every prediction, count and explanation comes from here."""

import numpy as np

from rulelens._core.matrix import Array, Matrix, MatrixView, matrix_view
from rulelens._core.threads import in_spans
from rulelens.rules.conditions import Condition, Sum, WeightedSum, mentions
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.rules.program import Program, compile_graph
from rulelens.rules.traversal import find_leaves, find_sums
from rulelens.schema import Schema

_NOT_A_LEAF = -1
_FALSE_EDGE = 0

# The nodes after the test, in a graph of one test.
_TRUE_LEAF = 1
_FALSE_LEAF = 2

# A DAG can have more than 2**63 rules, so the kernel adds up a rule's position in digits of this many bits.
_DIGIT_BITS = 32

# A thread is worth starting once it has a millisecond or so of work, which is about this many tests.
_TESTS_PER_THREAD = 500_000
# A rough guess at the tests that a row costs: its terms, a share of the nodes and an overhead, up to a limit.
_NODES_PER_TEST = 8
_OVERHEAD_TESTS = 4
_MAX_TESTS_PER_ROW = 100


class Evaluator:
    """A graph, compiled to decide rows that its schema has encoded.

    Attributes
    ----------
    node_labels : ndarray of int
        The class index of each node that is a leaf, and a negative number for each other node.
    """

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self._graph = graph
        self._program = compile_graph(graph, schema)
        self.node_labels = np.array([node.label if isinstance(node, Leaf) else _NOT_A_LEAF for node in graph.nodes])

    def leaves(self, matrix: Matrix) -> Array:
        """Return the index of the node at which each row ends."""
        leaves, _ = self._traverse(matrix, self._zero_edge_weights(0))
        return leaves

    def labels(self, matrix: Matrix) -> Array:
        """Return each row's class index."""
        return self.node_labels[self.leaves(matrix)]

    def positions(self, matrix: Matrix) -> Array:
        """Return the position of each row's rule, counted from 0, as `Graph.position_type`."""
        if self._graph.shape == "dag":
            return self._path_positions(matrix)
        # In a tree or list, each rule has a leaf of its own, and the leaves are in the order of the rules.
        position_of_leaf = np.cumsum(self.node_labels != _NOT_A_LEAF) - 1
        return position_of_leaf[self.leaves(matrix)]

    def terms_read(self, matrix: Matrix) -> Array:
        """Return the number of terms in the tests that each row meets on its way to its leaf."""
        edge_weights = self._zero_edge_weights(1)
        for index, node in self._graph.branches():
            edge_weights[index] = len(mentions(node.condition))
        _, path_sums = self._traverse(matrix, edge_weights)
        return path_sums[:, 0]

    def _path_positions(self, matrix: Matrix) -> Array:
        """Count the paths that come before each row's own: a false edge passes over all those of the true side."""
        graph = self._graph
        shifts = range(0, graph.rule_count.bit_length(), _DIGIT_BITS)
        edge_weights = self._zero_edge_weights(len(shifts))
        for index, node in graph.branches():
            passed_over = graph.path_counts[node.if_true]
            edge_weights[index, _FALSE_EDGE] = [(passed_over >> shift) % 2**_DIGIT_BITS for shift in shifts]

        _, digit_sums = self._traverse(matrix, edge_weights)
        place_values: Array = np.array([1 << shift for shift in shifts], graph.position_type)
        return digit_sums.astype(graph.position_type) @ place_values

    def _zero_edge_weights(self, weights_per_edge: int) -> Array:
        return np.zeros((len(self._graph.nodes), 2, weights_per_edge), np.int64)

    def _traverse(self, matrix: Matrix, edge_weights: Array) -> tuple[Array, Array]:
        """Return each row's leaf, and the sums of the edge weights along its path."""
        view = _checked_view(matrix, self._program)
        row_count = matrix.shape[0]
        leaves = np.empty(row_count, np.intp)
        path_sums = np.zeros((row_count, edge_weights.shape[2]), np.int64)

        def traverse_span(start: int, stop: int) -> None:
            find_leaves(self._program, view, start, stop, edge_weights, leaves, path_sums)

        in_spans(traverse_span, row_count, _rows_per_thread(self._program))
        return leaves, path_sums


def holds(condition: Condition, matrix: Matrix, schema: Schema) -> Array:
    """Return a mask of the encoded rows on which a condition is true."""
    graph = _graph_of(condition)
    return Evaluator(graph, schema).leaves(matrix) == _TRUE_LEAF


def project(total: Sum, matrix: Matrix, schema: Schema) -> Array:
    """Return a sum's value on each encoded row, to the last bit as rules compute it."""
    program = compile_graph(_graph_of(WeightedSum(total, 0.0)), schema)
    view = _checked_view(matrix, program)
    sums = np.empty(matrix.shape[0])
    in_spans(lambda start, stop: find_sums(program, view, start, stop, sums), len(sums), _rows_per_thread(program))
    return sums


def _graph_of(condition: Condition) -> Graph:
    """Return the graph whose only test is the condition."""
    return Graph((Branch(condition, _TRUE_LEAF, _FALSE_LEAF), Leaf(1), Leaf(0)))


def _checked_view(matrix: Matrix, program: Program) -> MatrixView:
    """View a matrix for the kernels, which would read outside one of the wrong width."""
    if matrix.shape[1] != len(program.slots):
        raise ValueError(f"the matrix has {matrix.shape[1]} columns, but its schema has {len(program.slots)}")
    return matrix_view(matrix)


def _rows_per_thread(program: Program) -> int:
    tests_per_row = len(program.terms) + len(program.nodes) // _NODES_PER_TEST + _OVERHEAD_TESTS
    return _TESTS_PER_THREAD // min(tests_per_row, _MAX_TESTS_PER_ROW)
