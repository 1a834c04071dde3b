"""A reason in words that the person whose row it is can read, and check against their own data."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rulelens._core.decimals import number_text, rounded
from rulelens._core.matrix import Array
from rulelens.exports.wording import literal_text, measured_text, quoted
from rulelens.networks.edited_rows import text_columns
from rulelens.rules.conditions import Literal, Threshold
from rulelens.schema import Feature, Schema
from rulelens.schema.matching import Range, range_in
from rulelens.schema.user_rows import UserRows
from rulelens.schema.vocabulary import Vocabulary
from rulelens.schema.words import NUMBER

# A value is shown with so many significant digits, or so many decimals if those are more.
_SHOWN_DIGITS = 6
_SHOWN_DECIMALS = 2


class SentenceWriter:
    """Writes the reasons of some ``rows``, given the ascending ``thresholds`` that may be named for each feature."""

    def __init__(self, rows: UserRows, thresholds: Callable[[int], Array]) -> None:
        self._schema = rows.schema
        self._thresholds = thresholds
        self._texts = {column: rows.texts(column) for column in text_columns(rows)}

    def sentences(self, index: int, origins: Array, values: Sequence[Any], compared: Sequence[Any]) -> list[str]:
        """Write a sentence on one feature for each of some rows, from their decoded values and contrasts."""
        feature = self._schema[index]
        if feature.kind == "word":
            texts = [self._texts[feature.source][row] if self._texts else None for row in origins.tolist()]
            words = zip(values, texts, strict=True)
            return [word_sentence(self._schema, index, weight != 0, text) for weight, text in words]
        pairs = list(zip(values, compared, strict=True))
        if feature.kind == "category":
            by_pair = {pair: category_sentence(feature, *pair) for pair in set(pairs)}
        else:
            thresholds = self._thresholds(index).tolist()
            by_pair = {pair: number_sentence(feature, *pair, thresholds) for pair in set(pairs)}
        return [by_pair[pair] for pair in pairs]


def number_sentence(feature: Feature, value: float | None, contrast: float, thresholds: Sequence[float]) -> str:
    """Say what a number is, and on which side of what it lies.

    Parameters
    ----------
    feature : Feature
        The number's feature.
    value, contrast : float
        The row's value, which is None if it is missing, and the one that weakened the decision.
    thresholds : sequence of float
        The rules' thresholds on the feature, ascending. Of those between the two, the contrast's nearest is named.

    Examples
    --------
    >>> age = Feature("age", "integer", low=18, high=90, fill=45)
    >>> number_sentence(age, 22, 45, [30.5]), number_sentence(age, 70, 45, [30.5])
    ('age is 22, below 31', 'age is 70, above the typical 45')
    """
    name = _plain(feature.name)
    if value is None:
        return f"{name} is missing"
    is_whole = feature.kind == "integer" and value % 1 == 0
    if is_whole and feature.high - feature.low <= 1:
        return f"{name} is {number_text(value)}"

    is_low = value < contrast
    between = [bound for bound in thresholds if (value > bound) != (contrast > bound)]
    if between:
        bound = between[-1] if is_low else between[0]
        if is_whole:
            bound = math.floor(bound) + is_low
        bound_text = number_text(bound)
    else:
        bound = contrast
        bound_text = f"the typical {number_text(bound)}" if bound == feature.fill else number_text(bound)

    # A value that looks like its bound when it is shortened is shown in full.
    shown = _shortened(value)
    if (shown > bound, shown < bound) != (value > bound, value < bound):
        shown = value
    side = "not above" if value == bound else "below" if is_low else "above"
    return f"{name} is {number_text(shown)}, {side} {bound_text}"


def category_sentence(feature: Feature, value: Any, contrast: Any) -> str:
    """Say what a category is.

    Parameters
    ----------
    feature : Feature
        The category's feature.
    value, contrast : object
        The row's value as the user gave it, or None if it is missing, and the one that weakened the decision.

    Examples
    --------
    >>> category_sentence(Feature("age", "category", ordered=True), "(30, 50]", "(50, 70]")
    'age is above 30 and at most 50'
    """
    name = _plain(feature.name)
    if value is None:
        return f"{name} is missing"
    bounds = range_in(value) if feature.ordered else None
    if bounds is not None:
        return f"{name} is {_range_words(bounds)}"
    if feature.levels and value in feature.categories and not feature.levels[feature.categories.index(value)]:
        # The dummy columns do not say what this category is called.
        return f"{name} is not {_plain(contrast)}"
    return f"{name} is {_plain(value)}"


def word_sentence(schema: Schema, index: int, is_present: bool, text: str | None) -> str:
    """Say that a text holds or lacks a word. A stem is shown in the form that it has in ``text``, if given."""
    feature = schema[index]
    subject = _plain(feature.source) if feature.source else "the text"
    verb = "contains" if is_present else "does not contain"
    vocabulary = next((own for own in schema.vocabularies if own.column == feature.source), None)
    if vocabulary is not None and vocabulary.analyser.unit != "word":
        return literal_text(Literal(Threshold(index, 0.0), is_present), schema)
    if feature.word == NUMBER:
        return f"{subject} {verb} a number"
    word = feature.word
    if vocabulary is not None and vocabulary.analyser.language and is_present and text is not None:
        word = _form_in(text, word, vocabulary)
    return f"{subject} {verb} {quoted(word)}"


def with_amount(sentence: str, evidence: Mapping[str, Any], target: str) -> str:
    """Add to a reason what its value does to the model's number, and for a category, what it was compared with.

    Examples
    --------
    >>> with_amount("job is nurse", {"compared_with": "cook", "effect": -1234.5}, "pay")
    'job is nurse, not cook, which lowers pay by 1,230'
    """
    contrast = evidence["compared_with"]
    if isinstance(contrast, str) and not sentence.endswith(f" is not {_plain(contrast)}"):
        sentence += f", not {_plain(contrast)}"
    effect = evidence["effect"]
    return f"{sentence}, which {'raises' if effect > 0 else 'lowers'} {_plain(target)} by {measured_text(abs(effect))}"


def _form_in(text: str, word: str, vocabulary: Vocabulary) -> str:
    """Return the first word of a text that has the same stem as one of a vocabulary's words."""
    stem = vocabulary.terms[vocabulary.words.index(word)]
    forms = vocabulary.analyser.forms(text)
    return forms[vocabulary.analyser.terms(forms).index(stem)]


def _range_words(bounds: Range) -> str:
    sides = []
    if bounds.low > -math.inf:
        sides.append(f"{'at least' if bounds.includes_low else 'above'} {number_text(bounds.low)}")
    if bounds.high < math.inf:
        sides.append(f"{'at most' if bounds.includes_high else 'below'} {number_text(bounds.high)}")
    return " and ".join(sides) or "known"


def _shortened(value: float) -> float:
    """Drop the digits that nobody reads, such as those that float32 adds to 0.3."""
    has_many_whole_digits = abs(value) >= 10 ** (_SHOWN_DIGITS - _SHOWN_DECIMALS)
    return round(value, _SHOWN_DECIMALS) if has_many_whole_digits else rounded(value, _SHOWN_DIGITS)


def _plain(value: Any) -> str:
    """Write a name or a category as it is, unless it is blank or would not stay on one line."""
    text = number_text(value) if isinstance(value, float) else str(value).strip()
    return text if text and text.isprintable() else quoted(str(value))
