"""CN2, fitted to the network's labels on the training rows.

Clark and Niblett, "The CN2 Induction Algorithm", Machine Learning 3, 1989. The paper calls a conjunction a *complex*,
and the beam a *star*.

Departures from the source:

- Rules are scored by an m-estimate by default, since entropy prefers tiny pure rules that use up the budget.
- Thresholds are sought among binned values, and a conjunction is specialised in one way for each feature.
- Significant conjunctions enter the beam before others, so that tiny pure ones cannot fill it. Conjunctions that
  cover the same rows count as one.
- The default rule gives the most frequent class of the rows that reach it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_choice, require_whole
from rulelens.extractors.base import Extractor
from rulelens.induction.lengths import best_rules, conjunction_length, length_limits, tightest
from rulelens.induction.literal_scores import (
    ESTIMATED_PRECISION,
    NEGATIVE_ENTROPY,
    SCORE_TOLERANCE,
    SIGNIFICANCE_BONUS,
    CoverObjective,
    best_subset_score,
)
from rulelens.induction.literal_search import LiteralSearch
from rulelens.induction.pool import Pool
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.region import Region
from rulelens.rules.simplify import simplify

# All significant conjunctions score above this, and all others below.
_LEAST_SIGNIFICANT_SCORE = SIGNIFICANCE_BONUS / 2


class _Complex(NamedTuple):
    """A conjunction, with the rows that it covers and their score."""

    literals: tuple[Literal, ...]
    rows: Array
    score: float


@dataclass(eq=False, repr=False, kw_only=True)
class CN2(Extractor):
    """An ordered list of rules, each found by beam search on the rows that are left (Clark and Niblett, 1989).

    Parameters
    ----------
    max_rules : int or None, default 64
        The most rules, the default rule included.
    max_conditions : int or None, default 8
        The most conditions in a rule.
    quality : {"m_estimate", "laplace", "entropy"}, default "m_estimate"
        How a rule is scored. Entropy is the original, and Laplace's estimate is from Clark and Boswell (1991).
    m : float, optional
        The weight of the m-estimate's prior, in rows. By default it grows with the rows that each remaining rule has
        to cover.
    beam_width : int, default 5
        The number of conjunctions that are kept at each step.
    significance : float, default 0.05
        The level of the likelihood-ratio test that each rule must pass. 1 turns the test off.
    max_length, max_terms, time_limit, seed
        See `Extractor`.

    Examples
    --------
    >>> X = np.arange(20.0).reshape(20, 1)
    >>> rules = CN2().fit(lambda rows: rows[:, 0] > 7, X, feature_names=["dose"]).rules_
    >>> rules.to_frame()["rule"].tolist()
    ['dose > 7', 'otherwise']
    """

    name = "cn2"
    takes_weights = True

    max_rules: int | None = 64
    max_conditions: int | None = 8
    quality: str = "m_estimate"
    m: float | None = None
    beam_width: int = 5
    significance: float = 0.05

    def _validate(self) -> None:
        super()._validate()
        require_choice("quality", self.quality, ("m_estimate", "laplace", "entropy"))
        require_between("m", self.m, 0, 1e12, optional=True)
        require_whole("beam_width", self.beam_width)
        require_between("significance", self.significance, 1e-12, 1)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        pool = Pool.of(problem)
        limits = length_limits(self.max_length, self.max_conditions, deadline)
        return best_rules([self._list(pool, limit, deadline) for limit in limits], pool)

    def _list(self, pool: Pool, max_rule_length: int | None, deadline: Deadline) -> Graph:
        """Add rule after rule, until the rows that are left have one class or a budget is used up."""
        search = LiteralSearch(pool)
        rules: list[Rule] = []
        uncovered = np.arange(len(pool))
        length_left = self.max_length
        while True:
            class_counts = search.class_counts(uncovered)
            room = tightest(length_left, max_rule_length)
            rules_left = self._rules_left(len(rules), length_left, max_rule_length)
            # The last rule of the budget is the default rule.
            if rules_left == 1 or _is_pure(class_counts):
                break
            objective = self._objective(class_counts, rules_left)
            best = self._find_best_complex(search, uncovered, objective, room, deadline)
            if best is None:
                break
            if length_left is not None:
                length_left -= conjunction_length(best.literals)
            rules.append(Rule(best.literals, _majority_leaf(search, best.rows)))
            uncovered = np.setdiff1d(uncovered, best.rows, assume_unique=True)
        rules.append(Rule((), _majority_leaf(search, uncovered)))
        return simplify(Graph.from_list(rules))

    def _rules_left(self, rule_count: int, length_left: int | None, max_rule_length: int | None) -> int | None:
        """Return how many more rules the budgets allow, with the default rule, if each is as long as it may be."""
        by_count = None if self.max_rules is None else self.max_rules - rule_count
        if length_left is None or max_rule_length is None:
            return by_count
        return tightest(by_count, math.ceil(length_left / max_rule_length) + 1)

    def _find_best_complex(
        self, search: LiteralSearch, rows: Array, objective: CoverObjective, max_length: int | None, deadline: Deadline
    ) -> _Complex | None:
        """Return the best significant conjunction on the rows, or None if the beam search finds none."""
        best = None
        score_to_beat = _LEAST_SIGNIFICANT_SCORE
        beam = [_Complex((), rows, -np.inf)]
        while beam:
            beam = self._specialise(search, beam, objective, deadline)
            if beam and beam[0].score > score_to_beat:
                best = beam[0]
                score_to_beat = best.score + SCORE_TOLERANCE
            if max_length is not None:
                # A further literal adds at most 1 to the length.
                beam = [member for member in beam if conjunction_length(member.literals) < max_length]
            beam = [member for member in beam if self._may_improve(search, member, objective, score_to_beat)]
        return best

    def _specialise(
        self, search: LiteralSearch, beam: list[_Complex], objective: CoverObjective, deadline: Deadline
    ) -> list[_Complex]:
        """Return the best conjunctions that add one literal to a member of the beam, best first."""
        extensions = []
        for parent in beam:
            if deadline.passed:
                break
            for score, literal in search.best(parent.rows, objective, self.beam_width):
                extensions.append((score, literal, parent))
        extensions.sort(key=lambda extension: -extension[0])

        by_covered_rows: dict[bytes, _Complex] = {}
        for score, literal, parent in extensions:
            covered = parent.rows[search.mask(literal, parent.rows)]
            # A region merges literals on the same feature.
            literals = Region((*parent.literals, literal)).literals
            by_covered_rows.setdefault(covered.tobytes(), _Complex(literals, covered, score))
            if len(by_covered_rows) == self.beam_width:
                break
        return list(by_covered_rows.values())

    def _may_improve(
        self, search: LiteralSearch, member: _Complex, objective: CoverObjective, score_to_beat: float
    ) -> bool:
        """Return whether some specialisation of a conjunction could beat the score."""
        if len(member.literals) == self.max_conditions:
            return False
        class_counts = search.class_counts(member.rows)
        return not _is_pure(class_counts) and best_subset_score(objective, class_counts) > score_to_beat

    def _objective(self, class_counts: Array, rules_left: int | None) -> CoverObjective:
        """Return how the next rule is scored, given the class counts of the uncovered rows."""
        degrees_of_freedom = np.count_nonzero(class_counts) - 1
        critical_value = float(special.chdtri(degrees_of_freedom, self.significance))
        if self.quality == "m_estimate":
            m = _default_m(class_counts, rules_left) if self.m is None else self.m
            prior = m * class_counts / class_counts.sum()
        else:
            # Laplace's estimate adds one row of each class that occurs. Entropy ignores the prior.
            prior = np.sign(class_counts)
        measure = NEGATIVE_ENTROPY if self.quality == "entropy" else ESTIMATED_PRECISION
        return CoverObjective(measure, class_counts, prior, critical_value)


def _default_m(class_counts: Array, rules_left: int | None) -> float:
    """Return an m that grows with the rows that each rule has to cover, so tiny rules do not use up the budget."""
    class_count = int(np.count_nonzero(class_counts))
    if rules_left is None:
        return class_count
    rows_per_rule = class_counts.sum() / rules_left
    return max(class_count, np.sqrt(class_count) * rows_per_rule)


def _is_pure(class_counts: Array) -> bool:
    return bool(np.count_nonzero(class_counts) < 2)


def _majority_leaf(search: LiteralSearch, rows: Array) -> Leaf:
    return Leaf(int(search.class_counts(rows).argmax()))
