"""Numbers as people write them: with decimal commas, thousands separators, units and signs of all kinds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.schema.matching import NOT_A_NUMBER

_GAP = r" '’\x{a0}\x{202f}"
_UNIT = r"[\p{Sc}%]"
# For each decimal mark, the cells that are numbers with it.
NUMBER_PATTERNS = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{other}{_GAP}]\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d+)?$"
    for mark, other in (".,", ",.")
}


def read_numbers(cells: pa.Array, column: str, usual_mark: Callable[[], str | None]) -> tuple[Array, str | None]:
    """Read trimmed cells with the decimal mark that fits more of them.

    Parameters
    ----------
    cells : the distinct cells of one column
    column : the column's name, for messages
    usual_mark : gives the mark to use if both fit as well, or None if that is not known

    Returns
    -------
    numbers : NaN for a cell that is no number
    mark : the decimal mark, or None if it makes no difference
    """
    cells = _with_plain_minus(_without_unit(cells))
    with_point = _read(cells, ".")
    with_comma = _read(cells, ",")
    lead_of_point = np.isnan(with_comma).sum() - np.isnan(with_point).sum()
    if lead_of_point > 0:
        return with_point, "."
    if lead_of_point < 0:
        return with_comma, ","
    differing = np.flatnonzero(np.abs(with_point - with_comma) > 0)
    if not len(differing):
        return with_point, None
    first = differing[0]
    cell = cells[first].as_py()
    mark = usual_mark()
    if mark is None and "," in cell:
        raise InputError(
            f"column {column!r} holds {cell!r}, which may be {with_comma[first]:g} or "
            f"{with_point[first]:g}; give --decimal , for the first or --decimal . for the second"
        )
    return (with_comma, ",") if mark == "," else (with_point, ".")


def says_missing(cells: pa.Array) -> Array:
    """Return a mask of the cells that are words for a missing number, such as ``NA``."""
    words = pa.array(NOT_A_NUMBER, cells.type)
    return pc.is_in(pc.ascii_lower(cells), words).to_numpy(zero_copy_only=False)


def as_floats(column: Any) -> Array:
    """Return an Arrow column of numbers, or of plainly written ones, as float64."""
    if pa.types.is_decimal(column.type):  # Arrow's direct cast can miss the nearest float, and so cross a threshold.
        column = column.cast(pa.large_string())
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _without_unit(cells: pa.Array) -> pa.Array:
    """Remove a currency or percent sign, if the cells hold only one kind."""
    signs = pc.extract_regex(cells, rf"^[^\pL]*(?P<unit>{_UNIT})").drop_null().field(0)
    units = pc.unique(signs)
    if len(units) != 1:
        return cells
    return pc.utf8_trim_whitespace(pc.replace_substring(cells, units[0].as_py(), ""))


def _with_plain_minus(cells: pa.Array) -> pa.Array:
    """Give a plain minus to the negative numbers of typeset text and of accounts: (0.5) and 0.5-."""
    cells = pc.replace_substring(cells, "−", "-")
    if pc.any(pc.match_substring_regex(cells, r"^[\d.,]+$")).as_py():  # With no bare number beside it, (3,4) is a pair.
        cells = pc.replace_substring_regex(cells, r"^\( *(\d[^()]*?) *\)$", r"-\1")
    return pc.replace_substring_regex(cells, r"^(\d.*[.,]\d+)-$", r"-\1")  # A whole 2- may be a grade.


def _read(cells: pa.Array, mark: str) -> Array:
    """Return the cells that are numbers with this decimal mark, and NaN for the others."""
    thousands_mark = "," if mark == "." else "."
    numbers = pc.if_else(pc.match_substring_regex(cells, NUMBER_PATTERNS[mark]), cells, None)
    ungrouped = pc.replace_substring_regex(numbers, f"[{thousands_mark}{_GAP}]", "")
    return as_floats(pc.replace_substring(ungrouped, ",", "."))
