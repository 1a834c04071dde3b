"""The search for a node's best test on one feature."""

from collections.abc import Callable

import numpy as np

from rulelens._core.decimals import shortest_between
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array, MatrixView, value_at
from rulelens._core.threads import in_spans
from rulelens.induction import histograms
from rulelens.induction.histograms import NO_PROBABILITIES, NO_SPLIT, Candidates, Histogram
from rulelens.induction.pool import Pool
from rulelens.induction.short_sets import best_short_set
from rulelens.induction.tree import Node, Split
from rulelens.rules.conditions import InSet, above

# Variance is measured on the network's probabilities, and the other criteria on its labels.
_CRITERIA = {
    "gini": histograms.SQUARES,
    "entropy": histograms.ENTROPY,
    "error": histograms.MISCLASSIFICATION,
    "variance": histograms.SQUARES,
}
# A thread gets at least this many bin entries to count, so that starting it pays off.
_ENTRIES_PER_THREAD = 400_000
# It also gets at least this many for each cell of the histogram, since it needs a histogram of its own.
_THREAD_ENTRIES_PER_CELL = 4
# A node's histogram is kept for its larger child only if it has fewer cells than this for each bin entry of the
# node. With fewer entries, counting the child's rows afresh is cheap.
_KEPT_CELLS_PER_ENTRY = 4


class FeatureSearch:
    """Finds a node's best threshold or set of categories. An instance is a ``search`` for `grow`.

    A set lists at most `Node.max_test_length` values.

    Parameters
    ----------
    pool : Pool
        The labelled rows.
    criterion : {"gini", "entropy", "error", "variance"}, default "gini"
        The impurity to lower. ``"error"`` is the share outside the largest class, and ``"variance"`` is that of the
        network's probabilities. On a pool of numbers it is always their variance.
    min_rows : int, default 1
        The fewest rows on either side of a split.
    choose : callable, optional
        Picks the feature from a node's `Candidates`, or returns None for no split. By default the highest gain wins.
    """

    def __init__(
        self,
        pool: Pool,
        criterion: str = "gini",
        min_rows: int = 1,
        choose: Callable[[Node, Candidates], int | None] | None = None,
    ) -> None:
        self._pool = pool
        self._criterion = "variance" if pool.gives_number else criterion
        self._min_rows = min_rows
        self._choose = choose
        self._entries_per_row = float((pool.binned.stop - pool.binned.start).mean())
        # Nodes whose histogram is not kept share this one. It is empty between searches.
        self._scratch = self._empty_histogram()
        feature_count = len(pool.bins.common)
        self._candidates = Candidates(
            gain=np.empty(feature_count),
            low_rows=np.empty(feature_count),
            last_low=np.empty(feature_count, np.int64),
            is_low=np.zeros(len(pool.bins.upper), bool),
        )

    def __call__(self, node: Node) -> Split | None:
        """Return the node's best split, or None if it has none."""
        candidates = self.candidates(node)
        feature = candidates.gain.argmax() if self._choose is None else self._choose(node, candidates)
        if feature is None or candidates.gain[feature] == NO_SPLIT:
            return None
        if self._pool.bins.is_category[feature]:
            return self._category_split(node, int(feature), candidates)
        return self._threshold_split(node, int(feature), candidates)

    def candidates(self, node: Node) -> Candidates:
        """Return every feature's best split of the node. The next search overwrites the arrays."""
        if self._criterion == "variance":
            assert self._pool.probabilities is not None
            probabilities = self._pool.probabilities
            class_totals = self._weighted(probabilities, node).sum(axis=0)
        else:
            probabilities = NO_PROBABILITIES
            class_totals = node.counts.astype(np.float64)

        keep_histogram = _KEPT_CELLS_PER_ENTRY * len(node.rows) * self._entries_per_row > self._scratch.sums.size
        if node.parent_histogram is None:
            histogram = self._empty_histogram() if keep_histogram else self._scratch
            self._accumulate(histogram, node.rows, probabilities)
        else:
            histogram = self._histogram_by_subtraction(node, probabilities)
        node.histogram = histogram if keep_histogram else None

        histograms.find_best_splits(
            histogram,
            self._pool.bins,
            class_totals,
            node.weight,
            _CRITERIA[self._criterion],
            self._min_rows,
            self._xlogx,
            histogram is self._scratch,
            self._candidates,
        )
        if node.max_test_length is not None:
            self._shorten_sets(node, node.max_test_length, probabilities)
        return self._candidates

    @property
    def _xlogx(self) -> Array:
        return self._pool.xlogx if self._criterion == "entropy" else histograms.NO_TABLE

    def _weighted(self, probabilities: Array, node: Node) -> Array:
        """Return the probabilities of a node's rows, each times the row's weight."""
        return probabilities[node.rows] * self._pool.weights[node.rows, np.newaxis]

    def _shorten_sets(self, node: Node, max_values: int, probabilities: Array) -> None:
        """Replace each candidate that has too many categories on both of its sides by a shorter one."""
        bins = self._pool.bins
        candidates = self._candidates
        may_be_too_long = bins.is_category & (np.diff(bins.starts) // 2 > max_values)
        for feature in np.flatnonzero(may_be_too_long & (candidates.gain != NO_SPLIT)).tolist():
            histogram = self._category_histogram(node, feature, probabilities)
            is_low = candidates.is_low[bins.starts[feature] : bins.starts[feature + 1]]
            low_values = np.count_nonzero(histogram.rows[is_low])
            high_values = np.count_nonzero(histogram.rows[~is_low])
            if min(low_values, high_values) <= max_values:
                continue
            criterion = _CRITERIA[self._criterion]
            gain, is_member = best_short_set(histogram, max_values, criterion, self._min_rows, self._xlogx)
            candidates.gain[feature] = gain
            candidates.low_rows[feature] = histogram.rows[is_member].sum()
            is_low[:] = is_member

    def _category_histogram(self, node: Node, feature: int, probabilities: Array) -> Histogram:
        """Return the node's histogram over the bins of one categorical feature, the common bin included."""
        bin_count = self._bin_count(feature)
        codes, _ = self._category_codes(node, feature)
        weights = self._pool.weights[node.rows]
        sums = np.zeros((bin_count, self._pool.class_count))
        if probabilities is NO_PROBABILITIES:
            np.add.at(sums, (codes, self._pool.labels[node.rows]), weights)
        else:
            np.add.at(sums, codes, self._weighted(probabilities, node))
        return Histogram(np.bincount(codes, weights, bin_count), sums)

    def _category_codes(self, node: Node, feature: int) -> tuple[Array, Array]:
        """Return each row's position among the bins of a categorical feature, and whether its value is missing."""
        values = column(self._pool.view, node.rows, feature)
        is_missing = np.isnan(values)
        missing_code = self._bin_count(feature) - 1
        return np.where(is_missing, missing_code, values).astype(np.intp), is_missing

    def _bin_count(self, feature: int) -> int:
        starts = self._pool.bins.starts
        return int(starts[feature + 1] - starts[feature])

    def _empty_histogram(self) -> Histogram:
        return histograms.empty_histogram(self._pool.bins, self._pool.class_count)

    def _histogram_by_subtraction(self, node: Node, probabilities: Array) -> Histogram:
        """Turn the parent's histogram into the node's."""
        assert node.parent_histogram is not None
        histogram, sibling_rows, inherited_count = node.parent_histogram
        node.parent_histogram = None
        self._accumulate(histogram, sibling_rows, probabilities, sign=-1)
        if inherited_count < len(node.rows):
            self._accumulate(histogram, node.rows[inherited_count:], probabilities)
        return histogram

    def _accumulate(self, histogram: Histogram, rows: Array, probabilities: Array, sign: int = 1) -> None:
        """Add rows to a histogram or take them out, on several threads if there are many."""
        binned = self._pool.binned
        weights = self._pool.weights
        labels = self._pool.labels
        is_small = len(rows) * self._entries_per_row < 2 * _ENTRIES_PER_THREAD
        # Counts add up exactly in any order. Probabilities do not, and the result must not depend on the threads.
        if is_small or probabilities is not NO_PROBABILITIES:
            histograms.accumulate(histogram, binned, rows, weights, labels, probabilities, sign)
            return

        def accumulate_span(start: int, stop: int) -> Histogram:
            part = histogram if start == 0 else self._empty_histogram()
            histograms.accumulate(part, binned, rows[start:stop], weights, labels, probabilities, sign)
            return part

        entries_per_thread = max(_ENTRIES_PER_THREAD, _THREAD_ENTRIES_PER_CELL * histogram.sums.size)
        rows_per_thread = int(entries_per_thread / (self._entries_per_row + 1)) + 1
        parts = in_spans(accumulate_span, len(rows), rows_per_thread)
        for part in parts[1:]:
            np.add(histogram.rows, part.rows, out=histogram.rows)
            np.add(histogram.sums, part.sums, out=histogram.sums)

    def _category_split(self, node: Node, feature: int, candidates: Candidates) -> Split:
        codes, is_missing = self._category_codes(node, feature)
        is_low = candidates.is_low[self._pool.bins.starts[feature] + codes]

        # The set lists the side with fewer rows, so that unseen categories go with most rows.
        low_side_is_smaller = 2 * candidates.low_rows[feature] <= node.weight
        in_set = is_low if low_side_is_smaller else ~is_low
        # Under a budget of length, it matters more that the set lists few values.
        if node.max_test_length is not None and _count_distinct(codes[~in_set]) < _count_distinct(codes[in_set]):
            in_set = ~in_set

        members = np.flatnonzero(np.bincount(codes[in_set & ~is_missing]))
        includes_missing = bool((in_set & is_missing).any())
        test = InSet(feature, tuple(members.tolist()), includes_missing)
        return Split(test, float(candidates.gain[feature]), in_set)

    def _threshold_split(self, node: Node, feature: int, candidates: Candidates) -> Split:
        bins = self._pool.bins
        values = column(self._pool.view, node.rows, feature)
        bin_edge = bins.upper[candidates.last_low[feature]]
        threshold, is_above, any_missing = _shortest_threshold(values, bin_edge)

        missing_is_above = None
        if any_missing:
            missing_bin = bins.starts[feature + 1] - 1
            missing_is_above = not candidates.is_low[missing_bin]
        test = above(self._pool.schema, feature, threshold, missing_is_above)
        if any_missing and test.missing:
            is_above |= np.isnan(values)
        return Split(test, float(candidates.gain[feature]), is_above)


def _count_distinct(codes: Array) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


@kernel
def column(matrix: MatrixView, rows: Array, feature: int) -> Array:
    """Return one feature's values on the rows with these indices."""
    values = np.empty(len(rows))
    for index in range(len(rows)):
        values[index] = value_at(matrix, rows[index], feature)
    return values


@kernel
def _shortest_threshold(values: Array, cut: float) -> tuple[float, Array, bool]:
    """Return the shortest decimal that divides the values as ``cut`` does, which are above, and if any is missing."""
    highest_below = -np.inf
    lowest_above = np.inf
    missing_count = 0
    is_above = np.empty(len(values), np.bool_)
    for index, value in enumerate(values):
        is_above[index] = value > cut
        highest_below = max(highest_below, value if value <= cut else -np.inf)
        lowest_above = min(lowest_above, value if value > cut else np.inf)
        missing_count += np.isnan(value)
    # With no value above the cut, the split only tells missing values from the rest.
    threshold = np.inf if lowest_above == np.inf else shortest_between(highest_below, lowest_above)
    return threshold, is_above, missing_count > 0
