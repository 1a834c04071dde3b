"""Random changes to the order and nesting of a program's steps, which a sweep cannot make."""

import numpy as np

from rulelens._core.kernel_random import integer_below, uniform
from rulelens._core.kernels import as_index, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows, opposite
from rulelens.extractors.distill.nested.program import is_test, tidy
from rulelens.extractors.distill.tuning import MoveTuning

_NOWHERE = -1


@kernel
def shuffle_conjunctions(program: Array, state: Array) -> None:
    """Swap some neighbouring tests that must both hold. That changes no answer, but only the first can be shared."""
    for position in range(len(program) - 1):
        first = program[position]
        second = program[position + 1]
        are_joined = is_test(program, position + 1) and is_test(program, position) and first.end == second.end
        if are_joined and uniform(state) < 0.5:
            pair = program[position : position + 2].copy()
            _copy_steps(pair[1:], program, position, as_index(-1))
            _copy_steps(pair[:1], program, position + 1, as_index(1))


@kernel
def rearranged(table: BinnedRows, program: Array, tuning: MoveTuning, state: Array) -> Array:
    """Return a copy with one random change, which may break the form; or no steps, if the change was not possible."""
    start = integer_below(state, len(program) - 1)
    if not is_test(program, start):
        return program[:0]
    if uniform(state) < tuning.negate_chance:
        return _negated(table, program, start)
    if is_test(program, start + 1) and uniform(state) < tuning.share_chance:
        # The block leaves its first test behind, and goes under another on the same feature.
        return _moved(program, start, start + 1, _inside_a_like_test(program, start, state))
    target = integer_below(state, len(program))
    if uniform(state) < 0.5:
        target = start - tuning.near_steps + integer_below(state, program[start].end - start + 2 * tuning.near_steps)
    return _moved(program, start, start, target)


@kernel
def _negated(table: BinnedRows, program: Array, start: int) -> Array:
    """Turn a test into its opposite, and swap its block with what follows it at its own depth."""
    end = program[start].end
    stop = end
    while stop < len(program) and program[stop].depth >= program[start].depth:
        stop += 1
    if stop == end:
        return program[:0]
    changed = program.copy()
    changed[start].mask = opposite(table, as_index(program[start].feature), program[start].mask)
    changed[start].negation = ~program[start].negation
    count = _copy_steps(program[end:stop], changed, start + 1, as_index(1))
    _copy_steps(program[start + 1 : end], changed, count, as_index(-1))
    return tidy(changed)


@kernel
def _inside_a_like_test(program: Array, start: int, state: Array) -> int:
    """Return the position after a random other test on the same feature, or `_NOWHERE`."""
    chosen = _NOWHERE
    seen = 0
    for position in range(len(program)):
        is_elsewhere = position < start or position >= program[start].end
        if is_elsewhere and program[position].feature == program[start].feature:
            seen += 1
            if uniform(state) * seen < 1:
                chosen = position + 1
    return chosen


@kernel
def _moved(program: Array, start: int, first_kept: int, target: int) -> Array:
    """Take out the step at ``start`` with its block, and put them from ``first_kept`` on in front of ``target``."""
    end = program[start].end
    if target < 0 or target >= len(program) or start <= target < end:
        return program[:0]
    changed = np.empty_like(program)
    count = as_index(0)
    for position in range(len(program)):
        if position == target:
            deeper = program[target].depth - program[first_kept].depth
            count = _copy_steps(program[first_kept:end], changed, count, deeper)
        if not start <= position < end:
            changed[count] = program[position]
            count += 1
    return tidy(changed[:count])


@kernel
def _copy_steps(steps: Array, destination: Array, position: int, deeper: int) -> int:
    """Copy steps to a position, that much deeper, and return the position after them."""
    for offset in range(len(steps)):
        destination[position + offset] = steps[offset]
        destination[position + offset].depth += deeper
    return position + len(steps)
