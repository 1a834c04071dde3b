"""A multilayer perceptron as plain arrays, and a builder that folds linear steps together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError

if TYPE_CHECKING:
    from rulelens.networks.accelerator import DeviceLayers

_DEVICE_PRODUCTS = 10**7  # A processor needs under a millisecond for fewer, which a GPU's round trip would use up.


class Activation(NamedTuple):
    """A function of a neuron's weighted input, its derivative there, and whether it never falls."""

    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    monotone: bool = True


ACTIVATIONS = {
    "identity": Activation(lambda z: z, np.ones_like),
    "relu": Activation(lambda z: np.maximum(z, 0.0), lambda z: z > 0),
    "leaky_relu": Activation(lambda z: np.maximum(z, 0.01 * z), lambda z: np.where(z > 0, 1.0, 0.01)),
    "tanh": Activation(np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "sigmoid": Activation(special.expit, lambda z: special.expit(z) * special.expit(-z)),
    "elu": Activation(lambda z: np.maximum(z, np.expm1(np.minimum(z, 0))), lambda z: np.exp(np.minimum(z, 0))),
    "softplus": Activation(lambda z: np.logaddexp(z, 0), special.expit),
    "gelu": Activation(
        lambda z: z * special.ndtr(z), lambda z: special.ndtr(z) + z * np.exp(-z * z / 2) / np.sqrt(2 * np.pi), False
    ),
    "silu": Activation(lambda z: z * special.expit(z), lambda z: special.expit(z) * (1 + z * special.expit(-z)), False),
}


class UnreadableError(InputError):
    """A model is not a plain stack of dense layers; the message names the layer or step."""


@dataclass(frozen=True, eq=False)
class Layer:
    """``activation(inputs @ weights + bias)``."""

    weights: Array
    bias: Array
    activation: str = "identity"

    def weigh(self, inputs: Matrix) -> Array:
        """Return the neurons' weighted inputs."""
        weighted = inputs @ self.weights
        weighted += self.bias
        return weighted

    def __call__(self, inputs: Matrix) -> Array:
        return ACTIVATIONS[self.activation].apply(self.weigh(inputs))


@dataclass(frozen=True, eq=False)
class MLP:
    """Layers over `Design` inputs. The last has no activation, and gives one logit per class.

    Large batches of queries and gradients go to ``device``, if that is a torch device other than ``cpu``.
    """

    layers: Sequence[Layer]
    device: str = "cpu"

    @cached_property
    def _on_device(self) -> DeviceLayers:
        from rulelens.networks.accelerator import DeviceLayers

        return DeviceLayers(self.layers, self.device)

    def _is_worth_moving(self, inputs: Matrix) -> bool:
        if self.device == "cpu":
            return False
        first, *rest = (layer.weights for layer in self.layers)
        return inputs.size * first.shape[1] + inputs.shape[0] * sum(each.size for each in rest) >= _DEVICE_PRODUCTS

    def activations(self, inputs: Matrix) -> list[Array]:
        """Return each layer's output; the last is the logits."""
        outputs = [self.layers[0](inputs)]
        for layer in self.layers[1:]:
            outputs.append(layer(outputs[-1]))
        return outputs

    def logits(self, inputs: Matrix) -> Array:
        """Return a logit per row and class."""
        return self._on_device.logits(inputs) if self._is_worth_moving(inputs) else self.activations(inputs)[-1]

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return, for each row, the gradient of ``logits @ direction`` with respect to its inputs."""
        if self._is_worth_moving(inputs):
            return self._on_device.gradient(inputs, direction)
        slopes = []
        for layer in self.layers:
            weighted = layer.weigh(inputs)
            slopes.append(ACTIVATIONS[layer.activation].slope(weighted))
            inputs = ACTIVATIONS[layer.activation].apply(weighted)
        for layer, slope in zip(reversed(self.layers), reversed(slopes), strict=True):
            direction = (direction * slope) @ layer.weights.T
        return direction


class LayerStack:
    """Collects a model's steps in order; scalers and batch norm fold into the dense layer beside them."""

    def __init__(self) -> None:
        self._layers: list[Layer] = []
        self._open: Layer | None = None  # The dense step that still awaits its activation.
        self._factor, self._shift = np.ones(1), np.zeros(1)  # Scaling that awaits a dense step.

    def affine(self, weights: Array, bias: Array | float = 0.0) -> None:
        """Add ``x @ weights + bias``."""
        weights = np.asarray(weights, np.float64)
        if self._open is None:
            shift = np.broadcast_to(self._shift, len(weights))
            self._open = Layer(self._factor[:, None] * weights, shift @ weights + bias)
            self._factor, self._shift = np.ones(1), np.zeros(1)
        else:
            self._open = Layer(self._open.weights @ weights, self._open.bias @ weights + bias)

    def scale(self, factor: Array | float = 1.0, shift: Array | float = 0.0) -> None:
        """Add ``x * factor + shift``, element by element."""
        factor, shift = np.ravel(factor), np.ravel(shift)
        if self._open is None:
            self._factor, self._shift = self._factor * factor, self._shift * factor + shift
        else:
            self._open = Layer(self._open.weights * factor, self._open.bias * factor + shift)

    def activation(self, name: str) -> None:
        """Add one of `ACTIVATIONS`."""
        if name not in ACTIVATIONS or self._open is None:
            raise UnreadableError(f"the activation {name} is not supported at this place")
        self._layers.append(Layer(self._open.weights, self._open.bias, name))
        self._open = None

    def finish(self) -> MLP:
        """Return the network. A final sigmoid is left off, and a single logit becomes one for each of two classes."""
        layers = [*self._layers, self._open] if self._open else self._layers
        if not layers or (self._open is None and layers[-1].activation not in ("sigmoid", "identity")):
            raise UnreadableError("the network does not end in a dense layer")
        weights, bias = layers[-1].weights, layers[-1].bias
        if len(bias) == 1:
            weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
        return MLP((*layers[:-1], Layer(weights, bias)))
