"""What an extractor may ask of a model: probabilities, input gradients or layers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError
from rulelens.networks.design import Design
from rulelens.networks.mlp import MLP, UnreadableError
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import Schema

_BATCH_VALUES = 2**21  # Bounds the memory of one call to a model.
_TOLERANCE = 2e-3  # On probabilities; models often compute in float32.


class Access(IntEnum):
    """How far a method looks into a model. Each level includes those below it."""

    PROBABILITIES = 0
    GRADIENTS = 1
    LAYERS = 2


class Answers(NamedTuple):
    """A model's probabilities on some rows, the labels of its classes, and how its output was read."""

    probabilities: Array
    classes: Array
    output: ModelOutput


class Network(ABC):
    """A classifier over encoded rows.

    An adapter implements `_probabilities`, and `_read_layers` if it can. Layers count only once they have
    reproduced the model's own output on ``check_rows``. They compute on ``device``, which is set before their use.

    Attributes
    ----------
    output : how the model's answers are read; by default, as the probabilities of ``classes``
    assumes_column_order : whether a table's columns go to the model by position, as its file names none
    """

    device = "cpu"
    assumes_column_order = False

    def __init__(
        self, schema: Schema, classes: Array, check_rows: Matrix | None = None, output: ModelOutput | None = None
    ) -> None:
        self.schema, self.classes, self._check_rows = schema, classes, check_rows
        self.output = output or ModelOutput("probabilities", len(classes), labels=tuple(classes.tolist()))

    @abstractmethod
    def _probabilities(self, matrix: Matrix) -> Array:
        """Return the model's class probabilities for one batch."""

    def _read_layers(self) -> MLP:
        """Return the model's layers over `design` inputs, or raise `UnreadableError`."""
        raise UnreadableError("it shows only its outputs")

    def _batch_rows(self, matrix: Matrix) -> int:
        per_row = matrix.shape[1] if isinstance(matrix, np.ndarray) else matrix.nnz // max(matrix.shape[0], 1)
        return max(_BATCH_VALUES // (per_row + 64), 256)

    def probabilities(self, matrix: Matrix) -> Array:
        """Return a probability per row and class."""
        count, step = matrix.shape[0], self._batch_rows(matrix)
        if 0 < count <= step:
            return checked(self._probabilities(matrix), count, len(self.classes))
        result = np.empty((count, len(self.classes)))
        for start in range(0, count, step):
            batch = matrix[start : start + step]
            result[start : start + step] = checked(self._probabilities(batch), batch.shape[0], len(self.classes))
        return result

    def labels(self, matrix: Matrix) -> Array:
        """Return each row's class index."""
        return self.probabilities(matrix).argmax(axis=1)

    @cached_property
    def design(self) -> Design:
        """The inputs that `mlp`, `logits` and `gradient` take."""
        return Design(self.schema)

    @cached_property
    def _reading(self) -> MLP | str:
        try:
            mlp = self._read_layers()
        except UnreadableError as error:
            return str(error)
        if self._check_rows is not None:
            if (len(mlp.layers[0].weights), len(mlp.layers[-1].bias)) != (self.design.width, len(self.classes)):
                return "its first or last layer does not match the data's columns or the classes"
            rebuilt = special.softmax(mlp.logits(self.design.expand(self._check_rows)), axis=1)
            if not (gap := np.abs(rebuilt - self.probabilities(self._check_rows)).max()) <= _TOLERANCE:
                return f"its layers, as read, miss its own probabilities by {gap:.2g}"
        return replace(mlp, device=self.device)

    @property
    def mlp(self) -> MLP:
        """The layers, in original units."""
        if isinstance(self._reading, str):
            raise UnreadableError(self._reading)
        return self._reading

    def lacks(self, access: Access) -> str | None:
        """Return why the model does not give this access, or None if it does."""
        return self._reading if access > Access.PROBABILITIES and isinstance(self._reading, str) else None

    def logits(self, inputs: Matrix) -> Array:
        """Return logits for `design` inputs, which need not be valid rows. Needs gradient access."""
        return self.mlp.logits(inputs)

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return each row's gradient of ``logits @ direction``, dense, with respect to its `design` inputs."""
        return self.mlp.gradient(inputs, direction)

    def for_queries(self) -> Network:
        """Return the quickest equivalent network, for methods that ask many questions."""
        return self if self.lacks(Access.LAYERS) else MLPNetwork(self.schema, self.classes, self.mlp)


class MLPNetwork(Network):
    """A network whose layers are known."""

    def __init__(self, schema: Schema, classes: Array, mlp: MLP) -> None:
        super().__init__(schema, classes)
        self._mlp, self.device = mlp, mlp.device

    def _read_layers(self) -> MLP:
        return self._mlp

    def _batch_rows(self, matrix: Matrix) -> int:
        # On the processor, the activations then stay in its cache.
        return 1024 if self.device == "cpu" else super()._batch_rows(matrix)

    def _probabilities(self, matrix: Matrix) -> Array:
        return special.softmax(self.logits(self.design.expand(matrix)), axis=1)

    def for_queries(self) -> Network:
        """Return this network."""
        return self


def checked(probabilities: Array, row_count: int, class_count: int) -> Array:
    """Return a model's probabilities as float64, and refuse them if they are not one finite row for each row."""
    probabilities = np.asarray(probabilities, np.float64, order="C")
    if probabilities.shape != (row_count, class_count):
        raise InputError(
            f"the model returned the shape {probabilities.shape} for {row_count} rows of {class_count} classes"
        )
    if not np.isfinite(probabilities).all():
        raise InputError("the model returned NaN or infinite values instead of class probabilities")
    return probabilities


def spread_sample(matrix: Matrix, count: int = 512) -> Matrix:
    """Return about ``count`` rows, evenly spaced."""
    return matrix[np.arange(0, matrix.shape[0], matrix.shape[0] // count + 1)]
