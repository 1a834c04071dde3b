"""Hyperplanes over a network's inputs, in original units and with short weights."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array
from rulelens.extractors.hypinv.inputs import StandardisedInputs

_SIGNIFICANT_DIGITS = 3
_NEGLIGIBLE_TERM = 1e-4  # A term that varies less than this share of its plane's largest is left out.


class Plane(NamedTuple):
    """The hyperplane ``weights @ (inputs[columns] - mean[columns]) = offset``."""

    columns: Array
    weights: Array
    offset: float
    projection: Array
    """The value of the left side on each row."""

    def key(self, ignore_offset: bool) -> bytes:
        """Return bytes that equal planes share, or with ``ignore_offset`` all parallel planes."""
        content = self.columns.tobytes() + self.weights.tobytes()
        if not ignore_offset:
            content += repr(rounded(self.offset, _SIGNIFICANT_DIGITS)).encode()
        return blake2b(content).digest()


def make_plane(inputs: StandardisedInputs, normal: Array, offset: float, max_terms: int | None) -> Plane | None:
    """Convert a hyperplane from standard units to original ones, and round it.

    Parameters
    ----------
    inputs : defines the standard units
    normal, offset : the hyperplane ``normal @ standardised inputs = offset``
    max_terms : only this many terms are kept, those that vary most

    Returns
    -------
    The plane, scaled so that the term that varies most has the weight 1. None if the normal is zero or not finite.
    """
    weights = normal * inputs.inverse_deviation
    for group in inputs.category_groups:
        # A feature's indicators add up to one, so its commonest category needs no term.
        commonest = group[inputs.mean[group].argmax()]
        weights[group] -= weights[commonest]

    term_sizes = np.abs(weights) * inputs.deviation
    if not np.isfinite(term_sizes).all() or not term_sizes.any():
        return None
    columns = np.flatnonzero(term_sizes > _NEGLIGIBLE_TERM * term_sizes.max())
    if max_terms is not None and len(columns) > max_terms:
        columns = columns[largest_terms(term_sizes[columns], max_terms)]
    return scaled_plane(inputs, columns, weights[columns], offset)


def largest_terms(sizes: Array, count: int) -> Array:
    """Return the ascending positions of the ``count`` largest sizes. Of equal ones, the first are taken."""
    largest_first = np.argsort(-sizes, kind="stable")
    return np.sort(largest_first[:count])


def scaled_plane(inputs: StandardisedInputs, columns: Array, weights: Array, offset: float) -> Plane:
    """Return a plane with rounded weights, scaled so that the term that varies most has the weight 1."""
    unit = weights[inputs.term_sizes(columns, weights).argmax()]
    short_weights = _round_all(weights / unit)
    return Plane(columns, short_weights, offset / unit, inputs.project(columns, short_weights))


def without_small_terms(inputs: StandardisedInputs, plane: Plane, cut: float) -> Plane:
    """Return the plane without the terms that vary less than ``cut`` times as much as its largest."""
    term_sizes = inputs.term_sizes(plane.columns, plane.weights)
    is_kept = term_sizes >= cut * term_sizes.max()
    if is_kept.all():
        return plane
    columns = plane.columns[is_kept]
    weights = plane.weights[is_kept]
    return Plane(columns, weights, plane.offset, inputs.project(columns, weights))


def _round_all(numbers: Array) -> Array:
    """Round non-zero numbers to a few significant digits. `rounded` would be too slow for a whole vocabulary."""
    decimal_places = _SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(numbers)))
    # Only positive powers of ten are exact, and only with them is the result the float that its digits name.
    multiplier = 10.0 ** np.maximum(decimal_places, 0)
    divisor = 10.0 ** np.maximum(-decimal_places, 0)
    return np.rint(numbers * multiplier / divisor) * divisor / multiplier
