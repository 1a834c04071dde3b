"""The cells of one column as a feature's values."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import UNSEEN, Array
from rulelens.errors import InputError, counted, quote_some, warn
from rulelens.schema.matching import CategoryMatcher
from rulelens.schema.spelling import Spelling

if TYPE_CHECKING:
    from rulelens.schema.features import Feature

_KINDS_OF_NUMBER = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_THOUSAND = 1000


def holds_numbers(column: pd.Series) -> bool:
    """Return whether a column's cells are numbers, and not text that spells them."""
    if pd.api.types.is_object_dtype(column.dtype):
        return pd.api.types.infer_dtype(column) in _KINDS_OF_NUMBER
    return column.dtype.kind in "iuf"


def groups_with_points(feature: Feature, spelling: Spelling) -> bool:
    """Return whether a feature's training cells may have been written as ``8.500`` for 8500."""
    return spelling.decimal_marks.get(feature.name) == "," and max(feature.high, -feature.low) >= _THOUSAND


def is_whole_with_points(feature: Feature, spelling: Spelling) -> bool:
    """Return whether a fraction in this feature shows that a point was taken for the decimal mark."""
    return feature.kind == "integer" and groups_with_points(feature, spelling)


class NumberColumn:
    """Reads cells as the numbers of one feature."""

    def __init__(self, feature: Feature, spelling: Spelling) -> None:
        self._feature = feature
        self._spelling = spelling

    def encode(self, column: pd.Series, check: bool) -> Array:
        """Return the numbers, with NaN for a missing one. With ``check``, refuse those that a reader got wrong."""
        if column.dtype.kind in "mM":
            raise InputError(f"column {self._feature.name!r} must hold numbers, but holds dates or durations")
        if holds_numbers(column):
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            if check:
                self._refuse_lost_thousands(numbers)
        else:
            positions, cells = distinct_cells(column, self._feature.name)
            numbers = np.append(self._read(cells), np.nan)[positions]
        if self._spelling.missing_numbers:
            numbers = np.where(np.isin(numbers, self._spelling.missing_numbers), np.nan, numbers)
        return numbers

    def _read(self, cells: list[Any]) -> Array:
        """Read distinct cells, of which some may be text."""
        import pyarrow as pa

        from rulelens.schema.numbers import read_numbers, says_missing

        name = self._feature.name
        texts = [cell.strip() if isinstance(cell, str) else "" for cell in cells]
        markers = {"", *self._spelling.missing}
        written = pa.array(["nan" if text in markers else text for text in texts], pa.large_string())
        numbers, _ = read_numbers(written, name, partial(self._spelling.decimal_mark, name))
        numbers = numbers.copy()
        is_stray = np.isnan(numbers) & ~says_missing(written)
        for position, cell in enumerate(cells):
            if not isinstance(cell, str):
                try:
                    numbers[position] = float(cell)
                except (TypeError, ValueError):
                    is_stray[position] = True
        if is_stray.any():
            strays = [cells[position] for position in np.flatnonzero(is_stray)]
            raise InputError(f"column {name!r} must hold numbers, but holds {quote_some(strays, 3)}")
        return numbers

    def _refuse_lost_thousands(self, numbers: Array) -> None:
        if not is_whole_with_points(self._feature, self._spelling):
            return
        suspects = numbers[(numbers % 1 > 0) & (np.abs(numbers) < _THOUSAND)]
        if len(suspects):
            raise InputError(
                f"column {self._feature.name!r} holds {suspects[0]:g}, but in training it held whole numbers in which "
                "a point separates thousands; read the file with thousands='.' and decimal=',', or with dtype=str"
            )


class CategoryColumn:
    """Reads cells as the category codes of one feature."""

    def __init__(self, feature: Feature, spelling: Spelling) -> None:
        self._feature = feature
        self.matcher = CategoryMatcher(feature.categories, spelling.missing, feature.has_missing)
        self._codes: dict[Any, float] = {category: code for code, category in enumerate(feature.categories)}
        self._codes[None] = np.nan
        self.nan_is_ambiguous = spelling.from_file and bool(self.matcher.lost) and self.matcher.missing is None

    def encode(self, column: pd.Series, check: bool) -> Array:
        """Return the codes. With ``check``, warn of unseen categories, and refuse a NaN that may be a category."""
        if not self._feature.categories:
            return np.full(len(column), np.nan)
        positions, cells = distinct_cells(column, self._feature.name)
        try:
            categories = [self.matcher.match(cell) for cell in cells]
        except ValueError as error:
            raise InputError(f"in column {self._feature.name!r}, {error}") from None
        categories.append(self.matcher.missing)  # A missing cell has the position -1.
        codes = np.array([self._codes.get(category, UNSEEN) for category in categories], np.float64)
        if check and self.nan_is_ambiguous:
            self._refuse_lost_categories(column, cells)
        if check and UNSEEN in codes:
            self._report_unseen(cells, codes == UNSEEN, positions)
        return codes[positions]

    def _refuse_lost_categories(self, column: pd.Series, cells: list[Any]) -> None:
        kept = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else cells
        if any(category in kept for category in self.matcher.lost):  # So its reader has not made NaN of them.
            return
        if any(isinstance(cell, float) for cell in column[column.isna()]):
            raise InputError(
                f"column {self._feature.name!r} holds NaN, which may be a missing value or the category "
                f"{quote_some(self.matcher.lost)}; read the file with keep_default_na=False, or write a missing value as ''"
            )

    def _report_unseen(self, cells: list[Any], is_unseen: Array, positions: Array) -> None:
        rows = counted(is_unseen[positions].sum(), "row")
        unseen = (cells[position] for position in np.flatnonzero(is_unseen))
        warn(f"column {self._feature.name!r} has categories that the rules never saw, in {rows}: {quote_some(unseen)}")


def distinct_cells(column: pd.Series, name: str) -> tuple[Array, list[Any]]:
    """Return each row's position among the distinct cells, which is -1 for a missing one, and those cells."""
    try:
        positions, cells = pd.factorize(column)
    except TypeError:
        raise InputError(f"column {name!r} holds lists or other nested values") from None
    return positions, cells.tolist()
