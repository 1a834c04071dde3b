"""Encoded rows back in the form that the user's model takes."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.kernels import kernel
from rulelens._core.matrix import UNSEEN, Array, Matrix
from rulelens.errors import InputError
from rulelens.schema import Schema
from rulelens.schema.inputs import are_inputs, as_array, is_tensor
from rulelens.schema.tables import are_texts, as_table, in_form_of

_LAST_ENTRY = -1
# The column of a category that has no dummy, such as the one that ``drop_first`` leaves out.
_NO_COLUMN = -1


def lookup_positions(codes: Array) -> Array:
    """Return category codes as positions in a lookup table, whose last entry is for a missing value."""
    return np.nan_to_num(codes, nan=_LAST_ENTRY).astype(np.intp)


class ColumnSpreader:
    """Gives encoded rows a column for each of the user's: a category that is held as dummies is spread over them.

    Examples
    --------
    >>> schema, matrix = Schema.infer(pd.DataFrame({"job_cook": [1, 0], "age": [30, 40], "job_nurse": [0, 1]}))
    >>> ColumnSpreader(schema)(matrix).tolist()
    [[1.0, 30.0, 0.0], [0.0, 40.0, 1.0]]
    """

    def __init__(self, schema: Schema) -> None:
        self._has_dummies = bool(schema.dummies)
        if not self._has_dummies:
            return
        self._width = len(schema.columns)
        targets = []
        for feature, positions in zip(schema.features, schema.column_positions, strict=True):
            position_of = dict(zip(feature.columns, positions, strict=True))
            columns = (*feature.levels, feature.missing_level) if feature.levels else feature.columns
            targets.append([position_of.get(column, _NO_COLUMN) for column in columns])
        self._targets = np.concatenate(targets)
        self._starts = np.cumsum([0, *map(len, targets)])

    def __call__(self, matrix: Array, dtype: Any = np.float64, order: Literal["C", "F"] = "C") -> Array:
        """Return a new array of this type and order, or the matrix itself if there are no dummies."""
        if not self._has_dummies:
            return matrix
        columns = np.zeros((len(matrix), self._width), dtype, order)
        _spread(np.ascontiguousarray(matrix, np.float64), self._starts, self._targets, columns)
        return columns


@kernel
def _spread(matrix: Array, starts: Array, targets: Array, columns: Array) -> None:
    """Fill columns of zeros from encoded rows.

    A feature's entries of ``targets`` run from its start to the next. They are its one column, or else the dummy of
    each category and then that of a missing value.
    """
    for row in range(matrix.shape[0]):
        for feature in range(matrix.shape[1]):
            value = matrix[row, feature]
            first = starts[feature]
            last = starts[feature + 1] - 1
            if first == last:
                columns[row, targets[first]] = value
            elif value != UNSEEN:
                target = targets[last if np.isnan(value) else first + int(value)]
                if target != _NO_COLUMN:
                    columns[row, target] = 1


def plain_category_columns(schema: Schema) -> dict[int, int]:
    """Return the position among the user's columns of each category that is not held as dummies, by its index."""
    categories = np.flatnonzero(schema.is_category).tolist()
    return {index: schema.column_positions[index][0] for index in categories if index not in schema.dummies}


def has_named_categories(dtype: Any) -> bool:
    """Return whether a column's type is pandas' ``category``, of values that are not numbers or truth values."""
    return isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind not in "biuf"


def category_numbers(schema: Schema, index: int, column: pd.Series) -> Array:
    """Return the number that a model gets for each category of a feature, and then NaN for a missing value.

    A number or a truth value stands for itself, and a name in a pandas ``Categorical`` for its code there.
    """
    feature = schema[index]
    is_hidden = not feature.categories and column.notna().any()
    if not is_hidden and not any(isinstance(category, str) for category in feature.categories):
        return np.array([*feature.categories, np.nan], np.float64)
    if is_hidden or not isinstance(column.dtype, pd.CategoricalDtype):
        raise InputError(
            f"the model takes numbers, but column {feature.name!r} holds strings. "
            "If it takes their codes, list them in the order of the codes with pd.Categorical(column, categories); "
            "otherwise give the columns that it was trained on, such as pd.get_dummies(X), or a function that "
            "encodes the rows and calls the model"
        )
    numbers = np.full(len(feature.categories) + 1, np.nan)
    own_codes = schema.reader(index).encode(pd.Series(column.cat.categories), check=False)
    occurring = np.flatnonzero(own_codes >= 0)
    numbers[own_codes[occurring].astype(np.intp)] = occurring
    return numbers


class RowDecoder:
    """Rebuilds encoded rows with the container, column types and missing markers of the user's own rows.

    A category is decoded by copying a cell of the user's that holds it, which keeps its exact type and spelling.
    So only categories that occur in ``X`` can be decoded, unless they have dummy columns.

    Parameters
    ----------
    X
        The user's rows.
    schema
        Their features.
    matrix
        The same rows, encoded.
    """

    def __init__(self, X: Any, schema: Schema, matrix: Matrix) -> None:
        self._spread = ColumnSpreader(schema)
        # For each categorical column, a lookup table from a code to a row of X that holds it.
        self._example_rows: dict[int, Array] = {}
        for index, column in plain_category_columns(schema).items():
            lookup = np.zeros(len(schema[index].categories) + 1, np.intp)
            lookup[lookup_positions(matrix[:, index])] = np.arange(matrix.shape[0])
            self._example_rows[column] = lookup

        self._template: Any
        if are_inputs(X) or are_texts(X):
            self._template = as_table(X)
        elif isinstance(X, pd.DataFrame) or sparse.issparse(X):
            self._template = X
        elif isinstance(X, list) and self._example_rows:
            # Left to itself, NumPy would turn the numbers beside a text into text too.
            self._template = np.asarray(X, dtype=object)
        else:
            self._template = as_array(X)
        self._given = X

    def __call__(self, matrix: Matrix) -> Any:
        """Return encoded rows in the form of ``X``."""
        if not isinstance(matrix, np.ndarray):
            return self._as_sparse(matrix)
        matrix = self._spread(matrix, order="F")
        if isinstance(self._template, pd.DataFrame):
            return in_form_of(self._given, self._as_frame(matrix))
        rows = self._as_array(matrix)
        return self._given.new_tensor(rows) if is_tensor(self._given) else rows

    def _rows_holding(self, matrix: Array, column: int) -> Array:
        """Return, for each encoded row, a row of ``X`` that has the same category in this column."""
        return self._example_rows[column][lookup_positions(matrix[:, column])]

    def _as_sparse(self, matrix: sparse.csr_array) -> Any:
        container = sparse.csr_matrix if sparse.isspmatrix(self._template) else sparse.csr_array
        # Some of scikit-learn's estimators take only 32-bit indices.
        indices = matrix.indices.astype(np.int32)
        indptr = matrix.indptr.astype(np.int32)
        return container((matrix.data, indices, indptr), shape=matrix.shape).astype(self._template.dtype)

    def _as_array(self, matrix: Array) -> Array:
        holds_strings = self._template.dtype.kind in "US"
        rows = matrix.astype(object if holds_strings else self._template.dtype)
        for column in self._example_rows:
            rows[:, column] = self._template[self._rows_holding(matrix, column), column]
        return rows

    def _as_frame(self, matrix: Array) -> pd.DataFrame:
        dtypes = self._template.dtypes.tolist()
        has_one_numpy_type = len(set(dtypes)) == 1 and isinstance(dtypes[0], np.dtype)
        if has_one_numpy_type and not self._example_rows:
            # One conversion of the whole block is much faster than one for each column.
            return pd.DataFrame(matrix.astype(dtypes[0]), columns=self._template.columns, copy=False)

        columns = {}
        for column, dtype in enumerate(dtypes):
            if column in self._example_rows:
                cells = self._template.iloc[:, column].take(self._rows_holding(matrix, column))
                columns[column] = cells.reset_index(drop=True)
            else:
                columns[column] = pd.Series(matrix[:, column]).astype(dtype)
        return pd.DataFrame(columns).set_axis(self._template.columns, axis=1)
