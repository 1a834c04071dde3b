"""The way back from encoded values to the user's own table, to show values and to build edited rows for the model."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import UNSEEN, Array, Matrix, dense
from rulelens.schema.columns import CategoryColumn
from rulelens.schema.encoding import Schema
from rulelens.schema.tables import as_table, has_names, is_foreign, like

_MAX_EXACT_INTEGER = 2**53  # Beyond this, a float cannot hold every whole number.


class UserRows:
    """The user's rows together with their encoding.

    Parameters
    ----------
    X : table, array, sparse matrix or dict
        The rows as the user gave them.
    schema : Schema
        The features.
    matrix : Matrix
        ``schema.encode(X)``.

    Attributes
    ----------
    table : DataFrame, array or sparse matrix
        ``as_table(X)``.
    is_frame : bool
        Whether ``X`` has column names.
    index : pandas.Index
        The labels of the rows, for results that have a row for each.
    """

    def __init__(self, X: Any, schema: Schema, matrix: Matrix) -> None:
        self._given = X
        self.schema = schema
        self.matrix = matrix
        self.table = as_table(X)
        self.is_frame = has_names(X)
        if isinstance(X, pd.DataFrame):
            self.index = X.index
        elif isinstance(X, pd.Series) and X.name is not None:
            self.index = pd.Index([X.name])
        else:
            self.index = pd.RangeIndex(matrix.shape[0])

    @cached_property
    def _positions(self) -> dict[str, int]:
        """The position in `table` of each feature's column, by the feature's name."""
        if self.schema.matches_by_name(self._given, self.table):
            return self.schema.find_columns(self.table)
        return {name: position for position, name in enumerate(self.schema.names)}

    def column(self, feature: int) -> pd.Series:
        """Return the user's column for a feature. Words from a text column have none."""
        position = self._positions[self.schema[feature].name]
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

    def edited(self, origins: Array, edits: Matrix, exact: bool = False) -> Any:
        """Return edited copies of some rows, in the form in which the user gave them.

        Parameters
        ----------
        origins : array
            For each edit, the position of the row that it started from.
        edits : Matrix
            The encoded rows after editing. Cells that did not change keep the user's own value.
        exact : bool
            Whether to widen a float32 column, rather than round a new value to fit it.

        Returns
        -------
        table, array or sparse matrix
            Word weights cannot be turned back into texts, so rows with a text column stay a sparse matrix.
        """
        if sparse.issparse(self.table) or self.schema.vocabularies:
            return sparse.csr_matrix(edits)
        after = dense(edits)
        is_changed = differs(dense(self.matrix[origins]), after)
        frame = pd.DataFrame(self.table, copy=False).iloc[origins].reset_index(drop=True)
        self._retype_empty_text_columns(frame, after)

        for feature in np.flatnonzero(is_changed.any(axis=0)).tolist():
            position = self._positions[self.schema[feature].name]
            column = frame.iloc[:, position]
            changed_rows = is_changed[:, feature]
            cells = column.to_numpy(object, copy=True)
            cells[changed_rows] = self.shown(feature, origins[changed_rows], after[changed_rows, feature])
            frame.isetitem(position, _restore_dtype(pd.Series(cells, dtype=object), column.dtype, exact))

        if is_foreign(self._given):
            return like(self._given, frame)
        return frame if self.is_frame else frame.to_numpy()

    def _retype_empty_text_columns(self, frame: pd.DataFrame, encoded: Array) -> None:
        """Give the type object to the columns of string categories that are missing in every row.

        pandas takes such a column for numbers, which the model's encoder of strings would refuse.
        """
        is_empty = np.isnan(encoded).all(axis=0)
        for index in np.flatnonzero(self.schema.is_category & is_empty).tolist():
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
        nearest_integers = np.clip(np.rint(numbers), -_MAX_EXACT_INTEGER, _MAX_EXACT_INTEGER)
        if (numbers == nearest_integers).all():
            numbers = numbers.astype(np.int64)
    values = numbers.tolist()
    for row in np.flatnonzero(is_missing).tolist():
        values[row] = None
    return values


def _restore_dtype(cells: pd.Series, dtype: Any, exact: bool) -> pd.Series:
    """Give an edited column its former type, unless that cannot hold the new values."""
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dict.fromkeys([*dtype.categories, *cells.dropna()])
        return cells.astype(pd.CategoricalDtype(list(categories), dtype.ordered))
    if any(isinstance(cell, str) for cell in cells):
        return cells.astype(dtype) if dtype.kind == "O" else cells

    # Booleans and integers must never round a new value. Floats may, unless the caller wants it exact.
    must_not_round = dtype.kind in "biu" or (exact and dtype.kind == "f")
    if must_not_round:
        numbers = pd.to_numeric(cells)
        if not _can_hold(dtype, numbers):
            return numbers
    return cells.astype(dtype)


def _can_hold(dtype: Any, numbers: pd.Series) -> bool:
    """Return whether a NumPy type, or one of pandas' nullable types, is sure to hold these numbers unchanged."""
    is_nullable = not isinstance(dtype, np.dtype)
    if numbers.hasnans and not is_nullable:
        return False
    numpy_dtype = getattr(dtype, "numpy_dtype", dtype)
    known = numbers.dropna().to_numpy()
    with np.errstate(invalid="ignore"):
        return bool((known.astype(numpy_dtype) == known).all())
