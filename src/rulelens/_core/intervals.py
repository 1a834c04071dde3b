"""Confidence intervals for a share of rows, and for the difference of two."""

import math
from typing import Any

import numpy as np

Z_95 = 1.959964  # 95% of a normal distribution lies within this many standard deviations of its mean.


def wilson_interval(hits: Any, total: Any, z: float = Z_95) -> tuple[Any, Any]:
    """Return Wilson's score interval for the share ``hits / total``.

    Parameters
    ----------
    hits, total : number or array
        The successes, and the rows among which they were counted.
    z : float
        The normal quantile of the confidence level, which is 95% by default.

    Returns
    -------
    low, high : number or array
        The ends of the interval. Without any rows they are 0 and 1.
    """
    z_squared = z * z
    adjusted_total = total + z_squared
    centre = (hits + z_squared / 2) / adjusted_total
    variance_of_hits = hits * (total - hits) / np.maximum(total, 1)
    half_width = z * np.sqrt(variance_of_hits + z_squared / 4) / adjusted_total
    low = np.maximum(centre - half_width, 0.0)
    high = np.minimum(centre + half_width, 1.0)
    return low, high


def paired_interval(only_first: float, only_second: float, total: float) -> tuple[float, float]:
    """Return a 95% interval for the difference of two shares of the same rows, by Bonett and Price's adjustment.

    Parameters
    ----------
    only_first, only_second : float
        The shares of the rows that are hits for one of the two alone.
    total : float
        The number of rows.

    Examples
    --------
    >>> [round(end, 3) for end in paired_interval(0.10, 0.02, 200)]
    [0.031, 0.127]
    """
    # One more row of each kind keeps the interval open where the two never differ.
    adjusted_total = total + 2
    first = (only_first * total + 1) / adjusted_total
    second = (only_second * total + 1) / adjusted_total
    difference = first - second
    half_width = Z_95 * math.sqrt((first + second - difference**2) / adjusted_total)
    return max(difference - half_width, -1.0), min(difference + half_width, 1.0)
