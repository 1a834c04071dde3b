import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from optuna.trial import TrialState
from sklearn.metrics import r2_score

from rulelens import InputError
from rulelens._core.atomic_files import lock
from rulelens.cli import main
from rulelens.data.load import load
from rulelens.experiment.config.composition import compose, compose_job
from rulelens.experiment.config.job_settings import TuningJob
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tuning.rows import split_rows, split_rows_of_old_study
from rulelens.experiment.tuning.tuner import Tuner

QUICK = ["dataset.path=points.csv", "dataset.target=label", "training.max_epochs=4", "tuning.folds=2"]


@pytest.fixture
def points(home):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)).round(3), columns=["a", "b", "c"])
    table["label"] = np.where(table["a"] * table["b"] > 0, "same", "other")
    table.to_csv("points.csv", index=False)
    return table


def tuner(*overrides):
    search = compose("tune", [*QUICK, *overrides], TuningJob)
    return Tuner(search, load(search.dataset))


def runs(store, kind, status="FINISHED"):
    return store.search(f"tags.`rulelens.kind` = '{kind}'", status=status)


def test_a_search_starts_from_the_paper_prunes_and_resumes(points, store, capsys):
    assert main(["tune", *QUICK, "tuning.trials=7"]) == 0
    assert "100 rows that took no part in the search" in capsys.readouterr().out
    assert main(["tune", *QUICK, "tuning.trials=14"]) == 0
    study = tuner().study()
    widths = [[value for name, value in trial.params.items() if name.startswith("width")] for trial in study.trials]
    assert widths[:5] == [[100, 30], [200, 60], [80, 30, 30], [80, 20], [80, 30]]
    assert len({str(trial.params) for trial in study.trials}) == len(study.trials) == 14
    assert {trial.state for trial in study.trials} == {TrialState.COMPLETE, TrialState.PRUNED}
    (parent,) = runs(store, "tuning")
    assert [run.data.tags["mlflow.parentRunId"] for run in runs(store, "trial")] == [parent.info.run_id] * 14
    files = {file.path for file in store.client.list_artifacts(parent.info.run_id)}
    assert files == {"history.png", "importance.png", "trials.csv", "tuned_points.yaml"}
    for option in ("tuned", "tuned_points"):
        architecture = compose_job([*QUICK[:2], f"architecture={option}"]).architecture
        assert architecture.hidden == widths[study.best_trial.number]
        assert architecture.learning_rate == study.best_params["learning_rate"]


def test_held_out_rows_do_not_steer_the_search(points):
    first = tuner("tuning.trials=3", "search_space.start=[]")
    first.run()
    points.loc[first.split.held_out, ["a", "b"]] = 1000
    points.to_csv("points.csv", index=False)
    second = tuner("tuning.trials=3", "search_space.start=[]")
    second.run()
    assert first.key != second.key
    assert [(t.params, t.value) for t in first.study().trials] == [(t.params, t.value) for t in second.study().trials]


def test_rows_that_chose_an_architecture_never_score_it(points, capsys):
    search = tuner("tuning.trials=1")
    search.run()
    tuned = [*QUICK[:2], "architecture=tuned", "extractor=cart"]

    def scored(table):
        table.to_csv("points.csv", index=False)
        return sorted(table.index[np.concatenate([rows for _, rows in JobContext(compose_job(tuned)).splits])])

    held_out = search.split.held_out.tolist()
    assert scored(points) == scored(points[::-1]) == scored(points.drop(columns="c")) == held_out
    assert scored(points.assign(c=points["c"].clip(upper=1))) == held_out
    more = pd.concat([points, points[:3].assign(a=9.5).set_axis([400, 401, 402])])
    assert scored(more) == [*held_out, 400, 401, 402]
    assert main(["run", *tuned]) == 0
    assert "The 300 rows that chose the architecture are not among those scored" in capsys.readouterr().out
    with pytest.raises(InputError, match="none is left to score it"):
        scored(points.iloc[search.split.searched])
    with pytest.raises(InputError, match="both the rows and the columns differ"):
        scored(more.drop(columns="c"))


@pytest.mark.parametrize(("copied_rows", "is_usable"), [(20, True), (400, False)])
def test_an_old_study_holds_out_no_copy_of_a_searched_row(points, copied_rows, is_usable):
    pd.concat([points, points[:copied_rows]]).to_csv("points.csv", index=False)
    job = compose("tune", QUICK, TuningJob)
    dataset = load(job.dataset)
    if not is_usable:
        with pytest.raises(InputError, match="start a new one"):
            split_rows_of_old_study(job, dataset, dataset.copies)
        return
    split = split_rows_of_old_study(job, dataset, dataset.copies)
    assert split.searched.tolist() == split_rows(job, dataset, copies=None).searched.tolist()
    assert set(dataset.copies[split.held_out]).isdisjoint(dataset.copies[split.searched])


def test_a_killed_trial_is_done_again_and_a_live_one_is_left(points, store):
    search = tuner("tuning.trials=3")
    killed = search.study().ask()
    live = search.study().ask()
    tags = {"rulelens.study": search.key, "rulelens.trial": str(killed.number), "rulelens.kind": "trial"}
    store.client.create_run(store.experiment_id, tags=tags)
    with lock(search._trial_path(live.number)):
        search.run()
    trials = search.study().trials
    assert [trial.state.name for trial in trials[:4]] == ["FAIL", "RUNNING", "COMPLETE", "COMPLETE"]
    assert trials[-1].system_attrs["fixed_params"] == trials[0].system_attrs["fixed_params"]
    assert (len(runs(store, "trial", "KILLED")), runs(store, "trial", "RUNNING")) == (1, [])


def test_parallel_workers_share_a_new_database_and_repeat_no_trial(points, store):
    overrides = ["tuning.trials=8", "tuning.workers=2", "tuning.storage=sqlite:///optuna.db", "search_space.start=[]"]
    subprocess.run([sys.executable, "-m", "rulelens", "tune", *QUICK, *overrides], check=True)
    trials = tuner(*overrides).study().trials
    assert len({str(trial.params) for trial in trials}) == len(trials) == len(runs(store, "trial")) == 8


def test_the_storages_password_is_never_shown(points, store, capsys, monkeypatch):
    monkeypatch.setenv("OPTUNA_STORAGE", "nosuchdriver://me:hunter2@localhost/optuna")
    assert main(["tune", *QUICK]) == 2
    error = capsys.readouterr().err
    assert "cannot use the Optuna storage nosuchdriver://***@localhost" in error
    assert "hunter2" not in error
    assert store.search(status="") == []


@pytest.mark.parametrize("override", ["search_space.width=[9,3]", "tuning.name=a/b", "tuning.trails=3", "model=m.onnx"])
def test_bad_settings_are_named(home, override):
    with pytest.raises(InputError, match=override.split("=")[0]):
        compose("tune", [override], TuningJob)


def test_a_sweep_searches_once_for_each_data_set_and_its_features(points, store, capsys):
    jobs = [*QUICK[:3], "folds=2", "extractor=cart", "extractor.max_rules=2,3", "feature_selection=all,fsen_2"]
    for status in ("finished", "reused"):
        assert main(["run", "-m", "-j", "1", *jobs, "tune={trials:2,folds:2}"]) == 0
        assert f"4 jobs: 4 {status}" in capsys.readouterr().out
    assert (len(runs(store, "tuning")), len(runs(store, "trial"))) == (2, 4)
    assert {(job.names["architecture"], sum(job.folds["val_rows"])) for job in Record.load(store)} == {("tuned", 100)}


FOR_FIDELITY = ["tuning.length=3", "extractor=cart", "search_space.width=[4,16]", "search_space.start=[[8],[8],[8]]"]


def test_the_front_holds_the_unbeaten_trials_and_each_is_an_architecture(points, store, capsys):
    tuner(*FOR_FIDELITY, "tuning.trials=3").run()
    assert main(["tune", *QUICK, *FOR_FIDELITY, "tuning.trials=5"]) == 0
    printed = capsys.readouterr().out
    search = tuner(*FOR_FIDELITY)
    trials = search.study().trials
    assert [trial.params["column_penalty"] for trial in trials[:3]] == pytest.approx([1e-4, (1e-4 * 0.2) ** 0.5, 0.2])
    assert len(trials) == len(runs(store, "trial")) == 5

    values = {trial.number: np.array(trial.values) for trial in trials if trial.values}
    unbeaten = [
        n for n, own in values.items() if not any((v >= own).all() and (v > own).any() for v in values.values())
    ]
    (parent,) = runs(store, "tuning")
    assert store.has_file(parent.info.run_id, "front.png")
    front = pd.read_csv(store.client.download_artifacts(parent.info.run_id, "front.csv", "."))
    assert sorted(front["trial"].dropna()) == unbeaten

    for point in front.itertuples():
        assert f"  {point.architecture} " in printed
        job = compose_job(
            [*QUICK[:3], f"architecture={point.architecture}", "extractor=cart", "extractor.max_length=3"]
        )
        context = JobContext(job)
        fold = context.on_rows(search.split.searched, search.split.held_out)
        rules = job.make_extractor().fit_problem(fold.train).rules_
        held_out = points.iloc[search.split.held_out]
        answers = fold.train.classes[fold.validation.labels]
        assert point.holdout_accuracy == pytest.approx(np.mean(answers == held_out["label"]))
        assert point.holdout_fidelity == pytest.approx(np.mean(answers == rules.predict(held_out)))
        if point.architecture != "100-30":
            assert job.architecture.weight_penalty == trials[int(point.trial)].params["weight_penalty"]
            assert np.flatnonzero(context.is_tuning_row).tolist() == search.split.searched.tolist()


def test_a_network_that_a_penalty_has_silenced_is_not_on_the_front(points):
    points["label"] = points["a"] > 1
    points.to_csv("points.csv", index=False)
    silencing = ["search_space.weight_penalty=[1,1]", "search_space.learning_rate=[0.1,0.1]"]
    with pytest.raises(InputError, match="no trial's network learnt anything"):
        tuner(*FOR_FIDELITY, *silencing, "tuning.trials=1").run()


def test_a_search_for_a_number_is_measured_in_r_squared(points):
    points["label"] = 1000 + 50 * points["a"] + 20 * points["b"]
    points.to_csv("points.csv", index=False)
    search = tuner("tuning.trials=1")
    winner, report = search.run()
    context = JobContext(compose_job([*QUICK[:3], "architecture=tuned"]))
    answers = context.on_rows(search.split.searched, search.split.held_out).validation.numbers
    r_squared = r2_score(points["label"][search.split.held_out], answers)
    assert r_squared > 0.9
    assert f"R² on the 100 rows that took no part in the search: {r_squared:.3f} (95% interval" in report.to_text()
    assert sorted(np.concatenate([rows for _, rows in context.splits])) == search.split.held_out.tolist()
    assert winner.weight_penalty == winner.column_penalty == 0

    search = tuner(*FOR_FIDELITY, "search_space.start=[[16]]", "training.max_epochs=12", "tuning.trials=1")
    _, report = search.run()
    (point,) = search.front.points
    assert 0.4 < point.rules.fidelity < 0.9 < point.network.accuracy
    assert "Network's R²" in report.to_text()


@pytest.mark.parametrize(
    ("override", "message"),
    [("extractor.max_length=9", "leave out extractor.max_length"), ("tune={trials:2}", "a sweep cannot choose")],
)
def test_a_search_for_fidelity_refuses_what_contradicts_it(points, override, message):
    with pytest.raises(InputError, match=message):
        tuner(*FOR_FIDELITY, override)


@pytest.mark.parametrize("unset_length", [[], ["extractor.max_length=null"]])
def test_the_length_of_a_search_replaces_the_default_limit_on_rules(unset_length):
    job = compose("tune", ["tuning.length=200", "extractor=cart", *unset_length], TuningJob)
    assert (job.extractor["max_length"], job.extractor["max_rules"]) == (200, None)
