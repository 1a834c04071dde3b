"""The time that an adapter adds to a model's own, for each library.

The model answers the same rows twice: called as its user calls it, and through its adapter from encoded rows, as a
method's queries are. Adapting is paid once: it describes and encodes the user's rows, and asks the model about them.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import onnx
import onnxruntime
import pandas as pd
import skl2onnx
import torch
import xgboost
from harness import new_parser, print_header, print_row, timed
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rulelens.networks.problem import Problem

FEATURE_COUNT = 20
TRAINING_ROWS = 2000
HIDDEN_UNITS = 256
TREE_COUNT = 100


class Case(NamedTuple):
    """A model as rulelens is given it, and a call that has it answer all rows by itself."""

    name: str
    model: Any
    answer: Callable[[], Any]


def scikit_cases(X: pd.DataFrame, train: pd.DataFrame, y: Any, folder: Path) -> Iterator[Case]:
    """Yield scikit-learn's models, one of them also as a function and as ONNX."""
    mlp = make_pipeline(StandardScaler(), MLPClassifier((HIDDEN_UNITS, HIDDEN_UNITS), max_iter=3)).fit(train, y)
    yield Case("scikit-learn MLP", mlp, lambda: mlp.predict_proba(X))
    yield Case("function", mlp.predict_proba, lambda: mlp.predict_proba(X))
    forest = RandomForestClassifier(TREE_COUNT).fit(train, y)
    yield Case("scikit-learn forest", forest, lambda: forest.predict_proba(X))

    rows = X.to_numpy()
    path = folder / "model.onnx"
    onnx.save(skl2onnx.to_onnx(mlp, rows[:1], options={"zipmap": False}), path)
    session = onnxruntime.InferenceSession(path)
    yield Case("ONNX MLP", path, lambda: session.run(None, {"X": rows}))


def booster_cases(X: pd.DataFrame, train: pd.DataFrame, y: Any) -> Iterator[Case]:
    """Yield a booster of each library."""
    light = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(train, y), TREE_COUNT)
    yield Case("LightGBM", light, lambda: light.predict(X))
    extreme = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(train, y), TREE_COUNT)
    yield Case("XGBoost", extreme, lambda: extreme.inplace_predict(X))


def network_cases(X: pd.DataFrame) -> Iterator[Case]:
    """Yield a torch module, and a Keras model with an input for each column."""
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    module = torch.nn.Sequential(
        torch.nn.Linear(FEATURE_COUNT, HIDDEN_UNITS),
        torch.nn.ReLU(),
        torch.nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS),
        torch.nn.ReLU(),
        torch.nn.Linear(HIDDEN_UNITS, 2),
    )
    tensor = torch.tensor(X.to_numpy())
    yield Case("torch MLP", module, torch.no_grad()(lambda: module(tensor)))

    inputs = {name: keras.Input((1,), name=name) for name in X.columns}
    values = keras.layers.Concatenate()(list(inputs.values()))
    for _ in range(2):
        values = keras.layers.Dense(HIDDEN_UNITS, "relu")(values)
    model = keras.Model(inputs, keras.layers.Dense(2, "softmax")(values))
    columns = {name: X[[name]].to_numpy() for name in X.columns}
    yield Case("Keras MLP, named inputs", model, torch.no_grad()(lambda: model(columns)))


def measure(case: Case, X: pd.DataFrame, seconds: float) -> None:
    """Print a model's row of the table."""
    problem = Problem.of(case.model, X)
    # The answers for the user's own matrix are kept, so the queries are a copy.
    queries = problem.rows.copy()
    own = timed(case.answer, repeat_for=seconds).seconds
    adapted = timed(problem.network.probabilities, queries, repeat_for=seconds).seconds
    adapting = timed(lambda: Problem.of(case.model, X).probabilities, repeat_for=seconds).seconds
    print_row(case.name, f"{own:.3f}", f"{adapted:.3f}", f"{adapted / own - 1:+.0%}", f"{adapting:.3f}")


def main() -> None:
    """Print the table."""
    parser = new_parser(__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="how many rows the models answer")
    parser.add_argument("--seconds", type=float, default=3.0, help="how long each call is repeated for")
    arguments = parser.parse_args()

    values, y = make_classification(arguments.rows, FEATURE_COUNT, n_informative=12, random_state=0)
    X = pd.DataFrame(values.astype("float32")).add_prefix("x")
    train = X[:TRAINING_ROWS]
    labels = y[:TRAINING_ROWS]
    print_header("Model", "By itself (s)", "Through the adapter (s)", "Added", "Adapting and answering (s)")
    with tempfile.TemporaryDirectory() as folder:
        for cases in scikit_cases(X, train, labels, Path(folder)), booster_cases(X, train, labels), network_cases(X):
            for case in cases:
                measure(case, X, arguments.seconds)


if __name__ == "__main__":
    main()
