import json
import warnings

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from scipy import sparse, special
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn

from rulelens.errors import InputError
from rulelens.networks.adapters.onnx.encoders import encoded_columns
from rulelens.networks.adapters.onnx.graph import OnnxGraph
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(50, 4)) * [1, 2, 3, 4] + 1
FRAME = pd.DataFrame(X, columns=list("abcd"))
Y = np.array(["low", "mid", "high"])[np.digitize(X[:, 0], [0.5, 1.5])]


@pytest.fixture
def saved(tmp_path):
    def save(model, **metadata):
        path = tmp_path / "model.onnx"
        if isinstance(model, nn.Module):
            with warnings.catch_warnings(action="ignore"):
                example = (torch.zeros(metadata.pop("rows", 1), *metadata.pop("shape", [4])),)
                dynamo = metadata.pop("dynamo", False)
                torch.onnx.export(model.eval(), example, path, dynamo=dynamo, opset_version=20, verbose=False)
            return path
        helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        onnx.save(model, path)
        return path

    torch.manual_seed(0)
    return save


def assert_layers_give(problem, expected):
    assert problem.network.lacks(Access.LAYERS) is None
    np.testing.assert_allclose(problem.probabilities, expected, atol=1e-5)
    np.testing.assert_allclose(problem.network.for_queries().probabilities(problem.rows), expected, atol=1e-4)


class Scaled(nn.Module):
    def forward(self, rows):
        return (rows - torch.tensor([1.0, 2, 3, 4])) / 3


def normalised():
    norm = nn.BatchNorm1d(6)
    norm(torch.randn(20, 6) * 3 + 2)
    return norm


MODULES = {
    "logits": lambda: [nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 3)],
    "one sigmoid": lambda: [nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 1), nn.Sigmoid(), nn.Flatten(0)],
    "softplus": lambda: [nn.Linear(4, 6), nn.Softplus(), nn.Linear(6, 3)],
    "one logit": lambda: [nn.Linear(4, 6, bias=False), nn.GELU(), nn.Linear(6, 1)],
    "scaler and batch norm": lambda: [
        *(Scaled(), nn.Linear(4, 6), nn.SiLU(), normalised(), nn.Dropout(), nn.Linear(6, 3), nn.LogSoftmax(1))
    ],
}


@pytest.mark.parametrize(
    ("name", "dynamo"), [*((name, False) for name in MODULES), ("scaler and batch norm", True), ("softplus", True)]
)
def test_a_torch_export_gives_the_live_modules_layers_and_gradients(saved, name, dynamo):
    module = nn.Sequential(*MODULES[name]())
    output = "logits" if name == "one logit" else None
    exported = Problem.of(saved(module, dynamo=dynamo, rows=7), X, output=output)
    live = Problem.of(module, X, output=output)
    assert_layers_give(exported, live.probabilities)
    direction = np.eye(len(live.classes))[live.labels]
    np.testing.assert_allclose(exported.network.gradient(X, direction), live.network.gradient(X, direction), atol=1e-5)


def test_any_other_graph_gives_probabilities_and_says_why_no_layers(saved):
    module = nn.Sequential(nn.Conv2d(1, 2, 2), nn.Flatten(), nn.ReLU(), nn.Linear(2, 3))
    problem = Problem.of(saved(module, shape=[1, 2, 2]), X)
    expected = module(torch.tensor(X, dtype=torch.float32).reshape(-1, 1, 2, 2)).softmax(1).detach()
    np.testing.assert_allclose(problem.probabilities, expected, atol=1e-6)
    assert "Conv" in problem.network.lacks(Access.GRADIENTS)


def test_layers_that_miss_the_runtimes_output_are_not_used(saved):
    module = nn.Sequential(nn.Linear(4, 6), nn.LeakyReLU(0.5), nn.Linear(6, 3))
    assert "miss" in Problem.of(saved(module), X).network.lacks(Access.LAYERS)


def keras_style():
    """Scaling, Dense, BatchNormalization and Dense, in the nodes that tf2onnx writes for them."""
    shapes = {"mean": (1, 4), "scale": (1, 4), "w1": (4, 5), "b1": 5, "gain": 5, "shift": 5, "w2": (5, 3), "b2": 3}
    p = {name: np.random.default_rng(1).normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    steps = ["Sub mean", "Mul scale", "MatMul w1", "Add b1", "Relu", "Mul gain", "Add shift", "MatMul w2", "Add b2"]
    nodes = [
        helper.make_node(kind, [f"t{index}", *operands], [f"t{index + 1}"])
        for index, (kind, *operands) in enumerate(map(str.split, [*steps, "Softmax"]))
    ]
    ends = [[helper.make_tensor_value_info(t, TensorProto.FLOAT, ["n", n])] for t, n in (("t0", 4), ("t10", 3))]
    graph = helper.make_graph(nodes, "keras", *ends, [numpy_helper.from_array(v, name) for name, v in p.items()])
    hidden = np.maximum((X - p["mean"]) * p["scale"] @ p["w1"] + p["b1"], 0) * p["gain"] + p["shift"]
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)
    return model, special.softmax(hidden @ p["w2"] + p["b2"], axis=1)


@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)], ids=["dense", "sparse"])
def test_a_keras_style_graph(saved, rows):
    model, expected = keras_style()
    assert_layers_give(Problem.of(saved(model), rows), expected)


def test_names_in_the_metadata_put_columns_and_classes_in_order(saved):
    model, expected = keras_style()
    path = saved(model, feature_names=list("abcd"), classes=["z", "x", "y"])
    problem = Problem.of(path, FRAME[list("dcba")].assign(extra=1), classes=["x", "y", "z"])
    assert_layers_give(problem, expected)
    assert problem.classes.tolist() == ["z", "x", "y"]


@pytest.mark.parametrize(("given", "expected"), [(None, [0, 1, 2]), ([1, 2, 3], [1, 2, 3]), ([0, 2], [0, 1, 2])])
def test_unnamed_outputs_take_the_given_classes(saved, given, expected):
    assert Problem.of(saved(keras_style()[0]), X, classes=given).classes.tolist() == expected


@pytest.mark.parametrize(
    ("rows", "classes", "message"),
    [
        (FRAME.assign(label=1), None, "takes 4 columns, but the data has 5.*--drop"),
        (FRAME.assign(d="cook"), None, "takes numbers, but column 'd' holds 'cook'"),
        (FRAME, ["yes", "no"], "3 classes"),
    ],
)
def test_data_that_does_not_fit_is_refused(saved, rows, classes, message):
    with pytest.raises(InputError, match=message):
        Problem.of(saved(keras_style()[0]), rows, classes=classes)


@pytest.mark.parametrize(("labels", "zipmap"), [(Y, True), (np.where(Y == "low", 7, 3), False)])
def test_a_scikit_learn_mlp_keeps_its_labels(saved, labels, zipmap):
    model = make_pipeline(StandardScaler(), MLPClassifier((6, 5), max_iter=20, random_state=0)).fit(X, labels)
    problem = Problem.of(saved(to_onnx(model, X.astype(np.float32), options={"zipmap": zipmap})), X)
    assert_layers_give(problem, model.predict_proba(X))
    assert problem.classes.tolist() == model.classes_.tolist()


def test_a_pipeline_over_named_columns_matches_them_by_name(saved):
    frame = pd.DataFrame({"net income": X[:, 0] * 1000, "age": X[:, 1], "job": Y, "zone": np.arange(50) % 3 * 5})
    frame.loc[::7, "age"] = np.nan
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), [0, 1]), (OneHotEncoder(), [2]), (OneHotEncoder(), [3])
    )
    model = make_pipeline(columns, MLPClassifier((6,), max_iter=20, random_state=0)).fit(frame, Y)
    exported = to_onnx(model, frame.astype({"net income": np.float32, "age": np.float32, "job": object})[:1])
    problem = Problem.of(saved(exported), frame[frame.columns[::-1]])
    assert_layers_give(problem, model.predict_proba(frame))
    assert problem.schema[3].categories == (0, 5, 10)
    with pytest.raises(InputError, match="lacks the model's column 'job'"):
        Problem.of(saved(exported), frame.drop(columns="job"))


def test_a_forest_gives_probabilities(saved):
    model = RandomForestClassifier(3, random_state=0).fit(X, Y)
    problem = Problem.of(saved(to_onnx(model, X.astype(np.float32))), X)
    assert problem.classes[problem.labels].tolist() == model.predict(X).tolist()
    assert "TreeEnsembleClassifier" in problem.network.lacks(Access.LAYERS)


@pytest.mark.parametrize(("index", "column"), [(0, 0), (1, 1), (-1, 1), (-2, 0)])
def test_an_encoded_column_may_be_counted_from_the_end(index, column):
    nodes = [
        helper.make_node("Gather", ["rows", "index"], ["codes"], axis=1),
        helper.make_node("OneHotEncoder", ["codes"], ["flags"], domain="ai.onnx.ml", cats_int64s=[3, 5]),
    ]
    rows = helper.make_tensor_value_info("rows", TensorProto.INT64, [None, 2])
    graph = helper.make_graph(nodes, "encoder", [rows], [], [numpy_helper.from_array(np.array([index]), "index")])
    assert encoded_columns(OnnxGraph(graph), ["rows", "rows"]) == {column: [3, 5]}
