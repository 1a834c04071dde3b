"""The beam search for a node's m-of-n test."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.induction.lengths import tightest
from rulelens.induction.literal_scores import INFORMATION_GAIN, CoverObjective
from rulelens.induction.literal_search import LiteralSearch
from rulelens.induction.literals import prefer_positive
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node, Split
from rulelens.rules.conditions import Literal, MofN, mentions

# Gains are compared to this many decimals, so that rounding errors decide nothing.
_GAIN_DECIMALS = 7
_GAIN_TOLERANCE = 1e-7


class _ScoredMofN(NamedTuple):
    """The test "at least m of these literals", applied to a node's rows.

    Attributes
    ----------
    m : int
    literals : tuple of Literal
    met_counts : ndarray of shape (rows,)
        How many of the literals each row meets.
    table : ndarray of shape (2, classes)
        The class counts of the rows that pass the test, and of those that fail it.
    gain : float
        The information gain, in units of rows.
    """

    m: int
    literals: tuple[Literal, ...]
    met_counts: Array
    table: Array
    gain: float

    @property
    def key(self) -> tuple[int, frozenset[Literal]]:
        """What identifies the test, whatever the order of its literals."""
        return self.m, frozenset(self.literals)


class MofNSearch:
    """Finds a node's m-of-n test of the highest information gain. An instance is a ``search`` for `grow`.

    The beam starts with the best single literal and its negation. Each step adds a literal, and goes from m-of-n to
    m-of-(n+1) or to (m+1)-of-(n+1). At the end, the best test loses any literals that add nothing.

    Parameters
    ----------
    pool : Pool
        The labelled rows.
    max_terms : int or None
        The largest n. A literal has the length 1, so `Node.max_test_length` limits n too.
    may_raise_m : bool
        Whether a step may raise m. If not, all tests are 1-of-n.
    beam_width : int
        The number of tests that are kept at each step.
    significance : float
        The level of the chi-squared test that a step divides the classes differently.
    deadline : Deadline
        When to stop adding literals.
    """

    def __init__(
        self,
        pool: Pool,
        max_terms: int | None,
        may_raise_m: bool,
        beam_width: int,
        significance: float,
        deadline: Deadline,
    ) -> None:
        self._schema = pool.schema
        self._literal_search = LiteralSearch(pool)
        self._max_terms = max_terms
        self._may_raise_m = may_raise_m
        self._beam_width = beam_width
        self._significance = significance
        self._deadline = deadline
        # Which rows of the current node meet each literal.
        self._masks: dict[Literal, Array] = {}

    def __call__(self, node: Node) -> Split | None:
        """Return the node's best split, or None if no literal divides its rows."""
        self._masks.clear()
        totals = node.counts.astype(np.float64)
        objective = CoverObjective(INFORMATION_GAIN, totals, prior=np.zeros_like(totals))
        best_literals = self._literal_search.best(node.rows, objective, count=1)
        if not best_literals:
            return None
        test = self._beam_search(node, objective, best_literals[0].literal)
        test = self._drop_needless_literals(node, test)
        return self._to_split(test)

    def _beam_search(self, node: Node, objective: CoverObjective, seed: Literal) -> _ScoredMofN:
        """Extend the tests in the beam until no new test enters it, and return the best."""
        beam = []
        for literal in (seed, self._negated(seed)):
            met_counts = self._mask(node, literal).astype(np.int32)
            beam.append(self._score(node, 1, (literal,), met_counts))

        newcomers = beam
        while newcomers:
            previous = {test.key: test for test in beam}
            contenders = dict(previous)
            for test in newcomers:
                for extension in self._extensions(node, objective, test):
                    contenders[extension.key] = extension
            ranked = sorted(contenders.values(), key=lambda test: -round(test.gain, _GAIN_DECIMALS))
            beam = ranked[: self._beam_width]
            newcomers = [test for test in beam if test.key not in previous]
        return beam[0]

    def _extensions(self, node: Node, objective: CoverObjective, test: _ScoredMofN) -> Iterator[_ScoredMofN]:
        """Yield the best tests with one more literal that gain more and divide the rows significantly differently."""
        if len(test.literals) == tightest(self._max_terms, node.max_test_length):
            return
        used = set(test.literals)
        used.update(self._negated(literal) for literal in test.literals)
        # Weights add no evidence, so the chi-squared test counts rows.
        rows_per_weight = len(node.rows) / node.weight
        new_ms = (test.m, test.m + 1) if self._may_raise_m else (test.m,)
        for m in new_ms:
            if self._deadline.passed:
                return
            # The new literal decides only the rows that are one literal short of m.
            undecided = node.rows[test.met_counts == m - 1]
            already_passing = self._literal_search.class_counts(node.rows, test.met_counts >= m)
            best_literals = self._literal_search.best(undecided, objective, self._beam_width + 1, already_passing)
            for gain, literal in best_literals:
                if gain <= test.gain + _GAIN_TOLERANCE or literal in used:
                    continue
                met_counts = test.met_counts + self._mask(node, literal)
                extension = self._score(node, m, (*test.literals, literal), met_counts)
                p_value = _chi_squared_p_value(test.table * rows_per_weight, extension.table * rows_per_weight)
                if p_value <= self._significance:
                    yield extension

    def _drop_needless_literals(self, node: Node, test: _ScoredMofN) -> _ScoredMofN:
        """Drop literals one by one, for as long as the gain does not fall."""
        while len(test.literals) > 1:
            shorter = max(self._shortenings(node, test), key=lambda other: other.gain)
            has_rows_on_both_sides = shorter.table.any(axis=1).all()
            if shorter.gain < test.gain - _GAIN_TOLERANCE or not has_rows_on_both_sides:
                break
            test = shorter
        return test

    def _shortenings(self, node: Node, test: _ScoredMofN) -> Iterator[_ScoredMofN]:
        """Yield the tests with one literal fewer, with the same m and with one lower."""
        for dropped in test.literals:
            kept = tuple(literal for literal in test.literals if literal != dropped)
            met_counts = test.met_counts - self._mask(node, dropped)
            for m in (test.m, test.m - 1):
                if 1 <= m <= len(kept):
                    yield self._score(node, m, kept, met_counts)

    def _to_split(self, test: _ScoredMofN) -> Split:
        """Return the split by a test or by its complement, whichever has fewer negations. A 1-of-n test is kept."""
        passes = test.met_counts >= test.m
        if len(test.literals) == 1:
            condition, holds = test.literals[0]
            return Split(condition, test.gain, passes if holds else ~passes)

        m = test.m
        literals = test.literals
        opposites = tuple(self._negated(literal) for literal in literals)
        if m > 1 and _count_negations(opposites) < _count_negations(literals):
            # Fewer than m of n literals hold exactly if at least n - m + 1 of their opposites do.
            m = len(literals) - m + 1
            literals = opposites
            passes = ~passes
        by_feature = sorted(literals, key=lambda literal: mentions(literal.condition))
        return Split(MofN(m, tuple(by_feature)), test.gain, passes)

    def _score(self, node: Node, m: int, literals: tuple[Literal, ...], met_counts: Array) -> _ScoredMofN:
        passing = self._literal_search.class_counts(node.rows, met_counts >= m)
        table = np.array([passing, node.counts - passing])
        return _ScoredMofN(m, literals, met_counts, table, _information_gain(table))

    def _mask(self, node: Node, literal: Literal) -> Array:
        if literal not in self._masks:
            self._masks[literal] = self._literal_search.mask(literal, node.rows)
        return self._masks[literal]

    def _negated(self, literal: Literal) -> Literal:
        return prefer_positive(literal.negated(), self._schema)


def _count_negations(literals: tuple[Literal, ...]) -> int:
    return sum(not literal.holds for literal in literals)


def _information_gain(table: Array) -> float:
    """Return the mutual information of outcome and class in a table of counts, times the number of rows."""
    class_term = special.entr(table.sum(axis=0)).sum()
    outcome_term = special.entr(table.sum(axis=1)).sum()
    joint_term = special.entr(table).sum()
    return float(class_term + outcome_term - joint_term - special.entr(table.sum()))


def _chi_squared_p_value(before: Array, after: Array) -> float:
    """Test whether each class is divided as it was before, given two tables of counts by outcome and class."""
    statistic = ((after - before) ** 2 / np.maximum(before, 1)).sum()
    present_classes = before.any(axis=0).sum()
    return float(special.chdtrc(present_classes, statistic))
