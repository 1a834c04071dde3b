"""Running kernels on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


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
