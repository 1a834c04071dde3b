"""The closest point of the decision boundary, by the network's gradients."""

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.extractors.hypinv.planes import Inputs
from rulelens.networks.base import Access
from rulelens.networks.mlp import MLP, Layer

_STEPS = 30
_NEWTON_STEPS = 3
_BISECTIONS = 16
_LANDMARKS = 512
_STRETCHES = (1.25, 2, 4, 100, 1)


class _Space:
    """The network over coordinates in which distance counts standard deviations of the inputs.

    Where the layers are known, only the span of the first layer's weights is kept. A closest point differs
    from its start in no other direction, and a vocabulary shrinks to as many coordinates as there are neurons.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._network, self._inputs = inputs.problem.network, inputs
        self._mlp: MLP | None = None
        if not self._network.lacks(Access.LAYERS):
            first, *rest = self._network.mlp.layers
            self._basis, weights = np.linalg.qr(inputs.spread[:, None] * first.weights)
            self._mlp = MLP((Layer(weights, first.weigh(inputs.mean), first.activation), *rest), self._network.device)
            self._to_points = inputs.per_spread[:, None] * self._basis
            self._origin = inputs.mean @ self._to_points

    def points(self, rows: Matrix) -> Array:
        """Return the coordinates of encoded rows."""
        expanded = self._inputs.design.expand(rows)
        return self._inputs.standardised(expanded) if self._mlp is None else expanded @ self._to_points - self._origin

    def standardised(self, vectors: Array) -> Array:
        """Return directions with a coordinate for each input."""
        return vectors if self._mlp is None else vectors @ self._basis.T

    def _original(self, points: Array) -> Array:
        return self._inputs.mean + points * self._inputs.spread

    def margin(self, points: Array, labels: Array) -> tuple[Array, Array]:
        """Return the logit of f_c, which is class c's logit less its strongest rival's, and those rivals."""
        logits = np.array(self._mlp.logits(points) if self._mlp else self._network.logits(self._original(points)))
        index = np.arange(len(points))
        own = logits[index, labels]
        logits[index, labels] = -np.inf
        return own - logits.max(axis=1), logits.argmax(axis=1)

    def linearise(self, points: Array, labels: Array) -> tuple[Array, Array]:
        """Return the margin and its gradient."""
        margin, rivals = self.margin(points, labels)
        classes = np.arange(len(self._network.classes))
        direction = (classes == labels[:, None]).astype(np.float64) - (classes == rivals[:, None])
        if self._mlp is not None:
            return margin, self._mlp.gradient(points, direction)
        return margin, self._network.gradient(self._original(points), direction) * self._inputs.spread


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)


def _along(gradient: Array, change: Array, damping: float = 0.0) -> Array:
    """Return the shortest steps that change a linear function by so much."""
    return gradient * (change / (_dot(gradient, gradient) + damping + 1e-100))[:, None]


def _within(steps: Array, radius: Array) -> Array:
    return steps * np.minimum(1, radius / (np.sqrt(_dot(steps, steps)) + 1e-100))[:, None]


class InvertedBoundary:
    """Finds closest points by the modified error with the weight ``mu``, or if that is None by sliding."""

    def __init__(self, inputs: Inputs, rng: np.random.Generator, mu: float | None) -> None:
        self._space, self._mu, problem = _Space(inputs), mu, inputs.problem
        firsts = np.unique(problem.labels, return_index=True)[1]
        chosen = np.union1d(firsts, rng.integers(len(problem), size=_LANDMARKS))
        self._landmarks, self._landmark_labels = self._space.points(problem.rows[chosen]), problem.labels[chosen]

    def distance(self, rows: Matrix, labels: Array) -> Array:
        """Return each row's distance from the boundary of its class, to first order."""
        margin, gradient = self._space.linearise(self._space.points(rows), labels)
        return margin / np.sqrt(_dot(gradient, gradient) + 1e-100)

    def closest(self, rows: Matrix, labels: Array) -> tuple[Array, Array]:
        """Return the normal and offset of the plane through each row's closest point, square to the way there."""
        starts = self._space.points(rows)
        # The boundary is no farther than the nearest row of another class, which keeps Newton steps in bounds.
        squares = _dot(self._landmarks, self._landmarks) - 2 * starts @ self._landmarks.T
        known = self._landmarks[np.where(self._landmark_labels == labels[:, None], np.inf, squares).argmin(axis=1)]
        radius = np.linalg.norm(known - starts, axis=1)
        search = self._slide if self._mu is None else self._minimise
        steps = self._land(starts, search(starts, labels, radius), labels, known - starts)
        # A row on the boundary has no way to it, and takes the boundary's own normal.
        on_boundary = np.linalg.norm(steps, axis=1) <= 1e-9 * radius
        normals = np.where(on_boundary[:, None], self._space.linearise(starts, labels)[1], steps)
        return self._space.standardised(normals), _dot(normals, starts + steps)

    def _minimise(self, starts: Array, labels: Array, radius: Array) -> Array:
        """Minimise ``margin(x)**2 / 2 + mu * |x - start|**2`` by Gauss-Newton, and return the steps to x."""
        assert self._mu is not None
        steps = np.zeros_like(starts)
        for iteration in range(_STEPS):
            margin, gradient = self._space.linearise(starts + steps, labels)
            target = _within(_along(gradient, _dot(gradient, steps) - margin, 2 * self._mu), radius)
            steps += _rate(iteration) * (target - steps)
        return steps

    def _slide(self, starts: Array, labels: Array, radius: Array) -> Array:
        """Invert the network onto the boundary, slide along it towards the start, and repeat."""
        steps = np.zeros_like(starts)
        for iteration in range(_STEPS):
            for _ in range(_NEWTON_STEPS):
                margin, gradient = self._space.linearise(starts + steps, labels)
                steps = _within(steps - _within(_along(gradient, margin), radius / 2), radius)
            tangent = steps - _along(gradient, _dot(gradient, steps))
            steps -= _rate(iteration + 1) * tangent
        return steps

    def _land(self, starts: Array, steps: Array, labels: Array, sure: Array) -> Array:
        """Return steps that end on the boundary, in the given directions where those cross it.

        One that passes it by is bent by further Newton steps, and at last gives way to ``sure``.
        """
        far, crosses, limit = sure.copy(), np.zeros(len(starts), bool), 2 * np.linalg.norm(sure, axis=1)
        trial = steps
        for attempt in range(len(_STRETCHES) + _STEPS):
            if attempt < len(_STRETCHES):
                trial = _within(_STRETCHES[attempt] * steps, limit)
            margin, gradient = self._space.linearise(starts + trial, labels)
            new = ~crosses & (margin <= 0)
            far[new], crosses = trial[new], crosses | new
            if crosses.all():
                break
            trial = _within(trial - _along(gradient, 1.2 * margin), limit)
        share = np.full(len(starts), 0.5)
        for bisection in range(2, _BISECTIONS + 2):
            share += np.sign(self._space.margin(starts + share[:, None] * far, labels)[0]) * 0.5**bisection
        return share[:, None] * far


def _rate(iteration: int) -> float:
    # Falling rates settle on a crease of the boundary, where full steps would jump from face to face for ever.
    return 2 / (iteration + 2)
