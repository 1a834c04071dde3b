"""Feature names, kinds and categories: the one place where users' rows are checked and encoded."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens.compute import in_spans
from rulelens.errors import InputError, some
from rulelens.matrix import UNSEEN, Array, Matrix, canonical
from rulelens.vocabulary import Vocabulary

MAX_ROWS = 50_000_000
MAX_FEATURES = 2_000_000
MAX_VALUES = 2**31 - 1  # Kernels index stored values with 32 bits.
MAX_CATEGORIES = 10_000

Kind = Literal["number", "integer", "category", "word"]
_VALUES_PER_THREAD = 2**20
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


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
    made up for a bare array, in which case a table's columns may also match by position.
    """

    features: tuple[Feature, ...]
    vocabularies: tuple[Vocabulary, ...] = ()
    named: bool = True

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
        vocabularies: Sequence[Vocabulary] = (),
    ) -> tuple[Schema, Matrix]:
        """Learn a schema from training rows, and return it with the encoded rows.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        feature_names : names for the columns of an array or sparse matrix
        categorical : positions of numeric columns whose values are codes
        vocabularies : fitted vocabularies, each of which stands in for the text column that it names
        """
        table = as_table(X)
        if 0 in table.shape:
            raise InputError(f"the data is empty: {table.shape[0]} rows and {table.shape[1]} columns")
        is_frame = isinstance(table, pd.DataFrame)
        named = isinstance(X, pd.DataFrame) or feature_names is not None
        names = _names(table, feature_names, named)
        if not sparse.issparse(table) and (categorical or is_frame):
            table = pd.DataFrame(table, copy=False).set_axis(names, axis=1)
            features = _frame_features(table, categorical, {vocabulary.column for vocabulary in vocabularies})
        else:
            counts = sparse.issparse(table) and named and not (table.data < 0).any()
            features = [Feature(name, "word" if counts else "number") for name in names]
        for vocabulary in vocabularies:
            features += [
                Feature(f"{vocabulary.column}:{w}", "word", source=vocabulary.column) for w in vocabulary.words
            ]
        matrix = cls(tuple(features), tuple(vocabularies), named).encode(table)
        return cls(_measure(features, matrix), tuple(vocabularies), named), matrix

    def subset(self, keep: Sequence[int] | Array) -> Schema:
        """Return the schema of ``matrix[:, keep]``; ``keep`` is ascending."""
        positions, start, vocabularies = np.asarray(keep), self.tabular_count, []
        for vocabulary in self.vocabularies:
            stop = start + len(vocabulary.words)
            if len(kept := positions[(positions >= start) & (positions < stop)]):
                vocabularies.append(vocabulary.subset(kept - start))
            start = stop
        return Schema(tuple(self.features[index] for index in positions), tuple(vocabularies), self.named)

    def encode(self, X: Any, needed: Sequence[int] | None = None) -> Matrix:
        """Check the user's rows and turn them into a matrix.

        A table's columns match by name, an array's by position. With ``needed``, a table may lack the
        other features, and their columns in the result are zero.
        """
        table = as_table(X)
        if (isinstance(table, pd.DataFrame) and (self.named and isinstance(X, pd.DataFrame | Mapping | pd.Series))) or (
            isinstance(table, pd.DataFrame) and set(self.names).issuperset(table.columns)
        ):
            matrix = self._encode_frame(table, needed)
        elif table.shape[1] != len(self):
            raise InputError(f"the data has {table.shape[1]} columns, but {len(self)} are expected: {some(self.names)}")
        elif sparse.issparse(table):
            matrix = table
        elif isinstance(table, pd.DataFrame) or self.is_category.any():
            matrix = self._encode_frame(pd.DataFrame(table).set_axis(self.names, axis=1), needed)
        else:
            matrix = table.astype(np.float64, copy=False)
        self._refuse_infinity(matrix)
        return matrix

    def _encode_frame(self, frame: pd.DataFrame, needed: Sequence[int] | None) -> Matrix:
        wanted = range(len(self)) if needed is None else needed
        columns = {str(name): position for position, name in enumerate(frame.columns.tolist())}
        if len(columns) < frame.shape[1]:
            _refuse_repeats(map(str, frame.columns))
        sources = {self[index].source or self[index].name: None for index in wanted}
        if absent := [name for name in sources if name not in columns]:
            raise InputError(f"the data lacks the column {some(absent)}; it has {some(columns)}")
        tabular = [index for index in wanted if index < self.tabular_count]
        if list(columns) == self.names and not self.is_category.any() and _all_numeric(frame):
            return frame.to_numpy(np.float64, na_value=np.nan)
        matrix = np.zeros((len(frame), self.tabular_count), order="F")
        for index in tabular:
            matrix[:, index] = _encode_column(frame.iloc[:, columns[self[index].name]], self[index])
        if not self.vocabularies:
            return matrix
        words = [
            vocabulary.transform(frame.iloc[:, columns[vocabulary.column]])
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

    def decode(self, matrix: Array, features: Sequence[int] | None = None) -> pd.DataFrame:
        """Return dense encoded rows in the user's values; ``features`` names the matrix's columns if not all."""
        columns = {}
        for values, index in zip(matrix.T, range(len(self)) if features is None else features, strict=True):
            feature = self[index]
            if feature.kind == "category":
                values = np.array([*feature.categories, None], object)[np.nan_to_num(values, nan=UNSEEN).astype(int)]
            columns[feature.name] = values
        return pd.DataFrame(columns, index=range(len(matrix)))

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as JSON values, a list per field."""
        return {
            "features": dict(zip(Feature._fields, map(list, zip(*self.features, strict=True)), strict=True)),
            "vocabularies": [vocabulary.to_dict() for vocabulary in self.vocabularies],
            "named": self.named,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Schema:
        """Invert `to_dict`."""
        fields = dict(stored["features"], categories=map(tuple, stored["features"]["categories"]))
        features = map(Feature._make, zip(*(fields[name] for name in Feature._fields), strict=True))
        return cls(tuple(features), tuple(map(Vocabulary.from_dict, stored["vocabularies"])), stored["named"])


def check_size(rows: int, features: int, values: int) -> None:
    """Refuse data beyond the stated limits."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (features, MAX_FEATURES, "features"),
        (values, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise InputError(f"the data has {count:,} {what}, and rulelens takes at most {limit:,}")


def as_table(X: Any) -> Any:
    """Return the user's rows as a DataFrame, a 2-D numeric array or a canonical sparse matrix."""
    if sparse.issparse(X) and X.ndim == 2:
        check_size(X.shape[0], X.shape[1], X.nnz)
        return canonical(X)
    if isinstance(X, Mapping | pd.Series):  # One row.
        return pd.DataFrame([dict(X)])
    if not isinstance(X, pd.DataFrame):
        array = np.asarray(
            X.detach().cpu() if hasattr(X, "detach") else X, dtype=object if isinstance(X, list) else None
        )
        if array.ndim != 2:
            raise InputError(
                f"the data must be a table of rows and columns, but has the shape {array.shape}; "
                "give one row as [row], and texts as their sparse feature matrix with feature_names="
            )
        X = array if array.dtype.kind in "biuf" else pd.DataFrame(array).infer_objects()
    check_size(X.shape[0], X.shape[1], X.shape[0] * X.shape[1])
    return X


def plain(value: Any) -> Any:
    """Return a category or class label as the Python value that JSON stores."""
    return value.item() if isinstance(value, np.generic) else value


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
        raise InputError(f"more than one column is named {some(repeated)}")


def _all_numeric(frame: pd.DataFrame) -> bool:
    return all(dtype.kind in "iuf" for dtype in frame.dtypes)


def _frame_features(frame: pd.DataFrame, categorical: Collection[int], texts: set[str]) -> list[Feature]:
    features = []
    for position, (name, dtype) in enumerate(zip(frame.columns, frame.dtypes, strict=True)):
        if name in texts:
            continue
        holds_numbers = dtype.kind in "iuf" or (
            pd.api.types.is_object_dtype(dtype) and pd.api.types.infer_dtype(frame[name]) in _NUMBERS
        )
        if holds_numbers and position not in categorical:
            features.append(Feature(name))
            continue
        values = [plain(value) for value in frame[name].dropna().unique()]
        if odd := [value for value in values if not isinstance(value, str | int | float)]:
            raise InputError(f"column {name!r} holds {odd[0]!r}; turn it into numbers or categories, or drop it")
        if len(values) > MAX_CATEGORIES:
            raise InputError(f"column {name!r} has {len(values):,} categories, and the limit is {MAX_CATEGORIES:,}")
        features.append(Feature(name, "category", tuple(sorted(values, key=lambda v: (isinstance(v, str), v)))))
    return features


def _encode_column(column: pd.Series, feature: Feature) -> Array:
    if feature.kind == "category":
        positions, values = pd.factorize(column)
        known = {value: code for code, value in enumerate(feature.categories)}
        return np.array([*(known.get(value, UNSEEN) for value in values.tolist()), np.nan])[positions]
    if column.dtype.kind in "mM":
        raise InputError(f"column {feature.name!r} must hold numbers, but holds dates or durations")
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        odd = column[pd.to_numeric(column, errors="coerce").isna() & column.notna()]
        raise InputError(f"column {feature.name!r} must hold numbers, but holds {some(odd.unique(), 3)}") from None


def _measure(features: Sequence[Feature], matrix: Matrix) -> tuple[Feature, ...]:
    """Fill in each feature's range, typical value, wholeness and missing values."""
    width = matrix.shape[1]
    if isinstance(matrix, np.ndarray):
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        has_missing = np.isnan(low)
        sample = matrix[:: len(matrix) // 256 + 1]
        fill = np.sort(sample, axis=0)[len(sample) // 2]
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
        fill[full] = (low[full] + high[full]) / 2
        whole = np.bincount(matrix.indices[np.abs(matrix.data - np.rint(matrix.data)) > 0], minlength=width) == 0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A column may be wholly missing.
        for index in np.flatnonzero(has_missing):
            column = matrix[:, index] if isinstance(matrix, np.ndarray) else matrix[:, [index]].toarray()
            low[index], fill[index], high[index] = np.nan_to_num(np.nanquantile(column, [0, 0.5, 1], method="lower"))
    facts = zip(
        features,
        whole.tolist(),
        has_missing.tolist(),
        low.tolist(),
        high.tolist(),
        _short(fill, low, high),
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


def _short(fill: Array, low: Array, high: Array) -> list[float]:
    """Round typical values to a thousandth of their column's range, because rules print them."""
    fills = fill.tolist()
    for index in np.flatnonzero((fill != np.rint(fill)) & (high > low)):
        fills[index] = round(fills[index], 3 - int(np.floor(np.log10(high[index] - low[index]))))
    return fills
