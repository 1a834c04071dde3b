from pathlib import Path

import pandas as pd
import pytest

from rulelens import NotApplicableError
from rulelens.cli import main
from rulelens.experiment.analysis import AnalysisConfig, analyse
from rulelens.experiment.tracking.records import Identity, log_folds


def log(store, record, error=None):
    identity = Identity(*(getattr(record, name) for name in Identity._fields))
    with store.run(record.names["extractor"], "extraction", identity.tags()) as run_id:
        store.log(run_id, params=record.names | record.params)
        log_folds(store, run_id, record.folds)
        if error:
            raise error
    return run_id


@pytest.fixture
def filled(store, grid):
    for record in grid[:9]:
        log(store, record)
    return store


def test_the_command_reads_all_pages_and_logs_its_report(filled, capsys, monkeypatch):
    monkeypatch.setattr("rulelens.experiment.tracking.store._PAGE", 4)
    assert main(["analyse", "--out", "out", "alpha=0.1", "measures=[val_fidelity,term_count]"]) == 0
    printed = " ".join(capsys.readouterr().out.split())  # Lines wrap at the terminal's width.
    assert "9 runs of 3 methods on 3 data sets" in printed
    assert "large is significantly better than small." in printed
    (run,) = filled.search("tags.`rulelens.kind` = 'analysis'")
    assert run.data.metrics["val_fidelity_p"] == pytest.approx(1 / 36)
    logged = {file.path for file in filled.client.list_artifacts(run.info.run_id)}
    assert logged == {path.name for path in Path("out").iterdir()} >= {"report.html", "report.tex", "summary.csv"}
    assert pd.read_csv("out/pairs.csv")["significant"].sum() == 2
    assert main(["analyse", "--out", "out", "measures=[term_count]"]) == 0
    assert set(pd.read_csv("out/pairs.csv")["measure"]) == {"term_count"}


def test_unfinished_and_deleted_runs_do_not_count_and_failures_are_named(filled, record):
    filled.client.delete_run(log(filled, record("set0", "deleted")))
    filled.client.update_run(log(filled, record("set0", "killed")), status="RUNNING")
    with pytest.raises(NotApplicableError):
        log(filled, record("set0", "picky"), NotApplicableError("it needs layers"))
    report = analyse(filled, AnalysisConfig())
    assert set(report.results["method"]) == {"large", "medium", "small"}
    assert report.notes == ["No result for 'picky': it needs layers"]


def test_a_sweep_analyses_its_own_jobs_alone(filled, grid):
    report = analyse(filled, AnalysisConfig(), keys=[record.job for record in grid[:2]])
    assert report.scope == "2 runs of 2 methods on 1 data set"


def test_an_empty_experiment_points_to_the_others(filled, capsys):
    assert main(["analyse", "tracking.experiment=other"]) == 2
    assert "to read another experiment: 'rulelens'" in capsys.readouterr().err
