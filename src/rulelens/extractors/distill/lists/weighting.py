"""Train a list whose conditions are weighted sums, starting from the annealer's list."""

from __future__ import annotations

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL, pack, unpack
from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.threads import in_threads
from rulelens.extractors.distill.binned_rows import mark
from rulelens.extractors.distill.lists.annealing import Annealer, Budget
from rulelens.extractors.distill.lists.inputs import Inputs
from rulelens.extractors.distill.lists.ordering import Ordering
from rulelens.extractors.distill.lists.soft import F, add_up, descend, pull_on_sums
from rulelens.extractors.distill.queries import BATCH_ROWS
from rulelens.rules.conditions import Literal, Sum, WeightedSum
from rulelens.rules.graph import Leaf, Rule


class _Schedule(NamedTuple):
    """Each setting at the start and at the end of training."""

    rate: tuple[float, float]
    sharpness: tuple[float, float]
    floor: tuple[float, float]
    renewal: float
    """The new rules tried in each cycle, as a share of the budget."""


_TABLES = _Schedule(rate=(0.03, 0.001), sharpness=(0.7, 4.0), floor=(0.02, 0.5), renewal=0.25)
# A word is in few rows of a batch, so its gradient is noisy and wants smaller steps.
_TEXT = _Schedule(rate=(0.01, 0.001), sharpness=(0.5, 2.0), floor=(0.002, 0.1), renewal=0)
_USUAL_STEPS, _MOST_STEPS = 400, 1500  # In each half of a cycle.
_OPEN = 1.5  # The sum of a condition that has no terms yet: true, but not so true that it cannot learn.


def _stand_in(annealer: Annealer, inputs: Inputs, feature: int, mask: np.uint64) -> tuple[int, float, float]:
    met = np.empty(min(annealer.words, 256), np.uint64)
    mark(annealer.table, feature, mask, met)
    return inputs.stand_in(feature, unpack(met))


class Weigher:
    """Its `Ordering` has the parts columns, weights and moments, by condition and term; term 0 is the constant."""

    def __init__(
        self, annealer: Annealer, inputs: Inputs, budget: Budget, is_text: bool, rng: np.random.Generator
    ) -> None:
        self._annealer, self._inputs, self._rng, self._budget = annealer, inputs, rng, budget
        self._spare = budget.terms // 3 + 1  # Terms on trial, beyond the budget.
        self._schedule = _TEXT if is_text else _TABLES
        self._batch_count = len(inputs.batches.labels)
        self._stand_in = cache(partial(_stand_in, annealer, inputs))
        source = annealer.rules
        parts = zip(*(self._soften(*rule) for rule in zip(*source.parts, strict=True)), strict=True)
        self.rules = Ordering(source.of_class, source.labels.copy(), source.fires, tuple(map(np.stack, parts)))

    def _soften(self, features: Array, masks: Array, needs: Array) -> tuple[Array, Array, Array]:
        """Return sums that come close to a rule's counts of atoms."""
        shape = len(needs), 1 + self._budget.terms + self._spare
        columns, weights, moments = np.full(shape, -1), np.zeros(shape, F), np.zeros((*shape, 2), F)
        columns[:, 0], weights[:, 0] = 0, np.where(needs > 0, 0.5 - needs, _OPEN)
        moments[..., 1] = 0.1
        for test, slot in zip(*np.nonzero(features >= 0), strict=True):
            column, weight, offset = self._stand_in(features[test, slot], masks[test, slot])
            place = np.flatnonzero(columns[test] == column)[0] if column > 0 and column in columns[test] else slot + 1
            columns[test, place] = column
            weights[test, place] += weight
            weights[test, 0] += offset
        return columns, weights, moments

    def _flat(self) -> tuple[Array, Array, Array]:
        """Return views of the parts with an entry per condition, the default rule left out."""
        columns, weights, moments = (part[:-1].reshape(-1, *part.shape[2:]) for part in self.rules.parts)
        return columns, weights, moments

    def _sums(self, columns: Array, weights: Array, batches: range) -> Array:
        sums = np.empty((len(batches), len(columns), BATCH_ROWS), F)
        for place, batch in enumerate(batches):
            add_up(self._inputs.batches, batch, columns, weights, sums[place])
        return sums

    def _holds(self, batch_count: int) -> Array:
        """Return the rows of the first batches on which each rule's each condition holds."""
        columns, weights, _ = self._flat()
        spans = (range(start, min(start + 32, batch_count)) for start in range(0, batch_count, 32))
        words = np.concatenate([pack(self._sums(columns, weights, span) > 0) for span in spans])
        return words.transpose(1, 0, 2).reshape(len(self.rules) - 1, self._budget.conditions, -1)

    def _harden(self, batch_count: int) -> None:
        """Set the rows on which the rules fire."""
        fires = np.bitwise_and.reduce(self._holds(batch_count), axis=1)
        self.rules.fires = np.concatenate([fires, np.full((1, fires.shape[1]), ALL)])

    def _trade_terms(self, sharpness: F, floor: F, count: int, add: int) -> None:
        """Keep each sum's most telling terms on ``count`` batches, and put ``add`` promising columns on trial."""
        columns, weights, moments = self._flat()
        first = int(self._rng.integers(self._batch_count - count + 1))
        pulls = self._sums(columns, weights, range(first, first + count))
        for place in range(count):
            pull_on_sums(pulls[place], self.rules.labels, self._inputs.batches.labels[first + place], sharpness, floor)
        pulls = np.ascontiguousarray(pulls.transpose(0, 2, 1)).reshape(-1, len(columns))
        rows = self._inputs.matrix[first * BATCH_ROWS : (first + count) * BATCH_ROWS]
        # The rows near a condition's boundary are those that pull at it; columns are measured among them.
        nearness = np.abs(pulls)
        products = (rows, pulls), (rows, nearness), (rows * rows, nearness)
        slope, total, squares = in_threads(lambda pair: (pair[0].T @ pair[1]).T, products)
        mean = total / (total[:, :1] + 1e-9)
        spread = np.maximum(squares - total * mean, 0)
        promise = (slope - mean * slope[:, :1]) ** 2 / (spread + 1)
        tests = np.arange(len(columns))[:, None]
        promise[tests, np.maximum(columns, 0)] = -1

        telling = np.where(columns > 0, weights**2 * spread[tests, columns], -1)[:, 1:]
        spare = 1 + np.argsort(-telling, axis=1, kind="stable")[:, self._budget.terms :]
        weights[:, 0] += (weights[tests, spare] * mean[tests, columns[tests, spare]]).sum(axis=1)
        columns[tests, spare], weights[tests, spare], moments[tests, spare, 0] = -1, 0, 0
        if add:
            best = np.argsort(-promise, axis=1, kind="stable")[:, :add]
            vacant = 1 + np.argsort(columns[:, 1:] >= 0, axis=1, kind="stable")[:, : best.shape[1]]
            columns[tests, vacant] = np.where(promise[tests, best] > 0, best, -1)
            moments[tests, vacant, 1] = moments[:, :1, 1] * squares[tests, best] / (total[:, :1] + 1e-9)

    def _renew(self, batch_count: int) -> None:
        """Let the annealer's new rules replace weaker ones, and reorder."""
        rules, size = self.rules, self._budget.rules
        self._harden(batch_count)
        for label, fire, parts in self._annealer.propose(rules, 0.01, int(self._schedule.renewal * size) + 1):
            rules.insert(label, fire, self._soften(*parts), 0.01, self._rng)
        rules.shrink(size)
        for rule in self._rng.permutation(len(rules) - 1)[: size // 4]:
            rules.move(rule, 0.01, self._rng)

    def train(self, work: float, deadline: Deadline) -> None:
        """Descend in cycles, each of which tries new rules and terms, while the list hardens and the steps shrink."""
        cycle, cycles, (tests, terms) = 0, int(np.clip(work / 2e8, 8, 30)), self._flat()[0].shape
        batches = self._inputs.batches
        steps = int(min(0.3 * work / cycles / (tests * (250 + 30 * terms)), _MOST_STEPS)) + 1
        # More steps must be smaller, or the weights grow until no row near a boundary is left to learn from.
        damping = min((_USUAL_STEPS / steps) ** 0.5, 1)
        # The products that weigh all columns run at several values a nanosecond if dense.
        per_batch = tests * (2000 + len(batches.values) / self._batch_count * (0.4 if len(batches.rows) else 0.06))
        sample = int(min(np.clip(0.25 * work / cycles / per_batch, 8, 512), self._batch_count))
        hurried = deadline.progress()
        while (progress := hurried(cycle / cycles)) < 1:
            rate, sharpness, floor = (
                F(start * (end / start) ** progress**power)
                for (start, end), power in zip(self._schedule[:3], (2, 1, 1), strict=True)
            )
            for add in self._spare, 0:
                order = self._rng.integers(self._batch_count, size=steps)
                descend(batches, order, self.rules.labels, *self._flat(), sharpness, floor, F(damping * rate))
                if progress < 0.8:
                    self._trade_terms(sharpness, floor, sample, add)
            if progress < 0.7 and not deadline.passed:
                self._renew(min(2 * sample, self._batch_count))
            cycle += 1

    def listed(self) -> list[Rule]:
        """Return the list in the features' own units."""
        inputs, rules = self._inputs, []
        for label, columns, weights, _ in zip(self.rules.labels, *self.rules.parts, strict=True):
            literals = []
            for own, factors in zip(columns, weights.astype(np.float64), strict=True):
                used = np.flatnonzero((own > 0) & (factors != 0))
                scaled = factors[used] / inputs.scale[own[used]]
                total = Sum(tuple(inputs.items[column - 1] for column in own[used]), tuple(scaled.tolist()))
                literals.append(Literal(WeightedSum(total, float(scaled @ inputs.centre[own[used]] - factors[0]))))
            rules.append(Rule(tuple(literals), Leaf(int(label))))
        return [*rules[:-1], Rule((), rules[-1].leaf)]
