"""TREPAN's queries: synthetic rows whose features are drawn independently of one another."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens.extractors.trepan.constraints import constrain, constrained_features
from rulelens.induction.histograms import NO_PROBABILITIES, accumulate, empty_histogram
from rulelens.induction.pool import Pool
from rulelens.induction.samplers import ALLOWANCE_PARTS, TopUp
from rulelens.induction.teacher import Teacher
from rulelens.induction.tree import Node
from rulelens.rules.conditions import Literal

# The level of the test that gives a node densities of its own.
_LOCAL_DENSITY_LEVEL = 0.1
# All queries together hold at most this many values, which bounds their memory.
_MAX_VALUES = 2**26


class QuerySampler(TopUp):
    """Tops a node up with queries that meet its path.

    Each feature is drawn on its own: a category by its frequency, and a number from a kernel density. Both are
    estimated from a set of real rows, the node's *reference rows*. These are the node's own real rows if they are
    distributed differently from its parent's reference rows, and otherwise the parent's.
    """

    def __init__(self, pool: Pool, teacher: Teacher, min_rows: int, rng: np.random.Generator) -> None:
        super().__init__(pool, teacher, min_rows, rng)
        self._allowed_queries = _MAX_VALUES * len(pool) // (pool.matrix.size + 1)
        self._reference_rows: dict[tuple[Literal, ...], Array] = {}

    def __call__(self, node: Node) -> Array:
        """Add queries for a node to the pool, and return their indices. Its parent must have been topped up before."""
        reference_rows = self._choose_reference_rows(node)
        self._reference_rows[node.path] = reference_rows
        count = min(self._wanted(node), self._allowed_queries // ALLOWANCE_PARTS)
        if count == 0:
            return np.empty(0, np.intp)
        self._allowed_queries -= count

        queries = self._draw(reference_rows, count)
        if node.path:
            queries = constrain(queries, node, self._pool, self._rng)
        return self._add(node, queries, self._teacher.probabilities(queries))

    def _draw(self, reference_rows: Array, count: int) -> Matrix:
        """Draw rows with independent features, from the densities of the reference rows."""
        bases, partners = self._pool.draw(reference_rows, (2, count), self._rng)
        bandwidth = len(reference_rows) ** -0.5
        smoothed = self._interpolate(bases, partners, swap=0.0, noise=bandwidth)
        return _shuffle_columns(smoothed, self._rng)

    def _choose_reference_rows(self, node: Node) -> Array:
        real_rows = self._pool.real_among(node.rows)
        is_root = not node.path
        # A node this large draws no queries, and its rows serve its children as well as any.
        if is_root or len(real_rows) >= self._min_rows:
            return real_rows
        inherited = self._reference_rows[node.path[:-1]]
        if 1 < len(real_rows) < len(inherited) and self._differ(real_rows, inherited, node):
            return real_rows
        return inherited

    def _differ(self, subset: Array, all_rows: Array, node: Node) -> bool:
        """Return whether a subset of rows is distributed differently in some feature that the node's path leaves free.

        Each feature gets a Kolmogorov-Smirnov test on its bins, with Bonferroni's correction.
        """
        bins = self._pool.bins
        first_bins = bins.starts[:-1]
        share_gaps = self._bin_shares(subset) - self._bin_shares(all_rows)
        # Histograms leave the common bins empty. Once they are filled in, each feature's gaps add up to zero, so one
        # cumulative sum serves all features.
        share_gaps[bins.common] -= np.add.reduceat(share_gaps, first_bins)
        distances = np.maximum.reduceat(np.abs(np.cumsum(share_gaps)), first_bins)
        free_distances = np.delete(distances, constrained_features(node.path))

        # The sizes' reciprocals are subtracted, not added, because one sample is a part of the other.
        variance_factor = 1 / len(subset) - 1 / len(all_rows)
        p_value = 2 * np.exp(-2 * free_distances.max(initial=0) ** 2 / variance_factor)
        test_count = max(len(free_distances), 1)
        return bool(p_value * test_count < _LOCAL_DENSITY_LEVEL)

    def _bin_shares(self, real_rows: Array) -> Array:
        """Return the share of the rows that lies in each bin, with 0 for the common bins."""
        histogram = empty_histogram(self._pool.bins, class_count=1)
        weights = self._pool.weights
        one_class = np.zeros(self._pool.real_count, np.intp)
        accumulate(histogram, self._pool.binned, real_rows, weights, one_class, NO_PROBABILITIES, 1)
        return histogram.rows / weights[real_rows].sum()


def _shuffle_columns(matrix: Matrix, rng: np.random.Generator) -> Matrix:
    """Make the columns of randomly ordered rows independent, by rotating each column by its own amount."""
    row_count, feature_count = matrix.shape
    shifts = rng.integers(row_count, size=(feature_count,))
    if isinstance(matrix, np.ndarray):
        # Negative indices wrap around, as a rotation should.
        source_rows = np.arange(row_count)[:, None] - shifts
        return np.take_along_axis(matrix, source_rows, axis=0)
    entries = matrix.tocoo()
    new_rows = (entries.row + shifts[entries.col]) % row_count
    return canonical(sparse.coo_array((entries.data, (new_rows, entries.col)), matrix.shape))
