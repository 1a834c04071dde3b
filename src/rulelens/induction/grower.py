"""The one tree grower: best first, with a pluggable split search, sampler, priority and stopping rule."""

import heapq
from collections.abc import Callable
from itertools import count

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node, Split
from rulelens.rules.conditions import Literal


def by_gain(node: Node, split: Split) -> float:
    """Rank a node by its split's gain on the real data, however many queries it holds."""
    return node.reach * split.gain / len(node.rows)


@kernel
def _divide(rows: Array, mask: Array, labels: Array, class_count: int) -> tuple[Array, Array, Array, int]:
    """Return the rows of the true and of the false side, their class counts, and the errors that this saves."""
    sides, sizes = np.empty((2, len(rows)), np.intp), np.zeros(2, np.intp)
    counts = np.zeros((2, class_count), np.intp)
    for index, row in enumerate(rows):
        side = 1 - mask[index]
        sides[side, sizes[side]] = row
        sizes[side] += 1
        counts[side, labels[row]] += 1
    first = second = together = 0
    for label in range(class_count):
        first, second = max(first, counts[0, label]), max(second, counts[1, label])
        together = max(together, counts[0, label] + counts[1, label])
    return sides[0, : sizes[0]].copy(), sides[1, : sizes[1]].copy(), counts, first + second - together


def root_of(pool: Pool, rows: Array | None = None) -> Node:
    """Return a node with these rows of the pool, or all."""
    rows = np.arange(len(pool)) if rows is None else rows
    return Node(rows, np.bincount(pool.labels[rows], minlength=pool.class_count))


def grow(
    pool: Pool,
    search: Callable[[Node], Split | None],
    *,
    max_leaves: int | None = None,
    max_depth: int | None = None,
    deadline: Deadline | None = None,
    top_up: Callable[[Node], Array] | None = None,
    priority: Callable[[Node, Split], float] = by_gain,
    stop: Callable[[Node], bool] | None = None,
    rows: Array | None = None,
) -> Node:
    """Grow a tree on the pool's ``rows`` (by default all), and return its root.

    Parameters
    ----------
    search : returns a node's best split, with rows on both sides, or None to make it a leaf
    top_up : adds queries inside a new node to the pool, and returns their indices
    priority : the node with the highest is split first, and of equals the oldest
    stop : makes a node a leaf before its split is sought; a node of one class always is
    """
    queue: list[tuple[float, int, Node]] = []
    serial, leaves = count(), 1

    def open_node(node: Node) -> None:
        late = deadline is not None and deadline.passed
        if top_up is not None and not late and len(added := top_up(node)):
            node.rows = np.concatenate([node.rows, added])
            node.counts = node.counts + np.bincount(pool.labels[added], minlength=pool.class_count)
        closed = late or leaves == max_leaves or len(node.path) == max_depth or np.count_nonzero(node.counts) < 2
        node.split = None if closed or (stop is not None and stop(node)) else search(node)
        if node.split is None:
            node.cache = node.inheritance = None
        else:
            heapq.heappush(queue, (-priority(node, node.split), next(serial), node))

    root = root_of(pool, rows)
    open_node(root)
    while queue and leaves != max_leaves and not (deadline is not None and deadline.passed and leaves > 1):
        node = heapq.heappop(queue)[2]
        assert node.split is not None
        true_rows, false_rows, counts, saved = _divide(node.rows, node.split.mask, pool.labels, pool.class_count)
        weight, test = node.reach / len(node.rows), node.split.condition
        true = Node(true_rows, counts[0], (*node.path, Literal(test, True)), weight * len(true_rows))
        false = Node(false_rows, counts[1], (*node.path, Literal(test, False)), weight * len(false_rows))
        if node.cache is not None:
            smaller, larger = (true, false) if len(true.rows) < len(false.rows) else (false, true)
            larger.inheritance, node.cache = (node.cache, smaller.rows, len(larger.rows)), None
        node.children, node.saving, leaves = (true, false), weight * saved, leaves + 1
        open_node(true)
        open_node(false)
    return root
