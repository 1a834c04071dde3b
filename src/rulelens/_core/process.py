"""Settings for a process that rulelens owns, as the command and its workers do and the library does not."""

import atexit
import gc
import multiprocessing


def reduce_garbage_collection() -> None:
    """Keep the garbage collector from walking the libraries' objects, which costs seconds at the start and the end."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def in_worker() -> bool:
    """Whether this process is a local worker of another."""
    return multiprocessing.current_process().name != "MainProcess"
