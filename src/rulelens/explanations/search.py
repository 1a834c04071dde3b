"""Branch and bound over the regions of a graph, for the nearest row that gets a wanted class.

The search takes a region and finds its nearest row. Either that row gets a wanted class, or its path through the graph
splits the rest of the region: each other path leaves that one at some test, and each such test gives a new region.
"""

import heapq
from collections.abc import Collection
from itertools import count
from typing import NamedTuple

from rulelens._core.deadline import Deadline
from rulelens.explanations.nearest import nearest_changes
from rulelens.explanations.neighbourhood import Changes, Neighbourhood
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.rules.region import Region


class _QueuedRegion(NamedTuple):
    """The rows that reach a node by one path. ``changes`` lead to the nearest of them, and are None until known."""

    priority: float
    tie_breaker: int
    node: int
    region: Region
    changes: Changes | None


class _PathStep(NamedTuple):
    """A test on a row's path: the literal that the row meets, and the node to which it would go if it did not."""

    literal: Literal
    other_node: int


class ChangeSearch:
    """A search for changes to a row after which a graph gives it one of the ``wanted`` class indices."""

    def __init__(self, graph: Graph, around: Neighbourhood, wanted: Collection[int]) -> None:
        self._graph = graph
        self._around = around
        self._leads_to_wanted = [isinstance(node, Leaf) and node.label in wanted for node in graph.nodes]
        for index, node in reversed(graph.branches()):
            self._leads_to_wanted[index] = self._leads_to_wanted[node.if_true] or self._leads_to_wanted[node.if_false]

    def smallest(self, deadline: Deadline) -> Changes | None:
        """Return the smallest changes, taking the nearest regions first; None if there are none or time ran out."""
        return self._run(deadline, nearest_first=True)

    def quickest(self, deadline: Deadline) -> Changes | None:
        """Return any changes, taking first the regions that are furthest down the graph."""
        return self._run(deadline, nearest_first=False)

    def _run(self, deadline: Deadline, nearest_first: bool) -> Changes | None:
        if not self._leads_to_wanted[0]:
            return None
        arrivals = count(1)
        queue = [_QueuedRegion(priority=0.0, tie_breaker=0, node=0, region=Region(), changes={})]
        while queue and not deadline.passed:
            lower_bound, _, node, region, changes = heapq.heappop(queue)
            if changes is None:
                changes = nearest_changes(self._around, region.literals, deadline)
                if changes is None:
                    continue
                if nearest_first:
                    # The region waits again under its true distance, ahead of those for which that is only a bound.
                    distance = self._around.distance(changes)
                    heapq.heappush(queue, _QueuedRegion(distance, -next(arrivals), node, region, changes))
                    continue

            path, end = self._follow(node, changes)
            if self._leads_to_wanted[end]:
                return changes
            for literal, other_node in path:
                if self._leads_to_wanted[other_node]:
                    priority = lower_bound if nearest_first else self._depth_priority(other_node)
                    other_region = region & literal.negated()
                    heapq.heappush(queue, _QueuedRegion(priority, next(arrivals), other_node, other_region, None))
                region &= literal
        return None

    def _follow(self, index: int, changes: Changes) -> tuple[list[_PathStep], int]:
        """Return the changed row's path from a node, and its end: a leaf, or a node that leads to no wanted class."""
        path = []
        node = self._graph.nodes[index]
        while isinstance(node, Branch) and self._leads_to_wanted[index]:
            holds = self._around.holds(node.condition, changes)
            path.append(_PathStep(Literal(node.condition, holds), other_node=node.child(not holds)))
            index = node.child(holds)
            node = self._graph.nodes[index]
        return path, index

    def _depth_priority(self, index: int) -> int:
        """Return a priority that puts leaves before tests, and later nodes before earlier ones."""
        nodes = self._graph.nodes
        return -index - len(nodes) if isinstance(nodes[index], Leaf) else -index
