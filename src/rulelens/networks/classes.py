"""The labels of a model's classes."""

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
    own
        The model's own labels, if it has any.
    count
        The number of its classes.
    given
        The user's names for them. Names that are the model's own labels keep their meaning, in any order.
        Other names are taken in the order of the outputs.

    Examples
    --------
    >>> name_classes(["no", "yes"], 2, given=["YES", "NO"]).tolist()
    ['NO', 'YES']
    >>> name_classes(["no", "yes"], 2, given=["refuse", "accept"]).tolist()
    ['refuse', 'accept']
    """
    labels = [plain(label) for label in _choose_labels(own, count, given)]
    for label in labels:
        if not isinstance(label, str | int | float):
            raise InputError(f"class labels must be text or numbers, not {label!r}")
    if len(labels) != count or len(set(labels)) != count:
        raise InputError(f"the model has {count} classes, which need as many distinct names; got {quote_some(labels)}")
    return class_array(labels)


def respelled(own: Sequence[Any], others: Sequence[Any]) -> list[Any] | None:
    """Return a model's labels as ``others`` spell them, such as ``"YES"`` for ``"yes"`` or ``1`` for ``"1"``.

    The result is None unless one of the two lists holds every label of the other.
    """
    matcher = CategoryMatcher([plain(label) for label in own], markers=(), has_missing=True)
    spellings = {matcher.match(plain(label)): label for label in others}
    shared_count = sum(label in spellings for label in own)
    if shared_count < min(len(own), len(others)):
        return None
    return [spellings.get(label, label) for label in own]


def are_positions(labels: Sequence[Any]) -> bool:
    """Return whether labels only number the classes from 0, and so say nothing of what they mean."""
    return list(labels) == list(range(len(labels)))


def _choose_labels(own: Sequence[Any] | None, count: int, given: Sequence[Any] | None) -> Sequence[Any]:
    if own is None:
        if given is not None and len(given) == count:
            return given
        own = range(count)
    if given is None:
        return own
    in_given_spelling = respelled(own, given)
    return given if in_given_spelling is None else in_given_spelling
