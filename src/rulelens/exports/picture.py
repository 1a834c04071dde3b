"""The boxes that a drawing of the rules shows, whether it is written as DOT or as SVG."""

import colorsys
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.exports.abridging import Abridger
from rulelens.exports.limits import check_limit
from rulelens.exports.outline import ROOT, Clause, Outline
from rulelens.exports.wording import value_text
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel

# What fits in a box: characters in a line, lines, and terms in one condition.
_MAX_LINE_LENGTH = 56
_MAX_LINES = 40
_MAX_TERMS = 12

# The first class is blue. The step is close to the irrational √2 - 1, so later classes get hues not yet taken.
_FIRST_HUE = 0.58
_HUE_STEP = 0.4142
# Pale enough for dark text to be read on it.
_LIGHTNESS = 0.87
_SATURATION = 0.7


class PictureBox(NamedTuple):
    """A test, a class, or a remark such as "… 12 more rules".

    Attributes
    ----------
    lines : list of str
        The text.
    yes, no : int or None
        For a test, the nodes that follow if it holds and if it fails.
    class_index : int or None
        For a leaf, its class.
    """

    lines: list[str]
    yes: int | None = None
    no: int | None = None
    class_index: int | None = None

    @property
    def is_test(self) -> bool:
        """Whether arrows leave the box."""
        return self.yes is not None


def class_colour(class_index: int) -> str:
    """Return a pale colour for a class, as ``#rrggbb``."""
    hue = (_FIRST_HUE + class_index * _HUE_STEP) % 1
    channels = colorsys.hls_to_rgb(hue, _LIGHTNESS, _SATURATION)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


class Picture:
    """The boxes of a drawing. A list has one for the conditions of each rule, and a tree or DAG one for each test.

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
    """

    def __init__(self, rules: RuleModel, limit: int | None) -> None:
        check_limit(limit)
        self._rules = rules
        self._graph = rules.graph
        self._abridger = Abridger(rules.schema, _MAX_TERMS)
        self._is_leaf = np.array([isinstance(node, Leaf) for node in rules.graph.nodes])
        # A tree or list has a leaf for each rule, so the leaves before a node give the position of its first rule.
        self._first_rule = np.cumsum(self._is_leaf) - self._is_leaf
        self._coverage_before = self._cumulative_coverage()

        self.outline = Outline(rules.graph)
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

    def _tests_by_priority(self) -> list[int]:
        """Return the nodes at which a box with tests can start, in the order in which they deserve to be drawn."""
        if self._graph.shape == "list":
            return [clause.start for clause in self.outline.chain(ROOT).clauses]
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
        clauses, default = self.outline.chain(start)
        next_nodes = [clause.start for clause in clauses[1:]] + [default]
        reached = []
        for clause, next_node in zip(clauses, next_nodes, strict=True):
            self.boxes[clause.start] = PictureBox(self._clause_lines(clause), yes=clause.target, no=next_node)
            reached.append(clause.target)
            if next_node == default or next_node not in self._shown_tests:
                reached.append(next_node)
                break
        return reached

    def _clause_lines(self, clause: Clause) -> list[str]:
        # Each literal takes at least one line, so one more than fits is enough to make the box say "and more".
        literals = clause.literals[: _MAX_LINES + 1]
        first, *others = map(self._abridger.text, literals)
        return _wrapped([first, *(f"AND {text}" for text in others)])

    def _leaf_box(self, index: int, leaf: Leaf) -> PictureBox:
        label = self._rules.classes_.item(leaf.label)
        lines = _wrapped([value_text(label)])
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
        if self._graph.shape == "list":
            count = self._graph.rule_count - self._first_rule[index]
        else:
            count = self._graph.path_counts[index]
        noun = "paths" if self._graph.shape == "dag" else "rules"
        return PictureBox([f"… {count:,} more {noun}"])


def _wrapped(texts: Iterable[str]) -> list[str]:
    """Break texts into lines that fit in a box, and drop the lines for which it has no room."""
    lines = []
    for text in texts:
        lines += textwrap.wrap(text, _MAX_LINE_LENGTH, subsequent_indent="  ", break_on_hyphens=False)
    if len(lines) > _MAX_LINES:
        return [*lines[:_MAX_LINES], "… and more"]
    return lines
