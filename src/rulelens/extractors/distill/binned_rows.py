"""Labelled rows in the two forms that the searches read: each row's bins, and each bin's rows.

In the searches, a test on one feature is that feature with a *mask*, which has a bit for each of its bins.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL, ONE, WORD_BITS, class_sets, popcount
from rulelens._core.kernels import as_index, inlined, kernel
from rulelens._core.matrix import Array, Matrix
from rulelens.errors import NotApplicableError
from rulelens.induction.binning import Binned, Bins, bin_rows
from rulelens.rules.conditions import InSet, Literal, above
from rulelens.schema import Schema

MAX_BINS = WORD_BITS  # Of one feature, so that a mask fits in a word.
# The code that all rare categories of a feature share, if it has too many. One more bin holds missing values.
RARE_CODE = MAX_BINS - 2
_MAX_TOTAL_BINS = 2**16  # A row's bins are stored in 16 bits each.


class BinnedRows(NamedTuple):
    """A multiple of 64 labelled rows. The first four fields are those of `Bins`."""

    starts: Array
    common: Array
    has_missing: Array
    is_category: Array
    directions: Array
    """For each feature, 1 or -1 if rules must be monotone in it, and otherwise 0. Its bins are then in order."""
    row_starts: Array
    """Row ``r`` has the ``entries`` from ``row_starts[r]`` up to ``row_starts[r + 1]``."""
    entries: Array
    """Each row's bins, other than the common ones."""
    from_bin: Array
    """For each bin, the set of rows in it or in a later bin of its feature."""
    of_class: Array
    """For each class, the set of its rows."""
    labels: Array

    def followed_by(self, others: BinnedRows) -> BinnedRows:
        """Return these rows, and after them others that have the same bins."""
        return self._replace(
            row_starts=np.concatenate([self.row_starts, others.row_starts[1:] + self.row_starts[-1]]),
            entries=np.concatenate([self.entries, others.entries]),
            from_bin=np.hstack([self.from_bin, others.from_bin]),
            of_class=np.hstack([self.of_class, others.of_class]),
            labels=np.concatenate([self.labels, others.labels]),
        )


def index_rows(
    bins: Bins, rows: Matrix, labels: Array, class_count: int, directions: Array | None = None
) -> BinnedRows:
    """Put rows, whose class indices are ``labels``, into bins. Without ``directions``, no feature is monotone."""
    bin_count = len(bins.upper)
    if bin_count > _MAX_TOTAL_BINS:
        raise NotApplicableError(
            f"distill tells {_MAX_TOTAL_BINS:,} ranges and categories apart, and the data has {bin_count:,}"
        )
    binned = bin_rows(bins, rows)
    row_starts = np.append(0, np.cumsum(binned.stop - binned.start)).astype(np.uint32)
    entries = np.empty(row_starts[-1], np.uint16)
    from_bin = np.zeros((bin_count, len(labels) // WORD_BITS), np.uint64)
    _fill_entries_and_bins(binned, row_starts, entries, from_bin)
    _accumulate_bins(bins, from_bin)
    return BinnedRows(
        starts=bins.starts,
        common=bins.common,
        has_missing=bins.has_missing,
        is_category=bins.is_category,
        directions=np.zeros(len(bins.common), np.int8) if directions is None else directions,
        row_starts=row_starts,
        entries=entries,
        from_bin=from_bin,
        of_class=class_sets(labels, class_count),
        labels=labels,
    )


@kernel
def _fill_entries_and_bins(binned: Binned, row_starts: Array, entries: Array, in_bin: Array) -> None:
    for row in range(len(binned.start)):
        row_bit = ONE << np.uint64(row % WORD_BITS)
        for offset in range(binned.stop[row] - binned.start[row]):
            found = binned.entries[binned.start[row] + offset]
            entries[row_starts[row] + offset] = found
            in_bin[found, row // WORD_BITS] |= row_bit


@kernel
def _accumulate_bins(bins: Bins, in_bin: Array) -> None:
    """Give each common bin the rows that are in no other, and then each bin the rows of the later ones."""
    for feature, common in enumerate(bins.common):
        first = bins.starts[feature]
        last = bins.starts[feature + 1] - 1
        for index in range(first, last + 1):
            for word in range(in_bin.shape[1]):
                in_bin[common, word] ^= ALL if index == common else in_bin[index, word]
        for index in range(last - 1, first - 1, -1):
            for word in range(in_bin.shape[1]):
                in_bin[index, word] |= in_bin[index + 1, word]


@inlined
def lowest_bits(count: int) -> np.uint64:
    """Return the mask of the first ``count`` bins, from 1 to 64."""
    return ALL >> np.uint64(WORD_BITS - count)


@kernel
def opposite(table: BinnedRows, feature: int, mask: np.uint64) -> np.uint64:
    """Return the mask of the feature's other bins."""
    return mask ^ lowest_bits(table.starts[feature + 1] - table.starts[feature])


@inlined
def has_free_categories(table: BinnedRows, feature: int) -> bool:
    """Tell whether a test on a feature may take any set of its bins, and not only those on one side of a cut."""
    return table.is_category[feature] & (table.directions[feature] == 0)


@inlined
def has_rare_bin(table: BinnedRows, feature: int) -> bool:
    """Tell whether a categorical feature has a bin of rare categories."""
    return bool(table.starts[feature + 1] - table.starts[feature] - table.has_missing[feature] > RARE_CODE)


@kernel
def mask_length(table: BinnedRows, feature: int, mask: np.uint64) -> int:
    """Return a test's length: 1 for a comparison, or the categories that it lists in the shorter way to say it."""
    if not table.is_category[feature]:
        return 1
    members = as_index(popcount(mask))
    bin_count = table.starts[feature + 1] - table.starts[feature]
    others = bin_count - members
    if has_rare_bin(table, feature):
        # The rare categories are too many to list, so the side without them is listed.
        return max(others if (mask >> np.uint64(RARE_CODE)) & ONE else members, 1)
    return max(min(members, others), 1)


@kernel
def mark(table: BinnedRows, feature: int, mask: np.uint64, rows: Array) -> None:
    """Set ``rows`` to those whose bin of the feature is in the mask. The set may cover only the first rows."""
    for word in range(len(rows)):
        rows[word] = 0
    # Wherever the mask turns on or off, all rows from that bin on change sides.
    turns = mask ^ (mask << ONE)
    for offset in range(table.starts[feature + 1] - table.starts[feature]):
        if (turns >> np.uint64(offset)) & ONE:
            onward = table.starts[feature] + offset
            for word in range(len(rows)):
                rows[word] ^= table.from_bin[onward, word]


def literal_of(bins: Bins, schema: Schema, feature: int, mask: int) -> Literal:
    """Return the literal that the rows meet whose bin of the feature is in the mask."""
    upper = bins.upper[bins.starts[feature] : bins.starts[feature + 1]]
    in_mask = [bool(mask >> offset & 1) for offset in range(len(upper))]
    names_members = 2 * sum(in_mask) <= len(in_mask)
    missing_in_mask = in_mask.pop() if bins.has_missing[feature] else None

    if bins.is_category[feature]:
        # The shorter side is listed.
        codes = tuple(code for code, is_in in enumerate(in_mask) if is_in == names_members)
        return Literal(InSet(feature, codes, missing_in_mask == names_members), names_members)

    is_above = not in_mask[0]
    # If all numbers are on one side, the test is for missing values alone.
    threshold = upper[in_mask.index(is_above) - 1] if is_above in in_mask else math.inf
    missing_is_above = None if missing_in_mask is None else missing_in_mask == is_above
    return Literal(above(schema, feature, threshold, missing_is_above), is_above)
