"""What ``exclude`` costs: the same method is fitted with and without it, and both are scored on other rows."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import clone

from rulelens._core.deadline import Deadline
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


def measure_cost(extractor: Extractor, problem: Problem, deadline: Deadline) -> ExclusionCost | None:
    """Return the fidelity that an extractor loses by its ``exclude``, or None if rows or queries are too few to tell.

    Both fits have the same rows, budgets, seed, effort, time and queries.
    """
    if len(problem) < _MIN_ROWS:
        return None
    part_of_row = stratified_parts(problem.labels, _PARTS, extractor.seed, copies=problem.copies)
    train = problem.take(np.flatnonzero(part_of_row != 0))
    held = problem.take(np.flatnonzero(part_of_row == 0))
    seconds = deadline.remaining * _TRIAL_SHARE
    queries = problem.queries_left * _TRIAL_SHARE
    restricted = extractor.preview(_TRIAL_EFFORT) or extractor

    def agrees(exclude: object) -> Array:
        trial = clone(restricted).set_params(exclude=exclude)
        # Warnings about these rules would mislead, since the user never gets them.
        with warnings.catch_warnings(action="ignore", category=RulesWarning):
            rules = trial.fit_problem(train.with_queries(queries), Deadline(seconds), is_trial=True).rules_
        return rules.decide(held.rows) == held.labels

    try:
        return _compare(agrees(extractor.exclude), agrees(None), held.weights)
    except NotApplicableError:
        return None


def _compare(restricted_agrees: Array, unrestricted_agrees: Array, weights: Array | None) -> ExclusionCost:
    def share(mask: Array) -> float:
        return float(np.average(mask, weights=weights))

    row_count = len(restricted_agrees)
    lost = share(unrestricted_agrees & ~restricted_agrees)
    gained = share(restricted_agrees & ~unrestricted_agrees)
    low, high = paired_interval(lost, gained, row_count if weights is None else effective_count(weights))
    return ExclusionCost(share(restricted_agrees), share(unrestricted_agrees), low, high, row_count)
