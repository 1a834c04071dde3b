"""Short numbers, chosen while fitting so that rules can print exactly what they run."""

import math

from rulelens._core.kernels import kernel


@kernel
def shortest_between(low: float, high: float) -> float:
    """Return the number with the fewest digits, then nearest the middle, such that ``low <= number < high``."""
    if low <= 0.0 < high:
        return 0.0
    middle = low / 2 + high / 2
    coarsest = math.floor(math.log10(max(abs(low), abs(high))))
    # Powers of ten are exact up to 1e22, and only then is the result the float that its digits name.
    for exponent in range(min(coarsest, 22), max(coarsest - 15, -23), -1):
        scale = 10.0 ** abs(exponent)
        nearest = math.floor((middle / scale if exponent >= 0 else middle * scale) + 0.5)
        for digits in (nearest, nearest - 1, nearest + 1):
            number = digits * scale if exponent >= 0 else digits / scale
            if low <= number < high:
                return number
    return low


def rounded(number: float, digits: int) -> float:
    """Round to significant digits."""
    return float(f"{number:.{digits}g}")


def number_text(number: float) -> str:
    """Write a number with the fewest digits that read back as the same float."""
    return repr(float(number) + 0.0).removesuffix(".0")
