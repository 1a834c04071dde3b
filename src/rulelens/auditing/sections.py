"""An audit in words: a section for each kind of finding, for the terminal and the HTML report alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from rulelens.auditing.class_sections import class_sections
from rulelens.auditing.number_sections import gaps_sentence, number_sections
from rulelens.auditing.section_parts import (
    NEEDS_MODEL,
    AuditSection,
    label_text,
    section,
    share_with_interval,
    short_value,
)
from rulelens.errors import counted
from rulelens.exports.wording import joined_names, measured_text, value_text
from rulelens.rules.model import RuleModel

if TYPE_CHECKING:
    from rulelens.auditing.auditor import Audit


def headline(audit: Audit) -> str:
    """Return the fidelity, the decision that it is measured against, and what the audit could not do."""
    evaluation = audit.evaluation
    rows = counted(evaluation.row_count, "weighted row" if audit.is_weighted else "row")
    fidelity = (
        gaps_sentence(evaluation, rows)
        if audit.rules.gives_number
        else f"Fidelity is {evaluation.fidelity:.1%} on {rows}."
    )
    lines = [fidelity, audit.decision]
    if not audit.has_model:
        lines.append("Saved predictions were given and no model, so all findings come from these rows alone.")
    return "\n".join(lines)


def audit_sections(audit: Audit, limit: int, with_rows: bool) -> list[AuditSection]:
    """Return the first ``limit`` findings of each kind. Without ``with_rows``, none shows a row's name or values."""
    on_rules = number_sections if audit.rules.gives_number else class_sections
    sections = on_rules(audit, limit, with_rows)
    if audit.monotone is not None:
        sections.append(_broken_directions(audit, audit.monotone, with_rows))
    return sections


def _broken_directions(audit: Audit, monotone: pd.DataFrame, with_rows: bool) -> AuditSection:
    title = "Directions that the network should keep"
    if not audit.has_model:
        return section(title, f"They were not checked. {NEEDS_MODEL}", [])
    broken = monotone[monotone["breaks"] > 0]
    kept = monotone[(monotone["breaks"] == 0) & (monotone["rows"] > 0)]
    unchecked = monotone[monotone["rows"] == 0]
    sentences = ["In real rows, each column was moved through its range while the others stayed."]
    if len(broken):
        sentences.append(f"The network itself breaks the direction of {_names(broken)}.")
    if len(kept):
        sentences.append(f"No break was found for {_names(kept)}.")
    if len(unchecked):
        sentences.append(f"max_queries left no room to check {_names(unchecked)}.")
    rows = [
        {
            "Column": value_text(column.Index),
            "Direction": str(column.direction),
            "Rows": f"{column.rows:,}",
            "Broken in": share_with_interval(column.share, column),
            "Where": _break_text(column, audit.rules, with_rows),
        }
        for column in broken.itertuples()
    ]
    return section(title, " ".join(sentences), rows)


def _names(table: pd.DataFrame) -> str:
    return joined_names([value_text(name) for name in table.index])


def _break_text(column: Any, rules: RuleModel, with_rows: bool) -> str:
    """Say at which values and in which rows a direction breaks, and ``with_rows``, give an example."""
    name = value_text(column.Index)
    lowest, highest = map(short_value, column.between)
    text = f"{name} from {lowest} to {highest}"
    if column.region is not None:
        text += f", most often if {column.region}"
    if rules.gives_number:
        before, after = column.labels
        text += f". The answer goes the wrong way by up to {measured_text(abs(after - before))}"
    if with_rows:
        old, new = map(short_value, column.change)
        old_label, new_label = (label_text(label, rules) for label in column.labels)
        text += f". In row {column.row}, {name} = {old} gives {old_label}, but {name} = {new} gives {new_label}"
    return text
