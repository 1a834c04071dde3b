"""A sweep: Hydra's sweeper chooses the jobs, its launcher runs them, and no failure of one stops the rest."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from rulelens._core.atomic_files import digest
from rulelens._core.progress import watching
from rulelens.data.load import load
from rulelens.errors import InputError
from rulelens.experiment.config.composition import Composer, compose
from rulelens.experiment.config.credentials import describe
from rulelens.experiment.config.job_settings import Job, Tuning, TuningJob
from rulelens.experiment.config.tuned_names import HASH_SUFFIX_LENGTH, plain_name
from rulelens.experiment.config.type_checking import typed
from rulelens.experiment.jobs.workers import threads_each
from rulelens.experiment.sweeps.launching import launch_until_done, share_cores
from rulelens.experiment.sweeps.parent_runs import ParentRuns
from rulelens.experiment.sweeps.summary import SweepSummary
from rulelens.experiment.sweeps.task import ERROR_LOG, JobResult, SweepTask
from rulelens.networks.training.training_settings import Architecture

# The measure whose mean goes back to the sweeper, for those that optimise.
_OBJECTIVE = "val_fidelity"


class Sweep:
    """The jobs that one command line asks for.

    Parameters
    ----------
    composer : Composer
        The config and the overrides.
    workers : int, optional
        The number of local worker processes. By default, the launcher's own setting.
    before_start : callable, optional
        Is called once with the first job, before any work begins.

    Attributes
    ----------
    overrides, jobs, results : list
        After `run`, each job's overrides, its settings and how it ended.
    parents : ParentRuns
        The sweep's own run in MLflow, under which those of its jobs are grouped.
    """

    def __init__(
        self, composer: Composer, workers: int | None = None, before_start: Callable[[Job], None] | None = None
    ) -> None:
        self._composer = composer
        self._workers = workers
        self._before_start = before_start
        self._master = composer.master()
        self._folder = Path(self._master.hydra.sweep.dir).resolve()
        self._searches: dict[str, Architecture | InputError] = {}
        self.overrides: list[list[str]] = []
        self.jobs: list[Job] = []
        self.results: list[JobResult] = []
        self.parents = ParentRuns()

    def run(self) -> None:
        """Do the jobs that the sweeper chooses and the store lacks."""
        with self.parents:
            try:
                self._composer.sweep(self._master, self._run_batch, self._folder)
            finally:
                with suppress(OSError):  # The folder stays if it holds logs.
                    self._folder.rmdir()
            if not self.jobs:
                raise InputError("the sweeper chose no jobs")
            self.parents.record(self.summary())

    def _run_batch(self, batch: list[list[str]]) -> list[float]:
        """Check all jobs of a batch, then run them, and return the objective for each list of overrides."""
        composed = self._composer.jobs(batch)
        overrides_of_jobs = [overrides for overrides, _ in composed]
        jobs = [job for _, job in composed]
        if jobs and not self.jobs and self._before_start:
            self._before_start(jobs[0])
        self.parents.adopt(jobs)

        config = copy.deepcopy(self._master)
        threads = share_cores(config.hydra.launcher, self._workers, len(jobs))
        hydra_overrides = [self._composer.hydra_overrides(overrides) for overrides in overrides_of_jobs]
        self._folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._folder) as task_folder, threads_each(threads):
            task = SweepTask(jobs, Path(task_folder))
            self._tune_architectures(task)
            with watching("sweep", len(jobs), "job", lambda: len(task.ended())):
                launch_until_done(task, hydra_overrides, config, self._composer.loader)
            results = task.finish()

        self.overrides += overrides_of_jobs
        self.jobs += jobs
        self.results += results
        # The same overrides come again with each data set of --data.
        objectives = [result.means.get(_OBJECTIVE, math.nan) for result in results]
        return [fmean(objectives[first :: len(batch)]) for first in range(len(batch))]

    def _tune_architectures(self, task: SweepTask) -> None:
        """Give each job with ``tune`` settings the best architecture of a search on its own data and features."""
        for number, job in enumerate(task.jobs):
            if job.tune is None or not job.trains_network:
                continue
            key = digest(repr((job.dataset, job.feature_selection, job.training, job.seed, job.tune)))
            if key not in self._searches:
                self._searches[key] = self._search(job, key)
            found = self._searches[key]
            if isinstance(found, InputError):
                task.save_result(number, JobResult("failed", describe(found)))
            else:
                job.architecture = found
                job.names["architecture"] = "tuned"

    def _search(self, job: Job, key: str) -> Architecture | InputError:
        """Return the best architecture for a job, or the error that ended the search."""
        from rulelens.experiment.tuning.tuner import Tuner  # It imports Optuna and torch, which is slow.

        name = f"{plain_name(job.names)}_{key[:HASH_SUFFIX_LENGTH]}"
        tuning = typed(Tuning, {"name": name, **(job.tune or {})}, "tune.")
        search_space = compose("tune", [], TuningJob, config_dir=self._composer.config_dir).search_space
        job_settings = {field.name: getattr(job, field.name) for field in fields(job)}
        try:
            search = TuningJob(**job_settings, search_space=search_space, tuning=tuning)
            architecture, _ = Tuner(search, load(job.dataset)).run()
        except InputError as error:
            return error
        return architecture

    def summary(self) -> SweepSummary:
        """Return how the jobs ended."""
        choices = []
        for overrides, job in zip(self.overrides, self.jobs, strict=True):
            data = {"data": job.names["dataset"], "target": job.dataset.target} if self._composer.sweeps_data else {}
            assignments = [line.split("=", 1) for line in overrides if "=" in line]
            choices.append(data | dict(assignments))
        error_log = self._folder / ERROR_LOG
        return SweepSummary(self.jobs, self.results, choices, error_log if error_log.exists() else None)
