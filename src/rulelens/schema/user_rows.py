"""The way back from encoded values to the user's own table, to show values and to build edited rows for the model."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.decimals import LARGEST_EXACT_INTEGER
from rulelens._core.matrix import UNSEEN, Array, Matrix, dense
from rulelens.schema.columns import NUMERIC_KINDS, CategoryColumn
from rulelens.schema.encoding import Schema
from rulelens.schema.matching import range_in
from rulelens.schema.tables import are_texts, has_names, in_form_of
from rulelens.schema.vocabulary import as_strings

_MISSING_CODE = -1  # pandas' code for a missing value in a Categorical.


class UserRows:
    """The user's rows together with their encoding.

    Parameters
    ----------
    X : table, array, sparse matrix, dict, texts or several inputs
        The rows as the user gave them.
    schema : Schema
        The features.
    matrix : Matrix
        ``schema.encode(X)``.

    Attributes
    ----------
    table : DataFrame, array or sparse matrix
        ``schema.table(X)``.
    is_frame : bool
        Whether ``X`` has column names.
    index : pandas.Index
        The labels of the rows, for results that have a row for each.
    """

    def __init__(self, X: Any, schema: Schema, matrix: Matrix) -> None:
        self._given = X
        self.schema = schema
        self.matrix = matrix
        self.table = schema.table(X)
        self.is_frame = has_names(X)
        if isinstance(X, pd.DataFrame) or (isinstance(X, pd.Series) and are_texts(X)):
            self.index = X.index
        elif isinstance(X, pd.Series) and X.name is not None:
            self.index = pd.Index([X.name])
        else:
            self.index = pd.RangeIndex(matrix.shape[0])

    @cached_property
    def _positions(self) -> dict[str, int]:
        """The position in `table` of each of the schema's columns that it has."""
        if self.schema.matches_by_name(self._given, self.table):
            return self.schema.find_columns(self.table)
        names = self.schema.names if self.schema.vocabularies else self.schema.columns
        return {name: position for position, name in enumerate(names)}

    def column(self, feature: int) -> pd.Series:
        """Return the user's column for a feature. Dummy columns are read into one, and words from a text have none."""
        if self._has_dummies(feature):
            return self.schema.dummies[feature].shown([self._cells(name) for name in self.schema[feature].columns])
        return self._cells(self.schema[feature].name)

    def texts(self, column: str) -> list[str]:
        """Return the cells of a text column, with an empty string for a missing one."""
        return as_strings(self._cells(column))

    def _has_dummies(self, feature: int) -> bool:
        return feature in self.schema.dummies and self.schema[feature].name not in self._positions

    def _cells(self, column: str) -> pd.Series:
        position = self._positions[column]
        if isinstance(self.table, pd.DataFrame):
            return self.table.iloc[:, position]
        return pd.Series(dense(self.table[:, [position]]).ravel())

    def shown(self, feature: int, chosen: Array, encoded: Array) -> list[Any]:
        """Decode values of one feature.

        Parameters
        ----------
        feature : int
            The feature's index.
        chosen : array
            The row that each value belongs to. An unseen category has no code of its own, so it is looked up there.
        encoded : array
            The encoded values, which may have been edited.

        Returns
        -------
        list
            Plain Python values, with None for a missing one.
        """
        kind = self.schema[feature].kind
        if kind == "category":
            return self._decode_categories(feature, chosen, encoded)
        return _decode_numbers(encoded, prefer_integers=kind == "integer")

    def _decode_categories(self, feature: int, chosen: Array, encoded: Array) -> list[Any]:
        categories = np.array(self.schema[feature].categories, object)
        is_unseen = encoded == UNSEEN
        is_known = ~is_unseen & ~np.isnan(encoded)
        values = np.full(len(encoded), None, object)
        values[is_known] = categories[encoded[is_known].astype(np.intp)]
        if is_unseen.any():
            values[is_unseen] = self.column(feature).iloc[chosen[is_unseen]].tolist()
        return list(values)

    def own_values(self, feature: int, chosen: Array, encoded: Array) -> list[Any]:
        """Decode values of unedited rows, as `shown` does.

        A cell that is missing in the user's table is None, even where it was encoded as a category such as ``NA``.
        """
        reader = self.schema.reader(feature)
        if isinstance(reader, CategoryColumn) and reader.matcher.missing is not None:
            is_missing = self.column(feature).iloc[chosen].isna()
            encoded = np.where(is_missing, np.nan, encoded)
        return self.shown(feature, chosen, encoded)

    def differences(self, origin: int, before: Array, after: Array) -> dict[str, tuple[Any, Any]]:
        """Describe an edit of one row.

        Parameters
        ----------
        origin : int
            The row's position.
        before, after : array
            The encoded row, without and with the edit.

        Returns
        -------
        dict
            The old and the new value of each feature that changed, by its name.
        """
        same_row_twice = np.array([origin, origin])
        changes = {}
        for feature in np.flatnonzero(differs(before, after)).tolist():
            encoded = np.array([before[feature], after[feature]])
            old, new = self.shown(feature, same_row_twice, encoded)
            changes[self.schema[feature].name] = (old, new)
        return changes

    def edited(
        self, origins: Array, edits: Matrix, exact: bool = False, texts: Mapping[str, Sequence[str]] | None = None
    ) -> Any:
        """Return edited copies of some rows, in the form in which the user gave them.

        Parameters
        ----------
        origins : array
            For each edit, the position of the row that it started from.
        edits : Matrix
            The encoded rows after editing. Cells that did not change keep the user's own value.
        exact : bool
            Whether to widen a float32 column, rather than round a new value to fit it.
        texts : mapping, optional
            The new cells of text columns, by the column's name. Other text columns stay as they are.

        Returns
        -------
        object
            Word weights cannot be turned back into texts, so without ``texts`` rows with a text column stay a sparse
            matrix.
        """
        if sparse.issparse(self.table) and self.schema.dummies and not self.schema.vocabularies:
            dense_rows = UserRows(self.table.toarray(), self.schema, self.matrix)
            return sparse.csr_matrix(dense_rows.edited(origins, edits, exact))
        if sparse.issparse(self.table) or (self.schema.vocabularies and texts is None):
            return sparse.csr_matrix(edits)
        tabular = slice(self.schema.tabular_count)
        after = dense(edits[:, tabular])
        is_changed = differs(dense(self.matrix[:, tabular][origins]), after)
        frame = pd.DataFrame(self.table, copy=False).iloc[origins].reset_index(drop=True)
        self._retype_empty_text_columns(frame, after)

        for feature in np.flatnonzero(is_changed.any(axis=0)).tolist():
            rows = np.flatnonzero(is_changed[:, feature])
            for name, new_cells in self._new_cells(feature, origins[rows], after[rows, feature]).items():
                position = self._positions[name]
                frame.isetitem(position, _with_cells(frame.iloc[:, position], rows, new_cells, exact))
        for name, new_texts in (texts or {}).items():
            frame.isetitem(self._positions[name], pd.Series(new_texts, dtype=object))
        return in_form_of(self._given, frame)

    def _new_cells(self, feature: int, origins: Array, encoded: Array) -> dict[str, pd.Series]:
        """Return what each of a feature's columns holds for these encoded values."""
        description = self.schema[feature]
        if self._has_dummies(feature):
            flags = self.schema.dummies[feature].flags(encoded).astype(np.int8)
            return {name: pd.Series(column) for name, column in zip(description.columns, flags.T, strict=True)}
        column = self.column(feature)
        if description.kind != "category" and column.dtype.kind in NUMERIC_KINDS:
            return {description.name: pd.Series(encoded)}
        if description.kind != "category" or (encoded == UNSEEN).any():
            return {description.name: pd.Series(self.shown(feature, origins, encoded), dtype=object)}
        cells = pd.Index([_as_cell(category, column) for category in description.categories], dtype=object)
        codes = np.nan_to_num(encoded, nan=_MISSING_CODE).astype(np.intp)
        return {description.name: pd.Series(pd.Categorical.from_codes(codes, cells))}

    def _retype_empty_text_columns(self, frame: pd.DataFrame, encoded: Array) -> None:
        """Give the type object to the columns of string categories that are missing in every row.

        pandas takes such a column for numbers, which the model's encoder of strings would refuse.
        """
        is_empty = np.isnan(encoded).all(axis=0)
        for index in np.flatnonzero(self.schema.is_category[: encoded.shape[1]] & is_empty).tolist():
            feature = self.schema[index]
            has_strings = any(isinstance(category, str) for category in feature.categories)
            if has_strings and feature.name in self._positions:
                position = self._positions[feature.name]
                frame.isetitem(position, frame.iloc[:, position].astype(object))


def differs(before: Array, after: Array) -> Array:
    """Return a mask of the encoded cells that differ. Two missing values count as equal."""
    are_both_missing = np.isnan(before) & np.isnan(after)
    return (before != after) & ~are_both_missing


def _decode_numbers(encoded: Array, prefer_integers: bool) -> list[Any]:
    is_missing = np.isnan(encoded)
    numbers = np.where(is_missing, 0.0, encoded)
    if prefer_integers:
        nearest_integers = np.clip(np.rint(numbers), -LARGEST_EXACT_INTEGER, LARGEST_EXACT_INTEGER)
        if (numbers == nearest_integers).all():
            numbers = numbers.astype(np.int64)
    values = numbers.tolist()
    for row in np.flatnonzero(is_missing).tolist():
        values[row] = None
    return values


def _as_cell(category: Any, column: pd.Series) -> Any:
    """Return a category as a column holds it. Rules store an interval as its text."""
    bounds = range_in(category)
    if bounds is None:
        return category
    known = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column.dropna().iloc[:1]
    for cell in known:
        if range_in(cell) == bounds:
            return cell
    intervals = [cell for cell in known if isinstance(cell, pd.Interval)]
    return pd.Interval(bounds.low, bounds.high, intervals[0].closed) if intervals else category


def _with_cells(column: pd.Series, rows: Array, new_cells: pd.Series, exact: bool) -> pd.Series:
    """Return a column with new cells in some rows. It keeps its type, unless that cannot hold them."""
    if isinstance(new_cells.dtype, pd.CategoricalDtype):
        # Only the distinct cells are converted, which is much faster for many rows.
        choices, distinct = pd.factorize(new_cells, use_na_sentinel=False)
        new_cells = pd.Series(distinct.astype(object), dtype=object)
    else:
        choices = np.arange(len(rows))
    dtype = _dtype_for(column.dtype, new_cells, exact)
    sources = np.arange(len(column))
    sources[rows] = len(column) + choices
    both = pd.concat([column.astype(dtype), new_cells.astype(dtype)], ignore_index=True)
    return both.take(sources).reset_index(drop=True)


def _dtype_for(dtype: Any, new_cells: pd.Series, exact: bool) -> Any:
    """Return a column's own type, or else one that holds both its cells and the new ones."""
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dict.fromkeys([*dtype.categories, *new_cells.dropna().unique()])
        is_complete = len(categories) == len(dtype.categories)
        return dtype if is_complete else pd.CategoricalDtype(list(categories), dtype.ordered)
    if dtype.kind == "O":
        return dtype
    if new_cells.dtype.kind == "O" and any(isinstance(cell, str) for cell in new_cells):
        return object

    # Booleans and integers must never round a new value. Floats may, unless the caller wants it exact.
    must_not_round = dtype.kind in "biu" or (exact and dtype.kind == "f")
    if not must_not_round:
        return dtype
    numbers = pd.to_numeric(new_cells)
    if _can_hold(dtype, numbers):
        return dtype
    is_plain_whole_type = isinstance(dtype, np.dtype) and dtype.kind != "f"
    return np.int64 if is_plain_whole_type and _can_hold(np.dtype(np.int64), numbers) else np.float64


def _can_hold(dtype: Any, numbers: pd.Series) -> bool:
    """Return whether a NumPy type, or one of pandas' nullable types, is sure to hold these numbers unchanged."""
    is_nullable = not isinstance(dtype, np.dtype)
    if numbers.hasnans and not is_nullable:
        return False
    numpy_dtype = dtype.subtype if isinstance(dtype, pd.SparseDtype) else getattr(dtype, "numpy_dtype", dtype)
    known = numbers.dropna().to_numpy()
    with np.errstate(invalid="ignore"):
        return bool((known.astype(numpy_dtype) == known).all())
