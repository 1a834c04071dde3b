"""The adapter for any function from rows to class probabilities, logits, labels or a number."""

from collections.abc import Callable
from typing import Any

from rulelens._core.matrix import Array, Matrix
from rulelens.networks.adapters.decoding import RowDecoder
from rulelens.networks.adapters.outputs import OutputReader, call_model
from rulelens.networks.base import Answers, Network, checked_probabilities, spread_sample
from rulelens.networks.options import ModelOptions
from rulelens.schema import Schema


def adapt(function: Callable[[Any], Any], X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the function as a network, and the encoded rows."""
    schema, matrix = options.infer_schema(X)
    return FunctionNetwork(function, X, schema, matrix, options), matrix


def ask(function: Callable[[Any], Any], X: Any, options: ModelOptions) -> Answers:
    """Return a function's answers on a DataFrame as it is."""
    # The function gets a copy, in case it changes its argument.
    answer = call_model(function, options.as_given(X.copy()))
    reader = OutputReader(answer, len(X), options)
    probabilities = checked_probabilities(reader.probabilities(answer, len(X)), len(X), len(reader.classes))
    return Answers(probabilities, reader.classes, reader.description)


class FunctionNetwork(Network):
    """Calls a function on rows of the same form as the user's.

    Parameters
    ----------
    function
        The model.
    X, schema, matrix
        The user's rows, their features, and the same rows encoded.
    options
        What the caller says about the model.
    """

    def __init__(
        self, function: Callable[[Any], Any], X: Any, schema: Schema, matrix: Matrix, options: ModelOptions
    ) -> None:
        self._function = function
        self._decode = RowDecoder(X, schema, matrix)
        self._options = options

        # A function that returns labels shows its classes only by returning them, so it gets every row.
        answer = self._answer(matrix)
        row_count = matrix.shape[0]
        self._reader = OutputReader(answer, row_count, options)
        super().__init__(schema, self._reader.classes, spread_sample(matrix), self._reader.description)

        probabilities = self._reader.probabilities(answer, row_count)
        self._known_rows = matrix
        self._known_probabilities = checked_probabilities(probabilities, row_count, len(self.classes))

    def probabilities(self, matrix: Matrix) -> Array:
        """Return a probability for each row and class, without a second call for the rows of ``X``."""
        if matrix is self._known_rows:
            return self._known_probabilities
        return super().probabilities(matrix)

    def _answer(self, matrix: Matrix) -> Any:
        rows = self._options.as_given(self._decode(matrix))
        return call_model(self._function, rows)

    def _probabilities(self, matrix: Matrix) -> Array:
        return self._reader.probabilities(self._answer(matrix), matrix.shape[0])
