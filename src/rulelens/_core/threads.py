"""Running kernels on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS_VARIABLE = "OMP_NUM_THREADS"


def thread_count() -> int:
    """Return the number of cores that this process may use.

    ``OMP_NUM_THREADS`` overrides it, which is how a sweep divides the cores among its workers.
    """
    setting = os.environ.get(THREADS_VARIABLE, "")
    if setting.isdigit() and int(setting) > 0:
        return int(setting)
    if hasattr(os, "sched_getaffinity"):  # macOS and Windows lack it.
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Call a function on each item, and return the results in the order of the items.

    This is faster than a loop only if the function releases the GIL, as kernels and most of NumPy do.
    """
    threads = thread_count() if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def in_spans(function: Callable[[int, int], Result], count: int, grain: int) -> list[Result]:
    """Cut ``range(count)`` into consecutive spans, and process each on its own thread.

    Parameters
    ----------
    function : callable
        Takes the ``start`` and ``stop`` of a span.
    count : int
        The number of items.
    grain : int
        The fewest items for which another thread is worth starting.

    Returns
    -------
    list
        The result for each span, in order.
    """
    if count < 2 * grain:
        return [function(0, count)]
    span_count = min(thread_count(), count // grain)
    edges = [count * index // span_count for index in range(span_count + 1)]
    spans = list(pairwise(edges))
    return in_threads(lambda span: function(*span), spans)
