"""What earlier versions wrote still opens whole.

``released/version-1.tar.xz`` is from the first release: three runs and a study on ``loans.csv``, the ``--out`` folder
of each run, and in it ``predicted.csv`` from ``rulelens predict``.

``released/folds-in-tags.tar.xz`` is from the last version that kept the results of the folds in tags: a sweep of two
jobs on iris, a run with so many folds that they took two tags, and a run on wine with its ``--out`` folder.

``released/curve-version-1.json`` and ``curve-version-2.json`` are rules with a curve, in those versions of the format.
"""

import json
import re
import shutil
import tarfile
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import rulelens
from rulelens.cli import main
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.jobs.artifacts import fetch_rules
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store

LOANS = ["--data", "loans.csv", "--target", "risk", "--drop", "note"]


FIRST_RELEASE = "version-1.tar.xz"
FOLDS_IN_TAGS = "folds-in-tags.tar.xz"


@pytest.fixture(autouse=True)
def released(request, tmp_path, monkeypatch):
    """Work in a copy of an archive, by default that of the first release."""
    name = getattr(request, "param", FIRST_RELEASE)
    with tarfile.open(Path(__file__).parent / "released" / name) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def released_figures(run):
    """Return the class, coverage and agreement of each rule, as the release printed them."""
    return re.findall(r"(\w+)  \(covers (\S+), agrees (\S+?)[,)]", Path(run, "rules.txt").read_text())


@pytest.mark.parametrize("run", ["cart", "trepan", "text"])
def test_rules_and_networks_give_what_they_gave(run):
    rules = rulelens.load(f"{run}/rules.json")
    loans = pd.read_csv("loans.csv")
    listed = rules.to_frame().query("coverage > 0").itertuples()
    assert [(row.label, f"{row.coverage:.1%}", f"{row.confidence:.1%}") for row in listed] == released_figures(run)
    assert main(["predict", f"{run}/rules.json", "loans.csv", "--out", "now.csv"]) == 0
    now, then = pd.read_csv("now.csv"), pd.read_csv(Path(run, "predicted.csv"))
    assert now.drop(columns="rule").equals(then.drop(columns="rule"))
    # Two bounds on one feature have since become one range, and != now says so if a missing value fails it.
    reworded = then["rule"].str.replace("job != pilot", "(job != pilot and not missing)")
    # A word's TF-IDF is now written as a ratio of counts, with the word's weight folded into the coefficient.
    reworded = reworded.str.replace('2*"early"', '1.312666414874458*ratio("early")')
    assert (now["rule"].eq(then["rule"]) | now["rule"].eq(reworded) | now["rule"].str.contains(" < ")).all()
    evaluation = rulelens.evaluate(rules, f"{run}/network.safetensors", loans)
    assert evaluation.per_class["rows"].tolist() == rules.support.counts.sum(axis=0).tolist()
    rules.save("again.json")
    assert rulelens.load("again.json").to_text() == rules.to_text()


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_curve_is_read_as_one_of_lists(version):
    rules = rulelens.load(Path(__file__).parent / "released" / f"curve-version-{version}.json")
    assert rules.support.row_count == 300
    assert rules.curve[["length", "form"]].to_numpy().tolist() == [[0, "list"], [2, "list"], [4, "list"]]
    rules.save("again.json")
    assert rulelens.load("again.json").curve.equals(rules.curve)


def test_the_checksum_of_version_2_still_shows_an_edit():
    text = (Path(__file__).parent / "released" / "curve-version-2.json").read_text()
    Path("edited.json").write_text(text.replace('"above": 30.0', '"above": 31.0'))
    assert not rulelens.load("edited.json").support.is_known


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
    assert rulelens.results()["method"].value_counts().to_dict() == {"cart": 2, "distill": 2, "trepan": 2}


def test_the_models_of_the_runs_are_still_served():
    loans = pd.read_csv("loans.csv")
    served = [mlflow.pyfunc.load_model(folder) for folder in Path("mlruns/artifacts").glob("*/artifacts/model")]
    then = [pd.read_csv(Path(run, "predicted.csv"))["label"].tolist() for run in ("cart", "trepan", "text")]
    assert sorted(model.predict(loans).tolist() for model in served) == sorted(then)


def test_a_study_resumes_and_its_winner_keeps_its_rows_from_being_scored(capsys):
    assert main(["run", *LOANS, "architecture=tuned", "extractor=cart", "folds=2", "final_fit=false"]) == 0
    assert "rows that chose the architecture are not among those scored" in capsys.readouterr().out
    assert main(["tune", *LOANS, "tuning.trials=3", "search_space.width=[4,8]"]) == 0
    assert len(list(Path("mlruns/studies").glob("*.jsonl"))) == 1
    assert len(Store.open(Tracking()).search("tags.`rulelens.kind` = 'trial'")) == 3


@pytest.mark.parametrize(("released", "run_count"), [(FIRST_RELEASE, 3), (FOLDS_IN_TAGS, 4)], indirect=["released"])
def test_folds_in_tags_are_read_whole_even_without_the_artifacts(run_count):
    store = Store.open(Tracking())
    expected = {}
    for run in store.search("tags.`rulelens.kind` = 'extraction'"):
        file = Path("mlruns/artifacts", run.info.run_id, "artifacts/folds.csv")
        expected[run.info.run_id] = pd.read_csv(file, index_col="fold", dtype=str).map(float).to_dict("list")
    shutil.rmtree("mlruns/artifacts")
    assert len(expected) == run_count
    assert {record.run_id: record.folds for record in Record.load(store)} == expected


@pytest.mark.parametrize("released", [FOLDS_IN_TAGS], indirect=True)
def test_earlier_runs_are_analysed_beside_new_ones(capsys):
    sweep = ["dataset=wine", "extractor=cart,c45", "architecture=8", "folds=3", "final_fit=false"]
    assert main(["run", "-m", "-j", "1", *sweep]) == 0
    assert main(["analyse"]) == 0
    assert "Analysis of 6 runs" in capsys.readouterr().out


@pytest.mark.parametrize("released", [FOLDS_IN_TAGS], indirect=True)
def test_a_stored_model_is_still_served():
    wine = load_wine(as_frame=True).data
    served = mlflow.pyfunc.load_model("wine/model")
    assert served.predict(wine).tolist() == rulelens.load("wine/rules.json").predict(wine).tolist()
