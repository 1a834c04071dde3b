"""What a word feature stands for, and the units in which a person can check it on a document.

A TF-IDF feature is a word's ratio (its count over that of the text's most frequent word) times the word's weight.
Nobody knows that weight by heart, so thresholds and coefficients are printed for the ratio, with the weight folded in.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from rulelens._core.decimals import rounded
from rulelens.rules.conditions import Atom, Condition, Threshold, WeightedSum, atoms
from rulelens.rules.graph import Graph
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Vocabulary

# "has" is 1 or 0. A word from a matrix has no measure, since only its maker knows what the values mean.
Measure: TypeAlias = Literal["has", "count", "ratio", ""]

# Two decimals of at most this many digits never share a float, even after a multiplication.
MOST_SHORT_DIGITS = 12


class Word(NamedTuple):
    """A word, stem, phrase or n-gram that is a feature.

    Attributes
    ----------
    shown : str
        The word as the rules show it.
    term : str
        What a text's terms are compared with, such as a stem.
    forms : tuple of str
        The other known forms of a stem, or a word that holds an n-gram.
    weight : float
        The feature's value for each unit of its measure.
    vocabulary : Vocabulary or None
        That of the word's text column. A word from a matrix has none.
    """

    shown: str
    term: str
    forms: tuple[str, ...] = ()
    weight: float = 1.0
    vocabulary: Vocabulary | None = None

    @property
    def measure(self) -> Measure:
        """What is measured of the word in a text."""
        if self.vocabulary is None:
            return ""
        if self.vocabulary.presence:
            return "has"
        return "ratio" if self.vocabulary.relative else "count"

    @property
    def is_ngram(self) -> bool:
        """Whether the feature is a few characters and not a word."""
        return self.vocabulary is not None and self.vocabulary.analyser.unit != "word"

    @property
    def is_phrase(self) -> bool:
        """Whether the feature is several words in a row."""
        return not self.is_ngram and " " in self.term

    def limit(self, threshold: float) -> float:
        """Return the number that the measure exceeds exactly where the feature exceeds a threshold."""
        if self.weight == 1:
            return threshold
        estimate = threshold / self.weight
        for short in _roundings(estimate):
            if short * self.weight == threshold:
                return short
        # The quotient was rounded, so it may lie a float or two from where the product crosses the threshold.
        while estimate * self.weight > threshold:
            estimate = math.nextafter(estimate, -math.inf)
        while math.nextafter(estimate, math.inf) * self.weight <= threshold:
            estimate = math.nextafter(estimate, math.inf)
        return estimate

    def per_unit(self, coefficient: float) -> float:
        """Return what a term of a sum adds for each unit of the measure."""
        if self.weight == 1:
            return coefficient
        product = coefficient * self.weight
        return next((short for short in _roundings(product) if short / self.weight == coefficient), product)


def word_at(schema: Schema, index: int) -> Word:
    """Return the word that a feature of the kind "word" stands for."""
    position = index - schema.tabular_count
    if position < 0:
        return Word(schema[index].name, schema[index].name)
    for vocabulary in schema.vocabularies:
        if position < len(vocabulary.terms):
            break
        position -= len(vocabulary.terms)
    shown = vocabulary.words[position]
    other_forms = tuple(form for form in vocabulary.forms_of(position) if form != shown)
    return Word(shown, vocabulary.terms[position], other_forms, vocabulary.weights[position], vocabulary)


def tests_presence(condition: Condition, schema: Schema) -> bool:
    """Say whether a test asks only if a word occurs in a text."""
    if not isinstance(condition, Threshold) or schema[condition.feature].kind != "word" or condition.missing:
        return False
    word = word_at(schema, condition.feature)
    if word.measure in ("has", "count"):
        return 0 <= condition.value < word.weight
    return condition.value == 0


def tests_and_formulas(graph: Graph) -> list[Condition]:
    """Return a graph's tests, and each formula's terms as a test on their sum, so that all can be searched alike."""
    return [*graph.conditions, *(WeightedSum(formula.sum, 0.0) for formula in graph.formulas.values())]


def measured_features(graph: Graph, schema: Schema) -> set[int]:
    """Return the features of which rules ask more than whether a word occurs."""
    items: list[Atom | int] = []
    if graph.score is not None:
        items += [line.input for line in graph.score.all_lines()]
    for condition in tests_and_formulas(graph):
        items += condition.sum.inputs if isinstance(condition, WeightedSum) else atoms(condition)
    numbers = {item for item in items if not isinstance(item, Atom)}
    tests = {item for item in items if isinstance(item, Atom)}
    return numbers | {test.feature for test in tests if not tests_presence(test, schema)}


def _roundings(number: float) -> Iterator[float]:
    """Yield a number with one significant digit, then with two, and so on."""
    for digits in range(1, MOST_SHORT_DIGITS + 1):
        yield rounded(number, digits)
