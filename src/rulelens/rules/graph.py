"""The decision graph that holds a set of rules, whether they form a tree, a DAG or an ordered list."""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rulelens.rules.conditions import Condition, Literal, mentions
from rulelens.rules.region import Region

Shape: TypeAlias = typing.Literal["tree", "dag", "list"]


@dataclass(frozen=True, slots=True)
class Leaf:
    """The answer of a rule.

    Attributes
    ----------
    label : int
        The class index.
    proven : bool
        Whether the network is proven to give that class on every row that reaches the leaf.
    """

    label: int
    proven: bool = False


@dataclass(frozen=True, slots=True)
class Branch:
    """A test, and the index of the node that follows on each outcome."""

    condition: Condition
    if_true: int
    if_false: int

    def child(self, outcome: bool) -> int:
        """Return the index of the node that follows on this outcome."""
        return self.if_true if outcome else self.if_false


Node: TypeAlias = Leaf | Branch


class Rule(NamedTuple):
    """A conjunction of literals and its answer. In a list it applies only where no earlier rule does."""

    literals: tuple[Literal, ...]
    leaf: Leaf


@dataclass(frozen=True)
class Graph:
    """A decision graph.

    Attributes
    ----------
    nodes : tuple of Leaf or Branch
        The root comes first, and every edge leads to a later node.
    shape : {"tree", "dag", "list"}
        A tree's nodes are in preorder, true side first. A list holds each rule's tests and then its leaf, rule after
        rule. The rules of a tree or DAG are its paths, true side first.

    Examples
    --------
    >>> from rulelens.rules.conditions import Threshold
    >>> graph = Graph.from_list([Rule((Literal(Threshold(0, 40.0)),), Leaf(1)), Rule((), Leaf(0))])
    >>> graph.rule_count, graph.features
    (2, [0])
    """

    nodes: tuple[Node, ...]
    shape: Shape = "tree"

    @classmethod
    def from_list(cls, rules: Sequence[Rule]) -> Graph:
        """Chain ordered rules into a graph. The last rule, and only the last, has no literals."""
        nodes: list[Node] = []
        for literals, leaf in rules:
            next_rule = len(nodes) + len(literals) + 1
            for condition, holds in literals:
                next_node = len(nodes) + 1
                if holds:
                    nodes.append(Branch(condition, if_true=next_node, if_false=next_rule))
                else:
                    nodes.append(Branch(condition, if_true=next_rule, if_false=next_node))
            nodes.append(leaf)
        return cls(tuple(nodes), "list")

    def branches(self) -> list[tuple[int, Branch]]:
        """Return the nodes that make a test, each with its index. In reverse, children come before their parents."""
        return [(index, node) for index, node in enumerate(self.nodes) if isinstance(node, Branch)]

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """The distinct tests, in order of first use."""
        return tuple(dict.fromkeys(node.condition for node in self.nodes if isinstance(node, Branch)))

    @cached_property
    def features(self) -> list[int]:
        """The features that any test mentions, ascending."""
        distinct_mentions = set(map(mentions, self.conditions))
        return sorted(set().union(*distinct_mentions))

    @cached_property
    def has_proofs(self) -> bool:
        """Whether any leaf is proven."""
        return any(isinstance(node, Leaf) and node.proven for node in self.nodes)

    @cached_property
    def path_counts(self) -> list[int]:
        """The number of paths from each node to a leaf."""
        counts = [1] * len(self.nodes)
        for index, node in reversed(self.branches()):
            counts[index] = counts[node.if_true] + counts[node.if_false]
        return counts

    @cached_property
    def rule_count(self) -> int:
        """The exact number of rules, a default rule included."""
        return len(self._list_rules) if self.shape == "list" else self.path_counts[0]

    @property
    def position_type(self) -> type:
        """The array type that holds any rule's position: int64, or Python integers where that is too small."""
        return np.int64 if self.rule_count < 2**63 else object

    def rules(self) -> Iterator[Rule]:
        """Yield the rules in order, with the literals of a path merged. A DAG may have more than can be listed."""
        if self.shape == "list":
            yield from self._list_rules
            return
        pending = [(0, Region())]
        while pending:
            index, region = pending.pop()
            node = self.nodes[index]
            if isinstance(node, Leaf):
                yield Rule(region.literals, node)
            else:
                pending.append((node.if_false, region & Literal(node.condition, False)))
                pending.append((node.if_true, region & Literal(node.condition, True)))

    def rule(self, position: int) -> Rule:
        """Return the rule at a position, counted from 0, without listing those before it."""
        if self.shape == "list":
            return self._list_rules[position]
        literals = []
        node = self.nodes[0]
        while isinstance(node, Branch):
            rules_if_true = self.path_counts[node.if_true]
            holds = position < rules_if_true
            if not holds:
                position -= rules_if_true
            literals.append(Literal(node.condition, holds))
            node = self.nodes[node.child(holds)]
        return Rule(Region(literals).literals, node)

    @cached_property
    def _list_rules(self) -> list[Rule]:
        """Invert `from_list`."""
        rules = []
        literals = []
        for index, node in enumerate(self.nodes):
            if isinstance(node, Branch):
                goes_on_if_true = node.if_true == index + 1
                literals.append(Literal(node.condition, goes_on_if_true))
            else:
                rules.append(Rule(tuple(literals), node))
                literals = []
        return rules


class GraphBuilder:
    """Builds a graph from the leaves up, merging equal subgraphs and dropping tests that change nothing.

    `leaf` and `branch` return a *handle*, the subgraph's index in ``nodes``. `tree` or `dag` then finishes the graph.

    Examples
    --------
    >>> from rulelens.rules.conditions import Threshold
    >>> builder = GraphBuilder()
    >>> root = builder.branch(Threshold(0, 40.0), builder.leaf(1), builder.leaf(0))
    >>> builder.tree(root).rule_count
    2
    """

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._handles: dict[tuple[Any, ...], int] = {}

    def leaf(self, label: int, proven: bool = False) -> int:
        """Return the handle of a leaf."""
        return self._add(Leaf, int(label), bool(proven))

    def branch(self, condition: Condition, if_true: int, if_false: int) -> int:
        """Return the handle of a test that leads to two earlier handles."""
        if if_true == if_false:
            return if_true
        return self._add(Branch, condition, if_true, if_false)

    def dag(self, root: int) -> Graph:
        """Return the graph below a handle, with equal subgraphs shared."""
        # Children were built before their parents, so descending handles put every parent first.
        handles = sorted(self._reachable(root), reverse=True)
        index_of = {handle: index for index, handle in enumerate(handles)}
        nodes: list[Node] = []
        for handle in handles:
            node = self.nodes[handle]
            if isinstance(node, Branch):
                node = Branch(node.condition, index_of[node.if_true], index_of[node.if_false])
            nodes.append(node)
        return Graph(tuple(nodes), "dag")

    def tree(self, root: int) -> Graph:
        """Return the graph below a handle, with a leaf of its own for each path."""
        subtree_sizes = [1] * (root + 1)
        for handle, node in enumerate(self.nodes[: root + 1]):
            if isinstance(node, Branch):
                subtree_sizes[handle] += subtree_sizes[node.if_true] + subtree_sizes[node.if_false]

        nodes: list[Node] = []
        pending = [root]
        while pending:
            node = self.nodes[pending.pop()]
            if isinstance(node, Branch):
                pending.append(node.if_false)
                pending.append(node.if_true)
                true_index = len(nodes) + 1
                node = Branch(node.condition, true_index, true_index + subtree_sizes[node.if_true])
            nodes.append(node)
        return Graph(tuple(nodes), "tree")

    def _add(self, kind: Callable[..., Node], *fields: Any) -> int:
        """Return the handle of the node with these fields, which is made only if it is new."""
        handle = self._handles.setdefault(fields, len(self.nodes))
        if handle == len(self.nodes):
            self.nodes.append(kind(*fields))
        return handle

    def _reachable(self, root: int) -> set[int]:
        reached = {root}
        for handle in reversed(range(root + 1)):
            node = self.nodes[handle]
            if handle in reached and isinstance(node, Branch):
                reached.add(node.if_true)
                reached.add(node.if_false)
        return reached
