"""The errors and warnings that rulelens raises on purpose."""

import inspect
import warnings
from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """The data, model, settings or file cannot be used; the message names the cause."""


class NotApplicableError(InputError):
    """The method cannot work on this model, data or budget, though another method may."""


class BudgetError(InputError):
    """A method returned rules beyond the budgets that it was given."""


class RulesWarning(UserWarning):
    """The rules are valid, but fall short of something that the caller would expect."""


def quote_some(values: Iterable[object], limit: int = 5) -> str:
    """Quote the first few values for a message."""
    shown = [repr(value) for value in islice(values, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


def counted(count: int, noun: str) -> str:
    """Return ``1 row`` or ``2 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def warn(message: str) -> None:
    """Give a `RulesWarning` that points at the user's own line, however deep in rulelens it arises."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame = frame.f_back
        level += 1
    warnings.warn(message, RulesWarning, stacklevel=level)
