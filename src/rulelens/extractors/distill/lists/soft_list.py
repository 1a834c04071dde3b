"""Training a list whose conditions are weighted sums, starting from the annealer's list.

Training runs in cycles. Each puts promising columns on trial in every sum, takes gradient steps, keeps the terms that
matter most, and lets new rules from the annealer replace weak ones. Meanwhile the sigmoids sharpen and the steps
shrink, until the soft list decides nearly as the hard one does.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL, WORD_BITS, pack, unpack
from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.threads import in_threads
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import mark
from rulelens.extractors.distill.drawing import NO_FEATURE
from rulelens.extractors.distill.lists.annealing import Annealer, Budget, geometric
from rulelens.extractors.distill.lists.coverage import CoverageList, stack_bodies
from rulelens.extractors.distill.lists.redrawing import CountingBody
from rulelens.extractors.distill.lists.soft_kernels import (
    NO_COLUMN,
    DescentSettings,
    SumBody,
    compute_sums,
    descend,
    sums_to_gradients,
)
from rulelens.extractors.distill.lists.sum_columns import CONSTANT_COLUMN, EPSILON, LinearStandIn, SumColumns
from rulelens.extractors.distill.queries import BATCH_ROWS
from rulelens.rules.conditions import Literal, Sum, WeightedSum
from rulelens.rules.graph import Leaf, Rule

_CONSTANT_TERM = 0
_NEVER_CHOSEN = -1  # Ranks below all scores, which are squares.
_CHUNK_BATCHES = 32  # The batches whose sums are in memory at once while covers are computed.

# The work for one condition on one batch: in a step, and in rating all columns.
_STEP_WORK = 250
_STEP_TERM_WORK = 30
_RATING_WORK = 2000
_RATING_DENSE_VALUE_WORK = 0.06
_RATING_SPARSE_VALUE_WORK = 0.4


class _BoundaryStatistics(NamedTuple):
    """By condition and column, how the column varies among the rows near the condition's boundary."""

    means: Array
    mean_squares: Array
    scatter: Array
    """The weighted sum of squared deviations from the mean."""
    promise: Array
    """How much a term for the column would lower the loss, roughly."""


class SoftList:
    """A list of weighted sums in training.

    Parameters
    ----------
    annealer : Annealer
        Has the list to start from, and proposes new rules.
    columns : SumColumns
        The inputs of the sums, on the annealer's rows.
    budget : Budget
        The size of the list.
    is_text : bool
        Whether most columns are words.
    rng : Generator
        The source of all randomness.
    """

    def __init__(
        self, annealer: Annealer, columns: SumColumns, budget: Budget, is_text: bool, rng: np.random.Generator
    ) -> None:
        self._annealer = annealer
        self._columns = columns
        self._budget = budget
        self._is_text = is_text
        self._rng = rng
        self._trial_terms = budget.terms // tuning.SOFT_TERMS_PER_TRIAL_TERM + 1
        self._batch_count = len(columns.batches.labels)
        self._stand_ins: dict[tuple[int, np.uint64], LinearStandIn] = {}

        start = annealer.rules
        bodies = [self._as_sums(start.body(rule)) for rule in range(len(start))]
        self._rules = CoverageList(start.of_class, start.labels.copy(), start.covers, stack_bodies(bodies))

    def train(self, work: float, deadline: Deadline) -> None:
        """Run cycles until the work is done."""
        cycle_count = int(np.clip(work / tuning.SOFT_CYCLE_WORK, *tuning.SOFT_CYCLES))
        step_count = self._affordable_steps(work / cycle_count)
        sample_batches = self._affordable_batches(work / cycle_count)
        schedule = deadline.progress()
        for cycle in range(cycle_count):
            progress = schedule(cycle / cycle_count)
            if progress >= 1:
                break
            settings = self._settings_at(progress, step_count)
            # The second half of a cycle trains the terms that the first put on trial, and then keeps the best.
            for new_terms in (self._trial_terms, 0):
                batch_order = self._rng.integers(self._batch_count, size=step_count)
                descend(self._columns.batches, batch_order, self._rules.labels, self._conditions(), settings)
                if progress < tuning.SOFT_TERMS_CHANGE_UNTIL:
                    statistics = self._boundary_statistics(settings, sample_batches)
                    self._drop_surplus_terms(statistics)
                    self._add_trial_terms(statistics, new_terms)
            if progress < tuning.SOFT_RULES_CHANGE_UNTIL and not deadline.passed:
                self._renew_rules(min(tuning.SOFT_RENEWAL_SAMPLES * sample_batches, self._batch_count))

    def to_rules(self) -> list[Rule]:
        """Return the list in the features' own units."""
        rules = []
        for index, label in enumerate(self._rules.labels[:-1]):
            body = self._rules.body(index)
            literals = tuple(map(self._unscaled, body.columns, body.weights.astype(np.float64)))
            rules.append(Rule(literals, Leaf(int(label))))
        default = Rule((), Leaf(int(self._rules.labels[-1])))
        return [*rules, default]

    def _unscaled(self, columns: Array, weights: Array) -> Literal:
        is_used = (columns > CONSTANT_COLUMN) & (weights != 0)
        used = columns[is_used]
        unscaled = weights[is_used] / self._columns.scale[used]
        inputs = tuple(self._columns.inputs[column - 1] for column in used)
        threshold = float(unscaled @ self._columns.centre[used] - weights[_CONSTANT_TERM])
        return Literal(WeightedSum(Sum(inputs, tuple(unscaled.tolist())), threshold))

    def _affordable_steps(self, cycle_work: float) -> int:
        """Return the number of steps in each half of a cycle."""
        condition_count, term_count = self._conditions().columns.shape
        step_work = condition_count * (_STEP_WORK + _STEP_TERM_WORK * term_count)
        return int(min(tuning.SOFT_STEPPING_WORK * cycle_work / step_work, tuning.SOFT_MAX_STEPS)) + 1

    def _affordable_batches(self, cycle_work: float) -> int:
        """Return the number of batches on which all columns are rated."""
        is_dense = isinstance(self._columns.matrix, np.ndarray)
        value_work = _RATING_DENSE_VALUE_WORK if is_dense else _RATING_SPARSE_VALUE_WORK
        values_per_batch = len(self._columns.batches.values) / self._batch_count
        batch_work = len(self._conditions().columns) * (_RATING_WORK + value_work * values_per_batch)
        wanted = np.clip(tuning.SOFT_RATING_WORK * cycle_work / batch_work, *tuning.SOFT_RATING_BATCHES)
        return int(min(wanted, self._batch_count))

    def _settings_at(self, progress: float, step_count: int) -> DescentSettings:
        learning_rates = tuning.SOFT_TEXT_LEARNING_RATE if self._is_text else tuning.SOFT_LEARNING_RATE
        sharpnesses = tuning.SOFT_TEXT_SHARPNESS if self._is_text else tuning.SOFT_SHARPNESS
        floors = tuning.SOFT_TEXT_FLOOR if self._is_text else tuning.SOFT_FLOOR
        damping = min((tuning.SOFT_USUAL_STEPS / step_count) ** 0.5, 1)
        return DescentSettings(
            sharpness=np.float32(geometric(sharpnesses, progress)),
            floor=np.float32(geometric(floors, progress)),
            # Squaring the progress keeps the steps large for longer.
            learning_rate=np.float32(damping * geometric(learning_rates, progress**2)),
            gradient_decay=np.float32(tuning.SOFT_GRADIENT_DECAY),
            square_decay=np.float32(tuning.SOFT_SQUARE_DECAY),
        )

    def _as_sums(self, counting: CountingBody) -> SumBody:
        """Return sums that come close to a rule's counts of tests."""
        shape = (len(counting.needs), 1 + self._budget.terms + self._trial_terms)
        columns = np.full(shape, NO_COLUMN)
        weights = np.zeros(shape, np.float32)
        columns[:, _CONSTANT_TERM] = CONSTANT_COLUMN
        weights[:, _CONSTANT_TERM] = np.where(counting.needs > 0, 0.5 - counting.needs, tuning.SOFT_EMPTY_SUM)

        for condition, slot in np.argwhere(counting.features != NO_FEATURE):
            stand_in = self._stand_in(counting.features[condition, slot], counting.masks[condition, slot])
            weights[condition, _CONSTANT_TERM] += stand_in.offset
            if stand_in.column == NO_COLUMN:
                continue
            same_column = np.flatnonzero(columns[condition] == stand_in.column)
            term = same_column[0] if len(same_column) else slot + 1
            columns[condition, term] = stand_in.column
            weights[condition, term] += stand_in.weight

        mean_squares = np.full(shape, tuning.SOFT_FIRST_MEAN_SQUARE, np.float32)
        return SumBody(columns, weights, np.zeros(shape, np.float32), mean_squares)

    def _stand_in(self, feature: int, mask: np.uint64) -> LinearStandIn:
        if (feature, mask) not in self._stand_ins:
            table = self._annealer.table
            row_count = min(len(table.labels), tuning.SOFT_STAND_IN_ROWS)
            met = np.empty(row_count // WORD_BITS, np.uint64)
            mark(table, feature, mask, met)
            self._stand_ins[feature, mask] = self._columns.stand_in(feature, unpack(met))
        return self._stand_ins[feature, mask]

    def _conditions(self) -> SumBody:
        """Return a view of the conditions of all rules but the default, one after another."""
        return SumBody(*(array[:-1].reshape(-1, array.shape[2]) for array in self._rules.bodies))

    def _sums(self, batches: range) -> Array:
        """Return the sums by batch, condition and row."""
        body = self._conditions()
        sums = np.empty((len(batches), len(body.columns), BATCH_ROWS), np.float32)
        for place, batch in enumerate(batches):
            compute_sums(self._columns.batches, batch, body.columns, body.weights, sums[place])
        return sums

    def _gradients(self, batches: range, settings: DescentSettings) -> Array:
        """Return by row and condition how much raising the sum would lower the loss."""
        sums = self._sums(batches)
        for place, batch in enumerate(batches):
            labels = self._columns.batches.labels[batch]
            sums_to_gradients(sums[place], self._rules.labels, labels, settings.sharpness, settings.floor)
        return np.ascontiguousarray(sums.transpose(0, 2, 1)).reshape(-1, sums.shape[1])

    def _boundary_statistics(self, settings: DescentSettings, batch_count: int) -> _BoundaryStatistics:
        """Rate all columns for all conditions, on a random run of batches."""
        first = int(self._rng.integers(self._batch_count - batch_count + 1))
        gradients = self._gradients(range(first, first + batch_count), settings)
        rows = self._columns.matrix[first * BATCH_ROWS : (first + batch_count) * BATCH_ROWS]
        # Only rows near a condition's boundary have a gradient, so its size serves as their weight.
        nearness = np.abs(gradients)
        factors = [(rows, gradients), (rows, nearness), (rows * rows, nearness)]
        slopes, totals, squares = in_threads(lambda pair: (pair[0].T @ pair[1]).T, factors)

        total_nearness = totals[:, [CONSTANT_COLUMN]] + EPSILON
        means = totals / total_nearness
        scatter = np.maximum(squares - totals * means, 0)
        centred_slopes = slopes - means * slopes[:, [CONSTANT_COLUMN]]
        promise = centred_slopes**2 / (scatter + tuning.SOFT_PROMISE_RIDGE)
        columns = self._conditions().columns
        in_use = np.where(columns == NO_COLUMN, CONSTANT_COLUMN, columns)
        np.put_along_axis(promise, in_use, _NEVER_CHOSEN, axis=1)
        return _BoundaryStatistics(means, squares / total_nearness, scatter, promise)

    def _drop_surplus_terms(self, statistics: _BoundaryStatistics) -> None:
        """Keep as many terms of each sum as the budget allows: those that vary it most near its boundary."""
        columns, weights, mean_gradients, _ = self._conditions()
        conditions = np.arange(len(columns))[:, np.newaxis]
        influence = weights**2 * statistics.scatter[conditions, columns]
        influence[columns == NO_COLUMN] = _NEVER_CHOSEN
        by_influence = 1 + np.argsort(-influence[:, 1:], axis=1, kind="stable")
        surplus = by_influence[:, self._budget.terms :]

        # The constant takes over a dropped term's mean, so that the boundary stays in place.
        dropped_means = statistics.means[conditions, columns[conditions, surplus]]
        weights[:, _CONSTANT_TERM] += (weights[conditions, surplus] * dropped_means).sum(axis=1)
        columns[conditions, surplus] = NO_COLUMN
        weights[conditions, surplus] = 0
        mean_gradients[conditions, surplus] = 0

    def _add_trial_terms(self, statistics: _BoundaryStatistics, count: int) -> None:
        """Give each sum terms of weight 0 for its most promising columns."""
        if count == 0:
            return
        columns, _, _, mean_squares = self._conditions()
        conditions = np.arange(len(columns))[:, np.newaxis]
        best = np.argsort(-statistics.promise, axis=1, kind="stable")[:, :count]
        unused_first = 1 + np.argsort(columns[:, 1:] != NO_COLUMN, axis=1, kind="stable")
        terms = unused_first[:, : best.shape[1]]
        columns[conditions, terms] = np.where(statistics.promise[conditions, best] > 0, best, NO_COLUMN)
        # A term's gradient is the constant's times the column, which gives Adam a first estimate of its size.
        mean_squares[conditions, terms] = mean_squares[:, [_CONSTANT_TERM]] * statistics.mean_squares[conditions, best]

    def _renew_rules(self, batch_count: int) -> None:
        """Let the annealer's new rules replace weaker ones, and reorder, judging on the first batches."""
        rules = self._rules
        size = self._budget.rules
        temperature = tuning.LIST_MIN_TEMPERATURE
        rules.covers = self._hard_covers(batch_count)
        proposal_share = tuning.SOFT_TEXT_PROPOSAL_SHARE if self._is_text else tuning.SOFT_PROPOSAL_SHARE
        for rule in self._annealer.propose(rules, temperature, int(proposal_share * size) + 1):
            rules.insert(rule._replace(body=self._as_sums(rule.body)), temperature, self._rng)
        rules.truncate(size)
        rules.move_some(int(tuning.SOFT_MOVED_SHARE * size), temperature, self._rng)

    def _hard_covers(self, batch_count: int) -> Array:
        """Return for each rule the rows of the first batches on which all of its sums are positive."""
        chunks = []
        for start in range(0, batch_count, _CHUNK_BATCHES):
            batches = range(start, min(start + _CHUNK_BATCHES, batch_count))
            chunks.append(pack(self._sums(batches) > 0))
        by_condition = np.concatenate(chunks).transpose(1, 0, 2)
        by_rule = by_condition.reshape(len(self._rules) - 1, self._budget.conditions, -1)
        covers = np.bitwise_and.reduce(by_rule, axis=1)
        default_cover = np.full((1, covers.shape[1]), ALL)
        return np.concatenate([covers, default_cover])
