"""Correcting p-values for the number of tests that were made."""

import numpy as np

from rulelens._core.matrix import Array


def holm(p_values: Array) -> Array:
    """Adjust p-values by Holm's method, so that the chance of any false finding among them stays at the level.

    Examples
    --------
    >>> holm(np.array([0.01, 0.2, 0.03])).tolist()
    [0.03, 0.2, 0.06]
    """
    smallest_first = np.argsort(p_values)
    remaining_counts = np.arange(len(p_values), 0, -1)
    adjusted = np.empty(len(p_values))
    adjusted[smallest_first] = np.maximum.accumulate(p_values[smallest_first] * remaining_counts)
    return np.minimum(adjusted, 1.0)
