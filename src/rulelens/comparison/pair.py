"""Two models on the same rows, with their classes matched by label."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens._core.splitting import row_hashes
from rulelens._core.weights import weights_at
from rulelens.errors import InputError, quote_some
from rulelens.networks import text
from rulelens.networks.adapters.dispatch import adapt
from rulelens.networks.base import Network
from rulelens.networks.classes import are_positions, respelled
from rulelens.networks.options import ModelOptions
from rulelens.networks.weighted_rows import rows_at, weighted_rows
from rulelens.schema import Schema


class Side:
    """One of the two models.

    Parameters
    ----------
    name : {"old", "new"}
        What messages call it.
    network : Network
        The model.
    rows : Matrix
        The user's rows that it has answered, encoded.

    Attributes
    ----------
    origins : ndarray
        The positions of those rows among the user's. A slow text model answers only some.
    shared_index : ndarray
        For each of the model's classes, its index among the classes of both models.
    """

    def __init__(self, name: str, network: Network, rows: Matrix) -> None:
        self.name = name
        self.network = network
        self.origins = np.arange(rows.shape[0]) if network.origins is None else network.origins
        self.shared_index = np.arange(len(network.classes))
        self._labels = network.labels(rows)
        self._hashes = row_hashes(rows)

    def known(self, positions: Array) -> Array:
        """Return the shared class index of the user's rows at these positions."""
        return self.shared_index[self._labels[np.searchsorted(self.origins, positions)]]

    def hashes(self, positions: Array) -> Array:
        """Return a hash of what the model sees of the user's rows at these positions."""
        return self._hashes[np.searchsorted(self.origins, positions)]

    def on_rows(self, X: Any) -> Array:
        """Ask about rows in the user's form, and return their shared class indices."""
        with naming_model(self.name):
            if isinstance(self.network, text.TextNetwork):
                labels = text.ask(self.network, X, ModelOptions()).values.argmax(axis=1)
            else:
                labels = self.network.for_queries().labels(self.network.schema.encode(X))
        return self.shared_index[labels]

    def on_encoded(self, matrix: Matrix) -> Array:
        """Ask about rows that the model's own schema has encoded, and return their shared class indices."""
        with naming_model(self.name):
            return self.shared_index[self.network.for_queries().labels(matrix)]


class Pair(NamedTuple):
    """Two models, and their decisions on the user's rows.

    Attributes
    ----------
    old, new : Side
        The models.
    classes : list
        The old model's class labels, and then those that only the new one has.
    X : object
        The rows that both have answered, in the user's form.
    weights : ndarray or None
        The positive weight of each row.
    before, after : ndarray
        The index in ``classes`` of each row's old and new decision.
    hashes : ndarray
        A number for each row, which its copies share.
    """

    old: Side
    new: Side
    classes: list[Any]
    X: Any
    weights: Array | None
    before: Array
    after: Array
    hashes: Array

    @classmethod
    def of(cls, models: dict[str, Any], options: dict[str, ModelOptions], X: Any, sample_weight: Any) -> Pair:
        """Adapt the models. Both dictionaries have the keys ``old`` and ``new``."""
        sides = []
        for name in "old", "new":
            given = weighted_rows(models[name], X, sample_weight)
            with naming_model(name):
                sides.append(Side(name, *adapt(given.model, given.X, options[name])))
        old, new = sides
        classes, new.shared_index = _shared_classes(old.network.classes.tolist(), new.network.classes.tolist())

        answered = np.intersect1d(old.origins, new.origins)
        return cls(
            old=old,
            new=new,
            classes=classes,
            X=rows_at(given.X, answered),
            weights=weights_at(given.weights, answered),
            before=old.known(answered),
            after=new.known(answered),
            hashes=old.hashes(answered) + new.hashes(answered),
        )

    @property
    def is_changed(self) -> Array:
        """A mask of the rows whose two decisions differ."""
        return self.before != self.after

    @property
    def schemas(self) -> tuple[Schema, Schema]:
        """The features of the old and of the new model."""
        return self.old.network.schema, self.new.network.schema

    @property
    def queries_left(self) -> float:
        """How many new rows both models may still be asked about."""
        return min(self.old.network.queries_left, self.new.network.queries_left)

    def take(self, positions: Array) -> Pair:
        """Return the same models on the rows at these positions."""
        return self._replace(
            X=rows_at(self.X, positions),
            weights=weights_at(self.weights, positions),
            before=self.before[positions],
            after=self.after[positions],
            hashes=self.hashes[positions],
        )


@contextmanager
def naming_model(name: str) -> Iterator[None]:
    """Say in an error from the block which of the two models it is about."""
    try:
        yield
    except InputError as error:
        error.args = (f"with the {name} model, {error}",)
        raise


def _shared_classes(old: list[Any], new: list[Any]) -> tuple[list[Any], Array]:
    """Return the labels of both models, and the index among them of each of the new model's."""
    new = respelled(new, old) or new
    added = [label for label in new if label not in old]
    dropped = [label for label in old if label not in new]
    # Outputs 0, 1, 2 beside the labels 1, 2, 3 overlap only by accident.
    is_renumbered = bool(added and dropped) and (are_positions(old) or are_positions(new))
    if len(added) == len(new) or is_renumbered:
        raise InputError(
            f"the old model has the classes {quote_some(old)} and the new one {quote_some(new)}, so their decisions "
            "cannot be matched; give the classes of one the other's names, in its own order, with old_classes= or "
            "new_classes= (--old-classes, --new-classes)"
        )
    classes = old + added
    return classes, np.array([classes.index(label) for label in new])
