"""A user's rows beside their encoding, so that values can be shown and edited in the user's own form."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.schema import Schema
from rulelens.schema.columns import CategoryColumn
from rulelens.schema.tables import as_table, has_names, is_foreign, like


class UserRows:
    """The rows ``X``, whose encoding by ``schema`` is ``matrix``."""

    def __init__(self, X: Any, schema: Schema, matrix: Matrix) -> None:
        self.schema, self.matrix, self.table = schema, matrix, as_table(X)
        self._given = X
        self.is_frame = has_names(X)
        if isinstance(X, pd.Series) and X.name is not None:
            self.index = pd.Index([X.name])
        else:
            self.index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(matrix.shape[0])

    @cached_property
    def _places(self) -> dict[str, int]:
        if self.schema.matches_by_name(self._given, self.table):
            return self.schema.find_columns(self.table)
        return {name: place for place, name in enumerate(self.schema.names)}

    def column(self, feature: int) -> pd.Series:
        """Return the user's column for a feature that is not drawn from text."""
        place = self._places[self.schema[feature].name]
        if isinstance(self.table, pd.DataFrame):
            return self.table.iloc[:, place]
        return pd.Series(
            self.table[:, [place]].toarray()[:, 0] if sparse.issparse(self.table) else self.table[:, place]
        )

    def shown(self, feature: int, chosen: Array, encoded: Array) -> list[Any]:
        """Return encoded values of the chosen rows as plain Python values, with None for a missing one."""
        missing, about = np.isnan(encoded), self.schema[feature]
        if about.kind == "category":
            values = np.array([*about.categories, None], object)[np.where(missing, -1, encoded).astype(np.intp)]
            if (unseen := encoded < 0).any():
                values[unseen] = self.column(feature).iloc[chosen[unseen]].tolist()
            return list(values)
        known = np.where(missing, 0.0, encoded)
        if about.kind == "integer" and (known == np.clip(np.rint(known), -(2**53), 2**53)).all():
            known = known.astype(np.int64)
        return list((np.where(missing, np.array(None), known) if missing.any() else known).tolist())

    def own_values(self, feature: int, chosen: Array, encoded: Array) -> list[Any]:
        """Do as `shown` for unedited rows, with None also for a missing cell that counts as a category."""
        reader = self.schema.reader(feature)
        if isinstance(reader, CategoryColumn) and reader.matcher.missing is not None:
            encoded = np.where(self.column(feature).iloc[chosen].isna(), np.nan, encoded)
        return self.shown(feature, chosen, encoded)

    def differences(self, origin: int, before: Array, after: Array) -> dict[str, tuple[Any, Any]]:
        """Return the old and new value of each feature in which an edit of one row differs from it."""
        pairs = {}
        for index in np.flatnonzero(differs(before, after)).tolist():
            old, new = self.shown(index, np.array([origin] * 2), np.array([before[index], after[index]]))
            pairs[self.schema[index].name] = old, new
        return pairs

    def edited(self, origins: Array, edits: Matrix, exact: bool = False) -> Any:
        """Return copies of the rows at ``origins``, in the user's form, with the cells in which ``edits`` differs.

        With ``exact``, a float32 column is widened instead of rounding a new value.
        Word weights cannot be turned back into texts, so those rows stay a sparse matrix.
        """
        if sparse.issparse(self.table) or self.schema.vocabularies:
            return sparse.csr_matrix(edits)
        after = dense(edits)
        changed = differs(dense(self.matrix[origins]), after)
        frame = pd.DataFrame(self.table, copy=False).iloc[origins].reset_index(drop=True)
        for feature in np.flatnonzero(self.schema.is_category & np.isnan(after).all(axis=0)).tolist():
            # pandas takes a column of nothing but gaps for numbers, which an encoder of text refuses.
            place = self._places.get(self.schema[feature].name)
            if place is not None and any(isinstance(value, str) for value in self.schema[feature].categories):
                frame.isetitem(place, frame.iloc[:, place].astype(object))
        for feature in np.flatnonzero(changed.any(axis=0)).tolist():
            place, where = self._places[self.schema[feature].name], changed[:, feature]
            values = frame.iloc[:, place].to_numpy(object, copy=True)
            values[where] = self.shown(feature, origins[where], after[where, feature])
            frame.isetitem(place, _typed(pd.Series(values, dtype=object), frame.dtypes.iloc[place], exact))
        if is_foreign(self._given):
            return like(self._given, frame)
        return frame if self.is_frame else frame.to_numpy()


def differs(before: Array, after: Array) -> Array:
    """Return a mask of the encoded cells that differ; two missing values do not."""
    return (before != after) & ~(np.isnan(before) & np.isnan(after))


def _typed(values: pd.Series, dtype: Any, exact: bool) -> pd.Series:
    """Give a column its former type, unless that cannot hold the new values."""
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = pd.CategoricalDtype(list(dict.fromkeys([*dtype.categories, *values.dropna()])), dtype.ordered)
    elif any(isinstance(value, str) for value in values):
        return values.astype(dtype) if dtype.kind == "O" else values
    elif dtype.kind in ("biuf" if exact else "biu"):
        numbers = pd.to_numeric(values)
        if numbers.hasnans and isinstance(dtype, np.dtype):
            return numbers
        with np.errstate(invalid="ignore"):
            plain = numbers.dropna().to_numpy()
            if (plain.astype(getattr(dtype, "numpy_dtype", dtype)) != plain).any():
                return numbers
    return values.astype(dtype)
