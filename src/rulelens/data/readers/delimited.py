"""Reading CSV, TSV and columns aligned with spaces, plain or gzipped, as columns of strings.

Python's `csv` module reads the file's start, to find the separator and the header. Arrow, which is far faster, then
reads the data. If a line is malformed, `csv` reads the file again to give the line's number. Arrow cannot take a
run of spaces for one separator, so `csv` reads aligned columns throughout.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.arrow_columns import may_contain, table_from_rows
from rulelens.data.readers.file_access import is_gzipped, open_text
from rulelens.data.readers.header import FileHeader, TextRows, find_header, rows_to_search
from rulelens.data.readers.limits import MAX_LINE_BYTES, check_table_size
from rulelens.data.readers.text_size import check_text_size, read_first_lines
from rulelens.errors import InputError, counted, quote_some
from rulelens.schema.matching import folded, number_in
from rulelens.schema.tables import MAX_FEATURES

# Of separators that fit equally well, the first wins. The comma comes late, because it may be a decimal mark.
_SEPARATORS = ("\t", ";", ",", "|")
_SPACE = " "
_TO_PLAIN_SPACES = str.maketrans({"\t": _SPACE, "\N{NO-BREAK SPACE}": _SPACE})
# Texts have spaces too. They count as separators unasked only if this share of the first rows then has one width.
_MIN_SHARE_OF_ALIGNED_ROWS = 0.9

# The memory that reading takes, estimated as a multiple of the file's size.
_MEMORY_PER_FILE_BYTE = 2

# Arrow reads a file in blocks, and fails on a row that is longer than one. So blocks grow with the longest line.
_MIN_BLOCK_BYTES = 16 * 2**20
_MAX_BLOCK_BYTES = 2**30
_LONGEST_LINES_PER_BLOCK = 64

# How much of each cell of a bad line a message quotes.
_QUOTED_CHARACTERS = 20


@dataclass(frozen=True)
class _CsvDialect:
    """How a file writes its cells.

    Attributes
    ----------
    separator, quote : str
        The character between cells, and the one around them, which is empty if quotes are ordinary characters.
    is_aligned : bool
        Whether any run of spaces and tabs is one separator.
    """

    separator: str
    quote: str
    is_aligned: bool = False

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        """Return a `csv.reader` of some lines."""
        lines = map(self._refuse_too_wide, lines)
        if self.is_aligned:
            lines = (line.strip().translate(_TO_PLAIN_SPACES) + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.is_aligned,
            strict=strict,
        )

    def _refuse_too_wide(self, line: str) -> str:
        """Return a line, unless it has more cells than a table may have. Those would take long to split."""
        if len(line) <= MAX_FEATURES:
            return line
        quote = re.escape(self.quote)
        unquoted = re.sub(f"{quote}[^{quote}]*{quote}", "cell", line) if quote else line
        separator = None if self.is_aligned else self.separator
        if len(unquoted.split(separator, maxsplit=MAX_FEATURES)) > MAX_FEATURES:
            raise InputError(
                f"a line has too many cells if {self.separator!r} is the --separator; "
                f"rulelens takes at most {MAX_FEATURES:,} features"
            )
        return line


@dataclass(frozen=True)
class _CsvLayout:
    """What a file's start shows: its dialect, its column names, and the number of lines above its data."""

    dialect: _CsvDialect
    names: list[str]
    lines_above_data: int


class _SeparatorRating(NamedTuple):
    """How well a separator fits a file. Ratings compare field by field, and the greater is the better."""

    finds_expected_name: bool
    gives_several_columns: bool
    rows_of_usual_width: int
    usual_width: int


def read_delimited(path: Path, settings: FileSettings, expected_names: Collection[str]) -> pa.Table:
    """Return the rows below the header, with every cell as a string."""
    csv.field_size_limit(MAX_LINE_BYTES)  # A cell may hold a whole document.
    if len(settings.quote) > 1 or len(settings.separator or "") > 1:
        raise InputError("--separator and --quote each take one character")

    first_lines = read_first_lines(path, settings.encoding)
    layout = _find_layout(first_lines, settings, expected_names)
    if not any(layout.dialect.reader(first_lines[layout.lines_above_data :])):
        raise InputError("the file has a header, but no rows below it")
    size = check_text_size(
        path,
        settings.encoding,
        _MEMORY_PER_FILE_BYTE,
        columns=len(layout.names),
        header_lines=layout.lines_above_data,
        quote=settings.quote,
    )
    if layout.dialect.is_aligned:
        schema = pa.schema((name, pa.string()) for name in layout.names)
        return table_from_rows(_checked_rows(path, settings.encoding, layout), schema)

    room_for_row = max(_LONGEST_LINES_PER_BLOCK * max(map(len, first_lines)), size.longest_line)
    block_bytes = min(_MIN_BLOCK_BYTES + room_for_row, _MAX_BLOCK_BYTES)
    try:
        table = _read_with_arrow(path, settings.encoding, layout, block_bytes)
    except pa.ArrowInvalid:
        _refuse_malformed_line(path, settings.encoding, layout)
        raise
    # Arrow lets a stray quote take in the rows below it, which shows as a cell of several lines.
    if any(may_contain(column, "\n") or may_contain(column, "\r") for column in table.columns):
        _refuse_malformed_line(path, settings.encoding, layout)
    return table.rename_columns(layout.names)


def names_column(line: str, column: str) -> bool:
    """Return whether a line is a header that has this column, with any of the usual separators."""
    csv.field_size_limit(MAX_LINE_BYTES)
    for separator in _SEPARATORS:
        cells = next(_CsvDialect(separator, '"').reader([line]))
        if folded(column) in map(folded, cells):
            return True
    return False


def _find_layout(first_lines: list[str], settings: FileSettings, expected_names: Collection[str]) -> _CsvLayout:
    separators = [settings.separator] if settings.separator else _SEPARATORS
    plain_dialects = [_CsvDialect(separator, settings.quote) for separator in separators]
    aligned = _CsvDialect(_SPACE, settings.quote, is_aligned=True)
    expected = set(map(folded, expected_names))
    first_rows: dict[_CsvDialect, TextRows] = {}

    def rate(dialect: _CsvDialect) -> _SeparatorRating:
        first_rows[dialect] = list(islice(dialect.reader(first_lines), rows_to_search(settings.header_row)))
        return _rate_separator(first_rows[dialect], expected)

    ratings = {dialect: rate(dialect) for dialect in plain_dialects}
    best = max(plain_dialects, key=ratings.__getitem__)
    if settings.separator == _SPACE:
        # Single spaces fit better only where two of them enclose an empty cell.
        if rate(aligned).rows_of_usual_width >= ratings[best].rows_of_usual_width:
            best = aligned
    elif not settings.separator and not ratings[best].finds_expected_name:
        aligned_rating = rate(aligned)
        if _is_clearly_aligned(first_rows[aligned], aligned_rating, ratings[best]):
            best = aligned

    header = find_header(first_rows[best], settings.header_row, expected_names)
    names = header.names
    if _rows_end_in_extra_separator(first_rows[best], header):
        names = [*names, ""]
    return _CsvLayout(best, names, _count_lines(first_lines, best, header.data_start))


def _is_clearly_aligned(rows: TextRows, rating: _SeparatorRating, best_other: _SeparatorRating) -> bool:
    """Return whether spaces cut the rows into an even table, where no other separator finds an expected name."""
    filled_row_count = sum(1 for row in rows if row)
    is_even = rating.rows_of_usual_width >= _MIN_SHARE_OF_ALIGNED_ROWS * filled_row_count
    if not is_even or not rating.gives_several_columns:
        return False
    if rating.finds_expected_name:
        return True
    # One column of texts may be even too, but its header is narrower, or it has no numbers.
    has_one_width = rating.rows_of_usual_width == filled_row_count
    has_numbers = any(number_in(cell) is not None for row in rows for cell in row)
    return has_one_width and has_numbers and not best_other.gives_several_columns


def _rate_separator(rows: TextRows, expected: set[str]) -> _SeparatorRating:
    """Rate a separator, given the rows as it cuts them and the expected names in folded form."""
    rows_by_width = Counter(len(row) for row in rows if row)
    usual_width = max(rows_by_width, key=lambda width: (rows_by_width[width], width), default=0)
    gives_several_columns = usual_width > 1

    # In a table of several columns, a row of one cell is a title, and no header.
    possible_headers = [row for row in rows if len(row) > 1 or not gives_several_columns]
    finds_expected_name = any(expected.intersection(map(folded, row)) for row in possible_headers)
    return _SeparatorRating(finds_expected_name, gives_several_columns, rows_by_width[usual_width], usual_width)


def _rows_end_in_extra_separator(rows: TextRows, header: FileHeader) -> bool:
    """Return whether most rows of data end in a separator that the header lacks."""
    data_rows = rows[header.data_start :]
    longer_rows = [row for row in data_rows if len(row) == len(header.names) + 1 and not row[-1].strip()]
    return len(longer_rows) > len(data_rows) / 2


def _count_lines(lines: list[str], dialect: _CsvDialect, row_count: int) -> int:
    """Return how many lines the first rows take. A row takes several if a quoted cell holds a line break."""
    reader = dialect.reader(lines)
    for _ in range(row_count):
        next(reader)
    return int(reader.line_num)


def _read_with_arrow(path: Path, encoding: str, layout: _CsvLayout, block_bytes: int) -> pa.Table:
    """Return the data with its columns named by position, since the real names may be empty."""
    separator = layout.dialect.separator
    positions = [str(position) for position in range(len(layout.names))]

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        content = row.text.replace(separator, "").strip()
        return "error" if content else "skip"

    read_options = pyarrow.csv.ReadOptions(
        block_size=block_bytes,
        skip_rows=layout.lines_above_data,
        column_names=positions,
        encoding=encoding,
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=separator,
        quote_char=layout.dialect.quote or False,
        newlines_in_values=True,
        invalid_row_handler=skip_if_blank,
    )
    convert_options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string()))
    stream = pa.input_stream(path, compression="gzip" if is_gzipped(path) else None)

    batches = []
    row_count = 0
    for batch in pyarrow.csv.open_csv(stream, read_options, parse_options, convert_options):
        batches.append(batch)
        row_count += batch.num_rows
        # A quote in the middle of a cell, as in 5" disk, hides the rows below it from `check_text_size`.
        check_table_size(row_count, len(positions))
    return pa.Table.from_batches(batches)


def _refuse_malformed_line(path: Path, encoding: str, layout: _CsvLayout) -> None:
    """Raise `InputError` for the first line with an unclosed quote or the wrong number of cells, if there is one."""
    for _ in _checked_rows(path, encoding, layout):
        pass


def _checked_rows(path: Path, encoding: str, layout: _CsvLayout) -> Iterator[list[str]]:
    """Yield the cells of each row of data, up to the first malformed line, for which `InputError` is raised."""
    width = len(layout.names)
    first_line_number = layout.lines_above_data + 1
    line_number = first_line_number
    with open_text(path, encoding) as file:
        data_lines = islice(file, layout.lines_above_data, None)
        reader = layout.dialect.reader(data_lines, strict=True)
        try:
            for row in reader:
                if len(row) == width:
                    yield row
                elif "".join(row).strip():
                    raise _wrong_width_error(line_number, row, layout)
                line_number = first_line_number + reader.line_num
        except csv.Error:
            raise InputError(
                f"line {line_number} opens a quote that does not close at the end of its cell, which may have at "
                f"most {MAX_LINE_BYTES:,} characters; "
                "correct the line, or give --quote '' if quotes are ordinary characters in this file"
            ) from None


def _wrong_width_error(line_number: int, row: list[str], layout: _CsvLayout) -> InputError:
    cells = quote_some(cell[:_QUOTED_CHARACTERS] for cell in row)
    return InputError(
        f"line {line_number} has {counted(len(row), 'cell')} ({cells}), but the header has {len(layout.names)}; "
        f"correct the line, or check --header-row and --separator (now {layout.dialect.separator!r})"
    )
