"""The loss of a score that chooses a class.

The totals are the logits of a softmax model of the network's class. The loss of a row is ``-log(p + floor)``, where
``p`` is the chance of its class. The floor bounds the loss of a row that no short score gets right, so that such rows
do not pull the boundary away from the rest, and the loss comes closer to a count of errors.
"""

from __future__ import annotations

import numpy as np

from rulelens._core.kernels import kernel, simd_kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.score.loss import Fit, Loss, gram, with_ridge

_LEAST_LOGIT = -30  # Relative to a row's highest. Smaller chances would be denormal in float32, which is very slow.
_LEAST_CURVATURE = 1e-3  # A row adds to the Hessian of two classes' lines only if it curves the loss by more than this.


class Likelihood(Loss):
    """The loss on some rows.

    Parameters
    ----------
    labels : ndarray
        The class index of each row.
    classes : ndarray
        The ascending class indices that can win.
    floor : float
        See the module.
    """

    def __init__(self, labels: Array, classes: Array, floor: float) -> None:
        self.classes = classes
        # A query can have a class that no real row has. It is rare, and simply counts as a neighbouring class.
        self.targets = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
        self.floor = np.float32(floor)
        self._one_hot = (np.arange(len(classes))[:, None] == self.targets).astype(np.float32)
        self._own_places = self.targets * len(labels) + np.arange(len(labels))

    def fit_of(self, lines: Array, values: Array) -> Fit:
        """Measure lines with the weights that they have."""
        totals = self.totals(lines, values)
        chances = _softmax(totals)
        own_chances = chances.take(self._own_places)
        loss = -float(np.log((own_chances + self.floor) / (1 + self.floor)).sum())
        loss += tuning.RIDGE / 2 * float(lines["weight"] @ lines["weight"])
        return Fit(lines, loss, totals, chances, own_chances)

    def row_losses(self, totals: Array, rows: Array) -> Array:
        """Return the loss of each of some rows, if they had these totals."""
        return -np.log(_softmax(totals)[self.targets[rows], np.arange(len(rows))] + self.floor)

    def open_rows(self, fit: Fit) -> Array:
        """Return the rows that are neither surely right nor hopeless. The others add next to nothing to derivatives."""
        return np.flatnonzero((fit.own_chances < 1 - tuning.SETTLED) & (fit.own_chances > tuning.SETTLED * self.floor))

    def row_derivatives(self, fit: Fit) -> tuple[Array, Array]:
        """Return for each class and row how fast the loss falls as the total rises, and the curvature there."""
        trust = self._trust(fit)
        return (self._one_hot - fit.chances) * trust, fit.chances * (1 - fit.chances) * trust

    def descent(self, lines: Array, values: Array, fit: Fit, rows: Array | slice) -> Array:
        """Return the negative gradient by the weights of some lines, at a fit."""
        residuals = (self._one_hot - fit.chances) * self._trust(fit)
        if not isinstance(rows, slice):
            residuals = residuals.take(rows, axis=1)
        return _by_own_class(values, self.owners(lines), residuals) - tuning.RIDGE * lines["weight"]

    def hessian(self, lines: Array, values: Array, fit: Fit, rows: Array) -> Array:
        """Return the Gauss-Newton Hessian, with the same arguments as `descent`."""
        trust = self._trust(fit)[rows]
        chances = fit.chances.take(rows, axis=1)
        if len(self.classes) == 2:
            return with_ridge(gram(values * np.sqrt(chances[0] * chances[1] * trust)))
        owners = self.owners(lines)
        by_class = np.argsort(owners, kind="stable")
        class_starts = np.searchsorted(owners[by_class], np.arange(len(self.classes) + 1))
        return with_ridge(_softmax_hessian(values, by_class, class_starts, chances, trust))

    def _trust(self, fit: Fit) -> Array:
        """Return the factor by which the floor shrinks each row's derivatives."""
        return fit.own_chances / (fit.own_chances + self.floor)


def _softmax(totals: Array) -> Array:
    chances = np.exp(np.maximum(totals - totals.max(axis=0), _LEAST_LOGIT))
    chances /= chances.sum(axis=0)
    return chances


@simd_kernel
def _by_own_class(values: Array, owners: Array, by_class: Array) -> Array:
    """Return for each line the sum of its values times those of its own class in ``by_class``."""
    sums = np.empty(len(values))
    for line in range(len(values)):
        factors = by_class[owners[line]]
        own = values[line]
        total = np.float32(0)
        for row in range(len(own)):
            total += own[row] * factors[row]
        sums[line] = total
    return sums


@kernel
def _softmax_hessian(values: Array, by_class: Array, class_starts: Array, chances: Array, trust: Array) -> Array:
    """Return the Hessian of lines, of which class ``c`` has ``by_class[class_starts[c]:class_starts[c + 1]]``.

    On one row, only a few classes have a chance worth counting. So each pair of classes gets its block of the Hessian
    from the few rows that they share. A row that one class leaves out of its own block is left out of its pairs too,
    which keeps the Hessian positive semi-definite.
    """
    hessian = np.zeros((len(values), len(values)))
    all_rows = np.arange(len(trust))
    for first in range(len(chances)):
        first_lines = by_class[class_starts[first] : class_starts[first + 1]]
        own_rows, _ = _curving_rows(chances, trust, first, first, all_rows)
        for second in range(first + 1):
            second_lines = by_class[class_starts[second] : class_starts[second + 1]]
            rows, curvatures = _curving_rows(chances, trust, first, second, own_rows)
            _fill_block(hessian, values, first_lines, second_lines, rows, curvatures)
    return hessian


@kernel
def _curving_rows(chances: Array, trust: Array, first: int, second: int, among: Array) -> tuple[Array, Array]:
    """Return the rows whose loss has a notable second derivative by two classes' totals, and those derivatives."""
    rows = np.empty_like(among)
    curvatures = np.empty(len(among), np.float32)
    count = 0
    for row in among:
        curvature = chances[first, row] * ((first == second) - chances[second, row]) * trust[row]
        # Every row is written, and most are then overwritten, which avoids a branch.
        rows[count] = row
        curvatures[count] = curvature
        count += abs(curvature) > _LEAST_CURVATURE
    return rows[:count], curvatures[:count]


@simd_kernel
def _fill_block(
    hessian: Array, values: Array, first_lines: Array, second_lines: Array, rows: Array, curvatures: Array
) -> None:
    second_values = np.empty((len(second_lines), len(rows)), np.float32)
    for place, line in enumerate(second_lines):
        for index in range(len(rows)):
            second_values[place, index] = values[line, np.uint64(rows[index])]
    weighted = np.empty(len(rows), np.float32)
    for line in first_lines:
        for index in range(len(rows)):
            weighted[index] = values[line, np.uint64(rows[index])] * curvatures[index]
        for place, other in enumerate(second_lines):
            total = np.float32(0)
            for index in range(len(rows)):
                total += weighted[index] * second_values[place, index]
            hessian[line, other] = total
            hessian[other, line] = total
