"""What a score is fitted by: a loss with its derivatives, and Newton's method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from rulelens._core.kernels import simd_kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning

_STEP_SIZES = (1.0, 0.5, 0.1)
_OVERSHOT_LOSS = 1.05  # A step that multiplies the loss by this much has gone too far.
_JITTER = 1e-5  # Added to the diagonal in proportion, against the rounding errors of a Hessian in float32.
_NO_CHANCES = np.empty(0, np.float32)


class Fit(NamedTuple):
    """Lines, and how well they fit."""

    lines: Array
    loss: float
    totals: Array
    """For each class and row."""
    chances: Array = _NO_CHANCES
    """The softmax of the totals, if they choose a class."""
    own_chances: Array = _NO_CHANCES
    """For each row, the chance of its class."""

    @property
    def length(self) -> int:
        """The length of the score."""
        return int(self.lines["length"].sum())


class Loss(ABC):
    """The loss on some rows.

    Attributes
    ----------
    classes : ndarray
        The ascending class indices that can have a total.
    targets : ndarray
        What each row should get.
    """

    classes: Array
    targets: Array

    @abstractmethod
    def fit_of(self, lines: Array, values: Array) -> Fit:
        """Measure lines with the weights that they have, given what each counts on each row."""

    @abstractmethod
    def row_losses(self, totals: Array, rows: Array) -> Array:
        """Return the loss of each of some rows, if they had these totals."""

    @abstractmethod
    def open_rows(self, fit: Fit) -> Array:
        """Return the rows that add to the derivatives."""

    @abstractmethod
    def row_derivatives(self, fit: Fit) -> tuple[Array, Array]:
        """Return for each class and row how fast the loss falls as the total rises, and the curvature there."""

    @abstractmethod
    def descent(self, lines: Array, values: Array, fit: Fit, rows: Array | slice) -> Array:
        """Return the negative gradient by the weights of some lines, at a fit.

        ``values`` is what the lines count on ``rows``. Lines that are not in the fit must have the weight 0.
        """

    @abstractmethod
    def hessian(self, lines: Array, values: Array, fit: Fit, rows: Array) -> Array:
        """Return the Gauss-Newton Hessian, with the same arguments as `descent`."""

    def owners(self, lines: Array) -> Array:
        """Return the position of each line's class among ``classes``."""
        return np.searchsorted(self.classes, lines["label"])

    def totals(self, lines: Array, values: Array) -> Array:
        """Return each class's total on each row, given what each line counts there."""
        return _add_up(values, self.owners(lines), lines["weight"].astype(values.dtype), len(self.classes))

    def open_hessian(self, fit: Fit, values: Array) -> Array:
        """Return the Hessian of a fit's own lines, which count ``values`` on all rows."""
        rows = self.open_rows(fit)
        open_values = values if len(rows) == values.shape[1] else values.take(rows, axis=1)
        return self.hessian(fit.lines, open_values, fit, rows)

    def moved_towards(self, lines: Array, values: Array, weights: Array, earlier_loss: float) -> Fit:
        """Give lines the weights that are best by the quadratic approximation, or a part of the way to them.

        With many classes the whole way can overshoot so far that most rows become hopeless, and Newton's method then
        never returns. So while the loss is clearly above the earlier one, shorter ways are tried.
        """
        direction = weights - lines["weight"]
        tried = []
        for size in _STEP_SIZES:
            tried.append(self._stepped(lines, values, size * direction))
            if tried[-1].loss < _OVERSHOT_LOSS * earlier_loss:
                break
        return min(tried, key=lambda fit: fit.loss)

    def newton(self, fit: Fit, values: Array, steps: int) -> Fit:
        """Improve the weights by at most this many steps of Newton's method, which share the first one's Hessian."""
        if steps == 0:
            return fit
        inverse = np.linalg.inv(self.open_hessian(fit, values))
        for _ in range(steps):
            descent = self.descent(fit.lines, values, fit, slice(None))
            direction = inverse @ descent
            if direction @ descent < 2 * tuning.NEWTON_TOLERANCE * fit.loss:
                break
            fit = self._line_search(fit, values, direction)
        return fit

    def _line_search(self, fit: Fit, values: Array, direction: Array) -> Fit:
        for size in _STEP_SIZES:
            trial = self._stepped(fit.lines, values, size * direction)
            if trial.loss < fit.loss:
                return trial
        return fit

    def _stepped(self, lines: Array, values: Array, step: Array) -> Fit:
        lines = lines.copy()
        lines["weight"] += step
        return self.fit_of(lines, values)


@simd_kernel
def _add_up(values: Array, owners: Array, weights: Array, class_count: int) -> Array:
    totals = np.zeros((class_count, values.shape[1]), values.dtype)
    for line in range(len(values)):
        total = totals[owners[line]]
        own = values[line]
        weight = weights[line]
        for row in range(len(own)):
            total[row] += weight * own[row]
    return totals


def gram(values: Array) -> Array:
    """Return the sums of products of all pairs of lines."""
    return (values @ values.T).astype(np.float64)


def with_ridge(hessian: Array) -> Array:
    """Add `tuning.RIDGE` to a Hessian's diagonal, in place, and return it."""
    np.fill_diagonal(hessian, hessian.diagonal() * (1 + _JITTER) + tuning.RIDGE)
    return hessian
