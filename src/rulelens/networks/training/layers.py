"""An MLP while it is trained: its weights in float32, its forward pass and its gradients."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rulelens.networks.mlp import Layer
from rulelens.networks.training.device import Device, Tensor

# A rare word is seldom updated, so it keeps its first weights. Small ones keep it from adding noise.
_INITIAL_SPARSE_WEIGHT = 0.01


class _Activation(NamedTuple):
    """An activation, which is given NumPy or torch and a tensor; and its derivative, which is given its output."""

    apply: Callable[[Any, Tensor], Tensor]
    slope: Callable[[Tensor], Tensor]


_ACTIVATIONS = {
    "relu": _Activation(lambda xp, z: z * (z > 0), lambda output: output > 0),
    "tanh": _Activation(lambda xp, z: xp.tanh(z), lambda output: 1 - output * output),
    "sigmoid": _Activation(lambda xp, z: (1 + xp.tanh(z / 2)) / 2, lambda output: output * (1 - output)),
}


class Weights:
    """The weights of an MLP.

    Parameters
    ----------
    widths : the number of inputs, of neurons in each hidden layer, and of outputs
    vector : all weights end to end, so that one operation can change them all
    sparse_matrix : the first layer's matrix, if its inputs are sparse; it is then not part of ``vector``

    Attributes
    ----------
    matrices : each layer's weights, with a row for each input
    biases : each layer's biases
    """

    def __init__(self, widths: Sequence[int], vector: Tensor, sparse_matrix: Tensor | None = None) -> None:
        self.widths = widths
        self.vector = vector
        self.sparse_matrix = sparse_matrix
        self.matrices = [] if sparse_matrix is None else [sparse_matrix]
        self.biases = []
        start = 0
        for layer, (input_count, output_count) in enumerate(pairwise(widths)):
            if layer > 0 or sparse_matrix is None:
                stop = start + input_count * output_count
                self.matrices.append(vector[start:stop].reshape(input_count, output_count))
                start = stop
            self.biases.append(vector[start : start + output_count])
            start += output_count

    @classmethod
    def initial(cls, widths: Sequence[int], is_sparse: bool, device: Device, rng: np.random.Generator) -> Weights:
        """Return biases of 0, and weights that are drawn as by Glorot and Bengio (2010)."""
        sparse_matrix = None
        parts = []
        for layer, shape in enumerate(pairwise(widths)):
            drawn = 2 * rng.random(shape, np.float32) - 1
            if layer == 0 and is_sparse:
                sparse_matrix = device.put(drawn * _INITIAL_SPARSE_WEIGHT)
            else:
                parts.append(drawn.ravel() * math.sqrt(6 / sum(shape)))
            parts.append(np.zeros(shape[1], np.float32))
        return cls(widths, device.put(np.concatenate(parts)), sparse_matrix)

    def copy(self, xp: Any) -> Weights:
        """Return the same weights in tensors of their own. ``xp`` is NumPy or torch."""
        sparse_matrix = None if self.sparse_matrix is None else xp.asarray(self.sparse_matrix, copy=True)
        return Weights(self.widths, xp.asarray(self.vector, copy=True), sparse_matrix)

    def to_layers(self, activation: str, device: Device) -> list[Layer]:
        """Return the layers as the plain arrays that the rest of rulelens reads."""
        activations = [activation] * (len(self.biases) - 1) + ["identity"]
        return list(map(Layer, map(device.get, self.matrices), map(device.get, self.biases), activations))


class Inputs(NamedTuple):
    """Some rows, as the first layer takes them."""

    values: Tensor
    columns: Tensor | slice = slice(None)
    """The inputs that ``values`` has a column for. Sparse rows leave out those that are 0 in all of them."""


class ForwardPass:
    """The outputs of an MLP on some rows, with what `backward` needs.

    Parameters
    ----------
    weights, inputs : the MLP and the rows
    activation : that of the hidden layers
    xp : NumPy or torch
    draw_factors : for dropout, returns a factor for each of a hidden layer's outputs, given their shape

    Attributes
    ----------
    first_matrix : the first layer's weights for the inputs' columns
    outputs : the last layer's, which has no activation
    """

    def __init__(
        self,
        weights: Weights,
        inputs: Inputs,
        activation: str,
        xp: Any,
        draw_factors: Callable[[tuple[int, ...]], Tensor] | None = None,
    ) -> None:
        self._weights = weights
        self._activation = _ACTIVATIONS[activation]
        self._layer_inputs = [inputs.values]
        self._before_dropout = []
        self._factors = []
        self.first_matrix = weights.matrices[0][inputs.columns]

        weighted = inputs.values @ self.first_matrix
        weighted += weights.biases[0]
        for matrix, bias in zip(weights.matrices[1:], weights.biases[1:], strict=True):
            hidden = self._activation.apply(xp, weighted)
            self._before_dropout.append(hidden)
            if draw_factors is not None:
                self._factors.append(draw_factors(tuple(hidden.shape)))
                hidden = hidden * self._factors[-1]
            self._layer_inputs.append(hidden)
            weighted = hidden @ matrix
            weighted += bias
        self.outputs = weighted

    def backward(self, slopes: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Return a loss's gradients by each layer's matrix and by its bias, given its ``slopes`` by the outputs.

        The first matrix is `first_matrix`.
        """
        by_matrix: list[Tensor] = []
        by_bias: list[Tensor] = []
        for layer in reversed(range(len(self._layer_inputs))):
            by_matrix.insert(0, self._layer_inputs[layer].T @ slopes)
            by_bias.insert(0, slopes.sum(axis=0))
            if layer > 0:
                slopes = slopes @ self._weights.matrices[layer].T
                slopes *= self._activation.slope(self._before_dropout[layer - 1])
                if self._factors:
                    slopes *= self._factors[layer - 1]
        return by_matrix, by_bias
