"""Read a data file of any supported format into cells whose meaning is still open."""

import json
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rulelens._core.matrix import Array, canonical
from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.delimited import open_text, read_delimited, unpacked_size
from rulelens.data.readers.header import HEAD_ROWS, find_header
from rulelens.data.readers.limits import check_room
from rulelens.errors import InputError, quote_some
from rulelens.schema.matching import folded

SVMLIGHT = (".svmlight", ".svm", ".libsvm")
_OTHER_FORMATS = {".xls", ".xlsm", ".xlsb", ".ods", ".json", ".arff", ".zip", ".bz2", ".xz", ".zst"}
_OTHER_FORMATS |= {".pkl", ".pickle", ".npy", ".npz", ".feather", ".arrow", ".orc", ".h5", ".sav", ".dta", ".rds"}
_DAMAGE = (ValueError, LookupError, EOFError, OSError, OverflowError, SyntaxError, zlib.error, zipfile.BadZipFile)


def extension(path: Path) -> str:
    """Return the suffix that gives the format: ``.csv`` for ``a.CSV.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(path: Path, settings: FileSettings, expected: Collection[str] = ()) -> pa.Table:
    """Return a file's columns with their cells trimmed and empty cells null; ``expected`` helps to find the header.

    A folder gives the columns ``file``, ``text`` and ``label``.
    """
    readers: dict[str, Callable[..., pa.Table]]
    readers = {".parquet": _parquet, ".pq": _parquet, ".xlsx": _xlsx, ".jsonl": _json_lines, ".ndjson": _json_lines}
    with _reading(path):
        if extension(path) in _OTHER_FORMATS and not path.is_dir():
            raise InputError("save the data as CSV, TSV, Parquet, xlsx, JSON Lines (.jsonl) or svmlight")
        reader = _folder if path.is_dir() else readers.get(extension(path), read_delimited)
        return tidy(reader(path, settings, expected))


def read_svmlight(path: Path) -> tuple[sparse.csr_array, Array, list[str]]:
    """Return the rows, their labels and the features' names, which are ``f`` and the file's own index."""
    from sklearn.datasets import load_svmlight_file

    with _reading(path):
        check_room(0, 0, 0, 4 * unpacked_size(path))
        matrix, labels = load_svmlight_file(str(path), zero_based=True)
        if not matrix.nnz:
            raise InputError("the file is empty")
        first = min(matrix.indices.min(), 1)
        check_room(matrix.shape[0], matrix.shape[1] - first, matrix.nnz)
    return canonical(matrix[:, first:]), labels, [f"f{index}" for index in range(first, matrix.shape[1])]


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """Return a DataFrame as `read_table` would."""
    return tidy(pa.Table.from_pandas(frame, preserve_index=False))


def tidy(table: pa.Table) -> pa.Table:
    """Trim the cells, and remove the empty rows and the empty columns that have no name."""
    columns = {}
    for position, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            if _may_be_padded(column):
                column = pc.utf8_trim_whitespace(column)
            if pc.any(empty := pc.equal(column, "")).as_py():
                column = pc.if_else(empty, None, column)
        if name in columns:
            raise InputError(f"more than one column is named {name!r}")
        if name or column.null_count < len(column):
            columns[name or f"Unnamed: {position}"] = column
    table = pa.table(columns)
    if columns and all(column.null_count for column in columns.values()):
        table = table.filter(reduce(pc.or_, map(pc.is_valid, columns.values())))
    if not table.num_rows:
        raise InputError("the table is empty")
    return table


def _may_be_padded(column: pa.ChunkedArray) -> bool:
    """Look for a space far faster than trimming does; as signed bytes, those beyond ASCII are below it too."""
    characters = (chunk.buffers()[2] for chunk in column.chunks)
    return any(np.frombuffer(buffer, np.int8).min() <= ord(" ") for buffer in characters if buffer)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Give whatever a reader raises the file's name and a remedy."""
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
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _parquet(path: Path, *_: object) -> pa.Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        stored = sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups))
        check_room(rows, columns, rows * columns, stored)
        return file.read([name for name in file.schema_arrow.names if not name.startswith("__index_level_")])


def _xlsx(path: Path, settings: FileSettings, expected: Collection[str]) -> pa.Table:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_room(0, 0, 0, 3 * sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file:
        sheets = {sheet.title: sheet for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True)}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # Some writers store a wrong size, which would cut the table short.
        size = HEAD_ROWS + max(settings.header_row or 0, 0)
        heads = {
            name: [["" if cell is None else str(cell) for cell in row] for row in islice(sheet.values, size)]
            for name, sheet in sheets.items()
        }
        chosen = [settings.sheet] if settings.sheet else _likeliest(heads, expected)
        if len(chosen) != 1 or chosen[0] not in sheets:
            raise InputError(f"choose one of the sheets {quote_some(sheets, 20)} with --sheet")
        rows = list(sheets[chosen[0]].values)
    skipped, names = find_header(heads[chosen[0]], settings.header_row, expected)
    names += [""] * (max(map(len, rows)) - len(names))
    body = [row for row in rows[skipped:] if row]
    check_room(len(body), len(names), len(body) * len(names))
    return _table(names, ([row[index] if index < len(row) else None for row in body] for index in range(len(names))))


def _likeliest(heads: dict[str, list[list[str]]], expected: Collection[str]) -> list[str]:
    """Return the sheets that name an expected column, or else those that hold a table, or else any that are filled."""
    wanted = set(map(folded, expected))
    ranks = {
        name: max(((not wanted.isdisjoint(map(folded, row)), min(sum(map(bool, row)), 2)) for row in head), default=())
        for name, head in heads.items()
    }
    return [name for name, rank in ranks.items() if rank == max(ranks.values())]


def _json_lines(path: Path, settings: FileSettings, _: object) -> pa.Table:
    check_room(0, 0, 0, 8 * unpacked_size(path))
    records = []
    with open_text(path, settings.encoding) as file:
        for number, line in enumerate(file, 1):
            try:
                record = json.loads(line.strip() or "{}")
            except (ValueError, RecursionError) as error:
                raise InputError(f"line {number} is not JSON ({getattr(error, 'msg', error)}): {line[:40]!r}") from None
            if not isinstance(record, dict):
                raise InputError(f"line {number} is not a JSON object, as each line must be: {line[:40]!r}")
            records.append(record)
    names = list({name: None for record in records for name in record})
    check_room(len(records), len(names), len(records) * len(names))
    return _table([name.strip() for name in names], ([record.get(name) for record in records] for name in names))


def _folder(path: Path, settings: FileSettings, _: object) -> pa.Table:
    below = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    files = [file for file in below if not any(part.startswith(".") for part in file.parts)]
    files = [file for file in files if file.name.lower() not in ("thumbs.db", "desktop.ini")]
    check_room(len(files), 1, len(files), 4 * sum((path / file).stat().st_size for file in files))
    texts = []
    for file in files:
        with _reading(path / file), open_text(path / file, settings.encoding) as opened:
            texts.append(opened.read())
    labels = [file.parts[0] if len(file.parts) > 1 else None for file in files]
    return _table(["file", "text", "label"], [[file.as_posix() for file in files], texts, labels])


def _table(names: Sequence[str], columns: Iterable[list[Any]]) -> pa.Table:
    return pa.Table.from_arrays([_array(values) for values in columns], list(names))


def _array(values: list[Any]) -> pa.Array:
    """Keep numbers as numbers, which no decimal setting can then misread; all else becomes text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float} and not any(type(value) is int and abs(value) > 2**53 for value in values):
        return pa.array(np.array(values, dtype=float), from_pandas=True)
    if kinds & {list, dict}:
        return pa.array([None if value is None else b"" for value in values], pa.binary())
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())
