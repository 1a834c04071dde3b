"""The rules as a Python module that needs only the standard library."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.exports.outline import WORDS_NOTE, Outline, refuse_huge
from rulelens.rules.graph import Leaf

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet

_INLINE = 12  # Longer sums get a line per term, since the compiler recurses on each operator.

_MODULE = '''\
"""Rules exported by rulelens. predict(row) takes a dict from column names to values.{note}"""

from math import isinf, isnan, nan

NUMBERS = {numbers}
CATEGORIES = {categories}
WORDS = {words}  # A word that is not in the row counts as 0.


def predict(row):
    """Return the class of one row. None and NaN are missing values."""
    row = {{str(name): value for name, value in row.items()}}
    x = {{name: _number(name, row[name]) for name in NUMBERS}}
    x.update({{name: _number(name, row.get(name, 0)) for name in WORDS}})
    x.update({{name: None if _is_missing(row[name]) else row[name] for name in CATEGORIES}})
    answer = _part_1
    while callable(answer):
        answer = answer(x)
    return answer


{functions}


def _is_missing(value):
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA
        return True


def _number(name, value):
    number = nan if _is_missing(value) else float(value)
    if isinf(number):
        raise ValueError(f"column {{name!r}} holds an infinite value")
    return number


def _filled(number, default):
    return default if isnan(number) else number
'''


def to_python(rules: RuleSet) -> str:
    """Return the module's source. Names and values appear only as literals, never in comments."""
    refuse_huge(rules.graph, "Python")
    names: dict[str, list[str]] = {"numbers": [], "categories": [], "words": []}
    features = [rules.schema[index] for index in rules.graph.features]
    for feature in features:
        # A word drawn from a text column is required, so that a row of raw text fails and does not look empty.
        optional = feature.kind == "word" and not feature.source
        names["words" if optional else "categories" if feature.kind == "category" else "numbers"].append(feature.name)
    note = f"\n\n{WORDS_NOTE}\n" if any(feature.source for feature in features) else ""
    return _MODULE.format(note=note, functions="\n\n\n".join(_Writer(rules).functions()), **names)


def _constant(value: Any) -> str:
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


class _Writer:
    def __init__(self, rules: RuleSet) -> None:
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
