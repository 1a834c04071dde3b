"""The sentences that a reader needs beside the rules, in order to apply them as `predict` does."""

from collections.abc import Iterator

from rulelens._core.decimals import number_text
from rulelens.exports.wording import feature_text, joined_names, value_text
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema
from rulelens.schema.columns import CategoryColumn

# Heads the SQL and Python exports, which have neither the tokeniser nor the stemmer.
WORD_COLUMNS_NOTE = (
    "Reads word columns, not raw text. Make them with rules.feature_values(X) or rulelens export --rows FILE."
)

# These cells mark a missing value in all data, so no note lists them.
_STANDARD_MARKERS = ("", "?")

_PROOFS_NOTE = (
    "Proven: the network gives the class to every row that meets the rule, as long as the row is like the training "
    "data. That means that its numbers are within their training range, and whole in columns of whole numbers; its "
    "categories are known; and it has missing values only in columns that had some. "
    "Estimated: the network may give another class to some rows that meet the rule."
)


def notes(rules: RuleModel) -> list[str]:
    """Return the notes that stand under the rules in the text export and in the report."""
    schema = rules.schema
    used = rules.graph.features
    sentences = [*_about_the_model(rules), *_about_missing_values(schema, used)]
    if any(schema[index].kind == "word" for index in used):
        sentences.append("A quoted word stands for its weight in the text, which is above 0 if the text contains it.")
    if rules.marks_proofs and rules.support.is_known:
        sentences.append(_PROOFS_NOTE)
    if rules.classes_without_rules:
        labels = ", ".join(map(value_text, rules.classes_without_rules))
        sentences.append(f"No rule gives these classes: {labels}.")
    return sentences


def _about_the_model(rules: RuleModel) -> Iterator[str]:
    if not rules.support.is_known:
        yield "These rules were edited, so their coverage and their agreement with the model are not known."
    if rules.only_class is not None:
        label = value_text(rules.only_class)
        yield f"The model gives the class {label} to every training row, so there is no decision to explain."
    if rules.model_output is not None and rules.model_output.threshold is not None:
        second_class = value_text(rules.classes_.tolist()[-1])
        threshold = number_text(rules.model_output.threshold)
        yield f"The model's answer is {second_class} where its output is at least {threshold}."


def _about_missing_values(schema: Schema, used: list[int]) -> Iterator[str]:
    """Say what happens to a missing value in each of the features that the rules use."""
    incomplete = [index for index in used if schema[index].has_missing]
    if incomplete:
        names = joined_names([feature_text(schema, index) for index in incomplete], "or")
        yield f'A missing value in {names} meets only the conditions that say "or missing" or "is missing".'
    yield from _about_missing_numbers(schema, used)
    yield from _about_missing_categories(schema, used)

    markers = [value_text(marker) for marker in schema.spelling.missing if marker not in _STANDARD_MARKERS]
    if used and markers:
        yield f"A cell that holds {joined_names(markers, 'or')} is a missing value."


def _about_missing_numbers(schema: Schema, used: list[int]) -> Iterator[str]:
    """Give the typical values of the numeric columns that were complete in training."""
    numeric = [index for index in used if schema[index].kind in ("number", "integer")]
    complete = [index for index in numeric if not schema[index].has_missing]
    if not complete:
        return
    subject = "A missing number" if len(complete) == len(numeric) else "Any other missing number"

    # Wide, sparse data has thousands of columns whose typical value is 0, so those are not named.
    named = [index for index in complete if schema[index].fill != 0]
    if not named:
        yield f"{subject} is replaced by 0."
        return
    replacements = [f"{number_text(schema[index].fill)} for {feature_text(schema, index)}" for index in named]
    if len(named) < len(complete):
        replacements.append("0 for the rest")
    yield f"{subject} is replaced by a typical value: {', '.join(replacements)}."


def _about_missing_categories(schema: Schema, used: list[int]) -> Iterator[str]:
    """Say what a missing value is read as in the categorical columns that were complete in training."""
    categorical = [index for index in used if schema[index].kind == "category"]
    unmatched_count = 0
    for index in categorical:
        if schema[index].has_missing:
            continue
        substitute = CategoryColumn(schema[index], schema.spelling).matcher.missing
        if substitute is None:
            unmatched_count += 1
        else:
            yield f"A missing value in {feature_text(schema, index)} is read as the category {value_text(substitute)}."
    if unmatched_count:
        subject = "A missing category" if unmatched_count == len(categorical) else "Any other missing category"
        yield f"{subject} equals none of the categories that the rules name."
