"""Boosters, Keras models and MLflow models give the answers that their own libraries give."""

import os
from pathlib import Path

import joblib
import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import skops.io
import torch
import xgboost
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, TunedThresholdClassifierCV
from sklearn.svm import LinearSVC

import rulelens
from rulelens import InputError
from rulelens.networks.adapters.mlflow_models import locate
from rulelens.networks.problem import Problem

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "loan size": RNG.normal(size=200),
        "job": pd.Categorical(RNG.choice(["cook", "nurse", "pilot"], 200)),
        "floor": pd.Categorical(RNG.choice([10, 20, 40], 200)),
    }
)
Y = ((X["loan size"] > 0.5) | (X["job"] == "nurse") & (X["floor"] != 20)).to_numpy() * 1
# The same rows as a data file gives them: without their types, and in another order.
FROM_FILE = X.astype({"job": str, "floor": int}).iloc[:, ::-1]
NUMBERS = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["age", "debt"])
OLD = (NUMBERS["age"] > 0).to_numpy() * 1


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def light(objective, y=Y, **settings):
    settings = {"objective": objective, "verbose": -1, "num_threads": 1, "min_data_per_group": 5, **settings}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 10)
    booster.save_model("model.txt")
    return booster, "model.txt", booster.predict(X)


def extreme(objective, y=Y, path="model.json", **settings):
    rows = xgboost.DMatrix(X, y, enable_categorical=True)
    booster = xgboost.train({"objective": objective, "nthread": 1, **settings}, rows, 3)
    booster.save_model(path)
    return booster, path, booster.predict(rows)


@pytest.mark.parametrize(
    ("train", "options", "decide"),
    [
        (lambda: light("binary"), {"threshold": 0.3}, lambda own: own >= 0.3),
        (lambda: light("multiclass", Y + OLD, num_class=3), {}, lambda own: own.argmax(axis=1)),
        (lambda: light("regression"), {"output": "number", "threshold": 0.4}, lambda own: own >= 0.4),
        (lambda: extreme("binary:logistic"), {"threshold": 0.3}, lambda own: own >= 0.3),
        (lambda: extreme("binary:logitraw", path="model.ubj"), {}, lambda own: own > 0),
        (lambda: extreme("multi:softmax", Y + OLD, num_class=3), {}, lambda own: own),
        (lambda: extreme("binary:logistic", np.c_[OLD, Y]), {"label": 1}, lambda own: own[:, 1] > 0.5),
    ],
)
def test_a_booster_and_its_file_decide_as_their_library_does(train, options, decide):
    booster, path, own = train()
    for model, rows in (booster, X), (path, FROM_FILE):
        problem = Problem.of(model, rows, **options)
        assert problem.labels.tolist() == decide(own).tolist()
        assert problem.schema.is_category.tolist() == [False, True, True]
    rules = rulelens.extract(booster, X, "cart", **options)
    assert rules.schema.names == list(X.columns)
    assert rulelens.evaluate(rules, path, FROM_FILE, decide(own) * 1).network_accuracy == 1


def test_a_booster_of_numbers_gets_its_columns_by_name_with_their_gaps():
    rows = NUMBERS.assign(debt=NUMBERS["debt"].round().astype("Int64").mask(Y == 1))
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, xgboost.DMatrix(rows, OLD & Y), 3)
    problem = Problem.of(booster, rows.iloc[:, ::-1])
    assert problem.probabilities[:, 1] == pytest.approx(booster.predict(xgboost.DMatrix(rows)))


def test_a_lightgbm_classifier_finds_its_columns_whose_names_have_spaces():
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(X, Y)
    assert Problem.of(model, X).probabilities == pytest.approx(model.predict_proba(X))


def test_boosters_whose_output_has_two_readings_or_whose_file_is_cut_short():
    with pytest.raises(InputError, match="output='number'"):
        Problem.of(light("regression")[0], X, threshold=0.5)
    booster, path, _ = extreme("binary:logistic", np.c_[OLD, Y])
    with pytest.raises(InputError, match="several labels"):
        Problem.of(booster, X)
    Path(path).write_bytes(Path(path).read_bytes()[:200])
    with pytest.raises(InputError, match=r"model\.json is damaged"):
        Problem.of(path, X)


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(LinearSVC(), cv=2),
        CalibratedClassifierCV(LinearSVC(), method="isotonic", cv=2),
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, scoring=["f1", "roc_auc"], refit="f1", cv=2),
        RandomizedSearchCV(LogisticRegression(), {"C": stats.loguniform(0.1, 1)}, n_iter=1, cv=2, random_state=0),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=5),
        lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1),
        xgboost.XGBClassifier(n_estimators=3, n_jobs=1),
    ],
)
def test_calibrated_searched_and_boosted_models_open_from_skops(model):
    skops.io.dump(model.fit(NUMBERS, OLD), "model.skops")
    assert Problem.of("model.skops", NUMBERS.iloc[:, ::-1]).labels.tolist() == model.predict(NUMBERS).tolist()


def test_a_pickle_opens_only_if_it_is_trusted():
    joblib.dump(model := LogisticRegression().fit(NUMBERS, OLD), "model.joblib")
    rules = rulelens.extract("model.joblib", NUMBERS, "cart", trust_pickle=True)
    assert rulelens.evaluate(rules, "model.joblib", NUMBERS, model.predict(NUMBERS), trust_pickle=True).fidelity == 1
    with pytest.raises(InputError, match=r"trust_pickle=True \(--trust-pickle\)"):
        rulelens.evaluate(rules, "model.joblib", NUMBERS)


@pytest.mark.parametrize("container", [dict, list])
def test_keras_inputs_match_by_name(container):
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    keras.utils.set_random_seed(0)
    inputs = {"job": keras.Input((1,), dtype="int32", name="job"), "age": keras.Input((1,), name="age")}
    embedded = keras.layers.Flatten()(keras.layers.Embedding(3, 2)(inputs["job"]))
    risk = keras.layers.Dense(1, "sigmoid")(keras.layers.Concatenate()([embedded, inputs["age"]]))
    model = keras.Model(inputs if container is dict else list(inputs.values()), risk)
    table = NUMBERS.assign(job=X["job"].cat.codes)
    arrays = {name: table[[name]].to_numpy() for name in ("age", "job")}
    own = model(arrays if container is dict else [arrays["job"], arrays["age"]]).detach().numpy().ravel()

    for rows in table, arrays:
        problem = Problem.of(model, rows)
        assert problem.probabilities[:, 1] == pytest.approx(own, abs=1e-6)
        assert [feature.categories for feature in problem.schema.features if feature.categories] == [(0, 1, 2)]
        rules = rulelens.extract(model, rows, "cart")
        assert rulelens.evaluate(rules, model, rows, (own > 0.5) * 1).network_accuracy == 1
    named = table.assign(job=pd.Categorical.from_codes(table["job"], ["pilot", "cook", "nurse"]))
    assert Problem.of(model, named).probabilities[:, 1] == pytest.approx(own, abs=1e-6)
    with pytest.raises(InputError, match="the model fails") as failure:
        Problem.of(model, named.astype({"job": str}))
    assert str(failure.value).isprintable()
    assert len(str(failure.value)) < 500
    assert model.training
    with pytest.raises(InputError, match=r"inputs '\w+', '\w+', but the data is a dict of 'age', 'work'"):
        Problem.of(model, {"age": arrays["age"], "work": arrays["job"]})


# Without these, MLflow starts another process to find a model's requirements.
QUICK = {"pip_requirements": []}


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A store of plain files, since a database takes seconds to create."""
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())


def test_a_logged_model_opens_by_each_of_its_names(store):
    model = LogisticRegression().fit(NUMBERS, OLD)
    with mlflow.start_run(experiment_id="0") as run:
        logged = mlflow.sklearn.log_model(model, name="risk", registered_model_name="risk", **QUICK)
    by_run = f"runs:/{run.info.run_id}/risk"
    for name in logged.model_uri, "models:/risk/1", by_run, mlflow.pyfunc.load_model(by_run):
        assert Problem.of(name, NUMBERS).probabilities == pytest.approx(model.predict_proba(NUMBERS))
    found = locate("models:/risk/latest")
    assert (found.run_id, found.model_id) == (run.info.run_id, logged.model_id)
    with pytest.raises(InputError, match=r"cannot fetch models:/risk/2.*MLFLOW_TRACKING_URI"):
        Problem.of("models:/risk/2", NUMBERS)


def test_safe_flavours_load_at_once():
    booster, _, own = light("binary")
    mlflow.lightgbm.save_model(booster, "light", **QUICK)
    assert Problem.of("light", X).probabilities[:, 1] == pytest.approx(own)
    booster, _, own = extreme("binary:logistic")
    mlflow.xgboost.save_model(booster, "extreme", **QUICK)
    assert Problem.of("extreme", X).probabilities[:, 1] == pytest.approx(own)

    rows = NUMBERS.to_numpy("float32")
    model = LogisticRegression().fit(rows, OLD)
    signature = mlflow.models.infer_signature(NUMBERS)
    mlflow.onnx.save_model(skl2onnx.to_onnx(model, rows[:1]), "onnx", signature=signature, **QUICK)
    assert Problem.of("onnx", NUMBERS.iloc[:, ::-1]).labels.tolist() == model.predict(rows).tolist()

    regressor = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1).fit(NUMBERS, NUMBERS["debt"])
    mlflow.lightgbm.save_model(regressor, "regressor", **QUICK)
    assert Problem.of("regressor", NUMBERS).numbers == pytest.approx(regressor.predict(NUMBERS))


def test_a_model_that_would_run_code_needs_trust():
    model = LogisticRegression().fit(NUMBERS, OLD)
    mlflow.sklearn.save_model(model, "pickled", serialization_format="cloudpickle", **QUICK)
    with pytest.raises(InputError, match=r"pickled is a sklearn model, stored as cloudpickle.*--trust-pickle"):
        Problem.of("pickled", NUMBERS)
    assert Problem.of("pickled", NUMBERS, trust_pickle=True).probabilities == pytest.approx(
        model.predict_proba(NUMBERS)
    )

    Path("source.py").write_text(
        "import mlflow, pathlib\n"
        "pathlib.Path('ran').touch()\n"
        "class Old(mlflow.pyfunc.PythonModel):\n"
        "    def predict(self, context, model_input, params=None):\n"
        "        return model_input['age'] > 0\n"
        "mlflow.models.set_model(Old())\n"
    )
    signature = mlflow.models.infer_signature(NUMBERS.astype("float32"))
    mlflow.pyfunc.save_model("coded", python_model="source.py", signature=signature, **QUICK)
    Path("ran").unlink()
    with pytest.raises(InputError, match=r"a Python model.*can run code"):
        Problem.of("coded", NUMBERS)
    assert not Path("ran").exists()
    rules = rulelens.extract("coded", NUMBERS, "cart", trust_pickle=True)
    assert rulelens.evaluate(rules, mlflow.pyfunc.load_model("coded"), NUMBERS, OLD == 1).accuracy == 1


def test_a_keras_file_opens_only_if_it_is_trusted():
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, "sigmoid")])
    model.save("model.keras")
    with pytest.raises(InputError, match=r"can run code.*trust_pickle=True.*keras\.saving"):
        Problem.of("model.keras", NUMBERS)
    own = model(NUMBERS.to_numpy()).detach().numpy().ravel()
    assert Problem.of("model.keras", NUMBERS, trust_pickle=True).probabilities[:, 1] == pytest.approx(own, abs=1e-6)
    assert Problem.of(model, NUMBERS, output="number").numbers == pytest.approx(own, abs=1e-6)


@pytest.mark.parametrize("stored_as", ["pickle", "pt2"])
def test_a_logged_torch_module_needs_trust_and_gives_its_layers(stored_as):
    module = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.ReLU(), torch.nn.Linear(4, 2))
    rows = NUMBERS.to_numpy("float32")
    mlflow.pytorch.save_model(module, "net", input_example=rows[:2], serialization_format=stored_as, **QUICK)
    with pytest.raises(InputError, match=r"net is a pytorch model.*--trust-pickle"):
        Problem.of("net", NUMBERS)
    own = module(torch.tensor(rows)).softmax(1).detach().numpy()
    for problem in Problem.of("net", NUMBERS, trust_pickle=True), Problem.of(mlflow.pyfunc.load_model("net"), NUMBERS):
        assert problem.probabilities == pytest.approx(own, abs=1e-6)
        assert len(problem.network.mlp.layers) == 2


def test_a_pyfunc_gets_a_files_columns_in_the_types_of_its_signature():
    def predict(model_input):
        return (model_input["job"] == "nurse") & (model_input["floor"] > 10)

    signature = mlflow.models.infer_signature(X.astype({"loan size": "float32", "job": object, "floor": "int32"}))
    mlflow.pyfunc.save_model("typed", python_model=predict, signature=signature, **QUICK)
    model = mlflow.pyfunc.load_model("typed")
    for rows in X, FROM_FILE, FROM_FILE.astype({"floor": float}):
        assert Problem.of(model, rows).labels.tolist() == predict(FROM_FILE).tolist()
    with pytest.raises(InputError, match=r"(?s)the model fails.*Incompatible input types for column floor"):
        Problem.of(model, FROM_FILE.assign(floor=FROM_FILE["floor"] + 0.5))
