import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import rulelens
from rulelens._core.deadline import Deadline
from rulelens._core.gaps import r_squared
from rulelens.extractors.distill.material import Material
from rulelens.extractors.distill.numbers.formula_nodes import NodeFitter
from rulelens.extractors.distill.numbers.formula_tree import PrunableTree, TreeLimits
from rulelens.extractors.distill.numbers.rounding import short_amounts
from rulelens.extractors.distill.numbers.squared_error import NumberScale
from rulelens.extractors.distill.queries import QuerySource
from rulelens.networks.problem import Problem
from rulelens.rules.formula import Bounds
from rulelens.rules.size import length

QUICK = {"output": "number", "effort": 0.15}


def houses(count=600, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "area": rng.integers(20, 200, count),
            "age": rng.integers(0, 90, count),
            "year": rng.integers(2000, 2025, count),
            "town": rng.choice(["Brno", "Prague", "Zlin"], count),
            "noise": rng.normal(size=count),
        }
    )


def additive(rows):
    return 5000 + 120 * rows["area"] - 3000 * (rows["age"] > 40) + 7000 * (rows["town"] == "Prague")


def bent(rows):
    return 100 * rows["area"] + 300 * np.maximum(rows["area"] - 120, 0) + 50 * (rows["year"] - 2010)


def by_town(rows):
    return np.where(rows["town"] == "Prague", 300 * rows["area"] + 1000, 9000 - 50 * rows["age"])


def smooth(rows):
    return np.sqrt(rows["area"]) * (100 - rows["age"]) + 200 * np.sin(rows["year"] / 3)


def fidelity(rules, model):
    rows = houses(seed=1)
    return r_squared(rules.predict(rows), np.asarray(model(rows), float))


def test_an_additive_model_comes_back_with_its_own_amounts():
    rules = rulelens.extract(additive, houses(), **QUICK)
    assert rules.size.length == 3
    rows = houses(seed=1)
    assert rules.predict(rows).tolist() == rules.graph.bounds.clip(additive(rows)).tolist()


def test_a_bend_is_found_and_read_as_one_line():
    rules = rulelens.extract(bent, houses(), form="score", max_length=4, output="number")
    assert fidelity(rules, bent) > 0.9999
    assert "per unit of (year - 2010)" in rules.to_text()
    assert {"+300  per unit of area above 120", "+300  per unit of area below 120"} & {
        line.strip() for line in rules.to_text().splitlines()
    }


@pytest.mark.parametrize(("jump", "is_kept"), [(100, False), (3000, True)])
def test_a_bend_keeps_only_a_jump_that_matters(jump, is_kept):
    rows = houses()
    saved = bent(rows) + jump * (rows["area"] > 120) + 300 * np.sin(1000 * rows["noise"])
    rules = rulelens.extract(saved.to_numpy(), rows, form="score", max_length=4, output="number")
    assert ("and per unit of area" in rules.to_text()) == is_kept


@pytest.mark.parametrize("form", ["tree", "list"])
def test_each_side_of_a_test_gets_its_own_formula(form):
    rules = rulelens.extract(by_town, houses(), form=form, **QUICK)
    formulas = {(formula.constant, formula.sum.weights) for formula in rules.graph.formulas.values()}
    assert formulas == {(1000, (300,)), (9000, (-50,))}
    assert rules.size.length == 3


@pytest.mark.parametrize(
    "budgets",
    [{"max_length": 1}, {"max_rules": 1}, {"max_rules": 5, "max_terms": 1}, {"max_conditions": 2, "form": "list"}],
)
def test_budgets_hold_and_rules_beat_the_mean(budgets):
    rules = rulelens.extract(smooth, houses(), **budgets, **QUICK)
    assert rules.size.length <= budgets.get("max_length", 40)
    assert rules.size.rule_count <= budgets.get("max_rules", 41)
    assert fidelity(rules, smooth) > 0.5


def test_points_beat_a_tree_of_constants_at_equal_length_and_trace_a_curve():
    rules = rulelens.extract(smooth, houses(), max_length=10, **QUICK)
    tree = rulelens.extract(smooth, houses(), method="cart", max_length=10, output="number")
    assert 1 - fidelity(rules, smooth) < (1 - fidelity(tree, smooth)) / 3
    assert rules.curve["fidelity"].iloc[0] < 0.8 < rules.curve["fidelity"].iloc[-1]


def test_the_units_do_not_matter():
    small, large = (
        rulelens.extract(lambda rows, unit=unit: unit * additive(rows), houses(), **QUICK) for unit in (1e-9, 1e9)
    )
    np.testing.assert_allclose(large.predict(houses()), 1e18 * small.predict(houses()), rtol=1e-12)


def test_the_bounds_let_a_sum_follow_a_probability():
    def risk(rows):
        return special.expit((rows["area"] - 110) / 8)

    rules = rulelens.extract(risk, houses(), max_length=1, **QUICK)
    assert fidelity(rules, risk) > 0.99
    assert rules.graph.bounds == (0, 1)


def test_monotone_points_never_fall_even_where_the_model_does():
    rules = rulelens.extract(smooth, houses(), monotone={"year": 1, "age": -1}, max_length=10, **QUICK)
    rows = houses(40, seed=2)
    for column, direction, values in [("year", 1, range(1990, 2035)), ("age", -1, range(-10, 120, 3))]:
        answers = np.array([rules.predict(rows.assign(**{column: value})) for value in values])
        assert (direction * np.diff(answers, axis=0) >= 0).all()
    assert fidelity(rules, smooth) > 0.7


@pytest.mark.parametrize("row_count", [300, 20_000])
def test_one_extreme_row_is_followed_and_does_not_hide_the_others(row_count):
    rows = houses(row_count)
    rows.loc[row_count - 2, "area"] = 99_999
    rules = rulelens.extract(additive, rows, **QUICK)
    np.testing.assert_allclose(rules.predict(rows), additive(rows), rtol=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_a_number_that_differs_in_one_row_gets_a_rule_for_it(seed):
    rows = houses(200).assign(castle=np.arange(200) == seed)
    rules = rulelens.extract(lambda rows: 5.0 + rows["castle"], rows, form="tree", seed=seed, **QUICK)
    assert rules.predict(rows).tolist() == (5.0 + rows["castle"]).tolist()


def test_of_many_categories_those_that_move_the_number_get_lines():
    rng = np.random.default_rng(0)
    streets = [f"street {number}" for number in range(150)]
    rows = pd.DataFrame({"street": rng.permutation(streets[:120] * 12 + streets[120:] * 8)})
    rows["noise"] = rng.normal(size=len(rows))
    premiums = dict.fromkeys(streets[:120], 0.0) | dict(zip(streets[120:], rng.uniform(50, 500, 30), strict=True))
    saved = rows["street"].map(premiums).to_numpy()
    rules = rulelens.extract(saved, rows, form="score", max_length=30, **QUICK)
    assert r_squared(rules.predict(rows), saved) > 0.98


def test_a_slope_for_one_category_stands_under_that_category():
    def dearer_in_prague(rows):
        return 100.0 * rows["age"] + 50 * rows["area"] * (rows["town"] == "Prague")

    rules = rulelens.extract(dearer_in_prague, houses(), form="score", **QUICK)
    assert "+50  per unit of area where town = Prague" in rules.to_text()
    assert rules.size.length == 3


def test_a_large_offset_hides_neither_a_used_column_nor_an_ignored_one():
    def arrival(rows):
        return 1.7e9 + 20 * rows["area"] + 10 * rows["age"]

    rows = houses()
    rules = rulelens.extract(arrival, rows.assign(guess=arrival(rows)), **QUICK)
    assert rules.graph.features == [0, 1]


def test_words_get_points_for_being_present():
    rows = sparse.random_array((400, 30), density=0.2, rng=0, format="csr")
    names = [f"w{index}" for index in range(30)]

    def stars(texts):
        present = (texts > 0).toarray()
        return 3.0 + 2 * present[:, 4] - present[:, 9]

    rules = rulelens.extract(stars, rows, feature_names=names, **QUICK)
    assert rules.graph.features == [4, 9]
    assert rules.predict(rows).tolist() == stars(rows).tolist()


def test_missing_values_and_saved_predictions_need_no_queries():
    rows = houses().astype({"age": float})
    rows.loc[::5, "age"] = np.nan
    saved = 100.0 * rows["area"] + 9000 * rows["age"].isna()
    rules = rulelens.extract(saved, rows, **QUICK)
    assert rules.predict(rows).tolist() == saved.tolist()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"class_weight": "balanced"}, "gives a number"),
        ({"monotone": {"age": 1}, "form": "tree"}, "points that add up"),
    ],
)
def test_settings_that_do_not_go_with_a_number_are_refused(settings, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        rulelens.extract(smooth, houses(), **settings, **QUICK)


@pytest.mark.parametrize("is_list", [False, True])
def test_pruning_is_the_best_of_all_prunings(is_list):
    problem = Problem.of(smooth, houses(), output="number")
    rng = np.random.default_rng(0)
    source = QuerySource(problem, np.ones(1), rng)
    material = Material(source, problem, source.draw(problem, 512, False, Deadline()), False)
    fitter = NodeFitter(material, 512, 2, rng)
    tree = PrunableTree(fitter, TreeLimits(is_list, length=9, rules=5, depth=3, terms=2), 1, Deadline())

    def prunings(node):
        yield from ((size, formula.loss) for size, formula in enumerate(node.formulas))
        if node.children is not None:
            for (first, first_loss), (second, second_loss) in itertools.product(*map(prunings, node.children)):
                yield first + second + tree.split_length(node, node.literal), first_loss + second_loss

    for limit in range(10):
        least = min(loss for size, loss in prunings(tree.root) if size <= limit)
        assert tree.loss(limit) == pytest.approx(least, rel=0.05)
        assert length(tree.graph(limit)) <= limit


@pytest.mark.parametrize("seed", range(5))
def test_short_amounts_cost_at_most_their_share(seed):
    rng = np.random.default_rng(seed)
    values = np.vstack([np.ones(300), rng.normal(size=(6, 300)) + rng.normal(size=300)])
    numbers = rng.normal(size=7) * 1234.5 @ values + 500 * rng.normal(size=300)
    scale = NumberScale(numbers.mean(), numbers.std() / 10, Bounds.around(numbers))
    amounts = short_amounts(values, scale.scaled(numbers), scale, np.eye(7), np.arange(7)[::-1])
    _, (least,), _, _ = np.linalg.lstsq(values.T, numbers)
    assert np.square(numbers - amounts @ values).sum() <= 1.03 * least
    assert (amounts % 10 == 0).all()
