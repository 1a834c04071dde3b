"""Telling categories from free text, identifiers and measurements."""

import re
from collections.abc import Sequence

import numpy as np

from rulelens._core.matrix import Array

MAX_CATEGORIES = 10_000  # The most categories that a column may have.
FEW_VALUES = 20  # This many distinct values can be categories in a table of any size.
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$)"  # id, customer_id
    r"|(?i:^(index|row|unnamed: \d+)$)"  # A row number that was saved as a column.
    r"|[a-z](Id|ID)$"  # customerId
)

_SAMPLE_SIZE = 200  # The most strings that are examined to tell a column's kind.
_PHRASE_WORDS = 3  # Strings with this many words on average are phrases.
_SENTENCE_WORDS = 8  # With this many, they are sentences.
_MANY_PHRASES = 200  # More distinct phrases than this are text, however often each recurs.
_MAX_IMBALANCE = 20  # Of many numbered classes, the commonest has at most this many times the rows of the rarest.


def kind_of_strings(name: str, strings: Sequence[str], filled_rows: int) -> str:
    """Decide what a column of strings holds.

    Parameters
    ----------
    name : str
        The column's name.
    strings : sequence of str
        Its distinct cells, at least one.
    filled_rows : int
        The number of rows in which it is not missing.

    Returns
    -------
    {"text", "identifier", "category"}

    Examples
    --------
    >>> kind_of_strings("job", ["nurse", "pilot"], filled_rows=100)
    'category'
    >>> kind_of_strings("patient_id", ["a1", "a2", "a3"], filled_rows=3)
    'identifier'
    """
    mean_words = _mean_word_count(strings)
    mostly_differ = len(strings) > filled_rows / 2
    are_many = len(strings) > FEW_VALUES
    if mean_words >= _PHRASE_WORDS and (mostly_differ or len(strings) > _MANY_PHRASES):
        return "text"
    if mean_words >= _SENTENCE_WORDS and are_many:
        return "text"
    if IDENTIFIER_NAME.search(name) and (mostly_differ or are_many):
        return "identifier"
    if (mostly_differ and are_many) or len(strings) > MAX_CATEGORIES:
        return "identifier"
    return "category"


def are_documents(strings: Sequence[str], filled_rows: int) -> bool:
    """Return whether strings are so clearly free text that they count as such even in a categorical column.

    The parameters are those of `kind_of_strings`.
    """
    are_many_and_differ = len(strings) > max(FEW_VALUES, filled_rows / 2)
    return are_many_and_differ and _mean_word_count(strings) >= _PHRASE_WORDS


def _mean_word_count(strings: Sequence[str]) -> float:
    word_counts = [len(string.split()) for string in sample_strings(strings)]
    return float(np.mean(word_counts))


def sample_strings(strings: Sequence[str]) -> Sequence[str]:
    """Return an evenly spaced sample of the strings, large enough to tell what kind they are."""
    step = len(strings) // _SAMPLE_SIZE + 1
    return strings[::step]


def looks_continuous(numbers: Array) -> bool:
    """Return whether numbers look like measurements rather than class labels.

    More than `FEW_VALUES` distinct numbers are labels only if they count up from 0 or 1 and none is very rare.
    """
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= FEW_VALUES:
        return False
    count_up = values[0] in (0, 1) and (np.diff(values) == 1).all()
    are_balanced = counts.max() <= _MAX_IMBALANCE * counts.min()
    return not (count_up and are_balanced)
