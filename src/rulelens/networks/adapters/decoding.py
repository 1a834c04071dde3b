"""Encoded rows back in the form that the user's model takes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array, Matrix
from rulelens.schema import Schema


class Decoder:
    """Rebuilds rows with the container, column types and missing markers of ``template``.

    ``matrix`` is the template, encoded. Rows must hold only categories that the template has.
    """

    def __init__(self, template: Any, schema: Schema, matrix: Matrix) -> None:
        self._template = template
        self._frame = template if isinstance(template, pd.DataFrame) else None
        self._examples: dict[int, Array] = {}  # For a categorical column, a row for each code, and last for missing.
        for index in np.flatnonzero(schema.is_category).tolist():
            codes = np.nan_to_num(matrix[:, index], nan=-1).astype(np.intp)
            self._examples[index] = np.zeros(len(schema[index].categories) + 1, np.intp)
            self._examples[index][codes] = np.arange(len(codes))
        if self._frame is None and not sparse.issparse(template):
            self._template = np.asarray(
                template, dtype=object if isinstance(template, list) and self._examples else None
            )

    def _example_rows(self, index: int, codes: Array) -> Array:
        return self._examples[index][np.nan_to_num(codes, nan=-1).astype(np.intp)]

    def __call__(self, matrix: Matrix) -> Any:
        if not isinstance(matrix, np.ndarray):
            kind = sparse.csr_matrix if sparse.isspmatrix(self._template) else sparse.csr_array
            parts = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
            return kind(parts, shape=matrix.shape).astype(self._template.dtype)
        if self._frame is None:
            rows = matrix.astype(object if self._template.dtype.kind in "US" else self._template.dtype)
            for index in self._examples:
                rows[:, index] = self._template[self._example_rows(index, matrix[:, index]), index]
            return rows
        dtypes = self._frame.dtypes.tolist()
        if not self._examples and len(set(dtypes)) == 1 and isinstance(dtypes[0], np.dtype):
            return pd.DataFrame(matrix.astype(dtypes[0]), columns=self._frame.columns, copy=False)
        columns = {
            index: self._frame.iloc[:, index].take(self._example_rows(index, matrix[:, index])).reset_index(drop=True)
            if index in self._examples
            else pd.Series(matrix[:, index]).astype(dtype)
            for index, dtype in enumerate(dtypes)
        }
        return pd.DataFrame(columns).set_axis(self._frame.columns, axis=1)
