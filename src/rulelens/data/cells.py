"""Read a table's cells as numbers, categories or text, in the spellings that people use."""

import unicodedata
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulelens.data.settings import FileSettings, choose
from rulelens.errors import InputError
from rulelens.matrix import Array

# These mean "missing" among numbers only: among categories they are values like any other.
NOT_A_NUMBER = ("na", "n/a", "#n/a", "<na>", "nan", "null")
TRUTH = {"true": True, "false": False}

_GAP = r" '’\x{a0}\x{202f}"
_UNIT = r"[\p{Sc}%]"
_SPELLINGS = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{other}{_GAP}]\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d+)?$"
    for mark, other in (".,", ",.")
}
# A leading zero, or more digits than a float holds.
_CODE = r"^(0\d+|\d{16,})$"
_SAMPLE = 1000


class Cells:
    """The columns of a table that `read_table` returned. ``rows`` are its row numbers, for messages."""

    def __init__(self, table: pa.Table, settings: FileSettings, rows: Array | None = None) -> None:
        choose("--decimal", settings.decimal or ".", ".,")
        self.table, self.settings = table, settings
        self.columns = dict(zip(table.column_names, table.columns, strict=True))
        self.rows = np.arange(1, table.num_rows + 1) if rows is None else rows

    def where(self, mask: Array) -> "Cells":
        """Return the cells of some rows."""
        return Cells(self.table.filter(mask), self.settings, self.rows[mask])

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
        values = _floats(column) if is_numeric(column) else self._plain_numbers(self.strings(name))
        odd = np.zeros(len(column), bool)
        if values is None:
            positions, cells = _encode(self.strings(name))
            numbers = self._spelled_numbers(name, cells)
            blank = pc.is_in(pc.ascii_lower(cells), pa.array(NOT_A_NUMBER, cells.type)).to_numpy(False)
            values, odd = np.append(numbers, np.nan)[positions], np.append(np.isnan(numbers) & ~blank, False)[positions]
        if len(self._missing_numbers):
            values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
        return values, odd

    def numbers(self, name: str, parsed: tuple[Array, Array] | None = None) -> Array:
        """Return a column that must hold finite numbers."""
        values, odd = parsed or self.parse(name)
        if len(bad := np.flatnonzero(odd | np.isinf(values))):
            cell = self.strings(name)[bad[0]].as_py()[:40]
            raise InputError(
                f"column {name!r} must hold numbers, but data row {self.rows[bad[0]]} holds "
                f"{'' if odd[bad[0]] else 'the infinite value '}{cell!r}; mend the cell, or give --missing={cell!r}"
            )
        return values

    def _plain_numbers(self, column: pa.ChunkedArray) -> Array | None:
        """Read the usual case in one call, unless the points may separate thousands."""
        try:
            values = _floats(column)
        except pa.ArrowInvalid:
            return None
        if not pc.any(pc.match_substring(column, ".")).as_py():
            return values
        could_be_thousands = pc.all(pc.match_substring_regex(column[:_SAMPLE], _SPELLINGS[","]), min_count=0).as_py()
        return None if could_be_thousands and self._decimal == "," else values

    def _spelled_numbers(self, name: str, cells: pa.Array) -> Array:
        """Read distinct cells with the decimal mark that fits more of them."""
        units = pc.unique(pc.extract_regex(cells, rf"^[^\pL]*(?P<unit>{_UNIT})").drop_null().field(0))
        if len(units) == 1:
            cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, units[0].as_py(), ""))
        cells = _signed(cells)
        readings = {mark: _read(cells, mark) for mark in ".,"}
        point, comma = (np.count_nonzero(~np.isnan(values)) for values in readings.values())
        if point != comma:
            return readings["." if point > comma else ","]
        differing = np.flatnonzero(np.abs(readings["."] - readings[","]) > 0)
        if not len(differing):
            return readings["."]
        cell = cells[differing[0]].as_py()
        if self._decimal is None and "," in cell:
            raise InputError(
                f"column {name!r} holds {cell!r}, which may be {readings[','][differing[0]]:g} or "
                f"{readings['.'][differing[0]]:g}; give --decimal , for the first or --decimal . for the second"
            )
        return readings[self._decimal or "."]

    @cached_property
    def _decimal(self) -> str | None:
        """The decimal mark that was given, or else the one that the unambiguous columns agree on."""
        if self.settings.decimal:
            return self.settings.decimal
        marks = set()
        for name, column in self.columns.items():
            if column.type in (pa.string(), pa.large_string()):
                sample = self.strings(name)[:_SAMPLE]
                point, comma = (pc.mean(pc.match_substring_regex(sample, _SPELLINGS[m])).as_py() or 0 for m in ".,")
                if point != comma and max(point, comma) > 0.8:
                    marks.add("." if point > comma else ",")
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def _missing_numbers(self) -> Array:
        values = _read(pa.array(self.settings.missing, pa.string()), ".")
        return values[~np.isnan(values)]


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


def _floats(column: Any) -> Array:
    if pa.types.is_decimal(column.type):  # Arrow's direct cast can miss the nearest float, and so cross a threshold.
        column = column.cast(pa.large_string())
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _signed(cells: pa.Array) -> pa.Array:
    """Give a plain minus to the negative numbers of typeset text and of accounts: (0.5) and 0.5-."""
    cells = pc.replace_substring(cells, "−", "-")
    if pc.any(pc.match_substring_regex(cells, r"^[\d.,]+$")).as_py():  # With no bare number beside it, (3,4) is a pair.
        cells = pc.replace_substring_regex(cells, r"^\( *(\d[^()]*?) *\)$", r"-\1")
    return pc.replace_substring_regex(cells, r"^(\d.*[.,]\d+)-$", r"-\1")  # A whole 2- may be a grade.


def _read(cells: pa.Array, mark: str) -> Array:
    """Return the cells that are numbers with this decimal mark, and NaN for the others."""
    numbers = pc.if_else(pc.match_substring_regex(cells, _SPELLINGS[mark]), cells, None)
    bare = pc.replace_substring_regex(numbers, f"[{',' if mark == '.' else '.'}{_GAP}]", "")
    return _floats(pc.replace_substring(bare, ",", "."))
