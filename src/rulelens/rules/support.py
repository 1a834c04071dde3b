"""What the network answered on the training rows that each rule decides."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.gaps import Gaps
from rulelens._core.matrix import Array
from rulelens._core.weights import effective_count
from rulelens.rules.grid import Grid
from rulelens.schema.tables import MAX_ROWS

# With more rules than this for each row, only the rules that were reached get a counter.
_MAX_COUNTERS_PER_ROW = 4


class Weighting(NamedTuple):
    """How many rows had weights, and how many rows of equal weight would give figures that are as precise."""

    row_count: int
    effective_count: float


@dataclass(frozen=True, eq=False)
class Support:
    """The training rows of each rule, counted by the network's class.

    Attributes
    ----------
    positions : ndarray of shape (reached rules,)
        The positions of the rules that any row reached, ascending.
    counts : ndarray of shape (reached rules, classes)
        How many of each rule's rows the network gave each class. Where rows have weights, these are added up in
        place of the rows, so that the counts are floats. Rules that give a number have one column.
    weighting : Weighting or None
        None unless the rows had weights.
    gaps : ndarray of shape (reached rules,) or None
        If the rules give a number, each one's mean absolute gap from the network.
    overall : Gaps or None
        If they do, their R² and gaps on all the rows.
    grid : Grid or None
        If they do, the rows counted by their number and by the network's.
    """

    positions: Array
    counts: Array
    weighting: Weighting | None = None
    gaps: Array | None = None
    overall: Gaps | None = None
    grid: Grid | None = None

    @classmethod
    def count(cls, positions: Array, labels: Array, class_count: int, weights: Array | None = None) -> Support:
        """Count rows, given the position of each row's rule and the network's class index for it."""
        if positions.dtype == object or positions.max() > _MAX_COUNTERS_PER_ROW * len(positions):
            counted_positions, counter_of_row = np.unique(positions, return_inverse=True)
        else:
            counted_positions = np.arange(positions.max() + 1)
            counter_of_row = positions
        cells = counter_of_row * class_count + labels
        counts = np.bincount(cells, weights, minlength=len(counted_positions) * class_count).reshape(-1, class_count)
        is_reached = counts.any(axis=1)
        weighting = None if weights is None else Weighting(len(weights), effective_count(weights))
        return cls(counted_positions[is_reached], counts[is_reached], weighting)

    @classmethod
    def of_numbers(
        cls, positions: Array, rule_numbers: Array, network_numbers: Array, weights: Array | None = None
    ) -> Support:
        """Count the rows of rules that give a number, given the position of each row's rule and both numbers."""
        gaps = np.abs(rule_numbers - network_numbers)
        support = cls.count(positions, np.zeros(len(positions), np.intp), 1, weights)
        weighted_gaps = gaps if weights is None else gaps * weights
        gap_sums = np.bincount(np.searchsorted(support.positions, positions), weighted_gaps)
        return replace(
            support,
            gaps=gap_sums / support.counts[:, 0],
            overall=Gaps.between(rule_numbers, network_numbers, weights),
            grid=Grid.of(rule_numbers, network_numbers, weights),
        )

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
        """The number of training rows, whatever their weights."""
        return int(self.total) if self.weighting is None else self.weighting.row_count

    @property
    def effective_count(self) -> float:
        """The number of rows to use for a confidence interval. It is lower than `row_count` if weights differ."""
        return self.row_count if self.weighting is None else self.weighting.effective_count

    @property
    def labels(self) -> Array:
        """The class indices that the network gave to any training row, ascending."""
        return np.flatnonzero(self.counts.any(axis=0))

    def share_of_rows(self, rows: Any) -> Any:
        """Return a sum of `counts`, or an array of such, as a share of all of them; NaN if they are unknown."""
        return rows / (self.total or np.nan)

    @cached_property
    def total(self) -> float:
        """The sum of all `counts`."""
        return self.counts.sum().item()

    def of(self, positions: Array) -> Array:
        """Return the counts by class of the rules at these positions. A rule that no row reached has zeros."""
        if not self.is_known:
            return np.zeros((len(positions), self.counts.shape[1]), np.int64)
        nearest, is_reached = self._look_up(positions)
        return np.where(is_reached[:, None], self.counts[nearest], 0)

    def mean_gaps(self, positions: Array) -> Array:
        """Return the mean absolute gap from the network of the rules at these positions; NaN for one without rows."""
        if self.gaps is None:
            return np.full(len(positions), np.nan)
        nearest, is_reached = self._look_up(positions)
        return np.where(is_reached, self.gaps[nearest], np.nan)

    def _look_up(self, positions: Array) -> tuple[Array, Array]:
        """Return for each position an index into `positions`, and whether the position is really there."""
        nearest = np.minimum(np.searchsorted(self.positions, positions), len(self.positions) - 1)
        return nearest, self.positions[nearest] == positions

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
        counts[np.arange(len(counts)), labels] = counts.max(axis=1, initial=0) + self._weight_of_one_row
        return counts / counts.sum(axis=1, keepdims=True)

    @property
    def _weight_of_one_row(self) -> float:
        """One where the counts could be those of repeated rows. Otherwise the mean weight."""
        are_whole = self.weighting is None or (self.total <= MAX_ROWS and (self.counts % 1 == 0).all())
        return 1 if are_whole else self.total / self.row_count
