"""Cross-validation folds, and majority votes within groups."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens._core.splitting import stratified_parts
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError, quote_some

_MIN_FOLDS = 2


def folds(
    strata: Array, count: int, seed: int, groups: Array | None = None, copies: Array | None = None
) -> list[tuple[Array, Array]]:
    """Split rows into stratified cross-validation folds.

    Parameters
    ----------
    strata : ndarray
        Each row's class, as in `Dataset.strata`. Every class is spread over the folds as evenly as its size allows.
    count : int
        The number of folds.
    seed : int
        Decides which rows go to which fold.
    groups : ndarray, optional
        Each row's group, which stays within one fold.
    copies : ndarray, optional
        A number that identical rows share. They stay within one fold, unless they are in different groups. Then the
        copies of a validation row are left out of that fold's training rows.

    Returns
    -------
    list of (ndarray, ndarray)
        The positions of each fold's training rows and validation rows.

    Examples
    --------
    >>> classes = np.array([0, 0, 0, 0, 1, 1])
    >>> [classes[validation].tolist() for _, validation in folds(classes, count=2, seed=0)]
    [[0, 0, 1], [0, 0, 1]]
    """
    _check_fold_count(count, len(strata), groups, copies)
    fold_of_row = stratified_parts(strata, count, seed, groups, copies)
    splits = []
    for fold in range(count):
        is_validation = fold_of_row == fold
        is_training = ~is_validation
        if copies is not None:
            is_training &= ~np.isin(copies, copies[is_validation])
        if not is_training.any():
            raise InputError("the groups repeat one another's rows, so a fold has no other rows to train on")
        splits.append((np.flatnonzero(is_training), np.flatnonzero(is_validation)))
    return splits


def _check_fold_count(count: int, row_count: int, groups: Array | None, copies: Array | None) -> None:
    if groups is not None:
        available = len(np.unique(groups))
        unit = "groups"
    elif copies is not None:
        available = len(np.unique(copies))
        unit = "different rows"
    else:
        available = row_count
        unit = "rows"
    if not _MIN_FOLDS <= count <= available:
        raise InputError(
            f"cannot make {count} folds from {available} {unit}; "
            f"there must be at least {_MIN_FOLDS} folds, and no more folds than {unit}"
        )


def small_classes_note(dataset: Dataset, count: int) -> str:
    """Return a note on the classes that are too small to be in each of ``count`` folds, or "" if there are none."""
    if dataset.gives_number:
        return ""
    if dataset.groups is None:
        unit = "rows"
        class_sizes = np.bincount(dataset.y)
    else:
        unit = "groups"
        # The table stores one entry for each group in which a class occurs.
        class_sizes = np.bincount(_count_by_group_and_class(dataset.groups, dataset.y).indices)

    small = dataset.classes[class_sizes < count].tolist()
    if not small:
        return ""
    return (
        f"Classes with fewer {unit} than the {count} folds, which some folds lack: {quote_some(small)} "
        "(--merge-below N merges rare classes)."
    )


def majority_by_group(values: Array, groups: Array, weights: Array | None = None) -> Array:
    """Return the commonest class of each group.

    Parameters
    ----------
    values : ndarray
        Each row's class, as a number from 0.
    groups : ndarray
        Each row's group.
    weights : ndarray, optional
        The weight of each row's vote.

    Returns
    -------
    ndarray
        A class for each group, in the sorted order of the groups. A tie goes to the lowest class.

    Examples
    --------
    >>> majority_by_group(np.array([2, 2, 1, 0]), groups=np.array([7, 7, 7, 3])).tolist()
    [0, 2]
    """
    _, group_codes = np.unique(groups, return_inverse=True)
    votes = _count_by_group_and_class(group_codes, values, weights)
    return votes.toarray().argmax(axis=1)


def _count_by_group_and_class(groups: Array, classes: Array, weights: Array | None = None) -> sparse.csr_array:
    """Return a table of row counts, with a row for each group and a column for each class."""
    counts = np.ones(len(classes)) if weights is None else weights
    return sparse.csr_array((counts, (groups, classes)))
