"""`audit`, which looks in several ways for the places where rules or their network must not be trusted."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, dense
from rulelens._core.validation import require_whole
from rulelens.auditing import by_rule, gap_tables
from rulelens.auditing.audited_rows import AuditedRows
from rulelens.auditing.counterexamples import EditedRows, find_counterexamples
from rulelens.auditing.disagreement import FarNumber, OtherClass
from rulelens.auditing.monotonicity import monotone_features, monotone_table
from rulelens.auditing.regions import region_table
from rulelens.auditing.sections import audit_sections, headline
from rulelens.evaluation.metrics import (
    NO_LABEL,
    Evaluation,
    checked_rows,
    evaluate_rows,
    kept_labels,
    true_indices,
    true_numbers,
)
from rulelens.evaluation.reliance import Reliance, measure_reliance
from rulelens.evaluation.rule_table import rule_table
from rulelens.explanations.edits import described_change
from rulelens.networks.edited_rows import edited_rows
from rulelens.networks.model_settings import AnswerSettings, refuse_unknown
from rulelens.networks.oracle import Oracle
from rulelens.networks.weighted_rows import weighted_rows
from rulelens.report import page as report
from rulelens.rules.arguments import check_arguments
from rulelens.ruleset import RuleSet

_FINDINGS_IN_REPORT = 10  # Of each kind.


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` found.

    In each table, ``low`` and ``high`` bound a 95% interval. A table of rules is indexed by their ``number``.
    With ``sample_weight``, every share and interval is weighted, while counts such as ``rows`` still count rows.

    If the rules give a number, a ``gap`` is theirs minus the network's. Rules and regions then have the ``mean_gap``
    in size, its signed mean as ``bias``, and the ``direction`` "too high", "too low" or "both ways".

    Attributes
    ----------
    rules : RuleSet
        The audited rules.
    decision : str
        The model's decision that they were compared with, in a sentence.
    evaluation : Evaluation
        What `rulelens.evaluate` gives on the same rows.
    agreement : DataFrame
        Each rule that any row reached, the lowest ``agreement`` with the network or the largest ``mean_gap`` first.
    regions : DataFrame
        Regions with more ``disagreements`` or a larger ``mean_gap`` than elsewhere. A region's ``rate`` or gap and its
        interval are measured on rows that were not used to find it.
    largest_gaps : DataFrame or None
        The rows with the largest ``gap``. None if the rules give a class.
    counterexamples : DataFrame
        By rule, a small ``change`` to a real ``row`` after which the rule still applies but the network disagrees.
    far_gap : float or None
        The gap beyond which two numbers count as disagreeing there. None if the rules give a class.
    counterexample_rows : table, array, sparse matrix or texts
        The changed rows or edited texts, in the same order, in the form that the rules and the model take.
    searched_rules : int
        The number of rules in which counterexamples were sought.
    shared_errors : DataFrame or None
        Rules in which the network agrees with the rule but the true label unusually often differs, or in which both
        miss the true number in the same direction. None without true labels.
    monotone : DataFrame or None
        For each column with a direction, the ``breaks``: the ``rows`` in which raising it somewhere moves the network's
        answer the wrong way. None if no column has a direction.
    reliance : Reliance
        What the decisions of the network and of the rules depend on.
    is_weighted : bool
        Whether the rows had weights.
    has_model : bool
        False if saved predictions were given, so that nothing could be asked about changed rows.
    """

    rules: RuleSet
    decision: str
    evaluation: Evaluation
    agreement: pd.DataFrame
    regions: pd.DataFrame
    largest_gaps: pd.DataFrame | None
    counterexamples: pd.DataFrame
    far_gap: float | None
    counterexample_rows: Any
    searched_rules: int
    shared_errors: pd.DataFrame | None
    monotone: pd.DataFrame | None
    reliance: Reliance
    is_weighted: bool
    has_model: bool

    def to_text(self, limit: int = 5) -> str:
        """Return the findings as text, which shows names and values from real rows.

        Parameters
        ----------
        limit : int
            The most findings of each kind.

        Returns
        -------
        str
            The fidelity, the decision and what it depends on, and then a section for each kind of finding.

        Examples
        --------
        >>> import pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: rows["age"] > 40, X, method="cart")
        >>> print(rulelens.audit(rules, lambda rows: rows["age"] > 55, X).to_text(limit=1))
        Fidelity is 75.0% on 4 rows.
        ...
        """
        sections = [section.to_text() for section in audit_sections(self, limit, with_rows=True)]
        return "\n\n".join([headline(self), self.reliance.to_text(), *sections])

    def to_html(
        self,
        *,
        title: str | None = None,
        target_name: str | None = None,
        model_name: str | None = None,
        data_name: str | None = None,
        rows: bool = False,
    ) -> str:
        """Return the rules' report with the findings.

        Parameters
        ----------
        title : str, optional
            The page's heading.
        target_name, model_name, data_name : str, optional
            How the page names what is predicted, the model and the data.
        rows : bool
            Whether to show names, values and words from real rows.

        Returns
        -------
        str
            A self-contained HTML page.

        Examples
        --------
        >>> import pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: rows["age"] > 40, X, method="cart")
        >>> "Counterexamples" in rulelens.audit(rules, lambda rows: rows["age"] > 55, X).to_html()
        True
        """
        sections = audit_sections(self, _FINDINGS_IN_REPORT, with_rows=rows)
        return report.to_html(
            self.rules,
            self.evaluation,
            title,
            findings=sections,
            reliance=self.reliance,
            target_name=target_name,
            model_name=model_name,
            data_name=data_name,
        )

    def _repr_html_(self) -> str:
        return report.framed(self.to_html())

    def __repr__(self) -> str:
        return self.to_text()


def audit(
    rules: RuleSet,
    model: Any,
    X: Any,
    y: Sequence[Any] | Array | pd.Series | None = None,
    *,
    sample_weight: Any = None,
    monotone: Mapping[str, int] | None = None,
    sensitive: Collection[str] = (),
    searched_rules: int = 256,
    seed: int = 0,
    **settings: Unpack[AnswerSettings],
) -> Audit:
    """Find where rules depart from the model that they came from.

    Parameters
    ----------
    rules : RuleSet
        The rules.
    model : object
        The model, in any form that `rulelens.extract` takes. Saved predictions allow only the findings that need no
        changed rows.
    X : table, array, sparse matrix, texts or several inputs
        Rows that the model takes, preferably some that the rules were not fitted to.
    y : array-like, optional
        Their true labels or numbers, to find the errors that rules and network share.
    sample_weight : array-like, optional
        How much each row counts in every figure. Rows of weight 0 are left out.
    monotone : mapping of str to int, optional
        The columns whose direction the model should keep; by default, ``rules.monotone``. With 1, a larger value must
        never move the answer to an earlier class or a smaller number, and with -1, never the other way.
    sensitive : collection of str
        Columns whose effect on the model is measured in any case, as in `rulelens.reliance`.
    searched_rules : int
        Counterexamples are sought in this many rules, those with the most rows or weight.
    seed : int
        The same seed gives the same audit.
    **settings
        ``output``, ``threshold``, ``label`` and ``trust_pickle``, as in `rulelens.extract`; by default, as the rules
        remember. ``max_queries`` bounds the rows that the model is asked about, those of ``X`` included. By default,
        the audit makes up no more rows than the ``max_queries`` that the rules remember.

    Returns
    -------
    Audit
        Each rule's agreement with the model or its gap, the regions in which they differ most, counterexamples, shared
        errors and broken directions.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rulelens
    >>> def model(rows):
    ...     return np.where((rows["age"] > 40) & (rows["age"] <= 70), "yes", "no")
    >>> X = pd.DataFrame({"age": range(1, 81)})
    >>> rules = rulelens.extract(model, X, method="cart", max_rules=2)
    >>> rulelens.audit(rules, model, X).agreement[["rule", "rows", "agreement"]]
                 rule  rows  agreement
    number
    1        age > 40    40       0.75
    2       age <= 40    40       1.00
    """
    check_arguments("audit(rules, model, X)", rules, X)
    require_whole("searched_rules", searched_rules, least=0)
    require_whole("seed", seed, least=0)
    refuse_unknown("audit", settings, AnswerSettings)
    directions = monotone_features(rules.schema, rules.monotone if monotone is None else monotone)
    given = weighted_rows(model, X, sample_weight)
    y = kept_labels(y, given)
    checked_rows(rules, given.X, y)
    oracle = Oracle(rules, given.model, **settings)
    rows = AuditedRows(rules, given, oracle)

    # Each of these steps takes a share of the queries that are left, and the last takes all.
    rng = np.random.default_rng(seed)
    reliance = measure_reliance(
        rules, oracle, rows.user_rows, rows.decisions, sensitive=sensitive, weights=given.weights, seed=seed
    )
    breaks = monotone_table(rules, rows, directions, np.random.default_rng(seed)) if directions else None
    disagreement = FarNumber(rules, rows) if rules.gives_number else OtherClass(rows)
    found, searched_count = find_counterexamples(rules, rows, disagreement, searched_rules, rng)

    rule_of_row, positions = pd.factorize(rules.evaluator.positions(rows.matrix))
    reached = rule_table(rules, positions)
    measure = _measure_gaps if rules.gives_number else _measure_agreement
    tables = measure(rules, rows, reached, rule_of_row, y, rng)
    evaluation = evaluate_rows(rules, rows.matrix, rows.decisions, y, given.weights, oracle.output)
    return Audit(
        rules=rules,
        decision=evaluation.decision,
        evaluation=evaluation,
        agreement=tables.agreement,
        regions=tables.regions,
        largest_gaps=tables.largest_gaps,
        counterexamples=_counterexample_table(rules, rows, reached.iloc[rule_of_row[found.origins]], found),
        far_gap=disagreement.far_gap,
        counterexample_rows=edited_rows(rows.user_rows, found.origins, found.edits),
        searched_rules=searched_count,
        shared_errors=tables.shared_errors,
        monotone=breaks,
        reliance=reliance,
        is_weighted=evaluation.is_weighted,
        has_model=not oracle.is_saved,
    )


class _RowTables(NamedTuple):
    """The findings that come from the real rows alone, as in `Audit`."""

    agreement: pd.DataFrame
    regions: pd.DataFrame
    shared_errors: pd.DataFrame | None
    largest_gaps: pd.DataFrame | None = None


def _measure_agreement(
    rules: RuleSet, rows: AuditedRows, reached: pd.DataFrame, rule_of_row: Array, y: Any, rng: np.random.Generator
) -> _RowTables:
    agrees = rows.rule_answers == rows.decisions
    shared_errors = None
    if y is not None:
        true_labels = true_indices(rules.classes_, y, len(rows))
        judged = np.flatnonzero(agrees & (true_labels != NO_LABEL))
        is_wrong = true_labels != rows.rule_answers
        shared_errors = by_rule.shared_errors(reached, rule_of_row[judged], is_wrong[judged], rows.weights[judged])
    return _RowTables(
        agreement=by_rule.agreement_by_rule(reached, rule_of_row, agrees, rows.weights),
        regions=region_table(rules, rows.matrix, ~agrees, rows.weights, rng),
        shared_errors=shared_errors,
    )


def _measure_gaps(
    rules: RuleSet, rows: AuditedRows, reached: pd.DataFrame, rule_of_row: Array, y: Any, rng: np.random.Generator
) -> _RowTables:
    shared_errors = None
    if y is not None:
        truth = true_numbers(y, len(rows), rows.oracle.output)
        shared_errors = gap_tables.shared_biases(rules, reached, rule_of_row, rows, truth)
    return _RowTables(
        agreement=gap_tables.gaps_by_rule(reached, rule_of_row, rows),
        regions=gap_tables.gap_regions(rules, rows, rng),
        shared_errors=shared_errors,
        largest_gaps=gap_tables.largest_gaps(rules, reached.index.to_numpy()[rule_of_row], rows),
    )


def _counterexample_table(
    rules: RuleSet, rows: AuditedRows, own_rules: pd.DataFrame, found: EditedRows
) -> pd.DataFrame:
    """Add each counterexample to the text and answer of its rule."""
    changes = [
        described_change(rows.user_rows, origin, dense(found.realised[[number]])[0])
        for number, origin in enumerate(found.origins.tolist())
    ]
    decisions = rows.oracle.output.decisions(found.answers)
    if rules.gives_number:
        numbers = rules.numbers(found.realised)
        answers = {
            "label": numbers,
            "network_label": decisions,
            "gap": numbers - decisions,
            "gap_before": rows.gaps[found.origins],
        }
    else:
        answers = {"network_label": rules.classes_[decisions], "probability": rows.oracle.confidence(found.answers)}
    return own_rules.assign(**answers, row=rows.names[found.origins], change=changes)
