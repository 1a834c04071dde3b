"""Classes that say how the decision changes, for rules that were found by asking only whether it does.

A class for each pair of decisions would make the search spend its length on the old model's own boundaries.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.comparison.pair import Pair
from rulelens.comparison.question import CHANGED, UNCHANGED
from rulelens.evaluation.reliance import with_effects
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.record import RuleRecord
from rulelens.rules.score import Score
from rulelens.ruleset import RuleSet

# A rule is named after a decision if this share of its changed rows have it.
_DOMINANT_SHARE = 0.95
_OTHER_CHANGE = "other change"


class Change(NamedTuple):
    """A kind of change: from the class ``before`` to the class ``after``, of which None stands for any other.

    If it goes ``both_ways``, it includes the change back. If it is only ``mostly`` so, it includes any other change.
    """

    before: int | None = None
    after: int | None = None
    both_ways: bool = False
    mostly: bool = False

    def describes(self, pair: Pair) -> Array:
        """Return a mask of the rows that change in this way."""
        is_described = pair.is_changed
        if self.mostly:
            return is_described
        if self.before is not None:
            is_described &= pair.before == self.before
        if self.after is not None:
            is_described &= pair.after == self.after
        if self.both_ways:
            is_described |= Change(self.after, self.before).describes(pair)
        return is_described

    def name(self, classes: list[Any]) -> str:
        """Return the label of this change, such as ``accept -> refuse`` or, for a number, ``higher``."""
        if self.before is None:
            return CHANGED if self.after is None else f"changed to {classes[self.after]}"
        if self.after is None:
            return f"changed from {classes[self.before]}"
        arrow = "<->" if self.both_ways else "->"
        old, new = classes[self.before], classes[self.after]
        name = new if old is None else f"{old} {arrow} {new}"
        return f"mostly {name}" if self.mostly else name


def with_named_changes(found: RuleRecord, pair: Pair, rows: Matrix) -> RuleSet:
    """Return rules of the classes ``unchanged`` and ``changed`` with each change named, and counted on these rows."""
    leaf_of_row = Evaluator(found.graph, found.schema).leaves(rows)
    change_of_leaf = {}
    for index, node in enumerate(found.graph.nodes):
        if isinstance(node, Leaf) and found.classes[node.label] == CHANGED:
            change_of_leaf[index] = _common_change(pair, pair.is_changed & (leaf_of_row == index))
    changes = list(dict.fromkeys(change_of_leaf.values()))
    class_of_leaf = {index: 1 + changes.index(change) for index, change in change_of_leaf.items()}
    names = [UNCHANGED, *(change.name(pair.classes) for change in changes)]

    # A changed row has the class of its own rule if that describes it, and otherwise the first that does.
    labels = np.where(pair.is_changed, len(names), 0)
    for label, change in reversed(list(enumerate(changes, start=1))):
        labels[change.describes(pair)] = label
    for index, change in change_of_leaf.items():
        labels[change.describes(pair) & (leaf_of_row == index)] = class_of_leaf[index]
    if (labels == len(names)).any():
        names.append(_OTHER_CHANGE if changes else CHANGED)

    graph = _relabelled(found.graph, class_of_leaf)
    named = RuleSet.with_support(
        graph, found.schema, np.array(names), rows, labels, found.method, weights=pair.weights, excluded=found.excluded
    )
    return with_effects(named, rows, pair.weights)


def _common_change(pair: Pair, is_counted: Array) -> Change:
    """Return the most exact kind of change that describes nearly all of some changed rows."""
    weights = is_counted * (1.0 if pair.weights is None else pair.weights)
    if not weights.any():
        return Change()
    class_count = len(pair.classes)
    commonest = np.bincount(pair.before * class_count + pair.after, weights).argmax()
    before, after = divmod(int(commonest), class_count)
    candidates = [
        Change(before, after),
        Change(min(before, after), max(before, after), both_ways=True),
        Change(after=int(np.bincount(pair.after, weights).argmax())),
        Change(before=int(np.bincount(pair.before, weights).argmax())),
    ]
    # A number has no class to come from, so only its direction can name a change.
    for change in candidates if pair.moves is None else candidates[:1]:
        if np.average(change.describes(pair), weights=weights) >= _DOMINANT_SHARE:
            return change
    has_majority = np.average(candidates[0].describes(pair), weights=weights) > 0.5
    return Change(before, after, mostly=True) if has_majority else Change()


def _relabelled(graph: Graph, class_of_leaf: dict[int, int]) -> Graph:
    """Return the graph with new classes for the leaves at some node indices."""
    if graph.score is not None:
        totals = [replace(total, label=class_of_leaf.get(index, 0)) for index, total in enumerate(graph.score.totals)]
        return Graph.from_score(Score(tuple(totals)))
    nodes = list(graph.nodes)
    for index, label in class_of_leaf.items():
        nodes[index] = Leaf(label)
    return replace(graph, nodes=tuple(nodes))
