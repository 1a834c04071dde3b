"""What a search within a length is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import BinnedRows
from rulelens.extractors.distill.labelled_columns import LabelledColumns
from rulelens.extractors.distill.queries import Queries, QuerySource
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.networks.base import spread_sample
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.score import ClassScore, Score


class Material:
    """Queries, and the real rows that they were made from, in the forms that the searches read.

    ``end`` may be the material of the last of these queries, which then need not be put into bins again.

    Attributes
    ----------
    source : QuerySource
        The search space and the bins.
    drawn : Queries
        All queries, in the search space.
    real : LabelledColumns
        The real rows by their values, in the search space.
    min_gain : float
        The share of the queries that each unit of length must gain.
    min_line_rows : int
        The fewest real rows on either side of a test in a score, or in a tree with formulas.
    """

    def __init__(
        self, source: QuerySource, part: Problem, queries: Queries, is_blended: bool, end: Material | None = None
    ) -> None:
        self.source = source
        self._end = end
        self.drawn = queries
        # Only word lists are fast enough for the many queries of a text model.
        self._tabled = queries.first(tuning.MAX_QUERIES) if source.space.is_text else queries
        self._real_rows = source.space.narrow(spread_sample(part.rows, tuning.MAX_REAL_ROWS))
        self.real = source.columns(self._real_rows, spread_sample(part.decisions, tuning.MAX_REAL_ROWS))
        min_rows = tuning.MIN_GAIN_WITH_BLENDS if is_blended else tuning.MIN_GAIN_WITHOUT_BLENDS
        self.min_gain = min_rows / min(len(part), len(queries.labels))
        single_rows_matter = len(part) < tuning.FEW_ROWS or len(source.extremes.labels) > 0
        self.min_line_rows = 1 if single_rows_matter else tuning.MIN_LINE_ROWS

    @cached_property
    def classes(self) -> Array:
        """The class indices that any query can have, ascending."""
        return np.union1d(self.source.problem.labels, self.drawn.labels)

    @cached_property
    def placer(self) -> ThresholdPlacer:
        """Moves thresholds off the real rows' values."""
        return ThresholdPlacer(self.source.space.schema, self._real_rows)

    @cached_property
    def table(self) -> BinnedRows:
        """The queries in bins."""
        if self._end is None or self._tabled is not self.drawn:
            return self.source.binned(self._tabled)
        start, _ = self.drawn.split(len(self._end.drawn.labels))
        return self.source.binned(start).followed_by(self._end.table)

    @cached_property
    def queries(self) -> LabelledColumns:
        """The same queries by their values."""
        return self.source.columns(self._tabled.rows, self._tabled.labels)


class Candidate(NamedTuple):
    """Finished rules over the search space, with the search that found them and its own record of them."""

    graph: Graph
    search: FormSearch
    solution: Any


class FormSearch(ABC):
    """The search for one form of rules."""

    @abstractmethod
    def longest(self, deadline: Deadline) -> Candidate:
        """Return faithful rules within the greatest length, however late it is."""

    def improved(self, candidate: Candidate, deadline: Deadline) -> Candidate:
        """Go on with the result of `longest`, if the search has kept back work that gains only a little."""
        return candidate

    @abstractmethod
    def shortened(self, candidate: Candidate, length: int, deadline: Deadline) -> Candidate:
        """Return rules within a smaller length, starting from a candidate of this search."""

    @abstractmethod
    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Return a candidate's rules, fitted to other material within a length."""


def score_graph(totals: Sequence[ClassScore]) -> Graph:
    """Return the score of some totals without those that can never win, or one answer if no total has a line."""
    constants = [total for total in totals if not total.lines]
    highest = max(constants, key=lambda total: total.base, default=None)
    if highest is not None and len(constants) == len(totals):
        return Graph((Leaf(highest.label),), "list")
    return Graph.from_score(Score(tuple(total for total in totals if total.lines or total is highest)))
