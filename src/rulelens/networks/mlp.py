"""A multilayer perceptron as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError
from rulelens.networks.activations import ACTIVATIONS

if TYPE_CHECKING:
    from rulelens.networks.accelerator import DeviceLayers

# A batch goes to the GPU only if it takes this many multiplications. A CPU does fewer in under a millisecond,
# which the round trip to the GPU would use up.
_MIN_DEVICE_MULTIPLICATIONS = 10**7


class UnreadableError(InputError):
    """A model is not a plain stack of dense layers; the message names the layer or step."""


@dataclass(frozen=True, eq=False)
class Layer:
    """A dense layer, which computes ``activation(inputs @ weights + bias)``.

    Attributes
    ----------
    weights
        A row for each input and a column for each neuron.
    bias
        A value for each neuron.
    activation
        A key of `ACTIVATIONS`.
    """

    weights: Array
    bias: Array
    activation: str = "identity"

    def weigh(self, inputs: Matrix) -> Array:
        """Return the neurons' weighted inputs, before the activation."""
        weighted = inputs @ self.weights
        weighted += self.bias
        return weighted

    def __call__(self, inputs: Matrix) -> Array:
        return ACTIVATIONS[self.activation].apply(self.weigh(inputs))


@dataclass(frozen=True, eq=False)
class MLP:
    """A stack of dense layers over `Design` inputs.

    Attributes
    ----------
    layers
        The layers in order. The last has no activation, and gives a logit for each class, or one number.
    device
        The torch device that computes large batches of logits and gradients. With ``"cpu"``, NumPy computes all.

    Examples
    --------
    >>> import numpy as np
    >>> hidden = Layer(np.array([[1.0], [-1.0]]), np.zeros(1), "relu")
    >>> last = Layer(np.array([[0.0, 2.0]]), np.array([1.0, 0.0]))
    >>> MLP([hidden, last]).logits(np.array([[3.0, 1.0]]))
    array([[1., 4.]])
    """

    layers: Sequence[Layer]
    device: str = "cpu"

    @property
    def input_count(self) -> int:
        """The number of inputs of the first layer."""
        return len(self.layers[0].weights)

    @property
    def class_count(self) -> int:
        """The number of logits that the last layer gives."""
        return len(self.layers[-1].bias)

    def activations(self, inputs: Matrix) -> list[Array]:
        """Return each layer's output; the last is the logits."""
        outputs = [self.layers[0](inputs)]
        for layer in self.layers[1:]:
            outputs.append(layer(outputs[-1]))
        return outputs

    def logits(self, inputs: Matrix) -> Array:
        """Return a logit for each row and class."""
        if self._is_faster_on_device(inputs):
            return self._on_device.logits(inputs)
        return self.activations(inputs)[-1]

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return, for each row, the gradient of ``logits @ direction`` with respect to its inputs."""
        if self._is_faster_on_device(inputs):
            return self._on_device.gradient(inputs, direction)

        slopes = []
        values = inputs
        for layer in self.layers:
            activation = ACTIVATIONS[layer.activation]
            weighted = layer.weigh(values)
            slopes.append(activation.slope(weighted))
            values = activation.apply(weighted)

        gradient = direction
        for layer, slope in zip(reversed(self.layers), reversed(slopes), strict=True):
            gradient = (gradient * slope) @ layer.weights.T
        return gradient

    @cached_property
    def _on_device(self) -> DeviceLayers:
        from rulelens.networks.accelerator import DeviceLayers  # It imports torch, which is slow to load.

        return DeviceLayers(self.layers, self.device)

    def _is_faster_on_device(self, inputs: Matrix) -> bool:
        if self.device == "cpu":
            return False
        # The size of a sparse matrix counts only its stored values.
        first_products = inputs.size * self.layers[0].weights.shape[1]
        later_weights = sum(layer.weights.size for layer in self.layers[1:])
        return first_products + inputs.shape[0] * later_weights >= _MIN_DEVICE_MULTIPLICATIONS
