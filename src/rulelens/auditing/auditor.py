"""Where rules must not be trusted."""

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
from rulelens.auditing import counterexamples
from rulelens.auditing.findings import findings
from rulelens.auditing.subgroups import concentrations
from rulelens.errors import InputError
from rulelens.evaluation.metrics import NO_LABEL, Evaluation, checked_rows, evaluate_rows, true_indices
from rulelens.exports.wording import rule_text
from rulelens.networks.oracle import Oracle
from rulelens.report import page as report
from rulelens.rules.conditions import mentions
from rulelens.ruleset import RuleSet
from rulelens.schema.user_rows import UserRows


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` found. ``low`` and ``high`` bound 95% intervals, and ``number`` is a rule's number."""

    rules: RuleSet
    evaluation: Evaluation
    agreement: pd.DataFrame
    """Each rule that any row reached, the lowest ``agreement`` with the network first."""
    regions: pd.DataFrame
    """Regions with more ``disagreements`` than elsewhere; the interval is from rows that their search did not see."""
    counterexamples: pd.DataFrame
    """By rule, a small ``change`` to a real ``row`` after which the rule still applies but the network disagrees."""
    counterexample_rows: Any
    """The changed rows, in the same order, in the form that the rules and the model take."""
    searched_rules: int
    shared_errors: pd.DataFrame | None
    """Rules on which network and rules agree but the true labels unusually often do not; None without labels."""

    def to_text(self, limit: int = 5) -> str:
        """Return the first ``limit`` findings of each kind."""
        parts = [f"Fidelity is {self.evaluation.fidelity:.1%} on {self.evaluation.row_count:,} rows."]
        for title, caption, table in findings(self, limit, with_rows=True):
            entries = [
                "  "
                + ", ".join(f"{name.lower()} {cell}" for name, cell in list(row.items())[:-1])
                + f"\n    {row.iloc[-1]}"
                for _, row in table.iterrows()
            ]
            parts.append("\n".join([f"{title}. {caption}", *entries]))
        return "\n\n".join(parts)

    def to_html(self, *, title: str | None = None, rows: bool = False) -> str:
        """Return the rules' report with the findings. Only with ``rows`` does it show values from real rows."""
        return report.to_html(self.rules, self.evaluation, title, findings=list(findings(self, 10, rows)))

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
    X : rows that the model takes, at best some that the rules were not fitted to
    y : their true labels, to find the errors that rules and network share
    output, threshold : as in `rulelens.extract`; by default, what the rules remember
    searched_rules : counterexamples are sought in this many rules, those with the most rows
    """
    if not isinstance(searched_rules, int) or searched_rules < 0:
        raise InputError(f"searched_rules must be a whole number of at least 0, not {searched_rules!r}")
    rng = np.random.default_rng(seed)
    oracle = Oracle(rules, model, output, threshold)
    checked_rows(rules, X, y)
    rows = UserRows(X, rules.schema, rules.schema.encode(X))
    probabilities = oracle.probabilities(X)
    evaluation = evaluate_rows(rules, rows.matrix, probabilities.argmax(axis=1), y)
    labels = rules.decide(rows.matrix)
    agrees = labels == probabilities.argmax(axis=1)
    codes, positions = pd.factorize(rules.evaluator.positions(rows.matrix))
    reached = _described(rules, positions)
    ask = partial(oracle.on_edits, rows)
    origins, edits, answers = counterexamples.search(rules, ask, rows.matrix, probabilities, searched_rules, rng)
    examples = reached.iloc[codes[origins]].assign(
        network_label=rules.classes_[answers.argmax(axis=1)],
        probability=oracle.confidence(answers),
        row=rows.index[origins].to_flat_index(),
        change=_changes(rows, origins, edits),
    )
    shared_errors = None
    if y is not None:
        truth = true_indices(rules.classes_, y, len(labels))
        judged = agrees & (truth != NO_LABEL)
        shared_errors = _unusual(_tally(reached, codes[judged], (truth != labels)[judged], "error_rate"))
    return Audit(
        rules,
        evaluation,
        _tally(reached, codes, agrees, "agreement").sort_values(["agreement", "high", "number"]),
        _regions(rules, rows.matrix, ~agrees, rng),
        examples,
        rows.edited(origins, edits),
        min(searched_rules, len(reached)),
        shared_errors,
    )


def _described(rules: RuleSet, positions: Array) -> pd.DataFrame:
    listed = [rules.graph.rule(position) for position in positions.tolist()]
    columns = {
        "rule": [rule_text(rule.literals, rules.schema) for rule in listed],
        "label": rules.classes_[[rule.leaf.label for rule in listed]],
    }
    return pd.DataFrame(columns, pd.Index(positions + 1, name="number"))


def _tally(reached: pd.DataFrame, codes: Array, hits: Array, name: str) -> pd.DataFrame:
    rows, count = (np.bincount(part, minlength=len(reached)) for part in (codes, codes[hits]))
    low, high = wilson_interval(count, rows)
    return reached.assign(rows=rows, **{name: count / np.maximum(rows, 1)}, low=low, high=high)[rows > 0]


def _unusual(errors: pd.DataFrame) -> pd.DataFrame:
    """Keep the rules that are mostly wrong, or wrong more often than the rest at 95% for all rules together."""
    rows, wrong = errors["rows"], errors["rows"] * errors["error_rate"]
    elsewhere = (wrong.sum() - wrong + 1) / (rows.sum() - rows + 2)
    chance = special.bdtrc(wrong.round() - 1, rows, elsewhere)
    flagged = (chance * len(errors) < 0.05) | (errors["low"] > 0.5)
    return errors[flagged].sort_values("low", ascending=False, kind="stable")


def _regions(rules: RuleSet, matrix: Matrix, differs: Array, rng: np.random.Generator) -> pd.DataFrame:
    own = [test for test in rules.graph.conditions if len(mentions(test)) <= 8][:200]
    found = [
        (
            rule_text(literals, rules.schema),
            inside.sum(),
            differs[inside].sum(),
            differs[inside].sum() / differs.sum(),
            differs[checked].mean(),
            *wilson_interval(differs[checked].sum(), checked.sum()),
        )
        for literals, inside, checked in concentrations(differs, matrix, rules.schema, own, rng)
    ]
    return pd.DataFrame(found, columns=["region", "rows", "disagreements", "share", "rate", "low", "high"])


def _changes(rows: UserRows, origins: Array, edits: Matrix) -> list[dict[str, tuple[Any, Any]]]:
    return [
        rows.differences(origin, dense(rows.matrix[[origin]])[0], dense(edits[[place]])[0])
        for place, origin in enumerate(origins.tolist())
    ]
