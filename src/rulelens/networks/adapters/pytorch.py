"""PyTorch modules."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.errors import InputError
from rulelens.networks.adapters.outputs import Outputs, call_model
from rulelens.networks.base import Access, Network, spread_sample
from rulelens.networks.mlp import ACTIVATIONS, MLP, LayerStack, UnreadableError
from rulelens.networks.options import ModelOptions
from rulelens.schema import Schema

_DENSE_VALUES = 2**22  # A module takes dense tensors, so sparse rows reach it a few at a time.
# Steps that leave a batch of flat rows, or the order of its logits, as they are.
_NO_EFFECT = {
    "identity",
    "dropout",
    "alphadropout",
    "flatten",
    "view",
    "reshape",
    "unflatten",
    "squeeze",
    "float",
    "contiguous",
}
_ACTIVATIONS = {name.replace("_", ""): name for name in ACTIVATIONS if name != "identity"}


class TorchNetwork(Network):
    """A module that maps a float tensor of rows to logits, probabilities or one sigmoid output.

    It runs on its own device in evaluation mode, and is handed back in the mode that it was found in.
    """

    def __init__(self, module: nn.Module, schema: Schema, matrix: Matrix, options: ModelOptions) -> None:
        if schema.is_category.any():
            name = schema.names[schema.is_category.argmax()]
            raise InputError(
                f"a torch module takes numbers, but column {name!r} holds categories; "
                "pass a function that encodes the rows and calls the module"
            )
        self._module = module
        self._like = next((p for p in module.parameters() if p.is_floating_point()), torch.empty(0))
        self.device = str(self._like.device) if self._like.is_cuda else "cpu"
        sample = spread_sample(matrix, min(2048, self._batch_rows(matrix)))
        answer = call_model(self._answer, sample)
        self._outputs = Outputs(answer, sample.shape[0], options, unbounded=self._ends_linear(sample))
        super().__init__(schema, self._outputs.classes, sample, self._outputs.description)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        modes = [(module, module.training) for module in self._module.modules()]
        try:
            self._module.eval()
            yield
        finally:
            for module, training in modes:
                module.training = training

    def _tensor(self, matrix: Matrix) -> torch.Tensor:
        return torch.tensor(np.ascontiguousarray(dense(matrix)), dtype=self._like.dtype).to(self._like.device)

    def _answer(self, matrix: Matrix) -> Array:
        with self._evaluating(), torch.no_grad():
            answer = self._module(self._tensor(matrix))
        if not isinstance(answer, torch.Tensor):
            raise InputError(
                f"the module returns a {type(answer).__name__}; pass a function that returns its one tensor of scores"
            )
        values = _array(answer) if answer.is_floating_point() else answer.cpu().numpy()
        return np.atleast_1d(values) if matrix.shape[0] > 1 else values.reshape(1, -1)

    def _ends_linear(self, sample: Matrix) -> bool:
        """Tell whether the module returns what a dense layer gave, whose range then says nothing."""
        given: list[Array] = []
        layers = [] if isinstance(self._module, torch.jit.ScriptModule) else list(self._module.modules())
        hooks = [
            layer.register_forward_hook(lambda _module, _inputs, output: given.append(_array(output)))
            for layer in layers
            if isinstance(layer, nn.Linear)
        ]
        try:
            answer = self._answer(sample[:2])
        finally:
            for hook in hooks:
                hook.remove()
        return bool(given) and np.array_equal(given[-1].ravel(), answer.ravel())

    def _batch_rows(self, matrix: Matrix) -> int:
        return max(_DENSE_VALUES // (matrix.shape[1] + 256), 2)

    def _probabilities(self, matrix: Matrix) -> Array:
        return self._outputs(call_model(self._answer, matrix), matrix.shape[0])

    def _read_layers(self) -> MLP:
        with self._evaluating():
            return _read(self._module, self._outputs)

    def lacks(self, access: Access) -> str | None:
        """Return why the module does not give this access; any differentiable one gives gradients."""
        if access != Access.GRADIENTS or super().lacks(access) is None:
            return super().lacks(access)
        if self.design.width != len(self.schema):
            return "its gradients are not defined for missing values"
        assert self._check_rows is not None
        try:
            self.gradient(self._check_rows[:2], np.ones((2, len(self.classes)))[: self._check_rows.shape[0]])
        except RuntimeError as error:
            return f"it cannot be differentiated: {error}"
        return None

    def _prefers_layers(self) -> bool:
        """Tell whether plain arrays stand in for the module, as they do unless it is on a GPU."""
        usable = self._like.device.type != "cpu" and self.design.width == len(self.schema)
        return not usable and super().lacks(Access.LAYERS) is None

    def _logits(self, inputs: torch.Tensor) -> torch.Tensor:
        # Apple's GPUs have no float64, so it is used only on the CPU.
        answer = self._module(inputs).reshape(len(inputs), -1).cpu().double()
        if self._outputs.kind in ("logits", "number"):
            factor, shift = self._outputs.to_logit
            answer = answer * factor + shift
        else:
            answer = torch.logit(answer, eps=1e-7) if answer.shape[1] == 1 else answer.clamp_min(1e-37).log()
        return torch.cat([-answer / 2, answer / 2], dim=1) if answer.shape[1] == 1 else answer

    def logits(self, inputs: Matrix) -> Array:
        """Return logits for any numeric rows."""
        if self._prefers_layers():
            return super().logits(inputs)
        step = self._batch_rows(inputs)
        with self._evaluating(), torch.no_grad():
            batches = range(0, inputs.shape[0], step)
            return np.concatenate([_array(self._logits(self._tensor(inputs[i : i + step]))) for i in batches])

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return each row's gradient of ``logits @ direction``, leaving the parameters' gradients alone."""
        if self._prefers_layers():
            return super().gradient(inputs, direction)
        with self._evaluating(), torch.enable_grad():
            rows = self._tensor(inputs).requires_grad_()
            weights = torch.tensor(direction, dtype=torch.float64)
            return _array(torch.autograd.grad(self._logits(rows), rows, weights)[0])

    def for_queries(self) -> Network:
        """Return the module itself if it is on a GPU."""
        return super().for_queries() if self._prefers_layers() else self


def _array(tensor: Any) -> Array:
    return np.array(tensor.detach().cpu().double().numpy() if isinstance(tensor, torch.Tensor) else tensor, np.float64)


def _read(module: nn.Module, outputs: Outputs) -> MLP:
    """Follow the forward pass, which must be one chain of dense layers, normalisation and activations."""
    root = nn.Sequential(module)  # Tracing may add attributes to its root, and opens up only what is below it.
    try:
        graph = fx.Tracer().trace(root)
    except Exception as error:
        raise UnreadableError(f"its forward pass cannot be traced: {error}") from error
    stack, constants, current = LayerStack(), dict[fx.Node, Any](), None
    for node in graph.nodes:
        step = root.get_submodule(node.target) if node.op == "call_module" else node.target
        name = type(step).__name__ if node.op == "call_module" else getattr(step, "__name__", str(step))
        kind = name.lower().replace("_", "")
        if node.op == "get_attr":
            constants[node] = operator.attrgetter(node.target)(root)
            continue
        if kind in ("size", "getattr") or (kind == "getitem" and node.args[0] in constants):
            constants[node] = None  # A shape, on its way to a view.
            continue
        if current is not None and [source for source in node.all_input_nodes if source not in constants] != [current]:
            raise UnreadableError(f"it has a skip connection or a branch at {node.name!r}")
        if isinstance(step, nn.Linear):
            stack.affine(_array(step.weight).T, 0.0 if step.bias is None else _array(step.bias))
        elif isinstance(step, nn.BatchNorm1d) and step.running_var is not None:
            factor = 1 / np.sqrt(_array(step.running_var) + step.eps)
            stack.scale(factor, -_array(step.running_mean) * factor)
            if step.affine:
                stack.scale(_array(step.weight), _array(step.bias))
        elif kind in _ACTIVATIONS:
            stack.activation(_ACTIVATIONS[kind])
        elif kind in ("add", "sub", "mul", "truediv") and node.args[0] is current:
            operand = _array(constants.get(node.args[1], node.args[1]))
            factor = operand if kind == "mul" else 1 / operand if kind == "truediv" else np.ones(1)
            stack.scale(factor, {"add": operand, "sub": -operand}.get(kind, 0.0))
        elif node.op not in ("placeholder", "output") and kind not in {*_NO_EFFECT, "softmax", "logsoftmax"}:
            raise UnreadableError(f"its layer {name} is not a dense layer, batch norm or a known activation")
        current = node
    stack.scale(*outputs.to_logit)
    return stack.finish()
