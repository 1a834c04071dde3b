"""The rules as one CASE expression that SQLite, PostgreSQL and DuckDB all evaluate as `predict` does."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from rulelens.errors import InputError, some
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.decimals import spell
from rulelens.rules.exports.outline import WORDS_NOTE, Outline, refuse_huge
from rulelens.rules.graph import Leaf

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet

_SPAN = 100  # Operands in a row. SQLite and DuckDB stop at 1,000 levels of expression.
_NESTING = 8  # SQLite's parser has 100 stack entries, and a nested CASE takes five.


def to_sql(rules: RuleSet, table: str | None, columns: Mapping[str, str]) -> str:
    """Return the expression."""
    refuse_huge(rules.graph, "SQL")
    return _Writer(rules, table, columns).expression()


def _number(value: float) -> str:
    """Write a float so that every engine reads back the same one."""
    if not math.isfinite(value):
        raise InputError(f"SQL has no portable way to write the number {value}")
    text = spell(value)
    # SQLite rounds twice, so digits that lie almost midway between two floats can give the wrong one.
    leeway = Fraction(0.498 if 1e-9 < abs(value) < 1e27 else 0.4) * Fraction(math.ulp(math.nextafter(value, 0)))
    if abs(Fraction(text) - Fraction(value)) > leeway:
        return f"{value:.17e}"
    # Without an exponent DuckDB reads a DECIMAL, which it converts exactly only if it is short.
    return f"{text}e0" if len(text) > 15 and "e" not in text else text


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, mark * 2) + mark


def _constants(values: Sequence[Any]) -> list[str]:
    """Write the values of one column, which are all text if any is."""
    if not any(isinstance(value, str) for value in values):
        return [_number(value) if isinstance(value, float) else str(value).upper() for value in values]
    if twins := [text for text, count in Counter(map(str, values)).items() if count > 1]:
        raise InputError(f"a column in SQL cannot hold {some(twins)} both as text and as a number")
    return [_quoted(str(value), "'") for value in values]


def _joined(parts: Sequence[str], operator: str) -> str:
    """Join the operands of an associative operator without nesting deeply."""
    while len(parts) > _SPAN:
        parts = [f"({operator.join(parts[start : start + _SPAN])})" for start in range(0, len(parts), _SPAN)]
    return operator.join(parts)


class _Writer:
    def __init__(self, rules: RuleSet, table: str | None, columns: Mapping[str, str]) -> None:
        self._schema, self._nodes, self._outline = rules.schema, rules.graph.nodes, Outline(rules.graph)
        self._labels = _constants(rules.classes_.tolist())
        if unknown := columns.keys() - set(self._schema.names):
            raise InputError(f"columns= renames {some(sorted(unknown))}, which the rules' data does not have")
        names = [columns.get(name, name) for name in self._schema.names]
        spellings = Counter(name.encode().lower() for name in names)  # The engines fold ASCII letters only.
        used = rules.graph.features
        if clashing := [names[i] for i in used if spellings[names[i].encode().lower()] > 1 or not names[i]]:
            raise InputError(
                f"SQL cannot name the column {some(clashing)}, which is empty or differs from another only in case; "
                "give its name in the database with columns= or --column"
            )
        prefix = "" if table is None else _quoted(table, '"') + "."
        self._columns = {index: prefix + _quoted(names[index], '"') for index in used}
        self._categories = {index: _constants(self._schema[index].categories) for index in used}
        self._note = [f"  /* {WORDS_NOTE} */"] if any(self._schema[index].source for index in used) else []
        self._own = "_"  # Ends the names of loop variables, which must hide none of the user's.
        while any(name.endswith(self._own) for name in [*names, table or ""]):
            self._own += "_"
        self._sums: dict[Sum, str] = {}

    def expression(self) -> str:
        """Nest the tests, or loop over sections where they are shared or nest too deeply."""
        walks = len(self._outline.sections) > 1 or self._outline.depth > _NESTING
        first, *rest = self._walk() if walks else self._case(0, "", None)
        return "\n".join([first, *self._note, *rest])

    def _case(self, start: int, indent: str, jumps: list[int] | None) -> list[str]:
        """Write a chain. With ``jumps``, each result is the next node, or -1 - class at a leaf."""

        def result(index: int) -> str:
            if isinstance(node := self._nodes[index], Leaf):
                return self._labels[node.label] if jumps is None else str(-1 - node.label)
            if jumps is None:
                return "\n".join(self._case(index, indent + "  ", None)).lstrip()
            jumps.append(index)
            return str(index)

        cases, last = self._outline.chain(start)
        tests = [(_joined(list(map(self._test, case.literals)), " AND "), case.target) for case in cases]
        whens = [f"  WHEN {test} THEN {result(target)}" for test, target in tests or [("TRUE", last)]]
        return [indent + line for line in ("CASE", *whens, f"  ELSE {result(last)}", "END")]

    def _walk(self) -> list[str]:
        node, walk = f"node{self._own}", f"walk{self._own}"
        chains: dict[int, list[str]] = {}
        pending = [0]
        while pending:
            if (start := pending.pop()) not in chains:
                chains[start] = self._case(start, " " * 8, pending)
        lines = ["CASE (", f"  WITH RECURSIVE {walk}({node}) AS (SELECT 0 UNION ALL SELECT CASE"]
        starts = sorted(chains)
        for first in range(0, len(starts), _SPAN):  # Two levels, since engines try the WHENs one by one.
            lines.append(f"    WHEN {node} <= {starts[first : first + _SPAN][-1]} THEN CASE {node}")
            for start in starts[first : first + _SPAN]:
                lines += [f"      WHEN {start} THEN", *chains[start]]
            lines.append("    END")
        lines += [f"  END FROM {walk} WHERE {node} >= 0)", f"  SELECT MIN({node}) FROM {walk})"]
        return [*lines, *(f"  WHEN {-1 - index} THEN {label}" for index, label in enumerate(self._labels)), "END"]

    def _value(self, feature: int) -> str:
        # DuckDB would compare a FLOAT column in float32, and it and PostgreSQL rank NaN above every number.
        return f"NULLIF(CAST({self._columns[feature]} AS DOUBLE PRECISION), 'NaN')"

    def _test(self, literal: Literal) -> str:
        """Write a literal that is TRUE where it is met, and FALSE or NULL elsewhere."""
        condition, holds = literal
        if isinstance(condition, WeightedSum):
            return f"{self._sum(condition.sum)} {'>' if holds else '<='} {_number(condition.value)}"
        if isinstance(condition, MofN):
            counts = [f"CASE WHEN {self._test(item)} THEN 1 ELSE 0 END" for item in condition.literals]
            return f"{_joined(counts, ' + ') or 0} {'>=' if holds else '<'} {condition.m}"
        value, comparison = self._value(condition.feature), ""
        if isinstance(condition, InSet):
            categories = self._schema[condition.feature].categories
            if any(isinstance(item, str | bool) or abs(item) > 2**53 for item in categories) or not categories:
                value = self._columns[condition.feature]
            if condition.codes:
                constants = self._categories[condition.feature]
                comparison = f"{'IN' if holds else 'NOT IN'} ({', '.join(constants[code] for code in condition.codes)})"
        elif condition.value < math.inf:
            comparison = f"{'>' if holds else '<='} {_number(condition.value)}"
        if comparison:
            return f"COALESCE({value} {comparison}, TRUE)" if condition.missing == holds else f"{value} {comparison}"
        if not condition.missing:
            return "FALSE" if holds else "TRUE"
        return f"{value} IS {'NULL' if holds else 'NOT NULL'}"

    def _term(self, item: int | Atom, weight: float) -> str:
        if isinstance(item, Threshold | InSet):
            return f" + CASE WHEN {self._test(Literal(item))} THEN {_number(weight)} ELSE 0 END"
        return f" + {_number(weight)} * COALESCE({self._value(item)}, {_number(self._schema[item].fill)})"

    def _sum(self, total: Sum) -> str:
        """Add from left to right in floats; brackets would round differently, so a long sum is a loop."""
        if total not in self._sums:
            zero, terms = "CAST(0 AS DOUBLE PRECISION)", list(map(self._term, total.inputs, total.weights))
            spans = ["".join(terms[start : start + _SPAN]) for start in range(0, len(terms), _SPAN)]
            step, so_far, parts = (name + self._own for name in ("step", "total", "parts"))
            steps = "".join(f"\n    WHEN {number} THEN {so_far}{span}" for number, span in enumerate(spans))
            self._sums[total] = (
                zero + "".join(spans)
                if len(spans) < 2
                else f"(WITH RECURSIVE {parts}({step}, {so_far}) AS (SELECT 0, {zero} UNION ALL "
                f"SELECT {step} + 1, CASE {step}{steps}\n  END FROM {parts} WHERE {step} < {len(spans)}) "
                f"SELECT {so_far} FROM {parts} WHERE {step} = {len(spans)})"
            )
        return self._sums[total]
