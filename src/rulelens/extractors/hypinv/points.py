"""The points that HypInv learns from, and the choice of those from which it seeks the boundary next."""

from collections.abc import Callable

import numpy as np

from rulelens._core.matrix import Array, Matrix, stack
from rulelens.extractors.hypinv.planes import PlaneTree
from rulelens.induction.samplers import Interpolator
from rulelens.networks.problem import Problem
from rulelens.rules.evaluator import Evaluator

_MAX_ROWS = 50_000  # The projections take rows times planes numbers.
_ENOUGH_ROWS = 30_000
_ROWS_PER_PLANE = 150
_ENOUGH_VALUES = 2**23
_CANDIDATES = 2000  # About the most points whose distance from the boundary is measured in one round.
_SWAP = 0.1  # The share of a generated sample's values that come from a second row.

Distance = Callable[[Matrix, Array], Array]


class Points:
    """Holds as ``problem`` the training rows, thinned if many, and followed by generated samples if few."""

    def __init__(self, problem: Problem, samples_per_row: int, max_planes: int, rng: np.random.Generator) -> None:
        if len(problem) > _MAX_ROWS:
            firsts = np.unique(problem.labels, return_index=True)[1]
            problem = problem.take(np.union1d(firsts, rng.choice(len(problem), _MAX_ROWS, replace=False)))
        self._rng, self._network, self._real = rng, problem.network.for_queries(), len(problem)
        self._blend = Interpolator(problem.rows, problem.schema, rng)
        enough = min(
            _ROWS_PER_PLANE * max_planes, _ENOUGH_ROWS, _ENOUGH_VALUES * len(problem) // (problem.rows.size + 1)
        )
        if (count := min(samples_per_row * len(problem), enough - len(problem))) > 0:
            problem = Problem(self._network, stack([problem.rows, self._generate(count)]))
        self.problem = problem
        # A row leads to the same plane each time, so it is chosen once.
        self._is_open = np.arange(len(problem)) < self._real

    def _generate(self, count: int) -> Matrix:
        bases, partners = self._rng.integers(self._real, size=(2, count))
        return self._blend(bases, partners, swap=_SWAP)

    def fidelity(self, tree: PlaneTree) -> float:
        """Return a tree's fidelity on the training rows."""
        return 1 - sum(int((rows < self._real).sum()) for rows in tree.errors_by_leaf()) / self._real

    def choose(self, how: str, tree: PlaneTree, distance: Distance, count: int) -> tuple[Matrix, Array]:
        """Return up to ``count`` points that the tree gets wrong, with the network's class for each.

        Generated samples and training rows each stand in where the tree errs on none of the other kind.
        """
        by_leaf = [rows[self._is_open[rows]] for rows in sorted(tree.errors_by_leaf(), key=len, reverse=True)]
        by_leaf = [rows for rows in by_leaf if len(rows)]
        if how == "farthest" or not by_leaf:
            samples, labels = self._farthest_samples(tree, distance, count)
            if len(labels) or not by_leaf:
                return samples, labels
        if how == "worst_leaf":
            chosen = self._farthest_by_leaf(by_leaf[:count], distance, count)
        else:
            chosen = self._rng.permutation(np.concatenate(by_leaf))[:count]
        self._is_open[chosen] = False
        return self.problem.rows[chosen], self.problem.labels[chosen]

    def _farthest_samples(self, tree: PlaneTree, distance: Distance, count: int) -> tuple[Matrix, Array]:
        samples = self._generate(_CANDIDATES)
        labels = self._network.labels(samples)
        wrong = np.flatnonzero(Evaluator(tree.graph(), self.problem.schema).labels(samples) != labels)
        if len(wrong) > count:
            wrong = wrong[np.argsort(-distance(samples[wrong], labels[wrong]), kind="stable")[:count]]
        return samples[wrong], labels[wrong]

    def _farthest_by_leaf(self, by_leaf: list[Array], distance: Distance, count: int) -> Array:
        """Return the farthest row of each leaf, then the second farthest of each, and so on."""
        by_leaf = [self._rng.permutation(rows)[: max(_CANDIDATES // len(by_leaf), count)] for rows in by_leaf]
        rows, sizes = np.concatenate(by_leaf), [len(rows) for rows in by_leaf]
        distances = distance(self.problem.rows[rows], self.problem.labels[rows])
        rows = rows[np.lexsort((-distances, np.repeat(range(len(sizes)), sizes)))]
        return rows[np.argsort(np.concatenate([np.arange(size) for size in sizes]), kind="stable")[:count]]
