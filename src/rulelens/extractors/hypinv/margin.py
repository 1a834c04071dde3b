"""The network's logit margin, as a function of coordinates in which distance counts standard deviations.

The margin of class c is its logit minus the largest other logit. It is zero on the class's decision boundary. It is
also the logit of ``f_c = p_c / (p_c + max other p)``, the function that the multi-class form of HypInv inverts.
"""

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.extractors.hypinv.inputs import StandardisedInputs
from rulelens.networks.base import Access
from rulelens.networks.mlp import MLP, Layer


class LogitMargin:
    """The margin over the standardised inputs themselves. It needs only the network's logits and gradients."""

    def __init__(self, inputs: StandardisedInputs) -> None:
        self._inputs = inputs
        self._network = inputs.problem.network

    def coordinates(self, rows: Matrix) -> Array:
        """Return encoded rows as the points that the other methods take."""
        return self._inputs.standardise(rows)

    def to_standardised(self, directions: Array) -> Array:
        """Return directions between points with a coordinate for each standardised input."""
        return directions

    def value(self, points: Array, labels: Array) -> Array:
        """Return each point's margin for the class in ``labels``."""
        margins, _ = self._margins_and_rivals(points, labels)
        return margins

    def value_and_gradient(self, points: Array, labels: Array) -> tuple[Array, Array]:
        """Return each point's margin for the class in ``labels``, and its gradient."""
        margins, rivals = self._margins_and_rivals(points, labels)
        classes = np.arange(len(self._network.classes))
        logit_weights = (classes == labels[:, None]).astype(np.float64) - (classes == rivals[:, None])
        return margins, self._gradient(points, logit_weights)

    def _margins_and_rivals(self, points: Array, labels: Array) -> tuple[Array, Array]:
        logits = self._logits(points).copy()
        index = np.arange(len(points))
        own_logits = logits[index, labels]
        logits[index, labels] = -np.inf
        return own_logits - logits.max(axis=1), logits.argmax(axis=1)

    def _logits(self, points: Array) -> Array:
        return self._network.logits(self._in_original_units(points))

    def _gradient(self, points: Array, logit_weights: Array) -> Array:
        return self._network.gradient(self._in_original_units(points), logit_weights) * self._inputs.deviation

    def _in_original_units(self, points: Array) -> Array:
        return self._inputs.mean + points * self._inputs.deviation


class SubspaceMargin(LogitMargin):
    """The margin over the subspace that the first layer's weights span. It needs the network's layers.

    The closest boundary point differs from its start in no other direction. So a whole vocabulary shrinks to as many
    coordinates as the first layer has neurons.
    """

    def __init__(self, inputs: StandardisedInputs) -> None:
        super().__init__(inputs)
        first, *later_layers = self._network.mlp.layers
        self._basis, weights = np.linalg.qr(inputs.deviation[:, None] * first.weights)
        first_in_subspace = Layer(weights, first.weigh(inputs.mean), first.activation)
        self._mlp = MLP((first_in_subspace, *later_layers), self._network.device)
        self._projection = inputs.inverse_deviation[:, None] * self._basis
        self._origin = inputs.mean @ self._projection

    def coordinates(self, rows: Matrix) -> Array:
        """Return encoded rows as points of the subspace, without making sparse rows dense."""
        return self._inputs.design.expand(rows) @ self._projection - self._origin

    def to_standardised(self, directions: Array) -> Array:
        """Return directions in the subspace with a coordinate for each standardised input."""
        return directions @ self._basis.T

    def _logits(self, points: Array) -> Array:
        return self._mlp.logits(points)

    def _gradient(self, points: Array, logit_weights: Array) -> Array:
        return self._mlp.gradient(points, logit_weights)


def logit_margin(inputs: StandardisedInputs) -> LogitMargin:
    """Return the margin over as few coordinates as our access to the network allows."""
    if inputs.problem.network.lacks(Access.LAYERS):
        return LogitMargin(inputs)
    return SubspaceMargin(inputs)
