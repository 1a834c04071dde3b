"""The closest point of the decision boundary, found with the network's gradients.

All functions work on a batch, with a row for each start. A *step* is the vector from a start to its current point.
"""

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.extractors.hypinv.inputs import StandardisedInputs
from rulelens.extractors.hypinv.margin import logit_margin

_ITERATIONS = 30
_NEWTON_STEPS_PER_SLIDE = 3
_BISECTIONS = 16
_REFERENCE_ROWS = 512  # Rows drawn as known points of each class, which bound the distance to the boundary.
# The multiples of a step that are tried to get it across the boundary. The last is where Newton steps then begin.
_STRETCHES = (1.25, 2, 4, 100, 1)
_OVERSHOOT = 1.2  # A Newton step that is to cross the boundary aims this much beyond it.
_ON_BOUNDARY = 1e-9  # A step shorter than this share of the search radius has no reliable direction.
_TINY = 1e-100  # Prevents division by zero.


class InvertedBoundary:
    """Finds the closest boundary points by inverting the network.

    Parameters
    ----------
    inputs : the problem, and the units of distance
    rng : draws the reference rows
    mu : the weight of the distance in the modified error; None slides along the boundary instead
    """

    def __init__(self, inputs: StandardisedInputs, rng: np.random.Generator, mu: float | None) -> None:
        self._margin = logit_margin(inputs)
        self._mu = mu
        problem = inputs.problem
        _, first_of_each_class = np.unique(problem.labels, return_index=True)
        references = np.union1d(first_of_each_class, rng.integers(len(problem), size=_REFERENCE_ROWS))
        self._references = self._margin.coordinates(problem.rows[references])
        self._reference_labels = problem.labels[references]

    def distance(self, rows: Matrix, labels: Array) -> Array:
        """Return each row's distance from the boundary of its class, to first order."""
        margins, gradients = self._margin.value_and_gradient(self._margin.coordinates(rows), labels)
        return margins / np.sqrt(_dot(gradients, gradients) + _TINY)

    def closest_planes(self, rows: Matrix, labels: Array) -> tuple[Array, Array]:
        """Find each row's closest boundary point, and the plane through it that is perpendicular to the step there.

        Returns
        -------
        The planes' normals and offsets, over the standardised inputs.
        """
        starts = self._margin.coordinates(rows)
        # The boundary is no farther than a row of another class, which keeps Newton steps in bounds.
        safe_steps = self._nearest_of_other_class(starts, labels) - starts
        radius = np.linalg.norm(safe_steps, axis=1)
        if self._mu is None:
            steps = self._slide(starts, labels, radius)
        else:
            steps = self._minimise_modified_error(starts, labels, radius, self._mu)
        crossing_steps = self._extend_across_boundary(starts, labels, steps, safe_steps)
        steps = self._bisect(starts, labels, crossing_steps)

        # A row on the boundary takes the boundary's own normal.
        is_on_boundary = np.linalg.norm(steps, axis=1) <= _ON_BOUNDARY * radius
        _, gradients = self._margin.value_and_gradient(starts, labels)
        normals = np.where(is_on_boundary[:, None], gradients, steps)
        return self._margin.to_standardised(normals), _dot(normals, starts + steps)

    def _nearest_of_other_class(self, starts: Array, labels: Array) -> Array:
        # The squared distance, less the start's own squared length, which does not change the order.
        distances = _dot(self._references, self._references) - 2 * starts @ self._references.T
        distances[self._reference_labels == labels[:, None]] = np.inf
        return self._references[distances.argmin(axis=1)]

    def _minimise_modified_error(self, starts: Array, labels: Array, radius: Array, mu: float) -> Array:
        """Minimise ``margin(x)**2 / 2 + mu * |x - start|**2`` by Gauss-Newton, and return the steps to x."""
        steps = np.zeros_like(starts)
        for iteration in range(_ITERATIONS):
            margins, gradients = self._margin.value_and_gradient(starts + steps, labels)
            # Seen from the start, the linearised margin must change by this much to reach zero.
            change = _dot(gradients, steps) - margins
            targets = _clip_length(_newton_step(gradients, change, damping=2 * mu), radius)
            steps += _step_size(iteration) * (targets - steps)
        return steps

    def _slide(self, starts: Array, labels: Array, radius: Array) -> Array:
        """Invert the network onto the boundary, slide along it towards the start, and repeat. Return the steps."""
        steps = np.zeros_like(starts)
        for iteration in range(_ITERATIONS):
            for _ in range(_NEWTON_STEPS_PER_SLIDE):
                margins, gradients = self._margin.value_and_gradient(starts + steps, labels)
                correction = _clip_length(_newton_step(gradients, margins), radius / 2)
                steps = _clip_length(steps - correction, radius)
            normal_part = _newton_step(gradients, _dot(gradients, steps))
            tangent_part = steps - normal_part
            steps -= _step_size(iteration + 1) * tangent_part
        return steps

    def _extend_across_boundary(self, starts: Array, labels: Array, steps: Array, safe_steps: Array) -> Array:
        """Return steps that end beyond the boundary, in the given directions where those cross it.

        A step that misses the boundary at any length is bent by Newton steps. If that fails too, its safe step is used.
        """
        crossing_steps = safe_steps.copy()
        has_crossed = np.zeros(len(starts), bool)
        max_length = 2 * np.linalg.norm(safe_steps, axis=1)
        trials = steps
        for attempt in range(len(_STRETCHES) + _ITERATIONS):
            if attempt < len(_STRETCHES):
                trials = _clip_length(_STRETCHES[attempt] * steps, max_length)
            margins, gradients = self._margin.value_and_gradient(starts + trials, labels)
            crosses_now = ~has_crossed & (margins <= 0)
            crossing_steps[crosses_now] = trials[crosses_now]
            has_crossed |= crosses_now
            if has_crossed.all():
                break
            trials = _clip_length(trials - _newton_step(gradients, _OVERSHOOT * margins), max_length)
        return crossing_steps

    def _bisect(self, starts: Array, labels: Array, crossing_steps: Array) -> Array:
        """Shorten steps that cross the boundary so that they end on it."""
        fractions = np.full(len(starts), 0.5)
        adjustment = 0.25
        for _ in range(_BISECTIONS):
            margins = self._margin.value(starts + fractions[:, None] * crossing_steps, labels)
            fractions += np.sign(margins) * adjustment
            adjustment /= 2
        return fractions[:, None] * crossing_steps


def _dot(first: Array, second: Array) -> Array:
    """Return the dot product of each pair of rows."""
    return np.einsum("ij,ij->i", first, second)


def _newton_step(gradients: Array, change: Array, damping: float = 0.0) -> Array:
    """Return the shortest moves that change linear functions with these gradients by ``change``."""
    return gradients * (change / (_dot(gradients, gradients) + damping + _TINY))[:, None]


def _clip_length(steps: Array, max_length: Array) -> Array:
    lengths = np.sqrt(_dot(steps, steps))
    return steps * np.minimum(1, max_length / (lengths + _TINY))[:, None]


def _step_size(iteration: int) -> float:
    # Falling sizes settle on an edge of the boundary, where full steps would jump from face to face for ever.
    return 2 / (iteration + 2)
