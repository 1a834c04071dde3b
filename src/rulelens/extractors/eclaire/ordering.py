"""From rules that overlap and contradict each other to an ordered list within the budgets.

Each rule is a candidate, and so is each broader rule on the way as it loses its conditions one by one. The list starts
as a default rule. Again and again, the candidate that sets most rows right is put at its top or just above the default
rule, and the rules and conditions that this makes needless are taken out. A row is *right* if the list gives it the
network's label.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rulelens._core import bitsets
from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.induction.lengths import conjunction_length
from rulelens.induction.literals import meets, prefer_positive
from rulelens.induction.pool import Pool
from rulelens.induction.splits import column
from rulelens.rules.conditions import Literal, mentions
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.simplify import simplify
from rulelens.schema import Schema

# The share of the time for making the candidates. The rest is for choosing among them.
_BROADENING_TIME_SHARE = 0.5


class _RowSets:
    """A pool's rows as bit sets.

    Attributes
    ----------
    of_class : ndarray of shape (classes, words)
        The rows to which the network gives each class.
    every : ndarray of shape (words,)
        All rows.
    """

    def __init__(self, pool: Pool) -> None:
        self.of_class = bitsets.class_sets(pool.labels, pool.class_count)
        self.every = np.bitwise_or.reduce(self.of_class)
        self._pool = pool
        self._of_literal: dict[Literal, Array] = {}

    def meeting(self, literals: Sequence[Literal]) -> Array:
        """Return the rows that meet all the literals."""
        rows = self.every
        for literal in literals:
            if literal not in self._of_literal:
                (feature,) = mentions(literal.condition)
                values = column(self._pool.view, np.arange(len(self._pool)), feature)
                self._of_literal[literal] = bitsets.pack(meets(literal, values))
            rows = rows & self._of_literal[literal]
        return rows

    def follow(self, rules: Sequence[Rule]) -> tuple[list[Array], Array]:
        """Return the rows that arrive at each rule of a list, and those that are right."""
        arriving = [self.every]
        right = np.zeros_like(self.every)
        for literals, leaf in rules:
            covered = self.meeting(literals)
            right |= arriving[-1] & covered & self.of_class[leaf.label]
            arriving.append(arriving[-1] & ~covered)
        return arriving[:-1], right


@dataclass(frozen=True)
class Ordering:
    """Makes a list of some rules, or of broader ones, that follows a pool's labels.

    Attributes
    ----------
    max_rules, max_conditions, max_length : int or None
        The budgets of the list.
    min_benefit : int
        The fewest rows that a new rule must set right, beyond those that it sets wrong.
    """

    max_rules: int | None
    max_conditions: int | None
    max_length: int | None
    min_benefit: int

    def __call__(self, rules: Sequence[Rule], pool: Pool, deadline: Deadline) -> Graph:
        """Return the list for rules whose tests are each on one feature of the pool."""
        row_sets = _RowSets(pool)
        candidates = self._candidates(rules, pool.schema, row_sets, deadline.share(_BROADENING_TIME_SHARE))
        commonest_class = int(np.bincount(pool.labels).argmax())
        chosen = [Rule((), Leaf(commonest_class))]
        if candidates:
            chosen = self._extended(chosen, candidates, row_sets, deadline)
        return simplify(Graph.from_list(chosen))

    def _candidates(self, rules: Sequence[Rule], schema: Schema, row_sets: _RowSets, deadline: Deadline) -> list[Rule]:
        candidates: list[Rule] = []
        for literals, leaf in rules:
            if deadline.passed:
                break
            readable = tuple(prefer_positive(literal, schema) for literal in literals)
            candidates += _with_broader_rules(Rule(readable, leaf), row_sets)
        max_conditions = self.max_conditions or math.inf
        return [rule for rule in dict.fromkeys(candidates) if len(rule.literals) <= max_conditions]

    def _extended(
        self, chosen: list[Rule], candidates: list[Rule], row_sets: _RowSets, deadline: Deadline
    ) -> list[Rule]:
        """Add candidates to a list until a budget is used up or none helps."""
        covered = np.array([row_sets.meeting(rule.literals) for rule in candidates])
        agreeing = covered & row_sets.of_class[[rule.leaf.label for rule in candidates]]
        lengths = np.array([conjunction_length(rule.literals) for rule in candidates])
        # Long rules must do more for their room. The root keeps them in reach, since a class may need several tests.
        costs = 1 if self.max_length is None else np.sqrt(lengths)

        while len(chosen) != self.max_rules and not deadline.passed:
            arriving, right = row_sets.follow(chosen)
            places = (0, len(chosen) - 1)
            right_after = np.array([bitsets.set_sizes(agreeing & arriving[place]) for place in places])
            right_before = np.array([bitsets.set_sizes(covered & (arriving[place] & right)) for place in places])
            benefits = right_after - right_before

            length_left = (self.max_length or math.inf) - sum(conjunction_length(rule.literals) for rule in chosen)
            is_eligible = (benefits >= self.min_benefit) & (lengths <= length_left)
            if not is_eligible.any():
                break
            merits = np.where(is_eligible, benefits / costs, 0)
            end, best = np.unravel_index(merits.argmax(), merits.shape)
            place = places[end]
            chosen = _without_needless_parts([*chosen[:place], candidates[best], *chosen[place:]], row_sets)
        return chosen


def _with_broader_rules(rule: Rule, row_sets: _RowSets) -> Iterator[Rule]:
    """Yield a rule, and what is left each time that it loses the literal that does least for its precision."""
    own_class = row_sets.of_class[rule.leaf.label]

    def precision(literals: tuple[Literal, ...]) -> float:
        rows = row_sets.meeting(literals)
        # Laplace's estimate, which prefers the larger of two pure sets.
        return (bitsets.overlap(rows, own_class) + 1) / (bitsets.overlap(rows, rows) + 2)

    literals = rule.literals
    while literals:
        yield Rule(literals, rule.leaf)
        literals = max((_without(literals, literal) for literal in literals), key=precision)


def _without_needless_parts(rules: Sequence[Rule], row_sets: _RowSets) -> list[Rule]:
    """From the end of a list upwards, take out each rule and literal without which as many rows are right."""
    arriving, _ = row_sets.follow(rules)
    kept = [rules[-1]]
    # The rows that the rules kept so far would set right.
    right_below = row_sets.of_class[rules[-1].leaf.label]
    for (literals, leaf), rows in zip(rules[-2::-1], arriving[-2::-1], strict=True):
        own_class = row_sets.of_class[leaf.label]
        helped = rows & own_class & ~right_below
        harmed = rows & ~own_class & right_below
        benefit = _benefit(row_sets.meeting(literals), helped, harmed)
        for literal in literals:
            fewer = _without(literals, literal)
            new_benefit = _benefit(row_sets.meeting(fewer), helped, harmed)
            if fewer and new_benefit >= benefit:
                literals = fewer
                benefit = new_benefit
        if benefit > 0:
            kept.append(Rule(literals, leaf))
            covered = row_sets.meeting(literals)
            right_below = (covered & own_class) | (~covered & right_below)
    return kept[::-1]


def _benefit(covered: Array, helped: Array, harmed: Array) -> int:
    """Return how many more rows are right through a rule that covers these rows."""
    return bitsets.overlap(covered, helped) - bitsets.overlap(covered, harmed)


def _without(literals: tuple[Literal, ...], left_out: Literal) -> tuple[Literal, ...]:
    return tuple(literal for literal in literals if literal != left_out)
