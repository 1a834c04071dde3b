"""The paper's tasks: all classes, rare classes merged, or the largest class against the rest."""

from dataclasses import replace

import numpy as np

from rulelens._core.matrix import Array
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError, quote_some

MAX_CLASSES = 1000


def merge_rare(dataset: Dataset, below: int) -> Dataset:
    """Merge the classes of fewer than ``below`` rows into one, named ``other``."""
    rare = np.bincount(dataset.y) < below
    if rare.sum() < 2:
        return dataset
    kept, name = {str(label) for label in dataset.classes[~rare]}, "other"
    while name in kept:
        name += " (merged)"
    note = f"{rare.sum()} classes of fewer than {below} rows are merged into {name!r}: "
    return _relabel(dataset, rare, name, note + quote_some(dataset.classes[rare].tolist()))


def balanced_binary(dataset: Dataset) -> Dataset:
    """Set the largest class against as many rows of the others; the larger side is sampled."""
    largest = np.bincount(dataset.y).argmax()
    label = dataset.classes.tolist()[largest]
    sides = np.flatnonzero(dataset.y == largest), np.flatnonzero(dataset.y != largest)
    size = min(map(len, sides))
    # The sample belongs to the data set, so runs with different seeds share it.
    rng = np.random.default_rng(0)
    rows = np.sort(np.concatenate([rng.choice(side, size, replace=False) for side in sides]))
    note = f"binary task: {size:,} rows of {label!r} against {size:,} others"
    if len(dataset.classes) == 2:
        return replace(dataset, notes=(*dataset.notes, note)).take(rows)
    return _relabel(dataset, np.arange(len(dataset.classes)) != largest, f"not {label}", note).take(rows)


def check_classes(dataset: Dataset) -> None:
    """Refuse labels that do not make a classification task."""
    classes = dataset.classes.tolist()
    if len(classes) < 2:
        raise InputError(f"every row has the one class {classes[0]!r}, and a classifier needs at least two")
    if len(classes) > min(MAX_CLASSES, max(20, len(dataset) / 2)):
        raise InputError(
            f"the target has {len(classes):,} different values in {len(dataset):,} rows ({quote_some(classes)}), "
            f"but a classifier needs at most {MAX_CLASSES:,} classes that recur; "
            "choose another --target, or merge rare classes with --merge-below"
        )


def _relabel(dataset: Dataset, merged: Array, name: str, note: str) -> Dataset:
    names = np.array([str(label) for label in dataset.classes], dtype=object)
    names[merged] = name
    return replace(dataset, labels=names[dataset.y], notes=(*dataset.notes, note))
