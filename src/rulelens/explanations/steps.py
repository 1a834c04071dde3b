"""The steps in which changed numbers move, so that a person could type the new values."""

import numpy as np

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array
from rulelens.schema import Schema

# Into how many steps a feature's range is divided, before the step is rounded down to a power of ten.
_STEPS_PER_NUMBER = 1000
_STEPS_PER_WORD = 4  # One mention already gives a word a good part of its highest weight.
_STEPS_PER_WIDE_INTEGER = 50_000  # The integer program's solver cannot count millions of steps exactly.

_RELIABLE_DIGITS = 15  # The significant digits that a float64 always holds.


def step_sizes(schema: Schema) -> Array:
    """Return for each feature the power of ten that its changed values are multiples of."""
    spans = schema.field("high") - schema.field("low")
    kinds = schema.field("kind")
    is_word = kinds == "word"
    words_are_counts = (spans[is_word] % 1 == 0).all()
    is_whole = (kinds == "integer") | (spans <= 0) | (is_word & words_are_counts)

    whole_steps = np.maximum(spans / _STEPS_PER_WIDE_INTEGER, 1)
    fractional_steps = spans / np.where(is_word, _STEPS_PER_WORD, _STEPS_PER_NUMBER)
    steps = np.where(is_whole, whole_steps, fractional_steps)
    return 10.0 ** np.floor(np.log10(steps))


def without_float_noise(value: float) -> float:
    """Return 0.3 for 0.30000000000000004."""
    return rounded(value, _RELIABLE_DIGITS)


def value_of_steps(count: int, step: float) -> float:
    """Return the value that lies ``count`` steps from zero."""
    return without_float_noise(count * step)


def floor_steps(value: float, step: float) -> int:
    """Return the greatest number of steps whose value is at most ``value``."""
    count = round(value / step)
    return count - 1 if value_of_steps(count, step) > value else count


def ceil_steps(value: float, step: float) -> int:
    """Return the least number of steps whose value is at least ``value``."""
    count = round(value / step)
    return count + 1 if value_of_steps(count, step) < value else count


def round_to_steps(values: Array, steps: Array) -> Array:
    """Return the nearest multiples of their steps, as the floats that print with the fewest digits."""
    counts = np.rint(values / steps)
    # 3 / 10 is the float that prints as 0.3, and 3 * 0.1 is not.
    steps_per_unit = np.maximum(np.rint(1 / steps), 1)
    return np.where(steps < 1, counts / steps_per_unit, counts * steps)
