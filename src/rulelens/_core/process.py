"""Helpers for the processes that rulelens starts: the command and its workers."""

import atexit
import gc
import multiprocessing

# New objects between two garbage collections. Python's default is 700 to 2,000, depending on its version.
_COLLECTION_THRESHOLD = 50_000


def reduce_garbage_collection() -> None:
    """Collect garbage less often, and not at all on exit.

    Walking the objects of the imported libraries otherwise costs seconds at the start and the end. This changes
    the whole process, so library code, which runs in the user's process, must not call it.
    """
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)


def in_worker() -> bool:
    """Return whether another process on this machine started this one as its worker."""
    return multiprocessing.current_process().name != "MainProcess"
