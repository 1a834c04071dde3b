"""Method selection as a tracked job, which builds on the runs that the store already holds."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rulelens import __version__
from rulelens._core.atomic_files import digest
from rulelens._core.deadline import Deadline
from rulelens._core.progress import progress
from rulelens._core.safe_csv import csv_text
from rulelens.data.dataset import Dataset
from rulelens.evaluation.reliance import Reliance
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.config.type_checking import typed_extractor
from rulelens.experiment.jobs.artifacts import fetch, fetch_text
from rulelens.experiment.jobs.context import JobContext, method_key
from rulelens.experiment.jobs.cross_validation import as_one_fold
from rulelens.experiment.jobs.figures import result_text
from rulelens.experiment.jobs.review import check_named_columns, find_reliance, for_fitting
from rulelens.experiment.jobs.run_files import log_data_and_task, log_model, log_model_use, rules_files
from rulelens.experiment.jobs.summary import selection_summary
from rulelens.experiment.printout import Printout
from rulelens.experiment.tracking import artifact_names
from rulelens.experiment.tracking.fold_results import Folds
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store, tag_filter
from rulelens.extractors import METHODS
from rulelens.extractors.base import Extractor
from rulelens.extractors.distill.narrowing import is_mostly_text
from rulelens.method_selection.candidates import MaxLength, candidates, ruled_out
from rulelens.method_selection.losses import mcnemar_p_value
from rulelens.method_selection.race import DROP_LEVEL, FoldFit, Race
from rulelens.method_selection.selector import Selection, race_and_fit

# The version of the artifact that holds a race's fits.
_TRIALS_FORMAT = 2


@dataclass
class SelectionJob(Job):
    """A job whose extractor is still to be chosen. Its further fields are the parameters of `rulelens.select`."""

    max_length: MaxLength = "auto"
    max_rules: int | None = None
    max_conditions: int | None = None
    max_terms: int | None = None
    time_limit: float | None = None
    methods: list[str] = field(default_factory=list)
    tolerance: float = 0.01

    @property
    def fitted_folds(self) -> int:
        """The race takes place within one fold."""
        return 1

    @property
    def total_time_limit(self) -> float | None:
        """The seconds for the race and the fits after it."""
        return self.time_limit


def choose_method(job: SelectionJob, dataset: Dataset, out: Path | None = None) -> tuple[Selection, Printout]:
    """Choose a method on the training rows of the job's last fold, and track the choice as a run.

    Parameters
    ----------
    job : SelectionJob
        The settings.
    dataset : Dataset
        The job's data.
    out : Path, optional
        A folder for copies of the run's files.

    Returns
    -------
    selection : Selection
        The chosen method, its rules and the evidence.
    report : Printout
        What to show the user.
    """
    context = JobContext(job, dataset)
    race = _new_race(job, context)
    check_named_columns(context, race.candidates.values())
    store = Store.open(job.tracking)
    race_key = digest(context.identity.block, __version__)
    earlier_run_count = 0
    if not job.force:
        race.cache |= _earlier_fits(store, race_key)
        earlier_run_count = _rule_out_earlier_losers(race, context, store)

    with store.run(f"select {job.names['dataset']}", "selection", {"rulelens.race": race_key}) as run_id:
        log_data_and_task(store, run_id, context)
        selection, reliance = _select(job, race, context)
        report = selection_summary(context, selection, reliance)
        if earlier_run_count or race.reused:
            reused = f"{earlier_run_count} cross-validated runs, {race.reused} fits of earlier races"
            report.gap().aside(f"Reused from the store: {reused}.")
        name = f"{selection.method} selected for {job.names['dataset']}"
        _log_choice(store, run_id, name, context, selection)
        log_model_use(store, run_id, context)
        texts = rules_files(
            context,
            selection.rules,
            report.to_text(),
            [selection.evaluation],
            reliance,
            title=name,
            data_name=dataset.name,
        )
        for file_name, text in (texts | _race_files(selection, race)).items():
            store.client.log_text(run_id, text, file_name)
        result = f"{result_text(as_one_fold(selection.evaluation))} by {selection.method}"
        store.describe(run_id, f"{result}, on {selection.evaluation.row_count:,} held-out rows.", report.to_text())

    report.gap()
    if out:
        fetch(store, run_id, out)
        report.text(f"The rules are in {out / artifact_names.RULES}")
    report.aside(f"Run {run_id} is in the experiment {store.experiment!r} of {store.label}")
    return selection, report


def _new_race(job: SelectionJob, context: JobContext) -> Race:
    if context.given is None:
        classes = context.dataset.classes
        schema, _ = context.features(np.arange(len(context.dataset)))
    else:
        classes = context.given.whole.classes
        schema = context.given.whole.schema
    extractors = candidates(
        job.methods,
        1 if context.gives_number else len(classes),
        time_limit=job.time_limit,
        seed=job.seed,
        max_length=job.max_length,
        max_rules=job.max_rules,
        max_conditions=job.max_conditions,
        max_terms=job.max_terms,
        gives_number=context.gives_number,
        is_text=is_mostly_text(schema),
        **job.steering,
    )
    outcomes = ruled_out(extractors, schema, not job.methods, job.steering.get("monotone"))
    return Race(extractors, job.tolerance, job.seed, outcomes=outcomes)


def _earlier_fits(store: Store, race_key: str) -> dict[str, FoldFit]:
    """Return the fits of the newest race on the same rows and network, which include those of all earlier ones."""
    runs = store.search(tag_filter(race=race_key))
    if not runs:
        return {}
    run_id = runs[0].info.run_id
    if not store.has_file(run_id, artifact_names.TRIALS):
        return {}
    stored = json.loads(fetch_text(store, run_id, artifact_names.TRIALS))
    if stored["format"] != _TRIALS_FORMAT:
        return {}
    return {name: FoldFit(*fields) for name, fields in stored["trials"].items()}


def _rule_out_earlier_losers(race: Race, context: JobContext, store: Store) -> int:
    """Take out of the race the candidates that clearly lost in earlier runs, and return how many runs were compared."""
    if context.dataset.weights is not None or context.gives_number:
        return 0  # Neither a weighted fidelity nor R² gives a count of missed rows to test.
    records = Record.load(store, block=context.identity.block)
    folds_of_method = {record.method: record.folds for record in records}
    misses = {}
    for name, extractor in race.candidates.items():
        if name in race.outcomes or extractor.is_outside:  # An outside method's code may have changed since.
            continue
        folds = folds_of_method.get(_method_hash(extractor, context))
        if folds:
            misses[name] = _count_misses(folds)
    if not misses:
        return 0

    best = min(misses, key=lambda name: misses[name])
    for name, count in misses.items():
        # Runs keep only totals. Supposing that two methods share no miss can only raise the p-value.
        if mcnemar_p_value(count, misses[best]) < DROP_LEVEL:
            race.outcomes[name] = f"ruled out: clearly behind {best} in earlier runs"
    return len(misses)


def _method_hash(extractor: Extractor, context: JobContext) -> str:
    """Return the hash under which ``rulelens run`` stores this extractor with these settings."""
    settings = {name: value for name, value in extractor.get_params().items() if name != "seed"}
    config = typed_extractor({"_target_": METHODS[extractor.name], **settings})
    job = replace(context.job, extractor=config)
    return method_key(job)


def _count_misses(folds: Folds) -> int:
    """Return on how many validation rows a run's rules disagreed with the network."""
    # The last fold's rows give the selection's final figure, so they must not sway the choice.
    miss_rates = 1 - np.array(folds["val_fidelity"][:-1])
    return round(np.dot(miss_rates, folds["val_rows"][:-1]))


def _select(job: SelectionJob, race: Race, context: JobContext) -> tuple[Selection, Reliance | None]:
    fold = context.fold(job.folds - 1)
    all_rows = context.fold(None).train
    assert fold.validation is not None
    with progress("select", None, "fit") as bar:

        def show_step(step: str) -> None:
            bar.set_postfix_str(step, refresh=False)
            bar.update()

        race.announce = show_step
        selection = race_and_fit(
            race, fold.train, fold.validation, for_fitting(all_rows), Deadline(job.time_limit), fold.validation_y
        )
    is_asked_for = job.sensitive or job.exclude
    reliance = find_reliance(context, selection.rules, all_rows) if is_asked_for else None
    # A given model may have been trained on the validation rows.
    return replace(selection, is_held_out=context.given is None), reliance


def _log_choice(store: Store, run_id: str, name: str, context: JobContext, selection: Selection) -> None:
    job = context.job
    params = {**job.names, "method": selection.method, "extractor": selection.settings, "seed": job.seed}
    held_out = {measure: value for measure, (value,) in as_one_fold(selection.evaluation).items()}
    metrics = held_out | asdict(selection.rules.size)
    store.client.update_run(run_id, name=name)
    with TemporaryDirectory() as folder:
        log_model(store, run_id, context.loaded, selection.rules, name, metrics, Path(folder))
    store.log(run_id, params, metrics)


def _race_files(selection: Selection, race: Race) -> dict[str, str]:
    return {
        artifact_names.EVIDENCE: csv_text(selection.evidence.reset_index()),
        artifact_names.TRIALS: json.dumps({"format": _TRIALS_FORMAT, "trials": race.cache}),
    }
