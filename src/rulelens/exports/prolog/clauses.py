"""The rules as clauses, of which the first that succeeds decides."""

import math
from collections import deque
from collections.abc import Collection, Iterator

from rulelens.exports.outline import ROOT, Outline, rule_numbers
from rulelens.exports.prolog.syntax import atom, clause, constants, listed, listed_in_rows, number, variables
from rulelens.exports.wording import has_one_total
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ClassScore, Score, ScoreLine, lines_of
from rulelens.schema import Schema

# Many tests can share one long sum, so a sum of more terms than this is written once, as a predicate.
_MAX_INLINE_TERMS = 12


class ClauseWriter:
    """Writes ``decision/2``, and the predicates that it calls.

    Each chain of the outline is a predicate with a clause for each of its lines. A block that decides nothing fails, so
    that backtracking reads on below it.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    filled : collection of int
        The features whose missing values are filled in as the row is read.
    """

    def __init__(self, rules: RuleModel, filled: Collection[int]) -> None:
        self._rules = rules
        self._filled = filled
        self._variables = variables({index: rules.schema[index].name for index in rules.graph.features})
        self._labels = constants(rules.record.classes.tolist())
        self._outline = Outline(rules.graph, keep_order=True)
        self._nodes = self._outline.graph.nodes
        # A leaf of a DAG ends many rules, so it has no number.
        self._rule_numbers = {} if rules.form == "graph" else rule_numbers(self._outline.graph)
        self._predicates = {ROOT: "decision"}
        self._unwritten = deque([ROOT])
        self._long_sums: dict[Sum, str] = {}

    def predicates(self) -> Iterator[str]:
        """Yield the text of each predicate."""
        if self._rules.graph.score is not None:
            yield from self._score_predicates(self._rules.graph.score)
            return
        while self._unwritten:
            yield "\n".join(self._chain(self._unwritten.popleft()))
        for total, name in self._long_sums.items():
            body = self._new_body()
            body.goals.append(f"add_up({listed(body.terms(total))}, Sum)")
            yield body.clause(name, "Sum")

    def _new_body(self) -> "_Body":
        return _Body(self._rules.schema, self._variables, self._filled, self._long_sums)

    def _chain(self, start: int) -> Iterator[str]:
        clauses, default, falls_through = self._outline.chain(start)
        for _, literals, target in clauses:
            yield self._line(self._predicates[start], literals, target)
        if not falls_through:
            yield self._line(self._predicates[start], (), default)

    def _line(self, predicate: str, literals: tuple[Literal, ...], target: int) -> str:
        body = self._new_body()
        for literal in literals:
            body.require(literal)
        node = self._nodes[target]
        answer = "Answer"
        if not isinstance(node, Leaf):
            body.call(self._predicate_at(target), answer)
        elif node.formula is None:
            answer = self._labels[node.label]
        elif node.formula.sum.inputs:
            terms = [*body.terms(node.formula.sum), number(node.formula.constant)]
            body.goals.append(f"add_up({listed(terms)}, {answer})")
        else:
            answer = number(node.formula.constant)
        if literals:
            body.goals.append("!")
        heading = f"% Rule {self._rule_numbers[target]}\n" if target in self._rule_numbers else ""
        return heading + body.clause(predicate, answer)

    def _predicate_at(self, start: int) -> str:
        if start not in self._predicates:
            self._predicates[start] = f"part_{len(self._predicates) + 1}"
            self._unwritten.append(start)
        return self._predicates[start]

    def _score_predicates(self, score: Score) -> Iterator[str]:
        labels = [self._labels[total.label] for total in score.totals]
        if self._rules.gives_number:
            yield self._total("decision", score.totals[0], "Total")
        elif has_one_total(score):
            fixed, added_up = score.totals
            above = clause(f"decision(Row, {labels[1]})", ["total(Row, Total)", f"Total > {number(fixed.base)}", "!"])
            yield f"{above}\ndecision(_, {labels[0]})."
            yield self._total("total", added_up, "Total")
        else:
            goals = ["findall(Total-Class, total(Row, Class, Total), Totals)", "first_highest(Totals, Answer)"]
            yield clause("decision(Row, Answer)", goals)
            pairs = zip(score.totals, labels, strict=True)
            yield "\n".join(self._total("total", total, f"{label}, Total") for total, label in pairs)

    def _total(self, predicate: str, total: ClassScore, results: str) -> str:
        body = self._new_body()
        terms = [number(total.base), *map(body.points, total.lines)]
        body.goals.append(f"add_up({listed_in_rows(terms)}, Total)")
        return body.clause(predicate, results)


class _Body:
    """The goals of one clause. It notes the values that they mention, so that the clause takes just those from the row.

    Attributes
    ----------
    goals : list of str
        The goals so far.
    """

    def __init__(
        self, schema: Schema, variables: dict[int, str], filled: Collection[int], long_sums: dict[Sum, str]
    ) -> None:
        self._schema = schema
        self._variables = variables
        self._filled = filled
        self._long_sums = long_sums
        self._mentioned: dict[int, str] = {}
        self._passes_row = False
        self._sum_count = 0
        self.goals: list[str] = []

    def clause(self, predicate: str, results: str) -> str:
        """Write the clause whose head has the row and then the results."""
        pairs = [f"{atom(self._schema[index].name)} = {variable}" for index, variable in self._mentioned.items()]
        goals = [f"values(Row, {listed(pairs)})", *self.goals] if pairs else self.goals
        return clause(f"{predicate}({'Row' if pairs or self._passes_row else '_'}, {results})", goals)

    def call(self, predicate: str, result: str) -> None:
        """Add a goal that passes the row on."""
        self._passes_row = True
        self.goals.append(f"{predicate}(Row, {result})")

    def require(self, literal: Literal) -> None:
        """Add the goals that succeed where a literal is met."""
        condition, holds = literal
        if isinstance(condition, WeightedSum):
            self.goals.append(_comparison(self._added_up(condition.sum), holds, condition.value))
        elif isinstance(condition, MofN):
            members = listed(map(self._test, condition.literals))
            self.goals.append(_negated_unless(holds, f"at_least({condition.m}, {members})"))
        else:
            self.goals.append(self._test(literal))

    def terms(self, total: Sum) -> list[str]:
        """Write the terms of a sum for ``add_up/2``."""
        return list(map(self.points, lines_of(total)))

    def points(self, line: ScoreLine) -> str:
        """Write a line of a score, with its inner lines, as a term for ``add_up/2``."""
        points = number(line.points)
        if not isinstance(line.item, Literal):
            value = self._variable(line.item)
            if line.item not in self._filled:
                value = f"filled({value}, {number(self._schema[line.item].fill)})"
            return f"{points}*{value}"
        test = self._test(line.item)
        terms = [points] if line.points or not line.inner else []
        terms += map(self.points, line.inner)
        return f"if({test}, {terms[0] if len(terms) == 1 else listed(terms)})"

    def _added_up(self, total: Sum) -> str:
        """Add the goal that works out a sum, and return its variable."""
        self._sum_count += 1
        variable = "Sum" if self._sum_count == 1 else f"Sum{self._sum_count}"
        if len(total.inputs) > _MAX_INLINE_TERMS:
            self.call(self._long_sums.setdefault(total, f"sum_{len(self._long_sums) + 1}"), variable)
        else:
            self.goals.append(f"add_up({listed(self.terms(total))}, {variable})")
        return variable

    def _test(self, literal: Literal) -> str:
        """Write a literal on one feature as one goal."""
        test, holds = literal
        assert isinstance(test, Atom)
        only_if_missing = not test.codes if isinstance(test, InSet) else test.value == math.inf
        if only_if_missing and not test.missing:
            return "fail" if holds else "true"
        value = self._variable(test.feature)
        is_missing = f"missing({value})"
        if only_if_missing:
            return _negated_unless(holds, is_missing)
        if isinstance(test, Threshold):
            # A value that stays missing fails every comparison.
            comparison = _comparison(value, holds, test.value)
            admits_missing = test.missing == holds and test.feature not in self._filled
            return f"( {comparison} ; {is_missing} )" if admits_missing else comparison
        membership = self._membership(value, test, holds)
        if not test.missing:
            return membership
        return f"( {membership} ; {is_missing} )" if holds else f"( {membership}, \\+ {is_missing} )"

    def _membership(self, value: str, test: InSet, holds: bool) -> str:
        categories = constants([self._schema[test.feature].categories[code] for code in test.codes])
        if len(categories) > 1:
            return _negated_unless(holds, f"memberchk({value}, {listed(categories)})")
        operator = "==" if holds else "\\=="
        return f"{value} {operator} {categories[0]}"

    def _variable(self, feature: int) -> str:
        return self._mentioned.setdefault(feature, self._variables[feature])


def _comparison(value: str, holds: bool, threshold: float) -> str:
    return f"{value} {'>' if holds else '=<'} {number(threshold)}"


def _negated_unless(holds: bool, goal: str) -> str:
    return goal if holds else f"\\+ {goal}"
