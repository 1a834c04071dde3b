"""``--model``: nothing is assumed in silence, and no stale result comes back."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
import skops.io
import torch
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rulelens
from rulelens.cli import main

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)).round(3), columns=["debt", "age"])
HIGH = (X["debt"] > 0).to_numpy()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("given")


@pytest.fixture
def run(folder, monkeypatch, capsys):
    """Run on a table, and return what was printed, or the error."""
    monkeypatch.chdir(folder)

    def call(table, *options, fails=False):
        if table is not None:
            table.to_csv("data.csv", index=False)
        quick = ["folds=2", "consistency_seeds=0", "extractor=cart", "--out", "out"]
        status, (out, errors) = main(["run", "--data", "data.csv", *options, *quick]), capsys.readouterr()
        assert status == (2 if fails else 0), errors
        return errors if fails else out

    return call


def answers(rows=X):
    return rulelens.load("out/rules.json").predict(rows).tolist()


def export(weights, bias):
    module = torch.nn.Linear(2, len(bias))
    module.weight.data, module.bias.data = torch.tensor(weights), torch.tensor(bias)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (torch.zeros(1, 2),), "net.onnx", dynamo=False)
    return ["--model", "net.onnx"]


def test_a_target_does_not_rename_a_models_own_classes(run):
    skops.io.dump(LogisticRegression(C=1e4).fit(X, np.where(HIGH, "yes", "no")), "own.skops")
    table = X.assign(risk=np.where(HIGH, "bad", "good"))
    options = ["--model", "own.skops", "--target", "risk"]
    assert "has the classes 'no', 'yes', but the target has 'bad', 'good'" in run(table, *options, fails=True)
    run(table, *options, "--classes", "good,bad")
    assert answers() == table["risk"].tolist()
    run(shouted := X.assign(risk=np.where(HIGH, "YES", "NO")), *options)
    assert answers() == shouted["risk"].tolist()


def test_a_model_of_0_and_1_does_not_take_a_target_of_1_and_2(run):
    skops.io.dump(LogisticRegression(C=1e4).fit(X, HIGH * 1), "numbered.skops")
    options = ["--model", "numbered.skops", "--target", "risk"]
    assert "--classes" in run(X.assign(risk=HIGH + 1), *options, fails=True)
    run(None, *options, "--classes", "1,2")
    assert answers() == (HIGH + 1).tolist()


def test_nameless_outputs_take_the_sorted_labels_only_if_the_data_agrees(run):
    options = [*export([[0.0, 0], [5, 0]], [0.0, 0]), "--target", "risk"]
    assert "taken in this order: 'no', 'yes'" in run(X.assign(risk=np.where(HIGH, "yes", "no")), *options)
    table = X.assign(risk=np.where(HIGH, "bad", "good"))
    assert "another order fits better; name the model's classes" in run(table, *options, fails=True)
    run(table, *options, "--classes", "good,bad")
    assert answers() == table["risk"].tolist()


def test_nameless_columns_are_stated_and_checked(run):
    options = [*export([[0.0, 0], [5, 0]], [0.0, 0]), "--target", "risk"]
    table = X.assign(risk=(X["debt"] > -0.5) * 1)
    assert "given them in this order: 'debt', 'age'" in run(table, *options)
    error = run(table[["age", "debt", "risk"]], *options, fails=True)
    assert "in the order 'age', 'debt'" in error
    assert "no better than the commonest class" in error
    run(None, *options, "--columns", "debt,age")
    assert answers() == HIGH.tolist()


def test_a_single_output_needs_its_reading_which_is_part_of_the_job(run):
    options = export([[0.4, 0]], [0.5])
    assert "--output" in run(X, *options, fails=True)
    run(X, *options, "--output", "number", "--threshold", "0.5")
    assert answers() == HIGH.tolist()
    run(X, *options, "--output", "logits")
    assert answers() == (X["debt"] > -1.25).tolist()


def test_weights_beside_the_model_are_part_of_the_job(run):
    for sign in 1.0, -1.0:
        export([[0.0, 0], [sign, 0]], [0.0, 0])
        Path("net.onnx.data").unlink(missing_ok=True)
        onnx.save(
            onnx.load("net.onnx"), "net.onnx", save_as_external_data=True, location="net.onnx.data", size_threshold=0
        )
        assert "already held" not in run(X, "--model", "net.onnx")
        assert answers() == (sign * X["debt"] > 0).tolist()
    assert "already held" in run(X, "--model", "net.onnx")
    assert "already held" not in run(X, "--model", "net.onnx", "--force")


@pytest.mark.parametrize("kind", ["skops", "onnx"])
@pytest.mark.parametrize("cells", [[" Private", " State-gov", " ?"], ["Some", "Lots", "None"], ["1", "2", "x"]])
def test_a_model_that_learnt_from_pandas_gets_its_own_spellings(run, kind, cells):
    jobs = RNG.choice(cells, len(X))
    Path("data.csv").write_text("debt,job\n" + "".join(f"{a},{b}\n" for a, b in zip(X["debt"], jobs, strict=True)))
    frame = pd.read_csv("data.csv").astype({"debt": "float32", "job": object})
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder="passthrough")
    labels = pd.factorize(jobs)[0]
    model = make_pipeline(columns, LogisticRegression()).fit(frame, labels)
    skops.io.dump(model, "jobs.skops")
    onnx.save(skl2onnx.to_onnx(model, frame[:1]), "jobs.onnx")
    run(None, "--model", f"jobs.{kind}")
    assert answers(frame) == labels.tolist()


def test_free_text_for_a_model_is_refused(run):
    table = X.assign(note=[f"called about invoice {number}" for number in range(len(X))])
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["note"]))
    skops.io.dump(make_pipeline(columns, LogisticRegression()).fit(table, HIGH), "notes.skops")
    assert "whole texts or identifiers, in 'note'" in run(table, "--model", "notes.skops", fails=True)


@pytest.mark.parametrize("option", ["--model", "--target"])
def test_a_second_value_does_not_replace_the_first(run, option):
    assert f"{option} takes one value" in run(X, option, "a.csv", option, "b.csv", fails=True)
