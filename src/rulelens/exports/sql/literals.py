"""Names, texts and numbers, written so that SQLite, PostgreSQL and DuckDB read the same ones."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from rulelens._core.decimals import number_text
from rulelens.errors import InputError, quote_some

MAX_OPERANDS = 100  # In a row. SQLite and DuckDB stop at 1,000 levels of expression.


def number(value: float) -> str:
    """Write a float so that every engine reads back the same one."""
    if not math.isfinite(value):
        raise InputError(f"SQL has no portable way to write the number {value}")
    text = number_text(value)
    # SQLite rounds twice, so digits that lie almost midway between two floats can give the wrong one.
    leeway = Fraction(0.498 if 1e-9 < abs(value) < 1e27 else 0.4) * Fraction(math.ulp(math.nextafter(value, 0)))
    if abs(Fraction(text) - Fraction(value)) > leeway:
        return f"{value:.17e}"
    # Without an exponent DuckDB reads a DECIMAL, which it converts exactly only if it is short.
    return f"{text}e0" if len(text) > 15 and "e" not in text else text


def identifier(name: str) -> str:
    """Write the name of a column or table."""
    return _quoted(name, '"')


def string(text: str) -> str:
    """Write a text."""
    return _quoted(text, "'")


def strings(texts: Iterable[str]) -> str:
    """Write texts as the list of an ``IN`` test."""
    return f"({', '.join(map(string, texts))})"


def constants(values: Sequence[Any]) -> list[str]:
    """Write the values of one column, which are all text if any is."""
    if not any(isinstance(value, str) for value in values):
        return [number(value) if isinstance(value, float) else str(value).upper() for value in values]
    if twins := [text for text, count in Counter(map(str, values)).items() if count > 1]:
        raise InputError(f"a column in SQL cannot hold {quote_some(twins)} both as text and as a number")
    return [string(str(value)) for value in values]


def joined(parts: Sequence[str], operator: str) -> str:
    """Join the operands of an associative operator without nesting deeply."""
    while len(parts) > MAX_OPERANDS:
        starts = range(0, len(parts), MAX_OPERANDS)
        parts = [f"({operator.join(parts[start : start + MAX_OPERANDS])})" for start in starts]
    return operator.join(parts)


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, mark * 2) + mark
