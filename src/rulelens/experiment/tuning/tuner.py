"""Running a search for an architecture: its trials, their MLflow runs, and the architectures that it saves.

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
from typing import Any

import optuna
import yaml
from filelock import Timeout
from joblib import Parallel, delayed
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from rulelens._core.atomic_files import digest, lock, replacing, write_text
from rulelens._core.progress import progress, watching
from rulelens._core.threads import thread_count
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError, counted
from rulelens.experiment.config.job_settings import TuningJob
from rulelens.experiment.config.tuned_names import HASH_SUFFIX_LENGTH, data_source, option_file, plain_name, tuned_name
from rulelens.experiment.jobs.tuning_rows import save_tuning_rows
from rulelens.experiment.jobs.workers import start_worker, threads_each
from rulelens.experiment.printout import Printout
from rulelens.experiment.tracking.store import Store, tag_filter
from rulelens.experiment.tuning.front import Front, Point
from rulelens.experiment.tuning.measures import yardstick_for
from rulelens.experiment.tuning.plots import save_front_plots, save_plots
from rulelens.experiment.tuning.rows import split_rows, split_rows_of_old_study
from rulelens.experiment.tuning.scorer import Scorer
from rulelens.experiment.tuning.search_space import suggest_architecture
from rulelens.experiment.tuning.study import count_trials, keeps_copies_together, open_study, queue_again
from rulelens.networks.training.training_settings import PENALTIES, Architecture

_KEY_VERSION = 1  # Part of every study's key. Raising it makes all searches start afresh.
_ENDED = (TrialState.COMPLETE, TrialState.PRUNED)
_SEED_HEX_DIGITS = 8  # Optuna's samplers take a seed of 32 bits.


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
    front : Front or None
        What a search with ``tuning.length`` has found, once it has run.
    """

    def __init__(self, job: TuningJob, dataset: Dataset) -> None:
        self._seeks_fidelity = job.tuning.length is not None
        if self._seeks_fidelity:
            _check_search_with_length(job)
        else:
            job = _without_penalties(job)
        self._job = job
        self._dataset = dataset
        self.front: Front | None = None
        self.split = split_rows(job, dataset, dataset.copies)
        # Settings that a search does not use are left out, so that it finds the study of an earlier release.
        self._params: dict[str, Any] = {
            "dataset": job.names["dataset"],
            "feature_selection": job.feature_selection.name,
            "search_space": {name: value for name, value in asdict(job.search_space).items() if value is not None},
            "training": job.training.results,
            "tuning": {"folds": job.tuning.folds, "holdout": job.tuning.holdout},
            "seed": job.seed,
        }
        if self._seeks_fidelity:
            self._params["extractor"] = job.method_settings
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
        objective_count = 2 if self._seeks_fidelity else 1
        return open_study(name, self._job.tuning.storage, self._study_path, self._job.search_space, objective_count)

    def run(self) -> tuple[Architecture, Printout]:
        """Do the trials that the study lacks, and save the winner, or each point of the front, as a config option.

        Returns
        -------
        winner : Architecture
            The architecture of the most accurate trial.
        report : Printout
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
            _require_complete_trial(study)
            conclude = self._conclude_with_front if self._seeks_fidelity else self._conclude_with_winner
            winner, report = conclude(study, store, run_id)
            store.log(run_id, metrics={"trials": count_trials(study, *_ENDED)})
        place = f"the experiment {store.experiment!r} of {store.label}"
        return winner, report.text(f"Run {run_id}, with the trials and plots, is in {place}")

    def _search_run(self, store: Store) -> AbstractContextManager[str]:
        """Return the search's MLflow run, which is the earlier one if the search is resumed."""
        earlier = store.search(tag_filter(kind="tuning", study=self.key), status="")
        earlier_id = earlier[0].info.run_id if earlier else ""
        tags = {
            "rulelens.study": self.key,
            "rulelens.data": self._dataset.fingerprint,
            "rulelens.task": self._dataset.task,
        }
        name = f"tune {self._params['dataset']}"
        if self._seeks_fidelity:
            name += f" for {self._job.names['extractor']} at length {self._job.tuning.length}"
        return store.run(name, "tuning", tags, earlier_id)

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
                    queue_again(study, trial)
                    store.mark_killed(tag_filter(study=self.key, trial=str(trial.number)))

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
            scorer = self._scorer()
            while True:
                # The trial's lock is taken under the study's, so that no other process sees the trial without it.
                with ExitStack() as until_trial_ends:
                    with lock(self._study_path):
                        if count_trials(study, *_ENDED, TrialState.RUNNING) >= self._job.tuning.trials:
                            return
                        trial = self._ask(study)
                        until_trial_ends.enter_context(lock(self._trial_path(trial.number)))
                    self._run_trial(trial, scorer, store, search_run_id)

    def _ask(self, study: optuna.Study) -> optuna.Trial:
        """Start the next trial."""
        # Each trial has its own seed. One seed for the study would repeat trials in each worker and on resuming.
        started_count = count_trials(study) - count_trials(study, TrialState.WAITING)
        seed = int(digest(self._job.seed, started_count)[:_SEED_HEX_DIGITS], base=16)
        # With constant_liar, the sampler avoids settings like those that other workers are trying.
        study.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        return study.ask()

    def _scorer(self) -> Scorer:
        return Scorer(self._job, self._dataset, self.split)

    def _run_trial(self, trial: optuna.Trial, scorer: Scorer, store: Store, search_run_id: str) -> None:
        """Cross-validate one architecture. It is pruned if it does not get through all the folds."""
        architecture = suggest_architecture(trial, self._job.search_space)
        tags = {
            "mlflow.parentRunId": search_run_id,
            "rulelens.study": self.key,
            "rulelens.trial": str(trial.number),
            "rulelens.task": self._dataset.task,
        }
        with store.run(f"trial {trial.number}: {architecture.shape}", "trial", tags) as run_id:
            figures = scorer.on_folds(architecture, trial)
            metrics: dict[str, Any] = {}
            for name, values in figures.items():
                if values:
                    metrics |= {f"search_{name}": fmean(values), f"fold/search_{name}": values}
            is_pruned = any(len(values) < len(self.split.folds) for values in figures.values())
            store.log(run_id, {"architecture": architecture.settings, "pruned": is_pruned}, metrics)
            if is_pruned:
                trial.study.tell(trial, state=TrialState.PRUNED)
            else:
                trial.study.tell(trial, [fmean(values) for values in figures.values()])

    def _conclude_with_winner(self, study: optuna.Study, store: Store, run_id: str) -> tuple[Architecture, Printout]:
        """Measure, save and log the best trial's architecture, and return it with the report."""
        winner = self._architecture_of(study.best_trial)
        default = Architecture()
        figures, _ = self._scorer().on_held_out_rows(winner)
        default_figures, _ = self._scorer().on_held_out_rows(default)
        accuracy = figures.accuracy
        default_accuracy = default_figures.accuracy
        low, high = figures.interval
        option_path = self._save(winner, self._job.tuning.name)

        yardstick = yardstick_for(self._dataset)
        store.log(run_id, metrics={"holdout_accuracy": accuracy, "default_holdout_accuracy": default_accuracy})
        with TemporaryDirectory() as folder:
            save_plots(study, yardstick.name, Path(folder))
            store.client.log_artifacts(run_id, folder)
        store.client.log_artifact(run_id, str(option_path))

        text = yardstick.text
        return winner, Printout().text(
            f"The best of {_counted_trials(study)} is trial {study.best_trial.number}: {_describe(winner)}",
            f"{yardstick.name.capitalize()} on the {len(self.split.held_out):,} rows that took no part in the search: "
            f"{text(accuracy)} (95% interval {text(low)} to {text(high)}); "
            f"the default {default.shape} has {text(default_accuracy)}",
            "",
            f"Use it with architecture={option_path.stem}, which is {option_path}",
        )

    def _conclude_with_front(self, study: optuna.Study, store: Store, run_id: str) -> tuple[Architecture, Printout]:
        """Measure, save and log each point of the front, and return the most accurate with the report."""
        job = self._job
        front = self.front = self._measure_front(study)
        option_paths = [self._save(point.architecture, point.option) for point in front.points]

        store.log(run_id, metrics=front.metrics())
        with TemporaryDirectory() as folder:
            save_front_plots(study, front, Path(folder))
            store.client.log_artifacts(run_id, folder)
        for path in option_paths:
            store.client.log_artifact(run_id, str(path), "architectures")

        first = front.points[0]
        return first.architecture, front.printout().text(
            f"The front is those of the {_counted_trials(study)} that no other trial beat in both.",
            "",
            f"Use one on this data as architecture={first.option}, and get rules like these with "
            f"extractor={job.names['extractor']} extractor.max_length={front.length}",
            f"Their settings are in {option_paths[0].parent}",
        )

    def _measure_front(self, study: optuna.Study) -> Front:
        job = self._job
        assert job.tuning.length is not None
        # With the study's key in it, a name never comes to mean another architecture.
        stem = job.tuning.name or f"{plain_name(job.names)}_{self.key[:HASH_SUFFIX_LENGTH]}"
        trials = sorted(study.best_trials, key=lambda trial: trial.values, reverse=True)
        points = []
        with progress("measuring the front", len(trials), "network") as bar:
            for trial in trials:
                points.append(self._point(f"{stem}_{trial.number}", self._architecture_of(trial), trial))
                bar.update()
        default = self._point(Architecture().shape, Architecture(), None)
        row_count = len(self.split.held_out)
        return Front(
            points, default, job.names["extractor"], job.tuning.length, row_count, yardstick_for(self._dataset)
        )

    def _point(self, option: str, architecture: Architecture, trial: FrozenTrial | None) -> Point:
        network, rules = self._scorer().on_held_out_rows(architecture)
        return Point(option, architecture, network, rules, trial)

    @property
    def _searched_rows_file(self) -> Path:
        """The file that lists the searched rows, so that later runs do not score a tuned architecture on them."""
        return self._study_path.with_suffix(".npz")

    def _architecture_of(self, trial: FrozenTrial) -> Architecture:
        architecture = suggest_architecture(FixedTrial(trial.params), self._job.search_space)
        architecture.chosen_on = self._searched_rows_file.relative_to(self._home).as_posix()
        architecture.tuned_for = data_source(self._job.dataset, self._home)
        return architecture

    def _save(self, architecture: Architecture, name: str | None) -> Path:
        """Write a config option, by default named after the data, with the list of searched rows. Return its path."""
        job = self._job
        # The second lock is shared by all studies, since the option's name depends on the options that exist.
        with lock(self._study_path), lock(self._study_path.with_name("options")):
            path = option_file(self._home, name or tuned_name(job.names, job.dataset, self._home))
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._searched_rows_file) as draft:
                save_tuning_rows(self._dataset, self.split.searched, draft)
            write_text(path, yaml.safe_dump(architecture.settings, sort_keys=False))
        return path


def _without_penalties(job: TuningJob) -> TuningJob:
    """Return the job of a search for accuracy alone."""
    penalties: dict[str, Any] = dict.fromkeys(PENALTIES)
    return replace(job, search_space=replace(job.search_space, **penalties))


def _check_search_with_length(job: TuningJob) -> None:
    """Refuse settings that contradict a search for accuracy and fidelity. Composing gave the extractor its length."""
    length = job.tuning.length
    if job.tune is not None:
        raise InputError(
            "a search with a length ends in a front, and a sweep cannot choose from it; run "
            f"'rulelens tune tuning.length={length}', and sweep over the architectures that it names"
        )
    if job.extractor.get("max_length") != length:
        raise InputError("tuning.length is the length of the rules in a search, so leave out extractor.max_length")
    job.make_extractor().check_settings()


def _require_complete_trial(study: optuna.Study) -> None:
    if count_trials(study, TrialState.COMPLETE):
        return
    if count_trials(study, TrialState.RUNNING):
        raise InputError("another process is still doing the study's trials; repeat the command when it ends")
    raise InputError(
        "no trial's network learnt anything that rules could follow; raise tuning.trials, or lower "
        "search_space.weight_penalty and search_space.column_penalty"
    )


def _counted_trials(study: optuna.Study) -> str:
    return f"{counted(count_trials(study, *_ENDED), 'trial')} ({count_trials(study, TrialState.PRUNED)} pruned)"


def _describe(architecture: Architecture) -> str:
    return (
        f"{architecture.shape}, {architecture.activation}, dropout {architecture.dropout:.2g}, "
        f"learning rate {architecture.learning_rate:.2g}, weight decay {architecture.weight_decay:.2g}"
    )
