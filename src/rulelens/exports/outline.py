"""A graph as chains of "if this, then that; otherwise read on", which code and drawings are laid out from."""

from collections import Counter
from typing import NamedTuple

from rulelens.errors import InputError
from rulelens.rules.conditions import Literal, mentions
from rulelens.rules.graph import Branch, Graph

MAX_TERMS = 2_000_000
WORDS_NOTE = "Reads word columns, not raw text. Make them with rules.feature_values(X) or rulelens export --rows FILE."


class Case(NamedTuple):
    """The tests that start at node ``start``. A row that meets them all goes to node ``target``."""

    start: int
    literals: tuple[Literal, ...]
    target: int


class Outline:
    """A chain runs on along the larger side of each test, so chains nest at most log2(leaves) deep.

    Attributes
    ----------
    sections : the root, and the tests that several others lead to. Each is written once and referred to.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        branches = {index: node for index, node in enumerate(graph.nodes) if isinstance(node, Branch)}
        parents = Counter(child for node in branches.values() for child in (node.if_true, node.if_false))
        shared = [index for index in branches if parents[index] > 1 and graph.shape == "dag"]
        self.sections = {index: number for number, index in enumerate([0, *shared], 1)}
        self._nesting: dict[int, int] = {}  # Holds only the tests that are written in place.
        self.depth = 1
        for index, node in reversed(branches.items() if graph.shape != "list" else ()):
            inner, outer = sorted(self._nesting.get(child, 0) for child in (node.if_true, node.if_false))
            self.depth = max(self.depth, nesting := max(inner + 1, outer))
            if index not in self.sections:
                self._nesting[index] = nesting

    def is_inline(self, index: int) -> bool:
        """Say whether a case's target is a chain nested in it, and not a leaf or a section."""
        return index in self._nesting

    def chain(self, index: int) -> tuple[list[Case], int]:
        """Return the cases that start at a node, and the leaf or section for rows that meet none."""
        cases = []
        if self.graph.shape == "list":
            for literals, _ in self.graph.rules():
                cases.append(Case(index, literals, index + len(literals)))
                index += len(literals) + 1
            return cases[:-1], cases[-1].target
        while isinstance(node := self.graph.nodes[index], Branch) and (not cases or self.is_inline(index)):
            holds = self._nesting.get(node.if_true, 0) <= self._nesting.get(node.if_false, 0)
            target, onward = (node.if_true, node.if_false) if holds else (node.if_false, node.if_true)
            cases.append(Case(index, (Literal(node.condition, holds),), target))
            index = onward
        return cases, index


def refuse_huge(graph: Graph, language: str) -> None:
    """Refuse a graph whose code no parser would take in reasonable time."""
    terms = sum(len(mentions(node.condition)) for node in graph.nodes if isinstance(node, Branch))
    if terms > MAX_TERMS:
        raise InputError(
            f"the tests hold {terms:,} terms, and the {language} export takes at most {MAX_TERMS:,}; "
            "extract with max_rules= or max_terms="
        )
