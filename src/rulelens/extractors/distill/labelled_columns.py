"""Labelled rows by their own values, for the work that bins are too coarse for."""

import math
from functools import cached_property
from typing import TypeGuard

import numpy as np

from rulelens._core.bitsets import class_sets, pack
from rulelens._core.matrix import Array, Matrix, dense
from rulelens.induction.literals import meets
from rulelens.rules.conditions import Condition, InSet, Literal, Threshold
from rulelens.rules.evaluator import Evaluator, holds
from rulelens.rules.graph import Graph
from rulelens.schema import Schema


def row_errors(graph: Graph, decisions: Array, labels: Array) -> Array:
    """Return 1 for each row to which rules give another class than the network, or for a number the squared gap."""
    if graph.gives_number:
        return np.square(decisions - labels)
    return (decisions != labels).astype(np.float64)


class LabelledColumns:
    """Encoded rows, stored by column, with the network's class index or number for each.

    Attributes
    ----------
    everything : ndarray
        The set of all rows.
    """

    def __init__(self, rows: Matrix, labels: Array, schema: Schema, class_count: int) -> None:
        self.labels = labels
        self.schema = schema
        self.everything = pack(np.ones(len(labels), np.bool_))
        self._class_count = class_count
        self._rows = rows
        self._by_column = rows if isinstance(rows, np.ndarray) else rows.tocsc()
        self._columns: dict[int, Array] = {}
        self._meeting: dict[Condition, Array] = {}

    @cached_property
    def of_class(self) -> Array:
        """For each class, the set of its rows."""
        return class_sets(self.labels, self._class_count)

    def column(self, feature: int) -> Array:
        """Return a feature's values."""
        if feature not in self._columns:
            self._columns[feature] = dense(self._by_column[:, [feature]]).ravel()
        return self._columns[feature]

    def numbers_at(self, rows: slice, features: Array) -> Array:
        """Return a copy of some rows' numeric features as a sum counts them, with the fill for a missing value."""
        is_dense = isinstance(self._rows, np.ndarray)
        values = self._rows[rows].take(features, axis=1) if is_dense else dense(self._rows[rows][:, features])
        np.copyto(values, self.schema.field("fill")[features], where=np.isnan(values))
        return values

    def meeting(self, literal: Literal) -> Array:
        """Return the set of the rows that meet a literal."""
        if literal.condition not in self._meeting:
            self._meeting[literal.condition] = pack(self._holds(literal.condition))
        rows = self._meeting[literal.condition]
        return rows if literal.holds else self.everything & ~rows

    def has_free_threshold(self, condition: Condition) -> TypeGuard[Threshold]:
        """Tell whether a condition has a threshold that may move. A test for a missing value or for a word has none."""
        if not isinstance(condition, Threshold) or condition.value == math.inf:
            return False
        return condition.value != 0 or self.schema[condition.feature].kind != "word"

    def errors(self, graph: Graph) -> float:
        """Return the sum of the rules' `row_errors`."""
        return float(row_errors(graph, Evaluator(graph, self.schema).decisions(self._rows), self.labels).sum())

    def _holds(self, condition: Condition) -> Array:
        """Do as the evaluator, but quickly for a test on one feature, of which the searches try thousands."""
        if not isinstance(condition, Threshold | InSet):
            return holds(condition, self._rows, self.schema)
        return meets(Literal(condition), self.column(condition.feature))
