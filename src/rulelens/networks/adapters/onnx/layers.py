"""Find the chain of dense layers and activations that leads to an output of an ONNX graph."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from rulelens._core.matrix import Array
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.onnx.graph import OnnxGraph, attributes_of

DENSE = ("Gemm", "MatMul")
_LINEAR = (*DENSE, "Add", "Sub", "Mul", "Div", "BatchNormalization", "Scaler")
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
_NO_EFFECT = ("Identity", "Cast", "Dropout", "Flatten", "Reshape", "Squeeze", "Unsqueeze")
_ALLOWED_ANYWHERE = (*_LINEAR, *_ACTIVATIONS, *_NO_EFFECT)
_ALLOWED_LAST = ("Softmax", "LogSoftmax")
# Operators that can be read whichever of their inputs carries the rows. The others need the rows first.
_ANY_INPUT_ORDER = ("Add", "Sub", "Mul", "Swish", "Identity")
# What ONNX adds to the variance in batch normalisation, unless the node says otherwise.
_DEFAULT_EPSILON = 1e-5


class ChainStep(NamedTuple):
    """A node of which exactly one input depends on the rows.

    Attributes
    ----------
    operator
        The ONNX operator.
    source
        The name of the input that depends on the rows.
    operands
        The names of the other inputs, such as weights.
    attributes
        The node's attributes.
    source_is_first
        Whether the source is the node's first input, which matters to a subtraction.
    """

    operator: str
    source: str
    operands: list[str]
    attributes: dict[str, Any]
    source_is_first: bool


class LayerChain(NamedTuple):
    """The longest chain of known steps that ends in an output.

    Attributes
    ----------
    steps
        The steps in the order in which they run, without those that have no effect.
    preceding_operator
        The operator of the node before them, which is no such step. It is empty if the chain starts at an input.
    """

    steps: list[ChainStep]
    preceding_operator: str

    @property
    def ends_linear(self) -> bool:
        """Whether the output comes straight from a linear step or a regressor, so that its range says nothing."""
        if self.steps:
            return self.steps[-1].operator in _LINEAR
        return self.preceding_operator.endswith("Regressor")

    def first_dense_position(self) -> int | None:
        """Return the position of the first dense layer among the steps, or None if there is none."""
        for position, step in enumerate(self.steps):
            if step.operator in DENSE:
                return position
        return None


def find_chain(graph: OnnxGraph, output: str) -> LayerChain:
    """Walk back from an output for as long as each node is a known step."""
    reversed_steps: list[ChainStep] = []
    node = graph.producer(output)
    while node is not None:
        step = _as_step(graph, node, is_last=not reversed_steps)
        if step is None:
            break
        if step.operator not in _NO_EFFECT:
            reversed_steps.append(step)
        node = graph.producer(step.source)
    preceding_operator = "" if node is None else node.op_type
    return LayerChain(reversed_steps[::-1], preceding_operator)


def dense_parameters(step: ChainStep, constants: Mapping[str, Array]) -> tuple[Array, Array]:
    """Return the weights and the bias of a `DENSE` step; ``constants`` holds the values of its operands."""
    weights = constants[step.operands[0]]
    weights = weights.reshape(len(weights), -1)
    if step.attributes.get("transB"):
        weights = weights.T
    weights = step.attributes.get("alpha", 1.0) * weights
    if len(step.operands) == 1:
        return weights, np.zeros(1)
    bias = step.attributes.get("beta", 1.0) * constants[step.operands[1]].ravel()
    return weights, bias


def add_step(stack: LayerStack, step: ChainStep, constants: Mapping[str, Array]) -> None:
    """Add a step to the layers read so far. A final softmax adds nothing, since the layers end in logits."""
    operands = [constants[name] for name in step.operands]
    if step.operator in DENSE:
        stack.affine(*dense_parameters(step, constants))
    elif step.operator in _ACTIVATIONS:
        stack.activation(_ACTIVATIONS[step.operator])
    elif step.operator == "BatchNormalization":
        gain, shift, mean, variance = operands
        factor = gain / np.sqrt(variance + step.attributes.get("epsilon", _DEFAULT_EPSILON))
        stack.scale(factor, shift - mean * factor)
    elif step.operator == "Scaler":
        factor = np.array(step.attributes["scale"])
        stack.scale(factor, -np.array(step.attributes["offset"]) * factor)
    elif step.operator == "Mul":
        stack.scale(factor=operands[0])
    elif step.operator == "Div":
        stack.scale(factor=1 / operands[0])
    elif step.operator == "Add":
        stack.scale(shift=operands[0])
    elif step.operator == "Sub" and step.source_is_first:
        stack.scale(shift=-operands[0])
    elif step.operator == "Sub":
        stack.scale(factor=-1.0, shift=operands[0])


def _as_step(graph: OnnxGraph, node: onnx.NodeProto, is_last: bool) -> ChainStep | None:
    """Return a node as a step of the chain, or None if it cannot be one."""
    operator, sources = _simplified(graph, node, is_last)
    is_allowed = operator in _ALLOWED_ANYWHERE or (is_last and operator in _ALLOWED_LAST)
    if not is_allowed or len(sources) != 1:
        return None
    source_is_first = sources[0] == node.input[0]
    if not source_is_first and operator not in _ANY_INPUT_ORDER:
        return None
    # An optional input that is left out has an empty name.
    operands = [name for name in node.input if name and not graph.depends_on_rows(name)]
    return ChainStep(operator, sources[0], operands, attributes_of(node), source_is_first)


def _simplified(graph: OnnxGraph, node: onnx.NodeProto, is_last: bool) -> tuple[str, list[str]]:
    """Return a node's operator and its inputs that depend on the rows.

    Exporters write some steps as several nodes. The last node of such a pattern is returned as the one step.
    """
    sources = [name for name in node.input if graph.depends_on_rows(name)]
    if node.op_type == "Mul" and len(sources) == 2:
        # SiLU is x * sigmoid(x), in either order.
        for value, gate in (sources, sources[::-1]):
            if _is_result_of(graph, gate, "Sigmoid", value):
                return "Swish", [value]
    elif node.op_type == "Where":
        # PyTorch writes softplus as Where(x is large, x, softplus(x)).
        _, if_large, otherwise = node.input
        if _is_result_of(graph, otherwise, "Softplus", if_large):
            return "Identity", [otherwise]
    elif node.op_type == "Concat" and is_last:
        # One sigmoid p is spread over two classes as [1 - p, p].
        return "Identity", sources[-1:]
    return node.op_type, sources


def _is_result_of(graph: OnnxGraph, tensor: str, operator: str, argument: str) -> bool:
    node = graph.producer(tensor)
    return node is not None and node.op_type == operator and node.input[0] == argument
