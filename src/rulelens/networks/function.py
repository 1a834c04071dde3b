"""Any function from rows to class probabilities, logits or labels."""

from collections.abc import Callable, Sequence
from typing import Any

from rulelens.matrix import Array, Matrix
from rulelens.networks.base import Network, spread_sample
from rulelens.networks.decoding import Decoder
from rulelens.networks.outputs import Outputs, call_model
from rulelens.schema import Schema


class FunctionNetwork(Network):
    """Calls a function on rows of the same form as ``X``, of which ``matrix`` is the encoding."""

    def __init__(
        self, function: Callable[[Any], Any], X: Any, schema: Schema, matrix: Matrix, classes: Sequence[Any] | None
    ) -> None:
        self._function, self._decode = function, Decoder(X, schema, matrix)
        # Every row, because a function that returns labels shows its classes in no other way.
        answer = call_model(function, self._decode(matrix))
        self._outputs = Outputs(answer, matrix.shape[0], classes)
        super().__init__(schema, self._outputs.classes, spread_sample(matrix))
        self._known = matrix, self._checked(self._outputs(answer), matrix.shape[0])

    def probabilities(self, matrix: Matrix) -> Array:
        """Return a probability per row and class, without asking again about the rows of ``X``."""
        return self._known[1] if matrix is self._known[0] else super().probabilities(matrix)

    def _probabilities(self, matrix: Matrix) -> Array:
        return self._outputs(call_model(self._function, self._decode(matrix)))
