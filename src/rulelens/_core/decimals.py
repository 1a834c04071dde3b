"""Numbers with few digits. Methods choose them while fitting, so that rules can print exactly what they run."""

import math
from decimal import Decimal

from rulelens._core.kernels import kernel

# A float64 holds every whole number up to this size exactly.
LARGEST_EXACT_INTEGER = 2**53

# A float holds powers of ten exactly up to 1e22. Only with an exact power is ``digits * power`` or
# ``digits / power`` the float that its printed form reads back as.
_MAX_EXACT_EXPONENT = 22
_MAX_DIGITS = 15  # Every decimal number of this many digits has a float of its own.


@kernel
def shortest_between(low: float, high: float) -> float:
    """Return the number with the fewest digits such that ``low <= number < high``.

    Among equally short numbers it is the one nearest the middle. If the range is too narrow for any short number,
    it is ``low``.

    Examples
    --------
    >>> shortest_between(2.718, 2.93)
    2.8
    """
    if low <= 0.0 < high:
        return 0.0
    middle = low / 2 + high / 2  # The sum could overflow.
    magnitude = max(abs(low), abs(high))
    leading_exponent = math.floor(math.log10(magnitude))
    coarsest = min(leading_exponent, _MAX_EXACT_EXPONENT)
    finest = max(leading_exponent - _MAX_DIGITS + 1, -_MAX_EXACT_EXPONENT)

    for exponent in range(coarsest, finest - 1, -1):
        # Negative powers of ten are inexact, so fractions are made by dividing by a positive power.
        power = 10.0 ** abs(exponent)
        scaled_middle = middle / power if exponent >= 0 else middle * power
        nearest = math.floor(scaled_middle + 0.5)
        for digits in (nearest, nearest - 1, nearest + 1):
            number = digits * power if exponent >= 0 else digits / power
            if low <= number < high:
                return number
    return low


def rounded(number: float, digits: int) -> float:
    """Round a number to this many significant digits."""
    return float(f"{number:.{digits}g}")


def number_text(number: float) -> str:
    """Write a number with the fewest digits that read back as the same float.

    Examples
    --------
    >>> number_text(40.0), number_text(0.1), number_text(-0.0)
    ('40', '0.1', '0')
    """
    without_negative_zero = float(number) + 0.0
    return repr(without_negative_zero).removesuffix(".0")


def exactly(number: float) -> Decimal:
    """Return a number as the decimal that is printed for it."""
    return Decimal(number_text(number))


def digit_count(number: Decimal) -> int:
    """Return a number's significant digits."""
    return len(number.normalize().as_tuple().digits)
