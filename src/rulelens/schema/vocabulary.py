"""From raw text to word features: the fitted mapping that travels inside a rules file."""

from __future__ import annotations

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import Stemmer
from scipy import sparse

from rulelens._core.matrix import Array, canonical
from rulelens.errors import InputError

RARE = "<rare>"
NUMBER = "<number>"
SPACE = "␣"
DIGITS = "№"  # No text holds this sign after NFKC, which spells it out.

# Python's \w leaves out the vowel signs of Hebrew, Arabic and the Indic scripts.
_LETTERS = r"(?:[^\W_]|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff])+"
_WORD = re.compile(rf"{_LETTERS}(?:(?:'|(?<=\d)[.,](?=\d)){_LETTERS})*")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_ACCENT = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Analyser:
    """How a text is cut into terms, which depends on no other text.

    ``unit`` is ``word`` or ``characters`` (the 1-, 2- and 3-grams of each word and the spaces around it).
    ``language`` names a Snowball stemmer, or is empty for none. ``numbers`` is ``keep``, ``delete`` or ``replace``.
    """

    unit: str = "word"
    language: str = ""
    numbers: str = "keep"

    def __post_init__(self) -> None:
        try:
            Stemmer.Stemmer(self.language or "english")
        except (KeyError, UnicodeError):
            known = ", ".join(Stemmer.algorithms())
            raise InputError(f"there is no stemmer for the language {self.language!r}; choose from {known}") from None

    def forms(self, chunk: str) -> list[str]:
        """Cut a run of characters without spaces into words or n-grams."""
        chunk = unicodedata.normalize("NFKC", chunk).lower().replace("’", "'")
        if self.unit == "word":
            words = _WORD.findall(chunk)
            if self.numbers == "keep":
                return words
            marked = [NUMBER if _NUMBER.search(word) else word for word in words]
            return marked if self.numbers == "replace" else [word for word in marked if word != NUMBER]
        if self.numbers == "delete" and _NUMBER.search(chunk):
            return []
        if self.numbers == "replace":
            chunk = _NUMBER.sub(DIGITS, chunk)
        padded = SPACE + chunk + SPACE
        return [*chunk, *(padded[start : start + n] for n in (2, 3) for start in range(len(padded) - n + 1))]

    def terms(self, forms: list[str]) -> list[str]:
        """Return the term that each form counts towards."""
        if not self.language:
            return forms
        # Stemmers expect accents, so these go last.
        stems = Stemmer.Stemmer(self.language, 0).stemWords(forms)
        return [stem if stem.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", stem)) for stem in stems]


class Corpus:
    """The term counts of some texts, a row for each distinct text. Terms are in alphabetical order."""

    def __init__(self, texts: Iterable[Any], analyser: Analyser) -> None:
        self.analyser = analyser
        self.positions = {text: row for row, text in enumerate(dict.fromkeys(_strings(texts)))}
        # Texts repeat their chunks, so each distinct chunk is analysed once.
        chunk_counts, chunks = _tally(map(str.split, self.positions))
        forms_of_chunks, self.forms = _tally(map(analyser.forms, chunks))
        self.form_counts = chunk_counts @ forms_of_chunks
        terms = analyser.terms(self.forms)
        self.terms = pd.Index(sorted(set(terms)), dtype=object)
        self.term_of_form = self.terms.get_indexer(pd.Index(terms, dtype=object))
        self.counts = _regroup(self.form_counts, self.term_of_form, len(self.terms))
        self.peaks = self.counts.max(axis=1).toarray().ravel() if terms else np.zeros(len(self.positions))

    def find(self, texts: Iterable[Any]) -> Array:
        """Return each text's row, or -1."""
        return np.array([self.positions.get(text, -1) for text in _strings(texts)], dtype=np.intp)


@dataclass(frozen=True)
class Vocabulary:
    """The features of one text column.

    A feature is its term's count times its weight; with ``relative``, the count is first divided by that of the
    text's most frequent term. ``words`` are the terms as rules show them. The term `RARE` counts every term that is
    neither in ``terms`` nor in ``ignored``. ``corpus`` only saves counting known texts again, and is not stored.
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
        """Return a row of features for each text; a missing text is an empty one."""
        strings, corpus = _strings(texts), self.corpus
        if corpus is None or ((rows := corpus.find(strings)) < 0).any():
            corpus = Corpus(strings, self.analyser)
            rows = corpus.find(strings)
        columns = pd.Index([*self.terms, *self.ignored], dtype=object).get_indexer(corpus.terms)
        if RARE in self.terms:
            columns[columns < 0] = self.terms.index(RARE)
        columns[columns >= len(self.terms)] = -1
        matrix = _regroup(corpus.counts[rows], columns, len(self.terms))
        if self.relative:
            matrix.data /= np.repeat(corpus.peaks[rows], np.diff(matrix.indptr))
        matrix.data *= np.array(self.weights)[matrix.indices]
        return matrix

    def subset(self, keep: Sequence[int] | Array) -> Vocabulary:
        """Return the vocabulary of the features at these positions, whose values stay as they were."""
        terms = tuple(self.terms[index] for index in keep)
        return replace(
            self,
            terms=terms,
            words=tuple(self.words[index] for index in keep),
            weights=tuple(self.weights[index] for index in keep),
            ignored=tuple(sorted({*self.terms, *self.ignored} - {*terms})) if RARE in terms else (),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the vocabulary as JSON values."""
        lists = {name: list(getattr(self, name)) for name in _LISTS}
        return {"column": self.column, "analyser": asdict(self.analyser), "relative": self.relative, **lists}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Vocabulary:
        """Invert `to_dict`."""
        lists: dict[str, Any] = {name: tuple(stored[name]) for name in _LISTS}
        if not len(set(lists["terms"])) == len(lists["terms"]) == len(lists["words"]) == len(lists["weights"]):
            raise InputError(f"the vocabulary of {stored['column']!r} does not have one word and weight per term")
        return cls(stored["column"], Analyser(**stored["analyser"]), relative=stored["relative"], **lists)


_LISTS = ("terms", "words", "weights", "ignored")


def _strings(texts: Iterable[Any]) -> list[str]:
    values = texts.tolist() if isinstance(texts, pd.Series) else texts
    return [text if isinstance(text, str) else "" if pd.isna(text) else str(text) for text in values]


def _tally(rows: Iterable[list[str]]) -> tuple[sparse.csr_array, list[str]]:
    """Count the strings of each row, and return the counts with the string of each column."""
    columns: defaultdict[str, int] = defaultdict(count().__next__)
    indices, ends = array("i"), array("i", [0])
    for strings in rows:
        indices.extend(map(columns.__getitem__, strings))
        ends.append(len(indices))
    # Repeated indices stay: products add them up.
    counts = sparse.csr_array((np.ones(len(indices), np.int32), indices, ends), shape=(len(ends) - 1, len(columns)))
    return counts, list(columns)


def _regroup(counts: sparse.csr_array, columns: Array, width: int) -> sparse.csr_array:
    """Add each column of counts to the column that ``columns`` gives it, or drop it for -1."""
    kept = np.flatnonzero(columns >= 0).astype(np.int32)
    mapping = sparse.csr_array((np.ones(len(kept)), (kept, columns[kept].astype(np.int32))), (len(columns), width))
    return canonical((counts @ mapping).tocsc())  # Transposing sorts the indices in linear time.
