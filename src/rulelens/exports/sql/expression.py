"""The rules as one CASE expression that SQLite, PostgreSQL and DuckDB all evaluate as `predict` does."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from rulelens.errors import InputError, quote_some
from rulelens.exports.outline import WORDS_NOTE, Outline, refuse_huge
from rulelens.exports.sql.cells import SqlColumn, absence_tests, read_column
from rulelens.exports.sql.literals import MAX_OPERANDS, constants, identifier, joined, number
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum, atoms
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema

_NESTING = 6  # SQLite's parser has 100 stack entries, and a nested CASE takes five.
_FAULT_NOTE = "An overflow error means that a column is absent, or that a number is not written as 1234.5."


def to_sql(rules: RuleModel, table: str | None, columns: Mapping[str, str]) -> str:
    """Return the expression."""
    refuse_huge(rules.graph, "SQL")
    return _Writer(rules, table, columns).expression()


def _database_names(schema: Schema, used: Sequence[int], renamed: Mapping[str, str]) -> list[str]:
    """Return each feature's name in the database, and refuse those in use that SQL cannot tell apart."""
    if unknown := renamed.keys() - set(schema.names):
        raise InputError(f"columns= renames {quote_some(sorted(unknown))}, which the rules' data does not have")
    names = [renamed.get(name, name) for name in schema.names]
    spellings = Counter(name.encode().lower() for name in names)  # The engines fold ASCII letters only.
    if clashing := [names[i] for i in used if spellings[names[i].encode().lower()] > 1 or not names[i]]:
        raise InputError(
            f"SQL cannot name the column {quote_some(clashing)}, which is empty or differs from another only in case; "
            "give its name in the database with columns= or --column"
        )
    return names


class _Writer:
    def __init__(self, rules: RuleModel, table: str | None, columns: Mapping[str, str]) -> None:
        self._schema, self._nodes, self._outline = rules.schema, rules.graph.nodes, Outline(rules.graph)
        self._labels = constants(rules.classes_.tolist())
        used = rules.graph.features
        names = _database_names(self._schema, used, columns)
        self._names = {index: identifier(names[index]) for index in used}
        self._columns: dict[int, SqlColumn] = {}
        self._faults: list[str] = []
        spelling = self._schema.spelling
        tested_for_missing = {atom.feature for test in rules.graph.conditions for atom in atoms(test) if atom.missing}
        for index, name in self._names.items():
            source = name if table is None else f"{identifier(table)}.{name}"
            feature = self._schema[index]
            self._columns[index] = read_column(source, feature, spelling, index in tested_for_missing)
            if table is None:
                self._faults += absence_tests(names[index], source, feature, spelling)
            self._faults += self._columns[index].faults
        self._reads_words = any(self._schema[index].kind == "word" for index in used)
        self._own = "_"  # Ends the names of loop variables, which must hide none of the user's.
        while any(name.endswith(self._own) for name in [*names, table or ""]):
            self._own += "_"
        self._sums: dict[Sum, str] = {}

    def expression(self) -> str:
        """Check the cells, turn them into values, and apply the rules to those."""
        # Tests are nested, unless they are shared or would nest too deeply; then a loop visits them.
        walks = len(self._outline.sections) > 1 or self._outline.depth > _NESTING
        decision = self._walk() if walks else self._case(0, "", None)
        if not self._columns:
            return "\n".join(decision)
        lines = [f"CASE /* {_FAULT_NOTE} */"]
        if self._reads_words:
            lines.append(f"/* {WORDS_NOTE} */")
        # The engines share no function that raises an error, but all refuse to negate the least 64-bit integer.
        any_fault = joined(self._faults, "\n  OR ") or "FALSE"
        lines += ["WHEN ABS(-9223372036854775807 - CASE WHEN", f"  {any_fault}", "  THEN 1 ELSE 0 END) > 0"]
        cells = f"cells{self._own}"
        lines.append(f"THEN (WITH {cells}({', '.join(self._names.values())}) AS (SELECT")
        lines.append(",\n".join(f"  {column.value}" for column in self._columns.values()))
        # Without the limit, PostgreSQL would copy a value's expression into each of its tests.
        lines += ["  LIMIT 1) SELECT", "", *decision, "", f"FROM {cells})", "END"]
        return "\n".join(lines)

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
        tests = [(joined(list(map(self._test, case.literals)), " AND "), case.target) for case in cases]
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
        for first in range(0, len(starts), MAX_OPERANDS):  # Two levels, since engines try the WHENs one by one.
            lines.append(f"    WHEN {node} <= {starts[first : first + MAX_OPERANDS][-1]} THEN CASE {node}")
            for start in starts[first : first + MAX_OPERANDS]:
                lines += [f"      WHEN {start} THEN", *chains[start]]
            lines.append("    END")
        lines += [f"  END FROM {walk} WHERE {node} >= 0)", f"  SELECT MIN({node}) FROM {walk})"]
        return [*lines, *(f"  WHEN {-1 - index} THEN {label}" for index, label in enumerate(self._labels)), "END"]

    def _test(self, literal: Literal) -> str:
        """Write a literal that is TRUE where it is met, and FALSE or NULL elsewhere."""
        condition, holds = literal
        if isinstance(condition, WeightedSum):
            return f"{self._sum(condition.sum)} {'>' if holds else '<='} {number(condition.value)}"
        if isinstance(condition, MofN):
            counts = [f"CASE WHEN {self._test(item)} THEN 1 ELSE 0 END" for item in condition.literals]
            return f"{joined(counts, ' + ') or 0} {'>=' if holds else '<'} {condition.m}"
        value = self._names[condition.feature]
        comparison = ""
        if isinstance(condition, InSet):
            categories = self._columns[condition.feature].categories
            members = [constant for code in condition.codes for constant in categories[code]]
            if members:
                comparison = f"{'IN' if holds else 'NOT IN'} ({', '.join(members)})"
        elif condition.value < math.inf:
            comparison = f"{'>' if holds else '<='} {number(condition.value)}"
        if comparison:
            return f"COALESCE({value} {comparison}, TRUE)" if condition.missing == holds else f"{value} {comparison}"
        if not condition.missing:
            return "FALSE" if holds else "TRUE"
        return f"{value} IS {'NULL' if holds else 'NOT NULL'}"

    def _term(self, item: int | Atom, weight: float) -> str:
        if isinstance(item, Threshold | InSet):
            return f" + CASE WHEN {self._test(Literal(item))} THEN {number(weight)} ELSE 0 END"
        return f" + {number(weight)} * COALESCE({self._names[item]}, {number(self._schema[item].fill)})"

    def _sum(self, total: Sum) -> str:
        """Add from left to right in floats; brackets would round differently, so a long sum is a loop."""
        if total not in self._sums:
            zero, terms = "CAST(0 AS DOUBLE PRECISION)", list(map(self._term, total.inputs, total.weights))
            spans = ["".join(terms[start : start + MAX_OPERANDS]) for start in range(0, len(terms), MAX_OPERANDS)]
            step, so_far, parts = (name + self._own for name in ("step", "total", "parts"))
            steps = "".join(f"\n    WHEN {place} THEN {so_far}{span}" for place, span in enumerate(spans))
            self._sums[total] = (
                zero + "".join(spans)
                if len(spans) < 2
                else f"(WITH RECURSIVE {parts}({step}, {so_far}) AS (SELECT 0, {zero} UNION ALL "
                f"SELECT {step} + 1, CASE {step}{steps}\n  END FROM {parts} WHERE {step} < {len(spans)}) "
                f"SELECT {so_far} FROM {parts} WHERE {step} = {len(spans)})"
            )
        return self._sums[total]
