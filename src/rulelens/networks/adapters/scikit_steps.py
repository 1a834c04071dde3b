"""Follow the user's columns through the steps of a scikit-learn model, to find its encoders and vectorisers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from rulelens._core.matrix import Array
from rulelens.schema.matching import number_in

_ENCODERS = OneHotEncoder | OrdinalEncoder | TargetEncoder
# Stands in place of a column's position for an input that an earlier step has computed.
_DERIVED = -1
# An encoder is taken to read a column if it knows this share of the cells. A few may be categories that it never saw.
_MIN_KNOWN_SHARE = 0.9


class _StepInputs(NamedTuple):
    """A step that gets some of the user's columns.

    Attributes
    ----------
    step
        The fitted step.
    positions
        For each of its inputs, the position of the user's column, or `_DERIVED`.
    are_unchanged
        Whether the values are surely the user's. They are not after a step such as a ``FunctionTransformer``,
        which may do anything to them.
    """

    step: Any
    positions: Array
    are_unchanged: bool


def steps_of(model: Any) -> list[Any]:
    """Return the steps that rows pass in order, without pipelines, searches and other wrappers."""
    return [step for step in _nested_steps(model) if not _transforms_target(step)]


def target_transformers(model: Any) -> list[Any]:
    """Return the transformers whose inverses turn the last step's output into the model's, in that order."""
    return [step.transformer_ for step in _nested_steps(model) if _transforms_target(step)]


def _nested_steps(model: Any) -> list[Any]:
    """Return `steps_of` a model, followed by the regressors that transform its target, the innermost first."""
    while isinstance(model, FrozenEstimator):
        model = model.estimator
    if hasattr(model, "best_estimator_"):
        return _nested_steps(model.best_estimator_)
    if _transforms_target(model):
        return [*_nested_steps(model.regressor_), model]
    if not isinstance(model, Pipeline):
        return [model]
    steps = []
    for _, step in model.steps:
        # The samplers of imbalanced-learn act only during fitting.
        is_sampler = hasattr(step, "fit_resample")
        if step not in (None, "passthrough") and not is_sampler:
            steps += _nested_steps(step)
    return steps


def _transforms_target(step: Any) -> bool:
    return isinstance(step, TransformedTargetRegressor) and hasattr(step, "regressor_")


def is_text_vectoriser(step: Any) -> bool:
    """Return whether a step cuts texts into words, as ``CountVectorizer`` does."""
    return hasattr(step, "build_analyzer")


def encoded_columns(model: Any, table: pd.DataFrame) -> dict[int, list[Any]]:
    """Return the columns that the model treats as categories, even if they hold numbers.

    Returns
    -------
    dict
        The categories that the encoder knows, by the position of the column. The list is empty if the encoder may
        get the cells in another form than the user's.
    """
    found: dict[int, list[Any]] = {}
    for step, positions, are_unchanged in _follow_columns(model, np.arange(table.shape[1])):
        if isinstance(step, _ENCODERS) and hasattr(step, "categories_"):
            for position, categories in zip(positions.tolist(), step.categories_, strict=True):
                if are_unchanged:
                    found.setdefault(position, categories.tolist())
                elif position != _DERIVED and _holds_categories(table.iloc[:, position], categories):
                    found.setdefault(position, [])
        elif are_unchanged and getattr(step, "is_categorical_", None) is not None:
            # Histogram gradient boosting encodes its categories itself.
            for position in positions[step.is_categorical_].tolist():
                found.setdefault(position, [])
    return found


def text_columns(model: Any, width: int) -> list[int]:
    """Return the positions of the columns that the model cuts into words, in a table of ``width`` columns."""
    found = []
    for step, positions, _ in _follow_columns(model, np.arange(width)):
        if is_text_vectoriser(step):
            found += positions[positions != _DERIVED].tolist()
    return found


def _follow_columns(model: Any, positions: Array, are_unchanged: bool = True) -> Iterator[_StepInputs]:
    """Yield each step, at any depth, that gets some of the user's columns."""
    for step in steps_of(model):
        if getattr(step, "n_features_in_", len(positions)) != len(positions):
            # An earlier step added or dropped columns, so we no longer know which is which.
            return
        yield _StepInputs(step, positions, are_unchanged)
        for submodel, submodel_positions in _submodels(step, positions):
            yield from _follow_columns(submodel, submodel_positions, are_unchanged)
        positions = _output_positions(step, positions)
        are_unchanged = are_unchanged and isinstance(step, SimpleImputer)
        if (positions == _DERIVED).all():
            return


def _holds_categories(column: pd.Series, categories: Array) -> bool:
    """Return whether a column's numbers are an encoder's categories, which may spell them as text."""
    numbers = {number_in(category) for category in categories}
    known_share = column.dropna().isin(numbers).mean()
    return bool(known_share >= _MIN_KNOWN_SHARE)


def _output_positions(step: Any, positions: Array) -> Array:
    """Return the user's column behind each output of a step. Most steps give only `_DERIVED` outputs."""
    if isinstance(step, SimpleImputer | FunctionTransformer):
        return positions
    if not isinstance(step, ColumnTransformer):
        return np.array([_DERIVED])

    output_count = max(span.stop for span in step.output_indices_.values())
    outputs = np.full(output_count, _DERIVED)
    for name, transformer, branch_positions in _branches(step, positions):
        for inner_step in steps_of(transformer):
            branch_positions = _output_positions(inner_step, branch_positions)
        span = step.output_indices_[name]
        if len(branch_positions) == len(outputs[span]):
            outputs[span] = branch_positions
    return outputs


def _submodels(step: Any, positions: Array) -> Iterator[tuple[Any, Array]]:
    """Yield the fitted models to which a step passes its columns, with the positions that each gets."""
    if isinstance(step, ColumnTransformer):
        for _, transformer, branch_positions in _branches(step, positions):
            yield transformer, branch_positions
    elif isinstance(step, FeatureUnion):
        for _, transformer in step.transformer_list:
            yield transformer, positions
    elif hasattr(step, "calibrated_classifiers_"):
        for calibrated in step.calibrated_classifiers_:
            yield calibrated.estimator, positions
    elif hasattr(step, "estimators_features_"):
        # Bagging gives each of its estimators a sample of the columns.
        for estimator, features in zip(step.estimators_, step.estimators_features_, strict=True):
            yield estimator, positions[features]
    elif isinstance(getattr(step, "estimators_", None), list):
        for estimator in step.estimators_:
            yield estimator, positions
    elif hasattr(step, "estimator_"):
        yield step.estimator_, positions
    elif hasattr(step, "estimator"):
        # A threshold on a model that was fitted beforehand.
        yield step.estimator, positions


def _branches(step: ColumnTransformer, positions: Array) -> Iterator[tuple[str, Any, Array]]:
    """Yield the name, the transformer and the input positions of each branch that is not dropped."""
    by_column = pd.Series(positions, index=getattr(step, "feature_names_in_", None))
    for name, transformer, selector in step.transformers_:
        if not isinstance(transformer, str):
            yield name, transformer, _select(by_column, selector)


def _select(by_column: pd.Series, selector: Any) -> Array:
    """Return the entries that a ``ColumnTransformer`` selects by names, numbers, a mask or a slice."""
    keys = [selector.start, selector.stop] if isinstance(selector, slice) else np.ravel(selector).tolist()
    if any(isinstance(key, str) for key in keys):
        return np.ravel(by_column.loc[selector])
    return np.ravel(by_column.iloc[selector])
