"""Deciding whether a column holds numbers, categories or text, and reading it as that."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rulelens._core.matrix import Array
from rulelens.data.readers.arrow_columns import declared_kind, is_nested_or_binary
from rulelens.data.readers.categories import categorical_from_strings, integers_if_whole, read_categories
from rulelens.data.readers.cells import CellReader, ParsedNumbers
from rulelens.data.readers.dates import are_dates
from rulelens.errors import InputError
from rulelens.schema.kinds import FEW_VALUES, IDENTIFIER_NAME, are_documents, kind_of_strings

FEATURE_KINDS = ("number", "category", "text")
LEFT_OUT_KINDS = ("identifier", "date", "empty", "nested")

# With this many numbers for each other cell, a column holds numbers whatever the other cells are.
_NUMBERS_PER_OTHER_CELL = 9
# Among varied numbers, up to this many different words are remarks such as "pending".
FEW_REMARKS = 3
# These start a measurement that is not exact, as in <0.1 for a value that was too small to measure.
_INEXACT_SIGNS = ("<", ">", "≤", "≥", "~", "±")


class TypedColumn(NamedTuple):
    """A column and what it holds.

    Attributes
    ----------
    kind : str
        One of `FEATURE_KINDS` or `LEFT_OUT_KINDS`.
    values : ndarray, pandas.Categorical, pandas.Series or None
        The numbers, categories or texts. A column that is left out has none.
    """

    kind: str
    values: Any = None


def read_column(cells: CellReader, name: str, given_type: str | None = None) -> TypedColumn:
    """Read a column as the user's type, or else as the kind that its cells suggest.

    Parameters
    ----------
    cells : CellReader
        The table.
    name : str
        The column.
    given_type : str, optional
        ``"number"``, ``"category"``, ``"text"`` or the name of a text preset.

    Returns
    -------
    TypedColumn

    Examples
    --------
    >>> from rulelens.data.data_settings import FileSettings
    >>> cells = CellReader(pa.table({"age": ["34", "41"], "code": ["007", "012"]}), FileSettings())
    >>> read_column(cells, "age")
    TypedColumn(kind='number', values=array([34, 41]))
    >>> read_column(cells, "code").kind
    'category'
    """
    if given_type is None:
        return _infer_column(cells, name)
    if given_type == "number":
        return TypedColumn("number", integers_if_whole(cells.numbers(name)))
    if given_type == "category":
        return TypedColumn("category", read_categories(cells, name))
    return TypedColumn("text", cells.texts(name))


def _infer_column(cells: CellReader, name: str) -> TypedColumn:
    column = cells.columns[name]
    if is_nested_or_binary(column):
        return TypedColumn("nested")
    declared = declared_kind(cells.table.field(name))
    if declared == "date" or pa.types.is_temporal(column.type):
        return TypedColumn("date")
    if declared == "category" or pa.types.is_dictionary(column.type):
        return _read_stored_categories(cells, name)
    if declared == "string":
        return _read_inferred_strings(cells, name)

    parsed = cells.parse_numbers(name)
    if _is_mostly_numbers(cells, name, parsed) and not is_digit_codes(cells, name, parsed.values):
        return _read_inferred_numbers(cells, name, parsed)
    return _read_inferred_strings(cells, name)


def _read_stored_categories(cells: CellReader, name: str) -> TypedColumn:
    """Read a column that the file stores as categorical, which some writers also do with whole documents."""
    distinct = cells.distinct(name)
    if are_documents(distinct.strings, distinct.filled_rows):
        return TypedColumn("text", cells.texts(name))
    categories = read_categories(cells, name)
    column = cells.columns[name]
    if pa.types.is_dictionary(column.type) and column.type.ordered:
        stored_order = column.combine_chunks().dictionary.to_pylist()
        in_order = [value for value in stored_order if value in categories.categories]
        if len(in_order) == len(categories.categories):
            categories = categories.reorder_categories(in_order, ordered=True)
    return TypedColumn("category", categories)


def _read_inferred_numbers(cells: CellReader, name: str, parsed: ParsedNumbers) -> TypedColumn:
    try:
        cells.require_finite(name, parsed)
    except InputError as error:
        raise InputError(f"{error}, or --type {name}=category") from None
    numbers = integers_if_whole(parsed.values)
    if _are_row_identifiers(name, numbers):
        return TypedColumn("identifier")
    return TypedColumn("number", numbers)


def _read_inferred_strings(cells: CellReader, name: str) -> TypedColumn:
    distinct = cells.distinct(name)
    if not distinct.strings:
        return TypedColumn("empty")
    if are_dates(distinct.strings):
        return TypedColumn("date")
    kind = kind_of_strings(name, distinct.strings, distinct.filled_rows)
    if kind == "text":
        return TypedColumn("text", cells.texts(name))
    if kind == "category":
        return TypedColumn("category", categorical_from_strings(distinct.codes, distinct.strings))
    return TypedColumn("identifier")


def _is_mostly_numbers(cells: CellReader, name: str, parsed: ParsedNumbers) -> bool:
    """Tell numbers with faulty cells from categories such as 2, 4 and "more", and from codes such as 113 and "A/5"."""
    numbers = parsed.values[~np.isnan(parsed.values)]
    if len(numbers) == 0:
        return False

    other_count = np.count_nonzero(parsed.is_non_numeric)
    others_are_rare = other_count <= len(numbers) / _NUMBERS_PER_OTHER_CELL
    has_single_other = other_count == 1 and len(numbers) > 1
    if others_are_rare or has_single_other:
        return True

    distinct_number_count = len(pd.unique(numbers))
    if distinct_number_count <= FEW_VALUES:
        return False

    words = _distinct_words(cells, name, parsed.is_non_numeric)
    if len(words) <= FEW_REMARKS:
        return True
    if len(words) >= distinct_number_count:
        return False
    # Remarks recur, or stand among fractions. Codes do neither.
    words_recur = len(words) <= other_count / 2
    has_fractions = bool((numbers % 1 > 0).any())
    return bool(words_recur or has_fractions)


def _distinct_words(cells: CellReader, name: str, is_non_numeric: Array) -> list[str]:
    """Return a column's distinct non-numeric cells, other than inexact measurements."""
    codes, strings = cells.distinct(name)
    non_numeric = [strings[code] for code in np.unique(codes[is_non_numeric])]
    return [string for string in non_numeric if not string.startswith(_INEXACT_SIGNS)]


def is_digit_codes(cells: CellReader, name: str, values: Array) -> bool:
    """Return whether a column's numbers are codes such as 007, which never have fractions beside them."""
    has_fractions = (values > np.floor(values)).any()
    return not has_fractions and cells.has_digit_strings(name)


def _are_row_identifiers(name: str, numbers: Array) -> bool:
    """Return whether numbers only identify their rows, judging by the column's name or by their counting up."""
    if not np.issubdtype(numbers.dtype, np.integer):
        return False
    if IDENTIFIER_NAME.search(name):
        return len(pd.unique(numbers)) > min(FEW_VALUES, len(numbers) / 2)
    return len(numbers) > FEW_VALUES and bool((np.diff(numbers) == 1).all())
