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
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.config.type_checking import typed_extractor
from rulelens.experiment.jobs.artifacts import fetch
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store
from rulelens.extractors import METHODS
from rulelens.method_selection.race import DROP_LEVEL, Race, Trial, chance_of_losing
from rulelens.method_selection.selector import MAX_RULES, Selection, candidates, decide

_PRINTED_RULES = 100


@dataclass
class Choice(Job):
    """A job whose extractor is to be chosen; the added keys are those of `rulelens.select`."""

    max_rules: int | None = MAX_RULES
    max_conditions: int | None = None
    max_terms: int | None = None
    time_limit: float | None = None
    methods: list[str] = field(default_factory=list)
    tolerance: float = 0.01


def choose_method(job: Choice, dataset: Dataset, out: Path | None = None) -> tuple[Selection, str]:
    """Choose on the training rows of the job's last fold, track the choice, and return it with its report."""
    budgets = {"max_rules": job.max_rules, "max_conditions": job.max_conditions, "max_terms": job.max_terms}
    race = Race(candidates(job.methods, time_limit=job.time_limit, seed=job.seed, **budgets), job.tolerance, job.seed)
    bench, store = JobContext(job, dataset), Store.open(job.tracking)
    key = digest(bench.identity.block, __version__)
    earlier_runs = 0
    if not job.force:
        race.memory |= _earlier_trials(store, key)
        earlier_runs = _rule_out(race, bench, store)
    names = {group: name for group, name in job.names.items() if group != "extractor"}
    with store.run(f"select {names['dataset']}", "selection", {"rulelens.race": key}) as run_id:
        fold, whole = bench.fold(job.folds - 1), bench.fold(None).train
        assert fold.validation is not None
        with progress("select", None, "fit") as bar:
            race.announce = lambda step: (bar.set_postfix_str(step, refresh=False), bar.update())
            selection = decide(race, fold.train, fold.validation, whole, Deadline(job.time_limit), fold.validation_y)
        selection = replace(selection, is_held_out=bench.given is None)
        report = f"{selection.rules.to_text(_PRINTED_RULES).rstrip()}\n\n{selection.to_text()}\n"
        if bench.given is not None:
            report += "".join(f"{note}\n" for note in bench.given.notes)
        if earlier_runs or race.reused:
            report += (
                f"Reused from the store: {earlier_runs} cross-validated runs, {race.reused} fits of earlier races.\n"
            )
        scores = selection.evaluation
        figures = {"val_fidelity": scores.fidelity, "val_accuracy": scores.accuracy, **asdict(selection.rules.size)}
        store.log(
            run_id,
            params=names | {"method": selection.method, "extractor": selection.settings, "seed": job.seed},
            metrics={name: value for name, value in figures.items() if value is not None},
        )
        files = {
            "report.txt": report,
            "rules.json": selection.rules.to_json(),
            "rules.txt": selection.rules.to_text(),
            "evidence.csv": csv_text(selection.evidence.reset_index()),
            "trials.json": json.dumps({"format": 1, "trials": race.memory}),
        }
        for name, text in files.items():
            store.client.log_text(run_id, text, name)
    report += f"Run {run_id} is in the experiment {store.experiment!r} of {store.label}"
    if out:
        fetch(store, run_id, out)
        report += f"\nThe rules are in {out / 'rules.json'}"
    return selection, report


def _earlier_trials(store: Store, key: str) -> dict[str, Trial]:
    """Return the fits of the last race on the same rows and network, which holds those of all before it."""
    for run in store.search(f"tags.`rulelens.race` = '{key}'")[:1]:
        if store.has_file(run.info.run_id, "trials.json"):
            with TemporaryDirectory() as folder:
                stored = json.loads(fetch(store, run.info.run_id, Path(folder), "trials.json").read_bytes())
            return {name: Trial(*trial) for name, trial in stored["trials"].items()}
    return {}


def _rule_out(race: Race, bench: JobContext, store: Store) -> int:
    """Retire the candidates that clearly lost in earlier runs with the same settings; return the runs used."""
    records = {record.method: record.folds for record in Record.load(store, block=bench.identity.block)}
    misses = {}
    for name, extractor in race.candidates.items():
        settings = {key: value for key, value in extractor.get_params().items() if key != "seed"}
        job = replace(bench.job, extractor=typed_extractor({"_target_": METHODS[extractor.name], **settings}))
        if folds := records.get(JobContext(job, bench.dataset).identity.method):
            # The last fold's rows give the final figure, so their scores must not sway the choice.
            misses[name] = round(np.dot(1 - np.array(folds["val_fidelity"]), np.r_[folds["val_rows"][:-1], 0]))
    for name, count in misses.items():
        # Runs keep only totals; supposing that no miss is shared can only raise the p-value.
        if chance_of_losing(count, min(misses.values())) < DROP_LEVEL:
            race.outcomes[name] = f"ruled out: clearly behind {min(misses, key=misses.__getitem__)} in earlier runs"
    return len(misses)
