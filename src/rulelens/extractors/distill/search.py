"""The search for the best list within a budget, on lessons that are drawn once for all budgets."""

from __future__ import annotations

import numpy as np

from rulelens.compute import Deadline
from rulelens.extractors.distill.annealing import Annealer, Budget
from rulelens.extractors.distill.focus import Focus
from rulelens.extractors.distill.inputs import Inputs, indicator_tests
from rulelens.extractors.distill.lessons import BATCH_ROWS, draw_lessons
from rulelens.extractors.distill.polishing import Polisher
from rulelens.extractors.distill.table import MAX_BINS, tabulate
from rulelens.extractors.distill.weighting import Weigher
from rulelens.induction.binning import fit_bins
from rulelens.matrix import Array
from rulelens.networks.base import spread_sample
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import InSet, Literal, MofN
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Rule
from rulelens.rules.simplify import simplify

K = {
    "mult": 60,
    "cells": 30e6,
    "nmax": 600_000,
    "work": 1.0,
    "share": 0.4,
    "swork": 1.0,
    "ppr": 0.02,
    "minp": 0.05,
    "tbins": 1500,
    "log": 0,
    "wbins": 2,
}


class Search:
    """Draws lessons from a problem, and finds lists on them. ``effort`` scales the lessons and the work."""

    def __init__(
        self, problem: Problem, class_weights: Array, effort: float, rng: np.random.Generator, deadline: Deadline
    ) -> None:
        self._rng, self._focus, real = rng, Focus(problem), len(problem)
        schema, sample = self._focus.schema, self._focus.narrow(spread_sample(problem.rows, 16_384))
        self._bins = fit_bins(
            sample,
            schema,
            K["wbins"] if len(schema) > 1000 else int(np.clip(K["tbins"] // len(schema), 6, MAX_BINS - 1)),
        )
        per_row = problem.rows.size / real if isinstance(sample, np.ndarray) else problem.rows.size / real
        count = min(K["mult"] * real + 20_000, K["nmax"], K["cells"] / (per_row / 4 + 16)) * effort**0.5
        count = BATCH_ROWS * max(int(count) // BATCH_ROWS, 16)
        lessons = draw_lessons(problem, self._focus, count, class_weights, rng, deadline.share(0.3))
        # The last lessons are kept back, to choose between the two kinds of list.
        fitted = len(lessons.labels) - BATCH_ROWS * (len(lessons.labels) // BATCH_ROWS // 12)
        self._rows, self._labels = lessons.rows[:fitted], lessons.labels[:fitted]
        self._spare = lessons.rows[fitted:], lessons.labels[fitted:]
        self._table = tabulate(self._bins, self._rows, self._labels, len(problem.classes))
        self._work = effort * K["work"] * 1e9 * float(np.clip(real / 1000, 0.2, 16))
        self._lessons_per_row = max(fitted / real, 1.0)
        self.lesson_count = len(lessons.labels)

    def best_list(self, budget: Budget, share: float, deadline: Deadline) -> Graph:
        """Return the most faithful list found with this share of the work."""
        schema, work, has_sums = self._focus.schema, share * self._work, budget.terms > 1
        annealer = Annealer(self._table, budget, self._rng)
        annealer.anneal(work * (K["share"] if has_sums else 1), deadline.share(0.3 if has_sums else 0.8))
        # All terms together may be thinned at the cost of a small share of the errors, or of a fraction of a real row each.
        price = max(
            K["ppr"] * annealer.error_rate() * len(self._labels) / np.prod(budget), K["minp"] * self._lessons_per_row
        )
        annealer.settle(price, deadline.share(0.3))
        lists = [annealer.listed(self._bins, schema)]
        if has_sums and len(lists[0]) > 1 and not deadline.passed:
            head = slice(0, 32_768)
            sets = [test for rule in lists[0] for literal in rule.literals for test in _sets_in(literal)]
            tests = list(dict.fromkeys(indicator_tests(self._rows[head], self._labels[head], schema) + sets[:100]))
            weigher = Weigher(annealer, Inputs(self._rows, self._labels, schema, tests), self._rng)
            weigher.train(work * K["swork"] * (1 - K["share"]), deadline.share(0.7))
            lists.append(weigher.listed())
            if K["log"]:
                print("raw", 1 - self._errors(lists[1]) / len(self._spare[1]), end=" ")
        count = min(len(self._labels), 2**17)
        polisher = Polisher(
            self._rows[:count], self._labels[:count], self._table.of_class, schema, price * count / len(self._labels)
        )
        self.lists = lists = [polisher.polish(rules, deadline) for rules in lists]
        self.scores = [1 - self._errors(rules) / len(self._spare[1]) for rules in lists]
        return self.graph(min(lists, key=self._errors))

    def graph(self, best):
        return simplify(
            Graph.from_list([Rule(tuple(map(self._focus.widen, rule.literals)), rule.leaf) for rule in best])
        )

    def _errors(self, rules: list[Rule]) -> int:
        rows, labels = self._spare
        return int((Evaluator(Graph.from_list(rules), self._focus.schema).labels(rows) != labels).sum())


def _sets_in(literal: Literal) -> list[InSet]:
    atoms = literal.condition.literals if isinstance(literal.condition, MofN) else [literal]
    return [atom.condition for atom in atoms if isinstance(atom.condition, InSet)]
