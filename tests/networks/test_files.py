import pickle
import re
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from rulelens.errors import InputError
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem
from rulelens.networks.storage import save_network

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::sklearn.exceptions.ConvergenceWarning")

FRAME = pd.DataFrame({"age": np.arange(30.0), "job": ["cook", "clerk", "pilot"] * 10})
Y = np.arange(30) // 10 + 1


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_skops_pipeline_gives_layers_for_columns_in_any_order():
    numbers = make_column_selector(dtype_include="number")
    columns = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), ["job"]))
    model = make_pipeline(columns, MLPClassifier((5,), max_iter=20, random_state=0)).fit(FRAME, Y)
    skops.io.dump(model, "m.skops")
    problem = Problem.of("m.skops", FRAME[["job", "age"]].astype({"job": "category"}), classes=[1, 2])
    np.testing.assert_allclose(problem.probabilities, model.predict_proba(FRAME))
    assert problem.network.lacks(Access.LAYERS) is None
    assert problem.classes.tolist() == [1, 2, 3]


def test_a_pickle_is_refused_with_lines_that_convert_it():
    model = LogisticRegression().fit(FRAME[["age"]].to_numpy(), Y)
    joblib.dump(model, "m.joblib", compress=3)
    with pytest.raises(InputError, match="pickle") as refusal:
        Problem.of("m.joblib", FRAME[["age"]])
    first, second = re.findall("`(.*?)`", str(refusal.value))
    exec(f"{first}\n{second}")
    problem = Problem.of("model.skops", FRAME[["age"]])
    assert problem.schema.names == ["age"]
    assert problem.classes[problem.labels].tolist() == model.predict(FRAME[["age"]].to_numpy()).tolist()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("name", ["m.pkl", "m.onnx", "m.skops", "m"])
def test_a_pickle_under_any_name_never_runs(name):
    Path(name).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match=r"skops\.io\.dump"):
        Problem.of(name, FRAME)
    assert not Path("ran").exists()


def test_a_torch_archive_is_told_to_export_onnx():
    with zipfile.ZipFile("m.bin", "w") as archive:
        archive.writestr("m/data.pkl", b"")
    with pytest.raises(InputError, match=r"torch\.onnx\.export"):
        Problem.of("m.bin", FRAME)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(FunctionTransformer(print), LogisticRegression()), r"builtins\.print.*not safe"),
        (LogisticRegression(), "not fitted"),
        ({"a": 1}, "holds a dict"),
    ],
)
def test_skops_files_that_cannot_be_used(model, message):
    skops.io.dump(model, "m.skops")
    with pytest.raises(InputError, match=message):
        Problem.of("m.skops", FRAME)


@pytest.mark.parametrize("name", ["m.onnx", "m.skops"])
@pytest.mark.parametrize("content", [b"", b"age,job\n1,cook\n", None])
def test_damaged_and_absent_files(name, content):
    if content is not None:
        Path(name).write_bytes(content)
    with pytest.raises(InputError, match="does not exist" if content is None else "damaged"):
        Problem.of(name, FRAME)


def test_a_runs_own_network_opens_with_its_columns_and_labels():
    original = Problem.of(LogisticRegression().fit(FRAME[["age"]], Y), FRAME[["age"]])
    save_network(original.network, "network.safetensors")
    problem = Problem.of("network.safetensors", FRAME[["job", "age"]], classes=[3, 1, 2])
    np.testing.assert_allclose(problem.probabilities, original.probabilities, atol=1e-6)
    assert problem.classes.tolist() == [1, 2, 3]


def test_a_trusted_pickle_whose_code_is_absent_names_the_module():
    Path("model.pkl").write_bytes(b"cabsent_training_code\nModel\n.")
    with pytest.raises(InputError, match=r"No module named 'absent_training_code'.*PYTHONPATH"):
        Problem.of("model.pkl", np.zeros((5, 2)), trust_pickle=True)
