import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from mlflow.pyfunc import scoring_server
from scipy import sparse

import rulelens
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.serving import save_model
from rulelens.experiment.tracking.store import Store
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.rules.graph import Graph, Leaf, Step
from rulelens.rules.score import ClassScore, Score, ScoreLine


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "věk": rng.integers(18, 80, 300),
            "income": rng.choice([0.1, 0.3, np.nan], 300),
            "job": pd.Categorical(rng.choice(["cook", "it's", None], 300)),
            "code": rng.choice(["007", "7", None], 300),
            "unused": 1.0,
        }
    )

    def model(rows):
        points = [rows["věk"] > 40, rows["income"].isna(), rows["income"] > 0.2, rows["job"] == "cook"]
        return np.array(list("abcde"))[np.sum([*points, rows["code"] == "007"], axis=0)]

    rules = rulelens.extract(model, X, method="cart")
    save_model(rules, folder := tmp_path_factory.mktemp("served") / "model")
    return rules, X, folder


def answers(model, body, content_type):
    response = scoring_server.invocations(body, content_type, model, model.metadata.get_input_schema())
    return json.loads(response.response)["predictions"]


def test_the_loaded_model_answers_as_predict_does(case):
    rules, X, folder = case
    model = mlflow.pyfunc.load_model(str(folder))
    assert model.metadata.get_input_schema().input_names() == ["věk", "income", "job", "code"]
    assert {path.suffix for path in folder.rglob("*")} <= {"", ".json", ".yaml", ".txt"}
    edges = X.assign(věk=np.nextafter(X["věk"], 99), job="unseen")
    for rows in X, X.iloc[:, ::-1], X.astype({"income": "float32", "věk": "Int64"}), edges, X.assign(job=None)[:1]:
        assert model.predict(rows).tolist() == rules.predict(rows).tolist()
    assert answers(model, X.to_csv(index=False), "text/csv") == rules.predict(X).tolist()
    for row in json.loads(X[:30].to_json(orient="records")):
        assert answers(model, json.dumps({"dataframe_records": [row]}), "application/json") == [rules.predict(row)[0]]
    with pytest.raises(mlflow.MlflowException, match="income"):
        model.predict(X.drop(columns="income"))


@pytest.mark.parametrize("form", ["nested", "score"])
def test_every_form_is_served_from_the_columns_that_it_reads(form, case, tmp_path):
    tree, X, _ = case
    is_cook = Literal(InSet(2, (0,)))
    if form == "score":
        lines = (ScoreLine(is_cook, 2, (ScoreLine(0, 0.1),)),)
        graph = Graph.from_score(Score((ClassScore(0, 6.05, ()), ClassScore(1, 0, lines))))
    else:
        steps = [Step(0, is_cook), Step(1, Literal(Threshold(0, 40.0))), Step(2, Leaf(1)), Step(1, Leaf(0))]
        graph = Graph.from_steps([*steps, Step(0, Leaf(0))])
    save_model(rulelens.RuleSet(replace(tree.record, graph=graph)), tmp_path / "model")

    model = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    assert model.metadata.get_input_schema().input_names() == ["věk", "job"]
    expected = np.where((X["job"] == "cook") & (X["věk"] > 40), "b", "a").tolist()
    assert answers(model, X.to_csv(index=False), "text/csv") == expected
    explained = model.predict(X, params={"explain": True})
    assert explained["label"].tolist() == expected
    assert explained["rule"].tolist() == model.get_raw_model().explain(X)["rule"].tolist()
    if form == "score":
        assert explained["total"].tolist() == pytest.approx(np.where(X["job"] == "cook", 2 + 0.1 * X["věk"], 0))


@pytest.mark.parametrize(("form", "names"), [(np.asarray, None), (sparse.csr_matrix, ["tea", "prize"])])
def test_a_matrix_is_served_by_position(tmp_path, form, names):
    X = form(np.eye(2))
    rules = rulelens.extract(lambda rows: rows @ np.eye(2), X, method="cart", feature_names=names)
    save_model(rules, tmp_path / "model")
    model = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    assert model.predict(X).tolist() == answers(model, '{"inputs": [[1, 0], [0, 1]]}', "application/json") == [0, 1]


def test_a_logged_model_is_served_over_http(case, home):
    rules, X, folder = case
    store = Store.open(Tracking())
    with store.run("served", "extraction") as run_id:
        store.client.log_artifacts(run_id, str(folder), "model")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = f"-m mlflow models serve -m runs:/{run_id}/model --env-manager local --host 127.0.0.1 --port {port}"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"MLFLOW_TRACKING_URI": store.uri, "PATH": path}
    server = subprocess.Popen([sys.executable, *command.split()], env=environment, start_new_session=True)
    try:
        session = requests.Session()
        session.trust_env = False
        body = {"dataframe_split": json.loads(X.to_json(orient="split", index=False))}
        for _ in range(1200):
            assert server.poll() is None
            try:
                response = session.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120)
                break
            except requests.ConnectionError:
                time.sleep(0.25)
        assert response.json()["predictions"] == rules.predict(X).tolist()
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
