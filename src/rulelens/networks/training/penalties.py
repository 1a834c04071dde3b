"""Penalties that make a network sparse, so that short rules can follow it more closely.

The penalty on columns is the group lasso of Yuan and Lin, "Model Selection and Estimation in Regression with Grouped
Variables" (2006), on the weights that leave each column's inputs.
"""

import numpy as np

from rulelens._core.matrix import Array
from rulelens.networks.training.device import Device, Tensor
from rulelens.networks.training.layers import Weights
from rulelens.networks.training.training_settings import Architecture

# A square root has no slope at 0, so this is added below it.
_TINY_SQUARE = 1e-12


class Penalty:
    """What an architecture's ``weight_penalty`` and ``column_penalty`` add to the loss. Biases are free.

    Parameters
    ----------
    architecture : gives the strength of each penalty
    features : for each input of the network, the feature that it comes from
    device : where the weights are
    """

    def __init__(self, architecture: Architecture, features: Array, device: Device) -> None:
        self._weight_penalty = architecture.weight_penalty
        self._column_penalty = architecture.column_penalty
        self._xp = device.xp
        self._features = device.put(features)
        self._input_counts = device.put(np.bincount(features).astype(np.float32))

    @property
    def is_on(self) -> bool:
        """Whether there is any penalty. It then pulls at all weights, also those of inputs that a batch lacks."""
        return bool(self._weight_penalty or self._column_penalty)

    def value(self, weights: Weights) -> float:
        """Return the penalties on some weights."""
        value = 0.0
        if self._weight_penalty:
            value += self._weight_penalty * sum(float(abs(matrix).sum()) for matrix in weights.matrices)
        if self._column_penalty:
            value += self._column_penalty * float(self._column_norms(weights.matrices[0]).sum())
        return value

    def add_gradients(self, by_matrix: list[Tensor], weights: Weights) -> None:
        """Add the gradients of `value` to those that each matrix of the weights has."""
        if self._weight_penalty:
            for gradient, matrix in zip(by_matrix, weights.matrices, strict=True):
                gradient += self._weight_penalty * self._xp.sign(matrix)
        if self._column_penalty:
            factors = self._column_penalty * self._input_counts / self._column_norms(weights.matrices[0])
            by_matrix[0] += factors[self._features][:, None] * weights.matrices[0]

    def _column_norms(self, first_matrix: Tensor) -> Tensor:
        """Return the norm of each feature's weights, times the square root of its number of inputs."""
        input_squares = (first_matrix * first_matrix).sum(axis=1)
        feature_squares = self._xp.bincount(self._features, weights=input_squares)
        return self._xp.sqrt(self._input_counts * feature_squares + _TINY_SQUARE)
