"""A tree while it grows: its nodes, its pruning to a size, and its conversion to a graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.induction.histograms import Histogram
from rulelens.rules.conditions import Condition, Literal
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Shape

# Savings that differ by less than this are equal but for rounding.
_SAVING_TOLERANCE = 1e-12


class Split(NamedTuple):
    """A test that divides a node's rows.

    Attributes
    ----------
    condition : Condition
        The test.
    gain : float
        The fall in impurity times the node's rows.
    mask : ndarray
        The test's outcome on each of the node's rows.
    """

    condition: Condition
    gain: float
    mask: Array


class ParentHistogram(NamedTuple):
    """What the larger child of a split needs to get its histogram by subtraction.

    Attributes
    ----------
    histogram : Histogram
        The parent's histogram, which the child may change.
    sibling_rows : ndarray
        The rows to take out of it.
    inherited_count : int
        How many rows the child got from its parent. Any later rows are queries, and must be added.
    """

    histogram: Histogram
    sibling_rows: Array
    inherited_count: int


@dataclass(eq=False, slots=True)
class Node:
    """A region of the input space, with the pool's rows that lie in it.

    Attributes
    ----------
    rows : ndarray
        Indices into the pool. They ascend, so the real rows come before the queries.
    counts : ndarray of shape (classes,)
        The number of rows of each class.
    path : tuple of Literal
        The tests that lead here from the root, each with its outcome.
    reach : float
        The estimated share of all data that arrives here.
    split : Split or None
        The best split that was found, whether or not it was made.
    children : (Node, Node) or None
        The true side and the false side of the split. A node without children is a leaf.
    saving : float
        The share of all data that the split alone takes from a wrong label to the right one. `prune_to` maximises its
        sum, and a method may set it to a measure of its own.
    histogram : Histogram or None
        The node's histogram, while the split search keeps it for the larger child.
    parent_histogram : ParentHistogram or None
        The parent's histogram, until the split search has turned it into this node's.
    leaf : Leaf or None
        The node's outcome as a leaf, if that is not simply the most frequent class of its rows.
    """

    rows: Array
    counts: Array
    path: tuple[Literal, ...] = ()
    reach: float = 1.0
    split: Split | None = None
    children: tuple[Node, Node] | None = None
    saving: float = 0.0
    histogram: Histogram | None = None
    parent_histogram: ParentHistogram | None = None
    leaf: Leaf | None = None

    @property
    def label(self) -> int:
        """The most frequent class."""
        return int(self.counts.argmax())

    @property
    def errors(self) -> int:
        """The number of rows of any other class."""
        return len(self.rows) - int(self.counts.max())


def descendants(root: Node) -> list[Node]:
    """Return all nodes of a tree breadth first, so that parents come before their children."""
    nodes = [root]
    # The loop also visits the nodes that it appends.
    for node in nodes:
        if node.children is not None:
            nodes.extend(node.children)
    return nodes


def prune_to(root: Node, max_leaves: int) -> None:
    """Prune a tree in place to its best subtree of at most ``max_leaves`` leaves.

    The best subtree has the highest sum of `Node.saving`, and among equals the fewest leaves. Dynamic programming
    finds it exactly.
    """
    nodes = descendants(root)
    max_leaves = min(max_leaves, len(nodes))

    # From the leaves up: the most that each subtree saves with 1, 2, ... leaves, and how many go to its true side.
    savings: dict[Node, Array] = {}
    true_leaf_counts: dict[Node, Array] = {}
    for node in reversed(nodes):
        if node.children is None:
            savings[node] = np.zeros(1)
            continue
        true_child, false_child = node.children
        savings[node], true_leaf_counts[node] = _share_leaves(
            savings.pop(true_child), savings.pop(false_child), float(node.saving), max_leaves
        )

    # From the root down: hand each node its number of leaves.
    is_best_size = savings[root] >= savings[root].max() - _SAVING_TOLERANCE
    leaf_counts = {root: int(np.argmax(is_best_size)) + 1}
    for node in nodes:
        leaf_count = leaf_counts.get(node, 1)
        if node.children is None or leaf_count == 1:
            node.children = None
            continue
        true_child, false_child = node.children
        leaf_counts[true_child] = int(true_leaf_counts[node][leaf_count - 1])
        leaf_counts[false_child] = leaf_count - leaf_counts[true_child]


@kernel
def _share_leaves(true_savings: Array, false_savings: Array, own_saving: float, max_leaves: int) -> tuple[Array, Array]:
    """Return the most that a split saves with 1, 2, ... leaves, and how many of them its true side then has."""
    most_leaves = min(len(true_savings) + len(false_savings), max_leaves)
    savings = np.full(most_leaves, -np.inf)
    true_leaf_counts = np.ones(most_leaves, np.int64)
    savings[0] = 0.0
    # In all these arrays, index i stands for i + 1 leaves.
    for true_index in range(len(true_savings)):
        for false_index in range(min(len(false_savings), most_leaves - true_index - 1)):
            index = true_index + false_index + 1
            saving = true_savings[true_index] + false_savings[false_index] + own_saving
            if saving > savings[index]:
                savings[index] = saving
                true_leaf_counts[index] = true_index + 1
    return savings, true_leaf_counts


def to_graph(root: Node, shape: Shape = "tree") -> Graph:
    """Return a tree's rules, without the splits whose leaves all agree.

    With the shape ``"dag"``, equal subtrees are merged too.
    """
    builder = GraphBuilder()
    handles: dict[Node, int] = {}
    for node in reversed(descendants(root)):
        if node.children is not None and node.split is not None:
            true_child, false_child = node.children
            handles[node] = builder.branch(node.split.condition, handles[true_child], handles[false_child])
        elif node.leaf is not None:
            handles[node] = builder.leaf(node.leaf.label, node.leaf.proven)
        else:
            handles[node] = builder.leaf(node.label)
    if shape == "dag":
        return builder.dag(handles[root])
    return builder.tree(handles[root])
