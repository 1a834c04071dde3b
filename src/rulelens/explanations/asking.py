"""What the functions that question a model about the user's rows have in common."""

from dataclasses import replace
from typing import Any

from rulelens.errors import InputError
from rulelens.networks.edited_rows import text_columns
from rulelens.networks.model_settings import AnswerSettings, refuse_unknown
from rulelens.networks.oracle import Oracle
from rulelens.rules.model import RuleModel
from rulelens.rules.renumbering import renumbered
from rulelens.schema.inference import word_features
from rulelens.schema.user_rows import UserRows
from rulelens.schema.vocabulary import Vocabulary
from rulelens.schema.words import RARE


def live_oracle(function: str, rules: RuleModel, model: Any, settings: AnswerSettings) -> Oracle:
    """Return the model for a public ``function`` that must ask it about changed rows."""
    refuse_unknown(function, settings, AnswerSettings)
    oracle = Oracle(rules, model, **settings)
    if oracle.is_saved:
        raise InputError(
            f"{function} asks the model about changed rows, but was given saved predictions; "
            "give the model itself, or use rules.explain(X) and rules.counterfactual(row), which need none"
        )
    return oracle


def in_full(rules: RuleModel, X: Any) -> tuple[RuleModel, UserRows]:
    """Return the rules and the rows with a feature for all that the model reads.

    The model reads more columns than the rules. In a text it also reads words that are too rare for their vocabulary.
    """
    rules.encode(X)  # Only this checks the columns that the rules read, and warns of unseen categories in them.
    rows = UserRows(X, rules.schema, rules.schema.encode(X))
    if not text_columns(rows):
        return rules, rows
    rules = _with_words_of(rows, rules)
    return rules, UserRows(X, rules.schema, rules.schema.encode(X))


def _with_words_of(rows: UserRows, rules: RuleModel) -> RuleModel:
    """Return the same rules over a schema that also has every word of the rows' texts."""
    schema = rules.schema
    features = list(schema.features[: schema.tabular_count])
    positions = list(range(schema.tabular_count))
    vocabularies = []
    for vocabulary in schema.vocabularies:
        own_features = schema.features[len(positions) : len(positions) + len(vocabulary.terms)]
        positions += range(len(features), len(features) + len(own_features))
        words = _unknown_words(rows, vocabulary)
        added = Vocabulary.of_presence(vocabulary.column, words)
        features += [*own_features, *(feature._replace(high=1.0) for feature in word_features(added))]
        if words:
            terms = vocabulary.terms + words
            weights = vocabulary.weights + added.weights
            vocabulary = replace(vocabulary, terms=terms, words=vocabulary.words + words, weights=weights)
        vocabularies.append(vocabulary)
    wider = replace(schema, features=tuple(features), vocabularies=tuple(vocabularies))
    return RuleModel(replace(rules.record, graph=renumbered(rules.graph, positions), schema=wider, effects=()))


def _unknown_words(rows: UserRows, vocabulary: Vocabulary) -> tuple[str, ...]:
    """Return the words of some rows that a vocabulary lacks, if it is one that only notes which words are present."""
    if not (vocabulary.presence and vocabulary.analyser.keeps_words) or RARE in vocabulary.terms:
        return ()
    words = {word for text in rows.texts(vocabulary.column) for word in vocabulary.analyser.forms(text)}
    return tuple(sorted(words.difference(vocabulary.terms)))
