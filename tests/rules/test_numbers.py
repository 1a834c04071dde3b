import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.metrics import r2_score

import rulelens
from rulelens._core.gaps import Gaps, r_squared
from rulelens.errors import InputError
from rulelens.rules.budgets import broken_budget
from rulelens.rules.conditions import InSet, Literal, Sum, Threshold
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.renumbering import renumbered
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.rules.simplify import simplify
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema

HOUSES = pd.DataFrame(
    {
        "area": [40.0, 60.0, 100.0, 150.0, np.nan],
        "age": [50, 10, 30, 5, 20],
        "town": ["Brno", "Prague", "Prague", "Brno", "Brno"],
    }
)
AREA, AGE, TOWN = range(3)
IN_PRAGUE = InSet(TOWN, (1,))
IS_LARGE = Literal(Threshold(AREA, 80.0))
BOUNDS = Bounds(90.0, 400.0)
LARGE_HOUSE = Formula(10.0, Sum((AREA, AGE, IN_PRAGUE), (2.0, -1.0, 100.0)))
FORMULAS = Graph.from_list([Rule((IS_LARGE,), Leaf(0, formula=LARGE_HOUSE)), Rule((), Leaf(0, formula=Formula(95.0)))])
LINES = (ScoreLine(AREA, 2.0), ScoreLine(Literal(IN_PRAGUE), 50.0, (ScoreLine(AGE, -1.0),)))
POINTS = Graph.from_score(Score((ClassScore(0, 5.0, LINES),)))
PRICES = np.array([90.0, 105.0, 290.0, 300.0, 95.0])


def rules_of(graph, weights=None):
    schema, rows = Schema.infer(HOUSES)
    name = np.array(["price"], object)
    return RuleSet.with_support(graph.with_bounds(BOUNDS), schema, name, rows, PRICES, weights=weights)


def test_each_row_gets_its_rules_formula():
    assert rules_of(FORMULAS).predict(HOUSES).tolist() == [95, 95, 280, 305, 95]


def test_points_add_up_to_the_answer():
    rules = rules_of(POINTS)
    missing_area = 5 + 2 * rules.schema[AREA].fill
    assert rules.predict(HOUSES).tolist() == [90, 165, 225, 305, missing_area]


@pytest.mark.parametrize("graph", [FORMULAS, POINTS])
def test_answers_stay_within_the_bounds(graph):
    far_out = pd.DataFrame({"area": [1e9, 90], "age": [1, 1e9], "town": "Prague"})
    assert rules_of(graph).predict(far_out).tolist() == [400, 90]


def test_formulas_read_sparse_rows():
    rows = sparse.csr_array([[100.0, 0.0], [0.0, 3.0]])
    schema, encoded = Schema.infer(rows)
    graph = FORMULAS.with_formulas(lambda formula: Formula(formula.constant, Sum((0, 1), (2.0, 1.0))))
    rules = RuleSet.with_support(graph.with_bounds(BOUNDS), schema, np.array(["y"]), encoded, np.zeros(2))
    assert rules.predict(rows).tolist() == [210, 98]


def test_a_formulas_terms_count_towards_size_and_budgets():
    rules = rules_of(FORMULAS)
    assert (rules.size.length, rules.size.term_count, rules.size.index_count, rules.size.rule_index) == (4, 4, 3, 1.5)
    assert rules.terms_read(rules.encode(HOUSES)).tolist() == [1, 1, 4, 4, 1]
    assert broken_budget(rules.graph, None, None, 2) == "a condition of 3 terms, but max_terms is 2"


def test_each_rule_knows_its_mean_gap():
    assert rules_of(FORMULAS).support.mean_gaps(np.arange(2)).tolist() == [7.5, 5]
    weighted = rules_of(FORMULAS, np.array([1.0, 1.0, 4.0, 1.0, 1.0]))
    assert weighted.support.mean_gaps(np.arange(2)).tolist() == [9, 5]


@pytest.mark.parametrize("weights", [None, np.array([1.0, 0.5, 4.0, 1.0, 1.0])])
def test_rules_remember_how_closely_they_follow_the_network(weights, tmp_path):
    rules = rules_of(FORMULAS, weights)
    rules.save(tmp_path / "rules.json")
    support = rulelens.load(tmp_path / "rules.json").support
    answers = rules.predict(HOUSES)
    assert support.overall == Gaps.between(answers, PRICES, weights)
    expected, *_ = np.histogram2d(PRICES, answers, bins=30, range=[(90, 305)] * 2, weights=weights)
    assert support.grid.span == (90, 305)
    assert np.array_equal(support.grid.counts, expected)


@pytest.mark.parametrize("graph", [FORMULAS, POINTS])
def test_rules_come_back_from_their_file(graph, tmp_path):
    rules = rules_of(graph)
    rules.save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path / "rules.json")
    assert loaded.graph == rules.graph
    assert loaded.target == "price"
    assert loaded.support.gaps.tolist() == rules.support.gaps.tolist()


def test_edited_bounds_hold_and_reversed_ones_are_refused(tmp_path):
    path = tmp_path / "rules.json"
    document = json.loads(rules_of(FORMULAS).to_json())
    path.write_text(json.dumps(document | {"bounds": [0, 300]}))
    edited = rulelens.load(path)
    assert edited.predict(HOUSES).tolist() == [95, 95, 280, 300, 95]
    assert not edited.support.is_known
    path.write_text(json.dumps(document | {"bounds": [300, 0]}))
    with pytest.raises(InputError, match="lower bound"):
        rulelens.load(path)


def test_rules_are_a_regressor_and_have_no_classes():
    rules = rules_of(FORMULAS)
    assert is_regressor(rules)
    assert not hasattr(rules, "classes_")
    assert rules.score(HOUSES, PRICES) == pytest.approx(r2_score(PRICES, rules.predict(HOUSES)))
    with pytest.raises(InputError, match="give a number, price"):
        rules.predict_proba(HOUSES)


def test_simplifying_and_renumbering_keep_formulas_and_bounds():
    graph = FORMULAS.with_bounds(BOUNDS)
    assert simplify(graph) == graph
    moved = renumbered(graph, [4, 5, 6])
    assert (moved.features, moved.bounds) == ([4, 5, 6], BOUNDS)
    assert renumbered(POINTS.with_bounds(BOUNDS), [4, 5, 6]).bounds == BOUNDS


@given(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=2, unique=True).filter(lambda ends: np.ptp(ends) > 1e-3))
def test_bounds_hold_the_numbers_and_little_more(ends):
    low, high = Bounds.around(np.array(ends))
    assert low <= min(ends)
    assert max(ends) <= high
    assert high - low <= 1.03 * np.ptp(ends) + 1e-3


@given(st.integers(0, 1000))
def test_gaps_with_whole_weights_are_those_of_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    answers, expected = rng.normal(size=(2, 31))
    repeats = rng.integers(1, 4, 31)
    repeated = Gaps.between(answers.repeat(repeats), expected.repeat(repeats))
    assert Gaps.between(answers, expected, repeats.astype(float)) == pytest.approx(repeated)
    assert r_squared(answers, expected) == pytest.approx(r2_score(expected, answers))
