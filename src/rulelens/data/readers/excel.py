"""Reading one sheet of an Excel workbook."""

import zipfile
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.arrow_columns import table_from_lists
from rulelens.data.readers.header import FileHeader, TextRows, find_header, rows_to_search
from rulelens.data.readers.limits import check_memory, check_table_size
from rulelens.errors import InputError, quote_some
from rulelens.schema import check_size
from rulelens.schema.matching import folded

# The memory that reading takes, estimated as a multiple of the workbook's unzipped size.
_MEMORY_PER_FILE_BYTE = 3
# A row with this many filled cells belongs to a table, where one with fewer may be a title or a note.
_CELLS_IN_A_TABLE_ROW = 2
_MAX_LISTED_SHEETS = 20
# A small file can place its cells far apart, so the table's size is checked after each run of this many rows.
_ROWS_BETWEEN_CHECKS = 2000


def read_excel(path: Path, settings: FileSettings, expected_names: Collection[str]) -> pa.Table:
    """Return the rows below the header of the sheet that the settings name, or else of the likeliest one."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        unzipped_bytes = sum(member.file_size for member in archive.infolist())
    check_memory(_MEMORY_PER_FILE_BYTE * unzipped_bytes)

    with path.open("rb") as file:
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        first_rows = {}
        for sheet in workbook:
            sheet.reset_dimensions()  # Some writers store a wrong size, which would cut the table short.
            first_rows[sheet.title] = _first_rows(sheet, rows_to_search(settings.header_row))
        title = _choose_sheet(first_rows, settings.sheet, expected_names)
        header = find_header(first_rows[title], settings.header_row, expected_names)
        data_rows = _filled_rows(workbook[title], header)

    unnamed_count = max(map(len, data_rows), default=0) - len(header.names)
    names = header.names + [""] * unnamed_count
    columns = (_column(data_rows, position) for position in range(len(names)))
    return table_from_lists(names, columns)


def _first_rows(sheet: Any, count: int) -> TextRows:
    rows = []
    for row in islice(sheet.values, count):
        rows.append(["" if cell is None else str(cell) for cell in row])
    return rows


def _filled_rows(sheet: Any, header: FileHeader) -> list[Sequence[Any]]:
    """Return the rows below the header that have cells, and stop as soon as they are beyond the limits."""
    rows = islice(sheet.values, header.data_start, None)
    filled_rows: list[Sequence[Any]] = []
    row_count = 0
    width = len(header.names)
    while batch := list(islice(rows, _ROWS_BETWEEN_CHECKS)):
        row_count += len(batch)
        check_size(row_count, width, values=0)
        if any(batch):
            filled_rows += filter(None, batch)
            width = max(width, *map(len, batch))
            check_table_size(len(filled_rows), width)
    return filled_rows


def _column(rows: Sequence[Sequence[Any]], position: int) -> list[Any]:
    """Return a column's cells. A sheet's rows end at their last filled cell, so some are too short."""
    return [row[position] if position < len(row) else None for row in rows]


def _choose_sheet(first_rows: dict[str, TextRows], given: str | None, expected_names: Collection[str]) -> str:
    """Return the title of the sheet to read, and refuse to choose among equally likely ones."""
    candidates = [given] if given else _likeliest_sheets(first_rows, expected_names)
    if len(candidates) != 1 or candidates[0] not in first_rows:
        raise InputError(f"choose one of the sheets {quote_some(first_rows, _MAX_LISTED_SHEETS)} with --sheet")
    return candidates[0]


def _likeliest_sheets(first_rows: dict[str, TextRows], expected_names: Collection[str]) -> list[str]:
    """Return the sheets that name an expected column, or else those that hold a table, or else any that are filled."""
    expected = set(map(folded, expected_names))

    def rate_row(row: Sequence[str]) -> tuple[bool, int]:
        has_expected_name = not expected.isdisjoint(map(folded, row))
        filled_cells = sum(1 for cell in row if cell)
        return has_expected_name, min(filled_cells, _CELLS_IN_A_TABLE_ROW)

    ratings = {title: max(map(rate_row, rows), default=()) for title, rows in first_rows.items()}
    best = max(ratings.values(), default=())
    return [title for title, rating in ratings.items() if rating == best]
