import re
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulelens import InputError
from rulelens.exports.prolog.syntax import constants
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.rules.graph import Graph, Leaf, Rule

# The rows hold unseen categories on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:.*the rules never saw")

LOANS = """
% Rule 1
decision(Row, no) :-
    values(Row, [job = Job]),
    Job == none,
    !.
% Rule 2
decision(Row, yes) :-
    values(Row, [age = Age, income = Income]),
    Age > 40,
    Income > 5000,
    !.
% Rule 3
decision(_, no).
"""


def rule_for_each_category(make, X, labels):
    rules = [Rule((Literal(InSet(0, (code,))),), Leaf(code)) for code in range(len(labels) - 2)]
    missing = Rule((Literal(InSet(0, (), missing=True)),), Leaf(len(labels) - 2))
    return make.counted(Graph.from_list([*rules, missing, Rule((), Leaf(len(labels) - 1))]), X, labels)


@settings(max_examples=40)
@given(data=st.data())
def test_random_rules_decide_edge_rows_as_predict_does(run_prolog, make, data):
    rules, X = data.draw(make.random)
    assert repr(run_prolog(rules, X)) == repr(rules.predict(X).tolist())


def test_extreme_graphs_run(run_prolog, extreme):
    rules, X = extreme
    assert run_prolog(rules, X[:10]) == rules.predict(X[:10]).tolist()


def test_the_clauses_read_like_the_rules_and_answer_queries(run_prolog, loans, tmp_path):
    program = loans[0].to_prolog()
    assert LOANS in program
    (tmp_path / "loans.pl").write_text(program)
    goals = [
        re.search(r"\?- (.*)\.", program)[1],
        'predict(_{age: 41, income: 6000, job: "nurse"}, yes)',
        # Rule 3 would give this answer, but rule 2 decides.
        r"\+ predict([age = 41, income = 6000, job = nurse], no)",
        "call_cleanup(predict([age = _, income = _, job = _], _), Done = true), Done == true",
    ]
    subprocess.run(["swipl", "-f", "none", "-g", ", ".join(goals), "-t", "halt", tmp_path / "loans.pl"], check=True)


def test_any_text_stays_text(run_prolog, make):
    texts = [
        "halt",
        "dynamic",
        "mod",
        "[]",
        "{}",
        "missing",
        "X",
        "_",
        "",
        "%",
        "a.\n:- halt.",
        "\0",
        "\u2028",
        "😀",
        "e",
    ]
    for name in "Row", "table", "年齢", "a'). :- halt. %", "Sum":
        X = pd.DataFrame({name: [*filter(None, texts), None]})
        rules = rule_for_each_category(make, X, [*texts, "unseen"])
        X.loc[len(X)] = "another"
        assert run_prolog(rules, X) == rules.predict(X).tolist()


@pytest.mark.parametrize(
    ("training", "cells"),
    [
        (["Private", "Škola", "NA"], [" PRIVATE\t", "ŠKOLA", "škola", "NA", "na", None, "?", "null", "other"]),
        (["a", "A", "b", None], ["a ", " A", "B", "", "N/A", None]),
        (["a", "a ", "b", None], ["a", "a ", " a", " ? "]),
        (["01", "2", "x", None], [1, 1.0, "1", 2.0, 3]),
        (pd.Categorical([1, 2, 30, None]), [1.0, "2", 30, 4]),
        (pd.cut([1, 15, 25, 99], [0, 10, 20, 30]), ["(0, 10]", "(10.0, 20.0]", "(5, 6]"]),
    ],
)
def test_cells_become_categories_as_in_predict(run_prolog, make, training, cells):
    rules = rule_for_each_category(make, pd.DataFrame({"kind": training}), "abcde")
    for cell in cells:
        X = pd.DataFrame({"kind": [cell]})
        assert run_prolog(rules, X) == rules.predict(X).tolist(), cell


def test_markers_are_missing_numbers(run_prolog, make):
    graph = Graph.from_list([Rule((Literal(Threshold(0, 1.0, missing=True)),), Leaf(1)), Rule((), Leaf(0))])
    rules = make.counted(graph, pd.DataFrame({"debt": [0, 0, 2, None]}))
    rules = rules.with_spelling(replace(rules.schema.spelling, missing=("-999", "Unknown")))
    X = pd.DataFrame({"debt": [-999, -999.0, "Unknown", " NA", "", -998]}, dtype=object)
    assert run_prolog(rules, X) == rules.predict(X).tolist() == [*["yes"] * 5, "no"]


def test_dummy_columns_are_read_as_their_category(run_prolog, dummies):
    rules, X = dummies
    assert run_prolog(rules, X) == rules.predict(X).tolist()


@settings(max_examples=5)
@given(data=st.data())
def test_words_are_read_from_their_columns(run_prolog, make, data):
    rules, X = data.draw(make.over_words(["presence", "tfidf"]))
    assert "rules.feature_values(X)" in rules.to_prolog()
    assert run_prolog(rules, rules.feature_values(X)) == rules.predict(X).tolist()


def test_bad_rows_are_errors(run_prolog, loans, mails):
    rules, X = loans
    with pytest.raises(ValueError, match=r"existence_error\(column,income\)"):
        run_prolog(rules, X.drop(columns="income"))
    with pytest.raises(ValueError, match=r"type_error\(finite_number,pi\).*age"):
        run_prolog(rules, X.assign(age="pi"))
    with pytest.raises(ValueError, match=r"existence_error\(column,'body:lunch'\)"):
        run_prolog(*mails)


def test_a_boolean_beside_its_name_is_refused():
    with pytest.raises(InputError, match="boolean from its name"):
        constants([True, "true"])
