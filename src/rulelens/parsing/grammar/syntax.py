"""The syntax tree: rules as they were written, with names that have not yet been looked up."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from rulelens.parsing.grammar.tokens import Token


class Value(NamedTuple):
    """A column, category, class, word or number: its place, and its text without quotes."""

    token: Token
    text: str


class WrittenWord(NamedTuple):
    """A word or phrase, and its text column if that is named."""

    value: Value
    column: Value | None = None


class WrittenMeasure(NamedTuple):
    """A number that is measured of a word, such as ``count("win")``."""

    token: Token
    word: WrittenWord


Quantity: TypeAlias = Value | WrittenMeasure


class WrittenBound(NamedTuple):
    """One of ``>``, ``>=``, ``<`` and ``<=``, and what stands to its right."""

    operator: str
    limit: Value


class WrittenComparison(NamedTuple):
    """One or two bounds on a number or an ordered category."""

    token: Token
    quantity: Quantity
    bounds: tuple[WrittenBound, ...]


class Membership(NamedTuple):
    """A test with ``=`` or ``in``, or if ``holds`` is false, with ``!=`` or ``not in``."""

    token: Token
    quantity: Quantity
    values: tuple[Value, ...]
    holds: bool


class IsMissing(NamedTuple):
    """``age is missing``."""

    token: Token
    quantity: Quantity


class Contains(NamedTuple):
    """``text contains "orbit"``."""

    token: Token
    word: WrittenWord


class Never(NamedTuple):
    """``false``."""

    token: Token


class Term(NamedTuple):
    """A weight, times a number or a test in square brackets. A number may be counted from a ``reference``."""

    weight: float
    item: Quantity | Test
    reference: float = 0.0


class WrittenFormula(NamedTuple):
    """The number that a rule gives: terms, of which there may be none, and a constant."""

    token: Token
    terms: tuple[Term, ...]
    constant: float


class SumTest(NamedTuple):
    """A bound on a weighted sum."""

    token: Token
    terms: tuple[Term, ...]
    bound: WrittenBound


class AtLeast(NamedTuple):
    """``at least 2 of {...}``."""

    token: Token
    least: int
    tests: tuple[Test, ...]


class Not(NamedTuple):
    """The exact opposite of a test."""

    token: Token
    test: Test


class AllOf(NamedTuple):
    """Tests joined by AND."""

    token: Token
    tests: tuple[Test, ...]


class AnyOf(NamedTuple):
    """Tests joined by OR."""

    token: Token
    tests: tuple[Test, ...]


class OnMissing(NamedTuple):
    """A test that says whether a missing value meets it, in words or by the mark ``*``."""

    token: Token
    test: Test
    is_met: bool
    is_mark: bool = False


Test: TypeAlias = (
    WrittenComparison | Membership | IsMissing | Contains | Never | SumTest | AtLeast | Not | AllOf | AnyOf | OnMissing
)


@dataclass(eq=False)
class RuleLine:
    """A line of a list, tree or graph. It has an ``answer``, a ``jump`` to a part, or a ``block`` of deeper lines.

    Attributes
    ----------
    token : Token
        Its first keyword.
    number : str
        The number before it, or nothing.
    test : Test or None
        None for ELSE.
    answer : Value, WrittenFormula or None
        A lone name or number may be a class or a formula. The model decides which it is.
    claims_no_rows : bool
        Whether its figures say that it covers no row.
    """

    token: Token
    number: str
    test: Test | None = None
    answer: Value | WrittenFormula | None = None
    jump: Value | None = None
    block: list[RuleLine] = field(default_factory=list)
    claims_no_rows: bool = False


class Part(NamedTuple):
    """Lines that are read from the top. Only a graph has several parts."""

    number: Value
    lines: list[RuleLine]


class Slope(NamedTuple):
    """``per unit of age``.

    Attributes
    ----------
    side : WrittenBound or None
        The threshold from which it is counted, on one side only, as in ``below 39``.
    reference : float
        The value from which it is counted on both sides, as in ``(year - 2010)``.
    where : Test or None
        The test that a row must meet for it to count.
    """

    quantity: Quantity
    side: WrittenBound | None
    reference: float = 0.0
    where: Test | None = None


class WrittenPoints(NamedTuple):
    """A line of a score, with the lines under it that start with "and"."""

    token: Token
    points: float
    item: Test | Slope
    inner: list[WrittenPoints]


class Total(NamedTuple):
    """A class, the points that it starts at, and its lines. For a number, the label only says where they start."""

    label: Value
    base: float
    lines: list[WrittenPoints]


class Fill(NamedTuple):
    """What a missing number counts as in a sum or a slope."""

    quantity: Quantity
    number: float


@dataclass
class Document:
    """All that a text says.

    Attributes
    ----------
    parts, totals, amounts
        The rules: a score has totals, points that add up to a number are amounts, and any other form has parts.
    target : Value or None
        The name of the number, if a sentence gives it.
    bounds : tuple of Value, or None
        The least and the greatest answer, if a sentence gives them.
    agreement_heading : Token or None
        Where the figures are headed as those of classes.
    words : list of WrittenWord
        Each mention of a word.
    weighted : list of Quantity
        Each number in a sum, a formula or a slope.
    fills : list of Fill
        The values that are stated for missing numbers.
    other_fill : float or None
        The value that a note gives to all other missing numbers in sums.
    marks_missing : bool
        Whether the text has the mark ``*`` or its note. A missing value then meets only the tests that say so.
    notes : str
        The sentences under the rules, on one line.
    """

    parts: list[Part] = field(default_factory=list)
    totals: list[Total] = field(default_factory=list)
    amounts: Total | None = None
    target: Value | None = None
    bounds: tuple[Value, Value] | None = None
    agreement_heading: Token | None = None
    words: list[WrittenWord] = field(default_factory=list)
    weighted: list[Quantity] = field(default_factory=list)
    fills: list[Fill] = field(default_factory=list)
    other_fill: float | None = None
    marks_missing: bool = False
    notes: str = ""
