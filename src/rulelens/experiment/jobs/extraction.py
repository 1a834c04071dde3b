"""One extraction job, from the data to a tracked run."""

import json
import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Literal

import pandas as pd

from rulelens import __version__
from rulelens._core.atomic_files import digest, lock
from rulelens.data.dataset import Dataset
from rulelens.evaluation.agreement import Agreement
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.artifacts import fetch_rules, fetch_text
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.cross_validation import FoldScore, pooled_agreement
from rulelens.experiment.jobs.fits import Fits
from rulelens.experiment.jobs.run_files import log_data_and_task, log_files, log_model_use
from rulelens.experiment.jobs.run_settings import run_name, run_params
from rulelens.experiment.jobs.source_hash import source_key
from rulelens.experiment.jobs.summary import RunNotes, run_notes, run_summary
from rulelens.experiment.printout import Printout
from rulelens.experiment.tracking import artifact_names
from rulelens.experiment.tracking.class_results import parse_classes
from rulelens.experiment.tracking.fold_results import Folds, log_folds
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store, tag_filter

# The libraries whose versions a run records.
_LIBRARIES = ("rulelens", "numpy", "scipy", "pandas", "scikit-learn", "numba", "torch", "mlflow", "hydra-core")
# The sizes of the saved rules that become the metrics ``final/NAME``.
_FINAL_SIZES = ("length", "rule_count", "index_count", "term_count")


@dataclass(frozen=True)
class TrackedJob:
    """A job whose finished run is in the store.

    Attributes
    ----------
    status : str
        ``"finished"`` if it was done now, or ``"reused"`` if the store already held it.
    key : str
        The job's hash.
    run_id : str
        Its MLflow run.
    folds : mapping
        Each measure's value in each fold.
    """

    status: Literal["finished", "reused"]
    key: str
    run_id: str
    folds: Folds


def run_job(job: Job, dataset: Dataset | None = None) -> TrackedJob:
    """Cross-validate a job and track it, unless the store already holds it. ``dataset`` saves loading its data."""
    with Fits(JobContext(job, dataset)) as fits:
        return track(fits)


def track(fits: Fits) -> TrackedJob:
    """Finish a job's fits and track them, unless the store already holds the job."""
    context = fits.context
    job = context.job
    store = Store.open(job.tracking)
    key = context.identity.job
    with lock(store.home / "cache" / key):
        earlier = [] if job.force else Record.load(store, job=key)
        if earlier:
            return TrackedJob("reused", key, earlier[0].run_id, earlier[0].folds)

        # This process holds the job's lock, so any that started a run of the job is dead.
        store.mark_killed(tag_filter(job=key))
        tags = {**context.identity.tags(), "rulelens.code": _code_hash(job), "rulelens.versions": _versions()}
        with store.run(run_name(job), "extraction", tags) as run_id:
            store.log(run_id, params=run_params(job))
            log_data_and_task(store, run_id, context)
            folds = _finish_and_log(fits, store, run_id)
        return TrackedJob("finished", key, run_id, folds)


def stored_summary(context: JobContext, store: Store, tracked: TrackedJob, with_rules: bool) -> Printout:
    """Return the headline figures of a finished job, and its rules if wanted. The model is not asked again."""
    rules = fetch_rules(store, tracked.run_id)
    agreement = None
    if not rules.gives_number:
        agreement = parse_classes(fetch_text(store, tracked.run_id, artifact_names.CLASSES), rules.classes_)
    if store.has_file(tracked.run_id, artifact_names.NOTES):
        notes = RunNotes(**json.loads(fetch_text(store, tracked.run_id, artifact_names.NOTES)))
    else:
        notes = run_notes(context, rules, reliance=None)
    return run_summary(rules, tracked.folds, agreement, notes, with_rules)


def _finish_and_log(fits: Fits, store: Store, run_id: str) -> Folds:
    context = fits.context
    scores, final_fit = fits.finish()
    rules = final_fit.rules if final_fit else scores[0].rules

    folds = {}
    for name in scores[0].measures:
        folds[name] = [fold_score.measures[name] for fold_score in scores]
    held_out = [fold_score.validation for fold_score in scores]
    # This comes first for its headline metrics: a run's page lists the metrics in the order in which they were logged.
    log_files(store, run_id, context, rules, folds, held_out, final_fit)
    log_folds(store, run_id, folds)
    metrics = _mean_details(scores) | _rare_class_metrics(pooled_agreement(held_out))
    if final_fit:
        metrics |= {f"final/{name}": getattr(rules.size, name) for name in _FINAL_SIZES}
    if rules.exclusion_cost is not None:
        metrics["exclusion_cost"] = rules.exclusion_cost.loss
    store.log(run_id, metrics=metrics)
    log_model_use(store, run_id, context)
    return folds


def _mean_details(scores: list[FoldScore]) -> dict[str, float]:
    """Return the mean over the folds of each figure that the method reports about its own work."""
    details = pd.DataFrame([fold_score.details for fold_score in scores]).astype(float)
    return {f"details/{name}": mean for name, mean in details.mean().items()}


def _rare_class_metrics(agreement: Agreement | None) -> dict[str, float]:
    rare = None if agreement is None else agreement.rare_class
    if rare is None:
        return {}
    return {"rare_class/share": rare.share, "rare_class/precision": rare.precision, "rare_class/recall": rare.recall}


def _code_hash(job: Job) -> str:
    """Return a hash of the code behind the job's method, whatever its settings."""
    return digest(source_key(job.extractor["_target_"]), __version__)


@cache
def _versions() -> str:
    versions = [f"{name} {version(name)}" for name in _LIBRARIES]
    return ", ".join([f"python {platform.python_version()}", *versions])
