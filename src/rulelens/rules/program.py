"""A graph as flat arrays, and the one kernel that runs it.

Every condition is a feature or a sum of terms against a threshold. Rows go through the graph in blocks, as the bits of
a few words, so that each test is made on all of them at once.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rulelens._core.bitsets import lowest_set_bit
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array, MatrixView
from rulelens.rules.conditions import Atom, InSet, Sum, Threshold, WeightedSum, as_sum
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.schema import Schema

_WORD, _MOST_WORDS = 64, 8
_BLOCK_VALUES = 2**13  # A block of several words stays in the processor's nearest caches.
_ONE = np.uint64(1)
_VALUE, _ABOVE, _MEMBER = range(3)
_LEAF, _THRESHOLD, _SUM = range(3)
# A term reads one slot of the block. A category set has `cut` flags from `start` in `members`, and then a false one.
_TERM = np.dtype(
    [*((name, "i4") for name in ("kind", "slot", "start")), *((name, "f8") for name in ("weight", "cut", "missing"))],
    align=True,
)
# A node compares one slot with `cut`. A sum's is the last, into which the terms from `start` to `stop` are added.
_NODE = np.dtype(
    [*((name, "i4") for name in ("kind", "if_false", "if_true", "start", "stop", "slot", "missing")), ("cut", "f8")],
    align=True,
)


class Program(NamedTuple):
    """The nodes, their terms, the flags of category sets, each slot's feature, and each feature's slot or -1."""

    nodes: Array
    terms: Array
    members: Array
    features: Array
    slots: Array


def compile_graph(graph: Graph, schema: Schema) -> Program:
    """Return a graph's program."""
    terms: list[tuple[int, int, int, float, float, float]] = []
    members: list[bool] = []
    spans: dict[Sum, tuple[int, int]] = {}

    def term(item: int | Atom, weight: float) -> tuple[int, int, int, float, float, float]:
        if isinstance(item, Threshold):
            return _ABOVE, item.feature, 0, weight, item.value, item.missing
        if isinstance(item, InSet):
            start, codes = len(members), set(item.codes)
            members.extend(code in codes for code in range(max(codes, default=-1) + 2))
            return _MEMBER, item.feature, start, weight, len(members) - start - 1, item.missing
        return _VALUE, item, 0, weight, 0.0, schema[item].fill

    def node(source: Leaf | Branch) -> tuple[int, int, int, int, int, int, bool, float]:
        if isinstance(source, Leaf):
            return _LEAF, 0, 0, 0, 0, -1, False, 0.0
        test, sides = source.condition, (source.if_false, source.if_true)
        if isinstance(test, Threshold):
            return _THRESHOLD, *sides, 0, 0, test.feature, test.missing, test.value
        counted = WeightedSum(Sum((test,), (1.0,)), 0.5) if isinstance(test, InSet) else as_sum(test)
        if counted.sum not in spans:
            spans[counted.sum] = len(terms), len(terms) + len(counted.sum.inputs)
            terms.extend(map(term, counted.sum.inputs, counted.sum.weights))
        return _SUM, *sides, *spans[counted.sum], -1, False, counted.value

    nodes, packed = np.array([node(source) for source in graph.nodes], _NODE), np.array(terms, _TERM)
    slots = np.full(len(schema) + 1, -1, np.int32)
    slots[nodes["slot"]] = slots[packed["slot"]] = 0
    features = np.flatnonzero(slots[:-1] == 0)
    slots[features], slots[-1] = np.arange(len(features)), len(features)
    nodes["slot"], packed["slot"] = slots[nodes["slot"]], slots[packed["slot"]]
    return Program(nodes, packed, np.array(members, np.bool_), features, slots)


@intrinsic
def _above(_context: Any, values: Any, _start: Any, _cut: Any, _missing: Any) -> Any:
    """Return as bits which of the 64 values from ``start`` exceed ``cut``; NaN does if ``missing``.

    numba turns a loop over them into shifts, which take several times as long as one wide comparison.
    """

    def build(target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, start, cut, missing = arguments
        wide, word = ir.VectorType(ir.DoubleType(), _WORD), ir.IntType(_WORD)
        first = builder.gep(target.make_array(values)(target, builder, array).data, [start])
        row = builder.load(builder.bitcast(first, wide.as_pointer()), align=8)
        one = builder.insert_element(wide(None), cut, ir.IntType(32)(0))
        cuts = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _WORD)(None))
        bits = cgutils.alloca_once(builder, word)
        with builder.if_else(missing) as branches:
            for branch, compare in zip(branches, (builder.fcmp_unordered, builder.fcmp_ordered), strict=True):
                with branch:
                    builder.store(builder.bitcast(compare(">", row, cuts), word), bits)
        return builder.load(bits)

    return types.uint64(values, types.int64, types.float64, types.boolean), build


@kernel
def _load(
    matrix: MatrixView, features: Array, slots: Array, first: int, count: int, lanes: int, block: Array, filled: Array
) -> None:
    """Copy the features in use of some rows into the block, and flag the slots that are not all zero."""
    data, step = matrix.data, np.uint64(matrix.row_step)
    if len(matrix.indptr) == 0:
        for slot in range(len(features)):
            filled[slot] = True
            origin, place = np.uint64(first * matrix.row_step + features[slot] * matrix.column_step), slot * lanes
            for lane in range(count):
                block[np.uint64(place + lane)] = data[origin + np.uint64(lane) * step]
        return
    for slot in range(len(features)):
        if filled[slot]:
            filled[slot] = False
            for lane in range(lanes):
                block[np.uint64(slot * lanes + lane)] = 0.0
    for lane in range(count):
        for entry in range(matrix.indptr[first + lane], matrix.indptr[first + lane + 1]):
            slot = slots[matrix.indices[entry]]
            if slot >= 0:
                block[slot * lanes + lane], filled[slot] = data[entry], True


@kernel
def _add_up(terms: Array, members: Array, block: Array, filled: Array, lanes: int, count: int, totals: Array) -> None:
    span = range(np.uint64(count))
    for lane in span:
        totals[lane] = 0.0
    for term in terms:
        start, weight, cut, missing = np.uint64(term.slot * lanes), term.weight, term.cut, term.missing
        if term.kind == _ABOVE:
            for lane in span:
                value = block[start + lane]
                totals[lane] += weight * (missing if value != value else 1.0 if value > cut else 0.0)
        elif term.kind == _MEMBER:
            for lane in span:
                value = block[start + lane]
                flag = members[np.uint64(term.start + int(value if 0 <= value < cut else cut))]
                totals[lane] += weight * (missing if value != value else flag)
        elif filled[term.slot]:
            for lane in span:
                value = block[start + lane]
                totals[lane] += weight * (missing if value != value else value)


@kernel
def walk(
    nodes: Array,
    terms: Array,
    members: Array,
    features: Array,
    slots: Array,
    matrix: MatrixView,
    start: int,
    stop: int,
    tolls: Array,
    leaves: Array,
    paid: Array,
    root_sums: Array,
) -> None:
    """Find each row's leaf, adding up the tolls of the edges that it takes. ``root_sums`` may be empty."""
    words = max(min(_BLOCK_VALUES // (_WORD * len(features) + 1), (stop - start) // _WORD, _MOST_WORDS), 1)
    lanes, filled = _WORD * words, np.zeros(len(features), np.bool_)
    block = np.zeros((len(features) + 1) * lanes + 8)
    block = block[-(np.int64(block.ctypes.data) >> 3) % 8 :]  # Each wide load then takes one cache line.
    totals = block[len(features) * lanes :]
    # The rows that wait at each node, and a bit for each node at which any do.
    waiting, busy = np.zeros((len(nodes), words), np.uint64), np.zeros(len(nodes) // _WORD + 1, np.uint64)
    for first in range(start, stop, lanes):
        count = min(lanes, stop - first)
        _load(matrix, features, slots, first, count, lanes, block, filled)
        for word in range((count + _WORD - 1) // _WORD):
            waiting[0, word] = ~np.uint64(0) >> np.uint64(max(_WORD * (word + 1) - count, 0))
        busy[0] = _ONE
        for group in range(len(busy)):
            while busy[group]:
                index = np.uint64(_WORD * group) + lowest_set_bit(busy[group])
                busy[group] &= busy[group] - _ONE
                node = nodes[index]
                if node.kind == _LEAF:
                    for word in range(words):
                        rows, waiting[index, word] = waiting[index, word], 0
                        while rows:
                            leaves[np.uint64(first + _WORD * word) + lowest_set_bit(rows)] = index
                            rows &= rows - _ONE
                    continue
                if node.kind == _SUM:
                    _add_up(terms[node.start : node.stop], members, block, filled, lanes, count, totals)
                    for lane in range(count if len(root_sums) else 0):
                        root_sums[first + lane] = totals[lane]
                place, cut, missing = node.slot * lanes, node.cut, node.missing != 0
                for word in range(words if tolls.shape[2] else 0):
                    rows, met = waiting[index, word], _above(block, place + _WORD * word, cut, missing)
                    while rows:
                        row, outcome = (
                            np.uint64(first + _WORD * word) + lowest_set_bit(rows),
                            met >> lowest_set_bit(rows) & _ONE,
                        )
                        for limb in range(tolls.shape[2]):
                            paid[row, limb] += tolls[index, outcome, limb]
                        rows &= rows - _ONE
                if_false, if_true = np.uint64(node.if_false), np.uint64(node.if_true)
                failed = passed = np.uint64(0)
                for word in range(words):
                    rows, met = waiting[index, word], _above(block, place + _WORD * word, cut, missing)
                    waiting[index, word] = 0
                    waiting[if_false, word] |= rows & ~met
                    waiting[if_true, word] |= rows & met
                    failed, passed = failed | rows & ~met, passed | rows & met
                busy[if_false >> np.uint64(6)] |= np.uint64(failed != 0) << (if_false & np.uint64(63))
                busy[if_true >> np.uint64(6)] |= np.uint64(passed != 0) << (if_true & np.uint64(63))
