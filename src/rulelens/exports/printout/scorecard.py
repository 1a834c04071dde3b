"""A score as lines of points that a person can add up."""

from typing import NamedTuple

from rulelens.exports.printout.lines import Answer
from rulelens.exports.printout.points import PointsLine, class_lines, number_lines
from rulelens.exports.printout.word_lists import WordList, split_words, word_lists
from rulelens.exports.wording import ConditionWriter, has_one_total
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel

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
            card = ClassCard(answer, *number_lines(total, writer), word_lists=[])
            return Scorecard([card], has_one_total=False, gives_number=True)
        word_lines, other_lines = split_words(total, rules.schema)
        lines = list(class_lines(other_lines, writer))
        cards.append(ClassCard(answer, total.base, lines, word_lists(word_lines, rules.schema)))
    return Scorecard(cards, has_one_total(score) and not cards[-1].word_lists)
