"""The lines of a total as they are printed."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rulelens._core.decimals import number_text
from rulelens.exports.offsets import from_references, offset_text
from rulelens.exports.printout.bends import Bend, bend_of, hinge_of
from rulelens.exports.wording import ConditionWriter, amount_text, per_unit, quantity_text
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.score import ClassScore, ScoreLine


class PointsLine(NamedTuple):
    """One line of a scorecard.

    Attributes
    ----------
    points : str
        The points with their sign, or nothing for a line that only heads its inner lines.
    conditions : list of str
        The tests that must all be met, or words such as "per unit of age".
    is_inner : bool
        Whether the line counts only where the last outer line before it applies.
    is_weighted : bool
        Whether the points are multiplied by a feature's value.
    is_hinge : bool
        Whether the line by itself gives a slope on one side of a threshold.
    """

    points: str
    conditions: list[str]
    is_inner: bool = False
    is_weighted: bool = False
    is_hinge: bool = False


def class_lines(lines: Iterable[ScoreLine], writer: ConditionWriter) -> Iterator[PointsLine]:
    """Yield the lines of a class's total in the order in which they are added."""
    for line in lines:
        bend = bend_of(line, writer.schema)
        shown = line if bend is None else replace(line, points=bend.points)
        yield from _LineWriter(writer, states_fills=writer.marked, references={}).with_inner_lines(shown, bend)


def number_lines(total: ClassScore, writer: ConditionWriter) -> tuple[float, list[PointsLine]]:
    """Return the amount that a number starts with, and the lines that add to it, column by column."""
    start, references = from_references(total.base, total.lines, writer.schema)
    lines = []
    for line in _by_column(total.lines):
        if isinstance(line.item, Literal):
            lines += _under_a_test(line, writer)
        else:
            lines.append(_LineWriter(writer, writer.states_fills, references).line(line))
    return start, lines


def _by_column(lines: Sequence[ScoreLine]) -> tuple[ScoreLine, ...]:
    """Put the lines of each column where its first one stands: any slope, and then the thresholds from the lowest."""
    columns = {feature: place for place, feature in enumerate(dict.fromkeys(line.feature for line in lines))}

    def place_of(line: ScoreLine) -> tuple[int, float]:
        threshold = line.input.value if isinstance(line.input, Threshold) else -math.inf
        return columns[line.feature], threshold

    return tuple(sorted(lines, key=place_of))


def _under_a_test(line: ScoreLine, writer: ConditionWriter) -> list[PointsLine]:
    """Write what a test adds to a number. If that is only a slope, the two share one line."""
    bend = bend_of(line, writer.schema)
    others = [inner for inner in line.inner if bend is None or inner is not bend.slope]
    points, references = from_references(line.points if bend is None else bend.points, others, writer.schema)
    line_writer = _LineWriter(writer, writer.states_fills, references)
    lines = list(line_writer.with_inner_lines(replace(line, points=points, inner=_by_column(line.inner)), bend))
    if len(lines) != 2 or points != 0:
        return lines
    heading, slope = lines
    if hinge_of(line, writer.schema) is not None:
        return [slope._replace(is_inner=False, is_hinge=True)]
    if bend is None:
        return [slope._replace(is_inner=False, conditions=[f"{slope.conditions[0]} where {heading.conditions[0]}"])]
    return lines


class _LineWriter(NamedTuple):
    """Writes lines of points.

    Attributes
    ----------
    writer : ConditionWriter
        Writes their tests.
    states_fills : bool
        Whether a slope gives the value for a missing one even if training had none. Otherwise a note does.
    references : mapping
        By feature, the value from which its units are counted, unless that is 0.
    """

    writer: ConditionWriter
    states_fills: bool
    references: Mapping[int, float]

    def with_inner_lines(self, line: ScoreLine, bend: Bend | None) -> Iterator[PointsLine]:
        """Yield an outer line and its inner lines. If it has no points and one inner test, the two share one line."""
        if line.points == 0 and len(line.inner) == 1:
            (inner,) = line.inner
            if isinstance(line.item, Literal) and isinstance(inner.item, Literal):
                yield PointsLine(_signed(inner.points), self.writer.texts([line.item, inner.item]))
                return
        yield self.line(line)
        for inner in line.inner:
            if bend is not None and inner is bend.slope:
                yield self._slope(inner.feature, bend.points_per_unit, bend.side)._replace(is_inner=True)
            else:
                yield self.line(inner)._replace(is_inner=True)

    def line(self, line: ScoreLine) -> PointsLine:
        """Write a line without its inner lines."""
        if not isinstance(line.item, Literal):
            return self._slope(line.item, line.points)
        points = "" if line.inner and line.points == 0 else _signed(line.points)
        return PointsLine(points, self.writer.texts([line.item]))

    def _slope(self, index: int, points: float, side: str = "") -> PointsLine:
        schema = self.writer.schema
        feature = schema[index]
        quantity = quantity_text(schema, index)
        quantity = f"{quantity} {side}" if side else offset_text(quantity, self.references.get(index, 0.0))
        if feature.has_missing or (self.states_fills and feature.kind != "word"):
            quantity += f" ({number_text(feature.fill)} if missing)"
        return PointsLine(_signed(per_unit(schema, index, points)), [f"per unit of {quantity}"], is_weighted=True)


def _signed(points: float) -> str:
    return ("-" if points < 0 else "+") + amount_text(abs(points))
