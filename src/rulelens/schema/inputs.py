"""Rows that a model takes as several inputs, or as an array of more than two dimensions.

They are laid side by side as one table, with a column for each value of a row. `Inputs` makes that table, and turns
such a table back into what the model takes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.schema.kinds import looks_continuous

_SINGLE_INPUT_NAME = "x"


def are_inputs(X: Any) -> bool:
    """Return whether rows are a tuple, list or dict of a model's inputs, or an array of more than two dimensions."""
    if isinstance(X, Mapping):
        return bool(X) and all(map(_is_array, X.values()))
    if isinstance(X, tuple | list):
        if not X or not all(map(_is_array, X)):
            return False
        # A list of flat arrays is a list of rows.
        return isinstance(X, tuple) or any(part.ndim > 1 for part in X)
    return _is_array(X) and X.ndim > 2


def as_array(values: Any) -> Array:
    """Return an array, or a tensor on any device, as a NumPy array."""
    if not is_tensor(values):
        return np.asarray(values)
    tensor = values.detach().cpu()
    has_short_floats = tensor.is_floating_point() and tensor.element_size() < np.dtype(np.float32).itemsize
    # NumPy has no bfloat16.
    return (tensor.float() if has_short_floats else tensor).numpy()


class Input:
    """One input of a model: an array, a tensor, a Series or a DataFrame, with an entry for each row.

    Attributes
    ----------
    name : str
        Its key in a dict, or else ``x0``, ``x1``, ... by its place.
    given : object
        The user's own values.
    row_shape : tuple of int
        The shape of one row's values.
    span : slice
        Its columns in the table of all inputs.
    """

    def __init__(self, name: str, given: Any, first_column: int) -> None:
        self.name = name
        self.given = given
        self.row_shape = tuple(given.shape[1:])
        self.span = slice(first_column, first_column + math.prod(self.row_shape))

    @property
    def is_pandas(self) -> bool:
        """Whether the values are a DataFrame or a Series."""
        return isinstance(self.given, pd.DataFrame | pd.Series)

    @property
    def has_own_names(self) -> bool:
        """Whether the values are a DataFrame whose columns have names, and not only numbers."""
        return isinstance(self.given, pd.DataFrame) and not isinstance(self.given.columns, pd.RangeIndex)

    @property
    def dtype(self) -> np.dtype:
        """The type of the values, as NumPy would hold them."""
        return as_array(self.given[:0]).dtype

    def indexed_names(self, name: str) -> list[str]:
        """Return a name for each value of a row, such as ``name[2,0]``. A single value is just ``name``."""
        if math.prod(self.row_shape) == 1:
            return [name]
        return [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(self.row_shape)]

    def table(self) -> pd.DataFrame:
        """Return the values with a column for each value of a row."""
        if self.has_own_names:
            return self.given.reset_index(drop=True)
        names = self.indexed_names(self.name)
        if self.is_pandas:
            return pd.DataFrame(self.given).reset_index(drop=True).set_axis(names, axis=1)
        values = as_array(self.given).reshape(len(self.given), len(names))
        return pd.DataFrame(values, columns=names, copy=False).infer_objects()

    def like(self, columns: pd.DataFrame) -> Any:
        """Return new rows of `table` with the container, shape and type of the user's values."""
        if isinstance(self.given, pd.DataFrame):
            return columns.set_axis(self.given.columns, axis=1)
        if isinstance(self.given, pd.Series):
            return columns.iloc[:, 0].rename(self.given.name)
        values = columns.to_numpy().reshape(len(columns), *self.row_shape)
        if is_tensor(self.given):
            return self.given.new_tensor(values.astype(self.dtype))
        # Strings get the length that the new ones need.
        return values.astype(self.dtype.kind if self.dtype.kind in "US" else self.dtype)


class Inputs:
    """The inputs of a model, as the user gave them.

    Parameters
    ----------
    X : tuple, list or dict of arrays, tensors or tables, or one of them
        The inputs, each with an entry for each row.

    Attributes
    ----------
    parts : list of Input
        The inputs, in order.
    are_several : bool
        Whether they came in a tuple, list or dict.
    are_keyed : bool
        Whether they came in a dict.

    Examples
    --------
    >>> inputs = Inputs({"size": np.array([[1.5, 2.5]]), "job": np.array([3])})
    >>> inputs.table()
       size[0]  size[1]  job
    0      1.5      2.5    3
    >>> inputs.like(inputs.table())
    {'size': array([[1.5, 2.5]]), 'job': array([3])}
    """

    def __init__(self, X: Any) -> None:
        self._given = X
        self.are_several = isinstance(X, Mapping | tuple | list)
        self.are_keyed = isinstance(X, Mapping)
        if self.are_keyed:
            named_values = [(str(key), values) for key, values in X.items()]
        elif self.are_several:
            named_values = [(f"x{place}", values) for place, values in enumerate(X)]
        else:
            named_values = [(_SINGLE_INPUT_NAME, X)]

        self.parts: list[Input] = []
        width = 0
        for name, values in named_values:
            self.parts.append(Input(name, values, width))
            width = self.parts[-1].span.stop
        self._check_shapes()

    def table(self) -> pd.DataFrame:
        """Return the inputs side by side."""
        return pd.concat([part.table() for part in self.parts], axis=1)

    def code_columns(self) -> list[int]:
        """Return the positions in `table` of the columns that look like codes of categories.

        They are those of an array of integers, among other inputs, each of whose columns counts from 0 or 1.
        """
        positions: list[int] = []
        for part in self.parts if len(self.parts) > 1 else ():
            if part.is_pandas or part.dtype.kind not in "iu":
                continue
            columns = part.table().to_numpy().T
            if all(column.min() in (0, 1) and not looks_continuous(column) for column in columns):
                positions += range(part.span.start, part.span.stop)
        return positions

    def aliases(self, names: Sequence[str]) -> dict[str, str]:
        """Return for each column of `table`, by its name in ``names``, the other name that a bare array gives it."""
        indexed_names = [name for part in self.parts for name in part.indexed_names(part.name)]
        return {name: alias for name, alias in zip(names, indexed_names, strict=True) if name != alias}

    def names_after(self, input_names: Sequence[str]) -> list[str]:
        """Return the names that the columns of `table` would have if the inputs had these names."""
        names: list[str] = []
        for part, name in zip(self.parts, input_names, strict=True):
            names += part.given.columns.tolist() if part.has_own_names else part.indexed_names(name)
        return names

    def flat_names(self, feature_names: Any) -> list[str]:
        """Return a name for each column of `table`, from names that may be grouped as the inputs are."""
        if isinstance(feature_names, Mapping):
            groups = {str(key): names for key, names in feature_names.items()}
            unknown = groups.keys() - {part.name for part in self.parts}
            if unknown:
                known = quote_some(part.name for part in self.parts)
                raise InputError(f"feature_names has the key {quote_some(sorted(unknown))}, but the inputs are {known}")
            feature_names = [groups.get(part.name) for part in self.parts]
        elif all(np.ndim(name) == 0 and name is not None for name in feature_names):
            return list(feature_names)

        if len(feature_names) != len(self.parts):
            raise InputError(f"feature_names has {len(feature_names)} groups, but X has {len(self.parts)} inputs")
        names = []
        for part, group in zip(self.parts, feature_names, strict=True):
            own_names = part.table().columns
            given_names = own_names if group is None else np.ravel(group)
            if len(given_names) != len(own_names):
                raise InputError(
                    f"feature_names has {len(given_names)} names for the input {part.name!r}, "
                    f"which has {len(own_names)} values in a row"
                )
            names += given_names.tolist()
        return names

    def like(self, table: pd.DataFrame) -> Any:
        """Return new rows of `table` in the form in which the user gave the inputs."""
        return self.packed([part.like(table.iloc[:, part.span]) for part in self.parts])

    def packed(self, values: Sequence[Any]) -> Any:
        """Return a value for each input in the user's kind of container."""
        if self.are_keyed:
            return dict(zip(self._given, values, strict=True))
        if not self.are_several:
            return values[0]
        if hasattr(self._given, "_make"):  # A named tuple.
            return self._given._make(values)
        return type(self._given)(values)

    def _check_shapes(self) -> None:
        shapes = [tuple(part.given.shape) for part in self.parts]
        if len({shape[0] for shape in shapes}) > 1:
            listing = ", ".join(f"{part.name} {shape}" for part, shape in zip(self.parts, shapes, strict=True))
            raise InputError(
                f"every input must have an entry for each row along its first axis, but their shapes are {listing}; "
                "give one row as values[:1], and bind a constant argument with functools.partial"
            )
        could_be_rows = len(set(shapes)) == 1 and not any(part.is_pandas for part in self.parts)
        if isinstance(self._given, list) and could_be_rows:
            raise InputError(
                f"X is a list of arrays of the shape {shapes[0]}, which may be rows or inputs; "
                "give np.stack(X) if they are rows, or tuple(X) if they are the model's inputs"
            )


def _is_array(value: Any) -> bool:
    """Return whether a value is an array, tensor, Series or DataFrame, and not a single number."""
    return (isinstance(value, np.ndarray | pd.Series | pd.DataFrame) or is_tensor(value)) and value.ndim > 0


def is_tensor(value: Any) -> bool:
    """Return whether a value is a torch tensor, without importing torch."""
    return hasattr(value, "detach") and hasattr(value, "ndim")
