"""Calling a user's model, which may fail, and may take several inputs as separate arguments or in their container."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from rulelens.errors import InputError, counted
from rulelens.schema.inputs import Inputs, are_inputs

# A model's own error may colour its text and print whole arrays, as those of Keras do. A message keeps one plain line.
_TERMINAL_STYLE = re.compile(r"\x1b\[[\d;]*m")
_CAUSE_END_LENGTH = 200


def call_model(function: Callable[[Any], Any], rows: Any, remedy: str = "") -> Any:
    """Return ``function(rows)``. If the user's model fails, raise an `InputError` that names the rows' shape."""
    try:
        answer = function(rows)
    except InputError:
        raise
    except Exception as error:
        message = f"the model fails on {_described(rows)}: {type(error).__name__}: {_in_one_line(error)}"
        raise InputError(f"{message.rstrip('.')}. {remedy}" if remedy else message) from error
    return without_inherited_name(answer, rows)


def without_inherited_name(answer: Any, rows: Any) -> Any:
    """Drop the name that pandas gives ``2 * rows["area"]``, which would pass for the name of the model's number."""
    if isinstance(answer, pd.Series) and isinstance(rows, pd.DataFrame) and answer.name in rows.columns:
        return answer.rename(None)
    return answer


def _in_one_line(error: Exception) -> str:
    """Return the start and the end of an error's text, where libraries put the cause."""
    text = " ".join(_TERMINAL_STYLE.sub("", str(error)).split())
    if len(text) <= 2 * _CAUSE_END_LENGTH:
        return text
    return f"{text[:_CAUSE_END_LENGTH]} [...] {text[-_CAUSE_END_LENGTH:]}"


def _described(rows: Any) -> str:
    shape: tuple[int, ...] = getattr(rows, "shape", ())
    if len(shape) == 2:
        return f"data of {counted(shape[0], 'row')} and {counted(shape[1], 'column')}"
    if shape:
        return f"data of the shape {tuple(shape)}"
    if are_inputs(rows):
        return f"the inputs {', '.join(f'{part.name} {tuple(part.given.shape)}' for part in Inputs(rows).parts)}"
    return f"a {type(rows).__name__} of length {len(rows):,}"


class InputCaller:
    """Calls ``function(*inputs)`` or ``function(**inputs)`` if that works, and else ``function(inputs)``.

    The first call decides. Rows that are not a tuple, list or dict of inputs are always passed as they are.

    Parameters
    ----------
    function
        The model.

    Attributes
    ----------
    spreads
        Whether the inputs are separate arguments; None before the first call.

    Examples
    --------
    >>> import numpy as np
    >>> inputs = {"a": np.array([1]), "b": np.array([2])}
    >>> InputCaller(lambda b, a: a - b)(inputs), InputCaller(lambda batch: batch["b"])(inputs)
    (array([-1]), array([2]))
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.spreads: bool | None = None

    def __call__(self, rows: Any) -> Any:
        """Return the function's answer."""
        if self.spreads is None:
            return self._first_call(rows)
        return self._spread(rows) if self.spreads else self._function(rows)

    def _first_call(self, rows: Any) -> Any:
        may_spread = isinstance(rows, tuple | list | Mapping) and are_inputs(rows)
        if not may_spread or (self._accepts(rows) and not self._accepts_spread(rows)):
            answer = self._function(rows)
            self.spreads = False
            return answer
        try:
            answer = self._spread(rows)
            self.spreads = True
        except Exception as error:
            # Further arguments with defaults, such as ``training=False``, let both ways fit the signature.
            try:
                answer = self._function(rows)
            except Exception:
                raise error from None
            self.spreads = False
        return answer

    def _spread(self, rows: Any) -> Any:
        return self._function(**rows) if isinstance(rows, Mapping) else self._function(*rows)

    def _accepts_spread(self, rows: Any) -> bool:
        return self._accepts(**rows) if isinstance(rows, Mapping) else self._accepts(*rows)

    def _accepts(self, /, *arguments: Any, **keywords: Any) -> bool:
        # A torch module's own signature takes anything.
        function = getattr(self._function, "forward", self._function)
        try:
            inspect.signature(function).bind(*arguments, **keywords)
        except TypeError:
            return False
        except ValueError:  # Compiled functions may not show their signature.
            return True
        return True
