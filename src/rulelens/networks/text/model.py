"""Asking a text model: in batches, once for each text, and past the batches on which it fails."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.errors import InputError, counted, warn
from rulelens.networks.base import NOT_FINITE
from rulelens.networks.text.huggingface import TextClassifier
from rulelens.networks.text.layout import TextLayout
from rulelens.networks.text.scorers import FunctionScorer, Scorer

# The first batch has this many texts and each next one twice as many, so that a very slow model is timed soon.
FIRST_BATCH = 8
# Batches then grow to this share of the work, which keeps the progress bar moving and makes a failure cheap.
_BATCH_SHARE = 0.02
_MIN_LARGEST_BATCH = 32
_MAX_BATCH = 2048
# After this many failures in a row, the model is taken to be down. Halving the largest batch to one text takes 12.
_MAX_FAILURES = 20


class Allowance:
    """What one piece of work may spend.

    Parameters
    ----------
    queries : float
        The most texts that the model may be given.
    planned : int
        How many it will probably be given, which sets the size of the batches. That size does not depend on the
        clock, since the last digits of a model's answer may depend on the rest of its batch.
    deadline : Deadline, optional
        When to stop asking.
    bar : tqdm.tqdm, optional
        A progress bar that counts the texts.
    """

    def __init__(self, queries: float, planned: int, deadline: Deadline | None = None, bar: Any = None) -> None:
        self.queries = queries
        self.deadline = deadline or Deadline()
        self.largest_batch = int(np.clip(planned * _BATCH_SHARE, _MIN_LARGEST_BATCH, _MAX_BATCH))
        self.failures_in_a_row = 0
        self._bar = bar

    @property
    def is_spent(self) -> bool:
        """Whether the work must stop: for lack of queries or time, or because the model is down."""
        return self.queries < 1 or self.deadline.passed or self.failures_in_a_row >= _MAX_FAILURES

    def spend(self, count: int) -> None:
        """Count a batch."""
        self.queries -= count
        if self._bar is not None:
            self._bar.update(count)


class TextModel:
    """A model that reads text, with all the answers that it has given.

    Parameters
    ----------
    scorer : Scorer
        Calls the model.
    layout : TextLayout
        The columns that it gets.
    classifier : TextClassifier, optional
        The Hugging Face model behind the scorer, which may cut texts short.

    Attributes
    ----------
    scorer, layout
        As given.
    asked : int
        How many texts the model was given, those on which it failed included.
    """

    def __init__(self, scorer: Scorer, layout: TextLayout, classifier: TextClassifier | None = None) -> None:
        self.scorer = scorer
        self.layout = layout
        self.asked = 0
        self._classifier = classifier
        self._scores: dict[Hashable, Array] = {}
        self._refused: set[Hashable] = set()
        self._failure: InputError | None = None
        self._has_new_failure = False
        self._next_batch = FIRST_BATCH
        self._timings: list[tuple[int, float]] = []

    @property
    def seconds_per_text(self) -> float:
        """The measured time of an answer, or 0 before the first. The batch that warms up counts only if it is alone."""
        timings = self._timings[1:] or self._timings
        text_count = sum(count for count, _ in timings)
        return sum(seconds for _, seconds in timings) / max(text_count, 1)

    def new_text_count(self, table: pd.DataFrame) -> int:
        """Return how many distinct rows of a table the model has neither answered nor refused."""
        return len(self._unasked(self.layout.keys(table)))

    def _unasked(self, keys: Sequence[Hashable]) -> list[int]:
        """Return the position of one row for each key that the model has neither answered nor refused."""
        first_positions: dict[Hashable, int] = {}
        for position, key in enumerate(keys):
            if key not in self._scores and key not in self._refused:
                first_positions.setdefault(key, position)
        return list(first_positions.values())

    def ask(self, table: pd.DataFrame, allowance: Allowance) -> None:
        """Ask about the new rows of a table, from the top, until the allowance is spent.

        A batch that fails is asked again in halves, so that one text that the model cannot take costs only itself.
        """
        keys = self.layout.keys(table)
        waiting = self._unasked(keys)
        halves: list[list[int]] = []
        start = 0
        while (halves or start < len(waiting)) and not allowance.is_spent:
            size = self._batch_size(allowance)
            if halves:
                batch = halves.pop()[: int(min(allowance.queries, _MAX_BATCH))]
            else:
                batch = waiting[start : start + size]
                start += size
            allowance.spend(len(batch))
            if self._answer(table.iloc[batch], [keys[position] for position in batch]):
                allowance.failures_in_a_row = 0
                continue
            allowance.failures_in_a_row += 1
            if len(batch) == 1:
                self._refused.add(keys[batch[0]])
            else:
                middle = len(batch) // 2
                halves += [batch[middle:], batch[:middle]]

    def answers(self, table: pd.DataFrame) -> tuple[Array, Array]:
        """Return the positions of the rows that the model has answered, and its answers for those."""
        found = [self._scores.get(key) for key in self.layout.keys(table)]
        positions = np.flatnonzero([scores is not None for scores in found])
        if not self._scores and self._failure is not None:
            raise self._failure
        if not len(positions):
            return positions, np.empty((0, len(self.scorer.classes)))
        answers = self.scorer.read(np.array([found[position] for position in positions]))
        is_readable = ~np.isnan(answers).any(axis=1)
        return positions[is_readable], answers[is_readable]

    def all_answers(self, table: pd.DataFrame) -> Array:
        """Return the answers for all rows of a table, or raise `InputError` for one that has no answer."""
        positions, answers = self.answers(table)
        if len(positions) == len(table):
            return answers
        unanswered = np.setdiff1d(np.arange(len(table)), positions)
        cause = self._failure or "it returned a label that is none of its classes; name them all with classes="
        raise InputError(
            f"the model gave no answer for {len(unanswered):,} of {counted(len(table), 'text')}, "
            f"first for the one at position {unanswered[0]}: {cause}"
        ) from self._failure

    def warn_of_failure(self, outcome: str) -> bool:
        """If the model has failed since this was last said, say why and with what outcome, and return True."""
        if not self._has_new_failure:
            return False
        self._has_new_failure = False
        warn(f"{outcome}, because {self._failure}")
        return True

    def warn_of_cut_texts(self) -> None:
        """Say whether the model has cut texts short since this was last said."""
        if self._classifier is not None:
            self._classifier.warn_of_cut_texts()

    def _batch_size(self, allowance: Allowance) -> int:
        size = min(self._next_batch, allowance.largest_batch, allowance.queries)
        if allowance.deadline.remaining < math.inf and self.seconds_per_text > 0:
            size = min(size, allowance.deadline.remaining / self.seconds_per_text)
        return max(int(size), 1)

    def _answer(self, rows: pd.DataFrame, keys: list[Hashable]) -> bool:
        """Give the model one batch, and keep its answers. Return False if it fails."""
        self.asked += len(keys)
        start = time.perf_counter()
        try:
            scores = self.scorer.scores(self.layout.as_taken(rows))
        except InputError as error:
            # Any other error is about the form of the model's answers, and so would recur on every batch.
            is_failure = error.__cause__ is not None or error.args == (NOT_FINITE,)
            if not is_failure:
                raise self._with_hint(error) from None
            self._failure = self._with_hint(error)
            self._has_new_failure = True
            return False
        self._timings.append((len(keys), time.perf_counter() - start))
        self._scores.update(zip(keys, scores, strict=True))
        self._next_batch = min(2 * self._next_batch, _MAX_BATCH)
        return True

    def _with_hint(self, error: InputError) -> InputError:
        """Add the likely cause to the error of a function that has yet to answer."""
        is_own_function = isinstance(self.scorer, FunctionScorer) and self._classifier is None
        if self._scores or not is_own_function:
            return error
        if self.layout.form == "table":
            hint = f"It gets a table, as X is one; if it takes strings, give X[{self.layout.text_columns[0]!r}]"
        else:
            hint = "It gets many texts at a time; if it takes one, give lambda texts: [model(text) for text in texts]"
        hinted = InputError(f"{error}. {hint}")
        hinted.__cause__ = error.__cause__
        return hinted
