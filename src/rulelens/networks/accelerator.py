"""An MLP's layers on a torch device. They compute in float64, so that a row's class is the same there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rulelens.matrix import Array, Matrix


class DeviceLayers:
    """Holds copies of `Layer` objects, whose activations are named as in ``torch.nn.functional``."""

    def __init__(self, layers: Sequence[Any], device: str) -> None:
        self._device = device
        self._layers = [(self._tensor(each.weights), self._tensor(each.bias), each.activation) for each in layers]

    def _tensor(self, array: Array, kind: torch.dtype = torch.float64) -> torch.Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=kind, device=self._device)

    def _first_products(self, inputs: Matrix) -> torch.Tensor:
        weights = self._layers[0][0]
        if isinstance(inputs, np.ndarray):
            return self._tensor(inputs) @ weights
        indices, starts = (self._tensor(part, torch.int64) for part in (inputs.indices, inputs.indptr[:-1]))
        return torch.nn.functional.embedding_bag(
            indices, weights, starts, mode="sum", per_sample_weights=self._tensor(inputs.data)
        )

    def _onward(self, values: torch.Tensor) -> torch.Tensor:
        for number, (weights, bias, activation) in enumerate(self._layers):
            values = (values @ weights if number else values) + bias
            values = values if activation == "identity" else getattr(torch.nn.functional, activation)(values)
        return values

    def logits(self, inputs: Matrix) -> Array:
        """Return a logit per row and class."""
        return self._onward(self._first_products(inputs)).cpu().numpy()

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return, for each row, the gradient of ``logits @ direction`` with respect to its inputs."""
        with torch.enable_grad():
            products = self._first_products(inputs).requires_grad_()
            (slopes,) = torch.autograd.grad((self._onward(products) * self._tensor(direction)).sum(), products)
        return (slopes @ self._layers[0][0].T).cpu().numpy()
