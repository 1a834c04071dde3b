"""Worker processes that share the cores and do not outlive their parent."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from hydra.core.utils import env_override

from rulelens._core.process import in_worker, reduce_garbage_collection

# The numerical libraries read their number of threads from these when a process starts.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# How often a worker looks whether its parent is still alive.
_POLL_SECONDS = 0.2


@contextmanager
def threads_each(count: int) -> Iterator[None]:
    """Give each worker that starts within the block this many threads."""
    variables = dict.fromkeys(_THREAD_VARIABLES, str(max(count, 1)))
    with env_override(variables):
        yield


@cache
def start_worker(parent: int) -> None:
    """Set up this process, once, if it is a local worker of the process with the id ``parent``."""
    if in_worker() and os.getpid() != parent:
        reduce_garbage_collection()
        threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    """End this worker once its parent is killed. joblib would leave it at work, holding its locks."""
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os._exit(1)
