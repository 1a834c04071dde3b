"""Fold any preprocessing that is linear in each column into a first layer, by probing it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.networks.design import Design
from rulelens.rules.conditions import InSet

_PROBE_VALUES = 2**22


def fold_preprocessing(
    transform: Callable[[Matrix], Any], weights: Array, design: Design, rows: Matrix
) -> tuple[Array, Array]:
    """Return weights and a bias over the design's inputs that equal ``transform(rows) @ weights``.

    Each probe changes one feature of a base row. `ValueError` names a feature whose effect is not linear;
    interactions between features are left to the caller's check on real rows.
    """
    schema, numeric = design.schema, design.numeric
    is_dense = isinstance(rows, np.ndarray)
    low, high = (bound[: len(numeric)] for bound in design.bounds())
    base = np.nan_to_num(dense(rows[[0]])[0]) if is_dense else np.zeros(len(schema))
    base[numeric] = low if is_dense else 0.0
    for index in np.flatnonzero(schema.is_category).tolist():
        base[index] = 0.0 if schema[index].categories else np.nan
    weights = np.asarray(weights, np.float64)

    def respond(features: Array, values: Array) -> Array:
        if not is_dense:
            probes = sparse.csr_array((values, features, np.arange(len(values) + 1)), shape=(len(values), len(base)))
            return transform(canonical(probes)) @ weights
        answers = [np.empty((0, weights.shape[1]))]
        for start in range(0, len(values), step := _PROBE_VALUES // len(base) + 1):
            probes = np.tile(base, (len(values[start : start + step]), 1))
            probes[np.arange(len(probes)), features[start : start + step]] = values[start : start + step]
            answers.append(transform(probes) @ weights)
        return np.concatenate(answers)

    far = np.where(high > base[numeric], high, low)
    near = base[numeric] + 0.37 * (far - base[numeric])
    near = np.where(schema.field("kind")[numeric] == "number", near, np.rint(near))
    if not is_dense:  # Word counts may be stored as integers, and weights as fractions.
        near = np.where(far == np.rint(far), np.rint(near), base[numeric] + 0.37 * far)
    indicators = design.inputs[len(numeric) :]
    levels = [item.codes[0] if isinstance(item, InSet) and item.codes else np.nan for item in indicators]
    answers = respond(
        np.concatenate([[0], design.features, numeric]).astype(np.int32), np.concatenate([base[:1], far, levels, near])
    )
    origin = answers[0].copy()
    answers -= origin
    folded, at_near = answers[1 : design.width + 1], answers[design.width + 1 :]
    slopes = folded[: len(numeric)]
    scale = np.abs(slopes).max(axis=1, initial=0) + np.abs(origin).max()
    slopes /= np.where(far == base[numeric], 1.0, far - base[numeric])[:, None]
    bent = np.abs(at_near - slopes * (near - base[numeric])[:, None]).max(axis=1, initial=0) > 1e-4 * scale
    if bent.any():
        raise ValueError(f"it is not linear in {schema[numeric[bent.argmax()]].name!r}")
    for column, feature in enumerate(design.features[len(numeric) :].tolist(), len(numeric)):
        if not schema.is_category[feature]:  # The filled number has a share in the answer to a missing one.
            folded[column] -= slopes[np.searchsorted(numeric, feature)] * (schema[feature].fill - base[feature])
    return folded.copy(), origin - base[numeric] @ slopes
