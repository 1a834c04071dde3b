"""Calling a model on one batch of rows, and reading its answers once it has given them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.networks.adapters.answers import ScorePlace, find_scores
from rulelens.networks.adapters.calling import call_model
from rulelens.networks.adapters.readers import OutputReader, learn_reading
from rulelens.networks.options import ModelOptions
from rulelens.rules.model_output import ModelOutput


class Scorer(ABC):
    """A model that is asked in batches.

    Attributes
    ----------
    classes, output
        The class labels, and how the answers are read. They are known after the first call of `read`.
    """

    classes: Array
    output: ModelOutput

    @abstractmethod
    def scores(self, rows: Any) -> Array:
        """Ask the model, and return what it says as an array with a row for each of the rows."""

    @abstractmethod
    def read(self, scores: Array) -> Array:
        """Return `scores` as `Network.answers`. A row is NaN if it names a class that the first call did not show."""


class FunctionScorer(Scorer):
    """A function that returns scores or labels.

    A few rows do not show which of those they are, nor all the labels, so that is left to the first call of `read`.
    """

    def __init__(self, function: Callable[[Any], Any], options: ModelOptions) -> None:
        self._function = function
        self._options = options
        self._place: ScorePlace | None = None
        self._reader: OutputReader | None = None

    def scores(self, rows: Any) -> Array:
        """Call the function."""
        row_count = len(rows)
        answer = call_model(self._function, self._options.as_given(rows))
        if self._place is None:
            if self._options.asks_for_number:
                place = learn_reading(answer, row_count, self._options).place
            else:
                place = find_scores(answer, row_count, self._options, None)
            scores = place.values(answer, row_count)
            self._place = place
            self._first_answer = (answer, row_count)
            return scores
        return self._place.values(answer, row_count)

    def read(self, scores: Array) -> Array:
        """Return the function's scores as answers."""
        if self._reader is None:
            self._reader = learn_reading(*self._first_answer, self._options, values=scores)
            self.classes = self._reader.classes
            self.output = self._reader.description
            return self._reader.read(scores)
        if self._reader.kind != "labels":
            return self._reader.read(scores)

        probabilities = np.full((len(scores), len(self.classes)), np.nan)
        for label in np.unique(scores):
            has_label = scores.ravel() == label
            try:
                probabilities[has_label] = self._reader.read(scores[has_label])
            except InputError:
                continue
        return probabilities


class EstimatorScorer(Scorer):
    """An object that knows what it predicts, such as a scikit-learn pipeline.

    ``categories`` are those of its encoders, in whose spelling it gets the cells that come from a file.
    """

    def __init__(self, model: Any, options: ModelOptions, categories: Mapping[int, list[Any]]) -> None:
        # Imported here, because scikit-learn is slow to import.
        from rulelens.networks.adapters.estimator import Estimator

        self._estimator = Estimator(model, options)
        self._spelling = options.spelling
        self._categories = categories

    def scores(self, rows: Any) -> Array:
        """Return the estimator's answers."""
        from rulelens.networks.adapters.scikit import in_model_spelling

        if self._spelling is not None and self._categories:
            rows = in_model_spelling(rows, self._categories, self._spelling)
        return self._estimator.answers(rows, len(rows))

    def read(self, scores: Array) -> Array:
        """Return the scores, which are answers already."""
        self.classes = self._estimator.classes
        self.output = self._estimator.output
        return scores
