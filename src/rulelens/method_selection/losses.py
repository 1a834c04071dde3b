"""What a race counts against a candidate on each row, and whether a difference between two candidates is chance.

A row's *loss* is on the scale of fidelity, so that a candidate's fidelity is 1 minus its mean loss.
"""

import math

import numpy as np
from scipy.stats import binom, norm

from rulelens._core.matrix import Array
from rulelens._core.weights import effective_count, variance
from rulelens.networks.problem import Problem


class Misses:
    """The loss for classes: 1 where the rules disagree with the network, and 0 elsewhere."""

    def __call__(self, decisions: Array, expected: Array) -> Array:
        """Return each row's loss, given the rules' decisions and the network's."""
        return (decisions != expected).astype(float)

    def p_value(self, excess: Array, weights: Array) -> float:
        """Return `mcnemar_p_value` for each row's loss minus another candidate's, on the effective number of rows."""
        differing_weights = weights[excess != 0]
        if len(differing_weights) == 0:
            return 1.0
        rows_per_weight = effective_count(differing_weights) / differing_weights.sum()
        own_rows = weights[excess > 0].sum() * rows_per_weight
        other_rows = weights[excess < 0].sum() * rows_per_weight
        return mcnemar_p_value(round(own_rows), round(other_rows))


class SquaredGaps:
    """The loss for a number: the squared gap as a share of the variance on a problem's rows, so that fidelity is R²."""

    def __init__(self, problem: Problem) -> None:
        # On rows that all have one number, every candidate is exact, and any scale will do.
        self._variance = variance(problem.numbers, problem.weights) or 1.0

    def __call__(self, decisions: Array, expected: Array) -> Array:
        """Return each row's loss, given the rules' numbers and the network's."""
        return (decisions - expected) ** 2 / self._variance

    def p_value(self, excess: Array, weights: Array) -> float:
        """Return the one-sided p-value for each row's loss minus another candidate's, which is small if they are high.

        Between equally faithful candidates, each row's difference is as likely to have the other sign. This is the
        normal approximation of that test, of which McNemar's is the case with differences of 1.
        """
        differences = weights * excess
        if not differences.any():
            return 1.0
        return float(norm.sf(differences.sum() / math.sqrt(np.square(differences).sum())))


Loss = Misses | SquaredGaps


def loss_for(problem: Problem) -> Loss:
    """Return the loss for what the problem's network gives."""
    return SquaredGaps(problem) if problem.gives_number else Misses()


def mcnemar_p_value(own_misses: int, other_misses: int) -> float:
    """Return the one-sided p-value of McNemar's exact test, which is small if the first rule set is less faithful.

    Parameters
    ----------
    own_misses, other_misses : int
        The numbers of rows that only the first rule set misses, and that only the second does.

    Examples
    --------
    >>> round(mcnemar_p_value(5, 0), 3)
    0.031
    """
    disagreements = own_misses + other_misses
    return float(binom.sf(own_misses - 1, disagreements, 0.5))
