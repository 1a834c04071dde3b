"""Refusing work that would not fit in memory, before it starts."""

from pathlib import Path

import psutil

from rulelens.errors import InputError

_GIGABYTE = 2**30
# In a container this holds the memory limit in bytes, or "max" for none. psutil reports the whole machine's memory.
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_memory() -> int:
    """Return the free bytes, which in a container are no more than its limit."""
    free = int(psutil.virtual_memory().available)
    if not _CONTAINER_LIMIT.exists():
        return free
    limit = _CONTAINER_LIMIT.read_text().strip()
    return min(free, int(limit)) if limit.isdigit() else free


def require_memory(needed: float, subject: str, advice: str) -> None:
    """Raise `InputError` if some work needs more memory than is free.

    Parameters
    ----------
    needed : float
        The bytes that it needs.
    subject : str
        What needs them, such as ``"the network"``. The message starts with it.
    advice : str
        What the user can do. The message ends with it.
    """
    free = available_memory()
    if needed > free:
        raise InputError(
            f"{subject} needs about {needed / _GIGABYTE:,.1f} GB of memory, and {free / _GIGABYTE:,.1f} GB are free; "
            f"{advice}"
        )
