import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

import rulelens
from rulelens._core.gaps import r_squared
from rulelens.rules.evaluator import Evaluator

TOWN_PREMIUMS = {"a": 9000, "b": 1000, "c": 8000, "d": 2000, "e": 7000, "f": 3000, "g": 6000, "h": 0}

both_methods = pytest.mark.parametrize("method", ["cart", "ann_dt"])


def extract(model, X, method="cart", **settings):
    return rulelens.extract(model, X, method, output="number", **settings)


def smooth(rows):
    return 1000 * np.sin(rows[:, 0] / 7) + 3 * rows[:, 1] * rows[:, 2] - 500


@pytest.fixture(scope="module")
def X():
    return np.random.default_rng(1).integers(0, 30, (600, 4)).astype(float)


@pytest.fixture(scope="module")
def homes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"area": rng.integers(20, 200, 300).astype(float), "town": rng.choice(list("abcdefgh"), 300)})
    frame.loc[rng.random(300) < 0.1, "area"] = np.nan
    return frame


def price(rows):
    return rows["area"].fillna(300) * 40 + rows["town"].map(TOWN_PREMIUMS)


def group_together_alike(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize("weighted", [False, True])
def test_cart_has_the_leaves_of_scikit_learn_and_loses_little_by_rounding(X, weighted):
    weights = np.random.default_rng(0).uniform(0.5, 3, len(X)) if weighted else None
    ours = extract(smooth, X, max_rules=16, sample_weight=weights)
    theirs = DecisionTreeRegressor(max_leaf_nodes=16).fit(X, smooth(X), sample_weight=weights)
    assert group_together_alike(Evaluator(ours.graph, ours.schema).leaves(X), theirs.apply(X))
    our_error, their_error = (1 - r_squared(tree.predict(X), smooth(X), weights) for tree in (ours, theirs))
    assert their_error <= our_error <= 1.003 * their_error
    assert (ours.predict(X) % 1 == 0).all()


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(-12, 12), st.sampled_from([0, -1e6, 1e6]), st.sampled_from([-1, 1]))
def test_the_unit_and_the_origin_do_not_change_the_tree(X, exponent, offset, sign):
    def rescaled(rows):
        return sign * (smooth(rows) + offset) * 10.0**exponent

    rules = extract(rescaled, X, max_rules=8)
    plain = extract(smooth, X, max_rules=8)
    assert rules.graph.conditions == plain.graph.conditions
    assert r_squared(rules.predict(X), rescaled(X)) == pytest.approx(r_squared(plain.predict(X), smooth(X)), abs=1e-3)


@pytest.mark.parametrize(
    ("method", "criterion"), [("cart", "gini"), ("ann_dt", "entropy"), ("ann_dt", "var"), ("ann_dt", "absvar-var")]
)
def test_steps_are_found_exactly(X, method, criterion):
    def tariff(rows):
        return np.where(rows[:, 1] > 14, 1234.5, np.where(rows[:, 3] > 9, 0.0, -70.25))

    rules = extract(tariff, X, method, criterion=criterion)
    assert rules.size.rule_count == 3
    assert rules.predict(X).tolist() == tariff(X).tolist()


@both_methods
def test_missing_values_and_categories_are_followed(homes, method):
    def model(rows):
        return 100.0 * rows["area"].isna() + 7.5 * rows["town"].isin(["b", "g"])

    rules = extract(model, homes, method)
    assert rules.size.rule_count == 4
    assert rules.predict(homes).tolist() == model(homes).tolist()


@both_methods
def test_sparse_rows_give_their_rules(method):
    rows = sparse.random_array((300, 50), density=0.2, rng=np.random.default_rng(0), format="csr")

    def model(batch):
        present = batch[:, [3, 8]].toarray() > 0
        return present @ [-2.5, 10.0]

    rules = extract(model, rows, method)
    assert rules.graph.features == [3, 8]
    assert rules.predict(rows).tolist() == model(rows).tolist()


@both_methods
@pytest.mark.parametrize(
    "budget", [{"max_length": 1}, {"max_length": 9}, {"max_rules": 5, "max_terms": 1}, {"max_conditions": 2}]
)
def test_budgets_are_kept_and_put_to_use(homes, method, budget):
    rules = extract(price, homes, method, **budget)
    used = {
        "max_length": rules.size.length,
        "max_rules": rules.size.rule_count,
        "max_conditions": rules.to_frame()["conditions"].max(),
        "max_terms": 1,
    }
    assert {name: used[name] for name in budget} == budget
    assert r_squared(rules.predict(homes), price(homes).to_numpy()) > 0.25


def test_one_rule_gives_the_weighted_mean():
    rules = extract(lambda rows: 100 * rows[:, 0], np.array([[0.0], [1.0]]), max_rules=1, sample_weight=[1, 3])
    (leaf,) = rules.graph.nodes
    assert leaf.formula.constant == 75


def test_whole_weights_act_as_repeated_rows(X):
    repeats = np.random.default_rng(0).integers(1, 4, len(X))
    weighted = extract(smooth, X, max_rules=8, sample_weight=repeats)
    assert weighted.graph == extract(smooth, np.repeat(X, repeats, axis=0), max_rules=8).graph


def test_queries_help_ann_dt_on_few_rows_and_its_answers_stay_within_the_bounds(X):
    few = X[:40]
    rules = {method: extract(smooth, few, method) for method in ("cart", "ann_dt")}
    fidelity = {method: r_squared(rules[method].predict(X), smooth(X)) for method in rules}
    assert fidelity["ann_dt"] > fidelity["cart"]
    graph = rules["ann_dt"].graph
    assert all(graph.bounds.low <= formula.constant <= graph.bounds.high for formula in graph.formulas.values())


@pytest.mark.parametrize(("method", "criterion"), [("cart", "entropy"), ("ann_dt", "fidgain")])
def test_a_criterion_that_counts_classes_is_refused(X, method, criterion):
    with pytest.raises(rulelens.NotApplicableError, match=f"criterion='{criterion}' needs classes"):
        extract(smooth, X, method, criterion=criterion)
