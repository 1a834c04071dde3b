"""Run an ONNX model on encoded rows."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import pandas as pd

from rulelens._core.matrix import Array, Matrix, dense
from rulelens._core.threads import thread_count
from rulelens.errors import InputError


class Input(NamedTuple):
    """A graph input. ``rows`` is its batch size and ``shape`` that of one row, with -1 for what is not fixed."""

    name: str
    dtype: np.dtype
    rows: int
    shape: tuple[int, ...]

    @classmethod
    def of(cls, value: onnx.ValueInfoProto) -> "Input":
        """Read an input's declaration."""
        tensor = value.type.tensor_type
        if not tensor.elem_type:
            raise InputError(f"the model's input {value.name!r} is not a tensor")
        rows, *shape = [size.dim_value or -1 for size in tensor.shape.dim] or [-1, -1]
        return cls(value.name, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), rows, tuple(shape))

    @property
    def width(self) -> int | None:
        """The number of columns that it takes, if that is fixed."""
        return None if -1 in self.shape else math.prod(self.shape)

    def matches(self, column: str) -> bool:
        """Whether it is named after this column; converters replace the signs that a name in C cannot hold."""
        return re.sub(r"\W", "_", column).lstrip("_") == re.sub(r"\W", "_", self.name).lstrip("_")


class Session:
    """Computes some tensors of a model, whose one input takes all columns, or whose inputs take one each.

    ``categories`` holds, for each categorical column, what the model is given for each code, and last for missing.
    """

    def __init__(
        self, model: onnx.ModelProto, inputs: Sequence[Input], categories: Mapping[int, Array], tensors: Sequence[str]
    ) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self._inputs, self._categories, self._tensors = inputs, categories, list(tensors)
        declared = {value.name for value in model.graph.output}
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensors if name not in declared)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = thread_count(), 4
        try:
            self._session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:
            hint = " Try exporting it with float32 inputs." if any(each.dtype == np.float64 for each in inputs) else ""
            raise InputError(f"ONNX Runtime cannot load the model: {error}{hint}") from error
        finally:
            del model.graph.output[len(declared) :]

    def run(self, matrix: Matrix) -> dict[str, Array]:
        """Return the tensors for one batch, which is filled up with repeated rows if its size is fixed."""
        rows = dense(matrix)
        if self._inputs[0].rows > len(rows):
            rows = np.resize(rows, (self._inputs[0].rows, rows.shape[1]))
        values = rows.astype(object) if self._categories else rows
        for column, categories in self._categories.items():
            values[:, column] = categories[np.nan_to_num(rows[:, column], nan=-1).astype(np.intp)]
        parts = [values] if len(self._inputs) == 1 else values.T
        feed = {}
        for spec, part in zip(self._inputs, parts, strict=True):
            if spec.dtype.kind == "O":
                part = part.astype(str)
            elif spec.dtype.kind != "f" and (pd.isna(part).any() or (part % 1).any()):
                raise InputError(
                    f"the model's input {spec.name!r} takes whole numbers, but a value is missing or not whole"
                )
            feed[spec.name] = np.ascontiguousarray(part, spec.dtype).reshape(len(rows), *spec.shape)
        return dict(zip(self._tensors, self._session.run(self._tensors, feed), strict=True))

    def rows_of(self, tensor: str, matrix: Matrix) -> Array:
        """Return one tensor, with a row for each row of the matrix."""
        count, fixed = matrix.shape[0], self._inputs[0].rows
        step = fixed if fixed > 0 else 2**22 // matrix.shape[1] + 1
        batches = (matrix[start : start + step] for start in range(0, count, step))
        parts = [self.run(batch)[tensor].reshape(max(batch.shape[0], fixed), -1) for batch in batches]
        return np.concatenate(parts)[:count]
