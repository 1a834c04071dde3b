"""A network read as threshold units, which is what the published BDT explains."""

from itertools import pairwise

import numpy as np

from rulelens._core.matrix import Array
from rulelens.induction.pool import Pool
from rulelens.networks.mlp import ACTIVATIONS, Layer
from rulelens.networks.problem import Problem
from rulelens.schema import Feature, Schema


def threshold_network(problem: Problem) -> tuple[list[Layer], list[Pool]]:
    """Return layers whose neurons fire above zero, and for each the rows as it takes them: inputs, then bits.

    A sigmoid or tanh neuron fires on a positive sum. Any other has no step of its own and may be active on every
    row, so it fires above the mean of its sum's positive part. A neuron passes on its mean output on the rows
    where it fires, or else its mean on the others.
    """
    source = problem.network.mlp.layers
    layers, pools = [source[0]], [Pool.of(problem)]
    real = bits = problem.network.design.expand(problem.rows)
    for layer, following in pairwise(source):
        weighted = layer.weigh(real)
        step = 0.0 if layer.activation in ("sigmoid", "tanh") else np.maximum(weighted, 0.0).mean(axis=0)
        layers[-1] = Layer(layers[-1].weights, layers[-1].bias - step)
        real, bits = ACTIVATIONS[layer.activation].apply(weighted), 1.0 * (layers[-1].weigh(bits) > 0)
        on, off = _mean(real, weighted > step), _mean(real, weighted <= step)
        layers.append(Layer((on - off)[:, None] * following.weights, following.bias + off @ following.weights))
        schema = Schema(tuple(Feature(f"h{index}", "integer", high=1.0) for index in range(len(on))))
        pools.append(Pool(bits, schema, problem.labels, len(problem.classes)))
    return layers, pools


def _mean(outputs: Array, chosen: Array) -> Array:
    chosen = chosen | ~chosen.any(axis=0)
    return (outputs * chosen).sum(axis=0) / chosen.sum(axis=0)
