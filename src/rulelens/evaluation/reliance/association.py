"""How much of the variation in a target each feature explains on its own.

The measure is the correlation ratio over a feature's bins. For a target of categories, that is Goodman and Kruskal's
tau ("Measures of association for cross classifications", 1954). It is adjusted for the number of bins, so that a
feature with many values explains nothing by chance.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from rulelens._core.matrix import UNSEEN, Array
from rulelens._core.weights import effective_count
from rulelens.evaluation.reliance.trials import Trials
from rulelens.schema import Schema

# A number is cut at these quantiles.
_BIN_EDGES = np.linspace(0, 1, 9)[1:-1]
# A target's rarer categories count as one.
_MAX_TARGET_CATEGORIES = 32
# So many features are binned at a time, which bounds the memory.
_FEATURES_PER_BATCH = 256


class Association(NamedTuple):
    """For each feature, the share of the target's variation that it explains, and the p-value of the F test."""

    explained: Array
    p_values: Array


def category_target(codes: Array) -> Array:
    """Return categories as a target, which has a column for each of them. A missing value is one more category."""
    _, categories, counts = np.unique(codes, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    columns = np.minimum(ranks, _MAX_TARGET_CATEGORIES)[categories]
    return np.eye(columns.max() + 1)[columns]


def number_target(values: Array) -> Array:
    """Return numbers as a target, by their ranks so that outliers do not decide. A missing value is in the middle."""
    known = np.sort(values[~np.isnan(values)])
    ranks = (np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")) / 2
    return np.where(np.isnan(values), len(known) / 2, ranks)[:, None]


def associate(trials: Trials, schema: Schema, features: Array, target: Array) -> Association:
    """Measure how well each feature alone tells a target.

    Parameters
    ----------
    trials : Trials
        Their distinct rows are used.
    schema : Schema
        The features of those rows.
    features : ndarray
        The indices of the features to measure. Those of a sparse matrix count only as present or absent.
    target : ndarray
        A row for each distinct row, from `category_target` or `number_target`.
    """
    weights = trials.distinct_weights
    deviations = target - np.average(target, axis=0, weights=weights)
    weighted = deviations * weights[:, None]
    total_variation = (weighted * deviations).sum()
    if np.isclose(total_variation / weights.sum(), 0):
        return Association(np.zeros(len(features)), np.ones(len(features)))

    variation = np.zeros(len(features))
    bin_counts = np.full(len(features), 2)
    by_presence = _counts_as_presence(trials, schema)[features]
    if by_presence.any():
        variation[by_presence] = _variation_by_presence(trials, features[by_presence], weighted)
    binned = np.flatnonzero(~by_presence)
    for start in range(0, len(binned), _FEATURES_PER_BATCH):
        batch = binned[start : start + _FEATURES_PER_BATCH]
        bins = _bins(trials.cells(trials.distinct_origins, features[batch]), schema.is_category[features[batch]])
        variation[batch], bin_counts[batch] = _variation_by_bins(bins, weights, weighted)
    return _adjusted(np.minimum(variation / total_variation, 1), bin_counts, weights)


def _counts_as_presence(trials: Trials, schema: Schema) -> Array:
    """Return a mask of the features that are nearly always 0, and too many to be made dense."""
    if schema.vocabularies:
        return np.arange(len(schema)) >= schema.tabular_count
    return np.full(len(schema), sparse.issparse(trials.rows))


def _variation_by_presence(trials: Trials, features: Array, weighted: Array) -> Array:
    """Return the variation between the rows that have each feature and those that lack it."""
    weights = trials.distinct_weights
    is_present = sparse.csr_array(trials.rows[trials.distinct_origins][:, features] != 0, dtype=float)
    weight_with = is_present.T @ weights
    weight_without = weights.sum() - weight_with
    # The deviations add up to 0, so the rows without the feature have the opposite sum.
    squared_sums = np.square(is_present.T @ weighted).sum(axis=1)
    return _divided(squared_sums, weight_with) + _divided(squared_sums, weight_without)


def _bins(values: Array, is_category: Array) -> Array:
    """Return the bin of each cell. Missing values have bin 0, and a number that many rows share has its own."""
    quantile_rows = (_BIN_EDGES * len(values)).astype(int)
    bins = np.zeros(values.shape)
    for edges in np.sort(values, axis=0)[quantile_rows]:
        bins += values >= edges
        bins += values > edges
    bins[:, is_category] = values[:, is_category] - UNSEEN
    return np.where(np.isnan(values), 0, bins + 1).astype(np.intp)


def _variation_by_bins(bins: Array, weights: Array, weighted: Array) -> tuple[Array, Array]:
    """Return the variation between the bins of each column, and how many of its bins hold any row."""
    row_count, column_count = bins.shape
    widths = bins.max(axis=0) + 1
    starts = np.cumsum(widths) - widths
    row_starts = np.arange(row_count + 1) * column_count
    in_bin = sparse.csr_array((np.ones(bins.size), (bins + starts).ravel(), row_starts), (row_count, widths.sum()))
    bin_weights = in_bin.T @ weights
    variation = _divided(np.square(in_bin.T @ weighted).sum(axis=1), bin_weights)
    return np.add.reduceat(variation, starts), np.add.reduceat(bin_weights > 0, starts, dtype=int)


def _adjusted(explained: Array, bin_counts: Array, weights: Array) -> Association:
    """Take off what so many bins explain by chance."""
    row_count = effective_count(weights)
    free_rows = row_count - bin_counts
    can_tell = (bin_counts > 1) & (free_rows > 0)
    adjusted = 1 - _divided((1 - explained) * (row_count - 1), free_rows)
    # This is the tail of the F distribution, in a form that needs no division.
    p_values = special.betainc(free_rows / 2, (bin_counts - 1) / 2, 1 - explained)
    return Association(np.where(can_tell, adjusted.clip(min=0), 0), np.where(can_tell, p_values, 1))


def _divided(numerators: Array, denominators: Array) -> Array:
    """Divide, with 0 as the result wherever the denominator is not positive."""
    return np.divide(numerators, denominators, out=np.zeros(len(numerators)), where=denominators > 0)
