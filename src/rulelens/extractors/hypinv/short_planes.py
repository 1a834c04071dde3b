"""Hyperplanes of a few terms that stand in for longer ones."""

import warnings

import numpy as np

from rulelens._core.matrix import Array
from rulelens.extractors.hypinv.inputs import StandardisedInputs
from rulelens.extractors.hypinv.planes import Plane, largest_terms, scaled_plane

# Refitting chooses among this many inputs, those that weigh most in the planes. It holds a matrix of their square.
_MAX_CANDIDATE_INPUTS = 512
# Refitting takes time with the cube of the terms. A plane that may keep more than these just keeps its largest.
_MAX_REFITTED_TERMS = 64


class PlaneShortener:
    """Gives planes fewer terms, while their projections of the rows stay as close as they can.

    Where inputs are correlated, one can stand in for several. So the terms are chosen one at a time and their weights
    are fitted anew by least squares, which is orthogonal matching pursuit.
    """

    def __init__(self, inputs: StandardisedInputs, planes: list[Plane]) -> None:
        self._inputs = inputs
        self._planes = planes
        self._candidates = _heaviest_inputs(inputs, planes)
        self._correlations = inputs.correlations(self._candidates)
        projections = np.column_stack([plane.projection for plane in planes])
        self._covariances = inputs.covariances_with(self._candidates, projections)

    def with_terms(self, max_terms: int) -> list[Plane]:
        """Return each plane with at most this many terms."""
        return [self._shortened(index, max_terms) for index in range(len(self._planes))]

    def _shortened(self, index: int, max_terms: int) -> Plane:
        plane = self._planes[index]
        if len(plane.columns) <= max_terms:
            return plane
        if max_terms <= _MAX_REFITTED_TERMS:
            weights = self._refitted_weights(index, max_terms)
            kept = np.flatnonzero(weights)
            if len(kept):
                return scaled_plane(self._inputs, self._candidates[kept], weights[kept], plane.offset)
        kept = largest_terms(self._inputs.term_sizes(plane.columns, plane.weights), max_terms)
        return scaled_plane(self._inputs, plane.columns[kept], plane.weights[kept], plane.offset)

    def _refitted_weights(self, index: int, max_terms: int) -> Array:
        """Return a weight in original units for each candidate input. At most ``max_terms`` are not zero."""
        # Imported here, because it loads slowly, and only `max_length` needs it.
        from sklearn.linear_model import orthogonal_mp_gram

        # The pursuit stops at an absolute tolerance, so the projection gets the standard deviation 1.
        deviation = self._planes[index].projection.std()
        covariances = self._covariances[:, index] / deviation
        term_count = min(max_terms, len(self._candidates))
        with warnings.catch_warnings():
            # It warns where fewer terms already give the projection, as when inputs are linearly dependent.
            warnings.simplefilter("ignore", RuntimeWarning)
            weights = orthogonal_mp_gram(self._correlations, covariances, n_nonzero_coefs=term_count)
        return deviation * weights * self._inputs.inverse_deviation[self._candidates]


def _heaviest_inputs(inputs: StandardisedInputs, planes: list[Plane]) -> Array:
    """Return, ascending, the inputs that have the largest share in some plane. Constant inputs are left out."""
    shares = np.zeros(inputs.design.width)
    for plane in planes:
        sizes = inputs.term_sizes(plane.columns, plane.weights)
        shares[plane.columns] = np.maximum(shares[plane.columns], sizes / sizes.sum())
    varying = np.flatnonzero(inputs.deviation > 0)
    return varying[largest_terms(shares[varying], _MAX_CANDIDATE_INPUTS)]
