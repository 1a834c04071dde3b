"""An audit in words: a section for each kind of finding, for the terminal and the HTML report alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from rulelens._core.decimals import rounded
from rulelens.errors import counted
from rulelens.exports.wording import joined_names, percent, quoted, value_text
from rulelens.schema import Feature

if TYPE_CHECKING:
    from rulelens.auditing.auditor import Audit

_MAX_CELL_CHARACTERS = 300
_SHOWN_DIGITS = 6  # Significant digits of a changed value.
_NEEDS_MODEL = "That needs the model's answers on changed rows, which saved predictions do not hold."


class AuditSection(NamedTuple):
    """The findings of one kind. The cells of ``table`` are text, and its last column is the long one."""

    title: str
    caption: str
    table: pd.DataFrame

    def to_text(self) -> str:
        """Return the section for a terminal, with each finding's long cell on a line of its own."""
        lines = [f"{self.title}. {self.caption}"]
        for _, row in self.table.iterrows():
            short_cells = [f"{name.lower()} {cell}" for name, cell in row.iloc[:-1].items()]
            lines.append("  " + ", ".join(short_cells))
            lines.append("    " + row.iloc[-1])
        return "\n".join(lines)


def headline(audit: Audit) -> str:
    """Return the fidelity, the decision that it is measured against, and what the audit could not do."""
    evaluation = audit.evaluation
    rows = counted(evaluation.row_count, "weighted row" if audit.is_weighted else "row")
    lines = [f"Fidelity is {evaluation.fidelity:.1%} on {rows}.", audit.decision]
    if not audit.has_model:
        lines.append("Saved predictions were given and no model, so all findings come from these rows alone.")
    return "\n".join(lines)


def audit_sections(audit: Audit, limit: int, with_rows: bool) -> list[AuditSection]:
    """Return the first ``limit`` findings of each kind. Without ``with_rows``, none shows a row's name or values."""
    sections = [_weakest_rules(audit, limit), _regions(audit, limit), _counterexamples(audit, limit, with_rows)]
    if audit.shared_errors is not None:
        sections.append(_shared_errors(audit.shared_errors, limit))
    if audit.monotone is not None:
        sections.append(_broken_directions(audit, audit.monotone, with_rows))
    return sections


def _weakest_rules(audit: Audit, limit: int) -> AuditSection:
    reached = audit.agreement
    imperfect = reached[reached["agreement"] < 1]
    reached_rules = counted(len(reached), "rule")
    caption = f"The network disagrees with {len(imperfect):,} of the {reached_rules} that these rows reach."
    unreached_count = audit.rules.graph.rule_count - len(reached)
    if unreached_count:
        caption += f" {counted(unreached_count, 'other rule')} could not be tested, for lack of rows."

    # A rule of one row has an agreement of 0 or 1, so the rules are chosen by the upper end of their interval.
    surely_low = imperfect.nsmallest(limit, "high").sort_values("agreement", kind="stable")
    rows = [
        _rule_cells(rule)
        | {"Rows": f"{rule.rows:,}", "Agreement": _with_interval(rule.agreement, rule), "If": rule.rule}
        for rule in surely_low.itertuples()
    ]
    return _section("Rules with the lowest agreement", caption, rows)


def _regions(audit: Audit, limit: int) -> AuditSection:
    caption = f"Overall, rules and network disagree on {percent(1 - audit.evaluation.fidelity)} of the rows. "
    if len(audit.regions):
        caption += "Each rate is measured on rows that were not used to find the region."
    else:
        caption += "No region stands out."
    rows = [
        {
            "Rows": f"{region.rows:,}",
            "Disagreement": _with_interval(region.rate, region),
            "Share of all disagreements": percent(region.share),
            "Where": region.region,
        }
        for region in audit.regions.head(limit).itertuples()
    ]
    return _section("Regions where disagreement concentrates", caption, rows)


def _counterexamples(audit: Audit, limit: int, with_rows: bool) -> AuditSection:
    examples = audit.counterexamples
    caption = (
        f"In {len(examples):,} of the {counted(audit.searched_rules, 'rule')} searched, "
        "a small change to a real row alters the network's answer while the rule still applies."
    )
    if not audit.has_model:
        caption = f"None were sought. {_NEEDS_MODEL}"
    elif audit.searched_rules == 0:
        caption = "None were sought, since searched_rules or max_queries left no room for it."
    rows_in_rule = audit.agreement["rows"].loc[examples.index].to_numpy()
    busiest_first = rows_in_rule.argsort(kind="stable")[::-1]
    words = {feature.name: feature for feature in audit.rules.schema.features if feature.kind == "word"}
    rows = []
    for example in examples.iloc[busiest_first[:limit]].itertuples():
        cells = _rule_cells(example)
        cells["Network"] = _network_answer(example)
        if with_rows:
            cells["Row"] = str(example.row)
            cells["Change"] = _change_with_values(example.change, words)
        else:
            cells["Change"] = _change_without_values(example.change, words)
        rows.append(cells)
    return _section("Counterexamples", caption, rows)


def _shared_errors(errors: pd.DataFrame, limit: int) -> AuditSection:
    caption = (
        f"In {counted(len(errors), 'rule')}, the network agrees with the rule "
        "but the true label unusually often differs."
    )
    rows = [
        _rule_cells(rule)
        | {"Rows": f"{rule.rows:,}", "Both wrong": _with_interval(rule.error_rate, rule), "If": rule.rule}
        for rule in errors.head(limit).itertuples()
    ]
    return _section("Errors that rules and network share", caption, rows)


def _broken_directions(audit: Audit, monotone: pd.DataFrame, with_rows: bool) -> AuditSection:
    title = "Directions that the network should keep"
    if not audit.has_model:
        return _section(title, f"They were not checked. {_NEEDS_MODEL}", [])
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
            "Broken in": _with_interval(column.share, column),
            "Where": _break_text(column, with_rows),
        }
        for column in broken.itertuples()
    ]
    return _section(title, " ".join(sentences), rows)


def _names(table: pd.DataFrame) -> str:
    return joined_names([value_text(name) for name in table.index])


def _break_text(column: Any, with_rows: bool) -> str:
    """Say at which values and in which rows a direction breaks, and ``with_rows``, give an example."""
    name = value_text(column.Index)
    lowest, highest = map(_short_value, column.between)
    text = f"{name} from {lowest} to {highest}"
    if column.region is not None:
        text += f", most often if {column.region}"
    if with_rows:
        old, new = map(_short_value, column.change)
        old_label, new_label = map(value_text, column.labels)
        text += f". In row {column.row}, {name} = {old} gives {old_label}, but {name} = {new} gives {new_label}"
    return text


def _section(title: str, caption: str, rows: list[dict[str, str]]) -> AuditSection:
    return AuditSection(title, caption, pd.DataFrame(rows).map(_shortened))


def _shortened(cell: str) -> str:
    """Cut the middle out of a long cell."""
    if len(cell) <= _MAX_CELL_CHARACTERS:
        return cell
    half = _MAX_CELL_CHARACTERS // 2
    return f"{cell[:half]} … {cell[-half:]}"


def _rule_cells(rule: Any) -> dict[str, str]:
    return {"Rule": str(rule.Index), "Class": value_text(rule.label)}


def _with_interval(share: float, row: Any) -> str:
    return f"{percent(share)} ({percent(row.low)} to {percent(row.high)})"


def _network_answer(example: Any) -> str:
    """Return the network's class, with its probability if the model gives one."""
    label = value_text(example.network_label)
    return label if pd.isna(example.probability) else f"{label} ({percent(example.probability)})"


def _change_without_values(change: dict[str, tuple[Any, Any]], words: Mapping[str, Feature]) -> str:
    """Name the changed features, but only count the words, which would give away a text."""
    parts = [value_text(name) for name in change if name not in words]
    word_count = len(change) - len(parts)
    if word_count:
        parts.append(counted(word_count, "word"))
    return ", ".join(parts)


def _change_with_values(change: dict[str, tuple[Any, Any]], words: Mapping[str, Feature]) -> str:
    in_texts = {name: words[name].word for name in change if name in words and words[name].source}
    parts = []
    for name, (old, new) in change.items():
        if name not in in_texts:
            parts.append(f"{value_text(name)}: {_short_value(old)} -> {_short_value(new)}")
            continue
        # A phrase that came or went with one of its words is not worth a mention.
        follows_word = " " in in_texts[name] and not set(in_texts[name].split()).isdisjoint(in_texts.values())
        if not follows_word:
            parts.append(f"{'add' if new else 'drop'} {quoted(in_texts[name])}")
    return ", ".join(parts)


def _short_value(value: Any) -> str:
    if value is None:
        return "missing"
    if isinstance(value, float):
        value = rounded(value, _SHOWN_DIGITS)
    return value_text(value)
