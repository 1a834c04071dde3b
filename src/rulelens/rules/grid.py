"""The rules' numbers against the network's, as counts in a coarse grid that gives away no row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.rules.formula import Bounds

_STEPS = 30  # Along each side.


class Grid(NamedTuple):
    """Rows counted by two numbers, over the same range for both.

    Attributes
    ----------
    span : Bounds
        The range, which is divided into equal steps.
    counts : ndarray of shape (steps, steps)
        The rows, or the sum of their weights, by the network's step (down) and the rules' step (across).
    """

    span: Bounds
    counts: Array

    @classmethod
    def of(cls, rule_numbers: Array, network_numbers: Array, weights: Array | None = None) -> Grid:
        """Count rows over the range of all their numbers."""
        span = Bounds.around(np.concatenate([rule_numbers, network_numbers]))
        width = (span.high - span.low) or 1.0
        down, across = (
            np.minimum((numbers - span.low) / width * _STEPS, _STEPS - 1).astype(np.intp)
            for numbers in (network_numbers, rule_numbers)
        )
        counts = np.bincount(down * _STEPS + across, weights, minlength=_STEPS * _STEPS)
        return cls(span, counts.reshape(_STEPS, _STEPS))
