"""Probabilities whose highest is the decision at a threshold.

Everything after an adapter takes the most probable class for the model's decision. So a model that is used at a
threshold has its odds divided by the threshold's odds, which moves the threshold to one half and keeps the rows' order.
"""

import numpy as np
from scipy import special

from rulelens._core.matrix import Array
from rulelens.errors import InputError

# A value that equals its threshold gives the second class, so its probability must not tie with the first.
_JUST_OVER_HALF = np.nextafter(0.5, 1)


def both_classes(second_class: Array) -> Array:
    """Return a column for each of two classes, given the probabilities of the second."""
    return np.column_stack([1 - second_class, second_class])


def agreeing_with(is_second: Array, second_class: Array) -> Array:
    """Return both classes' probabilities, moved by a rounding error where that would change the decision."""
    exact = np.where(is_second, np.maximum(second_class, _JUST_OVER_HALF), np.minimum(second_class, 0.5))
    # An exact zero would pass for a bare label, which has no confidence.
    return np.maximum(both_classes(exact), np.finfo(np.float64).tiny)


def cut_at(threshold: float, second_class: Array) -> Array:
    """Return both classes' probabilities, of which the second is the higher from ``threshold`` on.

    Examples
    --------
    >>> cut_at(0.2, np.array([0.1, 0.2, 0.5])).round(2)
    array([[0.69, 0.31],
           [0.5 , 0.5 ],
           [0.2 , 0.8 ]])
    """
    # The comparison is made in the model's own precision, as the user's ``p >= threshold`` is.
    is_second = second_class >= threshold
    return agreeing_with(is_second, _shifted(second_class, -special.logit(threshold)))


def before_cut(threshold: float, probabilities: Array) -> Array:
    """Return the model's own probabilities, given the result of `cut_at`."""
    return both_classes(_shifted(probabilities[:, 1], special.logit(threshold)))


def require_two_classes(class_count: int, threshold: float) -> None:
    """Refuse a threshold for a model that does not choose between two classes."""
    if class_count != 2:
        raise InputError(
            f"threshold={threshold} chooses between two classes, but the model has {class_count}. Leave it out, or, "
            "if each output is a label with a probability of its own, choose one with label= (--label)"
        )


def _shifted(second_class: Array, logit_shift: float) -> Array:
    in_range = np.clip(second_class.astype(np.float64), 0, 1)
    return special.expit(special.logit(in_range) + logit_shift)
