"""The annealer's move: draw each test of a rule anew, given all the others, with better ones more likely.

A rule is a conjunction of conditions, and a condition holds where at least a *needed* number of its tests do. So a
condition with one test is an ordinary one, and a condition that needs none is always true.

How many of a condition's tests each row meets is kept as a *counter*: a set of rows for each binary digit of the count.
"""

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL, overlap
from rulelens._core.kernel_random import integer_below, uniform
from rulelens._core.kernels import inlined, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows, mark
from rulelens.extractors.distill.drawing import NO_FEATURE, Turns, count_rows, draw_test, gumbel
from rulelens.extractors.distill.lists.coverage import right_from

# These are typed, because numba would compile a kernel once more for each literal that is passed to it.
_ADD = np.uint64(0)
_SUBTRACT = ALL
_NO_CONDITION = np.int64(-1)


class CountingBody(NamedTuple):
    """The conditions of a rule, each with a fixed number of slots for tests."""

    features: Array
    """By condition and slot, the test's feature, or `NO_FEATURE` if the slot is empty."""
    masks: Array
    """By condition and slot, the bins that meet the test."""
    needs: Array
    """For each condition, how many of its tests a row must meet."""


class DrawSettings(NamedTuple):
    """How tests are drawn. The temperature and the penalty for each unit of length are in rows."""

    temperature: float
    penalty: float
    test_bonus: float
    """What a test is given against an empty slot, in temperatures."""
    other_need_share: float
    """How often a filled slot is also tried with its condition needing one test more or less."""


class _Workspace(NamedTuple):
    """Arrays that all draws for one rule share. ``histogram`` and ``counted`` are those of `count_rows`."""

    histogram: Array
    counted: Array
    met_anyway: Array
    one_short: Array


def empty_body(condition_count: int, slot_count: int) -> CountingBody:
    """Return the body of a rule that covers all rows."""
    shape = (condition_count, slot_count)
    return CountingBody(
        features=np.full(shape, NO_FEATURE),
        masks=np.zeros(shape, np.uint64),
        needs=np.zeros(condition_count, np.int64),
    )


@kernel
def redraw_list(
    table: BinnedRows,
    bodies: CountingBody,
    labels: Array,
    covers: Array,
    is_chosen: Array,
    settings: DrawSettings,
    state: Array,
) -> None:
    """Give each chosen rule of a `CoverageList` in turn its best class, and redraw it, in place."""
    word_count = covers.shape[1]
    right = right_from(table.of_class, covers, labels)
    reaching = np.full(word_count, ALL)
    decided = np.empty(word_count, np.uint64)
    good = np.empty(word_count, np.uint64)
    bad = np.empty(word_count, np.uint64)
    for rule in range(len(labels)):
        cover = covers[rule]
        if is_chosen[rule]:
            for word in range(word_count):
                decided[word] = reaching[word] & cover[word]
            labels[rule] = _commonest_class(table.of_class, decided, labels[rule])

        is_default = rule == len(labels) - 1
        if is_chosen[rule] and not is_default:
            own_class = table.of_class[labels[rule]]
            right_later = right[rule + 1]
            for word in range(word_count):
                good[word] = reaching[word] & own_class[word] & ~right_later[word]
                bad[word] = reaching[word] & ~own_class[word] & right_later[word]
            body = CountingBody(bodies.features[rule], bodies.masks[rule], bodies.needs[rule])
            new_cover = redraw_rule(table, body, good, bad, np.bool_(False), settings, state)
            for word in range(word_count):
                cover[word] = new_cover[word]

        for word in range(word_count):
            reaching[word] &= ~cover[word]


@inlined
def _commonest_class(of_class: Array, rows: Array, label: int) -> int:
    """Return the class with most of the rows, and ``label`` in a tie."""
    most = overlap(rows, of_class[label])
    if 2 * most >= overlap(rows, rows):
        return label
    commonest = label
    for other in range(len(of_class)):
        count = overlap(rows, of_class[other])
        if count > most:
            most = count
            commonest = other
    return commonest


@kernel
def redraw_rule(
    table: BinnedRows,
    body: CountingBody,
    good: Array,
    bad: Array,
    balance: bool | np.bool_,
    settings: DrawSettings,
    state: Array,
) -> Array:
    """Redraw a rule's conditions in place, and return the rows that it then covers.

    Parameters
    ----------
    good, bad : ndarray
        The rows that the list gets right only if the rule covers them, and only if it does not.
    balance : bool
        Count only about as many bad rows as there are good ones. A new rule needs this, because with few good rows
        its best first test would be one that covers next to nothing.
    """
    word_count = len(good)
    condition_count = len(body.needs)
    counters, met = _evaluate(table, body, word_count)
    workspace = _Workspace(
        np.zeros(table.starts[-1], np.int32),
        np.zeros(word_count, np.uint64),
        np.empty(word_count, np.uint64),
        np.empty(word_count, np.uint64),
    )
    at_stake = np.empty(word_count, np.uint64)
    everything = np.full(word_count, ALL)

    first = integer_below(state, condition_count)
    one_stayed_empty = False
    for turn in range(condition_count):
        condition = (first + turn) % condition_count
        if body.needs[condition] == 0 and one_stayed_empty:  # It would find nothing to add either.
            continue
        for word in range(word_count):
            at_stake[word] = good[word] | bad[word]
        _intersect(met, np.int64(condition), at_stake)
        if balance:
            _drop_surplus_bad_rows(at_stake, good, bad)
        _redraw_condition(table, body, condition, counters[condition], at_stake, good, workspace, settings, state)
        if body.needs[condition] == 0:
            one_stayed_empty = True
        _at_least(counters[condition], body.needs[condition], everything, met[condition])

    _intersect(met, _NO_CONDITION, everything)
    return everything


@inlined
def _drop_surplus_bad_rows(rows: Array, good: Array, bad: Array) -> None:
    """Keep only the first bad rows, which are a fair sample because rows are shuffled."""
    kept_share = (overlap(rows, good) + 1) / (overlap(rows, bad) + 1)
    for word in range(int(kept_share * len(rows)) + 1, len(rows)):
        rows[word] &= good[word]


@kernel
def _redraw_condition(
    table: BinnedRows,
    body: CountingBody,
    condition: int,
    counter: Array,
    at_stake: Array,
    good: Array,
    workspace: _Workspace,
    settings: DrawSettings,
    state: Array,
) -> None:
    """Redraw each slot of a condition, with the number of tests that it needs, and keep its counter up to date."""
    features = body.features[condition]
    masks = body.masks[condition]
    first = integer_below(state, len(features))
    left_empty = 0
    for turn in range(len(features)):
        slot = (first + turn) % len(features)
        other_tests = _count_other_tests(features, slot)
        is_empty = features[slot] == NO_FEATURE
        # Empty slots are all alike, so few are tried.
        if is_empty and left_empty > min(other_tests, 1):
            continue
        _change_counter(table, features[slot], masks[slot], _SUBTRACT, counter, workspace.one_short)

        usual_need = max(body.needs[condition], 1)
        other_need = usual_need + 1
        if not is_empty and usual_need > 1 and uniform(state) < 0.5:
            other_need = usual_need - 1
        tries_both = other_need <= other_tests + 1 and (is_empty or uniform(state) < settings.other_need_share)

        best = -np.inf
        for attempt in range(2 if tries_both else 1):
            need = usual_need if attempt == 0 else other_need
            gain, feature, mask, need = _draw_slot(
                table, counter, need, other_tests, at_stake, good, workspace, settings, state
            )
            if gain > best:
                best = gain
                features[slot] = feature
                masks[slot] = mask
                body.needs[condition] = need

        _change_counter(table, features[slot], masks[slot], _ADD, counter, workspace.one_short)
        if features[slot] == NO_FEATURE:
            left_empty += 1
        if body.needs[condition] == 0:
            features[:] = NO_FEATURE
            counter[:] = 0
            return


@inlined
def _count_other_tests(features: Array, slot: int) -> int:
    count = 0
    for other in range(len(features)):
        if other != slot and features[other] != NO_FEATURE:
            count += 1
    return count


@kernel
def _draw_slot(
    table: BinnedRows,
    counter: Array,
    need: int,
    other_tests: int,
    at_stake: Array,
    good: Array,
    workspace: _Workspace,
    settings: DrawSettings,
    state: Array,
) -> tuple[float, int, np.uint64, int]:
    """Draw a test or none for a slot, where the ``counter`` holds the condition's other tests.

    Return the condition's gain with noise, the test's feature and mask, and the tests that the condition then needs.
    """
    met_anyway = workspace.met_anyway
    one_short = workspace.one_short
    _at_least(counter, need, at_stake, met_anyway)
    _at_least(counter, need - 1, at_stake, one_short)
    for word in range(len(one_short)):
        one_short[word] ^= met_anyway[word]
    sure_gain = 2 * overlap(met_anyway, good) - overlap(met_anyway, met_anyway)

    total = count_rows(table, workspace.histogram, one_short, good, workspace.counted, state)
    any_turn = Turns(may_rise=True, may_fall=True)
    gain, feature, mask = draw_test(
        table, workspace.histogram, total, settings.temperature, settings.penalty, any_turn, state
    )
    gain += settings.temperature * (gumbel(state) + settings.test_bonus)

    # With an empty slot, the rows that are one test short all pass if the need is lowered, and else all fail.
    lowers_need = total > 0 or need > other_tests
    gain_if_empty = total if lowers_need else 0
    if gain > gain_if_empty:
        return sure_gain + gain, feature, mask, need
    need_if_empty = need - 1 if lowers_need else need
    return float(sure_gain + gain_if_empty), NO_FEATURE, np.uint64(0), need_if_empty


@kernel
def cover_of(table: BinnedRows, body: CountingBody, word_count: int) -> Array:
    """Return the rows that a rule covers among those of the first words."""
    _, met = _evaluate(table, body, word_count)
    cover = np.full(word_count, ALL)
    _intersect(met, _NO_CONDITION, cover)
    return cover


@kernel
def _evaluate(table: BinnedRows, body: CountingBody, word_count: int) -> tuple[Array, Array]:
    """Return for each condition its counter, and the rows that meet it."""
    condition_count, slot_count = body.features.shape
    digit_count = int(math.log2(slot_count)) + 1
    counters = np.zeros((condition_count, digit_count, word_count), np.uint64)
    met = np.empty((condition_count, word_count), np.uint64)
    everything = np.full(word_count, ALL)
    for condition in range(condition_count):
        counter = counters[condition]
        for slot in range(slot_count):
            feature = body.features[condition, slot]
            _change_counter(table, feature, body.masks[condition, slot], _ADD, counter, met[condition])
        _at_least(counter, body.needs[condition], everything, met[condition])
    return counters, met


@kernel
def _change_counter(
    table: BinnedRows, feature: int, mask: np.uint64, direction: np.uint64, counter: Array, carry: Array
) -> None:
    """Add 1 for the rows that meet a test, or subtract it. ``carry`` is overwritten."""
    if feature == NO_FEATURE:
        return
    mark(table, feature, mask, carry)
    for digit in counter:
        for word in range(len(carry)):
            before = digit[word]
            digit[word] = before ^ carry[word]
            # Adding carries where the digit was 1, and subtracting borrows where it was 0.
            carry[word] &= before ^ direction


@kernel
def _at_least(counter: Array, need: int, within: Array, rows: Array) -> None:
    """Set ``rows`` to those of ``within`` whose count is at least ``need``."""
    if need >= 1 << len(counter):
        rows[:] = 0
        return
    for word in range(len(rows)):
        rows[word] = within[word]
    if need <= 0:
        return
    # From the lowest digit up, each digit in which the count differs from the need overrules those before it.
    for place in range(len(counter)):
        digit = counter[place]
        if (need >> place) & 1:
            for word in range(len(rows)):
                rows[word] &= digit[word]
        else:
            for word in range(len(rows)):
                rows[word] |= digit[word] & within[word]


@kernel
def _intersect(met: Array, ignored: np.int64, rows: Array) -> None:
    """Keep the ``rows`` that meet all conditions but the ``ignored`` one."""
    for condition in range(len(met)):
        if condition != ignored:
            for word in range(len(rows)):
                rows[word] &= met[condition, word]
