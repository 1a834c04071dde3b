"""Users' files and models through ``rulelens run`` and ``rulelens predict``."""

import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import rulelens
from rulelens.cli import main

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One working folder, since creating its store takes seconds."""
    return tmp_path_factory.mktemp("work")


@pytest.fixture
def command(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(line):
        quick = ["folds=3", "consistency_seeds=0", "extractor=cart", "--out", "out"] * line.startswith("run")
        status, (out, errors) = main([*line.split(), *quick]), capsys.readouterr()
        assert status == 0, errors
        return out

    return run


def predicted(command, frame):
    frame.to_csv("new.csv", index=False)
    return pd.read_csv(io.StringIO(command("predict out/rules.json new.csv")))["label"].tolist()


def test_rules_speak_in_the_files_own_labels_categories_and_units(command):
    frame = pd.DataFrame({"income": RNG.choice([20_000, 30_000, 70_000], 300), "region": RNG.choice(["NA", "EU"], 300)})
    labels = np.where(frame["income"] > 50_000, 3, np.where(frame["region"] == "NA", 1, 2))
    frame.assign(label=[None, 4, *labels[2:]]).to_csv("people.csv", sep=";", decimal=",")
    printed = command("run --data people.csv --target label")
    assert "left out: 1 row without a label" in printed
    assert "fewer rows than the 3 folds, which some folds lack: 4" in printed
    rules = rulelens.load("out/rules.json")
    assert rules.classes_.tolist() == [1, 2, 3, 4]
    assert "NA" in rules.to_text() or "EU" in rules.to_text()
    assert any(30_000 <= getattr(test, "value", 0) < 70_000 for test in rules.graph.conditions)
    assert predicted(command, frame[["region", "income"]]) == labels.tolist()


def test_grouped_czech_texts_give_rules_over_words_that_take_raw_text(command):
    topics = {"it": ["počítač", "počítače", "počítače"], "space": ["hvězda", "hvězdy", "hvězdy"]}
    rows = [
        (f"{label}{talk}", f"dnes {RNG.choice(['tady', 'tam'])} vidíme {word}", label)
        for label, words in topics.items()
        for talk in range(6)
        for word in words * 4
    ]
    pd.DataFrame(rows, columns=["talk", "text", "label"]).to_csv("talks.csv", index=False)
    printed = command("run --data talks.csv --target label --group talk --type text=audio --language czech")
    assert 'text contains "počítače"' in printed or 'text contains "hvězdy"' in printed
    assert pd.read_csv("out/folds.csv")["group_val_accuracy"].tolist() == [1, 1, 1]
    assert predicted(command, pd.DataFrame({"text": ["O POČÍTAČÍCH.", "Pod hvězdami"]})) == ["it", "space"]


def test_both_names_of_a_text_preset_are_one_job(command):
    rows = [(f"a {word} came on day {day}", word) for word in ("parcel", "refund") for day in range(12)]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv("tickets.csv", index=False)
    run = "run --data tickets.csv --target label"
    assert "already held" not in command(f"{run} --text ngrams")
    for other_name in "--text ocr", "--type text=ocr", "dataset.text.preset=ocr":
        assert "already held" in command(f"{run} {other_name}")


def test_an_onnx_export_yields_the_rules_of_the_live_module(command):
    frame = pd.DataFrame(RNG.normal(size=(300, 3)), columns=list("abc"))
    rows, labels = torch.tensor(frame.to_numpy(np.float32)), torch.tensor((frame["a"] > frame["b"]).to_numpy(int))
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    optimiser = torch.optim.SGD(module.parameters(), 0.5)
    for _ in range(30):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(module(rows), labels).backward()
        optimiser.step()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (rows[:1],), "net.onnx", dynamo=False)
    exported, live = (rulelens.extract(model, frame[:200], method="ann_dt") for model in ("net.onnx", module))
    fidelities = [rulelens.evaluate(rules, module, frame[200:]).fidelity for rules in (exported, live)]
    assert fidelities[0] == fidelities[1] > 0.8

    frame.to_csv("rows.csv", index=False)
    command("run --data rows.csv --model net.onnx")
    assert rulelens.load("out/rules.json").graph == rulelens.extract(module, frame, method="cart").graph
    scores = pd.read_csv("out/folds.csv")
    assert scores["val_fidelity"].mean() < scores["fidelity"].mean()


def test_a_skops_pipeline_is_explained_on_reordered_columns(command):
    frame = pd.DataFrame({"age": RNG.integers(18, 80, 90), "job": RNG.choice(["cook", "pilot"], 90)})
    frame.loc[0, "job"] = "diver"  # One fold meets this category in validation only.
    labels = np.where((frame["age"] > 50) | (frame["job"] == "pilot"), "yes", "no")
    columns = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["job"]))
    skops.io.dump(model := make_pipeline(columns, LogisticRegression()).fit(frame, labels), Path("model.skops"))
    frame.assign(label=labels).iloc[:, ::-1].to_csv("jobs.csv", index=False)
    command("run --data jobs.csv --target label --model model.skops")
    folds = pd.read_csv("out/folds.csv")
    accuracy = np.average(folds["network_val_accuracy"], weights=folds["val_rows"])
    assert accuracy == pytest.approx(model.score(frame, labels))
    assert predicted(command, frame) == model.predict(frame).tolist()
