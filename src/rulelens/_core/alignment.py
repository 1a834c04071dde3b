"""Values that are given beside the rows, one for each, and matched with them by position."""

from typing import Any

import pandas as pd


def has_other_order(values: Any, X: Any) -> bool:
    """Return whether pandas' indices show that the values are those of the rows, but in another order."""
    if not (isinstance(values, pd.Series | pd.DataFrame) and isinstance(X, pd.Series | pd.DataFrame)):
        return False
    return bool(values.index.isin(X.index).all()) and not values.index.equals(X.index)
