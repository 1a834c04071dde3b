"""What rules need in order to give a number: a formula for each rule, and bounds for every answer."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulelens._core.decimals import shortest_between
from rulelens._core.matrix import Array
from rulelens.rules.conditions import Atom, Sum
from rulelens.schema import Feature

# Rounding the bounds widens them by at most this share of the distance between them, at each end.
_BOUND_SLACK = 0.01
_NO_TERMS = Sum((), ())


@dataclass(frozen=True, slots=True)
class Formula:
    """The number that a rule gives: its sum, added from left to right in float64, and then its constant.

    Attributes
    ----------
    constant : float
        The whole answer, if the sum has no terms.
    sum : Sum
        Weighted features and tests, as in a `WeightedSum`.
    """

    constant: float
    sum: Sum = _NO_TERMS

    @property
    def atoms(self) -> list[Atom]:
        """The tests among the terms."""
        return [item for item in self.sum.inputs if isinstance(item, Atom)]


class Bounds(NamedTuple):
    """The least and the greatest answer. A total or formula that falls outside gives the nearer of the two."""

    low: float
    high: float

    @classmethod
    def around(cls, numbers: Array) -> Bounds:
        """Return the range of some numbers, rounded outwards for reading.

        Examples
        --------
        >>> Bounds.around(np.array([14_999.0, 180_250.5, 500_001.0]))
        Bounds(low=14000.0, high=501000.0)
        """
        low = float(numbers.min())
        high = float(numbers.max())
        if low == high:
            return cls(low, high)
        decimals = -math.floor(math.log10(_BOUND_SLACK * (high - low)))
        return cls(_rounded_down(low, decimals), -_rounded_down(-high, decimals))

    def clip(self, numbers: Array) -> Array:
        """Return the answers for these totals."""
        return np.clip(numbers, self.low, self.high)


def _rounded_down(number: float, decimals: int) -> float:
    nearest = round(number, decimals)
    if nearest <= number:
        return nearest
    return round(nearest - 10.0**-decimals, decimals)


def reference_of(feature: Feature) -> float:
    """Return the value from which a column's points per unit are best counted.

    That is 0, unless the column lies far from it, as a year or a longitude does. Counting those from 0 would need huge
    amounts that cancel, so they are counted from a round value in the middle half of their range.

    Examples
    --------
    >>> reference_of(Feature("longitude", low=-124.35, high=-114.31)), reference_of(Feature("age", low=18, high=90))
    (-120.0, 0.0)
    """
    span = feature.high - feature.low
    distance_from_zero = max(feature.low, -feature.high)
    if not 0 < span < distance_from_zero:
        return 0.0
    return shortest_between(feature.low + span / 4, feature.high - span / 4)
