"""Read a table's cells as numbers, categories or text, in the spellings that people use."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulelens._core.matrix import Array
from rulelens._core.validation import require_choice
from rulelens.data.data_settings import FileSettings
from rulelens.errors import InputError, quote_some
from rulelens.schema import Spelling
from rulelens.schema.numbers import NUMBER_PATTERNS, as_floats, read_numbers, says_missing

TRUTH = {"true": True, "false": False}

# A leading zero, or more digits than a float holds.
_CODE = r"^(0\d+|\d{16,})$"
_SAMPLE = 1000
_LISTED_STRAYS = 8


class Cells:
    """The columns of a table that `read_table` returned.

    Parameters
    ----------
    table : the cells
    settings : how the user says that the file is written
    rows : the table's row numbers, for messages
    remembered : how the training data was written, which settles what the table itself leaves open
    """

    def __init__(
        self, table: pa.Table, settings: FileSettings, rows: Array | None = None, remembered: Spelling | None = None
    ) -> None:
        require_choice("--decimal", settings.decimal or ".", ".,")
        self.table, self.settings = table, settings
        self.columns = dict(zip(table.column_names, table.columns, strict=True))
        self.rows = np.arange(1, table.num_rows + 1) if rows is None else rows
        self._remembered = remembered or Spelling()
        self._marks: dict[str, str | None] = {}

    def where(self, mask: Array) -> "Cells":
        """Return the cells of some rows."""
        return Cells(self.table.filter(mask), self.settings, self.rows[mask], self._remembered)

    def strings(self, name: str, marked: bool = False) -> pa.ChunkedArray:
        """Return a column as text, null where missing; ``marked`` keeps the markers of missing values."""
        column = self.columns[name]
        if not is_readable(column):
            raise InputError(f"column {name!r} holds nested or binary values")
        if column.type not in (pa.string(), pa.large_string()):
            column = _written(column)
        missing = pc.is_in(column, pa.array([] if marked else self.settings.missing, column.type))
        return pc.if_else(missing, None, column) if pc.any(missing).as_py() else column

    def distinct(self, name: str, marked: bool = False) -> tuple[Array, list[str]]:
        """Return each row's position among the column's distinct strings, or -1 if missing, and those strings."""
        positions, values = _encode(self.strings(name, marked))
        return positions, [unicodedata.normalize("NFC", value) for value in values.to_pylist()]

    def text(self, name: str) -> pd.Series:
        """Return a column of texts."""
        return pd.Series(pd.arrays.ArrowExtensionArray(self.strings(name, marked=True)))

    def holds_codes(self, name: str) -> bool:
        """Whether reading a column as numbers would change a value such as ``007``."""
        if pa.types.is_floating(self.columns[name].type):
            return False
        return bool(pc.any(pc.match_substring_regex(pc.unique(self.strings(name)), _CODE)).as_py())

    def parse(self, name: str) -> tuple[Array, Array]:
        """Return a column's numbers, NaN where it has none, and a mask of the cells that hold something else."""
        column = self.columns[name]
        values = as_floats(column) if is_numeric(column) else self._plain_numbers(name)
        is_stray = np.zeros(len(column), bool)
        if values is None:
            positions, cells = _encode(self.strings(name))
            numbers, self._marks[name] = read_numbers(cells, name, partial(self._usual_mark, name))
            strays = np.isnan(numbers) & ~says_missing(cells)
            values = np.append(numbers, np.nan)[positions]
            is_stray = np.append(strays, False)[positions]
        if missing_numbers := Spelling(tuple(self.settings.missing)).missing_numbers:
            values = np.where(np.isin(values, missing_numbers), np.nan, values)
        return values, is_stray

    def numbers(self, name: str, parsed: tuple[Array, Array] | None = None) -> Array:
        """Return a column that must hold finite numbers."""
        values, odd = parsed or self.parse(name)
        if len(bad := np.flatnonzero(odd | np.isinf(values))):
            cell, *others = [text[:40] for text in pc.unique(self.strings(name).take(bad)).to_pylist()]
            found = repr(cell) if odd[bad[0]] else f"the infinite value {cell!r}"
            if others:
                found += f", and other rows hold {quote_some(others, _LISTED_STRAYS)}"
            options = " ".join(f"--missing={text!r}" for text in [cell, *others[:_LISTED_STRAYS]])
            raise InputError(
                f"column {name!r} must hold numbers, but data row {self.rows[bad[0]]} holds {found}; "
                f"mend {'them' if others else 'the cell'}, or give {options}"
            )
        return values

    def _plain_numbers(self, name: str) -> Array | None:
        """Read the usual case in one call, unless the points may separate thousands."""
        column = self.strings(name)
        try:
            values = as_floats(column)
        except pa.ArrowInvalid:
            return None
        if not pc.any(pc.match_substring(column, ".")).as_py():
            return values
        fits_comma = pc.match_substring_regex(column[:_SAMPLE], NUMBER_PATTERNS[","])
        if pc.all(fits_comma, min_count=0).as_py() and self._usual_mark(name) == ",":
            return None
        self._marks[name] = "."
        return values

    @cached_property
    def _decimal(self) -> str | None:
        """The decimal mark that was given, or else the one that the unambiguous columns agree on."""
        if self.settings.decimal:
            return self.settings.decimal
        marks = set()
        for name, column in self.columns.items():
            if column.type in (pa.string(), pa.large_string()):
                sample = self.strings(name)[:_SAMPLE]
                point, comma = (
                    pc.mean(pc.match_substring_regex(sample, NUMBER_PATTERNS[m])).as_py() or 0 for m in ".,"
                )
                if point != comma and max(point, comma) > 0.8:
                    marks.add("." if point > comma else ",")
        return marks.pop() if len(marks) == 1 else None

    def _usual_mark(self, name: str) -> str | None:
        """Return the decimal mark for a column whose own cells fit both."""
        return self._decimal or self._remembered.decimal_mark(name)

    def spelling(self, number_columns: Iterable[str]) -> Spelling:
        """Return how the file writes its cells, once these columns have been read as numbers."""
        marks = {name: self._marks.get(name) or self.settings.decimal for name in number_columns}
        known_marks = {name: mark for name, mark in marks.items() if mark}
        return Spelling(tuple(self.settings.missing), known_marks, from_file=True)


def is_numeric(column: pa.ChunkedArray) -> bool:
    """Whether the file itself stores a column as numbers."""
    return any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def is_readable(column: pa.ChunkedArray) -> bool:
    """Whether each cell of a column is one value that can be written down."""
    stored = getattr(column.type, "storage_type", column.type)
    tests = pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary
    return not any(test(stored) for test in tests)


def expand(positions: Array, values: list[Any]) -> pd.Categorical:
    """Return the column that has ``values[position]`` in each row; values may repeat or be None."""
    codes, categories = pd.factorize(np.array(values, dtype=object))
    return pd.Categorical.from_codes(np.append(codes, -1)[positions], pd.Index(categories.tolist()))


def _encode(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def _written(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return any column as text. Arrow alone would give a whole float of over ten digits an exponent."""
    text = column.cast(pa.large_string())
    if column.type != pa.float64():
        return text
    whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less_equal(pc.abs(column), 2.0**53))
    return pc.coalesce(pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.large_string()), text)
