"""Conjunctions of literals: what they imply, and how they merge."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable

from rulelens.rules.conditions import Condition, InSet, Literal, MofN, Threshold, WeightedSum, mentions


def merge_key(literal: Literal) -> Hashable:
    """Return a key that is equal for literals which merge into one."""
    condition = literal.condition
    if isinstance(condition, InSet):
        return condition.feature
    if isinstance(condition, Threshold):
        return condition.feature, literal.holds
    return condition.sum if isinstance(condition, WeightedSum) else condition.literals, literal.holds


def _admits_missing(literal: Literal | None) -> bool:
    return literal is None or getattr(literal.condition, "missing", False) == literal.holds


def _bound(condition: Condition) -> float:
    assert not isinstance(condition, InSet)
    return condition.m - 1 if isinstance(condition, MofN) else condition.value


def _merged(first: Literal, second: Literal) -> Literal:
    a, b = first.condition, second.condition
    missing = _admits_missing(first) and _admits_missing(second)
    if isinstance(a, InSet) and isinstance(b, InSet):
        holds = first.holds or second.holds
        ours, theirs = set(a.codes), set(b.codes)
        codes = {
            code
            for code in ours | theirs
            if not holds or ((code in ours) == first.holds and (code in theirs) == second.holds)
        }
        return Literal(InSet(a.feature, tuple(sorted(codes)), missing == holds), holds)
    tighter = (max if first.holds else min)(a, b, key=_bound)
    if isinstance(tighter, Threshold):
        tighter = Threshold(tighter.feature, tighter.value, missing == first.holds)
    return Literal(tighter, first.holds)


class Region:
    """The rows that meet some literals.

    It reasons about each feature and each sum on its own, and from features to m-of-n tests, so what it
    calls empty or decided is so for every row, though it misses what follows only from several sums.
    """

    __slots__ = ("_merged",)

    def __init__(self, literals: Iterable[Literal] = ()) -> None:
        self._merged: dict[Hashable, Literal] = {}
        for literal in literals:
            self._add(literal)

    def _add(self, literal: Literal) -> None:
        key = merge_key(literal)
        self._merged[key] = _merged(self._merged[key], literal) if key in self._merged else literal

    def __and__(self, literal: Literal) -> Region:
        region = Region()
        region._merged = self._merged.copy()
        region._add(literal)
        return region

    @property
    def literals(self) -> tuple[Literal, ...]:
        """The merged literals, in the order of their first mention."""
        return tuple(self._merged.values())

    def about(self, features: Collection[int]) -> frozenset[Literal]:
        """Return the literals that could decide a test on these features."""
        return frozenset(
            lit for lit in self._merged.values() if any(f in features for f in mentions(lit.condition)[:1])
        )

    def decides(self, condition: Condition) -> bool | None:
        """Return the outcome that the condition has on the whole region, or None if it may vary."""
        if isinstance(condition, MofN):
            outcomes = [(self.decides(literal.condition), literal.holds) for literal in condition.literals]
            met, unknown = sum(a == b for a, b in outcomes), sum(a is None for a, _ in outcomes)
            if not met < condition.m <= met + unknown:
                return met >= condition.m
        for outcome in (True, False):
            if self._excludes(Literal(condition, not outcome)):
                return outcome
        return None

    def _excludes(self, literal: Literal) -> bool:
        known = self._merged.get(merge_key(literal))
        own = literal if known is None else _merged(known, literal)
        if isinstance(own.condition, InSet):
            return own.holds and not own.condition.codes and not own.condition.missing
        other = self._merged.get(merge_key(literal.negated()))
        lower, upper = (own, other) if own.holds else (other, own)
        low = -math.inf if lower is None else _bound(lower.condition)
        high = math.inf if upper is None else _bound(upper.condition)
        return low >= high and not (
            isinstance(own.condition, Threshold) and _admits_missing(own) and _admits_missing(other)
        )
