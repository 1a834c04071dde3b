"""The rules as a Python module that needs only the standard library."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Iterator
from typing import Any

from rulelens.exports.outline import WORDS_NOTE, Outline, refuse_huge
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel
from rulelens.schema import Feature, matching
from rulelens.schema.columns import CategoryColumn, is_whole_with_points
from rulelens.schema.matching import folded

_INLINE = 12  # Longer sums get a line per term, since the compiler recurses on each operator.

_MODULE = '''\
"""Rules exported by rulelens. predict(row) takes a dict from column names to values.{note}"""

import warnings
from math import isinf, isnan, nan

NUMBERS = {numbers}
CATEGORIES = {categories}
WORDS = {words}  # A word that is not in the row counts as 0.

# How the training data was written.
MISSING = {missing}
HAD_MISSING = {had_missing}
DECIMAL_MARKS = {decimal_marks}
GROUPED_WITH_POINTS = {grouped}
NAN_IS_AMBIGUOUS = {ambiguous}
OTHER_COLUMNS = {others}


def predict(row):
    """Return the class of one row. None and NaN are missing values."""
    x = _values(row)
    answer = _part_1
    while callable(answer):
        answer = answer(x)
    return answer


{functions}


# The rest turns a row's cells into values, as rulelens does.


def _values(row):
    row = {{str(name): cell for name, cell in row.items()}}
    if WORDS and row.keys().isdisjoint(WORDS) and any(isinstance(cell, str) for cell in row.values()):
        raise ValueError("these rules take a dict from words to their weights, not raw text")
    found = match_columns([*NUMBERS, *CATEGORIES, *OTHER_COLUMNS], row)
    x = {{name: _number(name, row[found[name]]) for name in NUMBERS}}
    x.update({{name: _number(name, row.get(name, 0)) for name in WORDS}})
    x.update({{name: _category(name, row[found[name]]) for name in CATEGORIES}})
    return x


def _is_missing(cell):
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas.NA
        return True


def _number(name, cell):
    if isinstance(cell, str):
        number = _spelled_number(name, cell.strip())
    else:
        number = nan if _is_missing(cell) else float(cell)
        if name in GROUPED_WITH_POINTS and number % 1 > 0 and abs(number) < 1000:
            raise ValueError(f"column {{name!r}} holds {{number}}, whose point may separate thousands; pass it as text")
    if isinf(number):
        raise ValueError(f"column {{name!r}} holds an infinite value")
    return nan if number in _MISSING_NUMBERS else number


def _spelled_number(name, text):
    if not text or text in MISSING or text.lower() in NOT_A_NUMBER:
        return nan
    mark = DECIMAL_MARKS.get(name)
    plain = text
    if mark == "," and re.fullmatch(r"[+-]?([0-9]+|[0-9]{{1,3}}([.][0-9]{{3}})+)(,[0-9]+)?", text):
        plain = text.replace(".", "").replace(",", ".")
    elif mark == "." and re.fullmatch(r"[+-]?[0-9]{{1,3}}(,[0-9]{{3}})+([.][0-9]+)?", text):
        plain = text.replace(",", "")
    number = number_in(plain)
    if number is None:
        raise ValueError(f"column {{name!r}} must hold numbers, but holds {{text!r}}")
    return float(number)


def _category(name, cell):
    matcher = _MATCHERS[name]
    if _is_missing(cell):
        if name in NAN_IS_AMBIGUOUS and isinstance(cell, float):
            raise ValueError(f"column {{name!r}} holds NaN, which may be one of {{matcher.lost}}; pass None if missing")
        return matcher.missing
    category = matcher.match(cell)
    if category is not None and category not in CATEGORIES[name]:
        warnings.warn(f"column {{name!r}} has a category that the rules never saw: {{cell!r}}", stacklevel=4)
    return category


def _filled(number, default):
    return default if isnan(number) else number


{matching}

_MATCHERS = {{name: CategoryMatcher(CATEGORIES[name], MISSING, name in HAD_MISSING) for name in CATEGORIES}}
_MISSING_NUMBERS = set(map(number_in, MISSING))
'''


def to_python(rules: RuleModel) -> str:
    """Return the module's source. Names and values appear only as literals, never in comments."""
    refuse_huge(rules.graph, "Python")
    schema, spelling = rules.schema, rules.schema.spelling
    features = [schema[index] for index in rules.graph.features]
    categories = [feature for feature in features if feature.kind == "category"]
    # A word drawn from a text column is required, so that a row of raw text fails and does not look empty.
    words = [feature for feature in features if feature.kind == "word" and not feature.source]
    numbers = [feature for feature in features if feature.kind in ("number", "integer") or feature.source]
    listed = [f"{feature.name!r}: [{', '.join(map(_constant, feature.categories))}]" for feature in categories]
    used = {feature.name for feature in features}
    folded_names = set(map(folded, used))
    return _MODULE.format(
        note=f"\n\n{WORDS_NOTE}\n" if any(feature.source for feature in features) else "",
        numbers=_names(numbers),
        categories="{" + ", ".join(listed) + "}",
        words=_names(words),
        missing=list(spelling.missing),
        had_missing=_names(feature for feature in categories if feature.has_missing),
        decimal_marks={name: mark for name in _names(numbers) if (mark := spelling.decimal_mark(name))},
        grouped=_names(feature for feature in numbers if is_whole_with_points(feature, spelling)),
        ambiguous=_names(feature for feature in categories if CategoryColumn(feature, spelling).nan_is_ambiguous),
        # These must not stand in for a column of nearly the same name.
        others=[name for name in schema.columns if name not in used and folded(name) in folded_names],
        functions="\n\n\n".join(_Writer(rules).functions()),
        matching=_matching_source(),
    )


def _names(features: Iterable[Feature]) -> list[str]:
    return [feature.name for feature in features]


def _matching_source() -> str:
    """Return the code with which rulelens itself matches columns and categories, without its module docstring."""
    return inspect.getsource(matching).split('"""', 2)[2].strip()


def _constant(value: Any) -> str:
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


class _Writer:
    def __init__(self, rules: RuleModel) -> None:
        self._schema, self._nodes, self._outline = rules.schema, rules.graph.nodes, Outline(rules.graph)
        self._labels = list(map(_constant, rules.classes_.tolist()))
        self._sums: dict[Sum, int] = {}

    def functions(self) -> Iterator[str]:
        """Yield a function for each section, which returns a class or the next section, and for each long sum."""
        for start, number in self._outline.sections.items():
            yield "\n".join([f"def _part_{number}(x):", *self._chain(start, "    ")])
        for total, number in self._sums.items():
            terms = (f"    total += {term}" for term in map(self._term, total.inputs, total.weights))
            yield "\n".join([f"def _sum_{number}(x):", "    total = 0.0", *terms, "    return total"])

    def _chain(self, start: int, indent: str) -> Iterator[str]:
        cases, last = self._outline.chain(start)
        for case in cases:
            yield f"{indent}if {' and '.join(map(self._test, case.literals))}:"
            if self._outline.is_inline(case.target):
                yield from self._chain(case.target, indent + "    ")
            else:
                yield f"{indent}    return {self._result(case.target)}"
        yield f"{indent}return {self._result(last)}"

    def _result(self, index: int) -> str:
        node = self._nodes[index]
        return self._labels[node.label] if isinstance(node, Leaf) else f"_part_{self._outline.sections[index]}"

    def _test(self, literal: Literal) -> str:
        condition, holds = literal
        if isinstance(condition, WeightedSum):
            return f"{self._sum(condition.sum)} {'>' if holds else '<='} {float(condition.value)!r}"
        if isinstance(condition, MofN):
            return f"sum([{', '.join(map(self._test, condition.literals))}]) {'>=' if holds else '<'} {condition.m}"
        feature = self._schema[condition.feature]
        value = f"x[{feature.name!r}]"
        if isinstance(condition, InSet):
            members = [_constant(feature.categories[code]) for code in condition.codes] + ["None"] * condition.missing
            return f"{value} {'in' if holds else 'not in'} {'{' + ', '.join(members) + '}' if members else '()'}"
        if condition.value == math.inf:
            return f"{'' if holds else 'not '}isnan({value})" if condition.missing else str(not holds)
        comparison = f"{value} {'>' if holds else '<='} {float(condition.value)!r}"
        return f"({comparison} or isnan({value}))" if condition.missing == holds else comparison

    def _term(self, item: int | Atom, weight: float) -> str:
        if isinstance(item, Threshold | InSet):
            return f"{float(weight)!r} * ({self._test(Literal(item))})"
        return f"{float(weight)!r} * _filled(x[{self._schema[item].name!r}], {float(self._schema[item].fill)!r})"

    def _sum(self, total: Sum) -> str:
        if len(total.inputs) <= _INLINE:
            return " + ".join(map(self._term, total.inputs, total.weights)) or "0"
        return f"_sum_{self._sums.setdefault(total, len(self._sums) + 1)}(x)"
