"""The words of a score as compact lists, such as ``match 3, coach 2, cup 2``."""

from collections.abc import Sequence
from typing import NamedTuple

from rulelens._core.decimals import number_text
from rulelens.exports.wording import forms_text, value_text, word_text
from rulelens.exports.words import tests_presence, word_at
from rulelens.rules.conditions import Literal
from rulelens.rules.score import ClassScore, ScoreLine
from rulelens.schema import Schema

# Multiples of this fraction add up without rounding, and so to the same total in any order.
_EXACT_STEP = 2.0**-10


class WordEntry(NamedTuple):
    """One item of a word list.

    Attributes
    ----------
    word : str
        The word or phrase, in quotes unless it is a plain word.
    forms : str
        A word that holds an n-gram, in brackets; or nothing. A stem's forms would bury the list, so a note has them.
    points : str
        What the word adds, with a sign only if that is negative.
    """

    word: str
    forms: str
    points: str

    @property
    def text(self) -> str:
        """The item as it is printed, such as ``atc (as in match) 3``."""
        return " ".join(filter(None, self))


class WordList(NamedTuple):
    """The words of one text column that add to one total.

    Attributes
    ----------
    heading : str
        Words such as ``in subject:``, or nothing if the data has only one text column.
    entries : list of WordEntry
        The words, from the most points to the fewest.
    """

    heading: str
    entries: list[WordEntry]

    @property
    def text(self) -> str:
        """The list on one line."""
        return f"{self.heading} {', '.join(entry.text for entry in self.entries)}".lstrip()


def split_words(total: ClassScore, schema: Schema) -> tuple[list[ScoreLine], list[ScoreLine]]:
    """Return the lines of a total that go into word lists, and the other lines.

    A word list changes the order of addition, so it takes no line that follows points which may be rounded.
    """
    word_lines = []
    other_lines = []
    is_exact = _adds_exactly(total.base)
    for line in total.lines:
        for part in line, *line.inner:
            is_exact = is_exact and isinstance(part.item, Literal) and _adds_exactly(part.points)
        if is_exact and _is_word_line(line, schema):
            word_lines.append(line)
        else:
            other_lines.append(line)
    return word_lines, other_lines


def word_lists(word_lines: Sequence[ScoreLine], schema: Schema) -> list[WordList]:
    """Return a list for each text column that the lines read."""
    entries_by_column: dict[str, list[WordEntry]] = {vocabulary.column: [] for vocabulary in schema.vocabularies}
    for line in sorted(word_lines, key=lambda line: -line.points):
        word = word_at(schema, line.feature)
        entry = WordEntry(word_text(word.shown), forms_text(word) if word.is_ngram else "", number_text(line.points))
        entries_by_column.setdefault(schema[line.feature].source, []).append(entry)
    names_columns = len(schema.vocabularies) > 1
    return [
        WordList(f"in {value_text(column)}:" if names_columns else "", entries)
        for column, entries in entries_by_column.items()
        if entries
    ]


def _adds_exactly(points: float) -> bool:
    return points % _EXACT_STEP == 0


def _is_word_line(line: ScoreLine, schema: Schema) -> bool:
    if not isinstance(line.item, Literal) or line.inner:
        return False
    return line.item.holds and tests_presence(line.item.condition, schema)
