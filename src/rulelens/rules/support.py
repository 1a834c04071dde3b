"""What the network answered on the training rows that each rule decides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens._core.matrix import Array

# With more rules than this for each row, only the rules that were reached get a counter.
_MAX_COUNTERS_PER_ROW = 4


@dataclass(frozen=True, eq=False)
class Support:
    """The training rows of each rule, counted by the network's class.

    Attributes
    ----------
    positions : ndarray of shape (reached rules,)
        The positions of the rules that any row reached, ascending.
    counts : ndarray of shape (reached rules, classes)
        How many of each rule's rows the network gave each class.
    """

    positions: Array
    counts: Array

    @classmethod
    def count(cls, positions: Array, labels: Array, class_count: int) -> Support:
        """Count rows, given the position of each row's rule and the network's class index for it."""
        if positions.dtype == object or positions.max() > _MAX_COUNTERS_PER_ROW * len(positions):
            counted_positions, counter_of_row = np.unique(positions, return_inverse=True)
        else:
            counted_positions = np.arange(positions.max() + 1)
            counter_of_row = positions
        cells = counter_of_row * class_count + labels
        counts = np.bincount(cells, minlength=len(counted_positions) * class_count).reshape(-1, class_count)
        is_reached = counts.any(axis=1)
        return cls(counted_positions[is_reached], counts[is_reached])

    @classmethod
    def unknown(cls, class_count: int) -> Support:
        """Return the support of rules that were never counted, such as those of an edited file."""
        return cls(np.empty(0, np.int64), np.empty((0, class_count), np.int64))

    @property
    def is_known(self) -> bool:
        """Whether the rules were counted on any rows."""
        return len(self.positions) > 0

    @property
    def row_count(self) -> int:
        """The number of training rows."""
        return int(self.counts.sum())

    @property
    def labels(self) -> Array:
        """The class indices that the network gave to any training row, ascending."""
        return np.flatnonzero(self.counts.any(axis=0))

    def share_of_rows(self, rows: Any) -> Any:
        """Return a number of rows, or an array of them, as a share of all training rows; NaN if those are unknown."""
        return rows / (self.row_count or np.nan)

    def of(self, positions: Array) -> Array:
        """Return the counts by class of the rules at these positions. A rule that no row reached has zeros."""
        if not self.is_known:
            return np.zeros((len(positions), self.counts.shape[1]), np.int64)
        nearest = np.minimum(np.searchsorted(self.positions, positions), len(self.positions) - 1)
        is_reached = self.positions[nearest] == positions
        return np.where(is_reached[:, None], self.counts[nearest], 0)

    def shares(self, positions: Array, labels: Array) -> tuple[Array, Array]:
        """Return two shares for the rules at these positions, whose class indices are ``labels``.

        Returns
        -------
        coverage : ndarray
            The share of all training rows that each rule decides.
        confidence : ndarray
            The share of those on which the network gives the rule's class; NaN for a rule without rows.
        """
        counts = self.of(positions)
        rows = counts.sum(axis=1)
        agreeing_rows = counts[np.arange(len(counts)), labels]
        return self.share_of_rows(rows), agreeing_rows / np.where(rows > 0, rows, np.nan)

    def probabilities(self, positions: Array, labels: Array) -> Array:
        """Return the class shares of the rules at these positions, whose class indices are ``labels``.

        A rule's own class counts as one row more than its commonest class, so that it always has the highest share.
        """
        counts = self.of(positions)
        counts[np.arange(len(counts)), labels] = counts.max(axis=1, initial=0) + 1
        return counts / counts.sum(axis=1, keepdims=True)
