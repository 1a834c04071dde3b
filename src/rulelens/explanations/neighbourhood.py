"""The changes that may be made to one row, and how far each takes it.

Distance adds up over the changed features. A number adds its change as a share of its training range. A category or a
filled-in missing value adds 1. A word adds 1 as well as the change in its weight. Numbers stay within their training
range and move in the steps of `rulelens.explanations.steps`.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from rulelens._core.matrix import Array
from rulelens.explanations.freedom import Freedom
from rulelens.explanations.steps import ceil_steps, floor_steps, step_sizes, value_of_steps
from rulelens.rules.conditions import Atom, Condition, Literal, Sum, Threshold, as_sum, feature_of
from rulelens.schema import Schema

Changes: TypeAlias = dict[int, float]
"""The new encoded value of each changed feature."""


class ValueRange(NamedTuple):
    """Consecutive values of one feature on which every test in question has the same outcome.

    Attributes
    ----------
    cost : float
        The distance that a change to ``value`` adds. It is the first field, so the cheapest range is the `min`.
    value : float
        The range's value that is nearest to the row's own.
    steps_up, steps_down : int
        How far the range reaches from there.
    """

    cost: float
    value: float
    steps_up: int = 0
    steps_down: int = 0


class Neighbourhood:
    """The rows that one row can be changed into.

    Parameters
    ----------
    schema : Schema
        The features.
    start : ndarray of shape (features,)
        The encoded row.
    freedom : Freedom
        The features that may not change, and those that may change in one direction only.

    Attributes
    ----------
    steps : list of float
        The step in which each feature moves.
    is_absent_word : ndarray of bool
        Marks the words that the row lacks.
    """

    def __init__(self, schema: Schema, start: Array, freedom: Freedom) -> None:
        self.schema = schema
        self.start: list[float] = start.tolist()
        self.steps: list[float] = step_sizes(schema).tolist()
        self.is_absent_word = (schema.field("kind") == "word") & (start == 0)
        self._freedom = freedom

    def holds(self, condition: Condition, changes: Changes) -> bool:
        """Return whether a condition holds on the changed row."""
        if isinstance(condition, Atom):
            return _atom_holds(condition, changes.get(condition.feature, self.start[condition.feature]))
        test = as_sum(condition)
        return self.total(test.sum, changes) > test.value

    def meets(self, literals: Iterable[Literal], changes: Changes) -> bool:
        """Return whether the changed row meets all of the literals."""
        return all(self.holds(condition, changes) == holds for condition, holds in literals)

    def total(self, terms: Sum, changes: Changes) -> float:
        """Return a sum's value on the changed row, added in the evaluator's order."""
        total = 0.0
        for item, weight, feature in zip(terms.inputs, terms.weights, terms.features, strict=True):
            total += weight * self.input_value(item, changes.get(feature, self.start[feature]))
        return total

    def input_value(self, item: int | Atom, value: float) -> float:
        """Return what an input of a sum counts when its feature has this value."""
        if isinstance(item, Atom):
            return float(_atom_holds(item, value))
        return self.schema[item].fill if math.isnan(value) else value

    def start_value(self, item: int | Atom) -> float:
        """Return what an input of a sum counts on the row itself."""
        return self.input_value(item, self.start[feature_of(item)])

    def changed_row(self, changes: Changes) -> Array:
        """Return the changed row as a matrix of one row."""
        row = np.array([self.start])
        row[0, list(changes)] = list(changes.values())
        return row

    def distance(self, changes: Changes) -> float:
        """Return how far the changed row lies from the row itself."""
        return sum(self._cost(feature, value) for feature, value in changes.items())

    def span(self, feature: int) -> float:
        """Return the change in a number that adds a distance of 1."""
        width = self.schema[feature].high - self.schema[feature].low
        return width or 1.0

    def allowed_ranges(
        self, feature: int, required: Sequence[Literal], other_tests: Sequence[Atom] = ()
    ) -> list[ValueRange]:
        """Return the values of a feature that meet its ``required`` literals, split wherever another test changes."""
        tests = [condition for condition, _ in required if isinstance(condition, Atom)]
        ranges = self._ranges(feature, [*tests, *other_tests])
        return [values for values in ranges if self.meets(required, {feature: values.value})]

    def _cost(self, feature: int, value: float) -> float:
        kind = self.schema[feature].kind
        start = self.start[feature]
        if kind == "category" or math.isnan(start) or math.isnan(value):
            return 1.0
        share_of_range = abs(value - start) / self.span(feature)
        return share_of_range + 1 if kind == "word" else share_of_range

    def _ranges(self, feature: int, tests: Sequence[Atom]) -> Iterator[ValueRange]:
        """Yield the row's own value, and then all that the feature may be changed to."""
        start = self.start[feature]
        yield ValueRange(0.0, start)
        if feature in self._freedom.fixed:
            return
        is_category = self.schema[feature].kind == "category"
        ranges = self._other_categories(feature) if is_category else self._number_ranges(feature, tests)
        direction = self._freedom.directions.get(feature)
        for values in ranges:
            # Each range lies on one side of the row's own value, and a missing value has no sides.
            if direction is None or math.isnan(start) or (values.value > start) == (direction > 0):
                yield values

    def _other_categories(self, feature: int) -> Iterator[ValueRange]:
        for code in range(len(self.schema[feature].categories)):
            if code != self.start[feature]:
                yield ValueRange(1.0, float(code))

    def _number_ranges(self, feature: int, tests: Sequence[Atom]) -> Iterator[ValueRange]:
        """Split a number's training range at each threshold, at the row's own value and, for a word, at zero."""
        about = self.schema[feature]
        step = self.steps[feature]
        start = about.fill if math.isnan(self.start[feature]) else self.start[feature]
        cuts = {test.value for test in tests if isinstance(test, Threshold) and test.value < math.inf}
        cuts.add(start)
        if about.kind == "word":
            cuts.add(0.0)

        # From here on, values are counted in steps. A range begins after one edge and ends on the next.
        first_edge = floor_steps(min(about.low, start), step) - 1
        last_edge = ceil_steps(max(about.high, start), step)
        edges = {first_edge, last_edge} | {floor_steps(cut, step) for cut in cuts}
        for before, highest in pairwise(sorted(edge for edge in edges if first_edge <= edge <= last_edge)):
            lowest = before + 1
            nearest = highest if value_of_steps(highest, step) <= start else lowest
            value = value_of_steps(nearest, step)
            yield ValueRange(self._cost(feature, value), value, steps_up=highest - nearest, steps_down=nearest - lowest)


def _atom_holds(atom: Atom, value: float) -> bool:
    if math.isnan(value):
        return atom.missing
    if isinstance(atom, Threshold):
        return value > atom.value
    return value in atom.codes
