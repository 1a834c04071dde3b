"""What the steps of a scikit-learn model do with its columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from rulelens.matrix import Array

_ENCODERS = OneHotEncoder | OrdinalEncoder | TargetEncoder


def steps_of(model: Any) -> list[Any]:
    """Return a model's steps in order, with pipelines, parameter searches and frozen models opened up."""
    while isinstance(model, FrozenEstimator):
        model = model.estimator
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [model]
    # The samplers of imbalanced-learn act only while fitting.
    steps = [step for _, step in model.steps if step not in (None, "passthrough") and not hasattr(step, "fit_resample")]
    return [inner for step in steps for inner in steps_of(step)]


def first_readers(model: Any, positions: Array) -> Iterator[tuple[Any, Array]]:
    """Yield each step that gets some of the user's columns with their own values, and the positions of those."""
    for step in steps_of(model):
        if getattr(step, "n_features_in_", len(positions)) != len(positions):
            return
        yield step, positions
        for inner, inner_positions in _parts(step, positions):
            yield from first_readers(inner, inner_positions)
        # Any other step changes what a column's values mean.
        if not isinstance(step, SimpleImputer):
            return


def encoded_columns(model: Any, width: int) -> dict[int, list[Any]]:
    """Return the columns that the model treats as categories, even if they hold numbers, with those that it knows."""
    known: dict[int, list[Any]] = {}
    for step, positions in first_readers(model, np.arange(width)):
        if isinstance(step, _ENCODERS) and hasattr(step, "categories_"):
            for position, categories in zip(positions.tolist(), step.categories_, strict=True):
                known.setdefault(position, categories.tolist())
        elif getattr(step, "is_categorical_", None) is not None:  # Gradient boosting encodes them itself.
            for position in positions[step.is_categorical_].tolist():
                known.setdefault(position, [])
    return known


def text_columns(model: Any, width: int) -> list[int]:
    """Return the columns that the model cuts into words."""
    readers = first_readers(model, np.arange(width))
    return [position for step, own in readers if hasattr(step, "build_analyzer") for position in own.tolist()]


def _parts(step: Any, positions: Array) -> Iterator[tuple[Any, Array]]:
    """Yield the fitted models that a step hands its columns on to, with the positions that each gets."""
    if isinstance(step, ColumnTransformer):
        lookup = pd.Series(positions, index=getattr(step, "feature_names_in_", None))
        for _, transformer, columns in step.transformers_:
            if not isinstance(transformer, str):
                yield transformer, _chosen(lookup, columns)
    elif isinstance(step, FeatureUnion):
        yield from ((transformer, positions) for _, transformer in step.transformer_list)
    elif hasattr(step, "calibrated_classifiers_"):
        yield from ((calibrated.estimator, positions) for calibrated in step.calibrated_classifiers_)
    elif hasattr(step, "estimators_features_"):
        pairs = zip(step.estimators_, step.estimators_features_, strict=True)
        yield from ((estimator, positions[features]) for estimator, features in pairs)
    elif isinstance(getattr(step, "estimators_", None), list):
        yield from ((estimator, positions) for estimator in step.estimators_)
    elif hasattr(step, "estimator_"):
        yield step.estimator_, positions
    elif hasattr(step, "estimator"):  # A threshold on a model that was fitted before.
        yield step.estimator, positions


def _chosen(lookup: pd.Series, columns: Any) -> Array:
    """Return the positions that a ``ColumnTransformer`` means by names, numbers, a mask or a slice."""
    keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns).tolist()
    by_name = any(isinstance(key, str) for key in keys)
    return np.ravel(lookup.loc[columns] if by_name else lookup.iloc[columns])
