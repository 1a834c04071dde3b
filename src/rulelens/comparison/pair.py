"""Two models on the same rows, with their classes matched by label, or their numbers side by side."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array, Matrix
from rulelens._core.splitting import row_hashes
from rulelens._core.weights import weights_at
from rulelens.errors import InputError, quote_some
from rulelens.networks import text
from rulelens.networks.adapters.dispatch import adapt
from rulelens.networks.base import Network, number_moves
from rulelens.networks.classes import are_positions, respelled
from rulelens.networks.options import ModelOptions
from rulelens.networks.weighted_rows import rows_at, weighted_rows
from rulelens.schema import Schema

# Two numbers are compared as three classes. Every row has the first before, and keeps it unless its number moves.
_MOVES = [None, "lower", "higher"]
# By default a number has changed if it moves by this share of its standard deviation, which is Cohen's small effect.
_SMALL_MOVE = 0.2
_TOLERANCE_DIGITS = 2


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
        self._decisions = network.decisions(rows)
        self._hashes = row_hashes(rows)

    def known(self, positions: Array) -> Array:
        """Return the shared class index, or the number, of the user's rows at these positions."""
        return self._shared(self._decisions[np.searchsorted(self.origins, positions)])

    def hashes(self, positions: Array) -> Array:
        """Return a hash of what the model sees of the user's rows at these positions."""
        return self._hashes[np.searchsorted(self.origins, positions)]

    def on_rows(self, X: Any) -> Array:
        """Ask about rows in the user's form, and return their shared class indices or their numbers."""
        with naming_model(self.name):
            if isinstance(self.network, text.TextNetwork):
                decisions = self.network.output.decisions(text.ask(self.network, X, ModelOptions()).values)
            else:
                decisions = self.network.for_queries().decisions(self.network.schema.encode(X))
        return self._shared(decisions)

    def on_encoded(self, matrix: Matrix) -> Array:
        """Do as `on_rows` for rows that the model's own schema has encoded."""
        with naming_model(self.name):
            return self._shared(self.network.for_queries().decisions(matrix))

    def _shared(self, decisions: Array) -> Array:
        return decisions if self.network.gives_number else self.shared_index[decisions]


class Pair(NamedTuple):
    """Two models, and their decisions on the user's rows.

    Attributes
    ----------
    old, new : Side
        The models.
    classes : list
        The old model's class labels, and then those that only the new one has. For numbers, they are None, ``lower``
        and ``higher``.
    X : object
        The rows that both have answered, in the user's form.
    weights : ndarray or None
        The positive weight of each row.
    before, after : ndarray
        The index in ``classes`` of each row's old and new decision.
    hashes : ndarray
        A number for each row, which its copies share.
    tolerance : float or None
        If the models give numbers, the largest move that is no change.
    moves : ndarray or None
        If they do, each row's new number less its old one.
    """

    old: Side
    new: Side
    classes: list[Any]
    X: Any
    weights: Array | None
    before: Array
    after: Array
    hashes: Array
    tolerance: float | None = None
    moves: Array | None = None

    @classmethod
    def of(
        cls,
        models: dict[str, Any],
        options: dict[str, ModelOptions],
        X: Any,
        sample_weight: Any,
        tolerance: float | None,
    ) -> Pair:
        """Adapt the models. Both dictionaries have the keys ``old`` and ``new``."""
        sides = []
        for name in "old", "new":
            given = weighted_rows(models[name], X, sample_weight)
            with naming_model(name):
                sides.append(Side(name, *adapt(given.model, given.X, options[name])))
        old, new = sides
        _check_same_task(old.network, new.network, tolerance)
        classes = _MOVES
        if not old.network.gives_number:
            classes, new.shared_index = _shared_classes(old.network.classes.tolist(), new.network.classes.tolist())

        answered = np.intersect1d(old.origins, new.origins)
        pair = cls(
            old=old,
            new=new,
            classes=classes,
            X=rows_at(given.X, answered),
            weights=weights_at(given.weights, answered),
            before=old.known(answered),
            after=new.known(answered),
            hashes=old.hashes(answered) + new.hashes(answered),
        )
        return pair._as_moves(tolerance) if old.network.gives_number else pair

    def _as_moves(self, tolerance: float | None) -> Pair:
        """Return a pair whose decisions are numbers as one of the classes `_MOVES`."""
        if tolerance is None:
            spread = max(_deviation(self.before, self.weights), _deviation(self.after, self.weights))
            tolerance = rounded(_SMALL_MOVE * spread, _TOLERANCE_DIGITS)
        moves = number_moves(self.after, self.before)
        after = np.select([moves < -tolerance, moves > tolerance], [_MOVES.index("lower"), _MOVES.index("higher")])
        return self._replace(before=np.zeros_like(after), after=after, tolerance=float(tolerance), moves=moves)

    def differ(self, old: Array, new: Array) -> Array:
        """Return a mask of the rows whose decisions, as the two sides give them, count as a change."""
        return old != new if self.tolerance is None else np.abs(number_moves(new, old)) > self.tolerance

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
            moves=None if self.moves is None else self.moves[positions],
        )


@contextmanager
def naming_model(name: str) -> Iterator[None]:
    """Say in an error from the block which of the two models it is about."""
    try:
        yield
    except InputError as error:
        error.args = (f"with the {name} model, {error}",)
        raise


def _check_same_task(old: Network, new: Network, tolerance: float | None) -> None:
    if old.gives_number != new.gives_number:
        of_number, of_classes = ("old", "new") if old.gives_number else ("new", "old")
        raise InputError(
            f"the {of_number} model predicts a number and the {of_classes} one gives classes. Cut the number with "
            f"{of_number}_output='number' and {of_number}_threshold=, or compare it with the other's probability, "
            f"with {of_classes}_output='number'"
        )
    if tolerance is not None and not old.gives_number:
        raise InputError(
            f"tolerance={tolerance} is for models that predict a number, but these give classes; leave it out, or "
            "compare their probabilities with output='number'"
        )


def _deviation(numbers: Array, weights: Array | None) -> float:
    return float(np.sqrt(np.cov(numbers, aweights=weights, ddof=0)))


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
