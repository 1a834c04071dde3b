"""Choosing the extraction method for a model and its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from rulelens._core.deadline import Deadline
from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array
from rulelens._core.splitting import is_common_case, row_hashes, stratified_parts
from rulelens.errors import InputError, quote_some
from rulelens.evaluation.metrics import Evaluation, checked_rows, evaluate_problem, evaluate_rows
from rulelens.extractors import METHODS, make_extractor
from rulelens.extractors.base import Extractor, warn_of_shortfalls
from rulelens.method_selection.race import Race
from rulelens.networks.oracle import Oracle
from rulelens.networks.problem import Problem
from rulelens.ruleset import RuleSet

# A quick method comes first and the strongest next, so that both have run if the time is cut short.
CANDIDATES: dict[str, tuple[str, dict[str, Any]]] = {
    "cart": ("cart", {}),
    "distill": ("distill", {}),
    "distill_plain": ("distill", {"max_terms": 1}),
    "distill_weighted": ("distill", {"max_terms": 4}),
    **{method: (method, {}) for method in METHODS if method not in ("cart", "distill")},
    "ann_dt_var": ("ann_dt", {"criterion": "var"}),
}
MAX_RULES = 32
_SIZES = ("max_rules", "max_conditions", "max_terms")
_FEWEST_ROWS = 15
_PARTS = 5  # One of them is set aside to score the winner.


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen method, with its rules and the reasons."""

    extractor: Extractor
    """The winner, fitted on all rows."""
    evaluation: Evaluation
    """The winner on rows that took no part in the choice, nor in the fit that is scored."""
    evidence: pd.DataFrame
    """How each candidate did in the race, and why it left."""
    is_held_out: bool
    """Whether the rows of `evaluation` are new to the network too. If not, `fidelity` can be too high."""
    model_settings: Mapping[str, Any] = field(default_factory=dict)
    """The ``output`` and ``threshold`` that were given."""

    @property
    def rules(self) -> RuleSet:
        """The winner's rules."""
        return self.extractor.rules_

    @property
    def method(self) -> str:
        """The winner's name for `rulelens.extract`."""
        return self.extractor.name

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords with which `rulelens.extract` gives the same rules."""
        return {**self.extractor.get_params(), **self.model_settings}

    @property
    def fidelity(self) -> float:
        """The fidelity in `evaluation`; see `is_held_out`."""
        return self.evaluation.fidelity

    @property
    def fidelity_interval(self) -> tuple[float, float]:
        """A 95% interval for `fidelity`."""
        rows = self.evaluation.row_count
        low, high = wilson_interval(self.fidelity * rows, rows)
        return float(low), float(high)

    def to_text(self) -> str:
        """Return the evidence and the verdict."""
        shown = self.evidence.drop(columns="outcome")
        forms = ("{:d}", "{:.1%}", "{:.1%}", "{:.2g}", "{:,.0f}", "{:,.0f}", "{:.1f}")
        table = shown.reset_index().to_string(
            formatters=[f"{{:{shown.index.str.len().max()}}}".format, *(form.format for form in forms)],
            index=False,
            na_rep="-",
        )
        outcomes = ["outcome", *self.evidence["outcome"]]
        lines = [f"{line}  {outcome}" for line, outcome in zip(table.splitlines(), outcomes, strict=True)]
        low, high = self.fidelity_interval
        size = self.rules.size
        lines += [
            "",
            f"Chosen: {self.evidence.index[0]}. Fitted on all rows, it has {size.rule_count:,} rules and "
            f"{size.term_count:,} terms.",
        ]
        figure = f"{self.fidelity:.1%} (95% interval {low:.1%} to {high:.1%}) on {self.evaluation.row_count:,}"
        if self.is_held_out:
            lines.append(f"Fidelity: {figure} held-out rows, which neither the network nor the race has seen.")
        else:
            lines += [
                f"Fidelity: {figure} of the given rows, by a fit without them.",
                "If the network was trained on those rows, the fidelity on new ones can be lower by several points.",
            ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"Selection(method={self.method!r}, fidelity={self.fidelity:.4f}, rules={self.rules.size.rule_count})"


def select(
    model: Any,
    X: Any,
    *,
    feature_names: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
    output: str | None = None,
    threshold: float | None = None,
    validation: Any = None,
    max_rules: int | None = MAX_RULES,
    max_conditions: int | None = None,
    max_terms: int | None = None,
    time_limit: float | None = None,
    methods: Sequence[str | Extractor] | None = None,
    tolerance: float = 0.01,
    seed: int = 0,
) -> Selection:
    """Race the extraction methods, and return the smallest of the most faithful.

    Parameters
    ----------
    model, X, feature_names, classes, output, threshold : as in `rulelens.extract`
    validation : rows that the network was not trained on, to measure the winner's fidelity. Without them it is
        measured on a fifth of ``X``, where it can be too high.
    max_rules, max_conditions, max_terms : size budgets, which every candidate must keep
    time_limit : seconds for the whole call; half of them go to the race
    methods : keys of `CANDIDATES` (by default all), or extractors with settings of your own
    tolerance : the most fidelity to give up for fewer terms, where the loss is not significant
    seed : the same seed gives the same choice and rules, unless ``time_limit`` cuts the work short
    """
    budgets = {"max_rules": max_rules, "max_conditions": max_conditions, "max_terms": max_terms}
    race = Race(candidates(methods, time_limit=time_limit, seed=seed, **budgets), tolerance, seed)
    deadline = Deadline(time_limit)
    whole = Problem.of(model, X, feature_names, classes, output=output, threshold=threshold)
    if validation is None:
        is_set_aside = stratified_parts(whole.labels, _PARTS, seed, copies=whole.copies) == 0
        train = whole.take(np.flatnonzero(~is_set_aside))
        selection = decide(race, train, whole.take(np.flatnonzero(is_set_aside)), whole, deadline)
    else:
        selection = _decide_and_validate(race, whole, model, validation, deadline)
    warn_of_shortfalls(selection.rules)
    given = {"output": output, "threshold": threshold}
    return replace(selection, model_settings={name: value for name, value in given.items() if value is not None})


def candidates(methods: Sequence[str | Extractor] | None, **shared: Any) -> dict[str, Extractor]:
    """Return the named extractors, held to the size budgets and the seed in ``shared``."""
    make_extractor("cart", **shared)._validate()
    found: dict[str, Extractor] = {}
    # On a table, distill is plain unless it is given more terms.
    usual = [name for name in CANDIDATES if name != "distill_plain" or shared.get("max_terms")]
    for method in [methods] if isinstance(methods, str | Extractor) else methods or usual:
        if isinstance(method, Extractor):
            label, extractor, own = " ".join(repr(method).split()), clone(method), method.get_params()
        elif method in CANDIDATES:
            name, own = CANDIDATES[method]
            label, extractor = method, make_extractor(name, **own)
        else:
            raise InputError(f"there is no candidate {method!r}; choose from {quote_some(CANDIDATES, 30)}")
        limits = {budget: min(shared[budget], own.get(budget) or np.inf) for budget in _SIZES if shared.get(budget)}
        extractor.set_params(seed=shared["seed"], **limits)
        if all(repr(extractor) != repr(other) for other in found.values()):
            found[label] = extractor
    return found


def decide(race: Race, train: Problem, held: Problem, whole: Problem, deadline: Deadline, y: Any = None) -> Selection:
    """Run the race on ``train``, score its winner on ``held`` (whose true labels are ``y``), and fit it on all."""
    _check_size(whole)
    winner = race.candidates[race.run(train, deadline.share(0.5))]
    race.announce("scoring the winner")
    evaluation = evaluate_problem(clone(winner).fit_problem(train, deadline.share(0.45)).rules_, held, y)
    race.announce("fitting the winner on all rows")
    return Selection(clone(winner).fit_problem(whole, deadline), evaluation, race.evidence(), is_held_out=False)


def _decide_and_validate(race: Race, whole: Problem, model: Any, validation: Any, deadline: Deadline) -> Selection:
    """Run the race on all rows, and score the winner's own rules on the user's validation rows."""
    _check_size(whole)
    new = _new_rows(whole, validation)
    winner = race.candidates[race.run(whole, deadline.share(0.6))]
    race.announce("fitting the winner on all rows")
    fitted = clone(winner).fit_problem(whole, deadline)
    rows = checked_rows(fitted.rules_, validation, None)
    taught = Oracle(fitted.rules_, model).probabilities(validation).argmax(axis=1)
    evaluation = evaluate_rows(fitted.rules_, rows[new], taught[new], None)
    return Selection(fitted, evaluation, race.evidence(), is_held_out=True)


def _new_rows(whole: Problem, validation: Any) -> Array:
    """Return the positions of the validation rows that are no copies of the problem's own."""
    rows = whole.schema.encode(validation)
    if not rows.shape[0]:
        raise InputError("validation has no rows")
    known = row_hashes(whole.rows)
    new = np.flatnonzero(~np.isin(row_hashes(rows), known[~is_common_case(known)]))
    if not len(new):
        raise InputError("every row of validation is also in X; give rows that the network was not trained on")
    return new


def _check_size(problem: Problem) -> None:
    if len(problem) < _FEWEST_ROWS:
        raise InputError(f"choosing a method takes at least {_FEWEST_ROWS} rows, but the data has {len(problem)}")
