"""The schema: the one place where users' rows are checked and encoded as a matrix."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens._core.threads import in_spans
from rulelens.errors import InputError, quote_some
from rulelens.schema import inference
from rulelens.schema.columns import NUMERIC_KINDS, CategoryColumn, NumberColumn
from rulelens.schema.dummy_columns import DummyColumns
from rulelens.schema.dummy_groups import dummy_features
from rulelens.schema.feature import Feature
from rulelens.schema.inputs import Inputs, are_inputs
from rulelens.schema.matching import match_columns
from rulelens.schema.spelling import Spelling
from rulelens.schema.tables import are_texts, as_table, has_names
from rulelens.schema.vocabulary import Vocabulary

# These fields of `Feature` are stored only if some feature uses them, so that older files keep their checksums.
_OPTIONAL_FIELDS = ("levels", "missing_level", "ordered", "shares")
_VALUES_PER_THREAD = 2**20  # The fewest values for which the search for infinities starts another thread.


@dataclass(frozen=True, eq=False)
class Schema:
    """The features that a network and its rules refer to.

    Attributes
    ----------
    features : tuple of Feature
        One for each column of the encoded matrix.
    vocabularies : tuple of Vocabulary
        One for each text column. Their words are the last features, in order.
    named : bool
        False if the names were made up for a bare array. A table's columns may then also match by position.
    spelling : Spelling
        How the training data wrote missing values and decimals.
    table_order : tuple of str
        The order of the training table's columns, if some are dummies. Otherwise it is that of the features.
    aliases : mapping
        For rows that came as several inputs, the name by place of each column that has another, such as ``x0[2]``.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [30, 50], "job": ["pilot", "nurse"]})
    >>> schema, matrix = Schema.infer(table)
    >>> schema[1].categories
    ('nurse', 'pilot')
    >>> schema.encode({"job": "pilot", "age": 41}).tolist()
    [[41.0, 1.0]]
    """

    features: tuple[Feature, ...]
    vocabularies: tuple[Vocabulary, ...] = ()
    named: bool = True
    spelling: Spelling = field(default_factory=Spelling)
    table_order: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: int) -> Feature:
        return self.features[index]

    @cached_property
    def names(self) -> list[str]:
        """Each feature's name."""
        return [feature.name for feature in self.features]

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns of the user's table, with the text columns last."""
        columns = [column for feature in self.features[: self.tabular_count] for column in feature.columns]
        if self.table_order:
            places = {column: place for place, column in enumerate(self.table_order)}
            columns.sort(key=lambda column: places.get(column, len(places)))
        return columns + [vocabulary.column for vocabulary in self.vocabularies]

    @cached_property
    def column_positions(self) -> list[list[int]]:
        """For each feature that is not a word from a text, the positions of its own columns among `columns`."""
        positions = {column: position for position, column in enumerate(self.columns)}
        return [[positions[column] for column in feature.columns] for feature in self.features[: self.tabular_count]]

    @cached_property
    def dummies(self) -> dict[int, DummyColumns]:
        """The reader and writer of each feature that the user's table holds as dummy columns, by its index."""
        features = enumerate(self.features[: self.tabular_count])
        return {index: DummyColumns(feature, self.spelling) for index, feature in features if feature.levels}

    @cached_property
    def is_category(self) -> Array:
        """A mask of the categorical features."""
        return np.array([feature.kind == "category" for feature in self.features], dtype=bool)

    @cached_property
    def hidden(self) -> list[str]:
        """The columns of which no value is stored, such as identifiers. Each is a feature that is always missing."""
        return [feature.name for feature in self.features if feature.kind == "category" and not feature.categories]

    @cached_property
    def tabular_count(self) -> int:
        """The number of features that come from columns of the table, as opposed to words from a text column."""
        word_count = sum(len(vocabulary.words) for vocabulary in self.vocabularies)
        return len(self) - word_count

    def field(self, name: str) -> Array:
        """Return one field of `Feature`, such as ``"low"``, for all features. The array is shared: do not change it."""
        if name not in self._field_cache:
            self._field_cache[name] = np.array([getattr(feature, name) for feature in self.features])
        return self._field_cache[name]

    @cached_property
    def _field_cache(self) -> dict[str, Array]:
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
        """Learn a schema from training rows.

        Parameters
        ----------
        X : table, array, sparse matrix, or a model's several inputs
            The training rows. Named dummy columns that stand for one category become one feature.
        feature_names : sequence of str, optional
            Names for the columns of an array or sparse matrix. Those of several inputs may be grouped as these are.
        categorical : collection of int
            The positions of numeric columns whose values are codes of categories.
        hidden : collection of int
            The positions of columns whose values must not be stored; see `hidden`.
        vocabularies : sequence of Vocabulary
            Fitted vocabularies. The words of each replace the text column that it names.
        spelling : Spelling, optional
            How the file that the rows come from wrote its cells.

        Returns
        -------
        schema : Schema
        matrix : Matrix
            The encoded rows.
        """
        table = as_table(X)
        row_count, column_count = table.shape
        if row_count == 0 or column_count == 0:
            raise InputError(f"the data is empty: {row_count} rows and {column_count} columns")
        named = has_names(X) or feature_names is not None
        inputs = Inputs(X) if are_inputs(X) else None
        if inputs is not None:
            categorical = {*categorical, *inputs.code_columns()}
            feature_names = None if feature_names is None else inputs.flat_names(feature_names)
        names = inference.column_names(table, feature_names, named)

        dummies = []
        may_have_categories = isinstance(table, pd.DataFrame) or bool(categorical)
        if (may_have_categories or named) and not sparse.issparse(table):
            frame = pd.DataFrame(table, copy=False).set_axis(names, axis=1)
            dummies = dummy_features(frame, hidden) if named else []
            if may_have_categories or dummies:
                table = frame
        if isinstance(table, pd.DataFrame):
            text_columns = {vocabulary.column for vocabulary in vocabularies}
            features = inference.frame_features(table, categorical, hidden, text_columns, dummies)
        else:
            features = inference.matrix_features(table, names, named)
        for vocabulary in vocabularies:
            features += inference.word_features(vocabulary)

        unmeasured = cls(
            tuple(features),
            tuple(vocabularies),
            named,
            spelling or Spelling(),
            table_order=tuple(names) if dummies else (),
            aliases={} if inputs is None else inputs.aliases(names),
        )
        matrix = unmeasured.encode(table)
        schema = replace(unmeasured, features=inference.with_statistics(features, matrix))
        return schema, matrix

    def subset(self, keep: Sequence[int] | Array) -> Schema:
        """Return the schema of ``matrix[:, keep]``. The positions in ``keep`` must ascend."""
        positions = np.asarray(keep)
        vocabularies = []
        start = self.tabular_count
        for vocabulary in self.vocabularies:
            stop = start + len(vocabulary.words)
            kept_words = positions[(positions >= start) & (positions < stop)] - start
            if len(kept_words):
                vocabularies.append(vocabulary.subset(kept_words))
            start = stop
        features = tuple(self.features[index] for index in positions)
        return replace(self, features=features, vocabularies=tuple(vocabularies))

    def encode(self, X: Any, needed: Sequence[int] | None = None, check: bool = False) -> Matrix:
        """Turn the user's rows into a matrix.

        Parameters
        ----------
        X : table, array, sparse matrix or dict
            The rows. A table's columns match by name, and an array's by position.
        needed : sequence of int, optional
            The features to read. A table may lack the others, whose columns in the result must not be used.
        check : bool
            Whether to warn of unseen categories, and to refuse cells that the user's own way of reading the file has
            made ambiguous.

        Returns
        -------
        Matrix
            A row for each row of ``X``, and a column for each feature.
        """
        table = self.table(X)
        if self.matches_by_name(X, table):
            matrix = self._encode_frame(table, needed, check)
        else:
            matrix = self._encode_by_position(table, needed, check)
        self._refuse_infinity(matrix)
        return matrix

    def table(self, X: Any) -> Any:
        """Return ``as_table(X)``, in which bare texts and bare inputs have the names that they had in training."""
        table = as_table(X)
        if len(self.vocabularies) == 1 and are_texts(X):
            return table.set_axis([self.vocabularies[0].column], axis=1)
        if self.aliases and are_inputs(X):
            names = {alias: name for name, alias in self.aliases.items() if name not in table.columns}
            return table.rename(columns=names)
        return table

    def matches_by_name(self, X: Any, table: Any) -> bool:
        """Return whether the columns of ``X`` are found by their names. ``table`` is ``self.table(X)``."""
        if not isinstance(table, pd.DataFrame):
            return False
        if self.named and has_names(X):
            return True
        # The table may use the made-up names that the rules print, such as x0.
        return set(self.names).issuperset(table.columns)

    def find_columns(self, frame: pd.DataFrame) -> dict[str, int]:
        """Return the position in a table of each of the `columns` that it has.

        If it lacks some dummy columns of a feature but has a column of the feature's own name, that one is included.
        """
        names = [str(label) for label in frame.columns.tolist()]
        positions = {name: position for position, name in enumerate(names)}
        if len(positions) < len(names):
            inference.require_distinct_names(names)
        matches = match_columns(self.columns, positions)
        undivided = [self[index].name for index in self.dummies if not matches.keys() >= set(self[index].columns)]
        if undivided:
            matches = match_columns([*self.columns, *undivided], positions)
        return {name: positions[match] for name, match in matches.items()}

    def encodes_like(self, other: Schema) -> bool:
        """Return whether an encoded row means the same in both schemas."""
        own = [(feature.name, feature.categories) for feature in self.features]
        return own == [(feature.name, feature.categories) for feature in other.features]

    def reader(self, index: int) -> NumberColumn | CategoryColumn:
        """Return the object that encodes the cells of a feature. Words from a text column have none."""
        if index not in self._reader_cache:
            feature = self[index]
            reader_class = CategoryColumn if feature.kind == "category" else NumberColumn
            self._reader_cache[index] = reader_class(feature, self.spelling)
        return self._reader_cache[index]

    @cached_property
    def _reader_cache(self) -> dict[int, NumberColumn | CategoryColumn]:
        return {}

    @cached_property
    def _takes_numbers_as_they_are(self) -> bool:
        """Whether a table of numbers is its own encoding, so that its columns need not be read one by one."""
        has_decimal_commas = "," in self.spelling.decimal_marks.values()
        return not (self.is_category.any() or self.spelling.missing_numbers or has_decimal_commas)

    def _encode_by_position(self, table: Any, needed: Sequence[int] | None, check: bool) -> Matrix:
        has_dummies = bool(self.dummies) and not self.vocabularies
        names = self.columns if has_dummies else self.names
        if table.shape[1] != len(names):
            raise InputError(
                f"the data has {table.shape[1]} columns, but {len(names)} are expected: {quote_some(names)}"
            )
        if sparse.issparse(table):
            if not has_dummies:
                return table
            table = table.toarray()
        if isinstance(table, np.ndarray) and self._takes_numbers_as_they_are:
            return table.astype(np.float64, copy=False)
        frame = pd.DataFrame(table).set_axis(names, axis=1)
        return self._encode_frame(frame, needed, check)

    def _encode_frame(self, frame: pd.DataFrame, needed: Sequence[int] | None, check: bool) -> Matrix:
        if self._takes_numbers_as_they_are and frame.columns.tolist() == self.names and _is_all_numeric(frame):
            return frame.to_numpy(np.float64, na_value=np.nan)

        wanted = range(len(self)) if needed is None else needed
        positions = self._require_columns(frame, wanted)
        matrix = np.zeros((len(frame), self.tabular_count), order="F")
        for index in wanted:
            if index in self.dummies:
                matrix[:, index] = self._encode_dummies(index, frame, positions, check)
            elif index < self.tabular_count:
                column = frame.iloc[:, positions[self[index].name]]
                matrix[:, index] = self.reader(index).encode(column, check)
        if not self.vocabularies:
            return matrix

        blocks = [sparse.csr_array(matrix)]
        for vocabulary in self.vocabularies:
            if vocabulary.column in positions:
                texts = frame.iloc[:, positions[vocabulary.column]]
                blocks.append(vocabulary.transform(texts))
            else:
                blocks.append(sparse.csr_array((len(frame), len(vocabulary.words))))
        return canonical(sparse.hstack(blocks, format="csr"))

    def _encode_dummies(self, index: int, frame: pd.DataFrame, positions: dict[str, int], check: bool) -> Array:
        feature = self[index]
        if feature.name in positions:
            return self.dummies[index].encode_plain(frame.iloc[:, positions[feature.name]], check)
        return self.dummies[index].encode([frame.iloc[:, positions[column]] for column in feature.columns], check)

    def _require_columns(self, frame: pd.DataFrame, wanted: Sequence[int]) -> dict[str, int]:
        """Return the position of each column that the wanted features come from, and refuse a table that lacks one."""
        positions = self.find_columns(frame)
        required: dict[str, None] = {}
        for feature in map(self.features.__getitem__, wanted):
            is_undivided = bool(feature.levels) and feature.name in positions
            required.update(dict.fromkeys([feature.name] if is_undivided else feature.columns))
        absent = [name for name in required if name not in positions]
        if absent:
            present = map(str, frame.columns)
            message = f"the data lacks the column {quote_some(absent)}; it has {quote_some(present)}"
            levels = next((self[index].columns for index in self.dummies if absent[0] in self[index].columns), ())
            if not positions.keys().isdisjoint(levels):
                message += ". After get_dummies, add absent levels with .reindex(columns=X.columns, fill_value=0)"
            raise InputError(message)
        return {name: positions[name] for name in required}

    def _refuse_infinity(self, matrix: Matrix) -> None:
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data

        def has_infinity(start: int, stop: int) -> bool:
            return bool(np.isinf(values[start:stop]).any())

        rows_per_thread = _VALUES_PER_THREAD * len(values) // (values.size + 1) + 1
        if not any(in_spans(has_infinity, len(values), rows_per_thread)):
            return
        if isinstance(matrix, np.ndarray):
            _, columns = np.nonzero(np.isinf(matrix))
        else:
            columns = matrix.indices[np.isinf(matrix.data)]
        raise InputError(f"column {self.names[columns[0]]!r} holds an infinite value")

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as JSON values. The features are stored as one list for each field."""
        values_by_field = zip(Feature._fields, zip(*self.features, strict=True), strict=True)
        fields = {name: list(values) for name, values in values_by_field if name not in _OPTIONAL_FIELDS or any(values)}
        stored = {
            "features": fields,
            "vocabularies": [vocabulary.to_dict() for vocabulary in self.vocabularies],
            "named": self.named,
            "spelling": self.spelling.to_dict(),
        }
        if self.table_order:
            stored["table_order"] = list(self.table_order)
        if self.aliases:
            stored["aliases"] = dict(self.aliases)
        return stored

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Schema:
        """Return the schema that `to_dict` stored."""
        fields = dict(stored["features"])
        for name in _OPTIONAL_FIELDS:
            fields.setdefault(name, [Feature._field_defaults[name]] * len(fields["name"]))
        for name in ("categories", "levels", "shares"):
            fields[name] = [tuple(values) for values in fields[name]]
        values_by_field = [fields[name] for name in Feature._fields]
        features = tuple(Feature(*values) for values in zip(*values_by_field, strict=True))
        vocabularies = tuple(Vocabulary.from_dict(vocabulary) for vocabulary in stored["vocabularies"])
        # Files of format version 1 hold no spelling.
        spelling = Spelling.from_dict(stored["spelling"]) if "spelling" in stored else Spelling()
        if any(len(feature.levels) not in (0, len(feature.categories)) for feature in features):
            raise ValueError("a feature does not have a dummy column for each of its categories")
        table_order = tuple(stored.get("table_order", ()))
        return cls(features, vocabularies, stored["named"], spelling, table_order, dict(stored.get("aliases", {})))


def _is_all_numeric(frame: pd.DataFrame) -> bool:
    return all(dtype.kind in NUMERIC_KINDS for dtype in frame.dtypes)
