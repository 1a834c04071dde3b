"""Worker processes that share the cores and do not outlive their parent."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from hydra.core.utils import env_override

from rulelens._core.process import in_worker, reduce_garbage_collection

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@contextmanager
def threads_each(count: int) -> Iterator[None]:
    """Give each worker that starts within the block this many threads."""
    with env_override(dict.fromkeys(_THREAD_VARIABLES, str(max(count, 1)))):
        yield


@cache
def start_worker(parent: int) -> None:
    """Set up a local worker. It ends once its parent is killed, where joblib would leave it at work, holding locks."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if in_worker() and os.getpid() != parent:
        reduce_garbage_collection()
        threading.Thread(target=watch, daemon=True).start()
