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
        np.savez(file, format=1, keys=_row_keys(dataset)[rows], positions=rows, classes=dataset.y)


def choosers(dataset: Dataset, path: Path) -> Array:
    """Return a mask of the recorded rows.

    Positions find them after columns have changed, and contents after rows were added, removed or reordered.
    """
    if not path.is_file():
        raise InputError(f"{path}, which lists the rows that chose the architecture, is missing; tune again")
    with np.load(path) as stored:
        mask = np.isin(_row_keys(dataset), stored["keys"])
        if not mask.any() and np.array_equal(stored["classes"], dataset.y):
            mask[stored["positions"]] = True
    if mask.all():
        raise InputError("all rows of this data took part in choosing the architecture, so none is left to score it")
    return mask


def _row_keys(dataset: Dataset) -> Array:
    """Hash each row, and tell copies of a row apart by their number."""
    X = dataset.X
    if isinstance(X, pd.DataFrame):
        table = X[sorted(X.columns, key=str)]
    else:
        table = pd.Series(X @ np.sqrt(np.arange(X.shape[1]) + np.pi))
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
