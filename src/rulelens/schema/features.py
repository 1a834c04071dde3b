"""Feature names, kinds and categories: the one place where users' rows are checked and encoded."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens._core.threads import in_spans
from rulelens.errors import InputError, quote_some
from rulelens.schema.columns import CategoryColumn, NumberColumn, holds_numbers
from rulelens.schema.kinds import MAX_CATEGORIES
from rulelens.schema.matching import match_columns
from rulelens.schema.spelling import Spelling
from rulelens.schema.tables import as_table, has_names, is_foreign, plain
from rulelens.schema.vocabulary import Vocabulary

Kind = Literal["number", "integer", "category", "word"]
_VALUES_PER_THREAD = 2**20
_WIDEST_SPAN = 100  # In widths of the middle half of a column's values.


class Feature(NamedTuple):
    """One column of the encoded matrix.

    ``low`` and ``high`` span the values seen. ``fill`` is a typical value, which a missing number counts as
    wherever a rule says nothing else. A word that a `Vocabulary` draws from a text column has that column
    as its ``source`` and is named ``source:word``.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Any, ...] = ()
    has_missing: bool = False
    low: float = 0.0
    high: float = 0.0
    fill: float = 0.0
    source: str = ""

    @property
    def word(self) -> str:
        """The name without its text column."""
        return self.name[len(self.source) + 1 :] if self.source else self.name


@dataclass(frozen=True, eq=False)
class Schema:
    """The features that a network and its rules speak of.

    The words of ``vocabularies`` are the last features, in order. ``named`` is false when the names were
    made up for a bare array, in which case a table's columns may also match by position. ``spelling`` says how
    cells become values.
    """

    features: tuple[Feature, ...]
    vocabularies: tuple[Vocabulary, ...] = ()
    named: bool = True
    spelling: Spelling = field(default_factory=Spelling)

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: int) -> Feature:
        return self.features[index]

    @cached_property
    def names(self) -> list[str]:
        """Each feature's name."""
        return [feature.name for feature in self.features]

    @cached_property
    def is_category(self) -> Array:
        """A mask of the categorical features."""
        return np.array([feature.kind == "category" for feature in self.features], dtype=bool)

    @cached_property
    def hidden(self) -> list[str]:
        """The columns of which no value is kept, such as identifiers. Each is a feature that is always missing."""
        return [feature.name for feature in self.features if feature.kind == "category" and not feature.categories]

    @cached_property
    def tabular_count(self) -> int:
        """How many features are columns of the table, and not words drawn from one."""
        return len(self) - sum(len(vocabulary.words) for vocabulary in self.vocabularies)

    def field(self, name: str) -> Array:
        """Return one field of `Feature`, such as ``"low"``, for all features. Do not write to it."""
        if name not in self._fields:
            position = Feature._fields.index(name)
            self._fields[name] = np.array([feature[position] for feature in self.features])
        return self._fields[name]

    @cached_property
    def _fields(self) -> dict[str, Array]:
        return {}

    @classmethod
    def infer(
        cls,
        X: Any,
        feature_names: Sequence[str] | None = None,
        *,
        categorical: Collection[int] = (),
        hidden: Collection[int] = (),
        vocabularies: Sequence[Vocabulary] = (),
        spelling: Spelling | None = None,
    ) -> tuple[Schema, Matrix]:
        """Learn a schema from training rows, and return it with the encoded rows.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        feature_names : names for the columns of an array or sparse matrix
        categorical : positions of numeric columns whose values are codes
        hidden : positions of columns whose values must not be kept; see `hidden`
        vocabularies : fitted vocabularies, each of which stands in for the text column that it names
        spelling : how the file that the rows come from wrote its cells
        """
        table = as_table(X)
        if 0 in table.shape:
            raise InputError(f"the data is empty: {table.shape[0]} rows and {table.shape[1]} columns")
        is_frame = isinstance(table, pd.DataFrame)
        named = isinstance(X, pd.DataFrame) or is_foreign(X) or feature_names is not None
        names = _names(table, feature_names, named)
        if not sparse.issparse(table) and (categorical or is_frame):
            table = pd.DataFrame(table, copy=False).set_axis(names, axis=1)
            texts = {vocabulary.column for vocabulary in vocabularies}
            features = _frame_features(table, categorical, hidden, texts)
        else:
            counts = sparse.issparse(table) and named and not (table.data < 0).any()
            features = [Feature(name, "word" if counts else "number") for name in names]
        for vocabulary in vocabularies:
            features += [
                Feature(f"{vocabulary.column}:{w}", "word", source=vocabulary.column) for w in vocabulary.words
            ]
        schema = cls(tuple(features), tuple(vocabularies), named, spelling or Spelling())
        matrix = schema.encode(table)
        return replace(schema, features=_measure(features, matrix)), matrix

    def subset(self, keep: Sequence[int] | Array) -> Schema:
        """Return the schema of ``matrix[:, keep]``; ``keep`` is ascending."""
        positions, start, vocabularies = np.asarray(keep), self.tabular_count, []
        for vocabulary in self.vocabularies:
            stop = start + len(vocabulary.words)
            if len(kept := positions[(positions >= start) & (positions < stop)]):
                vocabularies.append(vocabulary.subset(kept - start))
            start = stop
        features = tuple(self.features[index] for index in positions)
        return replace(self, features=features, vocabularies=tuple(vocabularies))

    def encode(self, X: Any, needed: Sequence[int] | None = None, check: bool = False) -> Matrix:
        """Turn the user's rows into a matrix. A table's columns match by name, and an array's by position.

        Parameters
        ----------
        X : the rows
        needed : the features to read. A table may lack the others, and their columns in the result are zero.
        check : warn of unseen categories, and refuse cells that the user's own reader has made ambiguous
        """
        table = as_table(X)
        if self.matches_by_name(X, table):
            matrix = self._encode_frame(table, needed, check)
        elif table.shape[1] != len(self):
            raise InputError(
                f"the data has {table.shape[1]} columns, but {len(self)} are expected: {quote_some(self.names)}"
            )
        elif sparse.issparse(table):
            matrix = table
        elif isinstance(table, pd.DataFrame) or not self._takes_numbers_as_they_are:
            matrix = self._encode_frame(pd.DataFrame(table).set_axis(self.names, axis=1), needed, check)
        else:
            matrix = table.astype(np.float64, copy=False)
        self._refuse_infinity(matrix)
        return matrix

    def matches_by_name(self, X: Any, table: Any) -> bool:
        """Return whether the columns of ``X``, of which `as_table` made ``table``, are found by their names."""
        if not isinstance(table, pd.DataFrame):
            return False
        return (self.named and has_names(X)) or set(self.names).issuperset(table.columns)

    @cached_property
    def columns(self) -> list[str]:
        """The names of the table's columns, those of the texts last."""
        return self.names[: self.tabular_count] + [vocabulary.column for vocabulary in self.vocabularies]

    def find_columns(self, frame: pd.DataFrame) -> dict[str, int]:
        """Return the position in a table of each of the `columns` that it has."""
        positions = {str(name): position for position, name in enumerate(frame.columns.tolist())}
        if len(positions) < frame.shape[1]:
            _refuse_repeats(map(str, frame.columns))
        return {name: positions[column] for name, column in match_columns(self.columns, positions).items()}

    def reader(self, index: int) -> NumberColumn | CategoryColumn:
        """Return what turns cells into the values of a feature that is not drawn from text."""
        if index not in self._readers:
            kind = CategoryColumn if self[index].kind == "category" else NumberColumn
            self._readers[index] = kind(self[index], self.spelling)
        return self._readers[index]

    @cached_property
    def _readers(self) -> dict[int, NumberColumn | CategoryColumn]:
        return {}

    @cached_property
    def _takes_numbers_as_they_are(self) -> bool:
        has_commas = "," in self.spelling.decimal_marks.values()
        return not (self.is_category.any() or self.spelling.missing_numbers or has_commas)

    def _encode_frame(self, frame: pd.DataFrame, needed: Sequence[int] | None, check: bool) -> Matrix:
        if self._takes_numbers_as_they_are and frame.columns.tolist() == self.names and _all_numeric(frame):
            return frame.to_numpy(np.float64, na_value=np.nan)
        wanted = range(len(self)) if needed is None else needed
        positions = self.find_columns(frame)
        sources = {self[index].source or self[index].name: None for index in wanted}
        if absent := [name for name in sources if name not in positions]:
            raise InputError(
                f"the data lacks the column {quote_some(absent)}; it has {quote_some(map(str, frame.columns))}"
            )
        matrix = np.zeros((len(frame), self.tabular_count), order="F")
        for index in wanted:
            if index < self.tabular_count:
                column = frame.iloc[:, positions[self[index].name]]
                matrix[:, index] = self.reader(index).encode(column, check)
        if not self.vocabularies:
            return matrix
        words = [
            vocabulary.transform(frame.iloc[:, positions[vocabulary.column]])
            if vocabulary.column in sources
            else sparse.csr_array((len(frame), len(vocabulary.words)))
            for vocabulary in self.vocabularies
        ]
        return canonical(sparse.hstack([sparse.csr_array(matrix), *words], format="csr"))

    def _refuse_infinity(self, matrix: Matrix) -> None:
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data
        flat = values.ravel("K")
        if any(in_spans(lambda start, stop: np.isinf(flat[start:stop]).any(), len(flat), _VALUES_PER_THREAD)):
            where = np.nonzero(np.isinf(values))[-1][0]
            column = where if isinstance(matrix, np.ndarray) else matrix.indices[where]
            raise InputError(f"column {self.names[column]!r} holds an infinite value")

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as JSON values, a list per field."""
        return {
            "features": dict(zip(Feature._fields, map(list, zip(*self.features, strict=True)), strict=True)),
            "vocabularies": [vocabulary.to_dict() for vocabulary in self.vocabularies],
            "named": self.named,
            "spelling": self.spelling.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Schema:
        """Invert `to_dict`."""
        fields = dict(stored["features"], categories=map(tuple, stored["features"]["categories"]))
        features = map(Feature._make, zip(*(fields[name] for name in Feature._fields), strict=True))
        vocabularies = map(Vocabulary.from_dict, stored["vocabularies"])
        # Files of format version 1 hold no spelling.
        spelling = Spelling.from_dict(stored["spelling"]) if "spelling" in stored else Spelling()
        return cls(tuple(features), tuple(vocabularies), stored["named"], spelling)


def _names(table: Any, given: Sequence[str] | None, named: bool) -> list[str]:
    if not named:
        return [f"x{index}" for index in range(table.shape[1])]
    names = [str(name) for name in (table.columns if given is None else given)]
    if len(names) != table.shape[1]:
        raise InputError(f"feature_names has {len(names)} names, but the data has {table.shape[1]} columns")
    _refuse_repeats(names)
    return names


def _refuse_repeats(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is named {quote_some(repeated)}")


def _all_numeric(frame: pd.DataFrame) -> bool:
    return all(dtype.kind in "iuf" for dtype in frame.dtypes)


def _frame_features(
    frame: pd.DataFrame, categorical: Collection[int], hidden: Collection[int], texts: set[str]
) -> list[Feature]:
    features = []
    for position, (name, column) in enumerate(frame.items()):
        if name in texts:
            continue
        if position in hidden:
            features.append(Feature(name, "category", has_missing=True))
            continue
        if holds_numbers(column) and position not in categorical:
            features.append(Feature(name))
            continue
        values = [plain(value) for value in column.dropna().unique()]
        if odd := [value for value in values if not isinstance(value, str | int | float)]:
            raise InputError(f"column {name!r} holds {odd[0]!r}; turn it into numbers or categories, or drop it")
        if len(values) > MAX_CATEGORIES:
            raise InputError(f"column {name!r} has {len(values):,} categories, and the limit is {MAX_CATEGORIES:,}")
        categories = tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))
        features.append(Feature(name, "category", categories, has_missing=column.hasnans))
    return features


def _measure(features: Sequence[Feature], matrix: Matrix) -> tuple[Feature, ...]:
    """Fill in each feature's range, typical value, wholeness and missing values."""
    width = matrix.shape[1]
    if isinstance(matrix, np.ndarray):
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        has_missing = np.isnan(low)
        sample = matrix[:: len(matrix) // 256 + 1]
        lower, fill, upper = np.sort(sample, axis=0)[[len(sample) // 4, len(sample) // 2, 3 * len(sample) // 4]]
        middle_half = upper - lower
        whole = ~(np.abs(sample - np.rint(sample)) > 0).any(axis=0)
        for index in np.flatnonzero(whole):
            whole[index] = not (np.abs(matrix[:, index] - np.rint(matrix[:, index])) > 0).any()
    else:
        low, high, fill = np.zeros(width), np.zeros(width), np.zeros(width)
        full = np.bincount(matrix.indices, minlength=width) == matrix.shape[0]
        low[full], high[full] = np.inf, -np.inf
        with np.errstate(invalid="ignore"):
            np.minimum.at(low, matrix.indices, matrix.data)
            np.maximum.at(high, matrix.indices, matrix.data)
        has_missing = np.isnan(low)
        middle_half = np.zeros(width)
        fill[full] = (low[full] + high[full]) / 2
        whole = np.bincount(matrix.indices[np.abs(matrix.data - np.rint(matrix.data)) > 0], minlength=width) == 0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A column may be wholly missing.
        for index in np.flatnonzero(has_missing):
            column = matrix[:, index] if isinstance(matrix, np.ndarray) else matrix[:, [index]].toarray()
            quartiles = np.nan_to_num(np.nanquantile(column, [0, 0.25, 0.5, 0.75, 1], method="lower"))
            low[index], fill[index], high[index] = quartiles[::2]
            middle_half[index] = quartiles[3] - quartiles[1]
    # A far cell such as -9999 must not widen the range by which the typical value is rounded.
    spans = np.where(middle_half > 0, np.minimum(high - low, _WIDEST_SPAN * middle_half), high - low)
    facts = zip(
        features,
        whole.tolist(),
        has_missing.tolist(),
        low.tolist(),
        high.tolist(),
        _short(fill, spans),
        strict=True,
    )
    return tuple(
        Feature(
            f.name,
            "integer" if is_whole and f.kind == "number" else f.kind,
            f.categories,
            gaps,
            least,
            most,
            usual,
            f.source,
        )
        for f, is_whole, gaps, least, most, usual in facts
    )


def _short(fill: Array, spans: Array) -> list[float]:
    """Round typical values to a thousandth of their column's range, because rules print them."""
    fills = fill.tolist()
    for index in np.flatnonzero((fill != np.rint(fill)) & (spans > 0)):
        fills[index] = round(fills[index], 3 - int(np.floor(np.log10(spans[index]))))
    return fills
