"""The bound decomposition tree: uncertain cubes are halved until their bounds settle them."""

import heapq
from dataclasses import dataclass
from itertools import count

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens.extractors.bdt.bounds import bound
from rulelens.extractors.bdt.cubes import Space
from rulelens.induction.literals import meets
from rulelens.induction.pool import Pool
from rulelens.induction.splits import column
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.induction.tree import Node, Split, descendants, prune_to
from rulelens.networks.mlp import MLP
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Leaf
from rulelens.rules.region import Region

_PROOF_WORTH = 0.05  # Under a budget, a proof for twenty rows is worth one row with the wrong class.
_RULE_COST = _PROOF_WORTH  # A further rule must prove more than one row.


@dataclass
class Decomposition:
    """Settles the leaves of a tree over a pool, whose labels are the answers of ``mlp``.

    Parameters
    ----------
    delta : a cube is closed, as an estimate, once no other class can lead by this much anywhere in it
    proof_margin : the lead that proves a cube; by default none is marked proven
    placer : keeps new thresholds off the data's values, since they cannot be moved once a cube is proven

    Attributes
    ----------
    cubes : how many were bounded
    """

    mlp: MLP
    space: Space
    pool: Pool
    delta: float
    proof_margin: float | None = None
    placer: ThresholdPlacer | None = None
    cubes: int = 0

    def run(self, root: Node, max_cubes: int, deadline: Deadline) -> bool:
        """Extend the tree, where most rows lie first, and return whether every cube was closed."""
        serial = count()
        queue = [(-node.reach, next(serial), node) for node in descendants(root) if node.children is None]
        heapq.heapify(queue)
        while queue and self.cubes < max_cubes and not deadline.passed:
            for child in self._examine(heapq.heappop(queue)[2]):
                heapq.heappush(queue, (-child.reach, next(serial), child))
        for node in reversed(descendants(root)):
            if node.children and node.children[0].leaf and all(_is(c, node.children[0].leaf) for c in node.children):
                node.leaf, node.children = node.children[0].leaf, None
        return not queue

    def _examine(self, node: Node) -> tuple[Node, ...]:
        """Close a cube, or return its two subcubes."""
        self.cubes += 1
        cube = self.space.cube(node.path)
        if self.space.is_empty(cube):  # A stored network may be given rows beyond its own ranges.
            return ()
        label, lead, form, blame = bound(self.mlp, self.space, cube)
        margin, agreed = self.proof_margin, node.counts[label] == len(node.rows)
        if margin is not None and lead > margin and agreed:
            node.leaf = Leaf(label, proven=True)
            return ()
        closed = lead > -self.delta and (margin is None or self.delta > 0)
        if closed or not len(node.rows):
            node.leaf = Leaf(label)
        if closed or not blame.sum() > (margin or 0.0):  # No part of so flat a cube could be proven either.
            return ()
        feature = int(blame.argmax())
        values = column(self.pool.cells, node.rows, feature)
        test = self.space.halve(cube, feature, form, values)
        if self.placer is not None:
            test = self.placer.place(test, *self.space.span(cube, feature))
        node.split = Split(test, 0.0, meets(Literal(test), values))
        node.children = self._subcube(node, True, label), self._subcube(node, False, label)
        return node.children

    def _subcube(self, node: Node, holds: bool, label: int) -> Node:
        assert node.split is not None
        rows = node.rows[node.split.mask == holds]
        counts = np.bincount(self.pool.labels[rows], minlength=self.pool.class_count)
        # A part without rows keeps some weight, because the whole is proven only with it.
        reach = node.reach * (len(rows) + 0.5) / (len(node.rows) + 1)
        path = (*node.path, Literal(node.split.condition, holds))
        return Node(rows, counts, path, reach, leaf=None if len(rows) else Leaf(label))


def _is(node: Node, leaf: Leaf) -> bool:
    return node.children is None and node.leaf == leaf


def cut_depth(root: Node, max_conditions: int) -> None:
    """Undo the splits that give a rule too many conditions."""
    nodes = [root]
    for node in nodes:
        if any(len(Region(child.path).literals) > max_conditions for child in node.children or ()):
            node.children = None
        nodes += node.children or ()


def keep_best(root: Node, max_rules: int) -> None:
    """Keep the subtree that gives the most rows their class, and proves it for the most."""

    def worth(node: Node) -> float:
        leaf = node.leaf or Leaf(node.label)
        return node.counts[leaf.label] * (1 + _PROOF_WORTH * leaf.proven)

    for node in reversed(descendants(root)):
        if node.children and not len(node.rows):
            node.children = None
        if node.children:
            node.saving = (sum(map(worth, node.children)) - worth(node) - _RULE_COST) / len(root.rows)
    prune_to(root, max_rules)
