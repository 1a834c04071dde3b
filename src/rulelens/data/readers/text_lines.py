"""Reading a plain text file that has a document on each line."""

from pathlib import Path

import pyarrow as pa

from rulelens.data.readers.delimited import names_column
from rulelens.data.readers.file_access import SAMPLE_BYTES, extension, open_text, unpacked_size
from rulelens.data.readers.limits import check_memory, check_table_size

LINE_COLUMN = "line"

# The memory that the texts take, estimated as a multiple of the file's size.
_MEMORY_PER_FILE_BYTE = 4


def has_document_on_each_line(path: Path, encoding: str, column: str) -> bool:
    """Return whether a file is plain text, and not a table that has ``column`` in its header or tabs in every row."""
    if extension(path) != ".txt" or path.is_dir():
        return False
    with open_text(path, encoding) as file:
        first_lines = [line.strip() for line in file.readlines(SAMPLE_BYTES) if line.strip()]
    # A file without any line counts as a table too, whose reader says that it is empty.
    has_tabs_throughout = all("\t" in line for line in first_lines)
    return not has_tabs_throughout and not names_column(first_lines[0], column)


def read_text_lines(path: Path, encoding: str, column: str) -> pa.Table:
    """Return each line that is not empty in ``column``, beside its number."""
    check_memory(_MEMORY_PER_FILE_BYTE * unpacked_size(path))
    with open_text(path, encoding) as file:
        documents = {number: line.strip() for number, line in enumerate(file, start=1) if line.strip()}
    check_table_size(len(documents), 1)
    return pa.table({LINE_COLUMN: list(documents), column: pa.array(documents.values(), pa.large_string())})
