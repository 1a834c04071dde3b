"""Figures, drift and reliance for rules that give a number, against scikit-learn and known answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.svm import LinearSVC

import rulelens
from rulelens import InputError
from rulelens.evaluation.closeness import Closeness, r_squared_interval
from rulelens.evaluation.overlap import overlap
from rulelens.rules.conditions import Sum
from rulelens.rules.formula import Formula
from rulelens.rules.graph import Graph, Leaf


def draw(seed, count=400):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {"area": rng.uniform(0, 10, count), "age": rng.uniform(0, 10, count), "sex": rng.choice(["f", "m"], count)}
    ).assign(noise=rng.normal(size=count))


def price(rows):
    return 30 * rows["area"] - 6 * rows["age"] + 20 * (rows["sex"] == "m")


X = draw(0)
FRESH = draw(1)
TRUTH = price(FRESH) + 25 * FRESH["noise"]


@pytest.fixture(scope="module")
def rules():
    return rulelens.extract(price, X, "cart", output="number", classes=["price"], max_rules=4)


def test_the_figures_are_those_of_scikit_learn(rules):
    found = rulelens.evaluate(rules, price, FRESH, TRUTH)
    answers = rules.predict(FRESH)
    for figures, first, second in [
        ((found.fidelity, found.mean_gap, found.p95_gap), answers, price(FRESH)),
        ((found.accuracy, found.mean_error, found.p95_error), answers, TRUTH),
        ((found.network_accuracy, found.network_mean_error, found.network_p95_error), price(FRESH), TRUTH),
    ]:
        p95 = np.sort(np.abs(first - second))[379]
        assert figures == pytest.approx((r2_score(second, first), mean_absolute_error(second, first), p95))
    assert found.gives_number
    assert f"mean_gap={found.mean_gap:.4g}" in repr(found)
    assert rulelens.evaluate(rules, price, FRESH).accuracy is None


def test_a_weight_counts_like_repeated_rows(rules):
    weights = np.arange(len(FRESH)) % 3
    repeated = np.repeat(np.arange(len(FRESH)), weights)
    weighted = rulelens.evaluate(rules, price, FRESH, TRUTH, sample_weight=weights)
    plain = rulelens.evaluate(rules, price, FRESH.iloc[repeated], TRUTH.iloc[repeated])
    for name in "fidelity", "mean_gap", "p95_gap", "accuracy", "p95_error", "network_accuracy":
        assert getattr(weighted, name) == pytest.approx(getattr(plain, name))
    np.testing.assert_allclose(weighted.drift.table["mean_gap"], plain.drift.table["mean_gap"])


def test_folds_pool_to_the_whole(rules):
    parts = [rulelens.evaluate(rules, price, rows).closeness for rows in (FRESH[:100], FRESH[100:])]
    assert Closeness.pooled(parts).gaps == rulelens.evaluate(rules, price, FRESH).closeness.gaps


def test_the_interval_covers_the_true_r_squared_as_often_as_it_says():
    rng = np.random.default_rng(0)
    hits = 0
    for _ in range(400):
        expected = rng.normal(size=200)
        low, high = r_squared_interval(expected + rng.normal(scale=0.5, size=200), expected, rng.uniform(1, 3, 200))
        hits += low <= 0.75 <= high
    assert 0.92 <= hits / 400 <= 0.98


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("n/a", "1 cell of text, such as 'n/a'"),
        (None, "1 missing cell, the first at position 3"),
        (np.inf, "infinite"),
        (1e200, "too large"),
    ],
)
def test_a_bad_cell_in_the_target_is_named(rules, cell, cause):
    y = TRUTH.tolist()
    y[3] = cell
    with pytest.raises(InputError, match=cause):
        rulelens.evaluate(rules, price, FRESH, y)


def test_a_probability_is_compared_with_whether_the_class_is_true():
    rows = FRESH[["area", "age"]]
    y = np.where(TRUTH > 130, "dear", "cheap")
    model = LogisticRegression().fit(rows, y)
    rules = rulelens.extract(model, rows, "cart", output="number", max_rules=3)
    found = rulelens.evaluate(rules, model, rows, y)
    assert found.network_accuracy == pytest.approx(r2_score(y == "dear", model.predict_proba(rows)[:, 1]))
    assert found.decision == "The model's answer is its probability of the class dear."
    with pytest.raises(InputError, match="probability of 'dear', which is none of the true labels"):
        rulelens.evaluate(rules, model, rows, y == "dear")

    model = LinearSVC().fit(rows, y)
    with pytest.raises(InputError, match="score, which has no true value"):
        rulelens.evaluate(rulelens.extract(model, rows, "cart", output="number", max_rules=3), model, rows, y)


def test_drift_finds_the_rule_whose_gap_grew_and_no_other(rules):
    assert all(rulelens.evaluate(rules, price, draw(seed)).drift.moved.empty for seed in range(1, 6))
    drift = rulelens.evaluate(rules, lambda rows: price(rows) + 150 * (rows["area"] > 8.5), FRESH).drift
    dearest = rules.evaluator.positions(rules.encode(FRESH.nlargest(1, "area")))[0] + 1
    assert drift.moved.index.tolist() == [dearest]
    assert "mean gap rose from" in str(drift)
    assert "coverage fell" in str(rulelens.evaluate(rules, price, FRESH[FRESH["area"] < 5]).drift)


def test_the_drift_of_a_single_formula_names_no_rule():
    line = rulelens.parse("ALWAYS 30*area", price, X, output="number")
    drift = rulelens.evaluate(line, lambda rows: price(rows) + 5000, FRESH).drift
    first, second = str(drift).splitlines()
    assert first.startswith("The mean gap moved beyond chance") and "mean gap rose from" in second


def test_an_effect_is_how_far_the_answer_moves(rules):
    found = rulelens.reliance(rules, price, X, sensitive=["sex", "noise"])
    table = found.to_frame()
    # Two uniform draws are a third of their range apart on average, and two sexes differ half of the time.
    assert table["network"].to_dict() == pytest.approx({"area": 100, "age": 20, "sex": 10, "noise": 0}, rel=0.1)
    assert table["network_favours"][["area", "age"]].tolist() == ["higher", "lower"]
    sex, noise = found.sensitive
    assert (sex.changed, noise.changed) == pytest.approx((20, 0))
    assert sex.class_shares["price"].diff().iloc[1] == pytest.approx(20)
    assert "area (more raises the answer), age (more lowers the answer)" in found.to_text()
    assert "Changing only sex can move the model's answer by 20 on average" in found.to_text()


def test_the_features_of_formulas_count_towards_overlap(rules):
    def line(*features):
        formula = Formula(0.0, Sum(features, (1.0,) * len(features)))
        graph = Graph((Leaf(0, formula=formula),), bounds=rules.graph.bounds)
        return rulelens.RuleSet.with_support(graph, rules.schema, rules.record.classes, rows, price(X).to_numpy())

    rows = rules.schema.encode(X)
    assert overlap(line(0, 1), line(0), rows) == pytest.approx(2 / 3)
