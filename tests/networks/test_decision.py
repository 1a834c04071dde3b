"""Rules explain the decision that is really made: at a threshold, or for one label of several."""

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

import rulelens
from rulelens import InputError
from rulelens.networks.base import Access
from rulelens.networks.oracle import Oracle
from rulelens.networks.problem import Problem
from rulelens.networks.storage import save_network
from rulelens.networks.thresholds import before_cut, cut_at

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3)).astype("float32")
RISK = special.expit(2 * X[:, 0])
Y = (RNG.random(200) < RISK) * 1
LABELS = (X > 0) * 1


def dense(weights, *end):
    module = torch.nn.Linear(3, len(weights), bias=False)
    module.weight.data = torch.tensor(weights, dtype=torch.float32)
    return torch.nn.Sequential(module, *end)


def exported(model, folder):
    onnx.save(skl2onnx.to_onnx(model, X[:1]), path := folder / "model.onnx")
    return path


def assert_layers_decide_alike(problem):
    network = problem.network
    assert network.lacks(Access.LAYERS) is None
    assert network.logits(X).argmax(axis=1).tolist() == problem.labels.tolist()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(1e-9, 1 - 1e-9), st.lists(st.floats(0, 1), max_size=5))
def test_the_highest_probability_is_exactly_the_decision(threshold, others):
    own = np.array([threshold, np.nextafter(threshold, 0), np.nextafter(threshold, 1), 0, 1, *others])
    shifted = cut_at(threshold, own)
    assert shifted.argmax(axis=1).tolist() == (own >= threshold).tolist()
    assert before_cut(threshold, shifted)[:, 1] == pytest.approx(own, abs=1e-5)


def test_a_probability_is_compared_in_the_models_own_precision():
    votes = np.array([0.6, 0.7, 0.8], "float32")
    assert Problem.of(votes, X[:3], threshold=0.7).labels.tolist() == (votes >= 0.7).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("model", "output"),
    [
        (lambda rows: special.expit(2 * rows[:, 0]), None),
        (lambda rows: 2 * rows[:, 0], "logits"),
        (lambda rows: 100 * special.softmax(rows[:, :1] * [-1, 1], axis=1), None),
        (dense([[2, 0, 0]]), "logits"),
        (dense([[2, 0, 0]], torch.nn.Sigmoid()), None),
        (dense([[-1, 0, 0], [1, 0, 0]]), None),
        (dense([[-1, 0, 0], [1, 0, 0]], torch.nn.Softmax(1)), None),
    ],
)
def test_a_threshold_cuts_the_second_classs_probability(model, output):
    problem = Problem.of(model, X, output=output, threshold=0.2)
    assert problem.labels.tolist() == (RISK >= 0.2).tolist()
    if isinstance(model, torch.nn.Module):
        assert_layers_decide_alike(problem)


def test_rules_remember_the_threshold_for_any_form_of_the_model(tmp_path):
    model = MLPClassifier((4,), max_iter=30, learning_rate_init=0.1, random_state=0).fit(X, Y)
    own = model.predict_proba(X)
    decisions = (own[:, 1] >= 0.2) * 1
    rulelens.extract(model, X, "cart", threshold=0.2).save(tmp_path / "rules.json")
    rules = rulelens.load(tmp_path / "rules.json")
    assert "where its probability of that class is at least 0.2." in rules.to_text()

    network = Problem.of(model, X).network
    save_network(network, tmp_path / "network.safetensors")
    for form in model, exported(model, tmp_path), tmp_path / "network.safetensors", network:
        assert rulelens.evaluate(rules, form, X, decisions).network_accuracy == 1
        assert_layers_decide_alike(Problem.of(form, X, threshold=0.2))
        oracle = Oracle(rules, form)
        assert oracle.confidence(oracle.answers(X)) == pytest.approx(own[np.arange(200), decisions], abs=1e-5)
    for form in decisions, own, lambda rows: (model.predict_proba(rows)[:, 1] >= 0.2) * 1:
        assert rulelens.evaluate(rules, form, X, decisions).network_accuracy == 1
    assert rulelens.evaluate(rules, model, X, model.predict(X), threshold=0.5).network_accuracy == 1


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2),
        FixedThresholdClassifier(FrozenEstimator(LogisticRegression().fit(X, Y)), threshold=0.2),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=[0.2, 0.3]),
    ],
)
def test_a_models_own_threshold_is_stated_and_reaches_its_layers(model):
    problem = Problem.of(model.fit(X, Y), X)
    assert problem.labels.tolist() == model.predict(X).tolist()
    assert_layers_decide_alike(problem)
    rules = rulelens.extract(model, X, "cart")
    assert "the model's own threshold" in rules.to_text()
    other = LogisticRegression().fit(X, Y)
    assert rulelens.evaluate(rules, other, X, other.predict(X)).network_accuracy == 1


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2, pos_label=1),
        TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2, thresholds=[0.2, 0.3]),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.7, response_method="decision_function"),
    ],
)
def test_other_decisions_of_a_model_follow_its_predict(model):
    assert (Problem.of(model.fit(X, Y + 1), X).labels + 1).tolist() == model.predict(X).tolist()


def test_a_score_of_a_classifier_can_be_cut():
    model = LinearSVC().fit(X, np.array(["no", "yes"])[Y])
    with pytest.raises(InputError, match=r"returns only labels.*output='number'"):
        rulelens.extract(model, X, "cart", threshold=0.3)
    rules = rulelens.extract(model, X, "cart", output="number", threshold=0.3)
    decisions = np.where(model.decision_function(X) >= 0.3, "yes", "no")
    assert rulelens.evaluate(rules, model, X, decisions).network_accuracy == 1


@pytest.mark.parametrize(
    "model",
    [
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        OneVsRestClassifier(LogisticRegression()),
        RandomForestClassifier(3, random_state=0),
        RidgeClassifier(),
        MLPClassifier((4,), max_iter=30, learning_rate_init=0.1, random_state=0),
    ],
)
def test_one_label_of_a_multi_label_estimator(model):
    decisions = model.fit(X, LABELS).predict(X)[:, 1]
    rules = rulelens.extract(model, X, "cart", label=1)
    assert rulelens.evaluate(rules, model, X, decisions).network_accuracy == 1
    assert "for its label 1" in rules.to_text()
    if isinstance(model, MLPClassifier):
        assert_layers_decide_alike(Problem.of(model, X, label=1, threshold=0.1))


def test_each_target_keeps_its_own_classes():
    sizes = np.array(["small", "medium", "large"])[np.digitize(X[:, 1], [-0.5, 0.5])]
    model = MultiOutputClassifier(LogisticRegression()).fit(X, np.column_stack([Y.astype(str), sizes]))
    problem = Problem.of(model, X, label=1)
    assert problem.classes[problem.labels].tolist() == model.predict(X)[:, 1].tolist()


def test_one_label_of_a_multi_label_onnx_model(tmp_path):
    model = MultiOutputClassifier(LogisticRegression()).fit(X, LABELS)
    assert Problem.of(exported(model, tmp_path), X, label=2).labels.tolist() == model.predict(X)[:, 2].tolist()


def test_a_label_names_one_output_of_an_onnx_model(tmp_path):
    names = ["fraud", "churn"]
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("Sigmoid", ["x"], ["both"]),
            onnx.helper.make_node("Split", ["both"], names, axis=1),
        ],
        "heads",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 2])],
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, 1]) for name in names],
    )
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 13)])
    onnx.save(model, path := tmp_path / "model.onnx")
    with pytest.raises(InputError, match=r"outputs 'fraud', 'churn'.*label="):
        rulelens.extract(path, X[:, :2], "cart")
    rules = rulelens.extract(path, X[:, :2], "cart", label="churn")
    assert rulelens.evaluate(rules, path, X[:, :2], LABELS[:, 1]).network_accuracy == 1


def test_an_onnx_model_keeps_the_classes_that_the_rows_lack(tmp_path):
    grades = np.array(["low", "mid", "high"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    model = LogisticRegression().fit(X, grades)
    rows = X[X[:, 0] < 0]
    problem = Problem.of(exported(model, tmp_path), rows, classes=["low", "mid"])
    assert problem.classes.tolist() == ["high", "low", "mid"]
    assert problem.classes[problem.labels].tolist() == model.predict(rows).tolist()


NAMES = ["spam", "rude", "urgent"]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lambda rows: pd.DataFrame(special.expit(rows), columns=NAMES), {}),
        (lambda rows: dict(zip(NAMES, special.expit(rows.T), strict=True)), {}),
        (dense(np.eye(3), torch.nn.Sigmoid()), {"classes": NAMES}),
        (dense(np.eye(3)), {"classes": NAMES, "output": "logits"}),
    ],
)
def test_a_label_is_chosen_by_name_and_remembered(model, options, tmp_path):
    rulelens.extract(model, X, "cart", label="rude", threshold=0.3, **options).save(tmp_path / "rules.json")
    rules = rulelens.load(tmp_path / "rules.json")
    decisions = (special.expit(X[:, 1]) >= 0.3) * 1
    assert rules.predict(X).tolist() == decisions.tolist()
    assert "for its label 'rude' is 1 where" in rules.to_text()
    assert rulelens.evaluate(rules, model, X).fidelity == 1
    assert rulelens.evaluate(rules, model, X[:1]).fidelity == 1
    if isinstance(model, torch.nn.Module):
        assert_layers_decide_alike(Problem.of(model, X, label="rude", threshold=0.3, **options))


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (RandomForestRegressor(2).fit(X, Y), {"threshold": 0.5}, "output='probabilities' if it is one"),
        (special.expit, {"label": 3}, "no label 3: it has 3 outputs.*from 0 to 2"),
        (special.expit, {"label": "rude"}, "no label 'rude'.*classes="),
        (special.expit, {"label": "kind", "classes": NAMES}, "choose one of 'spam', 'rude', 'urgent'"),
        (special.expit, {"label": [1]}, "label must be the name or the position"),
        (lambda rows: special.expit(rows[:, 0]), {"label": 1}, "has only one"),
        (lambda rows: special.softmax(rows, axis=1), {"label": 1}, "add up to 1.*Leave out label="),
        (lambda rows: special.softmax(rows, axis=1), {"threshold": 0.2}, "two classes, but the model has 3"),
        (lambda rows: rows[:, 0] > 0, {"threshold": 0.2}, "returns only labels"),
    ],
)
def test_a_decision_that_does_not_fit_the_model_is_named(model, options, cause):
    with pytest.raises(InputError, match=cause):
        rulelens.extract(model, X, "cart", **options)


class Referrer:
    """Decides at a threshold of its own, and counts the rows that each method is asked about."""

    def __init__(self):
        self.asked = {"predict": 0, "predict_proba": 0}

    def predict_proba(self, rows):
        self.asked["predict_proba"] += len(rows)
        return special.expit(rows[:, 0])

    def predict(self, rows):
        self.asked["predict"] += len(rows)
        return (rows[:, 0] > -1) * 1


@pytest.mark.parametrize("exclude", [None, ["x2"]])
def test_queries_for_labels_call_only_predict(exclude):
    rules = rulelens.extract(model := Referrer(), X, max_length=1, max_queries=5000, exclude=exclude)
    assert model.asked["predict_proba"] == len(X) < model.asked["predict"] <= 5000
    assert rules.predict(np.array([[-1.5, 0, 0], [-0.5, 0, 0]])).tolist() == [0, 1]


def test_a_decision_that_predict_makes_is_not_stated_as_the_highest_probability(tmp_path):
    rulelens.extract(Referrer(), X, "cart").save(tmp_path / "rules.json")
    rules = rulelens.load(tmp_path / "rules.json")
    stated = "The model's answer is the class that its predict method returns."
    assert rules.model_output.describe(rules.classes_) == rulelens.evaluate(rules, Referrer(), X).decision == stated


def test_a_label_that_is_also_the_class_is_named_once():
    model = LogisticRegression().fit(X, np.where(Y, "bad", "good"))
    rules = rulelens.extract(model, X, "cart", label="bad", threshold=0.2, classes=["good", "bad"])
    assert "The model's answer is bad where its probability of that class is at least 0.2." in rules.to_text()


def test_a_table_of_a_score_and_a_label_is_read_by_the_chosen_column():
    def served(rows):
        risk = special.expit(2 * rows[:, 0])
        return pd.DataFrame({"action": np.where(risk > 0.7, "refer", "pass"), "score": risk})

    with pytest.raises(InputError, match=r"the parts 'action', 'score'.*label="):
        Problem.of(served, X)
    assert Problem.of(served, X, label="score", threshold=0.2).labels.tolist() == (RISK >= 0.2).tolist()
    rules = rulelens.extract(served, X, "cart", label="action")
    assert rulelens.evaluate(rules, served, X, np.where(RISK > 0.7, "refer", "pass")).accuracy == 1


def test_saved_predictions_must_be_taken_out_of_the_rows():
    table = pd.DataFrame({"debt": X[:, 0], "risk": RISK})
    for model in table["risk"], "risk":
        with pytest.raises(InputError, match=r"X\.drop\(columns=\[?'risk'"):
            Problem.of(model, table)


def test_an_onnx_file_is_read_once_for_all_questions(tmp_path):
    path = exported(model := LogisticRegression().fit(X, Y), tmp_path)
    oracle = Oracle(rulelens.extract(path, X, "cart"), path)
    path.unlink()
    for rows in X, X[:3]:
        assert oracle.answers(rows) == pytest.approx(model.predict_proba(rows), abs=1e-6)
