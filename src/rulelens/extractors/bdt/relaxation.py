"""Linear relaxation: two lines that enclose an activation function over an interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.matrix import Array
from rulelens.networks.mlp import ACTIVATIONS

_CONVEX = ("relu", "leaky_relu", "elu", "softplus")
_MIN_WIDTH = 1e-9  # Prevents division by zero on an interval that is a point.
_MIN_SLOPE = 1e-300  # Keeps the logarithms and roots of a slope finite.


def _with_negatives(points: Array) -> list[Array]:
    return [points, -points]


# Within an interval, an activation is farthest from a line at an end, at zero, or where their slopes are equal.
# These give the points at which an activation has a slope. The piecewise linear ones need none.
_POINTS_WITH_SLOPE: dict[str, Callable[[Array], list[Array]]] = {
    "identity": lambda slope: [],
    "relu": lambda slope: [],
    "leaky_relu": lambda slope: [],
    "elu": lambda slope: [np.log(slope)],
    "softplus": lambda slope: [special.logit(slope)],
    "tanh": lambda slope: _with_negatives(np.arccosh(slope**-0.5)),
    "sigmoid": lambda slope: _with_negatives(2 * np.arccosh(np.minimum(4 * slope, 1.0) ** -0.5)),
}
# These have no such formula, so they are evaluated on a grid. Two facts bound what the grid can miss: their second
# derivative is below 1 in size, and they stay this close to ReLU.
_GAP_TO_RELU = {"gelu": 0.17, "silu": 0.28}
_GRID_STEPS = 16


class BoundingLine(NamedTuple):
    """``slope * z + offset``, for each neuron."""

    slope: Array
    offset: Array


def enclose(activation: str, low: Array, high: Array) -> tuple[BoundingLine, BoundingLine]:
    """Return a line below and a line above an activation, for each neuron's inputs from ``low`` to ``high``."""
    function = ACTIVATIONS[activation]
    chord_slope = (function.apply(high) - function.apply(low)) / np.maximum(high - low, _MIN_WIDTH)
    lowest_offset, highest_offset = _offset_range(activation, chord_slope, low, high)
    above = BoundingLine(chord_slope, highest_offset)
    if activation not in _CONVEX:
        return BoundingLine(chord_slope, lowest_offset), above

    # A convex function lies above each of its tangents.
    middle = low / 2 + high / 2
    tangent_slope = function.slope(middle).astype(np.float64)
    return BoundingLine(tangent_slope, function.apply(middle) - tangent_slope * middle), above


def _offset_range(activation: str, slope: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Return bounds on ``activation(z) - slope * z`` for ``z`` from ``low`` to ``high``."""
    if activation in _GAP_TO_RELU:
        inner_points = list(np.linspace(low, high, _GRID_STEPS + 1))
        # Between two points h apart, such a function leaves their chord by at most h**2 / 8.
        step = (high - low) / _GRID_STEPS
        slack = np.minimum(step**2 / 8, _GAP_TO_RELU[activation])
    else:
        inner_points = _POINTS_WITH_SLOPE[activation](_clip(slope, _MIN_SLOPE, 1.0))
        slack = 0.0
    points = _clip(np.array([low, high, 0 * low, *inner_points]), low, high)
    offsets = ACTIVATIONS[activation].apply(points) - slope * points
    return offsets.min(axis=0) - slack, offsets.max(axis=0) + slack


def _clip(values: Array, low: Array | float, high: Array | float) -> Array:
    # On arrays this small, np.clip spends longer on its arguments than on the work.
    return np.minimum(np.maximum(values, low), high)
