"""A sweep against a real MLflow server on loopback, through which all artifacts pass."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.cli import main
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.tracking.store import Store, tag_filter


@pytest.fixture
def server(home, monkeypatch):
    """Track on a server whose address has a password, and return the folder in which it keeps everything."""
    folder = home.rename(home.with_name("server"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--backend-store-uri=sqlite:///mlflow.db", "--artifacts-destination=files", "--workers=1"]
    options.append("--uvicorn-opts=--log-level warning")
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", *options]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    process = subprocess.Popen(command, cwd=folder, env=environment, process_group=0)
    try:
        while not is_listening(port):
            assert process.poll() is None
            time.sleep(0.1)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def is_listening(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def test_a_server_gets_whole_runs_but_no_row_and_no_password(server, capsys):
    table = pd.DataFrame(np.random.default_rng(0).random((80, 4)).round(9), columns=["debt", "income", "rent", "tax"])
    table.assign(risk=np.where(table["debt"] > 0.5, "high", "low")).to_csv("loans.csv", index=False)
    job = ["--data", "loans.csv", "--target", "risk", "architecture=4", "folds=2", "consistency_seeds=0"]
    assert main(["run", "-m", "-j", "1", *job, "extractor=cart", "final_fit=false,true", "--out", "out"]) == 0
    assert "hunter2" not in capsys.readouterr().out

    store = Store.open(Tracking())
    (parent,) = store.search(tag_filter(kind="sweep"))
    final, first_fold = store.search(tag_filter(kind="extraction"))
    for run, folder in zip([first_fold, final], sorted(Path("out").iterdir()), strict=True):
        assert run.info.artifact_uri.startswith("mlflow-artifacts:")
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        (data,) = run.inputs.dataset_inputs
        assert (data.dataset.name, data.dataset.digest) == ("loans", run.data.tags["rulelens.data"])
        (output,) = run.outputs.model_outputs
        served = mlflow.pyfunc.load_model(f"models:/{output.model_id}")
        assert served.metadata.run_id == run.info.run_id
        assert served.get_raw_model().to_text() == rulelens.load(folder / "rules.json").to_text()
        page = (folder / "rules.html").read_text(encoding="utf-8")
        assert ("the rules of the first of 2 folds" in page) == (run is first_fold)

    stored = b"".join(file.read_bytes() for file in server.rglob("*") if file.is_file())
    assert b"income" in stored
    assert b"hunter2" not in stored
    # The rules' file keeps the range and the median of each column, which are single cells.
    cells_stored = table.map(lambda cell: str(cell).encode() in stored)
    assert cells_stored.any(axis=None)
    assert not cells_stored.all(axis="columns").any()
