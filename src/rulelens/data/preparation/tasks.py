"""The task to learn: a number, all classes, rare classes merged into one, or the largest class against the rest."""

from dataclasses import replace

import numpy as np

from rulelens._core.decimals import number_text
from rulelens._core.matrix import Array
from rulelens.data.data_settings import DataSettings
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError, quote_some

MAX_CLASSES = 1000
# Beyond this many classes, a class must have two rows on average. Otherwise the target is likely an identifier.
_CLASSES_ALWAYS_ALLOWED = 20
# The sample of a binary task is part of the data set, so runs with different seeds share it.
_SAMPLING_SEED = 0


def merge_rare_classes(dataset: Dataset, min_rows: int) -> Dataset:
    """Merge the classes of fewer than ``min_rows`` rows into one named ``other``, if there are at least two."""
    is_rare = np.bincount(dataset.y) < min_rows
    rare_classes = dataset.classes[is_rare].tolist()
    if len(rare_classes) < 2:
        return dataset

    taken_names = {str(label) for label in dataset.classes[~is_rare]}
    name = "other"
    while name in taken_names:
        name += " (merged)"
    note = f"{len(rare_classes)} classes of fewer than {min_rows} rows are merged into {name!r}"
    return _merge_classes(dataset, is_rare, name).with_note(f"{note}: {quote_some(rare_classes)}")


def balanced_binary(dataset: Dataset) -> Dataset:
    """Set the largest class against as many rows of the other classes. The larger of the two sides is sampled."""
    largest = np.bincount(dataset.y).argmax()
    label = dataset.classes.tolist()[largest]
    positive_rows = np.flatnonzero(dataset.y == largest)
    negative_rows = np.flatnonzero(dataset.y != largest)
    size = min(len(positive_rows), len(negative_rows))

    rng = np.random.default_rng(_SAMPLING_SEED)
    positive_sample = rng.choice(positive_rows, size, replace=False)
    negative_sample = rng.choice(negative_rows, size, replace=False)
    rows = np.sort(np.concatenate([positive_sample, negative_sample]))

    if len(dataset.classes) > 2:
        is_other_class = np.arange(len(dataset.classes)) != largest
        dataset = _merge_classes(dataset, is_other_class, f"not {label}")
    return dataset.take(rows).with_note(f"binary task: {size:,} rows of {label!r} against {size:,} others")


def check_classes(dataset: Dataset) -> None:
    """Raise `InputError` if the labels have too few or too many classes for a classification task."""
    classes = dataset.classes.tolist()
    if len(classes) < 2:
        raise InputError(f"every row has the one class {classes[0]!r}, and a classifier needs at least two")

    classes_recur = len(classes) <= max(_CLASSES_ALWAYS_ALLOWED, len(dataset) / 2)
    if len(classes) > MAX_CLASSES or not classes_recur:
        raise InputError(
            f"the target has {len(classes):,} different values in {len(dataset):,} rows ({quote_some(classes)}), "
            f"but a classifier needs at most {MAX_CLASSES:,} classes, with two rows each on average; "
            "choose another --target, merge rare classes with --merge-below, or give --task regression for amounts"
        )


def check_numbers(dataset: Dataset, settings: DataSettings) -> None:
    """Raise `InputError` if a target of numbers is constant, or if the settings treat it as classes."""
    name = dataset.number_name
    if settings.binary or settings.merge_below:
        option = "--binary" if settings.binary else "--merge-below"
        raise InputError(
            f"{option} regroups classes, but the target {name!r} is a number to predict; leave it out, "
            "or give --task classification if each number is a class"
        )
    if np.ptp(dataset.y) == 0:
        raise InputError(
            f"the target {name!r} is {number_text(dataset.y[0])} in every row, so there is nothing to predict; "
            "choose another --target"
        )


def _merge_classes(dataset: Dataset, is_merged: Array, name: str) -> Dataset:
    """Give some classes one name. The other labels become strings too, so that all can be sorted."""
    class_names = np.array([str(label) for label in dataset.classes], dtype=object)
    class_names[is_merged] = name
    return replace(dataset, labels=class_names[dataset.y])
