"""Building, inspecting and converting the Arrow columns in which the readers hold cells."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulelens._core.decimals import LARGEST_EXACT_INTEGER
from rulelens.data.readers.limits import check_table_size

# The key in a field's metadata for the kind that the file declares for the column.
_DECLARED_KIND = b"rulelens.kind"
# This many cells are held as Python objects at a time.
_BATCH_CELLS = 2**20


def declared_field(name: str, stored: pa.DataType, kind: str) -> pa.Field:
    """Return the field of a column that its file declares as "number", "category", "string" or "date"."""
    return pa.field(name, stored, metadata={_DECLARED_KIND: kind})


def declared_kind(field: pa.Field) -> str:
    """Return the kind that was given to `declared_field`, or an empty string for any other field."""
    metadata = field.metadata or {}
    return str(metadata.get(_DECLARED_KIND, b"").decode())


def table_from_rows(rows: Iterator[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """Return a table of rows that arrive one by one, and stop as soon as they are beyond the limits."""
    batch_rows = _BATCH_CELLS // len(schema) + 1
    batches = []
    row_count = 0
    while batch := list(islice(rows, batch_rows)):
        row_count += len(batch)
        check_table_size(row_count, len(schema))
        batches.append(pa.record_batch(list(zip(*batch, strict=True)), schema))
    return pa.Table.from_batches(batches, schema)


def table_from_lists(names: Sequence[str], columns: Iterable[list[Any]]) -> pa.Table:
    """Return a table of Python values, given a list of cells for each column."""
    arrays = [_array_from_list(cells) for cells in columns]
    return pa.Table.from_arrays(arrays, list(names))


def _array_from_list(cells: list[Any]) -> pa.Array:
    cell_types = set(map(type, cells)) - {type(None)}

    # Numbers stay numbers, so that no setting of the decimal mark can misread them.
    are_numbers = bool(cell_types) and cell_types <= {int, float}
    if are_numbers and not _has_inexact_integer(cells):
        return pa.array(np.array(cells, dtype=float), from_pandas=True)

    # Nested cells are never read. A binary column records just which of them are filled.
    if cell_types & {list, dict}:
        placeholders = [None if cell is None else b"" for cell in cells]
        return pa.array(placeholders, pa.binary())

    texts = [None if cell is None else str(cell) for cell in cells]
    return pa.array(texts, pa.large_string())


def _has_inexact_integer(cells: list[Any]) -> bool:
    return any(type(cell) is int and abs(cell) > LARGEST_EXACT_INTEGER for cell in cells)


def stores_strings(column: pa.ChunkedArray) -> bool:
    """Return whether a column's type is text."""
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def stores_numbers(column: pa.ChunkedArray) -> bool:
    """Return whether a column's type is numeric, so that its cells need no parsing."""
    stored = column.type
    return bool(pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_decimal(stored))


def is_nested_or_binary(column: pa.ChunkedArray) -> bool:
    """Return whether a column holds lists, records or bytes, which cannot be features."""
    # An extension type, such as UUID, wraps the type in which it is stored.
    stored = getattr(column.type, "storage_type", column.type)
    return bool(
        pa.types.is_nested(stored)
        or pa.types.is_binary(stored)
        or pa.types.is_large_binary(stored)
        or pa.types.is_fixed_size_binary(stored)
    )


def character_buffers(column: pa.ChunkedArray) -> Iterator[pa.Buffer]:
    """Yield the UTF-8 bytes of a string column, a chunk at a time, to be searched without visiting each cell."""
    for chunk in column.chunks:
        _validity, _offsets, characters = chunk.buffers()
        if characters:
            yield characters


def may_contain(column: pa.ChunkedArray, text: str) -> bool:
    """Return False only if no cell of a string column contains a text. It is far faster than a search of each cell."""
    wanted = text.encode()
    return not wanted or any(wanted in characters.to_pybytes() for characters in character_buffers(column))


def as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return any column as text, with whole numbers written in full."""
    if stores_strings(column):
        return column
    texts = column.cast(pa.large_string())
    if column.type != pa.float64():
        return texts

    # Arrow writes a whole float of over ten digits with an exponent, but not an integer.
    is_whole = pc.equal(column, pc.floor(column))
    is_exact = pc.less_equal(pc.abs(column), float(LARGEST_EXACT_INTEGER))
    integers = pc.if_else(pc.and_(is_whole, is_exact), column, None).cast(pa.int64())
    return pc.coalesce(integers.cast(pa.large_string()), texts)


def with_nulls(column: pa.ChunkedArray, mask: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column with null where the mask is true. It is copied only if a cell changes."""
    if pc.any(mask).as_py():
        return pc.if_else(mask, None, column)
    return column
