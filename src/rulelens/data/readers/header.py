"""Find the header among a file's first rows, and match column names."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from rulelens.errors import InputError, quote_some
from rulelens.schema.matching import folded, match_columns

HEAD_ROWS = 50


def find_column(name: str, columns: Collection[str], role: str) -> str:
    """Return the column that a name means, in any letter case. ``role`` says who asks for it."""
    found = match_columns([name], columns)
    if not found:
        raise no_column(name, columns, role)
    return found[name]


def no_column(name: str, columns: Collection[str], role: str) -> InputError:
    """Return the error for a column that a file lacks."""
    return InputError(
        f"there is no column {name!r} ({role}); the columns are {quote_some(columns, 20)}. "
        "If that is not the header, give --header-row or --separator"
    )


def find_header(rows: Sequence[Sequence[str]], given: int | None, expected: Collection[str]) -> tuple[int, list[str]]:
    """Return how many rows lie above the data, and the column names; an unnamed column has an empty one.

    The header is the first row that is mostly filled, or better one that also holds an ``expected`` name.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError("the file is empty")
    if given == 0:
        return 0, [f"x{index}" for index in range(max(map(len, rows)))]
    if given is not None and not 0 < given <= len(rows):
        raise InputError(f"--header-row is {given}, but the file has {len(rows)} rows")
    wanted, half = set(map(folded, expected)), max(filled) / 2
    full = [index for index, count in enumerate(filled) if count > half]
    hits = [
        len(wanted.intersection(map(folded, row))) if count >= half else 0
        for row, count in zip(rows, filled, strict=True)
    ]
    position = given - 1 if given else hits.index(max(hits)) if any(hits) else full[0]
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in rows[position]]
    numbers = [name for name in names if name.lstrip("-").replace(".", "", 1).replace(",", "", 1).isdecimal()]
    counts_up = numbers == [str(index) for index in range(len(numbers))]
    if given is None and not any(hits) and len(numbers) > half and not counts_up:
        raise InputError(
            f"row {position + 1} holds numbers ({quote_some(numbers, 3)}) where the column names should be; "
            "give --header-row 0 if the file has no header, or the header's row number"
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"more than one column is named {quote_some(repeated)} in row {position + 1}; see --header-row"
        )
    return position + 1, names
