"""Encoding the cells of one column as the values of one feature."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import UNSEEN, Array
from rulelens.errors import InputError, counted, quote_some, warn
from rulelens.schema.feature import Feature
from rulelens.schema.matching import CategoryMatcher
from rulelens.schema.spelling import Spelling

NUMERIC_KINDS = "iuf"  # NumPy's codes for signed integers, unsigned integers and floats.
_TIME_KINDS = "mM"  # NumPy's codes for durations and dates.
# What pandas infers for a column of Python objects that are all numbers or missing.
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_FIRST_GROUPED_NUMBER = 1000  # Smaller numbers have no thousands separator.
_QUOTED_CELLS = 3  # How many bad cells a message shows.


def holds_numbers(column: pd.Series) -> bool:
    """Return whether a column's cells are numbers. Numbers written as text do not count."""
    if pd.api.types.is_object_dtype(column.dtype):
        return pd.api.types.infer_dtype(column) in _NUMERIC_OBJECTS
    return column.dtype.kind in NUMERIC_KINDS


def groups_with_points(feature: Feature, spelling: Spelling) -> bool:
    """Return whether a feature's training cells may have had points between thousands, as in ``8.500`` for 8500."""
    has_decimal_comma = spelling.decimal_marks.get(feature.name) == ","
    magnitude = max(feature.high, -feature.low)
    return has_decimal_comma and magnitude >= _FIRST_GROUPED_NUMBER


def is_whole_with_points(feature: Feature, spelling: Spelling) -> bool:
    """Return whether a feature had only whole numbers, which may have had points between thousands.

    A fraction in new rows then shows that such a point was mistaken for a decimal point.
    """
    return feature.kind == "integer" and groups_with_points(feature, spelling)


def distinct_cells(column: pd.Series, name: str) -> tuple[Array, list[Any]]:
    """Find the distinct cells of a column, so that each needs to be read only once.

    Parameters
    ----------
    column : Series
        The cells.
    name : str
        The column's name, for messages.

    Returns
    -------
    positions : array
        Each row's position in ``cells``. A missing cell has -1, which selects an entry appended for that case.
    cells : list
        The distinct cells that are not missing.
    """
    try:
        positions, cells = pd.factorize(column)
    except TypeError:
        raise InputError(f"column {name!r} holds lists or other nested values") from None
    return positions, cells.tolist()


class NumberColumn:
    """Encodes cells as the numbers of one feature."""

    def __init__(self, feature: Feature, spelling: Spelling) -> None:
        self._feature = feature
        self._spelling = spelling

    def encode(self, column: pd.Series, check: bool) -> Array:
        """Return the numbers, with NaN for a missing one.

        With ``check``, refuse numbers whose thousands separator seems to have been read as a decimal point.
        """
        name = self._feature.name
        if column.dtype.kind in _TIME_KINDS:
            raise InputError(f"column {name!r} must hold numbers, but holds dates or durations")
        if holds_numbers(column):
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            if check:
                self._refuse_misread_thousands(numbers)
        else:
            positions, cells = distinct_cells(column, name)
            distinct_numbers = np.append(self._parse(cells), np.nan)
            numbers = distinct_numbers[positions]
        if self._spelling.missing_numbers:
            is_marker = np.isin(numbers, self._spelling.missing_numbers)
            numbers = np.where(is_marker, np.nan, numbers)
        return numbers

    def _parse(self, cells: list[Any]) -> Array:
        """Return the numbers in cells of which some may be text, and refuse cells that hold none."""
        numbers, is_invalid = self._parse_texts(cells)
        for position, cell in enumerate(cells):
            if isinstance(cell, str):
                continue
            try:
                numbers[position] = float(cell)
            except (TypeError, ValueError):
                is_invalid[position] = True
        if is_invalid.any():
            invalid = [cells[position] for position in np.flatnonzero(is_invalid)]
            quoted = quote_some(invalid, _QUOTED_CELLS)
            raise InputError(f"column {self._feature.name!r} must hold numbers, but holds {quoted}")
        return numbers

    def _parse_texts(self, cells: list[Any]) -> tuple[Array, Array]:
        """Return the number in each text cell or NaN, and a mask of the texts that are neither numbers nor missing."""
        # Imported here, because tables that already hold numbers do not need Arrow's text functions.
        import pyarrow as pa

        from rulelens.schema.numbers import read_numbers, says_missing

        missing_markers = {"", *self._spelling.missing}
        stripped = [cell.strip() if isinstance(cell, str) else "" for cell in cells]
        texts = pa.array(["nan" if text in missing_markers else text for text in stripped], pa.large_string())

        name = self._feature.name
        numbers, _ = read_numbers(texts, name, partial(self._spelling.decimal_mark, name))
        is_invalid = np.isnan(numbers) & ~says_missing(texts)
        return numbers.copy(), is_invalid  # Arrow's own array is read-only.

    def _refuse_misread_thousands(self, numbers: Array) -> None:
        if not is_whole_with_points(self._feature, self._spelling):
            return
        is_suspect = (numbers % 1 > 0) & (np.abs(numbers) < _FIRST_GROUPED_NUMBER)
        if is_suspect.any():
            example = numbers[is_suspect][0]
            raise InputError(
                f"column {self._feature.name!r} holds {example:g}, but in training it held whole numbers in which "
                "a point separates thousands; read the file with thousands='.' and decimal=',', or with dtype=str"
            )


class CategoryColumn:
    """Encodes cells as the category codes of one feature.

    Attributes
    ----------
    matcher : CategoryMatcher
        Finds the category that a cell means.
    nan_is_ambiguous : bool
        Whether a NaN may be either a missing value or a category such as ``NA``, which pandas reads as NaN.
    """

    def __init__(self, feature: Feature, spelling: Spelling) -> None:
        self._feature = feature
        self.matcher = CategoryMatcher(feature.categories, spelling.missing, feature.has_missing)
        self.nan_is_ambiguous = spelling.from_file and bool(self.matcher.lost) and self.matcher.missing is None
        self._codes: dict[Any, float] = {category: code for code, category in enumerate(feature.categories)}
        self._codes[None] = np.nan

    def encode(self, column: pd.Series, check: bool) -> Array:
        """Return the codes, with `UNSEEN` for a new category and NaN for a missing value.

        With ``check``, warn of unseen categories, and refuse a NaN that may stand for a category.
        """
        if not self._feature.categories:
            return np.full(len(column), np.nan)
        positions, cells = distinct_cells(column, self._feature.name)
        try:
            categories = [self.matcher.match(cell) for cell in cells]
        except ValueError as error:
            raise InputError(f"in column {self._feature.name!r}, {error}") from None
        categories.append(self.matcher.missing)
        codes = np.array([self._codes.get(category, UNSEEN) for category in categories], np.float64)
        if check:
            self._refuse_ambiguous_nan(column, cells)
            self._warn_of_unseen(cells, codes == UNSEEN, positions)
        return codes[positions]

    def _refuse_ambiguous_nan(self, column: pd.Series, cells: list[Any]) -> None:
        if not self.nan_is_ambiguous:
            return
        present = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else cells
        if any(category in present for category in self.matcher.lost):
            # Whatever read the file has kept these categories, so a NaN is a missing value.
            return
        # pandas reads such a category as a float NaN, and never as None.
        missing_cells = column[column.isna()]
        if any(isinstance(cell, float) for cell in missing_cells):
            raise InputError(
                f"column {self._feature.name!r} holds NaN, which may be a missing value or the category "
                f"{quote_some(self.matcher.lost)}; read the file with keep_default_na=False, "
                "or write a missing value as ''"
            )

    def _warn_of_unseen(self, cells: list[Any], is_unseen: Array, positions: Array) -> None:
        if not is_unseen.any():
            return
        rows = counted(is_unseen[positions].sum(), "row")
        unseen = (cells[position] for position in np.flatnonzero(is_unseen))
        warn(f"column {self._feature.name!r} has categories that the rules never saw, in {rows}: {quote_some(unseen)}")
