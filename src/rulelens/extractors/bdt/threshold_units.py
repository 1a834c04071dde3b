"""A network read as threshold units, which is what the published BDT explains."""

from itertools import pairwise

import numpy as np

from rulelens._core.matrix import Array
from rulelens.induction.pool import Pool
from rulelens.networks.mlp import ACTIVATIONS, Layer
from rulelens.networks.problem import Problem
from rulelens.schema import Feature, Schema


def threshold_network(problem: Problem) -> tuple[list[Layer], list[Pool]]:
    """Approximate the network by one whose hidden neurons either fire or do not.

    A neuron that fires passes on its mean output over the rows where it fires, and otherwise its mean over the others.

    Returns
    -------
    layers : a hidden neuron fires where its weighted sum is above zero, and the last layer gives logits
    pools : the rows as each layer takes them: first the inputs, and then a bit for each neuron below
    """
    original_layers = problem.network.mlp.layers
    layers = []
    pools = [Pool.of(problem)]
    # The rows pass through both networks: the original as real values, and the approximation as bits.
    real_values = problem.network.design.expand(problem.rows)
    bits = real_values
    over_bits = original_layers[0]
    for layer, next_layer in pairwise(original_layers):
        sums = layer.weigh(real_values)
        thresholds = _firing_thresholds(layer.activation, sums)
        units = Layer(over_bits.weights, over_bits.bias - thresholds)
        layers.append(units)

        real_values = ACTIVATIONS[layer.activation].apply(sums)
        bits = (units.weigh(bits) > 0).astype(np.float64)
        features = tuple(Feature(f"h{index}", "integer", high=1.0) for index in range(len(units.bias)))
        pools.append(Pool(bits, Schema(features), problem.labels, len(problem.classes)))

        # The next layer sees ``mean_off + bit * (mean_on - mean_off)``, which folds into its weights and bias.
        mean_on = _mean_where(real_values, sums > thresholds)
        mean_off = _mean_where(real_values, sums <= thresholds)
        weights = (mean_on - mean_off)[:, None] * next_layer.weights
        over_bits = Layer(weights, next_layer.bias + mean_off @ next_layer.weights)
    layers.append(over_bits)
    return layers, pools


def firing_as_classes(layer: Layer, neuron: int) -> Layer:
    """Return one threshold unit as the logits of two classes: 0 for not firing, and its weighted sum for firing."""
    only_second_class = np.array([0, 1])
    return Layer(np.outer(layer.weights[:, neuron], only_second_class), layer.bias[neuron] * only_second_class)


def _firing_thresholds(activation: str, sums: Array) -> Array | float:
    if activation in ("sigmoid", "tanh"):
        return 0.0
    # The other activations have no step of their own, and may be active on every row.
    return np.maximum(sums, 0.0).mean(axis=0)


def _mean_where(outputs: Array, is_chosen: Array) -> Array:
    """Return each neuron's mean output over its chosen rows, or over all rows if it has none."""
    is_chosen = is_chosen | ~is_chosen.any(axis=0)
    return (outputs * is_chosen).sum(axis=0) / is_chosen.sum(axis=0)
