"""What a search within a length is given, and what it gives back."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.queries import Queries, QuerySource
from rulelens.networks.base import spread_sample
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph


class Material:
    """Queries, and the real rows that they were made from, in the forms that the searches read.

    Attributes
    ----------
    source : QuerySource
        The search space and the bins.
    classes : ndarray
        The class indices that any query can have, ascending.
    table : BinnedRows
        The queries in bins.
    queries, real : LabelledColumns
        The queries and the real rows by their values, in the search space.
    min_gain : float
        The share of the queries that each unit of length must gain.
    """

    def __init__(self, source: QuerySource, part: Problem, queries: Queries, is_blended: bool) -> None:
        self.source = source
        self.classes = np.union1d(source.problem.labels, queries.labels)
        self.table = source.binned(queries)
        self.queries = source.columns(queries.rows, queries.labels)
        real_rows = source.space.narrow(spread_sample(part.rows, tuning.MAX_REAL_ROWS))
        self.real = source.columns(real_rows, spread_sample(part.labels, tuning.MAX_REAL_ROWS))
        min_rows = tuning.MIN_GAIN_WITH_BLENDS if is_blended else tuning.MIN_GAIN_WITHOUT_BLENDS
        self.min_gain = min_rows / min(len(part), len(queries.labels))


class Candidate(NamedTuple):
    """Finished rules over the search space, with the search that found them and its own record of them."""

    graph: Graph
    search: FormSearch
    solution: Array


class FormSearch(Protocol):
    """The search for one form of rules."""

    def longest(self, deadline: Deadline) -> Candidate:
        """Return the most faithful rules within the greatest length, however late it is."""

    def shortened(self, candidate: Candidate, length: int, deadline: Deadline) -> Candidate:
        """Return rules within a smaller length, starting from a candidate of this search."""

    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Return a candidate's rules, fitted to other material within a length."""
