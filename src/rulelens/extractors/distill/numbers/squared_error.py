"""The loss of rules that give a number: half the squared gap from the network, after the bounds are applied."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.numbers.extremes import usual_deviation
from rulelens.extractors.distill.score.loss import Fit, Loss, gram, with_ridge
from rulelens.networks.problem import Problem
from rulelens.rules.formula import Bounds

# To the search for lines, a number is the total of the second of two classes. A monotone line may then only raise it.
NUMBER_LABEL = 1


class NumberScale(NamedTuple):
    """The units in which the searches count, which are alike for every target."""

    mean: float
    unit: float
    bounds: Bounds
    """In the target's own units."""

    @classmethod
    def of(cls, problem: Problem) -> NumberScale:
        """Return the scale for the network's answers on the real rows."""
        unit = usual_deviation(problem) / tuning.UNITS_PER_DEVIATION
        return cls(float(problem.numbers.mean()), unit, Bounds.around(problem.numbers))

    def scaled(self, numbers: Array) -> Array:
        """Return numbers in the searches' units. One beyond a bound counts as the bound, since no answer is nearer."""
        return ((self.bounds.clip(numbers) - self.mean) / self.unit).astype(np.float32)


class SquaredError(Loss):
    """The loss on some rows.

    A total beyond a bound gives that bound, so such a row has no say in small changes. That lets a plain sum follow an
    output that levels off, such as a probability.

    Parameters
    ----------
    numbers : ndarray
        The network's answer for each row.
    scale : NumberScale
        The units of the totals.
    """

    def __init__(self, numbers: Array, scale: NumberScale) -> None:
        self.classes = np.arange(NUMBER_LABEL + 1)
        self.targets = scale.scaled(numbers)
        self.scale = scale
        self._low, self._high = scale.scaled(np.array(scale.bounds))

    def fit_of(self, lines: Array, values: Array) -> Fit:
        """Measure lines with the weights that they have."""
        totals = self.totals(lines, values)
        loss = float(self.row_losses(totals, slice(None)).sum())
        loss += tuning.RIDGE / 2 * float(lines["weight"] @ lines["weight"])
        return Fit(lines, loss, totals)

    def row_losses(self, totals: Array, rows: Array | slice) -> Array:
        """Return the loss of each of some rows, if they had these totals."""
        gaps = self.targets[rows] - totals[NUMBER_LABEL].clip(self._low, self._high)
        return gaps * gaps / 2

    def open_rows(self, fit: Fit) -> Array:
        """Return the rows whose total is within the bounds."""
        return np.flatnonzero(self._is_open(fit))

    def row_derivatives(self, fit: Fit) -> tuple[Array, Array]:
        """Return each row's gap and a curvature of 1, or 0 for both beyond the bounds."""
        gradients = np.zeros_like(fit.totals)
        curvatures = np.zeros_like(fit.totals)
        curvatures[NUMBER_LABEL] = self._is_open(fit)
        gradients[NUMBER_LABEL] = curvatures[NUMBER_LABEL] * (self.targets - fit.totals[NUMBER_LABEL])
        return gradients, curvatures

    def descent(self, lines: Array, values: Array, fit: Fit, rows: Array | slice) -> Array:
        """Return the negative gradient by the weights of some lines, at a fit."""
        gradients, _ = self.row_derivatives(fit)
        return values @ gradients[NUMBER_LABEL, rows] - tuning.RIDGE * lines["weight"]

    def hessian(self, lines: Array, values: Array, fit: Fit, rows: Array) -> Array:
        """Return the Hessian, with the same arguments as `descent`."""
        return with_ridge(gram(values))

    def _is_open(self, fit: Fit) -> Array:
        totals = fit.totals[NUMBER_LABEL]
        return (self._low <= totals) & (totals <= self._high)
