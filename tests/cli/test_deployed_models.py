"""The commands on models as they are deployed: at a threshold, weighted, from MLflow, on text, or as saved answers."""

import io
import json
from collections import Counter
from pathlib import Path

import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
import skops.io
from mlflow.pyfunc import scoring_server
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

import rulelens
from rulelens.cli import main
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.tracking.store import Store
from rulelens.networks.storage import load_network

RNG = np.random.default_rng(0)
LOANS = pd.DataFrame({"debt": RNG.uniform(-4, 4, 200).round(2), "age": RNG.integers(20, 70, 200)})
RISK = 1 / (1 + np.exp(-LOANS["debt"]))
OUTCOME = np.where(RNG.random(200) < RISK, "risky", "fine")
CREDIT_MODEL = LogisticRegression().fit(LOANS, OUTCOME)

FILLERS = ["the", "plot", "cast", "was", "quite", "so", "and", "film", "music", "very"]
TEXTS = [
    " ".join([*RNG.choice(FILLERS, 5), word, f"customerno{row}"]) for row, word in enumerate(["great", "dull"] * 30)
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("deployed")


@pytest.fixture
def command(folder, monkeypatch, capsys):
    """Call a command, and return what it printed, or its error."""
    monkeypatch.chdir(folder)

    def call(*arguments, fails=False):
        status = main(list(arguments))
        out, errors = capsys.readouterr()
        assert status == (2 if fails else 0), errors
        return errors if fails else out

    return call


@pytest.fixture
def run(command):
    def on_table(table, *options, fails=False):
        table.to_csv("data.csv", index=False)
        quick = ["folds=2", "consistency_seeds=0", "extractor=cart", "training.max_epochs=40"]
        return command("run", "--data", "data.csv", "--out", "out", *quick, *options, fails=fails)

    return on_table


def newest_run():
    return Store.open(Tracking()).search()[0]


def saved_rules():
    return rulelens.load("out/rules.json")


def test_a_trained_network_is_explained_at_the_threshold_and_gives_reasons(run, command):
    printed = run(LOANS.assign(outcome=OUTCOME), "--target", "outcome", "--threshold", "0.2")
    assert "risky where its probability of that class is at least 0.2" in printed
    network = load_network("out/network.safetensors")
    risk = network.probabilities(network.schema.encode(LOANS))[:, 1]
    expected = np.where(risk >= 0.2, "risky", "fine")
    assert np.mean(saved_rules().predict(LOANS) == expected) > 0.97 > np.mean((risk > 0.5) == (risk >= 0.2))

    arguments = ["out/rules.json", "data.csv", "--model", "out/network.safetensors", "--count", "2", "--keep", "age"]
    reasons = pd.read_csv(io.StringIO(command("reasons", *arguments)))
    assert reasons.columns.tolist() == ["age", "label", "reason_1", "reason_2", "rules_agree"]
    assert reasons["label"].tolist() == expected.tolist()
    assert reasons["reason_1"][LOANS["debt"] > 2].str.contains("debt").all()


def test_saved_predictions_need_no_model_and_every_figure_is_weighted(run):
    # The one feature cannot tell the answers apart, so the rules give the class that weighs more, 30 to 20.
    table = pd.DataFrame({"flat": 1.5, "score": [0.3] * 10 + [0.1] * 21, "w": [3] * 10 + [1] * 20 + [0]})
    options = ["--predictions", "score", "--threshold", "0.2", "--classes", "no,yes", "--weight", "w"]
    printed = run(table, *options, "final_fit=false")
    assert "left out: 1 row of weight 0" in printed
    assert saved_rules().schema.names == ["flat"]
    assert saved_rules().predict(table[:1]).tolist() == ["yes"]
    assert newest_run().data.metrics["val_fidelity"] == pytest.approx(0.6)


def test_dummy_columns_are_one_category_in_training_and_in_new_files(run, command):
    jobs = pd.DataFrame({"age": LOANS["age"], "job": RNG.choice(["cook", "nurse", "pilot"], 200)})
    truth = np.where(jobs["job"] == "nurse", "yes", "no").tolist()
    printed = run(pd.get_dummies(jobs).assign(label=truth), "--target", "label", "final_fit=false")
    assert "category: job (from 3 dummy columns)" in printed
    assert "job = nurse" in printed
    for table in pd.get_dummies(jobs, dtype=int), jobs:
        table.to_csv("new.csv", index=False)
        assert pd.read_csv(io.StringIO(command("predict", "out/rules.json", "new.csv")))["label"].tolist() == truth


def test_a_booster_gets_true_and_false_as_booleans(run, command):
    table = LOANS.assign(owner=LOANS["age"] > 40)
    truth = (table["owner"] & (table["debt"] > 0)).astype(int)
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    lightgbm.train(settings, lightgbm.Dataset(table, truth), 30).save_model("booster.txt")
    run(table, "--model", "booster.txt", "final_fit=false")
    reasons = pd.read_csv(io.StringIO(command("reasons", "out/rules.json", "data.csv", "--model", "booster.txt")))
    assert reasons["label"].tolist() == truth.tolist()


def test_a_model_from_mlflow_is_linked_and_the_cost_of_excluding_is_stated(run, command, monkeypatch):
    store = Store.open(Tracking())
    with monkeypatch.context() as patched:
        patched.setenv("MLFLOW_TRACKING_URI", store.uri)
        with mlflow.start_run(experiment_id=store.experiment_id) as training:
            logged = mlflow.sklearn.log_model(CREDIT_MODEL, serialization_format="skops", pip_requirements=[])
    printed = run(LOANS, "--model", logged.model_uri, "--exclude", "debt", "--sensitive", "age")
    rules = saved_rules()
    assert "debt" not in [rules.schema[feature].name for feature in rules.graph.features]
    assert rules.exclusion_cost.loss > 0.3
    assert rules.exclusion_cost.describe() in printed
    tracked = store.client.get_run(newest_run().info.run_id)
    assert tracked.data.tags["rulelens.model_run_id"] == training.info.run_id
    assert [model.model_id for model in tracked.inputs.model_inputs] == [logged.model_id]


def test_a_run_asks_a_text_model_about_no_text_twice_and_stores_none(run, command, folder, monkeypatch):
    truth = ["good", "bad"] * 30
    skops.io.dump(make_pipeline(CountVectorizer(), LogisticRegression()).fit(TEXTS, truth), "text.skops")
    asked = Counter()
    predict_proba = Pipeline.predict_proba.__get__

    def counting(pipeline, texts):
        asked.update(list(texts))
        return predict_proba(pipeline)(texts)

    monkeypatch.setattr(Pipeline, "predict_proba", counting)
    options = ["--model", "text.skops", "--max-queries", "600", "extractor=ann_dt", "consistency_seeds=1"]
    printed = run(pd.DataFrame({"review": TEXTS}), *options)
    assert set(asked.values()) == {1}
    assert len(TEXTS) < len(asked) == newest_run().data.metrics["queries"] <= 600
    assert f"asked {len(asked)} times" in printed
    stored = run(pd.DataFrame({"review": TEXTS}), *options)
    assert "nothing was computed" in stored
    assert f"asked {len(asked)} times" in stored
    assert set(asked.values()) == {1}
    for path in [*Path("out").rglob("*"), *Path("mlruns").rglob("*")]:
        assert path.is_dir() or b"customerno" not in path.read_bytes(), path

    Path("new.txt").write_text('so dull, "really"\n\ngreat cast\n')
    answers = pd.read_csv(io.StringIO(command("predict", "out/rules.json", "new.txt")))
    assert answers[["line", "label"]].to_numpy().tolist() == [[1, "bad"], [3, "good"]]
    served = mlflow.pyfunc.load_model("out/model")
    for texts in ["dull", "great"], pd.DataFrame({"id": [1, 2], "review": ["dull", "great"]}):
        assert served.predict(texts).tolist() == ["bad", "good"]
    for inputs in ["dull", "great"], {"review": ["dull", "great"]}:
        body = json.dumps({"inputs": inputs, "params": {"explain": True}})
        response = scoring_server.invocations(body, "application/json", served, None)
        explained = json.loads(response.response)["predictions"]
        assert [row["rule"] for row in explained] == answers["rule"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target outcome --weight debt", "data row 2 has -1.84 in 'debt'"),
        ("--target outcome --weight outcome", "two roles"),
        ("--target outcome --exclude sex", "'sex'"),
        ("--target outcome --sensitive sex", "'sex'"),
        ("--target outcome --monotone debt=up", "cart cannot make its rules monotone"),
        ("--target outcome --monotone debt=up --monotone debt=down", "both up and down"),
        ("--target outcome --max-queries 9", "apply to a --model"),
        ("--target outcome --threshold 20", "below 1"),
        ("--predictions outcome --model credit.skops", "only one of them"),
        ("--drop outcome --model credit.skops --max-queries 9", "fewer than the 200 rows"),
    ],
)
def test_bad_settings_are_named_before_any_network_is_trained(run, options, message):
    skops.io.dump(CREDIT_MODEL, "credit.skops")
    networks = set(Path("mlruns").rglob("*.safetensors"))
    assert message in run(LOANS.assign(outcome=OUTCOME), "seed=7", *options.split(), fails=True)
    assert set(Path("mlruns").rglob("*.safetensors")) == networks


def test_only_the_settings_that_are_used_enter_a_jobs_identity():
    def identity(*overrides):
        return JobContext(compose_job(["dataset=xor", "extractor=cart", *overrides])).identity

    plain = identity()
    assert "exclude" not in compose_job(["extractor=cart"]).method_settings
    assert identity("exclude=[x3]").block == plain.block != identity("threshold=0.2").block
    assert identity("exclude=[x3]").method == identity("extractor.exclude=[x3]").method != plain.method
    assert compose_job(["monotone.debt=down"]).make_extractor().monotone == {"debt": -1}
    assert identity("sensitive=[x3]").job != plain.job
