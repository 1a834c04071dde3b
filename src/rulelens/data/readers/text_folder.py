"""Reading a folder of texts that has a subfolder for each class."""

from pathlib import Path

import pyarrow as pa

from rulelens.data.readers.arrow_columns import table_from_lists
from rulelens.data.readers.file_access import is_gzipped, open_text, reporting_read_errors, visible_files
from rulelens.data.readers.limits import check_table_size
from rulelens.data.readers.text_size import check_text_size

FILE_COLUMN = "file"
TEXT_COLUMN = "text"
LABEL_COLUMN = "label"

# The memory that the texts take, estimated as a multiple of their files' size.
_MEMORY_PER_FILE_BYTE = 4


def read_text_folder(folder: Path, encoding: str) -> pa.Table:
    """Return a row for each file: its path within the folder, its text, and its subfolder as the label.

    A file that is in no subfolder has no label.
    """
    files = visible_files(folder)
    total_bytes = sum(_unpacked_size(folder / file, encoding) for file in files)
    check_table_size(len(files), 1, reader_bytes=_MEMORY_PER_FILE_BYTE * total_bytes)

    paths = [file.as_posix() for file in files]
    texts = [_read_text(folder / file, encoding) for file in files]
    labels = [file.parts[0] if len(file.parts) > 1 else None for file in files]
    return table_from_lists([FILE_COLUMN, TEXT_COLUMN, LABEL_COLUMN], [paths, texts, labels])


def _unpacked_size(path: Path, encoding: str) -> int:
    if not is_gzipped(path):
        return path.stat().st_size
    with reporting_read_errors(path):
        return check_text_size(path, encoding, _MEMORY_PER_FILE_BYTE).total


def _read_text(path: Path, encoding: str) -> str:
    with reporting_read_errors(path), open_text(path, encoding) as file:
        return file.read()
