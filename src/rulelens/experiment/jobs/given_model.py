"""A job's ``--model``: matching its columns and classes to the data, and checking what had to be assumed."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from rulelens._core.atomic_files import digest
from rulelens._core.matrix import Array
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError, quote_some
from rulelens.evaluation.metrics import true_indices
from rulelens.experiment.config.job_settings import Job
from rulelens.method_selection.race import DROP_LEVEL, mcnemar_p_value
from rulelens.networks.adapters.model_files import files_of
from rulelens.networks.classes import are_positions, name_classes, respelled
from rulelens.networks.problem import Problem
from rulelens.schema.matching import CategoryMatcher

# The most columns or classes that a note or a message lists.
_LISTED = 64
_CLASSES_HINT = "name the model's classes in the order of its outputs with --classes A,B"
_COLUMNS_HINT = "give the columns in the order of the model's training with --columns A,B,C"


class GivenModel:
    """The model that a job's ``--model`` names, applied to the job's data."""

    def __init__(self, job: Job, dataset: Dataset) -> None:
        self._job = job
        self._dataset = dataset
        self._path = Path(str(job.model)).expanduser()
        self._assumes_class_order = False

    @cached_property
    def key(self) -> str:
        """A hash of all the model's files, and of how its answers are read."""
        if not self._path.is_file():
            raise InputError(f"the model file {self._path} does not exist")
        hashes = []
        for path in files_of(self._path):
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
        return digest(hashes, self._job.output, self._job.threshold, self._job.classes)

    @cached_property
    def whole(self) -> Problem:
        """The model on all rows, with its classes named as in the data."""
        problem = self._adapt(self._dataset.X, classes=self._listed_classes())
        if self._dataset.labels is not None:
            if not self._job.classes:
                names = self._names_in_target(problem)
                problem.network.classes = name_classes(None, len(names), names)
            self._check_assumptions(problem)
        return problem

    @property
    def notes(self) -> list[str]:
        """What was assumed, for the user to check."""
        problem = self.whole
        notes = []
        if problem.network.assumes_column_order:
            columns = quote_some(problem.schema.names, _LISTED)
            notes.append(f"The model's file names no columns, so it was given them in this order: {columns}.")
        if self._assumes_class_order:
            classes = quote_some(problem.classes.tolist(), _LISTED)
            notes.append(f"The model's file names no classes, so its outputs were taken in this order: {classes}.")
        return notes

    def split(self, train: Array, validation: Array | None) -> tuple[Problem, Problem | None]:
        """Return the model on the training rows and on the validation rows.

        The features are described from the training rows alone, since their ranges and categories guide the extractor.
        """
        whole = self.whole
        problem = whole
        if len(train) < len(whole):
            rows = self._dataset.rows(train)
            problem = self._adapt(rows, classes=whole.classes.tolist(), remembered=whole.network.output)
        if validation is None:
            return problem, None
        # The model must see a category that the training rows lack, though the rules cannot.
        rows = problem.schema.encode(self._dataset.rows(validation))
        return problem, Problem(problem.network, rows, whole.probabilities[validation])

    def _adapt(self, X: Any, **options: Any) -> Problem:
        job = self._job
        dataset = self._dataset
        return Problem.of(
            self._path,
            X,
            dataset.feature_names,
            output=job.output,
            threshold=job.threshold,
            spelling=dataset.spelling,
            **options,
        )

    def _listed_classes(self) -> list[Any] | None:
        """Return the names from ``--classes``, as the target spells them."""
        if not self._job.classes or self._dataset.labels is None:
            return self._job.classes or None
        matcher = CategoryMatcher(self._dataset.classes.tolist(), markers=(), has_missing=True)
        classes = []
        for name in self._job.classes:
            label = matcher.match(name)
            classes.append(name if label is None else label)
        return classes

    def _names_in_target(self, problem: Problem) -> list[Any]:
        """Return the target's label for each of the model's classes."""
        own = problem.classes.tolist()
        labels = self._dataset.classes.tolist()
        matching_labels = respelled(own, labels)
        if matching_labels is not None:
            return matching_labels
        are_only_positions = are_positions(own) and set(own).isdisjoint(labels)
        is_nameless = problem.network.output.labels is None or are_only_positions
        if not is_nameless or len(own) != len(labels):
            raise InputError(
                f"the model has the classes {quote_some(own)}, but the target has {quote_some(labels)}; {_CLASSES_HINT}"
            )
        self._assumes_class_order = True
        return labels

    def _check_assumptions(self, problem: Problem) -> None:
        """Stop where the true labels speak against the order in which the columns or the classes were taken."""
        truth = true_indices(problem.classes, self._dataset.labels, len(problem))
        is_right = problem.labels == truth
        accuracy = f"the model is right on {is_right.mean():.1%} of the rows"
        assumes_columns = problem.network.assumes_column_order and not self._job.dataset.columns
        columns = quote_some(problem.schema.names, _LISTED)
        if self._assumes_class_order and _fits_another_order(problem.labels, truth, len(problem.classes)):
            classes = quote_some(problem.classes.tolist(), _LISTED)
            message = f"with its outputs taken as {classes}, {accuracy}, and another order fits better; {_CLASSES_HINT}"
            if assumes_columns:
                message += f". Or else it takes its columns in another order than {columns}; {_COLUMNS_HINT}"
            raise InputError(message)
        largest_class_size = np.bincount(self._dataset.y).max()
        if assumes_columns and is_right.sum() <= largest_class_size:
            raise InputError(
                f"the model's file names no columns, so it was given them in the order {columns}. Then {accuracy}, "
                f"no better than the commonest class ({largest_class_size / len(problem):.1%}); {_COLUMNS_HINT}"
            )


def _fits_another_order(predicted: Array, truth: Array, class_count: int) -> bool:
    """Return whether the model would be clearly more accurate with its classes in another order."""
    confusion = np.zeros((class_count, class_count), np.int64)
    np.add.at(confusion, (predicted, truth), 1)
    _, best_order = linear_sum_assignment(confusion, maximize=True)
    is_right = predicted == truth
    would_be_right = best_order[predicted] == truth
    rows_gained = (would_be_right & ~is_right).sum()
    rows_lost = (is_right & ~would_be_right).sum()
    return mcnemar_p_value(rows_gained, rows_lost) < DROP_LEVEL
