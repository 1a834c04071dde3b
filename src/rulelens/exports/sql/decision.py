"""SQL that applies the rules to the values of one row."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rulelens.errors import InputError, quote_some
from rulelens.exports.outline import ROOT, Outline, flattened, rule_numbers
from rulelens.exports.sql.column_values import SqlColumn
from rulelens.exports.sql.syntax import LARGEST_INTEGER, constants, joined, number, operand_groups
from rulelens.exports.wording import comparison_sign, has_one_total
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.formula import Bounds
from rulelens.rules.graph import Branch, Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ClassScore, Score, ScoreLine

# How deeply CASE expressions may nest. SQLite's parser has 100 stack entries, and each level takes five.
_MAX_NESTING = 6
_INDENT = "  "


class SqlDecisionWriter:
    """Writes the expression that gives a row's answer, rule or score.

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
    gives_rule : bool
        Whether `lines` gives the number of the deciding rule in place of its answer.
    """

    def __init__(
        self,
        rules: RuleModel,
        identifiers: Mapping[int, str],
        columns: Mapping[int, SqlColumn],
        suffix: str,
        gives_rule: bool,
    ) -> None:
        self._schema = rules.schema
        # A row cannot leave an inner CASE and go on with the outer one, so a nested list repeats its tests.
        graph = rules.graph
        if graph.form == "nested" or (graph.shape == "nested" and Outline(graph).depth > _MAX_NESTING):
            graph = flattened(graph)
        self._graph = graph
        self._score = graph.score
        self._nodes = graph.nodes
        self._outline = Outline(graph)
        self._classes = rules.record.classes.tolist()
        self._labels = constants(self._classes)
        self._gives_rule = gives_rule
        self._rule_numbers = rule_numbers(graph)
        self._identifiers = identifiers
        self._columns = columns
        self._suffix = suffix
        # Many tests can share one long sum, so each is written only once.
        self._sum_texts: dict[Sum, str] = {}

    def lines(self) -> list[str]:
        """Return the expression for the answer or the rule."""
        if self._graph.bounds is None or self._gives_rule:
            return self._decision()
        return self._bounded(self._decision(), self._graph.bounds)

    def _bounded(self, lines: list[str], bounds: Bounds) -> list[str]:
        """Keep a number within its bounds. SQLite has no LEAST or GREATEST, so a table names it for a CASE."""
        table, total = (name + self._suffix for name in ("unbounded", "number"))
        low, high = map(_float, bounds)
        return [
            f"(WITH {table}({total}) AS (SELECT",
            *lines,
            "LIMIT 1) SELECT CASE",
            f"  WHEN {total} < {number(bounds.low)} THEN {low}",
            f"  WHEN {total} > {number(bounds.high)} THEN {high}",
            f"  ELSE {total}",
            f"END FROM {table})",
        ]

    def _decision(self) -> list[str]:
        """Write nested CASEs, or a loop if tests are shared or would nest too deeply."""
        if self._score is not None and self._graph.gives_number:
            return ["1"] if self._gives_rule else self.score_lines(None)
        if self._score is not None:
            answers = [
                str(number) if self._gives_rule else self._labels[total.label]
                for number, total in enumerate(self._score.totals, start=1)
            ]
            if has_one_total(self._score):
                return self._threshold_case(self._score, answers)
            return self._highest_total(self._score, answers)
        if self._gives_rule and self._graph.shape == "dag" and self._graph.rule_count > 1:
            return self._path_loop()
        shares_tests = len(self._outline.sections) > 1
        if shares_tests or self._outline.depth > _MAX_NESTING:
            return self._loop()
        return self._nested_case(ROOT, indent="")

    def score_lines(self, label: Any) -> list[str]:
        """Return the total of the class with a label; for None, the only total with lines, or else the highest."""
        score = self._score
        if score is None:
            raise InputError("returns='score' needs rules that add up points; for these, use returns='rule'")
        if self._graph.gives_number:
            return [self._total(score.totals[0])]
        if label is None:
            return [self._total(score.totals[1])] if has_one_total(score) else self._highest_total(score, None)
        # A command gives the label as text.
        totals = {str(self._classes[total.label]): total for total in score.totals}
        if str(label) not in totals:
            raise InputError(f"score_of is {label!r}, but only these classes have a total: {quote_some(list(totals))}")
        return [self._total(totals[str(label)])]

    def _threshold_case(self, score: Score, answers: Sequence[str]) -> list[str]:
        fixed, added_up = score.totals
        return [
            f"CASE WHEN {self._total(added_up)}",
            f"  > {number(float(fixed.base))} THEN {answers[1]}",
            f"  ELSE {answers[0]}",
            "END",
        ]

    def _highest_total(self, score: Score, answers: Sequence[str] | None) -> list[str]:
        """Write a table with a row for each total, and take the answer of its best row, or without answers its total.

        The engines share no GREATEST function.
        """
        totals, place, answer, total = (name + self._suffix for name in ("totals", "place", "answer", "total"))
        rows = []
        for position, class_score in enumerate(score.totals):
            own_answer = answers[position] if answers else "NULL"
            rows.append(f"  ({position + 1}, {own_answer}, {self._total(class_score)})")
        return [
            f"(WITH {totals}({place}, {answer}, {total}) AS (VALUES",
            ",\n".join(rows),
            f") SELECT {answer if answers else total} FROM {totals} ORDER BY {total} DESC, {place} LIMIT 1)",
        ]

    def _total(self, total: ClassScore) -> str:
        """Write a total with a line for each line of the score."""
        additions = []
        for line in total.lines:
            if line.points or not line.inner:
                additions.append(self._points(line, outer_tests=[]))
            if isinstance(line.item, Literal):
                additions += [self._points(inner, [self._test(line.item)]) for inner in line.inner]
        return self._added_up(_float(total.base), [f"\n    + {addition}" for addition in additions])

    def _points(self, line: ScoreLine, outer_tests: list[str]) -> str:
        points = number(float(line.points))
        tests = outer_tests
        if isinstance(line.item, Literal):
            tests = [*outer_tests, self._test(line.item)]
        else:
            points += f" * {self._filled(line.item)}"
        return f"CASE WHEN {' AND '.join(tests)} THEN {points} ELSE 0 END" if tests else points

    def _case(self, start: int, indent: str, results: Sequence[str]) -> list[str]:
        """Write the chain that starts at a node, given the result of each of its clauses and then the default one."""
        clauses = self._outline.chain(start).clauses
        *own_results, default = results
        lines = ["CASE"]
        for clause, result in zip(clauses, own_results, strict=True):
            premise = joined([self._test(literal) for literal in clause.literals], " AND ")
            lines.append(f"  WHEN {premise} THEN {result}")
        if not clauses:  # A CASE must have a WHEN.
            lines.append(f"  WHEN TRUE THEN {default}")
        lines += [f"  ELSE {default}", "END"]
        return [indent + line for line in lines]

    def _targets(self, start: int) -> list[int]:
        """Return the node that each clause of a chain leads to, and then its default."""
        clauses, default, _ = self._outline.chain(start)
        return [*(clause.target for clause in clauses), default]

    def _nested_case(self, start: int, indent: str) -> list[str]:
        def result_at(index: int) -> str:
            node = self._nodes[index]
            if isinstance(node, Leaf):
                return str(self._rule_numbers[index]) if self._gives_rule else self._answer(node)
            return "\n".join(self._nested_case(index, indent + _INDENT)).lstrip()

        return self._case(start, indent, list(map(result_at, self._targets(start))))

    def _answer(self, leaf: Leaf) -> str:
        if leaf.formula is None:
            return self._labels[leaf.label]
        if not leaf.formula.sum.inputs:
            return _float(leaf.formula.constant)
        return f"{self._sum(leaf.formula.sum)} + {number(leaf.formula.constant)}"

    def _loop(self) -> list[str]:
        """Write a recursive query that goes from chain to chain.

        Its state is the node at which the next chain starts, or at the end the negative code of a class or rule. That
        code is the smallest of the states that the query passes through.
        """
        state = f"node{self._suffix}"
        query = f"walk{self._suffix}"
        lines = ["(", f"  WITH RECURSIVE {query}({state}) AS (SELECT {ROOT} UNION ALL SELECT"]
        lines += self._step(state, self._next_states)
        lines.append(f"  FROM {query} WHERE {state} >= 0)")
        if self._gives_rule:
            return [*lines, f"  SELECT -MIN({state}) FROM {query})"]
        # The CASE stands inside the query, because DuckDB would copy a query that it compares for each WHEN.
        lines.append(f"  SELECT CASE MIN({state})")
        leaves = {self._final_state(index): self._nodes[index] for index in self._rule_numbers}
        for final_state, leaf in sorted(leaves.items(), reverse=True):
            assert isinstance(leaf, Leaf)
            lines.append(f"    WHEN {final_state} THEN {self._answer(leaf)}")
        lines.append(f"  END FROM {query})")
        return lines

    def _path_loop(self) -> list[str]:
        """Write a loop that numbers a row's path through a DAG, by adding up the paths that each step passes over."""
        if self._graph.rule_count > LARGEST_INTEGER:
            raise InputError(f"SQL's integers cannot number {self._graph.rule_count:,} rules; extract with max_rules=")
        state, query, passed = (name + self._suffix for name in ("node", "walk", "passed"))
        return [
            "(",
            f"  WITH RECURSIVE {query}({state}, {passed}) AS (SELECT {ROOT}, CAST(1 AS BIGINT) UNION ALL SELECT",
            *self._step(state, self._next_states),
            "  , CAST(",
            *self._step(state, self._paths_passed_over),
            f"  AS BIGINT) FROM {query} WHERE {state} >= 0)",
            f"  SELECT CAST(SUM({passed}) AS BIGINT) FROM {query})",
        ]

    def _step(self, state: str, results_of: Callable[[int], list[int]]) -> list[str]:
        """Write a CASE that runs the chain at which a loop stands. ``results_of`` gives the results of a chain."""
        lines = ["  CASE"]
        # The engines try the WHENs one by one, so the chain for a state is found in two levels.
        for starts in operand_groups(self._chain_starts()):
            lines.append(f"    WHEN {state} <= {starts[-1]} THEN CASE {state}")
            for start in starts:
                results = list(map(str, results_of(start)))
                lines += [f"      WHEN {start} THEN", *self._case(start, 4 * _INDENT, results)]
            lines.append("    END")
        return [*lines, "  END"]

    def _chain_starts(self) -> list[int]:
        """Return the nodes at which the chains of a loop start, ascending."""
        starts = set()
        pending = [ROOT]
        while pending:
            start = pending.pop()
            if start not in starts:
                starts.add(start)
                pending += [target for target in self._targets(start) if isinstance(self._nodes[target], Branch)]
        return sorted(starts)

    def _next_states(self, start: int) -> list[int]:
        targets = self._targets(start)
        return [self._final_state(target) if target in self._rule_numbers else target for target in targets]

    def _final_state(self, index: int) -> int:
        """Return the loop's state at a leaf, which counts down from -1, so that it equals no node."""
        leaf = self._nodes[index]
        assert isinstance(leaf, Leaf)
        return -self._rule_numbers[index] if self._gives_rule or leaf.formula is not None else -1 - leaf.label

    def _paths_passed_over(self, start: int) -> list[int]:
        """Count for each way out of a chain the paths that come before it. Those through a true side come first."""
        counts = []
        passed = 0
        for clause in self._outline.chain(start).clauses:
            node = self._nodes[clause.start]
            assert isinstance(node, Branch)
            true_side = self._graph.path_counts[node.if_true]
            if clause.literals[0].holds:
                counts.append(passed)
                passed += true_side
            else:
                counts.append(passed + true_side)
        return [*counts, passed]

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
            self._sum_texts[total] = self._added_up(_float(0), additions)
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


def _float(value: float) -> str:
    """Write a constant that is a float in every engine, and not an integer or a decimal."""
    return f"CAST({number(float(value))} AS DOUBLE PRECISION)"
