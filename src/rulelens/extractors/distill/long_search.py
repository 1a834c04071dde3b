"""The search within budgets of rules, conditions and terms: one ordered list, or a curve of lists of growing size."""

from __future__ import annotations

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.splitting import hold_back
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.choice import Found, curve_point
from rulelens.extractors.distill.labelled_columns import LabelledColumns
from rulelens.extractors.distill.lists.annealing import Budget
from rulelens.extractors.distill.lists.search import ListSearch
from rulelens.extractors.distill.nested.finishing import Finisher
from rulelens.networks.base import spread_sample
from rulelens.networks.problem import Problem
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph
from rulelens.rules.record import CurvePoint

_MIN_WORK_SHARE = 0.05  # Of the work for the longest list, for any list of a curve.


def find_list(
    problem: Problem, budget: Budget, class_weights: Array, effort: float, rng: np.random.Generator, deadline: Deadline
) -> Found:
    """Return the most faithful list that was found within the budget."""
    search = ListSearch(problem, class_weights, effort, rng, deadline)
    graph = _borne_out(search.best_list(budget, 1.0, deadline), problem)
    return Found(graph, [], None, search.query_count)


def _borne_out(graph: Graph, problem: Problem) -> Graph:
    """Drop the rules and conditions that only blends of rows gave a reason for, and arrange the rest for reading."""
    rows = spread_sample(problem.rows, tuning.MAX_REAL_ROWS)
    labels = spread_sample(problem.labels, tuning.MAX_REAL_ROWS)
    real = LabelledColumns(rows, labels, problem.schema, len(problem.classes))
    finisher = Finisher(graph.steps(), real, real, min_gain=-1)
    finisher.prune(strictly=len(problem) >= tuning.STRICT_PRUNING_ROWS)
    finisher.sort_conditions()
    return Graph.from_steps(finisher.steps())


class ListCurve:
    """Fits lists of growing size on most rows, and measures each on the others. The parameters are `find_list`'s."""

    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        class_weights: Array,
        effort: float,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        held_rows, fitted_rows = hold_back(rng.permutation(len(problem)), len(problem) // tuning.PARTS, problem.copies)
        self._held = problem.take(held_rows)
        self._fitted = problem.take(fitted_rows)
        self._search = ListSearch(self._fitted, class_weights, effort, rng, deadline)
        self._budget = budget
        self._deadline = deadline
        self._tested: list[tuple[CurvePoint, Graph]] = []

    def trace(self, target_fidelity: float | None) -> Found:
        """Return the smallest list that reaches the target, or else the most faithful."""
        too_few = 0
        for rule_count in self._rule_counts():
            fidelity = self._test(rule_count)
            if target_fidelity is not None and fidelity >= target_fidelity:
                self._bisect(too_few, rule_count, target_fidelity)
                break
            if self._deadline.passed:
                break
            too_few = rule_count

        goal = 1.0 if target_fidelity is None else target_fidelity
        chosen, graph = min(self._tested, key=lambda pair: (-min(pair[0].fidelity, goal), pair[0]))
        by_fidelity = sorted((point for point, _ in self._tested), key=lambda point: point.fidelity)
        best_of_size = {point.rule_count: point for point in by_fidelity}
        return Found(graph, sorted(best_of_size.values()), chosen, self._search.query_count)

    def _rule_counts(self) -> list[int]:
        """Return ascending sizes up to the budget, two for each doubling."""
        most = self._budget.rules
        return sorted({min(round(2 ** (step / 2)), most) for step in range(2 * most.bit_length() + 1)})

    def _bisect(self, too_few: int, enough: int, target_fidelity: float) -> None:
        while enough - too_few > 1 and not self._deadline.passed:
            middle = (too_few + enough) // 2
            if self._test(middle) >= target_fidelity:
                enough = middle
            else:
                too_few = middle

    def _test(self, rule_count: int) -> float:
        """Find a list of this size, keep it, and return its fidelity on the held-back rows."""
        share = rule_count / self._budget.rules
        budget = self._budget._replace(rules=rule_count)
        graph = self._search.best_list(budget, max(share / 2, _MIN_WORK_SHARE), self._deadline.share(share))
        graph = _borne_out(graph, self._fitted)
        labels = Evaluator(graph, self._held.schema).labels(self._held.rows)
        fidelity = float(np.average(labels == self._held.labels, weights=self._held.weights))
        self._tested.append((curve_point(graph, fidelity), graph))
        return fidelity
