"""The rows on which edits are tried, and the decisions that the edited rows get."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense

# So many trials measure a share of 10% to within one point.
_TRIAL_COUNT = 4000
# The values in one batch of edited rows, which bounds their memory.
_BATCH_VALUES = 2**21

# Takes the position of the row that each edited copy was made from, and the copies. Returns their class indices or
# their numbers.
Decide: TypeAlias = Callable[[Array, Matrix], Array]


class Edits(NamedTuple):
    """Edits of one cell each, as arrays with an entry for each edit."""

    origins: Array
    features: Array
    values: Array

    @classmethod
    def joined(cls, parts: Sequence[Edits]) -> Edits:
        """Return several lists of edits as one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Trials:
    """Pairs of a row to edit and a row that lends it values, in random order, so that the first few are a fair sample.

    Attributes
    ----------
    rows : Matrix
        All the encoded rows.
    origins : ndarray
        For each trial, the position of the row to edit. If there are few rows, each is the origin of several trials.
    donors : ndarray
        For each trial, the row that lends values, by its place among the `distinct_origins`.
    weights : ndarray
        The weight of each trial's origin.
    distinct_count : int
        The number of leading trials that have distinct origins. The later ones repeat those.
    """

    rows: Matrix
    origins: Array
    donors: Array
    weights: Array
    distinct_count: int

    @classmethod
    def draw(cls, rows: Matrix, weights: Array | None, seed: int, count: int = _TRIAL_COUNT) -> Trials:
        """Return up to ``count`` trials on these rows. A row of weight 0 takes no part."""
        rng = np.random.default_rng(seed)
        weights = np.ones(rows.shape[0]) if weights is None else weights
        distinct = rng.permutation(np.flatnonzero(weights))[:count]
        origins = np.tile(distinct, count // len(distinct))
        donor_odds = weights[distinct] / weights[distinct].sum()
        donors = rng.choice(len(distinct), len(origins), p=donor_odds)
        return cls(rows, origins, donors, weights[origins], len(distinct))

    @property
    def distinct_origins(self) -> Array:
        """The position of each row that takes part."""
        return self.origins[: self.distinct_count]

    @property
    def distinct_weights(self) -> Array:
        """The weight of each of the `distinct_origins`."""
        return self.weights[: self.distinct_count]

    @property
    def values_per_row(self) -> int:
        """How many values an average row stores."""
        row_count, column_count = self.rows.shape
        return column_count if isinstance(self.rows, np.ndarray) else self.rows.nnz // row_count + 1

    def cells(self, positions: Array, features: Array) -> Array:
        """Return the values of some features in the rows at these positions."""
        if isinstance(self.rows, np.ndarray):
            return self.rows[np.ix_(positions, features)]
        return dense(self.rows[positions][:, features])

    def columns(self, features: Array) -> Iterator[Array]:
        """Yield the values of each feature in the distinct rows. Sparse ones are made dense one at a time."""
        if isinstance(self.rows, np.ndarray):
            yield from self.cells(self.distinct_origins, features).T
            return
        by_feature = sparse.csc_array(self.rows[self.distinct_origins][:, features])
        for start, stop in pairwise(by_feature.indptr):
            column = np.zeros(self.distinct_count)
            column[by_feature.indices[start:stop]] = by_feature.data[start:stop]
            yield column

    def decisions_after(self, edits: Edits, decide: Decide) -> Array:
        """Return the class index or the number of the row that each edit makes."""
        batches = [np.empty(0, np.intp)]
        batch_rows = max(_BATCH_VALUES // self.values_per_row, 1)
        for start in range(0, len(edits.origins), batch_rows):
            span = slice(start, start + batch_rows)
            batch = Edits(edits.origins[span], edits.features[span], edits.values[span])
            batches.append(decide(batch.origins, self._edited(batch)))
        return np.concatenate(batches)

    def _edited(self, edits: Edits) -> Matrix:
        copies = self.rows[edits.origins]
        cells = (np.arange(len(edits.origins)), edits.features)
        if isinstance(copies, np.ndarray):
            copies[cells] = edits.values
            return copies
        is_replaced = copies.indices == np.repeat(edits.features, np.diff(copies.indptr))
        copies.data[is_replaced] = 0
        # A sum of sparse matrices stores no zeros, so a deleted word is gone.
        return canonical(copies + sparse.csr_array((edits.values, cells), shape=copies.shape))
