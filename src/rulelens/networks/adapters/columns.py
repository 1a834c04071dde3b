"""A table's columns in the order in which a model takes them."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import pandas as pd

from rulelens.errors import InputError, counted, quote_some
from rulelens.schema.matching import match_columns

# A message lists this many of the data's columns, so that the user can spot a misspelt or stray one.
COLUMNS_IN_MESSAGE = 30


class WithColumns(NamedTuple):
    """A model whose columns are named outside it, as in MLflow's signature.

    Attributes
    ----------
    model
        The model.
    names
        Its columns, in order.
    optional
        Those among them that it can do without.
    """

    model: Any
    names: Sequence[str]
    optional: Collection[str] = ()

    def select(self, X: Any) -> Any:
        """Return the model's columns of a table, and any other rows as they are."""
        if not isinstance(X, pd.DataFrame):
            return X
        names = [name for name in self.names if name in X or name not in self.optional]
        return as_model_columns(X, names)


def as_model_columns(frame: pd.DataFrame, names: Sequence[Any]) -> pd.DataFrame:
    """Do as `select_model_columns`, but give the columns the model's own spelling of their names."""
    return select_model_columns(frame, [str(name) for name in names]).set_axis(list(names), axis=1)


def select_model_columns(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the columns that a model names, in the model's order and under the table's own names.

    Names may differ in padding and letter case. A name that the table lacks raises `InputError`.

    Examples
    --------
    >>> frame = pd.DataFrame({"label": [1], "Job": ["cook"], "age": [30]})
    >>> select_model_columns(frame, ["age", "job"]).columns.tolist()
    ['age', 'Job']
    """
    columns_by_name = {str(column): column for column in frame.columns}
    matches = match_columns(names, columns_by_name)
    absent = [name for name in names if name not in matches]
    if absent:
        raise InputError(
            f"the data lacks the model's column {quote_some(absent)}: the model takes {counted(len(names), 'column')}, "
            f"and the data has {frame.shape[1]} ({quote_some(columns_by_name, COLUMNS_IN_MESSAGE)})"
        )
    selected = [columns_by_name[matches[name]] for name in names]
    return frame[selected]
