"""Reading new rows for saved rules. Each column is read as the rules' schema says, whatever its cells suggest."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.arff_file import read_sparse_arff
from rulelens.data.readers.categories import as_model_takes, categorical_from_codes, integers_if_whole, read_categories
from rulelens.data.readers.cells import MISSING_CODE, CellReader
from rulelens.data.readers.column_names import find_column, missing_column_error
from rulelens.data.readers.file_access import reporting_read_errors
from rulelens.data.readers.format_list import FileFormat
from rulelens.data.readers.formats import format_of, read_table
from rulelens.data.readers.svmlight import is_svmlight_feature, read_svmlight
from rulelens.data.readers.text_folder import FILE_COLUMN
from rulelens.data.readers.text_lines import LINE_COLUMN, has_document_on_each_line, read_text_lines
from rulelens.errors import InputError, quote_some
from rulelens.schema import Feature, Schema, Spelling
from rulelens.schema.matching import CategoryMatcher, match_columns

# What `pandas.Index.get_indexer` gives for a name that the index lacks.
_NOT_FOUND = -1


class NewRows(NamedTuple):
    """A file's rows, ready for the rules.

    Attributes
    ----------
    X : pandas.DataFrame or sparse matrix
        The columns that the rules read.
    spelling : Spelling
        How the cells of ``X`` are written.
    kept : pandas.DataFrame
        The columns to copy to the output, as the file wrote them.
    """

    X: Any
    spelling: Spelling
    kept: pd.DataFrame


def read_rows(
    path: Path, schema: Schema, needed: Sequence[int], settings: FileSettings, keep: Sequence[str]
) -> NewRows:
    """Read new rows from a file.

    Parameters
    ----------
    path : Path
        The file or folder. For rules that read one text column, it may be a ``.txt`` file of a document on each line.
    schema : Schema
        The rules' schema. Its markers of missing values apply besides those in the settings.
    needed : sequence of int
        The positions in the schema of the features to read.
    settings : FileSettings
        How the user says that the file is written.
    keep : sequence of str
        The columns to copy as they are written. The default is each text's path in a folder, or its line's number.

    Returns
    -------
    NewRows
    """
    if format_of(path) is FileFormat.SVMLIGHT:
        if keep:
            raise InputError("an svmlight file has no columns to keep")
        matrix = _read_sparse_rows(path, schema)
        return NewRows(matrix, schema.spelling, kept=pd.DataFrame(index=range(matrix.shape[0])))

    feature_of_column: dict[str, Feature] = {}
    for position in needed:
        feature = schema[position]
        feature_of_column |= dict.fromkeys(feature.columns, feature)

    table, naming_columns = _read_cells(path, schema, settings, list(feature_of_column), keep)
    feature_of_column = _with_undivided_columns(feature_of_column, table.column_names)
    name_in_file = _match_file_columns(schema, table.column_names, required=feature_of_column)
    spelling = schema.spelling.with_missing(settings.missing)
    cells = CellReader(
        table,
        replace(settings, missing=list(spelling.missing)),
        training_spelling=_with_renamed_columns(spelling, name_in_file),
    )

    columns = {}
    for name, feature in feature_of_column.items():
        columns[name] = _read_feature_column(cells, name_in_file[name], feature)

    kept_columns = {}
    for name in keep or naming_columns:
        column_name = find_column(name, cells.columns, "to be kept")
        kept_columns[name] = cells.texts(column_name).astype(object)

    index = pd.RangeIndex(table.num_rows)
    # The numbers are parsed by now, so the rules must not apply the training data's decimal marks to them.
    parsed_spelling = replace(spelling, decimal_marks={})
    return NewRows(pd.DataFrame(columns, index), parsed_spelling, pd.DataFrame(kept_columns, index))


def read_rows_for_model(path: Path, schema: Schema, settings: FileSettings, keep: Sequence[str]) -> NewRows:
    """Read new rows as `read_rows` does, but with all the model's columns, and with its own value for each category."""
    rows = read_rows(path, schema, range(len(schema)), settings, keep)
    if not isinstance(rows.X, pd.DataFrame):
        return rows
    absent = [name for name in schema.columns if name not in rows.X]
    if absent:
        raise InputError(f"the model takes the dummy columns {quote_some(absent)}, which {path} lacks; add them")
    table = rows.X.copy(deep=False)
    for feature in schema.features[: schema.tabular_count]:
        if feature.kind == "integer":
            table[feature.name] = integers_if_whole(table[feature.name].to_numpy())
        elif feature.categories and not feature.levels:
            matcher = CategoryMatcher(feature.categories, rows.spelling.missing, has_missing=True)
            written = table[feature.name].cat
            categories = [matcher.match(cell) for cell in written.categories]
            table[feature.name] = as_model_takes(categorical_from_codes(written.codes, categories))
    return rows._replace(X=table[schema.columns])


def _read_cells(
    path: Path, schema: Schema, settings: FileSettings, needed: list[str], keep: Sequence[str]
) -> tuple[pa.Table, list[str]]:
    """Return a file's cells, and the columns that were added to say where each row is."""
    text_columns = [vocabulary.column for vocabulary in schema.vocabularies]
    read_columns = needed or text_columns
    reads_one_text = len(read_columns) == 1 and read_columns[0] in text_columns
    is_said_to_be_table = settings.separator is not None or settings.header_row is not None
    if reads_one_text and not is_said_to_be_table:
        with reporting_read_errors(path):
            if has_document_on_each_line(path, settings.encoding, read_columns[0]):
                return read_text_lines(path, settings.encoding, read_columns[0]), [LINE_COLUMN]

    file_format = format_of(path)
    if file_format is FileFormat.ARFF and (sparse_file := read_sparse_arff(path, settings.encoding)):
        # The first column gives the table its rows, even if the rules test nothing.
        wanted = [sparse_file.names[0], *needed, *keep] if schema.named else sparse_file.names
        return sparse_file.table(wanted), []
    table = read_table(path, settings, expected_names=[*needed, *keep])
    return table, [FILE_COLUMN] if file_format is FileFormat.TEXT_FOLDER else []


def _with_undivided_columns(feature_of_column: dict[str, Feature], file_columns: list[str]) -> dict[str, Feature]:
    """Where a file lacks a category's dummy columns but has the category as one column, read that one instead."""
    present = set(file_columns)
    dummy_features = {feature.name: feature for feature in feature_of_column.values() if feature.levels}
    undivided = set()
    for feature in dummy_features.values():
        lacks_dummies = len(match_columns(feature.columns, present)) < len(feature.columns)
        if lacks_dummies and match_columns([feature.name], present):
            undivided.add(feature.name)

    columns = {}
    for name, feature in feature_of_column.items():
        if feature.name in undivided:
            columns[feature.name] = feature._replace(levels=())
        else:
            columns[name] = feature
    return columns


def _match_file_columns(schema: Schema, file_columns: list[str], required: Collection[str]) -> dict[str, str]:
    """Return the file's name for each of the schema's columns that it has. Rules without names match by position."""
    name_in_file = match_columns(dict.fromkeys([*schema.columns, *required]), set(file_columns))
    if not name_in_file and not schema.named and len(file_columns) == len(schema):
        name_in_file = dict(zip(schema.names, file_columns, strict=True))
    for name in required:
        if name not in name_in_file:
            raise missing_column_error(name, file_columns, "which the rules read")
    return name_in_file


def _with_renamed_columns(spelling: Spelling, new_names: dict[str, str]) -> Spelling:
    marks = {new_names.get(name, name): mark for name, mark in spelling.decimal_marks.items()}
    return replace(spelling, decimal_marks=marks)


def _read_feature_column(cells: CellReader, name: str, feature: Feature) -> Any:
    if feature.source:
        return cells.texts(name)
    if feature.levels:
        return np.asarray(read_categories(cells, name))  # Booleans or whole numbers, as the file has them.
    if feature.kind != "category":
        return cells.numbers(name)

    # An empty cell stays an empty string. The rules could take NaN for a category such as NA that pandas has lost.
    codes, strings = cells.distinct(name, keep_markers=True)
    empty_code = len(strings)
    codes = np.where(codes == MISSING_CODE, empty_code, codes)
    return categorical_from_codes(codes, [*strings, ""])


def _read_sparse_rows(path: Path, schema: Schema) -> sparse.csr_array:
    """Read an svmlight file into the schema's columns. A feature that the file never mentions is zero."""
    matrix, _, names = read_svmlight(path)
    if not schema.named:
        if len(names) != len(schema):
            raise InputError(
                f"{path} has {len(names)} features, but the rules have {len(schema)} and no names for them"
            )
        return matrix

    other_names = [name for name in schema.names if not is_svmlight_feature(name)]
    if other_names:
        raise InputError(f"an svmlight file cannot hold the columns that the rules name: {quote_some(other_names)}")

    # Multiplying by a matrix of ones moves each column to its place, and keeps the rows sparse.
    schema_positions = pd.Index(schema.names).get_indexer(pd.Index(names))
    file_positions = np.flatnonzero(schema_positions != _NOT_FOUND)
    ones = np.ones(len(file_positions))
    placement = sparse.csr_array(
        (ones, (file_positions, schema_positions[file_positions])), shape=(len(names), len(schema))
    )
    return matrix @ placement
