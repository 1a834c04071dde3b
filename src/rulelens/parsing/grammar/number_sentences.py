"""Reading the two sentences that name a number and give its bounds."""

import re
from collections.abc import Sequence

from rulelens.exports.notes import BOUNDS_OPENING, TARGET_OPENING
from rulelens.parsing.grammar.syntax import Document, Value
from rulelens.parsing.grammar.tokens import Cursor
from rulelens.parsing.grammar.values import as_number, read_value, sees_digit_group, without_full_stop

_TARGET = re.compile(r"\s*+" + TARGET_OPENING.replace(" ", r"\s++").replace("'", "['’]"), re.IGNORECASE)
# The sentence is known without its last word, so that a slip there does not drop the bounds in silence.
_BOUNDS_START = BOUNDS_OPENING.lower().removesuffix(" between")
_BOUNDS = re.compile(r"\s*+" + _BOUNDS_START.replace(" ", r"\s++") + r"\b", re.IGNORECASE)


def take_number_sentences(rows: Sequence[str], top: int, document: Document) -> list[str]:
    """Read the sentences into a document wherever they stand from the row ``top`` on.

    Returns
    -------
    list of str
        The rows, with empty ones in place of the sentences.
    """
    remaining = list(rows)
    for index in range(top, len(rows)):
        if _TARGET.match(rows[index]):
            cursor = Cursor(rows, index)
            document.target = _read_target(cursor)
        elif _BOUNDS.match(rows[index]):
            cursor = Cursor(rows, index)
            if document.bounds is not None:
                raise cursor.peek().error(f"line {document.bounds[0].token.line} gives bounds too; delete one of them")
            document.bounds = _read_bounds(cursor)
        else:
            continue
        cursor.take(".")
        if not cursor.is_at_new_line:
            raise cursor.unexpected("the end of the line")
        remaining[index : cursor.previous.line] = [""] * (cursor.previous.line - index)
    return remaining


def _read_target(cursor: Cursor) -> Value:
    for _ in TARGET_OPENING.split():
        cursor.read()
    return without_full_stop(read_value(cursor, "the name of the number"))


def _read_bounds(cursor: Cursor) -> tuple[Value, Value]:
    cursor.expect(_BOUNDS_START)
    cursor.expect("between")
    low = read_value(cursor, "the least answer")
    cursor.expect("and")
    high = read_value(cursor, "the greatest answer")
    if sees_digit_group(cursor):
        raise cursor.unexpected("the end of the sentence")
    if as_number(low) > as_number(high):
        raise low.token.error("the first bound is above the second; give the least answer first")
    if cursor.take(","):
        while _sees_rest_of_sentence(cursor):
            cursor.read()
    return low, high


def _sees_rest_of_sentence(cursor: Cursor) -> bool:
    token = cursor.peek()
    is_over = cursor.previous.text.endswith(".") or token.line > cursor.previous.line + 1
    return not is_over and (token.kind == "word" or token.key in (",", ":"))
