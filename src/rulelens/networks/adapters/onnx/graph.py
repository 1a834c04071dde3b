"""Read the structure of an ONNX graph: its class labels, and the dense layers that lead to an output."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from rulelens._core.matrix import Array
from rulelens.networks.mlp import LayerStack

_ACTIVATIONS = {
    "Relu": "relu",
    "LeakyRelu": "leaky_relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Elu": "elu",
    "Softplus": "softplus",
    "Gelu": "gelu",
    "Swish": "silu",
}
DENSE = ("Gemm", "MatMul")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
LINEAR = (*DENSE, *_ARITHMETIC, "BatchNormalization", "Scaler")
_NO_EFFECT = ("Identity", "Cast", "Dropout", "Flatten", "Reshape", "Squeeze", "Unsqueeze")


class Step(NamedTuple):
    """A node with one input that depends on the rows, ``source``; its ``operands`` do not."""

    kind: str
    source: str
    operands: list[str]
    attributes: dict[str, Any]
    source_first: bool = True


class Structure:
    """A graph whose nodes are, as ONNX demands, in the order in which they run."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes = list(graph.node)
        self._producers = {name: node for node in self.nodes for name in node.output}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self.inputs = [value.name for value in graph.input if value.name not in self._constants]
        self._varying = set(self.inputs)
        for node in self.nodes:
            if node.op_type != "Shape" and not self._varying.isdisjoint(node.input):
                self._varying.update(node.output)

    def constant(self, name: str) -> Array | None:
        """Return a tensor's value, if the graph stores it."""
        if name in self._constants:
            return onnx.numpy_helper.to_array(self._constants[name])
        node = self._producers.get(name)
        value = attributes_of(node).get("value") if node and node.op_type == "Constant" else None
        return None if value is None else onnx.numpy_helper.to_array(value)

    def labels(self) -> list[Any] | None:
        """Return the class labels that a scikit-learn converter stored, in the order of the probabilities."""
        for node in reversed(self.nodes):
            stored = [value for name, value in attributes_of(node).items() if name.startswith("classlabels") and value]
            if node.op_type == "ArrayFeatureExtractor" and node.input[0] in self._constants:
                stored = [onnx.numpy_helper.to_array(self._constants[node.input[0]]).tolist()]
            if stored:
                return [label.decode() if isinstance(label, bytes) else label for label in stored[0]]
        return None

    def upstream(self, tensors: Iterable[str]) -> tuple[set[str], set[str]]:
        """Return the tensors, and the kinds of node, that these tensors are computed from."""
        names, kinds = set(tensors), set()
        for node in reversed(self.nodes):
            if not names.isdisjoint(node.output):
                names.update(node.input)
                kinds.add(node.op_type)
        return names, kinds

    def chain(self, output: str) -> tuple[list[Step], str]:
        """Walk back from an output. Return the steps in order, and the kind of node before them, if there is one."""
        steps: list[Step] = []
        while (node := self._producers.get(output)) is not None:
            kind, varying = node.op_type, [name for name in node.input if name in self._varying]
            if kind == "Mul" and len(varying) == 2 and (gated := self._gated(*varying) or self._gated(*varying[::-1])):
                kind, varying = "Swish", [gated]
            elif kind == "Where" and self._is_softplus_of(node.input[2], node.input[1]):
                # PyTorch writes softplus(x) as x itself where x is large.
                kind, varying = "Identity", [node.input[2]]
            elif kind == "Concat" and not steps:  # One sigmoid p, spread to [1 - p, p].
                kind, varying = "Identity", varying[-1:]
            first = varying[:1] == node.input[:1]
            known = kind in (*LINEAR, *_ACTIVATIONS, *_NO_EFFECT) or (kind in ("Softmax", "LogSoftmax") and not steps)
            if len(varying) != 1 or not known or not (first or kind in ("Add", "Sub", "Mul", "Swish", "Identity")):
                break
            if kind not in _NO_EFFECT:
                operands = [name for name in node.input if name and name not in self._varying]
                steps.append(Step(kind, varying[0], operands, attributes_of(node), first))
            output = varying[0]
        return steps[::-1], node.op_type if node else ""

    def _is_softplus_of(self, result: str, value: str) -> bool:
        node = self._producers.get(result)
        return node is not None and node.op_type == "Softplus" and node.input[0] == value

    def _gated(self, value: str, gate: str) -> str | None:
        node = self._producers.get(gate)
        return value if node and node.op_type == "Sigmoid" and node.input[0] == value else None


def dense_parameters(step: Step, constants: Mapping[str, Array]) -> tuple[Array, Array]:
    """Return the weights and bias of a `DENSE` step."""
    weights, *bias = (constants[name] for name in step.operands)
    weights = weights.reshape(len(weights), -1)
    weights = step.attributes.get("alpha", 1.0) * (weights.T if step.attributes.get("transB") else weights)
    return weights, step.attributes.get("beta", 1.0) * bias[0].ravel() if bias else np.zeros(1)


def add_step(stack: LayerStack, step: Step, constants: Mapping[str, Array]) -> None:
    """Add a step to the layers read so far; a final softmax adds nothing to the logits."""
    operands = [constants[name] for name in step.operands]
    if step.kind in DENSE:
        stack.affine(*dense_parameters(step, constants))
    elif step.kind in _ACTIVATIONS:
        stack.activation(_ACTIVATIONS[step.kind])
    elif step.kind == "BatchNormalization":
        gain, shift, mean, variance = operands
        factor = gain / np.sqrt(variance + step.attributes.get("epsilon", 1e-5))
        stack.scale(factor, shift - mean * factor)
    elif step.kind == "Scaler":
        factor = np.array(step.attributes["scale"])
        stack.scale(factor, -np.array(step.attributes["offset"]) * factor)
    elif step.kind in ("Mul", "Div"):
        stack.scale(operands[0] if step.kind == "Mul" else 1 / operands[0])
    elif step.kind == "Add":
        stack.scale(1.0, operands[0])
    elif step.kind == "Sub":
        stack.scale(1.0, -operands[0]) if step.source_first else stack.scale(-1.0, operands[0])


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    """Return a node's attributes by name."""
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
