"""Finding a shorter way to say a list that makes almost no errors, as when the model is itself a short list.

Errors drive the annealer. With rules to spare, it stops at the first list that makes none, which is seldom the
shortest. It also spends rules on the bins that the model's thresholds run through. So the search is repeated with too
few rules for the list as it stands, and with the list's own exact thresholds as the only edges of the bins.
"""

import math

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import MAX_BINS, BinnedRows, index_rows
from rulelens.extractors.distill.lists.annealing import Annealer, Budget
from rulelens.extractors.distill.lists.simplifying import ListSimplifier, term_count
from rulelens.extractors.distill.queries import Queries
from rulelens.induction.binning import Bins
from rulelens.induction.thresholds import thresholds_by_quantity
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Rule
from rulelens.schema import Schema

_MAX_EDGES = MAX_BINS - 2  # One more bin lies above the last edge, and one holds missing values.


def error_rate(rules: list[Rule], queries: Queries, schema: Schema) -> float:
    """Return the share of the queries that a list gets wrong."""
    answers = Evaluator(Graph.from_list(rules), schema).labels(queries.rows)
    return float((answers != queries.labels).mean())


class ListShortener:
    """Replaces nearly exact lists with shorter lists of single tests.

    Parameters
    ----------
    queries : Queries
        The rows on which lists are compared.
    class_count : int
        The number of classes.
    schema : Schema
        The rows' features.
    bins : Bins
        The bins of the first search, whose categories are kept.
    penalty_share : float
        The share of the rows that a rule or term must correct. It is raised to a whole row if it is less.
    """

    def __init__(self, queries: Queries, class_count: int, schema: Schema, bins: Bins, penalty_share: float) -> None:
        self._queries = queries
        self._class_count = class_count
        self._schema = schema
        self._bins = bins
        self._penalty_share = max(penalty_share, 1 / len(queries.labels))

    def shorten(self, rules: list[Rule], budget: Budget, rng: np.random.Generator, deadline: Deadline) -> list[Rule]:
        """Return the list with the fewest errors, rules and terms together, which may be the one given."""
        if not 1 < len(rules) <= tuning.LIST_SHORTENED_RULES or deadline.passed:
            return rules
        tolerance = tuning.LIST_NEARLY_EXACT * min(tuning.LIST_NEARLY_EXACT_RULES / len(rules), 1)
        if error_rate(rules, self._queries, self._schema) > tolerance:
            return rules

        simplifier = ListSimplifier(self._queries, self._class_count, self._schema, self._penalty_share)
        while not deadline.passed:
            better = self._find_better(rules, budget, simplifier, rng, deadline)
            if better is None:
                break
            rules = better
        return rules

    def _find_better(
        self,
        rules: list[Rule],
        budget: Budget,
        simplifier: ListSimplifier,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> list[Rule] | None:
        """Return the first list with a lower loss that simplifying or some brief runs of the annealer find."""
        loss = self._loss(rules)
        # A rule that has been dropped may have hidden the rows that place another rule's threshold.
        simplified = simplifier.simplify(rules, deadline)
        if self._loss(simplified) < loss:
            return simplified

        bins = self._bins_at_thresholds(rules)
        sample = self._queries.first(tuning.LIST_SHORTENING_ROWS)
        table = index_rows(bins, sample.rows, sample.labels, self._class_count)
        # The default class decides how long a list must be, and annealing seldom changes it.
        default_labels = list(dict.fromkeys(rule.leaf.label for rule in reversed(rules)))

        for attempt in range(tuning.LIST_SHORTENING_PATIENCE // len(rules)):
            if deadline.passed:
                break
            turn, default_index = divmod(attempt, len(default_labels))
            # With as many rules as before, a list may still have fewer terms.
            rule_count = len(rules) - 1 if turn % tuning.LIST_SHORTENING_TURNS == 0 else len(rules)
            smaller = Budget(rule_count, budget.conditions, terms=1)
            annealer = self._anneal(table, smaller, default_labels[default_index], rng, deadline)
            if annealer.error_rate() > tuning.LIST_NEARLY_EXACT:
                continue
            candidate = simplifier.simplify(annealer.to_rules(bins, self._schema), deadline)
            if self._loss(candidate) < loss:
                return candidate
        return None

    def _anneal(
        self, table: BinnedRows, budget: Budget, default_label: int, rng: np.random.Generator, deadline: Deadline
    ) -> Annealer:
        annealer = Annealer(table, budget, rng, default_label)
        annealer.anneal(tuning.LIST_SHORTENING_WORK * budget.rules, deadline, few_rows=True)
        annealer.quench(self._penalty_share, deadline)
        return annealer

    def _loss(self, rules: list[Rule]) -> float:
        size = len(rules) + sum(term_count(rule) for rule in rules)
        return error_rate(rules, self._queries, self._schema) + self._penalty_share * size

    def _bins_at_thresholds(self, rules: list[Rule]) -> Bins:
        """Return bins that cut each numeric feature at the list's thresholds and nowhere else."""
        thresholds = thresholds_by_quantity(Graph.from_list(rules))
        old = self._bins
        is_dense = isinstance(self._queries.rows, np.ndarray)
        uppers = []
        common_offsets = []
        for feature, is_category in enumerate(old.is_category):
            if is_category:
                uppers.append(old.upper[old.starts[feature] : old.starts[feature + 1]].tolist())
                common_offsets.append(old.common[feature] - old.starts[feature])
                continue
            edges = sorted(filter(math.isfinite, thresholds.get(feature, ())))[:_MAX_EDGES]
            upper = [*edges, math.inf]
            if old.has_missing[feature]:
                upper.append(math.nan)
            uppers.append(upper)
            common_value = self._schema[feature].fill if is_dense else 0.0
            common_offsets.append(sum(edge < common_value for edge in edges))

        starts = np.cumsum([0, *map(len, uppers)])
        return old._replace(starts=starts, upper=np.concatenate(uppers), common=starts[:-1] + common_offsets)
