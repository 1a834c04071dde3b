"""A tree while it grows: its nodes, its pruning to a size, and its conversion to a graph."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.induction.histograms import Histogram
from rulelens.rules.conditions import Condition, Literal
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Shape
from rulelens.rules.size import condition_length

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

    @property
    def length(self) -> int:
        """What the test adds to the length of the rules."""
        return condition_length(self.condition)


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
        The number of rows of each class, by their weights.
    path : tuple of Literal
        The tests that lead here from the root, each with its outcome.
    reach : float
        The estimated share of all data that arrives here.
    max_test_length : int or None
        The longest test for which the budget has room. A split search should keep to it.
    split : Split or None
        The best split that was found, whether or not it was made.
    children : (Node, Node) or None
        The true side and the false side of the split. A node without children is a leaf.
    saving : float
        The share of all data that the split alone takes from a wrong label to the right one or, for a number, the share
        of the variance that it explains. `prune_to` maximises its sum, and a method may set it to a measure of its own.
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
    max_test_length: int | None = None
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
    def weight(self) -> float:
        """The number of rows, by their weights."""
        return float(self.counts.sum())

    @property
    def errors(self) -> float:
        """The number of rows of any class but the `label`, by their weights."""
        return self.weight - float(self.counts.max())


def descendants(root: Node) -> list[Node]:
    """Return all nodes of a tree breadth first, so that parents come before their children."""
    nodes = [root]
    # The loop also visits the nodes that it appends.
    for node in nodes:
        if node.children is not None:
            nodes.extend(node.children)
    return nodes


def prune_to(root: Node, max_leaves: int | None, max_length: int | None = None) -> None:
    """Prune a tree in place to its best subtree of at most ``max_leaves`` leaves and the length ``max_length``.

    The best subtree has the highest sum of `Node.saving`, and among equals it is the smallest. Dynamic programming
    finds it exactly for one limit. With both, the best subtree of that length is then pruned to the leaves.
    """
    if max_length is not None:
        _prune_to_cost(root, max_length, lambda split: split.length)
    if max_leaves is not None:
        _prune_to_cost(root, max_leaves - 1, lambda split: 1)


def _prune_to_cost(root: Node, max_cost: int, cost_of: Callable[[Split], int]) -> None:
    """Keep the subtree that saves most, of those whose splits together cost at most ``max_cost``."""
    nodes = descendants(root)
    own_costs = {node: cost_of(node.split) for node in nodes if node.children is not None and node.split is not None}
    max_cost = min(max_cost, sum(own_costs.values()))

    # From the leaves up: the most that each subtree saves at the cost 0, 1, ..., and what its true side then costs.
    savings: dict[Node, Array] = {}
    true_costs: dict[Node, Array] = {}
    for node in reversed(nodes):
        if node.children is None:
            savings[node] = np.zeros(1)
            continue
        true_child, false_child = node.children
        savings[node], true_costs[node] = _share_cost(
            savings.pop(true_child), savings.pop(false_child), float(node.saving), own_costs[node], max_cost
        )

    # From the root down: hand each node what it may spend.
    is_best_cost = savings[root] >= savings[root].max() - _SAVING_TOLERANCE
    costs = {root: int(np.argmax(is_best_cost))}
    for node in nodes:
        cost = costs.get(node, 0)
        if node.children is None or cost == 0:
            node.children = None
            continue
        true_child, false_child = node.children
        costs[true_child] = int(true_costs[node][cost])
        costs[false_child] = cost - own_costs[node] - costs[true_child]


@kernel
def _share_cost(
    true_savings: Array, false_savings: Array, own_saving: float, own_cost: int, max_cost: int
) -> tuple[Array, Array]:
    """Return the most that a subtree saves at the cost 0, 1, ..., and how much of that its true side then costs.

    The saving is minus infinity at a cost that no subtree has.
    """
    full_cost = own_cost + (len(true_savings) - 1) + (len(false_savings) - 1)
    highest_cost = min(full_cost, max_cost)
    savings = np.full(highest_cost + 1, -np.inf)
    true_costs = np.zeros(highest_cost + 1, np.int64)
    savings[0] = 0.0
    for true_cost in range(len(true_savings)):
        cost_left = highest_cost - own_cost - true_cost
        for false_cost in range(min(len(false_savings), cost_left + 1)):
            cost = own_cost + true_cost + false_cost
            saving = true_savings[true_cost] + false_savings[false_cost] + own_saving
            if saving > savings[cost]:
                savings[cost] = saving
                true_costs[cost] = true_cost
    return savings, true_costs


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
            handles[node] = builder.leaf(node.leaf.label, node.leaf.proven, node.leaf.formula)
        else:
            handles[node] = builder.leaf(node.label)
    if shape == "dag":
        return builder.dag(handles[root])
    return builder.tree(handles[root])
