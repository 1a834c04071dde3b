"""Calling a model that may take several inputs, either as separate arguments or together in their container."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from rulelens.schema.inputs import are_inputs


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
