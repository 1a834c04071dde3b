"""Choosing among rules of several forms and lengths, on rows that none of them was fitted on."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.gaps import r_squared
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.labelled_columns import row_errors
from rulelens.extractors.distill.material import Candidate
from rulelens.extractors.distill.numbers.extremes import usual_deviation
from rulelens.extractors.distill.queries import Queries, QuerySource
from rulelens.networks.problem import Problem
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph
from rulelens.rules.record import CurvePoint
from rulelens.rules.size import measure


class Found(NamedTuple):
    """A search's rules, over the problem's own schema. If no rows were held back, they have no curve and no point."""

    graph: Graph
    curve: list[CurvePoint]
    point: CurvePoint | None
    query_count: int


def curve_point(graph: Graph, fidelity: float) -> CurvePoint:
    """Return the point of rules with this fidelity."""
    size = measure(graph)
    return CurvePoint(size.rule_count, size.term_count, fidelity, size.length, graph.form)


class Tested(NamedTuple):
    """A candidate with its results on the held-back rows."""

    candidate: Candidate
    point: CurvePoint
    """With the fidelity on the real rows alone."""
    row_errors: Array
    """For each real row and then each query: 1 for a wrong class, or the squared gap over the variance."""
    error: float
    """Over both."""

    @property
    def reading_effort(self) -> float:
        """The length, weighted by how hard the form is to read."""
        effort = self.point.length * tuning.READING_EFFORT[self.point.form]
        graph = self.candidate.graph
        if graph.score is None or not graph.gives_number:
            return effort
        headings = graph.score.totals[0].lines
        interactions = sum(line.feature != heading.feature for heading in headings for line in heading.inner)
        return effort + tuning.INTERACTION_EFFORT * interactions


class HeldBack:
    """The held-back real rows, and queries made from them alone.

    A few dozen real rows cannot tell 97% from 98%. The queries can, but are less like the rows that the rules will
    meet. So both count, and the real rows count more as there are more of them. All queries together
    count as ``query_worth`` real rows. Rows with an extreme number stand among the queries, so that they have a say in
    the choice and none in the reported fidelity.
    """

    def __init__(self, source: QuerySource, real: Problem, queries: Queries, query_worth: float) -> None:
        queries = queries.led_by(source.extremes)
        self._schema = source.space.schema
        self._real_count = len(real)
        self._same_error = tuning.SAME_TEXT_ERROR if source.space.is_text else tuning.SAME_ERROR
        self._max_added_error = tuning.MAX_ADDED_TEXT_ERROR if source.space.is_text else tuning.MAX_ADDED_ERROR
        self._parts = [source.space.narrow(real.rows), queries.rows]
        self._labels = np.concatenate([real.decisions, queries.labels])
        self._error_unit = usual_deviation(source.problem) ** 2 if real.gives_number else 1
        self._rare_classes = np.flatnonzero(source.class_weights > source.class_weights.min())
        real_weights = source.row_weights(real)
        self._row_weights = real.weights
        query_weights = np.full(len(queries.labels), query_worth / len(queries.labels))
        self._weights = np.concatenate([real_weights / real_weights.mean(), query_weights])
        self._weights /= self._weights.sum()

    def test(self, candidate: Candidate) -> Tested:
        """Apply a candidate to the rows."""
        evaluator = Evaluator(candidate.graph, self._schema)
        decisions = np.concatenate([evaluator.decisions(rows) for rows in self._parts])
        errors = row_errors(candidate.graph, decisions, self._labels) / self._error_unit
        real = slice(self._real_count)
        if candidate.graph.gives_number:
            fidelity = r_squared(decisions[real], self._labels[real], self._row_weights)
        else:
            fidelity = 1 - float(np.average(errors[real], weights=self._row_weights))
        return Tested(candidate, curve_point(candidate.graph, fidelity), errors, float(self._weights @ errors))

    def most_faithful(self, tested: list[Tested]) -> Tested:
        """Return the candidate with the least error, or an easier one with practically the same."""
        least = min(each.error for each in tested)
        as_good = [each for each in tested if each.error <= least * (1 + self._same_error)]
        return min(as_good, key=lambda each: (each.reading_effort, each.error))

    def shortest_good(self, tested: list[Tested], row_count: int) -> Tested:
        """Return the candidate that is easiest to read among those not clearly worse than the best.

        With few rows the standard error is wide. So a longer candidate is still taken if each added unit of its length
        gains much, measured against the ``row_count`` of all real rows.
        """
        best = min(tested, key=lambda each: each.error)
        good = [each for each in tested if not self.is_clearly_worse(each, best)]
        penalty = max((tuning.TINY_TABLE_ROWS / row_count) ** 2, tuning.MIN_GAIN_PER_LENGTH)
        return min(good, key=lambda each: each.error + penalty * each.reading_effort)

    def is_clearly_worse(self, other: Tested, best: Tested) -> bool:
        """Compare the paired difference with its standard error, within bounds of what matters in practice.

        For a number only those bounds count. Every further line then gains a little, and always significantly.
        """
        disagreement = float(self._weights @ np.square(other.row_errors - best.row_errors))
        standard_error = math.sqrt(disagreement / self._real_count)
        tolerance = max(tuning.STANDARD_ERRORS * standard_error, tuning.NEGLIGIBLE_ERROR * best.error)
        if other.candidate.graph.gives_number:
            tolerance = math.inf
        tolerance = min(tolerance, self._max_added_error, (tuning.MAX_ERROR_FACTOR - 1) * best.error)
        if other.error > best.error + tolerance:
            return True
        for label in self._rare_classes:
            weights = self._weights * (self._labels == label)
            if weights @ other.row_errors - weights @ best.row_errors > tuning.MAX_RECALL_LOSS * weights.sum():
                return True
        return False


def curve_of(tested: list[Tested], chosen: CurvePoint) -> list[CurvePoint]:
    """Return by ascending length the chosen point, and each candidate with less error than all that are as short."""
    points = {}
    least = math.inf
    for each in sorted(tested, key=lambda each: (each.point.length, each.error)):
        if each.error < least:
            least = each.error
            points[each.point.length] = each.point
    points[chosen.length] = chosen
    return [points[length] for length in sorted(points)]
