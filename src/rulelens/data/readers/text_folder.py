"""Reading a folder of texts that has a subfolder for each class."""

from pathlib import Path

import pyarrow as pa

from rulelens.data.readers.arrow_columns import table_from_lists
from rulelens.data.readers.file_access import open_text, reporting_read_errors
from rulelens.data.readers.limits import check_table_size

FILE_COLUMN = "file"
TEXT_COLUMN = "text"
LABEL_COLUMN = "label"

# Windows hides these by an attribute, and not by a leading dot.
_WINDOWS_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
# The memory that the texts take, estimated as a multiple of their files' size.
_MEMORY_PER_FILE_BYTE = 4


def read_text_folder(folder: Path, encoding: str) -> pa.Table:
    """Return a row for each file: its path within the folder, its text, and its subfolder as the label.

    A file that is in no subfolder has no label.
    """
    files = _visible_files(folder)
    total_bytes = sum((folder / file).stat().st_size for file in files)
    check_table_size(len(files), 1, reader_bytes=_MEMORY_PER_FILE_BYTE * total_bytes)

    paths = [file.as_posix() for file in files]
    texts = [_read_text(folder / file, encoding) for file in files]
    labels = [file.parts[0] if len(file.parts) > 1 else None for file in files]
    return table_from_lists([FILE_COLUMN, TEXT_COLUMN, LABEL_COLUMN], [paths, texts, labels])


def _visible_files(folder: Path) -> list[Path]:
    """Return the files at any depth that are not hidden, sorted and relative to the folder."""
    files = []
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in relative.parts)
        is_system_file = path.name.lower() in _WINDOWS_SYSTEM_FILES
        if path.is_file() and not is_hidden and not is_system_file:
            files.append(relative)
    return sorted(files)


def _read_text(path: Path, encoding: str) -> str:
    with reporting_read_errors(path), open_text(path, encoding) as file:
        return file.read()
