"""An ONNX model as a network. A chain of dense layers gives its layers, and any other graph its answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.answers import ModelTraits
from rulelens.networks.adapters.calling import call_model
from rulelens.networks.adapters.folding import fold_preprocessing
from rulelens.networks.adapters.labels import choose_label, has_label
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.onnx.file import OnnxFile
from rulelens.networks.adapters.onnx.layers import DENSE, add_step, dense_parameters, find_chain
from rulelens.networks.adapters.onnx.session import InputSpec, OnnxSession
from rulelens.networks.adapters.readers import learn_reading
from rulelens.networks.base import Network, spread_sample
from rulelens.networks.mlp import MLP, UnreadableError
from rulelens.networks.options import ModelOptions
from rulelens.schema import Schema

# These operators are layers of a network, so they cannot be part of its preprocessing.
_LAYER_OPERATORS = {*DENSE, "Conv"}


class OnnxNetwork(Network):
    """An ONNX model. Its answers come from ONNX Runtime, against which its layers are checked.

    Parameters
    ----------
    file, inputs, category_values
        As for `OnnxSession`.
    own_labels
        The class labels that the file stores, if there are any.
    schema, matrix
        The features, and the user's encoded rows.
    options
        What the caller says about the model.
    """

    def __init__(
        self,
        file: OnnxFile,
        inputs: Sequence[InputSpec],
        category_values: Mapping[int, Array],
        own_labels: list[Any] | None,
        schema: Schema,
        matrix: Matrix,
        options: ModelOptions,
    ) -> None:
        self._graph = file.graph
        self._open_session = partial(OnnxSession, file, inputs, schema, category_values)
        output_names = _output_names(file.model)
        self._session = self._open_session(output_names)

        sample = spread_sample(matrix)
        answers = {name: self._answer(name, sample) for name in output_names}
        # A label may name one of several outputs.
        head = choose_label(output_names, len(output_names), options) if has_label(output_names, options) else None
        if head is None:
            self._output_name = _choose_output(answers, own_labels, options)
        else:
            self._output_name = output_names[head.position]
            options = replace(options, label=None)
        self._chain = find_chain(self._graph, self._output_name)

        answer = answers[self._output_name]
        if not own_labels and answer.shape[1] == 1:
            # This may be a label, and labels show their classes only by occurring, so the model gets every row.
            answer = self._answer(self._output_name, matrix)
        has_label_output = any(_is_label_output(values) for values in answers.values())
        traits = ModelTraits(
            labels=own_labels,
            ends_linear=self._chain.ends_linear,
            is_single_label=bool(own_labels) and has_label_output,
        )
        self._reader = learn_reading(answer, len(answer), options, traits)
        output = self._reader.description if head is None else head.noted_in(self._reader.description)
        super().__init__(schema, self._reader.classes, sample, output)

    def _answer(self, output_name: str, matrix: Matrix) -> Array:
        return call_model(partial(self._session.rows_of, output_name), matrix)

    def _answers(self, matrix: Matrix) -> Array:
        return self._reader.answers(self._answer(self._output_name, matrix), matrix.shape[0])

    def _read_layers(self) -> MLP:
        rows = self._check_rows
        assert rows is not None
        steps = self._chain.steps
        first_dense = self._first_dense_position()
        dense_input = steps[first_dense].source

        # A weight may be computed from stored tensors, so ONNX Runtime evaluates the operands for us.
        tensors = [dense_input]
        for step in steps:
            tensors += step.operands
        session = self._open_session(list(dict.fromkeys(tensors)))
        constants = {name: value.astype(np.float64) for name, value in session.run(rows[:1]).items()}

        has_unknown_preprocessing = bool(self._chain.preceding_operator)
        stack = LayerStack()
        try:
            if has_unknown_preprocessing or self.design.has_indicators:
                weights, bias = dense_parameters(steps[first_dense], constants)
                preprocess = partial(session.rows_of, dense_input)
                weights, shift = fold_preprocessing(preprocess, weights, self.design, rows)
                stack.affine(weights, bias + shift)
                steps = steps[first_dense + 1 :]
            for step in steps:
                add_step(stack, step, constants)
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise UnreadableError(f"its steps do not fold into dense layers: {error}") from error
        return self._reader.decision_layers(stack)

    def _first_dense_position(self) -> int:
        """Return where the chain's first dense layer is, provided that only preprocessing comes before it."""
        position = self._chain.first_dense_position()
        if position is not None:
            earlier_operators = self._graph.operators_before(self._chain.steps[position].source)
            if earlier_operators.isdisjoint(_LAYER_OPERATORS):
                return position
        reason = "it is not one chain of dense layers and known activations"
        if self._chain.preceding_operator:
            reason += f", because of its {self._chain.preceding_operator} node"
        raise UnreadableError(reason)


def _output_names(model: onnx.ModelProto) -> list[str]:
    """Return the model's outputs. ZipMap only turns probabilities into dictionaries, slowly, so it is bypassed."""
    zipmap_inputs = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "ZipMap"}
    # A model with several targets gives its probabilities as a sequence, and is read by its labels.
    outputs = [value for value in model.graph.output if value.name in zipmap_inputs or not _is_sequence(value)]
    if not outputs:
        raise InputError("the model's outputs are sequences; export it with a tensor of scores or labels")
    return [zipmap_inputs.get(value.name, value.name) for value in outputs]


def _is_sequence(value: onnx.ValueInfoProto) -> bool:
    return value.type.HasField("sequence_type")


def _is_label_output(answer: Array) -> bool:
    return answer.dtype.kind != "f" and answer.shape[1] == 1


def _choose_output(answers: dict[str, Array], own_labels: list[Any] | None, options: ModelOptions) -> str:
    """Return the name of the output that decides the class.

    That is the one with the scores, unless the model also gives labels and these are not the best-scored classes.
    A threshold always cuts the scores, and a number is always one of them.
    """
    score_name = _score_output(answers)
    label_names = [name for name, answer in answers.items() if _is_label_output(answer)]
    if score_name is None:
        return label_names[0] if label_names else next(iter(answers))
    is_cut = own_labels and options.threshold_for("probabilities", len(own_labels)) is not None
    if is_cut or options.asks_for_number:
        return score_name
    if label_names and own_labels and not _scores_give_labels(answers[score_name], answers[label_names[0]], own_labels):
        return label_names[0]
    return score_name


def _score_output(answers: dict[str, Array]) -> str | None:
    """Return the name of the output with the probabilities or logits, or None if no output holds floats."""
    float_names = [name for name, answer in answers.items() if answer.dtype.kind == "f"]
    for hint in ("prob", "logit"):
        for name in float_names:
            if hint in name.lower():
                return name
    if len(float_names) > 1:
        raise InputError(
            f"the model has the outputs {quote_some(float_names)}; "
            f"choose the one that scores the classes, as with label={float_names[0]!r} (--label)"
        )
    return float_names[0] if float_names else None


def _scores_give_labels(scores: Array, labels: Array, own_labels: list[Any]) -> bool:
    if scores.shape[1] != len(own_labels):
        return False
    best_labels = np.array(own_labels, object)[scores.argmax(axis=1)]
    return bool((best_labels == labels.ravel()).all())
