"""Conditions, values and shares as text, in the user's names and units."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from rulelens._core.decimals import number_text, rounded
from rulelens._core.matrix import Array
from rulelens.exports.missing_categories import substitute_code, treats_unseen_as_missing
from rulelens.exports.offsets import from_references, offset_text
from rulelens.exports.ranges import set_as_ranges
from rulelens.exports.words import Word, tests_presence, word_at
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.formula import Formula
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.score import Score, lines_of
from rulelens.schema import Feature, Schema

# A name that needs no quotes starts with a letter or an underscore, and holds no space. It may end in an index, as
# the columns of a tensor do.
_PLAIN_NAME = re.compile(r"[^\W\d][\w./-]*(?:\[[0-9]+(?:,[0-9]+)*\])?")
# In a word list, points follow each word, so any word of letters and apostrophes can go without quotes.
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
# Printed rules give these words a meaning of their own, so a name that equals one is quoted.
KEYWORDS = frozenset(
    {"if", "then", "else", "otherwise", "and", "or", "not", "in", "is", "missing", "true", "false"}
    | {"at", "fewer", "of", "contains", "does", "mentions"}
)

# Follows a test that a missing value meets although it does not say so. A note under the rules explains it.
MISSING_MARK = "*"

# A bound is written with >= or < only if that saves this many digits, which hardly happens by chance.
_LEAST_SAVED_DIGITS = 6

# With one decimal, a percentage below the first share would read as 0%, and one from the second up as 100%.
_ROUNDS_TO_NONE = 0.0005
_ROUNDS_TO_ALL = 0.9995
# Shares are first rounded to this many decimals, so that 0.9999999999999999 from a sum of floats counts as 1.
_SHARE_DECIMALS = 12

# Amounts down to this one are written as 0.00002 and not as 2e-05.
_SMALLEST_IN_FULL = 1e-9
# A measured amount is an estimate, of which more digits would say nothing.
_MEASURED_DIGITS = 3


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
    if _PLAIN_NAME.fullmatch(value) and value.lower() not in KEYWORDS:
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


def short_percent(share: float) -> str:
    """Write a share like `percent`, but with a decimal only below 10%.

    Examples
    --------
    >>> short_percent(0.214), short_percent(0.042), short_percent(0.998), short_percent(1.0)
    ('21%', '4.2%', '>99%', '100%')
    """
    if share == 0:
        return "0%"
    if not 0.1 <= share < 1:
        return percent(share)
    whole = f"{share:.0%}"
    return ">99%" if whole == "100%" else whole


def r_squared_text(r_squared: float) -> str:
    """Write R² with three decimals, but never rounded to 1. NaN is written as a dash.

    Examples
    --------
    >>> r_squared_text(0.9124), r_squared_text(0.9999), r_squared_text(1.0)
    ('0.912', '>0.999', '1.000')
    """
    if math.isnan(r_squared):
        return "–"
    return ">0.999" if _ROUNDS_TO_ALL <= round(r_squared, _SHARE_DECIMALS) < 1 else f"{r_squared:.3f}"


def amount_text(amount: float) -> str:
    """Write points, a weight or an answer with all its digits, and a small one without an exponent.

    Examples
    --------
    >>> amount_text(250000.0), amount_text(-0.00002)
    ('250000', '-0.00002')
    """
    if _SMALLEST_IN_FULL <= abs(amount) < 1:
        return np.format_float_positional(float(amount))
    return number_text(amount)


def measured_text(amount: float, spread: float = math.inf) -> str:
    """Write a gap, or another measured amount that no rule runs on, with three digits. NaN is written as a dash.

    If such amounts lie within a ``spread`` that is smaller than they are, they get three digits of that.

    Examples
    --------
    >>> measured_text(12345.6), measured_text(0.004123), measured_text(2003.456, spread=15.0)
    ('12,300', '0.00412', '2,003.5')
    """
    if math.isnan(amount):
        return "–"
    digits = _MEASURED_DIGITS
    if 0 < spread < abs(amount) < math.inf:
        digits += math.floor(math.log10(abs(amount))) - math.floor(math.log10(spread))
    amount = rounded(amount, min(digits, sys.float_info.dig))
    return f"{amount:,}".removesuffix(".0") if abs(amount) >= 1 else amount_text(amount)


def display_length(text: str) -> int:
    """Return the length of a text in a monospaced font, where a wide or full-width character counts twice."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(character) in ("W", "F") else 1 for character in text)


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


def word_text(word: str) -> str:
    """Write a word for a word list, in quotes unless it is a plain word.

    Examples
    --------
    >>> print(word_text("don't"), word_text("not good"), word_text("2nd"))
    don't "not good" "2nd"
    """
    return word if _PLAIN_WORD.fullmatch(word) else quoted(word)


def forms_text(word: Word) -> str:
    """Write in brackets the other forms of a stem, or a word that holds an n-gram. Without any, write nothing."""
    if not word.forms:
        return ""
    forms = ", ".join(map(word_text, word.forms))
    return f"(as in {forms})" if word.is_ngram else f"({forms})"


def quantity_text(schema: Schema, index: int) -> str:
    """Name the number that stands for a feature in a comparison or a sum, such as ``age`` or ``count("win")``."""
    name = feature_text(schema, index)
    measure = word_at(schema, index).measure if schema[index].kind == "word" else ""
    return f"{measure}({name})" if measure else name


def per_unit(schema: Schema, item: int | Atom, coefficient: float) -> float:
    """Return the coefficient of a sum's input for each unit of its `quantity_text`."""
    if isinstance(item, Atom) or schema[item].kind != "word":
        return coefficient
    return word_at(schema, item).per_unit(coefficient)


class ConditionWriter:
    """Writes the conditions of rules, and remembers those that it has written.

    Parameters
    ----------
    schema : Schema
        The features that the conditions speak of.
    marked : bool
        As for `literal_text`.
    states_fills : bool
        Whether each weighted column of a number gives its value for a missing one, even if training had none.

    Attributes
    ----------
    schema, marked, states_fills
        As given.
    has_marks : bool
        Whether any text so far holds a `MISSING_MARK`.
    """

    def __init__(self, schema: Schema, marked: bool = False, states_fills: bool = False) -> None:
        self.schema = schema
        self.marked = marked
        self.states_fills = states_fills
        self.has_marks = False
        self._texts: dict[tuple[Literal, ...], str] = {}

    def texts(self, literals: Iterable[Literal]) -> list[str]:
        """Write literals that must all be met. A lower and an upper bound on one feature become one text."""
        return [self._text(group) for group in _with_bounds_paired(literals)]

    def premise_text(self, literals: Iterable[Literal]) -> str:
        """Write literals joined by AND, or ``otherwise`` if there are none."""
        return " AND ".join(self.texts(literals)) or "otherwise"

    def rule_text(self, rule: Rule, graph: Graph) -> str:
        """Write what a row must meet for one of a graph's rules to decide it."""
        if graph.score is not None:
            return "total of the points" if graph.gives_number else _winning_text(graph.score, rule.leaf.label)
        return self.premise_text(rule.literals)

    def answer_text(self, leaf: Leaf, classes: Array) -> str:
        """Write what a rule gives: its formula, or else its label among the ``classes``."""
        if leaf.formula is None:
            return value_text(classes.item(leaf.label))
        return self.formula_text(leaf.formula)

    def literal_text(self, literal: Literal, marked: bool) -> str:
        """Write one literal. A subclass may shorten it."""
        return literal_text(literal, self.schema, marked)

    def formula_text(self, formula: Formula) -> str:
        """Write a formula, such as ``3*age - 2*[job = nurse] + 700*(year - 2010) + 40``."""
        if not formula.sum.inputs:
            return amount_text(formula.constant)
        terms, constant = self.formula_parts(formula)
        if constant == 0:
            return terms
        return f"{terms} {'-' if constant < 0 else '+'} {amount_text(abs(constant))}"

    def formula_parts(self, formula: Formula) -> tuple[str, float]:
        """Write the terms of a formula, and return the constant that goes with them. A subclass may shorten them."""
        constant, references = from_references(formula.constant, lines_of(formula.sum), self.schema)
        return sum_text(formula.sum, self.schema, self.marked, amount_text, self.states_fills, references), constant

    def _text(self, group: tuple[Literal, ...]) -> str:
        if group not in self._texts:
            self._texts[group] = self._write(group, self.marked)
            if self.marked and not self.has_marks:
                self.has_marks = self._texts[group] != self._write(group, marked=False)
        return self._texts[group]

    def _write(self, group: tuple[Literal, ...], marked: bool) -> str:
        if len(group) == 1:
            return self.literal_text(group[0], marked)
        return _range_text(group, self.schema, marked)


def rule_text(literals: Iterable[Literal], schema: Schema) -> str:
    """Write a rule's conditions joined by AND, or ``otherwise`` if it has none.

    Examples
    --------
    >>> over_30, over_40 = Literal(Threshold(0, 30.0)), Literal(Threshold(0, 40.0))
    >>> rule_text([over_40.negated(), over_30], Schema((Feature("age"),)))
    '30 < age <= 40'
    """
    return ConditionWriter(schema).premise_text(literals)


def literal_text(literal: Literal, schema: Schema, marked: bool = False) -> str:
    """Write a condition, or its opposite if the literal asks that it fails.

    With ``marked``, `MISSING_MARK` follows each test that a missing value meets although the test does not say so.

    Examples
    --------
    >>> schema = Schema((Feature("age", fill=35.0),))
    >>> at_most_40 = Literal(Threshold(feature=0, value=40.0), holds=False)
    >>> literal_text(at_most_40, schema), literal_text(at_most_40, schema, marked=True)
    ('age <= 40', 'age <= 40*')
    """
    condition, holds = literal
    if isinstance(condition, WeightedSum):
        return f"{sum_text(condition.sum, schema, marked)} {' '.join(_bound(condition.value, holds))}"
    if isinstance(condition, MofN):
        return _m_of_n_text(condition, holds, schema, marked)
    return _atom_text(condition, holds, schema, marked)


def sum_text(
    total: Sum,
    schema: Schema,
    marked: bool = False,
    weight_text: Callable[[float], str] = number_text,
    states_fills: bool = False,
    references: Mapping[int, float] | None = None,
) -> str:
    """Write a weighted sum. A test in square brackets counts 1 where it holds, and 0 elsewhere.

    ``marked`` and ``states_fills`` are as for `ConditionWriter`, and ``references`` as `from_references` gives them.
    """
    # A sum of one term must not pass for a threshold, since the two treat a missing value differently.
    needs_factor = marked and len(total.inputs) == 1
    terms = []
    for item, coefficient in zip(total.inputs, total.weights, strict=True):
        weight = per_unit(schema, item, coefficient)
        sign = "-" if weight < 0 else "+"
        factor = "" if abs(weight) == 1 and not needs_factor else f"{weight_text(abs(weight))}*"
        operand = _sum_input_text(item, schema, marked, states_fills)
        if references and not isinstance(item, Atom):
            operand = offset_text(operand, references.get(item, 0.0))
        terms.append(f"{sign} {factor}{operand}")
    text = " ".join(terms)
    if text.startswith("- "):
        return "-" + text.removeprefix("- ")
    return text.removeprefix("+ ")


def has_one_total(score: Score) -> bool:
    """Say whether a score has two classes, of which the second wins if its total is above a fixed number."""
    return len(score.totals) == 2 and not score.totals[0].lines


def has_terms(graph: Graph) -> bool:
    """Say whether any rule gives a formula that is more than a constant."""
    return any(formula.sum.inputs for formula in graph.formulas.values())


def _winning_text(score: Score, class_index: int) -> str:
    if not has_one_total(score):
        return "highest total"
    fixed, added_up = score.totals
    return f"total {comparison_sign(class_index == added_up.label)} {number_text(float(fixed.base))}"


def _with_bounds_paired(literals: Iterable[Literal]) -> list[tuple[Literal, ...]]:
    """Put each literal in a group of its own, but a lower and an upper bound in one, where the first of them stood."""
    groups: list[tuple[Literal, ...]] = []
    unpaired: dict[tuple[int, bool], int] = {}
    for literal in literals:
        condition, is_lower = literal
        if isinstance(condition, Threshold) and condition.value != math.inf:
            position = unpaired.pop((condition.feature, not is_lower), None)
            if position is not None:
                (opposite,) = groups[position]
                groups[position] = (literal, opposite) if is_lower else (opposite, literal)
                continue
            unpaired[condition.feature, is_lower] = len(groups)
        groups.append((literal,))
    return groups


def _range_text(bounds: Sequence[Literal], schema: Schema, marked: bool) -> str:
    lower, upper = (bound.condition for bound in bounds)
    assert isinstance(lower, Threshold) and isinstance(upper, Threshold)
    feature = schema[lower.feature]
    name = quantity_text(schema, lower.feature)
    lower_sign, low = _bound(_limit(lower, schema), is_lower=True)
    upper_sign, high = _bound(_limit(upper, schema), is_lower=False)
    text = f"{low} {lower_sign.replace('>', '<')} {name} {upper_sign} {high}"
    if (low, lower_sign, upper_sign) == (high, ">=", "<="):
        text = f"{name} = {low}"
    admits_missing = lower.missing and not upper.missing
    by_default = not feature.has_missing and lower.value < feature.fill <= upper.value
    if admits_missing != by_default:
        return _with_exception(text, admits_missing)
    return text + MISSING_MARK if marked and admits_missing and feature.kind != "word" else text


def _limit(test: Threshold, schema: Schema) -> float:
    """Return a threshold in the units of its feature's `quantity_text`."""
    if schema[test.feature].kind == "word":
        return word_at(schema, test.feature).limit(test.value)
    return test.value


def _bound(threshold: float, is_lower: bool) -> tuple[str, str]:
    """Return the operator and the number of a bound. To exceed the float just below 40 is to be ``>= 40``."""
    text = number_text(threshold)
    next_up = math.nextafter(threshold, math.inf)
    if math.isfinite(next_up) and len(number_text(next_up)) + _LEAST_SAVED_DIGITS <= len(text):
        return ">=" if is_lower else "<", number_text(next_up)
    return comparison_sign(is_lower), text


def _sum_input_text(item: int | Atom, schema: Schema, marked: bool, states_fills: bool) -> str:
    if isinstance(item, Threshold | InSet):
        test = _atom_text(item, True, schema, marked=False)
        # Among weights, the mark would be taken for a multiplication sign.
        return f"[{test}]" if test == _atom_text(item, True, schema, marked) else f"[{test} or missing]"
    name = quantity_text(schema, item)
    feature = schema[item]
    if feature.has_missing or (states_fills and feature.kind != "word"):
        return f"({name}, {number_text(feature.fill)} if missing)"
    return name


def _atom_text(atom: Atom, holds: bool, schema: Schema, marked: bool) -> str:
    feature = schema[atom.feature]
    name = quantity_text(schema, atom.feature)
    if isinstance(atom, InSet) and atom.missing and substitute_code(schema, atom.feature) is not None:
        # A missing value becomes a category before it is tested, so an outcome for it never applies.
        atom = InSet(atom.feature, atom.codes)
    comparison = _comparison_text(atom, holds, schema)
    if comparison is None and not atom.missing:
        return "false" if holds else "true"
    if comparison is None:
        return f"{name} is missing" if holds else f"{name} is not missing"
    if tests_presence(atom, schema):
        verb = "contains" if holds else "does not contain"
        return f"{_text_column_prefix(feature)}{verb} {quoted(feature.word)}"

    text = _as_ranges(atom, holds, schema) or f"{name} {comparison}"
    admits_missing = atom.missing == holds
    if admits_missing != _admits_missing_by_default(atom, holds, feature):
        return _with_exception(text, admits_missing)
    return text + MISSING_MARK if marked and _needs_mark(atom, holds, schema) else text


def _as_ranges(atom: Atom, holds: bool, schema: Schema) -> str:
    """Write a set of ordered categories as ranges, and any other test as nothing."""
    feature = schema[atom.feature]
    if not isinstance(atom, InSet) or not feature.ordered:
        return ""
    is_marked = treats_unseen_as_missing(schema, atom.feature) and not atom.missing
    return set_as_ranges(feature, atom.codes, holds, is_marked, value_text)


def _with_exception(text: str, admits_missing: bool) -> str:
    exception = "or missing" if admits_missing else "and not missing"
    return f"({text} {exception})"


def _needs_mark(atom: Atom, holds: bool, schema: Schema) -> bool:
    """Say whether a missing value meets a test. A word's weight is never missing."""
    substitute = substitute_code(schema, atom.feature)
    if isinstance(atom, InSet) and substitute is not None:
        return (substitute in atom.codes) == holds
    return schema[atom.feature].kind != "word" and atom.missing == holds


def _comparison_text(atom: Atom, holds: bool, schema: Schema) -> str | None:
    """Return what follows the feature's name, or None for a test that only asks whether the value is missing."""
    if isinstance(atom, Threshold):
        if atom.value == math.inf:
            return None
        return " ".join(_bound(_limit(atom, schema), holds))
    categories = [value_text(schema[atom.feature].categories[code]) for code in atom.codes]
    if not categories:
        return None
    if len(categories) == 1:
        operator = "=" if holds else "!="
        return f"{operator} {categories[0]}"
    operator = "in" if holds else "not in"
    return f"{operator} {_set_text(categories)}"


def _admits_missing_by_default(atom: Atom, holds: bool, feature: Feature) -> bool:
    """Say whether a missing value meets the bare comparison.

    It equals no category. A missing number is replaced by a typical value if its column was complete in training.
    """
    if isinstance(atom, InSet):
        return not holds
    if feature.has_missing:
        return False
    return (feature.fill > atom.value) == holds


def _m_of_n_text(condition: MofN, holds: bool, schema: Schema, marked: bool) -> str:
    quantifier = f"at least {condition.m} of" if holds else f"fewer than {condition.m} of"
    words = _listed_words(condition, schema)
    if not words:
        members = [literal_text(literal, schema, marked) for literal in condition.literals]
        return f"{quantifier} {_set_text(members)}"
    if condition.m == 1:
        quantifier = "any of" if holds else "none of"
    members = [quoted(word.word) for word in words]
    return f"{_text_column_prefix(words[0])}mentions {quantifier} {_set_text(members)}"


def _listed_words(condition: MofN, schema: Schema) -> list[Feature]:
    """Return the words of a test that only counts which words occur in one text, and nothing for any other test."""
    words = []
    for member, holds in condition.literals:
        if not (holds and isinstance(member, Threshold) and tests_presence(member, schema)):
            return []
        words.append(schema[member.feature])
    text_columns = {word.source for word in words}
    return words if len(text_columns) == 1 else []


def _text_column_prefix(word: Feature) -> str:
    """Return the name of a word's text column with a space, or nothing if the word came from a sparse matrix."""
    return f"{value_text(word.source)} " if word.source else ""


def _set_text(members: Iterable[str]) -> str:
    return "{" + ", ".join(members) + "}"
