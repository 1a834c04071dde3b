import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import rulelens
from rulelens.rules.conditions import InSet, Literal, Threshold, mentions
from rulelens.rules.graph import Graph, Leaf, Rule


def test_each_row_gets_its_rule_and_values(loans):
    rules, X = loans
    assert rules.explain(X.loc[["d", "a", "c"]]).to_dict("split") == {
        "index": ["d", "a", "c"],
        "columns": ["number", "rule", "label", "values"],
        "data": [
            [2, "age > 40 AND income > 5000", "yes", {"age": 60, "income": 9000.0}],
            [1, "job = none", "no", {"job": "none"}],
            [3, "otherwise", "no", {}],
        ],
    }


@given(data=st.data())
def test_explanations_match_the_table_predict_and_the_rows(make, data):
    rules, X = data.draw(make.random)
    explained = rules.explain(X)
    assert explained["rule"].tolist() == rules.to_frame().loc[explained["number"], "rule"].tolist()
    assert explained["label"].tolist() == rules.predict(X).tolist()
    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    for row, number, values in zip(rows, explained["number"], explained["values"], strict=True):
        in_rule = [index for test, _ in rules.graph.rule(number - 1).literals for index in mentions(test)]
        names = X.columns[rules.graph.features if rules.form == "score" else in_rule]
        assert values == {name: row[name] for name in names}


def test_rule_numbers_stay_exact_past_64_bits(make):
    rules, X = make.parity(70, "dag")
    assert rules.explain(X.iloc[:2] * 0)["number"].tolist() == [2**70] * 2


def test_arrays_match_by_position(make):
    X = np.array([["a", 1.5], ["b", 2.5]], object)
    tests = Literal(InSet(0, (0,)), False), Literal(Threshold(1, 2.0))
    rules = make.counted(Graph.from_list([Rule(tests, Leaf(1)), Rule((), Leaf(0))]), X)
    assert rules.explain([["new", 3], ["a", 3]])["values"].tolist() == [{"x0": "new", "x1": 3.0}, {}]


def test_texts_show_the_words_that_they_contain(mails):
    rules, X = mails
    assert rules.explain(X)["values"].tolist() == [{"body:prize": 2.5}, {}, {}, {}]
    expected = pd.DataFrame({"body:lunch": [0, 1.5, 1.5, 0], "body:prize": [2.5, 0, 2.5, 0]})
    pd.testing.assert_frame_equal(rules.feature_values(X), expected)


def test_no_rows_give_an_empty_table(loans):
    assert loans[0].explain(loans[1].iloc[:0]).shape == (0, 4)


def test_one_row_has_the_same_columns_as_many(loans, forms):
    for rules, X in (loans, (forms.score, forms.X)):
        pd.testing.assert_frame_equal(rules.explain(X[:1]), rules.explain(X)[:1])


def test_dummy_columns_are_given_back_as_they_came(make):
    X = pd.get_dummies(pd.DataFrame({"job": ["cook", "nurse", "pilot"] * 4}), dtype=int)
    rules = make.counted(Graph.from_list([Rule((Literal(InSet(0, (1,))),), Leaf(1)), Rule((), Leaf(0))]), X)
    assert rules.explain(X[1:2])["values"].tolist() == [{"job": "nurse"}]
    pd.testing.assert_frame_equal(rules.feature_values(X), X)
    pd.testing.assert_frame_equal(rules.feature_values({"job": "cook"}), X[:1])


@settings(max_examples=20, phases=[Phase.generate])
@given(data=st.data())
@pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")
def test_any_rules_give_true_reasons_for_their_own_answers(make, data):
    rules, X = data.draw(make.random)
    found = rulelens.reasons(rules, rules.predict, X[:30], output="labels")
    assert found["label"].tolist() == rules.predict(X[:30]).tolist() and found["rules_agree"].all()
    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    changed = []
    old_labels = []
    for row, label, evidence in zip(rows, found["label"], found["evidence"], strict=False):
        for facts in evidence:
            assert facts["value"] == row[facts["column"]]
            if facts["verdict"] == "decides":
                changed.append(row | {facts["column"]: facts["compared_with"]})
                old_labels.append(label)
    changed = pd.DataFrame(changed, columns=X.columns, dtype=object).astype(X.dtypes)
    assert (rules.predict(changed) != old_labels).all()
