"""`compare`: short rules for the rows on which two models decide differently."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.splitting import copy_groups_of_hashes, stratified_parts
from rulelens._core.validation import require
from rulelens.comparison.naming import with_named_changes
from rulelens.comparison.ordering import changes_first
from rulelens.comparison.pair import Pair, naming_model
from rulelens.comparison.question import CHANGED, change_problem
from rulelens.comparison.result import ModelComparison, measure
from rulelens.errors import InputError
from rulelens.extractors import make_extractor
from rulelens.extractors.base import Extractor
from rulelens.extractors.distill import Distill
from rulelens.networks.options import ModelOptions
from rulelens.networks.problem import Problem
from rulelens.rules.budgets import SIZE_BUDGETS, broken_budget
from rulelens.rules.record import RuleRecord

# The settings that may differ between the models, and then have the prefix old_ or new_.
_OWN_SETTINGS = ("classes", "output", "threshold", "label")
_SIDES = ("old", "new")
# One of this many parts of the rows is held back.
_PARTS = 4
# Half a screen. Left to choose a length, distill would give up a small region of change for its few rows.
_DEFAULT_LENGTH = 20
_SIZE_SETTINGS = ("max_length", "max_rules", "max_conditions", "target_fidelity")


def compare(
    old_model: Any,
    new_model: Any,
    X: Any,
    method: str | Extractor = "distill",
    *,
    tolerance: float | None = None,
    feature_names: Sequence[str] | None = None,
    max_queries: int | None = None,
    trust_pickle: bool = False,
    sample_weight: Any = None,
    **settings: Any,
) -> ModelComparison:
    """Find short rules for where two models disagree, and test them on held-back rows.

    A quarter of the rows is held back. The rules, their features and their queries come from the others alone.

    Parameters
    ----------
    old_model, new_model : object
        Any two models that `rulelens.extract` takes, also of different kinds. Their classes are matched by label.
    X : table, array, sparse matrix, texts or inputs
        Rows that both models take. Of a table, each may take other columns.
    method : str or Extractor
        The method that finds the rules. It must need only a model's answers. By default they form an ordered list.
    tolerance : float, optional
        If the models predict a number, the largest move that does not count as a change, in the number's units. By
        default it is a fifth of the standard deviation of their answers.
    feature_names : sequence of str, optional
        Names for the columns of an array or sparse matrix.
    max_queries : int, optional
        The most rows that each model is asked about, those of ``X`` included.
    trust_pickle : bool, default False
        Whether to load a model file or an MLflow model that is stored as a pickle, which can run any code.
    sample_weight : array-like, optional
        How much each row counts, in the search and in every share.
    **settings
        ``classes``, ``output``, ``threshold`` and ``label`` as in `rulelens.extract`. With the prefix ``old_`` or
        ``new_``, as in ``new_threshold=0.2``, each holds for one model only. All others are the method's, such as
        ``max_length`` (20 by default), ``exclude``, ``time_limit`` and ``seed``.

    Returns
    -------
    ModelComparison
        The share of rows that ``changed``, the ``rules`` for them, and their ``precision`` and ``recall``.

    Raises
    ------
    InputError
        If a model, the rows or a setting cannot be used, or if the models' classes cannot be matched.

    Examples
    --------
    >>> import pandas as pd
    >>> import rulelens
    >>> X = pd.DataFrame({"age": range(20, 70)})
    >>> def old(rows):
    ...     return np.where(rows["age"] > 30, "accept", "refuse")
    >>> def new(rows):
    ...     return np.where(rows["age"].between(31, 59), "accept", "refuse")
    >>> comparison = rulelens.compare(old, new, pd.concat([X] * 10), method="cart")
    >>> comparison.changed, comparison.precision, comparison.recall
    (0.2, 1.0, 1.0)
    >>> comparison.by_rule[["rule", "label"]].to_numpy().tolist()
    [['age > 59', 'accept -> refuse']]
    """
    is_tolerance = isinstance(tolerance, Real) and 0 <= tolerance < math.inf
    require(tolerance is None or is_tolerance, "tolerance", tolerance, "a finite number of at least 0")
    own_settings = _pop_own_settings(settings)
    extractor = _extractor(method, settings)
    deadline = Deadline(extractor.time_limit)
    # Each query goes to both models, so each has half of the time.
    time_limit = None if extractor.time_limit is None else extractor.time_limit / len(_SIDES)
    options = {}
    for side in _SIDES:
        with naming_model(side):
            options[side] = ModelOptions(
                feature_names=feature_names,
                max_queries=max_queries,
                trust_pickle=trust_pickle,
                time_limit=time_limit,
                **own_settings[side],
            )
    pair = Pair.of({"old": old_model, "new": new_model}, options, X, sample_weight, tolerance)

    is_held_back = _held_back(pair, extractor.seed)
    searched = pair.take(np.flatnonzero(~is_held_back))
    problem = change_problem(searched, feature_names)
    found = _search(extractor, problem, deadline)
    rules = with_named_changes(found, searched.take(problem.origins), problem.rows)
    return measure(rules, pair, is_held_back)


def _search(extractor: Extractor, problem: Problem, deadline: Deadline) -> RuleRecord:
    """Return rules of the two classes ``unchanged`` and ``changed``."""
    changed_share = float(np.average(problem.labels, weights=problem.weights))
    if isinstance(extractor, Distill) and extractor.class_weight is None and changed_share > 0:
        # A region is worth showing even if most of its rows stay. The root of the odds weighs finding the changes
        # against marking too much, halfway between counting rows and counting the two classes alike.
        odds = (1 - changed_share) / changed_share
        extractor.set_params(class_weight={CHANGED: max(math.sqrt(odds), 1)})
    # A trial skips figures that a comparison does not show, but it would also be silent about a missed target.
    has_target = getattr(extractor, "target_fidelity", None) is not None
    found = extractor.fit_problem(problem, deadline, is_trial=not has_target).rules_.record
    reordered = changes_first(found.graph)
    budgets = {name: getattr(extractor, name) for name in SIZE_BUDGETS}
    return found if broken_budget(reordered, **budgets) else replace(found, graph=reordered)


def _pop_own_settings(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Take the models' settings out of the caller's, and return them by side."""
    shared = {name: settings.pop(name, None) for name in _OWN_SETTINGS}
    by_side = {}
    for side in _SIDES:
        own = {name: settings.pop(f"{side}_{name}", None) for name in _OWN_SETTINGS}
        by_side[side] = shared | {name: value for name, value in own.items() if value is not None}
    return by_side


def _extractor(method: str | Extractor, settings: dict[str, Any]) -> Extractor:
    if method == "auto":
        raise InputError("compare needs one method, such as 'distill' or 'cart', and not 'auto'")
    if settings.get("monotone"):
        raise InputError("kinds of change have no order, so compare cannot take monotone; leave it out")
    if isinstance(method, str) and all(settings.get(name) is None for name in _SIZE_SETTINGS):
        settings["max_length"] = _DEFAULT_LENGTH
    if method == "distill":
        # Each rule of a list is one region of change. A score would give no regions.
        settings.setdefault("form", "list")
    extractor = make_extractor(method, **settings)
    extractor.check_settings()
    return extractor


def _held_back(pair: Pair, seed: int) -> Array:
    """Return a mask of a part of the changed rows and a part of the others. Copies of a row stay together."""
    parts = stratified_parts(pair.is_changed, _PARTS, seed, copies=copy_groups_of_hashes(pair.hashes))
    is_held_back = parts == _PARTS - 1
    for is_alike in pair.is_changed, ~pair.is_changed:
        # So few rows are better learnt from than tested on.
        if len(np.unique(parts[is_alike])) < _PARTS:
            is_held_back &= ~is_alike
    return is_held_back
