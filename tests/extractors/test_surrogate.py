"""`Surrogate` gives exactly the predictions of the stock learner that it fits."""

import math

import imodels
import numpy as np
import pandas as pd
import pytest
import wittgenstein
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor

import rulelens
from rulelens.extractors import Surrogate
from rulelens.extractors.surrogate import extractor, sums
from rulelens.extractors.surrogate.inputs import float32_boundary
from rulelens.testing import checks, samples

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning", "ignore::FutureWarning", "ignore::UserWarning")


def table(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "income": np.where(rng.random(count) < 0.1, np.nan, rng.normal(50, 15, count).round(1)),
            "job": rng.choice(np.array(["clerk", "nurse", "pilot", np.nan], object), count),
            "children": rng.integers(4, size=count),
            "Class": rng.normal(size=count),
        }
    )


X = table(150, 0)
NEW = table(400, 1).astype({"age": float, "job": object})
NEW.loc[::7, "age"] = np.nan
NEW.loc[::11, "job"] = "poet"


def merit(rows):
    return (
        (rows["age"] + rows["income"].fillna(10)) / 40
        + (rows["job"] == "nurse")
        + (rows["children"] + rows["Class"]) / 3
    )


def two(rows):
    return np.where(merit(rows) > 3.1, "yes", "no")


def three(rows):
    return np.array([7, 1, 3])[np.digitize(merit(rows), [2.7, 3.5])]


def fit(estimator, model, rows=X, **settings):
    return Surrogate(estimator, **settings).fit(model, rows, output="number" if model is merit else None)


SMALL_RULEFIT = {"n_estimators": 4, "max_rules": None, "exp_rand_tree_size": False}


@pytest.mark.parametrize(
    ("estimator", "model", "form"),
    [
        (DecisionTreeClassifier(), three, "tree"),
        (ExtraTreeClassifier(), two, "tree"),
        (DecisionTreeRegressor(max_depth=5), merit, "tree"),
        (imodels.GreedyTreeClassifier(max_depth=3), three, "tree"),
        (imodels.HSTreeRegressor(), merit, "tree"),
        (imodels.FIGSClassifier(max_rules=12), three, "graph"),
        (imodels.FIGSClassifier(max_rules=6, max_depth=1), two, "score"),
        (imodels.FIGSRegressor(max_rules=14), merit, "tree"),
        (imodels.FIGSRegressor(max_rules=6, max_depth=1), merit, "score"),
        (imodels.BoostedRulesClassifier(), three, "score"),
        (imodels.GreedyRuleListClassifier(), two, "list"),
        (imodels.FastFrugalTreeClassifier(), two, "list"),
        (imodels.SkopeRulesClassifier(n_estimators=3, max_depth=2, precision_min=0.8), two, None),
        (imodels.RuleFitClassifier(tree_size=3, alpha=2, **SMALL_RULEFIT), two, "score"),
        (imodels.RuleFitClassifier(tree_size=6, alpha=4, **SMALL_RULEFIT), two, "graph"),
        (imodels.RuleFitRegressor(tree_size=3, alpha=0.02, **SMALL_RULEFIT), merit, "score"),
        (wittgenstein.RIPPER(), two, "list"),
        (wittgenstein.IREP(), two, "list"),
    ],
    ids=lambda value: getattr(value, "__name__", None) or (value if isinstance(value, str) else type(value).__name__),
)
def test_new_rows_with_gaps_and_unseen_categories_get_the_learners_prediction(estimator, model, form):
    surrogate = fit(estimator, model)
    expected = surrogate.estimator_predict(NEW).tolist()
    assert len(set(expected)) > 1
    assert surrogate.rules_.predict(NEW).tolist() == (
        pytest.approx(expected, abs=1e-12) if model is merit else expected
    )
    assert form in (surrogate.rules_.form, None)


def test_a_bayesian_list_is_read_on_categories_and_refused_on_numbers():
    estimator = imodels.BayesianRuleListClassifier(max_iter=200, n_chains=2)
    surrogate = fit(estimator, lambda rows: rows["job"] == "nurse", X[["job"]])
    assert surrogate.rules_.predict(NEW).tolist() == (NEW["job"] == "nurse").tolist()
    with pytest.raises(rulelens.NotApplicableError, match=r"refuses these rows: .*discretized"):
        fit(estimator, two)


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(random_state=3), DecisionTreeClassifier(max_depth=2, random_state=3)]
)
def test_a_tree_is_the_one_that_the_user_would_fit_even_on_its_thresholds(estimator):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 3))
    rows[::9, 0] = np.nan
    labels = rng.integers(2, size=60)
    tree = clone(estimator).fit(rows, np.array(["young", "old"])[labels])
    rules = rulelens.extract(np.eye(2)[labels], rows, Surrogate(estimator), classes=["young", "old"])

    probes = [rows]
    for feature, threshold in zip(tree.tree_.feature, tree.tree_.threshold, strict=True):
        if feature >= 0 and np.isfinite(threshold):
            for value in [*(threshold * (1 + step * 1e-8) for step in range(-12, 13, 3)), round(threshold, 3), np.nan]:
                probes.append(np.where(np.arange(3) == feature, value, rows))
    probes = np.vstack(probes)
    assert rules.predict(probes).tolist() == tree.predict(probes).tolist()


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor(), ExtraTreeRegressor(), imodels.FIGSRegressor()])
@pytest.mark.parametrize(("decimals", "start"), [(0, -100), (1, -100), (2, 5000), (0, 10**6)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_thresholds_are_short_and_exact_on_all_values_with_the_columns_decimals(estimator, decimals, start, dtype):
    rng = np.random.default_rng(0)
    grid = (np.arange(start, start + 200) / 10**decimals).reshape(-1, 1)
    rows = rng.permutation(grid)[:40].astype(dtype)
    surrogate = Surrogate(estimator).fit(rng.normal(size=40), rows, output="number")
    thresholds = [test.value for test in surrogate.rules_.graph.conditions]
    assert len(thresholds) > 5 and thresholds == [round(value, decimals + 1) for value in thresholds]
    # FIGS compares in float64, so it can tell a value from the same in float32.
    for precision in {dtype} if isinstance(estimator, imodels.FIGSRegressor) else {np.float32, np.float64}:
        values = grid.astype(precision)
        assert surrogate.rules_.predict(values) == pytest.approx(surrogate.estimator_predict(values), abs=1e-12)


def test_a_tie_goes_to_the_first_of_the_sorted_labels():
    rows = np.array([[0.0], [0.0], [1.0]])
    rules = rulelens.extract(np.eye(2)[[0, 1, 0]], rows, Surrogate(DecisionTreeClassifier()), classes=["young", "old"])
    assert rules.predict(rows).tolist() == ["old", "old", "young"]


@given(st.floats(-1e30, 1e30))
def test_the_boundary_is_the_last_number_that_float32_keeps_on_the_left(threshold):
    boundary = float32_boundary(threshold)
    assert float(np.float32(boundary)) <= threshold < float(np.float32(math.nextafter(boundary, math.inf)))


@pytest.mark.parametrize(
    ("estimator", "model"),
    [(DecisionTreeClassifier(), three), (DecisionTreeRegressor(), merit), (imodels.FIGSClassifier(max_trees=1), two)],
)
def test_the_size_setting_is_searched_to_use_the_length(estimator, model):
    settings = estimator.get_params()
    lengths = [fit(estimator, model, max_length=limit).rules_.size.length for limit in (3, 15)]
    assert lengths[0] <= 3 < 12 < lengths[1] <= 15
    assert estimator.get_params() == settings


def test_ripper_keeps_a_length_and_its_settings_and_is_quiet(recwarn):
    surrogate = clone(Surrogate(wittgenstein.RIPPER(min_rule_samples=2), max_length=5)).fit(two, X)
    assert 0 < surrogate.rules_.size.length <= 5
    assert surrogate.estimator_.min_rule_samples == 2
    assert not recwarn


def test_a_size_that_the_user_gave_is_not_exceeded():
    assert fit(DecisionTreeRegressor(max_leaf_nodes=4), merit, max_length=30).rules_.size.rule_count == 4
    assert fit(DecisionTreeRegressor(max_leaf_nodes=40), merit, max_rules=5).rules_.size.rule_count == 5


def test_weights_and_exclude_reach_the_learner():
    weights = np.where(two(X) == "yes", 1000, 1)
    stump = Surrogate(DecisionTreeClassifier(max_depth=1))
    assert set(rulelens.extract(two, X, stump, sample_weight=weights).predict(X[two(X) == "yes"])) == {"yes"}
    surrogate = fit(DecisionTreeClassifier(), two, exclude=["age"])
    assert "age" not in surrogate.rules_.feature_values(X)
    assert surrogate.rules_.predict(NEW).tolist() == surrogate.estimator_predict(NEW).tolist()


def test_a_tree_keeps_the_promises(people):
    subject = checks.Subject(Surrogate(DecisionTreeClassifier(max_depth=4)), people, samples.posts(300))
    checks.what_is_printed_is_what_runs(subject)
    checks.no_clutter(subject)
    checks.no_time_still_gives_rules(subject, max_length=5)
    checks.sparse_stays_sparse(subject)
    checks.scikit_learn_conventions(subject)


def test_learners_that_use_the_global_generators_leave_them_alone():
    for estimator in imodels.FIGSClassifier(max_rules=3), wittgenstein.IREP():
        checks.Subject(Surrogate(estimator), samples.people("two classes"), None).extract(two, X)


class Contrary(DecisionTreeClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize(
    ("estimator", "model", "settings", "cause"),
    [
        (RandomForestClassifier(), two, {}, "cannot write the predictions of RandomForestClassifier exactly"),
        (DecisionTreeClassifier, two, {}, "predictions of the class DecisionTreeClassifier"),
        (Contrary(), two, {}, "read from Contrary do not give its predictions"),
        (
            DecisionTreeClassifier(),
            merit,
            {},
            "predicts a number, which takes a regressor, as in .*These methods fit: .*cart",
        ),
        (DecisionTreeRegressor(), two, {}, "holds DecisionTreeRegressor, but the model gives classes"),
        (wittgenstein.RIPPER(), three, {}, "only two classes apart, but there are 3"),
        (DecisionTreeClassifier(), two, {"max_rules": 1}, "smallest fit has 2 rules, but max_rules is 1"),
    ],
)
def test_what_cannot_be_given_exactly_is_refused_with_the_reason(estimator, model, settings, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        fit(estimator, model, **settings)


def test_a_learner_of_dense_rows_refuses_a_large_vocabulary(posts):
    with pytest.raises(rulelens.NotApplicableError, match="3,000 sparse columns are too many"):
        fit(imodels.FIGSClassifier(), posts.model, posts.X)


def test_a_sum_that_is_too_large_to_multiply_out_is_refused(monkeypatch):
    for module in sums, extractor:
        monkeypatch.setattr(module, "MAX_NODES", 20)
    with pytest.raises(rulelens.NotApplicableError, match=r"would have over 20 nodes. Set max_length"):
        fit(imodels.FIGSRegressor(max_rules=14), merit)
