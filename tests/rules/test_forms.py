"""Nested lists and scores against a reader who follows their definitions, and their sizes and files."""

import json
import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import rulelens
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.rules.budgets import broken_budget, screen_length
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Rule, Step
from rulelens.rules.record import CurvePoint
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.rules.size import Size, condition_length, measure
from rulelens.ruleset import RuleSet
from rulelens.schema import Feature, Schema

SCHEMA = Schema((Feature("a", fill=1.0), Feature("b", has_missing=True), Feature("c", "category", tuple("xyz"), True)))
NUMBERS = [-1.0, 0.0, 0.1, 1.0, 2.0, 3.0, math.nan]
ROWS = np.array(list(product(NUMBERS, NUMBERS, [-1.0, 0.0, 1.0, 2.0, math.nan])))
MATRICES = [ROWS, np.asfortranarray(ROWS), sparse.csr_array(ROWS)]

A = Literal(Threshold(0, 1.0))
B = Literal(Threshold(1, 0.0), holds=False)
C = Literal(InSet(2, (0, 2)))
NESTED = Graph.from_steps([Step(0, A), Step(1, B), Step(2, Leaf(1)), Step(1, C), Step(2, Leaf(2)), Step(0, Leaf(0))])
LINES = (ScoreLine(A, 2, (ScoreLine(C, 3), ScoreLine(1, 0.5))), ScoreLine(B, -1))
SCORE = Graph.from_score(Score((ClassScore(2, 2, ()), ClassScore(0, 0, LINES))))

thresholds = st.builds(Threshold, st.integers(0, 1), st.sampled_from([0.0, 1.0, 2.0, math.inf]), st.booleans())
category_sets = st.builds(InSet, st.just(2), st.sets(st.integers(0, 2)).map(sorted).map(tuple), st.booleans())
literals = st.builds(Literal, thresholds | category_sets, st.booleans())
leaves = st.integers(0, 2).map(Leaf)
points = st.sampled_from([-2.0, 0.0, 0.1, 0.2, 0.3, 1.0])
plain_lines = st.builds(ScoreLine, literals | st.integers(0, 1), points)
outer_lines = st.builds(ScoreLine, literals, points, st.lists(plain_lines, max_size=3).map(tuple))


@st.composite
def blocks(draw, depth=0):
    """The steps of a block, which may end without a leaf of its own unless it is the outermost."""
    steps = []
    for _ in range(draw(st.integers(0, 3 - depth))):
        steps += [Step(depth, draw(literals)), *draw(blocks(depth + 1))]
    if depth == 0 or not steps or draw(st.booleans()):
        steps.append(Step(depth, draw(leaves)))
    return steps


@st.composite
def scores(draw):
    labels = draw(st.lists(st.integers(0, 2), min_size=1, max_size=3, unique=True))
    lines = st.lists(plain_lines | outer_lines, max_size=4).map(tuple)
    return Score(tuple(ClassScore(label, draw(points), draw(lines)) for label in labels))


graphs = blocks().map(Graph.from_steps) | scores().map(Graph.from_score)


def is_met(literal, row):
    test, holds = literal
    value = row[test.feature]
    if math.isnan(value):
        return test.missing == holds
    return (value > test.value if isinstance(test, Threshold) else value in test.codes) == holds


def follow(steps, row):
    """Return the index of the deciding step, and the number of tests that were read."""
    readable_depth = 0
    tests_read = 0
    for index, (depth, item) in enumerate(steps):
        if depth > readable_depth:
            continue
        if isinstance(item, Leaf):
            return index, tests_read
        tests_read += 1
        readable_depth = depth + 1 if is_met(item, row) else depth
    raise AssertionError("no step decides the row")


def add_up(total, row):
    """Return a total, and the number of lines that were read."""
    result = total.base
    pending = list(total.lines)
    lines_read = 0
    while pending:
        line = pending.pop(0)
        lines_read += 1
        if not isinstance(line.item, Literal):
            result += line.points * (SCHEMA[line.item].fill if math.isnan(row[line.item]) else row[line.item])
        elif is_met(line.item, row):
            result += line.points
            pending[:0] = line.inner
    return result, lines_read


def rule_set(graph, curve=()):
    return RuleSet.with_support(graph, SCHEMA, np.array([5, 6, 7]), ROWS, np.arange(len(ROWS)) % 3, curve=curve)


@given(blocks())
def test_a_nested_list_decides_as_its_steps_say_and_as_its_rules_do(steps):
    graph = Graph.from_steps(steps)
    assert graph.steps() == steps
    deciding_steps, tests_read = zip(*(follow(steps, row) for row in ROWS), strict=True)
    rules = list(graph.rules())
    is_applicable = [[all(is_met(literal, row) for literal in rule.literals) for rule in rules] for row in ROWS]
    evaluator = Evaluator(graph, SCHEMA)
    for matrix in MATRICES:
        assert tuple(evaluator.leaves(matrix)) == deciding_steps
        assert tuple(evaluator.terms_read(matrix)) == tests_read
        assert evaluator.positions(matrix).tolist() == np.argmax(is_applicable, axis=1).tolist()
    assert [graph.rule(position) for position in range(graph.rule_count)] == rules


@given(scores())
def test_a_score_is_added_from_left_to_right_and_the_first_highest_total_wins(score):
    results = np.array([[add_up(total, row) for total in score.totals] for row in ROWS])
    totals = results[:, :, 0]
    winners = totals.argmax(axis=1).tolist()
    evaluator = Evaluator(Graph.from_score(score), SCHEMA)
    for matrix in MATRICES:
        assert evaluator.totals(matrix).tolist() == totals.tolist()
        assert evaluator.positions(matrix).tolist() == winners
        assert evaluator.labels(matrix).tolist() == [score.totals[winner].label for winner in winners]
        assert evaluator.terms_read(matrix).tolist() == results[:, :, 1].sum(axis=1).tolist()


def test_a_score_forgets_the_words_of_the_block_of_sparse_rows_before():
    rows = np.zeros((130, 2))
    rows[:64] = 2.0
    schema, _ = Schema.infer(rows)
    score = Score((ClassScore(0, 1, (ScoreLine(0, 3), ScoreLine(Literal(Threshold(1, 1.0), holds=False), 5))),))
    totals = Evaluator(Graph.from_score(score), schema).totals(sparse.csr_array(rows))
    assert totals[:, 0].tolist() == [7] * 64 + [6] * 66


def test_the_form_is_what_a_reader_sees():
    builder = GraphBuilder()
    inner = builder.branch(C.condition, builder.leaf(1), builder.leaf(2))
    root = builder.branch(A.condition, inner, builder.leaf(0))
    tree = builder.tree(root)
    listed = Graph.from_list([Rule((A, B), Leaf(1)), Rule((C,), Leaf(2)), Rule((), Leaf(0))])
    assert Graph.from_steps(listed.steps()) == listed
    assert Graph.from_steps(tree.steps()).nodes == tree.nodes

    graphs = [listed, NESTED, Graph.from_steps(tree.steps()), tree, builder.dag(root), SCORE]
    assert [rule_set(graph).form for graph in graphs] == ["list", "nested", "tree", "tree", "graph", "score"]


def test_a_tree_may_test_a_conjunction():
    steps = [Step(0, A), Step(1, B), Step(2, C), Step(3, Leaf(1)), Step(1, Leaf(2)), Step(0, Leaf(0))]
    assert Graph.from_steps(steps).form == "tree"


def test_a_nested_rule_keeps_only_the_tighter_of_two_bounds():
    tighter = Literal(Threshold(0, 2.0))
    graph = Graph.from_steps([Step(0, A), Step(1, tighter), Step(2, Leaf(1)), Step(1, Leaf(2)), Step(0, Leaf(0))])
    assert [rule.literals for rule in graph.rules()] == [(tighter,), (A,), ()]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([], "end with a leaf"),
        ([Step(0, A), Step(1, Leaf(0))], "end with a leaf"),
        ([Step(0, A), Step(0, Leaf(0))], "one level deeper"),
        ([Step(0, A), Step(2, Leaf(1)), Step(0, Leaf(0))], "one level deeper"),
        ([Step(0, Leaf(1)), Step(0, Leaf(0))], "last of its block"),
    ],
)
def test_steps_that_could_not_be_read_are_refused(steps, cause):
    with pytest.raises(ValueError, match=cause):
        Graph.from_steps(steps)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (A.condition, 1),
        (Threshold(0, 1.0, missing=True), 1),
        (InSet(2, (0, 1, 2)), 3),
        (InSet(2, (0,), missing=True), 2),
        (InSet(2, (), missing=True), 1),
        (MofN(2, (A, B, C)), 4),
        (WeightedSum(Sum((0, 1, C.condition), (3.0, -2.0, 1.0)), 12.0), 4),
    ],
)
def test_the_length_of_a_condition(condition, expected):
    assert condition_length(condition) == expected


@given(blocks())
def test_a_nested_list_measures_as_its_rules_do_but_for_its_shared_tests(steps):
    graph = Graph.from_steps(steps)
    tests = [item.condition for _, item in steps if isinstance(item, Literal)]
    as_list = measure(Graph.from_list(list(graph.rules())))
    assert measure(graph) == replace(as_list, node_count=len(tests), length=sum(map(condition_length, tests)))


def test_a_shared_test_counts_once_in_the_length():
    assert measure(NESTED) == Size(3, 3, 4 / 3, 4 / 3, term_count=4, node_count=3, length=4)
    assert measure(Graph.from_list(list(NESTED.rules()))).length == 5
    assert measure(SCORE) == Size(2, 3, 2.0, 1.5, term_count=4, node_count=4, length=5)


def test_budgets_of_length_and_of_a_scores_terms():
    assert broken_budget(SCORE, 2, 1, 4, max_length=5) is None
    assert broken_budget(SCORE, None, None, None, max_length=4) == "a length of 5, but max_length is 4"
    assert broken_budget(SCORE, None, None, 1) == "a condition of 4 terms, but max_terms is 1"
    assert broken_budget(NESTED, None, 1, None) == "a rule of 2 conditions, but max_conditions is 1"
    assert [screen_length(class_count) for class_count in (2, 5, 10)] == [40, 40, 80]


def test_the_thresholds_of_a_score_are_placed_and_its_bases_stay():
    def score_with(threshold):
        test = Literal(Threshold(0, threshold), holds=False)
        return Graph.from_score(Score((ClassScore(0, 6.8, (ScoreLine(test, 1, (ScoreLine(test, 2),)),)),)))

    schema, rows = Schema.infer(np.array([[6.6], [6.7], [6.8], [6.9]]))
    assert ThresholdPlacer(schema, rows).place_all(score_with(6.8)) == score_with(6.85)


def test_a_score_is_counted_by_class():
    rules = rule_set(SCORE)
    assert rules.predict({"a": 3, "b": 0, "c": "x"}).tolist() == [5]
    assert rules.classes_without_rules == [6]
    assert rules.support.counts.sum(axis=1).tolist() == np.bincount(rules.evaluator.positions(ROWS)).tolist()
    assert rules.predict_proba({"a": 0, "b": 0, "c": "x"}).argmax() == 2
    assert repr(rules) == "<RuleSet of a score of length 5 by hand>"


@given(graph=graphs)
def test_saved_rules_come_back_whole(graph, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "form.json"
    rules = rule_set(graph, [CurvePoint(np.int64(2), 4, 1, 5, "score")])
    rules.save(path)
    loaded = rulelens.load(path)
    assert (loaded.graph, loaded.record.curve) == (graph, rules.record.curve)
    assert loaded.to_json() == rules.to_json()


def load_edited(graph, old, new, folder):
    text = rule_set(graph).to_json()
    assert old in text
    (folder / "rules.json").write_text(text.replace(old, new))
    return rulelens.load(folder / "rules.json")


def test_an_edited_score_runs_as_edited_and_loses_its_counts(tmp_path):
    rules = load_edited(SCORE, '"base": 2.0', '"base": 99', tmp_path)
    assert set(rules.decide(ROWS)) == {2}
    assert not rules.support.is_known


@pytest.mark.parametrize(
    ("graph", "old", "new", "cause"),
    [
        (SCORE, '"label": 2', '"label": 3', "class 3 is out of range"),
        (SCORE, '"label": 2', '"label": 0', "one total for each class"),
        (SCORE, '"feature": 1, "points"', '"feature": -1, "points"', "feature -1 is out of range"),
        (SCORE, '"feature": 1, "points"', '"feature": 2, "points"', "feature 2 holds categories"),
        (SCORE, '"points": 0.5', '"points": NaN', "not a finite number"),
        (SCORE, '"points": 0.5', '"points": 0.5, "inner": [{"feature": 0, "points": 1}]', "makes a test"),
        (SCORE, '3.0, "inner": []', '3.0, "inner": [{"feature": 0, "points": 1}]', "cannot have inner lines"),
        (SCORE, '"nodes": []', '"nodes": [{"label": 0, "proven": false}]', "a score has no nodes"),
        (SCORE, '"shape": "score"', '"shape": "list"', "have no score"),
        (NESTED, '"shape": "nested"', '"shape": "list"', "do not have the shape 'list'"),
        (NESTED, '"shape": "nested"', '"shape": "tree"', "do not have the shape 'tree'"),
        (NESTED, '"feature": 0', '"feature": 2', "feature 2 holds categories"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(graph, old, new, cause, tmp_path):
    with pytest.raises(rulelens.InputError, match=cause):
        load_edited(graph, old, new, tmp_path)


def places_in(container):
    """Yield each list or dict inside some JSON with each of its keys."""
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from places_in(container[key])


@settings(max_examples=300)
@given(graph=graphs, data=st.data())
def test_after_any_edit_a_file_is_refused_or_runs_as_it_reads(graph, data, tmp_path_factory):
    document = json.loads(rule_set(graph).to_json())
    container, key = data.draw(st.sampled_from(list(places_in(document.get("score", document["nodes"])))))
    container[key] = data.draw(st.integers(-1, 12) | st.sampled_from([None, True, 0.5, "x", [], {}]))
    path = tmp_path_factory.getbasetemp() / "edited.json"
    path.write_text(json.dumps(document))
    try:
        rules = rulelens.load(path)
    except rulelens.InputError:
        return
    if rules.graph.score is None:
        steps = rules.graph.steps()
        expected = [follow(steps, row)[0] for row in ROWS]
    else:
        expected = [np.argmax([add_up(total, row)[0] for total in rules.graph.score.totals]) for row in ROWS]
    assert rules.evaluator.leaves(ROWS).tolist() == expected
