"""Bounds on a network's logits over a cube, by linear bound propagation.

A *form* is a linear function, given by its weights; an array of forms has one in each column. With each activation
replaced by a line below or above it, a form of a layer's outputs is bounded by a form of the layer's inputs. Repeating
that leads back to the network's inputs, where a form's minimum over the cube is exact.
"""

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.extractors.bdt.cubes import Cube, InputSpace
from rulelens.extractors.bdt.relaxation import BoundingLine, enclose
from rulelens.networks.mlp import ACTIVATIONS, MLP, Layer

_MIN_SPAN = 1e-12  # Prevents division by zero for a neuron that is constant on the cube.


class Bound(NamedTuple):
    """What the bounds say of a cube."""

    label: int
    """The network's class at the centre, which is the only class that the bounds can prove."""
    lead: float
    """A lower bound on that class's logit minus any other."""
    input_weights: Array
    """The form of the inputs that bounds the lead."""
    slack_by_feature: Array
    """How much each feature's range lowers that bound."""


class _RelaxedLayer(NamedTuple):
    """A hidden layer whose activation is enclosed by lines."""

    layer: Layer
    below: BoundingLine
    above: BoundingLine
    spans: Array
    """By feature and neuron, how far the feature can move the weighted sum."""
    gap_per_span: Array
    """By neuron, the gap between its two lines for each unit of those spans."""


class _LowerBounds(NamedTuple):
    """Lower bounds on some forms of a layer's outputs."""

    values: Array
    spans: Array
    """By feature and form, how far the feature can move the form."""
    input_forms: Array
    """The forms, carried back to the network's inputs."""
    hidden_forms: list[Array]
    """The forms, carried back to the outputs of each hidden layer."""


def bound(mlp: MLP, space: InputSpace, cube: Cube) -> Bound:
    """Bound the network on a cube. For a single layer the bounds are exact."""
    propagation = _BoundPropagation(space, cube)
    *hidden_layers, last = mlp.layers
    for layer in hidden_layers:
        propagation.add_layer(layer)

    label = int(mlp.logits(space.centre(cube)).argmax())
    is_rival = np.arange(len(last.bias)) != label
    lead_forms = last.weights[:, [label]] - last.weights[:, is_rival]
    leads = propagation.lower_bounds(lead_forms, last.bias[label] - last.bias[is_rival])
    rival = leads.values.argmin()

    # A feature lowers the bound directly, and also by widening the gap between each neuron's lines.
    slack = leads.spans[:, rival].copy()
    for relaxed, forms in zip(propagation.layers, leads.hidden_forms, strict=True):
        slack += relaxed.spans @ (relaxed.gap_per_span * np.abs(forms[:, rival]))
    return Bound(label, float(leads.values[rival]), leads.input_forms[:, rival], slack)


class _BoundPropagation:
    """The hidden layers that have been relaxed so far, on one cube."""

    def __init__(self, space: InputSpace, cube: Cube) -> None:
        self._space = space
        self._cube = cube
        self.layers: list[_RelaxedLayer] = []
        # The range of the last layer's outputs, where its activation is monotone.
        self._output_range: tuple[Array, Array] | None = None

    def add_layer(self, layer: Layer) -> None:
        """Relax the next hidden layer."""
        low, high, spans = self._sum_range(layer)
        below, above = enclose(layer.activation, low, high)
        gap_at_middle = (above.slope - below.slope) * (low + high) / 2 + above.offset - below.offset
        gap_per_span = np.abs(gap_at_middle) / np.maximum(spans.sum(axis=0), _MIN_SPAN)
        self.layers.append(_RelaxedLayer(layer, below, above, spans, gap_per_span))

        function = ACTIVATIONS[layer.activation]
        self._output_range = (function.apply(low), function.apply(high)) if function.monotone else None

    def lower_bounds(self, weights: Array, bias: Array) -> _LowerBounds:
        """Bound ``outputs @ weights + bias`` from below, for the outputs of the last layer so far."""
        forms = weights
        offsets = bias
        hidden_forms: list[Array] = []
        for layer, below, above, _, _ in reversed(self.layers):
            hidden_forms.insert(0, forms)
            # A positive weight takes the line below its neuron, and a negative weight the line above.
            positive = np.maximum(forms, 0.0)
            negative = np.minimum(forms, 0.0)
            forms_of_sums = positive * below.slope[:, None] + negative * above.slope[:, None]
            offsets = offsets + below.offset @ positive + above.offset @ negative + layer.bias @ forms_of_sums
            forms = layer.weights @ forms_of_sums
        minima, spans = self._space.minimise(forms, self._cube)
        values = minima + offsets

        # Interval arithmetic is the tighter of the two where neurons saturate.
        if self._output_range is not None:
            lowest, highest = self._output_range
            by_intervals = bias + lowest @ np.maximum(weights, 0.0) + highest @ np.minimum(weights, 0.0)
            values = np.maximum(values, by_intervals)
        return _LowerBounds(values, spans, forms, hidden_forms)

    def _sum_range(self, layer: Layer) -> tuple[Array, Array, Array]:
        """Return lower and upper bounds on the next layer's weighted sums, and how far each feature can move them."""
        if self.layers:
            # An upper bound on a sum is a lower bound on its negative, so one call gives both.
            both = self.lower_bounds(np.hstack([layer.weights, -layer.weights]), np.append(layer.bias, -layer.bias))
            width = len(layer.bias)
            low = both.values[:width]
            high = -both.values[width:]
            spans = np.maximum(both.spans[:, :width], both.spans[:, width:])
        else:
            exact = self.lower_bounds(layer.weights, layer.bias)
            low = exact.values
            spans = exact.spans
            high = low + spans.sum(axis=0)
        return low, np.maximum(low, high), spans
