import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mlflow.store.tracking.rest_store import RestStore
from mlflow.utils.rest_utils import MlflowHostCreds

from rulelens import InputError, NotApplicableError
from rulelens.experiment.config.credentials import redact
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.tracking import store as store_module
from rulelens.experiment.tracking.descriptions import description
from rulelens.experiment.tracking.fold_results import log_folds
from rulelens.experiment.tracking.records import Identity, Record
from rulelens.experiment.tracking.store import Store
from rulelens.experiment.tracking.views import RESULTS_VIEW, view_tag


def add_job(store, key, folds, **tags):
    with store.run(key, "extraction", Identity(key, "d", "b", "p", "m").tags() | tags) as run_id:
        log_folds(store, run_id, folds)
    return run_id


@pytest.mark.parametrize(
    ("error", "status", "outcome"),
    [
        (ValueError("no"), "FAILED", "failed"),
        (NotApplicableError("no"), "FAILED", "inapplicable"),
        (KeyboardInterrupt("no"), "KILLED", "failed"),
    ],
)
def test_a_run_that_ends_badly_does_not_look_finished(store, error, status, outcome):
    with pytest.raises(type(error)), store.run("name", "extraction"):
        raise error
    assert store.search() == []
    (run,) = store.search(status=status)
    assert run.data.tags["rulelens.outcome"] == outcome
    assert run.data.tags["rulelens.error"].endswith("no")
    assert run.data.tags["mlflow.note.content"].lower().startswith(f"{outcome}: ")


def test_search_follows_every_page(store, monkeypatch):
    monkeypatch.setattr(store_module, "_PAGE", 2)
    ids = [add_job(store, str(number), {"fidelity": [1.0]}) for number in range(5)]
    assert sorted(run.info.run_id for run in store.search()) == sorted(ids)


def test_folds_come_back_exactly_however_many(store):
    folds = {"rule_count": [10**17 + 1, 3, 10**40 + 1] * 200, "val_fidelity": [n / 997 for n in range(600)]}
    run_id = add_job(store, "job", folds)
    assert Record.load(store)[0].folds == folds
    history = store.client.get_metric_history(run_id, "fold/val_fidelity")
    assert [metric.value for metric in sorted(history, key=lambda metric: metric.step)] == folds["val_fidelity"]


def test_a_fold_without_a_value_stays_without(store):
    add_job(store, "job", {"consistency": [0.5, math.nan]})
    assert Record.load(store)[0].folds == {"consistency": pytest.approx([0.5, math.nan], nan_ok=True)}


def test_reading_folds_asks_the_store_nothing_per_run(store, monkeypatch):
    run_id = add_job(store, "job", {"fidelity": [0.5, 0.7]})
    assert not [tag for tag in store.client.get_run(run_id).data.tags if tag.startswith("rulelens.folds")]
    for method in ("get_run", "get_metric_history", "download_artifacts"):
        monkeypatch.setattr(store.client, method, None)
    assert Record.load(store)[0].folds == {"fidelity": [0.5, 0.7]}


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-2])])
def test_folds_are_read_from_the_metrics_if_their_file_is_lost(store, home, damage):
    folds = {"fidelity": [0.5, 0.7, 0.25], "val_rows": [40, 41, 39]}
    run_id = add_job(store, "job", folds)
    damage(home / "artifacts" / run_id / "artifacts" / "folds.csv")
    assert Record.load(store)[0].folds == folds


def test_folds_are_downloaded_where_the_artifacts_have_no_file_uri(store, home, monkeypatch):
    store.client.create_experiment(store.experiment, str(home / "elsewhere"))
    folds = [{"fidelity": [0.5, number / 10]} for number in range(3)]
    for number, values in enumerate(folds):
        add_job(store, str(number), values)
    monkeypatch.setattr(store.client, "get_metric_history", None)
    assert [record.folds for record in Record.load(store)] == folds


def test_metrics_hold_the_mean_and_sample_deviation(store):
    metrics = store.client.get_run(add_job(store, "job", {"fidelity": [0.5, 0.7, 0.9]})).data.metrics
    assert (metrics["fidelity"], metrics["fidelity_std"]) == pytest.approx((0.7, 0.2))


def test_a_job_that_is_stored_twice_counts_once(store):
    add_job(store, "job", {"fidelity": [0.1]})
    newest = add_job(store, "job", {"fidelity": [0.2]})
    assert [record.run_id for record in Record.load(store)] == [newest]


def test_a_newer_layout_is_refused(store):
    add_job(store, "job", {"fidelity": [0.1]}, **{"rulelens.format": "4"})
    with pytest.raises(InputError, match="newer rulelens"):
        Record.load(store)


def test_long_params_and_odd_metric_names_are_stored(store):
    with store.run("name", "analysis") as run_id:
        store.log(run_id, {"dataset": {"drop": "x" * 7000}}, {"details/fidelity@16 (test)": 1})
    data = store.client.get_run(run_id).data
    assert data.params == {"dataset.drop": "x" * 6000}
    assert data.metrics == {"details/fidelity_16 _test_": 1}


@pytest.mark.parametrize("name", ["what?", "a%20b", "žluťoučký kůň's"])
def test_odd_folder_names_open_the_right_database(home, name):
    folder = home.rename(home.with_name(name))
    store = Store.open(Tracking(home=str(folder)))
    run_id = add_job(store, "job", {"fidelity": [1]})
    store.client.log_text(run_id, "kept", "note.txt")
    assert [path.name for path in folder.parent.iterdir()] == [name]
    assert (folder / "artifacts" / run_id / "artifacts" / "note.txt").read_text() == "kept"


def test_a_moved_folder_keeps_its_artifacts(store, home):
    run_id = add_job(store, "job", {"fidelity": [1]})
    store.client.log_text(run_id, "kept", "note.txt")
    elsewhere = home.with_name("else where")
    shutil.copytree(home, elsewhere)
    shutil.rmtree(home)
    moved = Store.open(Tracking(home=str(elsewhere)))
    assert Path(moved.client.download_artifacts(run_id, "note.txt", str(home.parent))).read_text() == "kept"
    moved.client.log_text(add_job(moved, "next", {"fidelity": [1]}), "new", "note.txt")
    assert not home.exists()


def test_the_name_of_a_deleted_experiment_can_be_used_again(store):
    add_job(store, "old", {"fidelity": [1]})
    store.client.delete_experiment(store.experiment_id)
    again = Store.open(Tracking())
    add_job(again, "new", {"fidelity": [1]})
    assert [record.job for record in Record.load(again, everywhere=True)] == ["new"]


def test_the_tracking_uri_names_another_store(home, monkeypatch):
    other = home.rename(home.with_name("other"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///other/mlflow.db")
    store = Store.open(Tracking())
    assert store.client.get_experiment(store.experiment_id).artifact_location == (other / "artifacts").as_uri()


def test_a_damaged_database_is_named_and_left_alone(home):
    (home / "mlflow.db").write_text("not a database" * 100)
    with pytest.raises(InputError, match=r"mlflow\.db"):
        Store.open(Tracking())
    assert (home / "mlflow.db").read_text() == "not a database" * 100


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("postgresql://me:pw@db:5432/x", "postgresql://***@db:5432/x"),
        ("at https://me:p@s/s@host/x now", "at https://***@host/x now"),
        ("https://token@host/a", "https://***@host/a"),
        ("postgresql://db/x?user=me&password=pw&a=1", "postgresql://db/x?user=me&password=***&a=1"),
        ("sqlite:////home/me@work/mlflow.db", "sqlite:////home/me@work/mlflow.db"),
    ],
)
def test_credentials_are_hidden(text, safe):
    assert redact(text) == safe


def test_credentials_reach_neither_errors_nor_runs(store, monkeypatch):
    uri = "unknown://me:hunter2@localhost/runs"
    with pytest.raises(OSError, match="down"), store.run("name", "extraction") as run_id:
        store.log(run_id, {"storage": uri})
        raise OSError(f"{uri} is down")
    assert "hunter2" not in str(store.client.get_run(run_id).to_dictionary())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(InputError, match="cannot use the MLflow store") as caught:
        Store.open(Tracking())
    assert "hunter2" not in str(caught.value)


def test_telemetry_is_off_before_mlflow_is_imported():
    code = "import os, sys, rulelens.experiment; print('mlflow' in sys.modules, os.environ['MLFLOW_DISABLE_TELEMETRY'])"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "False true\n"


def test_a_servers_password_is_not_printed_when_a_run_ends(store, monkeypatch, capsys):
    server = RestStore(lambda: MlflowHostCreds("http://me:hunter2@localhost"))
    run = store.client.create_run(store.experiment_id)
    monkeypatch.setattr(server, "get_run", lambda _: run)
    monkeypatch.setattr(server, "update_run_info", lambda *_, **__: None)
    monkeypatch.setattr(type(store.client._tracking_client), "store", server)
    store.client.set_terminated(run.info.run_id)
    assert capsys.readouterr().out == ""


def test_runs_of_layout_2_are_classifications(store):
    add_job(store, "job", {"fidelity": [0.1]}, **{"rulelens.format": "2"})
    assert [(record.task, record.code) for record in Record.load(store)] == [("classification", "")]


def test_an_earlier_experiment_gets_the_view_of_results(store):
    store.client.create_experiment(store.experiment)
    assert view_tag(RESULTS_VIEW) in store.client.get_experiment(store.experiment_id).tags


def test_a_long_description_keeps_its_lead_and_points_to_the_report():
    text = description("<" * 600, "IF age > 40 THEN yes\n" * 1000)
    assert text.startswith("&#60;" * 600)
    assert text.endswith("THEN yes\n\n... continued in the artifact report.txt")
    assert len(text) < 5000


def test_a_descriptions_table_keeps_each_row_on_a_line_and_each_cell_as_text():
    table = pd.DataFrame({"data": ["a|b\n<i>", "wide " * 40], "length": ["3", "-"]})
    assert description("Done.", table=table).splitlines()[2:] == [
        "|data|length|",
        "|---|---|",
        "|a&#124;b &#60;i&#62;|3|",
        f"|{' '.join(['wide'] * 40)}|-|",
    ]
