"""The containers in which users hold rows, and the limits on their size.

A *foreign* table is one of a library other than pandas, such as polars or Arrow. It is converted through narwhals,
which is imported only when it may be needed.
"""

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
    """Refuse data with more rows, features or stored values than the documented limits."""
    _require_at_most(rows, MAX_ROWS, "rows")
    _require_at_most(features, MAX_FEATURES, "features")
    _require_at_most(values, MAX_VALUES, "values")


def _require_at_most(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise InputError(f"the data has {count:,} {noun}, and rulelens takes at most {limit:,}")


def is_foreign(X: Any) -> bool:
    """Return whether rows are a table of a library other than pandas, such as polars or Arrow."""
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray | Mapping | list) or sparse.issparse(X):
        return False
    import narwhals

    wrapped = narwhals.from_native(X, pass_through=True)
    return isinstance(wrapped, narwhals.DataFrame | narwhals.LazyFrame)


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
    """Convert ``frame`` to a table with the same library and column types as the table ``foreign``."""
    import narwhals
    import pyarrow as pa

    template = narwhals.from_native(foreign).head(0).lazy().collect()
    arrow_table = pa.Table.from_pandas(frame, preserve_index=False)
    table = narwhals.from_arrow(arrow_table, backend=template.implementation)
    casts = []
    for name, dtype in table.schema.items():
        wanted = template.schema.get(name, dtype)
        # pandas turns whole numbers into floats if some are missing. Casting them back must not cut off fractions.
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
        check_size(rows=X.shape[0], features=X.shape[1], values=X.nnz)
        return canonical(X)
    if isinstance(X, Mapping | pd.Series):
        return _one_row(dict(X))
    table = to_pandas(X)
    if not isinstance(table, pd.DataFrame):
        table = _from_array(X)
    rows, columns = table.shape
    check_size(rows, columns, rows * columns)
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
    # Without the type object, NumPy would turn the numbers of a list that also holds strings into strings.
    array = np.asarray(X, dtype=object if isinstance(X, list) else None)
    if array.ndim != 2:
        if array.ndim > 2:
            remedy = "flatten each row, and reshape it inside the model"
        else:
            remedy = "give one row as [row], and texts as their sparse feature matrix with feature_names="
        raise InputError(f"the data must be a table of rows and columns, but has the shape {array.shape}; {remedy}")
    if array.dtype.kind in "biuf":  # Booleans, integers or floats.
        return array
    return pd.DataFrame(array).infer_objects()
