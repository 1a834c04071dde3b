"""Leaving out the rows of weight 0 before anything reads them, so that they act exactly as absent rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.alignment import has_other_order
from rulelens._core.matrix import Array
from rulelens._core.weights import checked_weights
from rulelens.errors import InputError
from rulelens.networks.adapters.saved_predictions import check_alignment, is_saved
from rulelens.schema.inputs import are_inputs
from rulelens.schema.tables import as_table, is_foreign, is_foreign_column, like, to_pandas


class WeightedRows(NamedTuple):
    """The user's model and rows, without the rows of weight 0.

    Attributes
    ----------
    model : object
        The model. If it is saved predictions, those of the rows that are left.
    X : object
        The rows that are left, in the container that they came in.
    weights : ndarray or None
        Their positive weights, or None if they all count once.
    is_kept : ndarray or None
        A mask of those rows among the given ones, or None if no row was left out.
    """

    model: Any
    X: Any
    weights: Array | None = None
    is_kept: Array | None = None


def weighted_rows(model: Any, X: Any, sample_weight: Any, name: str = "sample_weight") -> WeightedRows:
    """Check the user's weights, which messages call ``name``, and leave out the rows to which they give 0."""
    if sample_weight is None:
        return WeightedRows(model, X)
    weights = checked_weights(sample_weight, as_table(X).shape[0], name)
    if has_other_order(sample_weight, X):
        raise InputError(
            f"{name} has the index of the rows in another order; match them by index with {name}.loc[X.index], "
            f"or by position with {name}.to_numpy()"
        )
    if weights is None or weights.all():
        return WeightedRows(model, X, weights)

    is_kept = weights > 0
    positions = np.flatnonzero(is_kept)
    if is_saved(model):
        check_alignment(to_pandas(model), X, len(weights))
        model = rows_at(model, positions)
    kept_weights = checked_weights(weights[is_kept], len(positions))
    return WeightedRows(model, rows_at(X, positions), kept_weights, is_kept)


def rows_at(X: Any, positions: Array) -> Any:
    """Return some of the user's rows, in the kind of container that they came in."""
    if isinstance(X, Mapping):
        return {name: rows_at(part, positions) for name, part in X.items()}
    if isinstance(X, tuple | list) and are_inputs(X):
        return type(X)(rows_at(part, positions) for part in X)
    if isinstance(X, list | tuple):
        return [X[position] for position in positions]
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[positions]
    if is_foreign(X):
        return like(X, to_pandas(X).iloc[positions])
    if is_foreign_column(X):
        return np.asarray(X)[positions].tolist()
    if sparse.issparse(X):
        return X.tocsr()[positions]
    return X[positions]
