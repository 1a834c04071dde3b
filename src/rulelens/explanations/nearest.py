"""The nearest row that meets some literals.

Literals on one feature are met a feature at a time. Weighted sums and m-of-n tests tie features together, so where
those still fail, an integer program chooses all the values at once.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens.explanations.integer_program import IntegerProgram, Limit, combined
from rulelens.explanations.neighbourhood import Changes, Neighbourhood
from rulelens.rules.conditions import Atom, Literal, WeightedSum, as_sum, term_ranges

_MAX_NEW_WORDS = 20  # Of the words that a row lacks, only so many in each sum get variables.


class _SumLiteral(NamedTuple):
    """A weighted sum, or an m-of-n test as one, with the outcome that is asked of it."""

    test: WeightedSum
    holds: bool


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
    if changes is None or all(_sums_met(around, sums, changes)):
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


def _sums_met(around: Neighbourhood, sums: Sequence[_SumLiteral], changes: Changes) -> list[bool]:
    return [around.holds(test, changes) == holds for test, holds in sums]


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
    inputs = _inputs_by_feature(sums, movable)
    if not inputs:
        return None
    program = IntegerProgram(around)
    for feature, own_inputs in inputs.items():
        program.add_feature(feature, own_inputs, required.get(feature, []))

    limits = [_limit(around, program, literal) for literal in sums]
    chosen = program.solve(limits, partial(_sums_met, around, sums), deadline)
    if chosen is None:
        return None
    kept = {feature: value for feature, value in changes.items() if feature not in inputs}
    return kept | chosen


def _limit(around: Neighbourhood, program: IntegerProgram, literal: _SumLiteral) -> Limit:
    """Return how much a sum must change, or may, for the row to meet the literal."""
    total = literal.test.sum
    terms = list(zip(total.weights, total.inputs, strict=True))
    return Limit(
        expression=combined((weight, program.shift(item)) for weight, item in terms),
        threshold=literal.test.value - around.total(total, {}),
        must_exceed=literal.holds,
        largest_step=max((abs(weight) * program.step(item) for weight, item in terms), default=0.0),
    )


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


def _inputs_by_feature(sums: Sequence[_SumLiteral], movable: set[int]) -> dict[int, list[int | Atom]]:
    inputs = defaultdict(list)
    for literal in sums:
        total = literal.test.sum
        for item, feature in zip(total.inputs, total.features, strict=True):
            if feature in movable:
                inputs[feature].append(item)
    return inputs
