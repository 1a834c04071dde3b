"""A problem without its excluded features. A method cannot mention what it does not see."""

from __future__ import annotations

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, canonical
from rulelens.extractors.exclusion.donors import Donors
from rulelens.networks.base import Network
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph
from rulelens.rules.renumbering import renumbered
from rulelens.schema import Schema


class NarrowNetwork(Network):
    """A network that is asked about some features only. The model gets the others from donors."""

    def __init__(self, network: Network, schema: Schema, donors: Donors) -> None:
        super().__init__(schema, network.classes, output=network.output)
        self.queries_left = network.queries_left
        self._network = network
        self._donors = donors

    def for_queries(self) -> Network:
        """Return the same view of the model's fastest form."""
        return NarrowNetwork(self._network.for_queries(), self.schema, self._donors)

    def _batch_labels(self, matrix: Matrix) -> Array:
        return self._network.labels(self._donors.complete(matrix))

    def _answers(self, matrix: Matrix) -> Array:
        return self._network.answers(self._donors.complete(matrix))


class NarrowProblem(Problem):
    """Some features of a problem, with the answers that the model gives to the whole rows.

    Parameters
    ----------
    whole : Problem
        The problem with all features.
    kept : ndarray
        The ascending indices of the features that are left.
    network : NarrowNetwork
        The model over those features.
    """

    def __init__(self, whole: Problem, kept: Array, network: Network) -> None:
        super().__init__(network, _columns(whole.rows, kept), whole.answers, whole.weights, whole.origins)
        self._whole = whole
        self._kept = kept

    @classmethod
    def without(cls, whole: Problem, is_excluded: Array, seed: int) -> NarrowProblem:
        """Return a problem without the features of this mask."""
        kept = np.flatnonzero(~is_excluded)
        donors = Donors(whole, is_excluded, seed)
        return cls(whole, kept, NarrowNetwork(whole.network, whole.schema.subset(kept), donors))

    def widen(self, graph: Graph) -> Graph:
        """Return rules over this problem's features as the same rules over those of the `whole`."""
        return renumbered(graph, self._kept.tolist())

    @property
    def whole(self) -> Problem:
        """The same rows with all features, and the model itself."""
        return self._whole

    @property
    def queries_left(self) -> float:
        """Those of the `whole`."""
        return self._whole.queries_left

    @property
    def takes_edits(self) -> bool:
        """Whether the model reads raw text."""
        return self._whole.takes_edits

    def take(self, indices: Array) -> Problem:
        """Return the same problem on the rows at these indices."""
        return NarrowProblem(self._whole.take(indices), self._kept, self.network)

    def with_queries(self, count: float) -> Problem:
        """Return the same problem for one step of the work, which may make at most this many queries."""
        return NarrowProblem(self._whole.with_queries(count), self._kept, self.network)

    def edits(self, count: int, rng: np.random.Generator, deadline: Deadline) -> tuple[Matrix, Array]:
        """Edit the whole texts, excluded words too, and return only the features that are left."""
        rows, answers = self._whole.edits(count, rng, deadline)
        return _columns(rows, self._kept), answers


def _columns(matrix: Matrix, kept: Array) -> Matrix:
    return matrix.take(kept, axis=1) if isinstance(matrix, np.ndarray) else canonical(matrix[:, kept])
