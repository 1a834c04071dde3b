"""Decorators that compile numeric kernels with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    # nogil kernels on a thread pool: numba's parallel=True resets torch's threads and breaks after a fork.
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # Neither the package nor the home folder is writable.
        return cast(Function, numba.njit(function, **options))


def kernel(function: Function) -> Function:
    """Compile a function with exact IEEE arithmetic."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    return _compile(function, inline="always")


def simd_kernel(function: Function) -> Function:
    """Compile a function whose sums may be reordered, so never one that decides a row."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp", "nnan"})
