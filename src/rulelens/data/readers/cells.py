"""Reading a table's cells as strings or numbers, in the spellings that people use."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulelens._core.matrix import Array
from rulelens._core.validation import require_choice
from rulelens.data.data_settings import DECIMAL_MARKS, FileSettings
from rulelens.data.readers.arrow_columns import (
    as_strings,
    is_nested_or_binary,
    may_contain,
    stores_numbers,
    stores_strings,
    with_nulls,
)
from rulelens.errors import InputError, quote_some
from rulelens.schema import Spelling
from rulelens.schema.numbers import NUMBER_PATTERNS, as_floats, read_numbers, says_missing

# The code of a missing cell, as in `pandas.Categorical` and `pandas.factorize`.
MISSING_CODE = -1

# Digits that a float would not keep: they have a leading zero, or are too many.
_DIGIT_STRING = r"^(0\d+|\d{16,})$"
# The decimal mark is judged on this many of a column's first cells.
_SAMPLE_CELLS = 1000
# A column is evidence of a decimal mark if more than this share of its cells are numbers with that mark.
_MIN_SHARE_OF_NUMBERS = 0.8

# How many further bad cells a message lists after the first, and how much of each.
_MAX_LISTED_CELLS = 8
QUOTED_CHARACTERS = 40


class DistinctStrings(NamedTuple):
    """A column as its distinct strings, and each row's position among them or `MISSING_CODE`."""

    codes: Array
    strings: list[str]

    @property
    def filled_rows(self) -> int:
        """The number of rows whose cell is not missing."""
        return int(np.count_nonzero(self.codes != MISSING_CODE))


class ParsedNumbers(NamedTuple):
    """A column's numbers, NaN where it has none, and a mask of the cells that are neither numbers nor missing."""

    values: Array
    is_non_numeric: Array


class CellReader:
    """Reads the columns of a table as strings or numbers, minding its missing values and decimal marks.

    Parameters
    ----------
    table : pyarrow.Table
        The cells, as `read_table` returns them.
    settings : FileSettings
        How the user says that the file is written.
    row_numbers : ndarray, optional
        The number by which messages name each row. By default, rows count from 1.
    training_spelling : Spelling, optional
        How the training data was written. It settles a decimal mark that the table itself leaves open.

    Examples
    --------
    >>> cells = CellReader(pa.table({"income": ["1.200,5", "?", "900"]}), FileSettings())
    >>> cells.numbers("income").tolist()
    [1200.5, nan, 900.0]
    """

    def __init__(
        self,
        table: pa.Table,
        settings: FileSettings,
        row_numbers: Array | None = None,
        training_spelling: Spelling | None = None,
    ) -> None:
        if settings.decimal:
            require_choice("--decimal", settings.decimal, DECIMAL_MARKS)
        self.table = table
        self.settings = settings
        self.columns = dict(zip(table.column_names, table.columns, strict=True))
        self.row_numbers = np.arange(1, table.num_rows + 1) if row_numbers is None else row_numbers
        self._training_spelling = training_spelling or Spelling()
        self._numeric_markers = Spelling(tuple(settings.missing)).missing_numbers
        # The mark with which each column has been parsed, or None where it made no difference.
        self._decimal_marks: dict[str, str | None] = {}

    def filter(self, mask: Array) -> CellReader:
        """Return a reader of the rows where the mask is true. They keep their numbers."""
        return CellReader(self.table.filter(mask), self.settings, self.row_numbers[mask], self._training_spelling)

    def strings(self, name: str, keep_markers: bool = False) -> pa.ChunkedArray:
        """Return a column as strings, null where missing. With ``keep_markers``, a marker such as ``?`` stays."""
        column = self.columns[name]
        if is_nested_or_binary(column):
            raise InputError(f"column {name!r} holds nested or binary values")
        strings = as_strings(column)
        if keep_markers or not any(may_contain(strings, marker) for marker in self.settings.missing):
            return strings
        markers = pa.array(self.settings.missing, strings.type)
        return with_nulls(strings, pc.is_in(strings, markers))

    def distinct(self, name: str, keep_markers: bool = False) -> DistinctStrings:
        """Return `strings` as codes into the distinct ones, in which each accent is joined to its letter."""
        codes, strings = _dictionary_encode(self.strings(name, keep_markers))
        normalised = [unicodedata.normalize("NFC", string) for string in strings.to_pylist()]
        return DistinctStrings(codes, normalised)

    def texts(self, name: str) -> pd.Series:
        """Return a column of free text, in which only an empty cell is missing."""
        return pd.Series(pd.arrays.ArrowExtensionArray(self.strings(name, keep_markers=True)))

    def has_digit_strings(self, name: str) -> bool:
        """Return whether reading a column as numbers would change a cell, such as ``007`` or a card number."""
        if pa.types.is_floating(self.columns[name].type):
            return False
        is_digit_string = pc.match_substring_regex(pc.unique(self.strings(name)), _DIGIT_STRING)
        return bool(pc.any(is_digit_string).as_py())

    def numbers(self, name: str) -> Array:
        """Return a column as floats, NaN where missing. Raise `InputError` if a cell is no finite number."""
        parsed = self.parse_numbers(name)
        self.require_finite(name, parsed)
        return parsed.values

    def parse_numbers(self, name: str) -> ParsedNumbers:
        """Read those of a column's cells that are numbers."""
        column = self.columns[name]
        values = as_floats(column) if stores_numbers(column) else self._parse_plain_numbers(name)
        if values is None:
            values, is_non_numeric = self._parse_formatted_numbers(name)
        else:
            is_non_numeric = np.zeros(len(column), bool)

        # A marker such as -999 may also be written -999.0, so it is compared as a number too.
        if self._numeric_markers:
            values = np.where(np.isin(values, self._numeric_markers), np.nan, values)
        return ParsedNumbers(values, is_non_numeric)

    def require_finite(self, name: str, parsed: ParsedNumbers, role: str = "column") -> None:
        """Raise an `InputError` that lists a parsed column's non-numeric and infinite cells, if it has any."""
        bad_rows = np.flatnonzero(parsed.is_non_numeric | np.isinf(parsed.values))
        if len(bad_rows) == 0:
            return
        first_row = bad_rows[0]
        bad_cells = pc.unique(self.strings(name).take(bad_rows)).to_pylist()
        first_cell, *other_cells = [cell[:QUOTED_CHARACTERS] for cell in bad_cells]

        found = repr(first_cell) if parsed.is_non_numeric[first_row] else f"the infinite value {first_cell!r}"
        remedy = "correct the cell"
        if other_cells:
            found += f", and other rows hold {quote_some(other_cells, _MAX_LISTED_CELLS)}"
            remedy = "correct them"
        listed_cells = [first_cell, *other_cells[:_MAX_LISTED_CELLS]]
        options = " ".join(f"--missing={cell!r}" for cell in listed_cells)
        raise InputError(
            f"{role} {name!r} must hold numbers, but data row {self.row_numbers[first_row]} holds {found}; "
            f"{remedy}, or give {options}"
        )

    def spelling(self, number_columns: Iterable[str]) -> Spelling:
        """Return how the file writes its cells. The given columns must have been read as numbers already."""
        marks = {}
        for name in number_columns:
            mark = self._decimal_marks.get(name) or self.settings.decimal
            if mark:
                marks[name] = mark
        return Spelling(tuple(self.settings.missing), marks, from_file=True)

    def _parse_plain_numbers(self, name: str) -> Array | None:
        """Read the usual column of numbers such as ``-1.5`` in one fast call. Return None for any other column."""
        strings = self.strings(name)
        try:
            values = as_floats(strings)
        except pa.ArrowInvalid:
            return None
        has_points = may_contain(strings, ".") and pc.any(pc.match_substring(strings, ".")).as_py()
        if not has_points:
            return values

        # In a file with decimal commas, 1.234 is over a thousand.
        points_may_group_digits = pc.all(_fit_decimal_mark(strings, ","), min_count=0).as_py()
        if points_may_group_digits and self._fallback_decimal_mark(name) == ",":
            return None
        self._decimal_marks[name] = "."
        return values

    def _parse_formatted_numbers(self, name: str) -> ParsedNumbers:
        """Read numbers with decimal commas, thousands separators or units. Each distinct cell is parsed once."""
        codes, cells = _dictionary_encode(self.strings(name))
        numbers, mark = read_numbers(cells, name, partial(self._fallback_decimal_mark, name))
        self._decimal_marks[name] = mark
        is_non_numeric = np.isnan(numbers) & ~says_missing(cells)
        return ParsedNumbers(decode(codes, numbers, missing=np.nan), decode(codes, is_non_numeric, missing=False))

    def _fallback_decimal_mark(self, name: str) -> str | None:
        """Return the decimal mark for a column whose own cells fit both, or None if nothing settles it."""
        return self.settings.decimal or self._table_decimal_mark or self._training_spelling.decimal_mark(name)

    @cached_property
    def _table_decimal_mark(self) -> str | None:
        """The decimal mark on which all unambiguous columns agree, or None."""
        marks = set()
        for name, column in self.columns.items():
            if stores_strings(column):
                marks.add(_evident_decimal_mark(self.strings(name)))
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None


def decode(codes: Array, values: Array, missing: Any) -> Array:
    """Return ``values[code]`` for each code, and ``missing`` for `MISSING_CODE`."""
    # As an index, `MISSING_CODE` selects the last element.
    return np.append(values, missing)[codes]


def _dictionary_encode(strings: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Return each row's position among the distinct strings or `MISSING_CODE`, and those strings."""
    encoded = strings.cast(pa.large_string()).combine_chunks().dictionary_encode()
    codes = encoded.indices.fill_null(MISSING_CODE).to_numpy()
    return codes, encoded.dictionary


def _fit_decimal_mark(strings: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Return whether each of a column's first cells is a number with this decimal mark."""
    return pc.match_substring_regex(strings[:_SAMPLE_CELLS], NUMBER_PATTERNS[mark])


def _evident_decimal_mark(strings: pa.ChunkedArray) -> str | None:
    """Return the mark that makes more of a column's cells numbers than the other does, if it makes most of them so."""
    # The mean of a column without any cell is null.
    point_share = pc.mean(_fit_decimal_mark(strings, ".")).as_py() or 0
    comma_share = pc.mean(_fit_decimal_mark(strings, ",")).as_py() or 0
    if point_share == comma_share or max(point_share, comma_share) <= _MIN_SHARE_OF_NUMBERS:
        return None
    return "." if point_share > comma_share else ","
