"""ONNX models. A chain of dense layers gives its layers, and any other graph its probabilities."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.categories import model_spellings
from rulelens.networks.adapters.folding import fold_preprocessing
from rulelens.networks.adapters.onnx.columns import encoded_columns, missing_category
from rulelens.networks.adapters.onnx.graph import DENSE, LINEAR, Structure, add_step, dense_parameters
from rulelens.networks.adapters.onnx.session import Input, Session
from rulelens.networks.adapters.outputs import Outputs, call_model
from rulelens.networks.base import Network, spread_sample
from rulelens.networks.mlp import MLP, LayerStack, UnreadableError
from rulelens.networks.options import ModelOptions, private_columns_error
from rulelens.schema import Feature, Schema, Spelling, as_table
from rulelens.schema.matching import match_columns


class OnnxNetwork(Network):
    """Answers come from ONNX Runtime, against which the layers are checked."""

    def __init__(
        self,
        model: onnx.ModelProto,
        inputs: list[Input],
        schema: Schema,
        matrix: Matrix,
        categories: Mapping[int, Array],
        options: ModelOptions,
    ) -> None:
        self._structure, self._open = Structure(model.graph), partial(Session, model, inputs, categories)
        own = _metadata(model, "classes") or self._structure.labels()
        # ZipMap only turns probabilities into a dictionary per row, slowly.
        zipped = {node.output[0]: node.input[0] for node in self._structure.nodes if node.op_type == "ZipMap"}
        outputs = [zipped.get(value.name, value.name) for value in model.graph.output]
        self._session, sample = self._open(outputs), spread_sample(matrix)
        answers = {name: call_model(partial(self._session.rows_of, name), sample) for name in outputs}
        self._output = _deciding_output(answers, own)
        self._steps, self._obstacle = self._structure.chain(self._output)
        unbounded = self._steps[-1].kind in LINEAR if self._steps else self._obstacle.endswith("Regressor")
        gives_one_label = bool(own) and any(map(_is_label, answers.values()))
        # Labels show their classes only by occurring, so every row is asked.
        answer = answers[self._output] if own or answers[self._output].shape[1] > 1 else self._answer(matrix)
        self._outputs = Outputs(answer, len(answer), options, own, unbounded, gives_one_label)
        super().__init__(schema, self._outputs.classes, sample, self._outputs.description)

    def _answer(self, matrix: Matrix) -> Array:
        return call_model(partial(self._session.rows_of, self._output), matrix)

    def _probabilities(self, matrix: Matrix) -> Array:
        return self._outputs(self._answer(matrix), matrix.shape[0])

    def _read_layers(self) -> MLP:
        steps, stack, rows = self._steps, LayerStack(), self._check_rows
        assert rows is not None
        first = next((index for index, step in enumerate(steps) if step.kind in DENSE), None)
        if first is None or self._structure.upstream([steps[first].source])[1] & {*DENSE, "Conv"}:
            raise UnreadableError(f"it is not one chain of dense layers and known activations, at {self._obstacle!r}")
        entry = steps[first].source
        session = self._open([entry, *{name: None for step in steps for name in step.operands}])
        constants = {name: value.astype(np.float64) for name, value in session.run(rows[:1]).items()}
        try:
            if self._obstacle or self.design.width != len(self.schema):
                weights, bias = dense_parameters(steps[first], constants)
                weights, shift = fold_preprocessing(partial(session.rows_of, entry), weights, self.design, rows)
                stack.affine(weights, bias + shift)
                steps = steps[first + 1 :]
            for step in steps:
                add_step(stack, step, constants)
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise UnreadableError(f"its steps do not fold into dense layers: {error}") from error
        stack.scale(*self._outputs.to_logit)
        return stack.finish()


def adapt(path: Path, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the network and the encoded rows, with columns in the model's own order where it names them."""
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:
        raise InputError(f"{path} is damaged, or neither an ONNX nor a skops file: {error}") from error
    structure = Structure(model.graph)
    if not structure.inputs or not model.graph.output:
        raise InputError(f"{path} is damaged, or neither an ONNX nor a skops file: it has no input or no output")
    if any(node.op_type == "TfIdfVectorizer" for node in structure.nodes):
        raise InputError(f"the model in {path} takes raw text; export it without its vectoriser")
    inputs = [Input.of(value) for value in model.graph.input if value.name in structure.inputs]
    if len(inputs) > 1 and any(spec.width != 1 for spec in inputs):
        raise InputError(
            f"the model has the inputs {quote_some(structure.inputs)}; it must have one for all columns, or one for each"
        )
    names = _metadata(model, "feature_names")
    is_table = isinstance(X, pd.DataFrame) and options.feature_names is None
    if is_table:
        X = _in_order(X, inputs, names)
    width, expected = as_table(X).shape[1], len(inputs) if len(inputs) > 1 else inputs[0].width
    if expected not in (None, width):
        hint = (
            f": {quote_some(X.columns, 30)}; see --target, --drop and --columns" if isinstance(X, pd.DataFrame) else ""
        )
        raise InputError(f"the model takes {expected} columns, but the data has {width}{hint}")
    specs = inputs if len(inputs) > 1 else inputs * width
    known = encoded_columns(structure, width)
    text_inputs = [index for index, spec in enumerate(specs) if spec.dtype.kind == "O"]
    # An exported graph reads all its inputs, and a hidden one would not pass its encoder.
    schema, matrix = replace(options, keeps_recurring_ids=True).infer_schema(X, {*known, *text_inputs})
    if private := [name for name in schema.hidden if not _is_empty(X, schema.names.index(name))]:
        raise private_columns_error(private)
    categories = {
        index: _fed_categories(schema[index], specs[index], known.get(index, []), options.spelling)
        for index in np.flatnonzero(schema.is_category).tolist()
    }
    network = OnnxNetwork(model, inputs, schema, matrix, categories, options)
    network.assumes_column_order = is_table and width > 1 and len(inputs) == 1 and names is None
    return network, matrix


def _is_empty(X: Any, position: int) -> bool:
    return bool(pd.DataFrame(as_table(X)).iloc[:, position].isna().all())


def _fed_categories(feature: Feature, spec: Input, known: list[Any], spelling: Spelling | None) -> Array:
    """Return what the model is given for each of a feature's categories, and last for a missing value."""
    texts = [category for category in feature.categories if isinstance(category, str)]
    if spec.dtype.kind != "O":
        if texts:
            raise InputError(
                f"the model takes numbers, but column {feature.name!r} holds {texts[0]!r:.40}; "
                "give it the encoded columns that it was trained on"
            )
        return np.array([*feature.categories, np.nan], object)
    missing = missing_category(known, feature.categories)
    values = [*feature.categories, None]
    # Text that the user passes is what the model takes, but a file's cells and numbers may be written otherwise.
    if spelling is not None or len(texts) < len(feature.categories):
        real = [category for category in known if category != missing]
        values = model_spellings(feature.categories, real, spelling or Spelling(), has_missing=missing is not None)
    return np.array([(missing or "") if value is None else value for value in values], object)


def _in_order(frame: pd.DataFrame, inputs: list[Input], names: list[Any] | None) -> pd.DataFrame:
    columns = {str(column): column for column in frame.columns}
    if len(inputs) > 1:
        names = [
            spec.name if spec.name in columns else next(filter(spec.matches, columns), spec.name) for spec in inputs
        ]
    if names is None:
        return frame
    names = list(map(str, names))
    found = match_columns(names, columns)
    if absent := [name for name in names if name not in found]:
        raise InputError(f"the data lacks the model's column {quote_some(absent)}; it has {quote_some(columns, 30)}")
    return frame[[columns[found[name]] for name in names]]


def _is_label(answer: Array) -> bool:
    return answer.dtype.kind != "f" and answer.shape[1] == 1


def _metadata(model: onnx.ModelProto, key: str) -> list[Any] | None:
    """Return a list that the exporter stored as JSON."""
    for entry in model.metadata_props:
        if entry.key == key:
            try:
                values = json.loads(entry.value)
            except ValueError:
                values = None
            if not isinstance(values, list) or not all(isinstance(value, str | int | float) for value in values):
                raise InputError(f"the model's metadata {key!r} must be a JSON list of names, not {entry.value[:40]!r}")
            return values
    return None


def _deciding_output(answers: dict[str, Array], own: list[Any] | None) -> str:
    """Choose the scores, unless the model also gives labels and these are not the best-scored classes."""
    scores = [name for name, answer in answers.items() if answer.dtype.kind == "f"]
    labels = [name for name, answer in answers.items() if _is_label(answer)]
    named = [name for name in scores if "prob" in name.lower()] or [name for name in scores if "logit" in name.lower()]
    if len(scores := named or scores) > 1 and not named:
        raise InputError(
            f"the model has the outputs {quote_some(scores)}; name the one for the classes 'probabilities'"
        )
    if scores and labels and own:
        best = answers[scores[0]].argmax(axis=1)
        if answers[scores[0]].shape[1] != len(own) or (np.array(own, object)[best] != answers[labels[0]].ravel()).any():
            return labels[0]
    return [*scores, *labels, *answers][0]
