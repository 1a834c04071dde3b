"""Between the codes of a category and the dummy columns in which the user's table holds it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import UNSEEN, Array
from rulelens.errors import counted, quote_some, warn
from rulelens.schema.columns import CategoryColumn, NumberColumn, distinct_cells
from rulelens.schema.feature import Feature
from rulelens.schema.matching import folded
from rulelens.schema.spelling import Spelling

_FLAG_WORDS = {"true": 1, "false": 0}


class DummyColumns:
    """Reads and writes the dummy columns of one feature, in the order of `Feature.columns`.

    A row that sets two columns has a category that the rules never saw. So has one that sets none, unless training
    rows did so too. A row with a missing cell has a missing value.

    Examples
    --------
    >>> job = Feature("job", "category", ("nurse", "other"), levels=("job_nurse", ""), missing_level="job_nan")
    >>> DummyColumns(job, Spelling()).flags(np.array([0, 1, np.nan])).astype(int).tolist()
    [[1, 0], [0, 0], [0, 1]]
    """

    def __init__(self, feature: Feature, spelling: Spelling) -> None:
        self._feature = feature
        self._spelling = spelling
        codes = {level: float(code) for code, level in enumerate(feature.levels)}
        self._column_codes = np.array([codes.get(column, np.nan) for column in feature.columns])
        self._code_of_none = codes.get("", UNSEEN)

    def encode(self, columns: Sequence[pd.Series], check: bool) -> Array:
        """Return the codes of the rows. With ``check``, warn of rows that set no category, or several."""
        numbers = self._numbers(columns)
        is_set = numbers != 0
        set_counts = is_set.sum(axis=1)
        codes = self._column_codes[is_set.argmax(axis=1)]
        codes[set_counts == 0] = self._code_of_none
        codes[set_counts > 1] = UNSEEN
        codes[np.isnan(numbers).any(axis=1)] = np.nan
        if check:
            self._warn_of_unseen(is_set[codes == UNSEEN])
        return codes

    def encode_plain(self, column: pd.Series, check: bool) -> Array:
        """Return the codes of a column that holds the categories themselves, as its dummies would give them."""
        has_other = self._code_of_none != UNSEEN
        codes = CategoryColumn(self._feature, self._spelling).encode(column, check and not has_other)
        if not self._feature.missing_level:
            codes[np.isnan(codes)] = UNSEEN
        return np.where(codes == UNSEEN, self._code_of_none, codes)

    def flags(self, codes: Array) -> Array:
        """Return for each code a mask of the columns that are set."""
        return (codes[:, None] == self._column_codes) | (np.isnan(codes)[:, None] & np.isnan(self._column_codes))

    def shown(self, columns: Sequence[pd.Series]) -> pd.Series:
        """Return the rows' categories. A row that has none shows the columns that it sets."""
        codes = self.encode(columns, check=False)
        cells = np.full(len(codes), None, object)
        is_known = codes >= 0
        cells[is_known] = np.array(self._feature.categories, object)[codes[is_known].astype(np.intp)]
        unseen = np.flatnonzero(codes == UNSEEN)
        is_set = self._numbers([column.iloc[unseen] for column in columns]) != 0
        cells[unseen] = [" and ".join(np.compress(row, self._feature.columns)) or "no column set" for row in is_set]
        return pd.Series(cells, columns[0].index, name=self._feature.name)

    def _numbers(self, columns: Sequence[pd.Series]) -> Array:
        numbers = np.empty((len(columns[0]), len(columns)), np.float32, order="F")
        for place, (name, column) in enumerate(zip(self._feature.columns, columns, strict=True)):
            if column.dtype.kind in "biuf":
                numbers[:, place] = column.to_numpy(np.float32, na_value=np.nan)
                continue
            positions, cells = distinct_cells(column, name)
            distinct = pd.Series([*map(_without_flag_word, cells), None], dtype=object)
            numbers[:, place] = NumberColumn(Feature(name), self._spelling).encode(distinct, check=False)[positions]
        return numbers

    def _warn_of_unseen(self, is_set: Array) -> None:
        """Warn of the rows without a category, given the columns that each of them sets."""
        name = self._feature.name
        has_several = is_set.any(axis=1)
        if has_several.any():
            example = np.compress(is_set[has_several][0], self._feature.columns).tolist()
            warn(
                f"more than one dummy column of {name!r} is set in {counted(has_several.sum(), 'row')}, such as "
                f"{quote_some(example)}. No training row was like that, so it counts as a category that the rules "
                "never saw; set exactly one"
            )
        if not has_several.all():
            warn(
                f"no dummy column of {name!r} is set in {counted((~has_several).sum(), 'row')}, "
                "which counts as a category that the rules never saw"
            )


def _without_flag_word(cell: Any) -> Any:
    return _FLAG_WORDS.get(folded(cell), cell) if isinstance(cell, str) else cell
