"""A decision tree whose tests are hyperplanes, grown on the rows' projections onto them."""

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.decimals import shortest_between
from rulelens._core.matrix import Array
from rulelens.extractors.hypinv.inputs import StandardisedInputs
from rulelens.extractors.hypinv.planes import Plane
from rulelens.induction.binning import fit_bins
from rulelens.induction.grower import grow, root_of
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import Node, descendants, prune_to, to_graph
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Condition, InSet, Sum, Threshold, WeightedSum, above, mentions
from rulelens.rules.graph import Graph
from rulelens.schema import Feature, Schema

_BINS_PER_PLANE = 255
_OVERGROWTH = 2  # Leaves grown for each that is kept.

# Projections are rounded to this many steps, so that no test parts rows that differ only by the order of addition.
_PROJECTION_STEPS = 1e8
_SMALLEST_SCALE = 1e-290  # Dividing the steps by less could overflow.

# A test must correct more than the odd row that rounded weights put on the wrong side. On a small table, where one row
# counts for much, the cost is capped at a share of the rows.
_TEST_COST_IN_ROWS = 1.5
_MAX_TEST_COST = 0.001

# A threshold keeps this share of the gap from the rows on either side, so that any arithmetic gives the same outcome.
_GAP_MARGIN = 1 / 16
# How far a threshold may leave the plane's own offset to get fewer digits, in standard deviations of the projection.
_OFFSET_LEEWAY = 1e-3


class PlaneTree:
    """An entropy tree over hyperplanes.

    Parameters
    ----------
    inputs : the rows to fit, with the network's labels
    planes : the hyperplanes that it may test
    shift : whether a test may use any parallel of a plane
    max_leaves, max_depth, deadline : limits on the growth
    term_cost : the share of the rows that a test must correct for each of its terms, if ``max_leaves`` is given

    Attributes
    ----------
    fidelity : the share of the rows that get the network's label
    leaf_count : the number of leaves
    length : the terms of all its tests together
    used_planes : the planes that some node tests
    """

    def __init__(
        self,
        inputs: StandardisedInputs,
        planes: list[Plane],
        shift: bool,
        max_leaves: int | None,
        max_depth: int | None,
        deadline: Deadline,
        term_cost: float = 0.0,
    ) -> None:
        self._inputs = inputs
        self._planes = planes
        pool = _projection_pool(inputs.problem, planes, shift)
        plane_costs = [term_cost * len(plane.columns) for plane in planes]
        self._root = _grow_and_prune(pool, plane_costs, max_leaves, max_depth, deadline) if planes else root_of(pool)

        self._leaves = []
        self._plane_index: dict[Node, int] = {}
        for node in descendants(self._root):
            if node.children is None:
                self._leaves.append(node)
            elif node.split is not None:
                self._plane_index[node] = mentions(node.split.condition)[0]
        self._used_indices = sorted(set(self._plane_index.values()))

        self.fidelity = 1 - sum(leaf.errors for leaf in self._leaves) / len(pool)
        self.leaf_count = len(self._leaves)
        self.length = sum(len(planes[index].columns) for index in self._plane_index.values())
        self.used_planes = [planes[index] for index in self._used_indices]

    def fidelity_with(self, replacements: list[Plane]) -> float:
        """Return the fidelity that this tree would have with other planes in place of its `used_planes`."""
        labels = self._inputs.problem.labels
        replacement_of = dict(zip(self._used_indices, replacements, strict=True))
        correct_count = 0
        pending = [(self._root, self._root.rows)]
        while pending:
            node, rows = pending.pop()
            if node.children is None:
                correct_count += int((labels[rows] == node.label).sum())
                continue
            plane = replacement_of[self._plane_index[node]]
            is_above = plane.projection[rows] > np.mean(self._gap(node))
            true_side, false_side = node.children
            pending.append((true_side, rows[is_above]))
            pending.append((false_side, rows[~is_above]))
        return correct_count / len(labels)

    def errors_by_leaf(self) -> list[Array]:
        """Return the misclassified rows of each leaf that has any."""
        labels = self._inputs.problem.labels
        return [leaf.rows[labels[leaf.rows] != leaf.label] for leaf in self._leaves if leaf.errors]

    def graph(self) -> Graph:
        """Return the tree's rules, over the problem's own features."""
        sums = {}
        for index, plane in zip(self._used_indices, self.used_planes, strict=True):
            sums[index] = self._inputs.design.sum(plane.columns, plane.weights)
        for node, index in self._plane_index.items():
            assert node.split is not None
            condition = self._condition(sums[index], self._threshold(node))
            node.split = node.split._replace(condition=condition)
        return to_graph(self._root)

    def _gap(self, node: Node) -> tuple[float, float]:
        """Return the highest projection on the node's false side, and the lowest on its true side."""
        assert node.children is not None
        true_side, false_side = node.children
        projection = self._planes[self._plane_index[node]].projection
        return projection[false_side.rows].max(), projection[true_side.rows].min()

    def _threshold(self, node: Node) -> float:
        """Return a short number that parts the node's rows as its split does, near the plane's own offset if it can."""
        plane = self._planes[self._plane_index[node]]
        low, high = self._gap(node)
        margin = (high - low) * _GAP_MARGIN
        low += margin
        high -= margin
        if low < plane.offset < high:
            leeway = _OFFSET_LEEWAY * plane.projection.std()
            low = max(low, plane.offset - leeway)
            high = min(high, plane.offset + leeway)
        # Projections are centred, and the rule's sum is not.
        mean_sum = self._inputs.mean[plane.columns] @ plane.weights
        return shortest_between(low + mean_sum, high + mean_sum)

    def _condition(self, total: Sum, threshold: float) -> Condition:
        """Return ``total > threshold``, as a plain test where the sum has a single term."""
        if total.weights != (1.0,):
            return WeightedSum(total, threshold)
        (term,) = total.inputs
        if isinstance(term, Threshold | InSet):
            return term
        return above(self._inputs.problem.schema, term, threshold)


def _projection_pool(problem: Problem, planes: list[Plane], shift: bool) -> Pool:
    """Return the rows with a column for each plane: their projection, or without ``shift`` only their side."""
    columns = np.empty((len(problem), len(planes)))
    for index, plane in enumerate(planes):
        columns[:, index] = plane.projection if shift else plane.projection > plane.offset
    if shift:
        columns *= _PROJECTION_STEPS / np.maximum(columns.max(axis=0), _SMALLEST_SCALE)
        np.rint(columns, out=columns)
    features = tuple(Feature(str(index)) for index in range(len(planes)))
    return Pool(columns, Schema(features), problem.labels, len(problem.classes))


def _grow_and_prune(
    pool: Pool, plane_costs: list[float], max_leaves: int | None, max_depth: int | None, deadline: Deadline
) -> Node:
    pool.bins = fit_bins(pool.matrix, pool.schema, _BINS_PER_PLANE)
    search = FeatureSearch(pool, "entropy")
    if max_leaves is None:
        return grow(pool, search, max_depth=max_depth, deadline=deadline)

    root = grow(pool, search, max_leaves=_OVERGROWTH * max_leaves, max_depth=max_depth, deadline=deadline)
    test_cost = min(_TEST_COST_IN_ROWS / len(pool), _MAX_TEST_COST)
    for node in descendants(root):
        if node.split is not None:
            (plane_index,) = mentions(node.split.condition)
            node.saving -= max(test_cost, plane_costs[plane_index])
    prune_to(root, max_leaves)
    return root
