"""Which rows chose a tuned architecture, so that no figure is reported from them."""

from pathlib import Path

import numpy as np
import pandas as pd

from rulelens.data.dataset import Dataset
from rulelens.errors import InputError
from rulelens.matrix import Array


def save_choosers(dataset: Dataset, rows: Array, path: Path) -> None:
    """Record rows by content and by position."""
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            format=1,
            keys=_row_keys(dataset)[rows],
            positions=rows,
            classes=dataset.y,
            columns=_columns(dataset),
            numbers=_numbers(dataset),
        )


def choosers(dataset: Dataset, path: Path) -> Array:
    """Return a mask of the recorded rows.

    Positions find them after columns have changed, and contents after rows were added, removed or reordered.
    """
    if not path.is_file():
        raise InputError(f"{path}, which lists the rows that chose the architecture, is missing; tune again")
    with np.load(path) as stored:
        mask, then, now = np.isin(_row_keys(dataset), stored["keys"]), set(stored["columns"]), set(_columns(dataset))
        is_retyped = "numbers" in stored and set(stored["numbers"]) != set(_numbers(dataset))
        if np.array_equal(stored["classes"], dataset.y):
            mask[stored["positions"]] = True
        elif then & now and (then != now or is_retyped):
            raise InputError(
                "both the rows and the columns differ from those that chose the architecture, so rulelens cannot keep "
                "its rows from being scored; tune again, or set architecture.chosen_on=null if all rows are new"
            )
    if mask.all():
        raise InputError("all rows of this data took part in choosing the architecture, so none is left to score it")
    return mask


def _columns(dataset: Dataset) -> list[str]:
    return list(map(str, getattr(dataset.X, "columns", dataset.feature_names or ())))


def _numbers(dataset: Dataset) -> list[str]:
    """Name the numeric columns, since the same cell has another hash as a category."""
    return list(map(str, dataset.X.select_dtypes("number"))) if isinstance(dataset.X, pd.DataFrame) else []


def _row_keys(dataset: Dataset) -> Array:
    """Hash each row, and tell copies of a row apart by their number."""
    X = dataset.X
    if isinstance(X, pd.DataFrame):
        # One new row with a gap turns a column of integers into floats.
        table = X[sorted(X.columns, key=str)].astype(dict.fromkeys(X.select_dtypes("number").columns, float))
    else:
        table = pd.Series(X @ np.sqrt(np.arange(X.shape[1]) + np.pi))
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
