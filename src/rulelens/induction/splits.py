"""The search for a node's best test on one feature."""

from collections.abc import Callable

import numpy as np
from scipy import special

from rulelens._core.decimals import shortest_between
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array, MatrixView, value_at
from rulelens._core.threads import in_spans
from rulelens.induction import histograms
from rulelens.induction.histograms import Candidates, Histogram
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node, Split
from rulelens.rules.conditions import InSet, above

# Variance is measured on the network's probabilities, and the others on its labels.
CRITERIA = {
    "gini": histograms.SQUARES,
    "entropy": histograms.ENTROPY,
    "error": histograms.MAJORITY,
    "variance": histograms.SQUARES,
}
_NO_OUTPUTS = np.empty((0, 0))
_ENTRIES_PER_THREAD = 400_000


@kernel
def column(matrix: MatrixView, rows: Array, feature: int) -> Array:
    """Return one feature's values on some rows."""
    values = np.empty(len(rows))
    for index in range(len(rows)):
        values[index] = value_at(matrix, rows[index], feature)
    return values


@kernel
def _separate(matrix: MatrixView, rows: Array, feature: int, cut: float) -> tuple[float, Array, int, Array]:
    """Return the shortest threshold that parts the rows as ``cut`` does, those above, the NaN count and the values."""
    low, high, missing = -np.inf, np.inf, 0
    values, is_above = column(matrix, rows, feature), np.empty(len(rows), np.bool_)
    for index, value in enumerate(values):
        is_above[index] = value > cut
        low = max(low, value if value <= cut else -np.inf)
        high = min(high, value if value > cut else np.inf)
        missing += value != value
    return np.inf if high == np.inf else shortest_between(low, high), is_above, missing, values


class FeatureSearch:
    """Finds the best threshold or category set from histograms.

    Parameters
    ----------
    pool : the rows
    criterion : a key of `CRITERIA`
    min_rows : the fewest rows on either side
    choose : picks the feature from a node's `Candidates`, or None for no split; by default the highest gain
    """

    def __init__(
        self,
        pool: Pool,
        criterion: str = "gini",
        min_rows: int = 1,
        choose: Callable[[Node, Candidates], int | None] | None = None,
    ) -> None:
        self._pool, self._criterion, self._min_rows, self._choose = pool, criterion, min_rows, choose
        bins, binned = pool.bins, pool.binned
        self._entries_per_row = float((binned.stop - binned.start).mean())
        self._scratch = self._empty()
        self._xlogx = np.zeros(0)
        width = len(bins.common)
        self._best = Candidates(
            np.empty(width), np.empty(width, np.int64), np.empty(width, np.int64), np.zeros(len(bins.upper), bool)
        )

    def _empty(self) -> Histogram:
        count = len(self._pool.bins.upper)
        return Histogram(np.zeros(count, np.int32), np.zeros((count, self._pool.class_count)))

    def _add(self, histogram: Histogram, rows: Array, outputs: Array, sign: int = 1) -> None:
        pool = self._pool
        if len(rows) * self._entries_per_row < 2 * _ENTRIES_PER_THREAD:  # Most nodes, for which each call counts.
            histograms.accumulate(histogram, pool.binned, rows, pool.labels, outputs, sign)
            return

        def add(start: int, stop: int) -> Histogram:
            own = self._empty() if start else histogram
            histograms.accumulate(own, pool.binned, rows[start:stop], pool.labels, outputs, sign)
            return own

        # Counts add up exactly in any order. Probabilities do not, and must not depend on the threads.
        entries = max(_ENTRIES_PER_THREAD, 4 * histogram.sums.size)
        grain = len(rows) + 1 if len(outputs) else int(entries / (self._entries_per_row + 1)) + 1
        for other in in_spans(add, len(rows), grain)[1:]:
            np.add(histogram.rows, other.rows, out=histogram.rows)
            np.add(histogram.sums, other.sums, out=histogram.sums)

    def _histogram(self, node: Node, outputs: Array) -> Histogram:
        """Return the node's histogram. It is kept where its larger child can get its own sooner by subtraction."""
        if node.inheritance is not None:
            node.cache, left_out, inherited = node.inheritance
            self._add(node.cache, left_out, outputs, -1)
            if inherited < len(node.rows):
                self._add(node.cache, node.rows[inherited:], outputs)
            node.inheritance = None
            return node.cache
        if 4 * len(node.rows) * self._entries_per_row > self._scratch.sums.size:
            node.cache = self._empty()
        self._add(node.cache or self._scratch, node.rows, outputs)
        return node.cache or self._scratch

    def candidates(self, node: Node) -> Candidates:
        """Return every feature's best split of the node. The next call overwrites the arrays."""
        pool, count = self._pool, len(node.rows)
        outputs, total = _NO_OUTPUTS, node.counts.astype(np.float64)
        if self._criterion == "variance":
            assert pool.probabilities is not None
            outputs, total = pool.probabilities, pool.probabilities[node.rows].sum(axis=0)
        if self._criterion == "entropy" and count >= len(self._xlogx):
            self._xlogx = -special.entr(np.arange(count + 1.0))
        histogram = self._histogram(node, outputs)
        settings = CRITERIA[self._criterion], self._min_rows, self._xlogx, histogram is self._scratch
        histograms.scan(histogram, pool.bins, total, count, *settings, self._best)
        if 4 * count * self._entries_per_row <= histogram.sums.size:
            node.cache = None
        return self._best

    def __call__(self, node: Node) -> Split | None:
        best = self.candidates(node)
        feature = int(best.gain.argmax()) if self._choose is None else self._choose(node, best)
        return None if feature is None or best.gain[feature] < 0 else self.split_on(node, int(feature))

    def split_on(self, node: Node, feature: int) -> Split:
        """Return a feature's best split, among the node's `candidates`, which must be the last ones found."""
        pool, best = self._pool, self._best
        gain = float(best.gain[feature])
        first, stop = pool.bins.starts[feature], pool.bins.starts[feature + 1]
        if pool.bins.is_category[feature]:
            values = column(pool.cells, node.rows, feature)
            missing = np.isnan(values)
            codes = np.where(missing, stop - first - 1, values).astype(np.intp)
            # The set is the smaller side, so that unseen categories go with most rows.
            inside = best.is_low[first + codes] == (2 * best.low_rows[feature] <= len(values))
            members = np.flatnonzero(np.bincount(codes[inside & ~missing]))
            return Split(InSet(feature, tuple(members.tolist()), bool((inside & missing).any())), gain, inside)
        cut = pool.bins.upper[best.last_low[feature]]
        value, is_above, missing_count, values = _separate(pool.cells, node.rows, feature, cut)
        test = above(pool.schema, feature, value, not best.is_low[stop - 1] if missing_count else None)
        if missing_count and test.missing:
            is_above |= np.isnan(values)
        return Split(test, gain, is_above)
