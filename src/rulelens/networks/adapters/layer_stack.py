"""Build an `MLP` from the steps of a model, merging neighbouring linear steps into one dense layer."""

from typing import Self

import numpy as np

from rulelens._core.matrix import Array
from rulelens.networks.activations import ACTIVATIONS
from rulelens.networks.mlp import MLP, Layer, UnreadableError

# One logit z becomes the pair (-z/2, z/2), whose softmax is (1 - sigmoid(z), sigmoid(z)).
_SPLIT_LOGIT = (-0.5, 0.5)


class LayerStack:
    """Collects a model's steps in order. Scalers and batch normalisation merge into the dense layer beside them.

    Examples
    --------
    >>> stack = LayerStack()
    >>> stack.scale(factor=10.0)
    >>> stack.affine(np.array([[1.0, 2.0]]))
    >>> stack.finish().layers[0].weights
    array([[10., 20.]])
    """

    def __init__(self) -> None:
        self._layers: list[Layer] = []
        # The dense layer whose activation has not come yet.
        self._open: Layer | None = None
        # Scaling that waits for the next dense layer, because no layer is open.
        self._factor = np.ones(1)
        self._shift = np.zeros(1)

    @classmethod
    def starting_with(cls, weights: Array, bias: Array | float) -> Self:
        """Return a stack whose first step is ``x @ weights + bias``."""
        stack = cls()
        stack.affine(weights, bias)
        return stack

    def affine(self, weights: Array, bias: Array | float = 0.0) -> None:
        """Add the step ``x @ weights + bias``."""
        weights = np.asarray(weights, np.float64)
        if self._open is not None:
            self._open = Layer(self._open.weights @ weights, self._open.bias @ weights + bias)
            return
        shift = np.broadcast_to(self._shift, len(weights))
        self._open = Layer(self._factor[:, None] * weights, shift @ weights + bias)
        self._factor = np.ones(1)
        self._shift = np.zeros(1)

    def scale(self, factor: Array | float = 1.0, shift: Array | float = 0.0) -> None:
        """Add the step ``x * factor + shift``, element by element."""
        factor = np.ravel(factor)
        shift = np.ravel(shift)
        if self._open is not None:
            self._open = Layer(self._open.weights * factor, self._open.bias * factor + shift)
            return
        self._factor = self._factor * factor
        self._shift = self._shift * factor + shift

    def activation(self, name: str) -> None:
        """Add one of `ACTIVATIONS`, which must follow a dense layer."""
        if name not in ACTIVATIONS:
            raise UnreadableError(f"its activation {name} is not supported")
        if self._open is None:
            raise UnreadableError(f"its activation {name} does not follow a dense layer")
        self._layers.append(Layer(self._open.weights, self._open.bias, name))
        self._open = None

    def finish_number(self, column: int) -> MLP:
        """Return the network of one output, with every step that leads to it."""
        if self._open is None and not self._layers:
            raise UnreadableError("the network has no dense layer")
        output_count = len((self._open or self._layers[-1]).bias)
        if column >= output_count:
            raise UnreadableError("its last layer does not match its outputs")
        self.affine(np.eye(output_count)[:, [column]])
        assert self._open is not None
        return MLP((*self._layers, self._open))

    def finish(self) -> MLP:
        """Return the network. A final sigmoid is left off, and a single logit becomes one for each of two classes."""
        layers = list(self._layers)
        if self._open is not None:
            layers.append(self._open)
        if not layers or layers[-1].activation not in ("sigmoid", "identity"):
            raise UnreadableError("the network does not end in a dense layer")
        last = layers.pop()
        if len(last.bias) == 1:
            return MLP((*layers, Layer(last.weights * _SPLIT_LOGIT, last.bias * _SPLIT_LOGIT)))
        return MLP((*layers, Layer(last.weights, last.bias)))
