"""Follow an ONNX model's input columns to its encoders and embeddings of categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from rulelens.networks.adapters.onnx.graph import OnnxGraph, attributes_of, decoded

# How skl2onnx writes the category of missing values. An imputer of text looks for the empty one.
_MISSING_CATEGORIES = ("", "nan", "None", "<NA>")
_ENCODERS = ("OneHotEncoder", "LabelEncoder", "CategoryMapper")
# Operators whose output holds all the columns of their first input, and those whose second input picks some.
_KEEP_COLUMNS = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Imputer")
_PICK_COLUMNS = ("Gather", "ArrayFeatureExtractor")


def encoded_columns(graph: OnnxGraph, column_inputs: Sequence[str]) -> dict[int, list[Any]]:
    """Return the columns that the model treats as categories, even if they hold numbers.

    Parameters
    ----------
    graph
        The model's graph.
    column_inputs
        For each column of the data, the name of the input that takes it.

    Returns
    -------
    dict
        The categories that the encoders know, by the position of the column.
    """
    columns_by_tensor: dict[str, list[int]] = {}
    for position, name in enumerate(column_inputs):
        columns_by_tensor.setdefault(name, []).append(position)

    found: dict[int, list[Any]] = {}
    for node in graph.nodes:
        if node.op_type in _ENCODERS:
            for position in columns_by_tensor.get(node.input[0], ()):
                categories = found.get(position, []) + _encoder_categories(node)
                found[position] = list(dict.fromkeys(categories))
            continue
        if node.op_type == "Gather" and not graph.depends_on_rows(node.input[0]):
            # An embedding: the columns pick rows of a stored table.
            for position in columns_by_tensor.get(node.input[1], ()):
                found.setdefault(position, [])
        output_columns = _output_columns(node, columns_by_tensor, graph)
        if output_columns:
            columns_by_tensor[node.output[0]] = output_columns
    return found


def missing_category(known: list[Any], in_data: tuple[Any, ...]) -> str | None:
    """Return which of an encoder's ``known`` categories stands for a missing value, if any does.

    A text that is one of the categories ``in_data`` is a real category, whatever it looks like.
    """
    for category in _MISSING_CATEGORIES:
        if category in known and category not in in_data:
            return category
    return None


def _output_columns(
    node: onnx.NodeProto, columns_by_tensor: Mapping[str, list[int]], graph: OnnxGraph
) -> list[int] | None:
    """Return the user's columns whose values a node's output holds, in order, or None if it holds other values."""
    if node.op_type in _KEEP_COLUMNS:
        return columns_by_tensor.get(node.input[0])
    if node.op_type == "Where":
        # An imputer of text is written as Where(is_missing, fill, value).
        return columns_by_tensor.get(node.input[2])
    if node.op_type == "Concat" and all(name in columns_by_tensor for name in node.input):
        columns = []
        for name in node.input:
            columns += columns_by_tensor[name]
        return columns
    if node.op_type in _PICK_COLUMNS and node.input[0] in columns_by_tensor:
        return _picked_columns(node, columns_by_tensor[node.input[0]], graph)
    return None


def _picked_columns(node: onnx.NodeProto, columns: list[int], graph: OnnxGraph) -> list[int] | None:
    indices = graph.constant(node.input[1])
    picks_rows = node.op_type == "Gather" and attributes_of(node).get("axis", 0) == 0
    if indices is None or picks_rows:
        return None
    if not all(-len(columns) <= index < len(columns) for index in indices.flat):
        return None
    return [columns[index] for index in indices.flat]


def _encoder_categories(encoder: onnx.NodeProto) -> list[Any]:
    for name, value in attributes_of(encoder).items():
        if name == "keys_tensor":
            return decoded(onnx.numpy_helper.to_array(value).tolist())
        if name.startswith(("cats_", "keys_")):
            return decoded(value)
    return []
