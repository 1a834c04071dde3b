"""Every kind of model gives the number that its own library gives, and bad ones are refused with their cause."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import skops.io
import torch
import xgboost
from scipy import special
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

import rulelens
from rulelens import InputError
from rulelens.networks.base import Access, MLPNetwork
from rulelens.networks.mlp import MLP, Layer
from rulelens.networks.problem import Problem
from rulelens.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3))
PRICE = 500 + 60 * X[:, 0] - 20 * X[:, 1] ** 2
BOTH = np.column_stack([PRICE, X[:, 2]])
WORDS = np.where(PRICE > 490, "yes", "no")
GRADES = np.array(["low", "middle", "top"])[np.digitize(PRICE, [450, 510])]
FRAME = pd.DataFrame({"area": X[:, 0], "age": X[:, 1], "floor": RNG.choice([10, 20, 40], len(X))})


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mlp(kind=MLPRegressor):
    return kind(hidden_layer_sizes=(5,), max_iter=3, random_state=0)


def encoder():
    return make_column_transformer((OneHotEncoder(), ["floor"]), remainder=StandardScaler())


def module(*last, outputs=1):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, outputs), *last)


def run(network, rows=X):
    return network(torch.tensor(rows, dtype=torch.float32)).detach().numpy()


def assert_gives(expected, model, rows=X, has_layers=None, **settings):
    """Check the number on the user's rows, on queries, and as rules later ask for it without being told."""
    problem = Problem.of(model, rows, **settings)
    close = {"atol": 1e-4 * np.std(expected), "rtol": 0}
    np.testing.assert_allclose(problem.numbers, expected, **close)
    if problem.queries_left:
        np.testing.assert_allclose(problem.network.for_queries().numbers(problem.rows[::-1]), expected[::-1], **close)
    if has_layers is not None:
        assert (problem.network.lacks(Access.LAYERS) is None) == has_layers
    rulelens.extract(model, rows, "cart", max_rules=2, **settings).save("rules.json")
    evaluation = rulelens.evaluate(rulelens.load("rules.json"), model, rows)
    np.testing.assert_allclose(evaluation.closeness.network_numbers, expected, **close)
    return problem


@pytest.mark.parametrize(
    ("model", "has_layers"),
    [
        (make_pipeline(encoder(), mlp()), True),
        (make_pipeline(encoder(), TransformedTargetRegressor(mlp(), transformer=StandardScaler())), True),
        (TransformedTargetRegressor(make_pipeline(encoder(), mlp()), transformer=StandardScaler()), True),
        (TransformedTargetRegressor(make_pipeline(encoder(), mlp()), func=np.log, inverse_func=np.exp), False),
        (
            TransformedTargetRegressor(
                make_pipeline(encoder(), Ridge()), transformer=QuantileTransformer(n_quantiles=9)
            ),
            False,
        ),
        (GridSearchCV(make_pipeline(encoder(), Ridge()), {"ridge__alpha": [1, 2]}, scoring="r2", cv=2), False),
    ],
)
def test_a_regressor_is_taken_as_it_is(model, has_layers):
    model.fit(FRAME, PRICE)
    problem = assert_gives(model.predict(FRAME), model, FRAME, has_layers)
    assert problem.classes.tolist() == ["prediction"]
    assert problem.schema.is_category.tolist() == [False, False, True]


def test_a_skops_file_with_a_transformed_target():
    model = TransformedTargetRegressor(mlp(), func=np.log1p, inverse_func=np.expm1).fit(X, PRICE)
    skops.io.dump(model, "model.skops")
    assert_gives(model.predict(X), "model.skops")


def test_boosters_and_their_files():
    light = lightgbm.LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1, objective="l1").fit(FRAME, PRICE)
    light.booster_.save_model("model.txt")
    extreme = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(FRAME, PRICE)
    extreme.save_model("model.ubj")
    for model, path in (light, "model.txt"), (extreme, "model.ubj"):
        assert_gives(model.predict(FRAME), model, FRAME)
        assert_gives(model.predict(FRAME), path, FRAME)


def test_a_regressor_of_the_user_and_rules_are_taken_as_they_are():
    class Own(RegressorMixin, BaseEstimator):
        def predict(self, rows):
            return rows[:, 0] * 3

    assert_gives(X[:, 0] * 3, Own())
    rules = rulelens.extract(Own(), X, "cart", max_rules=3)
    assert_gives(rules.predict(X), rules)


@pytest.mark.parametrize("last", [(), (nn.Softplus(),), (nn.Sigmoid(),)])
def test_a_torch_module_gives_its_layers_up_to_the_last_activation(last):
    network = module(*last)
    assert_gives(run(network).ravel(), network, has_layers=True, output="number")


def test_the_gradient_of_a_module_without_plain_layers_is_that_of_its_number():
    class Square(nn.Module):
        def forward(self, rows):
            return 1000 * rows[:, 0] ** 2

    network = Problem.of(Square(), X, output="number").network
    assert network.lacks(Access.GRADIENTS) is None
    np.testing.assert_allclose(network.gradient(X, np.ones((len(X), 1))), 2000 * X * [1, 0, 0], rtol=1e-5)


def test_layers_are_checked_against_the_spread_of_a_tiny_number():
    network = module(nn.LeakyReLU(0.5))
    with torch.no_grad():
        network[2].weight *= 1e-5
        network[2].bias.zero_()
    assert "miss its own numbers" in Problem.of(network, X, output="number").network.lacks(Access.LAYERS)


def test_onnx_files(tmp_path):
    regressor = make_pipeline(StandardScaler(), mlp()).fit(X, PRICE)
    classifier = LogisticRegression().fit(X, WORDS)
    for name, model in ("regressor.onnx", regressor), ("classifier.onnx", classifier):
        (tmp_path / name).write_bytes(skl2onnx.to_onnx(model, X.astype(np.float32)).SerializeToString())
    assert_gives(regressor.predict(X), "regressor.onnx", has_layers=True, output="number")
    problem = assert_gives(classifier.predict_proba(X)[:, 1], "classifier.onnx", output="number")
    assert problem.classes.tolist() == ["probability of yes"]


def test_functions_and_saved_predictions_name_the_number():
    assert assert_gives(X[:, 0], lambda rows: rows[:, 0], output="number", classes=["rent"]).classes == ["rent"]
    assert Problem.of(PRICE, X, output="number", classes="rent").classes == ["rent"]
    assert assert_gives(PRICE, pd.Series(PRICE, name="price"), output="number").classes == ["price"]
    assert_gives(np.rint(X[:, 0]), lambda rows: np.rint(rows[:, 0]).astype(int), output="number")


def test_a_regressor_of_raw_text():
    texts = [" ".join(words) for words in RNG.choice(["good", "bad", "film", "plot", "long"], (60, 3))]
    model = make_pipeline(CountVectorizer(), Ridge()).fit(texts, [text.count("good") for text in texts])
    rules = rulelens.extract(model, texts, "cart", max_rules=2, max_queries=300)
    assert "good" in rules.to_text()
    np.testing.assert_allclose(rulelens.evaluate(rules, model, texts).closeness.network_numbers, model.predict(texts))
    leading = rulelens.reliance(rules, model, texts, max_queries=2000).features[0]
    assert (leading.name, leading.network_favours) == ('"good"', "higher")


def test_one_of_several_outputs_is_chosen_by_position_or_name():
    model = TransformedTargetRegressor(mlp(), transformer=StandardScaler()).fit(X, BOTH)
    assert assert_gives(model.predict(X)[:, 1], model, has_layers=True, label=1).classes == ["output 1"]
    assert assert_gives(model.predict(X)[:, 0], model, label=0, classes=["price", "rent"]).classes == ["price"]
    network = module(outputs=3)
    settings = {"output": "number", "label": "b", "classes": ["a", "b", "c"]}
    assert assert_gives(run(network)[:, 1], network, has_layers=True, **settings).classes == ["b"]

    def heads(rows):
        return {"price": rows[:, 0], "rent": rows[:, 1]}

    assert assert_gives(X[:, 1], heads, output="number", label="rent").classes == ["rent"]


@pytest.mark.parametrize(
    ("y", "label", "column", "name", "has_layers"),
    [
        (WORDS, None, 1, "probability of yes", True),
        (WORDS, "no", 0, "probability of no", True),
        (WORDS == "yes", False, 0, "probability of False", True),
        (GRADES, "top", 2, "probability of top", False),
    ],
)
def test_the_probability_of_a_class_is_the_number(y, label, column, name, has_layers):
    model = mlp(MLPClassifier).fit(X, y)
    expected = model.predict_proba(X)[:, column]
    assert assert_gives(expected, model, has_layers=has_layers, output="number", label=label).classes == [name]


def test_a_classifier_without_probabilities_gives_its_score():
    model = LinearSVC().fit(X, WORDS)
    assert assert_gives(model.decision_function(X), model, output="number").classes == ["score of yes"]
    assert assert_gives(-model.decision_function(X), model, output="number", label="no").classes == ["score of no"]


def test_a_function_gives_the_probability_of_its_second_class():
    shares = special.softmax(X[:, :2], axis=1)
    for model in lambda rows: special.softmax(rows[:, :2], axis=1), lambda rows: {"logits": rows[:, :2]}, shares[:, 1]:
        problem = assert_gives(shares[:, 1], model, output="number", classes=["no", "yes"])
        assert problem.classes == ["probability of yes"]
        true_numbers = rulelens.evaluate(rulelens.load("rules.json"), model, X, WORDS).closeness.true_numbers
        assert true_numbers.tolist() == (WORDS == "yes").tolist()
    assert Problem.of(X[:, 0], X, output="number", classes=["no", "yes"]).classes == ["score of yes"]


def test_a_network_of_ours_is_read_in_the_other_way():
    schema, _ = Schema.infer(X)
    layer = Layer(np.array([[0.0, 1.0], [0.0, 0.0], [0.0, 0.0]]), np.zeros(2))
    classifier = MLPNetwork(schema, np.array(["no", "yes"]), MLP([layer]))
    assert_gives(special.expit(X[:, 0]), classifier, has_layers=True, output="number")

    regressor = MLPNetwork(schema, np.array(["price"]), MLP([Layer(layer.weights[:, 1:], np.ones(1))]), True)
    assert_gives(X[:, 0] + 1, regressor, has_layers=True)
    cut = Problem.of(regressor, X, output="number", threshold=1.5)
    assert cut.network.for_queries().labels(X).tolist() == cut.labels.tolist() == (X[:, 0] >= 0.5).tolist()
    rules = rulelens.extract(regressor, X, "cart", output="number", threshold=1.5)
    assert rulelens.evaluate(rules, regressor, X).fidelity == 1


def test_a_threshold_still_cuts_a_regressor_into_classes():
    model = LinearRegression().fit(X, X[:, 0])
    rules = rulelens.extract(model, X, "cart", output="number", threshold=0.3)
    assert rules.predict(X).tolist() == (X[:, 0] >= 0.3).tolist()
    assert rulelens.evaluate(rules, model, X).fidelity == 1


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (LinearRegression().fit(X, BOTH), {}, r"several outputs for a row, 0, 1.*label=0"),
        (module(outputs=2), {"output": "number"}, r"several outputs.*label=0"),
        (LogisticRegression().fit(X, GRADES), {"output": "number"}, r"for each of the classes.*label='low'"),
        (lambda rows: np.where(rows[:, 0] > 0, np.nan, 1.5), {"output": "number"}, "NaN or infinite"),
        (lambda rows: np.where(rows[:, 0] > 0, -np.inf, 1.5), {"output": "number"}, "NaN or infinite"),
        (lambda rows: np.full(len(rows), 7.5), {"output": "number"}, r"constant: it gives 7\.5 to every row"),
        (lambda rows: 1e200 * rows[:, 0], {"output": "number"}, "squared gaps overflow"),
        (lambda rows: 1e-200 * rows[:, 0], {"output": "number"}, "squared gaps vanish"),
        (lambda rows: rows[:, 0].astype("timedelta64[D]"), {"output": "number"}, "of the type timedelta64"),
        (lambda rows: WORDS, {"output": "number"}, "returns class labels such as"),
        (LinearRegression().fit(X, PRICE), {"classes": ["low", "high"]}, "predicts a number. Give its one name"),
        (TransformedTargetRegressor(), {}, "not fitted"),
    ],
)
def test_a_model_that_gives_no_one_number_is_refused(model, settings, cause):
    with pytest.raises(InputError, match=cause):
        rulelens.extract(model, X, "cart", **settings)


def test_a_number_is_not_named_after_the_column_that_it_is_computed_from():
    table = pd.DataFrame({"area": X[:, 0]})
    for model in (lambda rows: 2 * rows["area"]), 2 * table["area"]:
        assert rulelens.extract(model, table, "cart", output="number").target == "prediction"


def test_rules_and_a_model_of_different_tasks_are_refused():
    regressor = LinearRegression().fit(X, PRICE)
    classifier = LogisticRegression().fit(X, WORDS)
    for_number = rulelens.extract(regressor, X, "cart", max_rules=2)
    for_classes = rulelens.extract(classifier, X, "cart", max_rules=2)
    with pytest.raises(InputError, match="rules give a number, but the model is a classifier"):
        rulelens.evaluate(for_number, classifier, X)
    with pytest.raises(InputError, match="rules give a probability, but the model is a regressor"):
        rulelens.evaluate(rulelens.extract(classifier, X, "cart", output="number", max_rules=2), regressor, X)
    with pytest.raises(InputError, match="rules give a number, but the model returns class labels"):
        rulelens.evaluate(for_number, classifier.predict, X)
    with pytest.raises(InputError, match=r"threshold=0\.5 makes classes.*rules give a number"):
        rulelens.evaluate(for_number, regressor, X, threshold=0.5)
    with pytest.raises(InputError, match="rules give classes, but the model predicts a number"):
        rulelens.evaluate(for_classes, regressor, X)
    with pytest.raises(InputError, match="rules give classes, but the model predicts a number"):
        rulelens.evaluate(for_classes, regressor.predict, X, output="number")


def test_a_number_is_never_taken_for_a_class():
    problem = Problem.of(LinearRegression().fit(X, PRICE), X)
    for ask in problem.network.labels, problem.network.probabilities, lambda _: problem.labels:
        with pytest.raises(InputError, match="needs classes, but the model predicts a number"):
            ask(X)
    with pytest.raises(InputError, match="needs a number, but the model gives classes"):
        Problem.of(LogisticRegression().fit(X, WORDS), X).network.numbers(X)
