import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

import rulelens
from rulelens import InputError, RulesWarning
from rulelens.explanations.reasons.sentences import category_sentence, number_sentence
from rulelens.rules.conditions import Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.schema import Feature, Schema

CLASSES = ["decline", "approve"]
rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "income": rng.integers(0, 101, 400),
        "debt": rng.integers(0, 101, 400),
        "job": rng.choice(["clerk", "nurse", "none"], 400, p=[0.6, 0.3, 0.1]),
        "shoe": rng.integers(35, 48, 400),
    }
).rename(index="person {}".format)


def lender(rows):
    odds = 0.1 * (rows["income"] - 50) - 0.05 * (rows["debt"] - 50) - 3 * (rows["job"] == "none")
    return special.expit(np.column_stack([-odds, odds]))


def applicant(**cells):
    return {"income": 50, "debt": 50, "job": "clerk", "shoe": 41} | cells


def hand_made(graph):
    schema, matrix = Schema.infer(PEOPLE)
    labels = lender(PEOPLE).argmax(axis=1)
    return rulelens.RuleSet.with_support(graph, schema, np.array(CLASSES, object), matrix, labels)


def approving(condition):
    return Graph.from_list([Rule((Literal(condition),), Leaf(1)), Rule((), Leaf(0))])


FORMS = {
    "list": approving(Threshold(0, 50.5)),
    "wrong column": approving(Threshold(3, 40.5)),
    "no test": Graph((Leaf(1),)),
    "sum": approving(WeightedSum(Sum((0, 1), (2.0, -1.0)), 50.0)),
    "m of n": approving(MofN(1, (Literal(Threshold(0, 70.0)), Literal(Threshold(1, 20.0), False)))),
    "score": Graph.from_score(Score((ClassScore(0, 5, ()), ClassScore(1, 0, (ScoreLine(0, 0.1),))))),
}
RULES = hand_made(FORMS["list"])


@pytest.mark.parametrize("form", FORMS)
def test_every_reason_is_the_models_whatever_the_rules_say(form):
    rules = hand_made(FORMS[form])
    found = rulelens.reasons(rules, lender, PEOPLE)
    probabilities = lender(PEOPLE)
    assert found.index.equals(PEOPLE.index)
    assert found["label"].tolist() == [CLASSES[label] for label in probabilities.argmax(axis=1)]
    assert found["rules_agree"].tolist() == (found["label"] == rules.predict(PEOPLE)).tolist()
    assert found["reasons"].map(len).between(1, 3).all()

    evidence = pd.DataFrame([facts | {"row": row} for row, own in enumerate(found["evidence"]) for facts in own])
    assert "shoe" not in set(evidence["column"]) and json.dumps(found["evidence"].tolist())
    assert evidence.groupby("row")["effect"].is_monotonic_decreasing.all()
    for column, own in evidence.groupby("column"):
        rows = PEOPLE.iloc[own["row"]]
        labels = probabilities[own["row"]].argmax(axis=1)
        after = lender(rows.assign(**{column: own["compared_with"].tolist()}))
        assert own["value"].tolist() == rows[column].tolist()
        assert (after[np.arange(len(rows)), labels] < probabilities[own["row"], labels]).all()
        assert ((after.argmax(axis=1) != labels) == (own["verdict"] == "decides")).all()


def test_reasons_are_ranked_by_their_effect():
    rows = pd.DataFrame([applicant(income=10, debt=80, job="none"), applicant(income=40, debt=100, job="none")])
    typical_debt = RULES.schema[1].fill
    assert rulelens.reasons(RULES, lender, rows)["reasons"].tolist() == [
        ["income is 10, below 51", "job is none", f"debt is 80, above the typical {typical_debt:g}"],
        ["job is none", f"debt is 100, above the typical {typical_debt:g}", "income is 40, below 51"],
    ]
    assert rulelens.reasons(RULES, lender, rows, count=1)["reasons"].map(len).tolist() == [1, 1]


def test_a_rows_reasons_do_not_depend_on_the_others():
    together = rulelens.reasons(RULES, lender, PEOPLE)
    for name in PEOPLE.index[:3]:
        pd.testing.assert_frame_equal(rulelens.reasons(RULES, lender, PEOPLE.loc[name]), together.loc[[name]])


def test_a_value_above_the_typical_one_is_the_reason_if_the_bar_is_higher_still():
    def strict(rows):
        odds = 0.3 * (rows["income"] - 80) + 0.01 * rows["shoe"]
        return special.expit(np.column_stack([-odds, odds]))

    found = rulelens.reasons(hand_made(approving(Threshold(0, 79.5))), strict, applicant(income=60, shoe=39))
    assert found["reasons"].tolist() == [["income is 60, below 80"]]


def test_faults_that_would_each_be_enough_are_all_named():
    def checklist(rows):
        return np.where((rows["income"] > 30) & (rows["debt"] <= 70) & (rows["job"] != "none"), "approve", "decline")

    rules = rulelens.extract(checklist, PEOPLE, "cart")
    declined = PEOPLE[checklist(PEOPLE) == "decline"]
    found = rulelens.reasons(rules, checklist, declined)
    faults = pd.DataFrame({"income": declined.income <= 30, "debt": declined.debt > 70, "job": declined.job == "none"})
    for (_, own), evidence in zip(faults.iterrows(), found["evidence"], strict=True):
        assert {facts["column"] for facts in evidence} == set(own.index[own])
        assert {facts["verdict"] for facts in evidence} == {"decides" if own.sum() == 1 else "decides with others"}


def test_the_decision_is_that_at_the_threshold():
    found = rulelens.reasons(RULES, lender, PEOPLE, threshold=0.2)
    assert (found["label"] == "approve").tolist() == (lender(PEOPLE)[:, 1] >= 0.2).tolist()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_few_columns_that_matter_are_found_among_many(form):
    X = form(np.random.default_rng(1).integers(0, 10, (60, 150)))

    def model(rows):
        odds = rows @ np.r_[np.zeros(147), 1, 1, 1] - 13.5
        return special.expit(np.column_stack([-odds, odds]))

    rules = rulelens.extract(model, X, "cart", max_rules=2)
    evidence = rulelens.reasons(rules, model, X)["evidence"]
    assert {facts["column"] for own in evidence for facts in own} == {"x147", "x148", "x149"}


def test_missing_values_and_dummy_columns_are_reasons_as_the_user_knows_them():
    X = pd.get_dummies(PEOPLE.assign(income=PEOPLE["income"].where(PEOPLE["shoe"] > 36)), dtype=int)

    def model(rows):
        assert (rows.filter(like="job_").sum(axis=1) == 1).all()
        return np.where(rows["income"].isna() | (rows["job_none"] == 1), "decline", "approve")

    rules = rulelens.extract(model, X, "cart")
    found = rulelens.reasons(rules, model, X[model(X) == "decline"])
    assert set(found["reasons"].explode()) == {"income is missing", "job is none"}


def test_the_effects_on_a_number_are_in_one_unit_for_any_rows():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 21, (200, 3)), columns=["a", "b", "c"])

    def points(rows):
        return 300 * rows["a"] + 200 * rows["b"] + 100 * rows["c"]

    rules = rulelens.extract(points, X, "cart", output="number", threshold=5000, max_rules=2)
    rows = pd.concat([pd.DataFrame({"a": [0], "b": [0], "c": [0]}), X], ignore_index=True)
    alone = rulelens.reasons(rules, points, rows[:1])["evidence"][0]
    assert alone == rulelens.reasons(rules, points, rows)["evidence"][0]
    drops = {facts["column"]: facts["effect"] / facts["compared_with"] for facts in alone}
    assert drops == pytest.approx({"a": 3 * drops["c"], "b": 2 * drops["c"], "c": drops["c"]}, rel=0.01)


def test_a_dropped_level_is_told_by_the_level_that_would_do_better():
    jobs = pd.Series(["actor", "baker", "baker", "cook", "diver", "editor"] * 10, name="job")
    X = pd.get_dummies(jobs.to_frame(), drop_first=True)

    def model(rows):
        return np.where(rows["job_baker"], "approve", "decline")

    rules = rulelens.extract(model, X, "cart")
    assert rulelens.reasons(rules, model, X[:1])["reasons"].tolist() == [["job is not baker"]]


@pytest.mark.parametrize(
    ("function", "order"),
    [
        (rulelens.reasons, "model, X"),
        (rulelens.audit, "model, X"),
        (rulelens.evaluate, "model, X"),
        (rulelens.reliance, "model, X"),
        (rulelens.counterfactual, "row, model"),
        (rulelens.explain, "row, model"),
    ],
)
def test_arguments_in_the_wrong_place_are_named(function, order):
    rules = rulelens.extract(lender, PEOPLE, "cart", classes=CLASSES, max_rules=2)
    arguments = [lender, PEOPLE[:1]] if order == "model, X" else [PEOPLE[:1], lender]
    with pytest.raises(rulelens.InputError, match=r"takes rules first, but was given a str.*rulelens.load"):
        function("rules.json", *arguments)
    with pytest.raises(rulelens.InputError, match=rf"function was given in the place of the rows.*\(rules, {order}\)"):
        function(rules, *reversed(arguments))


def test_an_excluded_column_is_no_reason_but_the_user_is_told():
    rules = rulelens.extract(lender, PEOPLE, "cart", classes=CLASSES, exclude=["job"], max_rules=4)
    row = applicant(income=30, job="none")
    with pytest.warns(RulesWarning, match="rests on the excluded 'job' in 1 row"):
        assert "job is none" not in rulelens.reasons(rules, lender, row)["reasons"][0]
    assert "job is none" in rulelens.reasons(rules, lender, row, exclude=())["reasons"][0]


def test_max_queries_bounds_the_rows_asked():
    asked = []

    def counting(rows):
        asked.append(len(rows))
        return lender(rows)

    with pytest.warns(RulesWarning, match="max_queries ran out"):
        found = rulelens.reasons(RULES, counting, PEOPLE[:50], max_queries=150)
    assert sum(asked) <= 150 and found["reasons"].map(len).any()


def test_a_model_with_one_answer_has_no_reasons():
    with pytest.warns(RulesWarning, match="no reason can be given for 2 rows"):
        found = rulelens.reasons(RULES, lambda rows: np.tile([0.9, 0.1], (len(rows), 1)), PEOPLE[:2])
    assert found["reasons"].tolist() == [[], []]


@pytest.mark.parametrize(
    ("model", "rows", "options", "cause"),
    [
        (lender(PEOPLE), PEOPLE, {}, "saved predictions"),
        (lender, PEOPLE[:0], {}, "empty"),
        (lender, PEOPLE[["income"]], {}, "lacks the column 'debt'"),
        (lender, PEOPLE, {"count": 0}, "count must be"),
        (lender, PEOPLE, {"exclude": ["sex"]}, "exclude.*'sex'"),
        (lender, PEOPLE, {"treshold": 0.2}, "no setting 'treshold'"),
    ],
)
def test_bad_input_names_its_cause(model, rows, options, cause):
    with pytest.raises(InputError, match=cause):
        rulelens.reasons(RULES, model, rows, **options)


numbers = st.floats(-1e7, 1e7) | st.integers(-5, 5).map(float) | st.floats(0.9999999, 1.0000001)


@given(value=numbers, contrast=numbers, fill=numbers, thresholds=st.lists(numbers, max_size=3), is_whole=st.booleans())
def test_a_sentence_on_a_number_is_true(value, contrast, fill, thresholds, is_whole):
    feature = Feature("x", "integer" if is_whole else "number", low=-1e7, high=1e7, fill=fill)
    contrast = value + 1 if contrast == value else contrast
    sentence = number_sentence(feature, value, contrast, sorted(thresholds))
    pattern = r"x is (\S+?)(?:, (below|above|not above) (?:the typical )?(\S+))?"
    shown, side, bound = re.fullmatch(pattern, sentence).groups()
    assert float(shown) == pytest.approx(value, rel=1e-5)
    for number in (value, float(shown)) if side else ():
        assert {"below": number < float(bound), "above": number > float(bound), "not above": number == float(bound)}[
            side
        ]


def test_categories_read_as_plain_words():
    dummies = Feature("job", "category", ("cook", "nurse", "other"), levels=("job_cook", "job_nurse", ""))
    assert category_sentence(dummies, "other", "nurse") == "job is not nurse"
    assert category_sentence(Feature("age", "category", ordered=True), "[65, inf)", "[0, 65)") == "age is at least 65"
    assert category_sentence(Feature("home town", "category"), "a\nb", "c") == 'home town is "a\\nb"'
