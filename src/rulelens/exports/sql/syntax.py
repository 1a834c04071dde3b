"""Names, texts and numbers, written so that SQLite, PostgreSQL and DuckDB read the same ones."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeVar

from rulelens._core.decimals import number_text
from rulelens.errors import InputError, quote_some

# The most operands that are written in a row. Each adds a level to the parsed expression, and SQLite and DuckDB
# stop at 1,000 levels.
MAX_OPERANDS = 100

LARGEST_INTEGER = 2**63 - 1

# SQLite rounds twice when it reads a number, so digits that lie almost midway between two floats can give the wrong
# one. The shortest digits are trusted only this far from their float, as a share of the gap between floats.
_SAFE_DISTANCE = 0.498
# Outside this range of magnitudes, a wider margin is kept.
_ORDINARY_MAGNITUDES = (1e-9, 1e27)
_SAFE_DISTANCE_AT_EXTREMES = 0.4
# DuckDB reads a number without an exponent as a DECIMAL, which it converts exactly only up to this many characters.
_MAX_DECIMAL_LENGTH = 15

_Item = TypeVar("_Item")


def number(value: float) -> str:
    """Write a float so that every engine reads back the same one.

    Examples
    --------
    >>> number(0.25), number(0.002877)
    ('0.25', '2.87699999999999978e-03')
    """
    if not math.isfinite(value):
        raise InputError(f"SQL has no portable way to write the number {value}")
    shortest = number_text(value)
    if _may_be_misread(shortest, value):
        return f"{value:.17e}"
    if len(shortest) > _MAX_DECIMAL_LENGTH and "e" not in shortest:
        return f"{shortest}e0"
    return shortest


def identifier(name: str) -> str:
    """Write the name of a column or table."""
    return _quoted(name, '"')


def string(text: str) -> str:
    """Write a text constant."""
    return _quoted(text, "'")


def comment(text: str) -> str:
    """Write a comment. Spaces around each asterisk keep the user's names in it from ending it, or opening another."""
    return f"/* {text.replace('*', ' * ')} */"


def string_list(texts: Iterable[str]) -> str:
    """Write texts as the list that follows ``IN``."""
    return "(" + ", ".join(map(string, texts)) + ")"


def constants(values: Sequence[Any]) -> list[str]:
    """Write the values of one column. A column has one type, so all become text if any of them is text."""
    if any(isinstance(value, str) for value in values):
        check_distinct_as_text(values)
        return [string(str(value)) for value in values]
    return [number(value) if isinstance(value, float) else str(value).upper() for value in values]


def check_distinct_as_text(values: Sequence[Any]) -> None:
    """Refuse values such as ``1`` and ``"1"``, which a text column cannot tell apart."""
    repeated = [text for text, count in Counter(map(str, values)).items() if count > 1]
    if repeated:
        raise InputError(f"a column in SQL cannot hold {quote_some(repeated)} both as text and as a number")


def operand_groups(items: Sequence[_Item]) -> list[Sequence[_Item]]:
    """Split items into consecutive groups of at most `MAX_OPERANDS`."""
    return [items[start : start + MAX_OPERANDS] for start in range(0, len(items), MAX_OPERANDS)]


def joined(operands: Sequence[str], operator: str) -> str:
    """Join the operands of an associative operator, with brackets that keep the parsed expression shallow."""
    while len(operands) > MAX_OPERANDS:
        operands = [f"({operator.join(group)})" for group in operand_groups(operands)]
    return operator.join(operands)


def _may_be_misread(digits: str, value: float) -> bool:
    """Say whether SQLite may read the digits as a neighbour of the float that they stand for."""
    smallest, largest = _ORDINARY_MAGNITUDES
    is_ordinary = smallest < abs(value) < largest
    safe_distance = _SAFE_DISTANCE if is_ordinary else _SAFE_DISTANCE_AT_EXTREMES
    gap_between_floats = math.ulp(math.nextafter(value, 0))
    distance = abs(Fraction(digits) - Fraction(value))
    return distance > Fraction(safe_distance) * Fraction(gap_between_floats)


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return quote + text.replace(quote, quote + quote) + quote
