"""The findings on rules that give a number, in words."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from rulelens.auditing.section_parts import AuditSection, counterexample_section, label_text, section, untested_rules
from rulelens.errors import counted
from rulelens.evaluation.metrics import Evaluation
from rulelens.exports.wording import measured_text, percent, r_squared_text
from rulelens.rules.model import RuleModel

if TYPE_CHECKING:
    from rulelens.auditing.auditor import Audit


def gaps_sentence(evaluation: Evaluation, rows: str) -> str:
    """State R² and the gaps, given words for the rows that they were measured on."""
    assert evaluation.mean_gap is not None and evaluation.p95_gap is not None
    return (
        f"Fidelity (R²) is {r_squared_text(evaluation.fidelity)} on {rows}. The mean gap from the network is "
        f"{measured_text(evaluation.mean_gap)}, and 95% of the gaps are at most {measured_text(evaluation.p95_gap)}."
    )


def number_sections(audit: Audit, limit: int, with_rows: bool) -> list[AuditSection]:
    """Return the sections on the rules. The arguments are those of `audit_sections`."""
    assert audit.far_gap is not None and audit.largest_gaps is not None
    sections = [_regions(audit, limit)]
    if audit.rules.graph.rule_count > 1:
        sections.append(_furthest_rules(audit, limit))
    if with_rows and len(audit.largest_gaps):
        sections.append(_furthest_rows(audit.rules, audit.largest_gaps.head(limit)))
    outcome = f"widens an ordinary gap to over {measured_text(audit.far_gap)}"
    cells_of = partial(_counterexample_cells, audit.rules)
    sections.append(counterexample_section(audit, limit, with_rows, outcome, cells_of))
    if audit.shared_errors is not None:
        sections.append(_shared_errors(audit.rules, audit.shared_errors, limit))
    return sections


def _regions(audit: Audit, limit: int) -> AuditSection:
    assert audit.evaluation.mean_gap is not None
    caption = f"Overall, the mean gap between rules and network is {measured_text(audit.evaluation.mean_gap)}. "
    if len(audit.regions):
        caption += "Each region's gap is measured on rows that were not used to find it."
    else:
        caption += "No region stands out."
    rows = [
        _gap_cells(region) | {"Share of all gaps": percent(region.share), "Where": region.region}
        for region in audit.regions.head(limit).itertuples()
    ]
    return section("Regions with the largest gap", caption, rows)


def _furthest_rules(audit: Audit, limit: int) -> AuditSection:
    reached = audit.agreement
    caption = f"These rows reach {counted(len(reached), 'rule')}.{untested_rules(audit)}"
    # One row can make any gap, so the rules are chosen by the lower end of their interval.
    surely_far = reached[reached["mean_gap"] > 0].sort_values("low", ascending=False, kind="stable").head(limit)
    rows = [
        {"Rule": str(rule.Index)} | _gap_cells(rule) | {"If": rule.rule}
        for rule in surely_far.sort_values("mean_gap", ascending=False, kind="stable").itertuples()
    ]
    return section("Rules with the largest gap", caption, rows)


def _furthest_rows(rules: RuleModel, largest: pd.DataFrame) -> AuditSection:
    rows = [
        {"Row": str(row.Index)} | _rule_cell(rules, row.number) | {"Answers": _both_answers(rules, row)}
        for row in largest.itertuples()
    ]
    return section("Rows with the largest gap", "A single row can be far worse than any region.", rows)


def _shared_errors(rules: RuleModel, errors: pd.DataFrame, limit: int) -> AuditSection:
    if len(errors):
        place = f"In {counted(len(errors), 'rule')}" if rules.graph.rule_count > 1 else "Over all rows"
        caption = f"{place}, the mean answers of both are clearly off the true one, in the same direction."
    else:
        caption = "None were found. That would need both to be clearly above the true target, or both below it."
    rows = [
        _rule_cell(rules, rule.Index)
        | {
            "Rows": f"{rule.rows:,}",
            "Network is": f"{_off_by(rule.network_error)} {_interval(*sorted([abs(rule.low), abs(rule.high)]))}",
            "Rule is": _off_by(rule.error),
            "If": rule.rule,
        }
        for rule in errors.head(limit).itertuples()
    ]
    return section("Errors that rules and network share", caption, rows)


def _gap_cells(found: Any) -> dict[str, str]:
    """Return the size and the direction of the gap in a rule or region."""
    return {
        "Rows": f"{found.rows:,}",
        "Mean gap": f"{measured_text(found.mean_gap)} {_interval(found.low, found.high)}",
        "Rules are": "off both ways" if found.direction == "both ways" else _off_by(found.bias),
    }


def _counterexample_cells(rules: RuleModel, example: Any) -> dict[str, str]:
    return _rule_cell(rules, example.Index) | {
        "Gap before": measured_text(abs(example.gap_before)),
        "Then rules are": _off_by(example.gap),
    }


def _rule_cell(rules: RuleModel, number: int) -> dict[str, str]:
    return {"Rule": str(number)} if rules.graph.rule_count > 1 else {}


def _both_answers(rules: RuleModel, row: Any) -> str:
    own = label_text(row.label, rules)
    return f"the rules give {own} and the network {label_text(row.network_label, rules)}: {_off_by(row.gap)}"


def _off_by(gap: float) -> str:
    return f"{measured_text(abs(gap))} too {'high' if gap > 0 else 'low'}"


def _interval(low: float, high: float) -> str:
    return "(few rows)" if math.isnan(high) else f"({measured_text(low)} to {measured_text(high)})"
