"""Random numbers inside kernels, by the SplitMix64 generator.

The caller owns the generator's state, so the numbers do not depend on the thread that runs the kernel.
"""

import numpy as np

from rulelens._core.kernels import inlined
from rulelens._core.matrix import Array

# These constants, and the shifts in `_next_bits`, define SplitMix64.
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)

_FLOAT_BITS = 53  # The precision of a float64.
_SURPLUS_BITS = np.uint64(64 - _FLOAT_BITS)
_FLOAT_STEP = 2.0**-_FLOAT_BITS


def new_state(rng: np.random.Generator) -> Array:
    """Return a state for `uniform` and `integer_below`, which advance it in place."""
    return rng.integers(2**63, size=1, dtype=np.uint64)


@inlined
def _next_bits(state: Array) -> np.uint64:
    """Advance the state, and return 64 random bits."""
    state[0] += _INCREMENT
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(state: Array) -> float:
    """Return a random number in [0, 1)."""
    steps = np.int64(_next_bits(state) >> _SURPLUS_BITS)
    return steps * _FLOAT_STEP


@inlined
def integer_below(state: Array, stop: int) -> int:
    """Return a random whole number in [0, ``stop``)."""
    return int(uniform(state) * stop)
