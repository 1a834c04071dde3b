"""The adapter for scikit-learn models, and for any other object with ``predict_proba`` or ``predict``."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, counted
from rulelens.networks.adapters.categories import model_spellings
from rulelens.networks.adapters.columns import as_model_columns
from rulelens.networks.adapters.estimator import Estimator, column_names
from rulelens.networks.adapters.folding import fold_preprocessing
from rulelens.networks.adapters.function import FunctionNetwork
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.scikit_steps import encoded_columns, text_columns
from rulelens.networks.base import Answers, Network
from rulelens.networks.mlp import MLP, UnreadableError
from rulelens.networks.options import ModelOptions
from rulelens.networks.private_columns import private_columns_error
from rulelens.schema import Spelling, as_table


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return a fitted model as a network, and the encoded rows with their columns in the model's order."""
    estimator = Estimator(model, options)
    X = in_model_order(model, X)
    table = as_table(X)
    encoder_categories: dict[int, list[Any]] = {}
    if not sparse.issparse(table):
        frame = pd.DataFrame(table, copy=False)
        encoder_categories = encoded_columns(model, frame)
        texts = text_columns(model, frame.shape[1])
        if texts:
            raise private_columns_error(frame.columns[texts].tolist())
    schema, matrix = options.infer_schema(X, categorical=encoder_categories.keys())
    if options.spelling is not None and encoder_categories:
        X = in_model_spelling(X, encoder_categories, options.spelling)
    network = ScikitNetwork(estimator, X, schema, matrix)
    network.assumes_column_order = estimator.takes_array and isinstance(X, pd.DataFrame) and X.shape[1] > 1
    return network, matrix


def ask(model: Any, X: Any, options: ModelOptions) -> Answers:
    """Return a fitted model's answers on the user's rows as they are."""
    estimator = Estimator(model, options)
    rows = in_model_order(model, X)
    if isinstance(rows, pd.DataFrame | np.ndarray):
        # The model gets a copy, in case it changes its argument.
        rows = rows.copy()
    elif not sparse.issparse(rows):
        rows = np.asarray(as_table(rows))
    return estimator.ask(rows)


class ScikitNetwork(FunctionNetwork):
    """A fitted model. An MLP or logistic regression behind scalers, imputers and encoders also gives layers."""

    _predictor: Estimator

    def _read_layers(self) -> MLP:
        estimator = self._predictor.final_step
        if isinstance(estimator, MLPClassifier) or (isinstance(estimator, MLPRegressor) and self.gives_number):
            weights = estimator.coefs_
            biases = estimator.intercepts_
        elif isinstance(estimator, LogisticRegression):
            weights = [estimator.coef_.T]
            biases = [estimator.intercept_]
        else:
            raise UnreadableError(f"{type(estimator).__name__} is not a multilayer perceptron")
        if self.output.kind == "labels":
            raise UnreadableError("it is read by its labels alone")

        first_weights, shift = self._fold_preprocessing(weights[0])
        stack = LayerStack.starting_with(first_weights, shift + biases[0])
        for layer_weights, bias in zip(weights[1:], biases[1:], strict=True):
            stack.activation("sigmoid" if estimator.activation == "logistic" else estimator.activation)
            stack.affine(layer_weights, bias)
        for transformer in self._predictor.target_transformers:
            stack.scale(*_inverse_line(transformer, len(biases[-1])))
        return self._predictor.reader.decision_layers(stack)

    def _fold_preprocessing(self, weights: Array) -> tuple[Array, Array]:
        assert self._check_rows is not None
        try:
            return fold_preprocessing(self._preprocess, weights, self.design, self._check_rows)
        except (ValueError, TypeError) as error:
            names = ", ".join(type(step).__name__ for step in self._predictor.preprocessing)
            raise UnreadableError(f"its preprocessing ({names}) does not fold into a dense layer: {error}") from error

    def _preprocess(self, matrix: Matrix) -> Any:
        inputs = self._predictor.preprocessed(self._decode(matrix))
        if sparse.issparse(inputs):
            return inputs
        return np.asarray(inputs, np.float64)


def _inverse_line(transformer: Any, output_count: int) -> tuple[Array, Array]:
    """Return the slope and the intercept of a target's inverse transform, or raise `UnreadableError` if it bends."""
    points = np.repeat([[0.0], [1.0], [2.0]], output_count, axis=1)
    # A transform that is not linear may be undefined at these points.
    with np.errstate(all="ignore"), suppress(ValueError):
        at_zero, at_one, at_two = np.asarray(transformer.inverse_transform(points), np.float64)
        if np.allclose(at_two - at_one, at_one - at_zero, atol=0):
            return at_one - at_zero, at_zero
    raise UnreadableError(f"its target's transform, a {type(transformer).__name__}, is not linear")


def in_model_order(model: Any, X: Any) -> Any:
    """Return rows with the columns that the model was fitted on, matched by name if both have names."""
    table = as_table(X)
    names = column_names(model, X.columns if isinstance(X, pd.DataFrame) else ())
    if names and isinstance(X, pd.DataFrame):
        if list(X.columns) == names:
            return X
        # scikit-learn insists on its own spelling of the names.
        return as_model_columns(X, names)

    width = table.shape[1]
    model_width = getattr(model, "n_features_in_", width)
    if width != model_width:
        raise InputError(f"the model takes {counted(model_width, 'column')}, but the data has {width}")
    if names and not sparse.issparse(table):
        return pd.DataFrame(table).set_axis(names, axis=1)
    return X


def in_model_spelling(X: Any, encoder_categories: Mapping[int, list[Any]], spelling: Spelling) -> Any:
    """Return a file's rows with their categories spelt as the model's encoders know them."""
    frame = pd.DataFrame(X).copy()
    for position, categories in encoder_categories.items():
        if any(not pd.isna(category) for category in categories):
            column = _respelled_column(frame.iloc[:, position], categories, spelling)
            frame.isetitem(position, column)
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy()


def _respelled_column(column: pd.Series, categories: list[Any], spelling: Spelling) -> pd.Series:
    known = [category for category in categories if not pd.isna(category)]
    # An encoder tells None from NaN, so it must get the one that it was fitted on.
    missing_categories = [category for category in categories if pd.isna(category)]
    missing_value = missing_categories[0] if missing_categories else np.nan

    # A missing cell gets the code -1, which picks the last of the spellings: the one for a missing cell.
    codes, cells = pd.factorize(column)
    spellings = model_spellings(cells.tolist(), known, spelling, has_missing=bool(missing_categories))
    values = [missing_value if value is None else value for value in spellings]
    respelled = pd.Series(values, dtype=object).iloc[codes]
    if not any(isinstance(category, str) for category in known):
        respelled = respelled.infer_objects()
    return respelled.set_axis(column.index)
