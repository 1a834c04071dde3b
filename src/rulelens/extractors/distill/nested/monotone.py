"""Where a test on a monotone column may stand in a program.

A row that comes to meet a test may get an answer from the test's block, in place of one from the steps after it. So a
rising test is allowed if no answer in its block is earlier than any that can follow, and a falling one if none is
later. If that holds for every test, then no change in any number of them can move a row's answer the wrong way.
"""

import numpy as np

from rulelens._core.kernels import as_index, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows
from rulelens.extractors.distill.drawing import Turns
from rulelens.extractors.distill.monotone import FALLING, RISING, turn_of
from rulelens.extractors.distill.nested.program import is_test, tidy

NO_BREACH = -1


@kernel
def allowed_turns(block: Array, following: Array) -> Turns:
    """Return the turns that a test may have, given the steps of its block and all steps after them."""
    earliest_inside, latest_inside = _class_range(block, np.bool_(False))
    earliest_after, latest_after = _class_range(following, np.bool_(True))
    return Turns(may_rise=earliest_inside >= latest_after, may_fall=latest_inside <= earliest_after)


@kernel
def _class_range(steps: Array, only_reachable: np.bool_) -> tuple[int, int]:
    """Return the earliest and latest class among the answers of some steps, or among those reached from the first."""
    earliest = np.iinfo(np.int32).max
    latest = -1
    depth = steps[0].depth
    for position in range(len(steps)):
        depth = min(depth, steps[position].depth)
        if is_test(steps, position):
            continue
        earliest = min(earliest, steps[position].label)
        latest = max(latest, steps[position].label)
        # No test stands before this answer that a row could fail.
        if only_reachable and steps[position].depth == depth:
            break
    return earliest, latest


@kernel
def first_breach(table: BinnedRows, program: Array) -> int:
    """Return the position of the first test that turns in a way that is not allowed there, or `NO_BREACH`."""
    for position in range(len(program)):
        step = program[position]
        if not is_test(program, position) or table.directions[step.feature] == 0:
            continue
        turn = turn_of(table, as_index(step.feature), step.mask)
        turns = allowed_turns(program[position + 1 : step.end], program[step.end :])
        if (turn == RISING and not turns.may_rise) or (turn == FALLING and not turns.may_fall):
            return position
    return NO_BREACH


@kernel
def without_breaches(table: BinnedRows, program: Array) -> Array:
    """Return a tidy program without the tests that are not allowed where they stand, and without their blocks.

    As in `tidy`, the array is changed in place.
    """
    position = first_breach(table, program)
    while position != NO_BREACH:
        block_size = program[position].end - position
        for later in range(position, len(program) - block_size):
            program[later] = program[later + block_size]
        program = tidy(program[: len(program) - block_size])
        position = first_breach(table, program)
    return program
