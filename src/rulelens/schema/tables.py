"""The containers in which users hold rows, and the limits on their size."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import canonical
from rulelens.errors import InputError

MAX_ROWS = 50_000_000
MAX_FEATURES = 2_000_000
MAX_VALUES = 2**31 - 1  # Kernels index stored values with 32 bits.


def check_size(rows: int, features: int, values: int) -> None:
    """Refuse data beyond the stated limits."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (features, MAX_FEATURES, "features"),
        (values, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise InputError(f"the data has {count:,} {what}, and rulelens takes at most {limit:,}")


def is_foreign(X: Any) -> bool:
    """Return whether rows are a table of a library other than pandas, such as polars or Arrow."""
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray | Mapping | list) or sparse.issparse(X):
        return False
    import narwhals

    return isinstance(narwhals.from_native(X, pass_through=True), narwhals.DataFrame | narwhals.LazyFrame)


def to_pandas(X: Any) -> Any:
    """Return a foreign table as a DataFrame, and any other rows as they are."""
    if not is_foreign(X):
        return X
    import narwhals

    table = narwhals.from_native(X).lazy().collect()
    rows, columns = table.shape
    check_size(rows, columns, rows * columns)
    return table.to_pandas()


def like(foreign: Any, frame: pd.DataFrame) -> Any:
    """Return a DataFrame as a table of the same library and column types as a foreign one."""
    import narwhals
    import pyarrow as pa

    template = narwhals.from_native(foreign).head(0).lazy().collect()
    table = narwhals.from_arrow(pa.Table.from_pandas(frame, preserve_index=False), backend=template.implementation)
    casts = []
    for name, dtype in table.schema.items():
        wanted = template.schema.get(name, dtype)
        # pandas turns whole numbers with gaps into floats, but a cast must not cut off real fractions.
        has_fractions = wanted.is_integer() and dtype.is_float() and (frame[name] % 1 > 0).any()
        if wanted != dtype and not has_fractions:
            casts.append(narwhals.col(name).cast(wanted))
    return table.with_columns(casts).to_native()


def has_names(X: Any) -> bool:
    """Return whether rows come with the names of their columns."""
    return isinstance(X, pd.DataFrame | pd.Series | Mapping) or is_foreign(X)


def as_table(X: Any) -> Any:
    """Return the user's rows as a DataFrame, a 2-D numeric array or a canonical sparse matrix."""
    if sparse.issparse(X) and X.ndim == 2:
        check_size(X.shape[0], X.shape[1], X.nnz)
        return canonical(X)
    if isinstance(X, Mapping | pd.Series):
        return _one_row(dict(X))
    table = to_pandas(X)
    if not isinstance(table, pd.DataFrame):
        table = _from_array(X)
    check_size(table.shape[0], table.shape[1], table.shape[0] * table.shape[1])
    return table


def plain(value: Any) -> Any:
    """Return a category or class label as the Python value that JSON stores."""
    return value.item() if isinstance(value, np.generic) else value


def _one_row(row: dict[Any, Any]) -> pd.DataFrame:
    if row and all(isinstance(cell, list | tuple | np.ndarray | pd.Series) for cell in row.values()):
        raise InputError("a dict stands for one row, but this one holds whole columns; make a DataFrame of it")
    return pd.DataFrame([row])


def _from_array(X: Any) -> Any:
    if hasattr(X, "detach"):  # A torch tensor.
        X = X.detach().cpu()
    array = np.asarray(X, dtype=object if isinstance(X, list) else None)
    if array.ndim != 2:
        remedy = "give one row as [row], and texts as their sparse feature matrix with feature_names="
        if array.ndim > 2:
            remedy = "flatten each row, and reshape it inside the model"
        raise InputError(f"the data must be a table of rows and columns, but has the shape {array.shape}; {remedy}")
    return array if array.dtype.kind in "biuf" else pd.DataFrame(array).infer_objects()
