"""`reliance`, which measures what the decisions of a model and of its rules depend on."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, TypeVar, Unpack

from rulelens._core.matrix import Array, Matrix
from rulelens._core.validation import require_whole
from rulelens.evaluation.metrics import checked_rows
from rulelens.evaluation.reliance.effects import MAX_VALUES, network_effects, rule_effects
from rulelens.evaluation.reliance.result import Reliance, side_by_side
from rulelens.evaluation.reliance.sensitive import SensitiveColumns
from rulelens.evaluation.reliance.trials import Trials
from rulelens.networks.base import MLPNetwork
from rulelens.networks.edited_rows import text_columns
from rulelens.networks.model_settings import AnswerSettings, refuse_unknown
from rulelens.networks.oracle import Oracle
from rulelens.networks.weighted_rows import weighted_rows
from rulelens.rules.arguments import check_arguments
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows

# The most edited rows that the model is asked about.
_MAX_QUERIES = 40_000
# The share of a slow model's remaining queries that is used. An audit needs the rest.
_SHARE_OF_QUERIES_LEFT = 0.5
# The words in all edited texts together. Editing and reading texts is slow, whatever the model.
_MAX_EDITED_WORDS = 2_000_000
# The effects that rules remember are measured at every extraction, so they rest on fewer trials.
_REMEMBERED_TRIALS = 2000

_Rules = TypeVar("_Rules", bound=RuleModel)


def reliance(
    rules: RuleModel,
    model: Any,
    X: Any,
    *,
    sensitive: Collection[str] = (),
    sample_weight: Any = None,
    seed: int = 0,
    **model_settings: Unpack[AnswerSettings],
) -> Reliance:
    """Measure what the decisions of a model depend on, beside those of its rules.

    Parameters
    ----------
    rules : RuleSet
        The rules.
    model : object
        The model, in any form that `rulelens.extract` takes. With None or saved predictions, only the rules' side and
        the stand-ins are measured.
    X : table, array, sparse matrix or texts
        Rows that the model takes. At most 4,000 of them are edited.
    sensitive : collection of str
        Columns such as sex, for which to measure how many of the model's decisions change with them, and which other
        features stand in for them. Columns that were excluded from the rules count as named.
    sample_weight : array-like, optional
        How much each row counts in every share.
    seed : int
        The same seed gives the same result.
    **model_settings
        ``output``, ``threshold``, ``label``, ``max_queries`` and ``trust_pickle``, as in `rulelens.extract`. By default
        the model is read as the rules remember.

    Returns
    -------
    Reliance
        Each feature's effect on both, what the rules do not show, and the findings on the sensitive columns. If the
        rules give a number, an effect is how far that moves on average, in its own units.

    Examples
    --------
    >>> import pandas as pd, rulelens
    >>> X = pd.DataFrame({"income": [*range(100)] * 2, "sex": ["f"] * 100 + ["m"] * 100})
    >>> def model(rows):
    ...     return rows["income"] + 10 * (rows["sex"] == "m") > 50
    >>> rules = rulelens.extract(model, X, method="cart", max_rules=2)
    >>> found = rulelens.reliance(rules, model, X, sensitive=["sex"])
    >>> [feature.name for feature in found.unshown], found.sensitive[0].changed
    (['sex'], 0.1)
    """
    check_arguments("reliance(rules, model, X)", rules, X)
    refuse_unknown("reliance", model_settings, AnswerSettings)
    require_whole("seed", seed, least=0)
    given = weighted_rows(model, X, sample_weight)
    checked_rows(rules, given.X, None)
    # The model reads more columns than the rules, so the rows are encoded in full.
    rows = UserRows(given.X, rules.schema, rules.schema.encode(given.X))
    # A wrong name is refused before a slow model is asked.
    SensitiveColumns.find(rules, rows, sensitive)
    if model is None:
        oracle = None
        decisions = rules.decisions(rows.matrix)
    else:
        oracle = Oracle(rules, given.model, **model_settings)
        decisions = oracle.decisions(given.X)
    takes_features = isinstance(model, MLPNetwork) and model.schema.features == rules.schema.features
    return measure_reliance(
        rules,
        oracle,
        rows,
        decisions,
        sensitive=sensitive,
        weights=given.weights,
        seed=seed,
        takes_features=takes_features,
    )


def measure_reliance(
    rules: RuleModel,
    oracle: Oracle | None,
    rows: UserRows,
    decisions: Array,
    *,
    sensitive: Collection[str] = (),
    weights: Array | None = None,
    seed: int = 0,
    takes_features: bool = False,
) -> Reliance:
    """Do the work of `reliance` on rows that the model has already answered.

    Parameters
    ----------
    rules, sensitive, seed
        As in `reliance`.
    oracle : Oracle or None
        The model, if there is one.
    rows : UserRows
        The rows, encoded in full.
    decisions : ndarray
        The model's class index or number for each of them.
    weights : ndarray, optional
        Their checked weights.
    takes_features : bool
        Whether the model is a network over the rules' own features, so that no text needs to be edited for it.
    """

    def decide(origins: Array, edits: Matrix) -> Array:
        assert oracle is not None
        _, answers = oracle.on_edits(asked_rows, origins, edits)
        return oracle.output.decisions(answers)

    asked_rows = UserRows(rows.matrix, rules.schema, rows.matrix) if takes_features else rows
    columns = SensitiveColumns.find(rules, rows, sensitive)
    trials = Trials.draw(rows.matrix, weights, seed)
    budget = _query_budget(oracle, trials, edits_texts=bool(text_columns(asked_rows)))

    of_rules = rule_effects(rules, trials)
    varied, spent = columns.vary(trials, decisions, decide, budget // 2)
    of_network = network_effects(trials, rules, decisions, decide, budget - spent, of_rules)
    findings = [found._replace(stand_ins=columns.stand_ins(found.column, trials, of_network)) for found in varied]
    return Reliance(
        features=side_by_side(rules, of_rules, of_network),
        sensitive=tuple(findings),
        row_count=trials.distinct_count if of_network else 0,
        measured_count=len(of_network),
        feature_count=len(rules.schema),
        is_weighted=weights is not None,
        size=rules.size,
        target=rules.target,
    )


def with_effects(rules: _Rules, rows: Matrix, weights: Array | None = None) -> _Rules:
    """Return rules that remember each feature's effect on their decisions, measured on their encoded training rows."""
    effects = rule_effects(rules, Trials.draw(rows, weights, seed=0, count=_REMEMBERED_TRIALS))
    return type(rules)(replace(rules.record, effects=tuple(effects)))


def remembered_reliance(rules: RuleModel) -> Reliance:
    """Return what is known without the model and the rows: the effects that the rules remember, if any."""
    return Reliance(
        features=side_by_side(rules, rules.record.effects),
        sensitive=(),
        row_count=0,
        measured_count=0,
        feature_count=len(rules.schema),
        is_weighted=rules.support.weighting is not None,
        size=rules.size,
        target=rules.target,
    )


def _query_budget(oracle: Oracle | None, trials: Trials, edits_texts: bool) -> int:
    """Return how many edited rows the model may be asked about."""
    if oracle is None:
        return 0
    limits = [_MAX_QUERIES, MAX_VALUES / trials.values_per_row, _SHARE_OF_QUERIES_LEFT * oracle.queries_left]
    if edits_texts:
        limits.append(_MAX_EDITED_WORDS / trials.values_per_row)
    return int(min(limits))
