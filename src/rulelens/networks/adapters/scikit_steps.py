"""What the steps of a scikit-learn model do with its columns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from rulelens._core.matrix import Array
from rulelens.schema.matching import number_in

_ENCODERS = OneHotEncoder | OrdinalEncoder | TargetEncoder
_DERIVED = -1
_KNOWN_SHARE = 0.9  # Of the rows; a few may hold categories that the encoder never saw.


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


class Reader(NamedTuple):
    """A step, and for each of its inputs the position of the user's column that it is, or else `_DERIVED`.

    ``is_sure`` is false behind a step that may have changed the values in a way that cannot be seen.
    """

    step: Any
    positions: Array
    is_sure: bool


def readers(model: Any, positions: Array, is_sure: bool = True) -> Iterator[Reader]:
    """Yield each step that gets some of the user's columns with their own values."""
    for step in steps_of(model):
        if getattr(step, "n_features_in_", len(positions)) != len(positions):
            return
        yield Reader(step, positions, is_sure)
        for inner, inner_positions in _parts(step, positions):
            yield from readers(inner, inner_positions, is_sure)
        positions = _passed_on(step, positions)
        is_sure = is_sure and isinstance(step, SimpleImputer)
        if (positions == _DERIVED).all():
            return


def encoded_columns(model: Any, table: pd.DataFrame) -> dict[int, list[Any]]:
    """Return the columns that the model treats as categories, even if they hold numbers.

    Each comes with the categories that its encoder knows, if the encoder surely gets the cells as they are.
    """
    known: dict[int, list[Any]] = {}
    for step, positions, is_sure in readers(model, np.arange(table.shape[1])):
        if isinstance(step, _ENCODERS) and hasattr(step, "categories_"):
            for position, categories in zip(positions.tolist(), step.categories_, strict=True):
                if is_sure:
                    known.setdefault(position, categories.tolist())
                elif position != _DERIVED and _are_among(table.iloc[:, position], categories):
                    known.setdefault(position, [])
        elif is_sure and getattr(step, "is_categorical_", None) is not None:  # Gradient boosting encodes them itself.
            for position in positions[step.is_categorical_].tolist():
                known.setdefault(position, [])
    return known


def text_columns(model: Any, width: int) -> list[int]:
    """Return the columns that the model cuts into words."""
    found = [own for step, own, _ in readers(model, np.arange(width)) if hasattr(step, "build_analyzer")]
    return [position for own in found for position in own.tolist() if position != _DERIVED]


def _are_among(column: pd.Series, categories: Array) -> bool:
    """Return whether a column's numbers are an encoder's categories, as numbers or as text."""
    numbers = {number_in(category) for category in categories}
    return bool(column.dropna().isin(numbers).mean() >= _KNOWN_SHARE)


def _passed_on(step: Any, positions: Array) -> Array:
    """Return the user's column behind each of a step's outputs. Most steps change what the values mean."""
    if isinstance(step, SimpleImputer | FunctionTransformer):
        return positions
    if not isinstance(step, ColumnTransformer):
        return np.array([_DERIVED])
    outputs = np.full(max(span.stop for span in step.output_indices_.values()), _DERIVED)
    for (name, _, _), (transformer, own) in zip(_used_parts(step), _parts(step, positions), strict=True):
        for inner in steps_of(transformer):
            own = _passed_on(inner, own)
        if len(own) == len(outputs[step.output_indices_[name]]):
            outputs[step.output_indices_[name]] = own
    return outputs


def _used_parts(step: ColumnTransformer) -> list[tuple[str, Any, Any]]:
    return [part for part in step.transformers_ if not isinstance(part[1], str)]


def _parts(step: Any, positions: Array) -> Iterator[tuple[Any, Array]]:
    """Yield the fitted models that a step hands its columns on to, with the positions that each gets."""
    if isinstance(step, ColumnTransformer):
        lookup = pd.Series(positions, index=getattr(step, "feature_names_in_", None))
        yield from ((transformer, _chosen(lookup, columns)) for _, transformer, columns in _used_parts(step))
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
