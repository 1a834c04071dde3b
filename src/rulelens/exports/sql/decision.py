"""SQL that applies the rules to the values of one row."""

import math
from collections.abc import Callable, Mapping

from rulelens.exports.outline import ROOT, Outline, flattened
from rulelens.exports.sql.column_values import SqlColumn
from rulelens.exports.sql.syntax import constants, joined, number, operand_groups
from rulelens.exports.wording import comparison_sign, has_one_total
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ClassScore, Score, ScoreLine

# How deeply CASE expressions may nest. SQLite's parser has 100 stack entries, and each level takes five.
_MAX_NESTING = 6
_INDENT = "  "
_FLOAT_ZERO = "CAST(0 AS DOUBLE PRECISION)"


class SqlDecisionWriter:
    """Writes the expression that gives a row's class.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    identifiers : mapping
        By feature index, the quoted name under which the feature's value is available.
    columns : mapping
        By feature index, how the feature is read.
    suffix : str
        Ends the names of loops and their variables, so that they hide none of the user's names.
    """

    def __init__(
        self, rules: RuleModel, identifiers: Mapping[int, str], columns: Mapping[int, SqlColumn], suffix: str
    ) -> None:
        self._schema = rules.schema
        # A row cannot leave an inner CASE and go on with the outer one, so a nested list repeats its tests.
        graph = rules.graph
        if graph.form == "nested" or (graph.shape == "nested" and Outline(graph).depth > _MAX_NESTING):
            graph = flattened(graph)
        self._score = graph.score
        self._nodes = graph.nodes
        self._outline = Outline(graph)
        self._labels = constants(rules.classes_.tolist())
        self._identifiers = identifiers
        self._columns = columns
        self._suffix = suffix
        # Many tests can share one long sum, so each is written only once.
        self._sum_texts: dict[Sum, str] = {}

    def lines(self) -> list[str]:
        """Return the expression as nested CASEs, or as a loop if tests are shared or would nest too deeply."""
        if self._score is not None:
            return self._threshold_case(self._score) if has_one_total(self._score) else self._highest_total(self._score)
        shares_tests = len(self._outline.sections) > 1
        if shares_tests or self._outline.depth > _MAX_NESTING:
            return self._loop()
        return self._nested_case(ROOT, indent="")

    def _threshold_case(self, score: Score) -> list[str]:
        fixed, added_up = score.totals
        return [
            f"CASE WHEN {self._total(added_up)}",
            f"  > {number(float(fixed.base))} THEN {self._labels[added_up.label]}",
            f"  ELSE {self._labels[fixed.label]}",
            "END",
        ]

    def _highest_total(self, score: Score) -> list[str]:
        """Write a table with a row for each total, and take its best row. The engines share no GREATEST function."""
        totals, place, label, total = (name + self._suffix for name in ("totals", "place", "label", "total"))
        rows = []
        for position, class_score in enumerate(score.totals, start=1):
            rows.append(f"  ({position}, {self._labels[class_score.label]}, {self._total(class_score)})")
        return [
            f"(WITH {totals}({place}, {label}, {total}) AS (VALUES",
            ",\n".join(rows),
            f") SELECT {label} FROM {totals} ORDER BY {total} DESC, {place} LIMIT 1)",
        ]

    def _total(self, total: ClassScore) -> str:
        """Write a total with a line for each line of the score."""
        additions = []
        for line in total.lines:
            if line.points or not line.inner:
                additions.append(self._points(line, outer_tests=[]))
            if isinstance(line.item, Literal):
                additions += [self._points(inner, [self._test(line.item)]) for inner in line.inner]
        base = f"CAST({number(float(total.base))} AS DOUBLE PRECISION)"
        return self._added_up(base, [f"\n    + {addition}" for addition in additions])

    def _points(self, line: ScoreLine, outer_tests: list[str]) -> str:
        points = number(float(line.points))
        tests = outer_tests
        if isinstance(line.item, Literal):
            tests = [*outer_tests, self._test(line.item)]
        else:
            points += f" * {self._filled(line.item)}"
        return f"CASE WHEN {' AND '.join(tests)} THEN {points} ELSE 0 END" if tests else points

    def _case(self, start: int, indent: str, result_at: Callable[[int], str]) -> list[str]:
        """Write the chain that starts at a node. ``result_at`` writes the result for a node that it leads to."""
        clauses, default, _ = self._outline.chain(start)
        lines = ["CASE"]
        for clause in clauses:
            premise = joined([self._test(literal) for literal in clause.literals], " AND ")
            lines.append(f"  WHEN {premise} THEN {result_at(clause.target)}")
        if not clauses:  # A CASE must have a WHEN.
            lines.append(f"  WHEN TRUE THEN {result_at(default)}")
        lines += [f"  ELSE {result_at(default)}", "END"]
        return [indent + line for line in lines]

    def _nested_case(self, start: int, indent: str) -> list[str]:
        def result_at(index: int) -> str:
            node = self._nodes[index]
            if isinstance(node, Leaf):
                return self._labels[node.label]
            return "\n".join(self._nested_case(index, indent + _INDENT)).lstrip()

        return self._case(start, indent, result_at)

    def _loop(self) -> list[str]:
        """Write a recursive query that goes from chain to chain.

        Its state is the node at which the next chain starts, or at the end the negative code of a class. That code
        is the smallest of the states that the query passes through.
        """
        state = f"node{self._suffix}"
        query = f"walk{self._suffix}"
        steps = self._loop_steps()
        lines = ["(", f"  WITH RECURSIVE {query}({state}) AS (SELECT {ROOT} UNION ALL SELECT CASE"]
        # The engines try the WHENs one by one, so the step for a state is found in two levels.
        for starts in operand_groups(sorted(steps)):
            lines.append(f"    WHEN {state} <= {starts[-1]} THEN CASE {state}")
            for start in starts:
                lines += [f"      WHEN {start} THEN", *steps[start]]
            lines.append("    END")
        lines.append(f"  END FROM {query} WHERE {state} >= 0)")
        # The CASE stands inside the query, because DuckDB would copy a query that it compares for each WHEN.
        lines.append(f"  SELECT CASE MIN({state})")
        for class_index, label in enumerate(self._labels):
            lines.append(f"    WHEN {_final_state(class_index)} THEN {label}")
        lines.append(f"  END FROM {query})")
        return lines

    def _loop_steps(self) -> dict[int, list[str]]:
        """Return, by the node at which a chain starts, the CASE that gives the loop's next state."""
        pending = [ROOT]

        def state_at(index: int) -> str:
            node = self._nodes[index]
            if isinstance(node, Leaf):
                return str(_final_state(node.label))
            pending.append(index)
            return str(index)

        steps: dict[int, list[str]] = {}
        while pending:
            start = pending.pop()
            if start not in steps:
                steps[start] = self._case(start, 4 * _INDENT, state_at)
        return steps

    def _test(self, literal: Literal) -> str:
        """Write a literal so that it is TRUE where it is met, and FALSE or NULL elsewhere."""
        condition, holds = literal
        if isinstance(condition, WeightedSum):
            return f"{self._sum(condition.sum)} {comparison_sign(holds)} {number(condition.value)}"
        if isinstance(condition, MofN):
            counts = [f"CASE WHEN {self._test(member)} THEN 1 ELSE 0 END" for member in condition.literals]
            met_count = joined(counts, " + ") or "0"
            operator = ">=" if holds else "<"
            return f"{met_count} {operator} {condition.m}"
        return self._atom_test(condition, holds)

    def _atom_test(self, atom: Atom, holds: bool) -> str:
        value = self._identifiers[atom.feature]
        comparison = self._comparison(atom, holds)
        if comparison is None:
            if not atom.missing:
                return "FALSE" if holds else "TRUE"
            return f"{value} IS NULL" if holds else f"{value} IS NOT NULL"
        admits_missing = atom.missing == holds
        if admits_missing:
            return f"COALESCE({value} {comparison}, TRUE)"
        return f"{value} {comparison}"

    def _comparison(self, atom: Atom, holds: bool) -> str | None:
        """Return what follows the value in a test, or None if only a missing value can meet the condition."""
        if isinstance(atom, Threshold):
            if atom.value == math.inf:
                return None
            return f"{comparison_sign(holds)} {number(atom.value)}"
        members = []
        for code in atom.codes:
            members += self._columns[atom.feature].categories[code]
        if not members:
            return None
        operator = "IN" if holds else "NOT IN"
        return f"{operator} ({', '.join(members)})"

    def _sum(self, total: Sum) -> str:
        if total not in self._sum_texts:
            additions = list(map(self._addition, total.inputs, total.weights))
            self._sum_texts[total] = self._added_up(_FLOAT_ZERO, additions)
        return self._sum_texts[total]

    def _added_up(self, start: str, additions: list[str]) -> str:
        """Write a sum that adds its terms to ``start`` from left to right in float64, as `predict` does."""
        groups = ["".join(group) for group in operand_groups(additions)]
        return self._sum_loop(start, groups) if len(groups) > 1 else start + "".join(groups)

    def _sum_loop(self, start: str, groups: list[str]) -> str:
        """Write a recursive query that adds a group of terms in each step. Brackets would round differently."""
        query = f"parts{self._suffix}"
        step = f"step{self._suffix}"
        total = f"total{self._suffix}"
        lines = [
            f"(WITH RECURSIVE {query}({step}, {total}) AS (SELECT 0, {start} UNION ALL SELECT {step} + 1, CASE {step}"
        ]
        for position, additions in enumerate(groups):
            lines.append(f"    WHEN {position} THEN {total}{additions}")
        lines.append(
            f"  END FROM {query} WHERE {step} < {len(groups)}) "
            f"SELECT {total} FROM {query} WHERE {step} = {len(groups)})"
        )
        return "\n".join(lines)

    def _addition(self, item: int | Atom, weight: float) -> str:
        """Write one term of a sum, with the plus sign before it."""
        if isinstance(item, Threshold | InSet):
            return f" + CASE WHEN {self._atom_test(item, True)} THEN {number(weight)} ELSE 0 END"
        return f" + {number(weight)} * {self._filled(item)}"

    def _filled(self, feature: int) -> str:
        return f"COALESCE({self._identifiers[feature]}, {number(self._schema[feature].fill)})"


def _final_state(class_index: int) -> int:
    """Return the loop's state for a class: -1 for the first, -2 for the second, so that none equals a node."""
    return -1 - class_index
