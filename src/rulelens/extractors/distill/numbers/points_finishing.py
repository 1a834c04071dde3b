"""From fitted lines to points that add up to a number, in the target's own units."""

from __future__ import annotations

import math

import numpy as np

from rulelens._core.decimals import exactly
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.numbers.rounding import short_amounts
from rulelens.extractors.distill.numbers.squared_error import SquaredError
from rulelens.extractors.distill.score import lines as score_lines
from rulelens.extractors.distill.score.finishing import ScoreFinisher
from rulelens.extractors.distill.score.loss import Fit
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.formula import Formula, reference_of
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.score import ClassScore, Score

_BASE = 0  # The position of the only base line.


class PointsFinisher(ScoreFinisher):
    """Turns lines into a `Score` with one total. The parameters are `ScoreFinisher`'s."""

    _loss: SquaredError
    _threshold_loss = tuning.NUMBER_THRESHOLD_LOSS

    def _refine_thresholds(self) -> None:
        """Also move each threshold off the data's values now, since a bend's points are counted from it."""
        super()._refine_thresholds()
        for position, (test, holds) in self._literals.items():
            self._literals[position] = Literal(self._material.placer.place(test), holds)

    def _rounded_points(self, fit: Fit, values: Array) -> Array:
        """Round the slopes, then the tests, and last the base. Each is rounded as the printout will show it."""
        lines = fit.lines
        slopes = np.flatnonzero(score_lines.is_slope(lines)).tolist()
        to_printed = self._slopes.to_user_units(lines)
        for slope in slopes:
            to_printed[lines["parent"][slope]] += self._origin_of(slope) * to_printed[slope]

        # A bend's test comes first, while all else can still make up for dropping its jump.
        positions = np.arange(len(lines))
        is_bend = np.isin(positions, [lines["parent"][slope] for slope in slopes if self._bend_at(slope) is not None])
        order = np.lexsort((~score_lines.is_slope(lines), ~is_bend, positions == _BASE))
        is_heading = score_lines.is_test(lines) & score_lines.has_children(lines)
        headings = order[is_heading[order]].tolist()
        rows = self._loss.open_rows(fit)
        targets = self._loss.targets[rows]
        amounts = short_amounts(values[:, rows], targets, self._loss.scale, to_printed, order, headings)

        points = list(map(exactly, amounts))
        for slope in slopes:
            points[lines["parent"][slope]] -= points[slope] * exactly(self._origin_of(slope))
        return np.array(points, np.float64)

    def _origin_of(self, slope: int) -> float:
        """Return the value from which the printout counts a slope's units."""
        threshold = self._bend_at(slope)
        if threshold is not None:
            return threshold
        return reference_of(self._material.real.schema[self._lines["feature"][slope]])

    def _bend_at(self, slope: int) -> float | None:
        """Return the threshold of the test above a slope, if that is a test of the slope's own feature."""
        heading = self._literals.get(self._lines["parent"][slope])
        test = None if heading is None else heading.condition
        if isinstance(test, Threshold) and test.feature == self._lines["feature"][slope] and test.value < math.inf:
            return test.value
        return None

    def _graph_with(self, points: Array, importance: Array) -> Graph:
        total = ClassScore(0, float(points[_BASE]), self._lines_under(_BASE, points, importance))
        if not total.lines:
            return self._constant()
        return Graph.from_score(Score((total,))).with_bounds(self._loss.scale.bounds)

    def _constant(self) -> Graph:
        scale = self._loss.scale
        ones = np.ones((1, self._row_count))
        (mean,) = short_amounts(ones, self._loss.targets, scale, np.eye(1), np.arange(1))
        return Graph((Leaf(0, formula=Formula(float(mean))),), "list", bounds=scale.bounds)
