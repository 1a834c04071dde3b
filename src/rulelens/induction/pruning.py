"""Cut a graph of one-feature tests down to the paths that a pool's rows need."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulelens._core import bitsets
from rulelens._core.bitsets import overlap
from rulelens._core.deadline import Deadline
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.induction.grower import grow, size_to_grow
from rulelens.induction.lengths import best_rules, length_limits
from rulelens.induction.literals import meets
from rulelens.induction.pool import Pool
from rulelens.induction.short_sets import longest_set
from rulelens.induction.splits import column
from rulelens.induction.tree import Node, Split, prune_to, to_graph
from rulelens.rules.conditions import Condition, InSet, Literal, mentions
from rulelens.rules.graph import Branch, Graph

# This many paths are unfolded for each that is kept, which gives the pruning a choice.
_OVERGROWTH = 2
# Stands for the test and the children of a leaf.
_LEAF = -1


class ConditionRows(NamedTuple):
    """The rows that matter to one test of a graph, as masks over the pool.

    Attributes
    ----------
    arriving : ndarray
        The rows that come to the test on their way through the graph.
    decisive : ndarray
        The rows, arriving or not, that get their label from the test's outcome and would lose it with the other.
    """

    arriving: Array
    decisive: Array


class _GraphBits(NamedTuple):
    """A graph as arrays, with bit sets of a pool's rows. Parents come before their children.

    Attributes
    ----------
    test, if_true, if_false : ndarray of shape (nodes,)
        Each node's index in `Graph.conditions`, and its children. All three are `_LEAF` for a leaf.
    passing : ndarray of shape (tests, words)
        The rows on which each test holds.
    correct : ndarray of shape (nodes, words)
        The rows that would get their label if they started at the node.
    """

    test: Array
    if_true: Array
    if_false: Array
    passing: Array
    correct: Array


def prune(
    graph: Graph,
    pool: Pool,
    *,
    max_rules: int | None = None,
    max_conditions: int | None = None,
    max_length: int | None = None,
    tolerance: float = 0.0,
    deadline: Deadline | None = None,
) -> Graph:
    """Keep the paths of a graph that agree most with the pool's labels, within the limits.

    The graph is unfolded into a tree by sending the rows through it, so no path is unsatisfiable. Each path ends in
    the label of most of its rows.

    Parameters
    ----------
    graph : Graph
        Its tests must each be on one feature of the pool.
    pool : Pool
        The labelled rows.
    max_rules, max_conditions : int, optional
        The most paths, and the most tests on a path.
    max_length : int, optional
        The greatest length of all tests together. A set of categories may lose its rarer values.
    tolerance : float, default 0
        A test is skipped if sending all its ``n`` rows one way mislabels at most ``tolerance * sqrt(n)`` more of them.
    deadline : Deadline, optional
        When to stop unfolding.

    Returns
    -------
    Graph
        The kept paths, with equal subtrees merged.
    """
    deadline = deadline or Deadline()
    bits = _graph_bits(graph, pool)
    pruned = []
    for max_test_length in length_limits(max_length, longest_set(pool.schema), deadline):
        root = grow(
            pool,
            _Unfolding(graph, bits, pool, tolerance),
            max_leaves=size_to_grow(max_rules, _OVERGROWTH),
            max_depth=max_conditions,
            max_length=size_to_grow(max_length, _OVERGROWTH),
            max_test_length=max_test_length,
            deadline=deadline,
        )
        prune_to(root, max_rules, max_length)
        pruned.append(to_graph(root, "dag"))
    return best_rules(pruned, pool)


class _Unfolding:
    """A ``search`` for `grow` that splits each node by the next test of a graph that its rows need."""

    def __init__(self, graph: Graph, bits: _GraphBits, pool: Pool, tolerance: float) -> None:
        self._graph = graph
        self._bits = bits
        self._pool = pool
        self._tolerance = tolerance
        # The node of the graph that each row has come to.
        self._positions = np.zeros(len(pool), np.intp)
        # Where each node's rows stood at first, since the grower may ask again for a shorter test.
        self._starts: dict[Node, int] = {}

    def __call__(self, node: Node) -> Split | None:
        in_node = np.zeros(len(self._pool), bool)
        in_node[node.rows] = True
        allowed_loss = self._tolerance * math.sqrt(len(node.rows))
        start = self._starts.setdefault(node, self._positions[node.rows[0]])
        index = _skip_needless_tests(self._bits, start, bitsets.pack(in_node), node.counts.max(), allowed_loss)
        branch = self._graph.nodes[index]
        if not isinstance(branch, Branch):
            return None

        test = branch.condition
        passes = bitsets.unpack(self._bits.passing[self._bits.test[index]])[node.rows]
        if isinstance(test, InSet) and node.max_test_length is not None:
            values = column(self._pool.view, node.rows, test.feature)
            test, listed_outcome = _shortened_set(test.feature, values, passes, node.max_test_length)
            passes = meets(Literal(test), values)
            branch = Branch(test, branch.child(listed_outcome), branch.child(not listed_outcome))
        self._positions[node.rows] = np.where(passes, branch.if_true, branch.if_false)
        return Split(test, gain=node.errors, mask=passes)


def _shortened_set(feature: int, values: Array, outcomes: Array, max_values: int) -> tuple[InSet, bool]:
    """List the commonest values on one side of a category test, and return that set and the side's outcome.

    The rows with that side's other values then go the wrong way. So the side with fewer such rows is taken, and of
    equals the one with fewer values.
    """
    options = []
    for outcome in (True, False):
        # The missing values count as one, NaN.
        distinct, row_counts = np.unique(values[outcomes == outcome], return_counts=True)
        commonest = np.argsort(-row_counts, kind="stable")[:max_values]
        listed = np.sort(distinct[commonest])
        is_missing = np.isnan(listed)
        test = InSet(feature, tuple(listed[~is_missing].astype(int).tolist()), bool(is_missing.any()))
        misdirected_rows = row_counts.sum() - row_counts[commonest].sum()
        options.append(((misdirected_rows, len(listed)), test, outcome))
    _, test, outcome = min(options, key=lambda option: option[0])
    return test, outcome


def rows_by_condition(graph: Graph, pool: Pool) -> Iterator[tuple[Condition, ConditionRows]]:
    """Yield each distinct test of a graph with its rows. The tests at which most rows arrive come first."""
    all_rows = bitsets.pack(np.ones(len(pool), bool))
    arriving, decisive = _route_rows(_graph_bits(graph, pool), all_rows)
    for index in np.argsort(-bitsets.set_sizes(arriving), kind="stable"):
        arriving_mask = bitsets.unpack(arriving[index], len(pool))
        decisive_mask = bitsets.unpack(decisive[index], len(pool))
        yield graph.conditions[index], ConditionRows(arriving_mask, decisive_mask)


def _graph_bits(graph: Graph, pool: Pool) -> _GraphBits:
    tests = graph.conditions
    class_rows = bitsets.class_sets(pool.labels, pool.class_count)
    node_count = len(graph.nodes)
    word_count = class_rows.shape[1]
    bits = _GraphBits(
        test=np.full(node_count, _LEAF),
        if_true=np.full(node_count, _LEAF),
        if_false=np.full(node_count, _LEAF),
        passing=np.empty((len(tests), word_count), np.uint64),
        correct=np.empty((node_count, word_count), np.uint64),
    )

    test_indices = {test: index for index, test in enumerate(tests)}
    all_rows = np.arange(len(pool))
    # The tests are grouped by feature, so that each column is read once.
    for (feature,), feature_tests in itertools.groupby(sorted(tests, key=mentions), key=mentions):
        values = column(pool.view, all_rows, feature)
        for test in feature_tests:
            bits.passing[test_indices[test]] = bitsets.pack(meets(Literal(test), values))

    for index, node in enumerate(graph.nodes):
        if isinstance(node, Branch):
            bits.test[index] = test_indices[node.condition]
            bits.if_true[index] = node.if_true
            bits.if_false[index] = node.if_false
        else:
            bits.correct[index] = class_rows[node.label]
    _propagate_correct_rows(bits)
    return bits


@kernel
def _propagate_correct_rows(bits: _GraphBits) -> None:
    """Fill in the correct rows of the branches, given those of the leaves."""
    for node in range(len(bits.test) - 1, -1, -1):
        if bits.test[node] == _LEAF:
            continue
        passing = bits.passing[bits.test[node]]
        correct_if_true = bits.correct[bits.if_true[node]]
        correct_if_false = bits.correct[bits.if_false[node]]
        for word in range(len(passing)):
            bits.correct[node, word] = passing[word] & correct_if_true[word]
            bits.correct[node, word] |= ~passing[word] & correct_if_false[word]


@kernel
def _route_rows(bits: _GraphBits, all_rows: Array) -> tuple[Array, Array]:
    """Send the rows through the graph, and return each test's arriving rows and its decisive rows as bit sets."""
    at_node = np.zeros_like(bits.correct)
    arriving = np.zeros_like(bits.passing)
    decisive = np.zeros_like(bits.passing)
    for word in range(len(all_rows)):
        at_node[0, word] = all_rows[word]
    for node, test in enumerate(bits.test):
        if test == _LEAF:
            continue
        if_true = bits.if_true[node]
        if_false = bits.if_false[node]
        for word in range(len(all_rows)):
            here = at_node[node, word]
            arriving[test, word] |= here
            at_node[if_true, word] |= here & bits.passing[test, word]
            at_node[if_false, word] |= here & ~bits.passing[test, word]
            correct_on_one_side = bits.correct[if_true, word] ^ bits.correct[if_false, word]
            decisive[test, word] |= bits.correct[node, word] & correct_on_one_side
    return arriving, decisive


@kernel
def _skip_needless_tests(bits: _GraphBits, node: int, rows: Array, correct_as_leaf: int, allowed_loss: float) -> int:
    """Follow the graph from a node, and return the first node that is a leaf or whose test the rows need.

    ``rows`` is a bit set, and ``correct_as_leaf`` counts its largest class.
    """
    row_count = overlap(rows, rows)
    while bits.test[node] != _LEAF:
        if_true = bits.if_true[node]
        if_false = bits.if_false[node]
        passing_count = overlap(rows, bits.passing[bits.test[node]])
        if passing_count == row_count:
            node = if_true
            continue
        if passing_count == 0:
            node = if_false
            continue

        # Of two equally good sides, the later node wins.
        true_side = (overlap(rows, bits.correct[if_true]), if_true)
        false_side = (overlap(rows, bits.correct[if_false]), if_false)
        correct_if_skipped, better_side = true_side if true_side > false_side else false_side
        loss = overlap(rows, bits.correct[node]) - correct_if_skipped
        # A side that does no better than a leaf would end the path with nothing gained.
        if loss > allowed_loss or (loss > 0 and correct_if_skipped <= correct_as_leaf):
            break
        node = better_side
    return node
