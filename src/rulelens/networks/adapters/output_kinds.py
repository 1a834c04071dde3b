"""Decide whether a model's output is probabilities, logits, labels or a number.

Nothing is guessed. Where the values have two readings, the error names the setting that chooses one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.networks.adapters.labels import several_labels_error
from rulelens.schema.kinds import looks_continuous

# A probability that was computed in float32 can leave the range from 0 to 1 by this much.
_RANGE_TOLERANCE = 1e-6
# Probabilities may be rounded, or computed in 16 bits, so their sum can miss 1 by this much.
_SUM_TOLERANCE = 0.05
# The sum of probabilities that are given as percentages.
_PERCENT = 100
# This many logits do not all lie between 0 and 1 by chance.
_CONCLUSIVE_ROW_COUNT = 50


def kind_of_single_output(
    values: Array, ends_linear: bool, remembered_kind: str | None, labels: Sequence[Any] | None
) -> str:
    """Return the kind of a model's output, for a model that returns one value for a row.

    Parameters
    ----------
    values
        The value for each row.
    ends_linear
        Whether the values come straight from a dense layer, so that their range says nothing.
    remembered_kind
        The kind that existing rules remember, if there are any.
    labels
        The class labels, if the model or the user lists them.
    """
    if values.dtype.kind not in "iuf":
        return "labels"
    if remembered_kind == "number":
        return "number"

    is_float = values.dtype.kind == "f"
    in_unit_range = _in_unit_range(values)
    if remembered_kind == "logits" and is_float:
        if in_unit_range and not ends_linear and len(values) >= _CONCLUSIVE_ROW_COUNT:
            raise InputError(
                "the rules are for a model that returns a logit, but this one returns only numbers from 0 to 1; "
                "say which they are with output='probabilities' or output='logits'"
            )
        return "logits"

    are_whole = not ends_linear and bool((values == np.rint(values)).all())
    # The floats 0.0 and 1.0 are read as probabilities, since other rows may get values between them.
    may_be_probabilities = is_float and in_unit_range and remembered_kind != "labels"
    if are_whole and not may_be_probabilities:
        fit_listed_labels = labels is not None and len(np.unique(values)) <= len(labels)
        if fit_listed_labels or not looks_continuous(values):
            return "labels"
    elif in_unit_range and (not ends_linear or remembered_kind == "probabilities"):
        return "probabilities"
    raise _ambiguous_number_error(values, ends_linear, are_whole)


def kind_of_class_outputs(values: Array, ends_linear: bool, is_single_label: bool, remembered_kind: str | None) -> str:
    """Return the kind of a model's output, for a model that returns a value for each class.

    Parameters
    ----------
    values
        The value for each row and class.
    ends_linear, remembered_kind
        As for `kind_of_single_output`.
    is_single_label
        Whether the model is known to give each row one class, the one with the highest value.
    """
    if not _are_numbers(values):
        raise several_labels_error(values.shape[1])
    if ends_linear:
        return "logits"
    if are_probabilities(values) or _rows_add_up_to(_PERCENT, values):
        return "probabilities"
    in_unit_range = _in_unit_range(values)
    if values.dtype.kind == "f" and not in_unit_range:
        return "logits"

    # What is left could be a sigmoid for each of several labels, or several labels as whole numbers.
    if remembered_kind == "logits":
        return "logits"
    likely_kind = "probabilities" if in_unit_range else "logits"
    if is_single_label or remembered_kind is not None:
        return likely_kind
    raise InputError(
        f"the model's {values.shape[1]} outputs do not add up to 1, so it may give several labels for a row, and rules "
        "give one. Choose it by name or position with label= (--label), or say that the highest wins with "
        f"output={likely_kind!r} (--output)"
    )


def check_kind(values: Array, kind: str) -> None:
    """Raise `InputError` if a model's output, with a row for each row of the data, cannot be of this kind."""
    width = values.shape[1]
    if kind != "labels" and not _are_numbers(values):
        raise InputError(f"output is {kind!r}, but the model returns {values.dtype} values; try output='labels'")
    if kind == "labels" and width > 1:
        raise several_labels_error(width)
    if kind == "number" and width > 1:
        raise InputError(f"output='number' is one value for a row, but the model returns {width}; choose with label=")
    if kind == "labels" and values.dtype.kind == "f":
        has_fractions = (values % 1 > 0).any()
        if has_fractions and looks_continuous(values):
            raise InputError("output is 'labels', but the model returns many different fractions; try output='number'")
    if kind == "probabilities":
        _check_probability_range(values)


def check_independent(values: Array, kind: str) -> None:
    """Raise `InputError` if the outputs, of which one was chosen as a label, are classes that exclude each other."""
    if kind != "probabilities" or values.shape[1] == 1 or len(values) < _CONCLUSIVE_ROW_COUNT:
        return
    is_mixed = ((values > 0) & (values < 1)).any()
    if is_mixed and np.allclose(values.sum(axis=1), 1):
        raise InputError(
            "label= chooses one label of a multi-label model, but this model's probabilities add up to 1, so it gives "
            "a row one class. Leave out label=, or add the threshold= (--threshold) at which that class is chosen"
        )


def are_probabilities(values: Array) -> bool:
    """Return whether a model's several outputs are the probabilities of classes that exclude each other."""
    return _are_numbers(values) and _rows_add_up_to(1, values)


def _check_probability_range(values: Array) -> None:
    """Raise `InputError` unless the values lie between 0 and 1, or are percentages that add up to 100."""
    if _in_unit_range(values):
        return
    if values.shape[1] > 1 and _rows_add_up_to(_PERCENT, values):
        return
    raise InputError(
        f"the model's output is read as probabilities, but runs from {values.min():.3g} to {values.max():.3g}. "
        "Give output='logits', output='labels', or output='number', alone or with the threshold= at which it is cut "
        "(--output and --threshold in a command)"
    )


def _are_numbers(values: Array) -> bool:
    """Return whether an array holds booleans, integers or floats."""
    return values.dtype.kind in "biuf"


def _in_unit_range(values: Array) -> bool:
    return bool(values.min() >= -_RANGE_TOLERANCE and values.max() <= 1 + _RANGE_TOLERANCE)


def _rows_add_up_to(total: float, values: Array) -> bool:
    if not _in_unit_range(values / total):
        return False
    errors = np.abs(values.sum(axis=1) / total - 1)
    return bool((errors <= _SUM_TOLERANCE).all())


def _ambiguous_number_error(values: Array, ends_linear: bool, are_whole: bool) -> InputError:
    source = " out of a dense layer or a regression" if ends_linear else ""
    choices = (
        "output='logits' if its sigmoid is a probability, output='number' for rules that predict the number itself, "
        "or output='number' with the threshold= at which it is cut"
    )
    if _in_unit_range(values):
        choices = f"output='probabilities' if it is one, {choices}"
    if are_whole:
        choices = f"output='labels' if each is a class, {choices}"
    return InputError(
        f"the model returns one number for a row, from {values.min():.3g} to {values.max():.3g}{source}, "
        "which may be a logit, a score or a percentage, or a quantity such as a price. "
        f"Say which: {choices} (--output and --threshold in a command)"
    )
