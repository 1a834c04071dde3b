"""Match the inputs of an ONNX model to the user's columns."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import pandas as pd

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, counted, quote_some
from rulelens.networks.adapters.categories import model_spellings
from rulelens.networks.adapters.columns import COLUMNS_IN_MESSAGE, select_model_columns
from rulelens.networks.adapters.decoding import category_numbers, plain_category_columns
from rulelens.networks.adapters.onnx.encoders import encoded_columns, missing_category
from rulelens.networks.adapters.onnx.file import OnnxFile
from rulelens.networks.adapters.onnx.network import OnnxNetwork
from rulelens.networks.adapters.onnx.session import InputSpec
from rulelens.networks.base import Network
from rulelens.networks.options import ModelOptions
from rulelens.networks.private_columns import private_columns_error
from rulelens.schema import Feature, Schema, Spelling, as_table
from rulelens.schema.inputs import Inputs, are_inputs

# A message quotes this many characters of a value.
_QUOTED_LENGTH = 40


def adapt(file: OnnxFile, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the network in an ONNX file, and the encoded rows, in the model's column order if it names one."""
    inputs = _input_specs(file, X)
    stored_names = _metadata_list(file.model, "feature_names")
    matches_by_name = isinstance(X, pd.DataFrame) and options.feature_names is None
    if matches_by_name:
        X = _in_model_order(X, inputs, stored_names)
    column_inputs = _input_of_each_column(X, inputs)
    width = len(column_inputs)

    encoder_categories = encoded_columns(file.graph, [spec.name for spec in column_inputs])
    text_columns = [position for position, spec in enumerate(column_inputs) if spec.takes_text]
    schema, matrix = _infer_schema(X, {*encoder_categories, *text_columns}, options)
    joined_inputs = as_table(X) if are_inputs(X) else None
    category_values = {}
    for index, position in plain_category_columns(schema).items():
        spec = column_inputs[position]
        if spec.takes_text:
            known = encoder_categories.get(position, [])
            category_values[position] = _text_values(schema[index], known, options.spelling)
        elif joined_inputs is not None and spec.dtype.kind == "i":
            category_values[position] = category_numbers(schema, index, joined_inputs.iloc[:, position])
        else:
            category_values[position] = _numeric_values(schema[index])

    own_labels = _metadata_list(file.model, "classes") or file.graph.class_labels()
    network = OnnxNetwork(file, inputs, category_values, own_labels, schema, matrix, options)
    names_its_columns = _has_input_for_each_column(inputs) or stored_names is not None
    network.assumes_column_order = matches_by_name and width > 1 and not names_its_columns
    return network, matrix


def _input_specs(file: OnnxFile, X: Any) -> list[InputSpec]:
    inputs = [InputSpec.of(value) for value in file.model.graph.input if value.name in file.graph.inputs]
    if are_inputs(X):
        return _matched_inputs(inputs, X)
    if len(inputs) > 1 and any(spec.width is None for spec in inputs):
        raise InputError(
            f"the model has the inputs {quote_some(file.graph.inputs)}, and does not say how many columns each takes. "
            "Give X as a tuple of an array for each input, or as a dict with their names"
        )
    return inputs


def _matched_inputs(inputs: list[InputSpec], X: Any) -> list[InputSpec]:
    """Return the model's input for each of the user's: by name in a dict, and else by place."""
    parts = Inputs(X).parts
    by_name = {spec.name: spec for spec in inputs}
    given_names = [part.name for part in parts]
    if len(parts) != len(inputs) or (isinstance(X, Mapping) and by_name.keys() != set(given_names)):
        raise InputError(
            f"the model has the inputs {quote_some(by_name)}, but X has {quote_some(given_names)}; "
            "give a tuple with an array for each, or a dict with their names"
        )
    matched = []
    for place, part in enumerate(parts):
        spec = by_name[part.name] if isinstance(X, Mapping) else inputs[place]
        if spec.width is None:
            spec = spec._replace(row_shape=part.row_shape)
        if spec.width != math.prod(part.row_shape):
            raise InputError(
                f"the model's input {spec.name!r} takes rows of the shape {spec.row_shape}, not {part.row_shape}"
            )
        matched.append(spec)
    return matched


def _metadata_list(model: onnx.ModelProto, key: str) -> list[Any] | None:
    """Return a list of names that the exporter stored as JSON, or None if there is no such entry."""
    texts = [entry.value for entry in model.metadata_props if entry.key == key]
    if not texts:
        return None
    try:
        names = json.loads(texts[0])
    except ValueError:
        names = None
    if isinstance(names, list) and all(isinstance(name, str | int | float) for name in names):
        return names
    raise InputError(f"the model's metadata {key!r} must be a JSON list of names, not {texts[0][:_QUOTED_LENGTH]!r}")


def _in_model_order(frame: pd.DataFrame, inputs: Sequence[InputSpec], stored_names: list[Any] | None) -> pd.DataFrame:
    """Return the columns that the model's inputs or metadata name, or the whole table if they name none."""
    if _has_input_for_each_column(inputs):
        columns = [str(column) for column in frame.columns]
        return select_model_columns(frame, _column_names(inputs, columns))
    if stored_names is not None:
        return select_model_columns(frame, [str(name) for name in stored_names])
    return frame


def _has_input_for_each_column(inputs: Sequence[InputSpec]) -> bool:
    return len(inputs) > 1 and all(spec.width == 1 for spec in inputs)


def _column_names(inputs: Sequence[InputSpec], columns: Sequence[str]) -> list[str]:
    """Return the first column that each input is named after, or else the input's own name."""
    exact = set(columns)
    by_identifier = {_as_identifier(column): column for column in reversed(columns)}
    names = [spec.name for spec in inputs]
    return [name if name in exact else by_identifier.get(_as_identifier(name), name) for name in names]


def _as_identifier(name: str) -> str:
    """Return a name without the signs that converters replace with underscores."""
    return re.sub(r"\W", "_", name).lstrip("_")


def _input_of_each_column(X: Any, inputs: list[InputSpec]) -> list[InputSpec]:
    """Return the input that takes each column, or raise `InputError` if the model takes another number of them."""
    width = as_table(X).shape[1]
    model_width = sum(spec.width or 0 for spec in inputs) or None
    if model_width is not None and model_width != width:
        shares = ", then ".join(f"{spec.width} for {spec.name!r}" for spec in inputs)
        taken = counted(model_width, "column") + (f" ({shares})" if len(inputs) > 1 else "")
        message = f"the model takes {taken}, but the data has {width}"
        if isinstance(X, pd.DataFrame):
            message += f": {quote_some(X.columns, COLUMNS_IN_MESSAGE)}; see --target, --drop and --columns"
        raise InputError(message)
    return [spec for spec in inputs for _ in range(spec.width or width)]


def _infer_schema(X: Any, categorical: set[int], options: ModelOptions) -> tuple[Schema, Matrix]:
    """Return the schema and the encoded rows, or refuse columns of free text or identifiers.

    Such a column cannot be hidden here. An exported graph reads all its inputs, and its encoder would fail on a blank.
    """
    schema, matrix = replace(options, keeps_recurring_ids=True).infer_schema(X, categorical)
    private = [name for name in schema.hidden if not _is_empty_column(X, schema.columns.index(name))]
    if private:
        raise private_columns_error(private)
    return schema, matrix


def _is_empty_column(X: Any, position: int) -> bool:
    column = pd.DataFrame(as_table(X)).iloc[:, position]
    return bool(column.isna().all())


def _numeric_values(feature: Feature) -> Array:
    """Return what a numeric input is given for each of a feature's categories, and then for a missing value."""
    for category in feature.categories:
        if isinstance(category, str):
            raise InputError(
                f"the model takes numbers, but column {feature.name!r} holds {repr(category)[:_QUOTED_LENGTH]}; "
                "give it the encoded columns that it was trained on"
            )
    return np.array([*feature.categories, np.nan], object)


def _text_values(feature: Feature, known: list[Any], spelling: Spelling | None) -> Array:
    """Return what a text input is given for each of a feature's categories, and then for a missing value."""
    missing = missing_category(known, feature.categories)
    are_texts = all(isinstance(category, str) for category in feature.categories)
    if spelling is None and are_texts:
        # Texts that the user passes are what the model takes. Only a file's cells and numbers may be spelt otherwise.
        values = [*feature.categories, None]
    else:
        ordinary = [category for category in known if category != missing]
        values = model_spellings(feature.categories, ordinary, spelling or Spelling(), has_missing=missing is not None)
    missing_text = missing or ""
    return np.array([missing_text if value is None else value for value in values], object)
