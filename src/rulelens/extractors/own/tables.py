"""Encoded rows as a table with a column for each feature, and such a table as encoded rows again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.decimals import LARGEST_EXACT_INTEGER
from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.decoding import lookup_positions
from rulelens.schema import Feature, Schema


class Tables:
    """Converts between a problem's matrices and the tables that its method sees.

    Parameters
    ----------
    schema : Schema
        The features. Hidden ones get no column.
    is_sparse : bool
        Whether the matrices are sparse. Words, or all the columns of a sparse matrix, then stay sparse.
    """

    def __init__(self, schema: Schema, is_sparse: bool) -> None:
        self._schema = schema
        self._is_sparse = is_sparse
        has_table = not is_sparse or schema.vocabularies or schema.is_category.any()
        self._dense_count = schema.tabular_count if has_table else 0
        self._dense_schema = schema.subset(np.arange(self._dense_count))
        hidden_names = set(schema.hidden)
        self._shown = [index for index, name in enumerate(schema.names) if name not in hidden_names]
        self._hidden = [index for index, name in enumerate(schema.names) if name in hidden_names]

    def table(self, matrix: Matrix) -> pd.DataFrame:
        """Return encoded rows as a new table, with categories as the user's own values."""
        cells = dense(matrix[:, : self._dense_count])
        by_column: Any = None if isinstance(matrix, np.ndarray) else matrix.tocsc()
        columns: dict[str, Any] = {}
        for index in self._shown:
            feature = self._schema[index]
            if index < self._dense_count:
                columns[feature.name] = _decoded(cells[:, index], feature)
            elif by_column is None:
                columns[feature.name] = matrix[:, index]
            else:
                columns[feature.name] = pd.arrays.SparseArray.from_spmatrix(by_column[:, [index]])
        return pd.DataFrame(columns, index=pd.RangeIndex(matrix.shape[0]), copy=True)

    def matrix(self, table: Any, needed: Sequence[int] | None = None) -> Matrix:
        """Return a table as encoded rows. If only some features are ``needed``, the others must not be used."""
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"rows must be a DataFrame like the one that the method got, not {type(table).__name__}")
        needed = self._shown if needed is None else needed
        absent = [self._schema.names[index] for index in needed if self._schema.names[index] not in table]
        if absent:
            raise InputError(f"the rows lack the column {quote_some(absent)}")

        plain = [index for index in needed if index < self._dense_count]
        cells: Any = np.zeros((len(table), self._dense_count))
        if plain:
            own_columns = table[[self._schema.names[index] for index in plain]]
            cells = self._dense_schema.encode(own_columns, plain)
        if self._hidden:
            cells[:, self._hidden] = np.nan
        if not self._is_sparse and self._dense_count == len(self._schema):
            return cells
        rest = self._sparse_block(table, [index for index in needed if index >= self._dense_count])
        matrix = canonical(sparse.hstack([sparse.csr_array(cells), rest], format="csr"))
        return matrix if self._is_sparse else dense(matrix)

    def _sparse_block(self, table: pd.DataFrame, needed: list[int]) -> sparse.coo_array:
        """Return the features after the dense ones, of which only the needed ones are filled in."""
        shape = (len(table), len(self._schema) - self._dense_count)
        if not needed:
            return sparse.coo_array(shape)
        own_columns = table[[self._schema.names[index] for index in needed]]
        entries = own_columns.astype(pd.SparseDtype(np.float64, 0.0)).sparse.to_coo()
        columns = np.array(needed)[entries.col] - self._dense_count
        return sparse.coo_array((entries.data, (entries.row, columns)), shape=shape)


def _decoded(cells: Array, feature: Feature) -> Any:
    if feature.kind == "category":
        return pd.Categorical.from_codes(lookup_positions(cells), list(feature.categories), ordered=feature.ordered)
    # A missing value fails the comparison, and so keeps the column in floats.
    is_whole = feature.kind == "integer" and (np.abs(cells) <= LARGEST_EXACT_INTEGER).all()
    return cells.astype(np.int64) if is_whole else cells
