import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.schema import Schema


def compiled(rules):
    exec(rules.to_python(), module := {})
    return module["predict"]


@given(data=st.data())
def test_random_rules_decide_edge_rows_as_predict_does(make, data):
    rules, X = data.draw(make.random)
    predict = compiled(rules)
    rows = [{name: column.iloc[row] for name, column in X.items()} for row in range(len(X))]  # Keeps float32.
    assert repr(list(map(predict, rows))) == repr(rules.predict(X).tolist())


def test_extreme_graphs_compile(extreme):
    rules, X = extreme
    assert list(map(compiled(rules), X.to_dict("records"))) == rules.predict(X).tolist()


def test_it_runs_without_any_package(loans):
    program = loans[0].to_python() + "\nimport json; print(json.dumps(predict({'age': 41, 'income': 6e3, 'job': 'x'})))"
    assert json.loads(subprocess.check_output([sys.executable, "-I", "-S", "-c", program])) == "yes"


def test_bad_rows_fail_and_missing_values_do_not(loans):
    predict = compiled(loans[0])
    assert predict({"age": 41, "income": pd.NA, "job": pd.NA}) == "no"
    with pytest.raises(KeyError, match="income"):
        predict({"age": 41, "job": "cook"})
    with pytest.raises(ValueError, match="'age' holds an infinite"):
        predict({"age": np.inf, "income": 1, "job": "cook"})


@settings(max_examples=30)
@given(data=st.data())
def test_raw_text_is_decided_as_predict_does(make, data):
    rules, X = data.draw(make.over_words(["presence", "counts", "tfidf", "stems", "ngrams", "numbers", "rare"]))
    assert list(map(compiled(rules), X.to_dict("records"))) == rules.predict(X).tolist()


def test_a_text_may_come_alone_or_as_word_columns(mails, loans):
    rules, X = mails
    predict = compiled(rules)
    assert list(map(predict, X["body"])) == ["spam", "ham", "ham", "ham"]
    assert list(map(predict, rules.feature_values(X).to_dict("records"))) == ["spam", "ham", "ham", "ham"]
    with pytest.raises(KeyError, match="body"):
        predict({"subject": "prize"})
    with pytest.raises(ValueError, match="not a list"):
        predict(["prize"])
    with pytest.raises(ValueError, match="not a str"):
        compiled(loans[0])("prize")


def test_a_row_of_a_sparse_matrix_needs_only_its_words(make):
    graph = Graph.from_list([Rule((Literal(Threshold(1, 0.0)),), Leaf(1)), Rule((), Leaf(0))])
    predict = compiled(make.counted(graph, Schema.infer(sparse.eye_array(2), ["tea", "prize"])))
    assert [predict({"tea": 1}), predict({"prize": 0.2})] == ["no", "yes"]
    with pytest.raises(ValueError, match="not raw text"):
        predict({"id": 7, "body": "win a prize"})
