"""Shares and means of weighted rows, with their intervals."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.intervals import Z_95, wilson_interval
from rulelens._core.matrix import Array
from rulelens._core.weights import effective_count, variance

# The spread of fewer rows says too little, since a few gaps may well be alike by chance.
_LEAST_ROWS_FOR_INTERVAL = 5


class Rate(NamedTuple):
    """The weighted share of some rows that are hits.

    Attributes
    ----------
    share : float
        The hits' part of the total weight, or NaN if there are no rows.
    effective_rows : float
        How many equal rows would measure it as precisely.
    """

    share: float
    effective_rows: float

    @classmethod
    def of(cls, is_hit: Array, weights: Array) -> "Rate":
        """Measure rows that have positive weights."""
        if len(weights) == 0:
            return cls(np.nan, 0.0)
        return cls(float(weights[is_hit].sum() / weights.sum()), effective_count(weights))

    @property
    def effective_hits(self) -> float:
        """How many of the ``effective_rows`` are hits."""
        return self.share * self.effective_rows if self.effective_rows else 0.0

    def interval(self) -> tuple[float, float]:
        """Return the ends of Wilson's 95% interval."""
        low, high = wilson_interval(self.effective_hits, self.effective_rows)
        return float(low), float(high)


class Mean(NamedTuple):
    """The weighted mean of some rows' values.

    Attributes
    ----------
    value, variance : float
        Their mean and variance, or NaN if there are no rows.
    effective_rows : float
        How many equal rows would measure the mean as precisely.
    """

    value: float
    variance: float
    effective_rows: float

    @classmethod
    def of(cls, values: Array, weights: Array) -> "Mean":
        """Measure rows that have positive weights."""
        if len(weights) == 0:
            return cls(math.nan, math.nan, 0.0)
        mean = float(np.average(values, weights=weights))
        return cls(mean, variance(values, weights), effective_count(weights))

    def interval(self, z: float = Z_95) -> tuple[float, float]:
        """Return the ends of Student's t interval at the level of the normal quantile ``z``; NaN for a few rows."""
        if self.effective_rows < _LEAST_ROWS_FOR_INTERVAL:
            return math.nan, math.nan
        freedom = self.effective_rows - 1
        half_width = float(special.stdtrit(freedom, special.ndtr(z))) * math.sqrt(self.variance / freedom)
        return self.value - half_width, self.value + half_width
