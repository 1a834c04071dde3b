import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rulelens
from rulelens import InputError
from rulelens._core.matrix import UNSEEN
from rulelens.errors import RulesWarning
from rulelens.networks.adapters.decoding import RowDecoder
from rulelens.networks.problem import Problem
from rulelens.schema import Schema
from rulelens.schema.user_rows import UserRows

RNG = np.random.default_rng(0)
PLAIN = pd.DataFrame(
    {
        "debt": RNG.random(240),
        "job": RNG.choice(["blue_collar", "blue_sky", "nurse", "pilot"], 240),
        "job_level": RNG.choice([1, 2, 3], 240),
    }
)
DUMMIES = pd.get_dummies(PLAIN, columns=["job", "job_level"])
IS_NURSE = (PLAIN["job"] == "nurse").to_numpy()
JOBS = ("blue_collar", "blue_sky", "nurse", "pilot")


def categories(X, names=None):
    schema, _ = Schema.infer(X, names)
    return {feature.name: feature.categories for feature in schema.features if feature.levels}


def test_groups_are_told_apart_by_their_names_and_rows():
    expected = {"job": JOBS, "job_level": ("1", "2", "3")}
    assert categories(DUMMIES) == expected
    assert categories(DUMMIES.to_numpy(float), DUMMIES.columns) == expected
    assert categories(DUMMIES.assign(job_remote=RNG.random(240) < 0.5)) == expected
    assert categories(pd.get_dummies(PLAIN, prefix_sep="=")) == {"job": JOBS}
    assert categories(pd.get_dummies(PLAIN, drop_first=True)) == {"job": (*JOBS[1:], "other")}
    assert categories(pd.get_dummies(PLAIN["job"])) == {"blue_collar/.../pilot": JOBS}
    assert categories(pd.get_dummies(PLAIN).assign(job=PLAIN["job"])) == {"job_*": JOBS}
    assert categories(DUMMIES.to_numpy(float)) == {}
    neighbours = PLAIN.set_axis(["debt", "job_kind", "job_level"], axis=1).astype({"job_level": str})
    assert categories(pd.get_dummies(neighbours, dummy_na=True)) == {"job_kind": JOBS, "job_level": ("1", "2", "3")}


@pytest.mark.parametrize("share", [0.01, 0.05, 0.5])
def test_independent_flags_are_left_alone(share):
    rng = np.random.default_rng(1)
    for count in 2, 3, 60:
        assert categories(pd.DataFrame(rng.random((300, count)) < share).add_prefix("has_")) == {}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.booleans(),
    st.booleans(),
    st.sampled_from([bool, int, "float32", "boolean", pd.SparseDtype(bool)]),
    st.permutations(range(6)),
)
def test_rows_survive_the_way_there_and_back(drop_first, dummy_na, dtype, order):
    plain = PLAIN[["debt", "job"]].assign(job=PLAIN["job"].mask(PLAIN["debt"] < 0.2))
    X = pd.get_dummies(plain, drop_first=drop_first, dummy_na=dummy_na, dtype=dtype)
    X = X.iloc[:, [position for position in order if position < X.shape[1]]]
    schema, matrix = Schema.infer(X)
    schema = Schema.from_dict(json.loads(json.dumps(schema.to_dict())))
    assert (sorted(schema.names), schema.columns) == (["debt", "job"], X.columns.tolist())
    pd.testing.assert_frame_equal(RowDecoder(X, schema, matrix)(matrix), X)
    edited = UserRows(X, schema, matrix).edited(np.arange(240), matrix[::-1])
    pd.testing.assert_frame_equal(edited, X[::-1].reset_index(drop=True))
    for rows in plain, X.to_numpy(float), X.astype(str):
        np.testing.assert_allclose(schema.encode(rows), matrix)


def test_a_row_with_two_levels_or_none_is_an_unseen_category():
    schema, _ = Schema.infer(DUMMIES)
    rows = DUMMIES[:1].assign(job_nurse=True, job_pilot=True, job_blue_collar=False, job_blue_sky=False)
    with pytest.warns(RulesWarning, match="more than one dummy column of 'job'.*'job_nurse', 'job_pilot'"):
        assert schema.encode(rows, check=True)[0, 1] == UNSEEN
    assert UserRows(rows, schema, schema.encode(rows)).column(1).tolist() == ["job_nurse and job_pilot"]
    with pytest.warns(RulesWarning, match="no dummy column of 'job' is set in 1 row"):
        assert schema.encode(rows.assign(job_nurse=0, job_pilot=0), check=True)[0, 1] == UNSEEN
    with pytest.raises(InputError, match=r"lacks the column 'job_pilot'.*reindex"):
        schema.encode(rows.drop(columns="job_pilot"))


def test_every_query_and_counterexample_has_one_level():
    def model(rows):
        assert rows.dtypes.equals(DUMMIES.dtypes)
        assert (rows.iloc[:, 1:5].sum(axis=1) == 1).all()
        assert (rows.iloc[:, 5:].sum(axis=1) == 1).all()
        return rows["job_nurse"] | (rows["debt"] > 0.9)

    rules = rulelens.extract(model, DUMMIES, "trepan", max_rules=2)
    assert "job = nurse" in rules.to_text()
    assert rules.predict(PLAIN).tolist() == rules.predict(DUMMIES).tolist()
    rulelens.audit(rules, model, DUMMIES)
    found = rulelens.counterfactual(rules, DUMMIES[IS_NURSE & (PLAIN["debt"] < 0.5)][:1], model)
    assert (list(found.change), found.confirmed) == (["job"], True)


def test_the_layers_of_a_model_over_dummies_can_be_read():
    X = pd.get_dummies(PLAIN, drop_first=True)
    model = LogisticRegression().fit(X, IS_NURSE)
    problem = Problem.of(model, X)
    logits = problem.network.logits(problem.network.design.expand(problem.rows))
    assert logits[:, 1] - logits[:, 0] == pytest.approx(model.decision_function(X))


def test_bands_and_ordered_categories_keep_their_order():
    bands = pd.cut(np.array([120, 5, 40, np.nan]), [0, 10, 100, 200])
    X = pd.DataFrame({"band": bands, "size": pd.Categorical(list("LSMS"), ["S", "M", "L", "XL"], ordered=True)})
    for rows in X, X.astype({"band": object}), pd.get_dummies(X[:3], columns=["band"]).iloc[:, ::-1]:
        band, size = Schema.infer(rows)[0].features
        assert [(bounds.low, bounds.high) for bounds in band.ranges] == [(0, 10), (10, 100), (100, 200)]
        assert (size.categories, size.ordered, size.ranges) == (("S", "M", "L"), True, ())
    assert Schema.infer(X)[0].encode({"band": "(10.0, 100.0]", "size": "L"}).tolist() == [[1, 2]]


def test_a_model_gets_its_own_intervals():
    X = pd.DataFrame({"band": pd.cut(PLAIN["debt"], [0, 0.3, 0.5, 1])})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, PLAIN["debt"] > 0.5)
    rules = rulelens.extract(model, X, "cart")
    found = rulelens.counterfactual(rules, X[PLAIN["debt"] < 0.3][:1], model)
    assert found.confirmed
    assert found.row["band"].tolist() == [pd.Interval(0.5, 1.0)]
    assert found.row.dtypes.equals(X.dtypes)
