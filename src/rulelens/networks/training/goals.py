"""What a network learns to give: classes or a number. The rest of training is the same for both."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError
from rulelens.networks.base import Network
from rulelens.networks.mlp import Layer
from rulelens.networks.training.device import Tensor

# Relative to a row's highest. Smaller chances lead to subnormal numbers in float32, which are slow.
_LEAST_LOGIT = -30


class Goal(ABC):
    """The answers that a network should give for the training rows, and how its outputs are held against them.

    Attributes
    ----------
    targets : each row's answer, as the network learns it
    strata : each row's class, of which one row at least must be learnt from
    guessing_error : the mean of `errors` for the best answer that ignores the row
    """

    targets: Array
    strata: Array
    guessing_error: float
    _slope_per_gap: int

    @abstractmethod
    def gaps(self, outputs: Tensor, targets: Tensor, xp: Any) -> Tensor:
        """Return for each row and output how far the answer is above the right one. ``xp`` is NumPy or torch."""

    def slopes(self, outputs: Tensor, targets: Tensor, xp: Any) -> Tensor:
        """Return the gradient of each row's loss by its outputs."""
        return self._slope_per_gap * self.gaps(outputs, targets, xp)

    def errors(self, outputs: Tensor, targets: Tensor, xp: Any) -> Tensor:
        """Return each row's squared error, which decides when to stop."""
        gaps = self.gaps(outputs, targets, xp)
        return (gaps * gaps).sum(axis=1)

    @abstractmethod
    def merits(self, network: Network, matrix: Matrix, rows: Array) -> Array:
        """Return how well a finished network answers each of some training rows; higher is better."""

    def fold_into(self, layer: Layer) -> Layer:
        """Return the last layer as it must be to answer in the user's terms."""
        return layer


class ClassGoal(Goal):
    """Classes, learnt by cross-entropy.

    The errors are Brier scores. They follow accuracy, where cross-entropy rises as soon as a few errors grow confident.
    """

    _slope_per_gap = 1

    def __init__(self, y: Array, class_count: int, sample_weight: Array | None) -> None:
        self.targets = y.astype(np.int64)
        self.strata = y
        class_sizes = np.bincount(y, sample_weight, minlength=class_count)
        self.guessing_error = 1 - np.square(class_sizes / class_sizes.sum()).sum()

    def gaps(self, outputs: Tensor, targets: Tensor, xp: Any) -> Tensor:
        """Return the chances of the classes, less 1 for each row's own."""
        logits = outputs - xp.amax(outputs, axis=1, keepdims=True)
        chances = xp.exp(logits.clip(min=_LEAST_LOGIT))
        chances /= chances.sum(axis=1, keepdims=True)
        chances[xp.arange(len(targets), device=targets.device), targets] -= 1
        return chances

    def merits(self, network: Network, matrix: Matrix, rows: Array) -> Array:
        """Return whether each row gets its class."""
        return network.labels(matrix[rows]) == self.strata[rows]


class NumberGoal(Goal):
    """A number, learnt by squared error after it is standardised. Its units return in the last layer."""

    guessing_error = 1.0
    _slope_per_gap = 2

    def __init__(self, y: Array, sample_weight: Array | None) -> None:
        spread = np.ptp(y)
        if spread == 0:
            raise InputError(
                "the target is the same in all the rows that a network is to learn from; it needs more rows that differ"
            )
        self._y = y
        self._centre = np.average(y, weights=sample_weight)
        # Dividing by the range first keeps the squares of very large or very small numbers within reach.
        shares = (y - self._centre) / spread
        self._scale = spread * np.sqrt(np.average(np.square(shares), weights=sample_weight))
        self.targets = ((y - self._centre) / self._scale).astype(np.float32)
        self.strata = np.zeros(len(y), np.intp)

    def gaps(self, outputs: Tensor, targets: Tensor, xp: Any) -> Tensor:
        """Return each row's output less its target."""
        return outputs - targets[:, None]

    def merits(self, network: Network, matrix: Matrix, rows: Array) -> Array:
        """Return each row's squared error, negated."""
        gaps = network.numbers(matrix[rows]) - self._y[rows]
        return -np.square(gaps / self._scale)

    def fold_into(self, layer: Layer) -> Layer:
        """Return a last layer that gives the number in its own units."""
        return Layer(layer.weights * self._scale, layer.bias * self._scale + self._centre)
