"""Short thresholds in place of a stock learner's, for columns whose values have few decimals.

A tree of scikit-learn that splits at 47.5 changes its answer at 47.50000190734863, since it rounds values to float32.
In a column of whole numbers no value lies between the two, so the rules can have the first.
"""

import math
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array, Matrix

# A column with more decimals counts as continuous.
_MAX_DECIMALS = 6
# A threshold of this many significant digits is not the work of float32, and stays as it is.
_SHORT_DIGITS = 7


class _Grid(NamedTuple):
    """The numbers with so many decimals, as float32 or float64 holds them."""

    decimals: int
    is_float32: bool

    def around(self, threshold: float) -> Array:
        """Return the number nearest to a threshold, and its two neighbours."""
        scale = 10.0**self.decimals
        return self.held((np.rint(threshold * scale) + np.arange(-1, 2)) / scale)

    def held(self, numbers: Array) -> Array:
        """Return numbers in the grid's precision."""
        with np.errstate(over="ignore"):
            return numbers.astype(np.float32).astype(np.float64) if self.is_float32 else numbers


class Grids:
    """The values that each column can take: the numbers with no more decimals than it has in the training rows."""

    def __init__(self, rows: Matrix) -> None:
        self._rows: Any = rows
        self._grids: dict[int, _Grid | None] = {}

    def shortened(self, feature: int, threshold: float) -> float:
        """Return a short threshold that all the column's values exceed just as they do this one, if there is one.

        Examples
        --------
        >>> grids = Grids(np.array([[30.0, np.pi], [60.0, 100.0]]))
        >>> grids.shortened(0, 47.50000190734863), grids.shortened(1, 47.50000190734863)
        (47.5, 47.50000190734863)
        """
        grid = self._grid_of(feature)
        if grid is None or _is_short(threshold):
            return threshold
        # The learner's own threshold is the middle of two values, and so has one more decimal than they do.
        step = 10.0**-grid.decimals
        middle_of_step = (math.floor(threshold / step) + 0.5) * step
        candidates = [round(number, grid.decimals + 1) for number in (threshold, middle_of_step)]

        # The best also holds if later rows come in the other precision.
        own_values = grid.around(threshold)
        other_values = grid._replace(is_float32=not grid.is_float32).around(threshold)
        for values, candidate in product([np.append(own_values, other_values), own_values], candidates):
            if np.array_equal(values > candidate, values > threshold):
                return candidate
        return threshold

    def values_around(self, feature: int, threshold: float) -> Array:
        """Return the values next to a threshold that the column can take."""
        grid = self._grid_of(feature)
        return np.array([threshold, math.nextafter(threshold, math.inf)]) if grid is None else grid.around(threshold)

    def _grid_of(self, feature: int) -> _Grid | None:
        if feature not in self._grids:
            is_dense = isinstance(self._rows, np.ndarray)
            values = self._rows[:, feature] if is_dense else self._sparse_columns[:, [feature]].data
            self._grids[feature] = _coarsest_grid(values[~np.isnan(values)])
        return self._grids[feature]

    @cached_property
    def _sparse_columns(self) -> Any:
        return self._rows.tocsc()


def _is_short(threshold: float) -> bool:
    """Say whether a test prints with few digits. To exceed the float just below 40 is printed as ``>= 40``."""
    return any(rounded(bound, _SHORT_DIGITS) == bound for bound in (threshold, math.nextafter(threshold, math.inf)))


def _coarsest_grid(values: Array) -> _Grid | None:
    for decimals, is_float32 in product(range(_MAX_DECIMALS + 1), (False, True)):
        grid = _Grid(decimals, is_float32)
        if np.array_equal(grid.held(values.round(decimals)), values):
            return grid
    return None
