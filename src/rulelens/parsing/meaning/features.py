"""Which feature a column or a word in the text means, and the features that the text adds or changes."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from rulelens.exports.wording import quantity_text, value_text
from rulelens.exports.words import word_at
from rulelens.parsing.grammar.syntax import Fill, Quantity, Value, WrittenMeasure, WrittenWord
from rulelens.parsing.meaning.names import Names
from rulelens.schema import Schema
from rulelens.schema.inference import word_features
from rulelens.schema.vocabulary import Vocabulary
from rulelens.schema.words import BREAK, NGRAM_LENGTHS, NUMBER, PHRASE_LENGTHS, RARE, normalised, words_and_breaks

_LONGEST_NGRAM = max(NGRAM_LENGTHS)


class Features:
    """Looks up the columns, categories and words of a schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._columns = Names(schema.names[: schema.tabular_count], "column")
        self._text_columns = Names([vocabulary.column for vocabulary in schema.vocabularies], "text column")
        self._categories: dict[int, Names] = {}

    def index(self, quantity: Quantity) -> int:
        """Return the feature of a column, or of a measure of a word."""
        if isinstance(quantity, WrittenMeasure):
            index = self.word_index(quantity.word)
            if word_at(self.schema, index).measure != quantity.token.key:
                own = quantity_text(self.schema, index)
                raise quantity.token.error(f"rules for this model measure a word as {own}; write that, or 'contains'")
            return index
        if self._columns.find(quantity) is None:
            self._explain_other_column(quantity)
        index = self._columns.position(quantity)
        if self.schema[index].name in self.schema.hidden:
            raise quantity.token.error("this column holds identifiers or text that the model does not read")
        return index

    def has_column(self, name: Value) -> bool:
        """Say whether a name is that of a column."""
        return self._columns.find(name) is not None

    def number_index(self, quantity: Quantity) -> int:
        """Return the feature of a quantity that must be a number."""
        index = self.index(quantity)
        feature = self.schema[index]
        if feature.kind == "category":
            test = f"{value_text(feature.name)} = {value_text(feature.categories[0])}"
            raise quantity.token.error(f"this column holds categories, and not numbers; use a test such as [{test}]")
        return index

    def code(self, index: int, category: Value) -> int:
        """Return the position of a category among those of a feature."""
        if index not in self._categories:
            feature = self.schema[index]
            kind = f"category of {value_text(feature.name)} in the data"
            self._categories[index] = Names(feature.categories, kind)
        return self._categories[index].position(category)

    def word_index(self, word: WrittenWord) -> int:
        """Return the feature of a word that the schema has."""
        if not self.schema.vocabularies:
            return self._matrix_word_index(word)
        position = self._vocabulary_position(word)
        return self._word_indices[position][self._term(word.value, position)]

    def with_words(self, words: Iterable[WrittenWord]) -> Schema:
        """Return the schema with each word that its vocabularies lack. Their features have no statistics yet."""
        if not self.schema.vocabularies:
            return self.schema
        new_words: list[dict[str, str]] = [{} for _ in self.schema.vocabularies]
        for word in words:
            position = self._vocabulary_position(word)
            term = self._term(word.value, position)
            if term not in self._word_indices[position]:
                is_stem = self.schema.vocabularies[position].analyser.language
                new_words[position].setdefault(term, normalised(word.value.text).strip() if is_stem else term)
        if not any(new_words):
            return self.schema

        features = list(self.schema.features[: self.schema.tabular_count])
        vocabularies = []
        for vocabulary, indices, added in zip(self.schema.vocabularies, self._word_indices, new_words, strict=True):
            vocabularies.append(_extended(vocabulary, added))
            features += [self.schema[index] for index in indices.values()]
            features += word_features(vocabularies[-1])[len(indices) :]
        return replace(self.schema, features=tuple(features), vocabularies=tuple(vocabularies))

    def with_fills(self, fills: Iterable[Fill], defaults: dict[int, float]) -> Schema:
        """Return the schema in which missing numbers count as the text says, or else as in ``defaults``."""
        stated: dict[int, Fill] = {}
        for fill in fills:
            earlier = stated.setdefault(self.number_index(fill.quantity), fill)
            if earlier.number != fill.number:
                line = earlier.quantity.token.line
                raise fill.quantity.token.error(f"line {line} counts a missing value otherwise; use one number in both")
        features = list(self.schema.features)
        for index, number in (defaults | {index: fill.number for index, fill in stated.items()}).items():
            features[index] = features[index]._replace(fill=number)
        return replace(self.schema, features=tuple(features))

    @cached_property
    def _has_words(self) -> bool:
        return "word" in self.schema.field("kind")

    @cached_property
    def _word_indices(self) -> list[dict[str, int]]:
        """For each vocabulary, the feature of each term."""
        indices = []
        start = self.schema.tabular_count
        for vocabulary in self.schema.vocabularies:
            indices.append({term: index for index, term in enumerate(vocabulary.terms, start)})
            start += len(vocabulary.terms)
        return indices

    @cached_property
    def _terms_of_shown_words(self) -> list[dict[str, str]]:
        return [dict(zip(each.words, each.terms, strict=True)) for each in self.schema.vocabularies]

    def _vocabulary_position(self, word: WrittenWord) -> int:
        if word.column is not None:
            return self._text_columns.position(word.column)
        if len(self.schema.vocabularies) > 1:
            column = value_text(self.schema.vocabularies[0].column)
            raise word.value.token.error(
                f"there are several text columns, so name one, as in '{column} contains', or 'in {column}:' for a list"
            )
        return 0

    def _term(self, word: Value, position: int) -> str:
        shown = self._terms_of_shown_words[position]
        return shown[word.text] if word.text in shown else _term_of(word, self.schema.vocabularies[position])

    def _matrix_word_index(self, word: WrittenWord) -> int:
        if not self._has_words:
            token = (word.column or word.value).token
            raise token.error("the model reads no text, so rules cannot test words; test a category with = or in")
        if word.column is not None:
            raise word.column.token.error("the words are the columns of a matrix, so leave this name out")
        index = self._columns.position(word.value)
        if self.schema[index].kind != "word":
            raise word.value.token.error("this is a column, and not a word; compare it with a value")
        return index

    def _explain_other_column(self, name: Value) -> None:
        """Refuse a column of the user's table that rules know in another way."""
        if self._text_columns.find(name) is not None:
            raise name.token.error(f'this column holds text; write {value_text(name.text)} contains "word"')
        for feature in map(self.schema.__getitem__, self.schema.dummies):
            if name.text in feature.levels:
                category = feature.categories[feature.levels.index(name.text)]
                test = f"{value_text(feature.name)} = {value_text(category)}"
                raise name.token.error(f"this is a dummy column, which rules read as a category; write {test}")
        if not self.schema.tabular_count:
            raise name.token.error('the model reads only text; write a test such as: contains "word"')


def _term_of(word: Value, vocabulary: Vocabulary) -> str:
    """Return the term that a word counts towards, and refuse one that could never be found in a text."""
    analyser = vocabulary.analyser
    if analyser.unit != "word":
        ngram = normalised(word.text)
        if not 0 < len(ngram) <= _LONGEST_NGRAM or ngram.split() != [ngram]:
            raise word.token.error(f"rules for this model test 1 to {_LONGEST_NGRAM} characters, with ␣ for a space")
        return ngram
    forms = words_and_breaks(word.text, analyser.numbers)
    if word.text in (RARE, NUMBER):
        raise word.token.error("this model's vocabulary has no such item; name the words themselves")
    if not forms or BREAK in forms:
        skipped = "punctuation and words with digits" if analyser.numbers == "delete" else "punctuation"
        raise word.token.error(f"expected a word or a phrase; rules do not see {skipped}")
    if len(forms) > 1 and not analyser.keeps_words:
        raise word.token.error("rules for this model test stems, which form no phrases; test each word on its own")
    if len(forms) > max(PHRASE_LENGTHS):
        raise word.token.error(f"a phrase has at most {max(PHRASE_LENGTHS)} words; shorten it")
    return " ".join(analyser.terms(forms))


def _extended(vocabulary: Vocabulary, words_by_term: dict[str, str]) -> Vocabulary:
    count = len(words_by_term)
    return replace(
        vocabulary,
        terms=(*vocabulary.terms, *words_by_term),
        words=(*vocabulary.words, *words_by_term.values()),
        weights=vocabulary.weights + (1.0,) * count,
        ignored=tuple(term for term in vocabulary.ignored if term not in words_by_term),
        forms=vocabulary.forms + ((),) * count if vocabulary.forms else (),
    )
