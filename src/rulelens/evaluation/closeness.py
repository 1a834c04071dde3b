"""How closely rules that give a number follow their network, and how closely both follow the true target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rulelens._core.gaps import Gaps
from rulelens._core.matrix import Array
from rulelens._core.weights import effective_count, weights_at

_UPPER_QUANTILE = 0.975  # That of a two-sided 95% interval.


@dataclass(frozen=True, eq=False)
class Closeness:
    """The numbers of some rows, and how far apart they are.

    Attributes
    ----------
    rule_numbers, network_numbers : ndarray
        What the rules and the network give each row.
    true_numbers : ndarray
        Each row's true target, or NaN where it is not known.
    weights : ndarray or None
        The rows' weights, if they have any.

    Examples
    --------
    >>> closeness = Closeness(np.array([1.0, 2, 3, 5]), np.array([1.0, 2, 3, 4]), np.full(4, np.nan), None)
    >>> closeness.gaps, closeness.errors
    (Gaps(r_squared=0.8, mean=0.25, p95=1.0), None)
    """

    rule_numbers: Array
    network_numbers: Array
    true_numbers: Array
    weights: Array | None

    @classmethod
    def pooled(cls, parts: Sequence[Closeness]) -> Closeness:
        """Return the closeness on the rows of several folds together."""
        is_weighted = any(part.weights is not None for part in parts)
        return cls(
            np.concatenate([part.rule_numbers for part in parts]),
            np.concatenate([part.network_numbers for part in parts]),
            np.concatenate([part.true_numbers for part in parts]),
            np.concatenate([part._row_weights for part in parts]) if is_weighted else None,
        )

    @cached_property
    def gaps(self) -> Gaps:
        """How far the rules are from the network."""
        return Gaps.between(self.rule_numbers, self.network_numbers, self.weights)

    @cached_property
    def errors(self) -> Gaps | None:
        """How far the rules are from the true target, or None if that is not known."""
        return self._from_truth(self.rule_numbers)

    @cached_property
    def network_errors(self) -> Gaps | None:
        """How far the network is from the true target, or None if that is not known."""
        return self._from_truth(self.network_numbers)

    @property
    def fidelity_interval(self) -> tuple[float, float]:
        """A 95% confidence interval for the R² of `gaps`."""
        return r_squared_interval(self.rule_numbers, self.network_numbers, self.weights)

    @property
    def _row_weights(self) -> Array:
        return np.ones(len(self.rule_numbers)) if self.weights is None else self.weights

    def _from_truth(self, numbers: Array) -> Gaps | None:
        is_known = ~np.isnan(self.true_numbers)
        if not is_known.any():
            return None
        return Gaps.between(numbers[is_known], self.true_numbers[is_known], weights_at(self.weights, is_known))


def r_squared_interval(answers: Array, expected: Array, weights: Array | None = None) -> tuple[float, float]:
    """Return a 95% confidence interval for R², by the delta method on the logarithm of 1 - R².

    It assumes no distribution of the gaps. If the expected numbers are all equal, it is from minus infinity to 1.
    """
    weights = np.ones(len(expected)) if weights is None else weights
    degrees_of_freedom = effective_count(weights) - 1
    if np.ptp(expected) == 0 or degrees_of_freedom <= 0:
        return -math.inf, 1.0
    shares = weights / weights.sum()
    squared_gaps = np.square(answers - expected)
    squared_deviations = np.square(expected - shares @ expected)
    mean_square = shares @ squared_gaps
    variance = shares @ squared_deviations
    if mean_square == 0:
        return 1.0, 1.0

    influences = shares * (squared_gaps / mean_square - squared_deviations / variance)
    half_width = special.stdtrit(degrees_of_freedom, _UPPER_QUANTILE) * np.linalg.norm(influences)
    with np.errstate(over="ignore"):
        low, high = 1 - mean_square / variance * np.exp([half_width, -half_width])
    return float(low), float(high)
