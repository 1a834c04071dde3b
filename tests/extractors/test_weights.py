"""Weights of rows, against tables in which the rows are repeated or left out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

import rulelens

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")


def applicants(count, rng):
    jobs = np.array(["clerk", "nurse", "pilot", "poet", "smith", "vet"])
    return pd.DataFrame(
        {"age": rng.integers(18, 80, count), "debt": rng.normal(size=count), "job": rng.choice(jobs, count)}
    )


def model(rows):
    merit = np.sin(rows["age"] / 9) + rows["debt"] + rows["job"].isin(["nurse", "poet", "vet"])
    return np.digitize(merit, [0, 1])


@pytest.mark.parametrize("method", ["cart", "c45", "cn2"])
@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), budget=st.sampled_from([{"max_rules": 9}, {"max_length": 8}]))
def test_whole_weights_are_repeated_rows_and_zero_is_an_absent_row(method, seed, budget):
    rng = np.random.default_rng(seed)
    X = applicants(400, rng)
    weights = rng.integers(0, 5, len(X))
    weighted = rulelens.extract(model, X, method, sample_weight=weights, **budget)
    repeated = rulelens.extract(model, X.loc[X.index.repeat(weights)], method, **budget)
    pd.testing.assert_frame_equal(weighted.to_frame(), repeated.to_frame())
    assert weighted.predict_proba(X).tolist() == repeated.predict_proba(X).tolist()
    assert weighted.support.row_count == np.count_nonzero(weights)


def test_large_whole_weights_are_binned_as_the_repeated_rows_are():
    rng = np.random.default_rng(0)
    X = applicants(600, rng)
    weights = rng.integers(1, 80, len(X))
    weighted = rulelens.extract(model, X, "cart", sample_weight=weights, max_rules=12)
    repeated = rulelens.extract(model, X.loc[X.index.repeat(weights)], "cart", max_rules=12)
    assert weighted.graph == repeated.graph


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_fractional_weights_on_any_scale_give_the_tree_of_scikit_learn(criterion, scale):
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(300, 3))
    labels = (X.sum(axis=1) + rng.integers(10, size=len(X))) > 33
    weights = rng.lognormal(size=len(X))
    rules = rulelens.extract(labels, X, "cart", sample_weight=weights * scale, criterion=criterion, max_rules=6)
    reference = DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=6).fit(X, labels, weights)
    assert rules.predict(X).tolist() == reference.predict(X).tolist()
    assert rules.support.effective_count == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert rules.classes_[rules.predict_proba(X).argmax(axis=1)].tolist() == rules.predict(X).tolist()


@pytest.mark.parametrize("budget", [{"max_rules": 2, "curve": True}, {"max_length": 1}])
def test_the_curve_of_distill_counts_the_weights(budget):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(1000, 2)).round(3)

    def noisy_where_light(rows):
        return np.where(rows[:, 1] < 0.5, rows[:, 0] > 0.5, np.sin(5000 * rows[:, 0]) > 0)

    weights = np.where(X[:, 1] < 0.5, 1000, 1)
    rules = rulelens.extract(noisy_where_light, X, sample_weight=weights, effort=0.1, **budget)
    # Without the weights, it would be about 0.75.
    assert rules.curve["fidelity"].max() > 0.97


def test_a_very_light_row_can_still_get_a_rule():
    X = np.arange(10.0).reshape(-1, 1)
    rules = rulelens.extract(lambda rows: rows[:, 0] > 8, X, "cart", sample_weight=[1.5] * 9 + [1e-30])
    assert rules.predict(X).tolist() == [False] * 9 + [True]


def test_weighted_support_is_saved_and_guarded_by_the_checksum(tmp_path):
    X = pd.DataFrame({"age": [20, 30, 50, 60]})
    rules = rulelens.extract(lambda rows: rows["age"] > 40, X, "cart", sample_weight=[0.125, 0.125, 0.25, 0.5])
    rules.save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path / "rules.json")
    assert loaded.to_frame().set_index("label")["coverage"].to_dict() == {True: 0.75, False: 0.25}
    assert loaded.to_json() == rules.to_json()
    assert "75" in loaded.to_text()

    (tmp_path / "rules.json").write_text(rules.to_json().replace("0.75", "0.5"))
    assert not rulelens.load(tmp_path / "rules.json").support.is_known


@pytest.mark.parametrize(
    "container",
    [
        np.asarray,
        sparse.coo_array,
        pl.DataFrame,
        lambda values: values.tolist(),
        lambda values: (values[:, :1], values[:, 1:]),
        lambda values: {"left": values[:, :1], "right": values[:, 1:]},
    ],
)
def test_rows_of_weight_zero_leave_any_container_and_the_saved_predictions(container):
    values = np.array([[1.0, 5], [2, 5], [3, 5], [4, 5], [999, 5]])
    predictions = pd.Series(["low", "low", "high", "high", "odd"])
    rules = rulelens.extract(predictions, container(values), "cart", sample_weight=[1, 1, 1, 1, 0])
    assert rules.classes_.tolist() == ["high", "low"]
    assert rules.schema[0].high == 4
    assert rules.support.weighting is None


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, 2], "has 2 weights, but the data has 3 rows"),
        ([1, -2, -1], "2 negative weights, the first at position 1"),
        ([1, None, 1], "1 missing weight"),
        (pd.Series([1, None, 1], dtype="Int64"), "1 missing weight"),
        ([1, np.inf, 1], "1 infinite weight"),
        ([0, 0, 0], "every weight in sample_weight is 0"),
        ([1e308] * 3, "too large"),
        (["a", "b", "c"], "not made of numbers"),
        ({"yes": 2}, "not made of numbers"),
        (np.ones((3, 2)), r"shape \(3, 2\)"),
        (2, r"shape \(\)"),
        ("w", r"sample_weight=table\['w'\]"),
    ],
)
def test_bad_weights_are_refused_before_the_model_is_asked(weights, cause):
    def unasked(rows):
        pytest.fail("the model was asked")

    for function in rulelens.extract, rulelens.select:
        with pytest.raises(rulelens.InputError, match=cause):
            function(unasked, np.ones((3, 1)), sample_weight=weights)


def test_weights_whose_index_has_another_order_are_refused():
    X = pd.DataFrame({"age": [20, 30, 50], "weight": [1, 2, 3]})
    with pytest.raises(rulelens.InputError, match=r"sample_weight.loc\[X.index\]"):
        rulelens.extract(lambda rows: rows["age"] > 40, X[["age"]], "cart", sample_weight=X["weight"][::-1])
