import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulelens
from rulelens.extractors import METHODS
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.rules.conditions import Literal, Sum, Threshold, WeightedSum
from rulelens.rules.evaluator import holds
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Branch, Graph, Leaf, Rule
from rulelens.schema import Schema


def placed(conditions, rows):
    schema, matrix = Schema.infer(np.array(rows, float).reshape(len(rows), -1))
    graph = Graph.from_list([*(Rule((Literal(test),), Leaf(1)) for test in conditions), Rule((), Leaf(0))])
    return ThresholdPlacer(schema, matrix).place_all(graph).conditions, matrix, schema


@pytest.mark.parametrize(
    ("values", "cut", "expected"),
    [
        ([6.7, 6.8, 6.9], 6.8, 6.85),
        ([6.5, 6.6, 7.1], 6.8, 6.85),  # A new row may well hold 6.8.
        ([-9999, 6.5, 6.6, 7.1, 7.2], 6.8, 6.85),
        (np.float32([6.8, 6.9, 7.0]), 6.9, 6.85),
        ([0.1, 0.1 * 3, 0.5], 0.3, 0.25),
        ([0.012345, 0.14, 0.140712], 0.14, 0.1404),
        ([0.012345, 0.130001, 0.15], 0.14, 0.14),
        ([0.4, 0.5, 0.6], 0.5, 0.5),
        ([39, 40, 41], 40, 40),
        ([1e8, 1e8 + 1000], 1e8, 1e8),
    ],
)
def test_a_threshold_moves_only_off_a_value_that_float32_changes(values, cut, expected):
    assert placed([Threshold(0, cut)], values)[0][0].value == expected


@given(
    st.lists(st.integers(-300, 300), min_size=2, max_size=30),
    st.sets(st.integers(-3000, 3000), min_size=1, max_size=8),
    st.sampled_from([np.float32, np.float64]),
)
def test_rows_keep_their_sides_and_thresholds_their_order(tenths, hundredths, kind):
    cuts = [number / 100 for number in sorted(hundredths)]
    tests, matrix, _ = placed([Threshold(0, cut) for cut in cuts], (np.array(tenths) / 10).astype(kind))
    moved = np.array([test.value for test in tests])
    assert len(moved) == len(cuts)
    assert (np.diff(moved) > 0).all()
    assert ((matrix > moved) == (matrix > np.array(cuts))).all()


def test_a_sum_is_not_cut_where_rows_tie():
    rows = np.random.default_rng(0).integers(0, 11, (300, 2)) / 10
    (test,), matrix, schema = placed([WeightedSum(Sum((0, 1), (3.0, 2.0)), 2.3)], rows)
    assert test.value in (2.25, 2.35)
    assert (holds(test, matrix, schema) == holds(test, matrix.astype(np.float32).astype(float), schema)).all()


def test_a_test_within_a_formula_moves_with_the_others_and_the_bounds_stay():
    def graph_at(cut):
        test = Threshold(0, cut)
        leaves = Leaf(0, formula=Formula(1.5)), Leaf(0, formula=Formula(2.5, Sum((Threshold(1, cut), 0), (3.0, 4.0))))
        return Graph((Branch(test, 1, 2), *leaves), bounds=Bounds(0.0, 9.0))

    schema, matrix = Schema.infer(np.array([[6.7, 6.7], [6.8, 6.8], [6.9, 6.9]]))
    assert ThresholdPlacer(schema, matrix).place_all(graph_at(6.8)) == graph_at(6.85)


@pytest.fixture(scope="module")
def measurements():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.integers(0, 11, 600) / 10, "ph": rng.integers(60, 81, 600) / 10})
    network = MLPClassifier((6,), learning_rate_init=0.02, max_iter=500, random_state=0)
    return make_pipeline(StandardScaler(), network).fit(X, X["ph"] + X["dose"] > 7.33), X


@pytest.mark.parametrize("fitted", ["float64", "float32"])
@pytest.mark.parametrize("method", [*METHODS, "weighted"])
def test_float32_and_float64_rows_get_the_same_answers(measurements, method, fitted):
    model, X = measurements
    settings = {"distill": {"effort": 0.03}, "weighted": {"effort": 0.03, "max_terms": 2}}.get(method, {})
    rules = rulelens.extract(model, X.astype(fitted), method.replace("weighted", "distill"), **settings)
    assert (rules.explain(X)["number"] == rules.explain(X.astype("float32"))["number"]).all()
