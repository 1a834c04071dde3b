"""A sum of trees as one graph that gives the same answers.

Trees of at most two levels are the lines of a score. Any others are multiplied out: each tree is hung below every leaf
of those before it, without the tests that the path has decided.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rulelens._core.matrix import Array
from rulelens.extractors.surrogate.inputs import Test
from rulelens.rules.conditions import Condition, Literal, Sum, WeightedSum
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, GraphBuilder, Leaf
from rulelens.rules.region import Region
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.rules.size import length

# Multiplying out is given up at this many nodes, which takes about a second and is far more than anyone reads.
MAX_NODES = 50_000
# A class must lead by more than any rounding error, before the remaining trees are ignored.
_SAFE_LEAD = 1e-9


class Fork(NamedTuple):
    """A tree's test, and the trees for the rows that meet it and for the others."""

    literal: Literal
    if_met: Any
    otherwise: Any


# A leaf holds points for each class, or the one number.
Tree: TypeAlias = Fork | Array


class Ramp(NamedTuple):
    """A weight times a feature's value, which is kept between two limits. It counts for the second of two classes."""

    feature: int
    weight: float
    low: float
    high: float
    above_low: Literal
    above_high: Literal


@dataclass(frozen=True, eq=False)
class TreeSum:
    """Trees and ramps whose points are added up. Of classes, the first with the highest total wins."""

    trees: list[Tree]
    ramps: Sequence[Ramp] = ()

    @property
    def is_one_tree(self) -> bool:
        """Whether there is nothing to add up."""
        return len(self.trees) == 1 and not self.ramps

    @cached_property
    def unit(self) -> Array:
        """The points for each unit that a ramp adds."""
        return np.eye(_leaves(self.trees[0]).shape[1])[-1]


def fork(tests: Sequence[Test], if_met: Tree, otherwise: Tree) -> Tree:
    """Return the tree that asks whether all the tests hold."""
    if any(test is False for test in tests):
        return otherwise
    tree = if_met
    for test in reversed(tests):
        if isinstance(test, Literal):
            tree = Fork(test, tree, otherwise)
    return tree


def graphs_of(total: TreeSum, labels: Sequence[int], numbers: Array | None) -> list[Graph]:
    """Return the graphs that can hold a sum, which may be none.

    Parameters
    ----------
    total : TreeSum
        The sum.
    labels : sequence of int
        The class index for each of a leaf's points.
    numbers : ndarray or None
        The network's numbers, if the sum gives a number.
    """
    graphs = [_multiplied_out(total, labels if numbers is None else None)]
    if not total.is_one_tree and all(map(_has_two_levels, total.trees)):
        graphs.append(_score(total, labels))
    bounds = None
    if numbers is not None:
        # The bounds must change no answer of the sum.
        least, most = _extremes(total)
        bounds = Bounds.around(np.append(numbers, [least[0], most[0]]))
    return [graph.with_bounds(bounds) for graph in graphs if graph is not None]


def _leaves(tree: Tree) -> Array:
    """Return the points of each leaf, as a row."""
    found = []
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, Fork):
            pending += [node.if_met, node.otherwise]
        else:
            found.append(node)
    return np.array(found)


def _extremes(total: TreeSum) -> tuple[Array, Array]:
    """Return for each tree and then each ramp the least and the most points that it and those after it can add."""
    parts = [_leaves(tree) for tree in total.trees]
    parts += [np.outer([ramp.low, ramp.high], ramp.weight * total.unit) for ramp in total.ramps]
    least = np.cumsum([points.min(axis=0) for points in reversed(parts)], axis=0)
    most = np.cumsum([points.max(axis=0) for points in reversed(parts)], axis=0)
    return least[::-1], most[::-1]


def _multiplied_out(total: TreeSum, labels: Sequence[int] | None) -> Graph | None:
    """Return a sum as one tree or DAG, or None if that would be too large. A number has no ``labels``."""
    preorder = list(islice(_product(total, labels), None if total.is_one_tree else MAX_NODES))
    if len(preorder) == MAX_NODES:
        return None
    builder = GraphBuilder()
    handles: list[int] = []
    for item in reversed(preorder):
        if isinstance(item, Leaf):
            handles.append(builder.leaf(item.label, formula=item.formula))
        else:
            if_true = handles.pop()
            handles.append(builder.branch(item, if_true, if_false=handles.pop()))
    tree = builder.tree(handles[0])
    if labels is None or total.is_one_tree:
        return tree
    return min(tree, builder.dag(handles[0]), key=length)


def _product(total: TreeSum, labels: Sequence[int] | None) -> Iterator[Condition | Leaf]:
    """Yield the tests and the leaves of the multiplied-out tree, in preorder with the true side first."""
    parts: list[Any] = list(total.trees)
    for ramp in total.ramps:
        at_low, at_high = (ramp.weight * limit * total.unit for limit in (ramp.low, ramp.high))
        parts.append(Fork(ramp.above_low, Fork(ramp.above_high, at_high, ramp), at_low))
    least_to_come, most_to_come = _extremes(total)

    # A path has the points of its leaves so far, and the ramps whose values lie between their limits.
    pending: list[tuple[int, Any, Region, Array, tuple[Ramp, ...]]] = [(0, parts[0], Region(), 0 * total.unit, ())]
    while pending:
        position, node, region, points, slopes = pending.pop()
        if isinstance(node, Fork):
            condition, holds = node.literal
            outcome = region.decides(condition)
            if outcome is None:
                yield condition
            for side in (False, True) if outcome is None else (outcome,):
                child = node.if_met if side == holds else node.otherwise
                pending.append((position, child, region & Literal(condition, side), points, slopes))
            continue

        if isinstance(node, Ramp):
            slopes = (*slopes, node)
        else:
            points = points + node
        position += 1
        if position == len(parts):
            yield from _ending(points, slopes, labels)
        elif labels and not slopes and _is_settled(points + least_to_come[position], points + most_to_come[position]):
            yield from _ending(points + least_to_come[position], (), labels)
        else:
            pending.append((position, parts[position], region, points, slopes))


def _ending(points: Array, slopes: Sequence[Ramp], labels: Sequence[int] | None) -> list[Condition | Leaf]:
    """Return the nodes that end a path, in preorder."""
    weighted = Sum(tuple(ramp.feature for ramp in slopes), tuple(ramp.weight for ramp in slopes))
    if labels is None:
        return [Leaf(0, formula=Formula(float(points[0]), weighted))]
    if not slopes:
        return [Leaf(labels[int(points.argmax())])]
    return [WeightedSum(weighted, float(points[0] - points[1])), Leaf(labels[1]), Leaf(labels[0])]


def _is_settled(least: Array, most: Array) -> bool:
    """Say whether one class wins, wherever each total ends between its least and its most."""
    leader = least.argmax()
    return bool((np.delete(most, leader) < least[leader] - _SAFE_LEAD).all())


def _has_two_levels(tree: Tree) -> bool:
    children = [tree.if_met, tree.otherwise] if isinstance(tree, Fork) else []
    forks = [child for child in children if isinstance(child, Fork)]
    return not any(isinstance(side, Fork) for child in forks for side in (child.if_met, child.otherwise))


def _score(total: TreeSum, labels: Sequence[int]) -> Graph:
    """Return a sum of shallow trees as a score. Each class's points are counted against those of the first."""
    totals = []
    for column, label in enumerate(labels):
        share = np.eye(len(labels))[column]
        if len(labels) > 1:
            share[0] -= 1
        base = 0.0
        lines: list[ScoreLine] = []
        for tree in total.trees:
            tree_base, tree_lines = _lines(tree, share)
            base += tree_base
            lines += tree_lines
        ramps = total.ramps if column == len(labels) - 1 else ()
        for ramp in ramps:
            base += ramp.weight * ramp.low
            lines.append(ScoreLine(ramp.above_low, -ramp.weight * ramp.low, (ScoreLine(ramp.feature, ramp.weight),)))
            lines.append(ScoreLine(ramp.above_high, ramp.weight * ramp.high, (ScoreLine(ramp.feature, -ramp.weight),)))
        totals.append(ClassScore(label, base, _merged(lines)))
    return Graph.from_score(Score(tuple(totals)))


def _lines(tree: Tree, share: Array) -> tuple[float, list[ScoreLine]]:
    """Return the points of a tree's last leaf, and lines for the difference of the others. ``share`` weighs classes."""
    if not isinstance(tree, Fork):
        return float(tree @ share), []
    literal, if_met, otherwise = tree
    if isinstance(otherwise, Fork) and not isinstance(if_met, Fork):
        return _lines(Fork(literal.negated(), otherwise, if_met), share)
    met_base, met_lines = _lines(if_met, share)
    base, other_lines = _lines(otherwise, share)
    lines = [ScoreLine(literal, met_base - base, tuple(met_lines))]
    if other_lines:
        lines.append(ScoreLine(literal.negated(), 0.0, tuple(other_lines)))
    return base, lines


def _merged(lines: Sequence[ScoreLine]) -> tuple[ScoreLine, ...]:
    """Return lines with those of the same test joined, and without those that add nothing."""
    by_item: dict[Literal | int, list[ScoreLine]] = {}
    for line in lines:
        by_item.setdefault(line.item, []).append(line)
    joined = []
    for item, alike in by_item.items():
        inner = _merged([inner_line for line in alike for inner_line in line.inner])
        joined.append(ScoreLine(item, float(sum(line.points for line in alike)), inner))
    return tuple(line for line in joined if line.points or line.inner)
