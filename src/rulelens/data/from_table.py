"""Turning a table of cells into a data set: its feature columns, beside those that have a role."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from rulelens.data.column_notes import describe_columns, list_names
from rulelens.data.data_settings import TEXT_PRESETS, DataSettings
from rulelens.data.dataset import Dataset
from rulelens.data.preparation.text import TextFeatureSpec
from rulelens.data.readers.arff_file import SparseArff
from rulelens.data.readers.categories import as_model_takes
from rulelens.data.readers.cells import CellReader
from rulelens.data.readers.column_names import find_column
from rulelens.data.readers.columns import FEATURE_KINDS, TypedColumn, read_column
from rulelens.data.special_columns import read_special_columns
from rulelens.errors import InputError
from rulelens.schema.dummy_groups import dummy_features


def dataset_from_table(name: str, table: pa.Table, settings: DataSettings) -> Dataset:
    """Read a table's columns in the roles and types that the settings give them.

    Parameters
    ----------
    name : str
        The data set's name.
    table : pyarrow.Table
        The cells, as `read_table` returns them.
    settings : DataSettings
        The columns that have a role, those to keep, drop and retype, and how the cells are written.

    Returns
    -------
    Dataset
        The rows that have a label, or all rows if there is no target. Rows of weight 0 are left out.
    """
    settings = _with_exact_column_names(settings, table.column_names)
    cells, roles = read_special_columns(name, table, settings)
    notes = list(roles.notes)

    columns = _read_other_columns(cells, settings)
    features = {key: as_model_takes(column.values) for key, column in columns.items() if column.kind in FEATURE_KINDS}
    X = pd.DataFrame(features)
    text_specs = _text_specs(columns, settings)
    notes += describe_columns(columns, text_specs, dummy_features(X))
    if settings.drop:
        notes.append(f"dropped: {list_names(settings.drop)}")

    if not features:
        raise InputError(f"no column is left to learn from ({'; '.join(notes)})")
    number_columns = [key for key, column in columns.items() if column.kind == "number"]
    spelling = cells.spelling(number_columns)
    return replace(roles, X=X, text_specs=text_specs, notes=tuple(notes), spelling=spelling)


def dataset_from_sparse_arff(name: str, file: SparseArff, settings: DataSettings) -> Dataset:
    """Read a sparse file as `dataset_from_table` reads a table. Features that are all plain numbers stay sparse."""
    settings = _with_exact_column_names(settings, file.names)
    names = _feature_names(file.names, settings)
    is_retyped = not set(settings.types).isdisjoint(names)
    matrix = file.numbers(names) if names and not is_retyped else None
    if matrix is None:
        return dataset_from_table(name, file.table(file.names), settings)

    # The first feature gives the table its rows, even if no column has a role.
    cells, roles = read_special_columns(name, file.table([*settings.special_columns, names[0]]), settings)
    kept_rows = cells.row_numbers - 1
    return replace(roles, X=matrix[kept_rows], feature_names=names, notes=(*roles.notes, "sparse numbers"))


def _with_exact_column_names(settings: DataSettings, columns: Collection[str]) -> DataSettings:
    """Return the settings with each column named as the table writes it, and refuse a column that it lacks."""
    settings = replace(
        settings,
        target=find_column(settings.target, columns, "the target") if settings.target else None,
        group=find_column(settings.group, columns, "the group") if settings.group else None,
        weight=find_column(settings.weight, columns, "the weight") if settings.weight else None,
        predictions=[find_column(name, columns, "the predictions") for name in settings.predictions],
        types={find_column(name, columns, "given a type"): given for name, given in settings.types.items()},
        columns=[find_column(name, columns, "to be kept") for name in settings.columns],
        drop=[find_column(name, columns, "to be dropped") for name in settings.drop],
    )
    if settings.weight and settings.special_columns.count(settings.weight) > 1:
        raise InputError(f"the column {settings.weight!r} is given two roles; --weight needs a column of its own")
    return settings


def _read_other_columns(cells: CellReader, settings: DataSettings) -> dict[str, TypedColumn]:
    """Read the columns that may become features."""
    names = _feature_names(cells.columns, settings)
    return {name: read_column(cells, name, settings.types.get(name)) for name in names}


def _feature_names(columns: Collection[str], settings: DataSettings) -> list[str]:
    excluded = {*settings.special_columns, *settings.drop}
    return [name for name in dict.fromkeys(settings.columns or columns) if name not in excluded]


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
