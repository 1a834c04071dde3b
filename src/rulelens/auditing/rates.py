"""Shares of weighted rows, with their intervals."""

from typing import NamedTuple

import numpy as np

from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array
from rulelens._core.weights import effective_count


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
