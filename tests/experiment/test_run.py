import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
import yaml
from mlflow.pyfunc import load_model
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

import rulelens
from rulelens._core.atomic_files import lock
from rulelens.cli import main
from rulelens.data.load import load
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.cross_validation import score
from rulelens.experiment.jobs.extraction import run_job
from rulelens.experiment.tracking.records import Record
from rulelens.networks import mlp
from rulelens.networks.accelerator import DeviceLayers
from rulelens.networks.storage import load_network
from rulelens.networks.training import trainer as training

QUICK = ["extractor=cart", "folds=3", "architecture=8"]
FILE = ["--data", "people.csv", "--target", "outcome"]


@pytest.fixture
def people(home):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"věk": rng.integers(20, 80, 240), "job": rng.choice(["nurse", "cook", "pilot"], 240)})
    table["outcome"] = np.where(table["věk"] > 50, np.where(table["job"] == "cook", 3, 2), 1)
    table.to_csv("people.csv", index=False)
    return table


@pytest.fixture
def trainings(monkeypatch):
    calls, train = [], training.train
    monkeypatch.setattr(training, "train", lambda *given, **named: calls.append(given) or train(*given, **named))
    return calls


def people_job(*overrides, **dataset):
    return compose_job([*QUICK, *overrides], {"dataset": {"path": "people.csv", "target": "outcome", **dataset}})


def test_a_table_becomes_rules_and_a_tracked_run(people, store, capsys):
    assert main(["run", *QUICK[:1], *FILE, *QUICK[1:], "--out", "out"]) == 0
    printed = capsys.readouterr().out
    rules = rulelens.load("out/rules.json")
    (record,) = Record.load(store)
    assert np.mean(rules.predict(people) == people["outcome"]) > 0.97
    assert rules.support.counts.sum() == 240
    for expected in (rules.to_text(), "věk", "fitted on all 240 rows", "Cross-validated", record.run_id):
        assert expected in printed
    assert f"{np.mean(record.folds['val_fidelity']):.1%} ± " in printed
    assert record.folds["val_rows"] == pytest.approx([80] * 3, abs=2)  # Identical rows go together.
    assert np.add(record.folds["val_rows"], record.folds["train_rows"]).tolist() == [240] * 3
    assert record.names == {"dataset": "people", "feature_selection": "all", "architecture": "8", "extractor": "cart"}
    run = store.client.get_run(record.run_id).data
    paper = {
        "fidelity",
        "val_fidelity",
        "accuracy",
        "val_accuracy",
        "rule_count",
        "index_count",
        "rule_len",
        "rule_index",
    }
    for name in paper | {
        "length",
        "baseline_fidelity",
        "overlap",
        "term_count",
        "consistency",
        "network_val_accuracy",
        "extract_seconds",
        "terms_read",
    }:
        assert {name, f"{name}_std", f"fold/{name}"} <= run.metrics.keys()
    assert run.tags["rulelens.data"] == load(people_job().dataset).fingerprint
    assert f"numpy {np.__version__}" in run.tags["rulelens.versions"]
    assert run.tags["mlflow.note.content"].startswith(f"Fidelity {np.mean(record.folds['val_fidelity']):.1%} ± ")
    assert "věk" in run.tags["mlflow.note.content"]
    assert (record.task, run.tags["mlflow.runName"]) == ("classification", "cart people 8 max_rules=64")
    assert yaml.safe_load(Path("out/config.yaml").read_bytes())["architecture"]["hidden"] == [8]
    assert pd.read_csv("out/classes.csv")["val_rows"].sum() == 240
    assert load_network("out/network.safetensors").classes.tolist() == [1, 2, 3]
    assert "věk" in Path("out/rules.html").read_text(encoding="utf-8")
    served = load_model(store.client.download_artifacts(record.run_id, "model"))
    assert np.array_equal(served.predict(people), rules.predict(people))


def test_the_figures_are_those_of_the_folds_own_rules(people):
    job = people_job("extractor.max_rules=2")
    context = JobContext(job)
    _, rows = context.splits[1]
    fold = context.fold(1)
    found = score(job, fold)
    said, truth = found.rules.predict(people.iloc[rows]), people["outcome"].to_numpy()[rows]
    taught = fold.train.classes[fold.train.network.labels(fold.train.schema.encode(people.iloc[rows]))]
    assert found.measures["val_fidelity"] == np.mean(said == taught) < 1
    assert found.measures["val_accuracy"] == np.mean(said == truth)
    assert found.measures["network_val_accuracy"] == np.mean(taught == truth)
    assert found.measures["worst_class_fidelity"] == 0  # Two rules cannot give three classes.


def test_consistency_compares_seeds_on_validation_rows(home):
    job = compose_job(["dataset=xor", "extractor=ann_dt", "folds=2", "seed=3"])
    fold = JobContext(job).fold(0)
    one, other = (
        job.make_extractor(seed).fit_problem(fold.train).rules_.decide(fold.validation.rows) for seed in (3, 4)
    )
    assert score(job, fold).measures["consistency"] == np.mean(one == other) < 1
    assert {"consistency", "overlap"}.isdisjoint(score(replace(job, consistency_seeds=0), fold).measures)


def test_the_headline_pools_a_rare_class_that_a_fold_lacks(store, capsys):
    table = pd.DataFrame({"debt": [*range(98), 900, 901]})
    table.to_csv("debts.csv", index=False)
    skops.io.dump(LogisticRegression().fit(table, np.where(table["debt"] > 500, "[red]", "no")), "model.skops")
    arguments = ["run", "--data", "debts.csv", "--model", "model.skops", "extractor=cart", "folds=3", "--out", "out"]
    for _ in ("computed", "reused"):
        assert main(arguments) == 0
        printed = capsys.readouterr().out
        assert Path("out/report.txt").read_text(encoding="utf-8") in printed
        assert "always answering no gives 98.0%" in printed
        assert re.search(r'recall +100.0% +of the rows that the network calls "\[red\]" \(2.0% of all', printed)
        assert re.search("precision +100.0%", printed)
    (run,) = store.search()
    assert [run.data.metrics[f"rare_class/{name}"] for name in ("share", "precision", "recall")] == [0.02, 1, 1]
    assert run.data.metrics["final/length"] == 1


def test_extractors_share_networks_and_finished_work_is_reused(people, store, trainings):
    first, second = run_job(people_job()), run_job(people_job("extractor.max_rules=2"))
    assert len(trainings) == 4
    assert first.folds["network_val_accuracy"] == second.folds["network_val_accuracy"]
    assert run_job(people_job("training.device=cpu")) == replace(first, status="reused")
    one, other = Record.load(store)
    assert (one.block == other.block, one.method == other.method) == (True, False)


def test_changed_data_or_settings_are_other_work(people):
    changes = ["seed=1", "folds=2", "architecture=9", "architecture.dropout=0.1", "training.patience=1"]
    changes += ["feature_selection=fsen_1", "extractor.max_rules=3", "extractor=ann_dt", "consistency_seeds=0"]
    changes += ["final_fit=false", "dataset.drop=[job]", "dataset.binary=true"]
    keys = [JobContext(people_job(*change.split())).identity.job for change in ["", *changes]]
    people.loc[0, "věk"] += 1
    people.to_csv("people.csv", index=False)
    assert len({*keys, JobContext(people_job()).identity.job}) == len(changes) + 2


def test_fitting_needs_neither_torch_nor_mlflow(people):
    code = f"""import sys
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.fits import Fits
options = {{"dataset": {{"path": "people.csv", "target": "outcome"}}}}
Fits(JobContext(compose_job({[*QUICK, "training.device=cpu"]}, options))).finish()
sys.exit(", ".join(sys.modules.keys() & {{"torch", "mlflow", "sqlalchemy"}}) or None)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stderr == ""


def test_a_fold_that_another_process_is_training_is_put_off(people):
    context = JobContext(people_job())
    file = context.fold(0).file
    file.unlink()
    folds = context.each_fold(range(3))
    with lock(file):
        assert [next(folds)[0], next(folds)[0]] == [1, 2]
    assert [index for index, _ in folds] == [0]


@pytest.mark.parametrize("selection", ["all", "fsen_6", "fsdt_0"])
def test_validation_rows_touch_nothing(people, selection):
    words = {1: "young spry", 2: "older wise", 3: "older chef"}
    people["note"] = [f"{words[label]} filler{row % 9} of a note" for row, label in enumerate(people["outcome"])]
    people.to_csv("people.csv", index=False)
    job = people_job(f"feature_selection={selection}", "extractor=ann_dt", types={"note": "text"})
    clean = JobContext(job)
    train, validation = clean.splits[0]
    people.loc[validation, ["věk", "job", "note"]] = [10**6, "spy", "leaked words everywhere"]
    people.loc[validation, "outcome"] = people["outcome"].to_numpy()[validation[::-1]]
    people.to_csv("people.csv", index=False)
    one, other = clean.fold(0), JobContext(job).on_rows(train, validation)
    assert one.file != other.file
    for ours, theirs in zip(one.train.network.mlp.layers, other.train.network.mlp.layers, strict=True):
        assert np.array_equal(ours.weights, theirs.weights)
    assert score(job, one).rules.to_json() == score(job, other).rules.to_json()


def test_groups_stay_together_and_vote(people):
    people["ward"] = people["outcome"] * 10 + np.arange(240) % 6
    people.to_csv("people.csv", index=False)
    job = people_job("extractor.max_rules=2", group="ward")
    context = JobContext(job)
    train, validation = context.splits[0]
    found = score(job, context.fold(0))
    assert set(people["ward"][train]).isdisjoint(people["ward"][validation])
    held = people.iloc[validation].assign(said=found.rules.predict(people.iloc[validation]))
    votes = held.groupby("ward")[["said", "outcome"]].agg(lambda values: values.mode()[0])
    assert found.measures["group_val_accuracy"] == np.mean(votes["said"] == votes["outcome"])
    assert found.measures["network_group_val_accuracy"] == 1


@pytest.mark.parametrize(("budget", "limit"), [("max_rules", 2), ("max_length", 1)])
def test_the_advice_names_the_budget_that_left_a_class_out(people, capsys, budget, limit):
    assert main(["run", *FILE, *QUICK, f"extractor.{budget}={limit}", "final_fit=false"]) == 0
    assert f"raise extractor.{budget}, which is {limit}." in capsys.readouterr().out


def test_a_class_with_fewer_rows_than_folds_is_noted(people, capsys):
    people.loc[0, "outcome"] = 9
    people.to_csv("people.csv", index=False)
    assert main(["run", *FILE, *QUICK]) == 0
    assert "fewer rows than the 3 folds, which some folds lack: 9" in capsys.readouterr().out


@pytest.mark.parametrize("target", [[], ["--target", "outcome"]])
def test_a_given_model_is_explained_and_nothing_is_trained(people, store, trainings, target):
    model = LogisticRegression().fit(people[["věk"]], people["outcome"])
    skops.io.dump(model, "model.skops")
    arguments = ["run", "--data", "people.csv", "--columns", "věk", "--model", "model.skops", *target, *QUICK]
    assert main([*arguments, "--out", "out"]) == 0
    (record,) = Record.load(store)
    assert np.array_equal(rulelens.load("out/rules.json").predict(people), model.predict(people[["věk"]]))
    assert (trainings, sum(record.folds["val_rows"]), "val_accuracy" in record.folds) == ([], 240, bool(target))
    skops.io.dump(model.fit(people[["věk"]], people["outcome"] % 3 + 1), "model.skops")
    assert main(arguments) == 0
    assert len(Record.load(store)) == 2


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (None, [], "bad.csv"),
        ("a,b\n1,x\n2,y\n", [], "'label'"),
        ("a,label\n", [], "bad.csv"),
        ("a,label\n" + "1,x\n2,x\n" * 5, [], "one class"),
        ("a,label\n" + "1,x\n2,y\n" * 5 + "inf,y\n", [], "infinite"),
        ("a,label\n1,x\n2,y\n", [], "cannot make 3 folds"),
        ("a,label\n" + "1,x\n2,y\n" * 5, ["extractor.max_rule=3"], "'extractor.max_rule'"),
        ("a,label\n" + "1,x\n2,y\n" * 5, ["extractor.max_rules=0"], "max_rules must be"),
        ("a,label\n" + "1,x\n2,y\n" * 5, ["--out", "bad.csv"], "bad.csv"),
        ("a,label\n" + "1,x\n2,y\n" * 5, ["--model", "absent.onnx"], "absent.onnx"),
        ("a,label\n" + "1,x\n2,y\n" * 5, ["--model", "wide.skops"], "3"),
        ("a,label\n" + "1,x\n2,y\n" * 5, ["--model", "wide.skops", "feature_selection=fsen_1"], "--model fixes"),
    ],
)
def test_bad_input_gets_one_line_and_no_finished_run(store, home, capsys, content, arguments, message):
    if content is not None:
        (home.parent / "bad.csv").write_text(content)
    skops.io.dump(LogisticRegression().fit(np.eye(3), ["x", "y", "y"]), "wide.skops")
    assert main(["run", "--data", "bad.csv", "--target", "label", *QUICK, *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert store.search() == store.search(status="RUNNING") == []


def test_show_config_prints_the_resolved_config_and_stores_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["run", "--show-config", "-m", "seed=1,2"]) == 0
    assert [job["seed"] for job in yaml.safe_load_all(capsys.readouterr().out)] == [1, 2]
    assert list(tmp_path.iterdir()) == []


def test_out_replaces_an_earlier_run_but_not_the_users_own_files(people, capsys):
    for budget in (3, 2):
        assert main(["run", *FILE, *QUICK, f"extractor.max_rules={budget}", "--out", "out"]) == 0
        assert rulelens.load("out/rules.json").size.rule_count == budget
    Path("config.yaml").write_text("mine")
    assert main(["run", *FILE, *QUICK, "--out", "."]) == 2
    assert "holds 'config.yaml'" in capsys.readouterr().err
    assert Path("config.yaml").read_text() == "mine"


def test_features_are_selected_from_a_sparse_file(home):
    X = (np.random.default_rng(0).random((200, 30)) < 0.3) * 1.0
    dump_svmlight_file(X, X[:, 17], "rows.svm")
    assert main(["run", "--data", "rows.svm", "feature_selection=fsen_3", *QUICK, "--out", "out"]) == 0
    assert pd.read_csv("out/folds.csv")["val_accuracy"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("method", ["distill", "hypinv"])
def test_queries_and_gradients_go_to_the_training_device(home, monkeypatch, method):
    settings = ["dataset=wine", f"extractor={method}", "architecture=8", "extractor.max_rules=4"]
    job = compose_job(settings)
    expected = job.make_extractor().fit_problem(JobContext(job).fold(0).train).rules_
    calls, onward = [], DeviceLayers._finish_forward_pass
    monkeypatch.setattr(DeviceLayers, "_finish_forward_pass", lambda *arguments: calls.append(1) or onward(*arguments))
    monkeypatch.setattr(mlp, "_MIN_DEVICE_MULTIPLICATIONS", 0)
    problem = JobContext(compose_job([*settings, "training.device=cpu:0"])).fold(0).train
    assert problem.labels.max() == 2
    calls.clear()
    assert job.make_extractor().fit_problem(problem).rules_.to_text() == expected.to_text()
    assert calls
