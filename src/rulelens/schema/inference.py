"""Learning features from training rows: their names and kinds first, and their statistics once the rows are encoded."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.errors import InputError, quote_some
from rulelens.schema.columns import holds_numbers
from rulelens.schema.feature import Feature, Kind
from rulelens.schema.kinds import MAX_CATEGORIES
from rulelens.schema.matching import range_in
from rulelens.schema.tables import plain
from rulelens.schema.vocabulary import Vocabulary

_SAMPLE_ROWS = 256  # Quartiles are estimated from at most this many evenly spaced rows, to avoid sorting all.
# Rules print a feature's typical value, so it is rounded to this many digits below the leading one of the range.
_FILL_DIGITS = 3
# For that rounding, the range counts as at most this many interquartile ranges. Otherwise one outlier such as -9999
# would round the typical value away.
_MAX_RANGE_IN_IQRS = 100
_SHARE_DIGITS = 3  # Enough to tell common categories from rare ones.


def column_names(table: Any, given: Sequence[str] | None, named: bool) -> list[str]:
    """Return the ``given`` names, or else the table's own. If it is not ``named``, return ``x0``, ``x1``, ..."""
    column_count = table.shape[1]
    if not named:
        return [f"x{index}" for index in range(column_count)]
    labels = table.columns if given is None else given
    names = [str(label) for label in labels]
    if len(names) != column_count:
        raise InputError(f"feature_names has {len(names)} names, but the data has {column_count} columns")
    require_distinct_names(names)
    return names


def require_distinct_names(names: Iterable[str]) -> None:
    """Refuse a table in which two columns have one name."""
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"more than one column is named {quote_some(repeated)}")


def frame_features(
    frame: pd.DataFrame,
    categorical: Collection[int],
    hidden: Collection[int],
    text_columns: Collection[str],
    dummies: Sequence[Feature],
) -> list[Feature]:
    """Return a feature for each column but the ``text_columns``, and each of ``dummies`` in place of its columns.

    The other parameters are those of `Schema.infer`.
    """
    dummy_of_column = {column: feature for feature in dummies for column in feature.columns}
    features = {}
    for position, (name, column) in enumerate(frame.items()):
        if name in text_columns:
            continue
        if name in dummy_of_column:
            feature = dummy_of_column[name]
        elif position in hidden:
            feature = Feature(name, "category", has_missing=True)
        elif holds_numbers(column) and position not in categorical:
            feature = Feature(name, "number")
        else:
            feature = _category_feature(name, column)
        features[feature.name] = feature
    return list(features.values())


def _category_feature(name: str, column: pd.Series) -> Feature:
    """Return the feature of a column's distinct values: in their own order, or else numbers before strings."""
    distinct = column.dropna().unique()
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)
    if is_ordered:
        distinct = distinct.sort_values()
    values = [str(value) if isinstance(value, pd.Interval) else plain(value) for value in distinct]
    for value in values:
        if not isinstance(value, str | int | float):
            raise InputError(f"column {name!r} holds {value!r}; turn it into numbers or categories, or drop it")
    if len(values) > MAX_CATEGORIES:
        raise InputError(f"column {name!r} has {len(values):,} categories, and the limit is {MAX_CATEGORIES:,}")

    ranges = list(filter(None, map(range_in, values)))
    if values and len(ranges) == len(values):
        is_ordered = True
        values = [value for _, value in sorted(zip(ranges, values, strict=True))]
    elif not is_ordered:
        values.sort(key=lambda value: (isinstance(value, str), value))
    return Feature(name, "category", tuple(values), has_missing=column.hasnans, ordered=is_ordered)


def matrix_features(matrix: Any, names: Sequence[str], named: bool) -> list[Feature]:
    """Return a feature for each column. Those of a named sparse matrix without negative values are words."""
    holds_word_counts = named and sparse.issparse(matrix) and not (matrix.data < 0).any()
    kind: Kind = "word" if holds_word_counts else "number"
    return [Feature(name, kind) for name in names]


def word_features(vocabulary: Vocabulary) -> list[Feature]:
    """Return a feature for each word of a vocabulary."""
    source = vocabulary.column
    return [Feature(f"{source}:{word}", "word", source=source) for word in vocabulary.words]


class _ColumnStatistics(NamedTuple):
    """Arrays with an entry for each column of a matrix."""

    low: Array
    high: Array
    typical: Array
    interquartile_range: Array
    is_whole: Array


def with_statistics(features: Sequence[Feature], matrix: Matrix) -> tuple[Feature, ...]:
    """Return the features with the range, typical value and missing values of their encoded training rows.

    A number that is whole in all rows becomes an ``integer``.
    """
    statistics = _dense_statistics(matrix) if isinstance(matrix, np.ndarray) else _sparse_statistics(matrix)
    has_missing = np.isnan(statistics.low)  # One NaN makes the minimum NaN.
    for column in np.flatnonzero(has_missing).tolist():
        _measure_known_values(statistics, matrix, column)

    # Lists hold plain Python values, which JSON can store.
    lows = statistics.low.tolist()
    highs = statistics.high.tolist()
    fills = _rounded_typical_values(statistics)
    is_whole = statistics.is_whole.tolist()
    is_incomplete = has_missing.tolist()

    measured = []
    for index, feature in enumerate(features):
        is_integer = feature.kind == "number" and is_whole[index]
        # Keywords and `_replace` are slower, which shows with a million words.
        measured.append(
            Feature(
                feature.name,
                "integer" if is_integer else feature.kind,
                feature.categories,
                is_incomplete[index],
                lows[index],
                highs[index],
                fills[index],
                feature.source,
                feature.levels,
                feature.missing_level,
                feature.ordered,
                _shares(matrix, index, len(feature.categories)) if feature.categories else (),
            )
        )
    return tuple(measured)


def _shares(matrix: Matrix, column: int, category_count: int) -> tuple[float, ...]:
    codes = dense(matrix[:, [column]]).ravel()
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=category_count)
    return tuple(np.round(counts / len(codes), _SHARE_DIGITS).tolist())


def _dense_statistics(matrix: Array) -> _ColumnStatistics:
    step = len(matrix) // _SAMPLE_ROWS + 1
    sample = np.sort(matrix[::step], axis=0)
    lower_quartile = sample[len(sample) // 4]
    median = sample[len(sample) // 2]
    upper_quartile = sample[3 * len(sample) // 4]

    # Most columns with fractions show one in the sample, so only the others are read in full.
    is_whole = ~np.any(_is_fractional(sample), axis=0)
    for column in np.flatnonzero(is_whole):
        is_whole[column] = not _is_fractional(matrix[:, column]).any()

    return _ColumnStatistics(
        low=matrix.min(axis=0),
        high=matrix.max(axis=0),
        typical=median,
        interquartile_range=upper_quartile - lower_quartile,
        is_whole=is_whole,
    )


def _sparse_statistics(matrix: sparse.csr_array) -> _ColumnStatistics:
    """Measure a sparse matrix without sorting: the typical value is 0, or in a full column the middle of its range."""
    row_count, column_count = matrix.shape
    is_full = np.bincount(matrix.indices, minlength=column_count) == row_count

    # The range of a column that is not stored in every row includes 0.
    low = np.where(is_full, np.inf, 0.0)
    high = np.where(is_full, -np.inf, 0.0)
    with np.errstate(invalid="ignore"):
        np.minimum.at(low, matrix.indices, matrix.data)
        np.maximum.at(high, matrix.indices, matrix.data)

    typical = np.zeros(column_count)
    typical[is_full] = (low[is_full] + high[is_full]) / 2
    fraction_counts = np.bincount(matrix.indices[_is_fractional(matrix.data)], minlength=column_count)
    return _ColumnStatistics(
        low=low,
        high=high,
        typical=typical,
        interquartile_range=np.zeros(column_count),
        is_whole=fraction_counts == 0,
    )


def _is_fractional(values: Array) -> Array:
    """Return a mask of the values that are neither whole nor NaN."""
    return values > np.floor(values)


def _measure_known_values(statistics: _ColumnStatistics, matrix: Matrix, column: int) -> None:
    """Overwrite the statistics of a column with those of its values that are not missing."""
    values = dense(matrix[:, [column]])
    # If all values are missing, NumPy warns and gives NaN, and the statistics become 0.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        quantiles = np.nanquantile(values, [0, 0.25, 0.5, 0.75, 1], method="lower")
    low, lower_quartile, median, upper_quartile, high = np.nan_to_num(quantiles)
    statistics.low[column] = low
    statistics.high[column] = high
    statistics.typical[column] = median
    statistics.interquartile_range[column] = upper_quartile - lower_quartile


def _rounded_typical_values(statistics: _ColumnStatistics) -> list[float]:
    ranges = statistics.high - statistics.low
    capped_ranges = np.minimum(ranges, _MAX_RANGE_IN_IQRS * statistics.interquartile_range)
    ranges = np.where(statistics.interquartile_range > 0, capped_ranges, ranges)

    values = statistics.typical.tolist()
    for column in np.flatnonzero(_is_fractional(statistics.typical) & (ranges > 0)):
        leading_exponent = int(np.floor(np.log10(ranges[column])))
        values[column] = round(values[column], _FILL_DIGITS - leading_exponent)
    return values
