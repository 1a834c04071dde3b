"""Encoded edits of the user's rows, in the form that the model takes. An edit of words becomes an edited text."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens.networks.text.edits import edit_to_match
from rulelens.schema.user_rows import UserRows
from rulelens.schema.vocabulary import Vocabulary


def text_columns(rows: UserRows) -> list[str]:
    """Return the columns in which the user gave raw texts. Rows that hold the features of words have none."""
    if not rows.schema.vocabularies or not isinstance(rows.table, pd.DataFrame):
        return []
    found = rows.schema.find_columns(rows.table)
    return [vocabulary.column for vocabulary in rows.schema.vocabularies if vocabulary.column in found]


def edited_rows(rows: UserRows, origins: Array, edits: Matrix, exact: bool = False) -> Any:
    """Return edited copies of some rows, in the form in which the user gave them.

    A word whose feature becomes 0 is dropped from its text, and one whose feature leaves 0 is added. A text cannot take
    any other change of weight, and an edit may alter further features, so encode the result to see what it holds.

    Parameters
    ----------
    rows : UserRows
        The user's rows.
    origins, edits, exact
        As in `UserRows.edited`.
    """
    columns = text_columns(rows)
    if not columns:
        return rows.edited(origins, edits, exact)
    toggled = canonical((canonical(edits) != 0).astype(np.int8) - (canonical(rows.matrix[origins]) != 0))

    texts = {}
    start = rows.schema.tabular_count
    for vocabulary in rows.schema.vocabularies:
        stop = start + len(vocabulary.words)
        own = toggled[:, start:stop]
        if vocabulary.column in columns and own.nnz:
            originals = rows.texts(vocabulary.column)
            texts[vocabulary.column] = _edited_texts([originals[row] for row in origins.tolist()], own, vocabulary)
        start = stop
    return rows.edited(origins, edits, exact, texts)


def _edited_texts(texts: list[str], toggled: sparse.csr_array, vocabulary: Vocabulary) -> list[str]:
    """Edit each text by its row of ``toggled``, which has 1 for a term to add and -1 for one to drop."""
    edited = []
    for number, text in enumerate(texts):
        cells = slice(toggled.indptr[number], toggled.indptr[number + 1])
        terms = toggled.indices[cells]
        signs = toggled.data[cells]
        edited.append(edit_to_match(text, vocabulary, drop=terms[signs < 0].tolist(), add=terms[signs > 0].tolist()))
    return edited
