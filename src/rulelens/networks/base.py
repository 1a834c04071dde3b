"""The interface through which extractors query a model: its answers, input gradients or layers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.matrix import Array, Matrix
from rulelens._core.splitting import quantile_ranges
from rulelens.errors import InputError, NotApplicableError, counted
from rulelens.networks.design import Design
from rulelens.networks.mlp import MLP, Layer, UnreadableError
from rulelens.networks.thresholds import cut_at
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import Schema

NOT_FINITE = (
    "the model returned NaN or infinite values; check whether it overflows, whether its training diverged, and whether "
    "the rows have missing cells that it cannot take"
)
# Sums of many squares of larger numbers would overflow.
LARGEST_NUMBER = 1e100

# The values in one batch of rows, which bounds the memory of one call to a model.
_BATCH_VALUES = 2**21
# Added to the values of each row, so that narrow rows do not make a huge batch.
_ROW_OVERHEAD = 64
# Even very wide rows go to the model this many at a time.
_MIN_BATCH_ROWS = 256
# The activations of this many rows stay in the processor's cache.
_CPU_BATCH_ROWS = 1024
# A sample of this many rows shows how a model answers, and whether its layers reproduce it.
_SAMPLE_ROWS = 512
# How far the probabilities of extracted layers may be from the model's own, which are often computed in float32.
# For a number, it is a share of the standard deviation.
_LAYER_TOLERANCE = 2e-3
# Probabilities that differ by no more than this count as the same answer. For a number, it is a share of the largest.
_SAME_ANSWER_TOLERANCE = 1e-6
# A move by this share of the numbers' range always counts, also if they are far from zero, as times are.
_LEAST_MOVE = 1e-4


class TooManyQueriesError(NotApplicableError):
    """The model would be asked about more rows than ``max_queries`` leaves."""


class Access(IntEnum):
    """What a method needs from a model. Each level includes those below it."""

    PROBABILITIES = 0
    GRADIENTS = 1
    LAYERS = 2


class Answers(NamedTuple):
    """A model's `Network.answers` on some rows, the labels of its classes, and how its output was read."""

    values: Array
    classes: Array
    output: ModelOutput


class Network(ABC):
    """A model of encoded rows, which gives each a class or a number.

    An adapter implements `_answers`. If it can see the model's layers it also implements `_read_layers`,
    which gives extractors the layers and their gradients.

    A classifier's decision is always the class with the highest of `probabilities`. For a model that is used at a
    threshold, these and the layers are shifted to make it so; see `rulelens.networks.thresholds`.

    Parameters
    ----------
    schema
        The features of the encoded rows.
    classes
        The class labels, in the order of the probabilities. For a number, its name is the only entry.
    check_rows
        Encoded rows on which the layers must reproduce the model's own answers before they are used.
        Without them the layers are trusted.
    output
        How the model's answers are read. By default they are the probabilities of ``classes``.

    Attributes
    ----------
    device
        The torch device on which the layers compute. Set it before their first use.
    assumes_column_order
        Whether a table's columns go to the model by position, because the model's file does not name them.
    queries_left
        How many new rows the model may still be asked about. Asking about more raises `NotApplicableError`.
    origins
        The positions in the user's rows of those that were encoded, or None if all were.
    """

    device = "cpu"
    assumes_column_order = False
    queries_left: float = math.inf
    origins: Array | None = None
    _known_rows: Matrix | None = None

    def __init__(
        self, schema: Schema, classes: Array, check_rows: Matrix | None = None, output: ModelOutput | None = None
    ) -> None:
        self.schema = schema
        self.classes = classes
        self._check_rows = check_rows
        self.output = output or ModelOutput("probabilities", len(classes), labels=tuple(classes.tolist()))

    @property
    def gives_number(self) -> bool:
        """Whether the model predicts a number, and not a class."""
        return self.output.gives_number

    def answers(self, matrix: Matrix) -> Array:
        """Return a probability for each encoded row and class, or for a model that `gives_number` one column of it."""
        if matrix is self._known_rows:
            return self._known_answers
        self._spend_queries(matrix.shape[0])
        return self._in_batches(matrix)

    def decisions(self, matrix: Matrix) -> Array:
        """Return each encoded row's class index, or its number."""
        return self.numbers(matrix) if self.gives_number else self.labels(matrix)

    def probabilities(self, matrix: Matrix) -> Array:
        """Return a probability for each encoded row and class."""
        require_classes(self.gives_number)
        return self.answers(matrix)

    def numbers(self, matrix: Matrix) -> Array:
        """Return each encoded row's number."""
        require_number(self.gives_number)
        return self.answers(matrix)[:, 0]

    def remember(self, matrix: Matrix, answers: Array) -> None:
        """Keep the `answers` for the user's own rows, so that the model is not asked about this matrix again."""
        self._known_rows = matrix
        self._known_answers = checked_answers(answers, matrix.shape[0], len(self.classes))

    def _spend_queries(self, count: int) -> None:
        if count > self.queries_left:
            raise too_many_queries_error(count, self.queries_left, self.output.max_queries)
        self.queries_left -= count

    def _in_batches(self, matrix: Matrix) -> Array:
        row_count = matrix.shape[0]
        batch_rows = self._batch_rows(matrix)
        if 0 < row_count <= batch_rows:
            return self._checked_batch(matrix)
        answers = np.empty((row_count, len(self.classes)))
        for start in range(0, row_count, batch_rows):
            batch = slice(start, start + batch_rows)
            answers[batch] = self._checked_batch(matrix[batch])
        return answers

    def labels(self, matrix: Matrix) -> Array:
        """Return each encoded row's class index."""
        require_classes(self.gives_number)
        if matrix is self._known_rows or matrix.shape[0] == 0:
            return self.probabilities(matrix).argmax(axis=1)
        self._spend_queries(matrix.shape[0])
        return np.concatenate([self._batch_labels(batch) for batch in row_batches(matrix, self._batch_rows(matrix))])

    @cached_property
    def design(self) -> Design:
        """The inputs that `mlp`, `logits` and `gradient` take."""
        return Design(self.schema)

    @property
    def mlp(self) -> MLP:
        """The layers, over inputs in original units. Raises `UnreadableError` if they cannot be read."""
        if isinstance(self._layers_or_reason, str):
            raise UnreadableError(self._layers_or_reason)
        return self._layers_or_reason

    def lacks(self, access: Access) -> str | None:
        """Return why the model does not give this access, or None if it does."""
        if access > Access.PROBABILITIES and isinstance(self._layers_or_reason, str):
            return self._layers_or_reason
        return None

    def logits(self, inputs: Matrix) -> Array:
        """Return logits, or the number, for `design` inputs, which need not be valid rows. Needs `Access.GRADIENTS`."""
        return self.mlp.logits(inputs)

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return each row's gradient of ``logits @ direction`` with respect to its `design` inputs.

        ``direction`` has a weight for each row and class. The gradient is dense, even for sparse inputs.
        """
        return self.mlp.gradient(inputs, direction)

    def for_queries(self) -> Network:
        """Return the fastest equivalent network, for methods that make many queries."""
        if self.lacks(Access.LAYERS):
            return self
        return MLPNetwork(self.schema, self.classes, self.mlp, self.gives_number)

    @abstractmethod
    def _answers(self, matrix: Matrix) -> Array:
        """Return the model's `answers` for one batch of encoded rows."""

    def _batch_labels(self, matrix: Matrix) -> Array:
        """Return the class indices for one batch. An adapter may have a faster way than through the probabilities."""
        return self._checked_batch(matrix).argmax(axis=1)

    def _read_layers(self) -> MLP:
        """Return the model's layers over `design` inputs, or raise `UnreadableError`."""
        raise UnreadableError("it shows only its outputs")

    def _batch_rows(self, matrix: Matrix) -> int:
        """Return how many rows of this matrix are answered together."""
        row_count, values_per_row = matrix.shape
        if not isinstance(matrix, np.ndarray):
            values_per_row = matrix.nnz // max(row_count, 1)
        return max(_BATCH_VALUES // (values_per_row + _ROW_OVERHEAD), _MIN_BATCH_ROWS)

    def _checked_batch(self, batch: Matrix) -> Array:
        return checked_answers(self._answers(batch), batch.shape[0], len(self.classes))

    @cached_property
    def _layers_or_reason(self) -> MLP | str:
        """The verified layers, or the reason why there are none. Either is worked out only once."""
        try:
            mlp = self._read_layers()
        except UnreadableError as error:
            return str(error)
        return self._mismatch(mlp) or replace(mlp, device=self.device)

    def _mismatch(self, mlp: MLP) -> str | None:
        """Return how these layers fail to reproduce the model, or None if they do reproduce it."""
        if self._check_rows is None:
            return None
        if mlp.input_count != self.design.width or mlp.class_count != len(self.classes):
            return "its first or last layer does not match the data's columns or the classes"
        logits = mlp.logits(self.design.expand(self._check_rows))
        own = self._in_batches(self._check_rows)
        gap = np.abs(self._from_logits(logits) - own).max()
        spread, what = (own.std(), "numbers") if self.gives_number else (1, "probabilities")
        if np.isnan(gap) or gap > _LAYER_TOLERANCE * spread:
            return f"the layers that were read from it miss its own {what} by {gap:.2g}"
        return None

    def _from_logits(self, logits: Array) -> Array:
        """Return the answers that the output of the last layer stands for."""
        return logits if self.gives_number else softmax(logits)


class MLPNetwork(Network):
    """A network that consists of known layers, such as one that rulelens trained.

    Parameters
    ----------
    schema, classes
        As for `Network`.
    mlp
        The layers, over the inputs of ``Design(schema)``.
    gives_number
        Whether the last layer has one output, which is the answer in the target's own units.
    """

    def __init__(self, schema: Schema, classes: Array, mlp: MLP, gives_number: bool = False) -> None:
        super().__init__(schema, classes, output=ModelOutput("number", 1) if gives_number else None)
        self._mlp = mlp
        self.device = mlp.device

    def for_queries(self) -> Network:
        """Return this network, which is already the fastest form."""
        return self

    def _read_layers(self) -> MLP:
        return self._mlp

    def _batch_rows(self, matrix: Matrix) -> int:
        if self.device == "cpu":
            return _CPU_BATCH_ROWS
        return super()._batch_rows(matrix)

    def _answers(self, matrix: Matrix) -> Array:
        return self._from_logits(self.logits(self.design.expand(matrix)))


class ThresholdNetwork(Network):
    """A network of two classes, used at a threshold on its probability of the second.

    Parameters
    ----------
    network
        The network, whose own decision is its more probable class.
    threshold
        The least probability that gives the second class.
    """

    def __init__(self, network: Network, threshold: float) -> None:
        super().__init__(network.schema, network.classes, output=network.output._replace(threshold=threshold))
        self._network = network
        self._threshold = threshold
        self.device = network.device

    def _answers(self, matrix: Matrix) -> Array:
        return cut_at(self._threshold, self._network.probabilities(matrix)[:, 1])

    def _read_layers(self) -> MLP:
        *hidden, last = self._network.mlp.layers
        shift = np.array([0, special.logit(self._threshold)])
        return MLP([*hidden, Layer(last.weights, last.bias - shift)])


def checked_answers(answers: Array, row_count: int, class_count: int) -> Array:
    """Return a model's answers as float64; raise `InputError` if they have the wrong shape or are not finite."""
    answers = np.asarray(answers, np.float64, order="C")
    if answers.shape != (row_count, class_count):
        raise InputError(
            f"the model returned the shape {answers.shape} for {counted(row_count, 'row')}, "
            f"not the {(row_count, class_count)} of {counted(class_count, 'value')} for each row"
        )
    if not np.isfinite(answers).all():
        raise InputError(NOT_FINITE)
    return answers


def strata_of(answers: Array, output: ModelOutput) -> Array:
    """Return a group for each row of `Network.answers`: its class index, or the range that its number lies in."""
    decisions = output.decisions(answers)
    return quantile_ranges(decisions) if output.gives_number else decisions


def are_same_answers(first: Array, second: Array) -> bool:
    """Return whether two sets of `Network.answers` differ by no more than rounding errors."""
    if first.shape[1] == 1:
        return not number_moves(first, second).any()
    return bool(np.abs(first - second).max() <= _SAME_ANSWER_TOLERANCE)


def number_moves(after: Array, before: Array) -> Array:
    """Return how far numbers have risen, with 0 where they differ by no more than rounding errors."""
    moves = after - before
    if before.size == 0:
        return moves
    rounding_error = min(_SAME_ANSWER_TOLERANCE * np.abs(before).max(), _LEAST_MOVE * np.ptp(before))
    return np.where(np.abs(moves) > rounding_error, moves, 0)


def require_classes(gives_number: bool) -> None:
    """Refuse a question about classes if the model gives a number."""
    if gives_number:
        raise NotApplicableError(
            "this needs classes, but the model predicts a number; "
            "to cut it into two classes, give output='number' with threshold= (--output and --threshold)"
        )


def require_number(gives_number: bool) -> None:
    """Refuse a question about a number if the model gives classes."""
    if not gives_number:
        raise NotApplicableError(
            "this needs a number, but the model gives classes; to explain its probability, give output='number'"
        )


@contextmanager
def noting_queries() -> Iterator[None]:
    """Say of a model's failure in the block that the rows were not the user's, so that the model is not blamed."""
    try:
        yield
    except NotApplicableError:
        raise
    except InputError as error:
        raise InputError(
            f"{str(error).rstrip('.')}. These were not your rows, but queries that rulelens made from them. To use "
            "your rows alone, pass the model's predictions for them in place of the model"
        ) from error


def too_many_queries_error(count: int, queries_left: float, max_queries: int | None) -> TooManyQueriesError:
    """Return the error for a question about more rows than the budget has left."""
    return TooManyQueriesError(
        f"the model would be asked about {counted(count, 'more row')}, but max_queries={max_queries} leaves "
        f"{queries_left:,.0f}; raise max_queries (--max-queries)"
    )


def row_batches(matrix: Matrix, batch_rows: int) -> Iterator[Matrix]:
    """Yield the rows in order, at most ``batch_rows`` at a time."""
    for start in range(0, matrix.shape[0], batch_rows):
        yield matrix[start : start + batch_rows]


def softmax(logits: Array) -> Array:
    """Return the probabilities for a row of logits each."""
    # NumPy sums and compares a few long columns many times faster than as many short rows.
    return special.softmax(np.asfortranarray(logits, np.float64), axis=1)


def spread_sample(matrix: Matrix, count: int = _SAMPLE_ROWS) -> Matrix:
    """Return at most ``count`` evenly spaced rows."""
    row_count = matrix.shape[0]
    stride = row_count // count + 1
    return matrix[np.arange(0, row_count, stride)]
