"""Finding the rules among the sentences and figures that are printed around them.

The rules themselves are read strictly. What stands before and after them is passed over, but only if it does not
look like a rule, so that a mistyped rule is never dropped in silence.
"""

import re
from collections.abc import Sequence

from rulelens.errors import InputError
from rulelens.exports.printout.lines import FALLING_THROUGH, FALLING_THROUGH_TO_NUMBER
from rulelens.exports.printout.scorecard import INSTRUCTIONS, ONE_TOTAL
from rulelens.parsing.grammar.number_sentences import take_number_sentences
from rulelens.parsing.grammar.rule_lines import RULE_KEYWORDS, check_defaults, read_parts, sees_rule
from rulelens.parsing.grammar.score_lines import ScoreReader
from rulelens.parsing.grammar.syntax import Document, Fill, Value
from rulelens.parsing.grammar.tokens import Cursor
from rulelens.parsing.grammar.values import number_length, read_number, take_numbering, without_full_stop
from rulelens.parsing.limits import MAX_CHARACTERS, MAX_LINES

_LINE_BREAK = re.compile(r"\r\n?|\n")
# The byte order mark that some editors put first, and the colour codes of a recorded terminal.
_INVISIBLE = re.compile(r"\A\ufeff|\x1b\[[0-9;]*+m")
# A printed sentence is known by so many of its first characters, whatever was added to it.
_OPENING_LENGTH = 24

# The commands print one of these above the rules, and a description of the data above that.
_COMMAND_HEADING = re.compile(r"\s*(Rules by |Chosen: |Rules read from )")
_THRESHOLD_LINE = re.compile(r"\s*above\s*[-+−–]?[0-9.][0-9.e+-]*\s*:", re.IGNORECASE)
_SCORE_INSTRUCTION = re.compile(r"\s*(add\s+up\s|for\s+each\s+class,)", re.IGNORECASE)
_AGREEMENT_HEADING = re.compile(r"\s*+(covers\s++agrees|in brackets: coverage, agreement)", re.IGNORECASE)
_CUT_SHORT = re.compile(r"\s*(\.\.\.|…)\s*cut short")
# The lines with which the curve and the notes start.
_NOTES_START = re.compile(
    r"\s*(length[ \d,\[\]]++$|a missing value|a word (is|here)|a text contains|no rule gives|cross-validated:)",
    re.IGNORECASE,
)

# Signs of a rule on a line that is not read as one. The notes have some of the weaker signs too.
_QUOTED_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|#.*')
_SURELY_A_RULE = re.compile(
    r"""
    \bTHEN\b
    | ^\s*+ ([0-9]++[.)]\s*+)? ( (IF|ELSE|OTHERWISE)\b | (?i: else\s | if\s.*\sthen\s ) )
    """,
    re.VERBOSE,
)
_SURELY_POINTS = re.compile(
    r"""
    ^\s*+ [-+][0-9.]++ \s++ (?!for\s)                      # +3  job = nurse
    | ^\s*+ [0-9.]++ \s++ (per\s++unit|to\s++start)\b        # 1400 per unit of area
    | :\s*+ [-+][0-9]++(\.[0-9]++)? \s*+ $                 # job = nurse: +3
    | ^\s*+ ([0-9]++[.)]\s++)? [^\s:]++ (
        \s++ \(?starts\s+at\s                              # 2. yes starts at 0
        | :\s*+ ([\w'’]++|"") \s++ -?[0-9.]++ \s*+ (,|$)   # sport: match 3
    )
    """,
    re.VERBOSE,
)
_PERHAPS_A_RULE = re.compile(r"[<>=≤≥≠{]|^\s*+([0-9]+[.)]\s|[-+][0-9])|\bis (not )?missing|\b(contains?|mentions) \"")
_PER_UNIT = re.compile(r"\b(per\s++unit|start\s++with)\b", re.IGNORECASE)
_POINTS_AT_END = re.compile(r"[\s:][-+]?[0-9.]++\s*+(,|\(|$)")

_MARKS_NOTE = "meets only the tests that say so"
_SUMS_NOTE = "in a sum it counts as"


def read_document(text: str) -> Document:
    """Return the syntax tree of a text.

    Raises
    ------
    InputError
        If the text is too large or does not follow the grammar.
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the text has more than {MAX_CHARACTERS:,} characters, which is the most that is read")
    rows = [row.expandtabs() for row in _LINE_BREAK.split(_INVISIBLE.sub("", text).rstrip(), maxsplit=MAX_LINES)]
    if len(rows) > MAX_LINES:
        raise InputError(f"the text has more than {MAX_LINES:,} lines, which is the most that is read")
    top = _first_row_after_heading(rows)
    document = Document()
    rows = take_number_sentences(rows, top, document)
    first_rule = next((index for index in range(top, len(rows)) if _starts_rules(rows, index)), None)
    instruction = next((index for index in range(top, len(rows)) if _SCORE_INSTRUCTION.match(rows[index])), None)
    has_threshold = any(map(_THRESHOLD_LINE.match, rows))

    if instruction is not None and (first_rule is None or instruction < first_rule):
        _refuse_rules_among(rows, range(top, instruction))
        has_threshold |= _is_part_of(rows[instruction], [ONE_TOTAL]) and "points" in rows[instruction].lower()
        cursor = _read_score(rows, _after_instructions(rows, instruction), has_threshold, document)
    elif first_rule is None or has_threshold:
        cursor = _read_score(rows, top, has_threshold, document)
    else:
        _refuse_rules_among(rows, range(top, first_rule))
        heading = _first_like(rows, range(top, first_rule), _AGREEMENT_HEADING)
        document.agreement_heading = None if heading is None else Cursor(rows, heading).peek()
        cursor = Cursor(rows, first_rule)
        read_parts(cursor, document)
    _check_the_rest(rows, cursor, document)
    _read_notes(rows, cursor.previous.line, document)
    return document


def _first_row_after_heading(rows: Sequence[str]) -> int:
    """Return the index of the line after the paragraph with which a command introduces rules, or else 0."""
    for index, row in enumerate(rows):
        if _looks_like(row, _SURELY_A_RULE):
            break
        if _COMMAND_HEADING.match(row):
            ends = (end for end in range(index, len(rows)) if rows[end].rstrip().endswith(":") or not rows[end].strip())
            return next(ends, index) + 1
    return 0


def _starts_rules(rows: Sequence[str], index: int) -> bool:
    row = rows[index]
    return bool(row) and sees_rule(Cursor([row])) and not _is_part_of(row, [FALLING_THROUGH, FALLING_THROUGH_TO_NUMBER])


def _is_part_of(row: str, sentences: Sequence[str]) -> bool:
    """Say whether a line starts like one of some sentences, or is a piece of one that was wrapped."""
    words = " ".join(row.lower().replace("’", "'").split())
    return any(
        words in sentence or words.startswith(sentence[:_OPENING_LENGTH]) for sentence in map(str.lower, sentences)
    )


def _after_instructions(rows: Sequence[str], first: int) -> int:
    later = range(first + 1, len(rows))
    return next((index for index in later if not _is_part_of(rows[index], INSTRUCTIONS)), len(rows))


def _read_score(rows: Sequence[str], start: int, has_threshold: bool, document: Document) -> Cursor:
    cursor = Cursor(rows, start)
    if cursor.peek().kind == "end":
        raise cursor.unexpected("rules, such as 'IF age > 40 THEN yes' and 'ELSE no'")
    reader = ScoreReader(cursor, document)
    if has_threshold:
        reader.read_one_total()
        return cursor
    if _starts_amounts(rows, cursor, reader):
        reader.read_amount()
        while _continues_amounts(rows, cursor, reader):
            reader.read_amount()
        return cursor
    reader.read_card_line()
    while _continues_score(rows, cursor, reader):
        reader.read_card_line()
    return cursor


def _starts_amounts(rows: Sequence[str], cursor: Cursor, reader: ScoreReader) -> bool:
    """Say whether points come first that belong to no class, and so add up to a number."""
    row = rows[cursor.peek().line - 1]
    has_points = number_length(cursor) > 0 or (":" in row and not _looks_like(row, _SURELY_A_RULE))
    return has_points and not reader.sees_heading()


def _continues_amounts(rows: Sequence[str], cursor: Cursor, reader: ScoreReader) -> bool:
    """Say whether the next line is one of a number's points. No line ends those, so any sign of one counts."""
    token = cursor.peek()
    row = rows[token.line - 1]
    if token.kind == "end" or _NOTES_START.match(row):
        return False
    return _continues_score(rows, cursor, reader) or _looks_like(row, _PERHAPS_A_RULE) or _looks_like(row, _PER_UNIT)


def _continues_score(rows: Sequence[str], cursor: Cursor, reader: ScoreReader) -> bool:
    """Say whether the next line belongs to a score. After a blank line, it must look as if it does."""
    token = cursor.peek()
    row = rows[token.line - 1]
    if token.kind == "end" or _NOTES_START.match(row):
        return False
    follows_blank = not rows[token.line - 2].strip()
    if not follows_blank or number_length(cursor):
        return True
    has_points = _looks_like(row, _POINTS_AT_END) and ":" in row
    if token.key == "in":
        return has_points and token.offset > 0
    return has_points or row.rstrip().endswith(":") or reader.sees_heading()


def _looks_like(row: str, pattern: re.Pattern[str]) -> bool:
    """Say whether a line has a pattern outside its quotes and its comment."""
    blanked = _QUOTED_OR_COMMENT.sub(lambda found: "" if found[0].startswith("#") else '""', row)
    return pattern.search(blanked) is not None


def _first_like(rows: Sequence[str], indices: range, *patterns: re.Pattern[str]) -> int | None:
    """Return the first of some lines that looks like one of the patterns."""
    return next((index for index in indices if any(_looks_like(rows[index], each) for each in patterns)), None)


def _refuse_rules_among(rows: Sequence[str], indices: range) -> None:
    stray = _first_like(rows, indices, _PERHAPS_A_RULE, _SURELY_A_RULE)
    if stray is not None:
        raise _not_a_rule(Cursor(rows, stray))


def _not_a_rule(cursor: Cursor) -> InputError:
    take_numbering(cursor)
    return cursor.unexpected("a rule, which starts with IF or ELSE, or a remark, which starts with #", RULE_KEYWORDS)


def _check_the_rest(rows: Sequence[str], cursor: Cursor, document: Document) -> None:
    """Refuse rules that stop too early: before their ELSE, or before further rules."""
    token = cursor.peek()
    later = range(cursor.previous.line, len(rows))
    if token.kind != "end" and _CUT_SHORT.match(rows[token.line - 1]):
        raise token.error("the printout was cut short; write all rules with to_text(limit=...) or export --limit")
    if not document.parts:
        stray = _first_like(rows, later, _SURELY_POINTS, _SURELY_A_RULE)
        if stray is not None or number_length(cursor):
            start = token if stray is None else Cursor(rows, stray).peek()
            raise start.error("the score has ended above this line; move it among the lines of points, or delete it")
        return
    is_unfinished = not document.parts[-1].lines or document.parts[-1].lines[-1].test is not None
    is_adjacent = token.kind != "end" and token.line == cursor.previous.line + 1
    row = rows[token.line - 1]
    if is_adjacent and not _NOTES_START.match(row) and (is_unfinished or _looks_like(row, _PERHAPS_A_RULE)):
        raise _not_a_rule(cursor)
    stray = _first_like(rows, later, _SURELY_A_RULE)
    if stray is not None and is_unfinished:
        raise _not_a_rule(cursor)
    if stray is not None:
        last = document.parts[-1].lines[-1].token.line
        raise Cursor(rows, stray).peek().error(f"the rules have ended with line {last}; move this one above that line")
    check_defaults(document.parts)


def _read_notes(rows: Sequence[str], start: int, document: Document) -> None:
    """Take from the notes what they say about missing values, since that is part of what the rules mean."""
    document.notes = " ".join(" ".join(rows[start:]).split())
    document.marks_missing |= _MARKS_NOTE in document.notes.lower()
    if _SUMS_NOTE not in document.notes.lower():
        return
    cursor = Cursor(rows, start)
    while cursor.peek().kind != "end" and not cursor.take(_SUMS_NOTE):
        cursor.read()
    while number_length(cursor):
        number = read_number(cursor)
        if cursor.take("for the rest.") or not cursor.take("for"):
            document.other_fill = number
            return
        token = cursor.read()
        name = Value(token, token.unquoted())
        is_last = not cursor.take(",")
        document.fills.append(Fill(without_full_stop(name) if is_last else name, number))
        if is_last:
            return
