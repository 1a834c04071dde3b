import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rulelens
from rulelens import InputError
from rulelens.comparison.ordering import changes_first
from rulelens.networks.base import MLPNetwork
from rulelens.networks.mlp import MLP, Layer
from rulelens.networks.options import ModelOptions
from rulelens.networks.text import text_schema
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.size import length
from rulelens.schema import Feature, Schema


def applicants(count, seed=0):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.integers(18, 80, count),
        "job": rng.choice(["nurse", "pilot", "clerk", "cook"], count),
        "debt": rng.normal(size=count),
        "income": rng.normal(size=count),
    }
    return pd.DataFrame(columns)


X = applicants(800)


def by_means(rows):
    return np.where(rows["income"] > rows["debt"], "accept", "refuse")


def over(age):
    return lambda rows: np.where(rows["age"] > age, "accept", "refuse")


def flipped(model, region):
    return lambda rows: np.where(region(rows) == (model(rows) == "accept"), "refuse", "accept")


def listed(comparison):
    return comparison.by_rule[["rule", "label"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("count", "region", "size"),
    [
        (800, lambda rows: (rows["age"] > 60) & (rows["job"] == "nurse"), 2),
        (800, lambda rows: rows["age"].between(30, 39) | (rows["job"] == "cook"), 3),
        (3000, lambda rows: (rows["age"] > 70) & (rows["job"] == "pilot") & (rows["debt"] > 1), 3),
    ],
    ids=["one region", "two regions", "under 1% of the rows"],
)
def test_a_planted_change_is_recovered_exactly(count, region, size):
    rows = applicants(count)
    comparison = rulelens.compare(by_means, flipped(by_means, region), rows)
    fresh = applicants(5000, seed=1)

    assert comparison.changed == pytest.approx(region(rows).mean())
    assert (comparison.precision, comparison.recall) == (1, 1)
    assert comparison.rules.size.length == size
    assert ((comparison.rules.predict(fresh) != "unchanged") == region(fresh)).all()
    assert set(comparison.by_rule["label"]) == {"accept <-> refuse"}


def test_a_region_is_shown_although_most_of_its_rows_stay():
    is_changed = (X["age"] > 60) & (np.random.default_rng(1).random(len(X)) < 0.4)
    comparison = rulelens.compare(np.full(len(X), "accept"), np.where(is_changed, "refuse", "accept"), X, max_length=1)

    assert comparison.rules.to_frame()["label"].tolist() == ["accept -> refuse", "unchanged"]
    assert comparison.recall > 0.9


def test_the_figures_are_those_of_the_held_back_rows_by_their_weights():
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    comparison = rulelens.compare(by_means, over(40), X, "cart", sample_weight=weights, max_length=3)

    rows, weights = X[weights > 0], weights[weights > 0]
    is_changed = by_means(rows) != over(40)(rows)
    is_marked = comparison.rules.predict(rows) != "unchanged"
    held_weights = weights * comparison.is_held_back
    assert comparison.is_held_back.mean() == pytest.approx(0.25, abs=0.01)
    assert comparison.changed == pytest.approx(np.average(is_changed, weights=weights))
    assert comparison.transitions["share"].sum() == pytest.approx(comparison.changed)
    assert comparison.precision == pytest.approx(np.average(is_changed, weights=held_weights * is_marked))
    assert comparison.recall == pytest.approx(np.average(is_marked, weights=held_weights * is_changed))
    assert comparison.rules.classes_without_rules and "No rule gives" not in str(comparison)
    assert comparison.by_rule["recall"].sum() == pytest.approx(comparison.recall)


def test_held_back_rows_reach_neither_the_rules_nor_the_queries():
    asked = []

    def new(rows):
        asked.append(rows)
        return over(50)(rows)

    first = rulelens.compare(over(40), new, X, effort=0.1)
    asked.clear()
    marked = X.assign(debt=np.where(first.is_held_back, X["debt"] + 1000, X["debt"]))
    second = rulelens.compare(over(40), new, marked, effort=0.1)

    assert second.rules.to_json() == first.rules.to_json()
    assert pd.concat(asked[1:])["debt"].max() < 100


@pytest.mark.parametrize("kind", ["saved predictions", "rules", "an estimator of other columns"])
def test_models_of_different_kinds(kind):
    rows = X.assign(code=X["age"] % 3 * 4)
    encoder = make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough")
    estimator = make_pipeline(encoder, LogisticRegression(max_iter=1000))
    old = {
        "saved predictions": lambda: over(40)(rows),
        "rules": lambda: rulelens.extract(over(40), rows, "cart"),
        "an estimator of other columns": lambda: estimator.fit(rows[["code", "age"]], over(40)(rows)),
    }[kind]()

    assert listed(rulelens.compare(old, over(50), rows, effort=0.1)) == [["40 < age <= 50", "accept -> refuse"]]


def test_a_column_that_neither_model_takes_is_no_feature():
    old = LogisticRegression().fit(X[["age"]], over(40)(X))
    new = LogisticRegression().fit(X[["debt", "age"]], over(50)(X))

    assert rulelens.compare(old, new, X, "cart").rules.schema.names == ["age", "debt"]


def test_one_model_at_two_thresholds():
    def risk(rows):
        return (rows["age"] - 0.5) / 100

    comparison = rulelens.compare(risk, risk, X, classes=["repaid", "default"], new_threshold=0.2, effort=0.1)

    assert listed(comparison) == [["20 < age <= 50", "repaid -> default"]]
    assert "The old model's answer is default where its probability of that class is over 0.5." in str(comparison)
    assert "The new model's answer is default where its probability of that class is at least 0.2." in str(comparison)


def test_both_text_models_get_the_same_edited_texts():
    rng = np.random.default_rng(0)
    words = ["good", "bad", "plot", "cast", "refund", "slow", "long", "music", "story", "scene", "actor", "end"]
    texts = [" ".join(rng.choice(words, 4)) for _ in range(200)]
    old = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, ["good" in text for text in texts])

    def new(batch):
        return old.predict(batch) ^ np.array(["refund" in text.split() for text in batch])

    comparison = rulelens.compare(old, new, texts, max_queries=1000, effort=0.1)

    assert listed(comparison) == [['text contains "refund"', "False <-> True"]]
    assert (comparison.precision, comparison.recall) == (1, 1)


def test_networks_with_words_of_their_own_stay_within_max_queries():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["good", "bad", "plot", "cast", "slow", "long", "end"], 4)) for _ in range(200)]
    schema, _ = text_schema(texts, ModelOptions())

    def likes(*words):
        weights = np.outer(np.isin(schema.names, [f"text:{word}" for word in words]), [0.0, 2.0])
        return MLPNetwork(schema, np.array(["no", "yes"]), MLP([Layer(weights, np.array([1.0, 0.0]))]))

    comparison = rulelens.compare(likes("good"), likes("good", "cast"), texts, max_queries=600, effort=0.1)

    assert (comparison.precision, comparison.recall, comparison.rules.size.length) == (1, 1, 2)


@pytest.mark.parametrize(
    ("change", "label"),
    [
        (lambda jobs: jobs.map(lambda job: "idle"), "changed to idle"),
        (lambda jobs: jobs.map({"nurse": "pilot", "pilot": "clerk", "clerk": "cook", "cook": "nurse"}), "changed"),
    ],
)
def test_with_many_classes_one_rule_holds_many_changes(change, label):
    new = X["job"].where(X["age"] <= 60, change(X["job"]))
    comparison = rulelens.compare(X["job"], new, X.drop(columns="job"), "cart")

    assert listed(comparison) == [["age > 60", label]]
    assert len(comparison.transitions) == 4
    assert ("Only the new model gives idle." in str(comparison)) == ("idle" in label)


def test_identical_models():
    comparison = rulelens.compare(by_means, by_means, X)

    assert comparison.changed == 0
    assert set(comparison.rules.predict(X)) == {"unchanged"}
    assert str(comparison) == "No decision changes: the two models agree on all 800 rows."


def test_too_few_changes_are_not_held_back():
    rows = pd.DataFrame({"age": range(100)})
    comparison = rulelens.compare(over(96), over(98), rows, "cart")

    assert comparison.changed == pytest.approx(0.02)
    assert np.isnan(comparison.recall)
    assert "the rules below are untested" in str(comparison)


def test_classes_are_matched_by_label_or_refused():
    def as_flag(rows):
        return rows["age"] > 40

    with pytest.raises(InputError, match=r"'accept', 'refuse' and the new one False, True.*new_classes="):
        rulelens.compare(over(40), as_flag, X)
    assert rulelens.compare(over(40), as_flag, X, new_classes=["refuse", "accept"]).changed == 0
    assert rulelens.compare(over(40)(X), np.char.upper(over(40)(X)), X).changed == 0


@pytest.mark.parametrize(
    ("given_settings", "message"),
    [
        ({"new_threshold": 0.3}, "with the new model, threshold=0.3 cuts a probability"),
        ({"old_output": "odds"}, "with the old model, output"),
        ({"max_queries": 10}, "max_queries=10 is fewer than the 800 rows"),
        ({"monotone": {"age": 1}}, "cannot take monotone"),
        ({"method": "auto"}, "needs one method"),
    ],
)
def test_bad_settings(given_settings, message):
    with pytest.raises(InputError, match=message):
        rulelens.compare(over(40), over(50), X, **given_settings)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.lists(st.booleans(), min_size=1, max_size=2), st.integers(0, 1)), max_size=3), st.booleans()
)
def test_putting_changes_first_keeps_every_answer(drawn, default):
    features = itertools.count()
    rules = [Rule(tuple(Literal(Threshold(next(features), 0.5), h) for h in holds), Leaf(c)) for holds, c in drawn]
    graph = Graph.from_list([*rules, Rule((), Leaf(int(default)))])
    schema = Schema(tuple(Feature(f"x{index}") for index in range(6)))
    rows = np.array(list(itertools.product([0.0, 1.0], repeat=6)))

    reordered = changes_first(graph)

    assert (Evaluator(reordered, schema).labels(rows) == Evaluator(graph, schema).labels(rows)).all()
    assert length(reordered) <= length(graph)


def premium(rows):
    return 200.0 + 5 * rows["age"]


def dearer_for_the_old(rows):
    return premium(rows) + 80 * (rows["age"] > 65) - 40 * (rows["age"] <= 25) + 2


def test_two_numbers_differ_where_they_are_over_a_tolerance_apart():
    rows = applicants(600)
    comparison = rulelens.compare(premium, dearer_for_the_old, rows, "cart", output="number")
    expected = np.select([rows["age"] > 65, rows["age"] <= 25], ["higher", "lower"], "unchanged")
    assert comparison.rules.predict(rows).tolist() == expected.tolist()
    assert comparison.tolerance == pytest.approx(dearer_for_the_old(rows).std() / 5, rel=0.05)
    assert comparison.changed == pytest.approx(np.mean(expected != "unchanged"))
    assert comparison.moves.tolist() == (dearer_for_the_old(rows) - premium(rows)).tolist()
    assert comparison.transitions.set_index("direction")["rows"]["lower"] == (rows["age"] <= 25).sum()

    wide = rulelens.compare(premium, dearer_for_the_old, rows, "ann_dt", output="number", tolerance=50, max_rules=2)
    assert wide.by_rule[["rule", "label"]].to_numpy().tolist() == [["age > 65", "higher"]]
    assert f"The answer moves by more than 50 on {(rows['age'] > 65).sum()} of 600 rows" in str(wide)
    assert "on none of the 600 rows" in str(rulelens.compare(premium, premium, rows, "cart", output="number"))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"output": "number", "new_threshold": 400}, "old model predicts a number and the new one gives classes"),
        ({"output": "number", "threshold": 400, "tolerance": 1}, "tolerance=1 is for models that predict a number"),
        ({"output": "number", "tolerance": -1}, "tolerance must be a finite number of at least 0"),
    ],
)
def test_numbers_that_cannot_be_compared_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        rulelens.compare(premium, dearer_for_the_old, applicants(50), "cart", **given)


def test_a_missed_target_is_warned_of():
    new = flipped(by_means, lambda rows: rows["debt"] * rows["income"] > 0.3)
    with pytest.warns(UserWarning, match="reached the target fidelity"):
        rulelens.compare(by_means, new, X, target_fidelity=1, max_length=1, effort=0.1)
