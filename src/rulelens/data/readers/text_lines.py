"""Reading a plain text file that has a document on each line."""

from pathlib import Path

import pyarrow as pa

from rulelens.data.readers.delimited import names_column
from rulelens.data.readers.file_access import extension, open_text
from rulelens.data.readers.text_size import check_text_size, read_first_lines

LINE_COLUMN = "line"

# The memory that the texts take, estimated as a multiple of the file's size.
_MEMORY_PER_FILE_BYTE = 4


def has_document_on_each_line(path: Path, encoding: str, column: str) -> bool:
    """Return whether a file is plain text, and not a table that has ``column`` in its header or tabs in every row."""
    if extension(path) != ".txt" or path.is_dir():
        return False
    first_lines = [line.strip() for line in read_first_lines(path, encoding) if line.strip()]
    # A file without any line counts as a table too, whose reader says that it is empty.
    has_tabs_throughout = all("\t" in line for line in first_lines)
    return not has_tabs_throughout and not names_column(first_lines[0], column)


def read_text_lines(path: Path, encoding: str, column: str) -> pa.Table:
    """Return each line that is not empty in ``column``, beside its number."""
    check_text_size(path, encoding, _MEMORY_PER_FILE_BYTE)
    with open_text(path, encoding) as file:
        documents = {number: line.strip() for number, line in enumerate(file, start=1) if line.strip()}
    return pa.table({LINE_COLUMN: list(documents), column: pa.array(documents.values(), pa.large_string())})
