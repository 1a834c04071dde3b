"""Helpers for the processes that rulelens starts: the command and its workers.

They change the whole process, so library code, which runs in the user's process, must not call them.
"""

import atexit
import gc
import multiprocessing
import os
import threading
import time

# New objects between two garbage collections. Python's default is 700 to 2,000, depending on its version.
_COLLECTION_THRESHOLD = 50_000
# How often a worker looks whether its parent is still alive.
_POLL_SECONDS = 0.2

_is_command = False


def start_command() -> None:
    """Set up the process of the ``rulelens`` command."""
    global _is_command
    _is_command = True
    _reduce_garbage_collection()


def start_worker(parent: int) -> None:
    """Set up a worker, which ends once the process with the id ``parent`` is killed and so frees its locks."""
    _reduce_garbage_collection()
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def in_command() -> bool:
    """Return whether this is the command's own process, and neither a worker nor a user's program."""
    return _is_command and not in_worker()


def in_worker() -> bool:
    """Return whether another process on this machine started this one as its worker."""
    return multiprocessing.current_process().name != "MainProcess"


def _reduce_garbage_collection() -> None:
    """Collect garbage less often, and not at all on exit. Walking the imported libraries' objects takes seconds."""
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os._exit(1)
