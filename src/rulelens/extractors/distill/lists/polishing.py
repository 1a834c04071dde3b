"""Make a list as easy to read as it can be at little cost: fewer parts, whole weights and short thresholds."""

import math
from collections.abc import Iterator

import numpy as np

from rulelens._core.bitsets import ALL, class_sets, overlap, pack, unpack
from rulelens._core.deadline import Deadline
from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array, Matrix, matrix_view
from rulelens.extractors.distill.cuts import best_cut
from rulelens.extractors.distill.lists.ordering import Ordering
from rulelens.induction.splits import column
from rulelens.rules.conditions import Atom, Literal, MofN, Sum, Threshold, WeightedSum, above, mentions
from rulelens.rules.evaluator import holds
from rulelens.rules.graph import Rule
from rulelens.schema import Schema

_NEAR_ROWS = 2048


def _roundings(weights: Array) -> Iterator[Array]:
    """Yield whole multiples of the weights, more or less, from the plainest to the most exact."""
    largest, smallest = np.abs(weights).max(), np.abs(weights[weights != 0]).min()
    for top in 1, 2, 3, 5, 9:
        yield np.rint(weights / largest * top)
    for unit, digits in (1, 1), (1, 2), (3, 2), (10, 2), (100, 3):
        yield np.rint([rounded(weight / smallest * unit, digits) for weight in weights])


class Polisher:
    """Simplifies a list on labelled rows, where a term must mend more than the share ``price`` of them to stay."""

    def __init__(self, rows: Matrix, labels: Array, class_count: int, schema: Schema, price: float) -> None:
        self._rows = np.asfortranarray(rows) if isinstance(rows, np.ndarray) else rows  # Tests read columns.
        self._schema, self._price = schema, price * len(labels)
        self._of_class = class_sets(labels, class_count)
        self._everything = np.full(len(labels) // 64, ALL)

    def _met(self, literal: Literal) -> Array:
        return pack(holds(literal.condition, self._rows, self._schema) == literal.holds)

    def _all_of(self, sets: list[Array]) -> Array:
        return np.bitwise_and.reduce([self._everything, *sets])

    def polish(self, rules: list[Rule], deadline: Deadline) -> list[Rule]:
        """Return the list with each condition, in turn, dropped or put in its plainest form."""
        met = [[self._met(literal) for literal in rule.literals] for rule in rules]
        labels = np.array([rule.leaf.label for rule in rules])
        order = Ordering(
            self._of_class, labels, np.stack([self._all_of(sets) for sets in met]), (np.arange(len(rules)),)
        )
        order.shrink(len(rules), self._prices(rules, order))
        right, reach = order.right(), self._everything
        for place, index in enumerate(order.parts[0][:-1]):
            own = self._of_class[labels[index]]
            good, bad = reach & own & ~right[place + 1], reach & ~own & right[place + 1]
            pending, done, sets = list(rules[index].literals), [], met[index]
            for literal in pending:
                mine, others = sets.pop(0), self._all_of(sets)
                stake = others & (good | bad)
                if overlap(stake & ~mine, bad) - overlap(stake & ~mine, good) > self._price:
                    rows = np.flatnonzero(unpack(stake))[: _NEAR_ROWS if deadline.passed else None]
                    done.append(self._plainest(literal, rows, np.where(unpack(good)[rows], 1.0, -1.0)))
                    sets.append(mine if done[-1] == literal else self._met(done[-1]))
            rules[index], order.fires[place] = Rule(tuple(done), rules[index].leaf), self._all_of(sets)
            reach = reach & ~order.fires[place]
        order.shrink(len(rules), self._prices(rules, order))
        return [rules[index] for index in order.parts[0]]

    def _prices(self, rules: list[Rule], order: Ordering) -> Array:
        terms = [sum(len(mentions(test)) for test, _ in rules[index].literals) for index in order.parts[0][:-1]]
        return self._price * np.array(terms) / 2

    def _values(self, item: int | Atom, rows: Array) -> Array:
        if isinstance(item, int):
            return np.nan_to_num(column(matrix_view(self._rows), rows, item), nan=self._schema[item].fill)
        return holds(item, self._rows, self._schema)[rows].astype(np.float64)

    def _plainest(self, literal: Literal, rows: Array, gains: Array) -> Literal:
        """Return the literal's plainest form on the rows whose fate it settles; ``gains`` says which want it met."""
        test, wanted = literal
        if isinstance(test, WeightedSum):
            return self._plainest_sum(test, rows, gains) or literal
        if not isinstance(test, Threshold) or test.value in (0, math.inf):
            return literal
        values = column(matrix_view(self._rows), rows, test.feature)
        known = ~np.isnan(values)
        values, gains = values[known], gains[known] * (1 if wanted else -1)
        cut = best_cut(values, gains, self._price / 2)
        if cut is None or gains @ (values > cut) < gains @ (values > test.value) - self._price / 2:
            return literal
        return Literal(above(self._schema, test.feature, cut, test.missing), wanted)

    def _mention(self, test: WeightedSum, values: Array, gains: Array) -> Literal | None:
        """Return "mentions any of" or "none of" some of a sum's words, if that does as well as the sum."""
        weights, items = np.array(test.sum.weights), test.sum.inputs
        are_words = np.array([isinstance(item, int) and self._schema[item].kind == "word" for item in items])
        for sign in 1, -1:
            terms = np.flatnonzero(are_words & (sign * weights > 0)).tolist()
            hits = (values[terms] > 0).sum(axis=0)
            for term in sorted(terms, key=lambda term: abs(weights[term])):
                if sign * gains @ ((hits == 1) & (values[term] > 0)) <= self._price:
                    terms.remove(term)
                    hits -= values[term] > 0
            slack = self._price * (len(items) - len(terms) / 2)
            if terms and gains @ ((hits > 0) == (sign > 0)) >= gains @ (weights @ values > test.value) - slack:
                words = tuple(Literal(above(self._schema, test.sum.features[term], 0.0)) for term in terms)
                return Literal(MofN(1, words) if len(words) > 1 else words[0].condition, sign > 0)
        return None

    def _plainest_sum(self, test: WeightedSum, rows: Array, gains: Array) -> Literal | None:
        values = np.array([self._values(item, rows) for item in test.sum.inputs])
        weights = np.array(test.sum.weights)
        if (mention := self._mention(test, values, gains)) is not None:
            return mention
        distances = np.abs(weights @ values - test.value)
        near = np.argsort(distances, kind="stable")[:_NEAR_ROWS]
        centre = values[:, near[: len(near) // 4 + 1]].mean(axis=1)

        def gain(trial: Array, cut: float) -> float:
            """Return the gain of other weights, at the better of ``cut`` and the best cut near the boundary."""
            sums = trial @ values
            refitted = best_cut(sums[near], gains[near], 0)
            return max(gains @ (sums > value) for value in (cut, cut if refitted is None else refitted))

        def turned(trial: Array) -> float:
            """Return the threshold that keeps the boundary where it crosses the rows."""
            return float(trial @ centre + (test.value - weights @ centre) * (trial @ weights) / (weights @ weights))

        kept, most = weights.copy(), gain(weights, test.value)
        for term in np.argsort(np.abs(weights) * values[:, near].std(axis=1), kind="stable")[:-1]:
            trial = np.where(np.arange(len(kept)) == term, 0, kept)
            if (value := gain(trial, turned(trial))) < most - self._price:
                break
            kept, most = trial, value
        slack = self._price * np.count_nonzero(kept) / 2
        for whole in _roundings(kept):
            if gain(whole, turned(whole)) >= most - slack:
                break
        whole /= np.gcd.reduce(whole.astype(np.int64)) if np.abs(whole).max() < 2**62 else 1
        sign = 1.0 if whole.sum() > 0 else -1.0  # Mostly positive weights read better, against an upper bound.
        cut = best_cut(sign * whole @ values, sign * gains, self._price / 2)
        if cut is None:
            return None
        terms = [term for term in np.argsort(-sign * whole, kind="stable") if whole[term]]
        items = tuple(test.sum.inputs[term] for term in terms)
        if len(items) > 1:
            return Literal(WeightedSum(Sum(items, tuple((sign * whole[terms]).tolist())), cut), sign > 0)
        return Literal(above(self._schema, items[0], cut) if isinstance(items[0], int) else items[0], sign > 0)
