"""Labelled rows in the form that the annealer reads: by row as bins, and by bin as sets of rows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL, ONE, class_sets
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array, Matrix
from rulelens.errors import NotApplicableError
from rulelens.induction.binning import Binned, Bins, bin_rows
from rulelens.rules.conditions import InSet, Literal, Threshold, above
from rulelens.schema import Schema

MAX_BINS = 64  # An atom is a set of one feature's bins, held in one word.


class Table(NamedTuple):
    """A multiple of 64 rows. The first four fields are those of `Bins`."""

    starts: Array
    common: Array
    has_missing: Array
    is_category: Array
    row_starts: Array
    entries: Array
    """Each row's bins, other than the common ones."""
    from_bin: Array
    """For each bin, the rows in it or in a later bin of its feature."""
    of_class: Array
    """For each class, its rows."""
    labels: Array


@kernel
def _index(bins: Bins, binned: Binned, row_starts: Array, entries: Array, from_bin: Array) -> None:
    for row in range(len(binned.start)):
        for offset in range(binned.stop[row] - binned.start[row]):
            found = binned.entries[binned.start[row] + offset]
            entries[row_starts[row] + offset] = found
            from_bin[found, row >> 6] |= ONE << np.uint64(row & 63)
    for feature, common in enumerate(bins.common):
        first, last = bins.starts[feature], bins.starts[feature + 1] - 1
        for index in range(first, last + 1):
            for word in range(from_bin.shape[1]):
                from_bin[common, word] ^= ALL if index == common else from_bin[index, word]
        for index in range(last - 1, first - 1, -1):
            for word in range(from_bin.shape[1]):
                from_bin[index, word] |= from_bin[index + 1, word]


def tabulate(bins: Bins, rows: Matrix, labels: Array, class_count: int) -> Table:
    """Return the table of rows with their class indices."""
    if len(bins.upper) > 2**16:
        raise NotApplicableError(
            f"distill tells 65,536 ranges and categories apart, and the data has {len(bins.upper):,}"
        )
    binned = bin_rows(bins, rows)
    row_starts = np.append(0, np.cumsum(binned.stop - binned.start)).astype(np.uint32)
    entries, from_bin = np.empty(row_starts[-1], np.uint16), np.zeros((len(bins.upper), len(labels) // 64), np.uint64)
    _index(bins, binned, row_starts, entries, from_bin)
    of_class = class_sets(labels, class_count)
    return Table(
        bins.starts, bins.common, bins.has_missing, bins.is_category, row_starts, entries, from_bin, of_class, labels
    )


@kernel
def mark(table: Table, feature: int, mask: np.uint64, rows: Array) -> None:
    """Set ``rows`` to those whose bin of the feature is in the mask."""
    for word in range(len(rows)):
        rows[word] = 0
    changes = mask ^ (mask << ONE)
    for offset in range(table.starts[feature + 1] - table.starts[feature]):
        if (changes >> np.uint64(offset)) & ONE:
            onward = table.from_bin[table.starts[feature] + offset]
            for word in range(len(rows)):
                rows[word] ^= onward[word]


def literal_of(bins: Bins, schema: Schema, feature: int, mask: int) -> Literal:
    """Return the test that picks the rows whose bin of the feature is in the mask."""
    upper = bins.upper[bins.starts[feature] : bins.starts[feature + 1]]
    inside = [bool(mask >> offset & 1) for offset in range(len(upper))]
    missing = inside.pop() if bins.has_missing[feature] else None
    if bins.is_category[feature]:
        holds = 2 * sum(inside) <= len(inside)  # The shorter of the two ways to say it.
        codes = tuple(code for code, member in enumerate(inside) if member == holds)
        return Literal(InSet(feature, codes, missing == holds), holds)
    holds = not inside[0]
    value = upper[inside.index(holds) - 1] if holds in inside else math.inf
    test: Threshold = above(schema, feature, value, None if missing is None else missing == holds)
    return Literal(test, holds)
