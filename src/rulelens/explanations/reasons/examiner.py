"""The model's answers on the user's rows, and how edits of those rows weaken a decision or lower a number."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.explanations.edits import values_per_row, with_cells
from rulelens.networks.edited_rows import edited_rows
from rulelens.networks.oracle import Oracle
from rulelens.schema.user_rows import UserRows

# One call to the model gets at most so many rows and so many values, which bounds the memory that it needs.
_BATCH_ROWS = 2**15
_BATCH_VALUES = 2**22
# Many models compute one probability as 1 minus the other, which makes anything smaller a rounding error.
_MIN_PROBABILITY = 1e-15


class Outcomes(NamedTuple):
    """What some edits do to the answers on their rows.

    Attributes
    ----------
    drops : ndarray of float
        By how much each edit lowers the log odds of its row's class, or its row's number.
    flips : ndarray of bool
        Whether it gives the row another class.
    """

    drops: Array
    flips: Array


class Examiner(ABC):
    """Asks a model about edits of the user's rows.

    Parameters
    ----------
    oracle : Oracle
        The model.
    rows : UserRows
        The rows, encoded in full.

    Attributes
    ----------
    rows : UserRows
        As given.
    answers : ndarray
        The model's probabilities for each row, or its number as one column.
    has_skipped : bool
        Whether any check was left out for lack of queries.
    """

    def __init__(self, oracle: Oracle, rows: UserRows) -> None:
        # As a copy, even a row that was given as a dict has the form that the model takes.
        self.answers = oracle.answers(edited_rows(rows, np.arange(len(rows.index)), rows.matrix))
        self._oracle = oracle
        self.rows = rows
        self.has_skipped = False
        self._batch_rows = int(np.clip(_BATCH_VALUES // values_per_row(rows.matrix), 1, _BATCH_ROWS))

    @property
    def queries_left(self) -> float:
        """How many more rows the model may be asked about."""
        return self._oracle.queries_left

    def affordable(self, count: int, queries_each: float) -> int:
        """Return how many of ``count`` checks the queries that are left allow, and note if those are not all."""
        most = int(min(count, self.queries_left / queries_each))
        self.has_skipped |= most < count
        return most

    def values_at(self, origins: Array, features: Array) -> Array:
        """Return the encoded value of one feature in each of some rows."""
        if len(origins) == 0:
            return np.empty(0)
        return np.asarray(self.rows.matrix[origins, features])

    def answers_on(self, edits: Matrix) -> Array:
        """Return the model's answers on made-up rows. Any column that the rules do not know is the first row's."""
        starts = range(0, edits.shape[0], self._batch_rows)
        batches = (edits[start : start + self._batch_rows] for start in starts)
        return np.concatenate([self._ask(np.zeros(batch.shape[0], np.intp), batch) for batch in batches])

    def outcomes(self, origins: Array, numbers: Array, features: Array, values: Array) -> Outcomes:
        """Ask the model about edits of the rows.

        Parameters
        ----------
        origins : ndarray of int
            The row of each edit.
        numbers, features, values : ndarray
            For each changed cell, the number of its edit, its feature and its new value. The numbers ascend.
        """
        drops = np.empty(len(origins))
        flips = np.empty(len(origins), bool)
        for start in range(0, len(origins), self._batch_rows):
            batch = slice(start, start + self._batch_rows)
            cells = slice(*np.searchsorted(numbers, [batch.start, batch.stop]))
            edits = with_cells(self.rows.matrix[origins[batch]], numbers[cells] - start, features[cells], values[cells])
            drops[batch], flips[batch] = self._judged(origins[batch], self._ask(origins[batch], edits))
        return Outcomes(drops, flips)

    @abstractmethod
    def distances(self, first: Array, second: Array) -> Array:
        """Return how far each of some answers is from another, in the units of the ``drops``."""

    @abstractmethod
    def _judged(self, origins: Array, answers: Array) -> Outcomes:
        """Compare the answers on some edits with those on their rows."""

    def _ask(self, origins: Array, edits: Matrix) -> Array:
        _, answers = self._oracle.on_edits(self.rows, origins, edits)
        return answers


class ClassExaminer(Examiner):
    """The `Examiner` of a model that gives classes.

    Attributes
    ----------
    labels : ndarray of int
        The model's class index for each row.
    log_odds : ndarray of float
        The log odds of that class against all others.
    """

    def __init__(self, oracle: Oracle, rows: UserRows) -> None:
        super().__init__(oracle, rows)
        self.labels = self.answers.argmax(axis=1)
        self.log_odds = _log_odds(self.answers, self.labels)

    def distances(self, first: Array, second: Array) -> Array:
        """Return the difference in the log odds of the class that two answers favour together."""
        labels = (first + second).argmax(axis=1)
        return np.abs(_log_odds(second, labels) - _log_odds(first, labels))

    def _judged(self, origins: Array, answers: Array) -> Outcomes:
        labels = self.labels[origins]
        return Outcomes(self.log_odds[origins] - _log_odds(answers, labels), answers.argmax(axis=1) != labels)


class NumberExaminer(Examiner):
    """The `Examiner` of a model that gives a number. No edit ``flips`` it."""

    @property
    def numbers(self) -> Array:
        """The model's number for each row."""
        return self.answers[:, 0]

    def distances(self, first: Array, second: Array) -> Array:
        """Return the absolute differences."""
        return np.abs(second - first)[:, 0]

    def _judged(self, origins: Array, answers: Array) -> Outcomes:
        return Outcomes(self.numbers[origins] - answers[:, 0], np.zeros(len(origins), bool))


def _log_odds(probabilities: Array, labels: Array) -> Array:
    """Return the log odds of one class in each row against all other classes."""
    is_own = np.arange(probabilities.shape[1]) == labels[:, None]
    others = np.where(is_own, 0.0, probabilities).sum(axis=1)
    return np.log(np.maximum(probabilities[is_own], _MIN_PROBABILITY) / np.maximum(others, _MIN_PROBABILITY))
