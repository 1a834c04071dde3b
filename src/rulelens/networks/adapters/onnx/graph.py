"""Look up the nodes, constants and class labels of an ONNX graph."""

from collections.abc import Iterable
from typing import Any

import onnx

from rulelens._core.matrix import Array


class OnnxGraph:
    """An index over an ONNX graph.

    Attributes
    ----------
    nodes
        The nodes, which ONNX lists in an order in which they can run.
    inputs
        The names of the inputs that take the rows.
    """

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes = list(graph.node)
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self.inputs = [value.name for value in graph.input if value.name not in self._initializers]
        self._producers: dict[str, onnx.NodeProto] = {}
        self._row_dependent = set(self.inputs)
        for node in self.nodes:
            for name in node.output:
                self._producers[name] = node
            # A shape carries none of the rows' values.
            if node.op_type != "Shape" and not self._row_dependent.isdisjoint(node.input):
                self._row_dependent.update(node.output)

    def producer(self, tensor: str) -> onnx.NodeProto | None:
        """Return the node that computes a tensor, or None for an input or a stored tensor."""
        return self._producers.get(tensor)

    def depends_on_rows(self, tensor: str) -> bool:
        """Return whether a tensor is computed from the values of the rows."""
        return tensor in self._row_dependent

    def constant(self, tensor: str) -> Array | None:
        """Return a tensor's value if the graph stores it, or else None."""
        if tensor in self._initializers:
            return onnx.numpy_helper.to_array(self._initializers[tensor])
        node = self.producer(tensor)
        if node is None or node.op_type != "Constant":
            return None
        value = attributes_of(node).get("value")
        return None if value is None else onnx.numpy_helper.to_array(value)

    def class_labels(self) -> list[Any] | None:
        """Return the class labels that skl2onnx stored, in the order of the probabilities, or else None."""
        for node in reversed(self.nodes):
            # A model looks the index of its best class up in a stored array, or a node lists the labels itself.
            if node.op_type == "ArrayFeatureExtractor" and node.input[0] in self._initializers:
                labels = onnx.numpy_helper.to_array(self._initializers[node.input[0]])
                return decoded(labels.tolist())
            for name, value in attributes_of(node).items():
                if name.startswith("classlabels") and value:
                    return decoded(value)
        return None

    def operators_before(self, tensor: str) -> set[str]:
        """Return the operator of every node that takes part in computing a tensor."""
        needed = {tensor}
        operators = set()
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                operators.add(node.op_type)
        return operators


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    """Return a node's attributes by name."""
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def decoded(values: Iterable[Any]) -> list[Any]:
    """Return the values of an attribute, with the bytes in which ONNX stores text turned into strings."""
    return [value.decode() if isinstance(value, bytes) else value for value in values]
