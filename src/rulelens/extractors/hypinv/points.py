"""The points that HypInv learns from, and the choice of those from which it seeks the boundary next."""

from collections.abc import Callable

import numpy as np

from rulelens._core.matrix import Array, Matrix, stack
from rulelens.extractors.hypinv.plane_tree import PlaneTree
from rulelens.induction.samplers import Interpolator
from rulelens.induction.teacher import Teacher
from rulelens.networks.problem import Problem
from rulelens.rules.evaluator import Evaluator

_MAX_ROWS = 50_000  # Memory grows with rows times planes, since each plane holds every row's projection.
# Samples are generated only until the rows and samples together reach one of these three.
_ENOUGH_POINTS_PER_PLANE = 150
_ENOUGH_POINTS = 30_000
_ENOUGH_VALUES = 2**23
_MAX_CANDIDATES = 2000  # About the most points whose distance from the boundary is measured in one round.
_SWAPPED_SHARE = 0.1  # The share of a generated sample's values that come from a second row.

BoundaryDistance = Callable[[Matrix, Array], Array]
"""Given rows and their classes, returns each row's distance from the boundary of its class."""


class TrainingPoints:
    """The training rows, thinned if they are many, and joined by generated samples if they are few.

    The samples take at most ``max_samples`` of the teacher's queries.

    Attributes
    ----------
    problem : the training rows, and after them the samples
    """

    def __init__(
        self, problem: Problem, teacher: Teacher, max_samples: float, max_planes: int, rng: np.random.Generator
    ) -> None:
        if len(problem) > _MAX_ROWS:
            _, first_of_each_class = np.unique(problem.labels, return_index=True)
            drawn = rng.choice(len(problem), _MAX_ROWS, replace=False)
            problem = problem.take(np.union1d(first_of_each_class, drawn))
        self._rng = rng
        self._teacher = teacher
        self._row_count = len(problem)
        self._interpolate = Interpolator(problem.rows, problem.schema, rng)

        points_in_memory = _ENOUGH_VALUES * len(problem) // (problem.rows.size + 1)
        enough_points = min(_ENOUGH_POINTS_PER_PLANE * max_planes, _ENOUGH_POINTS, points_in_memory)
        sample_count = int(min(max_samples, enough_points - len(problem)))
        if sample_count > 0:
            samples = self._generate(sample_count)
            probabilities = np.concatenate([problem.probabilities, teacher.probabilities(samples)])
            problem = Problem(problem.network.for_queries(), stack([problem.rows, samples]), probabilities)
        self.problem = problem
        # A row leads to the same plane each time, so it is chosen only once.
        self._is_unused_row = np.arange(len(problem)) < self._row_count

    def fidelity(self, tree: PlaneTree) -> float:
        """Return a tree's fidelity on the training rows, without the samples."""
        error_count = sum(int((errors < self._row_count).sum()) for errors in tree.errors_by_leaf())
        return 1 - error_count / self._row_count

    def choose_misclassified(
        self, strategy: str, tree: PlaneTree, distance: BoundaryDistance, count: int
    ) -> tuple[Matrix, Array]:
        """Choose points that the tree gets wrong.

        Where the tree errs on no training row, new samples are taken instead, and the other way round.

        Parameters
        ----------
        strategy : the ``next_point`` setting of `HypInv`
        tree : the rules so far
        distance : measures which points are farthest
        count : the most points to return

        Returns
        -------
        The encoded points, and the network's class for each.
        """
        errors_by_leaf = self._unused_errors(tree)
        if not errors_by_leaf:
            return self._farthest_samples(tree, distance, count)
        if strategy == "farthest":
            samples, labels = self._farthest_samples(tree, distance, count)
            if len(labels):
                return samples, labels

        if strategy == "worst_leaf":
            chosen = self._farthest_of_each_leaf(errors_by_leaf[:count], distance, count)
        else:
            chosen = self._rng.permutation(np.concatenate(errors_by_leaf))[:count]
        self._is_unused_row[chosen] = False
        return self.problem.rows[chosen], self.problem.labels[chosen]

    def _generate(self, count: int) -> Matrix:
        bases, partners = self._rng.integers(self._row_count, size=(2, count))
        return self._interpolate(bases, partners, swap=_SWAPPED_SHARE)

    def _unused_errors(self, tree: PlaneTree) -> list[Array]:
        """Return each leaf's misclassified training rows that were never chosen, the leaf with most errors first."""
        errors_by_leaf = []
        for errors in sorted(tree.errors_by_leaf(), key=len, reverse=True):
            unused = errors[self._is_unused_row[errors]]
            if len(unused):
                errors_by_leaf.append(unused)
        return errors_by_leaf

    def _farthest_samples(self, tree: PlaneTree, distance: BoundaryDistance, count: int) -> tuple[Matrix, Array]:
        samples = self._generate(int(min(_MAX_CANDIDATES, self._teacher.left)))
        labels = self._teacher.labels(samples)
        tree_labels = Evaluator(tree.graph(), self.problem.schema).labels(samples)
        errors = np.flatnonzero(tree_labels != labels)
        if len(errors) > count:
            farthest_first = np.argsort(-distance(samples[errors], labels[errors]), kind="stable")
            errors = errors[farthest_first[:count]]
        return samples[errors], labels[errors]

    def _farthest_of_each_leaf(self, errors_by_leaf: list[Array], distance: BoundaryDistance, count: int) -> Array:
        """Return the farthest row of each leaf, then the second farthest of each, and so on."""
        candidates_per_leaf = max(_MAX_CANDIDATES // len(errors_by_leaf), count)
        candidates = [self._rng.permutation(errors)[:candidates_per_leaf] for errors in errors_by_leaf]
        sizes = [len(rows) for rows in candidates]
        rows = np.concatenate(candidates)
        leaf_of_row = np.repeat(range(len(sizes)), sizes)
        distances = distance(self.problem.rows[rows], self.problem.labels[rows])

        by_leaf_then_distance = rows[np.lexsort((-distances, leaf_of_row))]
        rank_in_leaf = np.concatenate([np.arange(size) for size in sizes])
        return by_leaf_then_distance[np.argsort(rank_in_leaf, kind="stable")[:count]]
