"""The lines that tell a user how each column was read, and which ones to check."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from rulelens._core.decimals import number_text
from rulelens._core.matrix import Array
from rulelens._core.outliers import usual_range
from rulelens.data.preparation.text import TextFeatureSpec
from rulelens.data.readers.categories import similar_categories
from rulelens.data.readers.columns import FEATURE_KINDS, LEFT_OUT_KINDS, TypedColumn
from rulelens.errors import counted, quote_some
from rulelens.schema import Feature

_MAX_LISTED_OUTLIERS = 3
_MAX_LISTED_CATEGORIES = 6
# A longer list of columns is cut to its first few and its last.
_MAX_LISTED_COLUMNS = 64
_LEADING_COLUMNS = 8


def describe_columns(
    columns: Mapping[str, TypedColumn], text_specs: Mapping[str, TextFeatureSpec], dummies: Sequence[Feature]
) -> list[str]:
    """Return a line for each kind of column, and then one for each column whose cells look suspicious."""
    descriptions = defaultdict(list)
    dummy_columns = {column for feature in dummies for column in feature.columns}
    for name, column in columns.items():
        if name not in dummy_columns:
            descriptions[column.kind].append(_describe_column(name, column, text_specs))
    for feature in dummies:
        descriptions["category"].append(f"{feature.name} (from {len(feature.columns):,} dummy columns)")

    notes = []
    for kind in (*FEATURE_KINDS, *LEFT_OUT_KINDS):
        if kind in descriptions:
            heading = kind if kind in FEATURE_KINDS else f"left out as {kind}"
            notes.append(f"{heading}: {list_names(descriptions[kind])}")
    if "identifier" in descriptions or "date" in descriptions:
        notes.append("to keep a column that was left out, give --type COLUMN=number, category or text")

    for name, column in columns.items():
        if column.kind == "category":
            notes += notes_on_similar_categories(name, column.values)
        elif column.kind == "number":
            notes += notes_on_outliers(name, column.values)
    return notes


def notes_on_similar_categories(name: str, column: pd.Categorical) -> list[str]:
    """Return a note on the categories that may be spellings of the same one, or no note."""
    similar = similar_categories(column)
    if not similar:
        return []
    listed = quote_some(similar, _MAX_LISTED_CATEGORIES)
    return [f"check {name}: {listed} differ only in case or spelling, and count as different"]


def list_names(names: Sequence[str]) -> str:
    """Join names with commas, leaving out the middle of a long list."""
    if len(names) <= _MAX_LISTED_COLUMNS:
        return ", ".join(names)
    leading = names[:_LEADING_COLUMNS]
    hidden = names[_LEADING_COLUMNS:-1]
    return ", ".join([*leading, f"... {len(hidden):,} more ...", names[-1]])


def _describe_column(name: str, column: TypedColumn, text_specs: Mapping[str, TextFeatureSpec]) -> str:
    if column.kind in LEFT_OUT_KINDS:
        return name
    details = []
    if column.kind == "text":
        details.append(text_specs[name].description)
    elif column.kind == "category":
        details.append(counted(len(column.values.categories), "value"))
    missing_count = pd.isna(column.values).sum()
    if missing_count:
        details.append(f"{missing_count:,} missing")
    return f"{name} ({', '.join(details)})" if details else name


def notes_on_outliers(name: str, numbers: Array) -> list[str]:
    """Return a note on the cells that may be codes for a missing value, such as -9999, or no note."""
    usual = usual_range(numbers.astype(float))
    if usual is None:
        return []
    low, high = usual
    outliers = numbers[(numbers < low) | (numbers > high)]
    commonest_first = pd.Series(outliers).value_counts().index
    listed = [number_text(value) for value in commonest_first[:_MAX_LISTED_OUTLIERS]]
    if len(commonest_first) > _MAX_LISTED_OUTLIERS:
        listed.append("...")
    return [
        f"check {name}: {counted(len(outliers), 'cell')} ({', '.join(listed)}) far from the rest "
        f"({low:.4g} to {high:.4g}); if that marks a missing value, give --missing={listed[0]}"
    ]
