"""Running a search for an architecture: its trials, their MLflow runs, and the saved winner.

Several processes may work on one study. Two kinds of lock keep them in step. The study's lock is held briefly, to
start a trial or to change what all processes share. A trial's lock is held for as long as the trial runs, so a running
trial whose lock is free has lost its process.
"""

import os
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, ExitStack, chdir, suppress
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import optuna
import yaml
from filelock import Timeout
from joblib import Parallel, delayed
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from rulelens._core.atomic_files import digest, lock, replacing, write_text
from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array, Matrix
from rulelens._core.progress import watching
from rulelens._core.threads import thread_count
from rulelens._core.weights import effective_count
from rulelens.data.dataset import Dataset, at_rows
from rulelens.errors import InputError
from rulelens.experiment.config.job_settings import TuningJob
from rulelens.experiment.config.tuned_names import data_source, option_file, tuned_name
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.tuning_rows import save_tuning_rows
from rulelens.experiment.jobs.workers import start_worker, threads_each
from rulelens.experiment.tracking.store import Store
from rulelens.experiment.tuning.plots import save_plots
from rulelens.experiment.tuning.rows import split_rows, split_rows_of_old_study
from rulelens.experiment.tuning.search_space import suggest_architecture
from rulelens.experiment.tuning.study import count_trials, keeps_copies_together, open_study
from rulelens.networks.training.trainer import train
from rulelens.networks.training.training_settings import Architecture
from rulelens.schema import Schema

_KEY_VERSION = 1  # Part of every study's key. Raising it makes all searches start afresh.
_ENDED = (TrialState.COMPLETE, TrialState.PRUNED)
_SEED_HEX_DIGITS = 8  # Optuna's samplers take a seed of 32 bits.


class _EncodedFold(NamedTuple):
    """One fold of the search, with features that were fitted on its training rows."""

    schema: Schema
    train_rows: Matrix
    train_y: Array
    validation_rows: Matrix
    validation_y: Array
    train_weights: Array | None
    validation_weights: Array | None


class Tuner:
    """One search for an architecture.

    Parameters
    ----------
    job : TuningJob
        The settings.
    dataset : Dataset
        The data that ``job`` names.

    Attributes
    ----------
    key : str
        A hash of the data and the settings. It identifies the study, so repeating a command resumes it.
    split : TuningSplit
        The rows that the search uses, and those that it holds out.
    """

    def __init__(self, job: TuningJob, dataset: Dataset) -> None:
        self._job = job
        self._dataset = dataset
        self.split = split_rows(job, dataset, dataset.copies)
        self._params = {
            "dataset": job.names["dataset"],
            "feature_selection": job.feature_selection.name,
            "search_space": asdict(job.search_space),
            "training": job.training.results,
            "tuning": {"folds": job.tuning.folds, "holdout": job.tuning.holdout},
            "seed": job.seed,
        }
        self.key = digest(_KEY_VERSION, dataset.fingerprint, self._params)
        self._home = job.tracking.folder
        # The study's journal, list of rows and locks are all named after this path.
        self._study_path = self._home / "studies" / self.key
        # Workers get a copy of this object, and learn from it where and by whom they were started.
        self._working_directory = Path.cwd()
        self._parent_pid = os.getpid()

    def study(self) -> optuna.Study:
        """Open the Optuna study, creating it if it does not exist."""
        name = f"{self._params['dataset']}-{self.key}"
        return open_study(name, self._job.tuning.storage, self._study_path, self._job.search_space)

    def run(self) -> tuple[Architecture, str]:
        """Do the trials that the study lacks, and save the winner as a config option.

        Returns
        -------
        winner : Architecture
            The architecture of the best trial.
        report : str
            What to tell the user about it.
        """
        store = Store.open(self._job.tracking)
        study = self.study()
        if self._dataset.copies is not None and not keeps_copies_together(study):
            self.split = split_rows_of_old_study(self._job, self._dataset, self._dataset.copies)

        # The MLflow run is opened under the study's lock, but stays open after the lock is released.
        with ExitStack() as until_search_ends:
            with lock(self._study_path):
                run_id = until_search_ends.enter_context(self._search_run(store))
                self._requeue_abandoned_trials(study, store)
            store.log(run_id, params=self._params)
            self._run_workers(study, run_id)
            return self._conclude(study, store, run_id)

    @property
    def _study_filter(self) -> str:
        """The MLflow filter for the runs of this study."""
        return f"tags.`rulelens.study` = '{self.key}'"

    def _search_run(self, store: Store) -> AbstractContextManager[str]:
        """Return the search's MLflow run, which is the earlier one if the search is resumed."""
        earlier = store.search(f"tags.`rulelens.kind` = 'tuning' AND {self._study_filter}", status="")
        earlier_id = earlier[0].info.run_id if earlier else ""
        tags = {"rulelens.study": self.key, "rulelens.data": self._dataset.fingerprint}
        return store.run(f"tune {self._params['dataset']}", "tuning", tags, earlier_id)

    def _trial_path(self, number: int) -> Path:
        """Return the path that names a trial's lock."""
        return self._study_path.with_name(f"{self.key}-{number}")

    def _requeue_abandoned_trials(self, study: optuna.Study, store: Store) -> None:
        """Queue again the trials whose process is dead, which Optuna would leave running for ever."""
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            with suppress(Timeout), lock(self._trial_path(trial.number), wait=False):
                # The trial may have finished since it was listed, and then it stays as it is.
                ended = study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True)
                if ended.state == TrialState.FAIL:
                    study.enqueue_trial(_intended_params(trial))
                    store.mark_killed(f"{self._study_filter} AND tags.`rulelens.trial` = '{trial.number}'")

    def _run_workers(self, study: optuna.Study, run_id: str) -> None:
        worker_count = self._job.tuning.workers
        with (
            watching("tuning", self._job.tuning.trials, "trial", lambda: count_trials(study, *_ENDED)),
            threads_each(thread_count() // worker_count),
        ):
            try:
                Parallel(worker_count)(delayed(self._work)(run_id) for _ in range(worker_count))
            except BrokenProcessPool:
                raise InputError(
                    "a worker died, perhaps for lack of memory; repeat the command to resume the search"
                ) from None

    def _work(self, search_run_id: str) -> None:
        """Do trials until the study has enough. Each worker runs this."""
        start_worker(self._parent_pid)
        with chdir(self._working_directory):
            store = Store.open(self._job.tracking)
            study = self.study()
            folds: list[_EncodedFold] = []
            while True:
                # The trial's lock is taken under the study's, so that no other process sees the trial without it.
                with ExitStack() as until_trial_ends:
                    with lock(self._study_path):
                        if count_trials(study, *_ENDED, TrialState.RUNNING) >= self._job.tuning.trials:
                            return
                        trial = self._ask(study)
                        until_trial_ends.enter_context(lock(self._trial_path(trial.number)))
                    # A worker that gets no trial is spared fitting the features.
                    folds = folds or self._encode_folds()
                    self._run_trial(trial, folds, store, search_run_id)

    def _ask(self, study: optuna.Study) -> optuna.Trial:
        """Start the next trial."""
        # Each trial has its own seed. One seed for the study would repeat trials in each worker and on resuming.
        started_count = count_trials(study) - count_trials(study, TrialState.WAITING)
        seed = int(digest(self._job.seed, started_count)[:_SEED_HEX_DIGITS], base=16)
        # With constant_liar, the sampler avoids settings like those that other workers are trying.
        study.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        return study.ask()

    def _encode_folds(self) -> list[_EncodedFold]:
        context = JobContext(self._job, self._dataset)
        y = self._dataset.y
        weights = self._dataset.weights
        folds = []
        for training, validation in self.split.folds:
            schema, train_rows = context.features(training)
            validation_rows = context.encode(schema, validation)
            folds.append(
                _EncodedFold(
                    schema,
                    train_rows,
                    y[training],
                    validation_rows,
                    y[validation],
                    at_rows(weights, training),
                    at_rows(weights, validation),
                )
            )
        return folds

    def _run_trial(self, trial: optuna.Trial, folds: list[_EncodedFold], store: Store, search_run_id: str) -> None:
        """Cross-validate one architecture, and stop after any fold at which it is behind the median trial."""
        architecture = suggest_architecture(trial, self._job.search_space)
        tags = {"mlflow.parentRunId": search_run_id, "rulelens.study": self.key, "rulelens.trial": str(trial.number)}
        with store.run(f"trial {trial.number}: {architecture.shape}", "trial", tags) as run_id:
            accuracies: list[float] = []
            for fold in folds:
                if accuracies and trial.should_prune():
                    break
                accuracies.append(self._fold_accuracy(architecture, fold))
                trial.report(fmean(accuracies), step=len(accuracies))

            is_pruned = len(accuracies) < len(folds)
            params = {"architecture": asdict(architecture), "pruned": is_pruned}
            metrics: dict[str, Any] = {"search_accuracy": fmean(accuracies), "fold/search_accuracy": accuracies}
            store.log(run_id, params, metrics)
            if is_pruned:
                trial.study.tell(trial, state=TrialState.PRUNED)
            else:
                trial.study.tell(trial, fmean(accuracies))

    def _fold_accuracy(self, architecture: Architecture, fold: _EncodedFold) -> float:
        job = self._job
        classes = self._dataset.classes
        network = train(
            fold.schema,
            fold.train_rows,
            fold.train_y,
            classes,
            architecture,
            job.training,
            job.seed,
            fold.train_weights,
        )
        predicted = network.probabilities(fold.validation_rows).argmax(axis=1)
        return float(np.average(predicted == fold.validation_y, weights=fold.validation_weights))

    def _conclude(self, study: optuna.Study, store: Store, run_id: str) -> tuple[Architecture, str]:
        """Measure, save and log the winner, and return it with the report."""
        winner = self._winner(study)
        default = Architecture()
        row_count = len(self.split.held_out)
        accuracy = self._held_out_accuracy(winner)
        default_accuracy = self._held_out_accuracy(default)
        option_path = self._save(winner)

        metrics = {
            "holdout_accuracy": accuracy,
            "default_holdout_accuracy": default_accuracy,
            "trials": count_trials(study, *_ENDED),
        }
        store.log(run_id, metrics=metrics)
        with TemporaryDirectory() as folder:
            save_plots(study, Path(folder))
            store.client.log_artifacts(run_id, folder)
        store.client.log_artifact(run_id, str(option_path))

        weights = at_rows(self._dataset.weights, self.split.held_out)
        sample_size = row_count if weights is None else effective_count(weights)
        low, high = wilson_interval(accuracy * sample_size, sample_size)
        lines = [
            _describe_best_trial(study, winner),
            f"Accuracy on the {row_count:,} rows that took no part in the search: {accuracy:.1%} "
            f"(95% interval {low:.1%} to {high:.1%}); the default {default.shape} has {default_accuracy:.1%}",
            "",
            f"Use it with architecture={option_path.stem}, which is {option_path}",
            f"Run {run_id}, with the trials and plots, is in the experiment {store.experiment!r} of {store.label}",
        ]
        return winner, "\n".join(lines)

    @property
    def _searched_rows_file(self) -> Path:
        """The file that lists the searched rows, so that later runs do not score the winner on them."""
        return self._study_path.with_suffix(".npz")

    def _winner(self, study: optuna.Study) -> Architecture:
        if count_trials(study, TrialState.COMPLETE) == 0:
            raise InputError("another process is still doing the study's trials; repeat the command when it ends")
        winner = suggest_architecture(FixedTrial(study.best_params), self._job.search_space)
        winner.chosen_on = self._searched_rows_file.relative_to(self._home).as_posix()
        winner.tuned_for = data_source(self._job.dataset, self._home)
        return winner

    def _held_out_accuracy(self, architecture: Architecture) -> float:
        """Train on all searched rows, and return the network's accuracy on the held-out rows."""
        # As in the trials, the network gives its most probable class.
        job = replace(self._job, architecture=architecture, threshold=None)
        held_out = JobContext(job, self._dataset).on_rows(self.split.searched, self.split.held_out).validation
        assert held_out is not None
        return float(np.average(held_out.labels == self._dataset.y[self.split.held_out], weights=held_out.weights))

    def _save(self, winner: Architecture) -> Path:
        """Write the winner as a config option, with the list of searched rows, and return the option's path."""
        job = self._job
        # The second lock is shared by all studies, since the option's name depends on the options that exist.
        with lock(self._study_path), lock(self._study_path.with_name("options")):
            name = job.tuning.name or tuned_name(job.names, job.dataset, self._home)
            path = option_file(self._home, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._searched_rows_file) as draft:
                save_tuning_rows(self._dataset, self.split.searched, draft)
            write_text(path, yaml.safe_dump(asdict(winner), sort_keys=False))
        return path


def _intended_params(trial: FrozenTrial) -> dict[str, Any]:
    """Return the parameters that a trial was queued with, or else those that it drew before it was killed."""
    return trial.system_attrs.get("fixed_params", trial.params)


def _describe_best_trial(study: optuna.Study, winner: Architecture) -> str:
    ended_count = count_trials(study, *_ENDED)
    pruned_count = count_trials(study, TrialState.PRUNED)
    return (
        f"The best of {ended_count} trials ({pruned_count} pruned) is trial {study.best_trial.number}: "
        f"{winner.shape}, {winner.activation}, dropout {winner.dropout:.2g}, "
        f"learning rate {winner.learning_rate:.2g}, weight decay {winner.weight_decay:.2g}"
    )
