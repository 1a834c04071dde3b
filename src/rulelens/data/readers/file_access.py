"""Opening data files that may be gzipped, and reporting why one cannot be read."""

import codecs
import csv
import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rulelens.errors import InputError

# Windows hides these by an attribute, and not by a leading dot.
_WINDOWS_SYSTEM_FILES = ("thumbs.db", "desktop.ini")

# What the libraries behind the readers raise for a damaged file.
_DAMAGED_FILE_ERRORS = (
    ValueError,
    LookupError,
    EOFError,
    OSError,
    OverflowError,
    SyntaxError,
    csv.Error,
    zlib.error,
    zipfile.BadZipFile,
)


def extension(path: Path) -> str:
    """Return the suffix that gives a file's format.

    Examples
    --------
    >>> extension(Path("loans.CSV.gz"))
    '.csv'
    """
    unpacked_name = path.name.lower().removesuffix(".gz")
    return Path(unpacked_name).suffix


def is_gzipped(path: Path) -> bool:
    """Return whether a file's name says that it is gzipped."""
    return path.suffix.lower() == ".gz"


def open_text(path: Path, encoding: str, newline: str | None = "") -> TextIO:
    """Open a text file that may be gzipped, and skip UTF-8's byte-order mark. ``newline`` is that of `open`."""
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    if is_gzipped(path):
        return gzip.open(path, "rt", encoding=encoding, newline=newline)
    return path.open(encoding=encoding, newline=newline)


def visible_files(folder: Path) -> list[Path]:
    """Return the files at any depth that are not hidden, sorted and relative to the folder."""
    files = []
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in relative.parts)
        is_system_file = path.name.lower() in _WINDOWS_SYSTEM_FILES
        if path.is_file() and not is_hidden and not is_system_file:
            files.append(relative)
    return sorted(files)


@contextmanager
def reporting_read_errors(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises into an `InputError` that names the file."""
    if not path.exists():
        raise InputError(f"the file {path} does not exist")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not {error.encoding} text; name its --encoding, such as cp1252, cp1250 or utf-16"
        ) from None
    except MemoryError:
        raise InputError(f"{path}: the data needs more memory than is free; use a sample of its rows") from None
    except _DAMAGED_FILE_ERRORS as error:
        raise InputError(f"cannot read {path}: {error}") from error
