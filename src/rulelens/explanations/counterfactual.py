"""The smallest change to a row that alters the rules' answer."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.errors import InputError, quote_some
from rulelens.explanations.nearest import Neighbourhood
from rulelens.exports.wording import rule_text
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.region import Region
from rulelens.schema.user_rows import UserRows

TIME_LIMIT = 5.0


@dataclass(frozen=True)
class Counterfactual:
    """A change to one row, and what the rules and the network answer afterwards."""

    change: dict[str, tuple[Any, Any]]
    """The old and the new value of each changed feature."""
    label: Any
    number: int
    rule: str
    distance: float
    """Each number's change as a share of its training range, plus 1 for each changed category, gap or word."""
    is_smallest: bool
    """False if the time limit cut the search short."""
    row: Any = field(repr=False, compare=False)
    """The changed row, as a table of one row in the form that was given."""
    network_label: Any = None
    """The network's class for the changed row, if a model was given."""

    @property
    def confirmed(self) -> bool | None:
        """Whether the network gives the rules' new class too; None without a model."""
        return None if self.network_label is None else bool(self.network_label == self.label)


def find(
    rules: RuleModel,
    row: UserRows,
    to: Any,
    fixed: Collection[str],
    time_limit: float,
    ask: Callable[[Array, Matrix], tuple[Matrix, Array]] | None = None,
) -> Counterfactual | None:
    """Do as `RuleSet.counterfactual`. ``ask`` returns edits of the row with the network's probabilities on them."""
    schema, classes = rules.schema, rules.classes_.tolist()
    if len(row.index) != 1:
        raise InputError(f"a change is found for one row, and there are {len(row.index)}")
    if to is not None and to not in classes:
        raise InputError(f"{to!r} is not one of the classes {quote_some(classes)}")
    names = {fixed} if isinstance(fixed, str) else set(fixed)
    if unknown := names - {*schema.names, *(vocabulary.column for vocabulary in schema.vocabularies)}:
        raise InputError(f"there is no column {quote_some(sorted(unknown))} to keep fixed")
    wanted = set(range(len(classes))) - set(rules.decide(row.matrix).tolist()) if to is None else {classes.index(to)}
    start = dense(row.matrix)[0]
    kept = {index for index in rules.graph.features if names & {schema[index].name, schema[index].source}}
    around, deadline = Neighbourhood(schema, start, kept), Deadline(time_limit)
    changes = _search(rules.graph, around, wanted, deadline, dives=False)
    is_smallest = not deadline.passed
    if changes is None and not is_smallest:
        changes = _search(rules.graph, around, wanted, Deadline(time_limit), dives=True)
    if changes is None:
        return None

    changed: Array = start[None].copy()
    changed[0, list(changes)] = list(changes.values())
    position = int(rules.evaluator.positions(changed)[0])
    literals, leaf = rules.graph.rule(position)
    origin, edits = np.zeros(1, int), changed if isinstance(row.matrix, np.ndarray) else canonical(changed)
    return Counterfactual(
        row.differences(0, start, changed[0]),
        classes[leaf.label],
        position + 1,
        rule_text(literals, schema),
        sum(around.cost(*change) for change in changes.items()),
        is_smallest,
        row.edited(origin, edits, exact=True),
        None if ask is None else classes[ask(origin, edits)[1].argmax()],
    )


def _search(
    graph: Graph, around: Neighbourhood, wanted: set[int], deadline: Deadline, dives: bool
) -> dict[int, float] | None:
    """Branch and bound over the regions of the graph, nearest first, or with ``dives`` furthest down first.

    The nearest row of a region either gets a wanted class, or splits the rest of the region by where a path
    first leaves its own.
    """
    leads = [False] * len(graph.nodes)
    for index, node in reversed(list(enumerate(graph.nodes))):
        leads[index] = node.label in wanted if isinstance(node, Leaf) else leads[node.if_true] or leads[node.if_false]

    def follow(index: int, changes: dict[int, float]) -> Iterator[tuple[Literal, int, int]]:
        while isinstance(node := graph.nodes[index], Branch) and leads[index]:
            holds = around.holds(node.condition, changes)
            index, other = (node.if_true, node.if_false) if holds else (node.if_false, node.if_true)
            yield Literal(node.condition, holds), index, other

    order = count(1)
    # A region waits first under a bound on its distance, and again once its nearest row is known.
    queue: list[tuple[float, int, int, Region, dict[int, float] | None]] = [(0.0, 0, 0, Region(), {})]
    while queue and leads[0] and not deadline.passed:
        bound, _, index, region, changes = heapq.heappop(queue)
        if changes is None:
            if (changes := around.nearest(region.literals, deadline)) is None:
                continue
            if not dives:
                distance = sum(around.cost(*change) for change in changes.items())
                heapq.heappush(queue, (distance, -next(order), index, region, changes))
                continue
        path = list(follow(index, changes))
        if leads[path[-1][1] if path else index]:
            return changes
        for literal, _, other in path:
            if leads[other]:
                rank = -other - len(graph.nodes) * isinstance(graph.nodes[other], Leaf) if dives else bound
                heapq.heappush(queue, (rank, next(order), other, region & literal.negated(), None))
            region &= literal
    return None
