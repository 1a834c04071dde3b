"""Thresholds that lie between the data's values, and never on one.

Under ``ph > 6.8``, the value 6.8 fails as a float64 and passes as a float32, which holds it as 6.8000002.
Under ``ph > 6.85`` it fails as both.
"""

import math
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from rulelens._core.decimals import shortest_between
from rulelens._core.matrix import Array, Matrix
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum, above, atoms
from rulelens.rules.evaluator import project
from rulelens.rules.graph import Branch, Graph
from rulelens.schema import Schema

_FLOAT32_ERROR = 2.0**-22  # Relative, with room for a value that was computed in float32.
_FLOAT32_WHOLE = 2**24  # Whole numbers are exact up to here.
_LEAST_GAP = 40  # In rounding errors. Values that lie closer are continuous, and hardly any row meets a threshold.
_MAX_ROWS = 100_000  # A value that none of these has is too rare to matter.
_MAX_DECIMALS = 6
_MAX_GRID_STEPS = 1000  # On a coarser grid, new rows will also take the values that training rows lack.


class ThresholdPlacer:
    """Moves a threshold that sits on a value into the gap beside it, so that the rows keep their sides."""

    def __init__(self, schema: Schema, rows: Matrix) -> None:
        self._schema = schema
        self._all_rows = rows
        self._scales: dict[int | Sum, tuple[Array, float | None]] = {}

    def place_all(self, graph: Graph) -> Graph:
        """Return a graph with every threshold placed. Those of one feature or sum keep their order."""
        cuts: dict[int | Sum, set[float]] = defaultdict(set)
        for condition in graph.conditions:
            if isinstance(condition, WeightedSum):
                cuts[condition.sum].add(condition.value)
            for atom in atoms(condition):
                if isinstance(atom, Threshold):
                    cuts[atom.feature].add(atom.value)
        moved = {}
        for subject, own in cuts.items():
            ordered = [-math.inf, *sorted(own), math.inf]
            for index in range(1, len(ordered) - 1):
                placed = self._placed(subject, ordered[index], ordered[index - 1], ordered[index + 1])
                if placed != ordered[index]:
                    moved[subject, ordered[index]] = placed
                    ordered[index] = placed
        if not moved:
            return graph
        tests = {condition: self._moved(condition, moved) for condition in graph.conditions}
        nodes = (
            Branch(tests[node.condition], node.if_true, node.if_false) if isinstance(node, Branch) else node
            for node in graph.nodes
        )
        return Graph(tuple(nodes), graph.shape)

    def place(self, test: Any, low: float = -math.inf, high: float = math.inf) -> Any:
        """Return a test on one feature with its threshold placed, between ``low`` and ``high``."""
        if not isinstance(test, Threshold):
            return test
        placed = self._placed(test.feature, test.value, low, high)
        return test if placed == test.value else above(self._schema, test.feature, placed, test.missing)

    def _moved(self, test: Any, moved: dict[tuple[int | Sum, float], float]) -> Any:
        """Return a condition, or an input of a sum, with its new thresholds."""
        if isinstance(test, Threshold) and (test.feature, test.value) in moved:
            return above(self._schema, test.feature, moved[test.feature, test.value], test.missing)
        if isinstance(test, MofN):
            return MofN(test.m, tuple(Literal(self._moved(atom, moved), holds) for atom, holds in test.literals))
        if isinstance(test, WeightedSum):
            inputs = tuple(self._moved(item, moved) for item in test.sum.inputs)
            return WeightedSum(Sum(inputs, test.sum.weights), moved.get((test.sum, test.value), test.value))
        return test

    def _placed(self, subject: int | Sum, cut: float, low: float, high: float) -> float:
        error = self._rounding_error(subject, cut)
        if not error:
            return cut
        values, step = self._scale(subject)
        first, stop = np.searchsorted(values, [cut - error, cut + error])
        tied = values[first:stop]
        if step is not None and abs(cut - step * round(cut / step)) <= error:
            low, high = max(low, cut - step), min(high, cut + step)
        elif not len(tied):
            return cut
        if not isinstance(subject, Sum) and float(np.float32(cut)) == cut and (tied == cut).all():
            return cut
        if len(tied) and tied[0] > cut:
            low, high = max(low, values[first - 1] if first else low), cut
        else:
            low, high = cut, min(high, values[stop] if stop < len(values) else high)
        if not _LEAST_GAP * error < high - low < math.inf:
            return cut
        margin = (high - low) / 4
        return shortest_between(low + margin, high - margin)

    def _rounding_error(self, subject: int | Sum, cut: float) -> float:
        """Return how far float32 can move a value that lies at a threshold."""
        if not isinstance(subject, Sum):
            return abs(cut) * _FLOAT32_ERROR if math.isfinite(cut) and not self._is_exact(subject) else 0.0
        largest = 0.0
        for item, weight in zip(subject.inputs, subject.weights, strict=True):
            # Sums of word weights take too many values to meet a threshold.
            if isinstance(item, Threshold | InSet) or self._is_exact(item) or self._schema[item].kind == "word":
                continue
            largest += abs(weight) * self._magnitude(item)
        return largest * _FLOAT32_ERROR

    def _magnitude(self, feature: int) -> float:
        return max(abs(self._schema[feature].low), abs(self._schema[feature].high))

    def _is_exact(self, feature: int) -> bool:
        return self._schema[feature].kind == "integer" and self._magnitude(feature) <= _FLOAT32_WHOLE

    @cached_property
    def _rows(self) -> Any:
        step = math.ceil(self._all_rows.shape[0] / _MAX_ROWS)
        return self._all_rows if step == 1 else self._all_rows[::step]

    @cached_property
    def _sparse_columns(self) -> Any:
        return self._rows.tocsc()

    def _column(self, feature: int) -> Array:
        """Return a feature's values; of sparse rows, with one zero for all that are not stored."""
        if isinstance(self._rows, np.ndarray):
            return self._rows[:, feature]
        start, stop = self._sparse_columns.indptr[feature : feature + 2]
        return np.append(self._sparse_columns.data[start:stop], 0.0)

    def _scale(self, subject: int | Sum) -> tuple[Array, float | None]:
        """Return the rows' distinct values in ascending order, and their `_grid_step`."""
        if subject not in self._scales:
            values = project(subject, self._rows, self._schema) if isinstance(subject, Sum) else self._column(subject)
            distinct = np.unique(values[~np.isnan(values)])
            self._scales[subject] = distinct, _grid_step(distinct)
        return self._scales[subject]


def _grid_step(values: Array) -> float | None:
    """Return the last decimal place of ascending values, if it is coarse enough for new rows to hit any multiple."""
    if not 1 < len(values) <= _MAX_GRID_STEPS:
        return None
    middle_half = values[-1 - len(values) // 4] - values[len(values) // 4]
    for decimals in range(1, _MAX_DECIMALS + 1):
        if 2 * middle_half * 10**decimals > _MAX_GRID_STEPS:
            break
        steps = values * 10**decimals
        if (np.abs(steps - np.rint(steps)) <= _FLOAT32_ERROR * np.abs(steps)).all():
            return 10.0**-decimals
    return None
