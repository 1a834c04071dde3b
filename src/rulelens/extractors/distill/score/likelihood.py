"""The loss of a score that chooses a class.

The totals are the logits of a softmax model of the network's class. The loss of a row is ``-log(p + floor)``, where
``p`` is the chance of its class. The floor bounds the loss of a row that no short score gets right, so that such rows
do not pull the boundary away from the rest, and the loss comes closer to a count of errors.
"""

from __future__ import annotations

import numpy as np

from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.score.loss import Fit, Loss, gram, with_ridge

_LEAST_LOGIT = -30  # Relative to a row's highest. Smaller chances would be denormal in float32, which is very slow.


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
        residuals = (self._one_hot[:, rows] - fit.chances[:, rows]) * self._trust(fit)[rows]
        by_class = values @ residuals.T
        return by_class[np.arange(len(lines)), self.owners(lines)] - tuning.RIDGE * lines["weight"]

    def hessian(self, lines: Array, values: Array, fit: Fit, rows: Array) -> Array:
        """Return the Gauss-Newton Hessian, with the same arguments as `descent`."""
        owners = self.owners(lines)
        trust = self._trust(fit)[rows]
        chances = fit.chances.take(rows, axis=1)
        if len(self.classes) == 2:
            hessian = gram(values * np.sqrt(chances[0] * chances[1] * trust))
        else:
            weighted = (chances * np.sqrt(trust))[owners]
            weighted *= values
            hessian = -gram(weighted)
            for owner in np.unique(owners):
                own = np.flatnonzero(owners == owner)
                hessian[own[:, None], own] += gram(values[own] * np.sqrt(chances[owner] * trust))
        return with_ridge(hessian)

    def _trust(self, fit: Fit) -> Array:
        """Return the factor by which the floor shrinks each row's derivatives."""
        return fit.own_chances / (fit.own_chances + self.floor)


def _softmax(totals: Array) -> Array:
    chances = np.exp(np.maximum(totals - totals.max(axis=0), _LEAST_LOGIT))
    chances /= chances.sum(axis=0)
    return chances
