"""A list, tree or graph as nested IF and ELSE lines, in which each test stands once."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.exports.outline import ROOT, Clause, Outline
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.graph import Branch, Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.support import Support

FALLING_THROUGH = "Read from the top until a line gives a class. If none in a block does, read on below the block."
FALLING_THROUGH_TO_NUMBER = FALLING_THROUGH.replace("a class", "a number")

# A way out of a test: the test's node and its outcome.
_Edge = tuple[int, bool]


class Answer(NamedTuple):
    """A class or formula that the rules give, and how it fares on the training rows.

    Attributes
    ----------
    leaf : Leaf
        The class or formula.
    text : str
        The same as it is printed. For points that add up to a number, it is the number's name.
    number : int or None
        The rule's number as in `RuleSet.explain`. It is None in a shared part of a graph, where several rules end.
    row_count, agreeing_count : float
        The training rows that get the answer here, and those of them on which the network agrees. Rows that have
        weights count by those.
    mean_gap : float
        The mean absolute gap between a number and the network's on those rows. It is NaN for a class.
    """

    leaf: Leaf
    text: str
    number: int | None
    row_count: float
    agreeing_count: float
    mean_gap: float = math.nan

    @classmethod
    def of_rule(cls, leaf: Leaf, text: str, position: int, support: Support) -> Answer:
        """Return the answer of the rule at a position, counted from 0."""
        positions = np.array([position])
        answer = cls.of_counts(leaf, text, position + 1, support.of(positions)[0])
        return answer._replace(mean_gap=support.mean_gaps(positions).item())

    @classmethod
    def of_counts(cls, leaf: Leaf, text: str, number: int | None, class_counts: Array) -> Answer:
        """Return the answer for rows that are counted by the network's class."""
        return cls(leaf, text, number, class_counts.sum().item(), class_counts[leaf.label].item())


class Line(NamedTuple):
    """One line of the rules. It gives an answer, jumps to another part, or else opens a block of deeper lines.

    Attributes
    ----------
    depth : int
        The number of blocks around the line.
    keyword : {"IF", "ELSE IF", "ELSE", "OTHERWISE", "ALWAYS"}
        After a block that may leave a row undecided, IF stands for ELSE IF, and OTHERWISE for ELSE.
    conditions : list of str
        What a row must meet.
    answer : Answer or None
        The answer, if the line gives one.
    jump : str
        Words such as "go to part 2", if the line jumps.
    """

    depth: int
    keyword: str
    conditions: list[str]
    answer: Answer | None = None
    jump: str = ""

    @property
    def opens_block(self) -> bool:
        """Whether deeper lines follow."""
        return self.answer is None and not self.jump


class RuleLines:
    """The lines of any rules but a score.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    writer : ConditionWriter
        Writes their conditions.
    limit : int
        The most lines that give an answer or jump.

    Attributes
    ----------
    parts : list of list of Line
        The lines. There is one part, unless the rules are a graph in which several tests lead to the same test.
    instruction : str
        A sentence on how to read the lines, where that is not obvious.
    omission : str
        A sentence on what the limit left out, if anything.
    """

    def __init__(self, rules: RuleModel, writer: ConditionWriter, limit: int) -> None:
        self._outline = Outline(rules.graph, keep_order=True)
        self._graph = self._outline.graph
        self._support = rules.support
        self._classes = rules.record.classes
        self._writer = writer
        self._leaves_up_to = np.cumsum([isinstance(node, Leaf) for node in self._graph.nodes])
        self._edge_counts = _edge_counts(rules) if rules.graph.shape == "dag" else {}
        self.parts: list[list[Line]] = []
        self.instruction = self._instruction()
        self.omission = ""
        self._add_parts(limit)

    def _instruction(self) -> str:
        if len(self._outline.sections) > 1:
            return f"Start in part 1. Each of the {self._graph.rule_count:,} ways through the parts is a rule."
        if any(block.falls_through for block in self._outline.blocks.values()):
            return FALLING_THROUGH_TO_NUMBER if self._graph.gives_number else FALLING_THROUGH
        return ""

    def _add_parts(self, limit: int) -> None:
        shown_count = 0
        for start in self._outline.sections:
            lines = self._chain_lines(start, depth=0, position=0 if start == ROOT else None)
            for line_number, line in enumerate(lines):
                if shown_count == limit:
                    self.omission = self._omission(limit)
                    return
                if line_number == 0:
                    self.parts.append([])
                self.parts[-1].append(line)
                if not line.opens_block:
                    shown_count += 1

    def _omission(self, limit: int) -> str:
        if len(self._outline.sections) > 1:
            return f"... cut short: the parts hold {len(self._graph.branches()):,} tests in all."
        return f"... cut short: these are the first {limit:,} of {self._graph.rule_count:,} rules."

    def _chain_lines(self, start: int, depth: int, position: int | None) -> Iterator[Line]:
        """Yield the lines of a chain and of the blocks in it.

        In a DAG, ``position`` is that of the first path from ``start``, or None in a part that several paths reach.
        """
        clauses, default, falls_through = self._outline.chain(start)
        keyword = "IF"
        default_keyword = "ALWAYS"
        failed = (start, False)
        for clause in clauses:
            holds = clause.literals[0].holds
            met = (clause.start, holds)
            failed = (clause.start, not holds)
            line = Line(depth, keyword, self._writer.texts(clause.literals))
            position_if_met = self._position_after(met, position)
            if self._outline.is_inline(clause.target):
                yield line
                yield from self._chain_lines(clause.target, depth + 1, position_if_met)
            else:
                yield self._ended(line, clause.target, met, position_if_met)
            position = self._position_after(failed, position)

            is_decided = not self._may_fall_through(clause)
            keyword = "ELSE IF" if is_decided else "IF"
            default_keyword = "ELSE" if is_decided else "OTHERWISE"
        if not falls_through:
            yield self._ended(Line(depth, default_keyword, []), default, failed, position)

    def _may_fall_through(self, clause: Clause) -> bool:
        block = self._outline.blocks.get(clause.target)
        return block is not None and block.falls_through

    def _position_after(self, edge: _Edge, position: int | None) -> int | None:
        """Follow an edge of a DAG, whose paths through a test's true side come before those through its false side."""
        index, outcome = edge
        node = self._graph.nodes[index]
        if position is None or outcome or self._graph.shape != "dag":
            return position
        assert isinstance(node, Branch)
        return position + self._graph.path_counts[node.if_true]

    def _ended(self, line: Line, target: int, edge: _Edge, position: int | None) -> Line:
        """Return a line with the answer or the jump that it ends in."""
        node = self._graph.nodes[target]
        if isinstance(node, Leaf):
            return line._replace(answer=self._answer(node, target, edge, position))
        jump = f"go to part {self._outline.sections[target]}"
        if position is not None:
            jump += f" (rules {position + 1} to {position + self._graph.path_counts[target]})"
        return line._replace(jump=jump)

    def _answer(self, leaf: Leaf, index: int, edge: _Edge, position: int | None) -> Answer:
        text = self._writer.answer_text(leaf, self._classes)
        if self._graph.shape != "dag" or index == ROOT:
            return Answer.of_rule(leaf, text, int(self._leaves_up_to[index]) - 1, self._support)
        dag_number = None if position is None else position + 1
        if edge not in self._edge_counts:
            return Answer(leaf, text, dag_number, row_count=0, agreeing_count=0)
        return Answer.of_counts(leaf, text, dag_number, self._edge_counts[edge])


def _edge_counts(rules: RuleModel) -> dict[_Edge, Array]:
    """Count by the network's class the training rows that take each edge of a DAG, from the rows of its paths."""
    graph = rules.graph
    support = rules.support
    # For each node: the paths that reach it, as their rows in the support and their positions from there on.
    arrivals: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
    arrivals[ROOT].append((np.arange(len(support.positions)), support.positions.astype(graph.position_type)))
    counts = {}
    for index, node in graph.branches():
        if index not in arrivals:
            continue
        paths, positions = map(np.concatenate, zip(*arrivals.pop(index), strict=True))
        true_side_count = graph.path_counts[node.if_true]
        goes_true = positions < true_side_count
        for outcome, taken, passed_over in (True, goes_true, 0), (False, ~goes_true, true_side_count):
            if taken.any():
                counts[index, outcome] = support.counts[paths[taken]].sum(axis=0)
                arrivals[node.child(outcome)].append((paths[taken], positions[taken] - passed_over))
    return counts
