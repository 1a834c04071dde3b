"""Choose whether a model's output is read as classes or as a number."""

from typing import Any, TypeAlias

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.networks.adapters.answers import ModelTraits
from rulelens.networks.adapters.class_reader import ClassReader
from rulelens.networks.adapters.number_reader import NumberReader
from rulelens.networks.options import ModelOptions

OutputReader: TypeAlias = ClassReader | NumberReader


def learn_reading(
    answer: Any, row_count: int, options: ModelOptions, traits: ModelTraits | None = None, values: Array | None = None
) -> OutputReader:
    """Return the reader of all a model's answers, given its first. The parameters are as for `ClassReader`."""
    traits = traits or ModelTraits()
    if not options.asks_for_number and not _is_plain_regression(options, traits):
        return ClassReader(answer, row_count, options, traits, values)
    if options.remembered is not None and not options.remembered.gives_number:
        raise number_for_classes_error()
    return NumberReader(answer, row_count, options, traits)


def number_for_classes_error() -> InputError:
    """Return the error for a model that is read as a number, beside rules that give classes."""
    return InputError(
        "the rules give classes, but the model predicts a number. Give the classifier that the rules came from, or "
        "cut the number into two classes with output='number' and threshold= (--output and --threshold)"
    )


def _is_plain_regression(options: ModelOptions, traits: ModelTraits) -> bool:
    """Return whether the model is a regressor, and neither the caller nor the rules make classes of its number."""
    remembered = options.remembered
    was_read_as_classes = remembered is not None and remembered.width == 1 and remembered.kind != "labels"
    return traits.is_regressor and options.output is None and options.threshold is None and not was_read_as_classes
