"""What a method of your own returns, as a graph without clutter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rulelens.errors import InputError
from rulelens.extractors.own.building import Column, Condition, Else, If, as_condition, as_sum, mention, named
from rulelens.networks.problem import Problem
from rulelens.parsing.grammar import syntax
from rulelens.parsing.meaning.features import Features
from rulelens.parsing.meaning.literals import LiteralMaker, Literals
from rulelens.parsing.meaning.names import Names
from rulelens.parsing.meaning.reach import narrowed
from rulelens.parsing.meaning.scores import score_of
from rulelens.rules.conditions import WeightedSum
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, Leaf, Step
from rulelens.rules.region import Region
from rulelens.rules.simplify import simplify


class _Line(NamedTuple):
    """A rule whose names have been looked up. It ends in a leaf, or in a block of further lines."""

    literals: Literals
    then: Leaf | list[_Line]


class Translator:
    """Looks up the names in a method's rules, for one problem."""

    def __init__(self, problem: Problem) -> None:
        # Without its vocabularies, the schema has each word as a column, as the method's table does.
        self._maker = LiteralMaker(Features(replace(problem.schema, vocabularies=())), marks_missing=False)
        self._classes = Names(problem.classes.tolist(), "class of the model")
        self._target = problem.classes[0]
        self._bounds = Bounds.around(problem.numbers) if problem.gives_number else None

    def literals(self, test: Condition) -> Literals:
        """Return the literals that a row must all meet for a test to hold."""
        return self._maker.literals(as_condition(test).test)

    def graph(self, rules: Any) -> Graph:
        """Return the graph of anything that `Method.find_rules` may return."""
        if rules is None:
            raise InputError("find_rules returned None; it must return rules, such as [If(test, 'yes'), Else('no')]")
        if self._bounds is None and isinstance(rules, Mapping):
            return self._score(rules)
        if self._bounds is not None and not _is_list(rules):
            return self._score({self._target: rules}).with_bounds(self._bounds)

        lines = self._lines([Else(rules)], Region())
        if not _decides_all(lines):
            raise InputError("the method's rules leave some rows undecided; end their list with Else(...)")
        graph = Graph.from_steps(list(_steps(lines, depth=0))).with_bounds(self._bounds)
        is_tree = graph.shape == "nested" and _is_tree(lines)
        return simplify(replace(graph, shape="tree") if is_tree else graph)

    def _lines(self, rules: Sequence[Any], remaining: Region) -> list[_Line]:
        """Return the lines of a block that rows from a region enter, without the tests that this decides."""
        lines: list[_Line] = []
        for position, rule in enumerate(rules, 1):
            if not isinstance(rule, If | Else):
                raise InputError(f"a list of rules must hold If(...) and Else(...), but one item is {rule!r}")
            if isinstance(rule, Else) and position < len(rules):
                raise InputError(f"Else(...) must be the last of its list, but is rule {position} of {len(rules)}")
            literals = Region(self.literals(rule.test)).literals if isinstance(rule, If) else ()
            inside = narrowed(remaining, literals)
            # A rule that no row can reach is looked up too, so that a wrong name in it is noticed.
            block = self._block(rule.then, inside or Region())
            if inside is None or not block or _decides_all(lines):
                continue
            needed = tuple(literal for literal in literals if remaining.decides(literal.condition) is None)
            lines += _under(needed, block)
            if len(needed) == 1 and _decides_all(block):
                remaining &= needed[0].negated()

        # A last rule that gives the answer of Else changes nothing.
        while len(lines) > 1 and _decides_all(lines) and lines[-2].then == lines[-1].then:
            del lines[-2]
        return lines

    def _block(self, then: Any, region: Region) -> list[_Line]:
        return self._lines(then, region) if _is_list(then) else [_Line((), self._leaf(then))]

    def _leaf(self, answer: Any) -> Leaf:
        if self._bounds is None:
            return Leaf(self._classes.position(named(answer)))
        total = as_sum(answer)
        if not total.written_terms():
            return Leaf(0, formula=Formula(total.constant))
        # The parser reads a sum as one side of a test, and moves all constants to the other.
        ((test, _),) = self.literals(total > 0)
        assert isinstance(test, WeightedSum)
        return Leaf(0, formula=Formula(0.0 - test.value, test.sum))

    def _score(self, totals: Mapping[Any, Any]) -> Graph:
        if not totals:
            raise InputError("the method's score is empty; give a sum for each class, as in {'no': 2, 'yes': points}")
        written = []
        for label, value in totals.items():
            total = as_sum(value)
            lines = [_points(weight, item) for weight, item in total.terms if weight != 0]
            written.append(syntax.Total(named(label), total.constant, lines))
        return Graph.from_score(score_of(written, self._maker, self._classes))


def _is_list(rules: Any) -> bool:
    return isinstance(rules, list | tuple)


def _points(weight: float, item: Column | Condition) -> syntax.WrittenPoints:
    written = item.test if isinstance(item, Condition) else syntax.Slope(named(item.name), side=None)
    return syntax.WrittenPoints(mention(repr(item)), weight, written, inner=[])


def _under(literals: Literals, block: list[_Line]) -> list[_Line]:
    """Return the lines that apply a block to the rows that meet some literals."""
    if not literals:
        return block
    if len(block) == 1:
        return [_Line(Region(literals + block[0].literals).literals, block[0].then)]
    return [_Line(literals, block)]


def _decides_all(lines: Sequence[_Line]) -> bool:
    return bool(lines) and not lines[-1].literals


def _is_tree(lines: Sequence[_Line]) -> bool:
    """Say whether each line makes one test, and each block decides all its rows."""
    has_single_tests = all(len(line.literals) == 1 for line in lines[:-1])
    blocks = [line.then for line in lines if isinstance(line.then, list)]
    return has_single_tests and _decides_all(lines) and all(map(_is_tree, blocks))


def _steps(lines: Sequence[_Line], depth: int) -> Iterator[Step]:
    for literals, then in lines:
        yield from (Step(level, literal) for level, literal in enumerate(literals, depth))
        inner_depth = depth + len(literals)
        if isinstance(then, list):
            yield from _steps(then, inner_depth)
        else:
            yield Step(inner_depth, then)
