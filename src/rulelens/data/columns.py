"""Decide what each column of a table holds."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rulelens.data.cells import NOT_A_NUMBER, TRUTH, Cells, expand, is_numeric, is_readable
from rulelens.data.header import folded
from rulelens.errors import InputError
from rulelens.matrix import Array
from rulelens.schema import MAX_CATEGORIES

LEFT_OUT = ("identifier", "date", "empty", "nested")

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^(index|row|unnamed: \d+)$)|[a-z](Id|ID)$")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}([-/.])\d\d?\2\d\d?|(19|20)\d\d[-/][01]\d|\d\d?([-/]|\. ?)\d\d?\4\d\d(\d\d)?"
    rf"|(\d\d?\.?[- ])?{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
)
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?"
_DATE = re.compile(rf"({_DAY})(,?[ t]{_TIME})?|{_TIME}", re.IGNORECASE)
_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,14}))(?:[.,](?:00?|0{4,}))?")  # Three zeros may be thousands.
_FEW = 20  # So few distinct values can be categories in a table of any size.


class Column(NamedTuple):
    """``kind`` is ``number``, ``category``, ``text``, or one of `LEFT_OUT`, which have no values."""

    kind: str
    values: Any = None


def read_column(cells: Cells, name: str, kind: str | None = None) -> Column:
    """Read a column as the given kind, or as the kind that its cells suggest."""
    if kind is None:
        return _infer(cells, name)
    if kind == "number":
        return Column(kind, _narrow(cells.numbers(name)))
    return Column(kind, categories(cells, name)) if kind == "category" else Column("text", cells.text(name))


def categories(cells: Cells, name: str) -> pd.Categorical:
    """Return a column of categories or labels. They stay as written, unless all are whole numbers or booleans."""
    if is_numeric(cells.columns[name]) and not cells.holds_codes(name):
        positions, numbers = pd.factorize(cells.numbers(name))
        return expand(positions, _narrow(numbers).tolist())
    positions, strings = cells.distinct(name)
    wholes = [_WHOLE.fullmatch(string) for string in strings]
    if any(wholes) and all(
        whole or string.lower() in NOT_A_NUMBER for whole, string in zip(wholes, strings, strict=True)
    ):
        return expand(positions, [whole and int(whole[1]) for whole in wholes])
    return _named(positions, strings)


def case_twins(column: pd.Categorical) -> list[str]:
    """Return categories that may be spellings of the same one."""
    names = pd.Series(column.categories.astype(str), dtype=object)
    return sorted(names[names.map(lambda name: folded(name).rstrip(".")).duplicated(keep=False)], key=folded)


def _infer(cells: Cells, name: str) -> Column:
    column = cells.columns[name]
    if not is_readable(column):
        return Column("nested")
    if pa.types.is_temporal(column.type):
        return Column("date")
    if pa.types.is_dictionary(column.type):
        return Column("category", categories(cells, name))
    values, odd = parsed = cells.parse(name)
    if _holds_numbers(cells, name, values, odd) and ((values > np.floor(values)).any() or not cells.holds_codes(name)):
        try:
            numbers = _narrow(cells.numbers(name, parsed))
        except InputError as error:
            raise InputError(f"{error}, or --type {name}=category") from None
        return Column("identifier") if _counts_rows(name, numbers) else Column("number", numbers)
    positions, strings = cells.distinct(name)
    if not strings:
        return Column("empty")
    sample, filled = strings[:: len(strings) // 200 + 1], np.count_nonzero(positions >= 0)
    if sum(bool(_DATE.fullmatch(string)) for string in sample) > 0.7 * len(sample):
        return Column("date")
    varied = len(strings) > filled / 2
    if np.mean([len(string.split()) for string in sample]) >= 3 and (varied or len(strings) > 10 * _FEW):
        return Column("text", cells.text(name))
    named_so = _IDENTIFIER_NAME.search(name) and (varied or len(strings) > _FEW)
    if named_so or (varied and len(strings) > _FEW) or len(strings) > MAX_CATEGORIES:
        return Column("identifier")
    return Column("category", _named(positions, strings))


def _holds_numbers(cells: Cells, name: str, values: Array, odd: Array) -> bool:
    """Tell numbers with a few faulty cells from categories such as 2, 4 and "more"."""
    numbers, others = np.count_nonzero(~np.isnan(values)), np.count_nonzero(odd)
    if not others or not numbers:
        return bool(numbers)
    if others <= numbers / 9 or others == 1 < numbers:
        return True
    return len(pd.unique(values)) > _FEW and len(np.unique(cells.distinct(name)[0][odd])) <= 3


def _counts_rows(name: str, numbers: Array) -> bool:
    """Whether whole numbers only identify their rows, going by the column's name or by their counting up."""
    if numbers.dtype.kind != "i":
        return False
    if _IDENTIFIER_NAME.search(name):
        return len(pd.unique(numbers)) > min(_FEW, len(numbers) / 2)
    return len(numbers) > _FEW and bool((np.diff(numbers) == 1).all())


def _named(positions: Array, strings: list[str]) -> pd.Categorical:
    truths = [TRUTH.get(string.lower()) for string in strings]
    return expand(positions, strings if None in truths else truths)


def _narrow(values: Array) -> Array:
    """Return whole numbers as integers."""
    return values.astype(np.int64) if ((values == np.rint(values)) & (np.abs(values) <= 2**53)).all() else values
