"""The boxes that a drawing of the rules shows, whether it is written as DOT or as SVG."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rulelens._core.decimals import number_text
from rulelens._core.matrix import Array
from rulelens.exports.abridging import Abridger
from rulelens.exports.limits import check_limit
from rulelens.exports.notes import bounds_notes, target_notes
from rulelens.exports.outline import ROOT, Clause, Outline
from rulelens.exports.printout.scorecard import ClassCard, scorecard
from rulelens.exports.printout.spans import Span, plain_text, wrapped
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel

# What fits in a box: characters in a line, lines, and terms in one condition.
_MAX_LINE_LENGTH = 56
_MAX_LINES = 40
_MAX_TERMS = 12
_MAX_CAPTION_LENGTH = 80

# Pale enough for dark text to be read on them. Red, amber and green are left out, since they would read as a verdict.
_CLASS_COLOURS = ("#c7dff5", "#e2d0f2", "#dcdfe3", "#bfeaf2", "#c5c9f0", "#eed9ee", "#b9cbd9")


class PictureBox(NamedTuple):
    """A test, an answer, or a remark such as "… 12 more rules".

    Attributes
    ----------
    lines : list of str
        The text.
    yes, no : int or None
        For a test, the nodes that follow if it holds and if it fails.
    class_index : int or None
        For a leaf, its class.
    falls_through : bool
        Whether the test is the last of its block, so that ``no`` leads to what follows an enclosing test.
    """

    lines: list[str]
    yes: int | None = None
    no: int | None = None
    class_index: int | None = None
    falls_through: bool = False

    @property
    def is_test(self) -> bool:
        """Whether arrows leave the box."""
        return self.yes is not None


def class_colour(class_index: int) -> str:
    """Return a pale colour for a class, as ``#rrggbb``."""
    return _CLASS_COLOURS[class_index % len(_CLASS_COLOURS)]


class Picture:
    """The boxes of a flow chart. A list has one for the tests of each line, and a tree or DAG one for each test.

    Parameters
    ----------
    rules : RuleModel
        The rules to draw.
    limit : int or None
        The most boxes with tests. Wherever the drawing stops early, a box says how many rules are left out.

    Attributes
    ----------
    outline : Outline
        The chains that the boxes follow.
    boxes : dict
        The boxes, by the node at which each starts.
    is_partial : bool
        Whether the limit left any test out.
    caption : list of str
        The lines that name any number that the rules give, and its bounds.
    """

    def __init__(self, rules: RuleModel, limit: int | None) -> None:
        check_limit(limit)
        self._rules = rules
        self.caption = _caption(rules, instructions=[])
        self.outline = Outline(rules.graph)
        self._graph = self.outline.graph
        self._abridger = Abridger(rules.schema, _MAX_TERMS)
        self._is_leaf = np.array([isinstance(node, Leaf) for node in self._graph.nodes])
        # A tree or list has a leaf for each rule, so the leaves before a node give the position of its first rule.
        self._first_rule = np.cumsum(self._is_leaf) - self._is_leaf
        self._coverage_before = self._cumulative_coverage()

        self._block_ends = self._ends_of_blocks()
        tests = self._tests_by_priority()
        self.is_partial = limit is not None and len(tests) > limit
        self._shown_tests = set(tests[:limit])
        self.boxes: dict[int, PictureBox] = {}
        self._add_boxes()

    def _cumulative_coverage(self) -> Array:
        """Return, for each position in a tree or list, the share of training rows that earlier rules decide."""
        support = self._rules.support
        row_counts = np.zeros(self._is_leaf.sum() + 1)
        if self._graph.shape != "dag":
            row_counts[support.positions + 1] = support.counts.sum(axis=1)
        return support.share_of_rows(np.cumsum(row_counts))

    def _ends_of_blocks(self) -> dict[int, int]:
        """Return, by the start of each clause of a list or nested list, the first node after its chain."""
        ends = {}
        for clauses, default, falls_through in self.outline.blocks.values():
            for clause in clauses:
                ends[clause.start] = default if falls_through else default + 1
        return ends

    def _tests_by_priority(self) -> list[int]:
        """Return the nodes at which a box with tests can start, in the order in which they deserve to be drawn."""
        if self.outline.blocks:
            return sorted(self._block_ends)
        tests = np.flatnonzero(~self._is_leaf)
        if self._graph.shape == "dag":
            return tests.tolist()
        first_rules = self._first_rule[tests]
        rule_counts = np.array(self._graph.path_counts)[tests]
        coverage = self._coverage_before[first_rules + rule_counts] - self._coverage_before[first_rules]
        # A parent covers at least the rows of its child and the sort is stable, so no test comes before its parent.
        return tests[np.argsort(-coverage, kind="stable")].tolist()

    def _add_boxes(self) -> None:
        pending = [ROOT]
        while pending:
            index = pending.pop()
            if index in self.boxes:
                continue
            node = self._graph.nodes[index]
            if isinstance(node, Leaf):
                self.boxes[index] = self._leaf_box(index, node)
            elif index in self._shown_tests:
                pending += self._add_chain(index)
            else:
                self.boxes[index] = self._omission_box(index)

    def _add_chain(self, start: int) -> list[int]:
        """Add a box for each shown clause of a chain, and return the other nodes that their arrows lead to."""
        clauses, default, falls_through = self.outline.chain(start)
        next_nodes = [clause.start for clause in clauses[1:]] + [default]
        reached = []
        for clause, next_node in zip(clauses, next_nodes, strict=True):
            self.boxes[clause.start] = PictureBox(
                self._clause_lines(clause),
                clause.target,
                next_node,
                falls_through=falls_through and next_node == default,
            )
            reached.append(clause.target)
            if next_node == default or next_node not in self._shown_tests:
                reached.append(next_node)
                break
        return reached

    def _clause_lines(self, clause: Clause) -> list[str]:
        # Each literal takes at least one line, so one more than fits is enough to make the box say "and more".
        literals = clause.literals[: _MAX_LINES + 1]
        first, *others = self._abridger.texts(literals)
        return _wrapped([first, *(f"AND {text}" for text in others)])

    def _leaf_box(self, index: int, leaf: Leaf) -> PictureBox:
        lines = _wrapped([self._abridger.answer_text(leaf, self._rules.record.classes)])
        # A leaf of a DAG ends many rules, so it has no number.
        if self._graph.shape != "dag":
            position = self._first_rule[index]
            caption = f"rule {position + 1}"
            if self._rules.support.is_known:
                coverage = self._coverage_before[position + 1] - self._coverage_before[position]
                caption += f", {coverage:.1%} of rows"
            lines.append(caption)
        return PictureBox(lines, class_index=leaf.label)

    def _omission_box(self, index: int) -> PictureBox:
        if self.outline.blocks:
            count = self._is_leaf[index : self._block_ends[index]].sum()
        else:
            count = self._graph.path_counts[index]
        noun = "paths" if self._graph.shape == "dag" else "rules"
        return PictureBox([f"… {count:,} more {noun}"])


class ScorePicture:
    """A score as cards, which no arrows join.

    Parameters
    ----------
    rules : RuleModel
        Rules that are a score.
    limit : int or None
        The most lines of points on a card, and the most words in each of its lists.

    Attributes
    ----------
    caption : list of str
        The lines that say how to use the cards.
    cards : list of PictureBox
        A card for each class. If there is only one total to add up, its points come first, on a card of their own.
        A number has only that card.
    """

    def __init__(self, rules: RuleModel, limit: int | None) -> None:
        check_limit(limit)
        self._rules = rules
        self._limit = limit
        content = scorecard(rules, Abridger(rules.schema, _MAX_TERMS))
        self.caption = _caption(rules, content.instructions)
        if content.gives_number:
            (card,) = content.cards
            self.cards = [PictureBox([_start_text(card), *self._points_lines(card)])]
        elif content.has_one_total:
            below, above = content.cards
            start = [_start_text(above)] if above.base else []
            self.cards = [
                PictureBox([*start, *self._points_lines(above)] or ["No points"]),
                self._class_card(above, f"Above {number_text(float(below.base))}: ", []),
                self._class_card(below, "Otherwise: ", []),
            ]
        else:
            self.cards = [
                self._class_card(card, "", [_start_text(card), *self._word_lines(card), *self._points_lines(card)])
                for card in content.cards
            ]

    def _class_card(self, card: ClassCard, premise: str, points: list[str]) -> PictureBox:
        answer = card.answer
        caption = f"rule {answer.number}"
        if self._rules.support.is_known:
            caption += f", {self._rules.support.share_of_rows(answer.row_count):.1%} of rows"
        return PictureBox([*_wrapped([premise + answer.text]), caption, *points], class_index=answer.leaf.label)

    def _word_lines(self, card: ClassCard) -> list[str]:
        lines: list[str] = []
        for heading, entries in card.word_lists:
            texts = [entry.text for entry in entries[: self._limit]]
            if len(texts) < len(entries):
                texts.append(f"… {len(entries) - len(texts):,} more words")
            pieces = [[Span(f"{text},")] for text in texts[:-1]] + [[Span(texts[-1])]]
            rows = wrapped([[Span(heading)], *pieces] if heading else pieces, _MAX_LINE_LENGTH, hanging_indent=0)
            lines += map(plain_text, rows)
        return lines

    def _points_lines(self, card: ClassCard) -> list[str]:
        shown = card.lines[: self._limit]
        points_width = max((len(line.points) for line in shown), default=0)
        lines = []
        for line in shown:
            lead = line.points.rjust(points_width) + ("    and " if line.is_inner else "  ")
            text = lead + " AND ".join(line.conditions)
            hanging_indent = " " * (len(lead) + 2)
            lines += textwrap.wrap(text, _MAX_LINE_LENGTH, subsequent_indent=hanging_indent, break_on_hyphens=False)
        if len(shown) < len(card.lines):
            lines.append(f"… {len(card.lines) - len(shown):,} more lines")
        return lines


def picture_of(rules: RuleModel, limit: int | None) -> Picture | ScorePicture:
    """Return what a drawing of any rules shows."""
    return Picture(rules, limit) if rules.graph.score is None else ScorePicture(rules, limit)


def _caption(rules: RuleModel, instructions: list[str]) -> list[str]:
    bounds = [row for note in bounds_notes(rules) for row in textwrap.wrap(note, _MAX_CAPTION_LENGTH)]
    return [*target_notes(rules), *instructions, *bounds]


def _start_text(card: ClassCard) -> str:
    return f"Start at {number_text(float(card.base))}"


def _wrapped(texts: Iterable[str]) -> list[str]:
    """Break texts into lines that fit in a box, and drop the lines for which it has no room."""
    lines = []
    for text in texts:
        lines += textwrap.wrap(text, _MAX_LINE_LENGTH, subsequent_indent="  ", break_on_hyphens=False)
    if len(lines) > _MAX_LINES:
        return [*lines[:_MAX_LINES], "… and more"]
    return lines
