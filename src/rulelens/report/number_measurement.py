"""How well rules that give a number follow the model and the true target."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelens._core.gaps import Gaps
from rulelens.evaluation.closeness import Closeness
from rulelens.exports.wording import measured_text, r_squared_text
from rulelens.report.measured_rows import MeasuredRows, folds_text
from rulelens.report.shares import Share, half_width_over_folds
from rulelens.rules.grid import Grid


class Tile(NamedTuple):
    """A headline figure as it is shown, with its interval if it has one, and words for its rows."""

    name: str
    text: str
    interval: str
    measured_on: str


class NumberMeasurement(MeasuredRows):
    """The rules' numbers against the model's. Over several folds, each figure is the mean of theirs."""

    @cached_property
    def gaps(self) -> Gaps:
        """The rules against the model. The rows must be known."""
        if self.kind == "training":
            assert self.rules.support.overall is not None
            return self.rules.support.overall
        return _mean_gaps([fold.gaps for fold in self._folds])

    @cached_property
    def fidelity(self) -> Share:
        """R² against the model. It has no interval on the training rows."""
        if self.kind == "training":
            return Share(self.gaps.r_squared, math.nan, math.nan)
        if not self.is_cross_validated:
            return Share(self.gaps.r_squared, *self.evaluations[0].fidelity_interval)
        # The folds may agree by chance, so the interval is at least what all their rows together would give.
        low, high = self._pooled.fidelity_interval
        return _over_folds([fold.fidelity for fold in self.evaluations], least_half_width=(high - low) / 2)

    @cached_property
    def errors(self) -> tuple[Gaps, Gaps] | None:
        """The rules and the model against the true target, if that is known."""
        of_rules = [fold.errors for fold in self._folds if fold.errors is not None]
        of_model = [fold.network_errors for fold in self._folds if fold.network_errors is not None]
        return (_mean_gaps(of_rules), _mean_gaps(of_model)) if of_rules else None

    @property
    def grid(self) -> Grid:
        """The rows, of all folds together, counted by both numbers. They must be known."""
        if self.kind == "training":
            assert self.rules.support.grid is not None
            return self.rules.support.grid
        return Grid.of(self._pooled.rule_numbers, self._pooled.network_numbers, self._pooled.weights)

    @property
    def share_beyond_bounds(self) -> float:
        """The share of an evaluation's rows on which the model's number is one that the rules cannot give."""
        bounds = self.rules.graph.bounds
        if self.kind != "evaluation" or bounds is None:
            return 0.0
        numbers = self._pooled.network_numbers
        return float(np.average(bounds.clip(numbers) != numbers, weights=self._pooled.weights))

    def headline(self, estimates: Mapping[str, Sequence[float]]) -> list[Tile]:
        """Return the tiles. The ``estimates`` are further ones by name, with an R² for every fold."""
        tiles = [_r_squared_tile(name, _over_folds(folds), folds_text(len(folds))) for name, folds in estimates.items()]
        if not self.is_known:
            return tiles
        return [
            *tiles,
            _r_squared_tile("Fidelity (R²)", self.fidelity, self.measured_on),
            Tile("Mean gap", measured_text(self.gaps.mean), "", self.measured_on),
            Tile("95th-percentile gap", measured_text(self.gaps.p95), "", self.measured_on),
        ]

    @property
    def _folds(self) -> list[Closeness]:
        return [each.closeness for each in self.evaluations if each.closeness is not None]

    @cached_property
    def _pooled(self) -> Closeness:
        return Closeness.pooled(self._folds)


def interval_text(r_squared: Share) -> str:
    """Write the ends of an interval of R², or nothing if there is none."""
    if not math.isfinite(r_squared.low):
        return ""
    return f"{r_squared_text(r_squared.low)} to {r_squared_text(r_squared.high)}"


def _mean_gaps(figures: Sequence[Gaps]) -> Gaps:
    return Gaps(*np.mean(figures, axis=0).tolist())


def _over_folds(r_squareds: Sequence[float], least_half_width: float = 0.0) -> Share:
    mean = float(np.mean(r_squareds))
    if len(r_squareds) < 2:
        return Share(mean, math.nan, math.nan)
    half_width = max(half_width_over_folds(r_squareds), least_half_width)
    return Share(mean, mean - half_width, min(mean + half_width, 1.0))


def _r_squared_tile(name: str, r_squared: Share, measured_on: str) -> Tile:
    return Tile(name, r_squared_text(r_squared.value), interval_text(r_squared), measured_on)
