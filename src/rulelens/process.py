"""Settings for a process that rulelens owns, as the command and its workers do and the library does not."""

import atexit
import gc


def spare_the_collector() -> None:
    """Keep the garbage collector from walking the libraries' objects, which costs seconds at the start and the end."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
