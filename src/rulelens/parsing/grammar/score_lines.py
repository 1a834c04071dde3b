"""Reading a score: one total and its threshold, a total for each class, word lists, or the points of a number."""

from rulelens.parsing.grammar.conditions import MIRRORED, ConditionReader
from rulelens.parsing.grammar.syntax import Contains, Document, Slope, Test, Total, Value, WrittenBound, WrittenPoints
from rulelens.parsing.grammar.tokens import Cursor
from rulelens.parsing.grammar.values import (
    BOOLEANS,
    name_length,
    number_length,
    read_number,
    read_value,
    sees_numbering,
    skip_figures,
    take_numbering,
)

_OPERATOR_OF_SIDE = {"above": ">", "below": "<"}
_AFTER_A_COLUMN = (*MIRRORED, "=", "!=", "in", "is")


class ScoreReader:
    """Reads the totals of a score from a cursor into a document."""

    def __init__(self, cursor: Cursor, document: Document) -> None:
        self._cursor = cursor
        self._document = document
        self._totals = document.totals
        self._conditions = ConditionReader(cursor, document)

    def read_one_total(self) -> None:
        """Read lines of points, and the classes above and below a threshold."""
        cursor = self._cursor
        base = 0.0
        lines: list[WrittenPoints] = []
        while not self._sees_threshold():
            if cursor.peek().kind == "end" or cursor.sees("otherwise"):
                raise cursor.unexpected("a line such as 'Above 6: yes', and then one such as 'Otherwise: no'")
            base += self._read_start_or_points(lines)
        cursor.expect("above")
        threshold = read_number(cursor)
        cursor.expect(":")
        above = self._read_answer()
        if not cursor.take("otherwise", "else"):
            raise cursor.unexpected("a line such as 'Otherwise: no'", ["Otherwise"])
        cursor.take(":")
        self._totals += [Total(self._read_answer(), threshold, []), Total(above, base, lines)]

    def read_amount(self) -> None:
        """Read a line of the points that add up to a number."""
        total = self._document.amounts or Total(Value(self._cursor.peek(), ""), 0.0, [])
        self._document.amounts = total._replace(base=total.base + self._read_start_or_points(total.lines))

    def read_card_line(self) -> None:
        """Read a class's heading with any words, or a further line of the class that came last."""
        cursor = self._cursor
        if self.sees_heading():
            self._read_heading()
        elif not self._totals:
            raise cursor.unexpected(
                "a rule such as 'IF age > 40 THEN yes', a class such as 'yes starts at 0' or 'sport: match 3', "
                "points such as '+1400 per unit of area', or a remark, which starts with #",
                ["IF"],
            )
        elif cursor.take("in"):
            column = read_value(cursor, "a text column")
            cursor.expect(":")
            self._read_words(column)
        else:
            self._read_points(self._totals[-1].lines)

    def sees_heading(self) -> bool:
        """Say whether a class's heading comes next."""
        cursor = self._cursor
        if sees_numbering(cursor):
            return True
        length = name_length(cursor)
        return length > 0 and any(cursor.sees(phrase, length) for phrase in (":", "starts at", "( starts at"))

    def _sees_threshold(self) -> bool:
        cursor = self._cursor
        return cursor.sees("above") and cursor.sees(":", 1 + number_length(cursor, 1))

    def _read_answer(self) -> Value:
        label = read_value(self._cursor, "a class")
        skip_figures(self._cursor)
        self._end_line("the end of the line")
        return label

    def _read_heading(self) -> None:
        cursor = self._cursor
        take_numbering(cursor)
        label = read_value(cursor, "a class")
        opening = cursor.take("starts at", "( starts at")
        base = read_number(cursor) if opening else 0.0
        if opening.startswith("("):
            cursor.expect(")")
        self._totals.append(Total(label, base, []))
        if not cursor.take(":") and not opening:
            raise cursor.unfinished("':' or 'starts at'")
        is_wrapped_item = cursor.peek().kind in ("word", "quoted") and (number_length(cursor, 1) or cursor.sees("(", 1))
        skip_figures(cursor)
        if cursor.previous.key == ":" and (not cursor.is_at_new_line or (is_wrapped_item and not self.sees_heading())):
            self._read_words(column=None)
        self._end_line("the end of the line")

    def _read_words(self, column: Value | None) -> None:
        """Read a list such as ``match 3, win (wins, winning) 2``."""
        cursor = self._cursor
        while True:
            start = cursor.peek()
            word = self._conditions.word(column)
            if cursor.take("("):
                while cursor.peek().kind in ("word", "quoted") or cursor.sees(","):
                    cursor.read()
                cursor.expect(")")
            if not number_length(cursor) or cursor.sees(".", 1):
                raise start.error("expected points after this word, as in: match 3. Put a phrase in double quotes")
            self._totals[-1].lines.append(WrittenPoints(start, read_number(cursor), Contains(start, word), []))
            # Deleting the last item may leave its comma behind.
            if not cursor.take(",") or cursor.peek().kind in ("symbol", "end") or self.sees_heading():
                break
        skip_figures(cursor)
        self._end_line("',' or the end of the line")

    def _read_start_or_points(self, lines: list[WrittenPoints]) -> float:
        """Read a line of the only total, and return what it gives to start with."""
        cursor = self._cursor
        if not number_length(cursor) or not cursor.sees("to start", number_length(cursor)):
            self._read_points(lines)
            return 0.0
        start = read_number(cursor)
        cursor.expect("to start with")
        return start

    def _read_points(self, lines: list[WrittenPoints]) -> None:
        """Read a line whose points stand before it or after its colon, or one that only heads its inner lines."""
        cursor = self._cursor
        start = cursor.peek()
        length = number_length(cursor)
        starts_with_points = length > 0 and cursor.peek(length).key not in MIRRORED
        points = read_number(cursor) if starts_with_points else 0.0
        if starts_with_points:
            self._check_after_points()
        is_inner = cursor.take("and")
        item = self._read_item()
        if not starts_with_points:
            if not cursor.take(":"):
                raise start.error("expected points before this line, as in: +3  job = nurse")
            if not cursor.is_at_new_line:
                points = read_number(cursor)
        self._end_line("AND or the end of the line")
        if is_inner and not lines:
            raise start.error("a line that starts with 'and' needs a line above it to depend on")
        (lines[-1].inner if is_inner else lines).append(WrittenPoints(start, points, item, []))

    def _check_after_points(self) -> None:
        """Name the likely slips: in the number itself, or a column without "per unit of"."""
        cursor = self._cursor
        expected = "a test, 'per unit of' and a column, or 'to start with'"
        if cursor.peek().key in (",", "%"):
            raise cursor.unexpected(expected)
        if cursor.sees("*"):
            raise cursor.peek().error(f"expected {expected}; for a formula, start the line with ALWAYS")
        length = name_length(cursor)
        following = cursor.peek(length)
        ends_line = following.kind == "end" or (following.line > cursor.peek().line and number_length(cursor, length))
        if length and ends_line and cursor.peek().key not in BOOLEANS:
            raise cursor.peek().error(f"expected {expected}")

    def _read_item(self) -> Test | Slope:
        cursor = self._cursor
        if not cursor.take("per unit of"):
            return self._conditions.tests()
        if cursor.sees("("):
            quantity, reference = self._conditions.offset()
            slope = Slope(quantity, None, reference)
        else:
            slope = Slope(self._conditions.weighted_quantity(), self._read_side())
        if cursor.sees("(") and cursor.sees("if", 1 + number_length(cursor, 1)):
            cursor.read()
            self._conditions.fill(slope.quantity)
        # The next line may be about a column that is named "where".
        is_next_line = cursor.is_at_new_line and cursor.peek(1).key in _AFTER_A_COLUMN
        if is_next_line or not cursor.take("where"):
            return slope
        if slope.side is not None:
            raise cursor.previous.error("points per unit can have 'above' or 'below', or 'where', but not both")
        return slope._replace(where=self._conditions.tests())

    def _read_side(self) -> WrittenBound | None:
        cursor = self._cursor
        is_next_line = cursor.is_at_new_line and (self._sees_threshold() or not number_length(cursor, 1))
        word = "" if is_next_line else cursor.take(*_OPERATOR_OF_SIDE)
        return WrittenBound(_OPERATOR_OF_SIDE[word], read_value(cursor, "a number")) if word else None

    def _end_line(self, expected: str) -> None:
        if not self._cursor.is_at_new_line:
            raise self._cursor.unexpected(expected)
