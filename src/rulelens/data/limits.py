"""Refuse a file before it is loaded if it is beyond the stated limits or the free memory."""

from pathlib import Path

import psutil

from rulelens.errors import InputError
from rulelens.schema import check_size

# A value is held as a float64 in the table, in the encoded matrix and in a fold's training rows.
_BYTES_PER_VALUE = 24
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_memory() -> int:
    """Return the free bytes, which in a container are no more than its limit."""
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    free = int(psutil.virtual_memory().available)
    return min(free, int(limit)) if limit.isdigit() else free


def check_room(rows: float, columns: int, values: float, raw_bytes: float = 0) -> None:
    """Check a file's size, which may be an estimate; ``raw_bytes`` is what its reader needs."""
    check_size(int(rows), columns, int(values))
    needed, free = raw_bytes + values * _BYTES_PER_VALUE, available_memory()
    if needed > free:
        raise InputError(
            f"the data needs about {needed / 2**30:,.1f} GB of memory, and {free / 2**30:,.1f} GB are free; "
            "use a sample of its rows"
        )
