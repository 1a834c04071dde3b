"""CSV whose cells stay text in a spreadsheet."""

import re
from typing import Any

import numpy as np
import pandas as pd

# A signed number or a lone sign is no formula, and is a common class label.
_FORMULA = re.compile(r"(?![+-](?:\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?)?\Z)(?:\s*[=+\-@]|[\t\r])")


def csv_text(frame: pd.DataFrame, index: bool = False, header: bool = True) -> str:
    """Return a table as CSV, with an apostrophe before each cell that a spreadsheet would run as a formula."""
    table = frame.reset_index(allow_duplicates=True) if index else frame
    safe = pd.DataFrame({place: _column(column) for place, (_, column) in enumerate(table.items())})
    options = {"index": False, "header": header and [_cell(name) for name in table.columns]}
    text = safe.to_csv(lineterminator="\n", **options)
    # Python before 3.13 quotes a carriage return only if the line ending has one, and a bare one starts a new row.
    return safe.to_csv(lineterminator="\r\n", **options) if "\r" in text else text


def is_formula(value: Any) -> bool:
    """Say whether a spreadsheet would run a cell."""
    return isinstance(value, str) and bool(_FORMULA.match(value))


def _cell(value: Any) -> Any:
    return f"'{value}" if is_formula(value) else value


def _column(column: pd.Series) -> Any:
    if column.dtype.kind not in "OU":
        return column.array
    codes, values = pd.factorize(column.astype("str").where(column.notna()))
    return np.array([*map(_cell, values), None], object)[codes]
