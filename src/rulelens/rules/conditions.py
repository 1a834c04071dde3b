"""The four kinds of test that a rule can make. Each is true or false on every row."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from rulelens.schema import Schema


@dataclass(frozen=True, slots=True)
class Threshold:
    """``x > value``; a missing value gives ``missing``. With an infinite value it tests for missing alone."""

    feature: int
    value: float
    missing: bool = False


@dataclass(frozen=True, slots=True)
class InSet:
    """``x in codes`` (ascending); a missing value gives ``missing``, and an unseen category false."""

    feature: int
    codes: tuple[int, ...]
    missing: bool = False


Atom: TypeAlias = Threshold | InSet


class Literal(NamedTuple):
    """A condition with the outcome that a rule asks of it."""

    condition: Condition
    holds: bool = True

    def negated(self) -> Literal:
        """Return the literal that is met exactly where this one is not."""
        return Literal(self.condition, not self.holds)


@dataclass(frozen=True, slots=True)
class MofN:
    """At least ``m`` of the literals, whose conditions are atoms, are met."""

    m: int
    literals: tuple[Literal, ...]


@dataclass(frozen=True)
class Sum:
    """Weights times inputs, added from left to right in float64.

    An input is a numeric feature, which counts as its ``fill`` when missing, or an atom, which counts 1 or 0.
    """

    inputs: tuple[int | Atom, ...]
    weights: tuple[float, ...]

    @cached_property
    def _hash(self) -> int:  # A hyperplane over a vocabulary has thousands of terms.
        return hash((self.inputs, self.weights))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def features(self) -> tuple[int, ...]:
        """The feature of each input."""
        return tuple(item.feature if isinstance(item, Threshold | InSet) else item for item in self.inputs)


@dataclass(frozen=True, slots=True)
class WeightedSum:
    """``sum > value``."""

    sum: Sum
    value: float


Condition: TypeAlias = Threshold | InSet | MofN | WeightedSum


def above(schema: Schema, feature: int, value: float, missing: bool | None = None) -> Threshold:
    """Return ``x > value``. ``missing`` counts only in a column that had missing values; else they go as its fill."""
    if missing is None or not schema[feature].has_missing:
        missing = schema[feature].fill > value
    return Threshold(int(feature), float(value), bool(missing))


def is_missing(feature: int) -> Threshold:
    """Return the test that holds for a missing number alone."""
    return Threshold(int(feature), math.inf, True)


def as_sum(condition: MofN | WeightedSum) -> WeightedSum:
    """Return an equivalent weighted sum, in which a negated literal counts 1 - atom."""
    if isinstance(condition, WeightedSum):
        return condition
    atoms = tuple(test for test, _ in condition.literals if isinstance(test, Threshold | InSet))
    signs = tuple(1.0 if holds else -1.0 for _, holds in condition.literals)
    return WeightedSum(Sum(atoms, signs), condition.m - 0.5 - signs.count(-1.0))


def mentions(condition: Condition) -> tuple[int, ...]:
    """Return the feature of each term of a condition."""
    if isinstance(condition, WeightedSum):
        return condition.sum.features
    if isinstance(condition, MofN):
        return tuple(feature for literal in condition.literals for feature in mentions(literal.condition))
    return (condition.feature,)


def atoms(condition: Condition) -> list[Atom]:
    """Return the tests on one feature that a condition is, or is made of."""
    if isinstance(condition, WeightedSum):
        return [item for item in condition.sum.inputs if isinstance(item, Threshold | InSet)]
    if isinstance(condition, MofN):
        return [atom for literal in condition.literals for atom in atoms(literal.condition)]
    return [condition]


def leverage(total: Sum, schema: Schema) -> np.ndarray:
    """Return how far each term moves a sum over its feature's range, with its sign."""
    features = schema.features
    spans = [features[i].high - features[i].low if not isinstance(i, Threshold | InSet) else 1.0 for i in total.inputs]
    return np.multiply(total.weights, spans)
