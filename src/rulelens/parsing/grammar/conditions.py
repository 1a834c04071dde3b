"""Reading the tests of a rule or of a line of a score, and the formula of a rule."""

from collections.abc import Callable
from typing import TypeVar

from rulelens.exports.wording import MISSING_MARK
from rulelens.parsing.grammar.syntax import (
    AllOf,
    AnyOf,
    AtLeast,
    Contains,
    Document,
    Fill,
    IsMissing,
    Membership,
    Never,
    Not,
    OnMissing,
    Quantity,
    SumTest,
    Term,
    Test,
    Value,
    WrittenBound,
    WrittenComparison,
    WrittenFormula,
    WrittenMeasure,
    WrittenWord,
)
from rulelens.parsing.grammar.tokens import Cursor, Token
from rulelens.parsing.grammar.values import BOOLEANS, SIGNS, name_length, number_length, read_number, read_value
from rulelens.parsing.limits import MAX_BRACKET_DEPTH, MAX_CHARACTERS

_Item = TypeVar("_Item")

# Each comparison, and the one that says the same with its sides swapped.
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_MEASURES = ("has", "count", "ratio")
_WORD_VERBS = ("contains", "mentions", "does not contain", "does not mention")
_QUANTIFIERS = ("any of", "none of", "at least", "fewer than", "at most")


class ConditionReader:
    """Reads tests from a cursor, and notes in a document the words, marks and stated values that it meets."""

    def __init__(self, cursor: Cursor, document: Document) -> None:
        self._cursor = cursor
        self._document = document
        self._depth = 0

    def tests(self) -> Test:
        """Read one test, or several that are all joined by AND or all by OR."""
        cursor = self._cursor
        start = cursor.peek()
        tests = [self._test()]
        conjunction = ""
        while cursor.peek().key in ("and", "or") and not self._sees_exception():
            token = cursor.read()
            if conjunction not in ("", token.key):
                raise token.error("AND and OR together can be read in two ways; add brackets, as in a AND (b OR c)")
            conjunction = token.key
            tests.append(self._test())
        test = tests[0]
        if conjunction:
            test = (AllOf if conjunction == "and" else AnyOf)(start, tuple(tests))
        if not self._sees_exception():
            return test
        token = cursor.peek()
        if conjunction == "and":
            raise token.error("put this in brackets with its test, as in (age > 40 or missing)")
        return OnMissing(token, test, is_met=cursor.take("or missing", "and not missing") == "or missing")

    def quantity(self) -> Quantity:
        """Read a column, or a measure of a word."""
        cursor = self._cursor
        if not self._measure_length():
            return read_value(cursor, "a column")
        token = cursor.read()
        cursor.expect("(")
        column = None
        if cursor.sees(":", 1):
            column = read_value(cursor, "a text column")
            cursor.expect(":")
        word = self.word(column)
        cursor.expect(")")
        return WrittenMeasure(token, word)

    def weighted_quantity(self) -> Quantity:
        """Read a quantity that is multiplied by a weight or by points."""
        quantity = self.quantity()
        self._document.weighted.append(quantity)
        return quantity

    def offset(self) -> tuple[Quantity, float]:
        """Read a bracket such as ``(year - 2010)``, and return its quantity and the value that it is counted from."""
        cursor = self._cursor
        cursor.expect("(")
        quantity = self.weighted_quantity()
        return quantity, self._reference("+ or - with a space on each side and then a number, as in (year - 2010)")

    def sees_formula(self) -> bool:
        """Say whether a rule's answer is more than one name or number, and so cannot be a class."""
        cursor = self._cursor
        if self._measure_length():
            return True
        length = name_length(cursor)
        if not length:
            return cursor.peek().key in (*SIGNS, "(", "[")
        return cursor.sees("*", length) or self._sees_further_term(cursor.peek(length - 1), length)

    def formula(self) -> WrittenFormula:
        """Read terms and constants, in any order."""
        cursor = self._cursor
        start = cursor.peek()
        terms = []
        constant = 0.0
        while True:
            length = number_length(cursor)
            if length and not cursor.sees("*", length):
                constant += read_number(cursor)
            else:
                terms.append(self._term())
            if not self._sees_further_term(cursor.previous):
                return WrittenFormula(start, tuple(terms), constant)

    def word(self, column: Value | None) -> WrittenWord:
        """Read a word, or a phrase in quotes."""
        if self._cursor.peek().kind in ("symbol", "end"):
            raise self._cursor.unfinished("a word")
        token = self._cursor.read()
        word = WrittenWord(Value(token, token.unquoted()), column)
        self._document.words.append(word)
        return word

    def fill(self, quantity: Quantity) -> None:
        """Read what follows the bracket or comma in ``(41 if missing)`` and ``(age, 41 if missing)``."""
        self._document.fills.append(Fill(quantity, read_number(self._cursor)))
        self._cursor.expect("if missing )")

    def _sees_further_term(self, last: Token, distance: int = 0) -> bool:
        """Say whether a formula goes on after its ``last`` token so far. It may be wrapped, but has no blank line."""
        sign, following = self._cursor.peek(distance), self._cursor.peek(distance + 1)
        # A dash that ends a line stands for a figure that is not known.
        is_dash = sign.key == "-" and (following.kind == "end" or following.line > sign.line)
        return sign.key in SIGNS and sign.line <= last.line + 1 and not is_dash

    def _sees_exception(self) -> bool:
        return self._cursor.sees("or missing") or self._cursor.sees("and not missing")

    def _measure_length(self, distance: int = 0) -> int:
        """Return how many tokens a measure such as ``count(body:"win")`` has, or 0 if none comes next."""
        cursor = self._cursor
        if cursor.peek(distance).key not in _MEASURES or not cursor.sees("(", distance + 1):
            return 0
        length = 6 if cursor.sees(":", distance + 3) else 4
        return length if cursor.sees(")", distance + length - 1) else 0

    def _test(self) -> Test:
        """Read one test with its mark."""
        cursor = self._cursor
        if self._depth == MAX_BRACKET_DEPTH:
            raise cursor.peek().error(f"tests may be nested at most {MAX_BRACKET_DEPTH} deep")
        self._depth += 1
        test = self._unmarked_test()
        self._depth -= 1
        if not cursor.take(MISSING_MARK):
            return test
        self._document.marks_missing = True
        # The mark in "not (size <= M)*" is for the whole test.
        return OnMissing(cursor.previous, test, is_met=True, is_mark=True)

    def _unmarked_test(self) -> Test:
        cursor = self._cursor
        start = cursor.peek()
        if cursor.take("not"):
            return Not(start, self._group() if self._sees_group() else self._test())
        if self._sees_group():
            return self._group()
        if start.key in BOOLEANS and cursor.peek(1).key not in MIRRORED:
            return _asked(Never(start), holds=cursor.read().key == "false")
        if any(map(cursor.sees, _QUANTIFIERS)):
            return self._counted(self.tests)
        if any(map(cursor.sees, _WORD_VERBS)):
            return self._about_words(start, column=None)
        if self._sees_sum():
            return self._sum([self._term()], start)
        if not name_length(cursor):
            raise cursor.unfinished("a test such as age > 40")
        return self._about_quantity(start, self.quantity())

    def _sees_group(self) -> bool:
        """Say whether a bracket comes next that holds tests, unlike that of ``(age, 41 if missing)``."""
        cursor = self._cursor
        if not cursor.sees("("):
            return False
        return not cursor.sees(",", 1 + (self._measure_length(1) or name_length(cursor, 1)))

    def _group(self) -> Test:
        self._cursor.expect("(")
        test = self.tests()
        if not self._cursor.take(")"):
            raise self._cursor.unfinished("AND, OR or ')'")
        return test

    def _sees_sum(self) -> bool:
        cursor = self._cursor
        length = number_length(cursor)
        if length:
            return cursor.sees("*", length)
        return cursor.peek().key in (*SIGNS, "(", "[") and not name_length(cursor)

    def _about_quantity(self, start: Token, quantity: Quantity) -> Test:
        """Read the rest of a test that starts with a name or a number."""
        cursor = self._cursor
        if cursor.peek().key in MIRRORED:
            return self._comparison(start, quantity)
        if cursor.peek().key in SIGNS:
            self._document.weighted.append(quantity)
            return self._sum([Term(1.0, quantity)], start)
        if isinstance(quantity, Value) and any(map(cursor.sees, _WORD_VERBS)):
            return self._about_words(start, column=quantity)
        if verb := cursor.take("is missing", "is not missing"):
            return _asked(IsMissing(start, quantity), holds=verb == "is missing")
        if verb := cursor.take("in", "is in", "not in", "is not in"):
            values = self._listed(lambda: read_value(cursor, "a category"))
            return Membership(start, quantity, values, holds="not" not in verb)
        if verb := cursor.take("=", "!=", "is not", "is"):
            value = read_value(cursor, "a category or a number")
            return Membership(start, quantity, (value,), holds=verb in ("=", "is"))
        expected = "a comparison (>, >=, <, <=, =, !=, in, not in, is missing, contains or mentions)"
        if isinstance(quantity, Value) and " " in quantity.token.text:
            raise quantity.token.error(f"expected a column, and then {expected}")
        raise cursor.unfinished(expected)

    def _comparison(self, start: Token, first: Quantity) -> WrittenComparison:
        """Read the rest of ``age > 30``, ``30 < age`` or ``30 < age <= 40``."""
        cursor = self._cursor
        operator = cursor.read().key
        second = self.quantity() if self._measure_length() else read_value(cursor, "a number or a category")
        is_range = cursor.peek().key in MIRRORED
        is_reversed = is_range or (isinstance(first, Value) and first.token.kind == "number")
        quantity, limit = (second, first) if is_reversed else (first, second)
        if not isinstance(limit, Value):
            raise limit.token.error("expected a number")
        bounds = [WrittenBound(MIRRORED[operator] if is_reversed else operator, limit)]
        if is_range:
            if cursor.peek().key[0] != operator[0]:
                raise cursor.peek().error("both signs of a range must point the same way, as in 30 < age <= 40")
            bounds.append(self._bound())
        return WrittenComparison(start, quantity, tuple(bounds))

    def _bound(self) -> WrittenBound:
        cursor = self._cursor
        if cursor.peek().key not in MIRRORED:
            raise cursor.unfinished(">, >=, < or <=")
        return WrittenBound(cursor.read().key, read_value(cursor, "a number or a category"))

    def _sum(self, terms: list[Term], start: Token) -> SumTest:
        """Read the terms after the first, and the bound."""
        while self._cursor.peek().key in SIGNS:
            terms.append(self._term())
        return SumTest(start, tuple(terms), self._bound())

    def _term(self) -> Term:
        cursor = self._cursor
        weight = -1.0 if cursor.take(*SIGNS) == "-" else 1.0
        if number_length(cursor):
            weight *= read_number(cursor)
            if not cursor.take("*"):
                raise cursor.unfinished("'*' and a column, as in 3*age")
        if cursor.take("["):
            test = self.tests()
            cursor.expect("]")
            return Term(weight, test)
        quantity, reference = self._operand()
        if cursor.take("*"):
            if not number_length(cursor):
                raise cursor.previous.error("a column can be multiplied only by a number, as in 3*age")
            weight *= read_number(cursor)
        return Term(weight, quantity, reference)

    def _operand(self) -> tuple[Quantity, float]:
        """Read ``age``, ``(age, 41 if missing)``, or an offset of either, and return the value it is counted from."""
        cursor = self._cursor
        is_filled_offset = cursor.take("( (")
        if not is_filled_offset and not cursor.take("("):
            return self.weighted_quantity(), 0.0
        quantity = self.weighted_quantity()
        if cursor.take(","):
            self.fill(quantity)
            if not is_filled_offset:
                return quantity, 0.0
        expected = "a bracket such as (year - 2010) or (age, 41 if missing); multiply any other out"
        return quantity, self._reference(expected)

    def _reference(self, expected: str) -> float:
        """Read the end of an offset, such as ``- 2010)``, and return the value that it counts from."""
        cursor = self._cursor
        if cursor.peek().key not in SIGNS or not number_length(cursor):
            raise cursor.unfinished(expected)
        reference = -read_number(cursor)
        cursor.expect(")")
        return reference

    def _about_words(self, start: Token, column: Value | None) -> Test:
        cursor = self._cursor
        holds = "not" not in cursor.take(*_WORD_VERBS)

        def read_word() -> Contains:
            return Contains(cursor.peek(), self.word(column))

        test = self._counted(read_word) if any(map(cursor.sees, _QUANTIFIERS)) else read_word()
        return test if holds else Not(start, test)

    def _counted(self, read_member: Callable[[], Test]) -> Test:
        """Read a quantifier such as ``at least 2 of``, and its set."""
        cursor = self._cursor
        start = cursor.peek()
        quantifier = cursor.take(*_QUANTIFIERS)
        least = 1.0
        if not quantifier.endswith("of"):
            least = read_number(cursor) + (quantifier == "at most")
            if not (1 <= least <= MAX_CHARACTERS and least.is_integer()):
                raise cursor.previous.error("expected how many of the listed tests must hold, from 1 up")
            cursor.expect("of")
        members = self._listed(read_member)
        test = AtLeast(start, int(least), members)
        return _asked(test, holds=quantifier in ("any of", "at least"))

    def _listed(self, read_item: Callable[[], _Item]) -> tuple[_Item, ...]:
        cursor = self._cursor
        if not cursor.take("{"):
            raise cursor.unfinished("a list in braces, as in {a, b}")
        items = [read_item()]
        while cursor.take(","):
            items.append(read_item())
        if not cursor.take("}"):
            raise cursor.unfinished("',' or '}'")
        return tuple(items)


def _asked(test: Test, holds: bool) -> Test:
    return test if holds else Not(test.token, test)
