"""The annealer's move: draw each atom of a rule anew, given all else, with better ones more likely.

A rule is a conjunction of conditions, and a condition holds where at least ``needs`` of its atoms do. An atom
is a feature with a mask of its bins; the feature -1 marks an empty slot. The rows on which one atom settles
whether the list is right are tallied by bin, which scores every possible atom at once.

A ``state`` holds the random state and then a count of the work done, in steps of about a nanosecond. Searches
are budgeted in that count and not in time, so that they repeat exactly.
"""

import math

import numpy as np

from rulelens._core.bitsets import ALL, ONE, lowest_set_bit, overlap
from rulelens._core.kernel_random import integer_below, uniform
from rulelens._core.kernels import inlined, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows, mark
from rulelens.extractors.distill.lists.ordering import right_from

_REACH = 8.0  # A choice this many times the heat behind the best is too unlikely to draw noise for.
_MEMBER_PRICE = 0.5  # Of each category named in a set, against the price of an atom.
_OTHER_NEED = 0.25  # How often an atom is also tried with its condition needing one more, or one less.


@inlined
def _gumbel(state: Array) -> float:
    return -math.log(-math.log(uniform(state) + 1e-300))


@kernel
def _tally(table: BinnedRows, histogram: Array, rows: Array, good: Array, tallied: Array, state: Array) -> int:
    """Bring the histogram from the rows ``tallied`` to ``rows``; good ones count 1 and others -1. Return the sum."""
    count = overlap(rows, rows)
    if overlap(tallied, tallied) > 2 * overlap(rows, tallied):
        histogram[:] = 0
        tallied[:] = 0
    starts, entries = table.row_starts, table.entries
    work = np.int64(4 * len(rows) + 2 * len(histogram) + 6 * len(table.common))
    for word in range(len(rows)):
        changed, rises = rows[word] ^ tallied[word], ~(rows[word] ^ good[word])
        tallied[word] = rows[word]
        while changed:
            bit = lowest_set_bit(changed)
            changed &= changed - ONE
            row, step = np.uint64(64 * word) + bit, 2 * np.int32((rises >> bit) & ONE) - 1
            for entry in range(starts[row], starts[row + ONE]):
                histogram[entries[entry]] += step
            work += 16 + np.int64(starts[row + ONE] - starts[row]) // 2
    state[1] += np.uint64(work)
    return 2 * overlap(rows, good) - count


@inlined
def _draw_cut(histogram: Array, first: int, stop: int, is_low: bool, heat: float, state: Array) -> np.uint64:
    low, best, mask = 0, -np.inf, ONE
    for index in range(first, stop - 1):
        low += histogram[index]
        value = (low if is_low else -low) + heat * _gumbel(state)
        if value > best:
            best, mask = value, ALL >> np.uint64(63 - index + first)
    return mask if is_low else ~mask & (ALL >> np.uint64(64 - stop + first))


@inlined
def _draw_set(
    histogram: Array, first: int, stop: int, total: int, heat: float, price: float, state: Array
) -> tuple[float, np.uint64]:
    """Name either the categories that gain or those that lose, at a price for each; return the gain and the set."""
    named_in = named_out = 0.0
    members, others = np.uint64(0), ALL >> np.uint64(64 - stop + first)
    for index in range(first, stop):
        own, bit = histogram[index], ONE << np.uint64(index - first)
        if own != 0 and abs(own) + heat * (uniform(state) - 0.5) > price:
            if own > 0:
                named_in, members = named_in + own - price, members | bit
            else:
                named_out, others = named_out - own - price, others ^ bit
    if members == 0:  # All lose, but a rule that is yet to find its feet needs the least bad of them.
        place = np.argmax(histogram[first:stop])
        named_in, members = histogram[first + place] - price, ONE << np.uint64(place)
    return (named_in, members) if named_in >= total + named_out else (total + named_out, others)


@kernel
def _draw(
    table: BinnedRows, histogram: Array, total: int, is_vital: bool, heat: float, price: float, state: Array
) -> tuple[float, int, np.uint64]:
    """Return an atom with its noisy gain, net of its price. No atom is the feature -1, with 1 for true or 0.

    An atom ``is_vital`` if its condition could never hold without it; it cannot then be replaced by false.
    """
    best, chosen, mask = float(total if is_vital else max(total, 0)), -1, np.uint64(is_vital or total > 0)
    side = -1
    for feature in range(len(table.common)):
        first, stop, common = table.starts[feature], table.starts[feature + 1], table.common[feature]
        histogram[common] = rest = 0
        for index in range(first, stop):
            rest += histogram[index]
        histogram[common] = total - rest
        if table.is_category[feature]:
            value, members = _draw_set(histogram, first, stop, total, heat, _MEMBER_PRICE * price, state)
            value += heat * _gumbel(state) - price
            if value > best and 0 < members < ALL >> np.uint64(64 - stop + first):
                best, chosen, mask, side = value, feature, members, -1
            continue
        missing = 0
        if table.has_missing[feature] and stop - first > 1:
            stop -= 1
            missing, own_bin = histogram[stop], ONE << np.uint64(stop - first)
            value = max(missing, total - missing) - price + heat * _gumbel(state)
            if value > best:
                best, chosen, mask, side = value, feature, own_bin if 2 * missing > total else own_bin - ONE, -1
        low, most, least = 0, -(2**40), 2**40
        for index in range(first, stop - 1):
            low += histogram[index]
            most, least = max(most, low), min(least, low)
        for is_low in range(2):
            value = (most if is_low else total - missing - least) + max(missing, 0) - price
            if value + _REACH * heat > best and (value := value + heat * _gumbel(state)) > best:
                best, chosen, side = value, feature, is_low
    if side >= 0:  # Only the winning feature's threshold is drawn.
        first, stop = table.starts[chosen], table.starts[chosen + 1] - table.has_missing[chosen]
        mask = _draw_cut(histogram, first, stop, side == 1, heat, state)
        if table.has_missing[chosen] and histogram[stop] > 0:
            mask |= ONE << np.uint64(stop - first)
    return best, chosen, mask


@kernel
def _count_in(table: BinnedRows, feature: int, mask: np.uint64, sign: np.int64, counts: Array, carry: Array) -> None:
    """Add an atom's rows to counts that are held a binary digit to a set, or take them out."""
    if feature < 0:
        return
    mark(table, feature, mask, carry)
    flip = ALL if sign < 0 else np.uint64(0)
    for digit in counts:
        for word in range(len(carry)):
            before = digit[word]
            digit[word] = before ^ carry[word]
            carry[word] &= before ^ flip


@kernel
def _at_least(counts: Array, need: int, within: Array, rows: Array) -> None:
    """Set ``rows`` to those of ``within`` whose count reaches ``need``."""
    for word in range(len(rows)):
        rows[word] = within[word] if need < 1 << len(counts) else np.uint64(0)
    for place in range(len(counts) if 0 < need < 1 << len(counts) else 0):
        digit = counts[place]
        if (need >> place) & 1:
            for word in range(len(rows)):
                rows[word] &= digit[word]
        else:
            for word in range(len(rows)):
                rows[word] |= digit[word] & within[word]


@kernel
def _counted(table: BinnedRows, features: Array, masks: Array, needs: Array, words: int) -> tuple[Array, Array]:
    """Return each condition's counts of atoms met, and its rows."""
    counts = np.zeros((len(needs), int(math.log2(features.shape[1])) + 1, words), np.uint64)
    holds, everything = np.empty((len(needs), words), np.uint64), np.full(words, ALL)
    for test in range(len(needs)):
        for slot in range(features.shape[1]):
            _count_in(table, features[test, slot], masks[test, slot], np.int64(1), counts[test], holds[test])
        _at_least(counts[test], needs[test], everything, holds[test])
    return counts, holds


@kernel
def _meet(holds: Array, skipped: np.int64, rows: Array) -> None:
    for test in range(len(holds)):
        if test != skipped:
            for word in range(len(rows)):
                rows[word] &= holds[test, word]


@kernel
def rule_rows(table: BinnedRows, features: Array, masks: Array, needs: Array, words: int) -> Array:
    """Return the rows, among the first ``64 * words``, on which a rule fires."""
    fire = np.full(words, ALL)
    _meet(_counted(table, features, masks, needs, words)[1], np.int64(-1), fire)
    return fire


@kernel
def refit(
    table: BinnedRows,
    features: Array,
    masks: Array,
    needs: Array,
    good: Array,
    bad: Array,
    heat: float,
    price: float,
    balance: float,
    state: Array,
) -> Array:
    """Redraw a rule in place, to fire on the good rows and not on the bad, and return its rows.

    If ``balance`` is positive, only that many bad rows count for each good one, which lets a new rule take root.
    """
    tests, slots, words = features.shape[0], features.shape[1], len(good)
    counts, holds = _counted(table, features, masks, needs, words)
    histogram, tallied = np.zeros(table.starts[-1], np.int32), np.zeros(words, np.uint64)
    stake, sure, pivotal = np.empty(words, np.uint64), np.empty(words, np.uint64), np.empty(words, np.uint64)
    everything, first_test, idle = np.full(words, ALL), integer_below(state, tests), False
    for turn in range(tests):
        test = (first_test + turn) % tests
        if needs[test] == 0 and idle:  # Another empty condition has just found nothing to add.
            continue
        for word in range(words):
            stake[word] = good[word] | bad[word]
        _meet(holds, np.int64(test), stake)
        if balance > 0:
            for word in range(int(balance * words * (overlap(stake, good) + 1) / (overlap(stake, bad) + 1)) + 1, words):
                stake[word] &= good[word]
        first_slot, failures = integer_below(state, slots), 0
        for step in range(slots):
            slot = (first_slot + step) % slots
            others = 0
            for other in range(slots):
                others += other != slot and features[test, other] >= 0
            is_empty = features[test, slot] < 0
            if is_empty and failures > (others > 0):
                continue
            _count_in(table, features[test, slot], masks[test, slot], np.int64(-1), counts[test], sure)
            usual = max(needs[test], 1)
            variant = usual + (1 if is_empty or usual == 1 or uniform(state) < 0.5 else -1)
            best = -np.inf
            for attempt in range(1 + (variant <= others + 1 and (is_empty or uniform(state) < _OTHER_NEED))):
                need = variant if attempt else usual
                _at_least(counts[test], need, stake, sure)
                _at_least(counts[test], need - 1, stake, pivotal)
                for word in range(words):
                    pivotal[word] ^= sure[word]
                total = _tally(table, histogram, pivotal, good, tallied, state)
                value, feature, mask = _draw(table, histogram, total, need > others, heat, price, state)
                value += 2 * overlap(sure, good) - overlap(sure, sure)
                if value > best:
                    best, features[test, slot], masks[test, slot] = value, feature, mask
                    needs[test] = need - (feature < 0 and mask == ONE)
            _count_in(table, features[test, slot], masks[test, slot], np.int64(1), counts[test], sure)
            failures += features[test, slot] < 0
            if needs[test] == 0:
                features[test] = -1
                counts[test] = 0
                break
        idle |= needs[test] == 0
        _at_least(counts[test], needs[test], everything, holds[test])
    _meet(holds, np.int64(-1), everything)
    return everything


@kernel
def sweep(
    table: BinnedRows,
    features: Array,
    masks: Array,
    needs: Array,
    labels: Array,
    fires: Array,
    chosen: Array,
    heat: float,
    price: float,
    state: Array,
) -> None:
    """Give each chosen rule in turn its best class, and redraw it, in place."""
    right, words = right_from(table.of_class, fires, labels), fires.shape[1]
    reach, good, bad = np.full(words, ALL), np.empty(words, np.uint64), np.empty(words, np.uint64)
    for rule in range(len(labels)):
        fire = fires[rule]
        if chosen[rule]:
            for word in range(words):
                good[word] = reach[word] & fire[word]
            most = overlap(good, table.of_class[labels[rule]])
            if 2 * most < overlap(good, good):
                for label in range(len(table.of_class)):
                    rows = overlap(good, table.of_class[label])
                    if rows > most:
                        most, labels[rule] = rows, label
        if chosen[rule] and rule < len(labels) - 1:
            own, later = table.of_class[labels[rule]], right[rule + 1]
            for word in range(words):
                good[word] = reach[word] & own[word] & ~later[word]
                bad[word] = reach[word] & ~own[word] & later[word]
            new = refit(table, features[rule], masks[rule], needs[rule], good, bad, heat, price, np.float64(0), state)
            for word in range(words):
                fire[word] = new[word]
        for word in range(words):
            reach[word] &= ~fire[word]
