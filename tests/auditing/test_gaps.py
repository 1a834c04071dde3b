import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulelens
from rulelens.auditing.rates import Mean
from rulelens.auditing.subgroups import concentrations
from rulelens.rules.conditions import Literal, Sum, Threshold
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema

RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame(
    {"area": RNG.integers(20, 120, 800), "age": RNG.integers(0, 100, 800), "town": RNG.choice(list("abcd"), 800)},
    index=[f"house {number}" for number in range(800)],
)


def follows_rules(rows):
    return np.where(rows["area"] > 60, 2.0 * rows["area"], 100.0)


def price(rows):
    """Large houses in town c lose 30 from the age of 80, which the rules do not know."""
    is_ruin = (rows["town"] == "c") & (rows["age"] >= 80) & (rows["area"] > 60)
    return follows_rules(rows) - 30 * is_ruin + np.sin(rows["age"]) / 2


def rules_in(unit=1.0):
    large = Rule((Literal(Threshold(0, 60.5)),), Leaf(0, formula=Formula(0.0, Sum((0,), (2 * unit,)))))
    graph = Graph.from_list([large, Rule((), Leaf(0, formula=Formula(100 * unit)))])
    schema, rows = Schema.infer(HOUSES)
    graph = graph.with_bounds(Bounds(90 * unit, 240 * unit))
    return RuleSet.with_support(graph, schema, np.array(["price"], object), rows, unit * price(HOUSES).to_numpy())


RULES = rules_in()
GAPS = RULES.predict(HOUSES) - price(HOUSES)


@pytest.fixture(scope="module")
def audit():
    truth = price(HOUSES) + 8 * (HOUSES["area"] <= 60) + np.random.default_rng(1).normal(size=len(HOUSES))
    return rulelens.audit(RULES, price, HOUSES, truth, monotone={"age": 1, "area": 1}, sensitive=["town"])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_planted_gap_is_found_in_its_units_and_direction(unit):
    found = rulelens.audit(rules_in(unit), lambda rows: unit * price(rows), HOUSES, searched_rules=0)
    region = found.regions.iloc[0]
    assert all(part in region["region"] for part in ("town = c", "age >", "area >"))
    assert region["direction"] == "too high"
    assert 20 * unit < region["bias"] <= region["mean_gap"] < 31 * unit
    assert region["low"] < region["mean_gap"] < region["high"]


def test_gaps_that_are_only_noise_give_no_region():
    schema, rows = Schema.infer(HOUSES)
    generators = map(np.random.default_rng, range(20))
    weights = np.ones(len(rows))
    searches = (concentrations(rng.lognormal(size=len(rows)), rows, schema, [], rng, weights) for rng in generators)
    counts = [len(list(found)) for found in searches]
    assert sum(counts) <= 1


def test_each_rule_has_its_weighted_gap():
    weights = 1.0 + HOUSES["age"]
    found = rulelens.audit(RULES, price(HOUSES), HOUSES, sample_weight=weights)
    assert found.agreement["formula"].tolist() == ["2*area", "100"]
    assert found.agreement["direction"].tolist() == ["too high", "both ways"]
    for number, own in [(1, HOUSES["area"] > 60), (2, HOUSES["area"] <= 60)]:
        expected = [own.sum(), *(np.average(gaps[own], weights=weights[own]) for gaps in (GAPS.abs(), GAPS))]
        assert found.agreement.loc[number, ["rows", "mean_gap", "bias"]].tolist() == pytest.approx(expected)
    assert "Counterexamples. None were sought" in found.to_text()


def test_the_interval_of_a_mean_is_students():
    values = GAPS.to_numpy()[:12]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert Mean.of(values, np.full(12, 3.0)).interval() == pytest.approx(tuple(expected))


def test_the_rows_with_the_largest_gap_are_named_only_on_request(audit):
    largest = GAPS.abs().nlargest(20)
    assert audit.largest_gaps["gap"].to_dict() == pytest.approx(GAPS[largest.index].to_dict())
    assert largest.index[0] in audit.to_text()
    assert largest.index[0] in audit.to_html(rows=True)
    assert "house " not in audit.to_html()


def test_a_counterexample_stays_in_its_rule_and_widens_the_gap(audit):
    (example,) = audit.counterexamples.itertuples()
    changed = audit.counterexample_rows
    assert example.Index == RULES.explain(changed)["number"].item() == 1
    assert example.gap == pytest.approx(RULES.predict(changed).item() - price(changed).item())
    assert example.gap_before == GAPS[example.row]
    assert abs(example.gap_before) < 1 < audit.far_gap < example.gap


def test_an_error_that_both_share_is_found(audit):
    assert audit.shared_errors.index.tolist() == [2]
    assert audit.shared_errors[["error", "network_error"]].to_numpy() == pytest.approx(-8, abs=0.2)
    assert re.search(r"rule 2, rows \d+, network is [78][.\d]* too low", audit.to_text())


def test_the_largest_break_of_a_direction_is_the_example(audit):
    area = audit.monotone.loc["area"]
    is_ruin = (HOUSES["town"] == "c") & (HOUSES["age"] >= 80)
    assert 0 < area["breaks"] <= is_ruin.sum()
    swept = HOUSES.loc[[area["row"]] * 2].assign(area=area["change"])
    assert area["labels"] == pytest.approx(price(swept).tolist())
    before, after = audit.monotone.loc["age", "labels"]
    assert 30 < before - after < 31


def test_exact_rules_have_no_findings():
    def in_float32(rows):
        return follows_rules(rows) * (1 + 1e-7 * np.cos(rows["age"]))

    found = rulelens.audit(RULES, in_float32, HOUSES, follows_rules(HOUSES), monotone={"age": 1})
    tables = [found.regions, found.largest_gaps, found.counterexamples, found.shared_errors]
    assert [len(table) for table in tables] == [0, 0, 0, 0]
    assert found.monotone["breaks"].item() == 0
    assert "No region stands out" in found.to_text()
