"""Cross-validation folds, and votes within groups."""

import numpy as np
from scipy import sparse

from rulelens.data.dataset import Dataset
from rulelens.errors import InputError, some
from rulelens.matrix import Array


def folds(strata: Array, count: int, seed: int, groups: Array | None = None) -> list[tuple[Array, Array]]:
    """Return the training and validation rows of each fold.

    Each class of ``strata`` is spread as evenly as its size allows, and each group stays within one fold.
    """
    classes, rng = np.unique(strata, return_inverse=True)[1], np.random.default_rng(seed)
    units = np.arange(len(classes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if not 2 <= count <= (available := units.max() + 1):
        what = "rows" if groups is None else "groups"
        raise InputError(f"cannot make {count} folds: it takes at least 2, and at most the {available} {what}")
    order = rng.permutation(available)
    fold = np.empty(available, np.intp)
    if groups is None:
        fold[order[np.argsort(classes[order], kind="stable")]] = np.arange(available) % count
    else:
        shares = _votes(classes, units).toarray() / np.bincount(classes)
        filled = np.zeros((count, shares.shape[1]))
        # Largest first, each group goes to the fold that holds least of its classes, or else least of all.
        for group in order[np.argsort(-np.bincount(units)[order], kind="stable")]:
            fold[group] = np.argmin(filled @ (shares[group] + 1e-9))
            filled[fold[group]] += shares[group]
    return [(np.flatnonzero(fold[units] != index), np.flatnonzero(fold[units] == index)) for index in range(count)]


def small_classes(dataset: Dataset, count: int) -> str:
    """Return a note on the classes that cannot appear in every one of ``count`` folds, if there are any."""
    votes = _votes(dataset.y, np.arange(len(dataset)) if dataset.groups is None else dataset.groups)
    small = dataset.classes[np.bincount(votes.indices) < count].tolist()
    what = "rows" if dataset.groups is None else "groups"
    note = f"Classes with fewer {what} than the {count} folds, which some folds lack: {some(small)}"
    return f"{note} (--merge-below N merges rare classes)." if small else ""


def majority(values: Array, groups: Array) -> Array:
    """Return each group's commonest class index, in the order of the groups; a tie goes to the lowest."""
    return _votes(values, np.unique(groups, return_inverse=True)[1]).toarray().argmax(axis=1)


def _votes(classes: Array, groups: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(classes)), (groups, classes)))
