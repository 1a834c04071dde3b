"""`audit`, which looks in four ways for the places where rules must not be trusted, and its result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array, Matrix, dense
from rulelens._core.validation import require_whole
from rulelens.auditing.counterexamples import EditedRows, find_counterexamples
from rulelens.auditing.sections import audit_sections
from rulelens.auditing.subgroups import concentrations
from rulelens.evaluation.metrics import NO_LABEL, Evaluation, checked_rows, evaluate_rows, true_indices
from rulelens.exports.wording import ConditionWriter, rule_text
from rulelens.networks.oracle import Oracle
from rulelens.report import page as report
from rulelens.rules.conditions import mentions
from rulelens.ruleset import RuleSet
from rulelens.schema.user_rows import UserRows

_FINDINGS_IN_REPORT = 10  # Of each kind.
_SIGNIFICANCE_LEVEL = 0.05  # For the shared errors of all rules together.

# Regions may also be described by the rules' own tests: so many at most, and only those that are short enough to read.
_MAX_OWN_TESTS = 200
_MAX_TERMS_IN_OWN_TEST = 8


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` found.

    In each table, ``low`` and ``high`` bound a 95% interval. A table of rules is indexed by their ``number``.

    Attributes
    ----------
    rules : RuleSet
        The audited rules.
    evaluation : Evaluation
        What `rulelens.evaluate` gives on the same rows.
    agreement : DataFrame
        Each rule that any row reached, the lowest ``agreement`` with the network first.
    regions : DataFrame
        Regions with more ``disagreements`` than elsewhere. A region's ``rate`` and interval are measured on rows that
        were not used to find it.
    counterexamples : DataFrame
        By rule, a small ``change`` to a real ``row`` after which the rule still applies but the network disagrees.
    counterexample_rows : table, array or sparse matrix
        The changed rows, in the same order, in the form that the rules and the model take.
    searched_rules : int
        The number of rules in which counterexamples were sought.
    shared_errors : DataFrame or None
        Rules in which the network agrees with the rule but the true label unusually often differs. None without
        true labels.
    """

    rules: RuleSet
    evaluation: Evaluation
    agreement: pd.DataFrame
    regions: pd.DataFrame
    counterexamples: pd.DataFrame
    counterexample_rows: Any
    searched_rules: int
    shared_errors: pd.DataFrame | None

    def to_text(self, limit: int = 5) -> str:
        """Return the findings as text, which shows names and values from real rows.

        Parameters
        ----------
        limit : int
            The most findings of each kind.

        Returns
        -------
        str
            The fidelity, and then a section for each kind of finding.

        Examples
        --------
        >>> import pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: rows["age"] > 40, X, method="cart")
        >>> print(rulelens.audit(rules, lambda rows: rows["age"] > 55, X).to_text(limit=1))
        Fidelity is 75.0% on 4 rows.
        ...
        """
        headline = f"Fidelity is {self.evaluation.fidelity:.1%} on {self.evaluation.row_count:,} rows."
        sections = [section.to_text() for section in audit_sections(self, limit, with_rows=True)]
        return "\n\n".join([headline, *sections])

    def to_html(self, *, title: str | None = None, rows: bool = False) -> str:
        """Return the rules' report with the findings.

        Parameters
        ----------
        title : str, optional
            The page's heading.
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
        return report.to_html(self.rules, self.evaluation, title, findings=sections)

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
    output: str | None = None,
    threshold: float | None = None,
    searched_rules: int = 256,
    seed: int = 0,
) -> Audit:
    """Find where rules depart from the model that they came from.

    Parameters
    ----------
    rules : RuleSet
        The rules.
    model : object
        The model, in any form that `rulelens.extract` takes.
    X : table, array or sparse matrix
        Rows that the model takes, preferably some that the rules were not fitted to.
    y : array-like, optional
        Their true labels, to find the errors that rules and network share.
    output, threshold : optional
        How to read the model's answers, as in `rulelens.extract`; by default, as the rules remember.
    searched_rules : int
        Counterexamples are sought in this many rules, those with the most rows.
    seed : int
        The same seed gives the same audit.

    Returns
    -------
    Audit
        Each rule's agreement with the model, regions of disagreement, counterexamples and shared errors.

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
    require_whole("searched_rules", searched_rules, least=0)
    rng = np.random.default_rng(seed)
    oracle = Oracle(rules, model, output, threshold)
    checked_rows(rules, X, y)
    # The model reads more columns than the rules, so the rows are encoded in full.
    rows = UserRows(X, rules.schema, rules.schema.encode(X))

    probabilities = oracle.probabilities(X)
    network_labels = probabilities.argmax(axis=1)
    evaluation = evaluate_rows(rules, rows.matrix, network_labels, y)
    rule_labels = rules.decide(rows.matrix)
    agrees = rule_labels == network_labels
    rule_of_row, positions = pd.factorize(rules.evaluator.positions(rows.matrix))
    reached = _rule_table(rules, positions)
    agreement = _rates_by_rule(reached, rule_of_row, agrees, "agreement")

    ask = partial(oracle.on_edits, rows)
    found = find_counterexamples(rules, ask, rows.matrix, probabilities, searched_rules, rng)
    counterexamples = reached.iloc[rule_of_row[found.origins]].assign(
        network_label=rules.classes_[found.probabilities.argmax(axis=1)],
        probability=oracle.confidence(found.probabilities),
        row=rows.index[found.origins].to_flat_index(),
        change=_changes(rows, found),
    )

    shared_errors = None
    if y is not None:
        true_labels = true_indices(rules.classes_, y, len(rule_labels))
        is_judged = agrees & (true_labels != NO_LABEL)
        is_wrong = true_labels != rule_labels
        error_rates = _rates_by_rule(reached, rule_of_row[is_judged], is_wrong[is_judged], "error_rate")
        shared_errors = _unusually_wrong(error_rates)

    return Audit(
        rules=rules,
        evaluation=evaluation,
        agreement=agreement.sort_values(["agreement", "high", "number"]),
        regions=_region_table(rules, rows.matrix, ~agrees, rng),
        counterexamples=counterexamples,
        counterexample_rows=rows.edited(found.origins, found.edits),
        searched_rules=min(searched_rules, len(reached)),
        shared_errors=shared_errors,
    )


def _rule_table(rules: RuleSet, positions: Array) -> pd.DataFrame:
    """Return the text and class of the rules at these positions, indexed by their numbers."""
    listed = [rules.graph.rule(position) for position in positions.tolist()]
    writer = ConditionWriter(rules.schema)
    columns = {
        "rule": [writer.rule_text(rule, rules.graph) for rule in listed],
        "label": rules.classes_[[rule.leaf.label for rule in listed]],
    }
    return pd.DataFrame(columns, index=pd.Index(positions + 1, name="number"))


def _rates_by_rule(rule_table: pd.DataFrame, rule_of_row: Array, is_hit: Array, rate_name: str) -> pd.DataFrame:
    """Return the rules that have any rows, with the share of hits among those and its interval."""
    row_counts = np.bincount(rule_of_row, minlength=len(rule_table))
    hit_counts = np.bincount(rule_of_row[is_hit], minlength=len(rule_table))
    low, high = wilson_interval(hit_counts, row_counts)
    columns = {"rows": row_counts, rate_name: hit_counts / np.maximum(row_counts, 1), "low": low, "high": high}
    return rule_table.assign(**columns)[row_counts > 0]


def _unusually_wrong(error_rates: pd.DataFrame) -> pd.DataFrame:
    """Keep the rules that are wrong significantly more often than the others, or surely wrong on most of their rows."""
    row_counts = error_rates["rows"]
    error_counts = row_counts * error_rates["error_rate"]
    # Laplace's smoothing keeps the other rules' rate away from 0 and 1.
    rate_elsewhere = (error_counts.sum() - error_counts + 1) / (row_counts.sum() - row_counts + 2)
    # The binomial probability of at least so many errors, with Bonferroni's correction.
    p_values = special.bdtrc(error_counts.round() - 1, row_counts, rate_elsewhere)
    is_significant = p_values * len(error_rates) < _SIGNIFICANCE_LEVEL
    is_mostly_wrong = error_rates["low"] > 0.5
    return error_rates[is_significant | is_mostly_wrong].sort_values("low", ascending=False, kind="stable")


def _region_table(rules: RuleSet, matrix: Matrix, disagrees: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Return the regions in which rules and network disagree more often than overall."""
    short_tests = [test for test in rules.graph.conditions if len(mentions(test)) <= _MAX_TERMS_IN_OWN_TEST]
    regions = []
    for subgroup in concentrations(disagrees, matrix, rules.schema, short_tests[:_MAX_OWN_TESTS], rng):
        text = rule_text(subgroup.literals, rules.schema)
        disagreements = disagrees[subgroup.inside].sum()
        share = disagreements / disagrees.sum()
        held_back = disagrees[subgroup.held_back]
        low, high = wilson_interval(held_back.sum(), len(held_back))
        regions.append((text, subgroup.inside.sum(), disagreements, share, held_back.mean(), low, high))
    return pd.DataFrame(regions, columns=["region", "rows", "disagreements", "share", "rate", "low", "high"])


def _changes(rows: UserRows, edited: EditedRows) -> list[dict[str, tuple[Any, Any]]]:
    """Return for each edit the old and the new value of every feature that it changes."""
    changes = []
    for number, origin in enumerate(edited.origins.tolist()):
        before = dense(rows.matrix[[origin]])[0]
        after = dense(edited.edits[[number]])[0]
        changes.append(rows.differences(origin, before, after))
    return changes
