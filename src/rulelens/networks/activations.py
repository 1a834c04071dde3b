"""The activation functions that a layer can have, with their derivatives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.matrix import Array

# The slope of the leaky ReLU below zero. It is the default of PyTorch and ONNX.
_LEAK = 0.01


class Activation(NamedTuple):
    """A function of a neuron's weighted input.

    Attributes
    ----------
    apply
        The function.
    slope
        Its derivative.
    monotone
        Whether the function never falls as its input rises.
    """

    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    monotone: bool = True


def _gelu_slope(z: Array) -> Array:
    return special.ndtr(z) + z * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def _silu_slope(z: Array) -> Array:
    return special.expit(z) * (1 + z * special.expit(-z))


# The names are those of ``torch.nn.functional``, and saved networks store them.
ACTIVATIONS = {
    "identity": Activation(
        apply=lambda z: z,
        slope=np.ones_like,
    ),
    "relu": Activation(
        apply=lambda z: np.maximum(z, 0.0),
        slope=lambda z: z > 0,
    ),
    "leaky_relu": Activation(
        apply=lambda z: np.maximum(z, _LEAK * z),
        slope=lambda z: np.where(z > 0, 1.0, _LEAK),
    ),
    "tanh": Activation(
        apply=np.tanh,
        slope=lambda z: 1 - np.tanh(z) ** 2,
    ),
    "sigmoid": Activation(
        apply=special.expit,
        slope=lambda z: special.expit(z) * special.expit(-z),
    ),
    "elu": Activation(
        apply=lambda z: np.maximum(z, np.expm1(np.minimum(z, 0))),
        slope=lambda z: np.exp(np.minimum(z, 0)),
    ),
    "softplus": Activation(
        apply=lambda z: np.logaddexp(z, 0),
        slope=special.expit,
    ),
    "gelu": Activation(
        apply=lambda z: z * special.ndtr(z),
        slope=_gelu_slope,
        monotone=False,
    ),
    "silu": Activation(
        apply=lambda z: z * special.expit(z),
        slope=_silu_slope,
        monotone=False,
    ),
}
