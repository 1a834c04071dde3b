import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import psutil
import pytest
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.plugins.sweeper import Sweeper

import rulelens
from rulelens.cli import main
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store, tag_filter

QUICK = ["dataset=iris", "folds=2", "architecture=8", "consistency_seeds=0", "final_fit=false"]
PROBE = ["extractor=cart", "extractor._target_=probe.Probe"]
# Even with -j 1 the probe would get a worker, which takes seconds to start.
IN_PROCESS = ["-m", "hydra/launcher=basic"]
PROBE_SOURCE = '''
import os, signal, time
from dataclasses import dataclass
from pathlib import Path

from rulelens import NotApplicableError
from rulelens._core.threads import thread_count
from rulelens.extractors.base import Extractor
from rulelens.rules.graph import Graph, Leaf


@dataclass(eq=False, repr=False, kw_only=True)
class Probe(Extractor):
    """A method that misbehaves as told."""

    name = "probe"
    act: str = "work"

    def _extract(self, problem, rng, deadline):
        self.details_["threads"] = thread_count()
        if self.act == "refuse":
            raise NotApplicableError("not for me")
        if self.act == "crash":
            raise ZeroDivisionError("at postgresql://me:hunter2@db")
        if self.act == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.act == "hang" and not Path("hanging").is_symlink():
            Path("hanging").symlink_to(f"/{os.getpid()}")
            time.sleep(600)
        return Graph((Leaf(0),))
'''


@pytest.fixture
def start(home, monkeypatch):
    """Start ``rulelens run`` in a process of its own; whatever is left of it ends with the test."""
    (home.parent / "probe.py").write_text(PROBE_SOURCE)
    monkeypatch.syspath_prepend(home.parent)
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "rulelens", "run", *QUICK, *PROBE, *arguments]
        import_path = os.pathsep.join([str(home.parent), str(Path(rulelens.__file__).parents[1])])
        environment = os.environ | {"OMP_NUM_THREADS": "4", "PYTHONPATH": import_path}
        started.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True, process_group=0))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def until(condition, pause=0.05):
    end = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(pause)
    return found


def hanging_worker():
    until(Path("hanging").is_symlink)
    return psutil.Process(int(Path("hanging").readlink().name))


def job_runs(store, status="FINISHED"):
    return store.search(tag_filter(kind="extraction"), status=status)


def acts(store, status="FINISHED"):
    return sorted(run.data.params["extractor.act"] for run in job_runs(store, status))


def test_bad_jobs_do_not_stop_the_rest_and_a_repeat_does_only_what_is_missing(start, store, home, capsys):
    assert main(["run", *QUICK, *IN_PROCESS, *PROBE, "extractor.act=crash,refuse,work", "--out", "out"]) == 1
    printed = capsys.readouterr().out
    assert "3 jobs: 1 failed, 1 inapplicable, 1 finished" in printed
    assert "#0 iris 8 cart: ZeroDivisionError" in printed
    assert "not for me" in printed
    (log,) = home.glob("sweeps/*/errors.log")
    assert "Traceback" in log.read_text()
    assert f"The tracebacks are in {log}" in printed
    assert "hunter2" not in printed + log.read_text()
    assert rulelens.load("out/2_iris_8_cart/rules.json").size.rule_count == 1
    assert main(["run", *QUICK, *IN_PROCESS, *PROBE, "extractor.act=refuse,work,more"]) == 0
    assert "1 inapplicable, 1 reused, 1 finished" in capsys.readouterr().out
    assert acts(store) == ["more", "work"]


def test_a_mistake_in_any_job_stops_the_sweep_before_it_starts(store, capsys):
    assert main(["run", "-m", *QUICK, "extractor=ann_dt,cart", "architecture.activation=relu,step"]) == 2
    assert "'step'" in capsys.readouterr().err
    assert store.search(status="") == []


def test_killed_workers_lose_nothing_and_share_the_cores(start, store):
    process = start("-m", "-j", "2", "extractor.act=work,hang,die,more")
    worker = hanging_worker()
    until(lambda: "work" in acts(store))
    with suppress(psutil.NoSuchProcess):  # joblib ends all workers when one dies.
        worker.kill()
    printed = process.communicate()[0]
    assert (process.returncode, acts(store), acts(store, "RUNNING")) == (1, ["hang", "more", "work"], [])
    assert "#2 iris 8 cart: its worker died twice" in printed
    assert {run.data.metrics["details/threads"] for run in job_runs(store)} == {2}
    (parent,) = store.search(tag_filter(kind="sweep"))
    assert {run.data.tags["mlflow.parentRunId"] for run in job_runs(store, "")} == {parent.info.run_id}


def test_a_killed_parent_takes_its_workers_along_and_the_sweep_resumes(start, store, capsys):
    process = start("-m", "-j", "2", "extractor.act=work,hang")
    worker = hanging_worker()
    (finished,) = until(store.search)
    process.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert acts(store, "RUNNING") == ["hang"]
    assert main(["run", *QUICK, *PROBE, *IN_PROCESS, "extractor.act=work,hang"]) == 0
    assert "1 reused, 1 finished" in capsys.readouterr().out
    assert (acts(store), acts(store, "KILLED"), acts(store, "RUNNING")) == (["hang", "work"], ["hang"], [])
    assert finished.info.run_id in [record.run_id for record in Record.load(store)]
    assert len(store.search(tag_filter(kind="sweep"), status="")) == 1


def test_four_processes_share_an_empty_store_after_a_kill_during_its_creation(start, home):
    (home / "mlflow.db").unlink()
    process = start()
    until(lambda: any(draft.stat().st_size for draft in home.glob(".draft-*-mlflow.db")), pause=0.001)
    process.kill()
    process.wait()
    assert not (home / "mlflow.db").exists()

    # Each process notes the networks that it saves.
    with (home.parent / "probe.py").open("a") as probe:
        probe.write(
            "from rulelens.experiment.jobs import context\n"
            "save = context.save_network\n"
            "def save_and_note(network, path):\n"
            "    save(network, path)\n"
            "    Path(f'saved-{os.getpid()}{path.name}').touch()\n"
            "context.save_network = save_and_note\n"
        )
    processes = [start(f"extractor.act={act}") for act in ("one", "one", "two", "three")]
    assert [process.wait() for process in processes] == [0] * 4
    store = Store.open(Tracking())
    assert acts(store, "") == acts(store) == ["one", "three", "two"]
    assert len(list(home.parent.glob("saved-*"))) == 2


def test_jobs_of_one_extractor_start_together(home, store):
    assert main(["run", "-m", *QUICK, "seed=0,1", "extractor=c45,cart", "-j", "1"]) == 0
    started = [(run.data.params["extractor"], run.data.params["seed"]) for run in reversed(job_runs(store))]
    assert started == [("c45", "0"), ("c45", "1"), ("cart", "0"), ("cart", "1")]


class Climber(Sweeper):
    """A sweeper that allows one more rule for as long as the objective rises."""

    # Hydra takes plugins only from this package.
    __module__ = "hydra_plugins.climber"

    def __init__(self, shows_launcher, **basic_settings):
        self.shows_launcher = shows_launcher

    def setup(self, *, hydra_context, task_function, config):
        self.hidden_launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)
        self.launcher = self.hidden_launcher

    def sweep(self, arguments):
        launcher = self.launcher if self.shows_launcher else self.hidden_launcher
        best = 0
        for budget in range(1, 10):
            (job,) = launcher.launch([[*arguments, f"extractor.max_rules={budget}"]], initial_job_idx=budget)
            if job.return_value <= best:
                return
            best = job.return_value


@pytest.mark.parametrize("shows_launcher", [True, False])
def test_the_configured_sweeper_chooses_the_jobs(store, home, capsys, monkeypatch, shows_launcher):
    plugin = ModuleType(Climber.__module__)
    plugin.Climber = Climber
    monkeypatch.setitem(sys.modules, Climber.__module__, plugin)
    Plugins.instance().register(Climber)
    sweeper = [
        "hydra.sweeper._target_=hydra_plugins.climber.Climber",
        f"+hydra.sweeper.shows_launcher={shows_launcher}",
    ]
    assert main(["run", "-m", *QUICK, "extractor=cart", *sweeper]) == 0
    runs = job_runs(store)[::-1]
    assert [run.data.params["extractor.max_rules"] for run in runs] == [str(n + 1) for n in range(len(runs))]
    *rising, last = [run.data.metrics["val_fidelity"] for run in runs]
    assert len(rising) >= 3
    assert rising == sorted(set(rising))
    assert last <= rising[-1]
    assert f"{len(runs)} jobs: {len(runs)} finished" in capsys.readouterr().out
    assert not list(home.glob("sweeps/*"))


def test_the_basic_sweepers_batch_size_is_kept(store):
    sweep = ["seed=0,1", "extractor=c45,cart", "hydra.sweeper.max_batch_size=2"]
    assert main(["run", "-m", "-j", "1", *QUICK, *sweep]) == 0
    assert [run.data.params["seed"] for run in reversed(job_runs(store))] == ["0", "0", "1", "1"]


def test_a_sweeper_that_is_not_installed_is_named(home, capsys):
    assert main(["run", "-m", *QUICK, "hydra.sweeper._target_=hydra_plugins.absent.Sweeper"]) == 2
    assert "cannot use the configured sweeper" in capsys.readouterr().err


def test_hydras_callbacks_hear_of_each_job(store, monkeypatch):
    events = []
    monkeypatch.setattr(Callback, "on_job_start", lambda *_, **__: events.append("start"))
    monkeypatch.setattr(Callback, "on_job_end", lambda *_, **__: events.append("end"))
    callback = "+hydra.callbacks.mine._target_=hydra.experimental.callback.Callback"
    assert main(["run", "-m", "-j", "1", *QUICK, "extractor=c45,cart", callback]) == 0
    assert events == ["start", "end"] * 2


def test_out_gets_the_files_of_jobs_in_several_stores(home):
    shutil.copytree(home, "other")
    assert main(["run", "-m", "-j", "1", *QUICK, "extractor=cart", "tracking.home=mlruns,other", "--out", "out"]) == 0
    assert len(list(Path("out").glob("*/rules.json"))) == 2
