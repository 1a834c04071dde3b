"""Read the dense layers of a PyTorch module, by tracing its forward pass with ``torch.fx``."""

import operator
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from rulelens._core.matrix import Array
from rulelens.networks.activations import ACTIVATIONS
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.mlp import UnreadableError

# An operation is named in lower case without underscores, so that ``nn.LeakyReLU``, ``leaky_relu`` and
# ``leaky_relu_`` are all "leakyrelu".
_ACTIVATIONS = {name.replace("_", ""): name for name in ACTIVATIONS if name != "identity"}
_ARITHMETIC = {"add", "sub", "mul", "truediv"}
# In evaluation mode these leave a batch of flat rows as it is, or leave the probabilities of its logits as they are.
_NO_EFFECT = {
    "alphadropout",
    "contiguous",
    "dropout",
    "flatten",
    "float",
    "identity",
    "logsoftmax",
    "reshape",
    "softmax",
    "squeeze",
    "unflatten",
    "view",
}


def as_float64(value: Any) -> Array:
    """Return a copy of a tensor on any device, or of a plain number, as a float64 array."""
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().double().numpy()
    return np.array(value, np.float64)


def trace_layers(module: nn.Module) -> LayerStack:
    """Return the steps of a module in evaluation mode.

    Raises
    ------
    UnreadableError
        Unless the forward pass is one chain of dense layers, batch normalisation, known activations and
        arithmetic with constants.
    """
    # Tracing may add attributes to its root, so the user's module must not be the root. Wrapped, a bare
    # ``nn.Linear`` is also recorded as one layer.
    root = nn.Sequential(module)
    try:
        graph = fx.Tracer().trace(root)
    except Exception as error:
        raise UnreadableError(f"its forward pass cannot be traced: {error}") from error

    stack = LayerStack()
    # The nodes that do not carry the rows: stored tensors, and shapes, whose values are not needed.
    constants: dict[fx.Node, Any] = {}
    previous = None
    for node in graph.nodes:
        layer = root.get_submodule(node.target) if node.op == "call_module" else None
        name = _display_name(node, layer)
        operation = name.lower().replace("_", "")
        if node.op == "get_attr":
            constants[node] = operator.attrgetter(node.target)(root)
            continue
        if operation in ("size", "getattr") or (operation == "getitem" and node.args[0] in constants):
            constants[node] = None
            continue

        sources = [source for source in node.all_input_nodes if source not in constants]
        if previous is not None and sources != [previous]:
            raise UnreadableError(f"it has a skip connection or a branch at {node.name!r}")

        if isinstance(layer, nn.Linear):
            _add_linear(stack, layer)
        elif isinstance(layer, nn.BatchNorm1d) and layer.running_var is not None:
            _add_batch_norm(stack, layer)
        elif operation in _ACTIVATIONS:
            stack.activation(_ACTIVATIONS[operation])
        elif operation in _ARITHMETIC and node.args[0] is previous:
            # The operand is a stored tensor, or else a plain number.
            operand = constants.get(node.args[1], node.args[1])
            _add_arithmetic(stack, operation, as_float64(operand))
        elif node.op not in ("placeholder", "output") and operation not in _NO_EFFECT:
            raise UnreadableError(f"its layer {name} is not a dense layer, batch norm or a known activation")
        previous = node
    return stack


def _display_name(node: fx.Node, layer: nn.Module | None) -> str:
    """Return the name of the layer's class, or of the function or method that a node calls."""
    if layer is not None:
        return type(layer).__name__
    return getattr(node.target, "__name__", str(node.target))


def _add_linear(stack: LayerStack, layer: nn.Linear) -> None:
    bias = 0.0 if layer.bias is None else as_float64(layer.bias)
    stack.affine(as_float64(layer.weight).T, bias)


def _add_batch_norm(stack: LayerStack, layer: nn.BatchNorm1d) -> None:
    factor = 1 / np.sqrt(as_float64(layer.running_var) + layer.eps)
    stack.scale(factor, -as_float64(layer.running_mean) * factor)
    if layer.affine:
        stack.scale(as_float64(layer.weight), as_float64(layer.bias))


def _add_arithmetic(stack: LayerStack, operation: str, operand: Array) -> None:
    if operation == "add":
        stack.scale(shift=operand)
    elif operation == "sub":
        stack.scale(shift=-operand)
    elif operation == "mul":
        stack.scale(factor=operand)
    else:
        stack.scale(factor=1 / operand)
