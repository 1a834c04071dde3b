"""An audit in words, for the terminal and the report alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from rulelens._core.decimals import rounded
from rulelens.exports.wording import percent, value_text

if TYPE_CHECKING:
    from rulelens.auditing.auditor import Audit

_LONGEST = 300


class Finding(NamedTuple):
    """A table of text, whose last column is the long one."""

    title: str
    caption: str
    table: pd.DataFrame


def findings(audit: Audit, limit: int, with_rows: bool) -> Iterator[Finding]:
    """Yield the first ``limit`` findings of each kind. Without ``with_rows``, none shows a row's name or values."""
    weak = audit.agreement.query("agreement < 1")
    untested = audit.rules.graph.rule_count - len(audit.agreement)
    yield _finding(
        "Rules with the lowest agreement",
        f"The network disagrees with {len(weak):,} of the {len(audit.agreement):,} rules that these rows reach."
        + (f" Untested, because no row reaches them: {untested:,}." if untested else ""),
        [
            _about(rule) | {"Rows": f"{rule.rows:,}", "Agreement": _share(rule.agreement, rule), "If": rule.rule}
            # A rule of one row has an agreement of 0 or 1, so those that are surely low come first.
            for rule in weak.nsmallest(limit, "high").sort_values("agreement", kind="stable").itertuples()
        ],
    )
    yield _finding(
        "Regions where disagreement concentrates",
        f"Overall, rules and network disagree on {percent(1 - audit.evaluation.fidelity)} of the rows. "
        + (
            "A region's rate is from rows that its search did not see."
            if len(audit.regions)
            else "No region stands out."
        ),
        [
            {
                "Rows": f"{region.rows:,}",
                "Disagreement": _share(region.rate, region),
                "Share of all disagreements": percent(region.share),
                "Where": region.region,
            }
            for region in audit.regions.head(limit).itertuples()
        ],
    )
    examples = audit.counterexamples
    words = {feature.name for feature in audit.rules.schema.features if feature.kind == "word"}
    busiest = audit.agreement["rows"].loc[examples.index].to_numpy().argsort(kind="stable")[::-1][:limit]
    yield _finding(
        "Counterexamples",
        f"In {len(examples):,} of the {audit.searched_rules:,} rules searched, "
        "a small change to a real row keeps the rule but alters the network's answer.",
        [
            _about(example)
            | {"Network": _answer(example)}
            | ({"Row": str(example.row)} if with_rows else {})
            | {"Change": _change(example.change) if with_rows else _changed(example.change, words)}
            for example in examples.iloc[busiest].itertuples()
        ],
    )
    if (errors := audit.shared_errors) is not None:
        yield _finding(
            "Errors that rules and network share",
            f"Rules on which both give one class and the true label unusually often gives another: {len(errors):,}.",
            [
                _about(rule) | {"Rows": f"{rule.rows:,}", "Both wrong": _share(rule.error_rate, rule), "If": rule.rule}
                for rule in errors.head(limit).itertuples()
            ],
        )


def _finding(title: str, caption: str, rows: list[dict[str, str]]) -> Finding:
    table = pd.DataFrame(rows)
    return Finding(title, caption, table.map(_shortened))


def _shortened(cell: str) -> str:
    return cell if len(cell) <= _LONGEST else f"{cell[: _LONGEST // 2]} … {cell[-_LONGEST // 2 :]}"


def _about(rule: Any) -> dict[str, str]:
    return {"Rule": str(rule.Index), "Class": value_text(rule.label)}


def _answer(example: Any) -> str:
    """Word the network's class, with its probability if the model gives one."""
    label = value_text(example.network_label)
    return label if pd.isna(example.probability) else f"{label} ({percent(example.probability)})"


def _share(value: float, row: Any) -> str:
    return f"{percent(value)} ({percent(row.low)} to {percent(row.high)})"


def _changed(change: dict[str, tuple[Any, Any]], words: set[str]) -> str:
    """Name the changed features, but only count the words, which would give away a text."""
    count = len(words & change.keys())
    names = [value_text(name) for name in change if name not in words]
    return ", ".join(names + [f"{count} word{'s' * (count > 1)}"] * bool(count))


def _change(change: dict[str, tuple[Any, Any]]) -> str:
    return ", ".join(f"{value_text(name)}: {_value(old)} -> {_value(new)}" for name, (old, new) in change.items())


def _value(value: Any) -> str:
    return "missing" if value is None else value_text(rounded(value, 6) if isinstance(value, float) else value)
