"""Counting phrases in many texts at once. It finds what `words.phrases_in` finds, without a string for each phrase."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens.schema.words import PHRASE_LENGTHS

NO_WORD = -1  # In a `WordSequence`, a break. It is also what `pandas.Index.get_indexer` returns for an absent value.


class WordSequence(NamedTuple):
    """The words of some texts, one after another.

    Attributes
    ----------
    words : pandas.Index
        The distinct words.
    codes : array
        Each word's position in ``words``, with `NO_WORD` for a break.
    texts : array
        For each code, the number of the text that it is in.
    text_count : int
        The number of texts.
    """

    words: pd.Index
    codes: Array
    texts: Array
    text_count: int

    def count(self, phrases: Sequence[str]) -> sparse.csr_array:
        """Return how often each text holds each of these phrases."""
        phrase_words = [phrase.split(" ") for phrase in phrases]
        rows = []
        columns = []
        for length in PHRASE_LENGTHS:
            of_length = np.flatnonzero([len(words) == length for words in phrase_words])
            wanted_words = pd.Index([word for index in of_length for word in phrase_words[index]], dtype=object)
            wanted_codes = self.words.get_indexer(wanted_words).reshape(-1, length)
            can_occur = (wanted_codes != NO_WORD).all(axis=1)
            wanted_codes = wanted_codes[can_occur]

            is_wanted = np.zeros(len(self.words), bool)
            is_wanted[wanted_codes] = True
            starts = self._starts(length, is_wanted)
            found = pd.Index(self._keys(wanted_codes)).get_indexer(self._keys(self._runs(starts, length)))
            is_found = found != NO_WORD
            rows.append(self.texts[starts[is_found]])
            columns.append(of_length[can_occur][found[is_found]])

        places = (np.concatenate(rows), np.concatenate(columns).astype(np.int32))
        ones = np.ones(len(places[0]), np.int32)
        return sparse.csr_array((ones, places), shape=(self.text_count, len(phrases)))

    def frequent(self, texts: Array, is_allowed: Array, min_texts: int) -> dict[str, int]:
        """Return the phrases that at least ``min_texts`` texts hold, each with the number of those texts.

        Parameters
        ----------
        texts : array
            The numbers of the texts to look at.
        is_allowed : array
            A mask of the words that a phrase may have.
        min_texts : int
            A text counts once, however often it holds a phrase.
        """
        is_chosen = np.zeros(self.text_count, bool)
        is_chosen[texts] = True
        words = self.words.to_numpy()
        frequencies: dict[str, int] = {}
        for length in PHRASE_LENGTHS:
            starts = self._starts(length, is_allowed)
            starts = starts[is_chosen[self.texts[starts]]]
            phrase_of_start, keys = pd.factorize(self._keys(self._runs(starts, length)))
            phrases_in_texts = pd.unique(phrase_of_start * self.text_count + self.texts[starts])
            text_counts = np.bincount(phrases_in_texts // self.text_count, minlength=len(keys))

            example_start = np.empty(len(keys), np.intp)
            example_start[phrase_of_start] = starts
            is_frequent = text_counts >= min_texts
            phrases = map(" ".join, words[self._runs(example_start[is_frequent], length)])
            frequencies.update(zip(phrases, text_counts[is_frequent].tolist(), strict=True))
        return frequencies

    def _starts(self, length: int, is_allowed: Array) -> Array:
        """Return where each run of this many allowed words starts that stays within one text."""
        # The code of a break picks the last entry.
        is_usable = np.append(is_allowed, False)[self.codes]
        start_count = max(len(self.codes) - length + 1, 0)
        is_start = self.texts[:start_count] == self.texts[length - 1 :]
        for offset in range(length):
            is_start &= is_usable[offset : offset + start_count]
        return np.flatnonzero(is_start)

    def _runs(self, starts: Array, length: int) -> Array:
        """Return a row of codes for the run at each start."""
        return np.column_stack([self.codes[starts + offset] for offset in range(length)])

    def _keys(self, runs: Array) -> Array:
        """Return one number for each row of codes, which has them as its digits."""
        keys = np.zeros(len(runs), np.int64)
        for codes in runs.T:
            keys = keys * len(self.words) + codes
        return keys


def span_positions(starts: Array, lengths: Array) -> Array:
    """Return all the positions that some spans cover, span after span.

    Examples
    --------
    >>> span_positions(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    offsets = np.cumsum(lengths) - lengths
    return np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())
