"""Refusing a file before it is loaded, if it is beyond the stated limits or the free memory."""

from rulelens._core.memory import require_memory
from rulelens.schema import check_size

# A value is held as a float64 in the table, in the encoded matrix and in a fold's training rows.
_BYTES_PER_VALUE = 3 * 8


def check_table_size(rows: float, columns: int, *, values: float | None = None, reader_bytes: float = 0) -> None:
    """Raise `InputError` if a table is beyond the limits, or would not fit in memory.

    Parameters
    ----------
    rows : float
        The number of rows, which may be an estimate.
    columns : int
        The number of columns.
    values : float, optional
        The number of stored values. By default, every cell holds one.
    reader_bytes : float
        The memory that the reader needs besides the values.
    """
    if values is None:
        values = rows * columns
    check_size(int(rows), columns, int(values))
    check_memory(reader_bytes + values * _BYTES_PER_VALUE)


def check_memory(needed_bytes: float) -> None:
    """Raise `InputError` if reading the data needs more memory than is free."""
    require_memory(needed_bytes, "the data", "use a sample of its rows")
