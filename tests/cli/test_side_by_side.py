"""A run whose fits are done in forks. Only the installed command forks, so these tests start it as a process."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not fork")

# No rules reach this target, which is worth one warning.
QUICK_JOB = ("dataset=wine", "folds=3", "extractor.effort=0.1", "extractor.target_fidelity=1", "extractor.max_length=1")
# Its networks take minutes to train.
SLOW_JOB = ("dataset=digits", "architecture=2000-2000", "training.patience=500")


@pytest.fixture
def start(tmp_path):
    """Start ``rulelens run`` in a folder and a process group of its own."""
    started = []

    def run(*arguments, threads=2):
        folder = tmp_path / f"{threads} threads"
        folder.mkdir(exist_ok=True)
        process = subprocess.Popen(
            [sys.executable, "-m", "rulelens", "run", *arguments],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": str(threads)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield run
    for process in started:
        with process:
            process.kill()


def forks_of(process):
    parent = psutil.Process(process.pid)
    while len(forks := [child for child in parent.children() if is_fork(child, parent)]) < 2:
        assert process.poll() is None
        time.sleep(0.05)
    return forks


def is_fork(child, parent):
    try:
        return child.cmdline() == parent.cmdline() and child.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def test_forks_give_what_one_process_gives(start, tmp_path):
    processes = [start(*QUICK_JOB, "--out", "out", threads=threads) for threads in (1, 2)]
    (alone, alone_warnings), (forked, forked_warnings) = (process.communicate() for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    # The last two lines name the run and its store.
    assert forked.splitlines()[:-2] == alone.splitlines()[:-2]
    assert forked_warnings == alone_warnings and forked_warnings.count("\n") == 1

    one, two = tmp_path / "1 threads" / "out", tmp_path / "2 threads" / "out"
    for name in ("rules.json", "report.txt"):
        assert (one / name).read_bytes() == (two / name).read_bytes()
    folds = [pd.read_csv(folder / "folds.csv").drop(columns="extract_seconds") for folder in (one, two)]
    pd.testing.assert_frame_equal(*folds)


def test_bad_input_that_only_a_fork_notices_is_one_line(start):
    process = start("dataset=iris", "architecture=1000000-1000000")
    _, errors = process.communicate()
    assert process.returncode == 2
    assert errors.count("\n") == 1 and "GB of memory" in errors


def test_a_killed_fork_ends_the_run_with_a_way_out(start):
    process = start(*SLOW_JOB)
    forks = forks_of(process)
    forks[0].kill()
    _, errors = process.communicate()
    assert process.returncode == 2 and "OMP_NUM_THREADS=1" in errors
    assert not forks[1].is_running()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_fork_outlives_the_command(start, ending):
    process = start(*SLOW_JOB)
    forks_of(process)
    if ending == signal.SIGINT:
        os.killpg(process.pid, ending)
    else:
        process.kill()
    # The pipes close only once every fork has ended.
    _, errors = process.communicate(timeout=60)
    assert errors == ""
    assert process.returncode == (130 if ending == signal.SIGINT else -signal.SIGKILL)
