import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from skops.io import dump

import rulelens
from rulelens.cli import reasons as reasons_command
from rulelens.errors import InputError, RulesWarning
from rulelens.rules.conditions import InSet, Literal, Sum, Threshold
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema

# The typical house has an area of 10 and an age of 5, and is in Brno.
HOUSES = pd.DataFrame(product(range(21), range(11), ["Brno", "Brno", "Prague"]), columns=["area", "age", "town"])
AREA, AGE, TOWN = range(3)
IN_PRAGUE = InSet(TOWN, (1,))
LARGE = Formula(0.3, Sum((AREA, AGE, IN_PRAGUE), (3.0, -1.0, 20.0)))
FORMULAS = Graph.from_list(
    [
        Rule((Literal(Threshold(AREA, 4.5, missing=True)),), Leaf(0, formula=LARGE)),
        Rule((), Leaf(0, formula=Formula(12.0))),
    ]
)
LINES = (ScoreLine(AREA, 3.0), ScoreLine(Literal(IN_PRAGUE), 25.0, (ScoreLine(AGE, -2.0),)))
POINTS = Graph.from_score(Score((ClassScore(0, 4.0, LINES),)))
HOUSE = {"area": 14, "age": 9, "town": "Prague"}


def price(rows):
    return 3.0 * rows["area"] - rows["age"] + 20 * (rows["town"] == "Prague") + 10


def rules_of(graph):
    schema, rows = Schema.infer(HOUSES)
    graph = graph.with_bounds(Bounds(6.0, 75.0))
    return RuleSet.with_support(graph, schema, np.array(["price"], object), rows, price(HOUSES).to_numpy())


RULES = {"formulas": rules_of(FORMULAS), "points": rules_of(POINTS)}


def test_a_number_is_taken_apart_into_its_terms_or_lines():
    (formula,) = RULES["formulas"].explain(HOUSE).to_dict("records")
    assert formula == {
        "number": 1,
        "rule": "area > 4.5",
        "label": 53.3,
        "values": HOUSE,
        "points": {"constant term": 0.3, "3*area": 42, "-age": -9, "town = Prague": 20},
        "total": 53.3,
    }
    points = RULES["points"].explain(HOUSE)["points"].item()
    assert points == {"starting points": 4, "3*area": 42, "town = Prague": 25, "town = Prague AND -2*age": -18}


@pytest.mark.parametrize("form", RULES)
def test_the_points_add_up_to_the_total_before_the_bounds(form):
    explained = RULES[form].explain(HOUSES)
    assert np.allclose([sum(points.values()) for points in explained["points"]], explained["total"])
    assert explained["total"].max() > 75
    assert explained["label"].tolist() == explained["total"].clip(6, 75).tolist() == list(RULES[form].predict(HOUSES))


def test_points_are_those_that_are_printed():
    houses = pd.DataFrame({"built": [1990, 2000, 2010, 2020], "area": [30, 50, 70, 90]})
    is_large = Literal(Threshold(1, 40.0, missing=True))
    lines = (ScoreLine(0, 0.5), ScoreLine(is_large, -2070.0, (ScoreLine(1, 2.0), ScoreLine(0, 1.0))))
    graph = Graph.from_score(Score((ClassScore(0, -900.0, lines),))).with_bounds(Bounds(0, 500))
    schema, rows = Schema.infer(houses)
    rules = RuleSet.with_support(graph, schema, np.array(["price"]), rows, rows[:, 1])
    assert "per unit of (built - 2000)" in rules.to_text()
    assert rules.explain(houses[-1:])["points"].item() == {
        "starting points": 100,
        "0.5*(built - 2000)": 10,
        "area > 40": 10,
        "2*(area above 40)": 100,
        "area > 40 AND (built - 2000)": 20,
    }
    assert rules.predict(houses[-1:]).item() == 240


def test_tiny_points_keep_their_digits():
    graph = Graph.from_score(Score((ClassScore(0, 0.0, (ScoreLine(AREA, 1.1e-12),)),)))
    schema, rows = Schema.infer(HOUSES)
    rules = RuleSet.with_support(graph.with_bounds(Bounds(0, 3e-11)), schema, np.array(["y"]), rows, rows[:, AREA])
    assert rules.explain(HOUSE)["points"].item() == {"1.1e-12*area": pytest.approx(1.54e-11, rel=1e-12, abs=0)}


def test_reasons_give_the_models_own_amounts_from_a_typical_row():
    houses = pd.DataFrame([HOUSE, {"area": 10, "age": 5, "town": "Brno"}, {"area": 20, "age": 4, "town": "Brno"}])
    found = rulelens.reasons(RULES["points"], price, houses)
    assert found.columns.tolist() == ["label", "reasons", "evidence", "typical", "gap"]
    assert found[["label", "typical", "gap"]].to_numpy().tolist() == [[63, 35, -10], [35, 35, -1], [66, 35, -2]]
    assert found["reasons"].tolist() == [
        [
            "town is Prague, not Brno, which raises price by 20",
            "area is 14, above the typical 10, which raises price by 12",
            "age is 9, above the typical 5, which lowers price by 4",
        ],
        [],
        ["area is 20, above the typical 10, which raises price by 30"],
    ]


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_every_amount_holds_up_when_the_model_is_asked(unit):
    def model(rows):
        return unit * price(rows) * np.sqrt(1 + rows["age"])

    rules = rulelens.extract(model, HOUSES, method="cart", output="number", max_length=2)
    found = rulelens.reasons(rules, model, HOUSES[::23])
    checks = found["evidence"].explode().dropna()
    assert len(checks) > len(found)
    for row, check in checks.items():
        changed = HOUSES.loc[[row]].assign(**{check["column"]: check["compared_with"]})
        assert check["effect"] == pytest.approx(found["label"][row] - model(changed).item(), rel=1e-5, abs=0)
        assert check["verdict"] == ("raises" if check["effect"] > 0 else "lowers")


def test_values_that_each_reach_a_ceiling_are_changed_in_turn():
    def capped(rows):
        return np.where((rows["area"] > 12) | (rows["town"] == "Prague"), 70.0, 30.5)

    (check,) = rulelens.reasons(RULES["points"], capped, HOUSE)["evidence"].item()
    assert check["column"] in ("area", "town")
    assert (check["effect"], check["verdict"]) == (39.5, "raises with others")


def test_reasons_keep_to_exclude_and_max_queries():
    with pytest.warns(RulesWarning, match="rests on the excluded 'town' in 1 row"):
        found = rulelens.reasons(RULES["points"], price, HOUSE, exclude=["town"])
    assert [check["column"] for check in found["evidence"].item()] == ["area", "age"]
    with pytest.warns(RulesWarning, match="max_queries ran out"):
        found = rulelens.reasons(RULES["points"], price, HOUSE, max_queries=3)
    assert len(found["reasons"].item()) == 1


def test_words_are_reasons_for_a_number():
    def stars(texts):
        return np.array([2.5 + 2 * ("great" in text) - ("slow" in text) for text in texts])

    texts = ["great food", "slow food", "great but slow", "plain food"] * 5
    rules = rulelens.extract(stars, texts, method="cart", output="number", classes=["stars"])
    found = rulelens.reasons(rules, stars, texts[2:4])
    assert found["reasons"].tolist() == [
        ['text contains "great", which raises stars by 2', 'text contains "slow", which lowers stars by 1'],
        [],
    ]
    changed = rulelens.counterfactual(rules, texts[2:3], stars, at_least=4)
    assert (changed.label, changed.confirmed, stars(changed.row).item()) == (4.5, True, 4.5)


def test_explain_sets_the_models_number_beside_the_rules():
    (found,) = rulelens.explain(RULES["points"], HOUSE, price).to_dict("records")
    assert (found["label"], found["network_label"], found["gap"], len(found["reasons"])) == (53, 63, -10, 3)
    with pytest.raises(InputError, match=r"for many, use rulelens\.reasons"):
        rulelens.explain(RULES["points"], HOUSES, price)


def test_the_command_writes_amounts(tmp_path, capsys):
    X = HOUSES[["area", "age"]]
    model = LinearRegression().fit(X, 2.5 * X["area"] - X["age"])
    dump(model, tmp_path / "model.skops")
    rulelens.extract(model, X, method="cart", max_length=2, classes=["price"]).save(tmp_path / "rules.json")
    X[-1:].to_csv(tmp_path / "new.csv", index=False)
    files = [str(tmp_path / name) for name in ("rules.json", "new.csv", "model.skops")]
    assert reasons_command.main([*files[:2], "--model", files[2], "--count", "1"]) == 0
    written = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert written.columns.tolist() == ["label", "reason_1", "typical", "gap"]
    assert written["reason_1"].item() == "area is 20, above the typical 10, which raises price by 25"


@settings(max_examples=30)
@given(st.sampled_from(list(RULES)), st.integers(0, len(HOUSES) - 1), st.integers(0, len(HOUSES) - 1), st.booleans())
def test_a_change_is_the_smallest_that_reaches_a_value(form, start, other, is_minimum):
    rules = RULES[form]
    numbers = rules.predict(HOUSES)
    house = HOUSES.iloc[start]
    distances = abs(HOUSES["area"] - house["area"]) / 20 + abs(HOUSES["age"] - house["age"]) / 10
    distances += HOUSES["town"] != house["town"]
    # The value is one that the rules give, so the change may have to land exactly on it.
    value = numbers[other]
    reaches = numbers >= value if is_minimum else numbers <= value
    found = rules.counterfactual(HOUSES.iloc[[start]], **{"at_least" if is_minimum else "at_most": value})
    assert found.distance == pytest.approx(distances[reaches].min())
    assert found.label == rules.predict(found.row).item()
    assert found.label >= value if is_minimum else found.label <= value


@pytest.mark.parametrize("form", RULES)
def test_the_model_confirms_a_change_even_beyond_the_rules_bounds(form):
    rules = RULES[form]
    assert rules.counterfactual(HOUSE, at_least=80) is None
    found = rulelens.counterfactual(rules, HOUSE, price, at_least=80, fixed=["age"])
    assert (found.change, found.label, found.confirmed) == ({"area": (14, 20)}, 81, True)
    assert found.rules_label == rules.predict(found.row).item()
    assert rulelens.counterfactual(rules, HOUSE, price, at_most=63).change == {}


def test_a_change_that_only_the_rules_show_is_not_confirmed():
    found = rulelens.counterfactual(RULES["points"], HOUSE, lambda rows: np.full(len(rows), 50.5), at_most=20)
    assert (found.confirmed, found.network_label) == (False, 50.5)
    assert found.label == found.rules_label <= 20


@pytest.mark.parametrize("goal", [{}, {"to": 30}, {"at_least": 1, "at_most": 9}])
def test_a_number_needs_one_value_to_reach(goal):
    with pytest.raises(InputError, match="either at_least= or at_most="):
        RULES["points"].counterfactual(HOUSE, **goal)


def test_a_value_must_be_finite_and_is_not_for_classes():
    with pytest.raises(InputError, match="at_most must be a finite number"):
        RULES["points"].counterfactual(HOUSE, at_most=np.nan)
    classes = rulelens.extract(lambda rows: rows["age"] > 4, HOUSES, method="cart")
    with pytest.raises(InputError, match="name it as to="):
        classes.counterfactual(HOUSE, at_least=1)
