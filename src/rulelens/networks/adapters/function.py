"""The adapter for any function from rows to class probabilities, logits, labels or a number."""

from collections.abc import Callable
from typing import Any

from rulelens._core.matrix import Array, Matrix
from rulelens.networks.adapters.calling import InputCaller, call_model
from rulelens.networks.adapters.decoding import RowDecoder
from rulelens.networks.adapters.readers import OutputReader, learn_reading
from rulelens.networks.base import Answers, Network, checked_answers, noting_queries, spread_sample
from rulelens.networks.options import ModelOptions
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import Schema


def adapt(function: Callable[[Any], Any], X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the function as a network, and the encoded rows."""
    schema, matrix = options.infer_schema(X)
    return FunctionNetwork(Predictor(InputCaller(function), options), X, schema, matrix), matrix


def ask(function: Callable[[Any], Any], X: Any, options: ModelOptions) -> Answers:
    """Return a function's answers on a DataFrame as it is."""
    # The function gets a copy, in case it changes its argument.
    return Predictor(function, options).ask(X.copy())


class Predictor:
    """A function, asked about rows in the form that it takes. Its first answer shows how to read the others.

    Parameters
    ----------
    function
        The model.
    options
        What the caller says about it.
    """

    def __init__(self, function: Callable[[Any], Any], options: ModelOptions) -> None:
        self._function = function
        self._options = options
        self._reader: OutputReader | None = None

    @property
    def reader(self) -> OutputReader:
        """How the answers are read. Like `classes` and `output`, it is known once the model has answered."""
        assert self._reader is not None
        return self._reader

    @property
    def classes(self) -> Array:
        """The class labels, or the name of the number."""
        return self.reader.classes

    @property
    def output(self) -> ModelOutput:
        """How the answers are read, for the rules to remember."""
        return self.reader.description

    def answers(self, rows: Any, row_count: int) -> Array:
        """Return the model's answers in the form of `Network.answers`.

        ``row_count`` is given because the length of some rows, such as a tuple of inputs, is something else.
        """
        answers = self._answers(self._as_taken(rows), row_count)
        return checked_answers(answers, row_count, len(self.classes))

    def labels(self, rows: Any, row_count: int) -> Array:
        """Return each row's class index. The model must have given `answers` before."""
        return self.answers(rows, row_count).argmax(axis=1)

    def ask(self, rows: Any) -> Answers:
        """Return `answers` together with the classes and the reading."""
        return Answers(self.answers(rows, rows.shape[0]), self.classes, self.output)

    def _as_taken(self, rows: Any) -> Any:
        return self._options.as_given(rows)

    def _answers(self, rows: Any, row_count: int) -> Array:
        answer = call_model(self._function, rows)
        if self._reader is None:
            self._reader = self._learn_reading(answer, row_count)
        return self._reader.answers(answer, row_count)

    def _learn_reading(self, answer: Any, row_count: int) -> OutputReader:
        return learn_reading(answer, row_count, self._options)


class FunctionNetwork(Network):
    """Asks a model about rows of the same form as the user's.

    Parameters
    ----------
    predictor
        The model.
    X, schema, matrix
        The user's rows, their features, and the same rows encoded.
    """

    def __init__(self, predictor: Predictor, X: Any, schema: Schema, matrix: Matrix) -> None:
        self._predictor = predictor
        self._decode = RowDecoder(X, schema, matrix)
        # A model that returns labels shows its classes only by returning them, so it gets every row.
        answers = predictor.answers(self._decode(matrix), matrix.shape[0])
        super().__init__(schema, predictor.classes, spread_sample(matrix), predictor.output)
        self.remember(matrix, answers)

    def _batch_labels(self, matrix: Matrix) -> Array:
        rows = self._decode(matrix)
        with noting_queries():
            return self._predictor.labels(rows, matrix.shape[0])

    def _answers(self, matrix: Matrix) -> Array:
        rows = self._decode(matrix)
        with noting_queries():
            return self._predictor.answers(rows, matrix.shape[0])
