"""Refusing work that would not fit in memory, before it starts."""

from pathlib import Path

import psutil

from rulelens.errors import InputError

_GIGABYTE = 2**30
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_memory() -> int:
    """Return the free bytes, which in a container are no more than its limit."""
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    free = int(psutil.virtual_memory().available)
    return min(free, int(limit)) if limit.isdigit() else free


def require_memory(needed: float, subject: str, advice: str) -> None:
    """Raise `InputError` if ``subject`` needs more bytes than are free; ``advice`` says what the user can do."""
    free = available_memory()
    if needed > free:
        raise InputError(
            f"{subject} needs about {needed / _GIGABYTE:,.1f} GB of memory, and {free / _GIGABYTE:,.1f} GB are free; "
            f"{advice}"
        )
