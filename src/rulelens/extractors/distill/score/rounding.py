"""Rounding a score's weights to small whole points and short decimals, at next to no cost in fidelity.

The weights are rounded one at a time. After each, those still free make up for the change as well as the quadratic
approximation of the loss allows. That is tried with ever more points to a logit, until few enough rows are lost.
"""

from __future__ import annotations

import math

import numpy as np

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.cuts import better_cut
from rulelens.extractors.distill.material import Material
from rulelens.extractors.distill.score import lines as score_lines
from rulelens.extractors.distill.score.lines import NO_PARENT, SlopeInputs
from rulelens.extractors.distill.score.loss import Fit, Loss

_EXACT_DIGITS = 12  # Rounding to these removes the binary noise from a multiple of a power of ten.
_MAX_SLOPE_ERROR = 2.5  # The points that one step in a slope's last digit may add over the feature's usual spread.
_GRID_ROWS = 2000
_FLOAT32_ERROR = 2.0**-22
_MAX_TIE_DECIMALS = 2  # Totals with more decimals hardly ever tie.
_MAX_PLACES = 9  # A slope's or a number's last digit is sought this far on either side of the decimal point.


class FreeWeights:
    """Fitted weights, of which one combination after another is fixed while the others make up for it.

    Parameters
    ----------
    weights : ndarray
        The best weights.
    covariance : ndarray
        The inverse of the loss's Hessian there.
    """

    def __init__(self, weights: Array, covariance: Array) -> None:
        self.weights = weights.copy()
        self._covariance = covariance.copy()

    def variance(self, combination: Array) -> float:
        """Return the variance of a combination of the weights. Moving it by ``d`` costs ``d**2 / variance / 2``."""
        return float(combination @ (self._covariance @ combination))

    def fix(self, combination: Array, value: float) -> None:
        """Give a combination of the weights this value for good, at the least loss."""
        shared = self._covariance @ combination
        variance = self.variance(combination)
        self.weights += shared * ((value - combination @ self.weights) / variance)
        self._covariance -= np.outer(shared, shared / variance)


class Rounder:
    """Rounds the weights of a fit. ``values`` is what its lines count on the loss's rows."""

    def __init__(self, material: Material, slopes: SlopeInputs, loss: Loss, fit: Fit, values: Array) -> None:
        self._material = material
        self._loss = loss
        self._lines = fit.lines
        self._values = np.ascontiguousarray(values[:, : tuning.ROUNDING_ROWS])
        self._targets = loss.targets[: tuning.ROUNDING_ROWS]
        self._is_slope = score_lines.is_slope(fit.lines)
        self._is_base = fit.lines["parent"] == NO_PARENT
        self._spreads = np.where(self._is_slope, slopes.scales[fit.lines["feature"]], 1)
        self._to_user_units = slopes.to_user_units(fit.lines)
        self._covariance = np.linalg.inv(loss.open_hessian(fit, values))

    def points(self) -> Array:
        """Return each line's points, in the user's units."""
        weights = self._lines["weight"]
        unrounded_errors = self._errors(weights)
        allowed = unrounded_errors * (1 + tuning.ROUNDING_LOSS) + 1
        largest = np.abs(weights[~self._is_base]).max() or 1
        tried = []
        for top in tuning.LARGEST_POINTS:
            points = self._rounded(top / largest)
            tried.append((self._errors(self._to_scaled_units(points)), top, points))
            if tried[-1][0] <= allowed:
                break
        _, _, points = min(tried, key=lambda attempt: attempt[:2])
        return self._with_placed_bases(points)

    def _to_scaled_units(self, points: Array) -> Array:
        return np.linalg.solve(self._to_user_units, points)

    def _totals(self, weights: Array) -> Array:
        lines = self._lines.copy()
        lines["weight"] = weights
        return self._loss.totals(lines, self._values)

    def _errors(self, weights: Array) -> int:
        return int(np.count_nonzero(self._totals(weights).argmax(axis=0) != self._targets))

    def _steps(self) -> Array:
        """Return the power of ten that each line's points are a multiple of."""
        return np.where(self._is_slope, 10.0 ** np.floor(np.log10(_MAX_SLOPE_ERROR / self._spreads)), 1)

    def _rounded(self, points_per_logit: float) -> Array:
        """Round the slopes, then the tests, and leave the bases, which have made up for both, as they are."""
        free = FreeWeights(points_per_logit * self._lines["weight"], self._covariance)
        steps = self._steps()
        points = np.zeros(len(self._lines))
        order = np.lexsort((self._covariance.diagonal(), ~self._is_slope))
        for position in order[~self._is_base[order]].tolist():
            in_user_units = self._to_user_units[position]
            exact = in_user_units @ free.weights
            points[position] = rounded(steps[position] * round(exact / steps[position]), _EXACT_DIGITS)
            free.fix(in_user_units, points[position])
        points[self._is_base] = self._to_user_units[self._is_base] @ free.weights
        return points

    def _with_placed_bases(self, points: Array) -> Array:
        """Give the bases few digits, such that no row is decided by the rounding errors of floats."""
        points = points.copy()
        bases = np.flatnonzero(self._is_base)
        if len(bases) == 1:
            points[bases] = -self._best_threshold(points, -points[bases[0]])
        else:
            # Only differences count, so the lowest base can be 0.
            points[bases] = self._short_bases(points, points[bases] - points[bases].min())

        grid = self._grid_of_totals(points)
        if grid is not None:
            # Each class gets its own fraction of a step, the first the largest, since it wins a tie.
            fractions = np.arange(len(bases))[::-1] / 10 ** len(str(len(bases) - 1)) if len(bases) > 1 else -0.5
            whole_steps = np.ceil(points[bases] / grid - 1e-6)
            points[bases] = [rounded(base, _EXACT_DIGITS) for base in grid * (whole_steps + fractions)]
        return points

    def _best_threshold(self, points: Array, threshold: float) -> float:
        """Return the shortest number above which the second of two classes best wins."""
        weights = self._to_scaled_units(points)
        sums = weights @ self._values + threshold
        if not self._is_slope.any():
            sums = np.rint(sums)
        gains = np.where(self._targets == 1, 1.0, -1.0)
        slack = tuning.ROUNDING_LOSS / 2 * self._errors(weights)
        cut = better_cut(sums, gains, threshold, slack)
        return rounded(cut, _EXACT_DIGITS)

    def _short_bases(self, points: Array, bases: Array) -> Array:
        """Return the bases of several classes with the fewest decimals that lose few rows."""
        allowed = (1 + tuning.ROUNDING_LOSS) * self._errors(self._to_scaled_units(points))
        trial = points.copy()
        for decimals in range(3):
            trial[self._is_base] = np.round(bases, decimals)
            if self._errors(self._to_scaled_units(trial)) <= allowed:
                break
        return trial[self._is_base]

    def _grid_of_totals(self, points: Array) -> float | None:
        """Return the decimal step of the real rows' totals, if it is coarse enough for ties that floats would break."""
        real = self._material.real
        decimals = 0.0
        for slope in np.flatnonzero(self._is_slope & (points != 0)).tolist():
            numbers = real.numbers_at(slice(_GRID_ROWS), self._lines["feature"][[slope]])
            decimals = max(decimals, _decimals(points[[slope]]) + _decimals(numbers))
            if decimals > _MAX_TIE_DECIMALS:
                return None
        # Whole numbers add up exactly.
        return 10.0**-decimals if decimals else None


def _decimals(numbers: Array) -> float:
    """Return the decimals that numbers need, such as -3 for whole thousands, or infinity if they need very many."""
    for decimals in range(-_MAX_PLACES, _MAX_PLACES + 1):
        if (np.abs(np.round(numbers, decimals) - numbers) <= _FLOAT32_ERROR * np.abs(numbers)).all():
            return decimals
    return math.inf
