"""The kernels that train a list of weighted sums by gradient descent.

The list is made soft: a condition holds with the sigmoid of its sum, a rule fires with the product of its
conditions, and a row goes to the first rule that fires. The loss is minus the log of the chance that the row
gets its label, plus a floor that keeps hopeless rows from pulling at the rules.
"""

from typing import NamedTuple

import numpy as np

from rulelens._core.kernels import simd_kernel
from rulelens._core.matrix import Array

F = np.float32
_TINY = F(1e-12)  # Smaller numbers count as zero, since denormal floats are very slow.


class Batches(NamedTuple):
    """Inputs in batches of rows, column by column; column 0 is all ones.

    Column ``c`` of batch ``b`` is ``values[starts[b, c]:starts[b, c + 1]]``. That is a value for every row,
    or else for the rows named at the same places of ``rows``.
    """

    starts: Array
    values: Array
    rows: Array
    labels: Array


@simd_kernel
def add_up(batches: Batches, batch: int, columns: Array, weights: Array, sums: Array) -> None:
    """Set each condition's sum on each row of a batch."""
    starts, size = batches.starts[batch], sums.shape[1]
    for test in range(len(columns)):
        total = sums[test]
        for row in range(size):
            total[row] = 0
        for term in range(columns.shape[1]):
            column, weight = columns[test, term], weights[test, term]
            if weight != 0:
                values = batches.values[starts[column] : starts[column + 1]]
                if len(values) == size:
                    for row in range(size):
                        total[row] += weight * values[row]
                else:
                    for index in range(len(values)):
                        total[batches.rows[starts[column] + index]] += weight * values[index]


@simd_kernel
def pull_on_sums(sums: Array, rule_labels: Array, labels: Array, sharpness: F, floor: F) -> None:
    """Replace each sum by how much raising it would lower the loss, up to a common factor."""
    rules, size = len(rule_labels) - 1, sums.shape[1]
    tests, one, zero = len(sums) // rules, F(1), F(0)
    fires, right = np.ones((rules, size), F), np.empty((rules + 1, size), F)
    for test in range(len(sums)):
        fire, total = fires[test // tests], sums[test]
        for row in range(size):
            odds = max(one - abs(total[row]) * sharpness * F(1 / 16), F(0.3))
            odds *= odds
            odds *= odds
            odds *= odds
            odds *= odds  # Close to exp(-|sum|), and unlike exp it is computed many at a time.
            holds = (one if total[row] > 0 else odds) / (one + odds)
            fire[row] = fire[row] * holds if fire[row] * holds > _TINY else zero
            total[row] = one - holds
    for row in range(size):
        right[rules, row] = one if labels[row] == rule_labels[rules] else zero
    for rule in range(rules - 1, -1, -1):
        fire, here, later, label = fires[rule], right[rule], right[rule + 1], rule_labels[rule]
        for row in range(size):
            chance = later[row] + fire[row] * ((one if labels[row] == label else zero) - later[row])
            here[row] = chance if chance > _TINY else zero
    reach, pull = np.empty(size, F), np.empty(size, F)
    for row in range(size):
        reach[row] = one / (right[0, row] + floor)
    for rule in range(rules):
        fire, here, later = fires[rule], right[rule], right[rule + 1]
        for row in range(size):
            gain, onward = reach[row] * (here[row] - later[row]), reach[row] * (one - fire[row])
            pull[row], reach[row] = gain if abs(gain) > _TINY else zero, onward if onward > _TINY else zero
        for test in range(rule * tests, (rule + 1) * tests):
            total = sums[test]
            for row in range(size):
                total[row] *= pull[row]


@simd_kernel
def descend(
    batches: Batches,
    order: Array,
    rule_labels: Array,
    columns: Array,
    weights: Array,
    moments: Array,
    sharpness: F,
    floor: F,
    rate: F,
) -> None:
    """Take an Adam step on each batch in ``order``. The column -1 marks an unused term, whose weight is 0."""
    size = batches.labels.shape[1]
    sums = np.empty((len(columns), size), F)
    for batch in order:
        add_up(batches, batch, columns, weights, sums)
        pull_on_sums(sums, rule_labels, batches.labels[batch], sharpness, floor)
        starts = batches.starts[batch]
        for test in range(len(columns)):
            pull = sums[test]
            for term in range(columns.shape[1]):
                column, slope = columns[test, term], F(0)
                if column < 0:
                    continue
                values = batches.values[starts[column] : starts[column + 1]]
                if len(values) == size:
                    for row in range(size):
                        slope += pull[row] * values[row]
                else:
                    for index in range(len(values)):
                        slope += pull[batches.rows[starts[column] + index]] * values[index]
                mean = F(0.9) * moments[test, term, 0] + F(0.1) * slope
                square = F(0.995) * moments[test, term, 1] + F(0.005) * slope * slope + _TINY
                moments[test, term, 0], moments[test, term, 1] = mean if abs(mean) > _TINY else F(0), square
                weights[test, term] += rate * mean / (np.sqrt(square) + F(1e-3))
