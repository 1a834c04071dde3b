"""Learning a text column's vocabulary from the training rows.

The TF-IDF is that of Fanta, Pulc and Holeňa, "Rules Extraction from Neural Networks Trained on Multimedia Data"
(ITAT 2019): a term's count, divided by the count of the text's most frequent term, times ``ln(D / D_t)``. ``D`` is
the number of training texts, and ``D_t`` the number that hold the term.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, canonical
from rulelens._core.validation import require_choice
from rulelens.data.data_settings import NUMBER_TREATMENTS, TEXT_PRESETS, TextSettings
from rulelens.errors import InputError
from rulelens.schema.common_terms import presence_vocabulary
from rulelens.schema.vocabulary import Analyser, Corpus, Vocabulary
from rulelens.schema.words import RARE, normalised


@dataclass(frozen=True)
class TextFeatureSpec:
    """How one text column becomes features: `TextSettings` with the preset's defaults filled in.

    Attributes
    ----------
    analyser : Analyser
        Cuts a text into terms.
    tfidf : bool
        Whether the features are TF-IDF values, or else counts.
    replace_rare : bool
        Whether rare terms count towards one shared feature, or else are deleted.
    min_documents : int
        A term in fewer training texts is rare.
    presence : bool
        Whether the features are instead 1 or 0 for each common word and phrase, with nothing for rare ones.

    Examples
    --------
    >>> TextFeatureSpec.from_settings(TextSettings(language="czech", weighting="count")).description
    'counts of czech stems'
    """

    analyser: Analyser
    tfidf: bool
    replace_rare: bool
    min_documents: int
    presence: bool = False

    @classmethod
    def from_settings(cls, settings: TextSettings) -> TextFeatureSpec:
        """Check the settings, and take what they leave open from their preset."""
        require_choice("the text preset", settings.preset, TEXT_PRESETS)
        preset = TEXT_PRESETS[settings.preset]
        weighting = settings.weighting or preset.weighting
        require_choice("text.numbers", settings.numbers, NUMBER_TREATMENTS)
        require_choice("text.rare", settings.rare, ("replace", "delete"))
        require_choice("text.weighting", weighting, ("tfidf", "count", "presence"))

        stem = preset.stem if settings.stem is None else settings.stem
        stemmer_language = settings.language.lower() if stem and preset.unit == "word" else ""
        analyser = Analyser(preset.unit, stemmer_language, settings.numbers)
        if weighting == "presence" and not analyser.keeps_words:
            raise InputError(
                "the weighting 'presence' is for words and phrases as they are written, not for stems or n-grams; "
                "use --text phrases, without text.stem"
            )
        return cls(
            analyser=analyser,
            tfidf=weighting == "tfidf",
            replace_rare=settings.rare == "replace",
            min_documents=max(settings.min_documents, 1),
            presence=weighting == "presence",
        )

    @property
    def description(self) -> str:
        """The features in a few words, for the user."""
        if self.presence:
            return "presence of words and phrases"
        if self.analyser.unit != "word":
            terms = "character 1-3-grams"
        elif self.analyser.language:
            terms = f"{self.analyser.language} stems"
        else:
            terms = "words"
        values = "TF-IDF" if self.tfidf else "counts"
        return f"{values} of {terms}"

    @property
    def key(self) -> str:
        """The text that stands for the spec in `Dataset.fingerprint`. To reword it would orphan every stored run."""
        analyser = self.analyser
        analyser_key = f"Analyser(unit={analyser.unit!r}, language={analyser.language!r}, numbers={analyser.numbers!r})"
        if self.presence:
            return f"Presence(analyser={analyser_key}, min_documents={self.min_documents})"
        return (
            f"Recipe(analyser={analyser_key}, tfidf={self.tfidf}, "
            f"replace_rare={self.replace_rare}, min_documents={self.min_documents})"
        )


@dataclass
class TextColumn:
    """A column of texts, which are cut into terms once for all folds."""

    texts: pd.Series = field(repr=False)
    spec: TextFeatureSpec

    @cached_property
    def corpus(self) -> Corpus:
        """The term counts of all the texts."""
        return Corpus(self.texts, self.spec.analyser)

    def fit_vocabulary(self, rows: Array) -> Vocabulary:
        """Return the vocabulary of the texts at some positions. The other texts do not influence it."""
        corpus = self.corpus
        spec = self.spec
        corpus_rows = corpus.find(self.texts.iloc[rows])
        if spec.presence:
            return presence_vocabulary(str(self.texts.name), corpus, corpus_rows, spec.min_documents)
        term_counts = corpus.counts[corpus_rows]

        # The sparse counts have one entry for each text that holds a term.
        document_frequencies = np.bincount(term_counts.indices, minlength=len(corpus.terms))
        is_common = document_frequencies >= spec.min_documents
        terms = corpus.terms[is_common].tolist()
        words = list(terms)
        forms: list[tuple[str, ...]] = []
        if spec.analyser.language:
            forms = list(compress(self._forms_of_stems(corpus_rows), is_common))
            words = [forms_of_stem[0] for forms_of_stem in forms]
        elif spec.analyser.unit != "word":
            forms = list(compress(self._holders_of_ngrams(corpus_rows), is_common))
        document_frequencies = document_frequencies[is_common]

        if spec.replace_rare:
            rare_terms_in_text = term_counts @ ~is_common
            texts_with_rare_terms = np.count_nonzero(rare_terms_in_text)
            if texts_with_rare_terms:
                terms.append(RARE)
                words.append(RARE)
                if forms:
                    forms.append(())
                document_frequencies = np.append(document_frequencies, texts_with_rare_terms)

        weights = np.log(len(rows) / document_frequencies) if spec.tfidf else np.ones(len(terms))
        vocabulary = Vocabulary(
            column=str(self.texts.name),
            analyser=spec.analyser,
            terms=tuple(terms),
            words=tuple(words),
            weights=tuple(weights.tolist()),
            relative=spec.tfidf,
            forms=tuple(forms),
            corpus=corpus,
        )
        # A term in every text has the weight 0, so its feature could not say whether a text contains it.
        return vocabulary.subset(np.flatnonzero(weights).tolist())

    def _forms_of_stems(self, corpus_rows: Array) -> list[tuple[str, ...]]:
        """Return, for each term, the words that gave it in these texts, the commonest first."""
        corpus = self.corpus
        copies_of_text = np.bincount(corpus_rows, minlength=len(corpus.positions))
        form_counts = copies_of_text @ corpus.form_counts

        # The last key sorts first: by term, then by falling count, then by the alphabet.
        order = np.lexsort((self._alphabetical_ranks, -form_counts, corpus.term_of_form))
        order = order[form_counts[order] > 0]
        bounds = np.searchsorted(corpus.term_of_form[order], np.arange(len(corpus.terms) + 1))
        forms = [corpus.forms[form] for form in order.tolist()]
        return [tuple(forms[start:stop]) for start, stop in pairwise(bounds.tolist())]

    def _holders_of_ngrams(self, corpus_rows: Array) -> list[tuple[str, ...]]:
        """Return, for each n-gram, the word with it that is in most of these texts. Ties go by the alphabet.

        A word of one text alone may be a name or an address, so an n-gram that only such words hold gets none.
        """
        corpus = self.corpus
        chunks_in_texts = canonical(corpus.chunks_in_texts[np.unique(corpus_rows)])
        text_counts = np.bincount(chunks_in_texts.indices, minlength=len(corpus.chunks))
        shared = np.flatnonzero(text_counts > 1).tolist()
        shared.sort(key=lambda chunk: (-text_counts[chunk], corpus.chunks[chunk]))

        ngrams = corpus.forms_in_chunks[shared].tocoo()
        terms, first_entries = np.unique(corpus.term_of_form[ngrams.col], return_index=True)
        holders: list[tuple[str, ...]] = [()] * len(corpus.terms)
        for term, rank in zip(terms.tolist(), ngrams.row[first_entries].tolist(), strict=True):
            holders[term] = (normalised(corpus.chunks[shared[rank]]),)
        return holders

    @cached_property
    def _alphabetical_ranks(self) -> Array:
        """The place of each of the corpus's word forms in alphabetical order."""
        forms = self.corpus.forms
        alphabetical_order = sorted(range(len(forms)), key=forms.__getitem__)
        return np.argsort(alphabetical_order)
