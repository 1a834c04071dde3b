"""The decision graph that holds a set of rules, whether they form a tree, a DAG, a list or a score."""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rulelens.rules.conditions import Condition, Literal, mentions
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.region import Region
from rulelens.rules.score import Score

# How a graph's nodes are laid out.
Shape: TypeAlias = typing.Literal["tree", "dag", "list", "nested", "score"]
# What a graph is to its reader.
Form: TypeAlias = typing.Literal["list", "tree", "nested", "score", "graph"]


@dataclass(frozen=True, slots=True)
class Leaf:
    """The answer of a rule.

    Attributes
    ----------
    label : int
        The class index, or 0 in rules that give a number.
    proven : bool
        Whether the network is proven to give that class on every row that reaches the leaf.
    formula : Formula or None
        The number that the rule gives. A score's leaf has none, since its total is the number.
    """

    label: int
    proven: bool = False
    formula: Formula | None = None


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

    @property
    def features(self) -> list[int]:
        """The distinct features of the literals and of the formula, in the order of their first mention."""
        mentioned = [feature for literal in self.literals for feature in mentions(literal.condition)]
        if self.leaf.formula is not None:
            mentioned += self.leaf.formula.sum.features
        return list(dict.fromkeys(mentioned))


class Step(NamedTuple):
    """One line of rules that are written like indented code.

    A literal's *block* is the following steps of greater depth. A row that fails the literal skips the block, and one
    that meets it reads on inside. The first leaf reached decides. A row that reaches none in a block reads on after it.
    """

    depth: int
    item: Literal | Leaf


@dataclass(frozen=True)
class Graph:
    """A decision graph.

    Attributes
    ----------
    nodes : tuple of Leaf or Branch
        The root comes first, and every edge leads to a later node.
    shape : {"tree", "dag", "list", "nested", "score"}
        A tree's nodes are in preorder, true side first. The rules of a tree or DAG are its paths, true side first.
        A list holds each rule's tests and then its leaf, rule after rule. A nested list is one whose rules share tests;
        it has a node for each `Step`. A score has no tests among its nodes, only a leaf for each of its totals.
    score : Score or None
        If the shape is "score", what chooses among the leaves.
    bounds : Bounds or None
        The range of the answers, if they are numbers. A score then has one total, which is the answer. In any other
        shape, each leaf has a formula.

    Examples
    --------
    >>> from rulelens.rules.conditions import Threshold
    >>> graph = Graph.from_list([Rule((Literal(Threshold(0, 40.0)),), Leaf(1)), Rule((), Leaf(0))])
    >>> graph.rule_count, graph.features
    (2, [0])
    """

    nodes: tuple[Node, ...]
    shape: Shape = "tree"
    score: Score | None = None
    bounds: Bounds | None = None

    @classmethod
    def from_list(cls, rules: Sequence[Rule]) -> Graph:
        """Chain ordered rules into a graph. The last rule, and only the last, has no literals."""
        nodes: list[Node] = []
        for literals, leaf in rules:
            next_rule = len(nodes) + len(literals) + 1
            for literal in literals:
                nodes.append(_branch_on(literal, if_met=len(nodes) + 1, otherwise=next_rule))
            nodes.append(leaf)
        return cls(tuple(nodes), "list")

    @classmethod
    def from_steps(cls, steps: Sequence[Step]) -> Graph:
        """Return the nested list with these steps, or the plain list if no two rules share a test.

        Raises
        ------
        ValueError
            If a block is empty, a step follows a leaf in its block, or the last step is not a leaf at depth 0.

        Examples
        --------
        >>> from rulelens.rules.conditions import Threshold
        >>> a, b, c = (Literal(Threshold(feature, 0.5)) for feature in range(3))
        >>> steps = [Step(0, a), Step(1, b), Step(2, Leaf(1)), Step(1, c), Step(2, Leaf(2)), Step(0, Leaf(0))]
        >>> graph = Graph.from_steps(steps)
        >>> graph.shape, graph.rule(1) == Rule((a, c), Leaf(2))
        ('nested', True)
        """
        _check_steps(steps)
        block_ends = _block_ends(steps)
        nodes: list[Node] = []
        for index, (_, item) in enumerate(steps):
            if isinstance(item, Leaf):
                nodes.append(item)
            else:
                nodes.append(_branch_on(item, if_met=index + 1, otherwise=block_ends[index]))
        # In a plain list, each rule starts afresh at depth 0.
        shares_tests = any(isinstance(step.item, Leaf) and following.depth > 0 for step, following in pairwise(steps))
        return cls(tuple(nodes), "nested" if shares_tests else "list")

    @classmethod
    def from_score(cls, score: Score) -> Graph:
        """Return the graph that a score decides. Each total is one rule: "this class has the highest total"."""
        return cls(tuple(Leaf(total.label) for total in score.totals), "score", score)

    def steps(self) -> list[Step]:
        """Return a list, nested list or tree as steps, one for each node. This is the inverse of `from_steps`."""
        if self.shape in ("dag", "score"):
            raise ValueError(f"a graph of the shape {self.shape!r} cannot be written as steps")
        steps = []
        open_block_ends: list[int] = []
        for index, node in enumerate(self.nodes):
            while open_block_ends and open_block_ends[-1] == index:
                open_block_ends.pop()
            depth = len(open_block_ends)
            if isinstance(node, Leaf):
                steps.append(Step(depth, node))
            else:
                holds = node.if_true == index + 1
                steps.append(Step(depth, Literal(node.condition, holds)))
                open_block_ends.append(node.child(not holds))
        return steps

    def with_conditions(self, new_condition: Callable[[Condition], Condition]) -> Graph:
        """Return the graph with each test, except those within formulas, replaced by the function's result."""
        if self.score is not None:
            return replace(self, score=self.score.with_conditions(new_condition))
        nodes = list(self.nodes)
        for index, node in self.branches():
            nodes[index] = Branch(new_condition(node.condition), node.if_true, node.if_false)
        return replace(self, nodes=tuple(nodes))

    def with_formulas(self, new_formula: Callable[[Formula], Formula]) -> Graph:
        """Return the graph with each leaf's formula replaced by the function's result."""
        nodes = list(self.nodes)
        for index, formula in self.formulas.items():
            nodes[index] = Leaf(0, formula=new_formula(formula))
        return replace(self, nodes=tuple(nodes))

    def with_bounds(self, bounds: Bounds | None) -> Graph:
        """Return the same rules as ones that give a number within these bounds, or a class if there are none."""
        return replace(self, bounds=bounds)

    @property
    def gives_number(self) -> bool:
        """Whether the answer is a number, and not a class."""
        return self.bounds is not None

    @cached_property
    def formulas(self) -> dict[int, Formula]:
        """The formula of each leaf that has one, by the leaf's index."""
        leaves = ((index, node) for index, node in enumerate(self.nodes) if isinstance(node, Leaf))
        return {index: leaf.formula for index, leaf in leaves if leaf.formula is not None}

    @property
    def is_ordered(self) -> bool:
        """Whether a rule applies only where no earlier one does, as in a list or a nested list."""
        return self.shape in ("list", "nested")

    @cached_property
    def form(self) -> Form:
        """The shape as a reader sees it.

        A nested list is a tree if every block decides all the rows that enter it. Tests that are printed on one line,
        joined by AND, count as having one block.
        """
        if self.shape == "dag":
            return "graph"
        if self.shape == "nested" and _blocks_decide_all_rows(self.steps()):
            return "tree"
        return self.shape

    def branches(self) -> list[tuple[int, Branch]]:
        """Return the nodes that make a test, each with its index. In reverse, children come before their parents."""
        return [(index, node) for index, node in enumerate(self.nodes) if isinstance(node, Branch)]

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """The distinct tests, except those within formulas, in order of first use."""
        if self.score is not None:
            items = [line.item for line in self.score.all_lines()]
            return tuple(dict.fromkeys(item.condition for item in items if isinstance(item, Literal)))
        return tuple(dict.fromkeys(node.condition for node in self.nodes if isinstance(node, Branch)))

    @cached_property
    def features(self) -> list[int]:
        """The features that any test, line or formula mentions, ascending."""
        if self.score is not None:
            return sorted({line.feature for line in self.score.all_lines()})
        distinct_mentions = set(map(mentions, self.conditions))
        distinct_mentions.update(formula.sum.features for formula in self.formulas.values())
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
    def depth(self) -> int:
        """The most tests on any path."""
        depths = [0] * len(self.nodes)
        for index, node in reversed(self.branches()):
            depths[index] = 1 + max(depths[node.if_true], depths[node.if_false])
        return depths[0]

    @cached_property
    def rule_count(self) -> int:
        """The exact number of rules, a default rule included."""
        return self.path_counts[0] if self.rules_are_paths else len(self._leaf_rules)

    @property
    def rules_are_paths(self) -> bool:
        """Whether there is a rule for each path, as in a tree or DAG. Otherwise there is one for each leaf."""
        return self.shape in ("tree", "dag")

    @property
    def position_type(self) -> type:
        """The array type that holds any rule's position: int64, or Python integers where that is too small."""
        return np.int64 if self.rule_count < 2**63 else object

    def rules(self) -> Iterator[Rule]:
        """Yield the rules in order. A DAG may have more than can be listed.

        A nested rule has the literals that enclose its leaf. Those, and the literals of a path, are merged: of
        ``age > 30`` and ``age > 50`` only the second is left. A score's rules have no literals.
        """
        if not self.rules_are_paths:
            yield from self._leaf_rules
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
        if not self.rules_are_paths:
            return self._leaf_rules[position]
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
    def _leaf_rules(self) -> list[Rule]:
        """Each leaf of a list, nested list or score, with the literals that enclose it."""
        if self.score is not None:
            return [Rule((), Leaf(total.label)) for total in self.score.totals]
        rules = []
        enclosing: list[Literal] = []
        for depth, item in self.steps():
            del enclosing[depth:]
            if not isinstance(item, Leaf):
                enclosing.append(item)
            elif self.shape == "nested":
                rules.append(Rule(Region(enclosing).literals, item))
            else:
                rules.append(Rule(tuple(enclosing), item))
        return rules


def _branch_on(literal: Literal, if_met: int, otherwise: int) -> Branch:
    if literal.holds:
        return Branch(literal.condition, if_true=if_met, if_false=otherwise)
    return Branch(literal.condition, if_true=otherwise, if_false=if_met)


def _check_steps(steps: Sequence[Step]) -> None:
    if not steps or steps[0].depth != 0 or steps[-1].depth != 0 or not isinstance(steps[-1].item, Leaf):
        raise ValueError("steps must start at depth 0, and end with a leaf at depth 0")
    for position, (step, following) in enumerate(pairwise(steps)):
        if isinstance(step.item, Leaf):
            if not 0 <= following.depth < step.depth:
                raise ValueError(f"step {position} is a leaf, so it must be the last of its block")
        elif following.depth != step.depth + 1:
            raise ValueError(f"step {position} is a test, so the next step must be one level deeper")


def _blocks_decide_all_rows(steps: Sequence[Step]) -> bool:
    """Return whether each block ends in a leaf of its own, or holds nothing but one further test and its block."""
    ends = _block_ends(steps)
    for start, end in ends.items():
        ends_in_own_leaf = steps[end - 1].depth == steps[start].depth + 1
        continues_with_and = ends.get(start + 1) == end
        if not (ends_in_own_leaf or continues_with_and):
            return False
    return True


def _block_ends(steps: Sequence[Step]) -> dict[int, int]:
    """Return for the index of each literal that of the first step after its block."""
    ends = {}
    open_blocks: list[int] = []
    for index, (depth, item) in enumerate(steps):
        while len(open_blocks) > depth:
            ends[open_blocks.pop()] = index
        if not isinstance(item, Leaf):
            open_blocks.append(index)
    return ends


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

    def leaf(self, label: int, proven: bool = False, formula: Formula | None = None) -> int:
        """Return the handle of a leaf."""
        return self._add(Leaf, int(label), bool(proven), formula)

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
