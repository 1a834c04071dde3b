"""Reading a file of any supported format into a table whose cells are still as the file wrote them."""

from collections.abc import Collection
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.arff_file import read_arff
from rulelens.data.readers.arrow_columns import character_buffers, stores_strings, with_nulls
from rulelens.data.readers.delimited import read_delimited
from rulelens.data.readers.excel import read_excel
from rulelens.data.readers.file_access import extension, reporting_read_errors
from rulelens.data.readers.format_list import FORMAT_NAMES, FORMAT_OF_EXTENSION, UNSUPPORTED_EXTENSIONS, FileFormat
from rulelens.data.readers.json_lines import read_json_lines
from rulelens.data.readers.parquet import parquet_files, read_parquet, read_parquet_folder
from rulelens.data.readers.text_folder import read_text_folder
from rulelens.errors import InputError


def format_of(path: Path) -> FileFormat:
    """Return the format of a file by its extension, and of a folder by the files in it."""
    if path.is_dir():
        return FileFormat.PARQUET_FOLDER if parquet_files(path) else FileFormat.TEXT_FOLDER
    return FORMAT_OF_EXTENSION.get(extension(path), FileFormat.DELIMITED)


def read_table(path: Path, settings: FileSettings, expected_names: Collection[str] = ()) -> pa.Table:
    r"""Read a data file or a folder.

    Parameters
    ----------
    path : Path
        The file, whose extension gives its format. A folder of texts gives ``file``, ``text`` and ``label``.
    settings : FileSettings
        How the file is written.
    expected_names : collection of str
        Columns that the caller will ask for. They help to find the header, the separator and the sheet.

    Returns
    -------
    pyarrow.Table
        The cells without padding. Empty cells are null, and empty rows are left out.

    Examples
    --------
    >>> _ = Path("staff.csv").write_text("Staff report\n\nage;job\n34; clerk\n41;\n")
    >>> read_table(Path("staff.csv"), FileSettings()).to_pydict()
    {'age': ['34', '41'], 'job': ['clerk', None]}
    """
    with reporting_read_errors(path):
        table = _read_by_format(path, settings, expected_names)
        return _tidy(table)


def table_from_frame(frame: pd.DataFrame) -> pa.Table:
    """Return a DataFrame as `read_table` returns a file."""
    return _tidy(pa.Table.from_pandas(frame, preserve_index=False))


def _read_by_format(path: Path, settings: FileSettings, expected_names: Collection[str]) -> pa.Table:
    match format_of(path):
        case FileFormat.TEXT_FOLDER:
            return read_text_folder(path, settings.encoding)
        case FileFormat.PARQUET_FOLDER:
            return read_parquet_folder(path)
        case FileFormat.PARQUET:
            return read_parquet(path)
        case FileFormat.EXCEL:
            return read_excel(path, settings, expected_names)
        case FileFormat.JSON_LINES:
            return read_json_lines(path, settings.encoding)
        case FileFormat.ARFF:
            return read_arff(path, settings.encoding)
    if extension(path) in UNSUPPORTED_EXTENSIONS:
        raise InputError(f"{extension(path)} files cannot be read; save the data as one of these: {FORMAT_NAMES}")
    return read_delimited(path, settings, expected_names)


def _tidy(table: pa.Table) -> pa.Table:
    """Trim the cells, and remove the empty rows and the empty columns that have no name."""
    fields = {}
    columns = []
    for position, field in enumerate(table.schema):
        if field.name in fields:
            raise InputError(f"more than one column is named {field.name!r}")
        column = _trim(table.column(position))
        is_empty = column.null_count == len(column)
        if field.name or not is_empty:
            name = field.name or f"Unnamed: {position}"
            fields[name] = field.with_name(name).with_nullable(True)
            columns.append(column)

    tidied = _without_empty_rows(pa.Table.from_arrays(columns, schema=pa.schema(fields.values())))
    if tidied.num_rows == 0:
        raise InputError("the table is empty")
    return tidied


def _trim(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the padding of a string column's cells, and make the empty ones null."""
    if not stores_strings(column):
        return column
    if _may_hold_whitespace(column):
        column = pc.utf8_trim_whitespace(column)
    return with_nulls(column, pc.equal(column, ""))


def _may_hold_whitespace(column: pa.ChunkedArray) -> bool:
    """Look for whitespace in the raw bytes, which is far faster than trimming each cell."""
    for characters in character_buffers(column):
        # Read as signed, the bytes of non-ASCII characters such as the no-break space are below the space too.
        lowest_byte = np.frombuffer(characters, np.int8).min()
        if lowest_byte <= ord(" "):
            return True
    return False


def _without_empty_rows(table: pa.Table) -> pa.Table:
    has_full_column = any(column.null_count == 0 for column in table.columns)
    if has_full_column or table.num_columns == 0:
        return table
    has_any_cell = reduce(pc.or_, map(pc.is_valid, table.columns))
    return table.filter(has_any_cell)
