"""Reading the IF and ELSE lines of a list, nested list, tree or graph."""

from rulelens.parsing.grammar.conditions import ConditionReader
from rulelens.parsing.grammar.syntax import Document, Part, RuleLine, Value
from rulelens.parsing.grammar.tokens import Cursor, Token
from rulelens.parsing.grammar.values import (
    CONNECTIVES,
    read_value,
    sees_digit_group,
    sees_numbering,
    skip_figures,
    take_numbering,
)
from rulelens.parsing.limits import MAX_BLOCK_DEPTH

_TEST_KEYWORDS = ("if", "else if", "otherwise if", "elif", "elseif")
_DEFAULT_KEYWORDS = ("else", "otherwise", "always")
RULE_KEYWORDS = ("IF", "ELSE", "OTHERWISE")  # To suggest in place of a misspelt one.


def sees_rule(cursor: Cursor) -> bool:
    """Say whether a rule or the heading of a part comes next."""
    distance = 2 if sees_numbering(cursor) else 0
    return cursor.peek(distance).key in (*_TEST_KEYWORDS, *_DEFAULT_KEYWORDS) or _sees_part(cursor)


def _sees_part(cursor: Cursor) -> bool:
    return cursor.sees("part") and cursor.peek(1).kind == "number"


def read_parts(cursor: Cursor, document: Document) -> None:
    """Read rules into a document for as long as they follow each other."""
    conditions = ConditionReader(cursor, document)
    while sees_rule(cursor):
        number = Value(cursor.peek(), "1")
        if _sees_part(cursor):
            cursor.read()
            number = read_value(cursor, "the number of the part")
            cursor.take(":")
        blocks = _Blocks()
        while sees_rule(cursor) and not _sees_part(cursor):
            blocks.add(_read_line(cursor, conditions, gives_number=document.target is not None))
        document.parts.append(Part(number, blocks.finish()))


def check_defaults(parts: list[Part]) -> None:
    """Refuse a part that would leave some rows without an answer."""
    for number, lines in parts:
        if not lines:
            raise number.token.error("this part has no rules")
        if lines[-1].test is not None:
            raise lines[-1].token.error(
                "a row that meets no rule would get no answer; after this rule, add ELSE and a class or a number, "
                "indented like the first IF"
            )


def _read_line(cursor: Cursor, conditions: ConditionReader, gives_number: bool) -> RuleLine:
    number = take_numbering(cursor)
    line = RuleLine(cursor.peek(), number)
    if cursor.take(*_TEST_KEYWORDS):
        line.test = conditions.tests()
        if not cursor.take("then :", "then", ":", ", then"):
            raise cursor.unfinished("AND or THEN", CONNECTIVES)
        # A class may be wrapped onto the next line, but no class starts like a rule.
        if cursor.is_at_new_line and (cursor.previous.key == ":" or (sees_rule(cursor) and not cursor.sees("always"))):
            return line
    else:
        cursor.take(*_DEFAULT_KEYWORDS)
        cursor.take(":", "then")
        if cursor.is_at_new_line and sees_rule(cursor) and not cursor.sees("always"):
            raise line.token.error(
                "expected a class or a number after this; for a further test, write ELSE IF on one line"
            )

    if cursor.take("go to part"):
        line.jump = read_value(cursor, "the number of a part")
    elif gives_number or conditions.sees_formula():
        line.answer = conditions.formula()
    else:
        line.answer = read_value(cursor, "a class or a number")
    line.claims_no_rows = skip_figures(cursor)
    if not cursor.is_at_new_line and not sees_digit_group(cursor):
        cursor.take(";", ",")
    if not cursor.is_at_new_line and not sees_rule(cursor):
        raise cursor.unexpected("the end of the rule")
    return line


class _Blocks:
    """Sorts lines into the blocks under the lines that end in a colon, by where their keywords stand."""

    def __init__(self) -> None:
        self._lines: list[RuleLine] = []
        self._openers: list[RuleLine] = []
        self._last_token: Token | None = None

    def add(self, line: RuleLine) -> None:
        """Add a line to the innermost block that it is indented under."""
        # A rule that starts on the line of another stays in that one's block.
        if self._last_token is None or line.token.line != self._last_token.line:
            while self._openers and line.token.offset <= self._openers[-1].token.offset:
                self._close()
            self._check_indent(line.token)
        self._last_token = line.token

        block = self._openers[-1].block if self._openers else self._lines
        if block and block[-1].test is None:
            raise line.token.error(
                f"no row can reach this rule, because line {block[-1].token.line} decides all that are left; "
                "move it above that line, or delete it"
            )
        block.append(line)
        if line.answer is None and line.jump is None:
            if len(self._openers) == MAX_BLOCK_DEPTH:
                raise line.token.error(f"blocks may be nested at most {MAX_BLOCK_DEPTH} deep")
            self._openers.append(line)

    def finish(self) -> list[RuleLine]:
        """Return the outermost lines."""
        while self._openers:
            self._close()
        return self._lines

    def _check_indent(self, token: Token) -> None:
        if not self._openers or not self._openers[-1].block:
            return
        opener = self._openers[-1]
        first = opener.block[0]
        if token.offset < first.token.offset:
            raise token.error(
                f"it is unclear whether this rule is in the block of line {opener.token.line}; "
                f"put its keyword right under that of line {opener.token.line} or of line {first.token.line}"
            )

    def _close(self) -> None:
        opener = self._openers.pop()
        if not opener.block:
            raise opener.token.error("this test has no answer and no rule indented under it; add one, or delete it")
