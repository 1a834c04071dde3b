"""A graph as flat arrays, and the one kernel that runs it.

Every condition is a sum of terms against a threshold. Rows go through the graph 64 at a time, as the bits of a
word, so that each test is made on all of them at once.
"""

from typing import NamedTuple

import numpy as np

from rulelens.compute import kernel, lowest
from rulelens.matrix import Array, Cells
from rulelens.rules.conditions import Atom, InSet, Sum, Threshold, WeightedSum, as_sum
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.schema import Schema

_BLOCK = 64
_ONE = np.uint64(1)
_VALUE, _ABOVE, _MEMBER = range(3)
_LEAF, _THRESHOLD, _SUM = range(3)
# A term reads one slot of the block. `start` and `stop` span its flags in `members`.
_TERM = np.dtype(
    [*((name, "i4") for name in ("kind", "slot", "start", "stop")), ("weight", "f8"), ("cut", "f8"), ("missing", "f8")]
)
# `start` and `stop` span a node's terms.
_NODE = np.dtype([*((name, "i8") for name in ("kind", "if_false", "if_true", "start", "stop")), ("cut", "f8")])


class Program(NamedTuple):
    """The nodes, their terms, the flags of category sets, each slot's feature, and each feature's slot or -1."""

    nodes: Array
    terms: Array
    members: Array
    features: Array
    slots: Array


def compile_graph(graph: Graph, schema: Schema) -> Program:
    """Return a graph's program."""
    terms: list[tuple[int, int, int, int, float, float, float]] = []
    members: list[bool] = []
    spans: dict[Sum, tuple[int, int]] = {}

    def term(item: int | Atom, weight: float) -> tuple[int, int, int, int, float, float, float]:
        if isinstance(item, Threshold):
            return _ABOVE, item.feature, 0, 0, weight, item.value, item.missing
        if isinstance(item, InSet):
            start, codes = len(members), set(item.codes)
            members.extend(code in codes for code in range(max(codes, default=-1) + 1))
            return _MEMBER, item.feature, start, len(members), weight, 0.0, item.missing
        return _VALUE, item, 0, 0, weight, 0.0, schema[item].fill

    def node(source: Leaf | Branch) -> tuple[int, int, int, int, int, float]:
        if isinstance(source, Leaf):
            return _LEAF, 0, 0, 0, 0, 0.0
        test, sides = source.condition, (source.if_false, source.if_true)
        if isinstance(test, Threshold | InSet):
            terms.append(term(test, 1.0))
            return _THRESHOLD if isinstance(test, Threshold) else _SUM, *sides, len(terms) - 1, len(terms), 0.5
        counted: WeightedSum = as_sum(test)
        if counted.sum not in spans:
            spans[counted.sum] = len(terms), len(terms) + len(counted.sum.inputs)
            terms.extend(map(term, counted.sum.inputs, counted.sum.weights))
        return _SUM, *sides, *spans[counted.sum], counted.value

    nodes, packed = np.array([node(source) for source in graph.nodes], _NODE), np.array(terms, _TERM)
    features, slots = np.unique(packed["slot"]), np.full(len(schema), -1, np.int32)
    slots[features] = np.arange(len(features))
    packed["slot"] = slots[packed["slot"]]
    return Program(nodes, packed, np.array(members, np.bool_), features, slots)


@kernel
def _load(matrix: Cells, features: Array, slots: Array, first: int, count: int, block: Array, filled: Array) -> None:
    """Copy the features in use of some rows into the block, and flag the slots that are not all zero."""
    data = matrix.data
    if len(matrix.indptr) == 0:
        for slot in range(len(features)):
            filled[slot] = True
            origin, step = (
                np.uint64(first * matrix.row_step + features[slot] * matrix.column_step),
                np.uint64(matrix.row_step),
            )
            for lane in range(count):
                block[slot, lane] = data[origin + np.uint64(lane) * step]
        return
    for slot in range(len(features)):
        if filled[slot]:
            filled[slot] = False
            for lane in range(_BLOCK):
                block[slot, lane] = 0.0
    for lane in range(count):
        for entry in range(matrix.indptr[first + lane], matrix.indptr[first + lane + 1]):
            slot = slots[matrix.indices[entry]]
            if slot >= 0:
                block[slot, lane], filled[slot] = data[entry], True


@kernel
def _add_up(terms: Array, members: Array, block: Array, filled: Array, count: int, totals: Array) -> None:
    for lane in range(count):
        totals[lane] = 0.0
    for term in terms:
        slot, weight, cut, missing = np.uint32(term.slot), term.weight, term.cut, term.missing
        if term.kind == _VALUE:
            for lane in range(count if filled[slot] else 0):
                value = block[slot, lane]
                totals[lane] += weight * (missing if value != value else value)
        elif term.kind == _ABOVE:
            for lane in range(count):
                value = block[slot, lane]
                totals[lane] += weight * (missing if value != value else 1.0 if value > cut else 0.0)
        else:
            for lane in range(count):
                value = block[slot, lane]
                is_member = 0 <= value < term.stop - term.start and members[term.start + int(value)]
                totals[lane] += weight * (missing if value != value else 1.0 if is_member else 0.0)


@kernel
def walk(
    nodes: Array,
    terms: Array,
    members: Array,
    features: Array,
    slots: Array,
    matrix: Cells,
    start: int,
    stop: int,
    tolls: Array,
    leaves: Array,
    paid: Array,
    root_sums: Array,
) -> None:
    """Find each row's leaf, adding up the tolls of the edges that it takes. ``root_sums`` may be empty."""
    block, filled, totals = np.zeros((len(features), _BLOCK)), np.zeros(len(features), np.bool_), np.zeros(_BLOCK)
    # The rows that wait at each node, and a bit for each node at which any do.
    waiting, busy = np.zeros(len(nodes), np.uint64), np.zeros(len(nodes) // 64 + 1, np.uint64)
    for first in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - first)
        _load(matrix, features, slots, first, count, block, filled)
        waiting[0], busy[0] = ~np.uint64(0) >> np.uint64(_BLOCK - count), _ONE
        for word in range(len(busy)):
            while busy[word]:
                index = np.uint64(64 * word) + lowest(busy[word])
                busy[word] &= busy[word] - _ONE
                node, rows, met = nodes[index], waiting[index], np.uint64(0)
                waiting[index] = 0
                if node.kind == _LEAF:
                    while rows:
                        leaves[np.uint64(first) + lowest(rows)] = index
                        rows &= rows - _ONE
                    continue
                if node.kind == _SUM:
                    _add_up(terms[node.start : node.stop], members, block, filled, count, totals)
                    for lane in range(count):
                        met |= np.uint64(totals[lane] > node.cut) << np.uint64(lane)
                    for lane in range(count if len(root_sums) else 0):
                        root_sums[first + lane] = totals[lane]
                else:
                    term = terms[node.start]
                    slot, cut, missing = np.uint32(term.slot), term.cut, term.missing != 0
                    for lane in range(_BLOCK):
                        value = block[slot, lane]
                        met |= np.uint64((value > cut) | (missing & (value != value))) << np.uint64(lane)
                for outcome in range(2):
                    child = np.uint64(node.if_true if outcome else node.if_false)
                    going = rows & (met if outcome else ~met)
                    waiting[child] |= going
                    busy[child >> np.uint64(6)] |= np.uint64(going != 0) << (child & np.uint64(63))
                    while tolls.shape[2] and going:
                        for limb in range(tolls.shape[2]):
                            paid[np.uint64(first) + lowest(going), limb] += tolls[index, outcome, limb]
                        going &= going - _ONE
