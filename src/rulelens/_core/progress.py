"""Progress bars, which show only on a terminal unless the work is long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from rulelens._core.process import in_worker

_DELAY_SECONDS = 0.5  # Work of unknown length is often over at once, so its bar waits this long before it shows.
_POLL_SECONDS = 0.5  # Between two updates of a bar for work in other processes.
_LOG_SECONDS = 20  # Between two updates of a bar that is not on a terminal, and before the first.


def progress(description: str, total: int | None, unit: str) -> Any:
    """Return a progress bar to use in a ``with`` block.

    Parameters
    ----------
    description : str
        The text before the bar.
    total : int or None
        The number of steps, or None if it is unknown.
    unit : str
        What a step is called, such as ``"fold"``.

    Returns
    -------
    tqdm.tqdm
        The bar. In a worker it is hidden, because the parent process draws on the terminal.
    """
    delay = 0 if total else _DELAY_SECONDS
    # With None, tqdm shows the bar if the output is a terminal.
    disable = True if in_worker() else None
    return tqdm(desc=description, total=total, unit=unit, leave=False, delay=delay, smoothing=0, disable=disable)


def lasting_progress(description: str, total: int | None, unit: str) -> Any:
    """Return a `progress` bar for work that may take minutes. After a while it shows in notebooks and logs too."""
    if in_worker() or sys.stderr.isatty():
        return progress(description, total, unit)
    return tqdm(desc=description, total=total, unit=unit, delay=_LOG_SECONDS, mininterval=_LOG_SECONDS, smoothing=0)


@contextmanager
def watching(description: str, total: int, unit: str, count: Callable[[], int]) -> Iterator[None]:
    """Show the progress of work in other processes while the ``with`` block runs.

    Parameters
    ----------
    description, total, unit
        As in `progress`.
    count : callable
        Returns the number of steps that are done. A background thread calls it.
    """
    ended = threading.Event()

    def poll() -> None:
        with progress(description, total, unit) as bar:
            if bar.disable:
                return
            while not ended.wait(_POLL_SECONDS):
                bar.update(count() - bar.n)

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
