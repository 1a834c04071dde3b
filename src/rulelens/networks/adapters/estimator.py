"""Any object with ``predict_proba`` or ``predict``, asked in the way that gives its decision."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.networks.adapters.answers import ModelTraits, as_rows
from rulelens.networks.adapters.boosters import BoosterEstimator, LightGbmEstimator
from rulelens.networks.adapters.calling import InputCaller, call_model
from rulelens.networks.adapters.class_reader import bare_labels, positions_in, unknown_label_error
from rulelens.networks.adapters.function import Predictor
from rulelens.networks.adapters.labels import several_labels_error
from rulelens.networks.adapters.libraries import is_stock, library_name
from rulelens.networks.adapters.readers import OutputReader, learn_reading
from rulelens.networks.adapters.scikit_steps import steps_of, target_transformers
from rulelens.networks.base import row_batches
from rulelens.networks.options import ModelOptions
from rulelens.rules.model import RuleModel
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import plain

# The stock classifiers whose ``predict`` is the most probable class by construction, so that one call tells both.
_PREDICT_MOST_PROBABLE = {
    *("MLPClassifier", "LogisticRegression", "LogisticRegressionCV", "CalibratedClassifierCV"),
    *("DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier", "BaggingClassifier"),
    *("GradientBoostingClassifier", "HistGradientBoostingClassifier", "LGBMClassifier", "XGBClassifier"),
    *("KNeighborsClassifier", "LinearDiscriminantAnalysis", "GaussianNB", "MultinomialNB", "BernoulliNB"),
}
# An MLP gets this many rows at a time, so that their activations stay in the processor's cache.
_MLP_BATCH_ROWS = 2048


class Estimator(Predictor):
    """An object with ``predict_proba`` or ``predict``, whatever its class and its tags.

    Its decision is that of ``predict``, unless a threshold is given.

    Attributes
    ----------
    preprocessing
        The steps that transform the rows.
    final_step
        The step that scores them.
    target_transformers
        The transformers whose inverses are applied to its output.
    takes_array
        Whether it was fitted on an array, and so gets a table's columns by position.
    """

    def __init__(self, model: Any, options: ModelOptions) -> None:
        self._model = model
        steps = steps_of(model)
        _check_fitted(steps)
        self._own_threshold = _own_threshold(steps[-1])
        if self._own_threshold is not None:
            wrapper = steps.pop()
            # A model that was fitted beforehand is not copied.
            steps += steps_of(getattr(wrapper, "estimator_", wrapper.estimator))
        self.preprocessing = steps[:-1]
        self.final_step = steps[-1]
        self.target_transformers = target_transformers(model)
        self.takes_array = is_stock(steps[0]) and hasattr(steps[0], "n_features_in_") and not column_names(model)
        self._own_labels = _own_labels(model)

        self._follows_predict = False
        self._gives_number = options.asks_for_number
        self._method = _scoring_method(model, options)
        gives_probabilities = self._method == "predict_proba"
        is_kind_known = self._returns_own_labels() or (gives_probabilities and options.output != "probabilities")
        if is_kind_known and not options.asks_for_number:
            # The method's name says what it returns.
            options = replace(options, output=None)
        super().__init__(self._scoring_function(), options)

    @property
    def output(self) -> ModelOutput:
        """How the answers are read, for the rules to remember."""
        return super().output._replace(follows_predict=self._follows_predict)

    def preprocessed(self, rows: Any) -> Any:
        """Return rows as the final step gets them."""
        return _transformed(self.preprocessing, self._as_taken(rows))

    def labels(self, rows: Any, row_count: int) -> Array:
        """Return each row's class index, from one call of the model."""
        if not self._follows_predict:
            return super().labels(rows, row_count)
        return self._known_positions(self._predicted(self._as_taken(rows), row_count))

    def _as_taken(self, rows: Any) -> Any:
        # A table whose columns are numbered leaves no names in a model either, so it may be what the model took.
        if self.takes_array and isinstance(rows, pd.DataFrame) and rows.columns.inferred_type == "string":
            return rows.to_numpy()
        return super()._as_taken(rows)

    def _returns_own_labels(self) -> bool:
        return self._method == "predict" and self._own_labels is not None and is_stock(self.final_step)

    def _scoring_function(self) -> Callable[[Any], Any]:
        # The types must match exactly, because a subclass may predict in its own way.
        is_plain_mlp = type(self.final_step) is MLPClassifier and type(self._model) in (MLPClassifier, Pipeline)
        if self._method == "decision_function" and self._gives_number:
            return partial(_class_scores, self._model)
        if is_plain_mlp and self._method == "predict_proba":
            return partial(_mlp_probabilities, self.preprocessing, self.final_step)
        return InputCaller(getattr(self._model, self._method))

    def _learn_reading(self, answer: Any, row_count: int) -> OutputReader:
        if isinstance(self._model, BoosterEstimator):
            return self._model.reader(answer, row_count, self._options)
        kind = "labels" if self._returns_own_labels() else None
        if self._gives_number and self._method == "predict_proba":
            kind = "probabilities"
        is_stock_regressor = is_stock(self.final_step) and is_regressor(self.final_step)
        traits = ModelTraits(
            labels=self._own_labels,
            kind=kind,
            threshold=self._own_threshold if self._method == "predict_proba" else None,
            ends_linear=is_stock_regressor or (self._gives_number and self._method == "decision_function"),
            is_regressor=is_stock_regressor or self._is_own_regressor(answer),
        )
        return learn_reading(answer, row_count, self._options, traits)

    def _is_own_regressor(self, answer: Any) -> bool:
        """Return whether another library's model predicts a number. Tags may mislead, so it must give fractions."""
        if self.target_transformers or _are_rules_for_number(self._model):
            return True
        is_tagged = self._method == "predict" and isinstance(self.final_step, RegressorMixin)
        return is_tagged and _are_scores(np.asarray(answer))

    def _answers(self, rows: Any, row_count: int) -> Array:
        is_first_call = self._reader is None
        probabilities = super()._answers(rows, row_count)
        if is_first_call:
            self._follows_predict = self._may_decide_otherwise()
        if not self._follows_predict:
            return probabilities

        predicted = self._predicted(rows, row_count)
        if is_first_call:
            was_told_highest_wins = self._options.output == "probabilities" or self._options.remembered is not None
            if _are_scores(predicted) or (predicted.shape[1] > 1 and was_told_highest_wins):
                self._follows_predict = False
                return probabilities
            if (self._positions_of(predicted) < 0).any():
                return self._by_labels_alone(rows, row_count)

        # A vote or a rule of the model's own can overrule its probabilities. Those rows get a bare label.
        decided = self._known_positions(predicted)
        agrees = probabilities.argmax(axis=1) == decided
        return np.where(agrees[:, None], probabilities, bare_labels(decided, len(self.classes)))

    def _predicted(self, rows: Any, row_count: int) -> Array:
        """Return the result of ``predict`` as a table, of which only the chosen label's column is kept."""
        predicted = as_rows(call_model(InputCaller(self._model.predict), rows), row_count)
        label = self.reader.place.label
        if label is not None and predicted.shape[1] == label.total:
            return predicted[:, [label.position]]
        return predicted

    def _may_decide_otherwise(self) -> bool:
        """Return whether ``predict`` decides, and may give another class than the most probable."""
        is_decided_by_scores = self._gives_number or self.output.threshold is not None
        if self._method != "predict_proba" or not hasattr(self._model, "predict") or is_decided_by_scores:
            return False
        step = self.final_step
        has_sigmoids = getattr(step, "out_activation_", None) == "logistic" and self.output.width > 2
        are_stock = is_stock(self._model) and is_stock(step)
        return has_sigmoids or not (are_stock and type(step).__name__ in _PREDICT_MOST_PROBABLE)

    def _positions_of(self, predicted: Array) -> Array:
        """Return the class of each result of ``predict``, which is negative if it is not known to be any."""
        if predicted.shape[1] > 1:
            raise several_labels_error(predicted.shape[1])
        positions = positions_in(pd.Index(self.output.labels or self.classes), predicted.ravel())
        if (positions < 0).any():
            return positions_in(pd.RangeIndex(len(self.classes)), predicted.ravel())
        return positions

    def _known_positions(self, predicted: Array) -> Array:
        positions = self._positions_of(predicted)
        if (positions < 0).any():
            raise unknown_label_error(predicted.ravel()[positions < 0], self.classes)
        return positions

    def _by_labels_alone(self, rows: Any, row_count: int) -> Array:
        """Start again without the probabilities, since nothing tells which of them belongs to which label."""
        self._method = "predict"
        self._function = self._scoring_function()
        self._reader = None
        return self._answers(rows, row_count)


def column_names(model: Any, own_columns: Iterable[Any] = ()) -> list[Any]:
    """Return the names of the columns that a model was fitted on, or none if it does not know them.

    LightGBM stores a name with underscores for its spaces, which the user's ``own_columns`` give back.
    """
    for holder in model, steps_of(model)[0]:
        if not hasattr(holder, "feature_names_in_"):
            continue
        is_lightgbm = library_name(holder) == "lightgbm" or isinstance(holder, LightGbmEstimator)
        spaced = {str(column).replace(" ", "_"): column for column in own_columns} if is_lightgbm else {}
        return [spaced.get(name, plain(name)) for name in holder.feature_names_in_]
    return []


def _transformed(steps: list[Any], rows: Any) -> Any:
    for step in steps:
        rows = step.transform(rows)
    return rows


def _mlp_probabilities(preprocessing: list[Any], mlp: MLPClassifier, rows: Any) -> Array:
    inputs = _transformed(preprocessing, rows)
    if not isinstance(inputs, np.ndarray):
        return mlp.predict_proba(inputs)
    return np.concatenate([mlp.predict_proba(batch) for batch in row_batches(inputs, _MLP_BATCH_ROWS)])


def _class_scores(model: Any, rows: Any) -> Array:
    """Return a score for each class. Of two classes, scikit-learn gives only that of the second."""
    scores = np.asarray(model.decision_function(rows))
    return np.column_stack([-scores, scores]) if scores.ndim == 1 and hasattr(model, "classes_") else scores


def _check_fitted(steps: list[Any]) -> None:
    for step in filter(is_stock, steps):
        try:
            check_is_fitted(step)
        except NotFittedError as error:
            raise InputError(f"the {type(step).__name__} is not fitted; call the model's fit first") from error


def _own_labels(model: Any) -> list[Any] | None:
    """Return the model's class labels, or with several targets an array of them for each."""
    labels = getattr(model, "classes_", None)
    return None if labels is None else [plain(label) for label in labels]


def _own_threshold(step: Any) -> float | None:
    """Return the threshold of a step that cuts the second class's probability, or None for any other step."""
    if type(step) is FixedThresholdClassifier:
        threshold = step.threshold
        is_for_second = step.pos_label in (None, step.classes_[-1])
    elif type(step) is TunedThresholdClassifierCV:
        threshold = step.best_threshold_
        # A scorer of the user's may take the first class for the positive one, and "f1" takes the label 1 for it.
        is_for_second = isinstance(step.scoring, str) and step.classes_[0] != 1
    else:
        return None
    cuts_probability = step.response_method != "decision_function" and hasattr(step, "predict_proba")
    if cuts_probability and is_for_second and threshold != "auto" and 0 < threshold < 1:
        return float(threshold)
    return None


def _scoring_method(model: Any, options: ModelOptions) -> str:
    """Return the name of the method whose answers are read."""
    if _are_rules_for_number(model):
        return "predict"
    if options.asks_for_number:
        return next((name for name in ("predict_proba", "decision_function") if hasattr(model, name)), "predict")
    remembered = options.remembered
    was_cut_score = remembered is not None and remembered.kind == "number" and remembered.labels is not None
    wants_number = options.output == "number" or (options.output is None and was_cut_score)
    if wants_number and hasattr(model, "decision_function"):
        return "decision_function"
    if options.output == "number" and hasattr(model, "classes_"):
        raise InputError(
            f"output='number' cuts a score, but the {type(model).__name__} is a classifier without decision_function; "
            "leave out output=, and threshold= cuts its probability"
        )
    wants_predict = options.output in ("labels", "number") and hasattr(model, "predict")
    return "predict_proba" if hasattr(model, "predict_proba") and not wants_predict else "predict"


def _are_rules_for_number(model: Any) -> bool:
    return isinstance(model, RuleModel) and model.gives_number


def _are_scores(predicted: Array) -> bool:
    """Return whether ``predict`` returns scores, as it does in some libraries, and not classes."""
    return predicted.dtype.kind == "f" and bool((predicted % 1 != 0).any())
