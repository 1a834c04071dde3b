"""Choosing the words and phrases whose presence rules may test.

A vocabulary is stored with the rules, so it takes only what several texts share, and lists that alphabetically.
"""

from collections.abc import Mapping

import numpy as np

from rulelens._core.matrix import Array
from rulelens.schema.vocabulary import Corpus, Vocabulary

# Copies of one text count once towards these, so that a text cannot get into the vocabulary by being repeated.
_MIN_TEXTS_OF_WORD = 3
_MIN_TEXTS_OF_PHRASE = 5
# Fewer distinct texts than this share so little that two are enough for a word.
_FEW_TEXTS = 100
# A text in this many rows is a stock answer, such as "no comment". Its words are kept, though not their order.
_ROWS_OF_STOCK_TEXT = 10
# Rarer terms than these decide few rows, and would slow down every search and swell the rules file.
_MAX_WORDS = 20_000
_MAX_PHRASES = 5_000


def presence_vocabulary(column: str, corpus: Corpus, rows: Array, min_texts: int | None = None) -> Vocabulary:
    """Return a vocabulary of the common words and phrases, whose features are 1 or 0.

    Parameters
    ----------
    column : str
        The text column's name.
    corpus : Corpus
        The texts, cut into words as they are written.
    rows : array
        The corpus's row for each training text. Its other texts have no influence.
    min_texts : int, optional
        A word in fewer distinct texts is left out. By default it is 3, or 2 for a small corpus.

    Examples
    --------
    >>> from rulelens.schema.vocabulary import Analyser
    >>> texts = [f"Not good, says {name}" for name in ["Ann", "Bo", "Cy", "Di", "Ed"]]
    >>> corpus = Corpus(texts, Analyser())
    >>> presence_vocabulary("review", corpus, corpus.find(texts)).terms
    ('good', 'not', 'not good', 'says')
    """
    texts, copies = np.unique(rows, return_counts=True)
    if min_texts is None:
        min_texts = 2 if len(texts) < _FEW_TEXTS else _MIN_TEXTS_OF_WORD
    # The sparse counts have one entry for each text that holds a word.
    text_counts = np.bincount(corpus.counts[texts].indices, minlength=len(corpus.terms))
    is_common = text_counts >= min_texts
    is_common[corpus.counts[texts[copies >= _ROWS_OF_STOCK_TEXT]].indices] = True
    frequencies = dict(zip(corpus.terms[is_common], text_counts[is_common].tolist(), strict=True))
    words = _commonest(frequencies, _MAX_WORDS)

    phrases = corpus.sequence.frequent(texts, corpus.terms.isin(words), max(min_texts, _MIN_TEXTS_OF_PHRASE))
    telling = {phrase: count for phrase, count in phrases.items() if not _only_extends(phrase, phrases)}
    return Vocabulary.of_presence(column, sorted(words + _commonest(telling, _MAX_PHRASES)), corpus)


def _commonest(frequencies: Mapping[str, int], count: int) -> list[str]:
    """Return up to ``count`` terms of the highest frequency. Ties go by the alphabet."""
    return sorted(frequencies, key=lambda term: (-frequencies[term], term))[:count]


def _only_extends(phrase: str, frequencies: Mapping[str, int]) -> bool:
    """Return whether a phrase is in the very same texts as a shorter phrase within it.

    It then tells nothing more, and a chain of such phrases would spell out a passage that some texts quote.
    """
    _, _, without_first = phrase.partition(" ")
    without_last, _, _ = phrase.rpartition(" ")
    return frequencies[phrase] in (frequencies.get(without_first), frequencies.get(without_last))
