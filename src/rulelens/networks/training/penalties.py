"""Penalties that make a network sparse, so that short rules can follow it more closely.

The penalty on columns is the group lasso of Yuan and Lin, "Model Selection and Estimation in Regression with Grouped
Variables" (2006), on the weights that leave each column's inputs.
"""

import numpy as np
import torch
from torch import nn

from rulelens._core.matrix import Array
from rulelens.networks.training.layers import weight_matrices
from rulelens.networks.training.training_settings import Architecture

# A square root has no slope at 0, so this is added below it.
_TINY_SQUARE = 1e-12


class Penalty:
    """What an architecture's ``weight_penalty`` and ``column_penalty`` add to a module's loss.

    Parameters
    ----------
    architecture : gives the strength of each penalty
    features : for each input of the module, the feature that it comes from
    device : where the module is
    """

    def __init__(self, architecture: Architecture, features: Array, device: str) -> None:
        self._weight_penalty = architecture.weight_penalty
        self._column_penalty = architecture.column_penalty
        self._features = torch.as_tensor(features, dtype=torch.int64, device=device)
        self._input_counts = torch.as_tensor(np.bincount(features), dtype=torch.float32, device=device)

    def add_to(self, loss: torch.Tensor, module: nn.Sequential) -> torch.Tensor:
        """Return a loss with the penalties on the module's weights as they now are. Biases are free."""
        if self._weight_penalty:
            loss = loss + self._weight_penalty * sum(weights.abs().sum() for weights in weight_matrices(module))
        if self._column_penalty:
            loss = loss + self._column_penalty * self._column_norms(weight_matrices(module)[0]).sum()
        return loss

    def _column_norms(self, first_weights: torch.Tensor) -> torch.Tensor:
        """Return the norm of each feature's weights, times the square root of its number of inputs."""
        input_squares = first_weights.square().sum(dim=1)
        feature_squares = torch.zeros_like(self._input_counts).index_add(0, self._features, input_squares)
        return (self._input_counts * feature_squares + _TINY_SQUARE).sqrt()
