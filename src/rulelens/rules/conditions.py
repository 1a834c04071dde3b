"""The four kinds of test that a rule can make. Each is true or false on every row, missing values included.

Conditions speak of encoded rows: a feature is its position in the schema, and a category is its code. A test on one
feature, `Threshold` or `InSet`, is called an *atom*. `MofN` and `WeightedSum` combine several features.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from rulelens._core.matrix import Array
from rulelens.schema import Schema


@dataclass(frozen=True, slots=True)
class Threshold:
    """The test ``x > value``.

    Attributes
    ----------
    feature : int
        The numeric feature ``x``.
    value : float
        The threshold. No number exceeds an infinite one, so such a test can hold only for a missing value.
    missing : bool
        The outcome on a missing value.
    """

    feature: int
    value: float
    missing: bool = False


@dataclass(frozen=True, slots=True)
class InSet:
    """The test ``x in codes``, which is false for an unseen category.

    Attributes
    ----------
    feature : int
        The categorical feature ``x``.
    codes : tuple of int
        Positions among the feature's categories, ascending.
    missing : bool
        The outcome on a missing value.
    """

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
    """The test that at least ``m`` of the ``literals`` are met. Their conditions are atoms."""

    m: int
    literals: tuple[Literal, ...]


@dataclass(frozen=True)
class Sum:
    """Weights times inputs, added from left to right in float64.

    Attributes
    ----------
    inputs : tuple of int or atom
        A numeric feature, which counts as its ``fill`` when it is missing, or an atom, which counts 1 or 0.
    weights : tuple of float
        One for each input.
    """

    inputs: tuple[int | Atom, ...]
    weights: tuple[float, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Cached, because a hyperplane over a vocabulary has thousands of terms.
        return hash((self.inputs, self.weights))

    @cached_property
    def features(self) -> tuple[int, ...]:
        """The feature of each input."""
        return tuple(map(feature_of, self.inputs))


@dataclass(frozen=True, slots=True)
class WeightedSum:
    """The test ``sum > value``."""

    sum: Sum
    value: float


Condition: TypeAlias = Threshold | InSet | MofN | WeightedSum


def above(schema: Schema, feature: int, value: float, missing: bool | None = None) -> Threshold:
    """Return the test ``x > value`` on a numeric feature.

    ``missing`` is its outcome on a missing value. If that is None, or the column had no missing values in training,
    a missing value gets the same outcome as the feature's ``fill``.
    """
    if missing is None or not schema[feature].has_missing:
        missing = schema[feature].fill > value
    return Threshold(int(feature), float(value), bool(missing))


def is_missing(feature: int) -> Threshold:
    """Return the test that holds only where a numeric feature is missing."""
    return Threshold(int(feature), math.inf, missing=True)


def as_sum(condition: Condition) -> WeightedSum:
    """Return a weighted sum that holds on the same rows as the condition."""
    if isinstance(condition, WeightedSum):
        return condition
    if isinstance(condition, Atom):
        return WeightedSum(Sum((condition,), (1.0,)), 0.5)
    signs = tuple(1.0 if literal.holds else -1.0 for literal in condition.literals)
    # A negated literal counts 1 - atom, and its 1 moves to the threshold's side.
    negated_count = signs.count(-1.0)
    return WeightedSum(Sum(tuple(atoms(condition)), signs), condition.m - 0.5 - negated_count)


def feature_of(term: Atom | int) -> int:
    """Return the feature that an input of a sum reads, whether it is a test or the feature itself."""
    return term.feature if isinstance(term, Atom) else term


def terms_of(condition: Condition) -> Sequence[Atom | int]:
    """Return the tests on one feature and the weighted features that a condition is made of."""
    return condition.sum.inputs if isinstance(condition, WeightedSum) else atoms(condition)


def mentions(condition: Condition) -> tuple[int, ...]:
    """Return the feature of each term of a condition. A feature may occur more than once."""
    if isinstance(condition, WeightedSum):
        return condition.sum.features
    if isinstance(condition, MofN):
        return tuple(atom.feature for atom in atoms(condition))
    return (condition.feature,)


def atoms(condition: Condition) -> list[Atom]:
    """Return the tests on one feature that a condition is made of, or the condition itself if it is one."""
    if isinstance(condition, WeightedSum):
        return [item for item in condition.sum.inputs if isinstance(item, Atom)]
    if isinstance(condition, MofN):
        return [literal.condition for literal in condition.literals if isinstance(literal.condition, Atom)]
    return [condition]


def term_ranges(total: Sum, schema: Schema) -> Array:
    """Return how far each term moves a sum, with its sign, as its input goes from its lowest value to its highest."""
    features = schema.features
    spans = [1.0 if isinstance(item, Atom) else features[item].high - features[item].low for item in total.inputs]
    return np.multiply(total.weights, spans)
