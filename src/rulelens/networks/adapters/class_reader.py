"""Convert whatever a classifier returns into class probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.answers import ModelTraits, as_rows, find_scores
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.output_kinds import (
    check_independent,
    check_kind,
    kind_of_class_outputs,
    kind_of_single_output,
)
from rulelens.networks.base import softmax
from rulelens.networks.classes import name_classes
from rulelens.networks.mlp import MLP, Layer, UnreadableError
from rulelens.networks.options import ModelOptions
from rulelens.networks.thresholds import agreeing_with, both_classes, cut_at, require_two_classes
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import plain

# Scales a number to a logit. A number one standard deviation past its threshold then has a probability of 98%.
_LOGITS_PER_DEVIATION = 4
_UNIT_DIGITS = 3  # Rules store the unit, and their bytes must not depend on a model's rounding errors.
# Probabilities whose sum is this close to 1 stay exactly as the model gave them.
_ROUNDING_ERROR = 1e-12


class ClassReader:
    """Learns from one answer of a model how to convert all its answers into class probabilities.

    Parameters
    ----------
    answer
        What the model returned for the user's rows, or for a sample of them.
    row_count
        The number of those rows.
    options
        The caller's ``output``, ``threshold``, ``label`` and ``classes``, and what existing rules remember.
    traits
        What the model itself shows.
    values
        The scores of all the user's rows, if ``answer`` is only their first batch.

    Attributes
    ----------
    kind
        ``"probabilities"``, ``"logits"``, ``"labels"`` or ``"number"``.
    classes
        The class labels.
    place
        Where an answer holds the scores.
    description
        How the output is read, for the rules to remember.

    Examples
    --------
    >>> reader = ClassReader([[30, 70], [90, 10]], 2, ModelOptions(), ModelTraits())
    >>> reader.kind
    'probabilities'
    >>> reader.answers([[25, 75]], 1)
    array([[0.25, 0.75]])
    """

    def __init__(
        self,
        answer: Any,
        row_count: int,
        options: ModelOptions,
        traits: ModelTraits,
        values: Array | None = None,
    ) -> None:
        self.place = find_scores(answer, row_count, options, traits.labels)
        label = self.place.label
        if label is not None and label.is_named_by_classes:
            options = replace(options, classes=None)
        if values is None:
            values = self.place.values(answer, row_count)
        width = values.shape[1]
        remembered = options.remembered
        if remembered is not None and remembered.width != width:
            # The rules came from a model with another kind of output.
            remembered = None
        remembered_kind = None if remembered is None else remembered.kind
        own_labels = self.place.class_labels

        own_kind = traits.kind
        if self.place.holds_logits and remembered_kind != "number":
            own_kind = "logits"
        stated_kind = options.output or own_kind
        if stated_kind is not None:
            self.kind = stated_kind
        elif width == 1:
            listed_labels = own_labels or options.classes
            self.kind = kind_of_single_output(values.ravel(), traits.ends_linear, remembered_kind, listed_labels)
        else:
            self.kind = kind_of_class_outputs(values, traits.ends_linear, traits.is_single_label, remembered_kind)
        check_kind(values, self.kind)

        if self.kind == "labels":
            self._learn_labels(values, own_labels, options.classes, remembered)
            own_labels = own_labels or self._returned_labels.tolist()
        else:
            self.classes = name_classes(own_labels, max(width, 2), options.classes)

        given_threshold = options.threshold_for(self.kind, len(self.classes))
        self._threshold = traits.threshold if given_threshold is None else given_threshold
        self._check_threshold()
        if self._threshold is None and self.place.column is not None and options.remembered is None:
            check_independent(as_rows(self.place.part_of(answer), row_count), self.kind)
        # A number becomes the logit (value - threshold) / unit.
        self._unit = 1.0
        if self.kind == "number":
            own_unit = rounded(float(values.std()) / _LOGITS_PER_DEVIATION, _UNIT_DIGITS)
            self._unit = options.unit or own_unit or 1.0

        self.description = ModelOutput(
            kind=self.kind,
            width=width,
            threshold=self._threshold,
            labels=None if own_labels is None else tuple(own_labels),
            has_own_threshold=given_threshold is None and traits.threshold is not None,
            unit=self._unit if self.kind == "number" else None,
        )
        if label is not None:
            self.description = label.noted_in(self.description)

    @property
    def logit_scaling(self) -> tuple[float, float]:
        """The factor and the shift that turn the model's last logit, or its number, into that of the decision."""
        if self._threshold is None:
            return 1.0, 0.0
        if self.kind == "number":
            return 1 / self._unit, -self._threshold / self._unit
        return 1.0, -float(special.logit(self._threshold))

    def decision_layers(self, stack: LayerStack) -> MLP:
        """Return the model's layers, with the last changed to give the logits of the decision."""
        mlp = stack.finish()
        *hidden, last = mlp.layers
        factor, shift = self.logit_scaling
        if self.description.width > 1:
            bias = last.bias.copy()
            bias[-1] += shift
            return MLP([*hidden, Layer(last.weights, bias)])

        # The stack has split a single logit into one for each class, so their difference gives it back.
        mixture = np.array([-1.0, 1.0])
        label = self.place.label
        if label is not None and self.place.column is not None and label.total > 1:
            mixture = np.eye(label.total)[label.position]
        if len(mixture) != mlp.class_count:
            raise UnreadableError("its last layer does not match its outputs")
        head = LayerStack.starting_with(last.weights, last.bias)
        head.affine(factor * mixture[:, None], shift)
        return MLP([*hidden, *head.finish().layers])

    def answers(self, answer: Any, row_count: int) -> Array:
        """Return the model's answer for ``row_count`` rows as probabilities, of which the highest is its decision."""
        return self.read(self.place.values(answer, row_count))

    def read(self, values: Array) -> Array:
        """Return the probabilities for scores that were taken from their `place` already."""
        if self.kind == "labels":
            return self._from_labels(values.ravel())
        check_kind(values, self.kind)
        if self._threshold is None:
            return self._own_probabilities(values)
        if self.kind == "number":
            numbers = values.ravel()
            logits = (numbers.astype(np.float64) - self._threshold) / self._unit
            return agreeing_with(numbers >= self._threshold, special.expit(logits))
        if self.kind == "probabilities" and values.max() <= 1:
            # Normalising could move a probability that equals the threshold.
            return cut_at(self._threshold, values[:, -1])
        return cut_at(self._threshold, self._own_probabilities(values)[:, 1])

    def _own_probabilities(self, values: Array) -> Array:
        values = values.astype(np.float64, order="F")  # The order in which sums over a row are fastest.
        if self.kind == "probabilities":
            return _normalised(values)
        if values.shape[1] > 1:
            return softmax(values)
        return both_classes(special.expit(values))

    def _check_threshold(self) -> None:
        if self._threshold is None:
            return
        if self.kind == "labels":
            raise InputError(
                f"threshold={self._threshold} cuts a probability, but the model returns only labels. Give a model that "
                "returns probabilities, or add output='number' (--output number) to cut its score"
            )
        require_two_classes(len(self.classes), self._threshold)

    def _learn_labels(
        self,
        values: Array,
        own_labels: Sequence[Any] | None,
        given_labels: Sequence[Any] | None,
        remembered: ModelOutput | None,
    ) -> None:
        seen = [plain(label) for label in np.unique(values)]
        if own_labels:
            listed = own_labels
        elif given_labels is not None:
            listed = list(given_labels)
        else:
            listed = seen
        self._returned_labels = pd.Index(_returned_labels(seen, listed, remembered))
        self.classes = name_classes(listed, len(listed), given_labels)

    def _from_labels(self, labels: Array) -> Array:
        positions = positions_in(self._returned_labels, labels)
        is_unknown = positions < 0
        if is_unknown.any():
            raise unknown_label_error(labels[is_unknown], self.classes)
        return bare_labels(positions, len(self.classes))


def bare_labels(positions: Array, class_count: int) -> Array:
    """Return probabilities that are 1 for the class at each row's position, and 0 for the others."""
    probabilities = np.zeros((len(positions), class_count))
    probabilities[np.arange(len(positions)), positions] = 1
    return probabilities


def unknown_label_error(labels: Array, classes: Array) -> InputError:
    """Return the error for a model that gave these labels, which are none of its classes."""
    return InputError(
        f"the model returned the label {quote_some(labels.tolist(), 1)}, "
        f"which is none of {quote_some(classes.tolist())}; name all labels with classes="
    )


def positions_in(known: pd.Index, labels: Array) -> Array:
    """Return each label's position among the known ones, which is negative if it is not among them."""
    kinds = {known.dtype.kind, labels.dtype.kind}
    if "b" in kinds and not kinds.isdisjoint("iuf"):
        # pandas, unlike Python, does not take False and True for 0 and 1.
        return known.astype(np.float64).get_indexer(labels.astype(np.float64))
    return known.get_indexer(labels)


def _normalised(probabilities: Array) -> Array:
    """Return probabilities with a column for each class, and rows that add up to 1."""
    if probabilities.shape[1] == 1:
        return both_classes(np.clip(probabilities, 0, 1))
    # A row of zeros could not be divided by its sum.
    positive = np.maximum(probabilities, np.finfo(np.float64).tiny)
    totals = positive.sum(axis=1, keepdims=True)
    return positive if np.allclose(totals, 1, rtol=_ROUNDING_ERROR, atol=0) else positive / totals


def _returned_labels(seen: list[Any], listed: Sequence[Any], remembered: ModelOutput | None) -> Sequence[Any]:
    """Return what a model that gives labels returns for each listed class: its label, or else its position."""
    if remembered is not None and remembered.kind == "labels":
        earlier = remembered.labels
        if earlier is not None and len(earlier) == len(listed) and set(seen).issubset(earlier):
            return earlier
    positions = range(len(listed))
    if set(seen).issubset(positions) and not set(seen).issubset(listed):
        return positions
    return listed
