"""Cross-validation folds, and votes within groups."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens._core.splitting import stratified_parts
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError, quote_some


def folds(
    strata: Array, count: int, seed: int, groups: Array | None = None, copies: Array | None = None
) -> list[tuple[Array, Array]]:
    """Return the training and validation rows of each fold.

    Parameters
    ----------
    strata : each row's class; every class is spread as evenly as its size allows
    count : the number of folds
    seed : decides the order of the rows
    groups : each row's group, which stays within one fold
    copies : a number that identical rows share. They stay within one fold, unless they are in different groups;
        then the copies of a validation row are left out of that fold's training.
    """
    units = copies if groups is None else groups
    available = len(strata) if units is None else len(np.unique(units))
    if not 2 <= count <= available:
        what = "groups" if groups is not None else "rows" if copies is None else "different rows"
        raise InputError(f"cannot make {count} folds: it takes at least 2, and at most the {available} {what}")
    fold = stratified_parts(strata, count, seed, groups, copies)
    splits = []
    for index in range(count):
        is_scored = fold == index
        is_barred = is_scored if copies is None else np.isin(copies, copies[is_scored])
        if is_barred.all():
            raise InputError("the groups repeat one another's rows, so a fold has no other rows to train on")
        splits.append((np.flatnonzero(~is_barred), np.flatnonzero(is_scored)))
    return splits


def small_classes(dataset: Dataset, count: int) -> str:
    """Return a note on the classes that cannot appear in every one of ``count`` folds, if there are any."""
    votes = _votes(dataset.y, np.arange(len(dataset)) if dataset.groups is None else dataset.groups)
    small = dataset.classes[np.bincount(votes.indices) < count].tolist()
    what = "rows" if dataset.groups is None else "groups"
    note = f"Classes with fewer {what} than the {count} folds, which some folds lack: {quote_some(small)}"
    return f"{note} (--merge-below N merges rare classes)." if small else ""


def majority(values: Array, groups: Array) -> Array:
    """Return each group's commonest class index, in the order of the groups; a tie goes to the lowest."""
    return _votes(values, np.unique(groups, return_inverse=True)[1]).toarray().argmax(axis=1)


def _votes(classes: Array, groups: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(classes)), (groups, classes)))
