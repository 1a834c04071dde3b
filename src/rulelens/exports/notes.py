"""The sentences that a reader needs beside the rules, in order to apply them as `predict` does."""

from collections import defaultdict
from collections.abc import Iterator

from rulelens._core.decimals import number_text
from rulelens.exports.missing_categories import treats_unseen_as_missing
from rulelens.exports.ranges import known_ranges
from rulelens.exports.word_notes import word_notes
from rulelens.exports.wording import MISSING_MARK, amount_text, feature_text, joined_names, measured_text, value_text
from rulelens.exports.words import tests_and_formulas
from rulelens.rules.conditions import InSet, WeightedSum, atoms
from rulelens.rules.model import RuleModel
from rulelens.schema import Feature

# These cells mark a missing value in all data, so no note lists them.
_STANDARD_MARKERS = ("", "?")

# A note names up to this many of a category's dummy columns.
_MOST_NAMED_DUMMIES = 6

# How the sentences start that give a number's name and its bounds.
TARGET_OPENING = "These rules give the model's"
BOUNDS_OPENING = "The answer stays between"

WORD_COLUMNS_NOTE = (
    "Reads word columns, not raw text. Make them with rules.feature_values(X) or rulelens export --rows FILE."
)

CLASSES_WITHOUT_RULES_OPENING = "No rule gives these classes:"
_PROOFS_NOTE = (
    "Proven: the network gives the class to every row that meets the rule, as long as the row is like the training "
    "data. That means that its numbers are within their training range, and whole in columns of whole numbers; its "
    "categories are known; and it has missing values only in columns that had some. "
    "Estimated: the network may give another class to some rows that meet the rule."
)


def target_notes(rules: RuleModel) -> list[str]:
    """Name the number that the rules give, if they give one."""
    return [f"{TARGET_OPENING} {value_text(rules.target)}."] if rules.gives_number else []


def bounds_notes(rules: RuleModel) -> list[str]:
    """Say how a number stays bounded, if the rules give one."""
    if rules.graph.bounds is None:
        return []
    low, high = map(amount_text, rules.graph.bounds)
    return [f"{BOUNDS_OPENING} {low} and {high}, even outside the training range: beyond a limit, take the limit."]


def gap_notes(rules: RuleModel) -> list[str]:
    """Say what a rule's mean gap is, or for a score, which has no column for it, how large it is."""
    gaps = rules.support.gaps
    if gaps is None:
        return []
    if rules.graph.score is None:
        return ["A gap is the distance from the model's answer on a training row."]
    return [f"The mean gap from the model on the training rows is {measured_text(gaps.item())}."]


def notes(rules: RuleModel) -> list[str]:
    """Return the notes that stand under the rules, other than `context_notes` and those on gaps and missing values."""
    sentences = [*_about_the_model(rules), *word_notes(rules)]
    named_codes: dict[int, set[int]] = defaultdict(set)
    for condition in tests_and_formulas(rules.graph):
        for test in atoms(condition):
            if isinstance(test, InSet):
                named_codes[test.feature].update(test.codes)
    for index in rules.graph.features:
        sentences += _about_categories(rules.schema[index], named_codes[index])
    if rules.marks_proofs and rules.support.is_known:
        sentences.append(_PROOFS_NOTE)
    if rules.classes_without_rules:
        labels = ", ".join(map(value_text, rules.classes_without_rules))
        sentences.append(f"{CLASSES_WITHOUT_RULES_OPENING} {labels}.")
    return sentences


def _about_the_model(rules: RuleModel) -> Iterator[str]:
    if not rules.support.is_known:
        closeness = "their gap from" if rules.gives_number else "their agreement with"
        yield f"These rules were edited, so their coverage and {closeness} the model are not known."
    yield from only_class_notes(rules)


def only_class_notes(rules: RuleModel) -> list[str]:
    """Say so if the model gives one class to all training rows."""
    if rules.only_class is None:
        return []
    label = value_text(rules.only_class)
    return [f"The model gives the class {label} to every training row, so there is no decision to explain."]


def _about_categories(feature: Feature, named_codes: set[int]) -> Iterator[str]:
    """Explain the category of no dummy column if a rule names it, and the order behind a range of categories."""
    name = value_text(feature.name)
    if any(feature.levels[code] == "" for code in named_codes if feature.levels):
        category = value_text(feature.categories[feature.levels.index("")])
        columns = [value_text(column) for column in feature.columns]
        listed = ", ".join(columns) if len(columns) <= _MOST_NAMED_DUMMIES else f"{columns[0]}, …, {columns[-1]}"
        yield f"{name} = {category} means that none of its dummy columns ({listed}) is set."
    if _has_order(feature):
        yield f"The order of {name} is {' < '.join(map(value_text, feature.categories))}."


def decision_notes(rules: RuleModel) -> list[str]:
    """State the model's decision, unless it is simply the largest output."""
    if rules.model_output is None or rules.model_output.is_plain:
        return []
    return [rules.model_output.describe([value_text(label) for label in rules.record.classes.tolist()])]


def context_notes(rules: RuleModel) -> list[str]:
    """Return the notes on how the rules were made: the decision, the rows' weights, and how columns were steered."""
    sentences = decision_notes(rules)
    if rules.support.weighting is not None:
        sentences.append("The rows have weights, and each figure counts a row by its weight.")
    return [*sentences, *exclusion_notes(rules), *monotone_notes(rules)]


def exclusion_notes(rules: RuleModel) -> list[str]:
    """Name the columns that were kept out of the rules, and state what that cost."""
    if not rules.excluded:
        return []
    names = joined_names([value_text(name) for name in rules.excluded])
    cost = "" if rules.exclusion_cost is None else f" {rules.exclusion_cost.describe(rules.gives_number)}"
    return [f"Kept out of the rules, though the model may use them: {names}.{cost}"]


def monotone_notes(rules: RuleModel) -> list[str]:
    """Name the columns in which the rules are monotone, with a sentence for each direction."""
    sentences = []
    for direction in 1, -1:
        columns = [value_text(column) for column, own in rules.monotone.items() if own == direction]
        if columns:
            sentences.append(f"A larger {joined_names(columns, 'or')} never {_move_against(direction, rules)}.")
    return sentences


def _move_against(direction: int, rules: RuleModel) -> str:
    """Name the change of answer that a monotone column rules out."""
    if rules.gives_number:
        return f"{'lowers' if direction == 1 else 'raises'} the {value_text(rules.target)} that the rules give"
    labels = [value_text(label) for label in rules.classes_.tolist()][::direction]
    if len(labels) == 2:
        return f"changes the rules' answer from {labels[1]} to {labels[0]}"
    return f"moves the rules' answer back in the order {', '.join(labels)}"


def missing_value_notes(rules: RuleModel, has_marks: bool, states_fills: bool = False) -> list[str]:
    """Say what happens to a missing value, in one sentence unless the rules hold weighted sums.

    Parameters
    ----------
    rules : RuleModel
        The rules, whose conditions were written with marks.
    has_marks : bool
        Whether any of them got a mark.
    states_fills : bool
        Whether they were written with that setting of `ConditionWriter`.
    """
    schema = rules.schema
    if all(schema[index].kind == "word" for index in rules.graph.features):
        return []
    subject = "A missing value"
    markers = [value_text(marker) for marker in schema.spelling.missing if marker not in _STANDARD_MARKERS]
    if markers:
        subject += f", or a cell that holds {joined_names(markers, 'or')},"
    tests = f"say so or are marked {MISSING_MARK}" if has_marks else "say so"
    return [f"{subject} meets only the tests that {tests}.", *_about_sums(rules, states_fills), *_about_ranges(rules)]


def _about_ranges(rules: RuleModel) -> Iterator[str]:
    """Say what happens to a value of an ordered column that training lacked."""
    for index in rules.graph.features:
        feature = rules.schema[index]
        if not feature.ranges and not _has_order(feature):
            continue
        name = value_text(feature.name)
        known = known_ranges(feature, name) if feature.ranges else "its order"
        if treats_unseen_as_missing(rules.schema, index):
            yield f"A value of {name} outside {known} is in a range only if that is marked {MISSING_MARK}."
        elif not feature.ranges:
            yield f"A value of {name} outside {known} is in no range."


def _has_order(feature: Feature) -> bool:
    """Say whether a feature has named categories in an order that a range may rely on."""
    return feature.ordered and not feature.ranges and len(feature.categories) > 1


def _about_sums(rules: RuleModel, states_fills: bool) -> Iterator[str]:
    """Give the typical values of weighted numbers, unless the rules state them."""
    schema = rules.schema
    graph = rules.graph
    conditions = graph.conditions if states_fills else tests_and_formulas(graph)
    sums = {condition.sum for condition in conditions if isinstance(condition, WeightedSum)}
    inputs = {item for total in sums for item in total.inputs}
    if graph.score is not None and graph.gives_number and not states_fills:
        inputs.update(line.input for line in graph.score.all_lines())
    numbers = sorted(item for item in inputs if isinstance(item, int))
    unstated = [index for index in numbers if schema[index].kind != "word" and not schema[index].has_missing]
    if not unstated:
        return
    # Wide, sparse data has thousands of columns whose typical value is 0, so those are not named.
    named = [index for index in unstated if schema[index].fill != 0]
    replacements = [f"{number_text(schema[index].fill)} for {feature_text(schema, index)}" for index in named]
    if len(named) < len(unstated):
        replacements.append("0 for the rest" if named else "0")
    yield f"In a sum it counts as {', '.join(replacements)}."
