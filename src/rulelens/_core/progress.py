"""Progress bars, which show only on a terminal."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from rulelens._core.process import in_worker


def progress(description: str, total: int | None, unit: str) -> Any:
    """Return a bar to use in a ``with`` block. Workers leave the terminal to their parent."""
    delay = 0 if total else 0.5  # Work of unknown length is often over at once.
    hidden = in_worker() or None  # None asks whether there is a terminal.
    return tqdm(desc=description, total=total, unit=unit, leave=False, delay=delay, smoothing=0, disable=hidden)


@contextmanager
def watching(description: str, total: int, unit: str, count: Callable[[], int]) -> Iterator[None]:
    """Show the progress of work in other processes, by asking ``count`` how much is done."""
    ended = threading.Event()

    def poll() -> None:
        with progress(description, total, unit) as bar:
            while not (bar.disable or ended.wait(0.5)):
                bar.update(count() - bar.n)

    (thread := threading.Thread(target=poll)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
