import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import rulelens
from rulelens.induction.teacher import Teacher
from rulelens.induction.variation import significance
from rulelens.networks.problem import Problem


def box(frame):
    return np.where((frame["a"] > 0.3) & (frame["b"] <= 0.7), "in", "out")


@pytest.fixture(scope="module")
def square():
    return pd.DataFrame(np.random.default_rng(0).integers(0, 11, (600, 4)) / 10, columns=list("abcd"))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_cart_finds_a_box_with_short_thresholds(square, criterion):
    rules = rulelens.extract(box, square, "cart", criterion=criterion)
    assert rules.to_frame().set_index("label").loc["in", "rule"] == "a > 0.35 AND b <= 0.75"
    assert rules.size.rule_count == 3


@pytest.mark.parametrize("criterion", ["entropy", "fidgain", "var", "absvar-var"])
def test_ann_dt_finds_a_box(square, criterion):
    rules = rulelens.extract(box, square, "ann_dt", criterion=criterion)
    assert (rules.predict(square) == box(square)).all()
    assert rules.size.index_count == 2


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_cart_equals_scikit_learn_where_binning_loses_nothing(criterion):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 30, (2000, 5)).astype(float)
    weights = rng.normal(size=(5, 4))

    def model(rows):
        return (rows - 15) @ weights

    ours = rulelens.extract(model, X, "cart", max_rules=20, criterion=criterion)
    theirs = DecisionTreeClassifier(max_leaf_nodes=20, criterion=criterion).fit(X, model(X).argmax(axis=1))
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_missing_values_get_a_rule_of_their_own():
    X = pd.DataFrame({"dose": [1.0, 2.0, np.nan, 4.0, np.nan, 6.0]})
    rules = rulelens.extract(lambda rows: rows["dose"].isna(), X, "cart")
    assert rules.to_frame()["rule"].tolist() == ["dose is missing", "dose is not missing"]


def test_significance_singles_out_the_feature_that_moves_the_output(square):
    problem = Problem.of(lambda rows: 6 * rows["c"] - 3.1, square, output="logits")
    scores = significance(Teacher(problem), problem.rows, np.arange(600), np.random.default_rng(0))
    assert scores[2] > 0.9
    assert np.abs(scores[[0, 1, 3]]).max() < 0.3


def test_a_constant_network_gives_one_rule(square):
    with pytest.warns(rulelens.RulesWarning, match="the model gives the class 1 to every row"):
        rules = rulelens.extract(lambda rows: np.tile([0.2, 0.8], (len(rows), 1)), square, "ann_dt")
    assert rules.to_text().splitlines() == [
        "              covers  agrees",
        "1. ALWAYS  1    100%    100%",
        "",
        "The model gives the class 1 to every training row, so there is no decision to explain.",
    ]
    assert "gives the class 1 to every training row" in rules.to_html()
