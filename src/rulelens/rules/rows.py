"""A user's rows beside their encoding, so that values can be shown and edited in the user's own form."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens.matrix import Array, Matrix
from rulelens.schema import Schema, as_table


class Rows:
    """The rows ``X``, whose encoding by ``schema`` is ``matrix``."""

    def __init__(self, X: Any, schema: Schema, matrix: Matrix) -> None:
        self.schema, self.matrix, self.table = schema, matrix, as_table(X)
        self.is_frame = isinstance(X, pd.DataFrame | pd.Series | Mapping)
        if isinstance(X, pd.Series) and X.name is not None:
            self.index = pd.Index([X.name])
        else:
            self.index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(matrix.shape[0])

    @cached_property
    def _places(self) -> dict[str, int]:
        names = list(map(str, self.table.columns)) if self.is_frame else []
        by_name = self.is_frame and (self.schema.named or set(self.schema.names).issuperset(names))
        return {name: place for place, name in enumerate(names if by_name else self.schema.names)}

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

    def edited(self, origins: Array, edits: Matrix) -> Any:
        """Return copies of the rows at ``origins``, in the user's form, with the cells in which ``edits`` differs."""
        if sparse.issparse(self.table):
            return sparse.csr_matrix(edits)
        before, after = self.matrix[origins], edits
        if not isinstance(after, np.ndarray):  # Only the columns of a table can be edited, and not its texts.
            before, after = (part[:, : self.schema.tabular_count].toarray() for part in (before, after))
        changed = (before != after) & ~(np.isnan(before) & np.isnan(after))
        frame = pd.DataFrame(self.table, copy=False).iloc[origins].reset_index(drop=True)
        for feature in np.flatnonzero(changed.any(axis=0)).tolist():
            place, where = self._places[self.schema[feature].name], changed[:, feature]
            values = frame.iloc[:, place].to_numpy(object, copy=True)
            values[where] = self.shown(feature, origins[where], after[where, feature])
            frame.isetitem(place, _typed(pd.Series(values, dtype=object), frame.dtypes.iloc[place]))
        return frame if self.is_frame else frame.to_numpy()


def _typed(values: pd.Series, dtype: Any) -> pd.Series:
    """Give a column its former type, unless that cannot hold the new values."""
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = pd.CategoricalDtype(list(dict.fromkeys([*dtype.categories, *values.dropna()])), dtype.ordered)
    elif dtype.kind in "biu":
        numbers = pd.to_numeric(values)
        if numbers.hasnans and isinstance(dtype, np.dtype):
            return numbers
        with np.errstate(invalid="ignore"):
            plain = numbers.dropna().to_numpy()
            if (plain.astype(getattr(dtype, "numpy_dtype", dtype)) != plain).any():
                return numbers
    return values.astype(dtype)
