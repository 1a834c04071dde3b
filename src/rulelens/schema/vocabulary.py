"""Turning raw text into word features.

An `Analyser` cuts a text into *forms*, which are words as written or character n-grams, and maps each form to a
*term*, such as its stem. A `Corpus` counts the terms of some texts. A `Vocabulary` says which terms are features and
how they are weighted, and is stored with the rules.
"""

from __future__ import annotations

import itertools
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import Stemmer
from scipy import sparse

from rulelens._core.matrix import Array, canonical
from rulelens.errors import InputError

RARE = "<rare>"  # The term that stands for all terms outside the vocabulary.
NUMBER = "<number>"  # The term that replaces a word with digits.
SPACE = "␣"  # In character n-grams, the start or end of a word.
DIGITS = "№"  # In character n-grams, a number. No text holds this sign, since NFKC normalisation spells it out.

_NOT_FOUND = -1  # As a position. It is also what `pandas.Index.get_indexer` returns for an absent value.
_NGRAM_LENGTHS = (2, 3)  # Besides single characters.

# Python's \w leaves out combining accents, and the vowel signs of Hebrew, Arabic and the Indic scripts.
_COMBINING_MARKS = r"\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTERS = rf"(?:[^\W_]|[{_COMBINING_MARKS}])+"
# A word goes on after an apostrophe (cat's), and after a point or comma between digits (1,999.5).
_JOINER = r"(?:'|(?<=\d)[.,](?=\d))"
_WORD = re.compile(rf"{_LETTERS}(?:{_JOINER}{_LETTERS})*")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_ACCENT = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Analyser:
    """The settings by which a text is cut into terms. Nothing in it is learnt from data.

    Attributes
    ----------
    unit : {"word", "characters"}
        Whether the forms are words, or the 1-, 2- and 3-grams of each word and the spaces around it.
    language : str
        The name of a Snowball stemmer, or empty for no stemming.
    numbers : {"keep", "delete", "replace"}
        What to do with words that hold digits.

    Examples
    --------
    >>> analyser = Analyser(language="english")
    >>> analyser.terms(analyser.forms("Fast-running"))
    ['fast', 'run']
    """

    unit: str = "word"
    language: str = ""
    numbers: str = "keep"

    def __post_init__(self) -> None:
        if not self.language:
            return
        try:
            Stemmer.Stemmer(self.language)
        except (KeyError, UnicodeError):
            known = ", ".join(Stemmer.algorithms())
            raise InputError(f"there is no stemmer for the language {self.language!r}; choose from {known}") from None

    def forms(self, chunk: str) -> list[str]:
        """Cut a chunk, which is a run of characters without spaces, into words or n-grams."""
        chunk = unicodedata.normalize("NFKC", chunk).lower().replace("’", "'")
        return self._words(chunk) if self.unit == "word" else self._ngrams(chunk)

    def _words(self, chunk: str) -> list[str]:
        words = _WORD.findall(chunk)
        if self.numbers == "keep":
            return words
        if self.numbers == "replace":
            return [NUMBER if _NUMBER.search(word) else word for word in words]
        return [word for word in words if not _NUMBER.search(word)]

    def _ngrams(self, chunk: str) -> list[str]:
        if self.numbers == "delete" and _NUMBER.search(chunk):
            return []
        if self.numbers == "replace":
            chunk = _NUMBER.sub(DIGITS, chunk)
        ngrams = list(chunk)
        padded = SPACE + chunk + SPACE
        for length in _NGRAM_LENGTHS:
            starts = range(len(padded) - length + 1)
            ngrams += [padded[start : start + length] for start in starts]
        return ngrams

    def terms(self, forms: list[str]) -> list[str]:
        """Return the term that each form counts towards."""
        if not self.language:
            return forms
        # Callers pass each form once, so the stemmer's cache would never be hit.
        stemmer = Stemmer.Stemmer(self.language, maxCacheSize=0)
        # Stemmers expect accents, so these are removed afterwards.
        return [_without_accents(stem) for stem in stemmer.stemWords(forms)]


class Corpus:
    """The term counts of some texts, with a row for each distinct text.

    Parameters
    ----------
    texts : iterable
        The texts. A missing one counts as empty.
    analyser : Analyser
        How to cut them into terms.

    Attributes
    ----------
    positions : dict
        The row of each distinct text.
    forms : list of str
        The distinct forms.
    form_counts : sparse matrix
        How often each text holds each form.
    terms : pandas.Index
        The distinct terms, in alphabetical order.
    term_of_form : array
        The position in ``terms`` of each form's term.
    counts : sparse matrix
        How often each text holds each term.
    top_counts : array
        The count of each text's most frequent term.
    """

    def __init__(self, texts: Iterable[Any], analyser: Analyser) -> None:
        self.analyser = analyser
        distinct_texts = dict.fromkeys(_as_strings(texts))
        self.positions = {text: row for row, text in enumerate(distinct_texts)}

        # Texts repeat their chunks, so each distinct chunk is analysed once.
        chunks_in_texts, chunks = _count_strings(text.split() for text in distinct_texts)
        forms_in_chunks, self.forms = _count_strings(analyser.forms(chunk) for chunk in chunks)
        self.form_counts = chunks_in_texts @ forms_in_chunks

        terms_of_forms = analyser.terms(self.forms)
        self.terms = pd.Index(sorted(set(terms_of_forms)), dtype=object)
        self.term_of_form = self.terms.get_indexer(pd.Index(terms_of_forms, dtype=object))
        self.counts = _merge_columns(self.form_counts, self.term_of_form, len(self.terms))
        if len(self.terms):
            self.top_counts = self.counts.max(axis=1).toarray().ravel()
        else:
            self.top_counts = np.zeros(len(self.positions))

    def find(self, texts: Iterable[Any]) -> Array:
        """Return each text's row, or -1 for a text that the corpus lacks."""
        rows = [self.positions.get(text, _NOT_FOUND) for text in _as_strings(texts)]
        return np.array(rows, dtype=np.intp)


@dataclass(frozen=True)
class Vocabulary:
    """The features of one text column. A feature's value is its term's count in the text, times its weight.

    Attributes
    ----------
    column : str
        The text column's name.
    analyser : Analyser
        How texts are cut into terms.
    terms : tuple of str
        The term of each feature. The term `RARE` counts every term that is in neither ``terms`` nor ``ignored``.
    words : tuple of str
        Each term as the rules show it.
    weights : tuple of float
        Each term's weight.
    relative : bool
        Whether a count is first divided by that of the text's most frequent term.
    ignored : tuple of str
        Terms that are not features, and do not count towards `RARE` either.
    corpus : Corpus, optional
        The counts of known texts, which saves counting them again. It is not stored.
    """

    column: str
    analyser: Analyser
    terms: tuple[str, ...]
    words: tuple[str, ...]
    weights: tuple[float, ...]
    relative: bool = True
    ignored: tuple[str, ...] = ()
    corpus: Corpus | None = field(default=None, compare=False, repr=False)

    def transform(self, texts: Iterable[Any]) -> sparse.csr_array:
        """Return a row of features for each text. A missing text counts as empty."""
        corpus, rows = self._corpus_with(_as_strings(texts))
        matrix = _merge_columns(corpus.counts[rows], self._features_of(corpus.terms), len(self.terms))
        if self.relative:
            values_per_row = np.diff(matrix.indptr)
            matrix.data /= np.repeat(corpus.top_counts[rows], values_per_row)
        matrix.data *= np.array(self.weights)[matrix.indices]
        return matrix

    def _corpus_with(self, texts: list[str]) -> tuple[Corpus, Array]:
        """Return a corpus that holds all these texts, and their rows in it."""
        if self.corpus is not None:
            rows = self.corpus.find(texts)
            if _NOT_FOUND not in rows:
                return self.corpus, rows
        corpus = Corpus(texts, self.analyser)
        return corpus, corpus.find(texts)

    def _features_of(self, terms: pd.Index) -> Array:
        """Return the feature that each term counts towards, or `_NOT_FOUND`."""
        known_terms = pd.Index([*self.terms, *self.ignored], dtype=object)
        features = known_terms.get_indexer(terms)
        is_ignored = features >= len(self.terms)
        if RARE in self.terms:
            features[features == _NOT_FOUND] = self.terms.index(RARE)
        features[is_ignored] = _NOT_FOUND
        return features

    def subset(self, keep: Sequence[int] | Array) -> Vocabulary:
        """Return the vocabulary of the features at these positions, whose values stay as they were."""
        terms = tuple(self.terms[index] for index in keep)
        words = tuple(self.words[index] for index in keep)
        weights = tuple(self.weights[index] for index in keep)
        ignored: list[str] = []
        if RARE in terms:
            # Otherwise the dropped terms would start to count as rare.
            ignored = sorted({*self.terms, *self.ignored} - set(terms))
        return replace(self, terms=terms, words=words, weights=weights, ignored=tuple(ignored))

    def to_dict(self) -> dict[str, Any]:
        """Return the vocabulary as JSON values."""
        return {
            "column": self.column,
            "analyser": asdict(self.analyser),
            "relative": self.relative,
            "terms": list(self.terms),
            "words": list(self.words),
            "weights": list(self.weights),
            "ignored": list(self.ignored),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Vocabulary:
        """Return the vocabulary that `to_dict` stored."""
        terms = tuple(stored["terms"])
        words = tuple(stored["words"])
        weights = tuple(stored["weights"])
        has_repeated_terms = len(set(terms)) < len(terms)
        if has_repeated_terms or len(words) != len(terms) or len(weights) != len(terms):
            raise InputError(f"the vocabulary of {stored['column']!r} does not have one word and weight per term")
        return cls(
            column=stored["column"],
            analyser=Analyser(**stored["analyser"]),
            terms=terms,
            words=words,
            weights=weights,
            relative=stored["relative"],
            ignored=tuple(stored["ignored"]),
        )


def _without_accents(word: str) -> str:
    if word.isascii():
        return word
    decomposed = unicodedata.normalize("NFD", word)
    return _ACCENT.sub("", decomposed)


def _as_strings(texts: Iterable[Any]) -> list[str]:
    cells = texts.tolist() if isinstance(texts, pd.Series) else texts
    return [_as_string(cell) for cell in cells]


def _as_string(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    return "" if pd.isna(cell) else str(cell)


def _count_strings(rows: Iterable[list[str]]) -> tuple[sparse.csr_array, list[str]]:
    """Return how often each row holds each string, and the string of each column."""
    # Looking up a new string gives it the next free column. This keeps the loop over all words inside C.
    column_of_string: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    indices = array("i")
    indptr = array("i", [0])
    for strings in rows:
        indices.extend(map(column_of_string.__getitem__, strings))
        indptr.append(len(indices))

    # A string that recurs in a row is stored as several ones, which a matrix product adds up.
    ones = np.ones(len(indices), np.int32)
    shape = (len(indptr) - 1, len(column_of_string))
    return sparse.csr_array((ones, indices, indptr), shape=shape), list(column_of_string)


def _merge_columns(counts: sparse.csr_array, targets: Array, width: int) -> sparse.csr_array:
    """Add each column of counts to the column of the result that ``targets`` names, or drop it for `_NOT_FOUND`."""
    kept = np.flatnonzero(targets != _NOT_FOUND).astype(np.int32)
    kept_targets = targets[kept].astype(np.int32)
    mapping = sparse.csr_array((np.ones(len(kept)), (kept, kept_targets)), shape=(len(targets), width))
    merged = counts @ mapping
    # Converting to CSC and back sorts the indices in linear time.
    return canonical(merged.tocsc())
