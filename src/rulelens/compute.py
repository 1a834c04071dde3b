"""Compiled kernels, the threads that run them, and deadlines."""

import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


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


@intrinsic
def ones_in(_context: Any, word: Any) -> Any:
    """Count a word's set bits inside a kernel."""
    return word(word), lambda _target, builder, _signature, arguments: builder.ctpop(arguments[0])


@inlined
def lowest(word: np.uint64) -> np.uint64:
    """Return the place of a word's lowest set bit."""
    return ones_in(~word & (word - np.uint64(1)))


def thread_count() -> int:
    """Return the cores that this process may use; a sweep shares them out through ``OMP_NUM_THREADS``."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    if setting.isdigit() and int(setting) > 0:
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map a function that releases the GIL over the items, keeping their order."""
    if len(items) < 2 or (threads := thread_count()) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def in_spans(function: Callable[[int, int], Result], count: int, grain: int) -> list[Result]:
    """Call ``function(start, stop)`` on spans that cover ``range(count)``, each of ``grain`` items or more."""
    if count < 2 * grain:
        return [function(0, count)]
    parts = min(thread_count(), count // grain)
    return in_threads(lambda span: function(*span), list(pairwise(count * i // parts for i in range(parts + 1))))


class Deadline:
    """The moment at which a search must hand over what it has; ``None`` seconds means never."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.perf_counter() + seconds

    @property
    def remaining(self) -> float:
        """Seconds left, which are infinite without a limit."""
        return max(self._end - time.perf_counter(), 0.0)

    @property
    def passed(self) -> bool:
        """Whether the time is up."""
        return time.perf_counter() >= self._end

    def share(self, fraction: float) -> "Deadline":
        """Return an earlier deadline that uses this fraction of the time left."""
        return Deadline(self.remaining * fraction)

    def progress(self) -> Callable[[float], float]:
        """Return a function from the share of a job that is done to its progress, hurried along to end in time."""
        seconds = self.remaining

        def hurried(done: float) -> float:
            used = 0.0 if seconds == math.inf else 1.0 if self.passed else 1 - self.remaining / seconds
            # The clock counts only once the job lags well behind it, so a generous limit changes nothing.
            return max(done, (used - 0.25) / 0.75)

        return hurried
