"""scikit-learn classifiers and pipelines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.categories import model_spellings
from rulelens.networks.adapters.decoding import Decoder
from rulelens.networks.adapters.folding import fold_preprocessing
from rulelens.networks.adapters.outputs import MULTI_LABEL, call_model
from rulelens.networks.adapters.scikit_steps import encoded_columns, steps_of, text_columns
from rulelens.networks.base import Answers, Network, checked, spread_sample
from rulelens.networks.classes import name_classes
from rulelens.networks.mlp import MLP, LayerStack, UnreadableError
from rulelens.networks.options import ModelOptions, private_columns_error
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import Schema, Spelling, as_table, plain
from rulelens.schema.matching import match_columns

_PART_ROWS = 2048


class Classifier:
    """A fitted classifier's answers on rows in its own form.

    Attributes
    ----------
    steps, last : the steps that prepare the rows, and the one that classifies them
    classes : the class labels
    output : how its answers are read
    """

    def __init__(self, model: Any, options: ModelOptions) -> None:
        _check_classifier(model, options)
        self._model = model
        self._options = options
        *self.steps, self.last = steps_of(model)
        own = [plain(label) for label in model.classes_]
        self.classes = name_classes(own, len(own), options.classes)
        self.output = ModelOutput("probabilities", len(own), labels=tuple(own))

    def probabilities(self, rows: Any) -> Array:
        """Return a probability per row and class, the highest of which is the class of ``predict``."""
        rows = self._options.as_given(rows)
        if type(self.last) is MLPClassifier and type(self._model) in (MLPClassifier, Pipeline):
            return call_model(self._in_parts, rows)
        if type(self.last) in (MLPClassifier, LogisticRegression):
            return call_model(self._model.predict_proba, rows)
        # Rules imitate `predict`, which a tuned threshold or an SVM's vote can set against `predict_proba`.
        predicted = call_model(self._model.predict, rows)
        if sparse.issparse(predicted) or np.size(predicted) != rows.shape[0]:
            raise InputError(MULTI_LABEL)
        labels = pd.Index(self._model.classes_).get_indexer(np.ravel(predicted))
        certain = np.eye(len(self.classes))[labels]
        if not hasattr(self._model, "predict_proba"):
            return certain
        shares = call_model(self._model.predict_proba, rows)
        return np.where((shares.argmax(axis=1) == labels)[:, None] | np.isnan(shares), shares, certain)

    def preprocessed(self, rows: Any) -> Any:
        """Return rows as the last step gets them."""
        return self._through_steps(self._options.as_given(rows))

    def _through_steps(self, rows: Any) -> Any:
        for step in self.steps:
            rows = step.transform(rows)
        return rows

    def _in_parts(self, rows: Any) -> Array:
        """Return ``predict_proba``, from parts so small that their activations stay in the processor's cache."""
        rows = self._through_steps(rows)
        if not isinstance(rows, np.ndarray):
            return self.last.predict_proba(rows)
        shares = np.empty((len(rows), len(self.classes)))
        for start in range(0, len(rows), _PART_ROWS):
            shares[start : start + _PART_ROWS] = self.last.predict_proba(rows[start : start + _PART_ROWS])
        return shares


class ScikitNetwork(Network):
    """A fitted classifier. An MLP or logistic regression behind scalers, imputers and encoders also gives layers."""

    def __init__(self, classifier: Classifier, X: Any, schema: Schema, matrix: Matrix) -> None:
        super().__init__(schema, classifier.classes, spread_sample(matrix), classifier.output)
        self._classifier = classifier
        self._decode = Decoder(X, schema, matrix)

    def _probabilities(self, matrix: Matrix) -> Array:
        return self._classifier.probabilities(self._decode(matrix))

    def _transform(self, matrix: Matrix) -> Any:
        rows = self._classifier.preprocessed(self._decode(matrix))
        return rows if sparse.issparse(rows) else np.asarray(rows, np.float64)

    def _read_layers(self) -> MLP:
        last, stack = self._classifier.last, LayerStack()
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
            names = ", ".join(type(step).__name__ for step in self._classifier.steps)
            raise UnreadableError(f"its preprocessing ({names}) does not fold into a dense layer: {error}") from error
        stack.affine(first, shift + biases[0])
        for weight, bias in zip(weights[1:], biases[1:], strict=True):
            stack.activation("sigmoid" if last.activation == "logistic" else last.activation)
            stack.affine(weight, bias)
        return stack.finish()


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the network and the encoded rows, with columns in the model's own order."""
    classifier = Classifier(model, options)
    X = _in_model_order(model, X)
    table = as_table(X)
    known = {}
    if not sparse.issparse(table):
        known = encoded_columns(model, pd.DataFrame(table, copy=False))
        if texts := text_columns(model, table.shape[1]):
            raise private_columns_error(pd.DataFrame(table).columns[texts].tolist())
    schema, matrix = options.infer_schema(X, known.keys())
    if options.spelling is not None and known:
        X = _respelled(X, known, options.spelling)
    return ScikitNetwork(classifier, X, schema, matrix), matrix


def ask(model: Any, X: Any, options: ModelOptions) -> Answers:
    """Return a classifier's answers on rows as they are."""
    classifier = Classifier(model, options)
    rows = _in_model_order(model, X)
    if not isinstance(rows, pd.DataFrame | np.ndarray) and not sparse.issparse(rows):
        rows = np.asarray(as_table(rows))
    probabilities = checked(classifier.probabilities(rows), rows.shape[0], len(classifier.classes))
    return Answers(probabilities, classifier.classes, classifier.output)


def _check_classifier(model: Any, options: ModelOptions) -> None:
    if not is_classifier(model):
        raise InputError(
            f"the model must be a classifier, and {type(model).__name__} is not one. To explain a decision that "
            "is made from a regressor's number, pass its predict method with output='number' and a threshold="
        )
    if hasattr(steps_of(model)[0], "build_analyzer"):
        raise InputError("the model takes raw text; give it without its vectoriser, with the vectorised rows")
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise InputError(f"the {type(model).__name__} is not fitted") from error
    if options.output == "number":
        raise InputError("a scikit-learn classifier makes its own decisions, so output='number' does not apply to it")
    last = steps_of(model)[-1]
    has_several_targets = any(np.ndim(labels) for labels in model.classes_)
    has_a_sigmoid_each = getattr(last, "out_activation_", "") == "logistic" and last.n_outputs_ > 1
    if has_several_targets or has_a_sigmoid_each:
        raise InputError(MULTI_LABEL)


def _in_model_order(model: Any, X: Any) -> Any:
    """Return rows with the columns that the model was fitted on, by name if both have names."""
    table = as_table(X)
    expected = list(getattr(model, "feature_names_in_", ()))
    if expected and isinstance(X, pd.DataFrame):
        columns = {str(column): column for column in X.columns}
        found = match_columns(expected, columns)
        if absent := [name for name in expected if name not in found]:
            raise InputError(
                f"the data lacks the model's column {quote_some(absent)}: "
                f"the model takes {len(expected)} columns, and the data has {X.shape[1]}"
            )
        if list(X.columns) == expected:
            return X
        return X[[columns[found[name]] for name in expected]].set_axis(expected, axis=1)
    if table.shape[1] != getattr(model, "n_features_in_", table.shape[1]):
        raise InputError(f"the model takes {model.n_features_in_} columns, but the data has {table.shape[1]}")
    if expected and not sparse.issparse(table):
        return pd.DataFrame(table).set_axis(expected, axis=1)
    return X


def _respelled(X: Any, known: Mapping[int, list[Any]], spelling: Spelling) -> Any:
    """Return a file's rows with their categories as the model's encoders know them."""
    frame = pd.DataFrame(X).copy()
    for position, categories in known.items():
        real = [category for category in categories if not pd.isna(category)]
        if not real:
            continue
        # An encoder tells None from NaN.
        missing = next((category for category in categories if pd.isna(category)), np.nan)
        rows, cells = pd.factorize(frame.iloc[:, position])
        values = model_spellings(cells.tolist(), real, spelling, has_missing=len(real) < len(categories))
        column = pd.Series([missing if value is None else value for value in values], dtype=object).iloc[rows]
        if not any(isinstance(category, str) for category in real):
            column = column.infer_objects()
        frame.isetitem(position, column.set_axis(frame.index))
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy()
