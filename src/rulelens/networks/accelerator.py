"""An MLP's layers on a torch device. They compute in float64, so that a row's class is the same there."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse

from rulelens._core.matrix import Array, Matrix


def sparse_product(matrix: sparse.csr_array, weights: torch.Tensor, tensor: Callable[[Array], Any]) -> torch.Tensor:
    """Return ``matrix @ weights``; ``tensor`` moves an array to the weights' device."""
    indices, offsets, values = map(tensor, (matrix.indices, matrix.indptr, matrix.data))
    return torch.nn.functional.embedding_bag(
        indices, weights, offsets, mode="sum", per_sample_weights=values, include_last_offset=True
    )


class DeviceLayers:
    """Holds copies of `Layer` objects, whose activations are named as in ``torch.nn.functional``."""

    def __init__(self, layers: Sequence[Any], device: str) -> None:
        self._device = device
        self._layers = [(self._tensor(each.weights), self._tensor(each.bias), each.activation) for each in layers]

    def _tensor(self, array: Array) -> torch.Tensor:
        kind = torch.int64 if array.dtype.kind == "i" else torch.float64
        return torch.tensor(np.ascontiguousarray(array), dtype=kind, device=self._device)

    def _first_products(self, inputs: Matrix) -> torch.Tensor:
        weights = self._layers[0][0]
        if isinstance(inputs, np.ndarray):
            return self._tensor(inputs) @ weights
        return sparse_product(inputs, weights, self._tensor)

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
