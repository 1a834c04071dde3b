"""The beam search for a node's m-of-n test."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.induction.literals import GAIN, Goal, LiteralSearch, affirmed
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node, Split
from rulelens.rules.conditions import Literal, MofN, mentions

_TIE = 1e-7


class _Test(NamedTuple):
    m: int
    literals: tuple[Literal, ...]
    met: Array
    """For each of the node's rows, how many of the literals it meets."""
    table: Array
    """The rows by outcome and class."""
    gain: float


class MofNSearch:
    """Finds the test of highest information gain; a `grow` argument.

    It starts from the best single literal and its negation, and steps from m-of-n to m-of-(n+1) or, if
    ``may_raise_m``, to (m+1)-of-(n+1).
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
        self._pool, self._search, self._deadline = pool, LiteralSearch(pool), deadline
        self._max_terms, self._may_raise_m = max_terms, may_raise_m
        self._width, self._significance = beam_width, significance
        self._masks: dict[Literal, Array] = {}  # On the rows of the node at hand.

    def __call__(self, node: Node) -> Split | None:
        self._masks.clear()
        total = node.counts.astype(np.float64)
        goal = Goal(GAIN, total, np.zeros_like(total))
        if not (seeds := self._search.best(node.rows, goal, 1)):
            return None
        nothing = np.zeros(len(node.rows), np.int32)
        beam = [self._with(node, 1, (), nothing, seed) for seed in (seeds[0].literal, self._negated(seeds[0].literal))]
        fresh = beam
        while fresh:
            steps = {_identity(step): step for test in fresh for step in self._steps(node, goal, test)}
            known = {_identity(test): test for test in beam}
            beam = sorted((known | steps).values(), key=lambda test: -round(test.gain, 7))[: self._width]
            fresh = [test for test in beam if _identity(test) not in known]
        best = self._pruned(node, beam[0])
        if len(best.literals) == 1:
            return Split(best.literals[0].condition, best.gain, (best.met > 0) == best.literals[0].holds)
        return self._plainest(best)

    def _mask(self, node: Node, literal: Literal) -> Array:
        if literal not in self._masks:
            self._masks[literal] = self._search.mask(literal, node.rows)
        return self._masks[literal]

    def _negated(self, literal: Literal) -> Literal:
        return affirmed(literal.negated(), self._pool.schema)

    def _plainest(self, test: _Test) -> Split:
        """Return the test or its complement, whichever has fewer negations; 1-of-n stays as it is."""
        m, literals, mask = test.m, test.literals, test.met >= test.m
        opposites = tuple(map(self._negated, literals))
        if m > 1 and sum(literal.holds for literal in opposites) > sum(literal.holds for literal in literals):
            m, literals, mask = len(literals) - m + 1, opposites, ~mask
        return Split(MofN(m, tuple(sorted(literals, key=lambda literal: mentions(literal.condition)))), test.gain, mask)

    def _test(self, node: Node, m: int, literals: tuple[Literal, ...], met: Array) -> _Test:
        true = self._search.counts(node.rows, met >= m)
        table = np.array([true, node.counts - true])
        margins = special.entr(table.sum(axis=0)).sum() + special.entr(table.sum(axis=1)).sum()
        return _Test(m, literals, met, table, float(margins - special.entr(table).sum() - special.entr(table.sum())))

    def _with(self, node: Node, m: int, literals: tuple[Literal, ...], met: Array, literal: Literal) -> _Test:
        return self._test(node, m, (*literals, literal), met + self._mask(node, literal))

    def _steps(self, node: Node, goal: Goal, test: _Test) -> Iterator[_Test]:
        """Yield the best tests with one more literal that gain more and part the rows significantly differently."""
        used = {*test.literals, *map(self._negated, test.literals)}
        for m in range(test.m, test.m + 1 + self._may_raise_m):
            if len(test.literals) == self._max_terms or self._deadline.passed:
                return
            # A new literal decides only the rows that are one short.
            undecided, settled = node.rows[test.met == m - 1], self._search.counts(node.rows, test.met >= m)
            for gain, literal in self._search.best(undecided, goal, self._width + 1, settled):
                if gain > test.gain + _TIE and literal not in used:
                    step = self._with(node, m, test.literals, test.met, literal)
                    if _p_value(test.table, step.table) <= self._significance:
                        yield step

    def _pruned(self, node: Node, test: _Test) -> _Test:
        """Drop literals, with or without lowering m, for as long as the gain does not fall."""
        while len(test.literals) > 1:
            shorter = []
            for literal in test.literals:
                rest = tuple(other for other in test.literals if other != literal)
                met = test.met - self._mask(node, literal)
                shorter += [self._test(node, m, rest, met) for m in (test.m, test.m - 1) if 1 <= m <= len(rest)]
            best = max(shorter, key=lambda other: other.gain)
            if best.gain < test.gain - _TIE or not best.table.any(axis=1).all():
                break
            test = best
        return test


def _identity(test: _Test) -> object:
    return test.m, frozenset(test.literals)


def _p_value(before: Array, after: Array) -> float:
    """Return the chi-squared test's p-value for each class being parted as it was before."""
    return float(special.chdtrc(before.any(axis=0).sum(), ((after - before) ** 2 / np.maximum(before, 1)).sum()))
