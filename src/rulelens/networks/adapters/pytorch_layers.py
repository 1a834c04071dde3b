"""Read the dense layers of a PyTorch module, by tracing its forward pass with ``torch.fx``."""

import operator
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from rulelens._core.matrix import Array
from rulelens.networks.activations import ACTIVATIONS
from rulelens.networks.adapters.answers import ScorePlace
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.pytorch_runner import ModuleRunner, evaluation_mode, operator_name
from rulelens.networks.mlp import UnreadableError
from rulelens.schema.inputs import as_array

# An operation is named in lower case without underscores, so that ``nn.LeakyReLU``, ``leaky_relu`` and
# ``leaky_relu_`` are all "leakyrelu".
_ACTIVATIONS = {name.replace("_", ""): name for name in ACTIVATIONS if name != "identity"}
_ARITHMETIC = {"add", "sub", "mul", "div", "truediv"}
# These give a shape or a type, and carry no rows.
_DESCRIPTIONS = {"size", "symsize", "getattr"}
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
    "to",
    "unflatten",
    "view",
}


def as_float64(value: Any) -> Array:
    """Return a copy of a tensor on any device, or of a plain number, as a float64 array."""
    return as_array(value).astype(np.float64)


class _Root(nn.Module):
    """What is traced in place of the user's module, since tracing may add attributes to its root.

    Inside it, a bare ``nn.Linear`` is also recorded as one layer.
    """

    def __init__(self, runner: ModuleRunner, place: ScorePlace) -> None:
        super().__init__()
        self.module = runner.module
        self._runner = runner
        self._place = place

    def forward(self, tensors: Any) -> Any:
        count = self._runner.input_count
        answer = self._runner.call([tensors] if count == 1 else [tensors[place] for place in range(count)])
        return self._place.part_of(answer)


class ModuleChain:
    """The steps from a module's inputs to its scores, in evaluation mode.

    Its methods raise `UnreadableError` unless the steps that they add are one chain of dense layers, batch
    normalisation, known activations and arithmetic with constants.

    Parameters
    ----------
    runner
        The module.
    place
        Where its answer holds the scores.
    """

    def __init__(self, runner: ModuleRunner, place: ScorePlace) -> None:
        self._root: nn.Module
        if isinstance(runner.module, fx.GraphModule):
            self._root = runner.module
            graph = runner.module.graph
        else:
            self._root = _Root(runner, place)
            try:
                with evaluation_mode(runner.module):
                    graph = fx.Tracer().trace(self._root)
            except Exception as error:
                raise UnreadableError(f"its forward pass cannot be traced: {error}") from error

        # An exported graph returns the parts of its answer in one flat tuple.
        outputs = graph.find_nodes(op="output")[0].all_input_nodes
        needed = _with_sources(outputs[place.part if isinstance(place.part, int) and place.part < len(outputs) else 0])
        # The nodes that do not carry the rows: stored tensors, and shapes, whose values are not needed.
        self._constants: dict[fx.Node, Any] = {}
        self._steps: list[fx.Node] = []
        for node in filter(needed.__contains__, graph.nodes):
            operation = self._operation(node)
            if node.op == "get_attr":
                self._constants[node] = operator.attrgetter(node.target)(self._root)
            elif operation in _DESCRIPTIONS or (operation == "getitem" and node.args[0] in self._constants):
                self._constants[node] = None
            else:
                self._steps.append(node)

    def add_all(self, stack: LayerStack) -> None:
        """Add every step."""
        self._add(stack, self._steps)

    def first_dense_layer(self) -> tuple[Array, Array]:
        """Return the weights and the bias of the first dense layer."""
        return self._dense_parameters(self._steps[self._first_dense_position()])

    def add_after_first_dense(self, stack: LayerStack) -> None:
        """Add the steps that follow the first dense layer."""
        self._add(stack, self._steps[self._first_dense_position() :])

    def _first_dense_position(self) -> int:
        for position, node in enumerate(self._steps):
            if self._operation(node) == "linear":
                return position
        raise UnreadableError("it has no dense layer")

    def _add(self, stack: LayerStack, steps: Sequence[fx.Node]) -> None:
        """Add the steps after the first, whose output is what the stack gives so far."""
        for previous, node in pairwise(steps):
            sources = [source for source in node.all_input_nodes if source not in self._constants]
            if sources != [previous]:
                raise UnreadableError(f"it has a skip connection or a branch at {node.name!r}")
            layer = self._layer(node)
            operation = self._operation(node)
            if operation == "linear":
                stack.affine(*self._dense_parameters(node))
            elif isinstance(layer, nn.BatchNorm1d) and layer.running_var is not None:
                _add_batch_norm(stack, layer.weight, layer.bias, layer.running_mean, layer.running_var, layer.eps)
            elif node.target is torch.ops.aten.batch_norm.default:
                _, weight, bias, mean, variance, _, _, epsilon, _ = self._arguments(node)
                _add_batch_norm(stack, weight, bias, mean, variance, epsilon)
            elif operation in _ACTIVATIONS:
                stack.activation(_ACTIVATIONS[operation])
            elif operation in _ARITHMETIC and node.args[0] is previous:
                _add_arithmetic(stack, operation, as_float64(self._stored(node, self._arguments(node)[1])))
            elif operation not in _NO_EFFECT:
                name = self._display_name(node)
                raise UnreadableError(f"its layer {name} is not a dense layer, batch norm or a known activation")

    def _dense_parameters(self, node: fx.Node) -> tuple[Array, Array]:
        layer = self._layer(node)
        weight, bias = (layer.weight, layer.bias) if layer is not None else [*self._arguments(node), None][1:3]
        return as_float64(self._stored(node, weight)).T, as_float64(0.0 if bias is None else self._stored(node, bias))

    def _arguments(self, node: fx.Node) -> list[Any]:
        """Return a node's arguments, with the value of each stored tensor."""
        return [self._constants.get(value, value) if isinstance(value, fx.Node) else value for value in node.args]

    def _stored(self, node: fx.Node, operand: Any) -> Any:
        if not isinstance(operand, torch.Tensor | int | float):
            raise UnreadableError(f"its step {node.name!r} takes a value that it computes, and not a stored one")
        return operand

    def _layer(self, node: fx.Node) -> Any:
        return self._root.get_submodule(node.target) if node.op == "call_module" else None

    def _display_name(self, node: fx.Node) -> str:
        """Return the name of the layer's class, or of the function or method that a node calls."""
        layer = self._layer(node)
        return operator_name(node.target) if layer is None else type(layer).__name__

    def _operation(self, node: fx.Node) -> str:
        if node.op in ("placeholder", "get_attr"):
            return ""
        if isinstance(self._layer(node), nn.Linear):
            return "linear"
        return self._display_name(node).lower().replace("_", "")


def _with_sources(last: fx.Node) -> set[fx.Node]:
    """Return a node and all that it is computed from."""
    found = {last}
    for node in reversed(last.graph.nodes):
        if node in found:
            found.update(node.all_input_nodes)
    return found


def _add_batch_norm(stack: LayerStack, weight: Any, bias: Any, mean: Any, variance: Any, epsilon: float) -> None:
    factor = 1 / np.sqrt(as_float64(variance) + epsilon)
    stack.scale(factor, -as_float64(mean) * factor)
    if weight is not None:
        stack.scale(as_float64(weight), as_float64(bias))


def _add_arithmetic(stack: LayerStack, operation: str, operand: Array) -> None:
    if operation == "add":
        stack.scale(shift=operand)
    elif operation == "sub":
        stack.scale(shift=-operand)
    elif operation == "mul":
        stack.scale(factor=operand)
    else:
        stack.scale(factor=1 / operand)
