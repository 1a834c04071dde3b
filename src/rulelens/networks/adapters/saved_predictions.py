"""Predictions that were saved for the user's rows, in place of a model that could be asked about others."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.alignment import has_other_order
from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, NotApplicableError, counted, quote_some
from rulelens.networks.adapters.calling import without_inherited_name
from rulelens.networks.adapters.readers import learn_reading
from rulelens.networks.base import Answers, Network, checked_answers
from rulelens.networks.mlp import MLP, UnreadableError
from rulelens.networks.options import ModelOptions
from rulelens.networks.text import text_schema
from rulelens.schema import Schema
from rulelens.schema.tables import as_table, to_pandas


def is_saved(model: Any) -> bool:
    """Return whether a model is saved predictions: a list, array, Series or table with an entry for each row."""
    return type(model) in (list, tuple) or sparse.issparse(model) or hasattr(model, "__array__")


def adapt(predictions: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the predictions as a network that takes no queries, and the encoded rows."""
    answers = ask(predictions, X, options)
    _refuse_own_columns(to_pandas(predictions), X)
    schema, matrix = text_schema(X, options)
    return SavedNetwork(answers, schema, matrix), matrix


def ask(predictions: Any, X: Any, options: ModelOptions) -> Answers:
    """Return the predictions as answers on the user's rows."""
    predictions = to_pandas(predictions)
    row_count = as_table(X).shape[0]
    check_alignment(predictions, X, row_count)
    reader = learn_reading(without_inherited_name(predictions, X), row_count, options)
    values = checked_answers(reader.answers(predictions, row_count), row_count, len(reader.classes))
    return Answers(values, reader.classes, reader.description)


def no_model_error() -> NotApplicableError:
    """Return the error for a question about rows that the predictions were not saved for."""
    return NotApplicableError(
        "this needs the model's answers on new rows, and saved predictions cover only their own; give the model itself"
    )


class SavedNetwork(Network):
    """Knows the answers for one matrix of rows, and for no other.

    Parameters
    ----------
    answers
        The predictions.
    schema, matrix
        The features, and the encoded rows that the predictions are for.
    """

    queries_left = 0

    def __init__(self, answers: Answers, schema: Schema, matrix: Matrix) -> None:
        super().__init__(schema, answers.classes, output=answers.output)
        self.remember(matrix, answers.values)

    def _spend_queries(self, count: int) -> None:
        if count > 0:
            raise no_model_error()

    def _answers(self, matrix: Matrix) -> Array:
        raise no_model_error()

    def _read_layers(self) -> MLP:
        raise UnreadableError("saved predictions hold only its answers")


def _refuse_own_columns(predictions: Any, X: Any) -> None:
    """Refuse rows that still hold the predictions, since the rules would only repeat that column."""
    if not isinstance(predictions, pd.Series | pd.DataFrame) or not isinstance(X, pd.DataFrame):
        return
    saved = pd.DataFrame(predictions)
    names = [name for name, column in saved.items() if name in X and np.array_equal(X[name], column)]
    if names:
        raise InputError(
            f"the data's column {quote_some(names)} holds the saved predictions themselves; "
            f"give the rows as the model got them, with X.drop(columns={names!r})"
        )


def check_alignment(predictions: Any, X: Any, row_count: int) -> None:
    """Raise `InputError` unless there is one prediction for each row, and nothing speaks against their order."""
    shape = getattr(predictions, "shape", None)
    count = len(predictions) if shape is None else int(np.prod(shape[:1]))
    if count != row_count:
        raise InputError(
            f"there are {counted(count, 'saved prediction')} for {counted(row_count, 'row')}; "
            "give one for each row of the data, in the same order"
        )
    if np.any(pd.isna(predictions)):
        raise InputError("some of the saved predictions are missing; leave out those rows")
    if has_other_order(predictions, X):
        raise InputError(
            "the saved predictions have the index of the rows in another order; match them by index with "
            "predictions.loc[X.index], or by position with predictions.to_numpy()"
        )
