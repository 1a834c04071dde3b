"""Which leaf, rule and answer each encoded row gets. Every prediction, count and explanation comes from here."""

from functools import cached_property

import numpy as np

from rulelens._core.matrix import Array, Matrix, MatrixView, matrix_view
from rulelens._core.threads import in_spans
from rulelens.rules.conditions import Condition, Sum, WeightedSum, mentions
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.rules.program import SUM_TEST, Program, compile_graph, compile_lines, compile_successors
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.rules.traversal import descend, find_highest_totals, find_leaves, find_sums
from rulelens.schema import Schema

_NOT_A_LEAF = -1
_FALSE_EDGE = 0

# The nodes after the test, in a graph of one test.
_TRUE_LEAF = 1
_FALSE_LEAF = 2

# A DAG can have more than 2**63 rules, so the kernel adds up a rule's position in digits of this many bits.
_DIGIT_BITS = 32

# A thread is worth starting once it has a millisecond or so of work, which is about this many tests.
_TESTS_PER_THREAD = 1_000_000
# A rough guess at the tests that a row costs: its terms, a share of the nodes and an overhead, up to a limit.
_NODES_PER_TEST = 4
_OVERHEAD_TESTS = 4
_MAX_TESTS_PER_ROW = 100
_DESCENDING_ROWS_PER_THREAD = 50_000
# In a smaller tree, testing all of a block's rows at every node is quicker than following each.
_LARGE_TREE_NODES = 100


class Evaluator:
    """A graph, compiled to decide rows that its schema has encoded.

    Attributes
    ----------
    node_labels : ndarray of int
        The class index of each node that is a leaf, and a negative number for each other node.
    """

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self._graph = graph
        self._schema = schema
        self._program = compile_graph(graph, schema)
        self._score_arrays = None if graph.score is None else compile_lines(graph.score)
        self.node_labels = np.array([node.label if isinstance(node, Leaf) else _NOT_A_LEAF for node in graph.nodes])

    def leaves(self, matrix: Matrix) -> Array:
        """Return the index of the node at which each row ends."""
        if self._is_large_tree and isinstance(matrix, np.ndarray):
            leaves = self._descend(matrix)
        elif self._graph.score is None:
            leaves, _ = self._traverse(matrix, self._zero_edge_weights(0))
        else:
            leaves, _ = self._add_up(matrix, kept_totals=0)
        return leaves

    @cached_property
    def _is_large_tree(self) -> bool:
        """Whether `descend` can take the graph, and is the quicker way."""
        kinds = self._program.nodes["kind"]
        return len(kinds) > _LARGE_TREE_NODES and self._graph.form == "tree" and not (kinds == SUM_TEST).any()

    def totals(self, matrix: Matrix) -> Array:
        """Return a score's totals on each row, with a column for each of ``graph.score.totals``."""
        if self._graph.score is None:
            raise ValueError("only a score has totals")
        _, totals = self._add_up(matrix, kept_totals=len(self._graph.score.totals))
        return totals

    def labels(self, matrix: Matrix) -> Array:
        """Return each row's class index."""
        return self.node_labels[self.leaves(matrix)]

    def decisions(self, matrix: Matrix) -> Array:
        """Return each row's class index or number, whichever the rules give."""
        return self.numbers(matrix) if self._graph.gives_number else self.labels(matrix)

    def numbers(self, matrix: Matrix) -> Array:
        """Return each row's answer, for rules that give a number."""
        if self._graph.bounds is None:
            raise ValueError("these rules give a class, not a number")
        return self._graph.bounds.clip(self.unbounded_numbers(matrix))

    def unbounded_numbers(self, matrix: Matrix) -> Array:
        """Return each row's total, or the value of its rule's formula, before the bounds are applied."""
        if self._graph.score is not None:
            return self.totals(matrix)[:, 0]
        leaves = self.leaves(matrix)
        numbers = self._node_constants[leaves]
        for index, program in self._formula_programs.items():
            rows = np.flatnonzero(leaves == index)
            numbers[rows] += _sum_values(program, matrix[rows])
        return numbers

    @cached_property
    def _node_constants(self) -> Array:
        """The constant of each leaf's formula."""
        constants = np.zeros(len(self._graph.nodes))
        for index, formula in self._graph.formulas.items():
            constants[index] = formula.constant
        return constants

    @cached_property
    def _formula_programs(self) -> dict[int, Program]:
        """The compiled sum of each leaf whose formula has terms."""
        sums = {index: formula.sum for index, formula in self._graph.formulas.items()}
        return {index: _compile_sum(total, self._schema) for index, total in sums.items() if total.inputs}

    def positions(self, matrix: Matrix) -> Array:
        """Return the position of each row's rule, counted from 0, as `Graph.position_type`."""
        if self._graph.shape == "dag":
            return self._path_positions(matrix)
        # In every other shape, each rule has a leaf of its own, and the leaves are in the order of the rules.
        position_of_leaf = np.cumsum(self.node_labels != _NOT_A_LEAF) - 1
        return position_of_leaf[self.leaves(matrix)]

    def terms_read(self, matrix: Matrix) -> Array:
        """Return the number of terms in the tests that each row meets on its way to its leaf, and in its formula."""
        if self._graph.score is not None:
            counter = Graph.from_score(_line_counter(self._graph.score))
            return Evaluator(counter, self._schema).totals(matrix)[:, 0].astype(np.int64)
        edge_weights = self._zero_edge_weights(1)
        for index, node in self._graph.branches():
            edge_weights[index] = len(mentions(node.condition))
        formula_terms = np.zeros(len(self._graph.nodes), np.int64)
        for index, formula in self._graph.formulas.items():
            formula_terms[index] = len(formula.sum.inputs)
        leaves, path_sums = self._traverse(matrix, edge_weights)
        return path_sums[:, 0] + formula_terms[leaves]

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

    def _descend(self, matrix: Array) -> Array:
        view = _checked_view(matrix, self._program)
        leaves = np.empty(len(matrix), np.intp)

        def descend_span(start: int, stop: int) -> None:
            descend(self._program, self._successors, view, start, stop, leaves)

        in_spans(descend_span, len(matrix), _DESCENDING_ROWS_PER_THREAD)
        return leaves

    @cached_property
    def _successors(self) -> Array:
        return compile_successors(self._program)

    def _add_up(self, matrix: Matrix, kept_totals: int) -> tuple[Array, Array]:
        """Return the leaf of each row's highest total, and its first ``kept_totals`` totals."""
        assert self._score_arrays is not None
        bases, lines = self._score_arrays
        view = _checked_view(matrix, self._program)
        row_count = matrix.shape[0]
        leaves = np.empty(row_count, np.intp)
        totals = np.empty((row_count, kept_totals))

        def add_up_span(start: int, stop: int) -> None:
            find_highest_totals(self._program, bases, lines, view, start, stop, leaves, totals)

        in_spans(add_up_span, row_count, _rows_per_thread(self._program))
        return leaves, totals


def holds(condition: Condition, matrix: Matrix, schema: Schema) -> Array:
    """Return a mask of the encoded rows on which a condition is true."""
    graph = _graph_of(condition)
    return Evaluator(graph, schema).leaves(matrix) == _TRUE_LEAF


def sum_values(total: Sum, matrix: Matrix, schema: Schema) -> Array:
    """Return a sum's value on each encoded row, to the last bit as rules compute it."""
    return _sum_values(_compile_sum(total, schema), matrix)


def _compile_sum(total: Sum, schema: Schema) -> Program:
    return compile_graph(_graph_of(WeightedSum(total, 0.0)), schema)


def _sum_values(program: Program, matrix: Matrix) -> Array:
    view = _checked_view(matrix, program)
    sums = np.empty(matrix.shape[0])
    in_spans(lambda start, stop: find_sums(program, view, start, stop, sums), len(sums), _rows_per_thread(program))
    return sums


def _line_counter(score: Score) -> Score:
    """Return a score whose one total is the number of lines read: all outer ones, and the inner ones of those met."""
    outer_lines = [line for total in score.totals for line in total.lines]
    counting_lines = tuple(ScoreLine(line.item, len(line.inner)) for line in outer_lines if line.inner)
    return Score((ClassScore(0, len(outer_lines), counting_lines),))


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
