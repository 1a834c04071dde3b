"""Finding the data sets that a folder or a pattern stands for."""

import glob
import re
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from rulelens.data.readers.file_access import extension, visible_files
from rulelens.data.readers.format_list import FORMAT_OF_EXTENSION
from rulelens.data.readers.parquet import parquet_files
from rulelens.errors import InputError, quote_some, warn

# A file that is named is read whatever its ending. Among other files, only these endings show that it is a table.
_TABLE_EXTENSIONS = {".csv", ".tsv", ".tab", ".data", *FORMAT_OF_EXTENSION}
# Excel keeps a file of this prefix beside each workbook that is open.
_LOCK_FILE_PREFIX = "~$"
_WILDCARD = re.compile(r"[*?[]")
# How Spark, Dask and Hive name the pieces of one table: part-00000.parquet, or year=2024/0.parquet.
_PIECE_OF_A_TABLE = re.compile(r"(^|/)part[-._]?\d|=.*/")


def find_data_sets(path: Path, has_target: bool) -> list[Path]:
    """Return the data sets at a path, and warn of the files that are passed over.

    Parameters
    ----------
    path : Path
        A file, a folder, or a pattern with ``*``, ``**``, ``?`` or ``[...]``. A path that exists is no pattern.
    has_target : bool
        Whether a target column is named. That speaks for tables, since a folder of texts needs none.

    Returns
    -------
    list of Path
        Files, and folders that are one data set: of texts, or of the Parquet files of one table.
    """
    if path.is_dir():
        return _in_folder(path, has_target)
    if path.exists() or not _WILDCARD.search(str(path)):
        return [path]
    return _matching(path)


def _in_folder(folder: Path, has_target: bool) -> list[Path]:
    files = visible_files(folder)
    tables = list(filter(_is_table, files))
    if not tables or _is_one_parquet_table(folder, tables) or _holds_texts(files, tables, has_target):
        return [folder]
    # Beside tables, a subfolder is more often raw material or output than a further data set.
    chosen = _at_top(tables) or tables
    used_names = {table.parts[0] for table in chosen}
    _warn_of_skipped(folder, sorted({file.parts[0] for file in files} - used_names))
    return [folder / table for table in chosen]


def _matching(pattern: Path) -> list[Path]:
    # The part of the path that exists is taken as it is, even with brackets in a folder's name.
    root = next(parent for parent in pattern.parents if parent.is_dir())
    matches = sorted(glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True))  # noqa: PTH207
    if not matches:
        raise InputError(f"the file {pattern} does not exist, and no file matches it as a pattern")
    tables = [match for match in matches if _is_table(Path(match))]
    if not tables:  # Then the pattern itself chooses, as *.txt and corpora/* do.
        return [root / match for match in matches]
    _warn_of_skipped(root, sorted(set(matches) - set(tables)))
    return [root / table for table in tables]


def _is_table(file: Path) -> bool:
    return extension(file) in _TABLE_EXTENSIONS and not file.name.startswith(_LOCK_FILE_PREFIX)


def _at_top(files: list[Path]) -> list[Path]:
    return [file for file in files if len(file.parts) == 1]


def _holds_texts(files: list[Path], tables: list[Path], has_target: bool) -> bool:
    """Say whether a folder with some tables is a folder of texts, which often has an index as a CSV file."""
    others = sorted(set(files) - set(tables))
    if len(others) <= len(tables):
        return False
    if not has_target:
        return True
    has_class_folders = _at_top(others) != others
    return has_class_folders and len(_at_top(tables)) < 2


def _is_one_parquet_table(folder: Path, tables: list[Path]) -> bool:
    """Say whether a folder's Parquet files are named like the pieces of a table, or prevail and share their columns."""
    pieces = parquet_files(folder)
    if any(_PIECE_OF_A_TABLE.search(piece.as_posix()) for piece in pieces):
        return True
    if 2 * len(pieces) <= len(tables):
        return False

    from pyarrow import parquet

    column_sets = set()
    for piece in pieces:
        with suppress(pa.ArrowException, OSError):  # The job that reads a damaged file reports it.
            column_sets.add(frozenset(parquet.read_schema(folder / piece).names))
    return len(column_sets) < 2


def _warn_of_skipped(folder: Path, names: list[str]) -> None:
    if names:
        warn(f"only the tables in {folder} are read, and not {quote_some(names)}; name those with --data to add them")
