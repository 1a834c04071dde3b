"""The errors and warnings that rulelens raises on purpose, and helpers for wording their messages."""

import inspect
import warnings
from collections.abc import Iterable
from itertools import islice
from types import FrameType


class InputError(ValueError):
    """The data, model, settings or file cannot be used. The message names the cause.

    Examples
    --------
    >>> import rulelens
    >>> try:
    ...     rulelens.load("absent.json")
    ... except rulelens.InputError as error:
    ...     print("absent.json" in str(error))
    True
    """


class NotApplicableError(InputError):
    """The method cannot work on this model, data or budget, though another method may.

    Examples
    --------
    DeepRED reads a network's layers, and a plain function has none:

    >>> import numpy as np
    >>> import rulelens
    >>> X = np.arange(10.0).reshape(10, 1)
    >>> rulelens.extract(lambda rows: rows[:, 0] > 4, X, method="deepred")
    Traceback (most recent call last):
    rulelens.errors.NotApplicableError: deepred needs the model's layers, ...
    """


class BudgetError(InputError):
    """A method returned rules that exceed the size budgets that it was given."""


class RulesWarning(UserWarning):
    """The rules are valid, but fall short of something that the caller would expect.

    Examples
    --------
    To treat a shortfall, such as a class without a rule, as an error:

    >>> import warnings
    >>> import numpy as np
    >>> import rulelens
    >>> X = np.arange(10.0).reshape(10, 1)
    >>> with warnings.catch_warnings(action="error", category=rulelens.RulesWarning):
    ...     rulelens.extract(lambda rows: rows[:, 0] > 6, X, method="cart", max_rules=1)
    Traceback (most recent call last):
    rulelens.errors.RulesWarning: no rule gives ...
    """


def quote_some(values: Iterable[object], limit: int = 5) -> str:
    """Quote the first ``limit`` values for a message, and show whether there are more.

    Examples
    --------
    >>> print(quote_some(["age", "job", "debt"], limit=2))
    'age', 'job', ...
    """
    quoted = [repr(value) for value in islice(values, limit + 1)]
    if len(quoted) > limit:
        quoted[limit] = "..."
    return ", ".join(quoted)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, which must form its plural with an s.

    Examples
    --------
    >>> counted(1, "row"), counted(2500, "row")
    ('1 row', '2,500 rows')
    """
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def warn(message: str) -> None:
    """Give a `RulesWarning` that points at the user's own line, however deep in rulelens it arises."""
    stack_level = 1
    frame = inspect.currentframe()
    while frame is not None and _is_in_rulelens(frame):
        frame = frame.f_back
        stack_level += 1
    warnings.warn(message, RulesWarning, stacklevel=stack_level)


def _is_in_rulelens(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    top_package = module.partition(".")[0]
    return top_package == __package__
