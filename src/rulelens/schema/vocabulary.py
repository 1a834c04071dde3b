"""Turning raw text into word features.

An `Analyser` cuts a text into *forms*, which are words as written or character n-grams, and maps each form to a
*term*, such as its stem. A `Corpus` counts the terms of some texts. A `Vocabulary` says which terms are features and
how they are weighted, and is stored with the rules. What counts as a word or a phrase is defined in `words`.
"""

from __future__ import annotations

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import Stemmer
from scipy import sparse

from rulelens._core.matrix import Array, canonical
from rulelens.errors import InputError
from rulelens.schema.phrases import WordSequence, span_positions
from rulelens.schema.words import RARE, ngrams_in, without_accents, words_and_breaks, words_in

_NOT_FOUND = -1  # As a position. It is also what `pandas.Index.get_indexer` returns for an absent value.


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

    @property
    def keeps_words(self) -> bool:
        """Whether the terms are words as they are written. Only then can a vocabulary have phrases."""
        return self.unit == "word" and not self.language

    def forms(self, text: str) -> list[str]:
        """Cut a text into words or n-grams."""
        return words_in(text, self.numbers) if self.unit == "word" else ngrams_in(text, self.numbers)

    def terms(self, forms: list[str]) -> list[str]:
        """Return the term that each form counts towards."""
        if not self.language:
            return forms
        # Callers pass each form once, so the stemmer's cache would never be hit.
        stemmer = Stemmer.Stemmer(self.language, maxCacheSize=0)
        # Stemmers expect accents, so these are removed afterwards.
        return [without_accents(stem) for stem in stemmer.stemWords(forms)]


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
    chunks : list of str
        The distinct runs of characters between spaces.
    chunks_in_texts, forms_in_chunks : sparse matrix
        The chunks of each text, and the forms of each chunk, with an entry for each occurrence in their order.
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
        distinct_texts = dict.fromkeys(as_strings(texts))
        self.positions = {text: row for row, text in enumerate(distinct_texts)}

        # Texts repeat their chunks, so each distinct chunk is analysed once.
        self.chunks_in_texts, self.chunks = list_strings(text.split() for text in distinct_texts)
        self.forms_in_chunks, self.forms = list_strings(analyser.forms(chunk) for chunk in self.chunks)
        self.form_counts = self.chunks_in_texts @ self.forms_in_chunks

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
        rows = [self.positions.get(text, _NOT_FOUND) for text in as_strings(texts)]
        return np.array(rows, dtype=np.intp)

    @cached_property
    def sequence(self) -> WordSequence:
        """The words of the texts in their order, in which phrases are found. The analyser must keep words."""
        numbers = self.analyser.numbers
        in_chunks, words = list_strings(words_and_breaks(chunk, numbers) for chunk in self.chunks)
        code_of_word = self.terms.get_indexer(pd.Index(words, dtype=object)).astype(np.int32)

        chunks = self.chunks_in_texts.indices
        lengths = np.diff(in_chunks.indptr)[chunks]
        codes = code_of_word[in_chunks.indices[span_positions(in_chunks.indptr[chunks], lengths)]]
        text_count = len(self.positions)
        text_of_chunk = np.repeat(np.arange(text_count, dtype=np.int32), np.diff(self.chunks_in_texts.indptr))
        return WordSequence(self.terms, codes, np.repeat(text_of_chunk, lengths), text_count)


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
        If the analyser keeps words, a term with spaces is a phrase.
    words : tuple of str
        Each term as the rules show it.
    weights : tuple of float
        Each term's weight.
    relative : bool
        Whether a count is first divided by that of the text's most frequent term.
    ignored : tuple of str
        Terms that are not features, and do not count towards `RARE` either.
    presence : bool
        Whether a term counts once, however often the text holds it.
    forms : tuple of tuple of str
        For each stem, the words that gave it in the training texts, the commonest first. For each n-gram, a common
        word that holds it, if there is one. It is empty for plain words, and in files of earlier versions.
    corpus : Corpus, optional
        The counts of known texts, which saves counting them again. It is not stored.

    Examples
    --------
    >>> vocabulary = Vocabulary.of_presence("review", ["good", "not good"])
    >>> vocabulary.transform(["Not good, not good!", "Why not? Good."]).toarray().tolist()
    [[1.0, 1.0], [1.0, 0.0]]
    """

    column: str
    analyser: Analyser
    terms: tuple[str, ...]
    words: tuple[str, ...]
    weights: tuple[float, ...]
    relative: bool = True
    ignored: tuple[str, ...] = ()
    presence: bool = False
    forms: tuple[tuple[str, ...], ...] = ()
    corpus: Corpus | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of_presence(cls, column: str, terms: Sequence[str], corpus: Corpus | None = None) -> Vocabulary:
        """Return the vocabulary whose features are 1 or 0 for each of these words and phrases being present."""
        analyser = Analyser() if corpus is None else corpus.analyser
        weights = (1.0,) * len(terms)
        return cls(column, analyser, tuple(terms), tuple(terms), weights, relative=False, presence=True, corpus=corpus)

    def forms_of(self, position: int) -> tuple[str, ...]:
        """Return the `forms` of the term at a position, or nothing if the vocabulary has none."""
        return self.forms[position] if self.forms else ()

    @cached_property
    def known_terms(self) -> frozenset[str]:
        """The terms that do not count towards `RARE`."""
        return frozenset(self.terms + self.ignored)

    @cached_property
    def phrase_positions(self) -> Array:
        """The positions of the terms that are phrases."""
        keeps_words = self.analyser.keeps_words
        return np.flatnonzero([keeps_words and " " in term for term in self.terms])

    def transform(self, texts: Iterable[Any]) -> sparse.csr_array:
        """Return a row of features for each text. A missing text counts as empty."""
        corpus, rows = self._corpus_with(as_strings(texts))
        matrix = _merge_columns(corpus.counts[rows], self._features_of(corpus.terms), len(self.terms))
        if len(self.phrase_positions):
            phrase_counts = corpus.sequence.count([self.terms[position] for position in self.phrase_positions])
            matrix += _merge_columns(phrase_counts[rows], self.phrase_positions, len(self.terms))
        if self.presence:
            matrix.data[:] = 1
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
        forms = tuple(self.forms[index] for index in keep) if self.forms else ()
        ignored: list[str] = []
        if RARE in terms:
            # Otherwise the dropped terms would start to count as rare.
            ignored = sorted({*self.terms, *self.ignored} - set(terms))
        return replace(self, terms=terms, words=words, weights=weights, ignored=tuple(ignored), forms=forms)

    def to_dict(self) -> dict[str, Any]:
        """Return the vocabulary as JSON values."""
        stored: dict[str, Any] = {
            "column": self.column,
            "analyser": asdict(self.analyser),
            "relative": self.relative,
            "terms": list(self.terms),
            "words": list(self.words),
            "weights": list(self.weights),
            "ignored": list(self.ignored),
        }
        # The checksums of earlier files, which lack these fields, are checked by writing them afresh.
        if self.presence:
            stored["presence"] = True
        if self.forms:
            stored["forms"] = [list(forms) for forms in self.forms]
        return stored

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Vocabulary:
        """Return the vocabulary that `to_dict` stored."""
        terms = tuple(stored["terms"])
        words = tuple(stored["words"])
        weights = tuple(stored["weights"])
        has_repeated_terms = len(set(terms)) < len(terms)
        if has_repeated_terms or len(words) != len(terms) or len(weights) != len(terms):
            raise InputError(f"the vocabulary of {stored['column']!r} does not have one word and weight per term")
        forms = tuple(tuple(map(str, forms)) for forms in stored.get("forms", ()))
        if forms and len(forms) != len(terms):
            raise InputError(f"the vocabulary of {stored['column']!r} does not have one list of forms per term")
        return cls(
            column=stored["column"],
            analyser=Analyser(**stored["analyser"]),
            terms=terms,
            words=words,
            weights=weights,
            relative=stored["relative"],
            ignored=tuple(stored["ignored"]),
            presence=bool(stored.get("presence", False)),
            forms=forms,
        )


def as_strings(texts: Iterable[Any]) -> list[str]:
    """Return the cells of a text column as strings. A missing one is empty."""
    cells = texts.tolist() if isinstance(texts, pd.Series) else texts
    return [_as_string(cell) for cell in cells]


def _as_string(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    return "" if pd.isna(cell) else str(cell)


def list_strings(rows: Iterable[list[str]]) -> tuple[sparse.csr_array, list[str]]:
    """Return a matrix with an entry for each string of each row, in their order, and the string of each column."""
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
