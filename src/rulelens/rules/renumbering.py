"""The same rules over another schema, in which their features have other positions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from rulelens.rules.conditions import Atom, Condition, Literal, MofN, Sum, WeightedSum
from rulelens.rules.graph import Graph
from rulelens.rules.score import Score, ScoreLine


def renumbered(graph: Graph, positions: Sequence[int]) -> Graph:
    """Return the graph that reads the feature ``positions[f]`` wherever this one reads ``f``.

    Examples
    --------
    >>> from rulelens.rules.conditions import Threshold
    >>> from rulelens.rules.graph import Leaf, Rule
    >>> graph = Graph.from_list([Rule((Literal(Threshold(1, 40.0)),), Leaf(1)), Rule((), Leaf(0))])
    >>> renumbered(graph, [0, 5]).features
    [5]
    """

    def new_input(item: Atom | int) -> Atom | int:
        return replace(item, feature=positions[item.feature]) if isinstance(item, Atom) else positions[item]

    # A hyperplane is long, and many tests may share it.
    @cache
    def new_sum(total: Sum) -> Sum:
        return Sum(tuple(map(new_input, total.inputs)), total.weights)

    def new_condition(condition: Condition) -> Condition:
        if isinstance(condition, WeightedSum):
            return WeightedSum(new_sum(condition.sum), condition.value)
        if isinstance(condition, MofN):
            return MofN(condition.m, tuple(map(new_literal, condition.literals)))
        return replace(condition, feature=positions[condition.feature])

    def new_literal(literal: Literal) -> Literal:
        return Literal(new_condition(literal.condition), literal.holds)

    def new_line(line: ScoreLine) -> ScoreLine:
        item = new_literal(line.item) if isinstance(line.item, Literal) else positions[line.item]
        return ScoreLine(item, line.points, tuple(map(new_line, line.inner)))

    if graph.score is None:
        renumbered_tests = graph.with_conditions(new_condition)
        return renumbered_tests.with_formulas(lambda formula: replace(formula, sum=new_sum(formula.sum)))
    totals = [replace(total, lines=tuple(map(new_line, total.lines))) for total in graph.score.totals]
    return replace(graph, score=Score(tuple(totals)))
