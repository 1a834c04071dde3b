"""Finding the header among a file's first rows, which may start with a title or notes."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rulelens.errors import InputError, quote_some
from rulelens.schema.matching import folded

TextRows = Sequence[Sequence[str]]

# The value of ``header_row`` that says that a file has no header.
_NO_HEADER = 0
_SEARCHED_ROWS = 50
_MAX_LISTED_NUMBERS = 3


class FileHeader(NamedTuple):
    """The column names, of which an unnamed column's is empty, and the index of the first row of data."""

    names: list[str]
    data_start: int


def rows_to_search(header_row: int | None) -> int:
    """Return how many of a file's first rows to give to `find_header`."""
    if header_row is None:
        return _SEARCHED_ROWS
    return _SEARCHED_ROWS + max(header_row, 0)


def find_header(rows: TextRows, header_row: int | None, expected_names: Collection[str]) -> FileHeader:
    """Find a file's column names, and where its data starts.

    Parameters
    ----------
    rows : sequence of sequence of str
        The cells of the file's first rows.
    header_row : int or None
        The header's row counted from 1, or 0 if there is none. None searches for it: it is the row that holds most
        of the expected names, or else the first row that is mostly filled.
    expected_names : collection of str
        Names that the header should hold, in any letter case.

    Returns
    -------
    FileHeader
        Without a header, the columns are named ``x0``, ``x1`` and so on.

    Examples
    --------
    >>> find_header([["Staff report"], ["age", "job"], ["34", "clerk"]], None, [])
    FileHeader(names=['age', 'job'], data_start=2)
    """
    filled_counts = [_count_filled(row) for row in rows]
    if not any(filled_counts):
        raise InputError("the file is empty")

    if header_row is None:
        return _search_for_header(rows, filled_counts, expected_names)
    if header_row == _NO_HEADER:
        width = max(map(len, rows))
        return FileHeader([f"x{position}" for position in range(width)], data_start=0)
    if not 1 <= header_row <= len(rows):
        raise InputError(f"--header-row is {header_row}, but the file has {len(rows)} rows")
    return _header_at(rows, header_row - 1)


def _count_filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _search_for_header(rows: TextRows, filled_counts: list[int], expected_names: Collection[str]) -> FileHeader:
    half_width = max(filled_counts) / 2
    expected = set(map(folded, expected_names))

    match_counts = []
    for row, filled_count in zip(rows, filled_counts, strict=True):
        # A title may be the same word as a column's name, so a row that is mostly empty does not count.
        matches = expected.intersection(map(folded, row)) if filled_count >= half_width else set()
        match_counts.append(len(matches))
    if any(match_counts):
        return _header_at(rows, match_counts.index(max(match_counts)))

    index = next(index for index, count in enumerate(filled_counts) if count > half_width)
    _refuse_row_of_numbers(_names_in(rows[index]), index + 1, half_width)
    return _header_at(rows, index)


def _refuse_row_of_numbers(names: list[str], row_number: int, half_width: float) -> None:
    """Refuse to take a row that looks like data for the header."""
    numbers = [name for name in names if _looks_like_number(name)]
    # pandas writes 0, 1, 2, ... as the names of unnamed columns.
    are_positions = numbers == [str(position) for position in range(len(numbers))]
    if len(numbers) > half_width and not are_positions:
        raise InputError(
            f"row {row_number} holds numbers ({quote_some(numbers, _MAX_LISTED_NUMBERS)}) where the column names "
            "should be; give --header-row 0 if the file has no header, or the header's row number"
        )


def _looks_like_number(cell: str) -> bool:
    unsigned = cell.lstrip("-")
    digits = unsigned.replace(".", "", 1).replace(",", "", 1)
    return digits.isdecimal()


def _names_in(row: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", cell.strip()) for cell in row]


def _header_at(rows: TextRows, index: int) -> FileHeader:
    names = _names_in(rows[index])
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise InputError(
            f"more than one column is named {quote_some(repeated)} in row {index + 1}; "
            "rename them, or give --header-row if that is not the header"
        )
    return FileHeader(names, data_start=index + 1)
