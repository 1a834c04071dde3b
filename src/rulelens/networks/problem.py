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
    """All that an extractor sees: a network and encoded rows, but never the true labels.

    Parameters
    ----------
    network
        The network to imitate.
    rows
        Rows encoded by the network's schema.
    probabilities
        The network's probabilities on these rows, if they are known already.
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
        """Adapt a user's model, and check and encode the rows that it takes.

        Parameters
        ----------
        model, X, feature_names, classes
            As in `rulelens.extract`.
        **options
            The other fields of `ModelOptions`, such as ``output`` and ``threshold``.

        Returns
        -------
        Problem
            The model as a `Network`, with the encoded rows.

        Examples
        --------
        >>> import pandas as pd
        >>> X = pd.DataFrame({"age": [25, 45, 65]})
        >>> problem = Problem.of(lambda rows: rows["age"] > 40, X, classes=["young", "old"])
        >>> problem.classes[problem.labels].tolist()
        ['young', 'old', 'old']
        """
        model_options = ModelOptions(feature_names=feature_names, classes=classes, **options)
        network, rows = adapt(model, X, model_options)
        return cls(network, rows)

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
        """The network's probability for each row and class."""
        if self._probabilities is None:
            self._probabilities = self.network.probabilities(self.rows)
        return self._probabilities

    @cached_property
    def labels(self) -> Array:
        """The network's class index for each row."""
        return self.probabilities.argmax(axis=1)

    @cached_property
    def copies(self) -> Array | None:
        """A group number for each row, shared by its duplicates; None if a split need keep no rows together."""
        return copy_groups(self.rows)

    def take(self, indices: Array) -> Problem:
        """Return the same problem on the rows at these indices."""
        return Problem(self.network, self.rows[indices], self.probabilities[indices])
