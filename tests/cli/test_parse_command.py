"""``rulelens parse``: what a run prints can be edited, counted again, and used by the other commands."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.cli import main

RNG = np.random.default_rng(0)
X = pd.DataFrame({"age": RNG.integers(18, 80, 80), "job": RNG.choice(["nurse", "cook"], 80)})
DECISIONS = np.where((X["age"] > 40) & (X["job"] == "nurse"), "accept", "refuse")
SAVED = ["--data", "data.csv", "--predictions", "decision"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command beside the data, and return what it printed, or the error."""
    monkeypatch.chdir(tmp_path)
    X.assign(decision=DECISIONS).to_csv("data.csv", index=False)

    def call(*arguments, fails=False):
        status, (out, errors) = main(list(arguments)), capsys.readouterr()
        assert status == (2 if fails else 0), errors
        return errors if fails else out

    return call


def test_all_that_a_run_prints_is_read_with_its_stored_network(command):
    data = ["--data", "data.csv", "--target", "decision"]
    printed = command("run", *data, "folds=2", "consistency_seeds=0", "extractor=cart", "--out", "out")
    original = rulelens.load("out/rules.json")
    for _ in range(2):
        Path("printed.txt").write_text(printed, encoding="utf-8")
        printed = command("parse", "printed.txt", "--model", "out/network.safetensors", *data, "--out", "read.json")
        assert rulelens.load("read.json").to_text() == original.to_text()


def test_hand_written_rules_are_counted_and_saved_for_the_other_commands(command):
    Path("policy.txt").write_bytes("\ufeffif age > 40 then accept\r\nelse refuse\r\n".encode())
    printed = command("parse", "policy.txt", *SAVED, "--out", "policy.json")
    answers = np.where(X["age"] > 40, "accept", "refuse")
    assert f"Fidelity  {np.mean(answers == DECISIONS):.1%}" in printed
    command("predict", "policy.json", "data.csv", "--out", "answers.csv")
    assert pd.read_csv("answers.csv")["label"].tolist() == answers.tolist()
    for arguments in ["export"], ["predict", "data.csv"], ["reasons", "data.csv", "--model", "network.safetensors"]:
        assert "rulelens parse policy.txt" in command(arguments[0], "policy.txt", *arguments[1:], fails=True)


def test_rows_count_by_their_weights(command):
    weights = np.arange(len(X)) % 4
    X.assign(decision=DECISIONS, exposure=weights).to_csv("data.csv", index=False)
    Path("policy.txt").write_text("ALWAYS refuse")
    printed = command("parse", "policy.txt", *SAVED, "--weight", "exposure")
    assert f"Fidelity  {np.average(DECISIONS == 'refuse', weights=weights):.1%}" in printed


def test_mistakes_are_named(command):
    Path("policy.txt").write_text("IF age > 40 THEN accept\nELSE refuze")
    assert "policy.txt: line 2, at 'refuze'" in command("parse", "policy.txt", *SAVED, fails=True)
    assert "with --model" in command("parse", "policy.txt", "--data", "data.csv", "--target", "decision", fails=True)
    assert "must end in .json" in command("parse", "policy.txt", *SAVED, "--out", "policy.txt", fails=True)
    assert "rulelens export" in command("parse", "rules.json", *SAVED, fails=True)
    Path("policy.txt").write_text("ALWAYS accept", encoding="utf-16")
    assert "UTF-8" in command("parse", "policy.txt", *SAVED, fails=True)


def test_points_are_counted_against_saved_numbers(command):
    X.assign(pay=31.7 * X["age"] + 400.5 * (X["job"] == "nurse")).to_csv("data.csv", index=False)
    saved = ["--data", "data.csv", "--predictions", "pay", "--output", "number"]
    Path("pay.txt").write_text("+31.7 per unit of age\n+400.5 job = nurse")
    printed = command("parse", "pay.txt", *saved, "--out", "pay.json")
    assert "Fidelity (R²)  1.000" in printed
    assert rulelens.load("pay.json").predict(X) == pytest.approx(pd.read_csv("data.csv")["pay"].tolist())

    Path("pay.txt").write_text(printed.replace("+400.5", "+300.5"), encoding="utf-8")
    assert re.search(r"95% gap +100 ", command("parse", "pay.txt", *saved))
    Path("pay.txt").write_text("ALWAYS accept")
    assert "but the model gives a number" in command("parse", "pay.txt", *saved, fails=True)
