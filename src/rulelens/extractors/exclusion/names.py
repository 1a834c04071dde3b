"""Which features the names in ``exclude`` stand for."""

from collections.abc import Iterable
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


class Excluded(NamedTuple):
    """What ``exclude`` keeps out of the rules: the names as rules remember them, and a mask of the features."""

    names: tuple[str, ...]
    mask: Array


def listed_names(exclude: Any) -> list[str]:
    """Return the user's ``exclude`` as a list of names. One name may stand alone, and a table's may be numbers."""
    if exclude is None:
        return []
    # An iterator would be used up by the first fit.
    is_list = isinstance(exclude, Iterable) and not isinstance(exclude, str) and iter(exclude) is not exclude
    names = list(exclude) if is_list else [exclude]
    are_names = all(isinstance(name, str | Integral) and not isinstance(name, bool) for name in names)
    require(are_names, "exclude", exclude, "a list of column names or words, such as ['sex', 'age']")
    return [str(name) for name in names]


def find_excluded(exclude: Any, schema: Schema) -> Excluded:
    """Find the features that the user's ``exclude`` means.

    A name is first sought among the columns. A text column stands for all its words, and a dummy column for its whole
    category. Any other name is a word of the text columns, or of one if it is written ``column:word``. A word also
    stands for the phrases that hold it.

    Raises
    ------
    InputError
        If a name is neither a column nor a word, or if no feature is left.

    Examples
    --------
    >>> import pandas as pd
    >>> schema, _ = Schema.infer(pd.DataFrame({"age": [30, 50], "sex": ["f", "m"]}))
    >>> find_excluded(["sex"], schema).mask.tolist()
    [False, True]
    """
    wanted = listed_names(exclude)
    mask = np.zeros(len(schema), bool)
    if not wanted:
        return Excluded((), mask)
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
            mask[_word_features(name, schema)] = True
    if mask.all():
        raise InputError(f"exclude={wanted} leaves nothing that rules could mention; take a column out of it")
    return Excluded(tuple(dict.fromkeys(names)), mask)


def _columns_by_name(schema: Schema) -> dict[str, str]:
    """Return the name under which rules know a column, for that name and for each dummy column behind it."""
    columns = {}
    for feature in schema.features:
        own_name = feature.source or feature.name
        for name in (own_name, *feature.columns):
            columns[name] = own_name
    return columns


def _word_features(name: str, schema: Schema) -> list[int]:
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
        raise _unknown_name(name, schema)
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


def _unknown_name(name: str, schema: Schema) -> InputError:
    message = (
        f"exclude has {name!r}, which is none of the model's columns {quote_some(schema.columns, _LISTED_COLUMNS)}"
    )
    if not schema.vocabularies:
        return InputError(f"{message}; correct it, or take it out")
    vocabulary = schema.vocabularies[0]
    if vocabulary.analyser.unit != "word":
        return InputError(f"{message}, nor one of their character n-grams; list n-grams, or the whole text column")
    in_column = f"{vocabulary.column}:{name}"
    return InputError(f"{message}, nor a word that rules could use; if it is meant as a word, write {in_column!r}")
