"""Private PostgreSQL, MLflow and Slurm servers on loopback, which are stopped when the tests end."""

import getpass
import ipaddress
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sysconfig
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml

DOCKER = Path(__file__).parents[2] / "docker"
PROGRAMS = ["initdb", "postgres", "psql", "munged", "slurmctld", "slurmd", "sbatch"]
SLURM_CONF = """\
ClusterName=rulelens
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MpiDefault=none
KillWait=2
NodeName={host} NodeAddr={address} CPUs=4 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Machine:
    """Runs commands in one scratch folder, and keeps track of those that go on in the background."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        path = [sysconfig.get_path("scripts"), os.environ["PATH"], "/usr/sbin"]
        path += map(str, Path("/usr/lib/postgresql").glob("*/bin"))
        # Settings for the user's own cluster and databases must not steer these commands.
        foreign = ("SLURM_", "SBATCH_", "PG", "OPTUNA_", "MLFLOW_TRACKING_", "MLFLOW_BACKEND_", "MLFLOW_REGISTRY_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self.env |= {"PATH": os.pathsep.join(path), "SLURM_CONF": str(folder / "slurm.conf"), "no_proxy": "127.0.0.1"}

    def run(self, *command, env=None, cwd=None, check=True, **options):
        options |= {"env": self.env | (env or {}), "cwd": cwd or self.folder, "timeout": 900, "text": True}
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        assert not (check and done.returncode), done.stdout
        return done

    def start(self, *command, env=None, cwd=None, **options):
        log = self.folder / f"{len(self.started)}-{command[0]}.log"
        with log.open("w") as file:
            options |= {"env": self.env | (env or {}), "cwd": cwd or self.folder, "start_new_session": True}
            process = subprocess.Popen(command, stdout=file, stderr=file, **options)
        process.log = log
        self.started.append(process)
        return process

    def wait(self, ready, *processes):
        deadline = time.monotonic() + 300
        while not (result := ready()):
            alive = all(process.poll() is None for process in processes)
            assert alive and time.monotonic() < deadline, "\n".join(process.log.read_text() for process in processes)
            time.sleep(0.5)
        return result

    def processes(self):
        parents = [psutil.Process(process.pid) for process in self.started if process.poll() is None]
        return [process for parent in parents for process in (parent, *parent.children(recursive=True))]

    def stop(self):
        family = self.processes()
        for process in reversed(self.started):
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture(scope="session")
def machine():
    # Not pytest's own folder: the postgres user must get in, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="rulelens-") as name:
        machine = Machine(Path(name))
        machine.folder.chmod(0o755)
        if missing := [program for program in PROGRAMS if not shutil.which(program, path=machine.env["PATH"])]:
            pytest.fail(f"missing: {', '.join(missing)}; docs/cluster.md has the install command", pytrace=False)
        yield machine
        machine.stop()


@pytest.fixture(scope="session")
def services(machine):
    """The services of docker/compose.yaml, with its own commands and variables, moved to free loopback ports."""
    database, server, password = free_port(), free_port(), secrets.token_hex(8) + "@/#"
    text = (DOCKER / "compose.yaml").read_text()
    for old, new in {
        "0.0.0.0": "127.0.0.1",
        "@postgres:": "@127.0.0.1:",
        "//mlflow:": "//127.0.0.1:",
        "=/artifacts": f"={machine.folder}/artifacts",
    }.items():
        text = text.replace(old, new)
    text = re.sub("5432|5000", lambda port: str(database if port[0] == "5432" else server), text)
    compose = yaml.safe_load(re.sub(r"\$\{POSTGRES_PASSWORD.*}", f"'{password}'", text))["services"]

    def healthy(name):
        return lambda: not machine.run(*compose[name]["healthcheck"]["test"][1:], check=False).returncode

    owner = {"user": "postgres"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root.
    (data := machine.folder / "postgres").mkdir()
    if owner:
        shutil.chown(data, **owner)
    secret = data / "password"
    secret.write_text(password)
    machine.run("initdb", data / "db", "-U", "rulelens", "-A", "scram-sha-256", "-N", "--pwfile", secret, **owner)
    secret.unlink()
    postgres = machine.start("postgres", "-D", data / "db", "-h", "127.0.0.1", "-p", str(database), "-k", "", **owner)
    machine.wait(healthy("postgres"), postgres)
    address = f"postgresql://rulelens@127.0.0.1:{database}/postgres"
    machine.run("psql", address, "-v", "ON_ERROR_STOP=1", "-f", DOCKER / "databases.sql", env={"PGPASSWORD": password})
    mlflow = compose["mlflow"]
    machine.wait(healthy("mlflow"), machine.start(*mlflow["entrypoint"], *mlflow["command"], env=mlflow["environment"]))
    return SimpleNamespace(worker=compose["worker"], password=password, database=database, server=server)


@pytest.fixture(scope="session")
def slurm(machine):
    # Slurm listens on the address of the host's name.
    host, address = socket.gethostname().partition(".")[0], socket.gethostbyname(socket.gethostname())
    if not ipaddress.ip_address(address).is_loopback:
        pytest.fail(f"the host's name resolves to {address}, so Slurm would listen beyond loopback", pytrace=False)
    folder, ports = machine.folder, [free_port(), free_port()]
    conf = SLURM_CONF.format(host=host, address=address, ports=ports, user=getpass.getuser(), folder=folder)
    (folder / "slurm.conf").write_text(conf)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    munge = machine.start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
    machine.wait((folder / "munge.socket").exists, munge)
    daemons = [machine.start(name, "-D") for name in ("slurmctld", "slurmd")]
    machine.wait(lambda: machine.run("sinfo", "-h", "-o", "%t", check=False).stdout.strip() == "idle", *daemons)
    yield
    machine.run("scancel", "--partition=main")
    machine.wait(lambda: not machine.run("squeue", "-h").stdout, *daemons)
