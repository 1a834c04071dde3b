"""Decorators that compile kernels: the numeric inner loops, which numba turns into machine code.

Every kernel releases the GIL, so that `rulelens._core.threads` can run it on several threads. None uses numba's
``parallel=True``, which resets torch's thread count and breaks after a fork. As in NumPy, a division by zero gives
infinity or NaN and raises nothing.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# LLVM may reorder sums, fuse a product with a sum, ignore the sign of zero, multiply by a reciprocal instead of
# dividing, and assume that there is no NaN. Infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp", "nnan"}


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(function, cache=True, **options)
    except RuntimeError:
        # numba has nowhere to keep its cache, because neither the package nor the home folder is writable.
        compiled = numba.njit(function, **options)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function with exact IEEE arithmetic."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    return _compile(function, inline="always")


def simd_kernel(function: Function) -> Function:
    """Compile a function with fast arithmetic, so that its loops can use vector instructions.

    The last digits of a result may differ from exact arithmetic, and NaN is not handled. So this suits the scoring
    of candidates in a search, and never a function that decides which class a row gets.
    """
    return _compile(function, fastmath=_FAST_MATH)


@inlined
def as_index(number: int | np.integer) -> int:
    """Widen any whole number to int64 inside a kernel. A narrower argument would compile the callee once more."""
    return np.int64(number)  # type: ignore[return-value]
