"""Conjunctions of literals: how they merge, and which other tests they decide."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable

from rulelens.rules.conditions import Atom, Condition, InSet, Literal, MofN, Threshold, WeightedSum, mentions


class Region:
    """The rows that meet all of some literals. ``region & literal`` gives the part that also meets another.

    A region reasons about each feature and each sum on its own, and from features to m-of-n tests. So a test that it
    calls decided is so on every row, but it misses what follows only from several sums together.

    Examples
    --------
    >>> region = Region([Literal(Threshold(0, 30.0)), Literal(Threshold(0, 40.0))])
    >>> region.literals
    (Literal(condition=Threshold(feature=0, value=40.0, missing=False), holds=True),)
    >>> region.decides(Threshold(0, 35.0)), region.decides(Threshold(0, 50.0))
    (True, None)
    """

    __slots__ = ("_by_key",)

    def __init__(self, literals: Iterable[Literal] = ()) -> None:
        self._by_key: dict[Hashable, Literal] = {}
        for literal in literals:
            self._add(literal)

    def __and__(self, literal: Literal) -> Region:
        region = Region()
        region._by_key = self._by_key.copy()
        region._add(literal)
        return region

    @property
    def literals(self) -> tuple[Literal, ...]:
        """The merged literals, in the order of their first mention."""
        return tuple(self._by_key.values())

    def about(self, features: Collection[int]) -> frozenset[Literal]:
        """Return the literals that could decide a test on these features."""
        relevant = []
        for literal in self._by_key.values():
            # A literal on several features only decides tests on all of them, so its first one is enough to check.
            mentioned = mentions(literal.condition)
            if mentioned and mentioned[0] in features:
                relevant.append(literal)
        return frozenset(relevant)

    def decides(self, condition: Condition) -> bool | None:
        """Return the outcome that the condition has on the whole region, or None if it may vary."""
        if isinstance(condition, MofN):
            outcome = self._decides_by_counting(condition)
            if outcome is not None:
                return outcome
        if self._excludes(Literal(condition, False)):
            return True
        if self._excludes(Literal(condition, True)):
            return False
        return None

    def _add(self, literal: Literal) -> None:
        key = merge_key(literal)
        known = self._by_key.get(key)
        self._by_key[key] = literal if known is None else _merge(known, literal)

    def _decides_by_counting(self, condition: MofN) -> bool | None:
        """Decide an m-of-n test from those of its literals that the region decides."""
        met = 0
        undecided = 0
        for atom, holds in condition.literals:
            outcome = self.decides(atom)
            if outcome is None:
                undecided += 1
            elif outcome == holds:
                met += 1
        if met >= condition.m:
            return True
        if met + undecided < condition.m:
            return False
        return None

    def _excludes(self, literal: Literal) -> bool:
        """Return whether no row of the region meets the literal."""
        known = self._by_key.get(merge_key(literal))
        merged = literal if known is None else _merge(known, literal)
        if isinstance(merged.condition, InSet):
            return merged.holds and not merged.condition.codes and not merged.condition.missing

        opposite = self._by_key.get(merge_key(literal.negated()))
        if isinstance(merged.condition, Threshold) and _admits_missing(merged) and _admits_missing(opposite):
            return False
        if merged.holds:
            return _leaves_no_value(lower=merged, upper=opposite)
        return _leaves_no_value(lower=opposite, upper=merged)


def merge_key(literal: Literal) -> Hashable:
    """Return a key that is equal for literals which merge into one.

    Those are all category sets of one feature, and all bounds on the same side of one feature, sum or count.
    """
    condition = literal.condition
    if isinstance(condition, InSet):
        return condition.feature
    if isinstance(condition, Threshold):
        return condition.feature, literal.holds
    if isinstance(condition, WeightedSum):
        return condition.sum, literal.holds
    return condition.literals, literal.holds


def _merge(first: Literal, second: Literal) -> Literal:
    """Return the conjunction of two literals that have the same `merge_key`."""
    admits_missing = _admits_missing(first) and _admits_missing(second)
    if isinstance(first.condition, InSet):
        return _merge_sets(first, second, admits_missing)
    tightest = max if first.holds else min
    condition = tightest(first.condition, second.condition, key=_bound)
    if isinstance(condition, Threshold):
        condition = Threshold(condition.feature, condition.value, missing=admits_missing == first.holds)
    return Literal(condition, first.holds)


def _merge_sets(first: Literal, second: Literal, admits_missing: bool) -> Literal:
    assert isinstance(first.condition, InSet) and isinstance(second.condition, InSet)
    first_codes = set(first.condition.codes)
    second_codes = set(second.condition.codes)
    if first.holds and second.holds:
        codes = first_codes & second_codes
    elif first.holds:
        codes = first_codes - second_codes
    elif second.holds:
        codes = second_codes - first_codes
    else:
        codes = first_codes | second_codes
    holds = first.holds or second.holds
    return Literal(InSet(first.condition.feature, tuple(sorted(codes)), missing=admits_missing == holds), holds)


def _admits_missing(literal: Literal | None) -> bool:
    """Return whether a missing value meets a literal on one feature. None stands for no literal at all."""
    if literal is None:
        return True
    return isinstance(literal.condition, Atom) and literal.condition.missing == literal.holds


def _bound(condition: Condition) -> float:
    """Return what a feature, sum or count must exceed for the condition to hold."""
    assert not isinstance(condition, InSet)
    return condition.m - 1 if isinstance(condition, MofN) else condition.value


def _leaves_no_value(lower: Literal | None, upper: Literal | None) -> bool:
    """Return whether no number is both above the lower bound and at most the upper one."""
    low = -math.inf if lower is None else _bound(lower.condition)
    high = math.inf if upper is None else _bound(upper.condition)
    return low >= high
