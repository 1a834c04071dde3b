"""Run an ONNX model on encoded rows, with ONNX Runtime."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import pandas as pd

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.errors import InputError
from rulelens.networks.adapters.decoding import ColumnSpreader, lookup_positions
from rulelens.networks.adapters.onnx.file import OnnxFile
from rulelens.networks.base import row_batches
from rulelens.schema import Schema

# The size of a dimension that the model leaves open. It is what ``reshape`` takes for a size that it must work out.
_ANY_SIZE = -1
# The values in one batch. ONNX Runtime takes dense tensors, so wide sparse rows reach it a few at a time.
_BATCH_VALUES = 2**22


class InputSpec(NamedTuple):
    """What a model declares about one of its inputs.

    Attributes
    ----------
    name, dtype
        The name of the input, and the type of its values.
    batch_size
        The number of rows that it takes at once, or None if it takes any number.
    row_shape
        The shape of one row, with `_ANY_SIZE` for a dimension that is not fixed.
    """

    name: str
    dtype: np.dtype
    batch_size: int | None
    row_shape: tuple[int, ...]

    @classmethod
    def of(cls, value: onnx.ValueInfoProto) -> InputSpec:
        """Read an input's declaration. One without a shape is taken for a table of any size."""
        tensor = value.type.tensor_type
        if not tensor.elem_type:
            raise InputError(f"the model's input {value.name!r} is not a tensor")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        sizes = [dimension.dim_value or _ANY_SIZE for dimension in tensor.shape.dim]
        if not sizes:
            sizes = [_ANY_SIZE, _ANY_SIZE]
        batch_size = sizes[0] if sizes[0] > 0 else None
        return cls(value.name, dtype, batch_size, tuple(sizes[1:]))

    @property
    def width(self) -> int | None:
        """The number of columns that it takes, or None if that is not fixed."""
        if _ANY_SIZE in self.row_shape:
            return None
        return math.prod(self.row_shape)

    @property
    def takes_text(self) -> bool:
        """Whether its values are strings."""
        return self.dtype.kind == "O"


class OnnxSession:
    """Computes some tensors of a model, which need not be among its declared outputs.

    Parameters
    ----------
    file
        The model.
    inputs
        Its inputs, in the order of the columns that they take. Of several, each has a fixed width.
    schema
        The features of the encoded rows.
    category_values
        For each column of categories, by its position, what the model is given for each code, and then for a missing
        value.
    tensors
        The names of the tensors to compute.
    """

    def __init__(
        self,
        file: OnnxFile,
        inputs: Sequence[InputSpec],
        schema: Schema,
        category_values: Mapping[int, Array],
        tensors: Sequence[str],
    ) -> None:
        self._inputs = inputs
        self._spread = ColumnSpreader(schema)
        self._category_values = category_values
        self._tensors = list(tensors)
        self._fixed_batch_size = inputs[0].batch_size
        self._session = file.runtime(tensors)

    def run(self, matrix: Matrix) -> dict[str, Array]:
        """Return the tensors for one batch, which is padded with repeated rows if the model fixes its size."""
        rows = self._spread(dense(matrix))
        if self._fixed_batch_size is not None and len(rows) < self._fixed_batch_size:
            rows = np.resize(rows, (self._fixed_batch_size, rows.shape[1]))
        values = self._with_category_values(rows)
        input_ends = np.cumsum([math.prod(spec.row_shape) for spec in self._inputs[:-1]], dtype=np.intp)
        values_by_input = np.split(values, input_ends, axis=1)
        feed = {}
        for spec, input_values in zip(self._inputs, values_by_input, strict=True):
            feed[spec.name] = _as_input(input_values, spec)
        results = self._session.run(self._tensors, feed)
        return dict(zip(self._tensors, results, strict=True))

    def rows_of(self, tensor: str, matrix: Matrix) -> Array:
        """Return one tensor, flattened to a row for each row of the matrix."""
        row_count, width = matrix.shape
        batch_rows = self._fixed_batch_size or _BATCH_VALUES // width + 1
        results = []
        for batch in row_batches(matrix, batch_rows):
            padded_row_count = self._fixed_batch_size or batch.shape[0]
            results.append(self.run(batch)[tensor].reshape(padded_row_count, -1))
        return np.concatenate(results)[:row_count]

    def _with_category_values(self, rows: Array) -> Array:
        if not self._category_values:
            return rows
        values = rows.astype(object)
        for column, lookup in self._category_values.items():
            values[:, column] = lookup[lookup_positions(rows[:, column])]
        return values


def _as_input(values: Array, spec: InputSpec) -> Array:
    """Return the values for one input in its type and shape."""
    if spec.takes_text:
        values = values.astype(str)
    elif spec.dtype.kind != "f" and (pd.isna(values).any() or (values % 1).any()):
        raise InputError(f"the model's input {spec.name!r} takes whole numbers, but a value is missing or not whole")
    return np.ascontiguousarray(values, spec.dtype).reshape(len(values), *spec.row_shape)
