"""The weights of rows: checking them, and the figures that depend on them.

Weights are None where all rows count alike, and otherwise an array of float64.
"""

from typing import Any

import numpy as np

from rulelens._core.matrix import Array
from rulelens.errors import InputError, counted

_EXPECTED = "a finite number of at least 0 for each row"


def checked_weights(sample_weight: Any, row_count: int, name: str = "sample_weight") -> Array | None:
    """Return the user's ``sample_weight`` as an array, or None if there is none or every weight is 1.

    Messages call it by its ``name``.

    Raises
    ------
    InputError
        Unless each row has one finite number of at least 0, and some row has more than 0.

    Examples
    --------
    >>> checked_weights([2, 0, 0.5], 3).tolist()
    [2.0, 0.0, 0.5]
    """
    if sample_weight is None:
        return None
    weights = _as_numbers(sample_weight, name)
    if len(weights) != row_count:
        raise InputError(
            f"{name} has {counted(len(weights), 'weight')}, but the data has {counted(row_count, 'row')}; "
            "give one weight for each row, in the order of the rows"
        )
    _refuse_any(name, np.isnan(weights), "missing", "fill them in, with 0 to leave those rows out")
    _refuse_any(name, np.isinf(weights), "infinite", "give those rows a finite weight")
    _refuse_any(name, weights < 0, "negative", "use 0 to leave a row out")
    if not weights.any():
        raise InputError(f"every weight in {name} is 0, so no row is left; give some rows a positive weight")
    with np.errstate(over="ignore"):
        total = weights.sum()
    if np.isinf(total):
        raise InputError(f"the weights in {name} are too large to add up; divide them all by the largest")
    return None if (weights == 1).all() else weights


def effective_count(weights: Array) -> float:
    """Return Kish's effective sample size: the number of equal rows whose mean is as precise as the weighted one.

    Examples
    --------
    >>> effective_count(np.array([5.0, 5.0, 5.0])), effective_count(np.array([2.0, 1.0]))
    (3.0, 1.8)
    """
    if not weights.any():
        return 0.0
    # The squares of very large or very small weights would leave the range of floats.
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def variance(values: Array, weights: Array | None) -> float:
    """Return the mean squared distance of some values from their mean.

    Examples
    --------
    >>> variance(np.array([0.0, 4.0]), np.array([3.0, 1.0]))
    3.0
    """
    deviations = values - np.average(values, weights=weights)
    return float(np.average(np.square(deviations), weights=weights))


def weights_at(weights: Array | None, rows: Array) -> Array | None:
    """Return the weights of some rows, given by indices or a mask, if there are weights."""
    return None if weights is None else weights[rows]


def _as_numbers(sample_weight: Any, name: str) -> Array:
    if isinstance(sample_weight, str):
        raise InputError(
            f"{name} is the text {sample_weight!r}, but must hold {_EXPECTED}; "
            f"for a column of your table, write {name}=table[{sample_weight!r}]"
        )
    try:
        weights = np.array(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold {_EXPECTED}, but is not made of numbers: {error}") from error
    if weights.ndim != 1:
        raise InputError(
            f"{name} has the shape {weights.shape}, but must hold {_EXPECTED}; give a list or a single column"
        )
    return weights


def _refuse_any(name: str, is_bad: Array, fault: str, remedy: str) -> None:
    if is_bad.any():
        bad_weights = counted(int(is_bad.sum()), f"{fault} weight")
        raise InputError(
            f"{name} has {bad_weights}, the first at position {is_bad.argmax()}, but must hold {_EXPECTED}; {remedy}"
        )
