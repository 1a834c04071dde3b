"""Refusing a file before it is loaded, if it is beyond the stated limits or the free memory."""

from rulelens._core.memory import require_memory
from rulelens.errors import InputError
from rulelens.schema import check_size

# A line is held and split as a whole. This allows 50 bytes for each of the most features that a table may have.
MAX_LINE_BYTES = 100_000_000
# A value is held as a float64 in the table, in the encoded matrix and in a fold's training rows.
_BYTES_PER_VALUE = 3 * 8


def check_table_size(rows: int, columns: int, *, values: int | None = None, reader_bytes: float = 0) -> None:
    """Raise `InputError` if a table is beyond the limits, or would not fit in memory.

    Parameters
    ----------
    rows : int
        The number of rows.
    columns : int
        The number of columns.
    values : int, optional
        The number of stored values. By default, every cell holds one.
    reader_bytes : float
        The memory that the reader needs besides the values.
    """
    if values is None:
        values = rows * columns
    check_size(rows, columns, values)
    check_memory(reader_bytes + values * _BYTES_PER_VALUE)


def check_line_length(byte_count: int) -> None:
    """Raise `InputError` if a line of at least this many bytes is too long."""
    if byte_count > MAX_LINE_BYTES:
        raise InputError(f"a line is too long; rulelens takes at most {MAX_LINE_BYTES:,} bytes in one")


def check_memory(needed_bytes: float) -> None:
    """Raise `InputError` if reading the data needs more memory than is free."""
    require_memory(needed_bytes, "the data", "use a sample of its rows")
