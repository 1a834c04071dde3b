"""The decision graph, of which trees, DAGs and ordered lists are shapes."""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from rulelens.rules.conditions import Condition, Literal, mentions
from rulelens.rules.region import Region

Shape: TypeAlias = typing.Literal["tree", "dag", "list"]


@dataclass(frozen=True, slots=True)
class Leaf:
    """A class index; ``proven`` says that the network gives it on the whole region of the leaf's rules."""

    label: int
    proven: bool = False


@dataclass(frozen=True, slots=True)
class Branch:
    """A test, and the nodes that follow on each outcome."""

    condition: Condition
    if_true: int
    if_false: int


Node: TypeAlias = Leaf | Branch


class Rule(NamedTuple):
    """A conjunction and its outcome. In a list it applies only where no earlier rule does."""

    literals: tuple[Literal, ...]
    leaf: Leaf


@dataclass(frozen=True)
class Graph:
    """Nodes in topological order from the root, node 0.

    A tree is in preorder, true side first. A list holds each rule's tests and then its leaf, rule after rule.
    The rules of a tree or DAG are its paths, true side first.
    """

    nodes: tuple[Node, ...]
    shape: Shape = "tree"

    @classmethod
    def from_list(cls, rules: Sequence[Rule]) -> Graph:
        """Chain ordered rules; the last, and only the last, has no literals."""
        nodes: list[Node] = []
        for literals, leaf in rules:
            next_rule = len(nodes) + len(literals) + 1
            for condition, holds in literals:
                onward = len(nodes) + 1
                nodes.append(Branch(condition, onward, next_rule) if holds else Branch(condition, next_rule, onward))
            nodes.append(leaf)
        return cls(tuple(nodes), "list")

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """The distinct tests, in order of first use."""
        return tuple(dict.fromkeys(node.condition for node in self.nodes if isinstance(node, Branch)))

    @cached_property
    def features(self) -> list[int]:
        """The features that any test mentions, ascending."""
        return sorted({feature for terms in set(map(mentions, self.conditions)) for feature in terms})

    @cached_property
    def has_proofs(self) -> bool:
        """Whether any leaf is proven."""
        return any(isinstance(node, Leaf) and node.proven for node in self.nodes)

    @cached_property
    def path_counts(self) -> list[int]:
        """The number of paths from each node to a leaf."""
        counts = [1] * len(self.nodes)
        for index in reversed(range(len(self.nodes))):
            if isinstance(node := self.nodes[index], Branch):
                counts[index] = counts[node.if_true] + counts[node.if_false]
        return counts

    @cached_property
    def rule_count(self) -> int:
        """The exact number of rules, a default rule included."""
        return len(self._listed) if self.shape == "list" else self.path_counts[0]

    @cached_property
    def _listed(self) -> list[Rule]:
        rules, literals = [], []
        for index, node in enumerate(self.nodes):
            if isinstance(node, Branch):
                literals.append(Literal(node.condition, node.if_true == index + 1))
            else:
                rules.append(Rule(tuple(literals), node))
                literals = []
        return rules

    def rules(self) -> Iterator[Rule]:
        """Yield the rules in order, with their literals merged. A DAG may have more than can ever be listed."""
        if self.shape == "list":
            yield from self._listed
            return
        pending = [(0, Region())]
        while pending:
            index, region = pending.pop()
            if isinstance(node := self.nodes[index], Leaf):
                yield Rule(region.literals, node)
            else:
                pending.append((node.if_false, region & Literal(node.condition, False)))
                pending.append((node.if_true, region & Literal(node.condition, True)))

    def rule(self, position: int) -> Rule:
        """Return the rule at a position, counted from 0, without listing those before it."""
        if self.shape == "list":
            return self._listed[position]
        node, literals = self.nodes[0], []
        while isinstance(node, Branch):
            holds = position < self.path_counts[node.if_true]
            position -= 0 if holds else self.path_counts[node.if_true]
            literals.append(Literal(node.condition, holds))
            node = self.nodes[node.if_true if holds else node.if_false]
        return Rule(Region(literals).literals, node)


class GraphBuilder:
    """Builds a graph from the leaves up, merging equal subgraphs and dropping tests that change nothing."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._known: dict[tuple[Any, ...], int] = {}

    def _add(self, kind: Callable[..., Node], *fields: Any) -> int:
        index = self._known.setdefault(fields, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(kind(*fields))
        return index

    def leaf(self, label: int, proven: bool = False) -> int:
        """Return the handle of a leaf."""
        return self._add(Leaf, int(label), bool(proven))

    def branch(self, condition: Condition, if_true: int, if_false: int) -> int:
        """Return the handle of a test over two earlier handles."""
        return if_true if if_true == if_false else self._add(Branch, condition, if_true, if_false)

    def dag(self, root: int) -> Graph:
        """Return what the root reaches, with equal subgraphs shared."""
        reached = {root}
        for index in range(root, -1, -1):
            if index in reached and isinstance(node := self.nodes[index], Branch):
                reached |= {node.if_true, node.if_false}
        place = {old: new for new, old in enumerate(sorted(reached, reverse=True))}
        nodes = (self.nodes[old] for old in place)
        return Graph(
            tuple(
                n if isinstance(n, Leaf) else Branch(n.condition, place[n.if_true], place[n.if_false]) for n in nodes
            ),
            "dag",
        )

    def tree(self, root: int) -> Graph:
        """Return what the root reaches, with a leaf of its own for each path."""
        sizes = [1] * (root + 1)
        for index, node in enumerate(self.nodes[: root + 1]):
            if isinstance(node, Branch):
                sizes[index] += sizes[node.if_true] + sizes[node.if_false]
        nodes: list[Node] = []
        pending = [root]
        while pending:
            if isinstance(node := self.nodes[pending.pop()], Branch):
                pending += node.if_false, node.if_true
                node = Branch(node.condition, len(nodes) + 1, len(nodes) + 1 + sizes[node.if_true])
            nodes.append(node)
        return Graph(tuple(nodes), "tree")
