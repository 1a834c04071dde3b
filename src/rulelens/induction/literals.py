"""The search for the literal that best extends a conjunction or an m-of-n test."""

from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.kernels import inlined, kernel, simd_kernel
from rulelens._core.matrix import Array
from rulelens.induction.binning import Bins
from rulelens.induction.histograms import Histogram, accumulate
from rulelens.induction.pool import Pool
from rulelens.induction.splits import column
from rulelens.rules.conditions import InSet, Literal, Threshold, above
from rulelens.schema import Schema

GAIN, ENTROPY, ESTIMATE = range(3)
SIGNIFICANT = 1000.0  # Added to a significant score, and larger than any difference between scores.
_NO_SCORE = -1e300
_NO_OUTPUTS = np.empty((0, 0))


class Goal(NamedTuple):
    """How a set of covered rows is scored. The arrays are floats, by class."""

    measure: int
    """`GAIN` of parting them from the rest of ``total``, their negative `ENTROPY`, or an `ESTIMATE` of their purity."""
    total: Array
    prior: Array
    """Imagined rows that `ESTIMATE` adds to the covered ones."""
    critical: float = 0.0
    """The likelihood ratio against ``total`` from which `ENTROPY` and `ESTIMATE` count as significant."""


class Extension(NamedTuple):
    """A literal, and the score of the rows that are covered with it."""

    score: float
    literal: Literal


class _Scale(NamedTuple):
    """A goal over the classes that are present, with what each score needs of it."""

    measure: int
    total: Array
    rows: float
    prior: Array
    prior_rows: float
    log_shares: Array
    critical: float
    unsplit: float
    xlogx: Array


@inlined
def _score(scale: _Scale, counts: Array, rows: float, to_beat: float) -> float:
    xlogx, own = scale.xlogx, 0.0
    if scale.measure == GAIN:
        for label in range(len(counts)):
            own += xlogx[np.uint32(counts[label])] + xlogx[np.uint32(scale.total[label] - counts[label])]
        return own - xlogx[np.uint32(rows)] - xlogx[np.uint32(scale.rows - rows)] - scale.unsplit
    quality, most = 0.0, -1.0
    if scale.measure == ESTIMATE:
        for label in range(len(counts)):
            if counts[label] > most:
                most, quality = counts[label], counts[label] + scale.prior[label]
        quality /= rows + scale.prior_rows
        if quality + SIGNIFICANT <= to_beat:
            return quality
    expected = 0.0
    for label in range(len(counts)):
        own += xlogx[np.uint32(counts[label])]
        expected += counts[label] * scale.log_shares[label]
    own -= xlogx[np.uint32(rows)]
    if scale.measure == ENTROPY:
        quality = own / rows + 1e-6 * rows / scale.rows  # Of equally pure sets, the larger wins.
    return quality + SIGNIFICANT * (2 * (own - expected) >= scale.critical)


@simd_kernel
def _scan(
    histogram: Histogram, bins: Bins, labels: Array, held: Array, settled: Array, scale: _Scale, scores: Array
) -> Array:
    """Score each feature's best literal, and return its (bin, whether missing values join it, holds).

    The histogram's rows, ``held`` by class, are covered where they meet the literal; ``settled`` always are.
    """
    width, held_rows, settled_rows = len(labels), held.sum(), settled.sum()
    chosen = np.zeros((len(scores), 3), np.int32)
    common, part, covered = np.empty(width), np.empty(width), np.empty(width)
    for feature in range(len(scores)):
        first, stop, is_category = bins.starts[feature], bins.starts[feature + 1], bins.is_category[feature]
        scores[feature], common_rows = _NO_SCORE, held_rows
        for index in range(first, stop):
            common_rows -= histogram.rows[index]
        if common_rows == held_rows:
            continue
        for label in range(width):
            common[label] = held[label]
        for index in range(first, stop):
            if histogram.rows[index]:
                for label in range(width):
                    common[label] -= histogram.sums[index, labels[label]]
        with_missing = bins.has_missing[feature] and not is_category
        for sweep in range(1 + with_missing):
            # The part is one category, or the ranges up to a bin, which missing values join in the second sweep.
            part_rows = float(sweep * histogram.rows[stop - 1])
            for label in range(width):
                part[label] = histogram.sums[stop - 1, labels[label]] if sweep else 0.0
            for index in range(first, stop - with_missing):
                is_common = index == bins.common[feature]
                size = common_rows if is_common else histogram.rows[index]
                if size == 0:
                    continue
                part_rows = size if is_category else part_rows + size
                for label in range(width):
                    more = common[label] if is_common else histogram.sums[index, labels[label]]
                    part[label] = more if is_category else part[label] + more
                for side in range(2 if part_rows < held_rows else 0):
                    for label in range(width):
                        covered[label] = settled[label] + (held[label] - part[label] if side else part[label])
                    rows = settled_rows + (held_rows - part_rows if side else part_rows)
                    score = _score(scale, covered, rows, scores[feature])
                    if score > scores[feature] + 1e-12:
                        scores[feature] = score
                        chosen[feature, 0], chosen[feature, 1], chosen[feature, 2] = index, sweep, side != is_category
    return chosen


@kernel
def _difference(old: Array, new: Array) -> tuple[Array, Array]:
    """Return what only the first of two ascending arrays holds, and what only the second does."""
    gone, come = np.empty_like(old), np.empty_like(new)
    a = b = gone_count = come_count = 0
    while a < len(old) or b < len(new):
        if b == len(new) or (a < len(old) and old[a] < new[b]):
            gone[gone_count] = old[a]
            a, gone_count = a + 1, gone_count + 1
        elif a == len(old) or new[b] < old[a]:
            come[come_count] = new[b]
            b, come_count = b + 1, come_count + 1
        else:
            a, b = a + 1, b + 1
    return gone[:gone_count], come[:come_count]


@kernel
def _count(labels: Array, class_count: int, rows: Array, chosen: Array) -> Array:
    counts = np.zeros(class_count, np.int64)
    for index, row in enumerate(rows):
        counts[labels[row]] += chosen[index]
    return counts.astype(np.float64)


def meets(literal: Literal, values: Array) -> Array:
    """Return a mask of the values of its feature that meet a literal on one feature."""
    test = literal.condition
    assert isinstance(test, Threshold | InSet)
    true = values > test.value if isinstance(test, Threshold) else np.isin(values, test.codes)
    return (true | np.isnan(values) if test.missing else true) == literal.holds


def affirmed(literal: Literal, schema: Schema) -> Literal:
    """Return ``= yes`` for ``!= no`` where those are a feature's only values, and any other literal as it is."""
    test = literal.condition
    if isinstance(test, InSet) and not literal.holds:
        feature = schema[test.feature]
        if len(feature.categories) == 2 and not feature.has_missing:
            return Literal(InSet(test.feature, (1 - test.codes[0],)))
    return literal


class LiteralSearch:
    """Tries each threshold and each single category, and their negations, from histograms."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._xlogx = pool, np.zeros(0)
        count = len(pool.bins.upper)
        # A search alternates between two sets of rows that each change little, so it keeps a histogram for each.
        self._held = [np.empty(0, np.intp)] * 2
        self._histograms = [Histogram(np.zeros(count, np.int32), np.zeros((count, pool.class_count))) for _ in range(2)]

    def counts(self, rows: Array, chosen: Array | None = None) -> Array:
        """Return the rows of each class, as floats; with a mask, only those ``chosen``."""
        chosen = np.ones(len(rows), bool) if chosen is None else chosen
        return _count(self._pool.labels, self._pool.class_count, rows, chosen)

    def mask(self, literal: Literal, rows: Array) -> Array:
        """Return which of the rows meet a literal on one feature."""
        assert isinstance(literal.condition, Threshold | InSet)
        return meets(literal, column(self._pool.cells, rows, literal.condition.feature))

    def _histogram(self, rows: Array) -> Histogram:
        slot = int(abs(len(self._held[1]) - len(rows)) < abs(len(self._held[0]) - len(rows)))
        histogram, pool = self._histograms[slot], self._pool
        gone, come = _difference(self._held[slot], rows)
        if len(gone) + len(come) > len(rows):
            histogram.sums[histogram.rows > 0] = 0.0
            histogram.rows.fill(0)
            gone, come = rows[:0], rows
        accumulate(histogram, pool.binned, gone, pool.labels, _NO_OUTPUTS, -1)
        accumulate(histogram, pool.binned, come, pool.labels, _NO_OUTPUTS, 1)
        self._held[slot] = rows
        return histogram

    def best(self, rows: Array, goal: Goal, count: int, settled: Array | None = None) -> list[Extension]:
        """Return the best literal of each of the best ``count`` features, best first.

        A literal covers those of the ascending ``rows`` that meet it, which are some but never all, and the
        rows that ``settled`` counts by class.
        """
        labels, size = np.flatnonzero(goal.total), goal.total.sum()
        if size >= len(self._xlogx):
            self._xlogx = -special.entr(np.arange(size + 1.0))
        total = goal.total[labels]
        log_shares = np.log(total / size)
        prior = goal.prior[labels], goal.prior.sum()
        scale = _Scale(goal.measure, total, size, *prior, log_shares, goal.critical, total @ log_shares, self._xlogx)
        always = np.zeros(len(labels)) if settled is None else settled[labels]
        scores = np.empty(len(self._pool.schema))
        chosen = _scan(self._histogram(rows), self._pool.bins, labels, self.counts(rows)[labels], always, scale, scores)
        lowest = np.partition(scores, -count)[-count] if count < len(scores) else _NO_SCORE
        features = np.flatnonzero((scores >= lowest) & (scores > _NO_SCORE))
        features = features[np.argsort(-scores[features], kind="stable")[:count]]
        return [Extension(float(scores[f]), self._literal(int(f), *chosen[f].tolist())) for f in features]

    def _literal(self, feature: int, index: int, missing_is_low: int, holds: int) -> Literal:
        bins, schema = self._pool.bins, self._pool.schema
        if not bins.is_category[feature]:
            return Literal(above(schema, feature, bins.upper[index], not missing_is_low), bool(holds))
        code, known = index - int(bins.starts[feature]), len(schema[feature].categories)
        test = InSet(feature, (code,)) if code < known else InSet(feature, (), True)
        return affirmed(Literal(test, bool(holds)), schema)
