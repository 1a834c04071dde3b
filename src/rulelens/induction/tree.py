"""A tree while it grows: its nodes, its pruning to a size, and its graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.rules.conditions import Condition, Literal
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Shape


class Split(NamedTuple):
    """A test, its gain in units of rows, and its outcome on each of the node's rows."""

    condition: Condition
    gain: float
    mask: Array


@dataclass(eq=False, slots=True)
class Node:
    """A region of the input space, with the pool's rows that lie in it."""

    rows: Array
    """Ascending, so the real rows come before the queries."""
    counts: Array
    """The rows of each class."""
    path: tuple[Literal, ...] = ()
    reach: float = 1.0
    """The estimated share of all data that arrives here."""
    split: Split | None = None
    children: tuple[Node, Node] | None = None
    """The true side and the false side; None makes the node a leaf."""
    saving: float = 0.0
    """The share of all data on which the split alone mends the label."""
    cache: Any = None
    """What the split search keeps of this node."""
    inheritance: tuple[Any, Array, int] | None = None
    """For the larger child: its parent's cache, its sibling's rows, and how many rows it took from the parent."""
    leaf: Leaf | None = None
    """The node's outcome as a leaf, where something other than its rows settles that."""

    @property
    def label(self) -> int:
        """The most frequent class."""
        return int(self.counts.argmax())

    @property
    def errors(self) -> int:
        """The rows of any other class."""
        return len(self.rows) - int(self.counts.max())


def descendants(root: Node) -> list[Node]:
    """Return the tree's nodes, parents before their children."""
    nodes = [root]
    for node in nodes:
        nodes += node.children or ()
    return nodes


@kernel
def _best_shares(first: Array, second: Array, saving: float, max_leaves: int) -> tuple[Array, Array]:
    """Return the most that a split saves with 1, 2, ... leaves, and how many of them its true side then has."""
    size = min(len(first) + len(second), max_leaves)
    saved, true_leaves = np.full(size, -np.inf), np.ones(size, np.int64)
    saved[0] = 0.0
    for one in range(len(first)):
        for other in range(min(len(second), size - one - 1)):
            together, place = first[one] + second[other] + saving, one + other + 1
            if together > saved[place]:
                saved[place], true_leaves[place] = together, one + 1
    return saved, true_leaves


def prune_to(root: Node, max_leaves: int) -> None:
    """Keep the subtree of at most ``max_leaves`` leaves that saves the most errors, and of those the smallest."""
    nodes = descendants(root)
    saved: dict[Node, Array] = {}  # The most that a subtree saves with 1, 2, ... leaves.
    true_leaves: dict[Node, Array] = {}
    for node in reversed(nodes):
        if node.children is None:
            saved[node] = np.zeros(1)
            continue
        first, second = (saved.pop(child) for child in node.children)
        saved[node], true_leaves[node] = _best_shares(first, second, float(node.saving), min(max_leaves, len(nodes)))
    allowed = {root: int(np.argmax(saved[root] >= saved[root].max() - 1e-12)) + 1}
    for node in nodes:
        if node.children is not None and allowed.get(node, 1) > 1:
            share = int(true_leaves[node][allowed[node] - 1])
            allowed |= {node.children[0]: share, node.children[1]: allowed[node] - share}
        else:
            node.children = None


def to_graph(root: Node, shape: Shape = "tree") -> Graph:
    """Return the tree's rules, without splits whose leaves all agree; as a ``dag``, with equal subtrees merged."""
    builder, handles = GraphBuilder(), dict[Node, int]()
    for node in reversed(descendants(root)):
        if node.children is None or node.split is None:
            handles[node] = builder.leaf(node.leaf.label, node.leaf.proven) if node.leaf else builder.leaf(node.label)
        else:
            handles[node] = builder.branch(node.split.condition, *(handles[child] for child in node.children))
    return builder.dag(handles[root]) if shape == "dag" else builder.tree(handles[root])
