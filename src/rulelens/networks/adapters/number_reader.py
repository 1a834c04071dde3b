"""Take from whatever a model returns the one number that rules are to predict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.answers import ModelTraits, ScorePlace, as_rows, find_scores
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.output_kinds import are_probabilities
from rulelens.networks.base import LARGEST_NUMBER, NOT_FINITE
from rulelens.networks.classes import name_classes
from rulelens.networks.mlp import MLP, UnreadableError
from rulelens.networks.options import ModelOptions
from rulelens.networks.thresholds import both_classes
from rulelens.rules.model_output import ModelOutput
from rulelens.rules.storage import class_array
from rulelens.schema import plain

# The name of a number that neither the user nor the model names.
DEFAULT_NAME = "prediction"


class NumberReader:
    """Learns from one answer of a model where all its answers hold the number.

    The number is a regression's output, or a classifier's probability or score of one class. That class is the second
    of two, unless ``label`` names another.

    Parameters
    ----------
    answer, row_count, options, traits
        As for `ClassReader`.

    Attributes
    ----------
    classes
        The name of the number, as the only entry.
    kind, place, description
        As for `ClassReader`.

    Examples
    --------
    >>> reader = NumberReader([[0.3, 0.7]], 1, ModelOptions(output="number"), ModelTraits(labels=["no", "yes"]))
    >>> reader.classes.tolist(), reader.answers([[0.75, 0.25]], 1).tolist()
    (['probability of yes'], [[0.25]])
    """

    kind = "number"

    def __init__(self, answer: Any, row_count: int, options: ModelOptions, traits: ModelTraits) -> None:
        place = find_scores(answer, row_count, options, traits.labels)
        outputs = as_rows(place.part_of(answer), row_count)
        width = outputs.shape[1]
        # Several names are those of the model's classes or outputs, and a single one is that of the number.
        given_names = [] if options.classes is None else np.atleast_1d(np.array(options.classes, object)).tolist()
        are_logits = place.holds_logits or traits.kind == "logits"
        _refuse_labels(outputs, traits, options)
        measure = _class_measure(outputs, traits, are_logits, has_two_names=len(given_names) == 2)
        if width > 1 and place.column is None:
            if measure is None or width > 2:
                raise _several_outputs_error(place.class_labels or range(width), measure)
            place = replace(place, column=1)
        self.place = replace(place, takes_softmax=are_logits and width > 1)

        output_count = max(width, 1 if measure is None else 2)
        output_name = _output_name(place, output_count, given_names if len(given_names) > 1 else None)
        if len(given_names) == 1:
            name = str(given_names[0])
        elif measure is not None:
            name = f"{measure} of {output_name}"
        else:
            name = _own_name(place.part_of(answer), output_name)
        self.classes = class_array([name])

        found = ModelOutput(self.kind, 1, labels=None if measure is None else (output_name,), class_measure=measure)
        if place.label is not None:
            found = place.label.noted_in(found)
        self.description = _as_remembered(found, options, traits)

    def answers(self, answer: Any, row_count: int) -> Array:
        """Return the model's answer for ``row_count`` rows as one column of numbers."""
        return self.read(self.place.values(answer, row_count))

    def read(self, values: Array) -> Array:
        """Return the numbers for values that were taken from their `place` already."""
        numbers = values.astype(np.float64)
        if not np.isfinite(numbers).all():
            raise InputError(NOT_FINITE)
        largest = np.abs(numbers).max(initial=0.0)
        if largest > LARGEST_NUMBER:
            raise InputError(
                f"the model returned a number as large as {largest:.3g}, and squared gaps overflow beyond "
                f"{LARGEST_NUMBER:g}; give its output in larger units, or as a logarithm"
            )
        return numbers

    def decision_layers(self, stack: LayerStack) -> MLP:
        """Return the model's layers, with the last changed to give the number."""
        column = self.place.column
        if self.description.class_measure != "probability":
            return stack.finish_number(column or 0)

        logits = stack.finish()
        if logits.class_count != 2:
            raise UnreadableError("its probability is a softmax of more than two classes")
        *hidden, last = logits.layers
        # A class's probability is the sigmoid of its logit's lead over the other.
        lead = np.array([[1.0], [-1.0]]) if column == 0 else np.array([[-1.0], [1.0]])
        head = LayerStack.starting_with(last.weights, last.bias)
        head.affine(lead)
        head.activation("sigmoid")
        return MLP([*hidden, *head.finish_number(0).layers])


def _class_measure(outputs: Array, traits: ModelTraits, are_logits: bool, has_two_names: bool) -> str | None:
    """Return whether the number is a class's ``"probability"`` or ``"score"``, or None if it is of no class."""
    has_several = outputs.shape[1] > 1
    if traits.kind == "probabilities" or (has_several and are_logits):
        return "probability"
    # Two names for one output say that it belongs to the second of two classes.
    is_of_second_class = has_two_names and not has_several and not traits.is_regressor
    by_class = both_classes(outputs.astype(np.float64)) if is_of_second_class else outputs
    if by_class.shape[1] > 1 and not (traits.ends_linear or are_logits) and are_probabilities(by_class):
        return "probability"
    return "score" if traits.labels or are_logits or is_of_second_class else None


def _refuse_labels(outputs: Array, traits: ModelTraits, options: ModelOptions) -> None:
    if outputs.dtype.kind in "mMc":
        raise InputError(
            f"the model returns values of the type {outputs.dtype}; give a model that returns real numbers"
        )
    if traits.kind == "labels" or outputs.dtype.kind not in "biuf":
        wanted = "output is 'number'" if options.remembered is None else "the rules give a number"
        raise InputError(
            f"{wanted}, but the model returns class labels such as {quote_some(outputs[0].tolist(), 1)}; "
            "give a model that returns a number, a probability or a score, or extract rules without output="
        )


def _as_remembered(found: ModelOutput, options: ModelOptions, traits: ModelTraits) -> ModelOutput:
    """Add what existing rules know of the number's class. Refuse a model of another kind than theirs."""
    remembered = options.remembered
    if remembered is None:
        return found
    measure = found.class_measure
    is_known_kind = measure is not None or traits.is_regressor
    if is_known_kind and measure != remembered.class_measure:
        if options.output is not None:
            return found
        kind = "a regressor" if measure is None else f"a classifier with a {measure} for each class"
        raise InputError(
            f"the rules give a {remembered.class_measure or 'number'}, but the model is {kind}. Give the model that "
            "the rules came from, or add output='number' (--output number) to compare them all the same"
        )
    if options.label is not None and found.label_position != remembered.label_position:
        return found
    return found._replace(labels=remembered.labels, class_measure=remembered.class_measure)


def _output_name(place: ScorePlace, output_count: int, given_names: Sequence[Any] | None) -> Any:
    """Return the name of the class or output that the number belongs to, or None if the model has only one."""
    label = place.label
    is_only_output = output_count == 1
    if label is not None and (is_only_output or place.column is not None):
        is_unnamed = label.name == label.position and given_names is not None
        return name_classes(None, label.total, given_names).tolist()[label.position] if is_unnamed else label.name
    if not is_only_output:
        return name_classes(place.class_labels, 2, given_names).tolist()[1]
    if given_names is not None:
        raise InputError(
            f"classes= names {quote_some(given_names)}, but the model predicts a number. Give its one name, as in "
            "classes=['price'], or cut it into two classes with output='number' and threshold="
        )
    return None


def _own_name(scores: Any, output_name: Any) -> str:
    """Return a name for a regression's number: that of its output or its column, if it has one."""
    if output_name is not None:
        return output_name if isinstance(output_name, str) else f"output {output_name}"
    column_name = pd.DataFrame(scores).columns[0] if isinstance(scores, pd.Series | pd.DataFrame) else None
    return column_name if isinstance(column_name, str) else DEFAULT_NAME


def _several_outputs_error(names: Sequence[Any], measure: str | None) -> InputError:
    first = plain(names[0])
    if measure is not None:
        return InputError(
            f"the model has a {measure} for each of the classes {quote_some(names)}, and rules give one number; "
            f"choose the class, as with label={first!r} (--label)"
        )
    return InputError(
        f"the model returns several outputs for a row, {quote_some(names)}, and rules give one number; "
        f"choose which, as with label={first!r} (--label)"
    )
