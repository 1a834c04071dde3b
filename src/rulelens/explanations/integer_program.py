"""The integer program that finds the least change after which some sums lie on the wanted sides of their thresholds.

Each feature has a binary variable for each of its ranges, of which exactly one is chosen. If a sum reads the feature as
a number, further variables count the steps up and down within the chosen range. How much an input of a sum changes is
then a linear expression in those variables, which is called its *shift*.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.explanations.neighbourhood import Changes, Neighbourhood, ValueRange
from rulelens.explanations.steps import without_float_noise
from rulelens.rules.conditions import Atom, Literal

NEARLY_LEAST_GAP = 1e-3  # The solver stops once it is this close to the least distance, as a share of it.
ANY_SOLUTION_GAP = 1.0  # No distance is negative, so the first solution is within this gap.

# Keeps a sum clear of its threshold by more than the solver's tolerance, in units of the sum's largest step.
_MARGIN = 1e-5
# The solver's variables are whole numbers only within a tolerance, and rounding can tip a sum that lies on its
# threshold. Where that spoils a solution, the margin is multiplied by this factor, up to so many times.
_MARGIN_GROWTH = 10
_MAX_ATTEMPTS = 7

Expression: TypeAlias = dict[int, float]
"""The factor of each variable in a linear expression."""


class Limit(NamedTuple):
    """The demand that an expression exceeds a threshold, or that it does not.

    ``largest_step`` is the most that one step of one input changes the expression.
    """

    expression: Expression
    threshold: float
    must_exceed: bool
    largest_step: float


class _Variable(NamedTuple):
    low: float
    high: float
    cost: float = 0.0
    is_whole: bool = True


class _Constraint(NamedTuple):
    expression: Expression
    low: float = -math.inf
    high: float = math.inf


def combined(terms: Iterable[tuple[float, Expression]]) -> Expression:
    """Return the sum of some expressions, each times its weight."""
    total: Expression = defaultdict(float)
    for weight, expression in terms:
        for variable, factor in expression.items():
            total[variable] += weight * factor
    return total


class IntegerProgram:
    """The changes that may be made to a row, as variables whose cost is the distance."""

    def __init__(self, around: Neighbourhood) -> None:
        self._around = around
        self._variables: list[_Variable] = []
        self._constraints: list[_Constraint] = []
        self._new_values: dict[int, Expression] = {}
        self._shifts: dict[int | Atom, Expression] = {}
        self._shift_bounds: dict[int, tuple[float, float]] = {}  # Of the features that are read as numbers.

    def add_feature(self, feature: int, inputs: Sequence[int | Atom], required: Sequence[Literal] = ()) -> None:
        """Let the program choose a feature's value, among those that meet the ``required`` literals.

        ``inputs`` are the ways in which sums read the feature: its tests, and the feature itself.
        """
        around = self._around
        atoms = [item for item in inputs if isinstance(item, Atom)]
        is_read_as_number = len(atoms) < len(inputs)
        ranges = around.allowed_ranges(feature, required, atoms)
        choices: Expression = {}
        self._constraints.append(_Constraint(choices, low=1, high=1))
        self._new_values[feature] = {}
        shifts: dict[int | Atom, Expression] = {item: {} for item in inputs}

        for values in ranges:
            is_chosen = self._add_variable(_Variable(0, 1, values.cost))
            choices[is_chosen] = 1.0
            self._new_values[feature][is_chosen] = values.value
            for item, shift in shifts.items():
                shift[is_chosen] = around.input_value(item, values.value) - around.start_value(item)
            if is_read_as_number:
                steps = self._add_steps(feature, values, is_chosen)
                self._new_values[feature] |= steps
                shifts[feature] |= steps

        self._shifts |= shifts
        if is_read_as_number:
            self._shift_bounds[feature] = self._bounds_of_shift(feature, ranges)

    def shift(self, item: int | Atom) -> Expression:
        """Return how much an input changes. One whose feature was not added does not."""
        return self._shifts.get(item, {})

    def shift_of_product(self, gate: Literal, item: int | Atom) -> Expression:
        """Return how much an input changes that counts only where the literal ``gate`` is met.

        With g for the gate, 1 or 0, that is ``shift(g) * old input + new g * shift(input)``. The second part gets a
        variable of its own, which McCormick's four inequalities make equal to it.
        """
        assert isinstance(gate.condition, Atom)
        gate_shift = combined([(1.0 if gate.holds else -1.0, self.shift(gate.condition))])
        old_gate = float(self._around.meets([gate], {}))

        # The new variable counts in steps, which keeps the factors of a size that suits the solver.
        step = self.step(item)
        low, high = (-1.0, 1.0) if isinstance(item, Atom) else self._shift_bounds[item]
        low /= step
        high /= step
        product = {self._add_variable(_Variable(low, high, is_whole=False)): 1.0}
        left_out = combined([(1 / step, self.shift(item)), (-1.0, product)])
        self._constraints += [
            # Where the gate is 0, so is the product.
            _Constraint(combined([(1.0, product), (-low, gate_shift)]), low=low * old_gate),
            _Constraint(combined([(1.0, product), (-high, gate_shift)]), high=high * old_gate),
            # Where it is 1, the product leaves out nothing of the input's shift.
            _Constraint(combined([(1.0, left_out), (low, gate_shift)]), low=low * (1 - old_gate)),
            _Constraint(combined([(1.0, left_out), (high, gate_shift)]), high=high * (1 - old_gate)),
        ]
        return combined([(self._around.start_value(item), gate_shift), (step, product)])

    def step(self, item: int | Atom) -> float:
        """Return the least by which an input changes."""
        return 1.0 if isinstance(item, Atom) else self._around.steps[item]

    def solve(
        self,
        limits: Sequence[Limit],
        are_met: Callable[[Changes], Sequence[bool]],
        deadline: Deadline,
        gap: float = NEARLY_LEAST_GAP,
        max_distance: float = math.inf,
    ) -> Changes | None:
        """Return the least changes that keep the limits, or None if none were found in time.

        Parameters
        ----------
        limits : sequence of Limit
            What the changes must achieve.
        are_met : callable
            Says of each limit whether some changes keep it, in the rules' own arithmetic.
        deadline : Deadline
            When to return the best changes so far.
        gap : float
            The share by which the distance may exceed the least.
        max_distance : float
            Changes that go further are of no interest.
        """
        costs = {index: variable.cost for index, variable in enumerate(self._variables)}
        is_near = [_Constraint(costs, high=max_distance)] if max_distance < math.inf else []
        # An expression that must not exceed its threshold may stop exactly on it.
        margins = np.array([_MARGIN if limit.must_exceed else 0.0 for limit in limits])
        for _ in range(_MAX_ATTEMPTS):
            constraints = [*map(_with_margin, limits, margins), *self._constraints, *is_near]
            solution = self._run_solver(constraints, deadline, gap)
            if solution is None:
                return None
            changes = self._changes(solution)
            is_missed = ~np.array(are_met(changes), bool)
            if not is_missed.any():
                return changes
            margins[is_missed] = np.maximum(margins[is_missed] * _MARGIN_GROWTH, _MARGIN)
        return None

    def _add_variable(self, variable: _Variable) -> int:
        self._variables.append(variable)
        return len(self._variables) - 1

    def _add_steps(self, feature: int, values: ValueRange, is_chosen: int) -> Expression:
        """Return how far a number moves within a range, which is not at all unless that range is chosen."""
        step = self._around.steps[feature]
        cost = step / self._around.span(feature)
        movement = {}
        for most_steps, amount in ((values.steps_up, step), (values.steps_down, -step)):
            if most_steps > 0:
                step_count = self._add_variable(_Variable(0, most_steps, cost))
                self._constraints.append(_Constraint({step_count: 1.0, is_chosen: -most_steps}, high=0))
                movement[step_count] = amount
        return movement

    def _bounds_of_shift(self, feature: int, ranges: Sequence[ValueRange]) -> tuple[float, float]:
        """Return how far a number can fall, as a negative shift, and how far it can rise."""
        step = self._around.steps[feature]
        low = 0.0
        high = 0.0
        for values in ranges:
            shift = self._around.input_value(feature, values.value) - self._around.start_value(feature)
            low = min(low, shift - values.steps_down * step)
            high = max(high, shift + values.steps_up * step)
        return low, high

    def _run_solver(self, constraints: Sequence[_Constraint], deadline: Deadline, gap: float) -> Array | None:
        from scipy.optimize import LinearConstraint, milp  # Slow to import, and most rules have no sums.

        expressions, lower_sides, upper_sides = zip(*constraints, strict=True)
        lows, highs, costs, are_whole = np.array(self._variables, float).T
        result = milp(
            costs,
            integrality=are_whole,
            bounds=(lows, highs),
            constraints=LinearConstraint(_as_matrix(expressions, len(costs)), lower_sides, upper_sides),
            # With its presolve, HiGHS writes debugging lines to standard output.
            options={"time_limit": deadline.remaining, "mip_rel_gap": gap, "presolve": False},
        )
        return result.x

    def _changes(self, solution: Array) -> Changes:
        """Add up each feature's value from its chosen range and its steps, and keep those that are new."""
        counts = np.rint(solution).tolist()
        changes = {}
        for feature, new_value in self._new_values.items():
            parts = [amount * counts[variable] for variable, amount in new_value.items() if counts[variable] > 0]
            # A value without steps may be the row's own, and must keep all of its digits.
            value = parts[0] if len(parts) == 1 else without_float_noise(sum(parts))
            # No value is made missing, so a missing one is the row's own.
            if not math.isnan(value) and value != self._around.start[feature]:
                changes[feature] = value
        return changes


def _with_margin(limit: Limit, margin: float) -> _Constraint:
    """Return a limit as a constraint in units of its largest step, so that one margin fits all."""
    scale = 1 / (limit.largest_step or 1.0)
    expression = combined([(scale, limit.expression)])
    if limit.must_exceed:
        return _Constraint(expression, low=limit.threshold * scale + margin)
    return _Constraint(expression, high=limit.threshold * scale - margin)


def _as_matrix(expressions: Sequence[Expression], variable_count: int) -> sparse.csr_array:
    rows = [row for row, expression in enumerate(expressions) for _ in expression]
    variables = [variable for expression in expressions for variable in expression]
    factors = [factor for expression in expressions for factor in expression.values()]
    return sparse.csr_array((np.array(factors, float), (rows, variables)), (len(expressions), variable_count))
