"""Cutting text into words, numbers, quoted names and symbols, each of which knows where it stands."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Literal, NamedTuple

from rulelens.errors import InputError

# An opening quote is a token even without its closing one, so that no text makes the search start over.
_TOKEN = re.compile(
    r"""
    (?P<quoted> "(?:[^"\\]|\\.)*+"? | [“”„](?:[^“”"\\]|\\.)*+[“”"]? | ['‘’](?:[^'’]|['’](?=\w))*+['’]? )
    | (?P<number> (?>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?) (?!\w) )
    | (?P<word> \w (?:[\w./\u0300-\u036f-]|['’](?=\w))*+ (?:\[[0-9]+(?:,[0-9]+)*+\])? )
    | (?P<comment> \#.* )
    | (?P<symbol> <= | >= | != | == | <> | \S )
    """,
    re.VERBOSE,
)
# What word processors and other languages make of the symbols.
_PLAIN_SYMBOLS = {"≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "==": "=", "−": "-", "–": "-", "×": "*"}
_SINGLE_QUOTES = "'‘’"
_DOUBLE_QUOTES = '"“”„'
_ESCAPED_CHARACTER = re.compile(r"\\(.)")
_LONGEST_SHOWN_WORD = 60


class Token(NamedTuple):
    """One piece of the text.

    Attributes
    ----------
    kind : {"word", "number", "quoted", "symbol", "end"}
        What it is.
    text : str
        The piece as it was written.
    key : str
        What the grammar compares: a word in lower case, or a symbol in its plain form. Other kinds have none.
    line, offset : int
        Its line, counted from 1, and the number of characters before it on that line.
    """

    kind: Literal["word", "number", "quoted", "symbol", "end"]
    text: str
    key: str
    line: int
    offset: int

    @property
    def place(self) -> str:
        """Words that lead a reader to the token."""
        if self.kind == "end":
            return f"line {self.line}, at the end of the text"
        shown = self.text if len(self.text) <= _LONGEST_SHOWN_WORD else self.text[:_LONGEST_SHOWN_WORD] + "…"
        return f"line {self.line}, at {shown!r} (character {self.offset + 1})"

    def error(self, problem: str) -> InputError:
        """Return an error that points to the token."""
        return InputError(f"{self.place}: {problem}")

    def touches(self, earlier: "Token") -> bool:
        """Say whether the token follows another without a space."""
        return self.line == earlier.line and self.offset == earlier.offset + len(earlier.text)

    def unquoted(self) -> str:
        """Return the text of a word or a number, or what stands between a pair of quotes."""
        if self.kind != "quoted":
            return self.text
        quotes = _SINGLE_QUOTES if self.text[0] in _SINGLE_QUOTES else _DOUBLE_QUOTES
        if len(self.text) < 2 or self.text[-1] not in quotes:
            raise self.error("the quote is not closed on this line")
        inside = self.text[1:-1]
        if quotes == _SINGLE_QUOTES:
            return inside
        straightened = _ESCAPED_CHARACTER.sub(lambda found: r"\"" if found[1] in quotes else found[0], inside)
        try:
            return str(json.loads(f'"{straightened}"', strict=False))
        except ValueError:
            raise self.error(r"between quotes, write \\ for a backslash and \" for a quote") from None


def tokens_in(row: str, line: int) -> Iterator[Token]:
    """Yield the tokens of one line, without its comment.

    Examples
    --------
    >>> [token.key or token.unquoted() for token in tokens_in("IF age≥40 AND job = “head nurse”  # new", 1)]
    ['if', 'age', '>=', '40', 'and', 'job', '=', 'head nurse']
    """
    for found in _TOKEN.finditer(row):
        text = found[0]
        match found.lastgroup:
            case "word":
                yield Token("word", text, text.lower(), line, found.start())
            case "symbol":
                yield Token("symbol", text, _PLAIN_SYMBOLS.get(text, text), line, found.start())
            case "number":
                yield Token("number", text, "", line, found.start())
            case "quoted":
                yield Token("quoted", text, "", line, found.start())


def closest(text: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate of which a text may be a misspelling, if there is one."""
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(text[:_LONGEST_SHOWN_WORD].lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


class Cursor:
    """Reads the tokens of some lines in order. They are cut only when they are reached.

    Parameters
    ----------
    rows : sequence of str
        All lines of the text.
    start : int
        The index of the first line to read.

    Attributes
    ----------
    previous : Token
        The token that was read last.
    """

    def __init__(self, rows: Sequence[str], start: int = 0) -> None:
        self._tokens = (token for index in range(start, len(rows)) for token in tokens_in(rows[index], index + 1))
        self._ahead: deque[Token] = deque()
        self._end = Token("end", "", "", len(rows), 0)
        self.previous = Token("end", "", "", start, 0)

    def peek(self, distance: int = 0) -> Token:
        """Return the next token, or one so many further on, without reading it."""
        while len(self._ahead) <= distance:
            self._ahead.append(next(self._tokens, self._end))
        return self._ahead[distance]

    def read(self) -> Token:
        """Return the next token, and move past it."""
        self.previous = self.peek()
        return self._ahead.popleft()

    def sees(self, phrase: str, distance: int = 0) -> bool:
        """Say whether the words or symbols of a phrase come next, in any letter case."""
        return all(self.peek(position).key == key for position, key in enumerate(phrase.split(), distance))

    def take(self, *phrases: str) -> str:
        """Read the first of some phrases that comes next and return it, or return an empty string."""
        for phrase in phrases:
            if self.sees(phrase):
                for _ in phrase.split():
                    self.read()
                return phrase
        return ""

    def expect(self, phrase: str) -> None:
        """Read a phrase that must come next."""
        if not self.take(phrase):
            raise self.unexpected(repr(phrase))

    @property
    def is_at_new_line(self) -> bool:
        """Whether the line of the last token has no more."""
        return self.peek().kind == "end" or self.peek().line > self.previous.line

    def unexpected(self, expected: str, keywords: Iterable[str] = ()) -> InputError:
        """Return the error for a next token that is not what was ``expected``, with a hint where one is likely."""
        token = self.peek()
        problem = f"expected {expected}"
        touches_previous = token.touches(self.previous)
        keyword = closest(token.text, keywords)
        if keyword:
            problem += f"; did you mean {keyword}?"
        elif touches_previous and self.previous.kind == "number" and token.key in (",", ".", "%"):
            problem += "; write a number like 1234.5, with a decimal point and nothing else"
        elif touches_previous and token.kind == "symbol":
            problem += "; if this is part of a name, put the name in double quotes"
        return token.error(problem)

    def unfinished(self, expected: str, keywords: Iterable[str] = ()) -> InputError:
        """Return the error for a statement that lacks something. At the end of a line, it points to that line."""
        if self.is_at_new_line and self.previous.kind != "end":
            return self.previous.error(f"expected {expected} after this")
        return self.unexpected(expected, keywords)
