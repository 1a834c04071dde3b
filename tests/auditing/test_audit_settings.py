"""The audit with weights, a threshold, directions, a budget of queries and saved predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import rulelens

rng = np.random.default_rng(0)
X = pd.DataFrame({"debt": rng.integers(0, 100, 400), "age": rng.integers(18, 80, 400), "noise": rng.random(400)})


def risk(rows):
    """Rises with debt, except that it dips for people over 60 with a debt from 70 to 85."""
    dips = (rows["age"] > 60) & rows["debt"].between(70, 85)
    odds = np.where(dips, -3, (rows["debt"] - 50.5) / 10)
    return special.expit(np.column_stack([-odds, odds]))


@pytest.fixture(scope="module")
def rules():
    return rulelens.extract(risk, X, "cart", max_rules=2, classes=["safe", "risky"])


def test_the_audit_says_where_the_network_breaks_a_direction(rules):
    audit = rulelens.audit(rules, risk, X, monotone={"debt": 1, "noise": -1})
    debt = audit.monotone.loc["debt"]
    assert (debt["rows"], debt["breaks"], audit.monotone.loc["noise", "breaks"]) == (400, (X["age"] > 60).sum(), 0)
    assert 60 <= debt["between"][0] < 70 <= debt["between"][1] <= 75 and debt["region"].startswith("age > ")
    example = X.loc[[debt["row"]] * 2].assign(debt=debt["change"])
    assert rules.classes_[risk(example).argmax(axis=1)].tolist() == list(debt["labels"]) == ["risky", "safe"]
    assert "breaks the direction of debt. No break was found for noise." in str(audit)
    assert "In row" in audit.to_html(rows=True) and "In row" not in audit.to_html()


def test_directions_come_from_the_rules_and_hold_over_several_classes():
    grades = pd.DataFrame({"level": pd.Categorical(["low", "mid", "high"] * 5, ["low", "mid", "high"], ordered=True)})

    def model(order):
        return lambda rows: np.eye(3)[np.array(order)[rows["level"].cat.codes]]

    fitted = rulelens.extract(model([0, 1, 2]), grades, "cart")
    rules = rulelens.RuleSet(replace(fitted.record, monotone={"level": 1}))
    assert rulelens.audit(fitted, model([0, 2, 1]), grades).monotone is None
    assert rulelens.audit(rules, model([0, 2, 2]), grades).monotone["breaks"].tolist() == [0]
    broken = rulelens.audit(rules, model([0, 2, 1]), grades).monotone.loc["level"]
    assert (broken["share"], broken["change"], broken["labels"]) == (1, ("mid", "high"), (2, 1))
    assert rulelens.audit(rules, model([2, 1, 0]), grades, monotone={"level": -1}).monotone["breaks"].tolist() == [0]


def test_categories_that_are_numbers_are_in_their_order():
    cars = pd.DataFrame({"doors": pd.Categorical([10, 2, 4] * 5), "is_new": [True, False, False, True, True] * 3})

    def model(rows):
        return (rows["doors"] == 4) & rows["is_new"]

    rules = rulelens.extract(model, cars, "cart")
    found = rulelens.audit(rules, model, cars, monotone={"doors": 1, "is_new": 1}).monotone
    assert (found["breaks"].tolist(), found.loc["doors", "change"]) == ([cars["is_new"].sum(), 0], (4, 10))


def test_weights_count_as_repeated_rows_in_every_share(rules):
    weights = np.where(X["age"] > 60, 3, np.arange(400) % 2)
    repeated = X.loc[X.index.repeat(weights)]
    y = pd.Series(np.where(X["noise"] < 0.9, "safe", "risky"))
    options = {"monotone": {"debt": 1}, "searched_rules": 1}
    weighted = rulelens.audit(rules, risk, X, y, sample_weight=weights * 1e6, **options)
    plain = rulelens.audit(rules, risk, repeated, y[repeated.index], **options)
    assert weighted.evaluation.fidelity == pytest.approx(plain.evaluation.fidelity)
    for table, share in (("agreement", "agreement"), ("shared_errors", "error_rate"), ("monotone", "share")):
        found, expected = getattr(weighted, table), getattr(plain, table)
        assert len(found) and found[share].to_dict() == pytest.approx(expected[share].to_dict())
        assert (found["low"] < expected["low"]).all()
    region = weighted.regions.iloc[0]
    disagrees = rules.predict(repeated) != rules.classes_[risk(repeated).argmax(axis=1)]
    inside = repeated.eval(region["region"].replace(" AND ", " and "))
    assert region["share"] == pytest.approx(inside[disagrees].mean())
    assert "weighted rows" in str(weighted)


def test_rows_of_an_array_keep_their_positions_when_some_weigh_nothing():
    def model(rows):
        return risk(pd.DataFrame(rows, columns=X.columns))

    rules = rulelens.extract(model, X.to_numpy(), "cart", max_rules=2)
    audit = rulelens.audit(rules, model, X.to_numpy(), sample_weight=np.arange(400) >= 200)
    assert len(audit.counterexamples) and (audit.counterexamples["row"] >= 200).all()


def test_the_audit_uses_and_states_the_threshold(rules):
    audit = rulelens.audit(rules, risk, X, threshold=0.2, searched_rules=0)
    assert audit.evaluation.fidelity == ((risk(X)[:, 1] >= 0.2) == (rules.predict(X) == "risky")).mean()
    assert "0.2" in audit.decision and audit.decision in str(audit)


@pytest.mark.parametrize("max_queries", [400, 403, 440, 1500])
def test_max_queries_bounds_all_calls(rules, max_queries):
    asked = []

    def counting(rows):
        asked.append(len(rows))
        return risk(rows)

    audit = rulelens.audit(rules, counting, X, monotone={"debt": 1}, max_queries=max_queries)
    assert sum(asked) <= max_queries
    assert ("left no room to check debt" in str(audit)) == (max_queries < 1500)


def test_saved_predictions_give_the_findings_that_need_no_model(rules):
    live = rulelens.audit(rules, risk, X, searched_rules=0)
    saved = rulelens.audit(rules, risk(X), X, monotone={"debt": 1})
    pd.testing.assert_frame_equal(saved.agreement, live.agreement)
    pd.testing.assert_frame_equal(saved.regions, live.regions)
    assert (saved.has_model, saved.searched_rules, len(saved.counterexample_rows)) == (False, 0, 0)
    assert all(words in text for text in (str(saved), saved.to_html()) for words in ("None were sought", "not checked"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"monotone": {"debts": 1}}, "monotone.*'debts'"),
        ({"monotone": {"debt": 2}}, "write 1"),
        ({"sample_weight": [1, 2]}, "2 weights"),
        ({"max_queries": 10}, "max_queries"),
        ({"treshold": 0.2}, "no setting 'treshold'"),
    ],
)
def test_bad_settings_name_their_cause(rules, options, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        rulelens.audit(rules, risk, X, **options)


def test_a_negative_seed_is_refused_by_name(rules):
    with pytest.raises(rulelens.InputError, match="seed must be a whole number of at least 0, not -1"):
        rulelens.audit(rules, risk, X, seed=-1)
