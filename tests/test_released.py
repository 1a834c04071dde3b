"""What version 1 of the formats wrote still opens whole.

Commit df5ca52 wrote ``released/version-1.tar.xz``: three runs and a study on ``loans.csv``, the ``--out`` folder of
each run, and in it ``predicted.csv`` from ``rulelens predict``.
"""

import json
import re
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import rulelens
from rulelens.cli import main
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.jobs.artifacts import fetch_rules
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store

LOANS = ["--data", "loans.csv", "--target", "risk", "--drop", "note"]


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "released" / "version-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def with_todays_notes(text):
    """Reword the notes under the released rules, and keep the rules and the number in the notes."""
    rules, notes = text.split("\n\n")
    typical_age = re.search(r"counts as (\S+) for age", notes)[1]
    sentences = [
        'A missing value in debt meets only the conditions that say "or missing" or "is missing".',
        f"Any other missing number is replaced by a typical value: {typical_age} for age.",
        "A missing category equals none of the categories that the rules name.",
    ]
    if "A quoted word" in notes:
        sentences.append("A quoted word stands for its weight in the text, which is above 0 if the text contains it.")
    return "\n".join([rules, "", *sentences])


@pytest.mark.parametrize("run", ["cart", "trepan", "text"])
def test_rules_and_networks_give_what_they_gave(run):
    rules, loans = rulelens.load(f"{run}/rules.json"), pd.read_csv("loans.csv")
    assert rules.to_text() == with_todays_notes(Path(run, "rules.txt").read_text())
    assert main(["predict", f"{run}/rules.json", "loans.csv", "--out", "now.csv"]) == 0
    assert Path("now.csv").read_text() == Path(run, "predicted.csv").read_text()
    evaluation = rulelens.evaluate(rules, f"{run}/network.safetensors", loans)
    assert evaluation.per_class["rows"].tolist() == rules.support.counts.sum(axis=0).tolist()
    rules.save("again.json")
    assert rulelens.load("again.json").to_text() == rules.to_text()


def test_edited_rules_whose_counts_cannot_fit_lose_them():
    document = json.loads(Path("cart/rules.json").read_text())
    Path("edited.json").write_text(json.dumps(document | {"nodes": [{"label": 0, "proven": False}]}))
    assert "were edited" in rulelens.load("edited.json").to_html()


def test_runs_are_listed_and_analysed(capsys):
    store = Store.open(Tracking())
    records = Record.load(store)
    assert sorted(fetch_rules(store, record.run_id).method for record in records) == ["cart", "distill", "trepan"]
    assert main(["analyse"]) == 0
    assert "trepan" in capsys.readouterr().out


def test_a_study_resumes_and_its_winner_keeps_its_rows_from_being_scored(capsys):
    assert main(["run", *LOANS, "architecture=tuned", "extractor=cart", "folds=2", "final_fit=false"]) == 0
    assert "rows that chose the architecture are not among those scored" in capsys.readouterr().out
    assert main(["tune", *LOANS, "tuning.trials=3", "search_space.width=[4,8]"]) == 0
    assert len(list(Path("mlruns/studies").glob("*.jsonl"))) == 1
    assert len(Store.open(Tracking()).search("tags.`rulelens.kind` = 'trial'")) == 3
