"""A graph arranged as if / else-if / else chains, from which code and drawings are laid out."""

from collections import Counter
from typing import NamedTuple

from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Branch, Graph

ROOT = 0  # The node at which every graph starts.


class Clause(NamedTuple):
    """One "if" or "else if" of a chain.

    Attributes
    ----------
    start : int
        The node of its first test.
    literals : tuple of Literal
        Its tests.
    target : int
        The node for rows that meet all its tests.
    """

    start: int
    literals: tuple[Literal, ...]
    target: int


class Chain(NamedTuple):
    """Clauses that are tried in order, and the node for rows that meet none of them."""

    clauses: list[Clause]
    default: int


class Outline:
    """Splits a graph into chains, so that it can be written with little nesting and without repeating anything.

    A list is one chain. In a tree or DAG, the side of a test that needs less nesting becomes the body of a clause,
    and the chain continues along the other side. Chains therefore nest at most log2(leaves) deep, however deep
    the graph is.

    Attributes
    ----------
    graph : Graph
        The graph.
    sections : dict
        The root and the tests that several others lead to, each with its number from 1. A section is written
        once, as a function or a part of a drawing, and is referred to from elsewhere.
    depth : int
        How deeply chains nest, which is 1 if none is inside another.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        section_starts = [ROOT, *_shared_tests(graph)]
        self.sections = {start: number for number, start in enumerate(section_starts, start=1)}
        self.depth = 1
        # For each test that is written in place, how deeply chains nest from there on.
        self._inline_depths: dict[int, int] = {}
        if graph.shape != "list":
            self._measure_depths()

    def is_inline(self, index: int) -> bool:
        """Say whether a node is a test that is written in place, and so is neither a leaf nor a section."""
        return index in self._inline_depths

    def chain(self, start: int) -> Chain:
        """Return the chain that starts at a node. Its default is a leaf or a section."""
        if self.graph.shape == "list":
            return self._list_chain()
        clauses: list[Clause] = []
        index = start
        while index == start or self.is_inline(index):
            node = self.graph.nodes[index]
            if not isinstance(node, Branch):
                break
            if self._depth_at(node.if_true) <= self._depth_at(node.if_false):
                clauses.append(Clause(index, (Literal(node.condition, True),), node.if_true))
                index = node.if_false
            else:
                clauses.append(Clause(index, (Literal(node.condition, False),), node.if_false))
                index = node.if_true
        return Chain(clauses, default=index)

    def _list_chain(self) -> Chain:
        """Return a clause for each rule of a list, whose nodes are each rule's tests followed by its leaf."""
        clauses = []
        start = ROOT
        for rule in self.graph.rules():
            leaf = start + len(rule.literals)
            clauses.append(Clause(start, rule.literals, leaf))
            start = leaf + 1
        default_rule = clauses.pop()
        return Chain(clauses, default_rule.target)

    def _measure_depths(self) -> None:
        # Children come after their parents, so going backwards measures them first.
        for index in reversed(range(len(self.graph.nodes))):
            node = self.graph.nodes[index]
            if not isinstance(node, Branch):
                continue
            shallower, deeper = sorted([self._depth_at(node.if_true), self._depth_at(node.if_false)])
            depth = max(shallower + 1, deeper)
            self.depth = max(self.depth, depth)
            if index not in self.sections:
                self._inline_depths[index] = depth

    def _depth_at(self, index: int) -> int:
        """Return how much nesting a node needs. A leaf or a reference to a section needs none."""
        return self._inline_depths.get(index, 0)


def _shared_tests(graph: Graph) -> list[int]:
    """Return the tests of a DAG that have more than one parent."""
    if graph.shape != "dag":
        return []
    tests = []
    parent_counts: Counter[int] = Counter()
    for index, node in enumerate(graph.nodes):
        if isinstance(node, Branch):
            tests.append(index)
            parent_counts[node.if_true] += 1
            parent_counts[node.if_false] += 1
    return [index for index in tests if parent_counts[index] > 1]
