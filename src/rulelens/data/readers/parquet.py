"""Reading a Parquet file, or a folder of them as Spark, Dask and Hive write it."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulelens.data.readers.file_access import extension, reporting_read_errors, visible_files
from rulelens.data.readers.format_list import FORMAT_OF_EXTENSION, FileFormat
from rulelens.data.readers.limits import check_table_size
from rulelens.errors import InputError, quote_some

# pandas and Dask store an unnamed index as a column whose name starts so.
_INDEX_PREFIXES = ("__index_level_", "__null_dask_index__")
# The folder in which a Delta table records which of its files still count.
_DELTA_LOG = "_delta_log"
_STRING_TYPES = (pa.string(), pa.large_string())
_DIGITS = re.compile(r"([0-9]+)")


def read_parquet(path: Path) -> pa.Table:
    """Return a Parquet file's columns in the types in which they are stored."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        _check_size([path], [file.metadata])
        return file.read(_data_columns(file.schema_arrow))


def read_parquet_folder(folder: Path) -> pa.Table:
    """Return the rows of all Parquet files in a folder. Subfolders such as ``year=2024`` give a column ``year``."""
    from pyarrow import dataset, parquet

    if (folder / _DELTA_LOG).is_dir():
        raise InputError("this is a Delta table, whose files also hold deleted rows; export it as plain Parquet")
    files = parquet_files(folder)
    footers = []
    for file in files:
        with reporting_read_errors(folder / file):
            footers.append(parquet.read_metadata(folder / file))
    _check_size([folder / file for file in files], footers)

    stored = _common_schema(files, [footer.schema.to_arrow_schema() for footer in footers])
    # Read as strings, partitions keep codes such as 007, and get their type as any other cells do.
    partitions = pa.schema((key, pa.string()) for key in _partition_keys(files) if key not in stored.names)
    parts = dataset.dataset(
        [(folder / file).as_posix() for file in files],
        schema=pa.unify_schemas([stored, partitions]),
        partitioning=dataset.partitioning(partitions, flavor="hive"),
        partition_base_dir=folder.as_posix(),
    )
    return parts.to_table(_data_columns(parts.schema))


def parquet_files(folder: Path) -> list[Path]:
    """Return a folder's Parquet files at any depth, relative to it, with ``part.2`` before ``part.10``."""
    files = []
    for file in visible_files(folder):
        # Writers keep their notes and unfinished files under names such as _temporary.
        is_bookkeeping = any(part.startswith("_") and "=" not in part for part in file.parts)
        if FORMAT_OF_EXTENSION.get(extension(file)) is FileFormat.PARQUET and not is_bookkeeping:
            files.append(file)
    return sorted(files, key=_natural_order)


def _natural_order(file: Path) -> list[str | int]:
    pieces = _DIGITS.split(file.as_posix())
    return [int(piece) if _DIGITS.fullmatch(piece) else piece for piece in pieces]


def _check_size(paths: list[Path], footers: list[Any]) -> None:
    row_count = sum(footer.num_rows for footer in footers)
    stored_bytes = 0
    for footer in footers:
        stored_bytes += sum(footer.row_group(index).total_byte_size for index in range(footer.num_row_groups))
    check_table_size(row_count, footers[0].num_columns, reader_bytes=stored_bytes)
    # Only now is it safe to read columns. A text that recurs is stored once, but takes memory in each of its rows.
    text_bytes = sum(map(_text_bytes, paths, footers))
    check_table_size(row_count, footers[0].num_columns, reader_bytes=text_bytes)


def _text_bytes(path: Path, footer: Any) -> int:
    """Return the bytes that a file's dictionaries of strings unpack to, without unpacking them."""
    from pyarrow import parquet

    schema = footer.schema.to_arrow_schema()
    names = [field.name for field in schema if field.type in _STRING_TYPES]
    # A repeated name selects columns of any type, and is refused once the file is read.
    if not names or len(set(schema.names)) < len(schema):
        return 0
    byte_count = 0
    with parquet.ParquetFile(path, metadata=footer, read_dictionary=names) as file:
        for index in range(footer.num_row_groups):
            countable = _dictionary_columns(footer.row_group(index))
            for column in file.read_row_group(index, [name for name in names if name in countable]).columns:
                for chunk in column.chunks:
                    lengths = pc.binary_length(chunk.dictionary).take(chunk.indices)
                    byte_count += pc.sum(lengths, min_count=0).as_py()
    return byte_count


def _dictionary_columns(row_group: Any) -> set[str]:
    """Return the columns that Arrow can read as the dictionaries in which a row group stores them."""
    names = set()
    for chunk in map(row_group.column, range(row_group.num_columns)):
        # Some writers go on with deltas once a dictionary is full.
        has_deltas = any(encoding.startswith("DELTA") for encoding in chunk.encodings)
        if chunk.has_dictionary_page and not has_deltas:
            names.add(chunk.path_in_schema)
    return names


def _data_columns(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if not name.startswith(_INDEX_PREFIXES)]


def _common_schema(files: list[Path], schemas: list[pa.Schema]) -> pa.Schema:
    """Return types that hold the values of all files, such as floats where one file has integers."""
    first_columns = set(_data_columns(schemas[0]))
    for file, schema in zip(files, schemas, strict=True):
        unshared = first_columns.symmetric_difference(_data_columns(schema))
        if unshared:
            raise InputError(
                f"only one of {files[0]} and {file} has {quote_some(sorted(unshared))}, but the files of a folder "
                "must have the same columns; name one file, or move the others away"
            )
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise InputError(f"its files store a column in different types ({error}); write them with one") from None


def _partition_keys(files: list[Path]) -> list[str]:
    folder_names = (name for file in files for name in file.parent.parts)
    return list(dict.fromkeys(name.partition("=")[0] for name in folder_names if "=" in name))
