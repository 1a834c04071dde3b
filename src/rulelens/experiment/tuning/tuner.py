"""The search for an architecture with Optuna."""

import os
from contextlib import ExitStack, chdir, suppress
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import optuna
import yaml
from filelock import Timeout
from joblib import Parallel, delayed
from joblib.externals.loky import BrokenProcessPool
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from rulelens._core.atomic_files import digest, lock, replacing, write_text
from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array
from rulelens._core.progress import watching
from rulelens._core.threads import thread_count
from rulelens.data.dataset import Dataset
from rulelens.data.preparation.folds import folds
from rulelens.errors import InputError
from rulelens.experiment.config.credentials import describe, redact
from rulelens.experiment.config.job_settings import SearchSpace, TuningJob
from rulelens.experiment.config.tuned_names import data_source, option_file, tuned_name
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.tuning_rows import save_choosers
from rulelens.experiment.jobs.workers import start_worker, threads_each
from rulelens.experiment.tracking.store import Store
from rulelens.experiment.tuning.plots import save_plots
from rulelens.networks.training.trainer import train
from rulelens.networks.training.training_settings import Architecture

_FORMAT = 1
_KEEPS_COPIES = "keeps_copies_together"  # An attribute that studies of format version 1 lack.
_ENDED = (TrialState.COMPLETE, TrialState.PRUNED)


class Tuner:
    """One study, which the data and settings identify, so that repeating a command resumes it."""

    def __init__(self, search: TuningJob, dataset: Dataset) -> None:
        self.search, self.dataset, tuning = search, dataset, search.tuning
        self._split(dataset.copies)
        self.params = {
            "dataset": search.names["dataset"],
            "feature_selection": search.feature_selection.name,
            "search_space": asdict(search.search_space),
            "training": search.training.results,
            "tuning": {"folds": tuning.folds, "holdout": tuning.holdout},
            "seed": search.seed,
        }
        self.key = digest(_FORMAT, dataset.fingerprint, self.params)
        self.home, self.directory, self.parent = search.tracking.folder, Path.cwd(), os.getpid()
        self.path = self.home / "studies" / self.key

    def _split(self, copies: Array | None) -> None:
        """Set the rows of the search, those that are held out of it, and its own folds."""
        dataset, tuning, seed = self.dataset, self.search.tuning, self.search.seed
        self.rows, self.held_out = folds(dataset.y, tuning.holdout, seed, dataset.groups, copies)[0]
        groups, copies = (None if numbers is None else numbers[self.rows] for numbers in (dataset.groups, copies))
        inner = folds(dataset.y[self.rows], tuning.folds, seed, groups, copies)
        self.splits = [(self.rows[fitted], self.rows[scored]) for fitted, scored in inner]

    def _keep_earlier_split(self, copies: Array) -> None:
        """Go on with a study whose split parted the copies of a row, but hold out only rows that it has not seen."""
        self._split(None)
        self.held_out = self.held_out[~np.isin(copies[self.held_out], copies[self.rows])]
        if len(self.held_out) < len(self.dataset) / self.search.tuning.holdout / 2:
            raise InputError(
                "this study began before identical rows were kept in one fold, and most of its held-out rows are "
                "copies of those that it searched on; start a new one with another seed="
            )

    def study(self) -> optuna.Study:
        """Open the study; the first to do so creates it, and queues the architectures to start from."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        url, space = self.search.tuning.storage, self.search.search_space
        # Creating the tables of Optuna's database is not safe in parallel.
        with lock(self.path.with_name("storage")):
            try:
                study = optuna.create_study(
                    storage=url or self._journal(),
                    study_name=f"{self.params['dataset']}-{self.key}",
                    direction="maximize",
                    pruner=optuna.pruners.MedianPruner(n_startup_trials=5),
                    load_if_exists=True,
                )
            except Exception as error:  # Each database driver raises its own kinds.
                where = redact(url or str(self.path.parent))
                raise InputError(f"cannot use the Optuna storage {where}: {describe(error)}") from None
            if not study.get_trials(False):
                study.set_user_attr(_KEEPS_COPIES, True)
            for hidden in space.start:
                if (params := _as_params(Architecture(hidden), space)) is not None:
                    study.enqueue_trial(params, skip_if_exists=True)
        return study

    def _journal(self) -> JournalStorage:
        path = self.path.with_suffix(".jsonl")
        guard: Any = lock(path)  # Optuna's own lock would outlive a killed process.
        return JournalStorage(JournalFileBackend(str(path), guard))

    def run(self) -> tuple[Architecture, str]:
        """Do the trials that the study lacks, save the winner as a config option, and return it with a report."""
        store, study, tuning = Store.open(self.search.tracking), self.study(), self.search.tuning
        if self.dataset.copies is not None and _KEEPS_COPIES not in study.user_attrs:
            self._keep_earlier_split(self.dataset.copies)
        tags = {"rulelens.study": self.key, "rulelens.data": self.dataset.fingerprint}
        with ExitStack() as stack:
            with lock(self.path):
                earlier = store.search(f"tags.`rulelens.kind` = 'tuning' AND {self._filter}", status="")
                resume = earlier[0].info.run_id if earlier else ""
                run_id = stack.enter_context(store.run(f"tune {self.params['dataset']}", "tuning", tags, resume))
                self._recover(study, store)
            store.log(run_id, params=self.params)
            with (
                watching("tuning", tuning.trials, "trial", lambda: len(study.get_trials(False, _ENDED))),
                threads_each(thread_count() // tuning.workers),
            ):
                try:
                    Parallel(tuning.workers)(delayed(self.work)(run_id) for _ in range(tuning.workers))
                except BrokenProcessPool:
                    raise InputError("a worker died, perhaps for lack of memory; the same command resumes") from None
            return self._conclude(study, store, run_id)

    @property
    def _filter(self) -> str:
        return f"tags.`rulelens.study` = '{self.key}'"

    def _trial_path(self, number: int) -> Path:
        return self.path.with_name(f"{self.key}-{number}")

    def _recover(self, study: optuna.Study, store: Store) -> None:
        """Queue again the trials whose process is dead, which Optuna would leave running for ever."""
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            with suppress(Timeout), lock(self._trial_path(trial.number), wait=False):
                if study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True).state == TrialState.FAIL:
                    study.enqueue_trial(trial.system_attrs.get("fixed_params", trial.params))
                    store.bury(f"{self._filter} AND tags.`rulelens.trial` = '{trial.number}'")

    def work(self, parent_run: str) -> None:
        """Do trials until the study has enough."""
        start_worker(self.parent)
        with chdir(self.directory):
            store, study, features = Store.open(self.search.tracking), self.study(), list[Any]()
            while True:
                with ExitStack() as stack:
                    with lock(self.path):
                        if len(study.get_trials(False, (*_ENDED, TrialState.RUNNING))) >= self.search.tuning.trials:
                            return
                        # One seed for the whole study would repeat its trials in each worker and on resuming.
                        used = len(study.get_trials(False)) - len(study.get_trials(False, [TrialState.WAITING]))
                        seed = int(digest(self.search.seed, used)[:8], 16)
                        study.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
                        trial = study.ask()
                        stack.enter_context(lock(self._trial_path(trial.number)))
                    features = features or [self._features(*split) for split in self.splits]
                    self._try(trial, features, store, parent_run)

    def _features(self, fitted: Array, scored: Array) -> tuple[Any, ...]:
        bench, y = JobContext(self.search, self.dataset), self.dataset.y
        schema, matrix = bench.features(fitted)
        return schema, matrix, y[fitted], bench.encode(schema, scored), y[scored]

    def _try(self, trial: optuna.Trial, features: list[Any], store: Store, parent_run: str) -> None:
        """Cross-validate one architecture, and give up after any fold at which it trails the median."""
        search, architecture = self.search, _suggest(trial, self.search.search_space)
        tags = {"mlflow.parentRunId": parent_run, "rulelens.study": self.key, "rulelens.trial": str(trial.number)}
        with store.run(f"trial {trial.number}: {architecture.shape}", "trial", tags) as run_id:
            scores: list[float] = []
            for schema, matrix, y, scored, scored_y in features:
                if scores and trial.should_prune():
                    break
                network = train(schema, matrix, y, self.dataset.classes, architecture, search.training, search.seed)
                scores.append(float(np.mean(network.probabilities(scored).argmax(axis=1) == scored_y)))
                trial.report(fmean(scores), len(scores))
            is_pruned = len(scores) < len(features)
            metrics: dict[str, Any] = {"search_accuracy": fmean(scores), "fold/search_accuracy": scores}
            store.log(run_id, {"architecture": asdict(architecture), "pruned": is_pruned}, metrics)
            if is_pruned:
                trial.study.tell(trial, state=TrialState.PRUNED)
            else:
                trial.study.tell(trial, fmean(scores))

    def _held_out_hits(self, architecture: Architecture) -> int:
        fold = JobContext(replace(self.search, architecture=architecture), self.dataset).on_rows(
            self.rows, self.held_out
        )
        assert fold.validation is not None
        return int(np.sum(fold.validation.labels == self.dataset.y[self.held_out]))

    def _conclude(self, study: optuna.Study, store: Store, run_id: str) -> tuple[Architecture, str]:
        if not study.get_trials(False, [TrialState.COMPLETE]):
            raise InputError("another process is still doing the study's trials; repeat the command when it ends")
        best = study.best_trial
        winner = _suggest(optuna.trial.FixedTrial(best.params), self.search.search_space)
        winner.chosen_on = self.path.with_suffix(".npz").relative_to(self.home).as_posix()
        winner.tuned_for = data_source(self.search.dataset, self.home)
        hits, total = self._held_out_hits(winner), len(self.held_out)
        baseline = self._held_out_hits(Architecture()) / total
        path = self._save(winner)
        ended, pruned = (len(study.get_trials(False, states)) for states in (_ENDED, [TrialState.PRUNED]))
        metrics = {"holdout_accuracy": hits / total, "default_holdout_accuracy": baseline, "trials": ended}
        store.log(run_id, metrics=metrics)
        with TemporaryDirectory() as folder:
            save_plots(study, Path(folder))
            store.client.log_artifacts(run_id, folder)
        store.client.log_artifact(run_id, str(path))
        low, high = wilson_interval(hits, total)
        return winner, (
            f"The best of {ended} trials ({pruned} pruned) is trial {best.number}: {winner.shape}, "
            f"{winner.activation}, dropout {winner.dropout:.2g}, learning rate {winner.learning_rate:.2g}, "
            f"weight decay {winner.weight_decay:.2g}\n"
            f"Accuracy on the {total:,} rows that took no part in the search: {hits / total:.1%} "
            f"(95% interval {low:.1%} to {high:.1%}); the default {Architecture().shape} has {baseline:.1%}\n\n"
            f"Use it with architecture={path.stem}, which is {path}\n"
            f"Run {run_id}, with the trials and plots, is in the experiment {store.experiment!r} of {store.label}"
        )

    def _save(self, winner: Architecture) -> Path:
        rows = self.path.with_suffix(".npz")
        search = self.search
        with lock(self.path), lock(self.path.with_name("options")):
            path = option_file(self.home, search.tuning.name or tuned_name(search.names, search.dataset, self.home))
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(rows) as draft:
                save_choosers(self.dataset, self.rows, draft)
            write_text(path, yaml.safe_dump(asdict(winner), sort_keys=False))
        return path


def _suggest(trial: optuna.trial.BaseTrial, space: SearchSpace) -> Architecture:
    depth = trial.suggest_int("depth", *space.depth)
    return Architecture(
        hidden=[trial.suggest_int(f"width_{layer + 1}", *space.width, log=True) for layer in range(depth)],
        activation=str(trial.suggest_categorical("activation", space.activation)),
        dropout=trial.suggest_float("dropout", *space.dropout),
        learning_rate=trial.suggest_float("learning_rate", *space.learning_rate, log=True),
        weight_decay=trial.suggest_float("weight_decay", *space.weight_decay, log=True),
    )


def _as_params(architecture: Architecture, space: SearchSpace) -> dict[str, Any] | None:
    """Return the nearest trial of the same shape, if the space has one."""
    hidden = architecture.hidden
    if not (
        space.depth[0] <= len(hidden) <= space.depth[1] and all(space.width[0] <= w <= space.width[1] for w in hidden)
    ):
        return None
    params: dict[str, Any] = {"depth": len(hidden), **{f"width_{n}": width for n, width in enumerate(hidden, 1)}}
    params["activation"] = (
        architecture.activation if architecture.activation in space.activation else space.activation[0]
    )
    for name in ("dropout", "learning_rate", "weight_decay"):
        low, high = getattr(space, name)
        params[name] = min(max(getattr(architecture, name), low), high)
    return params
