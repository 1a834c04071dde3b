"""The errors and warnings that rulelens raises on purpose."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """The data, model, settings or file cannot be used; the message names the cause."""


class NotApplicableError(InputError):
    """The method cannot work on this model, data or budget, though another method may."""


class RulesWarning(UserWarning):
    """The rules are valid, but fall short of something that the caller would expect."""


def some(values: Iterable[object], limit: int = 5) -> str:
    """Quote the first few values for a message."""
    shown = [repr(value) for value in islice(values, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")
