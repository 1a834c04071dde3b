"""The closest point of the decision boundary, among points that an evolutionary search spreads over it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, dense
from rulelens.extractors.hypinv.inputs import StandardisedInputs
from rulelens.induction.samplers import Interpolator
from rulelens.induction.teacher import Teacher

MAX_INPUTS = 1000  # The population is dense, and cannot cover a boundary in more dimensions.
_POPULATION_SIZE = 2000
_OFFSPRING_COUNT = _POPULATION_SIZE // 4
_GENERATIONS = 4
_BISECTIONS = 15
# The first pairs are bisected. In each generation, both sides of each offspring are labelled and then bisected.
EVOLUTION_QUERIES = _POPULATION_SIZE * _BISECTIONS + _GENERATIONS * _OFFSPRING_COUNT * (2 + _BISECTIONS)
_CROWDING_NEIGHBOURS = 4  # The distances to this many nearest points say how crowded a point is.

# The boundary's tangents are estimated from a number of nearby points that grows with the dimension.
_TANGENT_POINTS_PER_INPUT = 3
_EXTRA_TANGENT_POINTS = 8
_RIDGE = 1e-3  # A direction in which the points vary less than this share of the mean is no tangent.
_TINY = 1e-100  # Prevents division by zero.


class _RowPairs(NamedTuple):
    """Pairs of encoded rows. The first axis of both arrays runs over a pair's two sides, the second over the pairs."""

    rows: Array
    labels: Array


class EvolvedBoundary:
    """Covers the boundary with points once, asking the model only for the labels of valid rows.

    An individual is a close pair of rows of different classes, and stands for the point between them. In each
    generation, the most crowded quarter is replaced by mutated offspring of the least crowded quarter.
    """

    def __init__(
        self, inputs: StandardisedInputs, teacher: Teacher, rng: np.random.Generator, deadline: Deadline
    ) -> None:
        self._inputs = inputs
        self._problem = inputs.problem
        self._rng = rng
        self._deadline = deadline
        self._teacher = teacher
        self._interpolate = Interpolator(self._problem.rows, self._problem.schema, rng)

        population = self._bisect(self._random_pairs())
        for _ in range(_GENERATIONS):
            if deadline.passed:
                break
            self._next_generation(population)
        self._points = self._midpoints(population)
        # The two classes that meet at each point, the lower index first.
        self._classes = np.sort(population.labels, axis=0)

    def distance(self, rows: Matrix, labels: Array) -> Array:
        """Return each row's distance from the boundary of its class, or 0 where no point of that is known."""
        squared = self._squared_distances_to_own_boundary(self._inputs.standardise(rows), labels)
        return np.sqrt(np.nan_to_num(squared.min(axis=1), posinf=0.0))

    def closest_planes(self, rows: Matrix, labels: Array) -> tuple[Array, Array]:
        """Find each row's closest boundary point, and a plane through it.

        The points are too few to include the very closest one, so the step to the point is not quite a normal.
        Its part along the boundary is therefore removed.

        Returns
        -------
        The planes' normals and offsets, over the standardised inputs. A row whose class has no known boundary has none.
        """
        starts = self._inputs.standardise(rows)
        normals = []
        offsets = []
        for start, squared in zip(starts, self._squared_distances_to_own_boundary(starts, labels), strict=True):
            nearest = squared.argmin()
            if squared[nearest] == np.inf:
                continue
            step = self._points[nearest] - start
            normal = step - _tangent_part(step, self._points_around(nearest, squared))
            normals.append(normal)
            offsets.append(normal @ self._points[nearest])
        return np.array(normals), np.array(offsets)

    def _random_pairs(self) -> _RowPairs:
        """Return pairs of training rows of different classes."""
        labels = self._problem.labels
        firsts = self._rng.integers(len(labels), size=_POPULATION_SIZE)
        # With the rows sorted by class and read as a ring, those of other classes follow the end of a row's own class.
        by_class = np.argsort(labels, kind="stable")
        class_sizes = np.bincount(labels)
        class_ends = np.cumsum(class_sizes)[labels[firsts]]
        other_counts = len(labels) - class_sizes[labels[firsts]]
        seconds = by_class[(class_ends + self._rng.integers(other_counts)) % len(labels)]

        rows = np.array([dense(self._problem.rows[firsts]), dense(self._problem.rows[seconds])])
        return _RowPairs(rows, np.array([labels[firsts], labels[seconds]]))

    def _next_generation(self, population: _RowPairs) -> None:
        """Replace the most crowded individuals, in place."""
        points = self._midpoints(population)
        # A point's nearest is itself.
        nearest = np.partition(_squared_distances(points, points), _CROWDING_NEIGHBOURS)[:, : _CROWDING_NEIGHBOURS + 1]
        most_crowded_first = np.argsort(nearest.sum(axis=1), kind="stable")
        parents = most_crowded_first[-_OFFSPRING_COUNT:]

        offspring = self._mutate(population.rows[:, parents])
        spans_boundary = offspring.labels[0] != offspring.labels[1]
        if spans_boundary.any():
            survivors = self._bisect(_RowPairs(offspring.rows[:, spans_boundary], offspring.labels[:, spans_boundary]))
            replaced = most_crowded_first[: spans_boundary.sum()]
            population.rows[:, replaced] = survivors.rows
            population.labels[:, replaced] = survivors.labels

    def _mutate(self, parents: Array) -> _RowPairs:
        """Move each side of each pair halfway to a generated sample."""
        sources = self._rng.integers(len(self._problem), size=(2, 2, parents.shape[1]))
        samples = [dense(self._interpolate(bases, partners)) for bases, partners in sources]
        rows = np.array([self._halfway(side, sample) for side, sample in zip(parents, samples, strict=True)])
        return _RowPairs(rows, np.array([self._labels(side) for side in rows]))

    def _bisect(self, pairs: _RowPairs) -> _RowPairs:
        """Bring the sides of each pair together, in place, keeping a change of class between them."""
        index = np.arange(pairs.rows.shape[1])
        for _ in range(_BISECTIONS):
            if self._deadline.passed:
                break
            middles = self._halfway(*pairs.rows)
            labels = self._labels(middles)
            replaced_side = np.where(labels == pairs.labels[0], 0, 1)
            pairs.rows[replaced_side, index] = middles
            pairs.labels[replaced_side, index] = labels
        return pairs

    def _halfway(self, first: Array, second: Array) -> Array:
        """Return valid rows halfway between others. A category or a missing value comes from either, at random."""
        schema = self._problem.schema
        middle = (first + second) / 2
        coin = self._rng.random(first.shape) < 0.5
        rounded_at_random = np.floor(middle + coin / 2)
        middle = np.where(schema.field("kind") == "integer", rounded_at_random, middle)
        either = np.where(coin, first, second)
        return np.where(schema.is_category | np.isnan(middle), either, middle)

    def _labels(self, rows: Array) -> Array:
        if isinstance(self._problem.rows, np.ndarray):
            return self._teacher.labels(rows)
        return self._teacher.labels(sparse.csr_array(rows))

    def _midpoints(self, pairs: _RowPairs) -> Array:
        return (self._inputs.standardise(pairs.rows[0]) + self._inputs.standardise(pairs.rows[1])) / 2

    def _squared_distances_to_own_boundary(self, starts: Array, labels: Array) -> Array:
        """Return the squared distance from each start to each point, or infinity for a point off its boundary."""
        borders_class = (self._classes[0] == labels[:, None]) | (self._classes[1] == labels[:, None])
        return np.where(borders_class, _squared_distances(starts, self._points), np.inf)

    def _points_around(self, nearest: np.intp, squared_distances: Array) -> Array:
        """Return the points closest to a start, among those between the same two classes as its nearest point."""
        same_classes = np.flatnonzero((self._classes == self._classes[:, [nearest]]).all(axis=0))
        closest_first = same_classes[np.argsort(squared_distances[same_classes], kind="stable")]
        count = _TANGENT_POINTS_PER_INPUT * self._points.shape[1] + _EXTRA_TANGENT_POINTS
        return self._points[closest_first[:count]]


def _tangent_part(step: Array, boundary_points: Array) -> Array:
    """Return the part of a step that lies in the directions in which some boundary points spread."""
    centred = boundary_points - boundary_points.mean(axis=0)
    _, singular_values, directions = np.linalg.svd(centred, full_matrices=False)
    variances = singular_values**2
    shrinkage = variances / (variances + _RIDGE * np.mean(variances) + _TINY)
    return (shrinkage * (directions @ step)) @ directions


def _squared_distances(first: Array, second: Array) -> Array:
    squared = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.maximum(squared, 0)
