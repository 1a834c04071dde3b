"""Reading numbers as people write them: with decimal commas, thousands separators, units and various minus signs.

The patterns are in the RE2 syntax that Arrow takes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.schema.matching import NOT_A_NUMBER

# What may separate thousands with either decimal mark: a space, two kinds of apostrophe and two no-break spaces.
_NEUTRAL_SEPARATORS = r" '’\x{a0}\x{202f}"
# A currency or percent sign with no letter before it.
_UNIT = r"^[^\pL]*(?P<unit>[\p{Sc}%])"
_UNSIGNED_NUMBER = r"^[\d.,]+$"
# Accounts write -0.5 as (0.5) or as 0.5-. The second form needs a fraction, because 2- may be a school grade.
_IN_PARENTHESES = r"^\( *(\d[^()]*?) *\)$"
_TRAILING_MINUS = r"^(\d.*[.,]\d+)-$"


def _thousands_separator(decimal_mark: str) -> str:
    """Return a pattern for one character that may separate thousands."""
    other_mark = "," if decimal_mark == "." else "."
    return f"[{other_mark}{_NEUTRAL_SEPARATORS}]"


def _number_pattern(decimal_mark: str) -> str:
    """Return a pattern for a whole cell that is a number with this decimal mark."""
    mark = "\\" + decimal_mark
    grouped_digits = r"[1-9]\d{0,2}(" + _thousands_separator(decimal_mark) + r"\d{3})+"
    with_whole_part = rf"(\d+|{grouped_digits})({mark}\d*)?"
    fraction_only = rf"{mark}\d+"
    exponent = r"[eE][+-]?\d+"
    return f"^[+-]?({with_whole_part}|{fraction_only})({exponent})?$"


NUMBER_PATTERNS = {".": _number_pattern("."), ",": _number_pattern(",")}


def read_numbers(cells: pa.Array, column: str, usual_mark: Callable[[], str | None]) -> tuple[Array, str | None]:
    """Read a column of text as numbers, with the decimal mark that fits more of its cells.

    Parameters
    ----------
    cells : pyarrow.Array
        The distinct cells of one column, without padding.
    column : str
        The column's name, for messages.
    usual_mark : callable
        Returns the mark to use if both fit equally well, or None if that is not known.

    Returns
    -------
    numbers : array
        NaN for a cell that is not a number.
    mark : str or None
        The decimal mark, or None if it makes no difference.

    Raises
    ------
    InputError
        If a cell such as ``1,500`` has two readings, and nothing says which is meant.

    Examples
    --------
    >>> numbers, mark = read_numbers(pa.array(["1 200,5 €", "−3 €"]), "price", lambda: None)
    >>> numbers.tolist(), mark
    ([1200.5, -3.0], ',')
    """
    cells = _without_unit(cells)
    cells = _with_plain_minus(cells)
    with_point = _read_with_mark(cells, ".")
    with_comma = _read_with_mark(cells, ",")

    point_failures = np.isnan(with_point).sum()
    comma_failures = np.isnan(with_comma).sum()
    if point_failures < comma_failures:
        return with_point, "."
    if comma_failures < point_failures:
        return with_comma, ","

    # Unlike !=, this leaves out the cells that are NaN.
    ambiguous = np.flatnonzero(np.abs(with_point - with_comma) > 0)
    if not len(ambiguous):
        return with_point, None
    mark = usual_mark()
    if mark == ",":
        return with_comma, ","
    first = ambiguous[0]
    cell = cells[first].as_py()
    if mark is None and "," in cell:
        raise InputError(
            f"column {column!r} holds {cell!r}, which may be {with_comma[first]:g} or "
            f"{with_point[first]:g}; give --decimal , for the first or --decimal . for the second"
        )
    return with_point, "."


def says_missing(cells: pa.Array) -> Array:
    """Return a mask of the cells that are words for a missing number, such as ``NA``."""
    words = pa.array(NOT_A_NUMBER, cells.type)
    is_word = pc.is_in(pc.ascii_lower(cells), words)
    return is_word.to_numpy(zero_copy_only=False)


def as_floats(column: Any) -> Array:
    """Return an Arrow column of numbers, or of numbers in plain notation, as float64."""
    if pa.types.is_decimal(column.type):
        # Arrow's direct cast can miss the nearest float, and so put a value on the wrong side of a threshold.
        column = column.cast(pa.large_string())
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _without_unit(cells: pa.Array) -> pa.Array:
    """Remove a currency or percent sign, if the cells hold only one kind."""
    matches = pc.extract_regex(cells, _UNIT).drop_null()
    units = pc.unique(matches.field("unit"))
    if len(units) != 1:
        return cells
    bare = pc.replace_substring(cells, units[0].as_py(), "")
    return pc.utf8_trim_whitespace(bare)


def _with_plain_minus(cells: pa.Array) -> pa.Array:
    """Rewrite the negative numbers of typeset text and of accounts with a leading hyphen."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    # In a column without any unsigned number, (3,4) is more likely a pair.
    has_unsigned_number = pc.any(pc.match_substring_regex(cells, _UNSIGNED_NUMBER)).as_py()
    if has_unsigned_number:
        cells = pc.replace_substring_regex(cells, _IN_PARENTHESES, r"-\1")
    return pc.replace_substring_regex(cells, _TRAILING_MINUS, r"-\1")


def _read_with_mark(cells: pa.Array, decimal_mark: str) -> Array:
    """Return the cells that are numbers with this decimal mark, and NaN for the others."""
    is_number = pc.match_substring_regex(cells, NUMBER_PATTERNS[decimal_mark])
    numbers = pc.if_else(is_number, cells, None)
    ungrouped = pc.replace_substring_regex(numbers, _thousands_separator(decimal_mark), "")
    return as_floats(pc.replace_substring(ungrouped, ",", "."))
