"""What a worker of a sweep does, and how it tells the parent process how each job ended."""

import json
import os
import traceback
from contextlib import chdir, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from omegaconf import DictConfig

from rulelens._core.atomic_files import create_once
from rulelens._core.process import in_worker
from rulelens.data.dataset import Dataset
from rulelens.data.load import load
from rulelens.errors import InputError, NotApplicableError
from rulelens.experiment.config.credentials import describe, redact
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.extraction import run_job
from rulelens.experiment.jobs.workers import start_worker
from rulelens.experiment.tracking.fold_results import mean_and_deviation
from rulelens.experiment.tracking.store import Store, tag_filter
from rulelens.extractors.outside.guard import fatal_error, logging_fatal_errors

# The file in a sweep's folder that gets the traceback of each unexpected error.
ERROR_LOG = "errors.log"

# The data set that this process loaded last, by the task's folder and the data's settings. The next job often needs it.
_last_dataset: dict[tuple[Path, str], Dataset] = {}


@dataclass
class JobResult:
    """How a job of a sweep ended.

    Attributes
    ----------
    status : str
        ``"finished"``, ``"reused"``, ``"inapplicable"`` or ``"failed"``.
    reason : str
        Why the job has no rules, if it has none.
    key : str
        The job's hash, if its data could be read.
    run_id : str
        Its MLflow run, if it has rules.
    means : dict
        Each measure's mean over the folds.
    """

    status: Literal["finished", "reused", "inapplicable", "failed"]
    reason: str = ""
    key: str = ""
    run_id: str = ""
    means: dict[str, float] = field(default_factory=dict)


@dataclass
class SweepTask:
    """The function that Hydra's launcher calls for each job, with the job's number in the config key ``job``.

    A launcher returns nothing at all once one worker has died, so the workers report through files in ``folder``.
    ``NUMBER.started`` holds the hash of a job that has begun, and ``NUMBER.json`` the result of one that has ended.
    ``NUMBER.fatal`` holds the last words of a worker that crashed.
    """

    jobs: list[Job]
    folder: Path
    parent_process: int = field(default_factory=os.getpid)
    working_directory: Path = field(default_factory=Path.cwd)

    def __call__(self, config: DictConfig) -> None:
        """Do the job that a config names."""
        self.do_job(config.job)

    def do_job(self, number: int) -> None:
        """Do one job, and record how it ended."""
        start_worker(self.parent_process)
        self._start_file(number).touch()
        is_worker = in_worker() and os.getpid() != self.parent_process
        fatal_errors = logging_fatal_errors(self._fatal_file(number)) if is_worker else nullcontext()
        with fatal_errors, chdir(self.working_directory):
            self.save_result(number, self._attempt(number))

    def started(self) -> set[int]:
        """Return the numbers of the jobs that have begun, those that have ended included."""
        return {int(path.stem) for path in self.folder.glob("[0-9]*.started")}

    def ended(self) -> set[int]:
        """Return the numbers of the jobs that have a result."""
        return {int(path.stem) for path in self.folder.glob("[0-9]*.json")}

    def save_result(self, number: int, result: JobResult) -> None:
        """Record how a job ended, unless that is already recorded."""
        text = json.dumps(asdict(result))
        create_once(self._result_file(number), lambda draft: draft.write_text(text))

    def give_up(self, number: int, error: Exception) -> None:
        """Record as failed a job whose worker has died for the second time."""
        key = self._start_file(number).read_text()
        Store.open(self.jobs[number].tracking).mark_killed(tag_filter(job=key))
        cause = fatal_error(self._fatal_file(number))
        guess = f", perhaps for lack of memory or time ({type(error).__name__})"
        reason = "its worker died twice" + (f": {cause}" if cause else guess)
        self.save_result(number, JobResult("failed", reason))

    def finish(self) -> list[JobResult]:
        """Return the results of all jobs, and release the data of any that ran in this process."""
        _last_dataset.clear()
        results = []
        for number in range(len(self.jobs)):
            fields = json.loads(self._result_file(number).read_text())
            results.append(JobResult(**fields))
        return results

    def _attempt(self, number: int) -> JobResult:
        job = self.jobs[number]
        key = ""
        try:
            dataset = self._dataset(job)
            key = JobContext(job, dataset).identity.job
            self._start_file(number).write_text(key)
            tracked = run_job(job, dataset)
        except NotApplicableError as error:
            return JobResult("inapplicable", describe(error), key)
        except (InputError, OSError, MemoryError) as error:
            return JobResult("failed", describe(error), key)
        except Exception as error:
            self._log_traceback(job)
            return JobResult("failed", describe(error), key)
        means = {name: mean_and_deviation(values)[0] for name, values in tracked.folds.items()}
        return JobResult(tracked.status, key=tracked.key, run_id=tracked.run_id, means=means)

    def _dataset(self, job: Job) -> Dataset:
        key = (self.folder, repr(job.dataset))
        if key not in _last_dataset:
            _last_dataset.clear()
            _last_dataset[key] = load(job.dataset)
        return _last_dataset[key]

    def _log_traceback(self, job: Job) -> None:
        with (self.folder.parent / ERROR_LOG).open("a", encoding="utf-8") as log:
            log.write(redact(f"{job.title}\n{traceback.format_exc()}\n"))

    def _start_file(self, number: int) -> Path:
        return self.folder / f"{number}.started"

    def _fatal_file(self, number: int) -> Path:
        return self.folder / f"{number}.fatal"

    def _result_file(self, number: int) -> Path:
        return self.folder / f"{number}.json"
