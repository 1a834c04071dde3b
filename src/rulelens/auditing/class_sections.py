"""The findings on rules that give a class, in words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from rulelens.auditing.section_parts import (
    AuditSection,
    counterexample_section,
    section,
    share_with_interval,
    untested_rules,
)
from rulelens.errors import counted
from rulelens.exports.wording import percent, value_text

if TYPE_CHECKING:
    from rulelens.auditing.auditor import Audit


def class_sections(audit: Audit, limit: int, with_rows: bool) -> list[AuditSection]:
    """Return the sections on the rules. The arguments are those of `audit_sections`."""
    examples = counterexample_section(audit, limit, with_rows, "alters the network's answer", _counterexample_cells)
    sections = [_weakest_rules(audit, limit), _regions(audit, limit), examples]
    if audit.shared_errors is not None:
        sections.append(_shared_errors(audit.shared_errors, limit))
    return sections


def _weakest_rules(audit: Audit, limit: int) -> AuditSection:
    reached = audit.agreement
    imperfect = reached[reached["agreement"] < 1]
    reached_rules = counted(len(reached), "rule")
    caption = f"The network disagrees with {len(imperfect):,} of the {reached_rules} that these rows reach."
    caption += untested_rules(audit)

    # A rule of one row has an agreement of 0 or 1, so the rules are chosen by the upper end of their interval.
    surely_low = imperfect.nsmallest(limit, "high").sort_values("agreement", kind="stable")
    rows = [
        _rule_cells(rule)
        | {"Rows": f"{rule.rows:,}", "Agreement": share_with_interval(rule.agreement, rule), "If": rule.rule}
        for rule in surely_low.itertuples()
    ]
    return section("Rules with the lowest agreement", caption, rows)


def _regions(audit: Audit, limit: int) -> AuditSection:
    caption = f"Overall, rules and network disagree on {percent(1 - audit.evaluation.fidelity)} of the rows. "
    if len(audit.regions):
        caption += "Each rate is measured on rows that were not used to find the region."
    else:
        caption += "No region stands out."
    rows = [
        {
            "Rows": f"{region.rows:,}",
            "Disagreement": share_with_interval(region.rate, region),
            "Share of all disagreements": percent(region.share),
            "Where": region.region,
        }
        for region in audit.regions.head(limit).itertuples()
    ]
    return section("Regions where disagreement concentrates", caption, rows)


def _shared_errors(errors: pd.DataFrame, limit: int) -> AuditSection:
    caption = (
        f"In {counted(len(errors), 'rule')}, the network agrees with the rule "
        "but the true label unusually often differs."
    )
    rows = [
        _rule_cells(rule)
        | {"Rows": f"{rule.rows:,}", "Both wrong": share_with_interval(rule.error_rate, rule), "If": rule.rule}
        for rule in errors.head(limit).itertuples()
    ]
    return section("Errors that rules and network share", caption, rows)


def _rule_cells(rule: Any) -> dict[str, str]:
    return {"Rule": str(rule.Index), "Class": value_text(rule.label)}


def _counterexample_cells(example: Any) -> dict[str, str]:
    """Return the rule, and the network's class with its probability if the model gives one."""
    label = value_text(example.network_label)
    answer = label if pd.isna(example.probability) else f"{label} ({percent(example.probability)})"
    return _rule_cells(example) | {"Network": answer}
