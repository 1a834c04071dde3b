"""Any function from rows to class probabilities, logits, labels or a number."""

from collections.abc import Callable
from typing import Any

from rulelens._core.matrix import Array, Matrix
from rulelens.networks.adapters.decoding import Decoder
from rulelens.networks.adapters.outputs import Outputs, call_model
from rulelens.networks.base import Answers, Network, checked, spread_sample
from rulelens.networks.options import ModelOptions


class FunctionNetwork(Network):
    """Calls a function on rows of the same form as ``X``.

    Attributes
    ----------
    rows : ``X``, encoded
    """

    def __init__(self, function: Callable[[Any], Any], X: Any, options: ModelOptions) -> None:
        schema, self.rows = options.infer_schema(X)
        self._function = function
        self._decode = Decoder(X, schema, self.rows)
        self._options = options
        # Every row, because a function that returns labels shows its classes in no other way.
        answer = self._answer(self.rows)
        row_count = self.rows.shape[0]
        self._outputs = Outputs(answer, row_count, options)
        super().__init__(schema, self._outputs.classes, spread_sample(self.rows), self._outputs.description)
        self._known = checked(self._outputs(answer, row_count), row_count, len(self.classes))

    def probabilities(self, matrix: Matrix) -> Array:
        """Return a probability per row and class, without asking again about the rows of ``X``."""
        return self._known if matrix is self.rows else super().probabilities(matrix)

    def _answer(self, matrix: Matrix) -> Any:
        return call_model(self._function, self._options.as_given(self._decode(matrix)))

    def _probabilities(self, matrix: Matrix) -> Array:
        return self._outputs(self._answer(matrix), matrix.shape[0])


def ask(function: Callable[[Any], Any], X: Any, options: ModelOptions) -> Answers:
    """Return a function's answers on a DataFrame as it is."""
    answer = call_model(function, options.as_given(X.copy()))
    outputs = Outputs(answer, len(X), options)
    probabilities = checked(outputs(answer, len(X)), len(X), len(outputs.classes))
    return Answers(probabilities, outputs.classes, outputs.description)
