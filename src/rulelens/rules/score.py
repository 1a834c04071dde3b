"""A score: points that are added up for each class, of which the highest total wins."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from rulelens.rules.conditions import Atom, Condition, Literal, Sum, feature_of


@dataclass(frozen=True, slots=True)
class ScoreLine:
    """One line of a score.

    Attributes
    ----------
    item : Literal or int
        A literal on one feature, which adds the points where it is met. Or a numeric feature, which adds the points
        times its value; a missing value counts as the feature's ``fill``.
    points : float
        They may be 0 if the line is there only for its inner lines.
    inner : tuple of ScoreLine
        Lines that count only where this line's literal is met. They have no inner lines themselves.
    """

    item: Literal | int
    points: float
    inner: tuple[ScoreLine, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.item, Literal) and not isinstance(self.item.condition, Atom):
            raise ValueError("a line of a score can test only one feature")
        if self.inner and not isinstance(self.item, Literal):
            raise ValueError("only a line that makes a test can have inner lines")
        if any(line.inner for line in self.inner):
            raise ValueError("an inner line cannot have inner lines")

    @property
    def input(self) -> Atom | int:
        """The line's test, whichever outcome it asks for, or its numeric feature."""
        if not isinstance(self.item, Literal):
            return self.item
        assert isinstance(self.item.condition, Atom)
        return self.item.condition

    @property
    def is_negated(self) -> bool:
        """Whether the line adds its points where its test fails."""
        return isinstance(self.item, Literal) and not self.item.holds

    @property
    def feature(self) -> int:
        """The feature that the line reads."""
        return feature_of(self.input)

    def with_conditions(self, new_condition: Callable[[Condition], Condition]) -> ScoreLine:
        """Return the line with each test, those of its inner lines included, replaced by the function's result."""
        if not isinstance(self.item, Literal):
            return self
        literal = Literal(new_condition(self.item.condition), self.item.holds)
        return ScoreLine(literal, self.points, tuple(line.with_conditions(new_condition) for line in self.inner))


@dataclass(frozen=True, slots=True)
class ClassScore:
    """How one class's total is found.

    The total is the base, then each line's points followed by its inner lines', added from left to right in float64.

    Attributes
    ----------
    label : int
        The class index.
    base : float
        The points that every row starts with.
    lines : tuple of ScoreLine
        The outer lines.
    """

    label: int
    base: float
    lines: tuple[ScoreLine, ...]

    def all_lines(self) -> Iterator[ScoreLine]:
        """Yield the outer and inner lines in the order in which they are read and added."""
        for line in self.lines:
            yield line
            yield from line.inner


@dataclass(frozen=True, slots=True)
class Score:
    """A total for each of some classes. The highest total wins, and of equal ones the first.

    Examples
    --------
    Class 1 wins where the points add up to more than 4:

    >>> from rulelens.rules.conditions import Threshold
    >>> lines = (ScoreLine(Literal(Threshold(0, 40.0)), 3), ScoreLine(1, 0.25))
    >>> score = Score((ClassScore(0, 4, ()), ClassScore(1, 0, lines)))
    >>> [line.feature for line in score.all_lines()]
    [0, 1]
    """

    totals: tuple[ClassScore, ...]

    def __post_init__(self) -> None:
        if not self.totals:
            raise ValueError("a score needs at least one class")
        if len({total.label for total in self.totals}) < len(self.totals):
            raise ValueError("a score can have only one total for each class")

    def all_lines(self) -> Iterator[ScoreLine]:
        """Yield the outer and inner lines of all totals, in reading order."""
        for total in self.totals:
            yield from total.all_lines()

    def with_conditions(self, new_condition: Callable[[Condition], Condition]) -> Score:
        """Return the score with each test replaced by the function's result."""
        totals = []
        for total in self.totals:
            lines = tuple(line.with_conditions(new_condition) for line in total.lines)
            totals.append(replace(total, lines=lines))
        return Score(tuple(totals))


def lines_of(total: Sum) -> list[ScoreLine]:
    """Return the terms of a sum as the lines of a score that adds the same."""
    items = [Literal(item) if isinstance(item, Atom) else item for item in total.inputs]
    return list(map(ScoreLine, items, total.weights))
