"""The MLP as a torch module, and its conversion to the plain arrays that the rest of rulelens reads."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import nn

from rulelens._core.matrix import Array
from rulelens.networks.mlp import Layer
from rulelens.networks.training.training_settings import Architecture

_ACTIVATION_MODULES = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
# A rare word is seldom updated, so it keeps its first weights. Small ones keep it from adding noise.
_INITIAL_SPARSE_WEIGHT = 0.01
# Torch's sparse tensors have a high fixed cost, so up to this many weights a gradient that is mostly zeros is quicker.
_MAX_WEIGHTS_FOR_DENSE_GRADIENT = 1_000_000


class SparseLinear(nn.Module):
    """A linear layer over CSR rows. If it is large, its gradient is sparse and covers only the inputs of a batch."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        weights = torch.empty(in_features, out_features).uniform_(-_INITIAL_SPARSE_WEIGHT, _INITIAL_SPARSE_WEIGHT)
        is_large = weights.numel() > _MAX_WEIGHTS_FOR_DENSE_GRADIENT
        self.bag = nn.EmbeddingBag.from_pretrained(
            weights, freeze=False, mode="sum", sparse=is_large, include_last_offset=True
        )
        self.bias = nn.Parameter(torch.zeros(out_features))

    def forward(self, rows: sparse.csr_array) -> torch.Tensor:
        """Return ``rows @ weights + bias``."""
        device = self.bias.device
        columns = torch.as_tensor(rows.indices, dtype=torch.int64, device=device)
        row_starts = torch.as_tensor(rows.indptr, dtype=torch.int64, device=device)
        values = torch.as_tensor(rows.data, device=device)
        return self.bag(columns, row_starts, per_sample_weights=values) + self.bias


def build_module(widths: Sequence[int], is_sparse: bool, architecture: Architecture) -> nn.Sequential:
    """Return an untrained MLP whose last layer has no activation.

    Parameters
    ----------
    widths : the number of inputs, of neurons in each hidden layer, and of outputs
    is_sparse : whether the module takes CSR rows in place of a tensor
    architecture : gives the activation and the dropout
    """
    first_layer = SparseLinear if is_sparse else _dense_layer
    module = nn.Sequential(first_layer(widths[0], widths[1]))
    for in_features, out_features in pairwise(widths[1:]):
        module.append(_ACTIVATION_MODULES[architecture.activation]())
        if architecture.dropout:
            module.append(nn.Dropout(architecture.dropout))
        module.append(_dense_layer(in_features, out_features))
    return module


def _dense_layer(in_features: int, out_features: int) -> nn.Linear:
    layer = nn.Linear(in_features, out_features)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def weight_matrices(module: nn.Sequential) -> list[torch.Tensor]:
    """Return the weights of each layer, with a row for each input. A new kind of layer needs a case here."""
    matrices: list[torch.Tensor] = []
    for step in module:
        if isinstance(step, SparseLinear):
            matrices.append(step.bag.weight)
        elif isinstance(step, nn.Linear):
            matrices.append(step.weight.T)
    return matrices


def to_layers(module: nn.Sequential) -> list[Layer]:
    """Return a trained module's layers as float64 arrays. A new kind of layer in `build_module` needs a case here."""
    activation_names = {kind: name for name, kind in _ACTIVATION_MODULES.items()}
    layers = []
    for step in module:
        if isinstance(step, SparseLinear):
            layers.append(Layer(_to_array(step.bag.weight), _to_array(step.bias)))
        elif isinstance(step, nn.Linear):
            layers.append(Layer(_to_array(step.weight.T), _to_array(step.bias)))
        elif type(step) in activation_names:
            layers[-1] = replace(layers[-1], activation=activation_names[type(step)])
        elif not isinstance(step, nn.Dropout):
            raise NotImplementedError(f"a {type(step).__name__} layer cannot be converted to arrays")
    return layers


def _to_array(parameter: torch.Tensor) -> Array:
    return parameter.detach().cpu().numpy().astype(np.float64, order="C")
