"""From fitted lines to a score that people can read: plain tests, short thresholds, few digits, and a helpful order."""

from __future__ import annotations

import math

import numpy as np

from rulelens._core.bitsets import WORD_BITS, set_sizes, unpack
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import literal_of
from rulelens.extractors.distill.cuts import better_cut
from rulelens.extractors.distill.labelled_columns import LabelledColumns
from rulelens.extractors.distill.material import Material, score_graph
from rulelens.extractors.distill.score import lines as score_lines
from rulelens.extractors.distill.score.lines import NO_PARENT, SlopeInputs, line_values
from rulelens.extractors.distill.score.loss import Fit, Loss
from rulelens.extractors.distill.score.monotone import breaches
from rulelens.extractors.distill.score.rounding import Rounder
from rulelens.rules.conditions import InSet, Literal, Threshold, above
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.score import ClassScore, ScoreLine

_NEWTON_STEPS = 3
_USUAL_SIDE_SHARE = 0.9  # A test is said as "above" or "is" unless more rows than this share would then meet it.
_NEAR_BINS = 2  # A threshold moves by no more than this many bins.


class ScoreFinisher:
    """Turns lines into a `Score`.

    Parameters
    ----------
    material : Material
        The queries that the lines were fitted on, and the real rows.
    slopes : SlopeInputs
        The queries' numeric features.
    loss : Loss
        The loss, on the first queries.
    lines : ndarray
        The fitted lines.
    """

    _threshold_loss = tuning.THRESHOLD_LOSS

    def __init__(self, material: Material, slopes: SlopeInputs, loss: Loss, lines: Array) -> None:
        self._material = material
        self._slopes = slopes
        self._loss = loss
        self._row_count = len(loss.targets)
        self._lines = lines
        self._literals = self._literals_of(lines)

    def graph(self, refine_thresholds: bool = False) -> Graph:
        """Return the finished score, or one answer for all rows if no line is left."""
        self._say_tests_plainly()
        self._drop_lines_without_real_rows()
        if refine_thresholds:
            self._refine_thresholds()
        values = self._values()
        fit = self._loss.newton(self._loss.fit_of(self._lines, values), values, _NEWTON_STEPS)
        if fit.length == 0:
            return self._constant()
        points = self._rounded_points(fit, values)
        # The last fit and the rounding can tip a weight near 0 over.
        points[breaches(self._material.table, self._loss.classes, fit.lines, points)] = 0
        return self._graph_with(points, np.abs(fit.lines["weight"]) * values.std(axis=1))

    def _rounded_points(self, fit: Fit, values: Array) -> Array:
        """Return each line's points, in the user's units."""
        return Rounder(self._material, self._slopes, self._loss, fit, values).points()

    def _graph_with(self, points: Array, importance: Array) -> Graph:
        totals = self._totals(points, importance)
        return score_graph(totals) if any(total.lines for total in totals) else self._constant()

    def _constant(self) -> Graph:
        return Graph((Leaf(int(np.bincount(self._material.table.labels).argmax())),), "list")

    def _literals_of(self, lines: Array) -> dict[int, Literal]:
        """Return the literal of each test, by position."""
        source = self._material.source
        return {
            position: literal_of(source.bins, source.space.schema, int(line["feature"]), int(line["mask"]))
            for position, line in enumerate(lines)
            if line["mask"]
        }

    def _rows_of(self, rows: LabelledColumns) -> Array:
        """Return for each line the set of the rows on which it counts."""
        counted = np.tile(rows.everything, (len(self._lines), 1))
        for position, parent in enumerate(self._lines["parent"]):
            if parent != NO_PARENT:
                counted[position] = counted[parent]
            if position in self._literals:
                counted[position] &= rows.meeting(self._literals[position])
        return counted

    def _values(self) -> Array:
        rows = self._rows_of(self._material.queries)[:, : self._row_count // WORD_BITS].copy()
        return line_values(self._lines, rows, self._slopes.values, np.arange(self._row_count))

    def _say_tests_plainly(self) -> None:
        """Turn childless tests so that they avoid "not" and "at most", and are not met by nearly all rows."""
        real = self._material.real
        turn = np.zeros(len(self._lines), np.bool_)
        is_parent = score_lines.has_children(self._lines)
        for position, (condition, holds) in self._literals.items():
            share = set_sizes(real.meeting(Literal(condition))) / len(real.labels)
            feature = real.schema[self._lines["feature"][position]]
            # With two categories either side is said with "=", and the rarer one tells more.
            is_two_sided = isinstance(condition, InSet) and len(feature.categories) + feature.has_missing == 2
            should_hold = share <= (0.5 if is_two_sided else _USUAL_SIDE_SHARE)
            turn[position] = holds != should_hold and not is_parent[position]
        self._lines = score_lines.turned(self._material.table, self._lines, turn)
        self._literals = self._literals_of(self._lines)

    def _drop_lines_without_real_rows(self) -> None:
        """Drop the tests that hardly part the real rows of their parent, with their children."""
        lines = self._lines.copy()
        sizes = set_sizes(self._rows_of(self._material.real))
        left_out = sizes[lines["parent"]] - sizes
        is_idle = score_lines.is_test(lines) & (np.minimum(sizes, left_out) < self._material.min_line_rows)
        mostly_met = is_idle & (sizes > left_out)
        np.add.at(lines["weight"], lines["parent"][mostly_met], lines["weight"][mostly_met])
        is_idle |= (lines["parent"] != NO_PARENT) & is_idle[lines["parent"]]
        self._lines = score_lines.only(lines, ~is_idle)
        self._literals = self._literals_of(self._lines)

    def _refine_thresholds(self) -> None:
        """Move each threshold, with all points fixed, to the shortest number that does as well as the best near it."""
        queries = self._material.queries
        fit = self._loss.fit_of(self._lines, self._values())
        totals = fit.totals.copy()
        slack = self._threshold_loss * fit.loss / max(fit.length, 1)
        owners = self._loss.owners(self._lines)
        for position, (test, holds) in list(self._literals.items()):
            if not queries.has_free_threshold(test):
                continue
            rows = self._rows_near_threshold(position, test)
            values = queries.column(test.feature)[rows]
            sign = 1 if holds else -1
            rise = sign * self._points_if_met(position, rows)
            if_below = totals[:, rows]
            if_below[owners[position]] -= rise * (values > test.value)
            if_above = if_below.copy()
            if_above[owners[position]] += rise

            gains = self._loss.row_losses(if_below, rows) - self._loss.row_losses(if_above, rows)
            cut = better_cut(values, gains, test.value, slack)
            if len(rows) and not values.min() <= cut < values.max():
                continue  # Rows that were not looked at would change sides.
            self._literals[position] = Literal(above(queries.schema, test.feature, cut, test.missing), holds)
            totals[:, rows] = np.where(values > cut, if_above, if_below)

    def _rows_near_threshold(self, position: int, test: Threshold) -> Array:
        """Return the queries in use that meet a test's parent, and lie in the bins beside its threshold."""
        queries = self._material.queries
        bins = self._material.source.bins
        edges = bins.upper[bins.starts[test.feature] : bins.starts[test.feature + 1] - bins.has_missing[test.feature]]
        edges = np.append(-math.inf, edges)
        place = int(np.searchsorted(edges, test.value))
        values = queries.column(test.feature)
        is_near = values > edges[max(place - _NEAR_BINS, 0)]
        is_near &= values <= edges[min(place + _NEAR_BINS, len(edges) - 1)]
        parent = self._lines["parent"][position]
        if parent in self._literals:
            is_near &= unpack(queries.meeting(self._literals[parent]), len(values))
        return np.flatnonzero(is_near[: self._row_count])

    def _points_if_met(self, position: int, rows: Array) -> Array:
        """Return what a test and its children add on some queries if they meet it."""
        points = np.full(len(rows), self._lines["weight"][position])
        for child in np.flatnonzero(self._lines["parent"] == position).tolist():
            if child in self._literals:
                counts = unpack(self._material.queries.meeting(self._literals[child]))
            else:
                counts = self._slopes.values[self._lines["feature"][child]]
            points += self._lines["weight"][child] * counts[rows]
        return points

    def _totals(self, points: Array, importance: Array) -> list[ClassScore]:
        """Return the totals with these points. Of two classes, the one with lines starts at 0."""
        positions = np.flatnonzero(self._lines["parent"] == NO_PARENT)
        totals = [
            ClassScore(
                int(self._lines["label"][base]), float(points[base]), self._lines_under(base, points, importance)
            )
            for base in positions.tolist()
        ]
        if len(totals) > 1:
            return totals
        other = int(self._loss.classes[0])
        return [ClassScore(other, 0.0 - totals[0].base, ()), ClassScore(totals[0].label, 0.0, totals[0].lines)]

    def _lines_under(self, parent: int, points: Array, importance: Array) -> tuple[ScoreLine, ...]:
        """Return the children that have points, by the importance of their feature, and by threshold within one."""
        children = np.flatnonzero(self._lines["parent"] == parent)
        features = self._lines["feature"][children]
        with_children = np.array([importance[[c, *np.flatnonzero(self._lines["parent"] == c)]].sum() for c in children])
        feature_importance = [with_children[features == feature].sum() for feature in features]
        thresholds = [self._threshold_of(child) for child in children.tolist()]
        order = np.lexsort(np.array([-with_children, thresholds, features, np.negative(feature_importance)]))

        lines = []
        for child in children[order].tolist():
            inner = self._lines_under(child, points, importance)
            if points[child] == 0 and not inner:
                continue
            item = self._literals.get(child, int(self._lines["feature"][child]))
            lines.append(ScoreLine(item, float(points[child]), inner))
        return tuple(lines)

    def _threshold_of(self, position: int) -> float:
        """Return a line's threshold, for sorting; slopes and categories have none and come first."""
        condition = self._literals[position].condition if position in self._literals else None
        return condition.value if isinstance(condition, Threshold) else -math.inf
