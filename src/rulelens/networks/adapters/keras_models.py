"""The adapter for Keras models, whose inputs may be named after a table's columns.

Keras is no requirement of rulelens, so it is imported only where it is used.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.answers import ModelTraits
from rulelens.networks.adapters.columns import select_model_columns
from rulelens.networks.adapters.decoding import has_named_categories
from rulelens.networks.adapters.function import FunctionNetwork, Predictor
from rulelens.networks.adapters.readers import OutputReader, learn_reading
from rulelens.networks.base import Network
from rulelens.networks.options import ModelOptions
from rulelens.schema.inputs import as_array


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the model as a network, and the encoded rows."""
    options = replace(options, foreign=None)
    inputs = _inputs(model)
    categorical = []
    if len(inputs) > 1:
        X = _in_input_order(X, inputs)
        categorical = _coded_columns(model, inputs)
    schema, matrix = options.infer_schema(X, categorical)
    return FunctionNetwork(_KerasPredictor(model, options), X, schema, matrix), matrix


class _KerasPredictor(Predictor):
    def __init__(self, model: Any, options: ModelOptions) -> None:
        super().__init__(partial(_call, model), options)
        self._model = model

    def _learn_reading(self, answer: Any, row_count: int) -> OutputReader:
        import keras

        last = self._model.layers[-1] if self._model.layers else None
        ends_linear = isinstance(last, keras.layers.Dense) and last.activation is keras.activations.linear
        return learn_reading(answer, row_count, self._options, ModelTraits(ends_linear=ends_linear))


def _call(model: Any, rows: Any) -> Any:
    # ``predict`` would print a progress bar, and leave a torch model in evaluation mode.
    with _without_gradients():
        return model(_as_inputs(model, rows), training=False)


def _as_inputs(model: Any, rows: Any) -> Any:
    """Return rows in the list or dict that the model was built from."""
    import keras

    inputs = _inputs(model)
    if len(inputs) <= 1:
        if sparse.issparse(rows):
            return rows.toarray()
        return rows if isinstance(rows, Mapping | tuple) else as_array(rows)
    parts = [column for _, column in rows.items()] if isinstance(rows, pd.DataFrame | Mapping) else rows
    arrays = []
    for part, tensor in zip(parts, inputs.values(), strict=True):
        array = _as_numbers(part, tensor)
        arrays.append(array.reshape(len(array), *tensor.shape[1:]))
    return keras.tree.pack_sequence_as(model.input, arrays)


def _as_numbers(part: Any, tensor: Any) -> Array:
    """Return one input's values. Named categories are given as their codes, unless the input takes strings."""
    if not isinstance(part, pd.Series | pd.DataFrame) or tensor.dtype == "string":
        return as_array(part)
    columns = []
    for name, column in pd.DataFrame(part).items():
        has_names = has_named_categories(column.dtype)
        if has_names and column.isna().any():
            raise InputError(f"the model takes the codes of column {name!r}, but a value is missing; fill it in")
        columns.append(column.cat.codes if has_names else column)
    return np.column_stack(columns)


def _inputs(model: Any) -> dict[str, Any]:
    """Return the model's inputs by the names under which it takes them. A subclass of ``Model`` declares none."""
    import keras

    declared = getattr(model, "input", [])
    tensors = keras.tree.flatten(declared)
    if isinstance(declared, Mapping):
        keys = {id(tensor): key for key, tensor in declared.items()}
        return {keys.get(id(tensor), tensor.name): tensor for tensor in tensors}
    return {tensor.name: tensor for tensor in tensors}


def _width(tensor: Any) -> int:
    if None in tensor.shape[1:]:
        raise InputError(f"the model's input {tensor.name!r} has the open shape {tensor.shape}; build it with a size")
    return int(np.prod(tensor.shape[1:]))


def _in_input_order(X: Any, inputs: dict[str, Any]) -> Any:
    """Return the user's columns or arrays in the order of the model's inputs, or raise `InputError`."""
    widths = [_width(tensor) for tensor in inputs.values()]
    if isinstance(X, pd.DataFrame) and max(widths) == 1:
        return select_model_columns(X, list(inputs))
    if isinstance(X, Mapping) and all(name in X for name in inputs):
        X = {name: X[name] for name in inputs}
    elif not isinstance(X, tuple | list) or len(X) != len(inputs):
        given = f"a dict of {quote_some(X)}" if isinstance(X, Mapping) else f"one {type(X).__name__}"
        raise InputError(
            f"the model has the inputs {quote_some(inputs)}, but the data is {given}; "
            "give a dict with an array for each input"
        )
    parts = X.values() if isinstance(X, Mapping) else X
    for name, part, width in zip(inputs, parts, widths, strict=True):
        shape = np.shape(part)
        if np.prod(shape[1:]) != width:
            raise InputError(
                f"the model's input {name!r} has the shape {inputs[name].shape}, but the data's is {shape}"
            )
    return X


def _coded_columns(model: Any, inputs: dict[str, Any]) -> list[int]:
    """Return the positions, among the columns of all inputs, of those that hold the codes of categories."""
    from keras.layers import CategoryEncoding, Embedding, IntegerLookup

    coded = [layer.input for layer in model.layers if isinstance(layer, CategoryEncoding | Embedding | IntegerLookup)]
    is_coded = [any(tensor is other for other in coded) for tensor in inputs.values()]
    widths = [_width(tensor) for tensor in inputs.values()]
    return np.flatnonzero(np.repeat(is_coded, widths)).tolist()


def _without_gradients() -> AbstractContextManager[Any]:
    import keras

    if keras.backend.backend() != "torch":
        return nullcontext()
    import torch

    return torch.no_grad()
