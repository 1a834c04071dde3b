"""A graph arranged as if / else-if / else chains, from which code and drawings are laid out."""

from collections import Counter
from typing import NamedTuple

from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Branch, Graph, Leaf

ROOT = 0  # The node at which every graph starts.

# A tree is rearranged rather than written in its own order if its chains would nest deeper than this.
_MAX_DEPTH_IN_ORDER = 6
# A nested list that is deeper than this is written as a flat one. Python allows only 100 levels of indentation.
_MAX_NESTED_LIST_DEPTH = 50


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
    """Clauses that are tried in order.

    Attributes
    ----------
    clauses : list of Clause
        The clauses.
    default : int
        The node for rows that none of them decides.
    falls_through : bool
        Whether that node is part of an enclosing chain, which those rows go on with, as in a nested list.
    """

    clauses: list[Clause]
    default: int
    falls_through: bool = False


class Outline:
    """Splits a graph into chains, so that it can be written with little nesting and without repeating anything.

    A list is one chain, and a nested list has one for each block. A tree or DAG is rearranged: the side of a test that
    needs less nesting becomes the body of a clause, and the chain continues along the other side. Chains therefore
    nest at most log2(leaves) deep, however deep the graph is.

    Parameters
    ----------
    graph : Graph
        Any graph but a score.
    keep_order : bool
        Whether a tree keeps the order of its rules, as long as it does not nest too deeply that way.

    Attributes
    ----------
    graph : Graph
        The graph whose nodes the chains refer to. It is the given one, unless that is a nested list of absurd depth.
    sections : dict
        The root and the tests that several others lead to, each with its number from 1. A section is written
        once, as a function or a part of a drawing, and is referred to from elsewhere.
    depth : int
        How deeply chains nest, which is 1 if none is inside another.
    blocks : dict
        Each chain by the node at which it starts, if the graph is written in its own order. Otherwise it is empty.
    """

    def __init__(self, graph: Graph, keep_order: bool = False) -> None:
        self.graph = graph
        section_starts = [ROOT, *_shared_tests(graph)]
        self.sections = {start: number for number, start in enumerate(section_starts, start=1)}
        self.depth = 1
        # For each test that is written in place, how deeply chains nest from there on.
        self._inline_depths: dict[int, int] = {}
        self.blocks: dict[int, Chain] = {}
        if graph.is_ordered or (keep_order and graph.shape == "tree"):
            blocks, depth = _blocks(graph)
            if graph.shape == "nested" and depth > _MAX_NESTED_LIST_DEPTH:
                self.graph = flattened(graph)
                blocks, depth = _blocks(self.graph)
            if graph.is_ordered or depth <= _MAX_DEPTH_IN_ORDER:
                self.blocks = blocks
                self.depth = depth
        if not self.blocks:
            self._measure_depths()

    def is_inline(self, index: int) -> bool:
        """Say whether a node is a test that is written in place, and so is neither a leaf nor a section."""
        return index in self._inline_depths or (index != ROOT and index in self.blocks)

    def chain(self, start: int) -> Chain:
        """Return the chain that starts at a node. Unless it falls through, its default is a leaf or a section."""
        if self.blocks:
            return self.blocks[start]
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


def flattened(graph: Graph) -> Graph:
    """Return a nested list as a flat one, in which each rule repeats the tests that it shared."""
    return Graph.from_list(list(graph.rules())).with_bounds(graph.bounds)


def rule_numbers(graph: Graph) -> dict[int, int]:
    """Number the leaves from 1, by their nodes. In all but a DAG, these are the numbers of the rules."""
    leaves = [index for index, node in enumerate(graph.nodes) if isinstance(node, Leaf)]
    return {leaf: number for number, leaf in enumerate(leaves, start=1)}


def _blocks(graph: Graph) -> tuple[dict[int, Chain], int]:
    """Return the chains of a list, nested list or tree in its own order, and how deeply they nest."""
    nodes = graph.nodes
    chains = {}
    greatest_depth = 1
    pending = [(ROOT, len(nodes), 1)]
    while pending:
        start, end, depth = pending.pop()
        greatest_depth = max(greatest_depth, depth)
        clauses = []
        index = start
        while index < end and not isinstance(nodes[index], Leaf):
            clause, index = _clause_at(graph, index)
            clauses.append(clause)
            if not isinstance(nodes[clause.target], Leaf):
                pending.append((clause.target, index, depth + 1))
        chains[start] = Chain(clauses, default=index, falls_through=index == end)
    return chains, greatest_depth


def _clause_at(graph: Graph, start: int) -> tuple[Clause, int]:
    """Join the consecutive tests that skip to the same node if they fail, and return their clause and that node."""
    literals: list[Literal] = []
    following = start
    index = start
    node = graph.nodes[index]
    while isinstance(node, Branch):
        holds = node.if_true == index + 1
        if literals and node.child(not holds) != following:
            break
        literals.append(Literal(node.condition, holds))
        following = node.child(not holds)
        index += 1
        node = graph.nodes[index]
    return Clause(start, tuple(literals), target=index), following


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
