"""Which column a name means, and which category a cell means.

The Python export holds a copy of this module, so it may import only from the standard library, and its comments
and docstrings appear in users' files.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

# Words that stand for a missing number, in any letter case.
NOT_A_NUMBER = ("na", "n/a", "#n/a", "<na>", "nan", "null")
# Cells that stand for a missing category, in any letter case, unless they are categories themselves.
NOT_A_CATEGORY = ("", *NOT_A_NUMBER, "none")
# Cells that pandas.read_csv turns into NaN by default, even where they are categories.
LOST_BY_PANDAS = ("", "#N/A", "#NA", "-NaN", "-nan", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null")

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,100}")
# A comma before exactly three digits may separate thousands, so it is not taken for a decimal mark.
_DECIMAL_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*|,(?![0-9]{3}$)[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_BOUND = r"[+-]?(?:inf|[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?)"
_RANGE = re.compile(rf"([(\[])({_BOUND}), ({_BOUND})([)\]])")


class Range(NamedTuple):
    """The numbers between two bounds, each of which may be included."""

    low: float
    high: float
    includes_low: bool
    includes_high: bool


def trimmed(text: str) -> str:
    """Return text without padding, and with each accent joined to its letter."""
    return unicodedata.normalize("NFC", text).strip()


def folded(text: str) -> str:
    """Return text without the differences that people overlook: padding, letter case and forms of one letter."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def number_in(cell: Any) -> int | float | None:
    """Return the number that a cell holds or spells, or None if it is something else."""
    text = str(cell).strip()
    if _WHOLE_NUMBER.fullmatch(text):
        return int(text)
    if _DECIMAL_NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return None


def range_in(cell: Any) -> Range | None:
    """Return the range that a cell holds or spells as pandas does, such as ``(30, 50]``, or else None."""
    found = _RANGE.fullmatch(str(cell).strip())
    if found is None:
        return None
    opening, low, high, closing = found.groups()
    return Range(float(low), float(high), opening == "[", closing == "]")


def match_columns(wanted: Iterable[str], present: Collection[str]) -> dict[str, str]:
    """Find columns by their exact names, or else by names that differ only in padding or letter case.

    Parameters
    ----------
    wanted : the names to look for
    present : the names of a table's columns

    Returns
    -------
    The column for each wanted name that can mean exactly one.
    """
    names = list(wanted)
    found = {name: name for name in names if name in present}
    if len(found) == len(names):
        return found
    unclaimed: dict[str, list[str]] = {}
    for column in present:
        if column not in found:
            unclaimed.setdefault(folded(column), []).append(column)
    for name in names:
        candidates = unclaimed.get(folded(name), [])
        if name not in found and len(candidates) == 1:
            found[name] = candidates[0]
    return found


class CategoryMatcher:
    """Finds the category that a cell means, however a file or its reader has written it.

    Padding and letter case are ignored, unless they tell two of the categories apart. A number matches the
    category that spells it, so ``1`` finds ``"01"``, and a range matches by its bounds.

    Parameters
    ----------
    categories : the column's categories
    markers : cells that mark a missing value, besides `NOT_A_CATEGORY`
    has_missing : whether the column had missing values in training

    Attributes
    ----------
    normalise : the loosest of `folded`, `trimmed` and `str` that keeps the categories apart
    lost : the categories that pandas would have read as NaN
    missing : what a missing value counts as. It is None, unless it can only be the one ``lost`` category.
    """

    def __init__(self, categories: Sequence[Any], markers: Iterable[str], has_missing: bool) -> None:
        self._exact = {category: category for category in categories}
        for normalise in folded, trimmed, str:
            self.normalise = normalise
            self._by_text = {normalise(str(category)): category for category in categories}
            if len(self._by_text) == len(categories):
                break
        self._by_number: dict[Any, list[Any]] = {}
        for category in categories:
            number = int(category) if isinstance(category, bool) else number_in(category)
            if number is not None:
                self._by_number.setdefault(number, []).append(category)
        self._by_range = {bounds: category for category in categories if (bounds := range_in(category))}
        self._markers = {*NOT_A_CATEGORY, *map(folded, markers)}
        self._numeric_markers = set(map(number_in, self._markers)) - {None}
        self.lost = [category for category in categories if category in LOST_BY_PANDAS]
        self.missing = self.lost[0] if len(self.lost) == 1 and not has_missing else None

    def match(self, cell: Any) -> Any:
        """Return the category that a cell means, `missing` for a marker, or else the cell itself.

        Raises
        ------
        ValueError : if the cell is a number that several categories spell
        """
        if cell in self._exact:
            return self._exact[cell]
        number = number_in(cell)
        spellings = self._by_number.get(number, [])
        if len(spellings) > 1 and not isinstance(cell, str):
            raise ValueError(f"the number {cell} may be {spellings[0]!r} or {spellings[1]!r}; read the column as text")
        text = self.normalise(str(cell))
        if text in self._by_text:
            return self._by_text[text]
        if len(spellings) == 1:
            return spellings[0]
        if self._by_range and (bounds := range_in(cell)) in self._by_range:
            return self._by_range[bounds]
        if folded(text) in self._markers or number in self._numeric_markers:
            return self.missing
        return cell
