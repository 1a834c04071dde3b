import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import rulelens
from rulelens.auditing.subgroups import concentrations
from rulelens.networks.base import MLPNetwork
from rulelens.networks.mlp import MLP, Layer
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.rules.graph import Graph, Leaf, Step
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Analyser, Vocabulary


def network(X):
    """Says "yes" above an income of 50, except for young pilots."""
    says = (X["income"] > 50) & ~((X["job"] == "pilot") & (X["age"] <= 35))
    return np.where(says, "yes", "no")


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(18, 80, 3000),
        "income": rng.uniform(0, 100, 3000).astype("float32"),
        "job": pd.Categorical(rng.choice(["cook", "nurse", "pilot", None], 3000)),
    }
    X = pd.DataFrame(columns).rename(index="person {}".format)
    y = np.where(rng.random(3000) < np.where(X["income"] > 50, 0.4, 0.02), "maybe", network(X))
    rules = rulelens.extract(network, X, method="cart", max_rules=2)
    return rules, X, rulelens.audit(rules, network, X, y)


def test_the_weakest_rule_comes_first_with_its_interval(people):
    rules, X, audit = people
    weakest, accepted = audit.agreement.iloc[0], X[rules.predict(X) == "yes"]
    assert (weakest["label"], weakest["rows"]) == ("yes", len(accepted))
    assert weakest["low"] < weakest["agreement"] == (network(accepted) == "yes").mean() < weakest["high"] < 1


def test_a_planted_region_is_found(people):
    region = people[2].regions.iloc[0]
    assert all(part in region["region"] for part in ("job = pilot", "age <= 3", "income > "))
    assert region["share"] > 0.85 and region["rate"] > 0.85


def test_a_score_is_audited_by_class(people):
    tree, X, _ = people
    score = Score((ClassScore(0, 5, ()), ClassScore(1, 0, (ScoreLine(1, 0.1),))))
    rules = rulelens.RuleSet(replace(tree.record, graph=Graph.from_score(score)))
    audit = rulelens.audit(rules, network, X)
    assert audit.agreement["label"].tolist() == ["yes", "no"]
    assert audit.agreement["rule"].tolist() == rules.to_frame().loc[[2, 1], "rule"].tolist()
    assert audit.agreement.loc[2, "agreement"] == (network(X[X["income"] > 50]) == "yes").mean()
    assert "job = pilot" in audit.regions.loc[0, "region"]
    assert rules.predict(audit.counterexample_rows).tolist() == ["yes"]
    assert network(audit.counterexample_rows).tolist() == ["no"]


def test_a_nested_list_is_audited_as_the_list_of_its_rules(people):
    tree, X, _ = people
    earns_well = Literal(Threshold(1, 50.0))
    is_pilot = Literal(InSet(2, (2,)))
    steps = [Step(0, earns_well), Step(1, is_pilot), Step(2, Leaf(0)), Step(1, Leaf(1)), Step(0, Leaf(0))]
    nested = Graph.from_steps(steps)
    graphs = [nested, Graph.from_list(list(nested.rules()))]
    audits = [rulelens.audit(rulelens.RuleSet(replace(tree.record, graph=graph)), network, X) for graph in graphs]
    assert audits[0].to_text() == audits[1].to_text()


def test_noise_has_no_regions():
    rng = np.random.default_rng(1)
    schema, matrix = Schema.infer(rng.random((1000, 20)))
    searches = (concentrations(rng.random(1000) < 0.1, matrix, schema, [], rng, np.ones(1000)) for _ in range(20))
    assert sum(len(list(found)) for found in searches) <= 2


def test_counterexamples_are_small_changes_inside_their_rule(people):
    rules, X, audit = people
    found, rows = audit.counterexamples, audit.counterexample_rows
    assert len(found) and rows.dtypes.equals(X.dtypes)
    assert rules.explain(rows)["number"].tolist() == found.index.tolist()
    assert network(rows).tolist() == found["network_label"].tolist()
    assert (found["network_label"] != found["label"]).all()
    for (_, example), (_, row) in zip(found.iterrows(), rows.iterrows(), strict=True):
        start = X.loc[example["row"]]
        assert network(X.loc[[example["row"]]])[0] == example["label"]
        assert row.drop(list(example["change"])).equals(start.drop(list(example["change"])))
        assert abs(row["age"] - start["age"]) < 15


def test_errors_that_rules_and_network_share_are_flagged(people):
    errors = people[2].shared_errors
    assert errors["label"].tolist() == ["yes"] and errors["low"].iloc[0] < 0.4 < errors["high"].iloc[0]


def test_exact_rules_have_no_findings(people):
    rules, X, _ = people
    audit = rulelens.audit(rules, rules, X[:300])
    assert (len(audit.regions), len(audit.counterexamples), audit.shared_errors) == (0, 0, None)
    assert "disagrees with 0 of the 2 rules" in str(audit) and "Where not to trust" in audit.to_html()


def test_the_report_shows_rows_only_when_asked(people):
    audit = people[2]
    name = audit.counterexamples["row"].iloc[0]
    assert name in audit.to_html(rows=True) and name in audit.to_text()
    assert "person" not in audit.to_html() + audit._repr_html_()


def test_the_same_seed_gives_the_same_audit_and_one_row_is_enough(people):
    rules, X, _ = people
    assert str(rulelens.audit(rules, network, X[:400])) == str(rulelens.audit(rules, network, X[:400]))
    assert rulelens.audit(rules, network, X[:1]).agreement["rows"].tolist() == [1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_matrices_keep_their_form(form):
    X = form(np.random.default_rng(0).poisson(0.6, (400, 200)))

    def model(rows):
        return np.column_stack([np.full(rows.shape[0], 3.5), rows @ np.r_[3.0, 1, 1, np.zeros(197)]])

    rules = rulelens.extract(model, X, method="cart", max_rules=2, feature_names=[f"w{i}" for i in range(200)])
    audit = rulelens.audit(rules, model, X)
    rows = audit.counterexample_rows
    assert rows.shape == (2, 200) and sparse.issparse(rows) == sparse.issparse(X)
    assert (model(rows).argmax(axis=1) != rules.predict(rows)).all()
    assert "w1" in audit.regions["region"].str.cat() or "w2" in audit.regions["region"].str.cat()


def test_raw_text_is_audited_against_the_network_of_its_run():
    rng, words = np.random.default_rng(0), ("prize", "lunch", "secret")
    X = pd.DataFrame({"body": [" ".join(rng.choice(words, rng.integers(4))) for _ in range(200)]})
    schema, _ = Schema.infer(X, vocabularies=[Vocabulary("body", Analyser(), words, words, (1.0,) * 3, False)])
    layer = Layer(np.array([[0, 3.0], [0, 0], [0, -2.0]]), np.array([1.5, 0]), "identity")
    model = MLPNetwork(schema, np.array(["ham", "spam"], object), MLP((layer,)))
    rules = rulelens.extract(model, X, method="cart", max_rules=2)
    audit = rulelens.audit(rules, model, X)
    rows = audit.counterexample_rows
    encoded = schema.encode(rows)
    assert len(rows["body"]) and (model.labels(encoded) != rules.decide(encoded)).all()
    assert rulelens.counterfactual(rules, {"body": "lunch"}, model).confirmed


def test_a_row_with_a_missing_category_reaches_a_pipeline(people):
    X = people[1].astype({"job": pd.StringDtype(na_value=np.nan)})
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    model = make_pipeline(encoder, LogisticRegression()).fit(X, X["income"] > 50)
    rules = rulelens.extract(model, X, method="cart", max_rules=2)
    assert rulelens.counterfactual(rules, X[X["job"].isna()].iloc[0], model).network_label in (False, True)


def test_a_change_is_checked_against_the_network(people):
    rules, X, _ = people
    cook, pilot = (X[(X["job"] == job) & (X["age"] < 30) & (X["income"] < 40)][:1] for job in ("cook", "pilot"))
    assert rulelens.counterfactual(rules, pilot, network, changeable=["income"]).confirmed is False
    assert rulelens.counterfactual(rules, pilot, network, fixed=["job"]).change.keys() == {"age", "income"}
    assert rules.counterfactual(pilot).confirmed is None
    explained = rulelens.explain(rules, cook.iloc[0], lambda rows: np.where(rows["income"] > 45, "yes", "no"))
    assert explained[["label", "new_label", "network_label"]].values.tolist() == [["no", "yes", "yes"]]


def test_thousands_of_categories_take_no_dense_indicators(people):
    X = people[1].assign(town=[f"town {row}" for row in range(3000)])
    rules = rulelens.extract(lambda rows: np.where(rows["income"] > 50, "yes", "no"), X, method="cart", max_rules=2)
    rulelens.audit(rules, network, X[:50])  # Imports and compiling would count too.
    tracemalloc.start()
    try:
        audit = rulelens.audit(rules, network, X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * 3000 * 8 / 2
    said = rules.predict(audit.counterexample_rows)
    assert "yes" in said and (network(audit.counterexample_rows) != said).all()


def test_sparse_rows_with_64_bit_indices_are_audited_like_others(people):
    def model(rows):
        age, income = rows.toarray().T
        return (income > 50) & (age > 25)

    narrow = sparse.csr_array(people[1][["age", "income"]].to_numpy(float))
    wide = sparse.csr_array((narrow.data, narrow.indices.astype(np.int64), narrow.indptr.astype(np.int64)))
    rules = rulelens.extract(model, narrow, method="cart", max_rules=2)
    assert rulelens.audit(rules, model, wide).to_text() == rulelens.audit(rules, model, narrow).to_text()
