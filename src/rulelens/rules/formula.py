"""What rules need in order to give a number: a formula for each rule, and bounds for every answer."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.rules.conditions import Atom, Sum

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
