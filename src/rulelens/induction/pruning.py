"""Cut a graph of one-feature tests down to the paths that a pool's rows need."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.induction.grower import grow
from rulelens.induction.literals import meets
from rulelens.induction.pool import Pool
from rulelens.induction.splits import column
from rulelens.induction.tree import Node, Split, prune_to, to_graph
from rulelens.rules.conditions import Condition, Literal, mentions
from rulelens.rules.graph import Branch, Graph, Leaf

_OVERGROWTH = 2  # Paths unfolded for each that is kept.


def _bits(mask: Array) -> int:
    """Return a set of rows as the bits of an integer, whose intersections and counts take 30 rows a step."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _mask(bits: int, count: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(bool)


def _outcomes(graph: Graph, pool: Pool) -> list[int]:
    """Return, for each node, all the rows on which its test holds."""
    everyone, found = np.arange(len(pool)), dict[Condition, int]()
    for (feature,), tests in groupby(sorted(graph.conditions, key=mentions), key=mentions):
        values = column(pool.cells, everyone, feature)
        for test in tests:
            found[test] = _bits(meets(Literal(test), values))
    return [found[node.condition] if isinstance(node, Branch) else 0 for node in graph.nodes]


def _right(graph: Graph, pool: Pool, met: list[int]) -> list[int]:
    """Return, for each node, the rows that would get their label if they started there."""
    of_class, right = [_bits(pool.labels == label) for label in range(pool.class_count)], [0] * len(graph.nodes)
    for index, node in reversed(list(enumerate(graph.nodes))):
        if isinstance(node, Leaf):
            right[index] = of_class[node.label]
        else:
            right[index] = right[node.if_false] ^ (met[index] & (right[node.if_true] ^ right[node.if_false]))
    return right


class Traffic(NamedTuple):
    """Masks of a pool's rows at one test."""

    arriving: Array
    """The rows that meet the test on their way through the graph."""
    decisive: Array
    """The rows, arriving or not, that get their label by the test's outcome and would lose it by the other."""


def traffic(graph: Graph, pool: Pool) -> Iterator[tuple[Condition, Traffic]]:
    """Yield each distinct test with its rows, the busiest first."""
    met, arriving = _outcomes(graph, pool), [(1 << len(pool)) - 1] + [0] * (len(graph.nodes) - 1)
    right, tested, decisive = (
        _right(graph, pool, met),
        defaultdict[Condition, int](int),
        defaultdict[Condition, int](int),
    )
    for index, node in enumerate(graph.nodes):
        if isinstance(node, Branch):
            tested[node.condition] |= arriving[index]
            decisive[node.condition] |= right[index] & (right[node.if_true] ^ right[node.if_false])
            arriving[node.if_true] |= arriving[index] & met[index]
            arriving[node.if_false] |= arriving[index] & ~met[index]
    for test in sorted(tested, key=lambda test: -tested[test].bit_count()):
        yield test, Traffic(_mask(tested[test], len(pool)), _mask(decisive[test], len(pool)))


def prune(
    graph: Graph,
    pool: Pool,
    *,
    max_rules: int | None = None,
    max_conditions: int | None = None,
    tolerance: float = 0.0,
    deadline: Deadline | None = None,
) -> Graph:
    """Return a DAG of the graph's paths that agree most with the pool's labels, within the limits.

    Paths are unfolded along the rows, so none is unsatisfiable, and each ends in the label of most of its rows.
    A test is passed over where sending all its ``n`` rows one way loses ``tolerance * sqrt(n)`` of them or fewer.
    """
    met = _outcomes(graph, pool)
    right = _right(graph, pool, met)
    resume = np.zeros(len(pool), np.intp)  # Where in the graph each row stands.

    def next_test(node: Node) -> Split | None:
        inside = np.zeros(len(pool), bool)
        inside[node.rows] = True
        index, rows, allowed_loss = int(resume[node.rows[0]]), _bits(inside), tolerance * math.sqrt(len(node.rows))
        while isinstance(branch := graph.nodes[index], Branch):
            if (passing := rows & met[index]) in (0, rows):
                index = branch.if_true if passing else branch.if_false
                continue
            own = (rows & right[index]).bit_count()
            best, side = max(((rows & right[side]).bit_count(), side) for side in (branch.if_true, branch.if_false))
            # A side that does no better than a leaf would end the path with nothing gained.
            if own > best and (own - best > allowed_loss or best <= node.counts.max()):
                mask = _mask(passing, len(pool))[node.rows]
                resume[node.rows] = np.where(mask, branch.if_true, branch.if_false)
                return Split(branch.condition, node.errors, mask)
            index = side
        return None

    root = grow(
        pool, next_test, max_leaves=max_rules and _OVERGROWTH * max_rules, max_depth=max_conditions, deadline=deadline
    )
    if max_rules is not None:
        prune_to(root, max_rules)
    return to_graph(root, "dag")
