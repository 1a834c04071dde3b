"""A job's data, folds and networks, which every extractor shares so that comparisons are paired."""

import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import Timeout

from rulelens import __version__
from rulelens._core.atomic_files import create_once, digest, lock, replacing
from rulelens._core.matrix import Array, Matrix
from rulelens.data.dataset import Dataset
from rulelens.data.load import load
from rulelens.data.preparation.fold_features import fit_features
from rulelens.data.preparation.folds import folds
from rulelens.errors import InputError
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.given_model import GivenModel
from rulelens.experiment.jobs.source_hash import source_key
from rulelens.experiment.jobs.tuning_rows import choosers
from rulelens.experiment.tracking.records import Identity
from rulelens.networks.base import MLPNetwork
from rulelens.networks.problem import Problem
from rulelens.networks.storage import DamagedNetworkError, load_mlp, save_network
from rulelens.schema import Schema


@dataclass(frozen=True)
class Fold:
    """A network with the rows that it may learn from, and those that score it. ``file`` holds a trained network."""

    train: Problem
    validation: Problem | None
    train_y: Array | None
    validation_y: Array | None
    validation_groups: Array | None
    file: Path | None


class JobContext:
    """All of a job that does not depend on the extractor."""

    def __init__(self, job: Job, dataset: Dataset | None = None) -> None:
        self.job, self.dataset = job, load(job.dataset) if dataset is None else dataset
        self.cache = job.tracking.folder / "cache"
        self.given = GivenModel(job, self.dataset) if job.model else None
        if self.given is None:
            self.dataset.require_labels()

    @cached_property
    def barred(self) -> Array:
        """A mask of the rows that chose a tuned architecture, and so may train its networks but never score them."""
        chosen_on = self.job.architecture.chosen_on
        if self.job.model or not chosen_on:
            return np.zeros(len(self.dataset), bool)
        return choosers(self.dataset, self.job.tracking.folder / chosen_on)

    @cached_property
    def splits(self) -> list[tuple[Array, Array]]:
        """The training and validation rows of each fold."""
        dataset = self.dataset
        if self.given is None:
            strata, copies = dataset.y, dataset.copies
        else:
            strata = self.given.whole.labels if dataset.labels is None else dataset.y
            # Rows are copies if they are so in the columns that the model takes.
            copies = self.given.whole.copies
        strata = strata + self.barred * (strata.max() + 1)
        splits = folds(strata, self.job.folds, self.job.seed, dataset.groups, copies)
        splits = [(train, validation[~self.barred[validation]]) for train, validation in splits]
        if not all(len(validation) for _, validation in splits):
            raise InputError(f"too few rows were kept from tuning to fill {self.job.folds} folds; lower folds=")
        return splits

    @cached_property
    def _network_key(self) -> str:
        if self.given is not None:
            return digest(self.given.key, __version__)
        job = self.job
        architecture = asdict(replace(job.architecture, chosen_on=None, tuned_for=None))
        return digest(job.feature_selection.name, architecture, job.training.results, __version__)

    @cached_property
    def identity(self) -> Identity:
        """The hashes of the job."""
        job, data = self.job, self.dataset.fingerprint
        problem = digest(data, self._network_key, job.folds, _rows_key(np.flatnonzero(self.barred)))
        block = digest(problem, job.seed)
        method = digest(job.extractor, source_key(job.extractor["_target_"]), __version__)
        whole = digest(block, method, job.consistency_seeds, job.final_fit, self.dataset.spelling.to_dict())
        return Identity(whole, data, block, problem, method)

    def features(self, rows: Array) -> tuple[Schema, Matrix]:
        """Fit the vocabularies, schema and feature selection on some rows."""
        return fit_features(self.dataset, rows, self.job.feature_selection, self.cache / "features")

    def encode(self, schema: Schema, rows: Array) -> Matrix:
        """Encode other rows by such a schema. A sparse matrix has no names by which to find the selected columns."""
        X, names = self.dataset.rows(rows), self.dataset.feature_names
        return schema.encode(X if names is None else X[:, pd.Index(names).get_indexer(schema.names)])

    def fold(self, index: int | None, wait: bool = True) -> Fold:
        """Return one fold, or with None the network of all rows."""
        train, validation = (np.arange(len(self.dataset)), None) if index is None else self.splits[index]
        return self.on_rows(train, validation, wait)

    def each_fold(self) -> Iterator[tuple[int, Fold]]:
        """Yield the numbered folds, putting off those whose network another process is training."""
        later = []
        for index in range(self.job.folds):
            try:
                fold = self.fold(index, wait=False)
            except Timeout:
                later.append(index)
            else:
                yield index, fold
        for index in later:
            yield index, self.fold(index)

    def on_rows(self, train: Array, validation: Array | None, wait: bool = True) -> Fold:
        """Return the fold of any split. Its network is trained at most once, whichever process asks first."""
        dataset, file = self.dataset, None
        if self.given is not None:
            problem, held = self.given.split(train, validation)
            problem.network.device = self._device
        else:
            spelling = dataset.spelling.to_dict()
            key = digest(dataset.fingerprint, spelling, self._network_key, self.job.seed, _rows_key(train))
            file = self.cache / "networks" / f"{key}.safetensors"
            problem = self._trained(train, file, wait)
            held = None if validation is None else Problem(problem.network, self.encode(problem.schema, validation))
        labels, groups = dataset.labels, dataset.groups
        return Fold(problem, held, _at(labels, train), _at(labels, validation), _at(groups, validation), file)

    @cached_property
    def _device(self) -> str:
        """Where networks are queried: on the training's device, unless that lacks float64 as Apple's GPUs do."""
        name = self.job.training.device
        # A cached network needs no torch, so it is not imported only to find no GPU.
        if name.startswith("mps") or name == "cpu" or (name == "auto" and not shutil.which("nvidia-smi")):
            return "cpu"
        from rulelens.networks.training.trainer import pick_device

        return pick_device(name)

    def _trained(self, rows: Array, file: Path, wait: bool) -> Problem:
        job, dataset, features = self.job, self.dataset, list[Any]()

        def write(draft: Path) -> None:
            from rulelens.networks.training.trainer import train

            features[:] = fitted = self.features(rows)
            network = train(*fitted, dataset.y[rows], dataset.classes, job.architecture, job.training, job.seed)
            save_network(network, draft)

        try:
            mlp = load_mlp(create_once(file, write, wait))
        except DamagedNetworkError:  # As after a power cut. The same rows and seed give it again.
            with lock(file, wait), replacing(file) as draft:
                write(draft)
            mlp = load_mlp(file)
        schema, matrix = features or self.features(rows)
        return Problem(MLPNetwork(schema, dataset.classes, replace(mlp, device=self._device)), matrix)


def _rows_key(rows: Array) -> str:
    return hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest()


def _at(values: Array | None, rows: Array | None) -> Any:
    return None if values is None or rows is None else values[rows]
