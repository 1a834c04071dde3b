"""The containers in which users hold rows, and the limits on their size.

A *foreign* table is one of a library other than pandas, such as polars or Arrow. It is converted through narwhals,
which is imported only when it may be needed.
"""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import canonical
from rulelens.errors import InputError
from rulelens.schema.inputs import Inputs, are_inputs, as_array, is_tensor
from rulelens.schema.kinds import are_documents

TEXT_COLUMN = "text"  # The name of the column that a bare list of texts becomes.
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
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray | Mapping | list | tuple | str) or sparse.issparse(X):
        return False
    import narwhals

    wrapped = narwhals.from_native(X, pass_through=True)
    return isinstance(wrapped, narwhals.DataFrame | narwhals.LazyFrame)


def is_foreign_column(X: Any) -> bool:
    """Return whether rows are a single column of polars or Arrow."""
    is_arrow = hasattr(X, "__arrow_c_stream__") or hasattr(X, "__arrow_c_array__")
    return is_arrow and not isinstance(X, pd.Series) and not hasattr(X, "columns")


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


def in_form_of(X: Any, frame: pd.DataFrame) -> Any:
    """Return new rows of ``as_table(X)`` in the kind of container that ``X`` is."""
    if are_inputs(X):
        return Inputs(X).like(frame)
    if are_texts(X):
        texts = frame.iloc[:, 0]
        if isinstance(X, pd.Series):
            return texts.rename(X.name)
        return texts.to_numpy(object) if isinstance(X, np.ndarray) else texts.tolist()
    if is_foreign(X):
        return like(X, frame)
    if is_tensor(X):
        return X.new_tensor(frame.to_numpy())
    return frame if has_names(X) else frame.to_numpy()


def has_names(X: Any) -> bool:
    """Return whether rows come with the names of their columns."""
    return isinstance(X, pd.DataFrame | pd.Series | Mapping) or is_foreign(X) or are_inputs(X) or are_texts(X)


def are_texts(X: Any) -> bool:
    """Return whether rows are a string, or a list, tuple, flat array or Series of strings and missing values.

    A Series may also be one row of a table of categories. It is one if its labels are strings, unless it holds
    whole documents, or if its name is a row's number.

    Examples
    --------
    >>> are_texts(["good film", None]), are_texts(pd.Series({"job": "nurse", "city": "Brno"}))
    (True, False)
    """
    if isinstance(X, str):
        return True
    if is_foreign_column(X):
        X = np.asarray(X)
    is_flat_array = isinstance(X, np.ndarray | pd.Series | pd.Index) and X.ndim == 1 and X.dtype.kind in "OUT"
    if not (is_flat_array or isinstance(X, list | tuple)) or len(X) == 0:
        return False
    if not all(isinstance(cell, str) or (pd.api.types.is_scalar(cell) and pd.isna(cell)) for cell in X):
        return False
    if not isinstance(X, pd.Series):
        return True
    if X.index.inferred_type != "string" and not isinstance(X.name, int | np.integer):
        return True
    filled = X.dropna()
    return are_documents(filled.unique().tolist(), len(filled))


def as_table(X: Any) -> Any:
    """Return the user's rows as a DataFrame, a 2-D numeric array or a canonical sparse matrix.

    Texts become a table of one column, and a model's several inputs are laid side by side; see `Inputs`. Any other
    dict or Series is one row.
    """
    if sparse.issparse(X) and X.ndim == 2:
        check_size(rows=X.shape[0], features=X.shape[1], values=X.nnz)
        return canonical(X)
    if are_texts(X):
        table = _text_table(X)
    elif are_inputs(X):
        table = Inputs(X).table()
    elif isinstance(X, Mapping | pd.Series):
        table = _one_row(dict(X))
    else:
        table = to_pandas(X)
    if not isinstance(table, pd.DataFrame):
        table = _from_array(X)
    rows, columns = table.shape
    check_size(rows, columns, rows * columns)
    return table


def plain(value: Any) -> Any:
    """Return a category or class label as the Python value that JSON stores."""
    return value.item() if isinstance(value, np.generic) else value


def _text_table(texts: Any) -> pd.DataFrame:
    if isinstance(texts, pd.Series):
        return texts.to_frame(TEXT_COLUMN if texts.name is None else texts.name)
    if is_foreign_column(texts):
        texts = np.asarray(texts)
    cells = [texts] if isinstance(texts, str) else list(map(plain, texts))
    return pd.DataFrame({TEXT_COLUMN: pd.Series(cells, dtype=object)})


def _one_row(row: dict[Any, Any]) -> pd.DataFrame:
    if row and all(isinstance(cell, list | tuple | np.ndarray | pd.Series) for cell in row.values()):
        raise InputError("a dict stands for one row, but this one holds whole columns; make a DataFrame of it")
    return pd.DataFrame([row])


def _from_array(X: Any) -> Any:
    if not (isinstance(X, list | tuple | Number) or hasattr(X, "__array__")):
        raise InputError(
            f"the data must be a table, an array or a tuple of the model's inputs, not a {type(X).__name__}; "
            "give the rows themselves, such as the DataFrame or the tensors that it was made from"
        )
    # Without the type object, NumPy would turn the numbers of a list that also holds strings into strings.
    array = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else as_array(X)
    if array.ndim != 2:
        remedy = "give it as np.array(X)" if array.ndim > 2 else "give one row as [row], or one column as a table"
        raise InputError(f"the data must be a table of rows and columns, but has the shape {array.shape}; {remedy}")
    if array.dtype.kind in "biuf":  # Booleans, integers or floats.
        return array
    return pd.DataFrame(array).infer_objects()
