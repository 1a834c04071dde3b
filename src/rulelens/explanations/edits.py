"""Edited copies of the user's rows: making them, describing them, and reading the network's answers on them."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.explanations.neighbourhood import Changes
from rulelens.networks.edited_rows import text_columns
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows, differs

AskNetwork: TypeAlias = Callable[[Array, Matrix], tuple[Matrix, Array]]
"""Takes the positions of some of the user's rows, and an encoded edit of each. Returns the edits as the user's column
types and texts can hold them, and the network's probabilities on those."""

_MIN_PROBABILITY = 1e-300  # Keeps logarithms finite.
# As a share of the range of a model's numbers. Those of a float32 model vary a little from one batch to another.
_NUMBER_NOISE = 1e-5


def with_cells(rows: Matrix, row_numbers: Array, features: Array, values: Array) -> Matrix:
    """Return encoded rows with new values in some cells. Dense ``rows`` are changed in place."""
    if isinstance(rows, np.ndarray):
        rows[row_numbers, features] = values
        return rows
    stored = rows.tocoo()
    width = np.int64(rows.shape[1])
    is_kept = ~np.isin(stored.row * width + stored.col, row_numbers * width + features)
    all_values = np.concatenate([stored.data[is_kept], values])
    all_rows = np.concatenate([stored.row[is_kept], row_numbers])
    all_features = np.concatenate([stored.col[is_kept], features])
    edited = canonical(sparse.coo_array((all_values, (all_rows, all_features)), rows.shape))
    edited.eliminate_zeros()
    return edited


def with_changes(row: Matrix, changes: Sequence[Changes]) -> Matrix:
    """Return a copy of one encoded row for each set of changes."""
    copies = row[np.zeros(len(changes), np.intp)]
    row_numbers = np.repeat(np.arange(len(changes)), [len(own) for own in changes])
    features = np.fromiter(chain.from_iterable(changes), np.intp)
    values = np.fromiter(chain.from_iterable(own.values() for own in changes), float)
    return with_cells(copies, row_numbers, features, values)


def differing_cells(rows: Matrix, others: Matrix) -> tuple[Array, Array]:
    """Return the row and the feature of each cell in which two matrices differ."""
    differences = differs(rows, others) if isinstance(rows, np.ndarray) else rows - others
    row_numbers, features = differences.nonzero()
    return row_numbers, features


def places_in_rows(row_numbers: Array) -> Array:
    """Return how many cells of its own row come before each cell, given the ascending row of each.

    Examples
    --------
    >>> places_in_rows(np.array([0, 0, 0, 2, 5, 5])).tolist()
    [0, 1, 2, 0, 0, 1]
    """
    return np.arange(len(row_numbers)) - np.searchsorted(row_numbers, row_numbers)


def values_per_row(matrix: Matrix) -> int:
    """Return a little more than the values that an average row stores, so that it is never 0."""
    return matrix.size // matrix.shape[0] + 1  # A sparse matrix's size counts its stored values.


def described_change(rows: UserRows, origin: int, edit: Array) -> dict[str, tuple[Any, Any]]:
    """Return the old and the new value of each feature in which an encoded edit differs from its row.

    Of a text, only the words that came or went are listed, although an edit may shift the weights of all the others.
    """
    before = dense(rows.matrix[[origin]])[0]
    after = edit.copy()
    if text_columns(rows):
        is_word = np.arange(len(after)) >= rows.schema.tabular_count
        has_stayed = is_word & ((before != 0) == (after != 0))
        after[has_stayed] = before[has_stayed]
    return rows.differences(origin, before, after)


def margins(probabilities: Array, is_favoured: Array) -> Array:
    """Return by how much, in log odds, the likeliest favoured class of each row leads the likeliest other class.

    ``is_favoured`` marks classes, either for each row or once for all rows.
    """
    favoured = np.where(is_favoured, probabilities, 0.0).max(axis=1)
    other = np.where(is_favoured, 0.0, probabilities).max(axis=1)
    return np.log(np.maximum(favoured, _MIN_PROBABILITY)) - np.log(np.maximum(other, _MIN_PROBABILITY))


def number_noise(rules: RuleModel) -> float:
    """Return the largest difference between two of the model's answers that means nothing. For classes it is 0.

    Unlike the tolerance of `rulelens.networks.base.number_moves`, it does not depend on which rows were asked about.
    """
    bounds = rules.graph.bounds
    return 0.0 if bounds is None else _NUMBER_NOISE * (bounds.high - bounds.low)
