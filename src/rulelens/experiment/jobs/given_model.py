"""A job's ``--model`` or ``--predictions``: matching its columns and classes to the data, and checking assumptions."""

from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from rulelens._core.atomic_files import digest
from rulelens._core.gaps import r_squared
from rulelens._core.matrix import Array
from rulelens.data.data_settings import TextSettings
from rulelens.data.dataset import Dataset, at_rows
from rulelens.errors import InputError, counted, quote_some
from rulelens.evaluation.metrics import true_indices
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.model_source import ModelSource
from rulelens.experiment.jobs.query_budget import QueryBudget
from rulelens.method_selection.losses import mcnemar_p_value
from rulelens.method_selection.race import DROP_LEVEL
from rulelens.networks import text
from rulelens.networks.adapters.dispatch import open_model
from rulelens.networks.classes import are_positions, name_classes, respelled
from rulelens.networks.options import ModelOptions
from rulelens.networks.problem import Problem
from rulelens.schema.matching import CategoryMatcher

# The most columns or classes that a note or a message lists.
_LISTED = 64
_CLASSES_HINT = "name the model's classes in the order of its outputs with --classes A,B"
_NAMELESS_MODEL = "The model's file names no classes, so its outputs"
_COLUMNS_HINT = "give the columns in the order of the model's training with --columns A,B,C"


class GivenModel:
    """The model that a job's ``--model`` names, or its saved predictions, applied to the job's data.

    The model is loaded once, and asked about each of the data's rows once.

    Parameters
    ----------
    job : Job
        The settings.
    dataset : Dataset
        The job's data.

    Attributes
    ----------
    source : ModelSource or None
        Where the model comes from. Saved predictions have none.
    """

    def __init__(self, job: Job, dataset: Dataset) -> None:
        self._job = job
        self._loaded = dataset
        self._assumes_class_order = False
        self.source = ModelSource(job.model, job.tracking) if job.model else None

    @cached_property
    def key(self) -> str:
        """A hash of the model or the predictions, and of how the answers are read."""
        job = self._job
        contents = self._loaded.predictions_hash if self.source is None else self.source.contents
        # These are left out unless they are set, so that jobs without them keep their identity.
        optional = {"label": job.label, "max_queries": job.max_queries}
        given = [(name, value) for name, value in optional.items() if value is not None]
        return digest(contents, job.output, job.threshold, job.classes, *given)

    @cached_property
    def dataset(self) -> Dataset:
        """The rows that the model has answered. They are a sample if a text model is too slow for all."""
        origins = self._answered.network.origins
        if origins is None or len(origins) == len(self._loaded):
            return self._loaded
        return self._loaded.take(origins)

    @cached_property
    def whole(self) -> Problem:
        """The model on the rows of `dataset`, with its classes or its number named as in the data."""
        problem = self._answered
        if self.dataset.labels is None:
            return problem
        self._check_same_task(problem)
        if not problem.gives_number:
            if not self._job.classes:
                names = self._names_in_target(problem)
                problem.network.classes = name_classes(None, len(names), names)
            self._check_assumptions(problem)
        elif self.dataset.gives_number:
            if not self._job.classes and problem.network.output.class_measure is None:
                problem.network.classes = self.dataset.classes
            self._check_column_order(problem)
        else:
            self._check_measured_class(problem)
        return problem

    @cached_property
    def budget(self) -> QueryBudget:
        """The queries that the job may make, and those that it has made."""
        return QueryBudget(self._answered.network, self._job.fitted_folds, self._job.final_fit)

    @property
    def notes(self) -> list[str]:
        """What was assumed, for the user to check, and how often the model was asked."""
        problem = self.whole
        notes = []
        if problem.network.assumes_column_order:
            columns = quote_some(problem.schema.columns, _LISTED)
            notes.append(f"The model's file names no columns, so it was given them in this order: {columns}.")
        if self._assumes_class_order:
            classes = quote_some(problem.classes.tolist(), _LISTED)
            subject = "The predictions name no classes, so they" if self.source is None else _NAMELESS_MODEL
            notes.append(f"{subject} were taken in this order: {classes}.")
        if len(self.dataset) < len(self._loaded):
            notes.append(f"Only the {len(self.dataset):,} rows that the model answered were used.")
        if isinstance(problem.network, text.TextNetwork) and self._job.dataset.text != TextSettings():
            notes.append("The model reads raw text, so --text, --language, --numbers and --min-documents did nothing.")
        if self.budget.limit is not None:
            note = f"The model was asked {counted(self.budget.used or 0, 'time')} in all"
            repeat = "" if self._job.max_queries else f"; --max-queries {self.budget.limit} repeats this run"
            notes.append(f"{note}{repeat}.")
        return notes

    def split(self, train: Array, validation: Array | None) -> tuple[Problem, Problem | None]:
        """Return the model on some training rows and on validation rows, which are positions in `dataset`.

        The features are described from the training rows alone, since their ranges and categories guide the extractor.
        """
        whole = self.whole
        adapted = whole if len(train) == len(whole) else self._adapt_again(train)
        network = copy(adapted.network)
        network.classes = whole.classes
        answers = whole.answers[train]
        network.remember(adapted.rows, answers)
        self.budget.grant(network, is_final_fit=validation is None)
        weights = self.dataset.weights
        problem = Problem(network, adapted.rows, answers, at_rows(weights, train), adapted.origins)
        if validation is None:
            return problem, None
        # The model must see a category that the training rows lack, though the rules cannot.
        rows = problem.schema.encode(self.dataset.rows(validation))
        return problem, Problem(network, rows, whole.answers[validation], at_rows(weights, validation))

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """The fields of `ModelOptions` that hold for all fits."""
        job = self._job
        return {
            "feature_names": self._loaded.feature_names,
            "output": job.output,
            "threshold": job.threshold,
            "label": job.label,
            "trust_pickle": job.trust_pickle,
            "spelling": self._loaded.spelling,
        }

    @cached_property
    def _model(self) -> Any:
        """The loaded model, or the predictions for all rows."""
        dataset = self._loaded
        if self.source is None:
            assert dataset.predictions is not None
            return dataset.predictions.squeeze(axis="columns")
        options = ModelOptions(classes=self._listed_classes(), **self._settings)
        with self.source.named_in_errors():
            model = open_model(self.source.location, options)
        if isinstance(model, str | Path):  # A Hugging Face model must be told which column is its text.
            return text.remembering(model, dataset.X, options, list(dataset.text_specs))
        return model

    @cached_property
    def _answered(self) -> Problem:
        return Problem.of(
            self._model,
            self._loaded.X,
            classes=self._listed_classes(),
            max_queries=self._job.max_queries,
            time_limit=self._job.total_time_limit,
            **self._settings,
        )

    def _adapt_again(self, rows: Array) -> Problem:
        """Return the model with the features of some rows, which it has answered already."""
        network = self.whole.network
        model = self._model
        max_queries = None
        if self.source is None:
            model = model.iloc[rows]
        elif isinstance(network, text.TextNetwork):
            # This model holds all the answers so far. With a number of queries, it is not timed again.
            model = network.model
            max_queries = self.budget.limit
        return Problem.of(
            model,
            self.dataset.rows(rows),
            classes=self._listed_classes() if network.gives_number else network.classes.tolist(),
            max_queries=max_queries,
            remembered=network.output,
            **self._settings,
        )

    def _listed_classes(self) -> list[Any] | None:
        """Return the names from ``--classes``, as the target spells them."""
        if not self._job.classes or self._loaded.labels is None or self._loaded.gives_number:
            return self._job.classes or None
        matcher = CategoryMatcher(self._loaded.classes.tolist(), markers=(), has_missing=True)
        classes = []
        for name in self._job.classes:
            label = matcher.match(name)
            classes.append(name if label is None else label)
        return classes

    def _names_in_target(self, problem: Problem) -> list[Any]:
        """Return the target's label for each of the model's classes."""
        own = problem.classes.tolist()
        labels = self._loaded.classes.tolist()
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

    def _check_same_task(self, problem: Problem) -> None:
        """Refuse a target that the model's answers cannot be compared with. A class's probability goes with classes."""
        target = self._job.dataset.target or "label"
        subject = "the predictions are" if self.source is None else "the model's answers are"
        no_target = f"To do without a target, give --drop {target} in its place"
        if self.dataset.gives_number and not problem.gives_number:
            raise InputError(
                f"the target {target!r} is a number, but {subject} read as the classes "
                f"{quote_some(problem.classes.tolist())}; give --output number without --threshold if they are that "
                f"number, or --task classification if each of the target's values is a class. {no_target}"
            )
        if problem.gives_number and not self.dataset.gives_number and problem.network.output.class_measure is None:
            raise InputError(
                f"{subject} numbers, but the target {target!r} is read as the classes "
                f"{quote_some(self.dataset.classes.tolist())}; give --task regression if it holds the true numbers, "
                f"or --output number with a --threshold to cut the answers into two classes. {no_target}"
            )

    def _check_measured_class(self, problem: Problem) -> None:
        """Refuse the probability of a class that the target does not name, since it could not be scored."""
        output = problem.network.output
        labels = self.dataset.classes.tolist()
        if output.class_measure == "probability" and output.labels and output.labels[0] not in labels:
            raise InputError(
                f"the model gives the probability of its class {output.labels[0]!r}, but the target has "
                f"{quote_some(labels)}; {_CLASSES_HINT}"
            )

    def _assumes_columns(self, problem: Problem) -> bool:
        return problem.network.assumes_column_order and not self._job.dataset.columns

    def _check_column_order(self, problem: Problem) -> None:
        """Stop where the true numbers speak against the order in which the columns were taken."""
        accuracy = r_squared(problem.numbers, self.dataset.y)
        if self._assumes_columns(problem) and accuracy <= 0:
            raise _column_order_error(problem, f"its R² is {accuracy:,.3f}, no better than always answering the mean")

    def _check_assumptions(self, problem: Problem) -> None:
        """Stop where the true labels speak against the order in which the columns or the classes were taken."""
        truth = true_indices(problem.classes, self.dataset.labels, len(problem))
        is_right = problem.labels == truth
        accuracy = f"the model is right on {is_right.mean():.1%} of the rows"
        assumes_columns = self._assumes_columns(problem)
        columns = quote_some(problem.schema.columns, _LISTED)
        if self._assumes_class_order and _fits_another_order(problem.labels, truth, len(problem.classes)):
            classes = quote_some(problem.classes.tolist(), _LISTED)
            message = f"with its outputs taken as {classes}, {accuracy}, and another order fits better; {_CLASSES_HINT}"
            if assumes_columns:
                message += f". Or else it takes its columns in another order than {columns}; {_COLUMNS_HINT}"
            raise InputError(message)
        largest_class_size = np.bincount(self.dataset.y).max()
        if assumes_columns and is_right.sum() <= largest_class_size:
            commonest_share = largest_class_size / len(problem)
            raise _column_order_error(
                problem, f"{accuracy}, no better than the commonest class ({commonest_share:.1%})"
            )


def _column_order_error(problem: Problem, evidence: str) -> InputError:
    columns = quote_some(problem.schema.columns, _LISTED)
    return InputError(
        f"the model's file names no columns, so it was given them in the order {columns}. Then {evidence}; "
        f"{_COLUMNS_HINT}"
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
