"""Random numbers inside kernels, from a state that the caller owns."""

import numpy as np

from rulelens._core.kernels import inlined
from rulelens._core.matrix import Array


def new_state(rng: np.random.Generator) -> Array:
    """Return a state for `uniform` and `integer_below`."""
    return rng.integers(2**63, size=1, dtype=np.uint64)


@inlined
def uniform(state: Array) -> float:
    """Return a number in [0, 1), by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inlined
def integer_below(state: Array, stop: int) -> int:
    """Return a whole number from 0 up to ``stop``."""
    return int(uniform(state) * stop)
