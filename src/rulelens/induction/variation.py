"""Absolute variation: how much a feature goes with changes in the network's output."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens.networks.base import Network

_PAIRS = 128
_STEPS = 10


def significance(network: Network, matrix: Matrix, rows: Array, rng: np.random.Generator) -> Array:
    """Return each feature's correlation, over pairs of the rows, of its difference with the absolute variation.

    The absolute variation of a pair sums the changes of all outputs along the segment between its rows.
    A category or a missing value differs by 1 or 0, and switches at the middle of the segment.
    """
    schema = network.schema
    first, second = (matrix[chosen] for chosen in rows[rng.integers(len(rows), size=(2, _PAIRS))])
    if isinstance(first, np.ndarray):
        pairs, features = np.nonzero((first != 0) | (second != 0))
    else:
        pairs, features = (abs(first) + abs(second)).nonzero()
    start, end = first[pairs, features], second[pairs, features]
    switches = schema.is_category[features] | np.isnan(start) | np.isnan(end)
    whole = schema.field("kind")[features] == "integer"

    outputs = []
    for share in np.linspace(0, 1, _STEPS + 1):
        between = start + share * (end - start)
        values = np.where(switches, start if share < 0.5 else end, np.where(whole, np.rint(between), between))
        points = sparse.coo_array((values, (pairs, features)), shape=first.shape)
        outputs.append(network.probabilities(points.toarray() if isinstance(first, np.ndarray) else canonical(points)))
    variation = np.abs(np.diff(outputs, axis=0)).sum(axis=(0, 2))
    variation -= variation.mean()

    differs = (start != end) & ~(np.isnan(start) & np.isnan(end))
    difference = np.where(switches, differs, np.abs(end - start))
    total, squares, products = (
        np.bincount(features, weights, len(schema))
        for weights in (difference, difference**2, difference * variation[pairs])
    )
    spread = np.sqrt(np.maximum(squares - total**2 / _PAIRS, 0) * (variation @ variation))
    return np.divide(products, spread, out=np.zeros(len(schema)), where=spread > 0)
