"""The bound decomposition tree: uncertain cubes are split until their bounds settle them."""

import heapq
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens.extractors.bdt.bounds import Bound, bound
from rulelens.extractors.bdt.cubes import Cube, InputSpace
from rulelens.induction.literals import meets
from rulelens.induction.pool import Pool
from rulelens.induction.splits import column
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.induction.tree import Node, Split, descendants
from rulelens.networks.mlp import MLP
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Leaf


@dataclass
class Decomposition:
    """Extends a tree, whose nodes are cubes, until the bounds settle each leaf.

    Parameters
    ----------
    mlp : the network to bound
    space : the inputs that the root covers
    pool : the tree's rows, labelled by ``mlp``
    delta : a cube is closed, as an estimate, once no other class can lead by this much anywhere in it
    proof_margin : the lead that proves a cube; by default none is marked proven
    placer : keeps new thresholds off the data's values, since they cannot be moved once a cube is proven

    Attributes
    ----------
    cube_count : how many cubes were bounded
    """

    mlp: MLP
    space: InputSpace
    pool: Pool
    delta: float
    proof_margin: float | None = None
    placer: ThresholdPlacer | None = None
    cube_count: int = field(default=0, init=False)

    def run(self, root: Node, max_cubes: int, deadline: Deadline) -> bool:
        """Extend the tree in place, taking the cubes with most rows first. Return whether none is left open."""
        open_cubes: list[tuple[float, int, Node]] = []
        tie_breaker = count()

        def add_open(node: Node) -> None:
            heapq.heappush(open_cubes, (-node.reach, next(tie_breaker), node))

        for node in descendants(root):
            if node.children is None:
                add_open(node)
        while open_cubes and self.cube_count < max_cubes and not deadline.passed:
            _, _, node = heapq.heappop(open_cubes)
            self._close_or_split(node)
            for child in node.children or ():
                add_open(child)
        _merge_equal_leaves(root)
        return not open_cubes

    def _close_or_split(self, node: Node) -> None:
        self.cube_count += 1
        cube = self.space.cube(node.path)
        if self.space.is_empty(cube):  # A stored network may be given rows beyond its own ranges.
            return
        bounds = bound(self.mlp, self.space, cube)
        if self._is_proven(node, bounds):
            node.leaf = Leaf(bounds.label, proven=True)
            return
        if self._is_close_enough(bounds):
            node.leaf = Leaf(bounds.label)
            return

        if not len(node.rows):
            node.leaf = Leaf(bounds.label)
        # If the features together move the bound by less than the margin, no part of the cube could be proven either.
        if bounds.slack_by_feature.sum() > (self.proof_margin or 0.0):
            self._split(node, cube, bounds)

    def _is_proven(self, node: Node, bounds: Bound) -> bool:
        if self.proof_margin is None:
            return False
        all_rows_agree = node.counts[bounds.label] == len(node.rows)
        return bounds.lead > self.proof_margin and all_rows_agree

    def _is_close_enough(self, bounds: Bound) -> bool:
        accepts_estimates = self.proof_margin is None or self.delta > 0
        return accepts_estimates and bounds.lead > -self.delta

    def _split(self, node: Node, cube: Cube, bounds: Bound) -> None:
        feature = int(bounds.slack_by_feature.argmax())
        values = column(self.pool.view, node.rows, feature)
        test = self.space.splitting_test(cube, feature, bounds.input_weights, values)
        if self.placer is not None:
            test = self.placer.place(test, *self.space.value_range(cube, feature))
        node.split = Split(test, 0.0, meets(Literal(test), values))
        node.children = self._subcube(node, True, bounds.label), self._subcube(node, False, bounds.label)

    def _subcube(self, parent: Node, outcome: bool, parent_label: int) -> Node:
        assert parent.split is not None
        rows = parent.rows[parent.split.mask == outcome]
        counts = np.bincount(self.pool.labels[rows], minlength=self.pool.class_count)
        # Each side gets half a row more. A part without rows needs some priority, as the whole is proven only with it.
        reach = parent.reach * (len(rows) + 0.5) / (len(parent.rows) + 1)
        path = (*parent.path, Literal(parent.split.condition, outcome))
        leaf = None if len(rows) else Leaf(parent_label)
        return Node(rows, counts, path, reach, leaf=leaf)


def _merge_equal_leaves(root: Node) -> None:
    """Undo, from the bottom up, each split whose two sides were settled alike."""
    for node in reversed(descendants(root)):
        if node.children is None:
            continue
        true_side, false_side = node.children
        are_leaves = true_side.children is None and false_side.children is None
        if are_leaves and true_side.leaf is not None and true_side.leaf == false_side.leaf:
            node.leaf = true_side.leaf
            node.children = None
