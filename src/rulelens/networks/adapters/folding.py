"""Fold a model's preprocessing into its first dense layer.

Scalers, imputers, one-hot encoders and PCA are all linear in the inputs of a `Design`. So we need not know the steps:
we pass probe rows through them, each of which changes one feature of a base row, and measure the effect.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens.networks.design import Design
from rulelens.rules.conditions import InSet

# The values in one batch of dense probe rows, which bounds their memory.
_PROBE_BATCH_VALUES = 2**22
# Linearity is checked at this share of the way between the two values that give a slope. It is off the middle,
# where a symmetric curve would cross the line.
_CHECK_POSITION = 0.37
# How far the effect at that point may be from the line, relative to the size of the layer's outputs.
_LINEARITY_TOLERANCE = 1e-4


def fold_preprocessing(
    transform: Callable[[Matrix], Any], weights: Array, design: Design, rows: Matrix
) -> tuple[Array, Array]:
    """Express ``transform(rows) @ weights`` as a linear function of the design's inputs.

    Interactions between features go unnoticed here, so the caller must check the result on real rows.

    Parameters
    ----------
    transform
        The preprocessing, from encoded rows to the inputs of the model's first dense layer.
    weights
        The weights of that layer.
    design
        The inputs of the folded layer.
    rows
        Some encoded rows. The probes are dense or sparse as these are.

    Returns
    -------
    weights, bias
        The folded layer, for which ``design.expand(rows) @ weights + bias`` gives the same values.

    Raises
    ------
    ValueError
        If the effect of a feature is not linear. The message names the feature.
    """
    schema = design.schema
    numeric = design.numeric
    is_dense = isinstance(rows, np.ndarray)
    base_row = _base_row(design, rows)
    start = base_row[numeric]
    end, between = _numeric_probe_values(design, start, is_dense)

    # The probes are the base row itself, one for each input, and a second one for each numeric feature.
    probe_features = np.concatenate([[0], design.features, numeric]).astype(np.int32)
    probe_values = np.concatenate([base_row[:1], end, _indicator_probe_values(design), between])
    respond = _dense_responses if is_dense else _sparse_responses
    responses = respond(transform, np.asarray(weights, np.float64), base_row, probe_features, probe_values)

    # With a large vocabulary the responses are large, so they are turned into weights in place.
    base_response = responses[0].copy()
    responses -= base_response
    folded = responses[1 : design.width + 1]
    effects_between = responses[design.width + 1 :]
    slopes = folded[: len(numeric)]
    output_size = np.abs(slopes).max(axis=1, initial=0) + np.abs(base_response).max()
    slopes /= np.where(end == start, 1.0, end - start)[:, None]

    linear_effects = slopes * (between - start)[:, None]
    deviations = np.abs(effects_between - linear_effects).max(axis=1, initial=0)
    is_nonlinear = deviations > _LINEARITY_TOLERANCE * output_size
    if is_nonlinear.any():
        raise ValueError(f"it is not linear in {schema[numeric[is_nonlinear.argmax()]].name!r}")

    # A missing number sets its indicator and also becomes the fill value, whose effect must not count twice.
    for indicator in range(len(numeric), design.width):
        feature = int(design.features[indicator])
        if not schema.is_category[feature]:
            slope = slopes[np.searchsorted(numeric, feature)]
            folded[indicator] -= slope * (schema[feature].fill - base_row[feature])
    return folded.copy(), base_response - start @ slopes


def _base_row(design: Design, rows: Matrix) -> Array:
    """Return the row that the probes vary: the first category of each feature, and its lowest number or else 0."""
    schema = design.schema
    base_row = np.zeros(len(schema))
    if isinstance(rows, np.ndarray):
        base_row[design.numeric] = schema.field("low")[design.numeric]
    for feature in np.flatnonzero(schema.is_category).tolist():
        if not schema[feature].categories:
            base_row[feature] = np.nan
    return base_row


def _numeric_probe_values(design: Design, start: Array, is_dense: bool) -> tuple[Array, Array]:
    """Return for each numeric feature a value far from ``start``, and one between the two."""
    low = design.schema.field("low")[design.numeric]
    high = design.schema.field("high")[design.numeric]
    end = np.where(high > start, high, low)
    between = start + _CHECK_POSITION * (end - start)
    # A column of integers would cut a fraction off, which would look like a bend in the line.
    # In sparse rows only the values tell: word counts may be stored as integers, and word weights as fractions.
    kinds = design.schema.field("kind")[design.numeric]
    takes_fractions = (kinds == "number") if is_dense else (end != np.rint(end))
    return end, np.where(takes_fractions, between, np.rint(between))


def _indicator_probe_values(design: Design) -> list[float]:
    """Return for each indicator the encoded value that sets it: a category's code, or NaN for a missing value."""
    values: list[float] = []
    for test in design.inputs[len(design.numeric) :]:
        if isinstance(test, InSet) and test.codes:
            values.append(test.codes[0])
        else:
            values.append(np.nan)
    return values


def _dense_responses(
    transform: Callable[[Matrix], Any], weights: Array, base_row: Array, features: Array, values: Array
) -> Array:
    """Return the layer's weighted inputs for copies of the base row, each with one feature set to one value."""
    batch_rows = _PROBE_BATCH_VALUES // len(base_row) + 1
    responses = []
    for first in range(0, len(values), batch_rows):
        batch = slice(first, first + batch_rows)
        probe_count = len(values[batch])
        probes = np.tile(base_row, (probe_count, 1))
        probes[np.arange(probe_count), features[batch]] = values[batch]
        responses.append(transform(probes) @ weights)
    return np.concatenate(responses)


def _sparse_responses(
    transform: Callable[[Matrix], Any], weights: Array, base_row: Array, features: Array, values: Array
) -> Array:
    """Do as `_dense_responses` for a base row of zeros, so that each probe stores one value."""
    row_starts = np.arange(len(values) + 1)
    probes = sparse.csr_array((values, features, row_starts), shape=(len(values), len(base_row)))
    return transform(canonical(probes)) @ weights
