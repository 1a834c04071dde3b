"""A score as lines of points that a person can add up."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rulelens._core.decimals import number_text
from rulelens.exports.printout.bends import bend_of, hinge_of
from rulelens.exports.printout.lines import Answer
from rulelens.exports.printout.word_lists import WordList, split_words, word_lists
from rulelens.exports.wording import ConditionWriter, amount_text, has_one_total, per_unit, quantity_text
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ScoreLine

ONE_TOTAL = "Add up the points of the lines that apply."
_SEVERAL_TOTALS = "Add up each class's points. The highest total wins, and of equal totals the first."
_WORD_LISTS = "For each class, add the points of its words that the text contains. A repeated word counts once."
_OTHER_LINES = "Then add the points of those lines under the class that apply."
_STARTS_AND_TIES = (
    "A class starts at 0 unless it says otherwise. The highest total wins, and of equal totals the first."
)
_INNER_LINES = "An indented line counts only if the last unindented line above it applies."
_NUMBER = "Add up all the lines that apply."
_HINGES = "A line per unit above or below a value applies only on that side of it."
INSTRUCTIONS = (ONE_TOTAL, _SEVERAL_TOTALS, _WORD_LISTS, _OTHER_LINES, _STARTS_AND_TIES, _INNER_LINES, _NUMBER, _HINGES)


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


class ClassCard(NamedTuple):
    """A class's answer, the points that its total starts at, and the lines and word lists that add to it."""

    answer: Answer
    base: float
    lines: list[PointsLine]
    word_lists: list[WordList]


class Scorecard(NamedTuple):
    """A score as it is read.

    Attributes
    ----------
    cards : list of ClassCard
        One for each total of the score.
    has_one_total : bool
        Whether there are two cards without word lists, of which the first has no lines. The second class then wins
        where its total is above the first one's base, so the reader has only one total to add up.
    gives_number : bool
        Whether there is one card, whose total is the answer. Its words are lines like any others.
    """

    cards: list[ClassCard]
    has_one_total: bool
    gives_number: bool = False

    @property
    def has_word_lists(self) -> bool:
        """Whether any card lists words."""
        return any(card.word_lists for card in self.cards)

    @property
    def instructions(self) -> list[str]:
        """The sentences that say how to use the scorecard."""
        if self.gives_number:
            has_hinges = any(line.is_hinge for line in self.cards[0].lines)
            sentences = [_NUMBER, _HINGES] if has_hinges else [_NUMBER]
        elif not self.has_word_lists:
            sentences = [ONE_TOTAL if self.has_one_total else _SEVERAL_TOTALS]
        elif any(card.lines for card in self.cards):
            sentences = [_WORD_LISTS, _OTHER_LINES, _STARTS_AND_TIES]
        else:
            sentences = [_WORD_LISTS, _STARTS_AND_TIES]
        if any(line.is_inner for card in self.cards for line in card.lines):
            sentences.append(_INNER_LINES)
        return sentences


def scorecard(rules: RuleModel, writer: ConditionWriter) -> Scorecard:
    """Return the scorecard of rules that are a score, with its tests written by ``writer``."""
    score = rules.graph.score
    assert score is not None
    cards = []
    for position, total in enumerate(score.totals):
        leaf = Leaf(total.label)
        answer = Answer.of_rule(leaf, writer.answer_text(leaf, rules.record.classes), position, rules.support)
        if rules.gives_number:
            card = ClassCard(answer, total.base, list(_number_lines(total.lines, writer)), word_lists=[])
            return Scorecard([card], has_one_total=False, gives_number=True)
        word_lines, other_lines = split_words(total, rules.schema)
        lines = list(_points_lines(other_lines, writer, states_fills=writer.marked))
        cards.append(ClassCard(answer, total.base, lines, word_lists(word_lines, rules.schema)))
    return Scorecard(cards, has_one_total(score) and not cards[-1].word_lists)


def _number_lines(lines: Sequence[ScoreLine], writer: ConditionWriter) -> Iterator[PointsLine]:
    """Yield the lines that add up to a number, column by column. A slope that depends on a test takes one line."""
    for line in _by_column(lines):
        hinge = hinge_of(line, writer.schema)
        if hinge is not None:
            slope = replace(hinge.slope, points=hinge.points_per_unit)
            yield _points_line(slope, writer, side=hinge.side)._replace(is_hinge=True)
        elif _only_heads_a_slope(line):
            assert isinstance(line.item, Literal)
            slope_line = _points_line(line.inner[0], writer)
            (test,) = writer.texts([line.item])
            yield slope_line._replace(conditions=[f"{slope_line.conditions[0]} where {test}"])
        else:
            yield from _points_lines([line], writer)


def _by_column(lines: Sequence[ScoreLine]) -> list[ScoreLine]:
    """Put the lines of each column where its first one stands: any slope, and then the thresholds from the lowest."""
    columns = {feature: place for place, feature in enumerate(dict.fromkeys(line.feature for line in lines))}

    def place_of(line: ScoreLine) -> tuple[int, float]:
        threshold = line.input.value if isinstance(line.input, Threshold) else -math.inf
        return columns[line.feature], threshold

    return sorted(lines, key=place_of)


def _only_heads_a_slope(line: ScoreLine) -> bool:
    return line.points == 0 and len(line.inner) == 1 and not isinstance(line.inner[0].item, Literal)


def _points_lines(
    lines: Iterable[ScoreLine], writer: ConditionWriter, states_fills: bool = False
) -> Iterator[PointsLine]:
    """Yield the lines of a total in the order in which they are added. ``states_fills`` is as for `_points_line`."""
    for line in lines:
        both_tests = _as_conjunction(line)
        if both_tests:
            yield PointsLine(_signed(line.inner[0].points), writer.texts(both_tests))
            continue
        bend = bend_of(line, writer.schema)
        yield _points_line(line if bend is None else replace(line, points=bend.points), writer, states_fills)
        for inner in line.inner:
            if bend is not None and inner is bend.slope:
                inner_line = _points_line(replace(inner, points=bend.points_per_unit), writer, states_fills, bend.side)
            else:
                inner_line = _points_line(inner, writer, states_fills)
            yield inner_line._replace(is_inner=True)


def _signed(points: float) -> str:
    return ("-" if points < 0 else "+") + amount_text(abs(points))


def _as_conjunction(line: ScoreLine) -> list[Literal]:
    """Return both literals of a line that has no points of its own and one inner test, and nothing for any other."""
    if line.points != 0 or len(line.inner) != 1:
        return []
    inner_item = line.inner[0].item
    if isinstance(line.item, Literal) and isinstance(inner_item, Literal):
        return [line.item, inner_item]
    return []


def _points_line(line: ScoreLine, writer: ConditionWriter, states_fills: bool = False, side: str = "") -> PointsLine:
    """Write one line. With ``states_fills``, a slope gives the value for a missing one even if training had none."""
    if isinstance(line.item, Literal):
        points = "" if line.inner and line.points == 0 else _signed(line.points)
        return PointsLine(points, writer.texts([line.item]))
    feature = writer.schema[line.item]
    points = _signed(per_unit(writer.schema, line.item, line.points))
    text = f"per unit of {quantity_text(writer.schema, line.item)} {side}".rstrip()
    if feature.has_missing or (states_fills and feature.kind != "word"):
        text += f" ({number_text(feature.fill)} if missing)"
    return PointsLine(points, [text], is_weighted=True)
