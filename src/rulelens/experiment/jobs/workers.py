"""Worker processes that share the cores and do not outlive their parent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from hydra.core.utils import env_override

from rulelens._core import process

# The numerical libraries read their number of threads from these when a process starts.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@contextmanager
def threads_each(count: int) -> Iterator[None]:
    """Give each worker that starts within the block this many threads."""
    variables = dict.fromkeys(_THREAD_VARIABLES, str(max(count, 1)))
    with env_override(variables):
        yield


@cache
def start_worker(parent: int) -> None:
    """Set up this process, once, if it is a local worker of the process with the id ``parent``."""
    if process.in_worker() and os.getpid() != parent:
        process.start_worker(parent)
