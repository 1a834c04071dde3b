"""What a network learns to give: classes or a number. The rest of training is the same for both."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import nn

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError
from rulelens.networks.base import Network
from rulelens.networks.mlp import Layer


class Goal(ABC):
    """The answers that a module should give for the training rows, and how its outputs are held against them.

    Attributes
    ----------
    targets : each row's answer, as the module learns it
    strata : each row's class, of which one row at least must be learnt from
    guessing_error : the mean of `errors` for the best answer that ignores the row
    """

    targets: torch.Tensor
    strata: Array
    guessing_error: float

    @abstractmethod
    def loss(self, outputs: torch.Tensor, targets: torch.Tensor, reduction: str) -> torch.Tensor:
        """Return what gradient descent lowers: for each row with the reduction ``"none"``, or else its mean."""

    @abstractmethod
    def errors(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Return each row's squared error, which decides when to stop."""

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

    def __init__(self, y: Array, class_count: int, sample_weight: Array | None) -> None:
        self.targets = torch.tensor(y, dtype=torch.int64)
        self.strata = y
        class_sizes = np.bincount(y, sample_weight, minlength=class_count)
        self.guessing_error = 1 - np.square(class_sizes / class_sizes.sum()).sum()

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor, reduction: str) -> torch.Tensor:
        """Return the cross-entropy."""
        return nn.functional.cross_entropy(outputs, targets, reduction=reduction)

    def errors(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Return each row's Brier score."""
        differences = outputs.softmax(dim=1) - nn.functional.one_hot(targets, outputs.shape[1])
        return differences.square().sum(dim=1)

    def merits(self, network: Network, matrix: Matrix, rows: Array) -> Array:
        """Return whether each row gets its class."""
        return network.labels(matrix[rows]) == self.strata[rows]


class NumberGoal(Goal):
    """A number, learnt by squared error after it is standardised. Its units return in the last layer."""

    guessing_error = 1.0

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
        self.targets = torch.tensor((y - self._centre) / self._scale, dtype=torch.float32)
        self.strata = np.zeros(len(y), np.intp)

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor, reduction: str) -> torch.Tensor:
        """Return the squared error."""
        return nn.functional.mse_loss(outputs[:, 0], targets, reduction=reduction)

    def errors(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Return each row's squared error."""
        return self.loss(outputs, targets, reduction="none")

    def merits(self, network: Network, matrix: Matrix, rows: Array) -> Array:
        """Return each row's squared error, negated."""
        gaps = network.numbers(matrix[rows]) - self._y[rows]
        return -np.square(gaps / self._scale)

    def fold_into(self, layer: Layer) -> Layer:
        """Return a last layer that gives the number in its own units."""
        return Layer(layer.weights * self._scale, layer.bias * self._scale + self._centre)
