"""Read CSV and TSV files, plain or gzipped, as columns of strings."""

import codecs
import csv
import gzip
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.csv

from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.header import HEAD_ROWS, find_header
from rulelens.data.readers.limits import check_room
from rulelens.errors import InputError, counted, quote_some
from rulelens.schema.matching import folded

_SEPARATORS = "\t;,|"  # Of those that fit equally well, a comma is the likeliest to be a decimal mark.
_SAMPLE_BYTES = 2**22


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open a file that may be gzipped, past its byte-order mark."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    with opener(path, "rt", encoding="utf-8-sig" if is_utf8 else encoding, newline="") as file:
        yield file


def unpacked_size(path: Path) -> float:
    """Return the bytes in a file, estimated from its start if it is gzipped."""
    size = path.stat().st_size
    if path.suffix.lower() != ".gz" or not size:
        return size
    with path.open("rb") as packed, gzip.open(packed) as file:
        return size * len(file.read(_SAMPLE_BYTES)) / packed.tell()


def read_delimited(path: Path, settings: FileSettings, expected: Collection[str]) -> pa.Table:
    """Return the rows below the header."""
    csv.field_size_limit(2**31 - 1)
    if len(settings.quote) > 1 or len(settings.separator or ",") > 1:
        raise InputError("--separator and --quote each take one character")
    with open_text(path, settings.encoding) as file:
        lines = file.readlines(_SAMPLE_BYTES)
        lines += islice(file, 1)
    dialect: dict[str, Any] = {"quotechar": settings.quote} if settings.quote else {"quoting": csv.QUOTE_NONE}
    head_size = HEAD_ROWS + max(settings.header_row or 0, 0)
    heads = {
        separator: list(islice(csv.reader(lines, delimiter=separator, **dialect), head_size))
        for separator in settings.separator or _SEPARATORS
    }
    wanted = set(map(folded, expected))
    separator = max(heads, key=lambda separator: _regularity(heads[separator], wanted))
    dialect["delimiter"] = separator
    skipped, names = find_header(heads[separator], settings.header_row, expected)

    # Rows may end in a separator that the header lacks.
    padded = [row for row in heads[separator][skipped:] if len(row) == len(names) + 1 and not row[-1].strip()]
    names += [""] * (2 * len(padded) > len(heads[separator]) - skipped)

    reader = csv.reader(lines, **dialect)
    sum(1 for _ in islice(reader, skipped))
    above, size = reader.line_num, unpacked_size(path)
    rows = sum(map(bool, reader)) * max(size / len("".join(lines).encode(settings.encoding)), 1)
    try:
        check_room(rows, len(names), rows * len(names), 2 * size + 4 * rows * len(names))
    except InputError as error:
        raise InputError(f"going by its first rows, {error}") from None

    if not rows:
        raise InputError("the file has a header, but no rows below it")

    batches, held = [], 0
    try:
        for batch in _batches(path, settings, separator, above, len(names), max(map(len, lines))):
            batches.append(batch)
            held += batch.nbytes
            check_room(0, 0, 0, held)  # The start of a gzipped file can understate the rest.
    except pa.ArrowInvalid:
        _check_rows(path, settings.encoding, dialect, above, len(names))
        raise
    table = pa.Table.from_batches(batches)
    # Arrow lets a stray quote swallow the rows below it, which shows as a cell of several lines.
    if any(map(_spans_lines, table.columns)):
        _check_rows(path, settings.encoding, dialect, above, len(names))
    return table.rename_columns(names)


def _regularity(rows: list[list[str]], wanted: set[str]) -> tuple[bool, bool, int, int]:
    """Rate a separator by whether it brings out a wanted name, then by the rows that it cuts equally."""
    width, count = max(Counter(len(row) for row in rows if row).items(), key=lambda item: item[::-1], default=(0, 0))
    named = any(len(row) >= min(width, 2) and not wanted.isdisjoint(map(folded, row)) for row in rows)
    return named, width > 1, count, width


def _batches(path: Path, settings: FileSettings, separator: str, above: int, width: int, longest: int) -> Any:
    names = [str(index) for index in range(width)]
    return pyarrow.csv.open_csv(
        pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None),
        pyarrow.csv.ReadOptions(
            block_size=min(2**24 + 64 * longest, 2**30), skip_rows=above, column_names=names, encoding=settings.encoding
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char=settings.quote or False,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.replace(separator, "").strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _spans_lines(column: pa.ChunkedArray) -> bool:
    characters = (chunk.buffers()[2] for chunk in column.chunks)
    return any(b"\n" in (text := buffer.to_pybytes()) or b"\r" in text for buffer in characters if buffer)


def _check_rows(path: Path, encoding: str, dialect: dict[str, Any], above: int, width: int) -> None:
    """Name the first line that is malformed, which Arrow cannot."""
    with open_text(path, encoding) as file:
        reader, line = csv.reader(islice(file, above, None), strict=True, **dialect), above + 1
        try:
            for row in reader:
                if len(row) != width and "".join(row).strip():
                    raise InputError(
                        f"line {line} has {counted(len(row), 'cell')} ({quote_some(cell[:20] for cell in row)}), "
                        f"but the header has {width}; mend the line, or check --header-row and --separator "
                        f"(now {dialect['delimiter']!r})"
                    )
                line = above + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"line {line} opens a quote that does not close at the end of its cell; "
                "mend the line, or give --quote '' if quotes are ordinary characters in this file"
            ) from None
