"""Running jobs through Hydra's launcher, and launching them again when a worker dies."""

import glob
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.experimental.callback import Callback
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from hydra.utils import instantiate
from joblib.externals.loky import ProcessPoolExecutor
from omegaconf import DictConfig

from rulelens._core.threads import thread_count
from rulelens.errors import InputError
from rulelens.experiment.config.credentials import describe
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.sweeps.task import SweepTask

# The sweep is given up when this many launches have failed without starting any job.
_MOST_FAILED_STARTS = 3
# submitit writes a file for each Slurm task, named by the task's id and this ending.
_SUBMITTED_ENDING = "_submitted.pkl"


def share_cores(launcher_settings: DictConfig, workers: int | None, job_count: int) -> int:
    """Set a local launcher's number of workers, and return how many threads each job may use.

    Parameters
    ----------
    launcher_settings : DictConfig
        The node ``hydra.launcher``, which this changes.
    workers : int or None
        The number of workers that the user asked for, if any. As in joblib, -1 means one for each core, -2 one fewer.
    job_count : int
        The number of jobs to run.
    """
    is_local_pool = "n_jobs" in launcher_settings
    if not is_local_pool:
        return launcher_settings.get("cpus_per_task") or 1
    wanted = workers or launcher_settings.n_jobs
    if wanted <= 0:
        wanted = thread_count() + 1 + wanted
    launcher_settings.n_jobs = max(min(wanted, job_count), 1)
    launcher_settings.batch_size = "1"  # Otherwise joblib may hand one worker many jobs at once.
    return thread_count() // launcher_settings.n_jobs


def launch_until_done(task: SweepTask, overrides: list[list[str]], config: DictConfig, loader: ConfigLoader) -> None:
    """Launch a task's jobs until each has a result.

    Parameters
    ----------
    task : SweepTask
        The jobs.
    overrides : list of list of str
        The overrides of each job, in Hydra's form.
    config : DictConfig
        The sweep's config, which names the launcher.
    loader : ConfigLoader
        The loader that composed it.
    """
    callbacks: Any = _JobCallbacks(config)
    context = HydraContext(loader, callbacks)
    # joblib replaces a worker whose memory has grown, which loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    order = _starting_order(task.jobs)
    failed_starts = 0
    while True:
        ended = task.ended()
        pending = [number for number in order if number not in ended]
        if not pending:
            return
        # A job that was cut short runs again by itself. If its worker dies then too, the job is the cause.
        started = task.started()
        interrupted = [number for number in pending if number in started]
        batch = interrupted[:1] or pending
        earlier_slurm_tasks = _slurm_tasks(config.hydra.launcher)
        with _in_a_worker_if_needed(task, config.hydra.launcher) as task_function:
            launcher = Plugins.instance().instantiate_launcher(context, task_function, config)
            try:
                _launch(launcher, batch, overrides)
            except Exception as error:
                _wait_for_slurm(config.hydra.launcher, earlier_slurm_tasks)
                if interrupted:
                    task.give_up(interrupted[0], error)
                elif task.started() == started:
                    failed_starts += 1
                    if failed_starts == _MOST_FAILED_STARTS:
                        raise InputError(f"the launcher cannot start the jobs: {describe(error)}") from None


@contextmanager
def _in_a_worker_if_needed(task: SweepTask, launcher_settings: DictConfig) -> Iterator[Callable[[DictConfig], None]]:
    """Yield the function for the launcher to call with each job.

    Given one worker, joblib would do the jobs in this process, which other people's code could then end or block.
    """
    has_outside_code = any(not job.extractor["_target_"].startswith("rulelens.") for job in task.jobs)
    if launcher_settings.get("n_jobs") != 1 or not has_outside_code:
        yield task
        return
    worker = ProcessPoolExecutor(max_workers=1)
    try:
        yield lambda config: worker.submit(task.do_job, config.job).result()
    finally:
        worker.shutdown(kill_workers=True)


def _launch(launcher: Launcher, numbers: list[int], overrides: list[list[str]]) -> None:
    job_overrides = [[*overrides[number], f"++job={number}"] for number in numbers]
    for job_return in launcher.launch(job_overrides, initial_job_idx=0):
        _ = job_return.return_value  # Reading it raises the error of a worker that could not save its result.


def _starting_order(jobs: Sequence[Job]) -> list[int]:
    """Return the jobs' numbers, grouped by data set and then by extractor, each in the order of first appearance.

    Jobs that run side by side then take about as long, and seldom wait for the same network.
    """
    dataset_ranks: dict[str, int] = {}
    extractor_ranks: dict[str, int] = {}
    sort_keys = []
    for job in jobs:
        dataset_rank = dataset_ranks.setdefault(repr(job.dataset), len(dataset_ranks))
        extractor_rank = extractor_ranks.setdefault(repr(job.extractor), len(extractor_ranks))
        sort_keys.append((dataset_rank, extractor_rank))
    return sorted(range(len(jobs)), key=lambda number: sort_keys[number])


def _slurm_tasks(launcher_settings: DictConfig) -> set[str]:
    """Return the ids of the Slurm tasks that have been submitted from the launcher's folder."""
    if not launcher_settings._target_.endswith("SlurmLauncher"):
        return set()
    folder = Path(launcher_settings.submitit_folder).absolute()
    # The folder's name may hold placeholders such as %j, which submitit fills in for each task.
    pattern = Path(re.sub(r"%[a-zA-Z]", "*", glob.escape(str(folder))), f"*{_SUBMITTED_ENDING}")
    root = Path(pattern.anchor)
    files = root.glob(str(pattern.relative_to(root)))
    return {file.name.removesuffix(_SUBMITTED_ENDING) for file in files}


def _wait_for_slurm(launcher_settings: DictConfig, earlier_tasks: set[str]) -> None:
    """Wait for the rest of a job array. The launcher returns at the first dead task, while the others go on."""
    for task_id in _slurm_tasks(launcher_settings) - earlier_tasks:
        from submitit import SlurmJob  # Only the extra "cluster" installs it.

        SlurmJob(launcher_settings.submitit_folder, task_id).wait()


class _JobCallbacks(Callback):
    """Tell the callbacks in ``hydra.callbacks`` of each job. As in Hydra, an error in one is only a warning."""

    def __init__(self, config: DictConfig) -> None:
        self._callbacks = [instantiate(settings) for settings in config.hydra.callbacks.values()]

    def on_job_start(self, config: DictConfig, **arguments: Any) -> None:
        for callback in self._callbacks:
            _notify(callback, "on_job_start", config=config, **arguments)

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **arguments: Any) -> None:
        for callback in reversed(self._callbacks):
            _notify(callback, "on_job_end", config=config, job_return=job_return, **arguments)


def _notify(callback: Callback, event: str, **arguments: Any) -> None:
    try:
        getattr(callback, event)(**arguments)
    except Exception as error:
        warnings.warn(f"the callback {type(callback).__name__}.{event} raised {describe(error)}", stacklevel=1)
