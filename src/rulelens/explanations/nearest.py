"""The nearest row that meets some literals.

Literals on one feature are met a feature at a time. Weighted sums and m-of-n tests tie features together, so where
those still fail, an integer program chooses all the values at once.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.explanations.neighbourhood import Changes, Neighbourhood, ValueRange
from rulelens.explanations.steps import without_float_noise
from rulelens.rules.conditions import Atom, Literal, Sum, WeightedSum, as_sum, term_ranges

_MAX_NEW_WORDS = 20  # Of the words that a row lacks, only so many in each sum get variables.
_MARGIN = 1e-5  # Keeps a sum clear of its threshold by more than the solver's tolerance.
_RELATIVE_GAP = 1e-3  # The solver stops once it is this close to the least distance.


class _SumLiteral(NamedTuple):
    """A weighted sum, or an m-of-n test as one, with the outcome that is asked of it."""

    test: WeightedSum
    holds: bool


class _FeatureUse(NamedTuple):
    """A term that reads some feature, and the number of the sum that it is in."""

    sum_number: int
    item: int | Atom
    weight: float


class _IntegerVariable(NamedTuple):
    """A whole number from 0 to ``limit``, of which each unit adds ``amount`` to a feature's new value at a ``cost``."""

    feature: int
    amount: float
    cost: float
    limit: int


def nearest_changes(around: Neighbourhood, literals: Sequence[Literal], deadline: Deadline) -> Changes | None:
    """Return the smallest changes after which a row meets the literals, or None if none were found in time."""
    required: dict[int, list[Literal]] = defaultdict(list)
    sums = []
    for literal in literals:
        if isinstance(literal.condition, Atom):
            required[literal.condition.feature].append(literal)
        else:
            sums.append(_SumLiteral(as_sum(literal.condition), literal.holds))

    changes = _meet_each_feature(around, required)
    if changes is None or _meets_sums(around, sums, changes):
        return changes
    return _meet_sums_too(around, required, sums, changes, deadline)


def _meet_each_feature(around: Neighbourhood, required: Mapping[int, list[Literal]]) -> Changes | None:
    """Move each feature to the nearest value that meets its own literals."""
    changes = {}
    for feature, literals in required.items():
        if around.meets(literals, {}):
            continue
        ranges = around.allowed_ranges(feature, literals)
        if not ranges:
            return None
        changes[feature] = min(ranges).value
    return changes


def _meets_sums(around: Neighbourhood, sums: Sequence[_SumLiteral], changes: Changes) -> bool:
    return all(around.holds(test, changes) == holds for test, holds in sums)


def _meet_sums_too(
    around: Neighbourhood,
    required: Mapping[int, list[Literal]],
    sums: Sequence[_SumLiteral],
    changes: Changes,
    deadline: Deadline,
) -> Changes | None:
    """Choose afresh the values of the features in the sums, and keep the ``changes`` to all others."""
    movable = set(required)
    for literal in sums:
        movable.update(_movable_features(around, literal))
    uses = _uses_by_feature(sums, movable)
    if not uses:
        return None
    program = _IntegerProgram(around, sums)
    for feature, own_uses in uses.items():
        program.add_feature(feature, own_uses, required.get(feature, []))

    # A sum may stop exactly on its upper bound. Only if rounding then puts it above is it kept clear of that as well.
    for upper_margin in (0.0, _MARGIN):
        values = program.solve(upper_margin, deadline)
        if values is None:
            return None
        values = changes | values
        if _meets_sums(around, sums, values):
            return _without_unchanged(around, values)
    return None


def _movable_features(around: Neighbourhood, literal: _SumLiteral) -> list[int]:
    """Return a sum's features, but of the words that the row lacks only those that help most."""
    total = literal.test.sum
    features = np.array(total.features)
    direction = 1 if literal.holds else -1
    help_given = term_ranges(total, around.schema) * direction
    is_absent = around.is_absent_word[features]
    helpful = np.flatnonzero(is_absent & (help_given > 0))
    most_helpful = helpful[np.argsort(-help_given[helpful])[:_MAX_NEW_WORDS]]
    return features[~is_absent].tolist() + features[most_helpful].tolist()


def _uses_by_feature(sums: Sequence[_SumLiteral], movable: set[int]) -> dict[int, list[_FeatureUse]]:
    uses = defaultdict(list)
    for sum_number, literal in enumerate(sums):
        total = literal.test.sum
        for item, weight, feature in zip(total.inputs, total.weights, total.features, strict=True):
            if feature in movable:
                uses[feature].append(_FeatureUse(sum_number, item, weight))
    return uses


def _without_unchanged(around: Neighbourhood, values: Changes) -> Changes:
    """Drop the values that the row has already. A missing one is among them, since no value is made missing."""
    return {
        feature: value for feature, value in values.items() if not math.isnan(value) and value != around.start[feature]
    }


class _IntegerProgram:
    """The least distance at which some sums lie on the wanted sides of their thresholds.

    Each feature has a binary variable for each of its ranges, of which exactly one is chosen. If a sum reads the
    feature as a number, further variables count the steps up and down within the chosen range. The first constraints
    are those of the sums, in their order, and bound how much each sum changes.
    """

    def __init__(self, around: Neighbourhood, sums: Sequence[_SumLiteral]) -> None:
        self._around = around
        self._sums = sums
        self._variables: list[_IntegerVariable] = []
        self._bounds: list[tuple[float, float]] = []
        self._coefficients: list[tuple[int, int, float]] = []  # Each is a constraint, a variable and a factor.
        for test, holds in sums:
            to_threshold = test.value - around.total(test.sum, {})
            if holds:
                self._add_constraint(to_threshold, np.inf)
            else:
                self._add_constraint(-np.inf, to_threshold)

    def add_feature(self, feature: int, uses: Sequence[_FeatureUse], required: Sequence[Literal]) -> None:
        """Let the program choose a feature's value among those that meet the ``required`` literals."""
        around = self._around
        one_range = self._add_constraint(1, 1)
        atoms = [use.item for use in uses if isinstance(use.item, Atom)]
        uses_as_number = [use for use in uses if not isinstance(use.item, Atom)]
        for values in around.allowed_ranges(feature, required, atoms):
            is_chosen = self._add_variable(_IntegerVariable(feature, values.value, values.cost, limit=1))
            self._coefficients.append((one_range, is_chosen, 1.0))
            for use in uses:
                shift = around.input_value(use.item, values.value) - around.input_value(use.item, around.start[feature])
                self._coefficients.append((use.sum_number, is_chosen, use.weight * shift))
            if uses_as_number:
                self._add_steps(feature, values, is_chosen, uses_as_number)

    def solve(self, upper_margin: float, deadline: Deadline) -> Changes | None:
        """Return each feature's chosen value, or None if no solution was found in time."""
        from scipy.optimize import LinearConstraint, milp  # Slow to import, and most rules have no sums.

        costs = [variable.cost for variable in self._variables]
        limits = np.array([variable.limit for variable in self._variables], float)
        result = milp(
            costs,
            integrality=np.ones(len(costs)),
            bounds=(0, limits),
            constraints=LinearConstraint(*self._scaled_constraints(upper_margin)),
            # With its presolve, HiGHS writes debugging lines to standard output.
            options={"time_limit": deadline.remaining, "mip_rel_gap": _RELATIVE_GAP, "presolve": False},
        )
        return None if result.x is None else self._values(result.x)

    def _add_constraint(self, low: float, high: float) -> int:
        self._bounds.append((low, high))
        return len(self._bounds) - 1

    def _add_variable(self, variable: _IntegerVariable) -> int:
        self._variables.append(variable)
        return len(self._variables) - 1

    def _add_steps(self, feature: int, values: ValueRange, is_chosen: int, uses: Sequence[_FeatureUse]) -> None:
        """Add the variables that move a number within a range, which must be 0 unless that range is chosen."""
        step = self._around.steps[feature]
        cost = step / self._around.span(feature)
        for limit, amount in ((values.steps_up, step), (values.steps_down, -step)):
            if limit == 0:
                continue
            step_count = self._add_variable(_IntegerVariable(feature, amount, cost, limit))
            within_range = self._add_constraint(-np.inf, 0)
            self._coefficients.append((within_range, step_count, 1.0))
            self._coefficients.append((within_range, is_chosen, -limit))
            for use in uses:
                self._coefficients.append((use.sum_number, step_count, use.weight * amount))

    def _scaled_constraints(self, upper_margin: float) -> tuple[sparse.csr_array, Array, Array]:
        """Return the matrix and its bounds, with each sum in units of its largest step so that one margin fits all."""
        constraints, variables, factors = zip(*self._coefficients, strict=True)
        shape = (len(self._bounds), len(self._variables))
        matrix = sparse.csr_array((np.array(factors, float), (constraints, variables)), shape)

        sum_count = len(self._sums)
        scale = np.ones(len(self._bounds))
        scale[:sum_count] = [1 / self._largest_step(literal.test.sum) for literal in self._sums]
        low, high = np.array(self._bounds, float).T * scale
        low[:sum_count] += _MARGIN  # A sum must exceed its threshold, not only reach it.
        high[:sum_count] -= upper_margin
        return sparse.diags_array(scale) @ matrix, low, high

    def _largest_step(self, total: Sum) -> float:
        """Return the most that one step of one input changes a sum, or 1 if nothing changes it."""
        steps = [1.0 if isinstance(item, Atom) else self._around.steps[item] for item in total.inputs]
        largest = max(abs(weight) * step for weight, step in zip(total.weights, steps, strict=True))
        return largest or 1.0

    def _values(self, solution: Array) -> Changes:
        """Add up each feature's value from its chosen range and its steps."""
        parts: dict[int, list[float]] = defaultdict(list)
        for variable, units in zip(self._variables, solution.tolist(), strict=True):
            if round(units) > 0:
                parts[variable.feature].append(variable.amount * round(units))
        # A value without steps may be the row's own, and must keep all of its digits.
        return {feature: own[0] if len(own) == 1 else without_float_noise(sum(own)) for feature, own in parts.items()}
