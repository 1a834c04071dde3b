"""Many jobs through Hydra's launcher, so that neither an error nor a killed worker stops the rest."""

import glob
import json
import os
import re
import traceback
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import chdir, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from rulelens._core.atomic_files import create_once, digest
from rulelens._core.progress import watching
from rulelens._core.threads import thread_count
from rulelens.data.dataset import Dataset
from rulelens.data.load import load
from rulelens.errors import InputError, NotApplicableError, counted
from rulelens.experiment.config.composition import Composer, compose
from rulelens.experiment.config.credentials import describe, redact
from rulelens.experiment.config.job_settings import Job, Tuning, TuningJob
from rulelens.experiment.config.tuned_names import plain_name
from rulelens.experiment.config.type_checking import typed
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.extraction import run_job
from rulelens.experiment.jobs.workers import start_worker, threads_each
from rulelens.experiment.tracking.records import spread
from rulelens.experiment.tracking.store import Store
from rulelens.networks.training.training_settings import Architecture

_SHOWN = {"val_fidelity": "{:.3f}", "val_accuracy": "{:.3f}", "rule_count": "{:.4g}", "term_count": "{:.4g}"}
_SUBMITTED = "_submitted.pkl"
_last_dataset: dict[tuple[Path, str], Dataset] = {}


@dataclass
class Result:
    """How a job ended: ``finished``, ``reused``, ``inapplicable`` or ``failed``."""

    status: str
    reason: str = ""
    key: str = ""
    run_id: str = ""
    means: dict[str, float] = field(default_factory=dict)


@dataclass
class _Task:
    """What a worker does. It leaves marks in ``folder``, since a launcher returns nothing once a worker dies."""

    jobs: list[Job]
    folder: Path
    parent: int = field(default_factory=os.getpid)
    directory: Path = field(default_factory=Path.cwd)

    def __call__(self, config: DictConfig) -> None:
        start_worker(self.parent)
        (mark := self.folder / f"{config.job}.started").touch()
        with chdir(self.directory):
            self.end(config.job, self._attempt(self.jobs[config.job], mark))

    def _attempt(self, job: Job, mark: Path) -> Result:
        try:
            if (key := (self.folder, repr(job.dataset))) not in _last_dataset:
                _last_dataset.clear()
                _last_dataset[key] = load(job.dataset)
            mark.write_text(JobContext(job, _last_dataset[key]).identity.job)
            outcome = run_job(job, _last_dataset[key])
        except Exception as error:
            if not isinstance(error, InputError | OSError | MemoryError):
                with (self.folder.parent / "errors.log").open("a", encoding="utf-8") as log:
                    log.write(redact(f"{job.title}\n{traceback.format_exc()}\n"))
            return Result("inapplicable" if isinstance(error, NotApplicableError) else "failed", describe(error))
        means = {name: spread(values)[0] for name, values in outcome.folds.items()}
        return Result(outcome.status, "", outcome.key, outcome.run_id, means)

    def end(self, number: int, result: Result) -> None:
        create_once(self.folder / f"{number}.json", lambda path: path.write_text(json.dumps(asdict(result))))

    def give_up(self, number: int, error: Exception) -> None:
        key = (self.folder / f"{number}.started").read_text()
        Store.open(self.jobs[number].tracking).bury(f"tags.`rulelens.job` = '{key}'")
        reason = f"its worker died twice, perhaps for lack of memory or time ({type(error).__name__})"
        self.end(number, Result("failed", reason))

    def marked(self, suffix: str) -> set[int]:
        return {int(path.stem) for path in self.folder.glob(f"[0-9]*.{suffix}")}


def _turns(jobs: Sequence[Job]) -> list[tuple[int, int, int]]:
    """Return keys that order the jobs by data set and then by extractor, each as first met.

    Jobs that run side by side then take about as long, and seldom wait for the same network.
    """
    met: dict[str, int] = {}
    return [
        (met.setdefault(repr(job.dataset), len(met)), met.setdefault(repr(job.extractor), len(met)), number)
        for number, job in enumerate(jobs)
    ]


class Sweep:
    """The jobs that a command line asks for, all composed and checked before any starts."""

    def __init__(self, composer: Composer) -> None:
        self.composer, self.master = composer, composer.master()
        self.overrides = composer.expand(self.master)
        self.jobs = [composer.settings(Job, overrides) for overrides in self.overrides]

    def run(self, workers: int | None = None) -> list[Result]:
        """Do the jobs that the store lacks, and return how each ended."""
        for tracking in {repr(job.tracking): job.tracking for job in self.jobs}.values():
            Store.open(tracking).experiment_id  # noqa: B018  (An unreachable store fails here, and not in each job.)
        settings = self.master.hydra.launcher
        if "n_jobs" in settings:
            wanted = workers or settings.n_jobs
            settings.n_jobs = max(min(wanted if wanted > 0 else thread_count() + 1 + wanted, len(self.jobs)), 1)
            settings.batch_size = "1"
        threads = thread_count() // settings.n_jobs if "n_jobs" in settings else settings.get("cpus_per_task") or 1
        (directory := Path(self.master.hydra.sweep.dir).resolve()).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=directory) as folder, threads_each(threads):
            task, count = _Task(self.jobs, Path(folder)), len(self.jobs)
            self._tune(task)
            with watching("sweep", count, "job", lambda: len(task.marked("json"))):
                self._launch(task)
            results = [Result(**json.loads(Path(folder, f"{number}.json").read_text())) for number in range(count)]
        _last_dataset.clear()
        with suppress(OSError):  # It stays if it holds logs.
            directory.rmdir()
        return results

    def _tune(self, task: _Task) -> None:
        """Give each job that asks for it the winner of a search on its own data and features."""
        found: dict[str, Architecture | Result] = {}
        for number, job in enumerate(self.jobs):
            if job.tune is None or job.model:
                continue
            from rulelens.experiment.tuning.tuner import Tuner

            key = digest(repr((job.dataset, job.feature_selection, job.training, job.seed, job.tune)))
            if key not in found:
                tuning = typed(Tuning, {"name": f"{plain_name(job.names)}_{key[:6]}", **job.tune}, "tune.")
                usual = compose("tune", [], TuningJob, config_dir=self.composer.config_dir)
                try:
                    search = TuningJob(**vars(job), search_space=usual.search_space, tuning=tuning)
                    found[key], _ = Tuner(search, load(job.dataset)).run()
                except InputError as error:
                    found[key] = Result("failed", describe(error))
            if isinstance(winner := found[key], Result):
                task.end(number, winner)
            else:
                job.architecture, job.names["architecture"] = winner, "tuned"

    def _launch(self, task: _Task) -> None:
        context = HydraContext(self.composer.loader, Callbacks(self.master))
        launcher = Plugins.instance().instantiate_launcher(context, task, self.master)
        # joblib replaces a worker whose memory has grown, which loses nothing.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        false_starts, turns = 0, _turns(self.jobs)
        while pending := sorted(set(range(len(self.jobs))) - task.marked("json"), key=turns.__getitem__):
            # A job that was cut short goes again by itself; if that kills the worker too, the job is to blame.
            started = task.marked("started")
            suspect = [number for number in pending if number in started][:1]
            batch = suspect or pending
            earlier_tasks = self._slurm_tasks()
            try:
                lines = [[*self.composer.prepared(self.overrides[number]), f"++job={number}"] for number in batch]
                for returned in launcher.launch(lines, initial_job_idx=0):
                    returned.return_value  # noqa: B018  (Raises if a worker could not leave its mark.)
            except Exception as error:
                self._wait_for(self._slurm_tasks() - earlier_tasks)
                if suspect:
                    task.give_up(suspect[0], error)
                elif task.marked("started") == started and (false_starts := false_starts + 1) > 2:
                    raise InputError(f"the launcher cannot start the jobs: {describe(error)}") from None

    def _slurm_tasks(self) -> set[str]:
        """Return the ids of the Slurm tasks that have been submitted from the launcher's folder."""
        settings = self.master.hydra.launcher
        if not settings._target_.endswith("SlurmLauncher"):
            return set()
        # submitit names a file after each task, in a folder whose own name may hold the task's id as %j.
        folders = Path(re.sub(r"%[a-zA-Z]", "*", glob.escape(str(Path(settings.submitit_folder).absolute()))))
        files = Path(folders.anchor).glob(str(folders.relative_to(folders.anchor) / f"*{_SUBMITTED}"))
        return {file.name.removesuffix(_SUBMITTED) for file in files}

    def _wait_for(self, slurm_tasks: set[str]) -> None:
        """Wait for the rest of an array. Its launcher returns at the first dead task, while the others go on."""
        for task_id in slurm_tasks:
            from submitit import SlurmJob

            SlurmJob(self.master.hydra.launcher.submitit_folder, task_id).wait()

    def summary(self, results: Sequence[Result]) -> str:
        """Return a table of the jobs, the reasons for those without rules, and the totals."""
        settings = pd.DataFrame([dict(line.split("=", 1) for line in lines if "=" in line) for lines in self.overrides])
        table = settings.loc[:, settings.nunique() > 1].assign(status=[result.status for result in results])
        for name, form in _SHOWN.items():
            table[name] = [form.format(result.means[name]) if name in result.means else "-" for result in results]
        reasons = [
            f"#{number} {job.title}: {result.reason}"
            for number, (job, result) in enumerate(zip(self.jobs, results, strict=True))
            if result.reason
        ]
        totals = ", ".join(f"{count} {status}" for status, count in Counter(r.status for r in results).items())
        ending = f"{counted(len(results), 'job')}: {totals}. Figures are means over the folds."
        return redact("\n\n".join(filter(None, [table.to_string(), "\n".join(reasons), ending])))
