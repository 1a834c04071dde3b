"""Bounds on a network's outputs over a cube, carried through its layers by lines that enclose each activation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.matrix import Array
from rulelens.extractors.bdt.cubes import Cube, Space
from rulelens.networks.mlp import ACTIVATIONS, MLP, Layer


def _mirrored(points: Array) -> list[Array]:
    return [points, -points]


# Between two ends, an activation is farthest from a line at an end, at zero, or where their slopes are equal.
_EQUAL_SLOPES: dict[str, Callable[[Array], list[Array]]] = {
    "identity": lambda slope: [],
    "relu": lambda slope: [],
    "leaky_relu": lambda slope: [],
    "elu": lambda slope: [np.log(slope)],
    "softplus": lambda slope: [special.logit(slope)],
    "tanh": lambda slope: _mirrored(np.arccosh(slope**-0.5)),
    "sigmoid": lambda slope: _mirrored(2 * np.arccosh(np.minimum(4 * slope, 1.0) ** -0.5)),
}
# These have no such formula, so they are read in steps. They bend by less than 1 and stay this close to ReLU.
_GAP_TO_RELU = {"gelu": 0.17, "silu": 0.28}
_STEPS = 16
_CONVEX = ("relu", "leaky_relu", "elu", "softplus")


class Line(NamedTuple):
    """``slope * z + offset``, for each neuron."""

    slope: Array
    offset: Array


def _departures(activation: str, slope: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Return bounds on ``activation(z) - slope * z`` for ``z`` from ``low`` to ``high``."""
    if activation in _GAP_TO_RELU:
        turns = list(np.linspace(low, high, _STEPS + 1))
        slack = np.minimum(((high - low) / _STEPS) ** 2 / 8, _GAP_TO_RELU[activation])
    else:
        turns, slack = _EQUAL_SLOPES[activation](np.minimum(np.maximum(slope, 1e-300), 1.0)), 0.0
    points = np.minimum(np.maximum([low, high, 0 * low, *turns], low), high)
    values = ACTIVATIONS[activation].apply(points) - slope * points
    return values.min(axis=0) - slack, values.max(axis=0) + slack


def enclose(activation: str, low: Array, high: Array) -> tuple[Line, Line]:
    """Return a line below and a line above an activation, for inputs from ``low`` to ``high``."""
    function = ACTIVATIONS[activation]
    chord = (function.apply(high) - function.apply(low)) / np.maximum(high - low, 1e-9)
    least, most = _departures(activation, chord, low, high)
    if activation not in _CONVEX:
        return Line(chord, least), Line(chord, most)
    middle = low / 2 + high / 2
    tangent = function.slope(middle) * 1.0
    return Line(tangent, function.apply(middle) - tangent * middle), Line(chord, most)


class _Enclosed(NamedTuple):
    layer: Layer
    below: Line
    above: Line
    spans: Array
    """By feature and neuron, how far the feature moves the weighted input."""
    looseness: Array
    """By neuron, the gap between its lines for each unit of those spans."""


class Bound(NamedTuple):
    """What the bounds say of a cube."""

    label: int
    """The network's class at the centre, which is the only class that the bounds can prove."""
    lead: float
    """A lower bound on that class's logit minus any other."""
    form: Array
    """The weights of the inputs in the linear bound on the lead."""
    blame: Array
    """How much each feature's range costs that bound."""


def _lower(hidden: Sequence[_Enclosed], forms: Array, offset: Array) -> tuple[Array, Array, list[Array]]:
    """Bound linear forms of the last layer's outputs from below by forms of the inputs; also list those between."""
    between = []
    for layer, below, above, _, _ in reversed(hidden):
        between.append(forms)
        rising, falling = np.maximum(forms, 0.0), np.minimum(forms, 0.0)
        forms = rising * below.slope[:, None] + falling * above.slope[:, None]
        offset = offset + below.offset @ rising + above.offset @ falling + layer.bias @ forms
        forms = layer.weights @ forms
    return forms, offset, between[::-1]


def bound(mlp: MLP, space: Space, cube: Cube) -> Bound:
    """Bound the network on a cube. For a single layer the bounds are exact."""
    hidden: list[_Enclosed] = []
    floor = ceiling = np.empty(0)  # Plain intervals, which are the tighter where neurons saturate.

    def least(weights: Array, bias: Array) -> tuple[Array, Array, Array, list[Array]]:
        forms, offset, between = _lower(hidden, weights, bias)
        lowest, spans = space.reach(forms, cube)
        lowest += offset
        if len(floor):
            lowest = np.maximum(lowest, bias + floor @ np.maximum(weights, 0.0) + ceiling @ np.minimum(weights, 0.0))
        return lowest, spans, forms, between

    for layer in mlp.layers[:-1]:
        if hidden:
            both, spans, *_ = least(np.hstack([layer.weights, -layer.weights]), np.append(layer.bias, -layer.bias))
            low, high = both[: len(layer.bias)], -both[len(layer.bias) :]
            spans = np.maximum(spans[:, : len(low)], spans[:, len(low) :])
        else:
            low, spans, *_ = least(layer.weights, layer.bias)
            high = low + spans.sum(axis=0)
        high = np.maximum(low, high)
        below, above = enclose(layer.activation, low, high)
        gap = (above.slope - below.slope) * (low + high) / 2 + above.offset - below.offset
        hidden.append(_Enclosed(layer, below, above, spans, np.abs(gap) / np.maximum(spans.sum(axis=0), 1e-12)))
        function = ACTIVATIONS[layer.activation]
        floor, ceiling = (function.apply(low), function.apply(high)) if function.monotone else (low[:0], low[:0])

    last, label = mlp.layers[-1], int(mlp.logits(space.centre(cube)).argmax())
    rivals = np.arange(len(last.bias)) != label
    leads, spans, forms, between = least(
        last.weights[:, [label]] - last.weights[:, rivals], last.bias[label] - last.bias[rivals]
    )
    worst = leads.argmin()
    blame = spans[:, worst].copy()
    for enclosed, weights in zip(hidden, between, strict=True):
        blame += enclosed.spans @ (enclosed.looseness * np.abs(weights[:, worst]))
    return Bound(label, float(leads[worst]), forms[:, worst], blame)
