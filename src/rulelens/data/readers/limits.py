"""Refuse a file before it is loaded if it is beyond the stated limits or the free memory."""

from rulelens._core.memory import require_memory
from rulelens.schema import check_size

# A value is held as a float64 in the table, in the encoded matrix and in a fold's training rows.
_BYTES_PER_VALUE = 24


def check_room(rows: float, columns: int, values: float, raw_bytes: float = 0) -> None:
    """Check a file's size, which may be an estimate; ``raw_bytes`` is what its reader needs."""
    check_size(int(rows), columns, int(values))
    require_memory(raw_bytes + values * _BYTES_PER_VALUE, "the data", "use a sample of its rows")
