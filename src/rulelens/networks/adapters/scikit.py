"""The adapter for scikit-learn classifiers and pipelines."""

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
from rulelens.errors import InputError, counted
from rulelens.networks.adapters.categories import model_spellings
from rulelens.networks.adapters.columns import select_model_columns
from rulelens.networks.adapters.decoding import RowDecoder
from rulelens.networks.adapters.folding import fold_preprocessing
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.output_kinds import MULTI_LABEL
from rulelens.networks.adapters.outputs import call_model
from rulelens.networks.adapters.scikit_steps import encoded_columns, is_text_vectoriser, steps_of, text_columns
from rulelens.networks.base import Answers, Network, checked_probabilities, spread_sample
from rulelens.networks.classes import name_classes
from rulelens.networks.mlp import MLP, UnreadableError
from rulelens.networks.options import ModelOptions
from rulelens.networks.private_columns import private_columns_error
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import Schema, Spelling, as_table, plain

# An MLP gets this many rows at a time, so that their activations stay in the processor's cache.
_MLP_BATCH_ROWS = 2048


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return a fitted classifier as a network, and the encoded rows with their columns in the model's order."""
    classifier = ScikitClassifier(model, options)
    X = _in_model_order(model, X)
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
        X = _in_model_spelling(X, encoder_categories, options.spelling)
    return ScikitNetwork(classifier, X, schema, matrix), matrix


def ask(model: Any, X: Any, options: ModelOptions) -> Answers:
    """Return a classifier's answers on the user's rows as they are."""
    classifier = ScikitClassifier(model, options)
    rows = _in_model_order(model, X)
    if not isinstance(rows, pd.DataFrame | np.ndarray) and not sparse.issparse(rows):
        rows = np.asarray(as_table(rows))
    probabilities = checked_probabilities(classifier.probabilities(rows), rows.shape[0], len(classifier.classes))
    return Answers(probabilities, classifier.classes, classifier.output)


class ScikitClassifier:
    """A fitted classifier, queried on rows in the form that it takes.

    Attributes
    ----------
    preprocessing
        The steps that transform the rows.
    final_step
        The step that classifies them.
    classes
        The class labels.
    output
        How its answers are read, for the rules to remember.
    """

    def __init__(self, model: Any, options: ModelOptions) -> None:
        _check_classifier(model, options)
        self._model = model
        self._options = options
        steps = steps_of(model)
        self.preprocessing = steps[:-1]
        self.final_step = steps[-1]
        own_labels = [plain(label) for label in model.classes_]
        self.classes = name_classes(own_labels, len(own_labels), options.classes)
        self.output = ModelOutput("probabilities", len(own_labels), labels=tuple(own_labels))

    def probabilities(self, rows: Any) -> Array:
        """Return a probability for each row and class, the highest of which is for the class of ``predict``."""
        rows = self._options.as_given(rows)
        # The types must match exactly, because a subclass may predict in its own way.
        if type(self.final_step) is MLPClassifier and type(self._model) in (MLPClassifier, Pipeline):
            return call_model(self._mlp_probabilities, rows)
        if type(self.final_step) in (MLPClassifier, LogisticRegression):
            return call_model(self._model.predict_proba, rows)
        return self._probabilities_following_predict(rows)

    def preprocessed(self, rows: Any) -> Any:
        """Return rows as the final step gets them."""
        return self._transform(self._options.as_given(rows))

    def _transform(self, rows: Any) -> Any:
        for step in self.preprocessing:
            rows = step.transform(rows)
        return rows

    def _mlp_probabilities(self, rows: Any) -> Array:
        inputs = self._transform(rows)
        if not isinstance(inputs, np.ndarray):
            return self.final_step.predict_proba(inputs)
        probabilities = np.empty((len(inputs), len(self.classes)))
        for start in range(0, len(inputs), _MLP_BATCH_ROWS):
            batch = slice(start, start + _MLP_BATCH_ROWS)
            probabilities[batch] = self.final_step.predict_proba(inputs[batch])
        return probabilities

    def _probabilities_following_predict(self, rows: Any) -> Array:
        """Return ``predict_proba`` where it agrees with ``predict``, and elsewhere 1 for the predicted class.

        Rules imitate ``predict``, which a tuned threshold or an SVM's vote can set against the probabilities.
        """
        predicted = call_model(self._model.predict, rows)
        if sparse.issparse(predicted) or np.size(predicted) != rows.shape[0]:
            raise InputError(MULTI_LABEL)
        labels = pd.Index(self._model.classes_).get_indexer(np.ravel(predicted))
        one_hot = np.eye(len(self.classes))[labels]
        if not hasattr(self._model, "predict_proba"):
            return one_hot
        probabilities = call_model(self._model.predict_proba, rows)
        agrees = probabilities.argmax(axis=1) == labels
        # NaN is kept, so that the caller's check reports it.
        return np.where(agrees[:, None] | np.isnan(probabilities), probabilities, one_hot)


class ScikitNetwork(Network):
    """A fitted classifier. An MLP or logistic regression behind scalers, imputers and encoders also gives layers.

    Parameters
    ----------
    classifier
        The model.
    X, schema, matrix
        Rows in the form that the model takes, their features, and the same rows encoded.
    """

    def __init__(self, classifier: ScikitClassifier, X: Any, schema: Schema, matrix: Matrix) -> None:
        super().__init__(schema, classifier.classes, spread_sample(matrix), classifier.output)
        self._classifier = classifier
        self._decode = RowDecoder(X, schema, matrix)

    def _probabilities(self, matrix: Matrix) -> Array:
        return self._classifier.probabilities(self._decode(matrix))

    def _read_layers(self) -> MLP:
        estimator = self._classifier.final_step
        if isinstance(estimator, MLPClassifier):
            weights = estimator.coefs_
            biases = estimator.intercepts_
        elif isinstance(estimator, LogisticRegression):
            weights = [estimator.coef_.T]
            biases = [estimator.intercept_]
        else:
            raise UnreadableError(f"{type(estimator).__name__} is not a multilayer perceptron")

        stack = LayerStack()
        first_weights, shift = self._fold_preprocessing(weights[0])
        stack.affine(first_weights, shift + biases[0])
        for layer_weights, bias in zip(weights[1:], biases[1:], strict=True):
            stack.activation("sigmoid" if estimator.activation == "logistic" else estimator.activation)
            stack.affine(layer_weights, bias)
        return stack.finish()

    def _fold_preprocessing(self, weights: Array) -> tuple[Array, Array]:
        assert self._check_rows is not None
        try:
            return fold_preprocessing(self._preprocess, weights, self.design, self._check_rows)
        except (ValueError, TypeError) as error:
            names = ", ".join(type(step).__name__ for step in self._classifier.preprocessing)
            raise UnreadableError(f"its preprocessing ({names}) does not fold into a dense layer: {error}") from error

    def _preprocess(self, matrix: Matrix) -> Any:
        inputs = self._classifier.preprocessed(self._decode(matrix))
        if sparse.issparse(inputs):
            return inputs
        return np.asarray(inputs, np.float64)


def _check_classifier(model: Any, options: ModelOptions) -> None:
    """Raise `InputError` unless the model is a fitted classifier that gives one label to a row of a table."""
    if not is_classifier(model):
        raise InputError(
            f"the model must be a classifier, and {type(model).__name__} is not one. To explain a decision that "
            "is made from a regressor's number, pass its predict method with output='number' and a threshold="
        )
    steps = steps_of(model)
    if is_text_vectoriser(steps[0]):
        raise InputError("the model takes raw text; give it without its vectoriser, with the vectorised rows")
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise InputError(f"the {type(model).__name__} is not fitted") from error
    if options.output == "number":
        raise InputError("a scikit-learn classifier makes its own decisions, so output='number' does not apply to it")

    # With several targets, ``classes_`` holds an array of labels for each.
    has_several_targets = any(np.ndim(labels) > 0 for labels in model.classes_)
    ends_in_sigmoid = getattr(steps[-1], "out_activation_", None) == "logistic"
    if has_several_targets or (ends_in_sigmoid and steps[-1].n_outputs_ > 1):
        raise InputError(MULTI_LABEL)


def _in_model_order(model: Any, X: Any) -> Any:
    """Return rows with the columns that the model was fitted on, matched by name if both have names."""
    table = as_table(X)
    names = list(getattr(model, "feature_names_in_", ()))
    if names and isinstance(X, pd.DataFrame):
        if list(X.columns) == names:
            return X
        # scikit-learn insists on its own spelling of the names.
        return select_model_columns(X, names).set_axis(names, axis=1)

    width = table.shape[1]
    model_width = getattr(model, "n_features_in_", width)
    if width != model_width:
        raise InputError(f"the model takes {counted(model_width, 'column')}, but the data has {width}")
    if names and not sparse.issparse(table):
        return pd.DataFrame(table).set_axis(names, axis=1)
    return X


def _in_model_spelling(X: Any, encoder_categories: Mapping[int, list[Any]], spelling: Spelling) -> Any:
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
