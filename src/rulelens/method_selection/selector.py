"""Choosing the extraction method for a model and its data, and measuring the choice on other rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, Unpack

import numpy as np
from sklearn.base import clone

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.splitting import is_common_case, row_hashes, stratified_parts
from rulelens._core.validation import require_between
from rulelens._core.weights import weights_at
from rulelens.errors import InputError, counted
from rulelens.evaluation.metrics import Evaluation, evaluate, evaluate_problem
from rulelens.extractors.base import Extractor, warn_of_missing_classes
from rulelens.extractors.distill.narrowing import is_mostly_text
from rulelens.method_selection.candidates import MaxLength, candidates, ruled_out
from rulelens.method_selection.race import Race
from rulelens.method_selection.result import Selection
from rulelens.networks.adapters.dispatch import open_model
from rulelens.networks.adapters.saved_predictions import is_saved
from rulelens.networks.model_settings import AnswerSettings, refuse_unknown
from rulelens.networks.options import ModelOptions
from rulelens.networks.problem import Problem
from rulelens.networks.text import TextNetwork
from rulelens.networks.weighted_rows import WeightedRows, rows_at, weighted_rows
from rulelens.schema import as_table

_Fitted = TypeVar("_Fitted")

_MIN_ROWS = 15  # Smaller data is refused: its folds would hold only a row or two.
_PARTS = 5  # Without validation rows, one part in this many is set aside to score the winner.

# The shares of the remaining time and queries for each step. The final fit on all rows gets what is left.
_RACE_SHARE = 0.5
_SCORED_FIT_SHARE = 0.45
_RACE_SHARE_WITH_VALIDATION = 0.6  # Only one fit follows the race then.


def select(
    model: Any,
    X: Any,
    *,
    feature_names: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
    sample_weight: Any = None,
    exclude: Sequence[str] | None = None,
    monotone: Mapping[str, int] | None = None,
    validation: Any = None,
    validation_weight: Any = None,
    max_length: MaxLength = "auto",
    max_rules: int | None = None,
    max_conditions: int | None = None,
    max_terms: int | None = None,
    time_limit: float | None = None,
    methods: Sequence[str | Extractor] | None = None,
    tolerance: float = 0.01,
    seed: int = 0,
    **model_settings: Unpack[AnswerSettings],
) -> Selection:
    """Compare the extraction methods by cross-validation, and return the shortest of the most faithful.

    Parameters
    ----------
    model, X, feature_names, classes, sample_weight, exclude, monotone
        As in `rulelens.extract`. A method that cannot take one of them is left out, and the evidence says why.
    validation : table, array or sparse matrix, optional
        Rows that the network was not trained on, to measure the winner's fidelity. Without them it is measured on
        a fifth of ``X``, where it can be too high.
    validation_weight : array-like, optional
        How much each row of ``validation`` counts.
    max_length : int, "auto" or None, default "auto"
        The greatest length of a candidate's rules. ``"auto"`` is one screen, which is 40, or 8 for each class if that
        is more, and for text 20 for each class. It sets no limit if ``max_rules`` is given. None never sets one.
    max_rules, max_conditions, max_terms : int, optional
        Further size budgets, which every candidate must keep.
    time_limit : float, optional
        Seconds for the whole call. About half of them go to comparing the candidates.
    methods : sequence of str or Extractor, optional
        The candidates: names of methods, the variants ``"distill_plain"``, ``"distill_weighted"`` and
        ``"ann_dt_var"``, or extractors, which may be methods of your own. By default, all methods, those of other
        installed packages included, and the variants that differ from them under these budgets. If the model predicts
        a number, only those that can give one. A method that is not ours and fails drops out, and the evidence has the
        cause.
    tolerance : float
        The most fidelity to give up for shorter rules, which for a number is R². A loss that is statistically
        significant is never accepted.
    seed : int
        The same seed gives the same choice and rules, unless ``time_limit`` cuts the work short.
    **model_settings
        ``output``, ``threshold``, ``label``, ``max_queries`` and ``trust_pickle``, as in `rulelens.extract`. All
        fits share the one ``max_queries``.

    Returns
    -------
    Selection
        The winner, its rules and fidelity, and how each candidate did.

    Raises
    ------
    InputError
        If the model, rows or settings cannot be used, or there are fewer than 15 rows.
    NotApplicableError
        If no candidate can work on this model within the budgets.

    Examples
    --------
    >>> import numpy as np
    >>> import rulelens
    >>> X = np.random.default_rng(0).integers(10, size=(200, 3))
    >>> def model(rows):
    ...     return (rows[:, 0] > 4) & (rows[:, 1] > 2)
    >>> selection = rulelens.select(model, X, methods=["cart", "c45"])
    >>> selection.method, selection.fidelity
    ('cart', 1.0)
    """
    refuse_unknown("select", model_settings, AnswerSettings)
    require_between("time_limit", time_limit, 0, optional=True)
    # The time that the model takes to label the rows counts towards the limit.
    deadline = Deadline(time_limit)
    options = ModelOptions(**model_settings)
    _check_validation(model, X, validation, validation_weight, options.max_queries)
    model = open_model(model, options)
    given_validation = weighted_rows(model, validation, validation_weight, "validation_weight")
    whole = Problem.of(model, X, feature_names, classes, sample_weight, time_limit=time_limit, **model_settings)
    extractors = candidates(
        methods,
        len(whole.classes),
        max_length=max_length,
        max_rules=max_rules,
        max_conditions=max_conditions,
        max_terms=max_terms,
        time_limit=time_limit,
        exclude=exclude,
        monotone=monotone,
        is_text=is_mostly_text(whole.schema),
        gives_number=whole.gives_number,
        seed=seed,
    )
    race = Race(extractors, tolerance, seed, outcomes=ruled_out(extractors, whole.schema, not methods, monotone))

    if validation is None:
        part_of_row = stratified_parts(whole.strata, _PARTS, seed, copies=whole.copies)
        train = whole.take(np.flatnonzero(part_of_row != 0))
        held = whole.take(np.flatnonzero(part_of_row == 0))
        selection = race_and_fit(race, train, held, whole, deadline)
    else:
        selection = _race_and_fit_with_validation(race, whole, given_validation, deadline)
    warn_of_missing_classes(selection.extractor)

    given = {name: value for name, value in model_settings.items() if value is not None and value is not False}
    return replace(selection, model_settings=given)


def race_and_fit(
    race: Race, train: Problem, held: Problem, whole: Problem, deadline: Deadline, y: Any = None
) -> Selection:
    """Run a race, score its winner on other rows, and then fit it on all rows.

    Parameters
    ----------
    race : Race
        A race that has not been run.
    train : Problem
        The rows for the race, and for the fit that is scored.
    held : Problem
        The rows on which that fit is scored.
    whole : Problem
        The rows for the final fit.
    deadline : Deadline
        For all three steps.
    y : array, optional
        The true labels of ``held``, to measure accuracy too.

    Returns
    -------
    Selection
        Its ``is_held_out`` is False. Only the caller can know whether the network was trained on ``held``.
    """
    _require_enough_rows(whole)

    def fit_twice(winner: Extractor) -> tuple[Extractor, Evaluation]:
        race.announce("scoring the winner")
        allowed = train.with_queries(train.queries_left * _SCORED_FIT_SHARE)
        fitted_on_train = clone(winner).fit_problem(allowed, deadline.share(_SCORED_FIT_SHARE), is_trial=True)
        evaluation = evaluate_problem(fitted_on_train.rules_, held, y)
        return _fit_on_all_rows(race, winner, whole, deadline), evaluation

    fitted, evaluation = _fit_winner(race, train, _RACE_SHARE, deadline, fit_twice)
    return Selection(fitted, evaluation, race.evidence(), is_held_out=False)


def _fit_winner(
    race: Race, problem: Problem, share: float, deadline: Deadline, fit: Callable[[Extractor], _Fitted]
) -> _Fitted:
    """Run a race with this share of the time and queries, and fit its winner. If that fails, the next one wins."""
    while True:
        name = race.run(problem.with_queries(problem.queries_left * share), deadline.share(share))
        try:
            return fit(race.candidates[name])
        except Exception as error:
            race.drop_out(name, error)


def _fit_on_all_rows(race: Race, winner: Extractor, whole: Problem, deadline: Deadline) -> Extractor:
    race.announce("fitting the winner on all rows")
    return clone(winner).fit_problem(whole, deadline)


def _race_and_fit_with_validation(race: Race, whole: Problem, held: WeightedRows, deadline: Deadline) -> Selection:
    """Run the race on all rows, and score the winner's final rules on the user's validation rows."""
    _require_enough_rows(whole)
    new_rows = _new_rows(whole, held.X)
    whole = whole.with_queries(max(whole.queries_left - len(new_rows), 0))
    fitted = _fit_winner(
        race,
        whole,
        _RACE_SHARE_WITH_VALIDATION,
        deadline,
        lambda winner: _fit_on_all_rows(race, winner, whole, deadline),
    )

    weights = weights_at(held.weights, new_rows)
    # A text model keeps the answers that it has given.
    model = whole.network.model if isinstance(whole.network, TextNetwork) else held.model
    evaluation = evaluate(fitted.rules_, model, rows_at(held.X, new_rows), sample_weight=weights)
    return Selection(fitted, evaluation, race.evidence(), is_held_out=True)


def _check_validation(model: Any, X: Any, validation: Any, validation_weight: Any, max_queries: int | None) -> None:
    """Refuse validation rows that the model cannot be asked about."""
    if validation is None:
        if validation_weight is not None:
            raise InputError("validation_weight is given without validation; for the rows of X, use sample_weight")
        return
    if is_saved(model):
        raise InputError("saved predictions cover only the rows of X; give the model itself, or leave validation out")
    row_count = as_table(validation).shape[0]
    if max_queries is not None and as_table(X).shape[0] + row_count > max_queries:
        raise InputError(
            f"max_queries={max_queries} is too few for the rows of X and the {counted(row_count, 'row')} of "
            "validation; raise max_queries, or give a sample of the rows"
        )


def _new_rows(whole: Problem, validation: Any) -> Array:
    """Return the positions of the validation rows that are not copies of the problem's rows.

    Copies of a common case count as new, since new data will repeat it too.
    """
    encoded = whole.schema.encode(validation)
    if encoded.shape[0] == 0:
        raise InputError("validation has no rows")
    known_hashes = row_hashes(whole.rows)
    rare_hashes = known_hashes[~is_common_case(known_hashes)]
    is_copy = np.isin(row_hashes(encoded), rare_hashes)
    if is_copy.all():
        raise InputError("every row of validation is also in X; give rows that the network was not trained on")
    return np.flatnonzero(~is_copy)


def _require_enough_rows(problem: Problem) -> None:
    if len(problem) < _MIN_ROWS:
        raise InputError(f"choosing a method takes at least {_MIN_ROWS} rows, but the data has {len(problem)}")
