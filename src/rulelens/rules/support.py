"""What the network said on the training rows that each rule decides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens._core.matrix import Array


@dataclass(frozen=True, eq=False)
class Support:
    """The ascending positions of the rules that any row reached, and for each its rows by the network's class."""

    positions: Array
    counts: Array

    @classmethod
    def count(cls, positions: Array, labels: Array, class_count: int) -> Support:
        """Tally rows, given each one's rule and class."""
        if positions.dtype == object or positions.max() > 4 * len(positions):
            reached, positions = np.unique(positions, return_inverse=True)
        else:
            reached = np.arange(positions.max() + 1)
        counts = np.bincount(positions * class_count + labels, minlength=len(reached) * class_count)
        counts = counts.reshape(-1, class_count)
        return cls(reached[counts.any(axis=1)], counts[counts.any(axis=1)])

    @classmethod
    def unknown(cls, class_count: int) -> Support:
        """Return the support of rules that were never counted, as those of an edited file."""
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
        """The ascending class indices that the network gave to any training row."""
        return np.flatnonzero(self.counts.any(axis=0))

    def share_of_rows(self, rows: Any) -> Any:
        """Return numbers of rows as shares of all training rows, which are NaN if those are unknown."""
        return rows / (self.row_count or np.nan)

    def of(self, positions: Array) -> Array:
        """Return the counts of these rules, which are zero for a rule that no row reached."""
        if not self.is_known:
            return np.zeros((len(positions), self.counts.shape[1]), np.int64)
        found = np.minimum(np.searchsorted(self.positions, positions), len(self.positions) - 1)
        return self.counts[found] * (self.positions[found] == positions)[:, None]

    def shares(self, positions: Array, labels: Array) -> tuple[Array, Array]:
        """Return these rules' coverage, and their confidence in the given labels (NaN without rows)."""
        counts = self.of(positions)
        rows = counts.sum(axis=1)
        return self.share_of_rows(rows), counts[np.arange(len(rows)), labels] / np.where(rows, rows, np.nan)

    def probabilities(self, positions: Array, labels: Array) -> Array:
        """Return class shares, with the rule's own class raised to one row more than any, so that it always wins."""
        counts = self.of(positions)
        counts[np.arange(len(counts)), labels] = counts.max(axis=1, initial=0) + 1
        return counts / counts.sum(axis=1, keepdims=True)
