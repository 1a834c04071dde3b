"""Choose one label of a model that gives several for a row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rulelens.errors import InputError, counted, quote_some
from rulelens.networks.classes import are_positions
from rulelens.networks.options import ModelOptions
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import plain


class ChosenLabel(NamedTuple):
    """The label to explain.

    Attributes
    ----------
    name
        Its name, or else its position again.
    position, total
        Which of how many labels it is.
    is_named_by_classes
        Whether ``classes`` names the model's labels, and so not the two answers for this one.
    """

    name: str | int
    position: int
    total: int
    is_named_by_classes: bool = False

    def noted_in(self, output: ModelOutput) -> ModelOutput:
        """Return a reading of the model's output that remembers this choice."""
        return output._replace(label=self.name, label_position=self.position, label_count=self.total)


def choose_label(names: Sequence[Any] | None, count: int, options: ModelOptions) -> ChosenLabel | None:
    """Return the label that the caller names or that the rules remember, or None if there is none.

    Parameters
    ----------
    names
        The model's own names for its outputs, if it has any.
    count
        The number of its outputs.
    options
        What the caller says. For a model without names, ``classes`` may name the outputs.

    Examples
    --------
    >>> choose_label(["spam", "rude"], 2, ModelOptions(label=1)).name
    'rude'
    """
    remembered = _remembered_label(count, options)
    if options.label is None and remembered is None:
        return None
    if names is not None and (len(names) != count or (are_positions(names) and not isinstance(names[0], bool))):
        names = None
    is_named_by_classes = names is None and _classes_name_outputs(count, options)
    if is_named_by_classes:
        names = options.classes
    label = remembered.name if options.label is None and remembered is not None else plain(options.label)

    position = _position_of(label, names, count)
    if position is not None:
        name = position if names is None else plain(names[position])
        return ChosenLabel(name if isinstance(name, str | int) else position, position, count, is_named_by_classes)
    if names is None and remembered is not None and label == remembered.name:
        return remembered
    raise _unknown_label_error(label, names, count)


def has_label(names: Sequence[Any], options: ModelOptions) -> bool:
    """Return whether the label that the caller names, or else that the rules remember, is one of these names."""
    label = options.label
    if label is None and options.remembered is not None:
        label = options.remembered.label
    return label in names


def _classes_name_outputs(count: int, options: ModelOptions) -> bool:
    """Return whether ``classes`` lists the labels of a multi-label model, and not the two answers for one of them."""
    if options.classes is None or options.label is None or len(options.classes) != count:
        return False
    return count > 2 or (isinstance(options.label, str) and options.label in options.classes)


def several_labels_error(count: int) -> InputError:
    """Return the error for a multi-label model of which no label was chosen."""
    return InputError(
        "the model gives several labels for a row, or several outputs, and rules give one; "
        f"choose it with label= (--label), by its name or its position from 0 to {count - 1}"
    )


def _remembered_label(count: int, options: ModelOptions) -> ChosenLabel | None:
    """Return the rules' label, unless their model had another number of outputs than this one."""
    remembered = options.remembered
    if remembered is None or remembered.label is None or remembered.label_position is None:
        return None
    if remembered.label_count != count:
        return None
    return ChosenLabel(remembered.label, remembered.label_position, count)


def _position_of(label: Any, names: Sequence[Any] | None, count: int) -> int | None:
    """Return the position of a label. It is compared as text, which is how a command gives it."""
    spellings = [str(name) for name in names or ()]
    if str(label) in spellings:
        return spellings.index(str(label))
    if any(spelling.isdecimal() for spelling in spellings):
        # Among names that are numbers, a number cannot also be a position.
        return None
    is_position = str(label).isdecimal() and int(label) < count
    return int(label) if is_position else None


def _unknown_label_error(label: Any, names: Sequence[Any] | None, count: int) -> InputError:
    if count == 1:
        return InputError(f"label={label!r} chooses one of several outputs, but the model has only one; leave it out")
    if names is not None:
        return InputError(f"the model has no label {label!r}; choose one of {quote_some(names, limit=30)}")
    return InputError(
        f"the model has no label {label!r}: it has {counted(count, 'output')} without names. Give a position from 0 "
        f"to {count - 1}, or name all outputs in their order with classes= (--classes)"
    )
