from pathlib import Path

import pandas as pd
import pytest

import rulelens
from rulelens import InputError, NotApplicableError
from rulelens.cli import main
from rulelens.experiment.analysis import AnalysisConfig, analyse
from rulelens.experiment.tracking.fold_results import log_folds
from rulelens.experiment.tracking.records import Identity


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
    assert pd.read_csv("out/pairs.csv").query("measure != 'fidelity_area'")["significant"].sum() == 2
    assert main(["analyse", "--out", "out", "measures=[term_count]"]) == 0
    assert set(pd.read_csv("out/pairs.csv")["measure"]) == {"term_count"}
    assert [path.name for path in Path("out/tables").iterdir()] == ["term_count.tex"]


def test_unfinished_and_deleted_runs_do_not_count_and_failures_are_named(filled, record, grid):
    filled.client.delete_run(log(filled, record("set0", "deleted")))
    filled.client.update_run(log(filled, record("set0", "killed")), status="RUNNING")
    with pytest.raises(NotApplicableError):
        log(filled, record("set0", "picky"), NotApplicableError("it needs layers"))
    report = analyse(filled, AnalysisConfig())
    assert set(report.results["method"]) == {"large", "medium", "small"}
    assert report.notes == ["No result for 'picky': it needs layers"]
    of_another_sweep = analyse(filled, AnalysisConfig(measures=["length"]), keys=[run.job for run in grid[:2]])
    assert of_another_sweep.notes == []


def test_a_sweep_analyses_its_own_jobs_alone(filled, grid):
    report = analyse(filled, AnalysisConfig(), keys=[record.job for record in grid[:2]])
    assert report.scope == "2 runs of 2 methods on 1 data set"


def test_an_empty_experiment_points_to_the_others(filled, capsys):
    assert main(["analyse", "tracking.experiment=other"]) == 2
    assert "to read another experiment: 'rulelens'" in capsys.readouterr().err


def test_results_has_a_row_for_each_fold_and_a_typed_column_for_each_setting(store, record):
    settings = {"extractor.max_length": "8", "extractor.prune": "True", "dataset.binary": "True", "dataset.target": "7"}
    shared = {"architecture.hidden": "[8, 4]", "architecture.dropout": "0.0"}
    runs = [record("2024", "a", params=settings | shared), record("wine", "b", 0.7, params=shared)]
    run_ids = [log(store, run) for run in runs]
    folds = rulelens.results("rulelens")
    assert folds["run_id"].tolist() == [run_ids[0]] * 5 + [run_ids[1]] * 5
    assert folds["val_fidelity"].tolist() == runs[0].folds["val_fidelity"] + runs[1].folds["val_fidelity"]
    assert folds["fold"].tolist() == [0, 1, 2, 3, 4] * 2
    first, second = folds.iloc[0], folds.iloc[5]
    assert first[["dataset", "method", "task", "dataset.target"]].tolist() == ["2024", "a", "classification", "7"]
    assert second[["dataset.binary", "dataset.text.preset", "architecture.hidden"]].tolist() == [False, "stems", (8, 4)]
    assert second[["extractor.max_length", "extractor.prune", "extractor.max_rules"]].isna().all()
    typed = ["extractor.max_length", "extractor.prune", "dataset.binary", "architecture.dropout", "seed"]
    assert folds.dtypes[typed].tolist() == ["Int64", "boolean", "bool", "float64", "int64"]
    with pytest.raises(InputError, match="to read another experiment: 'rulelens'"):
        rulelens.results("other")
    with pytest.raises(InputError, match="there is no store in"):
        rulelens.results(home="elsewhere")
    assert not Path("elsewhere").exists()
    Path("empty").mkdir()
    with pytest.raises(InputError, match="there is no store in"):
        rulelens.results(home="empty")
    assert not list(Path("empty").iterdir())
