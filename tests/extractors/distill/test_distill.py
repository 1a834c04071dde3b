import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neural_network import MLPClassifier

import rulelens
from rulelens.extractors import Distill
from rulelens.rules.conditions import WeightedSum


def uniform(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((rows, columns))).add_prefix("x")


def fidelity(rules, model, rows):
    return rulelens.evaluate(rules, model, rows).fidelity


@pytest.mark.parametrize("seed", [0, 1])
def test_xor_among_noise_takes_few_rules(seed):
    X = uniform(1000, 10, seed)
    network = MLPClassifier((64, 32, 16), "tanh", learning_rate_init=0.01, max_iter=400, random_state=seed)
    network.fit(X - 0.5, (X["x0"] > 0.5) ^ (X["x1"] > 0.5))
    rules = rulelens.extract(network, X - 0.5, max_rules=6, seed=seed)
    assert rules.size.rule_count <= 6
    assert fidelity(rules, network, uniform(2000, 10, 9) - 0.5) >= 0.96


def boxes(rows):
    return np.select([(rows["x0"] > 0.5) & (rows["x1"] <= 0.3), rows["x2"] > 0.8], ["a", "b"], "c")


@pytest.mark.parametrize("max_rules", [None, 16])
def test_a_known_list_comes_back_with_nothing_added(max_rules):
    rules = rulelens.extract(boxes, uniform(800, 6).round(2), max_rules=max_rules)
    assert (rules.size.rule_count, rules.size.term_count) == (3, 3)
    assert {(test.feature, test.value) for test in rules.graph.conditions} == {(0, 0.5), (1, 0.305), (2, 0.805)}
    assert fidelity(rules, boxes, uniform(1000, 6, 1).round(2)) == 1


def test_a_plane_comes_back_with_its_small_whole_weights():
    def plane(rows):
        return 2 * rows["x0"] - 3 * rows["x1"] + rows["x2"] > 0.2

    rules = rulelens.extract(plane, uniform(1000, 5), max_rules=2, max_conditions=1, max_terms=4)
    (test,) = rules.graph.conditions
    assert isinstance(test, WeightedSum)
    assert dict(zip(test.sum.inputs, np.abs(test.sum.weights), strict=True)) == {0: 2, 1: 3, 2: 1}
    assert fidelity(rules, plane, uniform(2000, 5, 1)) > 0.99


def test_topics_come_back_as_lists_of_words():
    X = sparse.random_array((1500, 30), density=0.08, rng=np.random.default_rng(0), format="csr")
    X.data += 0.5

    def model(rows):
        return rows[:, [3, 7, 11]].sum(axis=1) > 0

    rules = rulelens.extract(model, X, feature_names=[f"w{index}" for index in range(30)], max_rules=2)
    assert rules.to_frame()["rule"].str.fullmatch(r'mentions (any|none) of \{("w(3|7|11)"(, )?){3}\}').iloc[0]
    assert fidelity(rules, model, X) == 1


@pytest.mark.parametrize("terms", [1, 3])
def test_more_categories_than_the_search_has_bins(terms):
    rng = np.random.default_rng(0)
    X = uniform(3000, 2).assign(shop=[f"s{int(300**share)}" for share in rng.random(3000)])

    def model(rows):
        return rows["shop"].isin(["s1", "s4", "s9"]) | (rows["x0"] > 0.9)

    rules = rulelens.extract(model, X, max_rules=3, max_terms=terms, effort=0.1)
    assert fidelity(rules, model, X) > 0.995
    assert len(max(rules.to_frame()["rule"], key=len)) < 100


def test_the_networks_answers_on_impossible_rows_do_not_mislead():
    def rows_from(seed):
        cells = np.random.default_rng(seed).integers(0, 3, (700, 9))
        return pd.DataFrame(np.column_stack([cells, cells.sum(axis=1) % 3])).add_prefix("c")

    def model(rows):
        is_possible = rows.iloc[:, :9].sum(axis=1) % 3 == rows["c9"]
        return ((rows["c0"] > 0) & (rows["c1"] > 0)) == is_possible

    assert fidelity(rulelens.extract(model, rows_from(0), max_rules=32), model, rows_from(1)) == 1


def test_class_weights_give_a_rare_class_its_rule():
    def model(rows):
        return np.select([(rows["x0"] > 0.9) & (rows["x1"] > 0.9), rows["x2"] + rows["x3"] > 1], ["rare", "b"], "a")

    X = uniform(2000, 4)
    with pytest.warns(rulelens.RulesWarning, match="no rule gives the classes 'rare'"):
        plain = rulelens.extract(model, X, max_rules=3, effort=0.1)
    assert plain.classes_without_rules == ["rare"]
    assert "No rule gives these classes: rare." in plain.to_text()
    for weights in "balanced", {"rare": 50}:
        weighted = rulelens.extract(model, X, max_rules=3, effort=0.1, class_weight=weights)
        assert rulelens.evaluate(weighted, model, X).per_class["fidelity"]["rare"] > 0.9
    with pytest.raises(rulelens.InputError, match="fails at 'other'"):
        rulelens.extract(model, X, class_weight={"other": 2})


def diagonal(rows):
    return rows["x0"] + rows["x1"] > 1


def test_the_curve_rises_and_is_stored(tmp_path):
    rulelens.extract(diagonal, uniform(1500, 3), max_rules=8, curve=True, effort=0.2).save(tmp_path / "rules.json")
    curve = rulelens.load(tmp_path / "rules.json").curve.set_index("rule_count")["fidelity"]
    assert curve.index.tolist() == [1, 2, 3, 4, 6, 8]
    # A staircase of n boxes misses 1 / (4 (n + 1)) of the square or more, and one box alone a sixth.
    assert curve[[1, 2, 8]].tolist() == pytest.approx([0.5, 5 / 6, 0.965], abs=0.05)


@pytest.mark.parametrize("max_rules", [None, 64])
def test_a_target_gives_the_smallest_list_that_reaches_it(max_rules):
    extractor = Distill(target_fidelity=0.99, max_rules=max_rules).fit(boxes, uniform(800, 6).round(2))
    assert (extractor.rules_.size.rule_count, extractor.details_["held_back_fidelity"]) == (3, 1)


def test_a_missed_target_gives_the_best_list_and_a_warning():
    X = uniform(800, 6).round(2)
    with pytest.warns(rulelens.RulesWarning, match="no rules within the budgets reached the target fidelity 0.99"):
        assert rulelens.extract(diagonal, X, max_rules=3, target_fidelity=0.99).size.rule_count == 3


@pytest.mark.parametrize("rows", [2, 3, 40])
@pytest.mark.parametrize("terms", [1, 2])
def test_very_few_rows(rows, terms):
    X = pd.DataFrame({"x0": np.linspace(0, 1, rows), "x1": 0.4, "gone": np.nan})
    assert fidelity(rulelens.extract(diagonal, X, max_rules=16, max_terms=terms), diagonal, X) == 1
