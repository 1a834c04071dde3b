"""Refusing a setting that is out of range, with a message that names it."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from rulelens.errors import InputError


def require(holds: bool, name: str, value: object, wanted: str) -> None:
    """Raise `InputError` unless a setting is valid.

    Parameters
    ----------
    holds : bool
        Whether the setting is valid.
    name : str
        The setting's name, as the user writes it.
    value : object
        Its value.
    wanted : str
        What it must be.

    Examples
    --------
    >>> require(False, "folds", 1, "at least 2")
    Traceback (most recent call last):
    rulelens.errors.InputError: folds must be at least 2, not 1
    """
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r}")


def require_choice(name: str, value: object, options: Collection[object]) -> None:
    """Refuse a setting that is not one of its options."""
    listed = ", ".join(map(repr, options))
    require(value in tuple(options), name, value, f"one of {listed}")


def require_whole(name: str, value: object, least: int = 1, optional: bool = False) -> None:
    """Refuse a setting that is not a whole number of at least ``least``. An ``optional`` one may be None."""
    if optional and value is None:
        return
    is_valid = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
    require(is_valid, name, value, f"a whole number of at least {least}")


def require_between(name: str, value: object, low: float, high: float = math.inf, optional: bool = False) -> None:
    """Refuse a setting that is not a number from ``low`` to ``high``. An ``optional`` one may be None."""
    if optional and value is None:
        return
    is_valid = isinstance(value, Real) and low <= float(value) <= high
    span = f"of at least {low}" if high == math.inf else f"between {low} and {high}"
    require(is_valid, name, value, f"a number {span}")
