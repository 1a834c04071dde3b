"""The adapter for PyTorch modules."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.errors import InputError
from rulelens.networks.adapters.outputs import OutputReader, call_model
from rulelens.networks.adapters.pytorch_layers import as_float64, trace_layers
from rulelens.networks.base import Access, Network, spread_sample
from rulelens.networks.mlp import MLP
from rulelens.networks.options import ModelOptions
from rulelens.schema import Schema

# The values in one batch. A module takes dense tensors, so wide sparse rows reach it a few at a time.
_BATCH_VALUES = 2**22
# Added to the values of each row, so that narrow rows do not make a huge batch.
_ROW_OVERHEAD = 256
_MIN_BATCH_ROWS = 2
# The kind of output is judged, and the layers are checked, on at most this many rows.
_SAMPLE_ROWS = 2048
# A trial call, which only shows how the module behaves, gets this many rows.
_TRIAL_ROWS = 2
# These keep the logit finite for a single probability of 0 or 1, and the logarithm for one of several.
_LOGIT_EPSILON = 1e-7
_MIN_PROBABILITY = 1e-37


def adapt(module: nn.Module, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the module as a network, and the encoded rows."""
    schema, matrix = options.infer_schema(X)
    if schema.is_category.any():
        name = schema.names[schema.is_category.argmax()]
        raise InputError(
            f"a torch module takes numbers, but column {name!r} holds categories; "
            "pass a function that encodes the rows and calls the module"
        )
    return TorchNetwork(module, schema, matrix, options), matrix


class TorchNetwork(Network):
    """A module that maps a float tensor of rows to logits, probabilities, labels or one number.

    The module runs on its own device in evaluation mode, and is left in the mode that it was found in. Any
    differentiable module gives gradients, and a chain of dense layers also gives its layers.

    Parameters
    ----------
    module
        The model.
    schema, matrix
        The features, which are all numeric, and the user's encoded rows.
    options
        What the caller says about the model.
    """

    def __init__(self, module: nn.Module, schema: Schema, matrix: Matrix, options: ModelOptions) -> None:
        self._module = module
        parameter = _first_float_parameter(module)
        self._input_dtype = parameter.dtype
        self._module_device = parameter.device
        self.device = str(parameter.device) if parameter.is_cuda else "cpu"

        sample = spread_sample(matrix, min(_SAMPLE_ROWS, self._batch_rows(matrix)))
        answer = call_model(self._answer, sample)
        self._reader = OutputReader(answer, sample.shape[0], options, ends_linear=self._ends_linear(sample))
        super().__init__(schema, self._reader.classes, sample, self._reader.description)

    def lacks(self, access: Access) -> str | None:
        """Return why the module does not give this access, or None if it does."""
        reason = super().lacks(access)
        if reason is None or access != Access.GRADIENTS:
            return reason
        # Without layers, autograd may still give gradients.
        if self._has_missing_values():
            return "its gradients are not defined for missing values"
        assert self._check_rows is not None
        rows = self._check_rows[:_TRIAL_ROWS]
        try:
            self.gradient(rows, np.ones((rows.shape[0], len(self.classes))))
        except RuntimeError as error:
            return f"it cannot be differentiated: {error}"
        return None

    def logits(self, inputs: Matrix) -> Array:
        """Return a logit for each row and class."""
        if self._prefers_layers():
            return super().logits(inputs)
        batch_rows = self._batch_rows(inputs)
        batches = []
        with self._evaluation_mode(), torch.no_grad():
            for start in range(0, inputs.shape[0], batch_rows):
                rows = self._tensor(inputs[start : start + batch_rows])
                batches.append(as_float64(self._module_logits(rows)))
        return np.concatenate(batches)

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return each row's gradient of ``logits @ direction``, leaving the parameters' gradients alone."""
        if self._prefers_layers():
            return super().gradient(inputs, direction)
        with self._evaluation_mode(), torch.enable_grad():
            rows = self._tensor(inputs).requires_grad_()
            logit_weights = torch.tensor(direction, dtype=torch.float64)
            (gradient,) = torch.autograd.grad(self._module_logits(rows), rows, logit_weights)
            return as_float64(gradient)

    def for_queries(self) -> Network:
        """Return the plain layers, or this network if its module is on a GPU or has no such layers."""
        if self._prefers_layers():
            return super().for_queries()
        return self

    def _batch_rows(self, matrix: Matrix) -> int:
        return max(_BATCH_VALUES // (matrix.shape[1] + _ROW_OVERHEAD), _MIN_BATCH_ROWS)

    def _probabilities(self, matrix: Matrix) -> Array:
        return self._reader.probabilities(call_model(self._answer, matrix), matrix.shape[0])

    def _read_layers(self) -> MLP:
        with self._evaluation_mode():
            stack = trace_layers(self._module)
        stack.scale(*self._reader.logit_scaling)
        return stack.finish()

    @contextmanager
    def _evaluation_mode(self) -> Iterator[None]:
        # Submodules can be in different modes, so ``train()`` on the whole would not restore them.
        modes = [(module, module.training) for module in self._module.modules()]
        try:
            self._module.eval()
            yield
        finally:
            for module, was_training in modes:
                module.training = was_training

    def _tensor(self, matrix: Matrix) -> torch.Tensor:
        rows = np.ascontiguousarray(dense(matrix))
        return torch.tensor(rows, dtype=self._input_dtype).to(self._module_device)

    def _answer(self, matrix: Matrix) -> Array:
        """Return the module's output for encoded rows."""
        with self._evaluation_mode(), torch.no_grad():
            answer = self._module(self._tensor(matrix))
        if not isinstance(answer, torch.Tensor):
            raise InputError(
                f"the module returns a {type(answer).__name__}; pass a function that returns its one tensor of scores"
            )
        values = as_float64(answer) if answer.is_floating_point() else answer.cpu().numpy()
        if matrix.shape[0] > 1:
            return np.atleast_1d(values)
        # A module that ends in ``squeeze()`` drops the batch dimension of a single row.
        return values.reshape(1, -1)

    def _ends_linear(self, sample: Matrix) -> bool:
        """Return whether the module's output is that of a dense layer, unchanged."""
        if isinstance(self._module, torch.jit.ScriptModule):
            # A scripted module takes no hooks.
            return False
        linear_outputs: list[Array] = []

        def record(_layer: nn.Module, _inputs: Any, output: torch.Tensor) -> None:
            linear_outputs.append(as_float64(output))

        linear_layers = [layer for layer in self._module.modules() if isinstance(layer, nn.Linear)]
        hooks = [layer.register_forward_hook(record) for layer in linear_layers]
        try:
            answer = self._answer(sample[:_TRIAL_ROWS])
        finally:
            for hook in hooks:
                hook.remove()
        return bool(linear_outputs) and np.array_equal(linear_outputs[-1].ravel(), answer.ravel())

    def _has_missing_values(self) -> bool:
        """Return whether the design has indicators of missing values, which the module does not take."""
        return self.design.width != len(self.schema)

    def _prefers_layers(self) -> bool:
        """Return whether the plain layers stand in for the module, which is faster only on a GPU."""
        if self._module_device.type != "cpu" and not self._has_missing_values():
            return False
        return super().lacks(Access.LAYERS) is None

    def _module_logits(self, rows: torch.Tensor) -> torch.Tensor:
        """Run the module and convert its output to a logit for each class, in a way that autograd can follow."""
        # Apple's GPUs have no float64, so the output moves to the CPU first.
        output = self._module(rows).reshape(len(rows), -1).cpu().double()
        is_single_output = output.shape[1] == 1
        if self._reader.kind in ("logits", "number"):
            factor, shift = self._reader.logit_scaling
            logits = output * factor + shift
        elif is_single_output:
            logits = torch.logit(output, eps=_LOGIT_EPSILON)
        else:
            logits = output.clamp_min(_MIN_PROBABILITY).log()
        if is_single_output:
            return torch.cat([-logits / 2, logits / 2], dim=1)
        return logits


def _first_float_parameter(module: nn.Module) -> torch.Tensor:
    """Return a tensor with the type and device that the module's inputs must have."""
    for parameter in module.parameters():
        if parameter.is_floating_point():
            return parameter
    return torch.empty(0)
