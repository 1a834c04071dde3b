"""Opening the Optuna study of a search, and counting its trials."""

from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from rulelens._core.atomic_files import lock
from rulelens.errors import InputError
from rulelens.experiment.config.credentials import describe, redact
from rulelens.experiment.config.job_settings import SearchSpace
from rulelens.experiment.tuning.search_space import starting_params

_TRIALS_BEFORE_PRUNING = 5  # No trial is pruned until this many are complete, and give a median to compare with.
_QUEUED_PARAMS = "queued_params"  # An attribute of a trial, which may be killed before it has drawn them.
_KEEPS_COPIES_TOGETHER = "keeps_copies_together"  # An attribute that old studies lack.


def open_study(name: str, url: str | None, path: Path, space: SearchSpace, objective_count: int) -> optuna.Study:
    """Open a study, or create it and queue the architectures to start from.

    Parameters
    ----------
    name : str
        The study's name in the storage.
    url : str or None
        A database. Without one, the study is a journal file.
    path : Path
        The journal's path without its suffix. Locks are kept beside it in either case.
    space : SearchSpace
        What the study may try.
    objective_count : int
        The number of figures that a trial gives, each of which should be high.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Two processes must not create the tables of Optuna's database at once.
    with lock(path.with_name("storage")):
        try:
            study = optuna.create_study(
                storage=url or _journal(path.with_suffix(".jsonl")),
                study_name=name,
                directions=["maximize"] * objective_count,
                pruner=optuna.pruners.MedianPruner(n_startup_trials=_TRIALS_BEFORE_PRUNING),
                load_if_exists=True,
            )
        except Exception as error:  # Each database driver raises its own kinds.
            storage = redact(url or str(path.parent))
            raise InputError(f"cannot use the Optuna storage {storage}: {describe(error)}") from None
        if count_trials(study) == 0:
            study.set_user_attr(_KEEPS_COPIES_TOGETHER, True)
        for params in starting_params(space):
            study.enqueue_trial(params, {_QUEUED_PARAMS: params}, skip_if_exists=True)
    return study


def queue_again(study: optuna.Study, trial: FrozenTrial) -> None:
    """Queue the parameters that a killed trial was queued with, or else those that it had drawn."""
    params = trial.user_attrs.get(_QUEUED_PARAMS, trial.params)
    study.enqueue_trial(params, {_QUEUED_PARAMS: params})


def _journal(path: Path) -> JournalStorage:
    # Optuna's own lock is a file that stays after its process is killed. Ours is freed by the system.
    file_lock: Any = lock(path)
    return JournalStorage(JournalFileBackend(str(path), file_lock))


def keeps_copies_together(study: optuna.Study) -> bool:
    """Return whether the study's trials were done on a split that keeps identical rows together."""
    return _KEEPS_COPIES_TOGETHER in study.user_attrs


def count_trials(study: optuna.Study, *states: TrialState) -> int:
    """Return the number of trials in these states, or of all trials if no state is given."""
    return len(study.get_trials(deepcopy=False, states=states or None))
