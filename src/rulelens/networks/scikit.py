"""scikit-learn classifiers and pipelines."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils.validation import check_is_fitted

from rulelens.errors import InputError, some
from rulelens.matrix import Array, Matrix
from rulelens.networks.base import Network, spread_sample
from rulelens.networks.decoding import Decoder
from rulelens.networks.folding import fold_preprocessing
from rulelens.networks.mlp import MLP, LayerStack, UnreadableError
from rulelens.networks.outputs import call_model, named_classes
from rulelens.schema import Schema, as_table

_PART_ROWS = 2048
_ENCODERS = OneHotEncoder | OrdinalEncoder | TargetEncoder


class ScikitNetwork(Network):
    """A fitted classifier. An MLP or logistic regression behind scalers, imputers and encoders also gives layers."""

    def __init__(self, model: Any, X: Any, schema: Schema, matrix: Matrix, classes: Sequence[Any] | None) -> None:
        super().__init__(schema, named_classes(model.classes_, classes), spread_sample(matrix))
        self._model, self._decode = model, Decoder(X, schema, matrix)
        *self._steps, self._last = _steps(model)

    def _probabilities(self, matrix: Matrix) -> Array:
        rows = self._decode(matrix)
        if type(self._last) is MLPClassifier and type(self._model) in (MLPClassifier, Pipeline):
            return call_model(self._in_parts, rows)
        if type(self._last) in (MLPClassifier, LogisticRegression):
            return call_model(self._model.predict_proba, rows)
        # Rules imitate `predict`, which a tuned threshold or an SVM's vote can set against `predict_proba`.
        labels = pd.Index(self._model.classes_).get_indexer(np.ravel(call_model(self._model.predict, rows)))
        certain = np.eye(len(self.classes))[labels]
        if not hasattr(self._model, "predict_proba"):
            return certain
        shares = call_model(self._model.predict_proba, rows)
        return np.where((shares.argmax(axis=1) == labels)[:, None] | np.isnan(shares), shares, certain)

    def _preprocessed(self, rows: Any) -> Any:
        for step in self._steps:
            rows = step.transform(rows)
        return rows

    def _in_parts(self, rows: Any) -> Array:
        """Return ``predict_proba``, from parts so small that their activations stay in the processor's cache."""
        rows = self._preprocessed(rows)
        if not isinstance(rows, np.ndarray):
            return self._last.predict_proba(rows)
        shares = np.empty((len(rows), len(self.classes)))
        for start in range(0, len(rows), _PART_ROWS):
            shares[start : start + _PART_ROWS] = self._last.predict_proba(rows[start : start + _PART_ROWS])
        return shares

    def _transform(self, matrix: Matrix) -> Any:
        rows = self._preprocessed(self._decode(matrix))
        return rows if sparse.issparse(rows) else np.asarray(rows, np.float64)

    def _read_layers(self) -> MLP:
        last, stack = self._last, LayerStack()
        if isinstance(last, MLPClassifier):
            weights, biases = last.coefs_, last.intercepts_
        elif isinstance(last, LogisticRegression):
            weights, biases = [last.coef_.T], [last.intercept_]
        else:
            raise UnreadableError(f"{type(last).__name__} is not a multilayer perceptron")
        assert self._check_rows is not None
        try:
            first, shift = fold_preprocessing(self._transform, weights[0], self.design, self._check_rows)
        except (ValueError, TypeError) as error:
            names = ", ".join(type(step).__name__ for step in self._steps)
            raise UnreadableError(f"its preprocessing ({names}) does not fold into a dense layer: {error}") from error
        stack.affine(first, shift + biases[0])
        for weight, bias in zip(weights[1:], biases[1:], strict=True):
            stack.activation("sigmoid" if last.activation == "logistic" else last.activation)
            stack.affine(weight, bias)
        return stack.finish()


def adapt(
    model: Any, X: Any, feature_names: Sequence[str] | None, classes: Sequence[Any] | None
) -> tuple[Network, Matrix]:
    """Return the network and the encoded rows, with columns in the model's own order."""
    if not is_classifier(model):
        raise InputError(f"the model must be a classifier, and {type(model).__name__} is not one")
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise InputError(f"the {type(model).__name__} is not fitted") from error
    if getattr(_steps(model)[-1], "out_activation_", "") == "logistic" and _steps(model)[-1].n_outputs_ > 1:
        raise InputError("the model gives several labels for a row, and rules give one")
    table, expected = as_table(X), list(getattr(model, "feature_names_in_", ()))
    if expected and isinstance(X, pd.DataFrame):
        if absent := [name for name in expected if name not in X.columns]:
            raise InputError(
                f"the data lacks the model's column {some(absent)}: "
                f"the model takes {len(expected)} columns, and the data has {X.shape[1]}"
            )
        X = X if list(X.columns) == expected else X[expected]
    elif table.shape[1] != getattr(model, "n_features_in_", table.shape[1]):
        raise InputError(f"the model takes {model.n_features_in_} columns, but the data has {table.shape[1]}")
    elif expected and not sparse.issparse(table):
        X = pd.DataFrame(table).set_axis(expected, axis=1)
    coded = set() if sparse.issparse(table) else set(_coded_columns(model, np.arange(np.shape(X)[1])))
    schema, matrix = Schema.infer(X, feature_names, categorical=coded)
    return ScikitNetwork(model, X, schema, matrix, classes), matrix


def _steps(model: Any) -> list[Any]:
    """Return a model's steps in order, with pipelines and parameter searches opened up."""
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return [model]
    # The samplers of imbalanced-learn act only while fitting.
    steps = [step for _, step in model.steps if step not in (None, "passthrough") and not hasattr(step, "fit_resample")]
    return [inner for step in steps for inner in _steps(step)]


def _coded_columns(model: Any, positions: Array) -> Iterator[int]:
    """Yield the columns that the model treats as categories, which they are even if they hold numbers."""
    for step in _steps(model):
        if getattr(step, "n_features_in_", None) != len(positions):
            return
        if isinstance(step, _ENCODERS):
            yield from positions.tolist()
            return
        if isinstance(step, ColumnTransformer):
            for _, transformer, columns in step.transformers_:
                if not any(isinstance(inner, _ENCODERS | ColumnTransformer) for inner in _steps(transformer)):
                    continue
                lookup = pd.Series(positions, index=getattr(step, "feature_names_in_", None))
                keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns).tolist()
                chosen = lookup.loc[columns] if any(isinstance(key, str) for key in keys) else lookup.iloc[columns]
                yield from _coded_columns(transformer, np.ravel(chosen))
            return
        if type(step).__name__ != "SimpleImputer":  # Any other step changes what a column's values mean.
            return
