"""Which values are no categories: free text, identifiers and measurements."""

import re
from collections.abc import Sequence

import numpy as np

from rulelens._core.matrix import Array

MAX_CATEGORIES = 10_000
FEW_VALUES = 20  # So few distinct values can be categories in a table of any size.
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^(index|row|unnamed: \d+)$)|[a-z](Id|ID)$")

_SAMPLE = 200
_PHRASE_WORDS = 3
_SENTENCE_WORDS = 8
_MANY_PHRASES = 200
_LARGEST_IMBALANCE = 20  # Between the commonest and the rarest of many numbered classes.


def kind_of_strings(name: str, strings: Sequence[str], filled_rows: int) -> str:
    """Return ``text``, ``identifier`` or ``category`` for a column of strings.

    Parameters
    ----------
    name : the column's name
    strings : its distinct cells, at least one
    filled_rows : the rows in which it has a cell
    """
    words = _mean_words(strings)
    mostly_differ = len(strings) > filled_rows / 2
    are_many = len(strings) > FEW_VALUES
    if words >= _PHRASE_WORDS and (mostly_differ or len(strings) > _MANY_PHRASES):
        return "text"
    if words >= _SENTENCE_WORDS and are_many:
        return "text"
    if IDENTIFIER_NAME.search(name) and (mostly_differ or are_many):
        return "identifier"
    if (mostly_differ and are_many) or len(strings) > MAX_CATEGORIES:
        return "identifier"
    return "category"


def are_documents(strings: Sequence[str], filled_rows: int) -> bool:
    """Return whether strings are so plainly free text that they are no categories, even if they are stored as such."""
    return len(strings) > max(FEW_VALUES, filled_rows / 2) and _mean_words(strings) >= _PHRASE_WORDS


def _mean_words(strings: Sequence[str]) -> float:
    return float(np.mean([len(string.split()) for string in spread_strings(strings)]))


def spread_strings(strings: Sequence[str]) -> Sequence[str]:
    """Return enough of the strings, evenly spaced, to tell what kind they are."""
    return strings[:: len(strings) // _SAMPLE + 1]


def looks_continuous(numbers: Array) -> bool:
    """Return whether numbers look like measurements, and not like the labels of classes.

    Over `FEW_VALUES` labels are classes only if they count up from 0 or 1 and none is very rare.
    """
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= FEW_VALUES:
        return False
    count_up = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return not (count_up and counts.max() <= _LARGEST_IMBALANCE * counts.min())
