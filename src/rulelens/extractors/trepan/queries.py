"""TREPAN's queries: rows drawn feature by feature, under the constraints of a path."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.induction.histograms import Histogram, accumulate
from rulelens.induction.literals import meets
from rulelens.induction.pool import Pool
from rulelens.induction.samplers import Interpolator
from rulelens.induction.splits import column
from rulelens.induction.tree import Node
from rulelens.networks.base import Network
from rulelens.rules.conditions import Literal, MofN, mentions

_LOCAL_LEVEL = 0.1  # Of the test that gives a node a model of its own.
_SWEEPS = 3
_MAX_VALUES = 2**26  # Of all queries together. A node may take a hundredth of what is left.


class QuerySampler:
    """Tops a node up to ``min_rows`` with queries, labelled by the network; a `grow` argument.

    A model of the data is a set of real rows. Each feature is drawn from it on its own: a category by its
    frequency, a number from a kernel density.
    """

    def __init__(self, pool: Pool, network: Network, min_rows: int, rng: np.random.Generator) -> None:
        self._pool, self._network, self._min_rows, self._rng = pool, network.for_queries(), min_rows, rng
        self._blend = Interpolator(pool.matrix, pool.schema, rng)
        self._room = _MAX_VALUES * len(pool) // (pool.matrix.size + 1)
        self._models: dict[tuple[Literal, ...], Array] = {}

    def __call__(self, node: Node) -> Array:
        model = self._models[node.path] = self._model(node)
        if (count := min(self._min_rows - len(node.rows), self._room // 100)) <= 0:
            return node.rows[:0]
        self._room -= count
        bases, partners = model[self._rng.integers(len(model), size=(2, count))]
        smoothed = self._blend(bases, partners, swap=0.0, noise=len(model) ** -0.5)
        queries = _shuffle_columns(smoothed, self._rng)
        if node.path:
            queries = self._constrain(queries, node)
        return self._pool.append(queries, self._network.probabilities(queries))

    def _model(self, node: Node) -> Array:
        """Return the node's real rows where they differ from its parent's model, and else that model."""
        real = node.rows[: np.searchsorted(node.rows, self._pool.real_count)]
        # A node this large draws nothing, and its rows are as good a model as any for its children.
        if not node.path or len(real) >= self._min_rows:
            return real
        inherited = self._models[node.path[:-1]]
        if not 1 < len(real) < len(inherited):
            return inherited
        # A Kolmogorov-Smirnov test on each unconstrained feature, with Bonferroni's correction.
        bins = self._pool.bins
        gaps = self._shares(real) - self._shares(inherited)
        gaps[bins.common] -= np.add.reduceat(gaps, bins.starts[:-1])
        distances = np.delete(np.maximum.reduceat(np.abs(np.cumsum(gaps)), bins.starts[:-1]), _features(node.path))
        p_value = 2 * np.exp(-2 * distances.max(initial=0) ** 2 / (1 / len(real) - 1 / len(inherited)))
        return real if p_value * max(len(distances), 1) < _LOCAL_LEVEL else inherited

    def _shares(self, rows: Array) -> Array:
        pool, count = self._pool, len(self._pool.bins.upper)
        histogram = Histogram(np.zeros(count, np.int32), np.zeros((count, 1)))
        accumulate(histogram, pool.binned, rows, np.zeros(pool.real_count, np.intp), np.empty((0, 0)), 1)
        return histogram.rows / len(rows)

    def _constrain(self, queries: Matrix, node: Node) -> Matrix:
        """Make the queries meet the node's path.

        The constrained features start as those of one of the node's rows. Each in turn takes a drawn value
        unless that breaks a constraint, a Markov chain whose limit is the model restricted to the node.
        """
        features, count = _features(node.path), queries.shape[0]
        starts = self._rng.choice(node.rows, count)
        drawn = dense(queries[:, features]).T
        values = np.array([column(self._pool.cells, starts, feature) for feature in features])
        tests = [c if isinstance(c, MofN) else MofN(1, (Literal(c),)) for c, _ in node.path]
        uses: dict[int, list[tuple[int, Literal]]] = {feature: [] for feature in features}
        surplus = np.array([np.full(count, -test.m) for test in tests])
        for index, test in enumerate(tests):
            for literal in test.literals:
                (feature,) = mentions(literal.condition)
                uses[feature].append((index, literal))
                surplus[index] += meets(literal, values[features.index(feature)])
        for _ in range(_SWEEPS):
            for place, feature in enumerate(features):
                offered = self._rng.permutation(drawn[place])
                changed = {index: surplus[index].copy() for index, _ in uses[feature]}
                for index, literal in uses[feature]:
                    changed[index] += meets(literal, offered)
                    changed[index] -= meets(literal, values[place])
                allowed = np.all([(new >= 0) == node.path[index].holds for index, new in changed.items()], axis=0)
                np.copyto(values[place], offered, where=allowed)
                for index, new in changed.items():
                    np.copyto(surplus[index], new, where=allowed)
        return _with_columns(queries, features, values.T)


def _features(path: Sequence[Literal]) -> list[int]:
    return sorted({feature for literal in path for feature in mentions(literal.condition)})


def _shuffle_columns(matrix: Matrix, rng: np.random.Generator) -> Matrix:
    """Make the columns of randomly ordered rows independent, by rotating each by its own amount."""
    count, width = matrix.shape
    shifts = rng.integers(count, size=(width,))
    if isinstance(matrix, np.ndarray):
        return np.take_along_axis(matrix, np.arange(count)[:, None] - shifts, axis=0)
    entries = matrix.tocoo()
    return canonical(
        sparse.coo_array((entries.data, ((entries.row + shifts[entries.col]) % count, entries.col)), matrix.shape)
    )


def _with_columns(matrix: Matrix, features: list[int], values: Array) -> Matrix:
    if isinstance(matrix, np.ndarray):
        matrix[:, features] = values
        return matrix
    matrix.data[np.isin(matrix.indices, features)] = 0.0
    rows, places = np.nonzero(values)
    return canonical(matrix + sparse.csr_array((values[rows, places], (rows, np.take(features, places))), matrix.shape))
