"""How closely one set of numbers follows another: R², and the size of the gaps between them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens._core.weights import variance

# The share of rows whose gap is at most `Gaps.p95`.
_HIGH_QUANTILE = 0.95


class Gaps(NamedTuple):
    """How far answers are from the expected numbers.

    Attributes
    ----------
    r_squared : float
        As `r_squared` gives it.
    mean : float
        The mean absolute gap.
    p95 : float
        The least absolute gap that 95% of the rows do not exceed.
    """

    r_squared: float
    mean: float
    p95: float

    @classmethod
    def between(cls, answers: Array, expected: Array, weights: Array | None = None) -> Gaps:
        """Compare answers with the expected numbers. A row of weight 2 counts like two rows.

        Examples
        --------
        >>> Gaps.between(np.array([1.0, 2.0, 3.0, 5.0]), np.array([1.0, 2.0, 3.0, 4.0]))
        Gaps(r_squared=0.8, mean=0.25, p95=1.0)
        """
        gaps = np.abs(answers - expected)
        return cls(
            r_squared=r_squared(answers, expected, weights),
            mean=float(np.average(gaps, weights=weights)),
            p95=float(np.quantile(gaps, _HIGH_QUANTILE, method="inverted_cdf", weights=weights)),
        )


def r_squared(answers: Array, expected: Array, weights: Array | None = None) -> float:
    """Return the share of the expected numbers' variance that the answers explain.

    It is 1 for exact answers, 0 for always giving the mean, and negative for anything worse. If the expected numbers
    are all equal, it is 1 for exact answers and 0 for any others, as in scikit-learn.
    """
    squared_gap = np.average(np.square(answers - expected), weights=weights)
    if expected.min() == expected.max():
        return float(squared_gap == 0)
    return float(1 - squared_gap / variance(expected, weights))
