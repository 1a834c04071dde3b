"""Which features the names in a setting such as ``exclude`` stand for."""

from collections.abc import Iterable, Set
from difflib import get_close_matches
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens._core.validation import require
from rulelens.errors import InputError, quote_some
from rulelens.schema import Schema
from rulelens.schema.matching import match_columns
from rulelens.schema.vocabulary import Vocabulary

_LISTED_COLUMNS = 20
# A column this like an unknown name is suggested. It is low enough for ``sex`` to find the dummy ``sex_Female``.
_MIN_LIKENESS = 0.45


class NamedFeatures(NamedTuple):
    """Some columns and words: their names as rules remember them, and a mask of their features."""

    names: tuple[str, ...]
    mask: Array


def listed_names(given: Any, setting: str = "exclude") -> list[str]:
    """Return the value of a ``setting`` as a list of names. One name may stand alone, and a table's may be numbers."""
    if given is None:
        return []
    # An iterator would be used up by the first fit.
    is_list = isinstance(given, Iterable) and not isinstance(given, str) and iter(given) is not given
    names = list(given) if is_list else [given]
    are_names = all(isinstance(name, str | Integral) and not isinstance(name, bool) for name in names)
    require(are_names, setting, given, "a list of column names or words, such as ['sex', 'age']")
    # A set's order differs from one process to the next, and the names are stored.
    return sorted(map(str, names)) if isinstance(given, Set) else [str(name) for name in names]


def find_excluded(exclude: Any, schema: Schema) -> NamedFeatures:
    """Return the `features_named` in the user's ``exclude``, and refuse it if it leaves none."""
    excluded = features_named(exclude, schema, "exclude")
    if excluded.mask.all():
        raise InputError(f"exclude={list(excluded.names)} leaves nothing that rules could mention; take a column out")
    return excluded


def features_named(given: Any, schema: Schema, setting: str) -> NamedFeatures:
    """Find the features that the names in a ``setting`` mean.

    A name is first sought among the columns. A text column stands for all its words, and a dummy column for its whole
    category. Any other name is a word of the text columns, or of one if it is written ``column:word``. A word also
    stands for the phrases that hold it.

    Raises
    ------
    InputError
        If a name is neither a column nor a word.

    Examples
    --------
    >>> import pandas as pd
    >>> schema, _ = Schema.infer(pd.DataFrame({"age": [30, 50], "sex": ["f", "m"]}))
    >>> features_named(["sex"], schema, "exclude").mask.tolist()
    [False, True]
    """
    wanted = listed_names(given, setting)
    mask = np.zeros(len(schema), bool)
    if not wanted:
        return NamedFeatures((), mask)
    column_of_feature = np.array([feature.source or feature.name for feature in schema.features], dtype=object)
    columns = _columns_by_name(schema)
    matches = match_columns(wanted, columns)

    names = []
    for name in wanted:
        if name in matches:
            names.append(columns[matches[name]])
            mask |= column_of_feature == names[-1]
        else:
            names.append(name)
            mask[_word_features(name, schema, setting)] = True
    return NamedFeatures(tuple(dict.fromkeys(names)), mask)


def _columns_by_name(schema: Schema) -> dict[str, str]:
    """Return the name under which rules know a column, for that name and for each dummy column behind it."""
    columns = {}
    for feature in schema.features:
        own_name = feature.source or feature.name
        for name in (own_name, *feature.columns):
            columns[name] = own_name
    return columns


def _word_features(name: str, schema: Schema, setting: str) -> list[int]:
    features: list[int] = []
    names_its_column = False
    start = schema.tabular_count
    for vocabulary in schema.vocabularies:
        word = name.removeprefix(f"{vocabulary.column}:")
        is_for_another_column = word == name and _has_text_column(name, schema)
        if not is_for_another_column:
            features += [start + position for position in _terms_with(word, vocabulary)]
        names_its_column |= word != name and vocabulary.analyser.unit == "word"
        start += len(vocabulary.terms)

    # A word that the vocabulary lacks cannot be in the rules. But on its own, it could be a mistyped column.
    if not (features or names_its_column):
        raise _unknown_name(name, schema, setting)
    return features


def _has_text_column(name: str, schema: Schema) -> bool:
    return any(name.startswith(f"{vocabulary.column}:") for vocabulary in schema.vocabularies)


def _terms_with(word: str, vocabulary: Vocabulary) -> list[int]:
    """Return the positions of the terms that are a word or a phrase, its stem, or a longer phrase that holds it."""
    analyser = vocabulary.analyser
    padded = f" {' '.join(analyser.terms(analyser.forms(word)))} "
    positions = []
    for position, (term, shown) in enumerate(zip(vocabulary.terms, vocabulary.words, strict=True)):
        holds_word = analyser.unit == "word" and padded in f" {term} "
        if holds_word or shown == word:
            positions.append(position)
    return positions


def _unknown_name(name: str, schema: Schema, setting: str) -> InputError:
    columns = quote_some(schema.columns, _LISTED_COLUMNS)
    message = f"{setting} has {name!r}, which is none of the model's columns {columns}"
    if not schema.vocabularies:
        close = get_close_matches(name, schema.columns, n=1, cutoff=_MIN_LIKENESS)
        remedy = f"write {close[0]!r} if you mean that" if close else "correct it"
        return InputError(f"{message}; {remedy}, or take it out")
    vocabulary = schema.vocabularies[0]
    if vocabulary.analyser.unit != "word":
        return InputError(f"{message}, nor one of their character n-grams; list n-grams, or the whole text column")
    in_column = f"{vocabulary.column}:{name}"
    return InputError(f"{message}, nor a word that rules could use; if it is meant as a word, write {in_column!r}")
