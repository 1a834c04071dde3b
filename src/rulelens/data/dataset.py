"""A loaded data set."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens._core.splitting import groups_of, is_common_case, row_hashes
from rulelens.data.preparation.text import Recipe, TextColumn
from rulelens.errors import InputError, counted
from rulelens.schema import Spelling


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in the user's own values: a DataFrame, or a sparse matrix with ``feature_names``.

    ``recipes`` names the text columns. ``notes`` tell how the columns were read and which rows were left out.
    ``spelling`` says how the file wrote its cells, for the rules to remember.
    """

    name: str
    X: Any
    labels: Array | None = None
    groups: Array | None = None
    feature_names: list[str] | None = None
    recipes: Mapping[str, Recipe] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    spelling: Spelling = field(default_factory=Spelling)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def rows(self, indices: Array) -> Any:
        """Return some rows of ``X``."""
        return self.X.iloc[indices] if isinstance(self.X, pd.DataFrame) else self.X[indices]

    def take(self, indices: Array) -> Dataset:
        """Return the data set of some rows."""
        labels, groups = (None if values is None else values[indices] for values in (self.labels, self.groups))
        return replace(self, X=self.rows(indices), labels=labels, groups=groups)

    def require_labels(self) -> Array:
        """Return the labels, or refuse a data set that has none."""
        if self.labels is None:
            raise InputError(f"name the column of {self.name!r} that holds the class with --target, or give a --model")
        return self.labels

    @cached_property
    def _factorised(self) -> tuple[Array, Array]:
        return pd.factorize(self.require_labels(), sort=True)

    @property
    def y(self) -> Array:
        """Each row's position in `classes`."""
        return self._factorised[0]

    @property
    def classes(self) -> Array:
        """The distinct labels, sorted."""
        return self._factorised[1]

    @cached_property
    def copies(self) -> Array | None:
        """A group number for each row that its copies share, or None if no rows need to be kept together."""
        return groups_of(self._row_hashes)

    @cached_property
    def _row_hashes(self) -> Array:
        return row_hashes(self.X)

    @cached_property
    def texts(self) -> list[TextColumn]:
        """The text columns."""
        return [TextColumn(self.X[name], recipe) for name, recipe in self.recipes.items()]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a network trained on the data depends on."""
        if isinstance(self.X, pd.DataFrame):
            names, parts = self.X.columns.tolist(), [pd.util.hash_pandas_object(self.X, index=False).to_numpy()]
        else:
            names, parts = self.feature_names, [self.X.data, self.X.indices, self.X.indptr]
        parts += [pd.util.hash_array(values) for values in (self.labels, self.groups) if values is not None]
        digest = hashlib.sha256(repr((names, dict(self.recipes))).encode())
        for part in parts:
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()[:16]

    @property
    def account(self) -> str:
        """What was loaded, for the user to check."""
        facts = [counted(len(self), "row"), counted(self.X.shape[1], "column")]
        if self.labels is not None:
            facts.append(f"{len(self.classes):,} classes")
        if self.groups is not None:
            facts.append(counted(len(np.unique(self.groups)), "group"))
        return "\n  ".join([f"{self.name}: {', '.join(facts)}", *self.notes, *self._about_copies()])

    def _about_copies(self) -> list[str]:
        notes = []
        if self.copies is not None:
            repeats = counted(len(self) - len(pd.unique(self.copies)), "row")
            notes.append(f"repeated: {repeats}; these are never scored after training on a copy of them")
        common = self._row_hashes[is_common_case(self._row_hashes)]
        if len(common):
            cases = counted(len(pd.unique(common)), "common case")
            notes.append(f"{len(common):,} rows repeat {cases}, so the figures are for new rows that do so too")
        return notes
