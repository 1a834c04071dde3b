"""Drawing a test at random, with better ones more likely: the move that the annealing searches share.

Only some rows have a stake in a test. The *good* ones get the right class if they meet it, and the others if they fail
it. A histogram that counts good rows as 1 and the others as -1 gives the gain of every possible test at once. Adding
Gumbel noise to the gains and taking the highest draws a test with a chance in proportion to exp(gain / temperature).

A ``state`` holds the random state, and at `WORK` a count of the work done so far.
"""

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ONE, WORD_BITS, lowest_set_bit, overlap
from rulelens._core.kernel_random import new_state, uniform
from rulelens._core.kernels import as_index, inlined, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import (
    RARE_CODE,
    BinnedRows,
    has_free_categories,
    has_rare_bin,
    lowest_bits,
    mask_length,
)

NO_FEATURE = -1
WORK = 1

# The work of counting: for each word of a set, bin, feature and row. An entry of a row costs half a step.
_WORD_WORK = 4
_BIN_WORK = 2
_FEATURE_WORK = 6
_ROW_WORK = 16

_NOISE_REACH = 8.0  # A test that is this many temperatures behind the best is too unlikely to draw noise for.
_THRESHOLD_NOISE = 0.3  # Neighbouring thresholds gain nearly the same, so full noise would blur the best one.
_TINY = 1e-300

# What was chosen of a feature before its threshold is drawn.
_WHOLE_MASK = 0
_LOW_SIDE = 1
_HIGH_SIDE = 2


class Turns(NamedTuple):
    """Whether a test on a monotone feature may be rising, and whether falling; see `monotone`."""

    may_rise: bool
    may_fall: bool


def new_search_state(rng: np.random.Generator) -> Array:
    """Return a random state with no work done."""
    return np.append(new_state(rng), np.uint64(0))


@inlined
def gumbel(state: Array) -> float:
    """Return standard Gumbel noise."""
    return -math.log(-math.log(uniform(state) + _TINY))


@kernel
def count_rows(table: BinnedRows, histogram: Array, rows: Array, good: Array, counted: Array, state: Array) -> int:
    """Make the histogram that of ``rows``, and return its total: the good rows less the others.

    ``counted`` is the set that the histogram holds so far, with the same good rows, and is updated too. If the two sets
    are much alike, only their difference is visited. Common bins are left for `draw_test` to fill.
    """
    if overlap(counted, counted) >= 2 * overlap(rows, counted):
        histogram[:] = 0
        counted[:] = 0
    starts = table.row_starts
    entries = table.entries
    work = np.int64(_WORD_WORK * len(rows) + _BIN_WORK * len(histogram) + _FEATURE_WORK * len(table.common))
    for word in range(len(rows)):
        changed = rows[word] ^ counted[word]
        # The count rises for a good row that enters, and for another row that leaves.
        rises = ~(rows[word] ^ good[word])
        counted[word] = rows[word]
        while changed:
            bit = lowest_set_bit(changed)
            changed &= changed - ONE
            row = np.uint64(WORD_BITS * word) + bit
            step = 2 * np.int32((rises >> bit) & ONE) - 1
            for entry in range(starts[row], starts[row + ONE]):
                histogram[entries[entry]] += step
            work += _ROW_WORK + np.int64(starts[row + ONE] - starts[row]) // 2
    state[WORK] += np.uint64(work)
    return 2 * overlap(rows, good) - overlap(rows, rows)


@kernel
def draw_test(
    table: BinnedRows, histogram: Array, total: int, temperature: float, penalty: float, turns: Turns, state: Array
) -> tuple[float, int, np.uint64]:
    """Draw a test that some bins meet and some fail.

    Parameters
    ----------
    histogram, total
        As `count_rows` left and returned them.
    temperature, penalty : float
        In rows. The penalty is charged for each unit of the test's length.
    turns : Turns
        What a test on a monotone feature may do.

    Returns
    -------
    gain : float
        The histogram's sum over the test's bins, less the penalty and without noise.
    feature : int
        `NO_FEATURE` if no feature has two bins, and then the gain is minus infinity.
    mask : uint64
    """
    best = -np.inf
    chosen = as_index(NO_FEATURE)
    chosen_side = _WHOLE_MASK
    mask = np.uint64(0)
    for feature in range(len(table.common)):
        first = table.starts[feature]
        stop = table.starts[feature + 1]
        _fill_common_bin(histogram, first, stop, table.common[feature], total)
        if stop - first < 2:
            continue

        if has_free_categories(table, feature):
            gain, members = _draw_categories(table, histogram, feature, total, temperature, penalty, state)
            gain += temperature * gumbel(state)
            if gain > best:
                best = gain
                chosen = feature
                chosen_side = _WHOLE_MASK
                mask = members
            continue

        missing = 0
        if table.has_missing[feature]:
            stop -= 1
            missing = histogram[stop]
            gain = max(missing, total - missing) - penalty + temperature * gumbel(state)
            if gain > best:
                best = gain
                chosen = feature
                chosen_side = _WHOLE_MASK
                mask = ONE << np.uint64(stop - first) if 2 * missing > total else lowest_bits(stop - first)
            if stop - first < 2:
                continue

        least_below, most_below = _extremes_below_a_cut(histogram, first, stop)
        for side in range(_LOW_SIDE, _HIGH_SIDE + 1):
            direction = table.directions[feature]
            is_rising = (side == _HIGH_SIDE) == (direction > 0)
            if direction != 0 and not (turns.may_rise if is_rising else turns.may_fall):
                continue
            numbers = most_below if side == _LOW_SIDE else total - missing - least_below
            gain = numbers + max(missing, 0) - penalty
            if gain + _NOISE_REACH * temperature > best:
                gain += temperature * gumbel(state)
                if gain > best:
                    best = gain
                    chosen = feature
                    chosen_side = side

    if chosen == NO_FEATURE:
        return best, chosen, mask
    if chosen_side != _WHOLE_MASK:
        mask = _draw_threshold(table, histogram, chosen, chosen_side == _LOW_SIDE, temperature, state)
    gain = _sum_over(histogram[table.starts[chosen] : table.starts[chosen + 1]], mask)
    return gain - penalty * mask_length(table, chosen, mask), chosen, mask


@inlined
def _fill_common_bin(histogram: Array, first: int, stop: int, common: int, total: int) -> None:
    histogram[common] = 0
    elsewhere = 0
    for index in range(first, stop):
        elsewhere += histogram[index]
    histogram[common] = total - elsewhere


@inlined
def _extremes_below_a_cut(histogram: Array, first: int, stop: int) -> tuple[int, int]:
    """Return the least and the most that the bins below a threshold can add up to."""
    below = as_index(histogram[first])
    least = below
    most = below
    for index in range(first + 1, stop - 1):
        below += histogram[index]
        least = min(least, below)
        most = max(most, below)
    return least, most


@kernel
def _sum_over(counts: Array, mask: np.uint64) -> float:
    total = 0.0
    for offset in range(len(counts)):
        if (mask >> np.uint64(offset)) & ONE:
            total += counts[offset]
    return total


@kernel
def _draw_threshold(
    table: BinnedRows, histogram: Array, feature: int, is_low_side: bool, temperature: float, state: Array
) -> np.uint64:
    """Return the mask of one side of a threshold, with the missing values if they gain."""
    first = table.starts[feature]
    range_count = table.starts[feature + 1] - first - table.has_missing[feature]
    below = 0
    best = -np.inf
    mask = ONE
    for offset in range(range_count - 1):
        below += histogram[first + offset]
        gain = (below if is_low_side else -below) + _THRESHOLD_NOISE * temperature * gumbel(state)
        if gain > best:
            best = gain
            mask = lowest_bits(offset + 1)
    if not is_low_side:
        mask ^= lowest_bits(range_count)
    if table.has_missing[feature] and histogram[first + range_count] > 0:
        mask |= ONE << np.uint64(range_count)
    return mask


@inlined
def _draw_categories(
    table: BinnedRows, histogram: Array, feature: int, total: int, temperature: float, penalty: float, state: Array
) -> tuple[float, np.uint64]:
    """List either categories that gain or, with "not in", those that lose. Return the gain and the mask."""
    first = table.starts[feature]
    stop = table.starts[feature + 1]
    everything = lowest_bits(stop - first)
    included = np.uint64(0)
    excluded = np.uint64(0)
    gain_by_including = 0.0
    gain_by_excluding = 0.0
    best = first
    worst = first
    for index in range(first, stop):
        if index - first == RARE_CODE and has_rare_bin(table, feature):
            continue
        count = histogram[index]
        if count > histogram[best]:
            best = index
        if count < histogram[worst]:
            worst = index
        if count == 0 or abs(count) + temperature * (2 * uniform(state) - 1) <= penalty:
            continue
        if count > 0:
            included |= ONE << np.uint64(index - first)
            gain_by_including += count - penalty
        else:
            excluded |= ONE << np.uint64(index - first)
            gain_by_excluding += -count - penalty

    # A test must list some categories and not all, so the single best one stands in.
    if included == 0 or included == everything:
        included = ONE << np.uint64(best - first)
        gain_by_including = histogram[best] - penalty
    if excluded == 0 or excluded == everything:
        excluded = ONE << np.uint64(worst - first)
        gain_by_excluding = -histogram[worst] - penalty
    if gain_by_including >= total + gain_by_excluding:
        return gain_by_including, included
    return total + gain_by_excluding, everything ^ excluded
