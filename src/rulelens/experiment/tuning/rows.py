"""Which rows a search uses, and which are held out to measure its winner."""

from dataclasses import dataclass, replace

import numpy as np

from rulelens._core.matrix import Array
from rulelens.data.dataset import Dataset
from rulelens.data.preparation.folds import folds
from rulelens.errors import InputError
from rulelens.experiment.config.job_settings import TuningJob


@dataclass(frozen=True)
class TuningSplit:
    """The rows of a search, as positions in the data set.

    Attributes
    ----------
    searched : array
        The rows on which trials are trained and scored.
    held_out : array
        The rows that no trial sees.
    folds : list of (array, array)
        The training and validation rows of each fold of ``searched``.
    """

    searched: Array
    held_out: Array
    folds: list[tuple[Array, Array]]


def split_rows(job: TuningJob, dataset: Dataset, copies: Array | None) -> TuningSplit:
    """Split a data set for a search. Its groups stay together, and so do the rows that share a number in ``copies``."""
    outer_folds = folds(dataset.strata, job.tuning.holdout, job.seed, dataset.groups, copies)
    searched, held_out = outer_folds[0]

    searched_groups = None if dataset.groups is None else dataset.groups[searched]
    searched_copies = None if copies is None else copies[searched]
    inner_folds = folds(dataset.strata[searched], job.tuning.folds, job.seed, searched_groups, searched_copies)
    in_dataset = [(searched[train], searched[validation]) for train, validation in inner_folds]
    return TuningSplit(searched, held_out, in_dataset)


def split_rows_of_old_study(job: TuningJob, dataset: Dataset, copies: Array) -> TuningSplit:
    """Return the split of a study from rulelens 0.1, which did not keep identical rows together.

    The trials go on with the same rows, so that they stay comparable. Held-out rows that are copies of searched rows
    are dropped, and `InputError` is raised if that leaves less than half of them.
    """
    split = split_rows(job, dataset, copies=None)
    is_copy = np.isin(copies[split.held_out], copies[split.searched])
    held_out = split.held_out[~is_copy]
    intended_count = len(dataset) / job.tuning.holdout
    if len(held_out) < intended_count / 2:
        raise InputError(
            "this study began before identical rows were kept in one fold, and most of its held-out rows are "
            "copies of those that it searched on; start a new one with another seed="
        )
    return replace(split, held_out=held_out)
