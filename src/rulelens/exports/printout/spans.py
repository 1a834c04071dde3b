"""Pieces of styled text, and how they are wrapped into rows."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from rulelens.exports.wording import display_length

Role: TypeAlias = Literal["plain", "keyword", "strong", "quiet"]

# A run without a space outside quotes, with any operator before it. A row never ends inside a quoted name, which could
# then not be read back.
_UNBREAKABLE = re.compile(r'( *)((?:(?:[-+=]|[<>!]=?) )?(?:"(?:[^"\\]|\\.)*"|[^ ])*)')
# A term of a formula, which goes on until a plus or minus sign that stands between spaces, outside quotes, and not
# before the number that ends an offset.
_TERM = re.compile(r' ?((?:"(?:[^"\\]|\\.)*"|(?! [-+] (?![0-9.e+-]+\))).)+)')


class Span(NamedTuple):
    """A piece of text, and what it is for, by which a terminal styles it."""

    text: str
    role: Role = "plain"


# A row of output, or a part of one that is best not broken.
Spans: TypeAlias = list[Span]


def width_of(spans: Spans) -> int:
    """Return how many characters wide spans are in a monospaced font."""
    return sum(display_length(span.text) for span in spans)


def plain_text(row: Spans) -> str:
    """Return a row without its styles."""
    return "".join(span.text for span in row).rstrip()


def padded(spans: Spans, width: int) -> Spans:
    """Return spans with enough spaces after them to fill a width."""
    return [*spans, Span(" " * (width - width_of(spans)))]


def split_at_signs(span: Span) -> list[Span]:
    """Return each term of a formula with its sign. Any other answer stays whole."""
    return [Span(term, span.role) for term in _TERM.findall(span.text)]


def paragraphs_joined(paragraphs: Iterable[Sequence[Spans]]) -> list[Spans]:
    """Return the rows of paragraphs with a blank row between any two. Empty paragraphs are skipped."""
    rows: list[Spans] = []
    for paragraph in filter(None, paragraphs):
        rows += [[], *paragraph]
    return rows[1:]


def wrapped(pieces: Sequence[Spans], width: int | None, hanging_indent: int) -> list[Spans]:
    """Join pieces with spaces. A row breaks between pieces, and inside one only if it would not fit on any row."""
    room = sys.maxsize if width is None else width
    indent = Span(" " * min(hanging_indent, room // 2))
    rows: list[Spans] = [[]]
    used = 0
    for position, piece in enumerate(pieces):
        start = len(indent.text) if position else 0
        parts = [("", piece)] if start + width_of(piece) <= room else _unbreakable_parts(piece)
        is_new_piece = position > 0
        for spaces, part in parts:
            gap = " " + spaces if is_new_piece else spaces
            is_new_piece = False
            if gap and used > len(indent.text) and used + len(gap) + width_of(part) > room:
                first, *others = part
                rows.append([indent, Span(first.text.lstrip(" "), first.role), *others])
                used = width_of(rows[-1])
            else:
                rows[-1] += [Span(gap), *part]
                used += len(gap) + width_of(part)
    return rows


def _unbreakable_parts(piece: Spans) -> Iterator[tuple[str, Spans]]:
    """Yield each part of a piece that must stay on one row, with the spaces before it."""
    spaces = ""
    part: Spans = []
    for span in piece:
        for gap, text in _UNBREAKABLE.findall(span.text):
            if gap and part:
                yield spaces, part
                spaces = ""
                part = []
            spaces += gap
            if text:
                part.append(Span(text, span.role))
    if part:
        yield spaces, part
