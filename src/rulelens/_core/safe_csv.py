"""Writing CSV in which a spreadsheet does not run any cell as a formula."""

import re
from typing import Any

import numpy as np
import pandas as pd

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
# A signed number or a lone sign starts like a formula, but is harmless and a common class label.
_SIGN_OR_SIGNED_NUMBER = re.compile(r"[+-](?:\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?)?")
_TEXT_KINDS = "OU"  # NumPy's codes for objects and for strings.


def csv_text(frame: pd.DataFrame, index: bool = False, header: bool = True) -> str:
    """Return a table as CSV, with an apostrophe before each cell that a spreadsheet would run as a formula.

    Parameters
    ----------
    frame : DataFrame
        The table.
    index : bool
        Whether to write its index as the first columns.
    header : bool
        Whether to write the names of the columns.

    Examples
    --------
    >>> print(csv_text(pd.DataFrame({"label": ["=1+1", "-1"]})))
    label
    '=1+1
    -1
    """
    if index:
        frame = frame.reset_index(allow_duplicates=True)
    # The columns are keyed by position, because their names may repeat.
    columns = [_escape_column(column) for _, column in frame.items()]
    escaped = pd.DataFrame(dict(enumerate(columns)))
    names = [_escape_cell(name) for name in frame.columns] if header else False

    text = escaped.to_csv(index=False, header=names, lineterminator="\n")
    if "\r" in text:
        # An unquoted carriage return starts a new row, and Python before 3.13 quotes one only if lines end with it.
        text = escaped.to_csv(index=False, header=names, lineterminator="\r\n")
    return text


def is_formula(value: Any) -> bool:
    """Return whether a spreadsheet would run a cell as a formula."""
    if not isinstance(value, str) or not _FORMULA_START.match(value):
        return False
    return not _SIGN_OR_SIGNED_NUMBER.fullmatch(value)


def _escape_cell(value: Any) -> Any:
    return f"'{value}" if is_formula(value) else value


def _escape_column(column: pd.Series) -> Any:
    if column.dtype.kind not in _TEXT_KINDS:
        return column.array
    texts = column.astype("str").where(column.notna())
    positions, distinct = pd.factorize(texts)
    escaped = [_escape_cell(text) for text in distinct]
    escaped.append(None)  # pandas gives a missing cell the position -1, which selects this last entry.
    return np.array(escaped, object)[positions]
