"""Choosing a threshold on exact values, with as few digits as a small loss allows."""

import numpy as np

from rulelens._core.decimals import digit_count, exactly, rounded, shortest_between
from rulelens._core.matrix import Array

_MAX_ROUND_DIGITS = 3
_RELATIVE_GAP = 1e-13  # Closer values differ only by rounding errors, so no threshold is put between them.


def best_cut(values: Array, gains: Array, slack: float) -> float | None:
    """Return the shortest threshold whose rows above it gain nearly the most.

    Parameters
    ----------
    values : ndarray
        A number for each row, none of them missing.
    gains : ndarray
        What each row gains by lying above the threshold.
    slack : float
        How much of the highest gain may be given up for a threshold with fewer digits.

    Returns
    -------
    float or None
        None if all values are equal.
    """
    order = np.argsort(values)
    values = values[order]
    gaps = np.flatnonzero(values[1:] - values[:-1] > _RELATIVE_GAP * np.abs(values[1:]))
    if not len(gaps):
        return None

    lost_below = np.cumsum(gains[order])[gaps]
    best = lost_below.argmin()
    too_costly = np.flatnonzero(lost_below > lost_below[best] + slack)
    first = too_costly[too_costly < best].max(initial=-1) + 1
    last = too_costly[too_costly > best].min(initial=len(gaps)) - 1
    return shortest_between(values[gaps[first]], values[gaps[last] + 1])


def better_cut(values: Array, gains: Array, present: float, slack: float) -> float:
    """Return a short threshold that gains within ``slack`` of the best. Missing values are passed over.

    That is the ``present`` one if no other parts the values. See `best_cut` for the other parameters.
    """
    is_known = ~np.isnan(values)
    values = values[is_known]
    gains = gains[is_known]
    cut = best_cut(values, gains, slack)
    if cut is None:
        return present
    # `best_cut` stops at the first dip in the gain, beyond which a rounder number may be as good. It also always leaves
    # rows on both sides, and the present threshold may do better without.
    rounder = [rounded(cut, digits) for digits in range(1, _MAX_ROUND_DIGITS + 1)]
    options = [cut, *rounder, present]
    option_gains = np.array([gains @ (values > option) for option in options])
    good = [option for option, gain in zip(options, option_gains, strict=True) if gain >= option_gains.max() - slack]
    return min(good, key=lambda option: digit_count(exactly(option)))
