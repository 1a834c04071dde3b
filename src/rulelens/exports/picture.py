"""What a drawing of the graph shows, whether as DOT or as SVG."""

from __future__ import annotations

import colorsys
import textwrap
from typing import NamedTuple

import numpy as np

from rulelens.exports.abridging import Abridger
from rulelens.exports.outline import Outline
from rulelens.exports.table import check_limit
from rulelens.exports.wording import value_text
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel

_WIDTH = 56
_LINES = 40
_TERMS = 12


class Box(NamedTuple):
    """Some lines of text. A test has the nodes for its outcomes, and a leaf the index of its class."""

    lines: list[str]
    yes: int | None = None
    no: int | None = None
    label: int | None = None


def colour(label: int) -> str:
    """Return a pale colour for a class; the step between hues never repeats one."""
    shades = colorsys.hls_to_rgb((0.58 + label * 0.4142) % 1, 0.87, 0.7)
    return "#" + bytes(round(255 * shade) for shade in shades).hex()


class Picture:
    """The boxes of a graph, by node. Past ``limit`` tests, a box stands for the rules that are left out."""

    def __init__(self, rules: RuleModel, limit: int | None) -> None:
        check_limit(limit)
        self.outline, self.boxes = Outline(rules.graph), dict[int, Box]()
        self._rules, graph = rules, rules.graph
        is_leaf = np.array([isinstance(node, Leaf) for node in graph.nodes])
        self._first = np.cumsum(is_leaf) - is_leaf  # In a tree or list, the position of the first rule at a node.
        rows = np.zeros(is_leaf.sum() + 1)
        if graph.shape != "dag":
            rows[rules.support.positions + 1] = rules.support.counts.sum(axis=1)
        self._share_before = rules.support.share_of_rows(np.cumsum(rows))
        if graph.shape == "list":
            tests = np.array([case.start for case in self.outline.chain(0)[0]], int)
        else:
            tests = np.flatnonzero(~is_leaf)
        if graph.shape == "tree":  # The busiest tests. A parent sorts before its children.
            ends = self._first[tests] + np.array(graph.path_counts)[tests]
            tests = tests[np.argsort(self._share_before[self._first[tests]] - self._share_before[ends], kind="stable")]
        self.is_cut = limit is not None and len(tests) > limit
        self._fill(set(tests[:limit].tolist()))

    def _fill(self, shown: set[int]) -> None:
        worded, pending = Abridger(self._rules.schema, _TERMS), [0]
        while pending:
            if (start := pending.pop()) in self.boxes:
                continue
            if start not in shown:
                self.boxes[start] = self._end(start)
                continue
            cases, last = self.outline.chain(start)
            for case, onward in zip(cases, [*(case.start for case in cases[1:]), last], strict=True):
                texts = [
                    ("AND " if place else "") + worded(item) for place, item in enumerate(case.literals[: _LINES + 1])
                ]
                self.boxes[case.start] = Box(_wrapped(texts), case.target, onward)
                pending.append(case.target)
                if onward == last or onward not in shown:
                    pending.append(onward)
                    break

    def _end(self, index: int) -> Box:
        graph, first = self._rules.graph, self._first[index]
        if not isinstance(node := graph.nodes[index], Leaf):
            count = graph.rule_count - first if graph.shape == "list" else graph.path_counts[index]
            return Box([f"… {count:,} more {'paths' if graph.shape == 'dag' else 'rules'}"])
        lines = _wrapped([value_text(self._rules.classes_[[node.label]].item())])
        if graph.shape != "dag":
            share = self._share_before[first + 1] - self._share_before[first]
            lines.append(
                f"rule {first + 1}, {share:.1%} of rows" if self._rules.support.is_known else f"rule {first + 1}"
            )
        return Box(lines, label=node.label)


def _wrapped(texts: list[str]) -> list[str]:
    lines = [
        line for text in texts for line in textwrap.wrap(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    ]
    return lines if len(lines) <= _LINES else [*lines[:_LINES], "… and more"]
