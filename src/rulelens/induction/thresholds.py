"""Place thresholds between the data's values, and never on one.

Under ``ph > 6.8``, the value 6.8 fails as a float64 and passes as a float32, which holds it as 6.8000002.
Under ``ph > 6.85`` it fails as both.
"""

import math
from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.decimals import shortest_between
from rulelens._core.matrix import Array, Matrix
from rulelens.induction.word_rounding import ratio_weight, rounded_threshold, with_rounded_sums
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum, above, atoms
from rulelens.rules.evaluator import sum_values
from rulelens.rules.formula import Formula
from rulelens.rules.graph import Graph
from rulelens.schema import Schema

# The relative error of float32, with room for a value that was also computed in float32.
_FLOAT32_ERROR = 2.0**-22
# Whole numbers up to this one are exact in float32.
_LARGEST_FLOAT32_INTEGER = 2**24
# A threshold moves only into a gap this many rounding errors wide. Values that lie closer together are continuous,
# and hardly any row falls on the threshold.
_MIN_GAP_IN_ERRORS = 40
# The values are read from at most this many rows. A value that none of them has is too rare to matter.
_MAX_ROWS = 100_000
# Values lie on a grid if they have at most this many decimals, and the grid has at most this many steps. New rows
# are then likely to take the grid's other values too.
_MAX_DECIMALS = 6
_MAX_GRID_STEPS = 1000

# What a threshold is compared with: a feature, by its index, or a weighted sum.
_Quantity = int | Sum
# The new value of each threshold that moves, by its quantity and its old value.
_Moves = dict[tuple[_Quantity, float], float]


class _ObservedValues(NamedTuple):
    """A quantity's distinct values in ascending order, and the step of the decimal grid that they lie on, if any."""

    values: Array
    grid_step: float | None


class ThresholdPlacer:
    """Moves a threshold that sits on a value into the gap beside it. Every row stays on its side.

    Parameters
    ----------
    schema : Schema
        The features.
    rows : dense or sparse matrix
        The training rows, whose values the thresholds should avoid.
    """

    def __init__(self, schema: Schema, rows: Matrix) -> None:
        self._schema = schema
        self._all_rows = rows
        self._observed: dict[_Quantity, _ObservedValues] = {}

    def place_all(self, graph: Graph) -> Graph:
        """Return the graph with every threshold placed. The thresholds of one feature or sum keep their order."""
        graph = with_rounded_sums(graph, self._schema, self._all_rows)
        moves = self._plan_moves(graph)
        if not moves:
            return graph
        new_tests = {test: self._apply_moves(test, moves) for test in graph.conditions}
        graph = graph.with_conditions(lambda test: new_tests[test])
        return graph.with_formulas(lambda formula: Formula(formula.constant, self._moved_sum(formula.sum, moves)))

    def place(self, test: Any, low: float = -math.inf, high: float = math.inf) -> Any:
        """Return a `Threshold` test placed between ``low`` and ``high``, and any other test as it is."""
        if not isinstance(test, Threshold):
            return test
        placed = self._placed(test.feature, test.value, low, high)
        if placed == test.value:
            return test
        return above(self._schema, test.feature, placed, test.missing)

    def _plan_moves(self, graph: Graph) -> _Moves:
        moves: _Moves = {}
        for quantity, thresholds in thresholds_by_quantity(graph).items():
            ascending = sorted(thresholds)
            previous = -math.inf
            for threshold, following in zip(ascending, [*ascending[1:], math.inf], strict=True):
                placed = self._placed(quantity, threshold, previous, following)
                if placed != threshold:
                    moves[quantity, threshold] = placed
                previous = placed
        return moves

    def _apply_moves(self, test: Any, moves: _Moves) -> Any:
        """Return a condition, or an input of a sum, with its new thresholds."""
        if isinstance(test, Threshold) and (test.feature, test.value) in moves:
            return above(self._schema, test.feature, moves[test.feature, test.value], test.missing)
        if isinstance(test, MofN):
            literals = tuple(Literal(self._apply_moves(atom, moves), holds) for atom, holds in test.literals)
            return MofN(test.m, literals)
        if isinstance(test, WeightedSum):
            threshold = moves.get((test.sum, test.value), test.value)
            return WeightedSum(self._moved_sum(test.sum, moves), threshold)
        return test

    def _moved_sum(self, total: Sum, moves: _Moves) -> Sum:
        return Sum(tuple(self._apply_moves(item, moves) for item in total.inputs), total.weights)

    def _placed(self, quantity: _Quantity, threshold: float, low: float, high: float) -> float:
        """Return where a threshold should lie, between ``low`` and ``high``."""
        weight = ratio_weight(self._schema, quantity)
        if weight is not None and threshold != 0:
            # We compute such a feature ourselves, and never in float32.
            return rounded_threshold(threshold, weight, self._observe(quantity).values, low, high)

        error = self._rounding_error(quantity, threshold)
        if error == 0:
            return threshold

        # Values within the rounding error are tied with the threshold. On a grid, those of new rows can be too.
        values, step = self._observe(quantity)
        first_tied, stop_tied = np.searchsorted(values, [threshold - error, threshold + error])
        tied = values[first_tied:stop_tied]
        if step is not None and abs(threshold - step * round(threshold / step)) <= error:
            low = max(low, threshold - step)
            high = min(high, threshold + step)
        elif len(tied) == 0:
            return threshold

        is_exact_in_float32 = float(np.float32(threshold)) == threshold
        if not isinstance(quantity, Sum) and is_exact_in_float32 and (tied == threshold).all():
            return threshold

        # Move away from the tied values: down if they are above the threshold, and otherwise up.
        if len(tied) > 0 and tied[0] > threshold:
            high = threshold
            if first_tied > 0:
                low = max(low, values[first_tied - 1])
        else:
            low = threshold
            if stop_tied < len(values):
                high = min(high, values[stop_tied])

        gap = high - low
        if not _MIN_GAP_IN_ERRORS * error < gap < math.inf:
            return threshold
        # The middle half of the gap is well clear of both its ends.
        return shortest_between(low + gap / 4, high - gap / 4)

    def _rounding_error(self, quantity: _Quantity, threshold: float) -> float:
        """Return how far float32 can move a value that lies at a threshold."""
        if not isinstance(quantity, Sum):
            if not math.isfinite(threshold) or self._is_exact(quantity):
                return 0.0
            return abs(threshold) * _FLOAT32_ERROR

        largest_sum = 0.0
        for item, weight in zip(quantity.inputs, quantity.weights, strict=True):
            if isinstance(item, Threshold | InSet) or self._is_exact(item):
                continue
            # Sums of word weights take so many values that rows do not fall on a threshold.
            if self._schema[item].kind != "word":
                largest_sum += abs(weight) * self._magnitude(item)
        return largest_sum * _FLOAT32_ERROR

    def _magnitude(self, feature: int) -> float:
        return max(abs(self._schema[feature].low), abs(self._schema[feature].high))

    def _is_exact(self, feature: int) -> bool:
        """Return whether float32 holds all values of the feature exactly."""
        return self._schema[feature].kind == "integer" and self._magnitude(feature) <= _LARGEST_FLOAT32_INTEGER

    def _observe(self, quantity: _Quantity) -> _ObservedValues:
        if quantity not in self._observed:
            if isinstance(quantity, Sum):
                values = sum_values(quantity, self._rows, self._schema)
            else:
                values = self._column(quantity)
            distinct = np.unique(values[~np.isnan(values)])
            self._observed[quantity] = _ObservedValues(distinct, _grid_step(distinct))
        return self._observed[quantity]

    def _column(self, feature: int) -> Array:
        """Return a feature's values. For sparse rows, one zero stands for all those that are not stored."""
        if isinstance(self._rows, np.ndarray):
            return self._rows[:, feature]
        start, stop = self._sparse_columns.indptr[feature : feature + 2]
        return np.append(self._sparse_columns.data[start:stop], 0.0)

    @cached_property
    def _rows(self) -> Any:
        stride = math.ceil(self._all_rows.shape[0] / _MAX_ROWS)
        return self._all_rows if stride == 1 else self._all_rows[::stride]

    @cached_property
    def _sparse_columns(self) -> Any:
        return self._rows.tocsc()


def thresholds_by_quantity(graph: Graph) -> dict[_Quantity, set[float]]:
    """Return all the values that each feature, by its index, and each weighted sum is compared with."""
    thresholds: dict[_Quantity, set[float]] = defaultdict(set)
    tests_in_formulas = [atom for formula in graph.formulas.values() for atom in formula.atoms]
    for condition in [*graph.conditions, *tests_in_formulas]:
        if isinstance(condition, WeightedSum):
            thresholds[condition.sum].add(condition.value)
        for atom in atoms(condition):
            if isinstance(atom, Threshold):
                thresholds[atom.feature].add(atom.value)
    return thresholds


def _grid_step(values: Array) -> float | None:
    """Return the last decimal place of ascending values, if it is so coarse that new rows can hit any multiple."""
    if not 1 < len(values) <= _MAX_GRID_STEPS:
        return None
    # Twice the interquartile range estimates the span in a way that outliers, such as -9999, do not change.
    quarter = len(values) // 4
    span = 2 * (values[len(values) - 1 - quarter] - values[quarter])
    for decimals in range(1, _MAX_DECIMALS + 1):
        if span * 10**decimals > _MAX_GRID_STEPS:
            break
        multiples = values * 10**decimals
        is_on_grid = np.abs(multiples - np.rint(multiples)) <= _FLOAT32_ERROR * np.abs(multiples)
        if is_on_grid.all():
            return 10.0**-decimals
    return None
