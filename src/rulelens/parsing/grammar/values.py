"""Reading names, numbers, and the figures that follow an answer."""

import math

from rulelens.exports.wording import KEYWORDS
from rulelens.parsing.grammar.syntax import Value
from rulelens.parsing.grammar.tokens import Cursor, Token, closest
from rulelens.parsing.limits import MAX_WORDS_IN_NAME

SIGNS = ("+", "-")
CONNECTIVES = ("AND", "THEN")
BOOLEANS = ("true", "false")
# A name of several words without quotes ends before any of these.
_NAME_ENDS = KEYWORDS | {"above", "below", "starts", "always", "where"}
_FIGURE_KEYS = frozenset(
    {"covers", "agrees", "no", "row", "rule", "rules", "to", "proven", "estimated"} | {"%", "<", ">", ",", "-"}
)
_MOST_FIGURE_TOKENS = 20  # In one pair of brackets.


def number_length(cursor: Cursor, distance: int = 0) -> int:
    """Return how many tokens the next number has with its sign, or 0 if no number comes next."""
    sign_length = int(cursor.peek(distance).key in SIGNS)
    return sign_length + 1 if cursor.peek(distance + sign_length).kind == "number" else 0


def name_length(cursor: Cursor, distance: int = 0) -> int:
    """Return how many tokens the next name or number has, or 0 if none comes next."""
    first = cursor.peek(distance)
    if first.kind == "quoted" or first.key in BOOLEANS:
        return 1
    if first.key in SIGNS and cursor.peek(distance + 1).key == "inf":
        return 2
    if first.kind != "word" or first.key in KEYWORDS:
        return number_length(cursor, distance)
    length = 1
    while length < MAX_WORDS_IN_NAME and _continues_name(first, cursor.peek(distance + length)):
        length += 1
    return length


def _continues_name(first: Token, token: Token) -> bool:
    if token.kind != "word" or token.line != first.line or token.key in _NAME_ENDS:
        return False
    # In "job = nurse THNE yes", the error is to point at the misspelt keyword.
    stands_out = token.text.isupper() and not first.text.isupper()
    return not (stands_out and closest(token.text, CONNECTIVES))


def read_value(cursor: Cursor, expected: str) -> Value:
    """Read a name or a number. ``expected`` says what it stands for."""
    length = name_length(cursor)
    if not length:
        if not cursor.is_at_new_line:
            raise cursor.peek().error(f"expected {expected}; if this starts its name, put the name in double quotes")
        raise cursor.unfinished(expected)
    tokens = [cursor.read() for _ in range(length)]
    first = tokens[0]
    if first.kind == "quoted":
        return Value(first, first.unquoted())
    if first.key in SIGNS:
        text = first.key.strip("+") + tokens[1].text
        return Value(first._replace(kind="number", text=text), text)
    text = " ".join(token.text for token in tokens)
    return Value(first._replace(text=text), text)


def as_number(value: Value) -> float:
    """Return the finite number that a value must be."""
    if value.token.kind != "number":
        raise value.token.error("expected a number such as 1234.5, without quotes or a unit")
    number = float(value.text)
    if not math.isfinite(number):
        raise value.token.error("the number is too large")
    return number


def read_number(cursor: Cursor) -> float:
    """Read a number with any sign."""
    return as_number(read_value(cursor, "a number"))


def sees_digit_group(cursor: Cursor, distance: int = 0) -> bool:
    """Say whether a comma and further digits come next, as after the 120 of ``120,000``."""
    comma, digits = cursor.peek(distance), cursor.peek(distance + 1)
    return comma.key == "," and digits.kind == "number" and digits.touches(comma)


def without_full_stop(name: Value) -> Value:
    """Return the name that ends a sentence. If it has no quotes, the full stop was read as part of it."""
    return name._replace(text=name.text.removesuffix(".")) if name.token.kind == "word" else name


def sees_numbering(cursor: Cursor) -> bool:
    """Say whether the number of a rule or a class, such as ``3.`` or ``3)``, comes next."""
    return cursor.peek().kind == "number" and cursor.peek(1).key in (".", ")")


def take_numbering(cursor: Cursor) -> str:
    """Read the number of a rule or a class and return its digits, or nothing if there is none."""
    if not sees_numbering(cursor):
        return ""
    number = cursor.read()
    cursor.read()
    return number.text


def skip_figures(cursor: Cursor) -> bool:
    """Read past an answer's coverage, agreement or gap, and proof. Say whether they claim that it covers no row."""
    figures: list[str] = []
    while length := _figure_length(cursor):
        figures += [cursor.read().text for _ in range(length)]
    return "%" in figures and figures[figures.index("%") - 1] == "0"


def _figure_length(cursor: Cursor) -> int:
    """Return how many tokens the next share, gap or remark in brackets has, or 0 if something else comes next."""
    if cursor.sees("("):
        for distance in range(1, _MOST_FIGURE_TOKENS):
            token = cursor.peek(distance)
            if token.key == ")":
                return distance + 1
            if token.kind != "number" and token.key not in _FIGURE_KEYS:
                break
        return 0
    if cursor.is_at_new_line:
        return 0
    start = int(cursor.peek().key in ("<", ">"))
    if cursor.peek(start).kind == "number" and cursor.sees("%", start + 1):
        return start + 2
    if cursor.previous.key == "%" and cursor.peek().kind == "number" and not sees_numbering(cursor):
        length = 1
        while sees_digit_group(cursor, length):
            length += 2
        return length
    return int(cursor.sees("-"))
