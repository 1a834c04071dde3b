"""The search for a tree with a short formula in each leaf, as in Quinlan's M5 (1992).

A tree is grown beyond the length. Every node knows its best formula of each length, so one pass from the leaves up
finds for every length at once where to prune and how to share the terms among the leaves.
"""

from __future__ import annotations

import heapq
import itertools
from typing import NamedTuple

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.material import Candidate, FormSearch, Material
from rulelens.extractors.distill.numbers.formula_nodes import FormulaNode, NodeFitter
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Graph, Leaf, Rule, Step
from rulelens.rules.size import condition_length


class TreeLimits(NamedTuple):
    """The budgets of a tree."""

    is_list: bool
    """Whether it is written as an ordered list, in which each rule repeats the tests that it must meet."""
    length: int
    rules: int
    depth: int
    terms: int


class FormulaTreeSearch(FormSearch):
    """The `FormSearch` for trees and lists whose rules give a formula.

    Parameters
    ----------
    material : Material
        What the tree is fitted to.
    limits : TreeLimits
        The budgets of the longest tree.
    rng : Generator
        The source of all randomness.
    """

    def __init__(self, material: Material, limits: TreeLimits, rng: np.random.Generator) -> None:
        self._material = material
        self._limits = limits
        self._rng = rng
        self._trees: list[PrunableTree] = []

    def longest(self, deadline: Deadline) -> Candidate:
        """Grow a tree for constants, one for short formulas and one for the longest, and prune the best of them."""
        fitter = NodeFitter(self._material, tuning.NUMBER_SEARCH_ROWS, self._limits.terms, self._rng)
        term_counts = sorted({0, self._limits.terms // 2, self._limits.terms})
        for place, term_count in enumerate(term_counts):
            own_deadline = deadline.share(1 / (len(term_counts) - place))
            self._trees.append(PrunableTree(fitter, self._limits, term_count, own_deadline))
        return self._best_within(self._limits.length)

    def shortened(self, candidate: Candidate, length: int, deadline: Deadline) -> Candidate:
        """Prune the trees further."""
        return self._best_within(length)

    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Grow the candidate's kind of tree again."""
        fitter = NodeFitter(material, tuning.NUMBER_REFIT_ROWS, self._limits.terms, self._rng)
        limits = self._limits._replace(length=length)
        return PrunableTree(fitter, limits, candidate.solution, deadline).graph(length)

    def _best_within(self, length: int) -> Candidate:
        tree = min(self._trees, key=lambda each: each.loss(length))
        return Candidate(tree.graph(length), self, tree.term_count)


class _Pruning(NamedTuple):
    """For each length up to some limit, a subtree's least loss, and the length that its true side then gets."""

    losses: Array
    true_lengths: Array
    """`_IS_LEAF` where the subtree is best pruned to a leaf."""

    def loss(self, length: int) -> float:
        return float(self.losses[min(length, len(self.losses) - 1)])


_IS_LEAF = -1


class PrunableTree:
    """A tree that was grown for formulas of ``term_count`` terms, best split first, and can be pruned to any length."""

    def __init__(self, fitter: NodeFitter, limits: TreeLimits, term_count: int, deadline: Deadline) -> None:
        self.term_count = term_count
        self._fitter = fitter
        self._limits = limits
        self.root = fitter.root()
        self._prunings: dict[FormulaNode, _Pruning] = {}
        for node in reversed(self._grow(deadline)):
            self._prunings[node] = self._pruning_of(node)

    def loss(self, length: int) -> float:
        """Return the least loss within a length."""
        return self._prunings[self.root].loss(length)

    def graph(self, length: int) -> Graph:
        """Return the rules that reach it."""
        steps = self._steps(length)
        graph = _as_list(steps) if self._limits.is_list else Graph.from_steps(steps)
        return graph.with_bounds(self._fitter.scale.bounds)

    def _grow(self, deadline: Deadline) -> list[FormulaNode]:
        """Split the leaves that gain most for their cost, and return all nodes, parents first."""
        usual_leaves = self._limits.length / (1 + self.term_count / 2)
        max_leaves = min(self._limits.rules, int(tuning.FORMULA_TREE_OVERSHOOT * usual_leaves) + 1)
        nodes = [self.root]
        new_leaves = [self.root]
        queue: list[tuple[float, int, FormulaNode, Literal]] = []
        arrivals = itertools.count()
        for _ in range(max_leaves - 1):
            for leaf in new_leaves:
                split = self._fitter.best_split(leaf, self.term_count) if leaf.depth < self._limits.depth else None
                if split is not None:
                    gain = split.gain / self.split_length(leaf, split.literal)
                    heapq.heappush(queue, (-gain, next(arrivals), leaf, split.literal))
            if not queue or deadline.passed:
                break
            _, _, node, literal = heapq.heappop(queue)
            new_leaves = list(self._fitter.split(node, literal))
            nodes += new_leaves
        return nodes

    def split_length(self, node: FormulaNode, literal: Literal) -> int:
        """Return the length that splitting a node adds. In a list, the new rule repeats the tests that the node met."""
        repeated = node.met_length if self._limits.is_list else 0
        return repeated + condition_length(literal.condition)

    def _pruning_of(self, node: FormulaNode) -> _Pruning:
        """Return a node's best prunings, given those of its children."""
        leaf_losses = np.array([formula.loss for formula in node.formulas])
        if node.children is None:
            return _Pruning(leaf_losses, np.full(len(leaf_losses), _IS_LEAF))
        cost = self.split_length(node, node.literal)
        if_true, if_false = (self._prunings[child].losses for child in node.children)
        size = max(min(cost + len(if_true) + len(if_false) - 1, self._limits.length + 1), len(leaf_losses))
        losses = np.pad(leaf_losses, (0, size - len(leaf_losses)), "edge")
        true_lengths = np.full(size, _IS_LEAF)
        for true_length, true_loss in enumerate(if_true[: max(size - cost, 0)]):
            start = cost + true_length
            false_lengths = np.minimum(np.arange(size - start), len(if_false) - 1)
            split_losses = true_loss + if_false[false_lengths] + tuning.NUMBER_STEPWISE.min_gain * cost
            is_better = split_losses < losses[start:]
            losses[start:][is_better] = split_losses[is_better]
            true_lengths[start:][is_better] = true_length
        return _Pruning(losses, true_lengths)

    def _steps(self, length: int) -> list[Step]:
        """Return the best pruning within a length, with each true side nested under its test."""
        steps = []
        pending = [(self.root, 0, length)]
        while pending:
            node, depth, length = pending.pop()
            pruning = self._prunings[node]
            length = min(length, len(pruning.losses) - 1)
            true_length = int(pruning.true_lengths[length])
            if node.children is None or true_length == _IS_LEAF:
                steps.append(Step(depth, Leaf(0, formula=self._fitter.formula(node, length))))
                continue
            steps.append(Step(depth, node.literal))
            pending.append((node.children[1], depth, length - true_length - self.split_length(node, node.literal)))
            pending.append((node.children[0], depth + 1, true_length))
        return steps


def _as_list(steps: list[Step]) -> Graph:
    """Return the ordered list in which each rule has all the tests that enclose its leaf."""
    rules: list[Rule] = list(Graph.from_steps(steps).rules())
    return Graph.from_list(rules)
