"""A job's data, folds and networks. Every extractor gets the same ones, so that comparisons are paired."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import Timeout

from rulelens import __version__
from rulelens._core.atomic_files import create_once, digest, lock, replacing
from rulelens._core.matrix import Array, Matrix
from rulelens.data.dataset import Dataset, at_rows
from rulelens.data.load import load
from rulelens.data.preparation.fold_features import fit_features
from rulelens.data.preparation.folds import folds
from rulelens.errors import InputError
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.given_model import GivenModel
from rulelens.experiment.jobs.source_hash import source_key
from rulelens.experiment.jobs.tuning_rows import find_tuning_rows
from rulelens.experiment.tracking.records import Identity
from rulelens.extractors.base import Extractor
from rulelens.networks.adapters.rereading import reread
from rulelens.networks.base import MLPNetwork
from rulelens.networks.options import ModelOptions
from rulelens.networks.problem import Problem
from rulelens.networks.storage import DamagedNetworkError, load_mlp, save_network
from rulelens.networks.thresholds import require_two_classes
from rulelens.networks.training import trainer
from rulelens.networks.training.device import CPU, pick_device
from rulelens.schema import Schema

# A fit holds its queries, whose memory has a limit, and several forms of the data.
_FIT_BYTES = 1.5 * 2**30
_DATA_COPIES_IN_A_FIT = 8
_BYTES_PER_VALUE = 8


@dataclass(frozen=True)
class Fold:
    """A network with its training rows and its validation rows.

    Attributes
    ----------
    train : Problem
        The network on the rows from which it and the rules may learn.
    validation : Problem or None
        The network on the rows that score the rules. The fit on all rows has none.
    train_y, validation_y : array or None
        The true labels or numbers of those rows, if the data has any.
    validation_groups : array or None
        The group of each validation row, if the data has groups.
    file : Path or None
        The cached network, if the job trains its own.
    """

    train: Problem
    validation: Problem | None
    train_y: Array | None
    validation_y: Array | None
    validation_groups: Array | None
    file: Path | None


class JobContext:
    """All parts of a job that do not depend on the extractor.

    Parameters
    ----------
    job : Job
        The job's settings.
    dataset : Dataset, optional
        The job's data, if it is already loaded.

    Attributes
    ----------
    loaded : Dataset
        The job's data.
    given : GivenModel or None
        The job's ``--model`` or ``--predictions``, or None if rulelens trains the networks.
    """

    def __init__(self, job: Job, dataset: Dataset | None = None) -> None:
        self.job = job
        self.loaded = load(job.dataset) if dataset is None else dataset
        self.cache = job.tracking.folder / "cache"
        self.given = None if job.trains_network else GivenModel(job, self.loaded)
        if self.given is None:
            self._check_trained_reading()

    def _check_trained_reading(self) -> None:
        """Refuse, before any training, settings that do not suit the answers of a network for this target."""
        job = self.job
        dataset = self.loaded
        dataset.require_labels()
        if dataset.gives_number and (job.threshold is not None or job.label is not None):
            raise InputError(
                f"--threshold and --label apply to classes, but the target {dataset.number_name!r} is a number. Leave "
                "them out; to cut a trained network's number, give it as --model, with --output number and --threshold"
            )
        if job.threshold is not None and job.output == "number":
            raise InputError("--output number explains the network's probability, and --threshold cuts it; give one")
        if job.threshold is not None:
            require_two_classes(len(dataset.classes), job.threshold)

    @property
    def dataset(self) -> Dataset:
        """The rows that take part, which a given model is asked about. Folds hold positions among them."""
        return self.loaded if self.given is None else self.given.dataset

    @property
    def gives_number(self) -> bool:
        """Whether the job's networks predict a number, and not a class."""
        if self.given is not None:
            return self.given.whole.gives_number
        return self.loaded.gives_number or self.job.output == "number"

    @cached_property
    def is_tuning_row(self) -> Array:
        """A mask of the rows on which the architecture was tuned. They may train its networks, but never score them."""
        chosen_on = self.job.architecture.chosen_on
        if self.given is not None or not chosen_on:
            return np.zeros(len(self.dataset), bool)
        return find_tuning_rows(self.dataset, self.job.tracking.folder / chosen_on)

    @cached_property
    def splits(self) -> list[tuple[Array, Array]]:
        """The training rows and the validation rows of each fold."""
        # With a given model, rows are copies if they are so in the columns that the model takes.
        copies = self.dataset.copies if self.given is None else self.given.whole.copies
        splits = []
        for train, validation in folds(self._strata(), self.job.folds, self.job.seed, self.dataset.groups, copies):
            validation = validation[~self.is_tuning_row[validation]]
            if len(validation) == 0:
                raise InputError(f"too few rows were held out of tuning to fill {self.job.folds} folds; lower folds=")
            splits.append((train, validation))
        return splits

    def _strata(self) -> Array:
        """Return each row's stratum, with the tuning rows apart so that the others are dealt out evenly."""
        strata = self._strata_of_answers()
        stratum_count = strata.max() + 1
        offsets = np.where(self.is_tuning_row, stratum_count, 0)
        return strata + offsets

    def _strata_of_answers(self) -> Array:
        """Return each row's class or range of numbers: of the target or, in data without one, of the model's answer."""
        if self.given is not None and self.dataset.labels is None:
            return self.given.whole.strata
        return self.dataset.strata

    @cached_property
    def identity(self) -> Identity:
        """The hashes that identify the job in the store."""
        job = self.job
        data = self.loaded.fingerprint
        # A given model has no tuning rows, and must not be loaded only to find that out.
        tuning_rows = _hash_rows(np.flatnonzero(self.is_tuning_row if self.given is None else []))
        # These two are left out unless they are set, so that jobs without them keep their identity.
        threshold = [] if job.threshold is None or self.given is not None else [job.threshold]
        sensitive = [job.sensitive] if job.sensitive else []
        problem = digest(data, self._network_key, job.folds, tuning_rows, *threshold)
        block = digest(problem, job.seed)
        method = method_key(job)
        whole_job = digest(
            block, method, job.consistency_seeds, job.final_fit, self.loaded.spelling.to_dict(), *sensitive
        )
        return Identity(job=whole_job, data=data, block=block, problem=problem, method=method)

    @cached_property
    def _network_key(self) -> str:
        """A hash of all that decides a network, other than its rows and its seed."""
        if self.given is not None:
            return digest(self.given.key, __version__)
        job = self.job
        architecture = replace(job.architecture, chosen_on=None, tuned_for=None)
        explains_probability = self.gives_number and not self.loaded.gives_number
        reading = [job.output, job.label] if explains_probability else []
        return digest(job.feature_selection.name, architecture.settings, job.training.results, __version__, *reading)

    def features(self, rows: Array) -> tuple[Schema, Matrix]:
        """Fit the vocabularies and the feature selection on some rows, and return the schema and the encoded rows."""
        return fit_features(self.dataset, rows, self.job.feature_selection, self.cache / "features")

    def encode(self, schema: Schema, rows: Array) -> Matrix:
        """Encode other rows by a schema from `features`."""
        X = self.dataset.rows(rows)
        names = self.dataset.feature_names
        if names is not None:  # A sparse matrix has no names by which the schema could find the selected columns.
            X = X[:, pd.Index(names).get_indexer(schema.names)]
        return schema.encode(X)

    def fold(self, index: int | None, wait: bool = True) -> Fold:
        """Return the fold of this index or, for None, the fit on all rows. `on_rows` explains ``wait``."""
        if index is None:
            return self.on_rows(np.arange(len(self.dataset)), None, wait)
        train, validation = self.splits[index]
        return self.on_rows(train, validation, wait)

    def each_fold(self, indices: Iterable[int | None]) -> Iterator[tuple[int | None, Fold]]:
        """Yield each of some indices with its `fold`. Those whose network another process is training come last."""
        postponed = []
        for index in indices:
            try:
                fold = self.fold(index, wait=False)
            except Timeout:
                postponed.append(index)
            else:
                yield index, fold
        for index in postponed:
            yield index, self.fold(index)

    @property
    def has_cached_network(self) -> bool:
        """Whether an earlier job has trained the network of the first fold."""
        train_rows, _ = self.splits[0]
        return self._network_file(train_rows).exists()

    def may_fork(self, extractors: Iterable[Extractor]) -> bool:
        """Return whether fits with these extractors stay within what `in_forks` allows, and lose nothing by it.

        Under a time limit, a fit that has fewer cores would give worse rules.
        """
        if self.given is not None or pick_device(self.job.training.device) != CPU:
            return False
        return not any(extractor.is_outside or extractor.time_limit is not None for extractor in extractors)

    @property
    def fit_bytes(self) -> float:
        """A generous guess at the memory that one fit takes."""
        X = self.dataset.X
        data_bytes = X.memory_usage(deep=True).sum() if isinstance(X, pd.DataFrame) else X.size * _BYTES_PER_VALUE
        return _FIT_BYTES + _DATA_COPIES_IN_A_FIT * data_bytes

    def on_rows(self, train: Array, validation: Array | None, wait: bool = True) -> Fold:
        """Return the fold of any split. Its network is trained at most once, by the first process that asks.

        Parameters
        ----------
        train, validation : array of int
            The positions of the rows. ``validation`` may be None.
        wait : bool
            Whether to wait for another process that is training the network. Otherwise `filelock.Timeout` is raised.
        """
        file = None
        validation_problem = None
        if self.given is not None:
            train_problem, validation_problem = self.given.split(train, validation)
            train_problem.network.device = self._query_device
        else:
            file = self._network_file(train)
            train_problem = self._load_or_train(train, file, wait)
            if validation is not None:
                validation_rows = self.encode(train_problem.schema, validation)
                validation_problem = Problem(
                    train_problem.network, validation_rows, weights=at_rows(self.dataset.weights, validation)
                )
        return Fold(
            train=train_problem,
            validation=validation_problem,
            train_y=at_rows(self.dataset.labels, train),
            validation_y=at_rows(self.dataset.labels, validation),
            validation_groups=at_rows(self.dataset.groups, validation),
            file=file,
        )

    def _network_file(self, rows: Array) -> Path:
        spelling = self.dataset.spelling.to_dict()
        key = digest(self.dataset.fingerprint, spelling, self._network_key, self.job.seed, _hash_rows(rows))
        return self.cache / "networks" / f"{key}.safetensors"

    def _load_or_train(self, rows: Array, file: Path, wait: bool) -> Problem:
        job = self.job
        classes = self.dataset.classes
        gives_number = self.dataset.gives_number
        weights = at_rows(self.dataset.weights, rows)

        @cache
        def fitted_features() -> tuple[Schema, Matrix]:
            return self.features(rows)

        def train_into(draft: Path) -> None:
            schema, matrix = fitted_features()
            y = self.dataset.y[rows]
            network = trainer.train(
                schema, matrix, y, classes, job.architecture, job.training, job.seed, weights, gives_number=gives_number
            )
            save_network(network, draft)

        create_once(file, train_into, wait)
        try:
            mlp = load_mlp(file)
        except DamagedNetworkError:  # As after a power cut. The same rows and seed give the same network again.
            with lock(file, wait), replacing(file) as draft:
                train_into(draft)
            mlp = load_mlp(file)
        schema, matrix = fitted_features()
        network = MLPNetwork(schema, classes, replace(mlp, device=self._query_device), gives_number=gives_number)
        reading = ModelOptions(output=job.output, threshold=job.threshold, label=job.label)
        problem = Problem(reread(network, reading), matrix, weights=weights)
        problem.require_varying()
        return problem

    @cached_property
    def _query_device(self) -> str:
        """Where networks are queried: on the training's device, unless that lacks float64 as Apple's GPUs do."""
        name = self.job.training.device
        return CPU if name.startswith("mps") else pick_device(name)


def method_key(job: Job) -> str:
    """Return a hash of the job's extractor and all its settings."""
    return digest(job.method_settings, source_key(job.extractor["_target_"]), __version__)


def _hash_rows(rows: Array) -> str:
    return hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest()
