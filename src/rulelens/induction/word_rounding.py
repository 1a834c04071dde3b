"""Round tests on TF-IDF features in the units in which they are printed.

Such a feature is a ratio of two counts times the word's weight, and the printout speaks of the ratio. A threshold or
coefficient that is short for the feature would have sixteen digits for the ratio.
"""

from collections import defaultdict

import numpy as np

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array, Matrix
from rulelens.exports.words import MOST_SHORT_DIGITS, word_at
from rulelens.rules.conditions import Atom, Condition, Sum, WeightedSum
from rulelens.rules.evaluator import sum_values
from rulelens.rules.graph import Graph
from rulelens.schema import Schema

# With fewer digits, a test could move far enough to change its answer on new rows.
_FEWEST_THRESHOLD_DIGITS = 2
_FEWEST_COEFFICIENT_DIGITS = 3


def ratio_weight(schema: Schema, item: int | Atom | Sum) -> float | None:
    """Return the weight of a feature that is printed as a ratio, and None for anything else."""
    if isinstance(item, Atom | Sum) or not schema[item].source:
        return None
    word = word_at(schema, item)
    return word.weight if word.measure == "ratio" else None


def rounded_threshold(threshold: float, weight: float, values: Array, low: float, high: float) -> float:
    """Return a threshold between ``low`` and ``high`` whose ratio is short, and that parts ascending values alike."""
    count_below = np.searchsorted(values, threshold, side="right")
    for digits in range(_FEWEST_THRESHOLD_DIGITS, MOST_SHORT_DIGITS + 1):
        candidate = rounded(threshold / weight, digits) * weight
        if low < candidate < high and np.searchsorted(values, candidate, side="right") == count_below:
            return candidate
    return threshold


def with_rounded_sums(graph: Graph, schema: Schema, rows: Matrix) -> Graph:
    """Return the graph with short coefficients for the ratios in its sums. Every row stays on its side of each test."""
    if not any(vocabulary.relative for vocabulary in schema.vocabularies):
        return graph
    thresholds: dict[Sum, set[float]] = defaultdict(set)
    for condition in graph.conditions:
        if isinstance(condition, WeightedSum):
            thresholds[condition.sum].add(condition.value)
    new_sums = {total: _rounded_sum(total, sorted(own), schema, rows) for total, own in thresholds.items()}

    def with_new_sum(test: Condition) -> Condition:
        return WeightedSum(new_sums[test.sum], test.value) if isinstance(test, WeightedSum) else test

    return graph.with_conditions(with_new_sum) if new_sums else graph


def _rounded_sum(total: Sum, thresholds: list[float], schema: Schema, rows: Matrix) -> Sum:
    weights = [ratio_weight(schema, item) for item in total.inputs]
    exceeded_counts = np.searchsorted(thresholds, sum_values(total, rows, schema))
    for digits in range(_FEWEST_COEFFICIENT_DIGITS, MOST_SHORT_DIGITS + 1):
        coefficients = tuple(
            coefficient if weight is None else rounded(coefficient * weight, digits) / weight
            for coefficient, weight in zip(total.weights, weights, strict=True)
        )
        candidate = Sum(total.inputs, coefficients)
        if np.array_equal(np.searchsorted(thresholds, sum_values(candidate, rows, schema)), exceeded_counts):
            return candidate
    return total
