"""Turning a table of cells into a data set: its labels, groups and feature columns."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rulelens._core.matrix import Array
from rulelens.data.column_notes import describe_columns, list_names, notes_on_similar_categories
from rulelens.data.data_settings import TEXT_PRESETS, DataSettings
from rulelens.data.dataset import Dataset
from rulelens.data.preparation.text import TextFeatureSpec
from rulelens.data.readers.categories import read_categories
from rulelens.data.readers.cells import MISSING_CODE, CellReader
from rulelens.data.readers.column_names import find_column
from rulelens.data.readers.columns import FEATURE_KINDS, TypedColumn, read_column
from rulelens.data.readers.labels import read_labels
from rulelens.errors import InputError, counted


class _LabelledRows(NamedTuple):
    """The rows that have a label, their labels, and notes for the user on both."""

    cells: CellReader
    labels: Array
    notes: list[str]


def dataset_from_table(name: str, table: pa.Table, settings: DataSettings) -> Dataset:
    """Read a table's columns in the roles and types that the settings give them.

    Parameters
    ----------
    name : str
        The data set's name.
    table : pyarrow.Table
        The cells, as `read_table` returns them.
    settings : DataSettings
        The target, the group, the columns to keep, drop and retype, and how the cells are written.

    Returns
    -------
    Dataset
        The rows that have a label, or all rows if there is no target.
    """
    cells = CellReader(table, settings.file)
    settings = _with_exact_column_names(settings, cells.columns)

    labels = None
    groups = None
    notes: list[str] = []
    if settings.target:
        cells, labels, notes = _read_target(cells, settings.target, settings.types.get(settings.target))
    if settings.group:
        groups = _read_groups(cells, settings.group)
        notes.append(f"group: {settings.group}")

    columns = _read_other_columns(cells, settings)
    text_specs = _text_specs(columns, settings)
    notes += describe_columns(columns, text_specs)
    if settings.drop:
        notes.append(f"dropped: {list_names(settings.drop)}")

    features = {key: column.values for key, column in columns.items() if column.kind in FEATURE_KINDS}
    if not features:
        raise InputError(f"no column is left to learn from ({'; '.join(notes)})")
    number_columns = [key for key, column in columns.items() if column.kind == "number"]
    return Dataset(
        name,
        pd.DataFrame(features),
        labels,
        groups,
        text_specs=text_specs,
        notes=tuple(notes),
        spelling=cells.spelling(number_columns),
    )


def _with_exact_column_names(settings: DataSettings, columns: Collection[str]) -> DataSettings:
    """Return the settings with each column named as the table writes it, and refuse a column that it lacks."""
    return replace(
        settings,
        target=find_column(settings.target, columns, "the target") if settings.target else None,
        group=find_column(settings.group, columns, "the group") if settings.group else None,
        types={find_column(name, columns, "given a type"): given for name, given in settings.types.items()},
        columns=[find_column(name, columns, "to be kept") for name in settings.columns],
        drop=[find_column(name, columns, "to be dropped") for name in settings.drop],
    )


def _read_target(cells: CellReader, target: str, given_type: str | None) -> _LabelledRows:
    column = read_labels(cells, target, given_type)
    has_label = column.notna()
    if not has_label.any():
        raise InputError(f"the target column {target!r} is empty")

    notes = []
    if not has_label.all():
        unlabelled_rows = counted(int(np.count_nonzero(~has_label)), "row")
        notes.append(f"left out: {unlabelled_rows} without a label")
        cells = cells.filter(has_label)
    notes.append(f"target: {target}")
    notes += notes_on_similar_categories(target, column)

    # Strings stay Python objects, where NumPy would pad them to one width. Numbers and booleans get their own type.
    are_objects = column.categories.dtype.kind == "O"
    classes = np.array(column.categories.tolist(), dtype=object if are_objects else None)
    return _LabelledRows(cells, classes[column.codes[has_label]], notes)


def _read_groups(cells: CellReader, group: str) -> Array:
    codes = read_categories(cells, group).codes.astype(np.intp)
    rows_without_group = cells.row_numbers[codes == MISSING_CODE]
    if len(rows_without_group):
        raise InputError(f"data row {rows_without_group[0]} has no value in the group column {group!r}")
    return codes


def _read_other_columns(cells: CellReader, settings: DataSettings) -> dict[str, TypedColumn]:
    """Read the columns that may become features."""
    excluded = {settings.target, settings.group, *settings.drop}
    columns = {}
    for name in settings.columns or cells.columns:
        if name not in excluded:
            columns[name] = read_column(cells, name, settings.types.get(name))
    return columns


def _text_specs(columns: dict[str, TypedColumn], settings: DataSettings) -> dict[str, TextFeatureSpec]:
    """Return how each text column becomes features. A column whose type is a preset has that preset."""
    specs = {}
    for name, column in columns.items():
        if column.kind != "text":
            continue
        text_settings = settings.text
        if settings.types.get(name) in TEXT_PRESETS:
            text_settings = replace(text_settings, preset=settings.types[name])
        specs[name] = TextFeatureSpec.from_settings(text_settings)
    return specs
