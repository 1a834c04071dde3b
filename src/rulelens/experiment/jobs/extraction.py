"""One job, from the data to a tracked run."""

import platform
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import pandas as pd

from rulelens._core.atomic_files import lock
from rulelens._core.progress import progress
from rulelens.data.dataset import Dataset
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.config.tuned_names import data_source
from rulelens.experiment.jobs.artifacts import log_files
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.cross_validation import SIZES, Score, by_class, score
from rulelens.experiment.tracking.records import Folds, Record, log_folds
from rulelens.experiment.tracking.store import Store

_LIBRARIES = ("rulelens", "numpy", "scipy", "pandas", "scikit-learn", "numba", "torch", "mlflow", "hydra-core")
_JOB_PARAMS = ("seed", "folds", "consistency_seeds", "output", "threshold", "classes")


@dataclass(frozen=True)
class Outcome:
    """A job that is now ``finished``, or was ``reused`` from the store. ``key`` is its hash."""

    status: str
    key: str
    run_id: str
    folds: Folds


def run_job(job: Job, dataset: Dataset | None = None) -> Outcome:
    """Cross-validate a job and track it, unless the store already holds it."""
    bench = JobContext(job, dataset)
    store, key = Store.open(job.tracking), bench.identity.job
    with lock(store.home / "cache" / key):
        if not job.force and (done := Record.load(store, job=key)):
            return Outcome("reused", key, done[0].run_id, done[0].folds)
        store.bury(f"tags.`rulelens.job` = '{key}'")
        with store.run(job.title, "extraction", bench.identity.tags() | {"rulelens.versions": _versions()}) as run_id:
            store.log(run_id, params=_params(job))
            return Outcome("finished", key, run_id, _work(bench, store, run_id))


def _work(bench: JobContext, store: Store, run_id: str) -> Folds:
    job, found = bench.job, dict[int, Score]()
    with progress(job.title, job.folds + job.final_fit, "fit") as bar:
        for index, fold in bench.each_fold():
            found[index] = score(job, fold)
            bar.update()
        scores = [found[index] for index in range(job.folds)]
        rules, network = scores[0].rules, None
        if job.final_fit:
            whole = bench.fold(None)
            rules, network = job.make_extractor().fit_problem(whole.train).rules_, whole.file
    folds = {name: [each.measures[name] for each in scores] for name in scores[0].measures}
    log_folds(store, run_id, folds)
    details = pd.DataFrame([each.details for each in scores]).astype(float).mean().add_prefix("details/")
    final = {f"final/{name}": getattr(rules.size, name) for name in SIZES if job.final_fit and name.endswith("count")}
    store.log(run_id, metrics={**details, **final})
    log_files(store, run_id, bench, rules, folds, by_class(scores), network)
    return folds


def _params(job: Job) -> dict[str, Any]:
    """Return the job's labels and the settings that decide its result; config.yaml holds the rest."""
    dataset = asdict(job.dataset)
    task = {name: dataset[name] for name in ("target", "group", "columns", "drop", "types", "binary", "merge_below")}
    for part in ("text", "file"):
        usual = asdict(type(getattr(job.dataset, part))())
        task[part] = {name: value for name, value in dataset[part].items() if value != usual[name]}
    groups = {"dataset": {name: value for name, value in task.items() if value}, "extractor": job.extractor}
    if not job.model:
        groups |= {"architecture": asdict(job.architecture), "training": job.training.results}
    settings = {f"{group}.{name}": value for group, values in groups.items() for name, value in values.items()}
    own = {name: getattr(job, name) for name in _JOB_PARAMS}
    return {**job.names, **settings, **own, "data_source": data_source(job.dataset, job.tracking.folder)}


@cache
def _versions() -> str:
    return ", ".join([f"python {platform.python_version()}", *(f"{name} {version(name)}" for name in _LIBRARIES)])
