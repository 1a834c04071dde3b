"""`reasons`: the model's own answer for each row, with the reasons that hold up when the model is asked."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rulelens._core.decimals import rounded
from rulelens._core.validation import require_whole
from rulelens.errors import InputError, counted, quote_some, warn
from rulelens.explanations.asking import in_full, live_oracle
from rulelens.explanations.freedom import named_indices
from rulelens.explanations.reasons.amounts import amount_checks, typical_number
from rulelens.explanations.reasons.candidates import candidate_cells
from rulelens.explanations.reasons.contrasts import Contrasts
from rulelens.explanations.reasons.examiner import ClassExaminer, NumberExaminer
from rulelens.explanations.reasons.joint import DECIDES_JOINTLY, joint_checks
from rulelens.explanations.reasons.sentences import SentenceWriter, with_amount
from rulelens.explanations.reasons.single import DECIDES, single_checks
from rulelens.networks.model_settings import AnswerSettings
from rulelens.networks.oracle import Oracle
from rulelens.rules.arguments import check_arguments
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema
from rulelens.schema.user_rows import UserRows

DEFAULT_COUNT = 4
_LEAST_SHARE_OF_STRONGEST = 0.1  # A weaker reason is left out, unless it alone would change the decision.
_EFFECT_DECIMALS = 3  # In log odds.
_AMOUNT_DIGITS = 6  # An effect on a number may be of any size, so it keeps significant digits.


def reasons(
    rules: RuleModel,
    model: Any,
    X: Any,
    *,
    count: int = DEFAULT_COUNT,
    exclude: Collection[str] | None = None,
    **settings: Unpack[AnswerSettings],
) -> pd.DataFrame:
    """Give each row the model's own answer, with ranked reasons that were each checked on the model.

    A value is a reason if the model becomes less sure of its decision when it is given another in its place: a typical
    one, or one past a threshold of the rules. So the reasons are the model's, also where the rules disagree with it.
    They do not depend on the other rows of ``X``, unless ``max_queries`` runs out.

    If the model gives a number, a value is a reason by as much as it raises or lowers that number, compared with a
    typical value in its place.

    Parameters
    ----------
    rules : RuleSet
        Rules of any form. They supply the typical values and the thresholds.
    model : object
        The model that the rules came from, in any form that `rulelens.extract` takes, except saved predictions.
    X : table, array, sparse matrix, texts or several inputs
        Rows that the model takes, or a single row.
    count : int
        The most reasons for a row.
    exclude : collection of str, optional
        Columns and words that are never given as a reason; by default, those that were kept out of the rules.
    **settings
        ``output``, ``threshold``, ``label`` and ``trust_pickle``, as in `rulelens.extract`; by default, as the rules
        remember. ``max_queries`` bounds the rows that the model is asked about, those of ``X`` included. By
        default, no more rows are made up than the ``max_queries`` that the rules remember.

    Returns
    -------
    DataFrame
        On the index of ``X``: the model's ``label``; its ``reasons``, a list of sentences with the strongest first;
        their ``evidence``, a dict for each with its ``column``, ``value``, ``compared_with``, ``effect`` and
        ``verdict``; and ``rules_agree``, whether the rules give the same class. For a number, ``typical`` and ``gap``
        stand in place of that: the model's number for a typical row, and how far the rules' number is above ``label``.

    Warns
    -----
    RulesWarning
        If an excluded column would have been a reason, some row has none, or ``max_queries`` ran out.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rulelens
    >>> def model(rows):
    ...     return np.where((rows["age"] > 25) & (rows["job"] != "none"), "approve", "decline")
    >>> X = pd.DataFrame({"age": [20, 24, 26, 50, 60], "job": ["cook", "none", "cook", "none", "cook"]})
    >>> rules = rulelens.extract(model, X, method="cart")
    >>> rulelens.reasons(rules, model, X[:2])[["label", "reasons"]]
         label                             reasons
    0  decline               [age is 20, below 26]
    1  decline  [job is none, age is 24, below 26]
    """
    check_arguments("reasons(rules, model, X)", rules, X)
    require_whole("count", count)
    rules, rows = in_full(rules, X)
    excluded = named_indices(rules.excluded if exclude is None else exclude, rules.schema, "exclude")
    oracle = live_oracle("reasons", rules, model, settings)
    if len(rows.index) == 0:
        raise InputError("the data is empty")
    if rules.gives_number:
        return number_reasons(rules, oracle, rows, excluded, count)
    return _class_reasons(rules, oracle, rows, excluded, count)


def _class_reasons(rules: RuleModel, oracle: Oracle, rows: UserRows, excluded: set[int], count: int) -> pd.DataFrame:
    examiner = ClassExaminer(oracle, rows)
    contrasts = Contrasts(rules)
    checks = single_checks(rules, examiner, contrasts, candidate_cells(rules, examiner))
    unexplained = np.setdiff1d(np.arange(len(rows.index)), checks["row"])
    checks = pd.concat([checks, *joint_checks(rules, examiner, unexplained, count)], ignore_index=True)

    best = _best(checks.assign(strength=checks["effect"]), excluded, count, rules.schema)
    best["effect"] = best["effect"].round(_EFFECT_DECIMALS)
    sentences, evidence = _described(best, rows, SentenceWriter(rows, contrasts.thresholds))
    _warn_of_gaps(sentences.count([]), examiner.has_skipped)
    columns = {
        "label": rules.classes_[examiner.labels],
        "reasons": sentences,
        "evidence": evidence,
        "rules_agree": rules.decide(rows.matrix) == examiner.labels,
    }
    return pd.DataFrame(columns).set_axis(rows.index)


def number_reasons(
    rules: RuleModel, oracle: Oracle, rows: UserRows, excluded: set[int], count: int = DEFAULT_COUNT
) -> pd.DataFrame:
    """Return `reasons` for rules that give a number. The ``rows`` are encoded in full."""
    examiner = NumberExaminer(oracle, rows)
    typical = typical_number(examiner)
    checks, are_unusual = amount_checks(rules, examiner, typical)

    best = _best(checks.assign(strength=checks["effect"].abs()), excluded, count, rules.schema)
    best["effect"] = [rounded(effect, _AMOUNT_DIGITS) for effect in best["effect"].tolist()]
    # An amount is measured against the typical value, so a sentence must name that and no threshold.
    sentences, evidence = _described(best, rows, SentenceWriter(rows, thresholds=lambda _: np.empty(0)))
    completed = partial(with_amount, target=str(rules.target))
    without_reasons = np.setdiff1d(np.flatnonzero(are_unusual), best["row"])
    _warn_of_gaps(len(without_reasons), examiner.has_skipped)
    columns = {
        "label": examiner.numbers,
        "reasons": [list(map(completed, *own)) for own in zip(sentences, evidence, strict=True)],
        "evidence": evidence,
        "typical": typical,
        "gap": rules.numbers(rows.matrix) - examiner.numbers,
    }
    return pd.DataFrame(columns).set_axis(rows.index)


def _best(checks: pd.DataFrame, excluded: set[int], count: int, schema: Schema) -> pd.DataFrame:
    """Return the checks to give as reasons, by their column ``strength``."""
    ranked = _without_excluded(_ranked(checks, schema), excluded, count, schema)
    return ranked.groupby("row").head(count).reset_index(drop=True)


def _ranked(checks: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Sort the checks by row, the strongest first, and leave out those that add little."""
    ranked = checks.sort_values(["row", "strength"], ascending=[True, False], kind="stable")
    strongest = ranked.groupby("row")["strength"].transform("max")
    is_weak = ranked["strength"] < _LEAST_SHARE_OF_STRONGEST * strongest
    ranked = ranked[~is_weak | ranked["verdict"].isin([DECIDES, DECIDES_JOINTLY])]
    if not schema.vocabularies:
        return ranked
    return ranked[list(_are_new(ranked, schema))]


def _are_new(ranked: pd.DataFrame, schema: Schema) -> Iterator[bool]:
    """Say of each check whether it has no word in common with a stronger one, as "good" has with "not good"."""
    said: set[tuple[int, str, str]] = set()
    for row, index in zip(ranked["row"].tolist(), ranked["feature"].tolist(), strict=True):
        feature = schema[index]
        words = {(row, feature.source, word) for word in feature.word.split()} if feature.source else set()
        is_new = said.isdisjoint(words)
        if is_new:
            said |= words
        yield is_new


def _without_excluded(ranked: pd.DataFrame, excluded: set[int], count: int, schema: Schema) -> pd.DataFrame:
    """Leave out the excluded features, and warn if that hides a reason."""
    is_excluded = ranked["feature"].isin(excluded)
    hidden = ranked[is_excluded & (ranked.groupby("row").cumcount() < count)]
    if len(hidden):
        names = dict.fromkeys(schema[index].name for index in hidden["feature"].unique())
        warn(
            f"the model's answer rests on the excluded {quote_some(names)} in "
            f"{counted(hidden['row'].nunique(), 'row')}, whose reasons are thus incomplete; "
            "exclude=() (--exclude '') shows them all"
        )
    return ranked[~is_excluded]


def _warn_of_gaps(rows_without_reasons: int, has_skipped: bool) -> None:
    gaps = []
    if has_skipped:
        gaps.append("max_queries ran out before all values were checked, so give a larger one or fewer rows at a time")
    if rows_without_reasons:
        gaps.append(f"no reason can be given for {counted(rows_without_reasons, 'row')}")
    if gaps:
        warn("; ".join(gaps))


def _described(
    checks: pd.DataFrame, rows: UserRows, writer: SentenceWriter
) -> tuple[list[list[str]], list[list[dict[str, Any]]]]:
    """Return for each row the sentences and the evidence of its checks. The work is done a feature at a time."""
    origins = checks["row"].to_numpy()
    features = checks["feature"].to_numpy()
    own = checks["value"].to_numpy()
    other = checks["contrast"].to_numpy()
    effects = checks["effect"].tolist()
    verdicts = checks["verdict"].tolist()

    described: list[Any] = [None] * len(checks)
    for positions in checks.groupby("feature").indices.values():
        index = int(features[positions[0]])
        feature = rows.schema[index]
        decode = rows.own_values if feature.kind == "category" else rows.shown
        values = decode(index, origins[positions], own[positions])
        compared = rows.shown(index, origins[positions], other[positions])
        sentences = writer.sentences(index, origins[positions], values, compared)
        for position, sentence, value, contrast in zip(positions.tolist(), sentences, values, compared, strict=True):
            facts = {
                "column": feature.name,
                "value": value,
                "compared_with": contrast,
                "effect": effects[position],
                "verdict": verdicts[position],
            }
            described[position] = (sentence, facts)

    sentences_by_row: list[list[str]] = [[] for _ in rows.index]
    evidence_by_row: list[list[dict[str, Any]]] = [[] for _ in rows.index]
    for row, (sentence, facts) in zip(origins.tolist(), described, strict=True):
        sentences_by_row[row].append(sentence)
        evidence_by_row[row].append(facts)
    return sentences_by_row, evidence_by_row
