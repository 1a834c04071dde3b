"""A score while it is fitted: an array of lines, and each line's value on each query.

Every class that has lines has a *base* line, which counts 1 on every row. Any other line has a *parent*: the base, or a
test whose parent is the base. Such a line counts only on its parent's rows. There it counts 1 if it is a test that the
row meets, or else, if it is a *slope*, the scaled value of its feature. Parents come before their children.

Nesting a line costs no length, since its parent is printed anyway. This is an alternating decision tree (Freund and
Mason, 1999) of two levels, with slopes.
"""

import numpy as np

from rulelens._core.bitsets import ALL, ONE, WORD_BITS
from rulelens._core.kernels import as_index, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows, mark
from rulelens.extractors.distill.drawing import NO_FEATURE
from rulelens.extractors.distill.material import Material

NO_PARENT = -1
LINE = np.dtype(
    [
        ("weight", "f8"),  # In logits.
        ("mask", "u8"),  # 0 in a base and in a slope.
        ("feature", "i4"),  # `NO_FEATURE` in a base.
        ("label", "i4"),  # The class whose total the line adds to.
        ("parent", "i4"),
        ("length", "i4"),
    ],
    align=True,
)

_SAMPLE_ROWS = 4096  # Enough for a feature's scale, and for the mean of each of its bins.
_CHUNK_VALUES = 2**16  # So many stay in the cache while they are scaled and turned into columns.
_MIN_SLOPE_BINS = 3  # On a feature with two values, a slope says the same as a test, less plainly.


def bases(labels: Array) -> Array:
    """Return the score without lines for these classes. Of two classes only the second needs a total."""
    scored = labels[1:] if len(labels) == 2 else labels
    lines = np.zeros(len(scored), LINE)
    lines["feature"] = NO_FEATURE
    lines["parent"] = NO_PARENT
    lines["label"] = scored
    return lines


def is_test(lines: Array) -> Array:
    """Return a mask of the lines that are tests."""
    return lines["mask"] != 0


def is_slope(lines: Array) -> Array:
    """Return a mask of the lines that are slopes."""
    return (lines["mask"] == 0) & (lines["feature"] != NO_FEATURE)


def is_outer(lines: Array) -> Array:
    """Return a mask of the lines whose parent is a base."""
    return (lines["parent"] != NO_PARENT) & (lines["parent"][lines["parent"]] == NO_PARENT)


def has_children(lines: Array) -> Array:
    """Return a mask of the lines that are a parent."""
    return np.isin(np.arange(len(lines)), lines["parent"])


def says_not_in(table: BinnedRows, lines: Array) -> Array:
    """Return a mask of the tests that are printed by the categories that fail them."""
    return table.is_category[lines["feature"]] & (np.bitwise_count(lines["mask"]) != lines["length"])


def only(lines: Array, kept: Array) -> Array:
    """Return the lines in a mask, which holds the parent of each."""
    new_positions = np.cumsum(kept) - 1
    remaining = lines[kept]
    remaining["parent"] = np.where(remaining["parent"] == NO_PARENT, NO_PARENT, new_positions[remaining["parent"]])
    return remaining


def without_twins(lines: Array) -> Array:
    """Return lines with the same totals, in which equal lines under one parent have become one."""
    lines = lines.copy()
    first_of: dict[tuple[int, ...], int] = {}
    kept = np.ones(len(lines), np.bool_)
    for position, line in enumerate(lines):
        first = first_of.setdefault(line[["parent", "label", "feature", "mask"]].item(), position)
        if first != position:
            lines["weight"][first] += line["weight"]
            lines["parent"][lines["parent"] == position] = first
            kept[position] = False
    return only(lines, kept)


class SlopeInputs:
    """The features that can have a slope, as ``(value - fill) / scale``, so that all weights are of like size.

    Words have none, since no reader can work out a word's weight in a text. Only the first ``row_count``
    queries are held, and the ``scales`` are measured unless they are given.

    Attributes
    ----------
    features : ndarray
        The features that can have a slope.
    values : ndarray of float32
        For each feature, its scaled value on each query; or zeros, if it can have no slope.
    scales : ndarray
        For each feature, the mean distance from its fill of the values that differ from it.
    bin_means : ndarray
        The mean scaled value in each bin, or 0 in a feature that can have no slope.
    """

    def __init__(self, material: Material, row_count: int, scales: Array | None = None) -> None:
        table = material.table
        schema = material.queries.schema
        range_counts = np.diff(table.starts) - table.has_missing
        is_number = np.isin(schema.field("kind"), ("number", "integer"))
        features = np.flatnonzero(is_number & (range_counts >= _MIN_SLOPE_BINS))

        row_count = min(row_count, len(table.labels))
        self.features = features
        self._fills = schema.field("fill")
        self.scales = np.ones(len(schema)) if scales is None else scales
        sample = material.queries.numbers_at(slice(min(_SAMPLE_ROWS, row_count)), features).T.copy()
        if scales is None:
            distances = np.abs(sample - self._fills[features, np.newaxis])
            counts = np.count_nonzero(distances, axis=1)
            self.scales[features] = np.where(counts > 0, distances.sum(axis=1) / np.maximum(counts, 1), 1)

        self.values = np.zeros((features.max(initial=-1) + 1, row_count), np.float32)
        chunk_rows = _CHUNK_VALUES // (len(features) + 1) + 1
        for start in range(0, row_count, chunk_rows):
            rows = slice(start, min(start + chunk_rows, row_count))
            offsets = material.queries.numbers_at(rows, features)
            offsets -= self._fills[features]
            offsets /= self.scales[features]
            self.values[features, rows] = offsets.T

        self.bin_means = np.zeros(table.starts[-1])
        for feature, numbers in zip(features.tolist(), sample, strict=True):
            ranges = slice(table.starts[feature], table.starts[feature] + range_counts[feature])
            bins = np.searchsorted(material.source.bins.upper[ranges], numbers)
            sums = np.bincount(bins, self.values[feature, :_SAMPLE_ROWS], range_counts[feature])
            self.bin_means[ranges] = sums / np.maximum(np.bincount(bins, minlength=range_counts[feature]), 1)

    def to_user_units(self, lines: Array) -> Array:
        """Return the matrix that turns the lines' weights into points in the user's units.

        There a slope multiplies the plain value, and its parent takes up the fill that was subtracted.
        """
        slopes = np.flatnonzero(is_slope(lines))
        features = lines["feature"][slopes]
        matrix = np.eye(len(lines))
        matrix[slopes, slopes] = 1 / self.scales[features]
        matrix[lines["parent"][slopes], slopes] = -self._fills[features] / self.scales[features]
        return matrix


@kernel
def find_rows(table: BinnedRows, lines: Array, words: int) -> Array:
    """Return for each line the set of rows, among the first ``64 * words``, on which it counts."""
    rows = np.full((len(lines), words), ALL)
    for position in range(len(lines)):
        line = lines[position]
        if line.mask:
            mark(table, as_index(line.feature), line.mask, rows[position])
        if line.parent != NO_PARENT:
            for word in range(words):
                rows[position, word] &= rows[line.parent, word]
    return rows


@kernel
def line_values(lines: Array, line_rows: Array, slope_inputs: Array, rows: Array) -> Array:
    """Return what each line counts on each of some rows, given the sets of rows from `find_rows`."""
    values = np.empty((len(lines), len(rows)), np.float32)
    # Working out all rows and then picking some is quicker than picking bits, since it takes vector instructions.
    on_all_rows = np.empty(WORD_BITS * line_rows.shape[1], np.float32)
    for position in range(len(lines)):
        for word in range(line_rows.shape[1]):
            bits = line_rows[position, word]
            # An unsigned index spares numba's check for a negative one.
            for bit in range(np.uint64(WORD_BITS)):
                on_all_rows[np.uint64(WORD_BITS * word) + bit] = np.int32((bits >> bit) & ONE)
        feature = lines[position].feature
        if lines[position].mask == 0 and feature != NO_FEATURE:
            for row in range(len(on_all_rows)):
                on_all_rows[row] *= slope_inputs[feature, row]
        for index in range(len(rows)):
            values[position, index] = on_all_rows[np.uint64(rows[index])]
    return values


def turned(table: BinnedRows, lines: Array, which: Array) -> Array:
    """Return lines with the same totals, in which the childless tests in a mask are their opposites."""
    lines = lines.copy()
    np.add.at(lines["weight"], lines["parent"][which], lines["weight"][which])
    lines["weight"][which] *= -1
    lines["mask"][which] = opposite_masks(table, lines[which])
    return lines


def opposite_masks(table: BinnedRows, tests: Array) -> Array:
    """Return for each test the mask of its feature's other bins."""
    bin_counts = np.diff(table.starts)[tests["feature"]]
    return tests["mask"] ^ (ALL >> (WORD_BITS - bin_counts).astype(np.uint64))
