"""Conditions, values and shares as text, in the user's names and units."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from rulelens._core.decimals import number_text
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.schema import Feature, Schema

# A name that needs no quotes starts with a letter or an underscore, and holds no space.
_PLAIN_NAME = re.compile(r"[^\W\d][\w./-]*")
# Printed rules give these words a meaning of their own, so a name that equals one is quoted.
_KEYWORDS = frozenset(
    {"if", "then", "else", "otherwise", "and", "or", "not", "in", "is", "missing", "true", "false"}
    | {"at", "fewer", "of", "contains", "does", "mentions"}
)

# With one decimal, a percentage below the first share would read as 0%, and one from the second up as 100%.
_ROUNDS_TO_NONE = 0.0005
_ROUNDS_TO_ALL = 0.9995
# Shares are first rounded to this many decimals, so that 0.9999999999999999 from a sum of floats counts as 1.
_SHARE_DECIMALS = 12


def quoted(text: str) -> str:
    """Quote text so that it stays on one line and shows every character."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def value_text(value: Any) -> str:
    """Write a name, category or label, in quotes wherever it could be mistaken for something else.

    Examples
    --------
    >>> print(value_text("nurse"), value_text("head nurse"), value_text("40"), value_text(40.0))
    nurse "head nurse" "40" 40
    """
    if isinstance(value, float):
        return number_text(value)
    if not isinstance(value, str):
        return str(value)
    if _PLAIN_NAME.fullmatch(value) and value.lower() not in _KEYWORDS:
        return value
    return quoted(value)


def percent(share: float) -> str:
    """Write a share as a percentage that is never rounded to 0% or to 100%. NaN is written as a dash.

    Examples
    --------
    >>> percent(0.875), percent(0.9999), percent(1.0)
    ('87.5%', '>99.9%', '100%')
    """
    if math.isnan(share):
        return "–"
    share = round(share, _SHARE_DECIMALS)
    if 0 < share < _ROUNDS_TO_NONE:
        return "<0.1%"
    if _ROUNDS_TO_ALL <= share < 1:
        return ">99.9%"
    if share == 1:
        return "100%"
    return f"{share:.1%}"


def joined_names(names: Sequence[str], conjunction: str = "and") -> str:
    """Join one or more names as a sentence does.

    Examples
    --------
    >>> joined_names(["age", "job", "income"], "or")
    'age, job or income'
    """
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}"


def comparison_sign(holds: bool) -> str:
    """Return the operator for a threshold that is exceeded, or that is not. Text, Python and SQL share it."""
    return ">" if holds else "<="


def feature_text(schema: Schema, index: int) -> str:
    """Name a feature. A word is always quoted, and follows the name of its text column if there are several."""
    feature = schema[index]
    if feature.kind != "word":
        return value_text(feature.name)
    if len(schema.vocabularies) > 1:
        return f"{value_text(feature.source)}:{quoted(feature.word)}"
    return quoted(feature.word)


def rule_text(literals: Iterable[Literal], schema: Schema) -> str:
    """Write a rule's conditions joined by AND, or ``otherwise`` if it has none."""
    return " AND ".join(literal_text(literal, schema) for literal in literals) or "otherwise"


def literal_text(literal: Literal, schema: Schema) -> str:
    """Write a condition, or its opposite if the literal asks that it fails.

    Examples
    --------
    >>> schema = Schema((Feature("age"),))
    >>> literal_text(Literal(Threshold(feature=0, value=40.0), holds=False), schema)
    'age <= 40'
    """
    condition, holds = literal
    if isinstance(condition, WeightedSum):
        return f"{sum_text(condition.sum, schema)} {comparison_sign(holds)} {number_text(condition.value)}"
    if isinstance(condition, MofN):
        return _m_of_n_text(condition, holds, schema)
    return _atom_text(condition, holds, schema)


def sum_text(total: Sum, schema: Schema) -> str:
    """Write a weighted sum. A test in square brackets counts 1 where it holds, and 0 elsewhere."""
    terms = []
    for item, weight in zip(total.inputs, total.weights, strict=True):
        sign = "-" if weight < 0 else "+"
        factor = "" if abs(weight) == 1 else f"{number_text(abs(weight))}*"
        terms.append(f"{sign} {factor}{_sum_input_text(item, schema)}")
    text = " ".join(terms)
    if text.startswith("- "):
        return "-" + text.removeprefix("- ")
    return text.removeprefix("+ ")


def _sum_input_text(item: int | Atom, schema: Schema) -> str:
    if isinstance(item, Threshold | InSet):
        return f"[{_atom_text(item, True, schema)}]"
    name = feature_text(schema, item)
    if schema[item].has_missing:
        return f"({name}, {number_text(schema[item].fill)} if missing)"
    return name


def _atom_text(atom: Atom, holds: bool, schema: Schema) -> str:
    feature = schema[atom.feature]
    name = feature_text(schema, atom.feature)
    comparison = _comparison_text(atom, holds, feature)
    if comparison is None:
        return f"{name} is missing" if holds else f"{name} is not missing"
    if _tests_for_word(atom, schema):
        verb = "contains" if holds else "does not contain"
        return f"{_text_column_prefix(feature)}{verb} {quoted(feature.word)}"

    admits_missing = atom.missing == holds
    if admits_missing == _admits_missing_by_default(atom, holds, feature):
        return f"{name} {comparison}"
    exception = "or missing" if admits_missing else "and not missing"
    return f"({name} {comparison} {exception})"


def _comparison_text(atom: Atom, holds: bool, feature: Feature) -> str | None:
    """Return what follows the feature's name, or None for a test that only asks whether the value is missing."""
    if isinstance(atom, Threshold):
        if atom.value == math.inf:
            return None
        return f"{comparison_sign(holds)} {number_text(atom.value)}"
    categories = [value_text(feature.categories[code]) for code in atom.codes]
    if not categories:
        return None
    if len(categories) == 1:
        operator = "=" if holds else "!="
        return f"{operator} {categories[0]}"
    operator = "in" if holds else "not in"
    return f"{operator} {_set_text(categories)}"


def _admits_missing_by_default(atom: Atom, holds: bool, feature: Feature) -> bool:
    """Say whether a missing value meets the bare comparison, according to the notes under the rules."""
    if feature.has_missing:
        return False
    if isinstance(atom, InSet):
        return not holds
    return (feature.fill > atom.value) == holds


def _m_of_n_text(condition: MofN, holds: bool, schema: Schema) -> str:
    quantifier = f"at least {condition.m} of" if holds else f"fewer than {condition.m} of"
    words = _listed_words(condition, schema)
    if not words:
        members = [literal_text(literal, schema) for literal in condition.literals]
        return f"{quantifier} {_set_text(members)}"
    if condition.m == 1:
        quantifier = "any of" if holds else "none of"
    members = [quoted(word.word) for word in words]
    return f"{_text_column_prefix(words[0])}mentions {quantifier} {_set_text(members)}"


def _listed_words(condition: MofN, schema: Schema) -> list[Feature]:
    """Return the words of a test that only counts which words occur in one text, and nothing for any other test."""
    words = []
    for member, holds in condition.literals:
        if not (holds and isinstance(member, Threshold) and _tests_for_word(member, schema)):
            return []
        words.append(schema[member.feature])
    text_columns = {word.source for word in words}
    return words if len(text_columns) == 1 else []


def _tests_for_word(atom: Atom, schema: Schema) -> bool:
    """Say whether a test asks only if a word occurs in a text."""
    if not isinstance(atom, Threshold):
        return False
    return atom.value == 0 and schema[atom.feature].kind == "word" and not atom.missing


def _text_column_prefix(word: Feature) -> str:
    """Return the name of a word's text column with a space, or nothing if the word came from a sparse matrix."""
    return f"{value_text(word.source)} " if word.source else ""


def _set_text(members: Iterable[str]) -> str:
    return "{" + ", ".join(members) + "}"
