"""The names of a model's classes."""

from collections.abc import Sequence
from typing import Any

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.rules.storage import class_array
from rulelens.schema import plain
from rulelens.schema.matching import CategoryMatcher


def name_classes(own: Sequence[Any] | None, count: int, given: Sequence[Any] | None) -> Array:
    """Return the labels of a model's classes, in the order of its outputs.

    Parameters
    ----------
    own : the model's own labels, if it has any
    count : the number of its classes
    given : the user's names for them. Names that are the model's own labels keep their meaning, in any order.
    """
    if own is None and (given is None or len(given) != count):
        own = range(count)
    if given is None:
        labels = list(own or ())
    elif own is not None and (same := respelled(own, given)) is not None:
        labels = same
    else:
        labels = list(given)
    labels = [plain(label) for label in labels]
    if odd := [label for label in labels if not isinstance(label, str | int | float)]:
        raise InputError(f"class labels must be text or numbers, not {odd[0]!r}")
    if len(labels) != count or len(set(labels)) != count:
        raise InputError(f"the model has {count} classes, which need as many distinct names; got {quote_some(labels)}")
    return class_array(labels)


def respelled(own: Sequence[Any], others: Sequence[Any]) -> list[Any] | None:
    """Return a model's labels as ``others`` spell them, or None unless one list holds all of the other."""
    matcher = CategoryMatcher([plain(label) for label in own], markers=(), has_missing=True)
    spellings = {matcher.match(plain(label)): label for label in others}
    shared = sum(label in spellings for label in own)
    if shared < min(len(own), len(others)):
        return None
    return [spellings.get(label, label) for label in own]


def are_positions(labels: Sequence[Any]) -> bool:
    """Return whether labels only number the classes from 0, and so say nothing of what they mean."""
    return list(labels) == list(range(len(labels)))
