"""Reading the columns that are no features: the target, the weight, the group and saved predictions."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rulelens._core.decimals import number_text
from rulelens._core.matrix import Array
from rulelens.data.column_notes import list_names
from rulelens.data.data_settings import DataSettings
from rulelens.data.dataset import Dataset, at_rows
from rulelens.data.readers.categories import read_categories
from rulelens.data.readers.cells import MISSING_CODE, CellReader
from rulelens.data.readers.columns import read_column
from rulelens.data.target import read_target
from rulelens.errors import InputError, counted


def read_special_columns(name: str, table: pa.Table, settings: DataSettings) -> tuple[CellReader, Dataset]:
    """Read the columns that have a role. Return the rows that count, and a data set of them that has no ``X`` yet."""
    cells = CellReader(table, settings.file)
    labels = None
    groups = None
    weights = None
    predictions = None
    number_name = None
    notes: list[str] = []
    if settings.target:
        given_type = settings.types.get(settings.target)
        is_filled, labels, notes, number_name = read_target(cells, settings.target, given_type, settings.task)
        if not is_filled.all():
            cells = cells.filter(is_filled)
    if settings.weight:
        weights = _read_weights(cells, settings.weight)
        notes.append(f"weight: {settings.weight}")
        counts = weights > 0
        if not counts.all():
            notes.append(f"left out: {counted(int(np.count_nonzero(~counts)), 'row')} of weight 0")
            cells = cells.filter(counts)
            labels = at_rows(labels, counts)
            weights = weights[counts]
    if settings.group:
        groups = _read_groups(cells, settings.group)
        notes.append(f"group: {settings.group}")
    if settings.predictions:
        predictions = _read_predictions(cells, settings)
        notes.append(f"predictions: {list_names(settings.predictions)}")
    return cells, Dataset(
        name,
        None,
        labels,
        groups,
        notes=tuple(notes),
        weights=weights,
        predictions=predictions,
        number_name=number_name,
    )


def _read_groups(cells: CellReader, group: str) -> Array:
    codes = read_categories(cells, group).codes.astype(np.intp)
    rows_without_group = cells.row_numbers[codes == MISSING_CODE]
    if len(rows_without_group):
        raise InputError(f"data row {rows_without_group[0]} has no value in the group column {group!r}")
    return codes


def _read_weights(cells: CellReader, name: str) -> Array:
    weights = cells.numbers(name)
    bad_rows = np.flatnonzero(np.isnan(weights) | (weights < 0))
    if len(bad_rows):
        first = bad_rows[0]
        found = "none" if np.isnan(weights[first]) else number_text(weights[first])
        raise InputError(
            f"each weight must be a number of 0 or more, but data row {cells.row_numbers[first]} has {found} in "
            f"{name!r}; correct the cell, or write 0 to leave the row out"
        )
    if not weights.any():
        raise InputError(f"every weight in {name!r} is 0, so no row would count; name another --weight")
    return weights


def _read_predictions(cells: CellReader, settings: DataSettings) -> pd.DataFrame:
    """Read saved answers as numbers if all of them are numbers, and otherwise as labels."""
    columns = {}
    for name in settings.predictions:
        are_numbers = not cells.parse_numbers(name).is_non_numeric.any() and not cells.has_digit_strings(name)
        kind = settings.types.get(name) or ("number" if are_numbers else "category")
        values = np.asarray(read_column(cells, name, kind).values)
        rows_without_answer = cells.row_numbers[pd.isna(values)]
        if len(rows_without_answer):
            raise InputError(
                f"data row {rows_without_answer[0]} has no value in the predictions {name!r}; "
                "fill it in, or remove the row"
            )
        columns[name] = values
    return pd.DataFrame(columns)
