"""Counterfactuals for a number: a small change after which it is at least, or at most, some value.

The rules and the network are both *cut* at that value. That leaves two classes, "reached" and "not reached", on which
the searches for classes work as they are.
"""

from __future__ import annotations

import math
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens._core.validation import require
from rulelens.errors import InputError
from rulelens.explanations.counterfactual import Counterfactual, find, find_confirmed
from rulelens.explanations.freedom import Freedom
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.conditions import Sum, WeightedSum
from rulelens.rules.formula import Formula
from rulelens.rules.graph import Graph, GraphBuilder, Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ClassScore, Score
from rulelens.rules.support import Support
from rulelens.schema.user_rows import UserRows

if TYPE_CHECKING:
    from rulelens.networks.oracle import Oracle

# The class indices of a cut. The first class wins a tie, so a number that equals the value reaches it.
_REACHED = 0
_NOT_REACHED = 1
_LEAST_SHORTFALL = 1e-12  # In log odds. A smaller one would be rounded to a tie.


class NumberGoal:
    """The demand that a number is at least, or at most, some value.

    Parameters
    ----------
    rules : RuleModel
        Rules that give a number.
    value : float
        The value to reach.
    is_minimum : bool
        Whether the number must be at least that value, and not at most.
    """

    def __init__(self, rules: RuleModel, value: float, is_minimum: bool) -> None:
        assert rules.graph.bounds is not None
        self._rules = rules
        self._bounds = rules.graph.bounds
        self._value = value
        self._is_minimum = is_minimum
        # Times this sign, the number must be at most the value in both cases.
        self._sign = -1.0 if is_minimum else 1.0
        classes = np.array([_REACHED, _NOT_REACHED])
        record = replace(rules.record, graph=self._cut_graph(), classes=classes, support=Support.unknown(len(classes)))
        self._cut = RuleModel(record)

    @classmethod
    def of(cls, rules: RuleModel, to: Any, at_least: float | None, at_most: float | None) -> NumberGoal | None:
        """Check the settings of a counterfactual, and return its goal. Rules that give a class have none."""
        given = {name: value for name, value in [("at_least", at_least), ("at_most", at_most)] if value is not None}
        if not rules.gives_number:
            if given:
                raise InputError("at_least and at_most are for a number, but these rules give a class; name it as to=")
            return None
        if to is not None or len(given) != 1:
            raise InputError(
                f"these rules give a number, {rules.target}, so a counterfactual takes no to=, and needs the value to "
                "reach as either at_least= or at_most="
            )
        ((name, value),) = given.items()
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        require(is_number and math.isfinite(value), name, value, "a finite number")
        return cls(rules, float(value), is_minimum=name == "at_least")

    def find(self, row: UserRows, freedom: Freedom, time_limit: float) -> Counterfactual | None:
        """Return the smallest change after which the rules' number reaches the value, or None if none was found."""
        found = find(self._cut, row, _REACHED, freedom, time_limit)
        return None if found is None else self._in_numbers(found)

    def find_confirmed(
        self, row: UserRows, freedom: Freedom, time_limit: float, oracle: Oracle
    ) -> Counterfactual | None:
        """Return a small change after which the network's number reaches the value, or else the rules' own change."""

        def ask(origins: Array, edits: Matrix) -> tuple[Matrix, Array]:
            realised, answers = oracle.on_edits(row, origins, edits)
            return realised, self._as_probabilities(answers[:, 0])

        # One query is kept for the number itself.
        found = find_confirmed(self._cut, row, _REACHED, freedom, time_limit, ask, lambda: oracle.queries_left - 1)
        if found is None:
            return None
        found = self._in_numbers(found)
        number = oracle.answers(found.row).item()
        return replace(found, label=number if self._lead(number) >= 0 else found.label, network_label=number)

    def _lead(self, numbers: Any) -> Any:
        """Return by how much numbers are past the value, which is negative for those that fall short."""
        return self._sign * (self._value - numbers)

    def _as_probabilities(self, numbers: Array) -> Array:
        """Return probabilities of the two classes whose log odds are the lead, as a share of the answers' range."""
        log_odds = self._lead(numbers) / ((self._bounds.high - self._bounds.low) or 1.0)
        # The search mistrusts a narrow lead, but a model that gives the very value, such as a count, means it.
        log_odds[numbers == self._value] = 1.0
        log_odds[log_odds < 0] -= _LEAST_SHORTFALL
        return np.exp(-np.logaddexp(0, np.column_stack([-log_odds, log_odds])))

    def _in_numbers(self, found: Counterfactual) -> Counterfactual:
        """Replace what the cut rules say of the changed row by what the rules themselves say."""
        rules = self._rules
        matrix = rules.schema.encode(found.row, rules.graph.features)
        position = int(rules.evaluator.positions(matrix)[0])
        number = rules.numbers(matrix).item()
        text = ConditionWriter(rules.schema).rule_text(rules.graph.rule(position), rules.graph)
        return replace(found, label=number, number=position + 1, rule=text, rules_label=number)

    def _cut_graph(self) -> Graph:
        """Return the rules that say whether the number reaches the value."""
        graph = self._rules.graph
        low_reaches, high_reaches = (self._lead(bound) >= 0 for bound in self._bounds)
        if low_reaches == high_reaches:
            return Graph((Leaf(_REACHED if low_reaches else _NOT_REACHED),))
        # The value lies within the bounds, so they make no difference.
        if graph.score is not None:
            return self._cut_score(graph.score.totals[0])
        builder = GraphBuilder()
        handles: dict[int, int] = {}
        for index, node in reversed(list(enumerate(graph.nodes))):
            if isinstance(node, Leaf):
                handles[index] = self._cut_formula(graph.formulas[index], builder)
            else:
                handles[index] = builder.branch(node.condition, handles[node.if_true], handles[node.if_false])
        return builder.dag(handles[0])

    def _cut_score(self, total: ClassScore) -> Graph:
        value = ClassScore(0, self._value, ())
        first, second = (total, value) if self._is_minimum else (value, total)
        return Graph.from_score(Score((replace(first, label=_REACHED), replace(second, label=_NOT_REACHED))))

    def _cut_formula(self, formula: Formula, builder: GraphBuilder) -> int:
        if not formula.sum.inputs:
            return builder.leaf(_REACHED if self._lead(formula.constant) >= 0 else _NOT_REACHED)
        signed_sum = Sum(formula.sum.inputs, tuple(self._sign * weight for weight in formula.sum.weights))
        limit = _largest_sum(self._sign * formula.constant, self._sign * self._value)
        return builder.branch(WeightedSum(signed_sum, limit), builder.leaf(_NOT_REACHED), builder.leaf(_REACHED))


def _largest_sum(constant: float, limit: float) -> float:
    """Return the largest float that gives at most ``limit`` when the constant is added. Subtracting may round it off.

    Examples
    --------
    >>> 0.9 - 0.3 + 0.3 <= 0.9, _largest_sum(0.3, 0.9) + 0.3 <= 0.9
    (False, True)
    """
    slack = 4 * math.ulp(max(abs(constant), abs(limit)))
    fits = limit - constant - slack
    exceeds = limit - constant + slack
    while (middle := fits + (exceeds - fits) / 2) not in (fits, exceeds):
        if middle + constant <= limit:
            fits = middle
        else:
            exceeds = middle
    return fits
