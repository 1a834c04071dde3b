"""The search for points that add up to a number. It is the search for a score, with another loss and two more moves.

A smooth output needs bends: a test with a slope under it. Neither line gains much without the other, so the two are
proposed together. A test with lines under it is never exchanged, so its threshold is moved by a step of its own.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rulelens._core.bitsets import ALL, WORD_BITS, unpack
from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.material import Material
from rulelens.extractors.distill.numbers.points_finishing import PointsFinisher
from rulelens.extractors.distill.numbers.squared_error import NUMBER_LABEL, NumberScale, SquaredError
from rulelens.extractors.distill.score import lines as score_lines
from rulelens.extractors.distill.score.fitting import ScoreFitter
from rulelens.extractors.distill.score.lines import LINE, SlopeInputs
from rulelens.extractors.distill.score.loss import Fit
from rulelens.extractors.distill.score.proposals import best_lines
from rulelens.extractors.distill.score.search import ScoreFinder


class PointsFinder(ScoreFinder):
    """The `FormSearch` for points that add up to a number. The parameters are `ScoreFinder`'s."""

    _finisher = PointsFinisher
    _search_rows = tuning.NUMBER_SEARCH_ROWS
    _refit_rows = tuning.NUMBER_REFIT_ROWS
    _allows_interactions = True

    def _fitter_on(self, material: Material, slopes: SlopeInputs, row_count: int, floor: float) -> PointsFitter:
        loss = SquaredError(material.queries.labels[:row_count], NumberScale.of(material.source.problem))
        fitter = PointsFitter if self._allows_interactions else AdditiveFitter
        return fitter(material.table, slopes, loss, self._stepwise, self._rng)

    def _grow(self, fitter: ScoreFitter, deadline: Deadline) -> Fit:
        """Go on while lines are gained. A column offers one test in each exchange, but may have many categories."""
        fit = super()._grow(fitter, deadline)
        while fit.length < self._max_length and not deadline.passed:
            trial = fitter.exchange(fit, self._max_length, may_nest=False)
            if trial.length <= fit.length:
                break
            fit = trial
        return fit

    def _cycle_count(self, fitter: ScoreFitter, length: int, work: float) -> int:
        """Return how many cycles the work pays for. Each has a fixed cost too, so few rows do not make it free."""
        values_per_row = (length + tuning.USUAL_LENGTH) * (1 + len(self._slopes.scales) / tuning.CYCLE_FEATURES)
        return round(work / ((len(fitter.loss.targets) + tuning.CYCLE_ROWS) * values_per_row))


class AdditiveFinder(PointsFinder):
    """The same search without interactions: the only line that may stand under a test is a slope of its own column."""

    _allows_interactions = False


class PointsFitter(ScoreFitter):
    """The steps of that search. The parameters are `ScoreFitter`'s."""

    def shaken(self, fit: Fit) -> Fit:
        """Also add a few tests with a slope under each."""
        fit = super().shaken(fit)
        pairs = self._tests_with_slopes(fit)
        if not len(pairs):
            return fit
        return self.settled(self.fit(score_lines.without_twins(np.concatenate([fit.lines, pairs]))))

    def settled(self, fit: Fit) -> Fit:
        """Move the thresholds of the tests that have lines under them, as long as that helps."""
        for _ in range(tuning.SETTLING_ROUNDS):
            lines = self._with_headings_moved(fit)
            if np.array_equal(lines["mask"], fit.lines["mask"]):
                break
            trial = self.fit(score_lines.without_twins(lines))
            if trial.loss >= fit.loss:
                break
            fit = trial
        return fit

    def _tests_with_slopes(self, fit: Fit) -> Array:
        """Return lines to append to a fit's: tests on which some slope seems to depend, each with that slope."""
        gaps, is_open = (part[NUMBER_LABEL] for part in self.loss.row_derivatives(fit))
        everything = np.full(len(gaps) // WORD_BITS, ALL)
        # On wide data, the features that the points use already are by far the most likely to matter.
        used = np.intersect1d(self._slopes.features, fit.lines["feature"])
        features = self._rng.permutation(used)[: tuning.SLOPES_FOR_BENDS]
        tests = np.zeros((len(features), len(self._table.common)), LINE)
        promise = np.zeros(tests.shape)
        for index, feature in enumerate(features):
            inputs = self._slopes.values[feature, : len(gaps)]
            lines, gains = best_lines(self._table, self._slopes, everything, gaps * inputs, is_open * inputs**2)
            tests[index] = lines[:, 0]
            promise[index] = gains[:, 0]
        promise *= self._may_head(features)

        count = int(self._rng.integers(1, tuning.MAX_NEW_BENDS + 1))
        chosen = self._drawn(promise, count)
        headings = tests.take(chosen)
        headings["label"] = NUMBER_LABEL
        is_turned = ~self._table.is_category[headings["feature"]] & (self._rng.random(len(chosen)) < 0.5)
        is_turned |= score_lines.says_not_in(self._table, headings)
        headings["mask"][is_turned] = score_lines.opposite_masks(self._table, headings[is_turned])
        slopes = np.zeros(len(chosen), LINE)
        slopes["label"] = NUMBER_LABEL
        slopes["length"] = 1
        slopes["feature"] = features[chosen // tests.shape[1]]
        slopes["parent"] = len(fit.lines) + np.arange(len(chosen))
        return np.concatenate([headings, slopes])

    def _may_head(self, slope_features: Array) -> Array:
        """Return for each of some slopes a mask of the features whose tests it may stand under."""
        return np.tile(self._table.directions == 0, (len(slope_features), 1))

    def _with_headings_moved(self, fit: Fit) -> Array:
        """Return the lines with each heading's threshold where it does best, while all weights stay as they are."""
        lines = fit.lines.copy()
        totals = fit.totals.copy()
        is_heading = score_lines.is_test(lines) & score_lines.has_children(lines)
        for position in np.flatnonzero(is_heading & ~self._table.is_category[lines["feature"]]).tolist():
            points = self._points_if_met(lines, position)
            is_met = self._values(lines[[0, position]], self._all_rows)[1]
            totals[NUMBER_LABEL] -= points * is_met
            gains = self.loss.row_losses(totals, self._all_rows)
            totals[NUMBER_LABEL] += points
            gains -= self.loss.row_losses(totals, self._all_rows)
            lines["mask"][position] = self._best_mask(lines[position], gains)
            is_met = self._values(lines[[0, position]], self._all_rows)[1]
            totals[NUMBER_LABEL] -= points * (1 - is_met)
        return lines

    def _points_if_met(self, lines: Array, position: int) -> Array:
        """Return what a heading and the lines under it would add on each row, if the row met the heading."""
        group = lines[[position, *np.flatnonzero(lines["parent"] == position)]]
        group["parent"] = 0
        group[0] = lines[0]
        group["weight"][0] = lines["weight"][position]
        return group["weight"].astype(np.float32) @ self._values(group, self._all_rows)

    def _best_mask(self, line: Array, gains: Array) -> int:
        """Return the same side of the threshold whose rows gain most. Missing values stay where they are."""
        feature = int(line["feature"])
        mask = int(line["mask"])
        range_count = int(np.diff(self._table.starts)[feature] - self._table.has_missing[feature])
        ranges = (1 << range_count) - 1
        if mask & ranges in (0, ranges):
            return mask
        gains_below = np.cumsum(np.bincount(self._bins_of(feature), gains, range_count)[: range_count - 1])
        is_low_side = bool(mask & 1)
        below = (2 << int(gains_below.argmax() if is_low_side else gains_below.argmin())) - 1
        return (mask & ~ranges) | (below if is_low_side else ranges ^ below)

    def _bins_of(self, feature: int) -> Array:
        """Return each row's bin of a feature, counted from its first."""
        if feature not in self._known_bins:
            later_bins = self._table.from_bin[self._table.starts[feature] + 1 : self._table.starts[feature + 1]]
            self._known_bins[feature] = unpack(later_bins, len(self._all_rows)).sum(axis=0)
        return self._known_bins[feature]

    @cached_property
    def _known_bins(self) -> dict[int, Array]:
        return {}


class AdditiveFitter(PointsFitter):
    """The steps of the search without interactions."""

    def exchange(self, fit: Fit, max_length: int, may_nest: bool = True) -> Fit:
        """Propose no lines under tests, so that only bends are nested."""
        return super().exchange(fit, max_length, may_nest=False)

    def _may_head(self, slope_features: Array) -> Array:
        is_own = slope_features[:, np.newaxis] == np.arange(len(self._table.directions))
        return is_own & super()._may_head(slope_features)
