"""The columns and words that the report ranks by their effect on decisions."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from rulelens.evaluation.reliance import FeatureReliance, Reliance

# How many columns the report ranks, and how many words for each class.
_MAX_COLUMNS = 25
_MAX_WORDS = 8


class Ranking(NamedTuple):
    """The features with the largest effects.

    Attributes
    ----------
    columns : list of FeatureReliance
        The leading columns, on the model's side or on the rules'.
    other_column_count : int
        How many more columns were measured.
    full_bar : float
        The effect that fills a bar.
    model_words, rule_words : dict
        By class label, the words that the model's and the rules' answers of that class depend on most, with the effect.
    """

    columns: list[FeatureReliance]
    other_column_count: int
    full_bar: float
    model_words: dict[Any, list[tuple[FeatureReliance, float]]]
    rule_words: dict[Any, list[tuple[FeatureReliance, float]]]


def rank(reliance: Reliance) -> Ranking:
    """Choose the columns and words to show."""
    columns = [feature for feature in reliance.features if not feature.is_word]
    leading = set(sorted(columns, key=_larger_effect, reverse=True)[:_MAX_COLUMNS])
    words = [feature for feature in reliance.features if feature.is_word]
    return Ranking(
        columns=[column for column in columns if column in leading],
        other_column_count=len(columns) - len(leading),
        full_bar=max(map(_larger_effect, columns), default=0) or 1,
        model_words=_by_class([(word, word.network, word.network_favours) for word in words]),
        rule_words=_by_class([(word, word.rules, word.rules_favour) for word in words]),
    )


def _larger_effect(feature: FeatureReliance) -> float:
    return max(effect for effect in (feature.network, feature.rules, 0) if not math.isnan(effect))


def _by_class(words: list[tuple[FeatureReliance, float, Any]]) -> dict[Any, list[tuple[FeatureReliance, float]]]:
    """Group words, each with an effect and the class that it favours, and keep the leading ones of each class."""
    favouring = [(word, effect, label) for word, effect, label in words if label is not None]
    by_class = defaultdict(list)
    for word, effect, label in sorted(favouring, key=lambda entry: -entry[1]):
        by_class[label].append((word, effect))
    return {label: ranked[:_MAX_WORDS] for label, ranked in by_class.items()}
