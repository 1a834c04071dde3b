"""Columns of free text or identifiers, whose values must not be stored in rules."""

from collections.abc import Sequence

import pandas as pd

from rulelens.errors import InputError, quote_some
from rulelens.schema.columns import distinct_cells
from rulelens.schema.kinds import are_documents, kind_of_strings

# An identifier such as ``store_id`` can be a category if each of its values has this many rows on average.
_ROWS_PER_CATEGORY = 10


def find_private_columns(table: pd.DataFrame, keeps_recurring_ids: bool) -> list[int]:
    """Return the positions of the columns that hold free text or identifiers.

    With ``keeps_recurring_ids``, a column whose values recur often is judged by them alone, and not by its name.
    """
    positions = []
    for position, (name, column) in enumerate(table.items()):
        if _kind(str(name), column, keeps_recurring_ids) != "category":
            positions.append(position)
    return positions


def find_text_columns(table: pd.DataFrame) -> list[int]:
    """Return the positions of the columns that hold free text."""
    kinds = [_kind(str(name), column, keeps_recurring_ids=False) for name, column in table.items()]
    return [position for position, kind in enumerate(kinds) if kind == "text"]


def holds_strings(column: pd.Series) -> bool:
    """Return whether a column has strings, and nothing else but missing values."""
    cells = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return pd.api.types.infer_dtype(cells, skipna=True) == "string"


def private_columns_error(names: Sequence[str]) -> InputError:
    """Return the error for a model that reads these columns of text or identifiers, but not word by word."""
    return InputError(
        f"the model's answers depend on whole texts or identifiers, in {quote_some(names)}. Rules would have to store "
        "them, and would say nothing about new ones. If they are free text, give them as a list or in a DataFrame, "
        "with a model that cuts them into words. If they are categories, give the column pandas' type 'category' "
        "(--type COLUMN=category in a command)"
    )


def _kind(name: str, column: pd.Series, keeps_recurring_ids: bool) -> str:
    """Return ``"text"``, ``"identifier"``, or for any other column ``"category"``."""
    can_hold_strings = column.dtype.kind in "OU"
    if not can_hold_strings:
        return "category"
    filled = column.dropna()
    _, cells = distinct_cells(filled, name)
    if not any(isinstance(cell, str) for cell in cells):
        return "category"
    strings = [str(cell) for cell in cells]
    if isinstance(column.dtype, pd.CategoricalDtype):
        # The user has declared these to be categories, which is overruled only for whole documents.
        return "text" if are_documents(strings, len(filled)) else "category"
    values_recur = len(filled) >= _ROWS_PER_CATEGORY * len(strings)
    judged_name = "" if keeps_recurring_ids and values_recur else name
    return kind_of_strings(judged_name, strings, len(filled))
