"""Substitution and reduction keep a graph's function; pruning keeps its budgets."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens._core.deadline import Deadline
from rulelens.extractors.layerwise import LayerwiseSubstitution
from rulelens.induction.pool import Pool
from rulelens.induction.pruning import prune, rows_by_condition
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Branch, Graph, GraphBuilder, Leaf
from rulelens.rules.region import Region
from rulelens.rules.substitution import substitute
from rulelens.schema import Feature, Schema

INPUTS = Schema((Feature("a"), Feature("b", has_missing=True), Feature("c", "category", tuple("xyz"), True)))
NEURONS = Schema(tuple(Feature(f"h{index}") for index in range(4)))
TESTS = [Threshold(index, 0.5) for index in range(4)]
NUMBERS = [-1.0, 0.0, 0.5, 1.0, 3.0, math.nan]
ROWS = np.array(list(product(NUMBERS, NUMBERS, [-1.0, 0.0, 1.0, 2.0, math.nan])))

atoms = st.builds(Threshold, st.integers(0, 1), st.sampled_from([0.0, 1.0, math.inf]), st.booleans()) | st.builds(
    InSet, st.just(2), st.sets(st.integers(0, 2)).map(sorted).map(tuple), st.booleans()
)


@st.composite
def dags(draw, tests, classes, least=0):
    builder = GraphBuilder()
    handles = [builder.leaf(label) for label in draw(st.permutations(range(classes)))]
    for test in draw(st.lists(tests, min_size=least, max_size=6)):
        handles.append(builder.branch(test, *draw(st.permutations([handles[-1], draw(st.sampled_from(handles[:-1]))]))))
    return builder.dag(handles[-1])


def answers(graph, rows=ROWS, schema=INPUTS):
    return Evaluator(graph, schema).labels(rows)


def assert_tidy(graph):
    """No subgraph is there twice, and no test is decided by the path to it or leads to one place."""
    assert len(set(graph.nodes)) == len(graph.nodes)
    pending = [(0, Region())]
    for index, region in pending:
        node = graph.nodes[index]
        if isinstance(node, Branch):
            assert node.if_true != node.if_false
            assert region.decides(node.condition) is None
            pending += [
                (node.if_true, region & Literal(node.condition)),
                (node.if_false, region & Literal(node.condition, False)),
            ]


@given(dags(st.sampled_from(TESTS), 3, least=2), st.tuples(*[dags(atoms, 2)] * 4))
def test_substitution_and_reduction_keep_the_function(upper, trees):
    expected = answers(upper, np.column_stack([answers(tree) for tree in trees]).astype(float), NEURONS)
    graph = substitute(upper, dict(zip(TESTS, trees, strict=True)))
    assert answers(graph).tolist() == expected.tolist()

    # The pool's rows and labels must not matter, and the rows checked are all that the tests can tell apart.
    substitution = LayerwiseSubstitution({0: Pool(ROWS[:2], INPUTS, np.zeros(2), 3)}, None, None, prune_always=True)
    reduced = substitution.reduce(graph, 0, Deadline())
    assert answers(reduced).tolist() == expected.tolist()
    assert_tidy(reduced)


@given(dags(atoms, 3, least=3), st.integers(1, 7))
def test_a_graph_too_large_for_logic_keeps_its_answers_on_the_rows(graph, step):
    substitution = LayerwiseSubstitution(
        {0: Pool(ROWS[::step], INPUTS, np.zeros(len(ROWS[::step])), 3)}, None, None, prune_always=True
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rulelens.extractors.layerwise._MAX_CONTEXTS", 0)
        reduced = substitution.reduce(graph, 0, Deadline())
    assert answers(reduced, ROWS[::step]).tolist() == answers(graph, ROWS[::step]).tolist()
    assert_tidy(reduced)


@given(dags(atoms, 3, least=3), dags(atoms, 3, least=3), st.integers(1, 6), st.integers(1, 4))
def test_pruning_keeps_its_budgets_and_without_any_loses_no_row(graph, network, max_rules, max_conditions):
    pool = Pool(ROWS, INPUTS, answers(network), 3)
    small = prune(graph, pool, max_rules=max_rules, max_conditions=max_conditions, tolerance=0.1)
    assert small.rule_count <= max_rules
    assert max(len(rule.literals) for rule in small.rules()) <= max_conditions
    assert (answers(small) == pool.labels).sum() >= np.bincount(pool.labels).max()
    assert_tidy(small)
    assert (answers(prune(graph, pool)) == pool.labels).sum() >= (answers(graph) == pool.labels).sum()


def test_substitution_grows_with_the_nodes_and_not_with_the_paths():
    builder = GraphBuilder()
    even, odd = builder.leaf(0), builder.leaf(1)
    for test in (Threshold(index, 0.0) for index in range(70)):
        even, odd = builder.branch(test, odd, even), builder.branch(test, even, odd)
    parity = builder.dag(even)
    both = {
        test: Graph(
            (Branch(Threshold(2 * i, 0.0), 1, 3), Branch(Threshold(2 * i + 1, 0.0), 2, 3), Leaf(1), Leaf(0)), "dag"
        )
        for i, test in enumerate(parity.conditions)
    }
    graph = substitute(parity, both)
    assert (graph.rule_count, len(graph.nodes)) == (3**70, 2 * 139 + 2)


def test_rows_by_condition_finds_the_rows_that_arrive_and_those_that_a_test_decides():
    first, second = TESTS[:2]
    graph = Graph((Branch(first, 1, 3), Branch(second, 2, 3), Leaf(1), Leaf(0)), "dag")
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], float)
    found = dict(rows_by_condition(graph, Pool(rows, NEURONS.subset([0, 1]), np.array([0, 0, 0, 1, 0]), 2)))
    assert list(found) == [first, second]
    assert [np.flatnonzero(mask).tolist() for mask in found[first]] == [[0, 1, 2, 3, 4], [1, 3]]
    assert [np.flatnonzero(mask).tolist() for mask in found[second]] == [[2, 3, 4], [0, 2, 3]]
