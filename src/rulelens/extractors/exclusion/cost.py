"""What ``exclude`` costs: the same method is fitted with and without it, and both are scored on other rows."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np
from scipy import special
from sklearn.base import clone

from rulelens._core.deadline import Deadline
from rulelens._core.gaps import r_squared
from rulelens._core.intervals import paired_interval
from rulelens._core.matrix import Array
from rulelens._core.splitting import stratified_parts
from rulelens._core.weights import effective_count
from rulelens.errors import NotApplicableError, RulesWarning
from rulelens.networks.problem import Problem
from rulelens.rules.exclusion import ExclusionCost

if TYPE_CHECKING:
    from rulelens.extractors.base import Extractor

_PARTS = 4  # One part in this many is held back.
_MIN_ROWS = 40  # With fewer, so few rows would be held back that the figure would say nothing.
_TRIAL_EFFORT = 0.25  # The share of its effort that a slow method spends on each of the two fits.
_TRIAL_SHARE = 0.2  # The share of the time and of the queries that each of them gets.
_CONFIDENCE = 0.95  # That of `paired_interval`, so that classes and numbers get the same.


def measure_cost(extractor: Extractor, problem: Problem, deadline: Deadline) -> ExclusionCost | None:
    """Return the fidelity that an extractor loses by its ``exclude``, or None if rows or queries are too few to tell.

    Both fits have the same rows, budgets, seed, effort, time and queries.
    """
    if len(problem) < _MIN_ROWS:
        return None
    part_of_row = stratified_parts(problem.strata, _PARTS, extractor.seed, copies=problem.copies)
    train = problem.take(np.flatnonzero(part_of_row != 0))
    held = problem.take(np.flatnonzero(part_of_row == 0))
    seconds = deadline.remaining * _TRIAL_SHARE
    queries = problem.queries_left * _TRIAL_SHARE
    restricted = extractor.preview(_TRIAL_EFFORT) or extractor

    def answers(exclude: object) -> Array:
        trial = clone(restricted).set_params(exclude=exclude)
        # Warnings about these rules would mislead, since the user never gets them.
        with warnings.catch_warnings(action="ignore", category=RulesWarning):
            rules = trial.fit_problem(train.with_queries(queries), Deadline(seconds), is_trial=True).rules_
        return rules.decisions(held.rows)

    compare = _compare_numbers if problem.gives_number else _compare_classes
    try:
        return compare(answers(extractor.exclude), answers(None), held)
    except NotApplicableError:
        return None


def _compare_classes(restricted: Array, unrestricted: Array, held: Problem) -> ExclusionCost:
    def share(mask: Array) -> float:
        return float(np.average(mask, weights=held.weights))

    restricted_agrees = restricted == held.labels
    unrestricted_agrees = unrestricted == held.labels
    lost = share(unrestricted_agrees & ~restricted_agrees)
    gained = share(restricted_agrees & ~unrestricted_agrees)
    low, high = paired_interval(lost, gained, _row_count(held))
    return ExclusionCost(share(restricted_agrees), share(unrestricted_agrees), low, high, len(held))


def _compare_numbers(restricted: Array, unrestricted: Array, held: Problem) -> ExclusionCost | None:
    """Compare by R². The loss is a ratio of two means over the rows, whose interval comes from the delta method."""

    def mean(values: Array) -> float:
        return float(np.average(values, weights=held.weights))

    expected = held.numbers
    if np.ptp(expected) == 0:
        return None
    squared_deviations = np.square(expected - mean(expected))
    extra_squared_gaps = np.square(restricted - expected) - np.square(unrestricted - expected)
    loss = mean(extra_squared_gaps) / mean(squared_deviations)
    influences = (extra_squared_gaps - loss * squared_deviations) / mean(squared_deviations)
    standard_error = np.sqrt(mean(np.square(influences)) / _row_count(held))
    quantiles = special.ndtri([(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2])
    low, high = loss + standard_error * quantiles
    fidelities = [r_squared(answers, expected, held.weights) for answers in (restricted, unrestricted)]
    return ExclusionCost(fidelities[0], fidelities[1], float(low), float(high), len(held))


def _row_count(held: Problem) -> float:
    return len(held) if held.weights is None else effective_count(held.weights)
