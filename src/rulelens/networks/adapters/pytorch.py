"""The adapter for PyTorch modules and exported programs."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.errors import InputError
from rulelens.networks.adapters.answers import ModelTraits, find_scores
from rulelens.networks.adapters.calling import call_model
from rulelens.networks.adapters.decoding import has_named_categories
from rulelens.networks.adapters.folding import fold_preprocessing
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.number_reader import NumberReader
from rulelens.networks.adapters.number_rows import NumberRows
from rulelens.networks.adapters.pytorch_layers import ModuleChain, as_float64
from rulelens.networks.adapters.pytorch_runner import ModuleRunner, evaluation_mode
from rulelens.networks.adapters.pytorch_watch import dense_outputs, first_dense_input, looked_up_columns
from rulelens.networks.adapters.readers import learn_reading
from rulelens.networks.base import Access, Network, row_batches, spread_sample
from rulelens.networks.mlp import MLP, UnreadableError
from rulelens.networks.options import ModelOptions
from rulelens.schema import Schema, as_table
from rulelens.schema.inputs import Inputs, are_inputs, as_array

# The values in one call. A module takes dense tensors, so wide sparse rows reach it a few at a time.
_CALL_VALUES = 2**22
# Added to the values of each row, so that narrow rows do not make a huge call.
_ROW_OVERHEAD = 256
_MIN_CALL_ROWS = 2
# On a CPU, the activations of this many rows stay in the cache. With fewer, the time goes to Python.
_MAX_CPU_CALL_ROWS = 4096
# This many scores, from several calls, are turned into probabilities together.
_BATCH_SCORES = 2**18
# The kind of output is judged, and the layers are checked, on at most this many rows.
_SAMPLE_ROWS = 2048
# Columns are compared with the codes that the module looks up on this many rows, in which none agrees by chance.
_WATCHED_ROWS = 256
# A trial call, which only shows how the module behaves, gets this many rows.
_TRIAL_ROWS = 2
# Folding runs the module on a dense row for each input, so its cost grows with the square of their number.
_MAX_FOLDED_INPUTS = 10_000
# These keep the logit finite for a single probability of 0 or 1, and the logarithm for one of several.
_LOGIT_EPSILON = 1e-7
_MIN_PROBABILITY = 1e-37


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return a module or an exported program as a network, and the encoded rows.

    The columns that the module looks up in an embedding become categories.
    """
    module = model.module() if isinstance(model, torch.export.ExportedProgram) else model
    table = as_table(X)
    inputs = Inputs(X if are_inputs(X) else table)
    runner = ModuleRunner(module, inputs)
    if are_inputs(X) and options.feature_names is not None:
        options = replace(options, feature_names=inputs.flat_names(options.feature_names))
    rows = table if are_inputs(X) else X

    schema, matrix = options.infer_schema(rows)
    numbers = NumberRows(table, schema)
    trial_rows = numbers(matrix[:_TRIAL_ROWS])
    # A failure is described by all the user's rows.
    call_model(lambda _: runner.settle_types(trial_rows), X if are_inputs(X) else table, runner.expected_inputs())
    codes = _code_columns(runner, table, schema, numbers, matrix)

    argument_names = runner.argument_names() if options.feature_names is None else None
    if argument_names is not None:
        options = replace(options, feature_names=inputs.names_after(argument_names))
    if codes or argument_names:
        schema, matrix = options.infer_schema(rows, codes)
        numbers = NumberRows(table, schema)
    if are_inputs(X):
        schema = replace(schema, aliases=inputs.aliases(schema.columns))
    return TorchNetwork(runner, numbers, bool(codes), schema, matrix, options), matrix


class TorchNetwork(Network):
    """A module that maps tensors of rows to logits, probabilities, labels or one number.

    Any differentiable module gives gradients. A chain of dense layers also gives its layers, even behind embeddings.

    Parameters
    ----------
    runner
        The model.
    numbers
        Turns encoded rows into those that the runner takes.
    has_codes
        Whether the module looks some columns up, so that autograd cannot follow them.
    schema, matrix
        The features, and the user's encoded rows.
    options
        What the caller says about the model.
    """

    def __init__(
        self,
        runner: ModuleRunner,
        numbers: NumberRows,
        has_codes: bool,
        schema: Schema,
        matrix: Matrix,
        options: ModelOptions,
    ) -> None:
        self._runner = runner
        self._numbers = numbers
        self._has_codes = has_codes
        self.device = str(runner.device) if runner.device.type == "cuda" else "cpu"

        positions = np.arange(matrix.shape[0])
        sampled = spread_sample(positions, min(_SAMPLE_ROWS, self._call_rows(matrix)))
        sample = matrix[sampled]
        answer = call_model(runner.answer, numbers(sample))
        ends_linear = self._ends_linear(sample, answer, options)
        self._reader = learn_reading(answer, len(sampled), options, ModelTraits(ends_linear=ends_linear))
        super().__init__(schema, self._reader.classes, sample, self._reader.description)

        # The answers for the sample are kept, so that no row of the user's is asked about twice.
        others = np.delete(positions, sampled)
        answers = np.empty((len(positions), len(self.classes)))
        answers[sampled] = self._reader.answers(answer, len(sampled))
        for batch in row_batches(others, self._call_rows(matrix)):
            answers[batch] = self._checked_batch(matrix[batch])
        self.remember(matrix, answers)

    def lacks(self, access: Access) -> str | None:
        """Return why the module does not give this access, or None if it does."""
        reason = super().lacks(access)
        if reason is None or access != Access.GRADIENTS:
            return reason
        # Without layers, autograd may still give gradients.
        if self._autograd_obstacle is not None:
            return self._autograd_obstacle
        assert self._check_rows is not None
        inputs = self.design.expand(self._check_rows[:_TRIAL_ROWS])
        try:
            self.gradient(inputs, np.ones((inputs.shape[0], len(self.classes))))
        except RuntimeError as error:
            return f"it cannot be differentiated: {error}"
        return None

    def logits(self, inputs: Matrix) -> Array:
        """Return a logit for each row and class, or the number."""
        if self._prefers_layers():
            return super().logits(inputs)
        batches = []
        with self._runner.answering():
            for batch in row_batches(inputs, self._call_rows(inputs)):
                batches.append(as_float64(self._module_logits(self._tensors(batch))))
        return np.concatenate(batches)

    def gradient(self, inputs: Matrix, direction: Array) -> Array:
        """Return each row's gradient of ``logits @ direction``, leaving the parameters' gradients alone."""
        if self._prefers_layers():
            return super().gradient(inputs, direction)
        with evaluation_mode(self._runner.module), torch.enable_grad():
            tensors = [tensor.requires_grad_() for tensor in self._tensors(inputs)]
            # The module gets copies, which it may change in place.
            logits = self._module_logits([tensor.clone() for tensor in tensors])
            logit_weights = torch.tensor(direction, dtype=torch.float64)
            gradients = torch.autograd.grad(logits, tensors, logit_weights, materialize_grads=True)
        by_column = np.hstack([as_float64(gradient).reshape(len(direction), -1) for gradient in gradients])
        return by_column if self._design_to_numbers is None else by_column @ self._design_to_numbers.T

    def for_queries(self) -> Network:
        """Return the plain layers, or this network if its module is on a GPU or has no such layers."""
        if self._prefers_layers():
            return super().for_queries()
        return self

    def _batch_rows(self, matrix: Matrix) -> int:
        return max(_BATCH_SCORES // len(self.classes), self._call_rows(matrix))

    def _call_rows(self, matrix: Matrix) -> int:
        """Return how many rows of this matrix the module gets at a time."""
        row_count = max(_CALL_VALUES // (matrix.shape[1] + _ROW_OVERHEAD), _MIN_CALL_ROWS)
        return min(row_count, _MAX_CPU_CALL_ROWS) if self._runner.device.type == "cpu" else row_count

    def _answers(self, matrix: Matrix) -> Array:
        with self._runner.answering():
            scores = [self._scores(rows) for rows in row_batches(matrix, self._call_rows(matrix))]
        return self._reader.read(np.concatenate(scores))

    def _scores(self, matrix: Matrix) -> Array:
        rows = self._numbers(matrix, self._runner.number_type)
        tensors = self._runner.tensors(rows, copy=rows is matrix)
        answer = call_model(lambda _: self._runner.run(tensors), rows)
        return self._reader.place.values(answer, len(rows))

    def _read_layers(self) -> MLP:
        chain = ModuleChain(self._runner, self._reader.place)
        if self.design.has_indicators or self._runner.input_count > 1:
            return self._folded_layers(chain)
        stack = LayerStack()
        try:
            chain.add_all(stack)
        except UnreadableError:
            # Steps before the first dense layer that are not known may still be linear.
            with suppress(UnreadableError):
                return self._folded_layers(chain)
            raise
        return self._reader.decision_layers(stack)

    def _folded_layers(self, chain: ModuleChain) -> MLP:
        """Return the layers, with all that comes before the first dense layer folded into it."""
        if self.design.width > _MAX_FOLDED_INPUTS:
            raise UnreadableError(f"it has more than {_MAX_FOLDED_INPUTS:,} inputs, and steps before its first layer")
        weights, bias = chain.first_dense_layer()
        # The rest is tried first, because folding costs more.
        chain.add_after_first_dense(LayerStack.starting_with(weights, bias))
        assert self._check_rows is not None
        try:
            weights, shift = fold_preprocessing(self._first_dense_input, weights, self.design, self._check_rows)
        except (ValueError, RuntimeError) as error:
            raise UnreadableError(f"its first steps do not fold into a dense layer: {error}") from error
        stack = LayerStack.starting_with(weights, bias + shift)
        chain.add_after_first_dense(stack)
        return self._reader.decision_layers(stack)

    def _first_dense_input(self, matrix: Matrix) -> Array:
        return first_dense_input(self._runner, self._numbers(matrix))

    def _ends_linear(self, sample: Matrix, answer: Any, options: ModelOptions) -> bool:
        """Return whether the module's scores are the output of a dense layer, unchanged."""
        place = find_scores(answer, sample.shape[0], options, None)
        trial_answer, outputs = dense_outputs(self._runner, self._numbers(sample[:_TRIAL_ROWS]))
        scores = as_array(place.part_of(trial_answer)).ravel()
        return any(np.array_equal(output, scores) for output in outputs)

    @cached_property
    def _design_to_numbers(self) -> sparse.csr_array | None:
        """The map from the design's inputs to the module's numbers; None if they are the same, or if there is none."""
        return self._numbers.from_design(self.design) if self.design.has_indicators else None

    @cached_property
    def _autograd_obstacle(self) -> str | None:
        """Why autograd cannot give gradients for the design's inputs, if that is known without trying."""
        if self._has_codes or not self._runner.takes_only_floats:
            return "it takes codes or other whole numbers, for which it has no gradients"
        if self.design.has_indicators and self._design_to_numbers is None:
            return "its gradients are not defined for missing values"
        return None

    def _prefers_layers(self) -> bool:
        """Return whether the plain layers stand in for the module, which is faster only on a GPU."""
        if self._runner.device.type != "cpu" and self._autograd_obstacle is None:
            return False
        return super().lacks(Access.LAYERS) is None

    def _tensors(self, inputs: Matrix) -> list[torch.Tensor]:
        """Return the module's tensors for the design's inputs."""
        numbers = inputs if self._design_to_numbers is None else inputs @ self._design_to_numbers
        return self._runner.tensors(dense(numbers))

    def _module_logits(self, tensors: list[torch.Tensor]) -> torch.Tensor:
        """Run the module and convert its output to the logits of the decision, in a way that autograd can follow."""
        place = self._reader.place
        # Apple's GPUs have no float64, so the output moves to the CPU first.
        output = place.part_of(self._runner.run(tensors)).reshape(len(tensors[0]), -1).cpu().double()
        if place.takes_softmax:
            output = output.softmax(dim=1)
        if place.column is not None:
            output = output[:, [place.column]]
        if isinstance(self._reader, NumberReader):
            return output
        is_single_output = output.shape[1] == 1
        if self._reader.kind in ("logits", "number"):
            logits = output
        elif is_single_output:
            logits = torch.logit(output, eps=_LOGIT_EPSILON)
        else:
            logits = output.clamp_min(_MIN_PROBABILITY).log()
        factor, shift = self._reader.logit_scaling
        last = logits[:, -1:] * factor + shift
        return torch.cat([-last / 2, last / 2] if is_single_output else [logits[:, :-1], last], dim=1)


def _code_columns(runner: ModuleRunner, table: Any, schema: Schema, numbers: NumberRows, matrix: Matrix) -> list[int]:
    """Return the positions of the columns that the module takes as codes of categories."""
    may_have_codes = (schema.is_category | (schema.field("kind") == "integer")).any()
    if sparse.issparse(matrix) or not may_have_codes:
        return []
    rows = numbers(spread_sample(matrix, _WATCHED_ROWS))
    # Where no lookup is seen, as in TorchScript, a module that insists on integers is taken to look them up.
    codes = call_model(partial(looked_up_columns, runner), rows) or runner.integer_columns
    _refuse_names_as_numbers(table, rows, codes)
    return codes


def _refuse_names_as_numbers(table: Any, rows: Array, codes: Collection[int]) -> None:
    """Refuse named categories if the module looks nothing up, since we cannot know which numbers it expects."""
    if codes or not isinstance(table, pd.DataFrame):
        return
    for position, (name, dtype) in enumerate(table.dtypes.items()):
        if has_named_categories(dtype) and np.ptp(rows[:, position]) != 0:
            raise InputError(
                f"column {name!r} holds categories, but the module takes numbers and has no embedding for them. Give "
                "the columns that it was trained on, such as pd.get_dummies(X), or a function that encodes the rows"
            )
