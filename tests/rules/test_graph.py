"""The evaluator, simplification, sizes and storage against brute force on small random graphs."""

import json
import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import rulelens
from rulelens._core.decimals import shortest_between
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum, mentions
from rulelens.rules.evaluator import Evaluator, sum_values
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Rule
from rulelens.rules.simplify import simplify
from rulelens.rules.size import Size, measure
from rulelens.ruleset import RuleSet
from rulelens.schema import Feature, Schema

SCHEMA = Schema((Feature("a", fill=1.0), Feature("b", has_missing=True), Feature("c", "category", tuple("xyz"), True)))
NUMBERS = [-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, math.nan]
ROWS = np.array(list(product(NUMBERS, NUMBERS, [-1.0, 0.0, 1.0, 2.0, math.nan])))

cuts = st.sampled_from([0.0, 1.0, 2.0])
atoms = st.builds(Threshold, st.integers(0, 1), cuts | st.just(math.inf), st.booleans()) | st.builds(
    InSet, st.just(2), st.sets(st.integers(0, 2)).map(sorted).map(tuple), st.booleans()
)
sums = st.sampled_from([Sum((0, 1), (1.0, -2.0)), Sum((0, InSet(2, (1,))), (0.5, 1.0))])
m_of_n = st.builds(MofN, st.integers(1, 2), st.tuples(*[st.builds(Literal, atoms, st.booleans())] * 3))
conditions = st.sampled_from([atoms, atoms, atoms, m_of_n, st.builds(WeightedSum, sums, cuts)]).flatmap(lambda s: s)


@st.composite
def graphs(draw):
    shape, leaves = draw(st.sampled_from(["tree", "dag", "list"])), st.builds(Leaf, st.integers(0, 2))
    if shape == "list":
        literals = st.lists(st.builds(Literal, conditions, st.booleans()), min_size=1, max_size=3).map(tuple)
        return Graph.from_list([*draw(st.lists(st.builds(Rule, literals, leaves), max_size=6)), Rule((), draw(leaves))])
    builder = GraphBuilder()
    handles = [builder.leaf(label) for label in range(3)]
    for test in draw(st.lists(conditions, min_size=2, max_size=9)):
        handles.append(builder.branch(test, *draw(st.permutations([handles[-1], draw(st.sampled_from(handles[:-1]))]))))
    return getattr(builder, shape)(handles[-1])


def truth(test, row):
    if isinstance(test, MofN):
        return sum(truth(atom, row) == wanted for atom, wanted in test.literals) >= test.m
    if isinstance(test, WeightedSum):
        filled = np.where(np.isnan(row), SCHEMA.field("fill"), row)
        values = [filled[item] if isinstance(item, int) else truth(item, row) for item in test.sum.inputs]
        return np.dot(values, test.sum.weights) > test.value
    if math.isnan(value := row[test.feature]):
        return test.missing
    return value > test.value if isinstance(test, Threshold) else value in test.codes


@given(graphs())
def test_the_evaluator_picks_the_rule_that_a_row_meets(graph):
    rules, evaluator = list(graph.rules()), Evaluator(graph, SCHEMA)
    met = np.array([[all(truth(c, row) == holds for c, holds in rule.literals) for rule in rules] for row in ROWS])
    assert graph.shape == "list" or (met.sum(axis=1) == 1).all()
    for matrix in ROWS, np.asfortranarray(ROWS), sparse.csr_array(ROWS):
        assert (evaluator.positions(matrix) == met.argmax(axis=1)).all()
        assert evaluator.labels(matrix).tolist() == [rules[position].leaf.label for position in met.argmax(axis=1)]
    repeated = np.arange(1500) * 11 % len(ROWS)  # Several full blocks, and a part of one.
    for count in 1, 64, 1500:
        assert (evaluator.positions(ROWS[repeated[:count]]) == met.argmax(axis=1)[repeated[:count]]).all()
    assert [graph.rule(position) for position in range(len(rules))] == rules


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_sum_is_added_from_left_to_right(form):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 40)) * 10.0 ** rng.integers(-8, 8, (200, 40))
    rows[rng.random(rows.shape) < 0.7] = 0
    rows[64:128, :20] = 0  # A block of rows that lacks features which the block before it had.
    schema, _ = Schema.infer(rows)
    total = Sum(tuple(rng.permutation(40).tolist()), tuple(rng.normal(size=40).tolist()))
    expected = np.zeros(len(rows))
    for feature, weight in zip(total.inputs, total.weights, strict=True):
        expected += weight * rows[:, feature]
    assert sum_values(total, form(rows), schema).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_large_tree_in_any_layout_of_the_rows_against_following_each_row(seed):
    rng = np.random.default_rng(seed)
    builder = GraphBuilder()

    def grown(depth):
        if depth == 0 or (depth < 4 and rng.random() < 0.3):
            return builder.leaf(int(rng.integers(1000)))
        missing = bool(rng.integers(2))
        number_test = Threshold(int(rng.integers(2)), float(rng.choice(NUMBERS[:-1])), missing)
        test = InSet(2, (int(rng.integers(3)),), missing) if seed == 0 and depth == 5 else number_test
        return builder.branch(test, grown(depth - 1), grown(depth - 1))

    graph = builder.tree(grown(8))

    def label(row):
        node = graph.nodes[0]
        while not isinstance(node, Leaf):
            node = graph.nodes[node.child(truth(node.condition, row))]
        return node.label

    expected = np.array([label(row) for row in ROWS])
    evaluator = Evaluator(graph, SCHEMA)
    wide = np.repeat(ROWS, 2, axis=1)
    for matrix in ROWS, np.asfortranarray(ROWS), wide[:, ::2], np.asfortranarray(wide)[:, ::2], sparse.csr_array(ROWS):
        for rows in slice(None), slice(7, 200), slice(None, None, 3), slice(None, None, -1), slice(5, 6), slice(0):
            assert evaluator.labels(matrix[rows]).tolist() == expected[rows].tolist()
    first_columns = np.tile(ROWS, 7)[:, :3]
    assert evaluator.labels(first_columns).tolist() == expected.tolist()
    assert evaluator.labels(np.broadcast_to(ROWS[9], (300, 3))).tolist() == [expected[9]] * 300
    assert (evaluator.labels(np.tile(ROWS, (500, 1))) == np.tile(expected, 500)).all()


def test_a_matrix_of_another_width_is_refused():
    with pytest.raises(ValueError, match="has 2 columns, but its schema has 3"):
        Evaluator(Graph((Leaf(0),)), SCHEMA).leaves(ROWS[:, :2])


@given(graphs())
def test_simplifying_keeps_every_answer_and_leaves_no_empty_path(graph):
    simple = simplify(graph)
    assert (Evaluator(simple, SCHEMA).labels(ROWS) == Evaluator(graph, SCHEMA).labels(ROWS)).all()
    assert simple.rule_count <= graph.rule_count
    if graph.shape != "list" and all(isinstance(test, Threshold | InSet) for test in graph.conditions):
        assert len(set(Evaluator(simple, SCHEMA).positions(ROWS))) == simple.rule_count


@given(graphs())
def test_sizes_equal_those_of_the_listed_rules(graph):
    graph = simplify(graph) if graph.shape == "list" else graph
    terms = [[mentions(literal.condition) for literal in rule.literals] for rule in graph.rules()]
    size = measure(graph)
    assert size.rule_count == len(terms)
    assert size.term_count == sum(len(features) for rule in terms for features in rule)
    assert size.index_count == len({feature for rule in terms for features in rule for feature in features})
    assert size.rule_len == pytest.approx(np.mean([len(rule) for rule in terms]))
    assert size.rule_index == pytest.approx(np.mean([len(set().union(*rule)) for rule in terms]))


def rule_set(graph, schema=SCHEMA, rows=ROWS):
    return RuleSet.with_support(graph, schema, np.array([5, 6, 7]), rows, np.arange(len(rows)) % 3)


@given(graph=graphs())
def test_a_saved_graph_comes_back_equal(graph, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "graph.json"
    rule_set(graph).save(path)
    assert rulelens.load(path).graph == graph


def test_a_graph_of_2_to_the_70_rules_is_measured_run_and_stored_but_not_listed(tmp_path):
    builder = GraphBuilder()
    even, odd = builder.leaf(0), builder.leaf(1)
    for feature in range(70):
        even, odd = (builder.branch(Threshold(feature, 0.5), *sides) for sides in ((odd, even), (even, odd)))
    schema, rows = Schema.infer(np.random.default_rng(0).integers(0, 2, (30, 70)))
    rule_set(builder.dag(even), schema, rows).save(tmp_path / "rules.json")
    rules = rulelens.load(tmp_path / "rules.json")
    assert rules.size == Size(2**70, 70, 70.0, 70.0, 70 * 2**70, 139, 139)
    assert (rules.predict(rows) == 5 + rows.sum(axis=1) % 2).all()
    assert rules.evaluator.positions(rows)[0] == sum(int(1 - bit) << place for place, bit in enumerate(rows[0]))
    assert f"{2**70:,} ways through" in rules.to_text(limit=3) and "cut short" in rules.to_text(limit=3)
    with pytest.raises(rulelens.InputError, match="at most 100,000 can be listed"):
        rules.to_frame()


def test_a_list_drops_merged_impossible_and_shadowed_parts():
    def above(value, holds=True):
        return Literal(Threshold(0, value, value < 1), holds)

    listed = [
        Rule((above(5, False), above(10, False)), Leaf(0)),
        Rule((above(9), above(7, False)), Leaf(1)),
        Rule((above(3, False),), Leaf(2)),
        Rule((above(2), Literal(InSet(2, (0, 1)))), Leaf(1)),
        Rule((above(20),), Leaf(2)),
        Rule((), Leaf(2)),
    ]
    rules = rule_set(simplify(Graph.from_list(listed)))
    assert rules.to_frame()["rule"].tolist() == ["a <= 5", "c in {x, y}", "otherwise"]
    assert rules.terms_read(np.array([[0.0, 0, 0], [8, 0, 2]])).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(2.45, 3.0, 2.7), (3, 4, 3), (-0.2, 0.7, 0), (5013, 5178, 5100), (0.12344, 0.12351, 0.1235), (-7.31, -7.29, -7.3)],
)
def test_shortest_decimal(low, high, expected):
    assert shortest_between(float(low), float(high)) == expected


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True).map(sorted))
def test_the_shortest_decimal_separates_any_two_floats(pair):
    assert pair[0] <= shortest_between(*pair) < pair[1]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text.replace('"version": 5', '"version": 6'), "format version 6"),
        (lambda text: "[1]", "not a rulelens rules file"),
        (lambda text: text.replace('"feature": 0', '"feature": 99'), "feature 99 is out of range"),
        (lambda text: text.replace('"true": 1', '"true": 0'), "node 0 is out of range"),
        (lambda text: json.dumps(json.loads(text) | {"classes": []}), "class 0 is out of range"),
    ],
)
def test_a_bad_rules_file_is_refused_with_its_cause(damage, cause, tmp_path):
    graph = Graph.from_list([Rule((Literal(Threshold(0, 1.0)),), Leaf(0)), Rule((), Leaf(1))])
    (tmp_path / "rules.json").write_text(damage(rule_set(graph).to_json()))
    with pytest.raises(rulelens.InputError, match=cause):
        rulelens.load(tmp_path / "rules.json")
