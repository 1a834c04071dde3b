"""Running calls side by side in forks of the command's process.

Threads would take turns at the GIL, and a new process would spend seconds on imports. A fork starts at once, with
the libraries and the data loaded. It hangs, though, if it uses a pool of threads that its parent has started, as torch,
ONNX Runtime and OpenMP have. So only work that stays within rulelens, NumPy, SciPy and pandas may be forked.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from rulelens._core.memory import available_memory
from rulelens._core.process import in_command, start_worker
from rulelens._core.threads import THREADS_VARIABLE, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

# In a fork, the function that it calls. It is inherited, and so need not be pickled.
_function: Callable[[Any], Any]


def fork_count(call_count: int, bytes_each: float) -> int:
    """Return how many forks the cores and the memory allow for some calls. With 1, they should not be forked."""
    # On macOS, the system's own libraries do not survive a fork.
    if not in_command() or sys.platform != "linux":
        return 1
    return max(min(call_count, thread_count(), int(available_memory() / bytes_each)), 1)


@contextmanager
def in_forks(
    function: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Iterator[Iterator[tuple[Item, Result]]]:
    """Start calling a function on each item, while the ``with`` block goes on. The end of the block ends the forks.

    Parameters
    ----------
    function : callable
        Its argument, its result and its errors must allow pickling.
    items : sequence
        The calls start in this order.
    count : int
        The number of forks, which share the cores.

    Yields
    ------
    iterator
        Each item with its result, as soon as that exists. The error of a call is raised in its place.
    """
    others = set(multiprocessing.active_children())
    threads = max(thread_count() // count, 1)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (function, os.getpid(), threads))
    try:
        item_of = {pool.submit(_call, item): item for item in items}
        yield ((item_of[future], future.result()) for future in as_completed(item_of))
    except BrokenExecutor:
        raise MemoryError(
            f"a worker process was killed, perhaps for lack of memory; {THREADS_VARIABLE}=1 does without workers"
        ) from None
    finally:
        for fork in set(multiprocessing.active_children()) - others:
            fork.kill()
        pool.shutdown()


def _start(function: Callable[[Any], Any], parent: int, threads: int) -> None:
    global _function
    _function = function
    start_worker(parent)
    # Ctrl+C reaches all of the command's processes, and the parent ends the others.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ[THREADS_VARIABLE] = str(threads)
    threadpool_limits(threads)


def _call(item: Any) -> Any:
    return _function(item)
