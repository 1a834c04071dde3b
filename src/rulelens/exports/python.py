"""The rules as a Python module that needs only the standard library, and PyStemmer if the rules test stems.

The parts of the module that are the same for all rules are in ``templates/``.
"""

import ast
import inspect
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache
from pprint import pformat
from types import ModuleType
from typing import Any

from rulelens.exports.limits import check_code_size
from rulelens.exports.notes import decision_notes
from rulelens.exports.outline import Outline
from rulelens.exports.templating import template
from rulelens.exports.wording import comparison_sign, has_one_total
from rulelens.exports.words import word_at
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.schema import Feature, Schema, Spelling, matching, words
from rulelens.schema.columns import CategoryColumn, is_whole_with_points

# Python's compiler recurses on each operator, so a longer sum becomes a function with a statement for each term.
_MAX_INLINE_TERMS = 12
_INDENT = "    "
_LINE_WIDTH = 120


def to_python(rules: RuleModel) -> str:
    """Return the source of a module with the function ``predict(row: dict)``.

    The user's names and values appear only as Python literals, and never in comments, so that none can become code.
    """
    check_code_size(rules.graph, "Python")
    schema = rules.schema
    spelling = schema.spelling
    features = [schema[index] for index in rules.graph.features]
    categorical = [feature for feature in features if feature.kind == "category"]
    numbers = [feature for feature in features if feature.kind in ("number", "integer")]
    # A word from a sparse matrix may be absent from a row.
    optional_words = [feature for feature in features if feature.kind == "word" and not feature.source]
    texts = _text_settings(rules)
    copied_code = [_source_of(matching)]
    if texts:
        copied_code += [_source_of(words), template("python_texts.txt").template.strip()]

    return template("python_module.txt").substitute(
        decision="".join(f"DECISION = {sentence!r}\n\n" for sentence in decision_notes(rules)),
        **_result_fields(rules),
        numbers=_names(numbers),
        texts=pformat(texts, width=_LINE_WIDTH, compact=True, sort_dicts=False),
        dummies={feature.name: (feature.levels, feature.missing_level) for feature in categorical if feature.levels},
        categories=_categories_source(categorical),
        words=_names(optional_words),
        missing=list(spelling.missing),
        had_missing=_names(feature for feature in categorical if feature.has_missing),
        decimal_marks=_decimal_marks(numbers, spelling),
        grouped_with_points=_names(feature for feature in numbers if is_whole_with_points(feature, spelling)),
        nan_is_ambiguous=_names(
            feature for feature in categorical if CategoryColumn(feature, spelling).nan_is_ambiguous
        ),
        other_columns=_similarly_named_columns(schema, features),
        functions="\n\n\n".join(_PythonWriter(rules).functions()),
        copied_code="\n\n\n".join(copied_code),
    )


def _result_fields(rules: RuleModel) -> dict[str, str]:
    """Return the parts of the module that differ between a class and a number."""
    if rules.graph.bounds is None:
        return {"bounds": "", "noun": "class", "result": "answer"}
    low, high = map(float, rules.graph.bounds)
    constants = [
        f"TARGET = {rules.target!r}",
        f"LOW = {low!r}  # The answer stays between these two, even outside the training range.",
        f"HIGH = {high!r}",
    ]
    return {"bounds": "\n".join(constants) + "\n\n", "noun": "number", "result": "min(max(answer, LOW), HIGH)"}


@cache
def _source_of(module: ModuleType) -> str:
    """Return the code with which rulelens itself reads cells, without its module docstring."""
    source = inspect.getsource(module)
    docstring = ast.parse(source).body[0]
    lines_after_docstring = source.split("\n")[docstring.end_lineno :]
    return "\n".join(lines_after_docstring).strip()


def _names(features: Iterable[Feature]) -> list[str]:
    return [feature.name for feature in features]


def _categories_source(features: Iterable[Feature]) -> str:
    """Write a dict from each feature's name to the list of its categories."""
    entries = []
    for feature in features:
        categories = ", ".join(map(_constant, feature.categories))
        entries.append(f"{feature.name!r}: [{categories}]")
    return "{" + ", ".join(entries) + "}"


def _text_settings(rules: RuleModel) -> dict[str, dict[str, Any]]:
    """Return for each text column that the rules read how it is cut into terms, and the words that they seek."""
    schema = rules.schema
    sought = {schema[index].name: word_at(schema, index) for index in rules.graph.features if schema[index].source}
    settings = {}
    for vocabulary in schema.vocabularies:
        own_words = {name: word for name, word in sought.items() if word.vocabulary is vocabulary}
        if not own_words:
            continue
        counts_rare = any(word.term == words.RARE for word in own_words.values())
        settings[vocabulary.column] = {
            **asdict(vocabulary.analyser),
            "presence": vocabulary.presence,
            "relative": vocabulary.relative,
            "phrases": any(word.is_phrase for word in own_words.values()),
            "words": {name: (word.term, word.weight) for name, word in own_words.items()},
            # Only a count of rare words needs the whole vocabulary.
            "known": sorted([*vocabulary.terms, *vocabulary.ignored]) if counts_rare else None,
        }
    return settings


def _decimal_marks(features: Iterable[Feature], spelling: Spelling) -> dict[str, str]:
    marks = {feature.name: spelling.decimal_mark(feature.name) for feature in features}
    return {name: mark for name, mark in marks.items() if mark is not None}


def _similarly_named_columns(schema: Schema, used: Iterable[Feature]) -> list[str]:
    """Return the unused columns that could be mistaken for a used one, since names match in any letter case."""
    used_names = {column for feature in used for column in feature.columns}
    folded_names = set(map(matching.folded, used_names))
    return [name for name in schema.columns if name not in used_names and matching.folded(name) in folded_names]


def _constant(value: Any) -> str:
    """Write a category or a class label as a Python expression."""
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def _function(name: str, statements: Iterable[str]) -> str:
    return "\n".join([f"def {name}(x):", *(_INDENT + statement for statement in statements)])


class _PythonWriter:
    """Writes the functions that apply the rules to ``x``, a dict from feature names to values."""

    def __init__(self, rules: RuleModel) -> None:
        self._schema = rules.schema
        self._score = rules.graph.score
        self._outline = Outline(rules.graph)
        self._nodes = self._outline.graph.nodes
        self._gives_number = rules.gives_number
        self._labels = [_constant(label) for label in rules.record.classes.tolist()]
        self._long_sum_numbers: dict[Sum, int] = {}

    def functions(self) -> Iterator[str]:
        """Yield a function for each section of the outline, and then one for each long sum that those use.

        A section returns an answer, or else the function of the next section. It does not call that function,
        because a deep DAG would then exceed the recursion limit.
        """
        if self._score is not None:
            yield from self._score_functions(self._score)
            return
        for start, number in self._outline.sections.items():
            yield _function(f"_part_{number}", self._chain(start, indent=""))
        for total, number in self._long_sum_numbers.items():
            additions = [f"total += {term}" for term in self._terms(total)]
            yield _function(f"_sum_{number}", ["total = 0.0", *additions, "return total"])

    def _score_functions(self, score: Score) -> Iterator[str]:
        """Yield the function that gives the answer, and then one for each total that it needs to choose a class."""
        if self._gives_number:
            yield _function("_part_1", self._additions(score.totals[0]))
            return
        labels = [self._labels[total.label] for total in score.totals]
        if has_one_total(score):
            fixed, added_up = score.totals
            choice = [f"return {labels[1]} if _total(x) > {float(fixed.base)!r} else {labels[0]}"]
            totals = {"_total": added_up}
        else:
            totals = {f"_total_{number}": total for number, total in enumerate(score.totals, start=1)}
            choice = [
                "totals = {",
                *(f"{_INDENT}{label}: {name}(x)," for label, name in zip(labels, totals, strict=True)),
                "}",
                "return max(totals, key=totals.get)  # Of equal totals, the first wins.",
            ]
        yield _function("_part_1", choice)
        for name, total in totals.items():
            yield _function(name, self._additions(total))

    def _additions(self, total: ClassScore) -> Iterator[str]:
        yield f"total = {float(total.base)!r}"
        for line in total.lines:
            yield from self._line_statements(line)
        yield "return total"

    def _line_statements(self, line: ScoreLine) -> Iterator[str]:
        points = repr(float(line.points))
        if not isinstance(line.item, Literal):
            yield f"total += {points} * {self._sum_input(line.item)}"
            return
        yield f"if {self._test(line.item)}:"
        if line.points or not line.inner:
            yield f"{_INDENT}total += {points}"
        for inner in line.inner:
            yield from (_INDENT + statement for statement in self._line_statements(inner))

    def _chain(self, start: int, indent: str) -> Iterator[str]:
        clauses, default, falls_through = self._outline.chain(start)
        for clause in clauses:
            premise = " and ".join(map(self._test, clause.literals))
            yield f"{indent}if {premise}:"
            if self._outline.is_inline(clause.target):
                yield from self._chain(clause.target, indent + _INDENT)
            else:
                yield f"{indent}{_INDENT}return {self._result(clause.target)}"
        if not falls_through:
            yield f"{indent}return {self._result(default)}"

    def _result(self, index: int) -> str:
        node = self._nodes[index]
        if not isinstance(node, Leaf):
            return f"_part_{self._outline.sections[index]}"
        if node.formula is None:
            return self._labels[node.label]
        constant = repr(float(node.formula.constant))
        return f"{self._sum(node.formula.sum)} + {constant}" if node.formula.sum.inputs else constant

    def _test(self, literal: Literal) -> str:
        condition, holds = literal
        if isinstance(condition, WeightedSum):
            return f"{self._sum(condition.sum)} {comparison_sign(holds)} {float(condition.value)!r}"
        if isinstance(condition, MofN):
            members = ", ".join(map(self._test, condition.literals))
            operator = ">=" if holds else "<"
            return f"sum([{members}]) {operator} {condition.m}"
        if isinstance(condition, InSet):
            return self._set_test(condition, holds)
        return self._threshold_test(condition, holds)

    def _set_test(self, condition: InSet, holds: bool) -> str:
        categories = self._schema[condition.feature].categories
        members = [_constant(categories[code]) for code in condition.codes]
        if condition.missing:
            members.append("None")
        collection = "{" + ", ".join(members) + "}" if members else "()"
        operator = "in" if holds else "not in"
        return f"{self._value(condition.feature)} {operator} {collection}"

    def _threshold_test(self, condition: Threshold, holds: bool) -> str:
        value = self._value(condition.feature)
        if condition.value == math.inf:
            # No number exceeds this threshold, so only a missing value can meet the condition.
            if not condition.missing:
                return "False" if holds else "True"
            return f"isnan({value})" if holds else f"not isnan({value})"
        comparison = f"{value} {comparison_sign(holds)} {float(condition.value)!r}"
        admits_missing = condition.missing == holds
        return f"({comparison} or isnan({value}))" if admits_missing else comparison

    def _sum(self, total: Sum) -> str:
        if len(total.inputs) <= _MAX_INLINE_TERMS:
            return " + ".join(self._terms(total)) or "0"
        if total not in self._long_sum_numbers:
            self._long_sum_numbers[total] = len(self._long_sum_numbers) + 1
        return f"_sum_{self._long_sum_numbers[total]}(x)"

    def _terms(self, total: Sum) -> Iterator[str]:
        for item, weight in zip(total.inputs, total.weights, strict=True):
            yield f"{float(weight)!r} * {self._sum_input(item)}"

    def _sum_input(self, item: int | Atom) -> str:
        if isinstance(item, Threshold | InSet):
            return f"({self._test(Literal(item))})"
        return f"_filled({self._value(item)}, {float(self._schema[item].fill)!r})"

    def _value(self, feature: int) -> str:
        return f"x[{self._schema[feature].name!r}]"
