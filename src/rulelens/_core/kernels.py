"""Decorators that compile kernels: the numeric inner loops, which numba turns into machine code.

Every kernel releases the GIL, so that `rulelens._core.threads` can run it on several threads. None uses numba's
``parallel=True``, which resets torch's thread count and breaks after a fork. As in NumPy, a division by zero gives
infinity or NaN and raises nothing.

Two things are slow in numba, and the kernels of the default commands avoid them:

- A view such as ``matrix[row]`` counts a reference atomically, which costs as much as dozens of additions. So a loop
  that runs very often indexes ``matrix[row, column]``.
- An expression on whole arrays, or assigning one array to a slice of another, takes up to seconds to compile. A loop
  does not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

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
    return _compile(function, fastmath=False)


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it, with their kind of arithmetic."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


def simd_kernel(function: Function) -> Function:
    """Compile a function with fast arithmetic, so that its loops can use vector instructions.

    The last digits of a result may differ from exact arithmetic, and NaN is not handled. So this suits the scoring
    of candidates in a search, and never a function that decides which class a row gets.
    """
    return _compile(function, fastmath=_FAST_MATH)


@partial(_compile, inline="always")
def as_index(number: int | np.integer) -> int:
    """Widen any whole number to int64 inside a kernel. A narrower argument would compile the callee once more."""
    return np.int64(number)  # type: ignore[return-value]
