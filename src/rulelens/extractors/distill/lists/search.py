"""The search for the best list within a budget, on queries that are drawn once for all budgets."""

from __future__ import annotations

from itertools import chain

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.splitting import hold_back
from rulelens._core.threads import in_threads
from rulelens.extractors.distill.lists.annealing import Annealer, Budget
from rulelens.extractors.distill.lists.inputs import Inputs, indicator_tests
from rulelens.extractors.distill.lists.polishing import Polisher
from rulelens.extractors.distill.lists.weighting import Weigher
from rulelens.extractors.distill.queries import Queries, QuerySource
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Condition, InSet, Threshold, as_sum
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Rule
from rulelens.rules.simplify import simplify

_MOST_LESSONS = 600_000
_POLISHED_ROWS = 2**17
_FEW_ROWS = 5000
_RESTARTS = 8
_FEW_WORDS = 200  # Among more, counts of words that are present or absent are hard to read, and do worse than sums.


class ListSearch:
    """Draws queries from a problem, and finds lists on them. ``effort`` scales the queries and the work."""

    def __init__(
        self, problem: Problem, class_weights: Array, effort: float, rng: np.random.Generator, deadline: Deadline
    ) -> None:
        self._problem, self._rng = problem, rng
        self._source = QuerySource(problem, class_weights, rng)
        self._space, self._bins = self._source.space, self._source.bins
        self._inputs: Inputs | None = None
        real = len(problem)
        self._work = effort * 1e9 * float(np.clip((real / 1000) ** 1.5, 0.25, 22))
        wanted = min(min(100, 15 + real / 30) * real + 10_000, _MOST_LESSONS, self._source.max_count)
        wanted *= min(effort, effort**0.5) ** 0.75
        blend = not self._blends_mislead(deadline.share(0.2))
        self._queries = self._source.draw(problem, wanted, blend, deadline.share(0.3))
        self.query_count, self._has_few_rows = len(self._queries.labels), not blend and real < _FEW_ROWS
        if not self._has_few_rows:  # The last queries are kept back, to choose between lists.
            self._queries, self._spare = self._queries.split(self.query_count // 12)
            self._table = self._source.binned(self._queries)

    def best_list(self, budget: Budget, share: float, deadline: Deadline) -> Graph:
        """Return the most faithful list found with this share of the work."""
        work = share * self._work * min(budget.rules / 64, 1) ** 0.3
        if self._has_few_rows:
            rules = self._from_few_rows(self._queries, budget, _RESTARTS, work, deadline)
        else:
            rules = self._from_queries(budget, work, deadline)
        return simplify(Graph.from_list([Rule(tuple(map(self._space.widen, tests)), leaf) for tests, leaf in rules]))

    def _error(self, rules: list[Rule], queries: Queries) -> float:
        given = Evaluator(Graph.from_list(rules), self._space.schema).labels(queries.rows)
        return float((given != queries.labels).mean())

    def _price(self, error: float, budget: Budget) -> float:
        """Return the share of rows that a term must mend: its part of 1% of the errors, and of five real rows."""
        return max(0.01 * error, 5 / len(self._problem)) / max(float(np.prod(budget)), 100)

    def _polished(self, rules: list[Rule], queries: Queries, price: float, deadline: Deadline) -> list[Rule]:
        head = queries.first(_POLISHED_ROWS)
        return Polisher(*head, len(self._problem.classes), self._space.schema, price).polish(rules, deadline)

    def _from_queries(self, budget: Budget, work: float, deadline: Deadline) -> list[Rule]:
        """Return the better of an annealed list and, if the budget allows, a list of weighted sums."""
        searching, (first, second) = deadline.share(0.8), self._rng.spawn(2)
        if budget.terms == 1:
            lists = self._counted(budget, work, first, searching)
        elif self._space.is_text and len(self._space.schema) > _FEW_WORDS:
            lists = self._weighted(budget, work, first, searching)
        else:
            jobs = [(self._counted, first), (self._weighted, second)]
            lists = list(chain(*in_threads(lambda job: job[0](budget, 0.55 * work, job[1], searching), jobs)))
        errors = [self._error(rules, self._spare) for rules in lists]
        return self._polished(lists[int(np.argmin(errors))], self._queries, self._price(min(errors), budget), deadline)

    def _counted(self, budget: Budget, work: float, rng: np.random.Generator, deadline: Deadline) -> list[list[Rule]]:
        annealer = Annealer(self._table, budget, rng)
        annealer.anneal(work, deadline.share(0.9))
        annealer.settle(self._price(annealer.error_rate(), budget), deadline)
        return [annealer.listed(self._bins, self._space.schema)]

    def _weighted(self, budget: Budget, work: float, rng: np.random.Generator, deadline: Deadline) -> list[list[Rule]]:
        schema, is_text = self._space.schema, self._space.is_text
        annealer = Annealer(self._table, budget._replace(terms=1) if is_text else budget, rng)
        annealer.anneal(0.1 * work, deadline.share(0.15))
        start = annealer.listed(self._bins, schema)
        if len(start) == 1 or deadline.passed:
            return [start]
        sets = [item for rule in start for test, _ in rule.literals for item in _sets_in(test)]
        tests = list(dict.fromkeys(indicator_tests(*self._queries.first(32_768), schema) + sets[:50]))
        if self._inputs is None or self._inputs.tests != tests:  # The sizes of a curve mostly share them.
            self._inputs = Inputs(*self._queries, schema, tests)
        weigher = Weigher(annealer, self._inputs, budget, is_text, rng)
        weigher.train(0.9 * work, deadline)
        return [weigher.listed(), start]

    def _from_few_rows(
        self, queries: Queries, budget: Budget, tries: int, work: float, deadline: Deadline
    ) -> list[Rule]:
        """Anneal plain lists towards the two commonest default classes; keep the least in errors and terms together."""
        table, price = self._source.binned(queries), 0.75 / len(queries.labels)
        frequent = np.argsort(-np.bincount(queries.labels, minlength=2), kind="stable")
        annealers = [Annealer(table, budget._replace(terms=1), self._rng, frequent[done % 2]) for done in range(tries)]
        for done, annealer in enumerate(annealers):
            annealer.anneal(work / tries, deadline.share(0.8 / (tries - done)), scarce=True)
            annealer.settle(price, deadline)
        best = min(annealers, key=lambda annealer: annealer.error_rate() + price * annealer.atom_counts().sum())
        return self._polished(best.listed(self._bins, self._space.schema), queries, price, deadline)

    def _blends_mislead(self, deadline: Deadline) -> bool:
        """Tell whether a quick list does clearly better on held-back real rows without blends than with them.

        Where only some combinations of values can occur, as on a game board, many blends are impossible rows,
        and the network's answers on them say little about real ones.
        """
        problem, budget, work = self._problem, Budget(48, 6, 1), min(0.12 * self._work, 3e8)
        if len(problem) < 200 or self._space.is_text or deadline.remaining < 2 * work / 1e9:
            return False
        chosen = self._rng.permutation(len(problem))[:4000]
        held, rest = map(problem.take, hold_back(chosen, len(chosen) // 4, problem.copies))
        unseen = Queries(self._space.narrow(held.rows), held.labels)
        annealer = Annealer(
            self._source.binned(self._source.draw(rest, 12 * len(rest), True, deadline)), budget, self._rng
        )
        annealer.anneal(work, deadline.share(0.5))
        blended = self._error(annealer.listed(self._bins, self._space.schema), unseen)
        alone = self._error(
            self._from_few_rows(self._source.draw(rest, len(rest), False, deadline), budget, 2, work, deadline), unseen
        )
        return blended - alone > 2 * np.sqrt((blended + alone) / len(held))


def _sets_in(test: Condition) -> list[InSet]:
    items = [test] if isinstance(test, Threshold | InSet) else as_sum(test).sum.inputs
    return [item for item in items if isinstance(item, InSet)]
