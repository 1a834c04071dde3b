"""Which rows chose a tuned architecture, so that no figure is reported from them."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError

_FORMAT = 2


def save_choosers(dataset: Dataset, rows: Array, path: Path) -> None:
    """Record rows by content and by position, and the contents of the rows that were kept from the search."""
    keys = _row_keys(dataset)
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            format=_FORMAT,
            keys=keys[rows],
            other_keys=np.delete(keys, rows),
            positions=rows,
            classes=dataset.y,
            columns=_columns(dataset),
            numbers=_numbers(dataset),
            orders=_column_orders(dataset),
        )


def choosers(dataset: Dataset, path: Path) -> Array:
    """Return a mask of the rows that are, or may be, among the recorded ones or copies of them.

    Positions find them after columns have changed, and contents after rows were added, removed or reordered.
    """
    if not path.is_file():
        raise InputError(f"{path}, which lists the rows that chose the architecture, is missing; tune again")
    keys = _row_keys(dataset)
    with np.load(path) as stored:
        mask = np.isin(keys, stored["keys"])
        if _has_the_same_rows(dataset, stored):
            mask[stored["positions"]] = True
        elif not _is_other_data(dataset, stored):
            mask |= _maybe_changed(dataset, keys, stored)
    if dataset.copies is not None:
        mask = np.isin(dataset.copies, dataset.copies[mask])
    if mask.all():
        raise InputError("all rows of this data took part in choosing the architecture, so none is left to score it")
    return mask


def _has_the_same_rows(dataset: Dataset, stored: Mapping[str, Array]) -> bool:
    """Tell whether the rows stand where they stood. Their classes alone would not show a shuffle within each class."""
    if not np.array_equal(stored["classes"], dataset.y):
        return False
    changes_of_class = np.count_nonzero(np.diff(dataset.y))
    if "orders" not in stored or changes_of_class >= len(dataset.classes):
        return True
    return not set(stored["orders"]).isdisjoint(_column_orders(dataset))


def _is_other_data(dataset: Dataset, stored: Mapping[str, Array]) -> bool:
    """Tell a table that shares nothing with the recorded one from one whose columns were only renamed."""
    columns = _columns(dataset)
    same_shape = len(columns) == len(stored["columns"]) and len(dataset.classes) == stored["classes"].max() + 1
    return set(columns).isdisjoint(stored["columns"]) and not same_shape


def _maybe_changed(dataset: Dataset, keys: Array, stored: Mapping[str, Array]) -> Array:
    """Return a mask of the rows that could be recorded ones with other values, and refuse if that is most of them."""
    if np.isin(stored["keys"], keys).all():
        return np.zeros(len(keys), bool)
    is_unknown = ~np.isin(keys, stored["keys"])
    # A list of format 1 lacks the rows that were kept from the search, so it can only count them.
    if "other_keys" in stored:
        is_unknown &= ~np.isin(keys, stored["other_keys"])
        new_count = is_unknown.sum()
    else:
        new_count = is_unknown.sum() - (len(stored["classes"]) - len(stored["keys"]))
    is_retyped = "numbers" in stored and set(stored["numbers"]) != set(_numbers(dataset))
    has_other_columns = set(stored["columns"]) != set(_columns(dataset)) or is_retyped
    if has_other_columns or (new_count > 0 and ("other_keys" not in stored or new_count > len(keys) / 2)):
        raise InputError(
            "both the rows and the columns differ from those that chose the architecture, in their names, types or "
            "values, so rulelens cannot keep its rows from being scored; tune again, or set "
            "architecture.chosen_on=null if all rows are new"
        )
    return is_unknown if new_count > 0 else np.zeros(len(keys), bool)


def _columns(dataset: Dataset) -> list[str]:
    return list(map(str, getattr(dataset.X, "columns", dataset.feature_names or ())))


def _numbers(dataset: Dataset) -> list[str]:
    """Name the numeric columns, since the same cell has another hash as a category."""
    return list(map(str, dataset.X.select_dtypes("number"))) if isinstance(dataset.X, pd.DataFrame) else []


def _column_orders(dataset: Dataset) -> list[str]:
    """Hash how each varying column ranks the rows, which a change of its unit or name leaves as it is."""
    X = dataset.X
    columns = [column for _, column in X.items()] if isinstance(X, pd.DataFrame) else [np.diff(X.indptr)]
    ranks = (pd.factorize(column, sort=True)[0].astype("<i8") for column in columns)
    return [hashlib.sha256(rank).hexdigest()[:16] for rank in ranks if np.ptp(rank)]


def _row_keys(dataset: Dataset) -> Array:
    """Hash each row, and tell copies of a row apart by their number. Stored lists depend on these very values."""
    X = dataset.X
    if isinstance(X, pd.DataFrame):
        # One new row with a gap turns a column of integers into floats.
        table = X[sorted(X.columns, key=str)].astype(dict.fromkeys(X.select_dtypes("number").columns, float))
    else:
        table = pd.Series(X @ np.sqrt(np.arange(X.shape[1]) + np.pi))
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
