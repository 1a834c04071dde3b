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
from rulelens._core.splitting import copy_groups_of_hashes, is_common_case, quantile_ranges, row_hashes
from rulelens.data.data_settings import CLASSIFICATION, REGRESSION
from rulelens.data.preparation.text import TextColumn, TextFeatureSpec
from rulelens.errors import InputError, counted
from rulelens.schema import Spelling

_FINGERPRINT_CHARACTERS = 16


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows and labels in the user's own values.

    Parameters
    ----------
    name : str
        The name under which the data is reported.
    X : pandas.DataFrame or sparse matrix
        The rows, without the columns of the target, the group, the weight and the predictions.
    labels : ndarray, optional
        Each row's class, or its number.
    groups : ndarray, optional
        Each row's group, as a number from 0. A group stays within one fold.
    feature_names : list of str, optional
        The column names of a sparse matrix.
    text_specs : mapping of str to TextFeatureSpec
        The text columns, and how each becomes features.
    notes : tuple of str
        Lines for the user on how the columns were read and which rows were left out.
    spelling : Spelling
        How the file wrote its cells. The rules remember it, to read new files in the same way.
    weights : ndarray, optional
        How much each row counts.
    predictions : pandas.DataFrame, optional
        A model's saved answers for each row.
    number_name : str, optional
        The target's name, if the labels are numbers to predict and not classes.

    Examples
    --------
    >>> dataset = Dataset("staff", pd.DataFrame({"age": [34, 41, 29]}), np.array(["yes", "no", "yes"]))
    >>> dataset.classes.tolist(), dataset.y.tolist()
    (['no', 'yes'], [1, 0, 1])
    """

    name: str
    X: Any
    labels: Array | None = None
    groups: Array | None = None
    feature_names: list[str] | None = None
    text_specs: Mapping[str, TextFeatureSpec] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    spelling: Spelling = field(default_factory=Spelling)
    weights: Array | None = None
    predictions: pd.DataFrame | None = None
    number_name: str | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def rows(self, indices: Array) -> Any:
        """Return the rows of ``X`` at some positions."""
        if isinstance(self.X, pd.DataFrame):
            return self.X.iloc[indices]
        return self.X[indices]

    def take(self, indices: Array) -> Dataset:
        """Return the data set of the rows at some positions."""
        return replace(
            self,
            X=self.rows(indices),
            labels=at_rows(self.labels, indices),
            groups=at_rows(self.groups, indices),
            weights=at_rows(self.weights, indices),
            predictions=None if self.predictions is None else self.predictions.iloc[indices],
        )

    def with_note(self, note: str) -> Dataset:
        """Return the data set with one more of its `notes`."""
        return replace(self, notes=(*self.notes, note))

    def require_labels(self) -> Array:
        """Return the labels, and raise `InputError` if there are none."""
        if self.labels is None:
            raise InputError(
                f"name the column of {self.name!r} that holds the class or the number with --target, "
                "or give a --model or --predictions"
            )
        return self.labels

    @property
    def gives_number(self) -> bool:
        """Whether the target is a number to predict."""
        return self.number_name is not None

    @property
    def task(self) -> str:
        """The task that the target sets: ``"classification"`` or ``"regression"``."""
        return REGRESSION if self.gives_number else CLASSIFICATION

    @property
    def y(self) -> Array:
        """What a network learns for each row: its class as a position in `classes`, or its number."""
        codes, _ = self._encoded_labels
        return codes

    @property
    def classes(self) -> Array:
        """The distinct labels, sorted. For a number there is one entry, its name, as in a network."""
        _, classes = self._encoded_labels
        return classes

    @cached_property
    def strata(self) -> Array:
        """What folds spread evenly, numbered from 0: each row's class, or the range in which its number lies."""
        return quantile_ranges(self.y) if self.gives_number else self.y

    @cached_property
    def copies(self) -> Array | None:
        """A number for each row that its duplicates share, or None if no rows need to be kept together."""
        return copy_groups_of_hashes(self._row_hashes)

    @cached_property
    def text_columns(self) -> list[TextColumn]:
        """The text columns, each of which keeps its term counts for all folds."""
        return [TextColumn(self.X[name], spec) for name, spec in self.text_specs.items()]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the rows, labels, groups, weights and text settings: all that a trained network depends on.

        Stored runs, networks and studies are found by it, so the way in which it is computed must not change.
        """
        if isinstance(self.X, pd.DataFrame):
            names = self.X.columns.tolist()
            arrays = [pd.util.hash_pandas_object(self.X, index=False).to_numpy()]
        else:
            names = self.feature_names
            arrays = [self.X.data, self.X.indices, self.X.indptr]
        if self.labels is not None:
            arrays.append(pd.util.hash_array(self.labels))
        if self.groups is not None:
            arrays.append(pd.util.hash_array(self.groups))
        if self.weights is not None:
            arrays.append(self.weights)

        text_keys = ", ".join(f"{name!r}: {spec.key}" for name, spec in self.text_specs.items())
        description = f"({names!r}, {{{text_keys}}})"
        if self.gives_number:
            description += f" for the number {self.number_name!r}"
        digest = hashlib.sha256(description.encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:_FINGERPRINT_CHARACTERS]

    @property
    def predictions_hash(self) -> str:
        """A hash of the saved predictions, and of the names of their columns, which may name the classes."""
        assert self.predictions is not None
        digest = hashlib.sha256(repr(self.predictions.columns.tolist()).encode())
        digest.update(pd.util.hash_pandas_object(self.predictions, index=False).to_numpy().data)
        return digest.hexdigest()

    @property
    def summary(self) -> str:
        """A summary of what was loaded and how, for the user to check."""
        sizes = [counted(len(self), "row"), counted(self.X.shape[1], "column")]
        if self.gives_number:
            sizes.append(REGRESSION)
        elif self.labels is not None:
            sizes.append(f"{len(self.classes):,} classes")
        if self.groups is not None:
            sizes.append(counted(len(np.unique(self.groups)), "group"))
        heading = f"{self.name}: {', '.join(sizes)}"
        return "\n  ".join([heading, *self.notes, *self._notes_on_duplicates()])

    @cached_property
    def _encoded_labels(self) -> tuple[Array, Array]:
        if self.gives_number:
            return self.require_labels(), np.array([self.number_name], dtype=object)
        return pd.factorize(self.require_labels(), sort=True)

    @cached_property
    def _row_hashes(self) -> Array:
        return row_hashes(self.X)

    def _notes_on_duplicates(self) -> list[str]:
        notes = []
        if self.copies is not None:
            repeats = counted(len(self) - len(pd.unique(self.copies)), "row")
            notes.append(f"repeated: {repeats}; a row is never scored after training on a copy of it")
        frequent_hashes = self._row_hashes[is_common_case(self._row_hashes)]
        if len(frequent_hashes):
            frequent = counted(len(pd.unique(frequent_hashes)), "frequent row")
            notes.append(
                f"{len(frequent_hashes):,} rows are copies of {frequent}; "
                "these are both trained on and scored, since new data will repeat them too"
            )
        return notes


def at_rows(values: Array | None, indices: Array | None) -> Array | None:
    """Return the values at some positions, or None if there are no values or no positions."""
    if values is None or indices is None:
        return None
    return values[indices]
