"""The rules as plain text: a list as IF / ELSE IF, a tree or DAG as its paths."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rulelens.rules.decimals import spell
from rulelens.rules.exports.table import MAX_LISTED, to_frame
from rulelens.rules.exports.wording import feature_text, value_text

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet


def to_text(rules: RuleSet, limit: int) -> str:
    """Return a line per rule, then the notes needed to apply them."""
    frame = to_frame(rules, min(limit, MAX_LISTED))
    width = len(str(len(frame)))
    lines = []
    for number, rule in enumerate(frame.to_dict("records"), 1):
        follows = rules.graph.shape == "list" and number > 1
        if rule["conditions"]:
            premise = f"{'ELSE IF' if follows else 'IF'} {rule['rule']} THEN"
        else:
            premise = "ELSE" if follows else "ALWAYS"
        facts = (
            f"covers {rule['coverage']:.1%}, agrees {rule['confidence']:.1%}"
            if rule["coverage"]
            else "covers no training row"
        )
        if "proven" in rule:
            facts += ", proven" if rule["proven"] else ", estimated"
        lines.append(f"{number:{width}}. {premise} {value_text(rule['label'])}  ({facts})")
    if len(frame) < rules.graph.rule_count:
        lines.append(f"... cut short: these are the first {len(frame):,} of {rules.graph.rule_count:,} rules.")
    return "\n".join(lines + (["", *remarks] if (remarks := notes(rules)) else []))


def notes(rules: RuleSet) -> list[str]:
    """Return what a reader must know beside the rules themselves."""
    schema, remarks = rules.schema, []
    complete = [index for index in rules.graph.features if not schema[index].has_missing]
    if numbers := [index for index in complete if schema[index].kind in ("number", "integer")]:
        fills = [f"{spell(schema[i].fill)} for {feature_text(schema, i)}" for i in numbers if schema[i].fill]
        if len(fills) < len(numbers):
            fills.append("0 for the others" if fills else "0")
        remarks.append(f"In a column that had no missing values, one counts as {', '.join(fills)}.")
    if any(schema[index].kind == "category" for index in complete):
        remarks.append("In a column that had no missing categories, one counts as a category of its own.")
    if len(complete) < len(rules.graph.features):
        remarks.append("In a column that had missing values, one meets only the conditions that say so.")
    if any(schema[index].kind == "word" for index in rules.graph.features):
        remarks.append("A quoted word stands for its weight in the text, which is above 0 where the text contains it.")
    if rules.marks_proofs:
        remarks.append(
            "Proven: the network gives the class to every row that meets the rule, if all its columns stay within the "
            "training data: numbers within their range and whole where they all were, known categories, and missing "
            "values only in columns that had some. Estimated: it may not."
        )
    if absent := rules.classes_without_rules:
        remarks.append(f"No rule gives these classes: {', '.join(map(value_text, absent))}.")
    return remarks
