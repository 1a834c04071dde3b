"""Which of an ONNX model's input columns reach an encoder of categories, and the categories that it knows."""

from collections.abc import Mapping
from typing import Any

import onnx

from rulelens.networks.adapters.onnx.graph import Structure, attributes_of

# How skl2onnx writes the category of missing values. An imputer of text looks for the empty one.
_MISSING_CATEGORIES = ("", "nan", "None", "<NA>")
_ENCODERS = ("OneHotEncoder", "LabelEncoder", "CategoryMapper")
_KEEP_COLUMNS = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Imputer")
_PICK_COLUMNS = ("Gather", "ArrayFeatureExtractor")


def encoded_columns(structure: Structure, width: int) -> dict[int, list[Any]]:
    """Return the columns that the model treats as categories, even if they hold numbers, with those that it knows."""
    if len(structure.inputs) == 1:
        columns = {structure.inputs[0]: list(range(width))}
    else:
        columns = {name: [position] for position, name in enumerate(structure.inputs)}
    known: dict[int, list[Any]] = {}
    for node in structure.nodes:
        if node.op_type in _ENCODERS:
            for position in columns.get(node.input[0], ()):
                known[position] = list(dict.fromkeys([*known.get(position, ()), *_categories(node)]))
        elif carried := _carried_columns(node, columns, structure):
            columns[node.output[0]] = carried
    return known


def missing_category(known: list[Any], real: tuple[Any, ...]) -> str | None:
    """Return which of an encoder's categories stands for a missing value; ``real`` are those that the data has."""
    return next((name for name in _MISSING_CATEGORIES if name in known and name not in real), None)


def _carried_columns(node: onnx.NodeProto, columns: Mapping[str, list[int]], structure: Structure) -> list[int] | None:
    """Return the input columns whose own values a node's output holds, in order."""
    if node.op_type in _KEEP_COLUMNS:
        return columns.get(node.input[0])
    if node.op_type == "Where":  # An imputer of text: its fill, or else the value.
        return columns.get(node.input[2])
    if node.op_type == "Concat" and all(name in columns for name in node.input):
        return [position for name in node.input for position in columns[name]]
    if node.op_type in _PICK_COLUMNS and node.input[0] in columns:
        source = columns[node.input[0]]
        indices = structure.constant(node.input[1])
        by_column = node.op_type != "Gather" or attributes_of(node).get("axis", 0) != 0
        if indices is not None and by_column and all(abs(index) < len(source) for index in indices.flat):
            return [source[index] for index in indices.flat]
    return None


def _categories(encoder: onnx.NodeProto) -> list[Any]:
    for name, value in attributes_of(encoder).items():
        if name.startswith(("cats_", "keys_")):
            values = onnx.numpy_helper.to_array(value).tolist() if name == "keys_tensor" else value
            return [each.decode() if isinstance(each, bytes) else each for each in values]
    return []
