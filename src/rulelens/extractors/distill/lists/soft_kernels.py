"""The kernels that train a list of weighted sums by gradient descent.

The list is made soft: a condition holds with the sigmoid of its sum, a rule covers a row with the product of its
conditions, and a row goes to the first rule that covers it. The loss is minus the log of the chance that the row gets
its label, with a *floor* added to that chance so that hopeless rows do not pull at the rules.

The gradient and Adam (Kingma and Ba, 2015; here without bias correction) are written by hand, because extraction must
not load torch, and because a step on one small batch is over in less time than torch takes to dispatch its operations.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from rulelens._core.kernels import inlined, simd_kernel
from rulelens._core.matrix import Array

NO_COLUMN = -1

# One float64 in a loop would halve the width of its vector instructions, so all constants are float32.
_ZERO = float32(0)
_ONE = float32(1)
_TINY = float32(1e-12)  # Smaller numbers count as zero, since denormal floats are very slow.
_ADAM_EPSILON = float32(1e-3)
# exp(-x) is close to (1 - x / 16) ** 16, which unlike exp is computed for many rows at once.
_ONE_SIXTEENTH = float32(1 / 16)
_SMALLEST_BASE = float32(0.3)  # Its 16th power is as good as zero, and far from denormal.


class ColumnBatches(NamedTuple):
    """Labelled rows in batches, stored column by column.

    Column ``c`` of batch ``b`` is ``values[starts[b, c]:starts[b, c + 1]]``. That is a value for every row of the
    batch, or else for the rows named at the same places of ``rows``.
    """

    starts: Array
    values: Array
    rows: Array
    labels: Array


class SumBody(NamedTuple):
    """Conditions of the form ``sum > 0``. Each array is by condition and term, and term 0 is the constant."""

    columns: Array
    """The term's column, or `NO_COLUMN` for an unused term, whose weight is 0."""
    weights: Array
    mean_gradients: Array
    """Adam's first moment."""
    mean_squares: Array
    """Adam's second moment."""


class DescentSettings(NamedTuple):
    """The settings of some steps of gradient descent."""

    sharpness: float32
    """What a sum is multiplied by before the sigmoid."""
    floor: float32
    learning_rate: float32
    gradient_decay: float32
    square_decay: float32


@simd_kernel
def compute_sums(batches: ColumnBatches, batch: int, columns: Array, weights: Array, sums: Array) -> None:
    """Set ``sums`` to each condition's sum on each row of a batch."""
    starts = batches.starts[batch]
    row_count = sums.shape[1]
    for condition in range(len(columns)):
        total = sums[condition]
        for row in range(row_count):
            total[row] = 0
        for term in range(columns.shape[1]):
            column = columns[condition, term]
            weight = weights[condition, term]
            if weight == 0:
                continue
            values = batches.values[starts[column] : starts[column + 1]]
            if len(values) == row_count:
                for row in range(row_count):
                    total[row] += weight * values[row]
            else:
                for index in range(len(values)):
                    total[batches.rows[starts[column] + index]] += weight * values[index]


@inlined
def _sigmoid(value: float32) -> float32:
    odds = max(_ONE - abs(value) * _ONE_SIXTEENTH, _SMALLEST_BASE)
    odds *= odds
    odds *= odds
    odds *= odds
    odds *= odds
    numerator = _ONE if value > 0 else odds
    return numerator / (_ONE + odds)


@inlined
def _flushed(value: float32) -> float32:
    return value if abs(value) > _TINY else _ZERO


@simd_kernel
def sums_to_gradients(sums: Array, rule_labels: Array, labels: Array, sharpness: float32, floor: float32) -> None:
    """Replace each sum of a batch by how much raising it would lower the loss, up to a common factor.

    ``sums`` is by condition and row, with the same number of conditions for each rule but the default.
    """
    rule_count = len(rule_labels) - 1
    row_count = sums.shape[1]
    conditions_per_rule = len(sums) // rule_count

    covers = np.ones((rule_count, row_count), float32)
    for condition in range(len(sums)):
        cover = covers[condition // conditions_per_rule]
        values = sums[condition]
        for row in range(row_count):
            chance = _sigmoid(values[row] * sharpness)
            cover[row] = _flushed(cover[row] * chance)
            values[row] = _ONE - chance  # The derivative of the sigmoid's logarithm.

    right = _chances_of_being_right(covers, rule_labels, labels)
    # The chance of reaching a rule, times the derivative of the loss's logarithm.
    reaching = np.empty(row_count, float32)
    for row in range(row_count):
        reaching[row] = _ONE / (right[0, row] + floor)

    rule_gradient = np.empty(row_count, float32)
    for rule in range(rule_count):
        cover = covers[rule]
        right_here = right[rule]
        right_later = right[rule + 1]
        for row in range(row_count):
            rule_gradient[row] = _flushed(reaching[row] * (right_here[row] - right_later[row]))
            reaching[row] = _flushed(reaching[row] * (_ONE - cover[row]))
        for condition in range(rule * conditions_per_rule, (rule + 1) * conditions_per_rule):
            values = sums[condition]
            for row in range(row_count):
                values[row] *= rule_gradient[row]


@simd_kernel
def _chances_of_being_right(covers: Array, rule_labels: Array, labels: Array) -> Array:
    """Return by rule and row the chance that the rules from there on give the row its label."""
    default, row_count = covers.shape
    right = np.empty((default + 1, row_count), float32)
    for row in range(row_count):
        right[default, row] = _ONE if labels[row] == rule_labels[default] else _ZERO
    for rule in range(default - 1, -1, -1):
        cover = covers[rule]
        right_here = right[rule]
        right_later = right[rule + 1]
        label = rule_labels[rule]
        for row in range(row_count):
            right_if_covered = _ONE if labels[row] == label else _ZERO
            right_here[row] = _flushed(right_later[row] + cover[row] * (right_if_covered - right_later[row]))
    return right


@simd_kernel
def descend(
    batches: ColumnBatches, batch_order: Array, rule_labels: Array, body: SumBody, settings: DescentSettings
) -> None:
    """Take an Adam step on each batch in turn. ``body`` has the conditions of all rules but the default."""
    columns, weights, mean_gradients, mean_squares = body
    row_count = batches.labels.shape[1]
    sums = np.empty((len(columns), row_count), float32)
    for batch in batch_order:
        compute_sums(batches, batch, columns, weights, sums)
        sums_to_gradients(sums, rule_labels, batches.labels[batch], settings.sharpness, settings.floor)
        starts = batches.starts[batch]
        for condition in range(len(columns)):
            row_gradients = sums[condition]
            for term in range(columns.shape[1]):
                column = columns[condition, term]
                if column == NO_COLUMN:
                    continue
                values = batches.values[starts[column] : starts[column + 1]]
                gradient = _ZERO
                if len(values) == row_count:
                    for row in range(row_count):
                        gradient += row_gradients[row] * values[row]
                else:
                    for index in range(len(values)):
                        gradient += row_gradients[batches.rows[starts[column] + index]] * values[index]

                mean = _running_mean(mean_gradients[condition, term], gradient, settings.gradient_decay)
                square = _running_mean(mean_squares[condition, term], gradient * gradient, settings.square_decay)
                mean_gradients[condition, term] = _flushed(mean)
                mean_squares[condition, term] = square + _TINY
                weights[condition, term] += settings.learning_rate * mean / (np.sqrt(square) + _ADAM_EPSILON)


@inlined
def _running_mean(mean: float32, value: float32, decay: float32) -> float32:
    return decay * mean + (_ONE - decay) * value
