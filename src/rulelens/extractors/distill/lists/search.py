"""The search for the best list within a budget, on queries that are drawn once for all budgets."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.threads import in_threads
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.blending import blends_mislead
from rulelens.extractors.distill.lists.annealing import Annealer, Budget
from rulelens.extractors.distill.lists.shortening import ListShortener, error_rate
from rulelens.extractors.distill.lists.simplifying import ListSimplifier
from rulelens.extractors.distill.lists.soft_list import SoftList
from rulelens.extractors.distill.lists.sum_columns import SumColumns, indicator_tests
from rulelens.extractors.distill.queries import Queries, QuerySource
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import InSet, atoms
from rulelens.rules.graph import Graph, Rule
from rulelens.rules.simplify import simplify

_WORK_PER_SECOND = 1e9  # Work is counted, and not timed, so that the same seed gives the same list.


class ListSearch:
    """Draws queries from a problem, and finds lists on them.

    Parameters
    ----------
    problem : Problem
        The network and its real rows.
    class_weights : ndarray
        For each class, how much its rows count.
    effort : float
        Scales the number of queries and the work.
    rng : Generator
        The source of all randomness.
    deadline : Deadline
        The end of the whole extraction, of whose time the queries take a part.

    Attributes
    ----------
    query_count : int
        The number of new rows that the network was asked about.
    """

    def __init__(
        self, problem: Problem, class_weights: Array, effort: float, rng: np.random.Generator, deadline: Deadline
    ) -> None:
        self._problem = problem
        self._rng = rng
        self._source = QuerySource(problem, class_weights, rng)
        self._space = self._source.space
        self._schema = self._space.schema
        self._bins = self._source.bins
        self._sum_columns: SumColumns | None = None
        self._work = effort * _full_work(len(problem))

        pilot = deadline.share(tuning.LIST_TRIAL_TIME)
        blend = problem.queries_left > 0 and not blends_mislead(self._source, rng, pilot)
        wanted = _wanted_queries(len(problem), self._source.max_count, effort)
        wanted = min(wanted, len(problem) + problem.queries_left)
        self._queries = self._source.draw(problem, wanted, blend, deadline.share(tuning.LIST_QUERY_TIME))
        self.query_count = self._source.query_count

        self._has_few_rows = not blend and len(problem) < tuning.LIST_FEW_ROWS
        if not self._has_few_rows:
            held_back_count = int(tuning.LIST_HELD_BACK_SHARE * len(self._queries.labels))
            self._queries, self._held_back = self._queries.split(held_back_count)
        self._table = self._source.binned(self._queries)

    def best_list(self, budget: Budget, share: float, deadline: Deadline) -> Graph:
        """Return the most faithful list found with this share of the work, over the problem's own features."""
        budget_share = min(budget.rules / tuning.LIST_FULL_WORK_RULES, 1)
        work = share * self._work * budget_share**tuning.LIST_WORK_BY_RULES
        if self._has_few_rows:
            penalty_share = _few_rows_penalty(self._queries)
            rules = self._from_few_rows(budget, penalty_share, work, deadline)
        else:
            rules, error = self._from_many_rows(budget, work, deadline.share(tuning.LIST_SEARCH_TIME))
            penalty_share = self._penalty_share(error, budget)

        sample = self._queries.first(tuning.LIST_SIMPLIFYING_ROWS)
        class_count = len(self._problem.classes)
        rules = ListSimplifier(sample, class_count, self._schema, penalty_share).simplify(rules, deadline)
        shortener = ListShortener(sample, class_count, self._schema, self._bins, penalty_share)
        rules = shortener.shorten(rules, budget, self._rng, deadline)
        return simplify(Graph.from_list([self._widen(rule) for rule in rules]))

    def _widen(self, rule: Rule) -> Rule:
        return Rule(tuple(map(self._space.widen, rule.literals)), rule.leaf)

    def _penalty_share(self, error: float, budget: Budget) -> float:
        """Return the share of the rows that a term must correct, in a list with this error rate."""
        share_of_errors = tuning.LIST_PENALTY_ERROR_SHARE * error
        share_of_real_rows = tuning.LIST_PENALTY_REAL_ROWS / len(self._problem)
        term_count = max(math.prod(budget), tuning.LIST_PENALTY_MIN_TERMS)
        return max(share_of_errors, share_of_real_rows) / term_count

    def _from_many_rows(self, budget: Budget, work: float, deadline: Deadline) -> tuple[list[Rule], float]:
        """Return the best of the kinds of list that the budget allows, and its error rate on held-back queries."""
        annealing_rng, sums_rng = self._rng.spawn(2)
        if budget.terms == 1:
            candidates = self._annealed_lists(budget, work, annealing_rng, deadline)
        elif self._space.is_text and len(self._schema) > tuning.LIST_MAX_COUNTED_WORDS:
            candidates = self._lists_of_sums(budget, work, sums_rng, deadline)
        else:
            work_of_each = tuning.LIST_WORK_OF_EACH_KIND * work
            searches = [
                partial(self._annealed_lists, budget, work_of_each, annealing_rng, deadline),
                partial(self._lists_of_sums, budget, work_of_each, sums_rng, deadline),
            ]
            annealed, with_sums = in_threads(lambda search: search(), searches)
            candidates = annealed + with_sums
        errors = [error_rate(rules, self._held_back, self._schema) for rules in candidates]
        best = int(np.argmin(errors))
        return candidates[best], errors[best]

    def _annealed_lists(
        self, budget: Budget, work: float, rng: np.random.Generator, deadline: Deadline
    ) -> list[list[Rule]]:
        annealer = Annealer(self._table, budget, rng)
        annealer.anneal(work, deadline.share(tuning.LIST_ANNEALING_TIME))
        annealer.quench(self._penalty_share(annealer.error_rate(), budget), deadline)
        return [annealer.to_rules(self._bins, self._schema)]

    def _lists_of_sums(
        self, budget: Budget, work: float, rng: np.random.Generator, deadline: Deadline
    ) -> list[list[Rule]]:
        """Return a list of weighted sums, and the briefly annealed list that it started from."""
        is_text = self._space.is_text
        start_budget = budget._replace(terms=1) if is_text else budget
        annealer = Annealer(self._table, start_budget, rng)
        annealer.anneal(tuning.SOFT_START_WORK * work, deadline.share(tuning.SOFT_START_TIME))
        start = annealer.to_rules(self._bins, self._schema)
        if len(start) == 1 or deadline.passed:
            return [start]

        soft_list = SoftList(annealer, self._columns_for(start), budget, is_text, rng)
        soft_list.train((1 - tuning.SOFT_START_WORK) * work, deadline)
        return [soft_list.to_rules(), start]

    def _columns_for(self, rules: list[Rule]) -> SumColumns:
        """Return the columns for sums, with the sets of categories that a list has found among them."""
        general = indicator_tests(self._queries.first(tuning.SOFT_INDICATOR_ROWS), self._schema)
        found = _category_sets(rules)[: tuning.SOFT_MAX_FOUND_SETS]
        tests = list(dict.fromkeys([*general, *found]))
        # The lists of a fidelity curve mostly have the same tests.
        if self._sum_columns is None or self._sum_columns.tests != tests:
            self._sum_columns = SumColumns(self._queries, self._schema, tests)
        return self._sum_columns

    def _from_few_rows(self, budget: Budget, penalty_share: float, work: float, deadline: Deadline) -> list[Rule]:
        """Anneal several lists of single tests, and return the one with the fewest errors and tests together."""
        restarts = tuning.LIST_RESTARTS
        by_frequency = np.argsort(-np.bincount(self._queries.labels, minlength=2), kind="stable")
        annealers = []
        for restart in range(restarts):
            # The two commonest classes take turns as the default.
            annealer = Annealer(self._table, budget._replace(terms=1), self._rng, by_frequency[restart % 2])
            time_share = tuning.LIST_SEARCH_TIME / (restarts - restart)
            annealer.anneal(work / restarts, deadline.share(time_share), few_rows=True)
            annealer.quench(penalty_share, deadline)
            annealers.append(annealer)

        best = min(annealers, key=lambda annealer: annealer.error_rate() + penalty_share * annealer.test_counts().sum())
        return best.to_rules(self._bins, self._schema)


def _full_work(row_count: int) -> float:
    """Return the work for a problem with this many real rows, at an effort of 1."""
    seconds = (row_count / tuning.LIST_ROWS_FOR_A_SECOND) ** tuning.LIST_WORK_BY_ROWS
    return _WORK_PER_SECOND * float(np.clip(seconds, *tuning.LIST_SECONDS))


def _wanted_queries(row_count: int, fit_in_memory: float, effort: float) -> float:
    """Return how many rows the network should label."""
    fewest_per_row, most_per_row = tuning.LIST_QUERIES_PER_ROW
    per_row = min(fewest_per_row + row_count / tuning.LIST_ROWS_PER_EXTRA_QUERY, most_per_row)
    wanted = min(tuning.LIST_BASE_QUERIES + per_row * row_count, tuning.LIST_MAX_QUERIES, fit_in_memory)
    power = tuning.LIST_QUERIES_BY_LOW_EFFORT if effort < 1 else tuning.LIST_QUERIES_BY_HIGH_EFFORT
    return float(wanted * effort**power)


def _few_rows_penalty(queries: Queries) -> float:
    """Return the share of few rows that a test must correct."""
    _, last_penalty = tuning.LIST_FEW_ROWS_PENALTY
    return last_penalty / len(queries.labels)


def _category_sets(rules: list[Rule]) -> list[InSet]:
    sets = []
    for rule in rules:
        for literal in rule.literals:
            sets += [atom for atom in atoms(literal.condition) if isinstance(atom, InSet)]
    return sets
