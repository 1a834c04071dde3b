"""Decide what each column of a table holds."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rulelens._core.matrix import Array
from rulelens.data.readers.cells import TRUTH, Cells, expand, is_numeric, is_readable
from rulelens.errors import InputError, quote_some
from rulelens.schema.kinds import (
    FEW_VALUES,
    IDENTIFIER_NAME,
    are_documents,
    kind_of_strings,
    looks_continuous,
    spread_strings,
)
from rulelens.schema.matching import NOT_A_NUMBER, folded, number_in
from rulelens.schema.numbers import read_numbers

LEFT_OUT = ("identifier", "date", "empty", "nested")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}([-/.])\d\d?\2\d\d?|(19|20)\d\d[-/][01]\d|\d\d?([-/]|\. ?)\d\d?\4\d\d(\d\d)?"
    rf"|(\d\d?\.?[- ])?{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
)
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?"
_DATE = re.compile(rf"({_DAY})(,?[ t]{_TIME})?|{_TIME}", re.IGNORECASE)
_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,14}))(?:[.,](?:00?|0{4,}))?")  # Three zeros may be thousands.
_BOUNDED = re.compile(r"[<>≤≥~±]")  # Before a number, as in <0.1 for a value that was too small to measure.
_FEW_STRAYS = 3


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
    pairs = list(zip(wholes, strings, strict=True))
    if any(wholes) and all(whole or string.lower() in NOT_A_NUMBER for whole, string in pairs):
        return expand(positions, [whole and int(whole[1]) for whole in wholes])
    if any(wholes):  # Among other values too, 1 and 1.0 are one.
        written = set(strings)
        strings = [whole[1] if whole and whole[1] in written else string for whole, string in pairs]
    return _named(positions, strings)


def class_labels(cells: Cells, name: str, kind: str | None) -> pd.Categorical:
    """Return the target column. Where its cells leave open what the classes are, ``kind`` must settle it."""
    if kind == "number":
        positions, values = pd.factorize(cells.numbers(name))
        column = expand(positions, _narrow(values).tolist())
    else:
        column = categories(cells, name)
    if kind not in (None, "number"):
        return column
    written = pa.array(column.categories.astype(str).tolist(), pa.large_string())
    numbers = pd.Series(read_numbers(written, name, usual_mark=lambda: ".")[0])
    codes = column.codes[column.codes >= 0]
    measured = numbers.to_numpy()[codes]
    is_number = ~np.isnan(measured)
    if is_number.sum() > len(codes) / 2 and looks_continuous(measured[is_number]) and not cells.holds_codes(name):
        raise InputError(
            f"the target {name!r} holds {numbers.nunique():,} different numbers, from {numbers.min():g} to "
            f"{numbers.max():g}, so it looks like a measurement, and rulelens explains classifiers. Cut it into "
            f"classes, or give --type {name}=category if each number is a class"
        )
    twins = column.categories[numbers.notna() & numbers.duplicated(keep=False)]
    are_plain_numbers = None not in map(number_in, column.categories)
    if len(twins) and are_plain_numbers and not cells.holds_codes(name):
        raise InputError(
            f"the target {name!r} writes one number in several ways: {quote_some(sorted(twins))}. Give "
            f"--type {name}=number if they are one class, or --type {name}=category if they are not"
        )
    return column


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
        positions, strings = cells.distinct(name)
        if are_documents(strings, int(np.count_nonzero(positions >= 0))):
            return Column("text", cells.text(name))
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
    sample = spread_strings(strings)
    if sum(bool(_DATE.fullmatch(string)) for string in sample) > 0.7 * len(sample):
        return Column("date")
    kind = kind_of_strings(name, strings, int(np.count_nonzero(positions >= 0)))
    if kind == "text":
        return Column(kind, cells.text(name))
    return Column(kind, _named(positions, strings) if kind == "category" else None)


def _holds_numbers(cells: Cells, name: str, values: Array, is_stray: Array) -> bool:
    """Tell numbers with faulty cells from categories such as 2, 4 and "more", and from codes such as 113 and "A/5"."""
    numbers = values[~np.isnan(values)]
    stray_count = np.count_nonzero(is_stray)
    if not stray_count or not len(numbers):
        return bool(len(numbers))
    if stray_count <= len(numbers) / 9 or stray_count == 1 < len(numbers):
        return True
    distinct = len(pd.unique(numbers))
    if distinct <= FEW_VALUES:
        return False
    positions, strings = cells.distinct(name)
    strays = [strings[position] for position in np.unique(positions[is_stray])]
    words = [stray for stray in strays if not _BOUNDED.match(stray)]
    # Remarks recur and stand among fractions. Codes do neither.
    are_remarks = len(words) <= stray_count / 2 or (numbers % 1 > 0).any()
    return len(words) <= _FEW_STRAYS or (len(words) < distinct and bool(are_remarks))


def _counts_rows(name: str, numbers: Array) -> bool:
    """Whether whole numbers only identify their rows, going by the column's name or by their counting up."""
    if numbers.dtype.kind != "i":
        return False
    if IDENTIFIER_NAME.search(name):
        return len(pd.unique(numbers)) > min(FEW_VALUES, len(numbers) / 2)
    return len(numbers) > FEW_VALUES and bool((np.diff(numbers) == 1).all())


def _named(positions: Array, strings: list[str]) -> pd.Categorical:
    truths = [TRUTH.get(string.lower()) for string in strings]
    return expand(positions, strings if None in truths else truths)


def _narrow(values: Array) -> Array:
    """Return whole numbers as integers."""
    return values.astype(np.int64) if ((values == np.rint(values)) & (np.abs(values) <= 2**53)).all() else values
