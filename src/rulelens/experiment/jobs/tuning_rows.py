"""Recording the rows on which an architecture was tuned, and finding them again, so that they never score it.

The data may have changed in between. Positions find the rows after columns have changed, and hashes of their contents
find them after rows were added, removed or reordered. Where neither is safe, the job is refused.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError

# The version of the file. Version 1 lacks "other_keys" and "orders", and may lack "numbers".
_FORMAT = 2
# The hexadecimal digits that are stored of the hash of a column's order.
_ORDER_HASH_LENGTH = 16


def save_tuning_rows(dataset: Dataset, rows: Array, path: Path) -> None:
    """Record the tuning rows by content and by position, and the held-out rows by content.

    Parameters
    ----------
    dataset : Dataset
        All rows.
    rows : array of int
        The positions of the rows that took part in the search.
    path : Path
        The ``.npz`` file to write.
    """
    keys = _row_keys(dataset)
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            format=_FORMAT,
            keys=keys[rows],
            other_keys=np.delete(keys, rows),
            positions=rows,
            classes=dataset.strata,
            columns=_column_names(dataset),
            numbers=_numeric_column_names(dataset),
            orders=_column_orders(dataset),
        )


def find_tuning_rows(dataset: Dataset, path: Path) -> Array:
    """Return a mask of the rows that are, or may be, among those recorded in ``path`` or copies of them."""
    if not path.is_file():
        raise InputError(f"{path}, which lists the rows that chose the architecture, is missing; tune again")
    keys = _row_keys(dataset)
    with np.load(path) as stored:
        is_tuning_row = np.isin(keys, stored["keys"])
        if _has_the_same_rows(dataset, stored):
            is_tuning_row[stored["positions"]] = True
        elif not _is_other_data(dataset, stored):
            is_tuning_row |= _possibly_edited_rows(dataset, keys, stored)
    if dataset.copies is not None:
        is_tuning_row = np.isin(dataset.copies, dataset.copies[is_tuning_row])
    if is_tuning_row.all():
        raise InputError("all rows of this data took part in choosing the architecture, so none is left to score it")
    return is_tuning_row


def _has_the_same_rows(dataset: Dataset, stored: Mapping[str, Array]) -> bool:
    """Return whether every row is still at its recorded position."""
    if not np.array_equal(stored["classes"], dataset.strata):
        return False
    # In a table that is sorted by class, the classes alone would not show a shuffle within each class.
    class_changes = np.count_nonzero(np.diff(dataset.strata))
    is_sorted_by_class = class_changes <= dataset.strata.max()
    if is_sorted_by_class and "orders" in stored:
        return not set(stored["orders"]).isdisjoint(_column_orders(dataset))
    return True


def _is_other_data(dataset: Dataset, stored: Mapping[str, Array]) -> bool:
    """Return whether the table shares no column with the recorded one, and is not that one with renamed columns."""
    columns = _column_names(dataset)
    has_as_many_classes = dataset.strata.max() == stored["classes"].max()
    has_the_same_shape = len(columns) == len(stored["columns"]) and has_as_many_classes
    return set(columns).isdisjoint(stored["columns"]) and not has_the_same_shape


def _possibly_edited_rows(dataset: Dataset, keys: Array, stored: Mapping[str, Array]) -> Array:
    """Return a mask of the rows that could be tuning rows with edited values. Refuse data in which most could be."""
    no_rows = np.zeros(len(keys), bool)
    has_all_tuning_rows = np.isin(stored["keys"], keys).all()
    if has_all_tuning_rows:
        return no_rows

    is_unknown = ~np.isin(keys, stored["keys"])
    if "other_keys" in stored:
        is_unknown &= ~np.isin(keys, stored["other_keys"])
        new_count = is_unknown.sum()
        has_too_many_new_rows = new_count > len(keys) / 2
    else:
        # Format 1 only tells how many rows were held out, so it cannot say which of the unknown rows are new.
        held_out_count = len(stored["classes"]) - len(stored["keys"])
        new_count = is_unknown.sum() - held_out_count
        has_too_many_new_rows = new_count > 0

    if has_too_many_new_rows or _has_other_columns(dataset, stored):
        raise InputError(
            "both the rows and the columns differ from those that chose the architecture, in their names, types or "
            "values, so rulelens cannot keep its rows from being scored; tune again, or set "
            "architecture.chosen_on=null if all rows are new"
        )
    return is_unknown if new_count > 0 else no_rows


def _has_other_columns(dataset: Dataset, stored: Mapping[str, Array]) -> bool:
    if set(stored["columns"]) != set(_column_names(dataset)):
        return True
    # The same cell has another hash as a category than as a number.
    return "numbers" in stored and set(stored["numbers"]) != set(_numeric_column_names(dataset))


def _column_names(dataset: Dataset) -> list[str]:
    if isinstance(dataset.X, pd.DataFrame):
        return [str(name) for name in dataset.X.columns]
    return [str(name) for name in dataset.feature_names or ()]


def _numeric_column_names(dataset: Dataset) -> list[str]:
    if isinstance(dataset.X, pd.DataFrame):
        return [str(name) for name in dataset.X.select_dtypes("number")]
    return []


def _column_orders(dataset: Dataset) -> list[str]:
    """Hash how each varying column ranks the rows, which stays the same when its unit or its name changes."""
    X = dataset.X
    if isinstance(X, pd.DataFrame):
        columns = [column for _, column in X.items()]
    else:
        entries_per_row = np.diff(X.indptr)
        columns = [entries_per_row]
    hashes = []
    for column in columns:
        ranks, _ = pd.factorize(column, sort=True)
        if np.ptp(ranks) > 0:
            hashes.append(hashlib.sha256(ranks.astype("<i8")).hexdigest()[:_ORDER_HASH_LENGTH])
    return hashes


def _row_keys(dataset: Dataset) -> Array:
    """Return a hash of each row, to which each further copy of a row adds one. Stored files hold these very values."""
    X = dataset.X
    if isinstance(X, pd.DataFrame):
        # Numbers are hashed as floats, since one new row with a missing value turns a column of integers into floats.
        as_floats = dict.fromkeys(X.select_dtypes("number").columns, float)
        table = X[sorted(X.columns, key=str)].astype(as_floats)
    else:
        # With irrational weights, different sparse rows hardly ever have the same weighted sum.
        weights = np.sqrt(np.arange(X.shape[1]) + np.pi)
        table = pd.Series(X @ weights)
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    earlier_copies = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
    return hashes + earlier_copies
