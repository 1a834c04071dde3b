"""The interface for a method of your own: what it gets, what its rules mean, and its page in the docs."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import rulelens
from rulelens.extractors import Column, Else, If, Method, at_least
from rulelens.rules.simplify import simplify
from rulelens.testing import checks, samples, suite

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")

PAGE = Path(__file__).parents[2] / "docs" / "own-method.md"
X = pd.DataFrame(
    {
        "age": [22, 35, 40, 47, 61, 30],
        "net income": [1.5, np.nan, 3.0, 2.5, np.nan, 4.0],
        "job": ["nurse", "pilot", "O'Neil & co", "nurse", None, "pilot"],
        "smokes": [True, False, True, False, False, True],
    }
)
age, income, job, smokes = map(Column, X.columns)


def model(rows):
    return np.where(rows["age"] > 38, "yes", "no")


def premium(rows):
    return rows["age"] * 10.0


def extract(find_rules, model=model, rows=X, **settings):
    """Extract with a method whose ``find_rules`` is this function, or returns this value."""

    class Given(Method):
        takes_numbers = True
        takes_weights = True

        def find_rules(self, rows, network):
            return find_rules(self, rows, network) if callable(find_rules) else find_rules

    return rulelens.extract(model, rows, Given(), output="number" if model is premium else None, **settings)


def test_the_page_runs(tmp_path, monkeypatch, capsys):
    source, use, check = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.S | re.M)
    assert len([line for line in source.splitlines() if line]) <= 30
    (tmp_path / "covering.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    done = {}
    try:
        exec(use, done)
        outcomes = eval(check, done)
    finally:
        sys.modules.pop("covering", None)
    assert rulelens.evaluate(done["rules"], done["model"], done["X"]).fidelity > 0.85
    assert "petal" in capsys.readouterr().out
    assert done["rules"].method == "covering"
    assert set(outcomes["outcome"]) == {"passed"} and len(outcomes) > 12


def test_the_suite_names_each_broken_promise(monkeypatch):
    class Careless(Method):
        def find_rules(self, rows, network):
            if self.max_length == 12:
                np.random.random()  # noqa: NPY002
            sparse.csr_array(rows.select_dtypes("number").to_numpy(float)).toarray()
            return [If(Column(rows.columns[0]) > 0.5, network.classes[0]), Else(network.classes[1])]

    # Another process is slow to start, and the page's test has one.
    monkeypatch.setattr(suite.checks, "same_seed_gives_same_bytes", lambda *subjects: None)
    with pytest.raises(AssertionError) as raised:
        rulelens.testing.check_extractor(Careless())
    _, *causes = str(raised.value).splitlines()
    assert len(causes) == 3
    assert "max_length=12 holds, for three classes: fitting changed the state of np.random" in causes[0]
    assert "Careless returned 2 rules, but max_rules is 1" in causes[1]
    assert "was made dense" in causes[2]


def test_the_suite_fails_a_method_that_refuses_everything():
    class Shy(Method):
        def find_rules(self, rows, network):
            raise rulelens.NotApplicableError("not for me")

    with pytest.raises(AssertionError, match="for two classes: NotApplicableError: not for me"):
        rulelens.testing.check_extractor(Shy())


def test_rules_for_a_number_keep_the_promises():
    class Line(Method):
        takes_numbers = True

        def find_rules(self, rows, network):
            return [If(job == "nurse", 0.02 * age + 0.5 * Column("score") + 2), Else(3)]

    subject = checks.Subject(Line(), samples.people("a number"), None)
    checks.what_is_printed_is_what_runs(subject)
    checks.every_row_gets_one_answer(subject)
    checks.queries_are_limited(subject)


TESTS = {
    age > 40: X["age"] > 40,
    age >= 40: X["age"] >= 40,
    age < 35: X["age"] < 35,
    age == 35: X["age"] == 35,
    np.float64(2.5) >= income: X["net income"] <= 2.5,
    ~(income > 2.5): ~(X["net income"] > 2.5),
    income.isna(): X["net income"].isna(),
    job == "O'Neil & co": X["job"] == "O'Neil & co",
    job != "nurse": X["job"] != "nurse",
    job.isin(["nurse", "pilot"]): X["job"].isin(["nurse", "pilot"]),
    smokes == np.True_: X["smokes"],
    (age > 30) & (job == "nurse"): (X["age"] > 30) & (X["job"] == "nurse"),
    (age > 50) | (job == "pilot") | (income < 2): (X["age"] > 50) | (X["job"] == "pilot") | (X["net income"] < 2),
    at_least(2, [age > 30, job == "pilot", income > 2]): pd.Series([False, True, True, True, False, True]),
    np.float64(2) * age - 30 * (job != "pilot") + 1 > 60: 2 * X["age"] - 30 * (X["job"] != "pilot") + 1 > 60,
}


@pytest.mark.parametrize("test", TESTS, ids=repr)
def test_a_test_means_what_it_does_in_pandas(test):
    def find_rules(method, rows, network):
        assert method.holds(test, rows).tolist() == TESTS[test].tolist()
        return [If(test, "yes"), Else("no")]

    assert (extract(find_rules).predict(X) == "yes").tolist() == TESTS[test].tolist()


def blocks(inner):
    rules = st.lists(st.builds(If, st.sampled_from(list(TESTS)), inner), max_size=3)
    return st.builds(list.__add__, rules, st.lists(st.builds(Else, inner), max_size=1))


def first_answer(then, row):
    if isinstance(then, str):
        return then
    answers = (first_answer(rule.then, row) for rule in then if isinstance(rule, Else) or TESTS[rule.test][row])
    return next(filter(None, answers), None)


@settings(max_examples=25)
@given(st.recursive(st.sampled_from(["yes", "no"]), blocks, max_leaves=8), st.sampled_from(list(TESTS)))
def test_nested_rules_give_the_first_answer_that_a_row_reaches(block, test):
    written = [If(test, block), Else([If(age > 40, block), Else("no")])]
    rules = extract(written)
    assert rules.predict(X).tolist() == [first_answer(written, row) for row in range(len(X))]
    assert simplify(rules.graph).rule_count == rules.size.rule_count


@pytest.mark.parametrize(
    ("written", "form", "length"),
    [
        ([If((age > 30) & (age > 40), "yes"), If(age > 50, "no"), If(job == "nurse", "no"), Else("no")], "list", 1),
        ([If(age > 30, [If(age > 20, [If(job == "nurse", "yes"), Else("no")])]), Else("yes")], "tree", 2),
        (
            [If(age > 30, [If(job == "nurse", "yes"), If(age > 50, "no")]), If(income > 2, "no"), Else("yes")],
            "nested",
            4,
        ),
        ("yes", "list", 0),
    ],
)
def test_clutter_is_removed_before_the_length_is_measured(written, form, length):
    rules = extract(written, max_length=max(length, 1))
    assert (rules.form, rules.size.length) == (form, length)


def test_a_score_gives_the_class_with_the_highest_total():
    rules = extract({"no": 12, "yes": 0.25 * age + 4 * (job == "nurse") - 3 * ((age > 45) & (job != "nurse"))})
    assert (rules.form, rules.size.length) == ("score", 4)
    assert rules.predict(X).tolist() == ["no", "no", "no", "yes", "yes", "no"]


def test_formulas_and_points_give_numbers_within_the_networks_range():
    formulas = extract([If(age > 45, 5000), Else(10 * age - 20 * (job != "pilot") + 25)], premium)
    assert formulas.predict(X).tolist() == [225, 375, 405, 610, 610, 325]
    points = extract(100 + 8 * age - 20 * (job == "pilot"), premium)
    assert (points.form, points.predict(X).tolist()) == ("score", [276, 360, 420, 476, 588, 320])


def test_the_method_gets_its_own_copy_of_the_table_without_excluded_columns():
    def find_rules(method, rows, network):
        assert rows.astype(object).fillna(-1).equals(X.drop(columns="smokes").astype(object).fillna(-1))
        assert rows.dtypes.astype(str).tolist() == ["int64", "float64", "category"]
        assert method.sample_weight.tolist() == [1, 2, 3, 4, 5, 6]
        rows.loc[:, "net income"] = 0.0
        return [If(income > 2, "yes"), Else("no")]

    rules = extract(find_rules, exclude=["smokes"], sample_weight=[1, 2, 3, 4, 5, 6])
    assert rules.to_frame()["coverage"].iloc[0] == pytest.approx(13 / 21)


def test_only_new_rows_count_as_queries_and_the_model_gets_them_as_it_got_the_users():
    def picky_model(rows):
        assert rows.dtypes.equals(X.dtypes)
        return model(rows)

    def find_rules(method, rows, network):
        assert network.predict(rows).tolist() == model(X).tolist()
        assert network.queries_left == 8
        older = rows.assign(age=rows["age"] + 3.6).iloc[[1, 0]]
        assert network.predict(older).to_dict() == {1: "yes", 0: "no"}
        assert network.predict_proba(older).loc[1].to_dict() == {"no": 0, "yes": 1}
        assert network.predict(rows[:0]).empty
        assert network.queries_left == 4
        return "no"

    extract(find_rules, picky_model, max_queries=len(X) + 8)


def test_layers_can_be_read_where_the_model_has_them(people):
    def find_rules(method, rows, network):
        outputs = network.activations(rows)
        assert [layer.shape[1] for layer in outputs] == [12, 6, 3]
        assert np.take(network.classes, outputs[-1].argmax(axis=1)).tolist() == network.predict(rows).tolist()
        return 7

    extract(find_rules, people.model, people.X)
    with pytest.raises(rulelens.NotApplicableError, match="needs the model's layers"):
        extract(find_rules)


def test_words_of_raw_texts_are_sparse_columns(reviews):
    def find_rules(method, rows, network):
        assert isinstance(rows["text:superb"].dtype, pd.SparseDtype)
        assert set(network.predict(rows[:5].assign(**{"text:superb": 1.0}))) == {"good"}
        return [If((Column("text:superb") > 0) | (Column("text:moving") > 0), "good"), Else("bad")]

    rules = extract(find_rules, reviews.model, reviews.texts, max_queries=500)
    assert rules.predict(reviews.texts).tolist() == reviews.model(reviews.texts)


@pytest.mark.parametrize(
    ("find_rules", "cause"),
    [
        (None, "find_rules returned None"),
        ([], "end their list with Else"),
        ([If(age > 3, "yes")], "end their list with Else"),
        ([Else("no"), If(age > 3, "yes")], "must be the last of its list, but is rule 1 of 2"),
        ([("age", ">", 3)], r"must hold If\(...\) and Else\(...\), but one item is \('age'"),
        ([If(X["age"] > 3, "yes"), Else("no")], "expected a test .* but got Series"),
        ([If(Column("agee") > 3, "yes"), Else("no")], "'agee': there is no such column; did you mean age"),
        ([If(job == "poet", "yes"), Else("no")], "'poet': there is no such category of job"),
        ([If(job > 3, "yes"), Else("no")], "these categories have no order"),
        ([If(age > 3, 1), Else("no")], "have 1: there is no such class of the model; expected one of no, yes"),
        ({"yes": 2 * job}, "this column holds categories"),
        ({}, "score is empty"),
        (lambda *_: age > np.nan, "what age is compared with must be a finite number, but is nan"),
        (lambda *_: np.inf * age, "must be a finite number, but is inf"),
        (lambda *_: job == np.nan, "isna"),
        (lambda *_: 20 < age < 30, "neither true nor false by itself"),
        (lambda _, rows, network: network.predict(rows.to_numpy()), "must be a DataFrame"),
        (lambda _, rows, network: network.predict(rows[["age"]]), "lack the column 'net income'"),
        (lambda _, rows, network: network.predict(rows.assign(job="poet")), "a category that the column 'job' never"),
        (lambda _, rows, network: network.predict(rows.assign(age=np.nan)), "a missing value that the column 'age'"),
    ],
)
def test_nonsense_is_named(find_rules, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        extract(find_rules)


def test_settings_are_declared_and_not_given_to_init():
    with pytest.raises(rulelens.InputError, match="declare each setting in the class"):

        class Old(Method):
            def __init__(self, depth=3):
                self.depth = depth
