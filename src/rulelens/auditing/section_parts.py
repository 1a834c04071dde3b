"""What the sections on classes and those on numbers have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from rulelens._core.decimals import rounded
from rulelens.errors import counted
from rulelens.exports.wording import measured_text, percent, quoted, value_text
from rulelens.rules.model import RuleModel
from rulelens.schema import Feature

if TYPE_CHECKING:
    from rulelens.auditing.auditor import Audit

_MAX_CELL_CHARACTERS = 300
_SHOWN_DIGITS = 6  # Significant digits of a changed value.
NEEDS_MODEL = "That needs the model's answers on changed rows, which saved predictions do not hold."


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


def section(title: str, caption: str, rows: list[dict[str, str]]) -> AuditSection:
    """Return a section with the cells of each finding by their column."""
    return AuditSection(title, caption, pd.DataFrame(rows).map(_shortened))


def _shortened(cell: str) -> str:
    """Cut the middle out of a long cell."""
    if len(cell) <= _MAX_CELL_CHARACTERS:
        return cell
    half = _MAX_CELL_CHARACTERS // 2
    return f"{cell[:half]} … {cell[-half:]}"


def share_with_interval(share: float, row: Any) -> str:
    """Write a share, with the interval from the ``row`` of a table that holds it."""
    return f"{percent(share)} ({percent(row.low)} to {percent(row.high)})"


def untested_rules(audit: Audit) -> str:
    """Return a further sentence for a caption, if some rules have no rows."""
    unreached_count = audit.rules.graph.rule_count - len(audit.agreement)
    if not unreached_count:
        return ""
    return f" {counted(unreached_count, 'other rule')} could not be tested, for lack of rows."


def counterexample_section(
    audit: Audit, limit: int, with_rows: bool, outcome: str, cells_of: Callable[[Any], dict[str, str]]
) -> AuditSection:
    """Return the counterexamples, given words for what a change does and the cells that come before its own."""
    examples = audit.counterexamples
    caption = f"In {len(examples):,} of the {counted(audit.searched_rules, 'rule')} searched, "
    caption += f"a small change to a real row {outcome} while the rule still applies."
    if not audit.has_model:
        caption = f"None were sought. {NEEDS_MODEL}"
    elif audit.searched_rules == 0:
        caption = "None were sought, since searched_rules or max_queries left no room for it."
    elif audit.rules.gives_number and audit.rules.graph.rule_count == 1:
        caption = f"{'A' if len(examples) else 'No'} small change to a real row was found that {outcome}."
    rows_in_rule = audit.agreement["rows"].loc[examples.index].to_numpy()
    busiest_first = rows_in_rule.argsort(kind="stable")[::-1]
    words = {feature.name: feature for feature in audit.rules.schema.features if feature.kind == "word"}
    rows = []
    for example in examples.iloc[busiest_first[:limit]].itertuples():
        cells = cells_of(example)
        if with_rows:
            cells["Row"] = str(example.row)
            cells["Change"] = _change_with_values(example.change, words)
        else:
            cells["Change"] = _change_without_values(example.change, words)
        rows.append(cells)
    return section("Counterexamples", caption, rows)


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
            parts.append(f"{value_text(name)}: {short_value(old)} -> {short_value(new)}")
            continue
        # A phrase that came or went with one of its words is not worth a mention.
        follows_word = " " in in_texts[name] and not set(in_texts[name].split()).isdisjoint(in_texts.values())
        if not follows_word:
            parts.append(f"{'add' if new else 'drop'} {quoted(in_texts[name])}")
    return ", ".join(parts)


def label_text(label: Any, rules: RuleModel) -> str:
    """Write a class, or a number with the digits that tell it from the other answers."""
    bounds = rules.graph.bounds
    return value_text(label) if bounds is None else measured_text(label, spread=bounds.high - bounds.low)


def short_value(value: Any) -> str:
    """Write a value of a column with few digits."""
    if value is None:
        return "missing"
    if isinstance(value, float):
        value = rounded(value, _SHOWN_DIGITS)
    return value_text(value)
