"""An MLP's forward pass and gradients on a torch device, such as a GPU.

The device computes in float64, as NumPy does, so that a row gets the same class on either.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from rulelens._core.matrix import Array, Matrix

if TYPE_CHECKING:
    from rulelens.networks.mlp import Layer


class DeviceLayers:
    """A copy of an MLP's layers on a torch device.

    Parameters
    ----------
    layers
        The layers. Their activations have the same names in ``torch.nn.functional``.
    device
        The name of a torch device, such as ``"cuda"``.
    """

    def __init__(self, layers: Sequence[Layer], device: str) -> None:
        self._device = device
        self._weights = [self._tensor(layer.weights) for layer in layers]
        self._biases = [self._tensor(layer.bias) for layer in layers]
        self._activations = [layer.activation for layer in layers]

    def logits(self, inputs: Matrix) -> Array:
        """Return a logit for each row and class."""
        products = self._first_products(inputs)
        return self._finish_forward_pass(products).cpu().numpy()

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return, for each row, the gradient of ``logits @ direction`` with respect to its inputs."""
        # Sparse inputs are no tensor that autograd could follow, so the first layer is differentiated by hand.
        with torch.enable_grad():
            products = self._first_products(inputs).requires_grad_()
            objective = (self._finish_forward_pass(products) * self._tensor(direction)).sum()
            (product_gradient,) = torch.autograd.grad(objective, products)
        return (product_gradient @ self._weights[0].T).cpu().numpy()

    def _tensor(self, array: Array) -> torch.Tensor:
        dtype = torch.int64 if array.dtype.kind == "i" else torch.float64
        return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=self._device)

    def _first_products(self, inputs: Matrix) -> torch.Tensor:
        """Return the product of dense or sparse inputs with the first layer's weights."""
        if isinstance(inputs, np.ndarray):
            return self._tensor(inputs) @ self._weights[0]
        # A weighted sum of embeddings is the product of a CSR matrix with the embedding table.
        return torch.nn.functional.embedding_bag(
            self._tensor(inputs.indices),
            self._weights[0],
            offsets=self._tensor(inputs.indptr),
            mode="sum",
            per_sample_weights=self._tensor(inputs.data),
            include_last_offset=True,
        )

    def _finish_forward_pass(self, first_products: torch.Tensor) -> torch.Tensor:
        """Finish the forward pass that `_first_products` began, and return the logits."""
        values = first_products
        for position, activation in enumerate(self._activations):
            if position > 0:
                values = values @ self._weights[position]
            values = values + self._biases[position]
            if activation != "identity":
                values = getattr(torch.nn.functional, activation)(values)
        return values
