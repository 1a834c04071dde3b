import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LinearRegression, LogisticRegression

import rulelens
from rulelens.cli import main


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.integers(18, 80, 600), "debt": rng.normal(size=600).round(3)})
    risk = np.where(rows["age"] > 40, "high", "low")
    model = LogisticRegression().fit(rows, risk)
    skops.io.dump(model, "model.skops")
    rulelens.extract(model, rows, "cart").save("rules.json")
    rows = rows.assign(risk=risk, later=np.where(rows["age"] > 50, "high", "low"), count=rng.integers(0, 3, 600))
    rows.to_csv("rows.csv", index=False)
    return rows


@pytest.mark.parametrize("old", ["model.skops", "rules.json", "column:risk"])
def test_compare_prints_and_saves_the_change(rows, old, capsys):
    dropped = [] if old.startswith("column") else ["--drop", "risk"]
    assert main(["compare", old, "column:later", "--data", "rows.csv", "--out", "changes.json", *dropped]) == 0

    is_changed = rows["risk"] != rows["later"]
    assert f"The decision changes on {is_changed.sum()} of 600 rows" in capsys.readouterr().out
    assert (rulelens.load("changes.json").predict(rows) == np.where(is_changed, "high -> low", "unchanged")).all()


def test_compare_takes_a_threshold_for_one_model(rows, capsys):
    assert main(["compare", "model.skops", "model.skops", "--data", "rows.csv", "--new-threshold", "0.001"]) == 0
    assert "high -> low" in capsys.readouterr().out


def test_evaluate_reports_fidelity_and_fails_on_drift_if_asked(rows, capsys):
    command = ["evaluate", "rules.json", "--data", "rows.csv", "--fail-on-drift"]
    assert main([*command, "--model", "model.skops", "--target", "later", "--weight", "count"]) == 0
    printed = capsys.readouterr().out
    assert f"accuracy is {np.average(rows['risk'] == rows['later'], weights=rows['count']):.1%}" in printed
    assert "No rule's coverage or agreement moved" in printed

    assert main([*command, "--predictions", "later", "--out", "drift.csv"]) == 1
    assert "Rule 1 (high): age > 40\n    agreement fell from 100% to" in capsys.readouterr().out
    assert pd.read_csv("drift.csv")["agreement_moved"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate rules.json --data rows.csv", "give either the model with --model"),
        ("evaluate rules.json --data rows.csv --model model.skops --weight size", "'size'"),
        ("compare model.skops rules.json", "with --data"),
        ("compare model.skops absent.onnx --data rows.csv", "absent.onnx does not exist"),
        ("compare model.skops rules.json --data rows.csv --out rules.json", "would overwrite the input"),
    ],
)
def test_bad_input(rows, command, message, capsys):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err


def test_rules_that_give_a_number_are_evaluated_and_compared(rows, capsys):
    features = rows[["age", "debt"]]
    cost = 100.0 + 3 * rows["age"]
    model = LinearRegression().fit(features, cost)
    skops.io.dump(model, "cost.skops")
    rules = rulelens.extract(model, features, "cart", max_rules=3)
    rules.save("cost.json")
    columns = {"cost": cost, "raised": cost + 90 * (rows["age"] > 70)}
    features.assign(**columns).to_csv("costs.csv", index=False)
    features.assign(cost=cost.mask(rows.index == 4)).to_csv("gaps.csv", index=False)

    command = ["evaluate", "cost.json", "--data", "costs.csv", "--fail-on-drift"]
    assert main([*command, "--model", "cost.skops", "--target", "cost"]) == 0
    printed = capsys.readouterr().out
    assert f"follow the model with an R² of {rules.score(features, cost):.3f}" in printed
    assert "Against the true target, the model's R² is 1.000" in printed
    assert main([*command, "--predictions", "raised"]) == 1
    assert "mean gap rose" in capsys.readouterr().out

    assert main(["evaluate", "cost.json", "--data", "gaps.csv", "--model", "cost.skops", "--target", "cost"]) == 0
    assert "left out: 1 row where cost is missing" in capsys.readouterr().out

    options = ["--data", "costs.csv", "--drop", "cost", "--output", "number", "--tolerance", "50"]
    assert main(["compare", "cost.skops", "column:raised", *options]) == 0
    assert "IF age > 70  THEN higher" in capsys.readouterr().out
