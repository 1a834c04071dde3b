"""The rules as plain text: a list as IF / ELSE IF, a tree or DAG as its paths."""

from __future__ import annotations

from typing import Any

from rulelens._core.decimals import number_text
from rulelens.exports.table import MAX_LISTED, to_frame
from rulelens.exports.wording import feature_text, value_text
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema
from rulelens.schema.columns import CategoryColumn


def to_text(rules: RuleModel, limit: int) -> str:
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
        line = f"{number:{width}}. {premise} {value_text(rule['label'])}"
        lines.append(f"{line}  ({_facts(rule)})" if rules.support.is_known else line)
    if len(frame) < rules.graph.rule_count:
        lines.append(f"... cut short: these are the first {len(frame):,} of {rules.graph.rule_count:,} rules.")
    return "\n".join(lines + (["", *remarks] if (remarks := notes(rules)) else []))


def _facts(rule: dict[Any, Any]) -> str:
    facts = "covers no training row"
    if rule["coverage"]:
        facts = f"covers {rule['coverage']:.1%}, agrees {rule['confidence']:.1%}"
    if "proven" in rule:
        facts += ", proven" if rule["proven"] else ", estimated"
    return facts


def _about_the_model(rules: RuleModel) -> list[str]:
    remarks = []
    if not rules.support.is_known:
        remarks.append("These rules were edited, so their coverage and their agreement with the model are not known.")
    if rules.only_class is not None:
        remarks.append(
            f"The model gives the class {value_text(rules.only_class)} to every training row, "
            "so there is no decision to explain."
        )
    if rules.model_output is not None and rules.model_output.threshold is not None:
        second = value_text(rules.classes_.tolist()[-1])
        remarks.append(
            f"The model's answer is {second} where its output is at least {number_text(rules.model_output.threshold)}."
        )
    return remarks


def _about_missing_categories(schema: Schema, features: list[int]) -> list[str]:
    """Say what a missing value counts as in those of these columns that are categories, and had none."""
    remarks = []
    categorical = [index for index in features if schema[index].kind == "category"]
    for index in categorical:
        stand_in = CategoryColumn(schema[index], schema.spelling).matcher.missing
        if stand_in is not None:
            remarks.append(f"A missing {feature_text(schema, index)} counts as {value_text(stand_in)}.")
    if len(remarks) < len(categorical):
        column = "another column" if remarks else "a column"
        remarks.append(f"In {column} that had no missing categories, one counts as a category of its own.")
    return remarks


def notes(rules: RuleModel) -> list[str]:
    """Return what a reader must know beside the rules themselves."""
    schema = rules.schema
    remarks = _about_the_model(rules)
    complete = [index for index in rules.graph.features if not schema[index].has_missing]
    if numbers := [index for index in complete if schema[index].kind in ("number", "integer")]:
        fills = [f"{number_text(schema[i].fill)} for {feature_text(schema, i)}" for i in numbers if schema[i].fill]
        if len(fills) < len(numbers):
            fills.append("0 for the others" if fills else "0")
        remarks.append(f"In a column that had no missing values, one counts as {', '.join(fills)}.")
    remarks += _about_missing_categories(schema, complete)
    if rules.graph.features and (markers := [marker for marker in schema.spelling.missing if marker not in ("", "?")]):
        remarks.append(f"These cells are missing values: {', '.join(map(value_text, markers))}.")
    if len(complete) < len(rules.graph.features):
        remarks.append("In a column that had missing values, one meets only the conditions that say so.")
    if any(schema[index].kind == "word" for index in rules.graph.features):
        remarks.append("A quoted word stands for its weight in the text, which is above 0 where the text contains it.")
    if rules.marks_proofs and rules.support.is_known:
        remarks.append(
            "Proven: the network gives the class to every row that meets the rule, if all its columns stay within the "
            "training data: numbers within their range and whole where they all were, known categories, and missing "
            "values only in columns that had some. Estimated: it may not."
        )
    if absent := rules.classes_without_rules:
        remarks.append(f"No rule gives these classes: {', '.join(map(value_text, absent))}.")
    return remarks
