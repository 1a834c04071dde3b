"""Measuring a text file before it is parsed, in a fixed amount of memory.

Neither the size nor the start of a gzipped file says how much it holds, so all of it is read, up to the first limit.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from rulelens.data.readers.file_access import open_text
from rulelens.data.readers.limits import MAX_LINE_BYTES, check_line_length, check_memory, check_table_size
from rulelens.errors import InputError
from rulelens.schema import check_size

# Far fewer than a line may have, so that only a line that spans chunks can be too long.
_CHUNK_CHARACTERS = 2**20
# A file's start is this many characters, filled up to whole lines.
_START_CHARACTERS = 4 * 2**20


class TextSize(NamedTuple):
    """The bytes that a text takes in UTF-8: all of it, and the longest of its lines that span chunks."""

    total: int
    longest_line: int


def checked_lines(file: TextIO) -> Iterator[str]:
    """Yield a file's lines, and refuse one that is too long without reading all of it."""
    while line := file.readline(MAX_LINE_BYTES + 1):
        check_line_length(len(line))
        yield line


def read_first_lines(path: Path, encoding: str) -> list[str]:
    """Return the lines of a file's start. A header alone may fill that, so the next line is included."""
    lines = []
    character_count = 0
    with open_text(path, encoding) as file:
        for line in checked_lines(file):
            lines.append(line)
            if character_count > _START_CHARACTERS:
                break
            character_count += len(line)
    return lines


def check_text_size(
    path: Path, encoding: str, memory_per_byte: int, columns: int = 1, header_lines: int = 0, quote: str = ""
) -> TextSize:
    """Return a file's size, or raise `InputError` as soon as it is beyond the limits or the free memory.

    Parameters
    ----------
    path : Path
        The file, which may be gzipped.
    encoding : str
        Its encoding.
    memory_per_byte : int
        The memory that its reader needs, as a multiple of the size of the text.
    columns : int
        The number of values that each row has at least.
    header_lines : int
        The number of lines above the rows.
    quote : str
        The character around cells, if there is one. A line break within a cell ends no row.
    """
    check_memory(memory_per_byte * path.stat().st_size)
    byte_count = 0
    row_count = -header_lines
    empty_row_count = 0
    open_line = 0
    longest_line = 0
    is_in_quotes = False
    with open_text(path, encoding, newline=None) as file:
        while chunk := file.read(_CHUNK_CHARACTERS).encode():
            byte_count += len(chunk)
            first_break = chunk.find(b"\n")
            open_line += len(chunk) if first_break < 0 else first_break
            check_line_length(open_line)
            longest_line = max(longest_line, open_line)
            if first_break >= 0:
                open_line = len(chunk) - 1 - chunk.rfind(b"\n")

            codes = np.frombuffer(chunk, np.uint8)
            ends_row = codes == ord("\n")
            if quote and (is_in_quotes or quote.encode() in chunk):
                is_quoted = np.logical_xor.accumulate(codes == ord(quote)) ^ is_in_quotes
                is_in_quotes = bool(is_quoted[-1])
                ends_row &= ~is_quoted
            row_count += int(np.count_nonzero(ends_row))
            empty_row_count += int(np.count_nonzero(ends_row[1:] & ends_row[:-1]))

            try:
                # Empty rows take no memory, but they do take time.
                check_size(row_count, columns, values=0)
                check_table_size(row_count - empty_row_count, columns, reader_bytes=memory_per_byte * byte_count)
            except InputError as error:
                raise InputError(f"in the part that was read, {error}") from None
    return TextSize(byte_count, longest_line)
