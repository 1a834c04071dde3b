"""The search for the literal that best extends a conjunction or an m-of-n test."""

from typing import NamedTuple

import numpy as np

from rulelens._core.kernels import inlined, kernel, simd_kernel
from rulelens._core.matrix import Array
from rulelens.induction.binning import Bins
from rulelens.induction.histograms import NO_PROBABILITIES, Histogram, accumulate, empty_histogram
from rulelens.induction.literal_scores import SCORE_TOLERANCE, CoverObjective, PreparedObjective, prepare, score_cover
from rulelens.induction.literals import meets, prefer_positive
from rulelens.induction.pool import Pool
from rulelens.induction.splits import column
from rulelens.rules.conditions import InSet, Literal, Threshold, above

# The score of a feature that offers no literal. It is finite, because the kernel is compiled with fast math.
_NO_SCORE = -1e300


class ScoredLiteral(NamedTuple):
    """A literal, and the score of the rows that are covered once it is added."""

    score: float
    literal: Literal


class _BestLiterals(NamedTuple):
    """Each feature's best literal, as arrays by feature.

    A literal covers a *group* of bins or its complement. The group is one category, or all ranges up to ``last_bin``,
    with or without the missing values.
    """

    score: Array
    last_bin: Array
    includes_missing: Array
    is_complement: Array


class _RunningHistogram:
    """A histogram that is moved from one set of rows to the next, by adding and removing the difference."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._histogram = empty_histogram(pool.bins, pool.class_count)
        self.rows = np.empty(0, np.intp)

    def move_to(self, rows: Array) -> Histogram:
        """Return the histogram of these ascending rows."""
        pool = self._pool
        histogram = self._histogram
        removed, added = _differences(self.rows, rows)
        if len(removed) + len(added) > len(rows):
            histogram.sums[histogram.rows > 0] = 0.0
            histogram.rows.fill(0)
            added = rows
        else:
            accumulate(histogram, pool.binned, removed, pool.weights, pool.labels, NO_PROBABILITIES, -1)
        accumulate(histogram, pool.binned, added, pool.weights, pool.labels, NO_PROBABILITIES, 1)
        self.rows = rows
        return histogram


class LiteralSearch:
    """Tries every threshold and every single category of a pool's features, and their negations."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        # A search alternates between two sets of rows that each change little, so there is a histogram for each.
        self._histograms = (_RunningHistogram(pool), _RunningHistogram(pool))

    def class_counts(self, rows: Array, mask: Array | None = None) -> Array:
        """Count the rows of each class, by their weights. With a mask over the rows, count only those it selects."""
        if mask is None:
            mask = np.ones(len(rows), bool)
        return _class_counts(self._pool.labels, self._pool.weights, self._pool.class_count, rows, mask)

    def mask(self, literal: Literal, rows: Array) -> Array:
        """Return which of the rows meet a literal on one feature."""
        assert isinstance(literal.condition, Threshold | InSet)
        values = column(self._pool.view, rows, literal.condition.feature)
        return meets(literal, values)

    def best(
        self, rows: Array, objective: CoverObjective, count: int, always_covered: Array | None = None
    ) -> list[ScoredLiteral]:
        """Return the best literal of each of the best features.

        Parameters
        ----------
        rows : ndarray
            The ascending indices of the rows that are covered if they meet the literal. Only literals that some but
            not all of them meet are tried.
        objective : CoverObjective
            How the covered rows are scored.
        count : int
            The most literals to return.
        always_covered : ndarray of shape (classes,), optional
            The class counts of further rows, which are covered whatever the literal is.

        Returns
        -------
        list of ScoredLiteral
            At most one for a feature, best first.
        """
        prepared = prepare(objective, self._pool.xlogx)
        if always_covered is None:
            always_covered = np.zeros(self._pool.class_count)

        closest = min(self._histograms, key=lambda histogram: abs(len(histogram.rows) - len(rows)))
        best = _find_best_literals(
            closest.move_to(rows),
            self._pool.bins,
            self.class_counts(rows)[prepared.classes],
            always_covered[prepared.classes],
            prepared,
        )
        features = _top_features(best.score, count)
        return [ScoredLiteral(float(best.score[feature]), self._literal(best, feature)) for feature in features]

    def _literal(self, best: _BestLiterals, feature: int) -> Literal:
        bins = self._pool.bins
        schema = self._pool.schema
        last_bin = int(best.last_bin[feature])
        is_complement = bool(best.is_complement[feature])
        if not bins.is_category[feature]:
            # The test "above" holds on the complement of the group.
            missing_is_above = not best.includes_missing[feature]
            return Literal(above(schema, feature, bins.upper[last_bin], missing_is_above), is_complement)

        code = last_bin - int(bins.starts[feature])
        is_missing_bin = code >= len(schema[feature].categories)
        test = InSet(feature, (), missing=True) if is_missing_bin else InSet(feature, (code,))
        return prefer_positive(Literal(test, not is_complement), schema)


def _top_features(scores: Array, count: int) -> list[int]:
    """Return the features of the ``count`` highest scores, best first, without sorting all of them."""
    lowest_wanted = np.partition(scores, -count)[-count] if count < len(scores) else _NO_SCORE
    features = np.flatnonzero((scores >= lowest_wanted) & (scores > _NO_SCORE))
    ranking = np.argsort(-scores[features], kind="stable")
    return features[ranking[:count]].tolist()


@simd_kernel
def _find_best_literals(
    histogram: Histogram, bins: Bins, counts: Array, always_covered: Array, objective: PreparedObjective
) -> _BestLiterals:
    """Find each feature's best literal. ``counts`` are the class counts of the histogram's rows."""
    feature_count = len(bins.common)
    scores = np.full(feature_count, _NO_SCORE)
    last_bins = np.zeros(feature_count, np.int32)
    includes_missing = np.zeros(feature_count, np.bool_)
    is_complement = np.zeros(feature_count, np.bool_)

    classes = objective.classes
    class_count = len(classes)
    row_count = counts.sum()
    always_covered_rows = always_covered.sum()
    common_counts = np.empty(class_count)
    group_counts = np.empty(class_count)
    covered_counts = np.empty(class_count)

    for feature in range(feature_count):
        first = bins.starts[feature]
        stop = bins.starts[feature + 1]
        common_rows = row_count
        for bin_index in range(first, stop):
            common_rows -= histogram.rows[bin_index]
        if common_rows == row_count:
            continue
        _count_common_bin(histogram.rows, histogram.sums, first, stop, classes, counts, common_counts)

        # Missing values are one more category. Among ranges, they are first left out of the group, and then put in.
        is_category = bins.is_category[feature]
        has_missing_range = bins.has_missing[feature] and not is_category
        missing_bin = stop - 1
        groups_stop = missing_bin if has_missing_range else stop
        for attempt in range(2 if has_missing_range else 1):
            with_missing = attempt == 1
            group_rows = histogram.rows[missing_bin] if with_missing else 0.0
            for label in range(class_count):
                group_counts[label] = histogram.sums[missing_bin, classes[label]] if with_missing else 0.0

            for bin_index in range(first, groups_stop):
                is_common = bin_index == bins.common[feature]
                bin_rows = common_rows if is_common else histogram.rows[bin_index]
                if bin_rows == 0:
                    continue
                # A category is a group by itself, and a range joins those below it.
                group_rows = bin_rows if is_category else group_rows + bin_rows
                for label in range(class_count):
                    in_bin = common_counts[label] if is_common else histogram.sums[bin_index, classes[label]]
                    group_counts[label] = in_bin if is_category else group_counts[label] + in_bin
                if group_rows >= row_count:
                    continue

                for side in range(2):
                    complement = side == 1
                    for label in range(class_count):
                        meeting = counts[label] - group_counts[label] if complement else group_counts[label]
                        covered_counts[label] = always_covered[label] + meeting
                    meeting_rows = row_count - group_rows if complement else group_rows
                    score = score_cover(objective, covered_counts, always_covered_rows + meeting_rows, scores[feature])
                    if score > scores[feature] + SCORE_TOLERANCE:
                        scores[feature] = score
                        last_bins[feature] = bin_index
                        includes_missing[feature] = with_missing
                        is_complement[feature] = complement
    return _BestLiterals(scores, last_bins, includes_missing, is_complement)


@inlined
def _count_common_bin(
    bin_rows: Array, bin_sums: Array, first: int, stop: int, classes: Array, counts: Array, common_counts: Array
) -> None:
    """Write the class counts of a feature's common bin, which are what its other bins leave of ``counts``."""
    for label in range(len(classes)):
        common_counts[label] = counts[label]
    for bin_index in range(first, stop):
        if bin_rows[bin_index] != 0:
            for label in range(len(classes)):
                common_counts[label] -= bin_sums[bin_index, classes[label]]


@kernel
def _differences(old: Array, new: Array) -> tuple[Array, Array]:
    """Return what only the first of two ascending arrays holds, and what only the second does."""
    removed = np.empty_like(old)
    added = np.empty_like(new)
    removed_count = 0
    added_count = 0
    old_index = 0
    new_index = 0
    while old_index < len(old) or new_index < len(new):
        old_is_done = old_index == len(old)
        new_is_done = new_index == len(new)
        if new_is_done or (not old_is_done and old[old_index] < new[new_index]):
            removed[removed_count] = old[old_index]
            removed_count += 1
            old_index += 1
        elif old_is_done or new[new_index] < old[old_index]:
            added[added_count] = new[new_index]
            added_count += 1
            new_index += 1
        else:
            old_index += 1
            new_index += 1
    return removed[:removed_count], added[:added_count]


@kernel
def _class_counts(labels: Array, weights: Array, class_count: int, rows: Array, mask: Array) -> Array:
    counts = np.zeros(class_count)
    for index, row in enumerate(rows):
        counts[labels[row]] += mask[index] * weights[row]
    return counts
