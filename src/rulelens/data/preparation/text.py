"""Learn a text column's vocabulary from the training rows."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens._core.validation import require_choice
from rulelens.data.data_settings import NUMBERS, PRESETS, TextSettings
from rulelens.schema.vocabulary import RARE, Analyser, Corpus, Vocabulary


@dataclass(frozen=True)
class Recipe:
    """`TextSettings` with the preset worked out."""

    analyser: Analyser
    tfidf: bool
    replace_rare: bool
    min_documents: int

    @classmethod
    def of(cls, settings: TextSettings, preset: str) -> "Recipe":
        """Check the settings and lay them over a preset."""
        require_choice("the text preset", preset, PRESETS)
        unit, stem, weighting = PRESETS[preset]
        stem = unit == "word" and (stem if settings.stem is None else settings.stem)
        weighting = settings.weighting or weighting
        require_choice("text.numbers", settings.numbers, NUMBERS)
        require_choice("text.rare", settings.rare, ("replace", "delete"))
        require_choice("text.weighting", weighting, ("tfidf", "count"))
        analyser = Analyser(unit, settings.language.lower() if stem else "", settings.numbers)
        return cls(analyser, weighting == "tfidf", settings.rare == "replace", max(settings.min_documents, 1))

    def __str__(self) -> str:
        language = self.analyser.language
        terms = "character 1-3-grams" if self.analyser.unit != "word" else f"{language} stems" if language else "words"
        return f"{'TF-IDF' if self.tfidf else 'counts'} of {terms}"


@dataclass
class TextColumn:
    """A column of texts, which are tokenised once for all folds."""

    texts: pd.Series = field(repr=False)
    recipe: Recipe

    @cached_property
    def corpus(self) -> Corpus:
        """The term counts of all the texts."""
        return Corpus(self.texts, self.recipe.analyser)

    def vocabulary(self, rows: Array) -> Vocabulary:
        """Return the vocabulary of these rows, which the other rows do not influence."""
        corpus, recipe = self.corpus, self.recipe
        positions = corpus.find(self.texts.iloc[rows])
        counts = corpus.counts[positions]
        documents = np.bincount(counts.indices, minlength=len(corpus.terms))
        common = documents >= recipe.min_documents
        terms, words = corpus.terms[common].tolist(), self._commonest_forms(positions)[common].tolist()
        documents = documents[common]
        if recipe.replace_rare and (with_rare := np.count_nonzero(counts @ ~common)):
            terms, words, documents = [*terms, RARE], [*words, RARE], np.append(documents, with_rare)
        weights = np.log(len(rows) / documents) if recipe.tfidf else np.ones(len(terms))
        name = str(self.texts.name)
        vocabulary = Vocabulary(
            name, recipe.analyser, tuple(terms), tuple(words), tuple(weights.tolist()), recipe.tfidf, corpus=corpus
        )
        # A term in every text weighs nothing, so its feature could not say whether a text contains it.
        return vocabulary.subset(np.flatnonzero(weights).tolist())

    def _commonest_forms(self, positions: Array) -> Array:
        """Return, for each term, the word that most often gave it; ties go to the first in the alphabet."""
        corpus = self.corpus
        uses = np.bincount(positions, minlength=len(corpus.positions)) @ corpus.form_counts
        order = np.lexsort((self._alphabetical_ranks, -uses, corpus.term_of_form))
        firsts = np.searchsorted(corpus.term_of_form[order], np.arange(len(corpus.terms)))
        return np.array(corpus.forms, dtype=object)[order[firsts]]

    @cached_property
    def _alphabetical_ranks(self) -> Array:
        forms = self.corpus.forms
        return np.argsort(sorted(range(len(forms)), key=forms.__getitem__))
