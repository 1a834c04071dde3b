"""The schema of rows that hold raw text."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from rulelens._core.matrix import Matrix
from rulelens.errors import InputError, counted, quote_some
from rulelens.networks.options import ModelOptions
from rulelens.networks.private_columns import find_private_columns
from rulelens.networks.text.layout import text_columns_of
from rulelens.schema import Schema
from rulelens.schema.common_terms import presence_vocabulary
from rulelens.schema.tables import are_texts, as_table
from rulelens.schema.vocabulary import Analyser, Corpus, Vocabulary


def text_schema(X: Any, options: ModelOptions) -> tuple[Schema, Matrix]:
    """Return the schema of any rows, in which each column of free text gives words and phrases, and the rows encoded.

    Examples
    --------
    >>> schema, matrix = text_schema(["good film", "bad film", "good plot"], ModelOptions())
    >>> schema.names
    ['text:film', 'text:good']
    """
    table = as_table(X)
    text_columns: list[Any] = []
    if isinstance(table, pd.DataFrame):
        text_columns = table.columns.tolist() if are_texts(X) else text_columns_of(table, None)
    if not text_columns:
        return options.infer_schema(X)
    return schema_with_words(table, text_columns, options)


def schema_with_words(
    table: pd.DataFrame, text_columns: Sequence[Any], options: ModelOptions, categorical: Collection[int] = ()
) -> tuple[Schema, Matrix]:
    """Return the schema of a table with text, and its rows encoded. Other free text and identifiers are hidden.

    Parameters
    ----------
    table : DataFrame
        The rows.
    text_columns : sequence
        The labels of the columns whose words and phrases become features.
    options : ModelOptions
        What the caller says about the rows.
    categorical : collection of int
        The positions of the columns that the model treats as categories.
    """
    if options.feature_names is not None and list(options.feature_names) != table.columns.tolist():
        raise InputError("feature_names is for arrays, and the words of raw text need none; leave it out")
    positions = [table.columns.get_loc(label) for label in text_columns]
    vocabularies = [_vocabulary(str(label), table[label]) for label in text_columns]
    hidden = find_private_columns(table, keeps_recurring_ids=bool(categorical))
    has_other_features = len({*hidden, *positions}) < table.shape[1]
    if not has_other_features and not any(vocabulary.terms for vocabulary in vocabularies):
        raise InputError(
            f"no word recurs in the {counted(len(table), 'text')} of {quote_some(text_columns)}, so rules would have "
            "nothing to test. Give more texts, with spaces between their words, and a max_queries that allows them"
        )
    return Schema.infer(
        table, categorical=categorical, hidden=hidden, vocabularies=vocabularies, spelling=options.spelling
    )


def _vocabulary(name: str, texts: pd.Series) -> Vocabulary:
    corpus = Corpus(texts, Analyser())
    return presence_vocabulary(name, corpus, corpus.find(texts))
