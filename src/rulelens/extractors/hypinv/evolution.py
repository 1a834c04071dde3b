"""The closest point of the decision boundary, among points that an evolutionary search spreads over it."""

import numpy as np
from scipy import sparse

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, dense
from rulelens.extractors.hypinv.planes import Inputs
from rulelens.induction.samplers import Interpolator

MAX_INPUTS = 1000
_POPULATION = 2000
_GENERATIONS = 4
_BISECTIONS = 15
_NEIGHBOURS = 4
_RIDGE = 1e-3  # A direction in which the points vary less than this share of the mean is no tangent.


class EvolvedBoundary:
    """Covers the boundary once, asking the model only for the labels of valid rows.

    An individual is a close pair of rows of different classes, and stands for the point between them. In
    each generation the most crowded quarter gives way to mutated offspring of the least crowded.
    """

    def __init__(self, inputs: Inputs, rng: np.random.Generator, deadline: Deadline) -> None:
        self._problem = problem = inputs.problem
        self._inputs, self._rng, self._deadline = inputs, rng, deadline
        self._network = problem.network.for_queries()
        blend = Interpolator(problem.rows, problem.schema, rng)
        first = rng.integers(len(problem), size=_POPULATION)
        chosen = np.array([first, self._of_other_class(first)])
        pairs, labels = self._narrow(np.array([dense(problem.rows[side]) for side in chosen]), problem.labels[chosen])
        for _ in range(_GENERATIONS):
            if deadline.passed:
                break
            points = self._middles(pairs)
            room = np.partition(_squared_distances(points, points), _NEIGHBOURS)[:, : _NEIGHBOURS + 1].sum(axis=1)
            ranked = np.argsort(room, kind="stable")
            crowded, parents = ranked[: _POPULATION // 4], ranked[-(_POPULATION // 4) :]
            sources = rng.integers(len(problem), size=(2, 2, len(parents)))
            strangers = [dense(blend(bases, partners)) for bases, partners in sources]
            young = np.array(
                [self._between(own, other) for own, other in zip(pairs[:, parents], strangers, strict=True)]
            )
            classes = np.array([self._labels(side) for side in young])
            if (alive := classes[0] != classes[1]).any():
                replaced = crowded[: alive.sum()]
                pairs[:, replaced], labels[:, replaced] = self._narrow(young[:, alive], classes[:, alive])
        self._points, self._sides = self._middles(pairs), labels

    def _of_other_class(self, rows: Array) -> Array:
        labels = self._problem.labels
        order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
        beyond = np.cumsum(counts)[labels[rows]] + self._rng.integers(len(labels) - counts[labels[rows]])
        return order[beyond % len(labels)]

    def _labels(self, rows: Array) -> Array:
        return self._network.labels(rows if isinstance(self._problem.rows, np.ndarray) else sparse.csr_array(rows))

    def _between(self, first: Array, second: Array) -> Array:
        """Return valid rows halfway between others: a category or a missing value comes from either."""
        schema, middle = self._problem.schema, (first + second) / 2
        coin = self._rng.random(first.shape) < 0.5
        middle = np.where(schema.field("kind") == "integer", np.floor(middle + coin / 2), middle)
        return np.where(schema.is_category | np.isnan(middle), np.where(coin, first, second), middle)

    def _narrow(self, pairs: Array, labels: Array) -> tuple[Array, Array]:
        """Bisect pairs of rows, keeping a change of class between them."""
        index = np.arange(pairs.shape[1])
        for _ in range(_BISECTIONS):
            if self._deadline.passed:
                break
            middle = self._between(*pairs)
            classes = self._labels(middle)
            side = (classes != labels[0]).astype(np.intp)
            pairs[side, index], labels[side, index] = middle, classes
        return pairs, labels

    def _place(self, rows: Matrix) -> Array:
        return self._inputs.standardised(self._inputs.design.expand(rows))

    def _middles(self, pairs: Array) -> Array:
        return (self._place(pairs[0]) + self._place(pairs[1])) / 2

    def _to_own_boundary(self, starts: Array, labels: Array) -> Array:
        borders = (self._sides[0] == labels[:, None]) | (self._sides[1] == labels[:, None])
        return np.where(borders, _squared_distances(starts, self._points), np.inf)

    def distance(self, rows: Matrix, labels: Array) -> Array:
        """Return each row's distance from the boundary of its class, or 0 where none of that is known."""
        return np.sqrt(np.nan_to_num(self._to_own_boundary(self._place(rows), labels).min(axis=1), posinf=0.0))

    def closest(self, rows: Matrix, labels: Array) -> tuple[Array, Array]:
        """Return the normal and offset of the plane through each row's closest point, where there is one.

        A cover is too thin to hold the very closest point, so the way to it is made square to the boundary
        points around it.
        """
        starts, normals, offsets = self._place(rows), [], []
        classes = np.sort(self._sides, axis=0)
        for start, squares in zip(starts, self._to_own_boundary(starts, labels), strict=True):
            if squares[nearest := squares.argmin()] == np.inf:
                continue
            alike = np.flatnonzero((classes == classes[:, [nearest]]).all(axis=0))
            around = self._points[alike[np.argsort(squares[alike], kind="stable")[: 3 * len(start) + 8]]]
            centre = around.mean(axis=0)
            _, spreads, tangents = np.linalg.svd(around - centre, full_matrices=False)
            shares = spreads**2 / (spreads**2 + _RIDGE * np.mean(spreads**2) + 1e-100)
            way = self._points[nearest] - start
            normals.append(way - (shares * (tangents @ way)) @ tangents)
            offsets.append(normals[-1] @ self._points[nearest])
        return np.array(normals), np.array(offsets)


def _squared_distances(first: Array, second: Array) -> Array:
    return np.maximum((first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T, 0)
