"""One pass over a program that draws every step anew, given all the others, and adds new ones.

This is alternating optimisation, as in TAO (Carreira-Perpiñán and Tavallali, 2018), with random choices in place of
the best ones. The pass reads the old program from the top and writes a new one. What follows a step is still
unchanged when the step is drawn, so the rows that it gets right need to be found only once, before the pass.
"""

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL, ONE, WORD_BITS, lowest_set_bit, overlap, popcount
from rulelens._core.kernel_random import integer_below, uniform
from rulelens._core.kernels import as_index, inlined, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows, mark, mask_length
from rulelens.extractors.distill.drawing import NO_FEATURE, WORK, Turns, count_rows, draw_test, gumbel
from rulelens.extractors.distill.nested.monotone import allowed_turns
from rulelens.extractors.distill.nested.program import NESTED, RULE_SET, TREE, is_test, size_of, tidy
from rulelens.extractors.distill.tuning import SweepTuning

_STEP_WORK = 200  # Of drawing one step, beside its passes over sets of rows.
_PASSES_PER_STEP = 4


class Objective(NamedTuple):
    """What a move may do, and what it is charged. The temperature and the penalties are in rows."""

    form: int
    max_depth: int
    temperature: float
    penalty: float
    """For each unit of length."""
    rule_penalty: float


class _Scratch(NamedTuple):
    """Arrays that every draw reuses."""

    histogram: Array
    counted: Array
    stake: Array
    """The rows whose class depends on the test that is drawn."""
    met: Array


@kernel
def sweep(
    table: BinnedRows,
    program: Array,
    met: Array,
    correct: Array,
    objective: Objective,
    tuning: SweepTuning,
    state: Array,
) -> Array:
    """Return the program after one pass. ``met`` and ``correct`` are as `mark_tests` and `find_correct` left them."""
    words = met.shape[1]
    scratch = _Scratch(
        np.zeros(table.starts[-1], np.int32),
        np.empty(words, np.uint64),
        np.empty(words, np.uint64),
        np.empty(words, np.uint64),
    )
    # Each old step can gain a rule and a test in front of it.
    written = np.zeros(len(program) * (tuning.new_rule_tests + 3), program.dtype)
    count = 0
    # The blocks that are open: where each ends in the old program, and the rows that skip it.
    block_ends = np.empty(objective.max_depth, np.int64)
    skipping = np.empty((objective.max_depth, words), np.uint64)
    depth = 0
    arriving = np.empty(words, np.uint64)
    arriving[:] = ALL
    new_rule_chance = tuning.new_rule_chance + tuning.extra_new_rules / len(program)

    is_monotone = table.directions.any()
    turns = Turns(may_rise=True, may_fall=True)

    position = 0
    may_add = True
    while True:
        while depth > 0 and block_ends[depth - 1] <= position:
            depth -= 1
            for word in range(words):
                arriving[word] |= skipping[depth, word]
        limit = block_ends[depth - 1] if depth > 0 else len(program) - 1

        if may_add and uniform(state) < new_rule_chance:
            continues_conjunction = depth > 0 and is_test(program, position) and program[position].end == limit
            if depth == 0 or objective.form == NESTED or (objective.form == TREE and not continues_conjunction):
                following = program[position:]
                room = written[count:]
                count += _add_rule(
                    table,
                    arriving,
                    correct[position],
                    following,
                    room,
                    as_index(depth),
                    objective,
                    tuning,
                    scratch,
                    state,
                )

        can_wrap = position < limit and (is_test(program, position) or objective.form == NESTED)
        is_new = may_add and can_wrap and uniform(state) < tuning.new_test_chance
        may_add = not is_new
        if not is_new and not is_test(program, position):
            label = as_index(program[position].label)
            if objective.form != RULE_SET:
                label = _commonest_class(table, arriving, label)
            _write_answer(written[count], label, depth)
            count += 1
            if depth == 0:
                return tidy(written[:count])
            arriving[:] = 0
            position = limit
            continue

        body = position if is_new else position + 1
        end = as_index(program[position].end)
        if objective.form == NESTED and is_new:
            end = _any_end(program, body, limit, state)
        elif objective.form == NESTED:
            for word in range(words):
                scratch.stake[word] = arriving[word] & ~met[position, word]
            end = _draw_end(program, correct, scratch.stake, body, limit, objective.temperature, state)

        for word in range(words):
            scratch.stake[word] = arriving[word] & (correct[body, word] ^ correct[end, word])
        total = _count_stake(table, correct[body], _bad_weight(objective, tuning), scratch, state)
        if is_monotone:
            turns = allowed_turns(program[body:end], program[end:])
        gain, feature, mask = draw_test(
            table, scratch.histogram, total, objective.temperature, objective.penalty, turns, state
        )

        # The test competes with letting every row into its block, and with dropping the block.
        with_test = gain + objective.temperature * gumbel(state) if depth < objective.max_depth else -np.inf
        without_test = total + objective.temperature * gumbel(state)
        without_block = -np.inf
        if not is_new:
            without_block = cost_of(program[body:end], objective) + objective.temperature * gumbel(state)
        if without_block >= max(with_test, without_test):
            position = end
            continue
        if with_test > without_test:
            _write_test(written[count], table, feature, mask, depth)
            count += 1
            mark(table, feature, mask, scratch.met)
            for word in range(words):
                skipping[depth, word] = arriving[word] & ~scratch.met[word]
                arriving[word] &= scratch.met[word]
            block_ends[depth] = end
            depth += 1
        position = body


@kernel
def cost_of(steps: Array, objective: Objective) -> float:
    """Return the penalties that some steps are charged."""
    length, rule_count = size_of(steps)
    return objective.penalty * length + objective.rule_penalty * rule_count


@inlined
def _write_test(step: np.record, table: BinnedRows, feature: int, mask: np.uint64, depth: int) -> None:
    step["feature"] = feature
    step["mask"] = mask
    step["depth"] = depth
    step["length"] = mask_length(table, feature, mask)


@inlined
def _write_answer(step: np.record, label: int, depth: int) -> None:
    step["feature"] = NO_FEATURE
    step["label"] = label
    step["depth"] = depth
    step["length"] = 0


@inlined
def _bad_weight(objective: Objective, tuning: SweepTuning) -> int:
    """Return how much a row counts that a rule covers wrongly, against one that it covers rightly."""
    return tuning.rule_set_caution if objective.form == RULE_SET else 1


@kernel
def _count_stake(table: BinnedRows, good: Array, bad_weight: int, scratch: _Scratch, state: Array) -> int:
    """Make the histogram that of the rows at stake, and return its total."""
    state[WORK] += np.uint64(_STEP_WORK + _PASSES_PER_STEP * len(good))
    for word in range(len(good)):
        scratch.counted[word] = 0
    extra = 0
    if bad_weight > 1:
        bad = scratch.met
        for word in range(len(good)):
            bad[word] = scratch.stake[word] & ~good[word]
        extra = (bad_weight - 1) * count_rows(table, scratch.histogram, bad, good, scratch.counted, state)
        for index in range(len(scratch.histogram)):
            scratch.histogram[index] *= bad_weight
    return extra + count_rows(table, scratch.histogram, scratch.stake, good, scratch.counted, state)


@kernel
def _commonest_class(table: BinnedRows, rows: Array, present: int) -> int:
    """Return the class of most of the rows, and the present one among equals."""
    commonest = as_index(present)
    most = overlap(rows, table.of_class[present])
    if 2 * most < overlap(rows, rows):
        for label in range(len(table.of_class)):
            count = overlap(rows, table.of_class[label])
            if count > most:
                most = count
                commonest = label
    return commonest


@kernel
def _any_end(program: Array, body: int, limit: int, state: Array) -> int:
    """Return one of the places up to ``limit`` at which a block that starts at ``body`` can end, all as likely."""
    chosen = body
    end = body
    seen = 0
    while end < limit:
        end = program[end].end
        seen += 1
        if uniform(state) * seen < 1:
            chosen = end
    return chosen


@kernel
def _draw_end(
    program: Array, correct: Array, failing: Array, body: int, limit: int, temperature: float, state: Array
) -> int:
    """Draw where a block ends, by how many of the rows that fail its test then get their class."""
    chosen = body
    best = -np.inf
    end = body
    while end < limit:
        end = program[end].end
        value = overlap(failing, correct[end]) + temperature * gumbel(state)
        state[WORK] += np.uint64(len(failing) // 2)
        if value > best:
            best = value
            chosen = end
    return chosen


@kernel
def _any_row(rows: Array, state: Array) -> int:
    """Return a random row of a set that is not empty."""
    word = integer_below(state, len(rows))
    while rows[word] == 0:
        word = (word + 1) % len(rows)
    bits = rows[word]
    for _ in range(integer_below(state, as_index(popcount(bits)))):
        bits &= bits - ONE
    return WORD_BITS * word + as_index(lowest_set_bit(bits))


@kernel
def _add_rule(
    table: BinnedRows,
    arriving: Array,
    correct: Array,
    following: Array,
    room: Array,
    depth: int,
    objective: Objective,
    tuning: SweepTuning,
    scratch: _Scratch,
    state: Array,
) -> int:
    """Grow a rule for the class of a random row that could be fixed, and keep as many of its tests as pay best.

    It would stand before the ``following`` steps. If it pays at all, it is written into ``room`` and its rows leave
    ``arriving``. Return the steps written.
    """
    words = len(arriving)
    fixable = scratch.stake
    default_label = following[-1].label
    for word in range(words):
        fixable[word] = arriving[word] & ~correct[word]
        if objective.form == RULE_SET:
            fixable[word] &= ~table.of_class[default_label, word]
    if overlap(fixable, fixable) <= objective.penalty:
        return 0
    label = table.labels[_any_row(fixable, state)]
    good = np.empty(words, np.uint64)
    bad = np.empty(words, np.uint64)
    for word in range(words):
        good[word] = fixable[word] & table.of_class[label, word]
        bad[word] = arriving[word] & correct[word] & ~table.of_class[label, word]
    bad_weight = _bad_weight(objective, tuning)
    _write_answer(room[0], label, depth)
    turns = allowed_turns(room[:1], following)

    # If bad rows far outnumbered good ones, no first test would gain. So the two are balanced while the rule grows.
    bad_per_good = math.exp(math.log(tuning.max_bad_per_good) * uniform(state))
    covered = arriving.copy()
    best_covered = covered
    best_gain = 0.0
    best_count = 0
    cost = objective.rule_penalty
    for count in range(min(tuning.new_rule_tests, objective.max_depth - depth)):
        good_count = overlap(covered, good)
        bad_count = overlap(covered, bad)
        can_improve = good_count - cost - objective.penalty > best_gain
        if not can_improve or (count > 0 and bad_weight * bad_count <= objective.penalty):
            break
        balance = bad_per_good * (good_count + 1) / (bad_count + 1)
        bad_words = balance * words
        word = integer_below(state, words)
        for turn in range(words):
            scratch.stake[word] = covered[word] & (good[word] | bad[word] if turn < bad_words else good[word])
            word = word + 1 if word + 1 < words else 0

        temperature = objective.temperature + tuning.new_rule_noise * good_count * uniform(state) ** 2
        total = _count_stake(table, good, min(max(int(balance), 1), bad_weight), scratch, state)
        _, feature, mask = draw_test(table, scratch.histogram, total, temperature, objective.penalty, turns, state)
        if feature == NO_FEATURE:
            break
        _write_test(room[count], table, feature, mask, depth + count)
        mark(table, feature, mask, scratch.met)
        for word in range(words):
            covered[word] &= scratch.met[word]
        cost += objective.penalty * room[count].length
        gain = overlap(covered, good) - bad_weight * overlap(covered, bad) - cost
        if gain > best_gain:
            best_gain = gain
            best_count = count + 1
            best_covered = covered.copy()

    if best_count == 0:
        return 0
    _write_answer(room[best_count], label, depth + best_count)
    for word in range(words):
        arriving[word] &= ~best_covered[word]
    return best_count + 1
