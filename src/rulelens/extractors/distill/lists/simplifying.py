"""Making a list easier to read at little cost: fewer conditions and terms, whole weights and short thresholds.

Thresholds are chosen on the rows' exact values here, so they need not be edges of the annealer's bins.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL, WORD_BITS, class_sets, overlap, pack, unpack
from rulelens._core.deadline import Deadline
from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array, matrix_view
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.cuts import best_cut
from rulelens.extractors.distill.lists.coverage import CoverageList
from rulelens.extractors.distill.queries import Queries
from rulelens.induction.splits import column
from rulelens.rules.conditions import Atom, Literal, MofN, Sum, Threshold, WeightedSum, above, mentions
from rulelens.rules.evaluator import holds
from rulelens.rules.graph import Rule
from rulelens.schema import Schema

_MAX_WHOLE_WEIGHT = 2**62  # Larger weights do not fit the integers in which their common divisor is found.


class _RuleNumbers(NamedTuple):
    """Where each rule of a `CoverageList` stood in the list that was given."""

    numbers: Array


def term_count(rule: Rule) -> int:
    """Count the terms in all of a rule's conditions."""
    return sum(len(mentions(literal.condition)) for literal in rule.literals)


class ListSimplifier:
    """Simplifies lists on labelled rows.

    Parameters
    ----------
    queries : Queries
        The rows and their labels.
    class_count : int
        The number of classes.
    schema : Schema
        The rows' features.
    penalty_share : float
        A term stays only if it corrects more than this share of the rows.
    """

    def __init__(self, queries: Queries, class_count: int, schema: Schema, penalty_share: float) -> None:
        rows, labels = queries
        # Tests read whole columns.
        self._rows = np.asfortranarray(rows) if isinstance(rows, np.ndarray) else rows
        self._schema = schema
        self._penalty = penalty_share * len(labels)
        self._rounding_slack = tuning.LIST_ROUNDING_SLACK * self._penalty
        self._of_class = class_sets(labels, class_count)
        self._everything = np.full(len(labels) // WORD_BITS, ALL)

    def simplify(self, rules: list[Rule], deadline: Deadline) -> list[Rule]:
        """Return the list with each condition, in turn, dropped or put in its plainest form."""
        rules = rules.copy()
        met = [[self._rows_meeting(literal) for literal in rule.literals] for rule in rules]
        coverage = CoverageList(
            of_class=self._of_class,
            labels=np.array([rule.leaf.label for rule in rules]),
            covers=np.stack([self._intersection(sets) for sets in met]),
            bodies=_RuleNumbers(np.arange(len(rules))),
        )
        self._prune(coverage, rules)

        right = coverage.right_from()
        reaching = self._everything
        for place, number in enumerate(coverage.bodies.numbers[:-1]):
            own_class = self._of_class[coverage.labels[place]]
            good = reaching & own_class & ~right[place + 1]
            bad = reaching & ~own_class & right[place + 1]
            rules[number], cover = self._simplify_rule(rules[number], met[number], good, bad, deadline)
            coverage.covers[place] = cover
            reaching = reaching & ~cover

        self._prune(coverage, rules)
        return [rules[number] for number in coverage.bodies.numbers]

    def _prune(self, coverage: CoverageList[_RuleNumbers], rules: list[Rule]) -> None:
        terms = np.array([term_count(rules[number]) for number in coverage.bodies.numbers[:-1]])
        coverage.prune(len(rules), tuning.LIST_RULE_PENALTY_SHARE * self._penalty * terms)

    def _simplify_rule(
        self, rule: Rule, met: list[Array], good: Array, bad: Array, deadline: Deadline
    ) -> tuple[Rule, Array]:
        """Return the simpler rule and its cover. It should cover the ``good`` rows and not the ``bad`` ones."""
        is_good = unpack(good)
        kept: list[Literal] = []
        kept_met: list[Array] = []
        for position, literal in enumerate(rule.literals):
            at_stake = self._intersection([good | bad, *kept_met, *met[position + 1 :]])
            kept_out = at_stake & ~met[position]
            if overlap(kept_out, bad) - overlap(kept_out, good) <= self._penalty:
                continue
            rows = np.flatnonzero(unpack(at_stake))
            if deadline.passed:
                rows = rows[: tuning.LIST_BOUNDARY_ROWS]
            plainest = self._plainest(literal, rows, gains=np.where(is_good[rows], 1.0, -1.0))
            kept.append(plainest)
            kept_met.append(met[position] if plainest == literal else self._rows_meeting(plainest))
        return Rule(tuple(kept), rule.leaf), self._intersection(kept_met)

    def _rows_meeting(self, literal: Literal) -> Array:
        return pack(holds(literal.condition, self._rows, self._schema) == literal.holds)

    def _intersection(self, sets: list[Array]) -> Array:
        return np.bitwise_and.reduce([self._everything, *sets])

    def _is_word(self, item: int | Atom) -> bool:
        return isinstance(item, int) and self._schema[item].kind == "word"

    def _input_values(self, item: int | Atom, rows: Array) -> Array:
        if isinstance(item, int):
            values = column(matrix_view(self._rows), rows, item)
            return np.nan_to_num(values, nan=self._schema[item].fill)
        return holds(item, self._rows, self._schema)[rows].astype(np.float64)

    def _plainest(self, literal: Literal, rows: Array, gains: Array) -> Literal:
        """Return the literal's plainest form on the rows at stake, each of which has its gain for meeting it."""
        condition = literal.condition
        if not literal.holds:
            return self._plainest(literal.negated(), rows, -gains).negated()
        if isinstance(condition, Threshold):
            return Literal(self._plainest_threshold(condition, rows, gains))
        if isinstance(condition, WeightedSum):
            values = np.array([self._input_values(item, rows) for item in condition.sum.inputs])
            return (
                self._as_word_list(condition, values, gains) or self._rounded_sum(condition, values, gains) or literal
            )
        return literal

    def _plainest_threshold(self, test: Threshold, rows: Array, gains: Array) -> Threshold:
        tests_for_word = test.value == 0 and self._is_word(test.feature)
        if tests_for_word or test.value == math.inf:
            return test
        values = column(matrix_view(self._rows), rows, test.feature)
        is_known = ~np.isnan(values)
        values = values[is_known]
        gains = gains[is_known]
        cut = best_cut(values, gains, self._rounding_slack)
        if cut is None:
            return test

        improvement = gains @ (values > cut) - gains @ (values > test.value)
        # No threshold is plainer than zero, so another one must earn its digits.
        is_better = improvement > self._penalty if test.value == 0 else improvement >= -self._rounding_slack
        return above(self._schema, test.feature, cut, test.missing) if is_better else test

    def _as_word_list(self, condition: WeightedSum, values: Array, gains: Array) -> Literal | None:
        """Return "mentions any of" or "mentions none of" some of a sum's words, if that does as well as the sum."""
        weights = np.array(condition.sum.weights)
        is_word = np.array([self._is_word(item) for item in condition.sum.inputs])
        for sign in (1, -1):
            terms = np.flatnonzero(is_word & (sign * weights > 0)).tolist()
            mention_counts = (values[terms] > 0).sum(axis=0)
            for term in sorted(terms, key=lambda term: abs(weights[term])):
                is_mentioned = values[term] > 0
                is_only_mention = is_mentioned & (mention_counts == 1)
                if sign * gains @ is_only_mention <= self._penalty:
                    terms.remove(term)
                    mention_counts -= is_mentioned
            if not terms:
                continue

            wants_mention = sign > 0
            gain_of_words = gains @ ((mention_counts > 0) == wants_mention)
            gain_of_sum = gains @ (weights @ values > condition.value)
            dropped_count = len(weights) - len(terms)
            slack = self._penalty * dropped_count + self._rounding_slack * len(terms)
            if gain_of_words >= gain_of_sum - slack:
                words = [above(self._schema, condition.sum.features[term], 0.0) for term in terms]
                any_word = words[0] if len(words) == 1 else MofN(1, tuple(map(Literal, words)))
                return Literal(any_word, wants_mention)
        return None

    def _rounded_sum(self, condition: WeightedSum, values: Array, gains: Array) -> Literal | None:
        """Return the sum with fewer terms and small whole weights, or None if it is the same on all rows."""
        trials = _WeightTrials(condition, values, gains)
        weights, gain = trials.drop_terms(self._penalty)
        least_gain = gain - self._rounding_slack * np.count_nonzero(weights)
        for whole in _whole_multiples(weights):
            if trials.gain(whole) >= least_gain:
                break
        if np.abs(whole).max() < _MAX_WHOLE_WEIGHT:
            whole /= np.gcd.reduce(whole.astype(np.int64))

        # Mostly negative weights read better as positive ones against an upper bound.
        is_lower_bound = bool(whole.sum() > 0)
        if not is_lower_bound:
            whole = -whole
            gains = -gains
        cut = best_cut(whole @ values, gains, self._rounding_slack)
        if cut is None:
            return None

        terms = [term for term in np.argsort(-whole, kind="stable") if whole[term]]
        items = tuple(condition.sum.inputs[term] for term in terms)
        if len(items) > 1:
            return Literal(WeightedSum(Sum(items, tuple(whole[terms].tolist())), cut), is_lower_bound)
        if isinstance(items[0], int):
            return Literal(above(self._schema, items[0], cut), is_lower_bound)
        return Literal(items[0], is_lower_bound)


class _WeightTrials:
    """Tries other weights for a sum, given its inputs' ``values`` by term and row, and the rows' ``gains``."""

    def __init__(self, condition: WeightedSum, values: Array, gains: Array) -> None:
        self._weights = np.array(condition.sum.weights)
        self._threshold = condition.value
        self._values = values
        self._gains = gains
        distances = np.abs(self._weights @ values - condition.value)
        self._near = np.argsort(distances, kind="stable")[: tuning.LIST_BOUNDARY_ROWS]
        nearest = self._near[: int(tuning.LIST_PIVOT_SHARE * len(self._near)) + 1]
        self._pivot = values[:, nearest].mean(axis=1)

    def gain(self, weights: Array) -> float:
        """Return the gain of other weights, with the better of two quickly found thresholds."""
        sums = weights @ self._values
        gain = float(self._gains @ (sums > self._threshold_through_pivot(weights)))
        refitted = best_cut(sums[self._near], self._gains[self._near], 0)
        if refitted is None:
            return gain
        return max(gain, float(self._gains @ (sums > refitted)))

    def drop_terms(self, penalty: float) -> tuple[Array, float]:
        """Set the weakest weights to zero while each loses at most the penalty. Return the weights and their gain."""
        weights = self._weights
        gain = self.gain(weights)
        influence = np.abs(weights) * self._values[:, self._near].std(axis=1)
        for term in np.argsort(influence, kind="stable")[:-1]:
            fewer = weights.copy()
            fewer[term] = 0
            gain_of_fewer = self.gain(fewer)
            if gain_of_fewer < gain - penalty:
                break
            weights = fewer
            gain = gain_of_fewer
        return weights, gain

    def _threshold_through_pivot(self, weights: Array) -> float:
        """Return the threshold with which the boundary turns about the place where it crosses the rows."""
        old = self._weights
        old_offset = self._threshold - old @ self._pivot
        return float(weights @ self._pivot + old_offset * (weights @ old) / (old @ old))


def _whole_multiples(weights: Array) -> Iterator[Array]:
    """Yield whole numbers that are roughly in proportion to the weights, from the plainest to the most exact."""
    sizes = np.abs(weights[weights != 0])
    for largest in tuning.LIST_LARGEST_WEIGHTS:
        yield np.rint(weights / sizes.max() * largest)
    for smallest, digits in tuning.LIST_SMALLEST_WEIGHTS:
        scaled = weights / sizes.min() * smallest
        yield np.rint([rounded(weight, digits) for weight in scaled])
