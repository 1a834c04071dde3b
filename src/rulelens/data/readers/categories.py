"""Reading a column as categories."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.decimals import LARGEST_EXACT_INTEGER
from rulelens._core.matrix import Array
from rulelens.data.readers.arrow_columns import stores_numbers
from rulelens.data.readers.cells import MISSING_CODE, CellReader, decode
from rulelens.schema.matching import NOT_A_NUMBER, folded

_BOOLEANS = {"true": True, "false": False}
_WHOLE_NUMBER = re.compile(
    r"""
    (?P<integer> [+-]? (?: 0 | [1-9][0-9]{0,14} ) )  # With no leading zero, and few enough digits for a float.
    (?: [.,] (?: 0{1,2} | 0{4,} ) )?                 # Exactly three zeros may be thousands, and no decimals.
    """,
    re.VERBOSE,
)


def read_categories(cells: CellReader, name: str) -> pd.Categorical:
    """Return a column of categories. They stay as written, unless all are whole numbers or all are booleans."""
    if stores_numbers(cells.columns[name]) and not cells.has_digit_strings(name):
        return read_numbers_as_categories(cells, name)

    codes, strings = cells.distinct(name)
    integer_parts = [_integer_part(string) for string in strings]
    if not any(integer_parts):
        return categorical_from_strings(codes, strings)

    other_strings = [string for string, part in zip(strings, integer_parts, strict=True) if part is None]
    if all(string.lower() in NOT_A_NUMBER for string in other_strings):
        integers = [None if part is None else int(part) for part in integer_parts]
        return categorical_from_codes(codes, integers)

    # Among other values too, 1.0 is the same category as 1.
    written = set(strings)
    merged = []
    for string, part in zip(strings, integer_parts, strict=True):
        merged.append(part if part is not None and part in written else string)
    return categorical_from_strings(codes, merged)


def read_numbers_as_categories(cells: CellReader, name: str) -> pd.Categorical:
    """Return a column in which each distinct number is a category, however it is written."""
    codes, numbers = pd.factorize(cells.numbers(name))
    return categorical_from_codes(codes, integers_if_whole(numbers).tolist())


def categorical_from_strings(codes: Array, strings: list[str]) -> pd.Categorical:
    """Return the column that has ``strings[code]`` in each row, as booleans if all of them are true or false."""
    if all(string.lower() in _BOOLEANS for string in strings):
        booleans = [_BOOLEANS[string.lower()] for string in strings]
        return categorical_from_codes(codes, booleans)
    return categorical_from_codes(codes, strings)


def categorical_from_codes(codes: Array, values: Sequence[Any]) -> pd.Categorical:
    """Return the column that has ``values[code]`` in each row. Equal values are one category, and None is missing."""
    category_of_value, categories = pd.factorize(np.array(values, dtype=object))
    category_of_row = decode(codes, category_of_value, missing=MISSING_CODE)
    # Going through a list lets pandas give the categories their own type in place of ``object``.
    return pd.Categorical.from_codes(category_of_row, pd.Index(categories.tolist()))


def as_model_takes(values: Any) -> Any:
    """Return a full column of true and false as plain booleans, as pandas would read it, and any other unchanged."""
    if isinstance(values, pd.Categorical) and values.categories.dtype == bool and not values.isna().any():
        return np.asarray(values)
    return values


def integers_if_whole(numbers: Array) -> Array:
    """Return floats as integers if every one of them is whole, and otherwise unchanged."""
    is_whole = numbers == np.rint(numbers)
    is_exact = np.abs(numbers) <= LARGEST_EXACT_INTEGER
    if (is_whole & is_exact).all():
        return numbers.astype(np.int64)
    return numbers


def similar_categories(column: pd.Categorical) -> list[str]:
    """Return the categories that differ from another only in letter case, Unicode form or a final full stop."""
    names = pd.Series(column.categories.astype(str), dtype=object)
    simplified = names.map(lambda name: folded(name).rstrip("."))
    return sorted(names[simplified.duplicated(keep=False)], key=folded)


def _integer_part(string: str) -> str | None:
    """Return ``"12"`` for a whole number such as ``"12"`` or ``"12.0"``, and None for any other string."""
    match = _WHOLE_NUMBER.fullmatch(string)
    return match["integer"] if match else None
