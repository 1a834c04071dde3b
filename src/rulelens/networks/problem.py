"""A network with the rows on which it is to be explained."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix
from rulelens._core.splitting import copy_groups
from rulelens._core.weights import weights_at
from rulelens.errors import InputError, counted
from rulelens.networks.adapters.dispatch import adapt
from rulelens.networks.base import Network, require_classes, require_number, strata_of
from rulelens.networks.options import ModelOptions
from rulelens.networks.text import TextNetwork
from rulelens.networks.weighted_rows import weighted_rows
from rulelens.schema import Schema

# Numbers whose range is at most this share of their size differ only by rounding errors.
_CONSTANT_RANGE = 1e-12
# The squares of smaller differences would be rounded to 0.
_LEAST_RANGE = 1e-100


class Problem:
    """All that an extractor sees: a network and encoded rows, but never the true labels.

    Parameters
    ----------
    network
        The network to imitate.
    rows
        Rows encoded by the network's schema.
    answers
        The network's `Network.answers` on these rows, if they are known already.
    weights
        A positive weight for each row, on any scale. By default all rows count once.
    origins
        Each row's position among the rows that the network was adapted to. By default these are those rows.
    """

    def __init__(
        self,
        network: Network,
        rows: Matrix,
        answers: Array | None = None,
        weights: Array | None = None,
        origins: Array | None = None,
    ) -> None:
        self.network = network
        self.rows = rows
        self.weights = weights
        self.origins = np.arange(rows.shape[0]) if origins is None else origins
        self._answers = answers
        # The network's queries that are kept for later work.
        self._reserved_queries = 0.0

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        feature_names: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        sample_weight: Any = None,
        **options: Any,
    ) -> Problem:
        """Adapt a user's model, and check and encode the rows that it takes.

        Parameters
        ----------
        model, X, feature_names, classes, sample_weight
            As in `rulelens.extract`. Rows of weight 0 are left out before anything reads them.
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
        given = weighted_rows(model, X, sample_weight)
        network, rows = adapt(given.model, given.X, model_options)
        weights = given.weights if network.origins is None else weights_at(given.weights, network.origins)
        problem = cls(network, rows, weights=weights, origins=network.origins)
        problem.require_varying()
        return problem

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def schema(self) -> Schema:
        """The features."""
        return self.network.schema

    @property
    def classes(self) -> Array:
        """The class labels, or the name of the number."""
        return self.network.classes

    @property
    def gives_number(self) -> bool:
        """Whether the network predicts a number, and not a class."""
        return self.network.gives_number

    @property
    def answers(self) -> Array:
        """The network's `probabilities`, or its `numbers` as one column."""
        if self._answers is None:
            self._answers = self.network.answers(self.rows)
        return self._answers

    @cached_property
    def decisions(self) -> Array:
        """The network's `labels`, or its `numbers`."""
        return self.network.output.decisions(self.answers)

    @property
    def probabilities(self) -> Array:
        """The network's probability for each row and class."""
        require_classes(self.gives_number)
        return self.answers

    @property
    def labels(self) -> Array:
        """The network's class index for each row."""
        require_classes(self.gives_number)
        return self.decisions

    @property
    def numbers(self) -> Array:
        """The network's number for each row."""
        require_number(self.gives_number)
        return self.decisions

    @cached_property
    def strata(self) -> Array:
        """A group for each row, to split and sample by: its class index, or the range that its number lies in."""
        return strata_of(self.answers, self.network.output)

    def require_varying(self) -> None:
        """Raise `InputError` if the network gives the same number to all rows, as far as squares can tell."""
        if not self.gives_number:
            return
        spread = np.ptp(self.numbers)
        if spread <= _CONSTANT_RANGE * np.abs(self.numbers).max():
            raise InputError(
                f"the model is constant: it gives {self.numbers[0]:g} to every row of the data "
                f"({counted(len(self), 'row')}), so rules have nothing to explain. Check that it is trained, and that "
                "the rows are scaled as in training"
            )
        if spread < _LEAST_RANGE:
            raise InputError(
                f"the model's numbers differ by at most {spread:.3g}, and squared gaps vanish below {_LEAST_RANGE:g}; "
                "give its output in smaller units, or as a logarithm"
            )

    @cached_property
    def copies(self) -> Array | None:
        """A group number for each row, shared by its duplicates; None if a split need keep no rows together."""
        return copy_groups(self.rows)

    def take(self, indices: Array) -> Problem:
        """Return the same problem on the rows at these indices."""
        weights = weights_at(self.weights, indices)
        part = Problem(self.network, self.rows[indices], self.answers[indices], weights, self.origins[indices])
        part._reserved_queries = self._reserved_queries
        return part

    @property
    def whole(self) -> Problem:
        """The problem with every feature that the model takes. It is this one, unless ``exclude`` has narrowed it."""
        return self

    @property
    def queries_left(self) -> float:
        """How many new rows a method may still ask the network about. It is infinite if there is no limit."""
        if math.isinf(self.network.queries_left):
            return math.inf
        # The problem's own rows come first.
        _ = self.answers
        return max(self.network.queries_left - self._reserved_queries, 0)

    def with_queries(self, count: float) -> Problem:
        """Return the same problem for one step of the work, which may make at most ``count`` of the `queries_left`."""
        if count >= self.queries_left:
            return self
        limited = copy.copy(self)
        limited._reserved_queries += self.queries_left - math.floor(count)
        return limited

    @property
    def takes_edits(self) -> bool:
        """Whether the model reads raw text, so that `edits` is the way to ask it about new rows."""
        return isinstance(self.network, TextNetwork)

    def edits(self, count: int, rng: np.random.Generator, deadline: Deadline) -> tuple[Matrix, Array]:
        """Ask a model of raw text about up to ``count`` edits of these rows, within `queries_left`.

        Returns
        -------
        rows : Matrix
            The edited rows, encoded.
        answers : ndarray
            The network's `answers` on them.
        """
        assert isinstance(self.network, TextNetwork)
        return self.network.edits(self.origins, int(min(count, self.queries_left)), rng, deadline)
