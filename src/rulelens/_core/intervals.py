"""Confidence intervals for a share of rows."""

from typing import Any

import numpy as np

_Z_95 = 1.959964  # 95% of a normal distribution lies within this many standard deviations of its mean.


def wilson_interval(hits: Any, total: Any, z: float = _Z_95) -> tuple[Any, Any]:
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
