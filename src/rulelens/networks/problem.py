"""A network with the rows on which it is to be explained."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from rulelens._core.matrix import Array, Matrix
from rulelens._core.splitting import copy_groups
from rulelens.networks.adapters.dispatch import adapt
from rulelens.networks.base import Network
from rulelens.networks.options import ModelOptions
from rulelens.schema import Schema


class Problem:
    """All that an extractor sees: a network and encoded rows, but never true labels.

    ``probabilities`` are the network's on these rows, if they are known already.
    """

    def __init__(self, network: Network, rows: Matrix, probabilities: Array | None = None) -> None:
        self.network = network
        self.rows = rows
        self._probabilities = probabilities

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        feature_names: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        **options: Any,
    ) -> Problem:
        """Adapt a user's model and check the rows that it takes. The ``options`` are those of `ModelOptions`."""
        return cls(*adapt(model, X, ModelOptions(feature_names=feature_names, classes=classes, **options)))

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def schema(self) -> Schema:
        """The features."""
        return self.network.schema

    @property
    def classes(self) -> Array:
        """The class labels."""
        return self.network.classes

    @property
    def probabilities(self) -> Array:
        """The network's probabilities on the rows."""
        if self._probabilities is None:
            self._probabilities = self.network.probabilities(self.rows)
        return self._probabilities

    @cached_property
    def copies(self) -> Array | None:
        """A group number for each row that its copies share, or None if no rows need to be kept together."""
        return copy_groups(self.rows)

    @cached_property
    def labels(self) -> Array:
        """The network's class index for each row."""
        return self.probabilities.argmax(axis=1)

    def take(self, indices: Array) -> Problem:
        """Return the problem on some of the rows."""
        return Problem(self.network, self.rows[indices], self.probabilities[indices])
