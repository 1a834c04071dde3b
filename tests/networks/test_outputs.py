"""What a model returns is read in one way only, or else refused with the setting that settles it."""

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
import torch
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from torch.utils._python_dispatch import TorchDispatchMode

import rulelens
from rulelens import InputError
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem

X = np.random.default_rng(0).normal(size=(300, 3))
Y = (X[:, 0] > 0).astype(int)


def linear(weight, bias):
    module = torch.nn.Linear(3, 1)
    module.weight.data = torch.tensor([[weight, 0.0, 0.0]])
    module.bias.data = torch.tensor([bias])
    return module


# Each gives the second class where x0 > 0, if it is cut where its owner cuts it.
SCORES = {
    "squared error": (linear(0.4, 0.5), 0.5),
    "squared error within 0..1": (linear(0.05, 0.5), 0.5),
    "regressor": (LinearRegression().fit(X, 30 + 5 * X[:, 0]).predict, 30),
    "percentage": (lambda rows: 100 * special.expit(3 * rows[:, 0]), 50),
    "whole score": (lambda rows: np.floor(600 + 50 * rows[:, 0]).astype(int), 600),
    "log-probability": (lambda rows: special.log_expit(rows[:, 0]), np.log(0.5)),
}


@pytest.mark.parametrize("name", SCORES)
def test_a_single_score_is_refused_until_its_cut_is_given(name, tmp_path):
    model, threshold = SCORES[name]
    for call in rulelens.extract, rulelens.select:
        with pytest.raises(InputError, match=r"output='logits'.*output='number'.*--output"):
            call(model, X)
    rulelens.extract(model, X, "cart", output="number", threshold=threshold).save(tmp_path / "rules.json")
    rules = rulelens.load(tmp_path / "rules.json")
    assert rules.predict(X).tolist() == Y.tolist()
    assert "where its output is at least" in rules.to_text()
    evaluation = rulelens.evaluate(rules, model, X, Y)
    assert (evaluation.fidelity, evaluation.network_accuracy) == (1, 1)
    assert rulelens.evaluate(rules, model, X, threshold=1e6).fidelity == np.mean(Y == 0)
    assert rulelens.audit(rules, model, X).counterexamples["probability"].isna().all()


def test_a_number_is_cut_at_its_threshold_in_the_layers_too():
    problem = Problem.of(linear(0.4, 0.5), X, output="number", threshold=0.7)
    assert problem.network.lacks(Access.LAYERS) is None
    assert problem.network.for_queries().labels(X).tolist() == (X[:, 0] > 0.5).tolist()


def test_an_onnx_regressor_is_refused_even_within_0_and_1(tmp_path):
    rows = X.astype("float32")
    onnx.save(skl2onnx.to_onnx(LinearRegression().fit(rows, 0.5 + X[:, 0] / 20), rows[:1]), path := tmp_path / "m.onnx")
    with pytest.raises(InputError, match="output='number'"):
        rulelens.extract(path, X, "cart")
    assert Problem.of(path, X, output="number", threshold=0.5).labels.tolist() == Y.tolist()


def test_rules_remember_a_logit_even_for_one_row_within_0_and_1():
    def logit(rows):
        return rows[:, 0]

    rules = rulelens.extract(logit, X, "cart", output="logits")
    assert rulelens.evaluate(rules, logit, np.array([[0.2, 0, 0]])).fidelity == 1
    assert rulelens.counterfactual(rules, np.array([[-1.0, 0, 0]]), logit).confirmed
    with pytest.raises(InputError, match="only numbers from 0 to 1"):
        rulelens.evaluate(rules, lambda rows: special.expit(rows[:, 0]), X)
    assert rulelens.evaluate(rules, lambda rows: special.expit(rows[:, 0]), X, output="probabilities").fidelity == 1
    assert rulelens.evaluate(rules, lambda rows: (rows[:, 0] > 0) * 1, X).fidelity == 1


def test_the_choice_of_a_method_keeps_the_output():
    model, threshold = SCORES["percentage"]
    selection = rulelens.select(model, X, output="number", threshold=threshold, methods=["cart"])
    assert rulelens.extract(model, X, selection.method, **selection.settings).to_json() == selection.rules.to_json()


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: special.expit(rows[:, 0]),
        lambda rows: rows[:, 0] > 0,
        lambda rows: (rows[:, 0] > 0) * 1.0,
        lambda rows: rows[:, :1] * [-1, 1],
        lambda rows: special.log_softmax(rows[:, :1] * [-1, 1], axis=1),
        lambda rows: 100 * special.softmax(rows[:, :1] * [-1, 1], axis=1),
        lambda rows: torch.tensor(rows[:, :1] * [-1, 1], requires_grad=True),
    ],
)
def test_answers_with_one_reading_need_no_setting(model):
    assert Problem.of(model, X).labels.tolist() == Y.tolist()


def test_a_probability_that_leaves_its_range_on_a_query_is_refused():
    network = Problem.of(lambda rows: 0.5 + rows[:, 0] / 10, X).network
    with pytest.raises(InputError, match=r"read as probabilities, but runs from"):
        network.probabilities(X * 10)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"output": "logit"}, "output must be one of"),
        ({}, "output='number' for rules that predict the number itself, or output='number' with the threshold="),
        ({"threshold": 0.2}, "may be a logit, a score or a percentage"),
        ({"threshold": 600}, "above 0 and below 1.*output='number'"),
        ({"output": "labels", "threshold": 0.2}, "leave out one"),
        ({"output": "number", "threshold": np.nan}, "finite"),
        ({"output": "probabilities"}, "runs from"),
        ({"output": "labels"}, "many different fractions"),
    ],
)
def test_settings_that_do_not_fit_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        rulelens.extract(lambda rows: rows[:, 0], X, "cart", **settings)


@pytest.mark.parametrize(
    "model",
    [
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        OneVsRestClassifier(LogisticRegression()),
        RandomForestClassifier(3, random_state=0),
        KNeighborsClassifier(),
        RidgeClassifier(),
    ],
)
def test_a_multi_label_model_is_refused_however_it_is_passed(model):
    model.fit(X, (X > 0) * 1)
    for form in model, model.predict, getattr(model, "predict_proba", model):
        with pytest.raises(InputError, match="several labels for a row"):
            rulelens.extract(form, X, "cart")


def test_a_sigmoid_for_each_class_counts_only_if_the_user_says_that_the_highest_wins():
    module = torch.nn.Sigmoid()
    with pytest.raises(InputError, match=r"several labels.*output='probabilities'"):
        rulelens.extract(module, X, "cart")
    assert Problem.of(module, X, output="probabilities").labels.tolist() == X.argmax(axis=1).tolist()


def test_labels_that_count_the_classes_in_another_way_are_refused():
    model = LogisticRegression().fit(X, Y)
    rules = rulelens.extract(model, X, "cart")
    for call in rulelens.evaluate, rulelens.audit:
        with pytest.raises(InputError, match=r"labels 2, .* classes 0, 1, and lacks 0"):
            call(rules, model, X, Y + 1)
    with_a_new_class = np.where(np.arange(300) < 30, 2, model.predict(X))
    assert rulelens.evaluate(rules, model, X, with_a_new_class).network_accuracy == 0.9


def test_a_models_own_labels_keep_their_meaning():
    model = LogisticRegression().fit(X, np.array(["no", "yes"])[Y])
    assert (rulelens.extract(model, X, "cart", classes=["yes", "no"]).predict(X) == model.predict(X)).all()
    other = LogisticRegression().fit(X, np.array(["good", "bad"])[Y])
    with pytest.raises(InputError, match="'bad', 'good', but the rules have 'no', 'yes'"):
        rulelens.evaluate(rulelens.extract(model, X, "cart"), other, X)
    renamed = rulelens.extract(model, X, "cart", classes=["good", "bad"])
    assert rulelens.evaluate(renamed, model, X).fidelity == 1


def test_positions_stay_positions_on_rows_that_show_only_one():
    def model(rows):
        return (rows[:, 0] > 0) * 1

    rules = rulelens.extract(model, X, "cart", classes=[1, 2])
    assert rulelens.evaluate(rules, model, X[Y == 1]).fidelity == 1


def test_an_audit_prints_a_probability_only_if_the_model_gave_one():
    frame, slanted = pd.DataFrame(X, columns=list("abc")), X[:, 0] + X[:, 1] > 0
    for model, has_one in (LinearSVC(), False), (LogisticRegression(), True):
        model.fit(frame, slanted)
        audit = rulelens.audit(rulelens.extract(model, frame, "cart", max_rules=3), model, frame)
        section = audit.to_text().partition("Counterexamples")[2]
        assert "network" in section.splitlines()[1]
        assert ("%" in section) == has_one == audit.counterexamples["probability"].notna().all()


def test_float64_is_made_only_on_the_processor():
    """Apple's GPUs lack it. The device ``meta`` stands in for one, up to the first copy to the processor."""
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            if str((keywords or {}).get("device")) == "cpu" and getattr(arguments[0], "is_meta", False):
                return torch.rand(arguments[0].shape, dtype=arguments[0].dtype)
            result = function(*arguments, **keywords or {})
            if isinstance(result, torch.Tensor) and result.is_meta:
                seen.append(result.dtype)
            return result

    with Watch():
        Problem.of(torch.nn.Linear(3, 2, device="meta"), X, output="logits").network.logits(X)
    assert set(seen) == {torch.float32}


def test_a_wrong_shape_in_a_later_answer_names_the_rows_asked_about():
    network = Problem.of(lambda rows: special.expit(rows[:, 0]).squeeze(), X).network
    with pytest.raises(InputError, match=r"returned the shape \(\) for 1 row;"):
        network.probabilities(X[:1])


def test_a_model_that_returns_booleans_takes_names_for_false_and_true():
    def model(rows):
        return rows[:, 0] > 0

    rules = rulelens.extract(model, X, "cart", classes=["low", "high"])
    assert rules.predict(X).tolist() == np.where(Y, "high", "low").tolist()
    assert rulelens.evaluate(rules, model, X).fidelity == 1
    assert rulelens.evaluate(rules, model, X[Y == 1]).fidelity == 1
