import ipaddress
import json
import shutil
from pathlib import Path
from urllib.parse import quote

import optuna
import psutil
import pytest
from mlflow import MlflowClient

pytestmark = pytest.mark.cluster

SMALL = ["folds=2", "architecture=8"]


@pytest.fixture
def uris(services):
    """URIs that carry the password, as a user without PGPASSWORD would write them."""
    user = f"rulelens:{quote(services.password, safe='')}@127.0.0.1"
    return {
        "server": f"http://{user}:{services.server}",
        **{name: f"postgresql+psycopg://{user}:{services.database}/{name}" for name in ("mlflow", "optuna")},
    }


@pytest.fixture
def client(services, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{services.server}")
    return MlflowClient()


def finished(client, experiment, kind="extraction"):
    ids = [client.get_experiment_by_name(experiment).experiment_id]
    return client.search_runs(ids, f"attributes.status = 'FINISHED' AND tags.`rulelens.kind` = '{kind}'")


def assert_no_password(machine, services, folder, *outputs):
    """Search what was printed, every log, file and artifact, and all that both databases hold."""
    secret = services.password[:16].encode()
    dump = ["pg_dumpall", "-h", "127.0.0.1", "-p", str(services.database), "-U", "rulelens"]
    texts = [*outputs, machine.run(*dump, env={"PGPASSWORD": services.password}).stdout]
    files = [*folder.rglob("*"), *machine.folder.glob("*.log"), *machine.folder.glob("artifacts/**/*")]
    assert not [line for text in texts for line in text.splitlines() if secret in line.encode()]
    assert not [path for path in files if path.is_file() and secret in path.read_bytes()]


def test_the_compose_file_is_valid_and_publishes_only_on_loopback(machine):
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose")
    file = Path(__file__).parents[2] / "docker" / "compose.yaml"
    command = ["docker-compose", "--file", file, "config", "--format", "json"]
    services = json.loads(machine.run(*command, env={"POSTGRES_PASSWORD": "x"}).stdout)["services"]
    ports = {name: [port["host_ip"] for port in service.get("ports", [])] for name, service in services.items()}
    assert ports == {"postgres": [], "mlflow": ["127.0.0.1"], "worker": []}
    assert "set POSTGRES_PASSWORD" in machine.run(*command, env={"POSTGRES_PASSWORD": ""}, check=False).stdout


def test_the_compose_worker_runs_natively(machine, services, client, tmp_path):
    machine.run("rulelens", *services.worker["command"], env=services.worker["environment"], cwd=tmp_path)
    runs = finished(client, "rulelens")
    assert len(runs) == 4
    assert "THEN" in Path(client.download_artifacts(runs[0].info.run_id, "rules.txt", tmp_path)).read_text()


def test_a_sweep_runs_as_a_job_array_and_is_analysed(machine, services, slurm, uris, client, tmp_path):
    def rulelens(*arguments):
        env = {"MLFLOW_TRACKING_URI": uris["server"]}
        return machine.run("rulelens", *arguments, "tracking.experiment=array", env=env, cwd=tmp_path).stdout

    sweep = ["run", "-m", "hydra/launcher=slurm", "dataset=iris,wine", "extractor=cart,ann_dt", *SMALL]
    first = rulelens(*sweep)
    machine.wait(lambda: not machine.run("squeue", "-h").stdout)
    jobs = machine.run("squeue", "-h", "--states=all", "-o", "%K %T").stdout
    again, analysis = rulelens(*sweep), rulelens("analyse")

    assert sorted(jobs.splitlines()) == [f"{task} COMPLETED" for task in range(4)]
    assert "4 finished" in first
    assert "4 reused" in again
    assert sorted((run.data.params["dataset"], run.data.params["extractor"]) for run in finished(client, "array")) == [
        (dataset, extractor) for dataset in ("iris", "wine") for extractor in ("ann_dt", "cart")
    ]
    assert len(finished(client, "array", "analysis")) == 1
    assert_no_password(machine, services, tmp_path, first, again, analysis)


def test_tuning_shares_the_database_server_and_resumes(machine, services, uris, client, tmp_path):
    command = ["rulelens", "tune", "dataset=iris", "tracking.experiment=tuning", "tuning.workers=2"]
    env = {"MLFLOW_TRACKING_URI": uris["mlflow"]}
    first = machine.run(*command, "tuning.trials=3", env=env | {"OPTUNA_STORAGE": uris["optuna"]}, cwd=tmp_path)
    more = machine.run(*command, "tuning.trials=5", f"tuning.storage='{uris['optuna']}'", env=env, cwd=tmp_path)

    (name,) = optuna.get_all_study_names(uris["optuna"])
    trials = optuna.load_study(study_name=name, storage=uris["optuna"]).trials
    assert sum(trial.state.is_finished() for trial in trials) == len(finished(client, "tuning", "trial")) == 5
    assert_no_password(machine, services, tmp_path, first.stdout, more.stdout)


@pytest.mark.parametrize(("verb", "variable"), [("run", "MLFLOW_TRACKING_URI"), ("tune", "OPTUNA_STORAGE")])
def test_a_refused_login_is_named_without_the_password(machine, services, uris, tmp_path, verb, variable):
    env = {variable: uris["optuna"].replace("//rulelens:", "//nobody:")}
    done = machine.run("rulelens", verb, "dataset=iris", env=env, cwd=tmp_path, check=False)
    assert done.returncode == 2
    assert "password authentication failed" in done.stdout
    assert_no_password(machine, services, tmp_path, done.stdout)


def test_the_servers_listen_only_on_loopback(machine, services, slurm):
    sockets = [each for process in machine.processes() for each in process.net_connections()]
    addresses = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    assert len({address.port for address in addresses}) >= 4
    assert all(ipaddress.ip_address(address.ip).is_loopback for address in addresses)


# Slurm's accounting needs a MySQL server, so this answers the launcher's one question from the controller's memory.
SACCT = """#!/bin/sh
echo "JobID|State|NodeList"
squeue --noheader --array --states=all --format "%i|%T|%N"
"""
DYING = """
import os, signal
from dataclasses import dataclass

from rulelens.extractors.cart import Cart


@dataclass(eq=False, repr=False, kw_only=True)
class Dying(Cart):
    def _extract(self, problem, rng, deadline):
        if self.max_rules == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return super()._extract(problem, rng, deadline)
"""


def test_a_dead_task_does_not_resubmit_the_rest_of_its_array(machine, slurm, tmp_path):
    def tasks():
        return set(machine.run("squeue", "-h", "--array", "--states=all", "-o", "%i").stdout.split())

    (tmp_path / "dying.py").write_text(DYING)
    (tmp_path / "sacct").write_text(SACCT)
    (tmp_path / "sacct").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{machine.env['PATH']}", "PYTHONPATH": str(tmp_path)}
    sweep = ["hydra/launcher=slurm", "hydra.launcher.array_parallelism=1", "dataset=iris", *SMALL]
    sweep += ["extractor=cart", "extractor._target_=dying.Dying", "extractor.max_rules=2,3,4,5,6,7,8,9"]
    before = tasks()
    done = machine.run("rulelens", "run", "-m", *sweep, env=env, cwd=tmp_path, check=False)
    assert "8 jobs: 1 failed, 7 finished" in done.stdout
    assert len(tasks() - before) == 8 + 1  # The dead task goes once more by itself.
