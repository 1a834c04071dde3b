"""The tree grower that all methods share. It grows best first, and a method plugs in its own choices."""

import heapq
import itertools
from collections.abc import Callable

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.induction.lengths import tightest
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node, ParentHistogram, Split
from rulelens.rules.conditions import Literal

# The sides of a split, as indices. They equal the test's outcome as a number.
_FALSE = 0
_TRUE = 1


def by_gain(node: Node, split: Split) -> float:
    """Rank a node by its split's gain on the real data, however many queries it holds."""
    return node.reach * split.gain / node.weight


def size_to_grow(budget: int | None, factor: int) -> int | None:
    """Return the size limit for a tree that grows ``factor`` times too large, to be pruned to the budget."""
    return None if budget is None else factor * budget


def root_of(pool: Pool, rows: Array | None = None) -> Node:
    """Return a root node with these ascending rows of the pool, by default all."""
    if rows is None:
        rows = np.arange(len(pool))
    return Node(rows, pool.class_counts(rows))


def grow(
    pool: Pool,
    search: Callable[[Node], Split | None],
    *,
    max_leaves: int | None = None,
    max_depth: int | None = None,
    max_length: int | None = None,
    max_test_length: int | None = None,
    deadline: Deadline | None = None,
    top_up: Callable[[Node], Array] | None = None,
    priority: Callable[[Node, Split], float] = by_gain,
    stop: Callable[[Node], bool] | None = None,
    rows: Array | None = None,
) -> Node:
    """Grow a tree by splitting the leaf of the highest priority, again and again.

    Parameters
    ----------
    pool : Pool
        The labelled rows.
    search : callable
        Returns a node's best split, which must leave rows on both sides, or None to keep the node a leaf.
    max_leaves, max_depth : int, optional
        Limits on the tree's size.
    max_length, max_test_length : int, optional
        Limits on the length of all tests together, and of each one. ``search`` finds the room that they leave in
        `Node.max_test_length`, and is asked again if other splits use that up. A longer split is passed over.
    deadline : Deadline, optional
        When to stop growing. A split that was already found for the root is still made.
    top_up : callable, optional
        Adds queries inside a new node to the pool, and returns their indices.
    priority : callable, default `by_gain`
        Ranks a node with its split. Of equal nodes, the oldest is split first.
    stop : callable, optional
        Returns whether a node stays a leaf, before its split is sought. A node whose rows all get the same answer
        from the network always does.
    rows : ndarray, optional
        The ascending indices of the pool's rows to grow on, by default all.

    Returns
    -------
    Node
        The root.
    """
    time_limit = deadline or Deadline()
    queue: list[tuple[float, int, Node]] = []
    arrival = itertools.count()
    leaf_count = 1
    length_left = max_length

    def is_full() -> bool:
        return leaf_count == max_leaves or length_left == 0

    def fits(split: Split) -> bool:
        room = tightest(length_left, max_test_length)
        return room is None or split.length <= room

    def find_split(node: Node) -> Split | None:
        node.max_test_length = tightest(length_left, max_test_length)
        split = search(node)
        return split if split is not None and fits(split) else None

    def may_split(node: Node) -> bool:
        if is_full() or len(node.path) == max_depth:
            return False
        if pool.is_pure(node):
            return False
        return stop is None or not stop(node)

    def add_leaf(node: Node) -> None:
        if not time_limit.passed:
            if top_up is not None:
                _add_queries(pool, node, top_up(node))
            if may_split(node):
                node.split = find_split(node)
        enqueue(node)

    def enqueue(node: Node) -> None:
        if node.split is None:
            node.histogram = None
            node.parent_histogram = None
        else:
            heapq.heappush(queue, (-priority(node, node.split), next(arrival), node))

    root = root_of(pool, rows)
    add_leaf(root)
    while queue and not is_full():
        if time_limit.passed and leaf_count > 1:
            break
        _, _, node = heapq.heappop(queue)
        assert node.split is not None
        if not fits(node.split):
            node.split = find_split(node)
            enqueue(node)
            continue

        leaf_count += 1
        if length_left is not None:
            length_left -= node.split.length
        for child in _make_split(pool, node):
            add_leaf(child)
    return root


def _add_queries(pool: Pool, node: Node, queries: Array) -> None:
    if len(queries):
        node.rows = np.concatenate([node.rows, queries])
        node.counts = node.counts + pool.class_counts(queries)


def _make_split(pool: Pool, node: Node) -> tuple[Node, Node]:
    """Give a node the two children of its split, and return them."""
    assert node.split is not None
    true_rows, false_rows, counts = _partition(node.rows, node.split.mask, pool.labels, pool.weights, pool.class_count)
    side_weights = counts.sum(axis=1).tolist()
    reach_per_row = node.reach / sum(side_weights)
    true_path = (*node.path, Literal(node.split.condition, True))
    false_path = (*node.path, Literal(node.split.condition, False))
    true_child = Node(true_rows, counts[_TRUE], true_path, reach_per_row * side_weights[_TRUE])
    false_child = Node(false_rows, counts[_FALSE], false_path, reach_per_row * side_weights[_FALSE])
    node.children = (true_child, false_child)
    # For a number, the error is the impurity itself.
    error_saved = node.split.gain if pool.gives_number else _errors_saved(counts)
    node.saving = reach_per_row * error_saved

    if node.histogram is not None:
        if len(true_rows) < len(false_rows):
            false_child.parent_histogram = ParentHistogram(node.histogram, true_rows, len(false_rows))
        else:
            true_child.parent_histogram = ParentHistogram(node.histogram, false_rows, len(true_rows))
        node.histogram = None
    return node.children


@kernel
def _partition(rows: Array, mask: Array, labels: Array, weights: Array, class_count: int) -> tuple[Array, Array, Array]:
    """Return the rows of the true side, those of the false side, and the counts by side and class."""
    sides = np.empty((2, len(rows)), np.intp)
    sizes = np.zeros(2, np.intp)
    counts = np.zeros((2, class_count))
    for index, row in enumerate(rows):
        side = np.intp(mask[index])
        sides[side, sizes[side]] = row
        sizes[side] += 1
        counts[side, labels[row]] += weights[row]
    true_rows = sides[_TRUE, : sizes[_TRUE]].copy()
    false_rows = sides[_FALSE, : sizes[_FALSE]].copy()
    return true_rows, false_rows, counts


@kernel
def _errors_saved(counts: Array) -> float:
    """Return how many more rows get their label from two leaves than from one, given counts by side and class."""
    true_majority = 0.0
    false_majority = 0.0
    joint_majority = 0.0
    for label in range(counts.shape[1]):
        true_majority = max(true_majority, counts[_TRUE, label])
        false_majority = max(false_majority, counts[_FALSE, label])
        joint_majority = max(joint_majority, counts[_TRUE, label] + counts[_FALSE, label])
    return true_majority + false_majority - joint_majority
