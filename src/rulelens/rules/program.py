"""A graph compiled to flat arrays, which the kernels in `rulelens.rules.traversal` run.

Every test becomes a comparison of one value with a threshold. That value is a feature or a sum of terms: a category
set is a sum of one term that counts 1 or 0, and an m-of-n test is a sum of several. A score has a term for each
of its lines.
"""

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.rules.conditions import Atom, InSet, Sum, Threshold, as_sum
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.score import Score
from rulelens.schema import Schema

# The kinds of node.
LEAF = 0
THRESHOLD_TEST = 1
SUM_TEST = 2

# The kinds of term in a sum.
NUMBER_TERM = 0
THRESHOLD_TERM = 1
CATEGORY_TERM = 2

NO_SLOT = -1  # The slot of a feature that no test reads.


_NODE = np.dtype(
    [
        ("kind", np.int32),
        ("if_true", np.int32),
        ("if_false", np.int32),
        ("threshold", np.float64),
        # A threshold test compares the value in one slot.
        ("slot", np.int32),
        ("holds_if_missing", np.bool_),
        # A sum test adds up the terms from `first_term` up to `end_term`.
        ("first_term", np.int32),
        ("end_term", np.int32),
    ],
    align=True,
)

_TERM = np.dtype(
    [
        ("kind", np.int32),
        ("slot", np.int32),
        ("weight", np.float64),
        ("if_missing", np.float64),  # What the weight is multiplied by where the value is missing.
        ("threshold", np.float64),  # Of a threshold term.
        # A category term has a flag for each of the codes below `flag_count`.
        ("first_flag", np.int32),
        ("flag_count", np.int32),
    ],
    align=True,
)

# Line number i of a score adds its points times the value of term number i, whose weight is 1.
_LINE = np.dtype(
    [
        ("total", np.int32),
        ("is_negated", np.bool_),  # The line's test must fail.
        ("is_inner", np.bool_),  # It counts only where the last outer line before it is met.
        ("points", np.float64),
    ],
    align=True,
)


class Program(NamedTuple):
    """The arrays of a compiled graph.

    Only the features that the graph mentions are copied out of a matrix. A feature's *slot* is its position among them.

    Attributes
    ----------
    nodes : ndarray of records
        The graph's nodes, in its order.
    terms : ndarray of records
        The terms of all sums, one sum after another.
    category_flags : ndarray of bool
        For each category term, whether each code is in its set, and then one false flag for all other codes.
    features : ndarray of int
        The feature in each slot.
    slots : ndarray of int
        The slot of each feature of the schema, or `NO_SLOT`.
    """

    nodes: Array
    terms: Array
    category_flags: Array
    features: Array
    slots: Array


def compile_graph(graph: Graph, schema: Schema) -> Program:
    """Return the program that decides rows as the graph does."""
    features = np.array(graph.features, np.int64)
    slots = np.full(len(schema), NO_SLOT, np.int32)
    slots[features] = np.arange(len(features))

    nodes, sums = _compile_nodes(graph, slots)
    if graph.score is not None:
        inputs = tuple(line.input for line in graph.score.all_lines())
        sums = [Sum(inputs, (1.0,) * len(inputs))]
    terms, category_flags = _compile_terms(sums, schema, slots)
    return Program(nodes, terms, category_flags, features, slots)


def compile_lines(score: Score) -> tuple[Array, Array]:
    """Return the bases of a score's totals, and the records of its lines. Its program holds the lines' inputs."""
    records = []  # The fields of `_LINE`, in order.
    for position, total in enumerate(score.totals):
        for outer in total.lines:
            records.append((position, outer.is_negated, False, outer.points))
            records.extend((position, line.is_negated, True, line.points) for line in outer.inner)
    bases = np.array([total.base for total in score.totals], np.float64)
    return bases, np.array(records, _LINE)


def compile_successors(program: Program) -> Array:
    """Return for each threshold test the next node of a row that fails it, that meets it, and that lacks its value."""
    nodes = program.nodes
    if_missing = np.where(nodes["holds_if_missing"], nodes["if_true"], nodes["if_false"])
    return np.column_stack([nodes["if_false"], nodes["if_true"], if_missing])


def _compile_nodes(graph: Graph, slots: Array) -> tuple[Array, list[Sum]]:
    """Return the nodes' records, and the distinct sums in the order in which their terms must be stored."""
    records: list[tuple[int, int, int, float, int, bool, int, int]] = []  # The fields of `_NODE`, in order.
    term_spans: dict[Sum, tuple[int, int]] = {}
    term_count = 0
    for node in graph.nodes:
        if isinstance(node, Leaf):
            records.append((LEAF, 0, 0, 0.0, NO_SLOT, False, 0, 0))
            continue
        test = node.condition
        if isinstance(test, Threshold):
            slot = slots.item(test.feature)
            records.append((THRESHOLD_TEST, node.if_true, node.if_false, test.value, slot, test.missing, 0, 0))
            continue
        test = as_sum(test)
        if test.sum not in term_spans:
            term_spans[test.sum] = (term_count, term_count + len(test.sum.inputs))
            term_count += len(test.sum.inputs)
        records.append((SUM_TEST, node.if_true, node.if_false, test.value, NO_SLOT, False, *term_spans[test.sum]))
    return np.array(records, _NODE), list(term_spans)


def _compile_terms(sums: list[Sum], schema: Schema, slots: Array) -> tuple[Array, Array]:
    """Return the records of the sums' terms, and the flags of their category sets."""
    inputs = [item for total in sums for item in total.inputs]
    features = np.array([feature for total in sums for feature in total.features], np.int64)

    # A sum over a vocabulary has thousands of plain numbers, so all terms start as those, a field at a time.
    terms = np.zeros(len(inputs), _TERM)
    terms["kind"] = NUMBER_TERM
    terms["slot"] = slots[features]
    terms["weight"] = [weight for total in sums for weight in total.weights]
    terms["if_missing"] = schema.field("fill")[features]

    category_flags: list[bool] = []
    for position, item in enumerate(inputs):
        if not isinstance(item, Atom):
            continue
        term = terms[position]
        term["if_missing"] = item.missing
        if isinstance(item, Threshold):
            term["kind"] = THRESHOLD_TERM
            term["threshold"] = item.value
        else:
            flags = _flags(item)
            term["kind"] = CATEGORY_TERM
            term["first_flag"] = len(category_flags)
            term["flag_count"] = len(flags)
            category_flags.extend(flags)
            category_flags.append(False)
    return terms, np.array(category_flags, np.bool_)


def _flags(test: InSet) -> list[bool]:
    """Return whether each code is in the set, up to the highest that is."""
    if not test.codes:
        return []
    codes = set(test.codes)
    return [code in codes for code in range(max(codes) + 1)]
