"""Nested rules as one array of steps, in the order in which they are read.

A step is a test or an answer, at a depth, like a line of indented code. A test's *block* is the following steps of
greater depth, and a row that fails the test skips it. The first answer that a row reaches decides it. Lists and trees
are special cases, so one search serves all three.
"""

import numpy as np

from rulelens._core.bitsets import ALL, WORD_BITS, overlap
from rulelens._core.kernels import as_index, inlined, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows, mark
from rulelens.extractors.distill.drawing import NO_FEATURE

STEP = np.dtype(
    [
        ("mask", "u8"),
        ("negation", "u8"),  # `ALL` if the test is the opposite of the one in ``source``, and otherwise 0.
        ("feature", "i4"),  # `NO_FEATURE` in an answer.
        ("label", "i4"),  # An answer's class index.
        ("depth", "i4"),
        ("end", "i4"),  # The position after the step's block.
        ("length", "i4"),
        ("source", "i4"),  # Where the rows that meet the test are, in an array of sets called ``met``.
    ],
    align=True,
)

# In a list no test is shared. In a tree every block decides all the rows that enter it.
LIST = 0
TREE = 1
NESTED = 2
# A rule set is a list that keeps its default class and has no rule for it, so that no rule is an exception to another.
RULE_SET = 3

_BEYOND_ANY_DEPTH = 2**30


def constant(label: int) -> Array:
    """Return the program that gives every row one class."""
    program = np.zeros(1, STEP)
    program["feature"] = NO_FEATURE
    program["label"] = label
    program["end"] = 1
    return program


@inlined
def is_test(program: Array, position: int) -> bool:
    """Tell a test from an answer."""
    return bool(program[position].feature != NO_FEATURE)


@kernel
def tidy(program: Array) -> Array:
    """Drop the steps that follow an answer in its block, and tests with empty blocks; then set each ``end``.

    The array is changed in place, and the part of it that is still in use is returned.
    """
    count = 0
    unreachable_depth = _BEYOND_ANY_DEPTH
    for position in range(len(program)):
        depth = program[position].depth
        if depth >= unreachable_depth:
            continue
        unreachable_depth = _BEYOND_ANY_DEPTH if is_test(program, position) else depth
        while count > 0 and is_test(program, count - 1) and program[count - 1].depth >= depth:
            count -= 1
        program[count] = program[position]
        count += 1

    for position in range(count - 1, -1, -1):
        end = position + 1
        while end < count and program[end].depth > program[position].depth:
            end = program[end].end
        program[position].end = end
    return program[:count]


@kernel
def size_of(steps: Array) -> tuple[int, int]:
    """Return the length of some steps, and the number of answers among them."""
    length = 0
    rule_count = 0
    for position in range(len(steps)):
        length += steps[position].length
        rule_count += not is_test(steps, position)
    return length, rule_count


@kernel
def keeps_form(program: Array, form: int, max_depth: int) -> bool:
    """Tell whether a tidy program decides every row, has the form, and nests no more tests than ``max_depth``."""
    if program[-1].depth != 0 or is_test(program, len(program) - 1):
        return False
    for position in range(len(program) - 1):
        step = program[position]
        if step.depth > max_depth:
            return False
        is_shared = is_test(program, position) and program[position + 1].end != step.end
        if is_shared and form in (LIST, RULE_SET):
            return False
        ends_in_answer = program[step.end - 1].depth == step.depth + 1
        if is_shared and form == TREE and not ends_in_answer:
            return False
    return True


@kernel
def mark_tests(table: BinnedRows, program: Array, met: Array) -> None:
    """Put the rows that meet each test into ``met``, at the test's own position."""
    for position in range(len(program)):
        step = program[position]
        step.source = position
        step.negation = 0
        if is_test(program, position):
            mark(table, as_index(step.feature), step.mask, met[position])


@kernel
def find_correct(program: Array, met: Array, of_class: Array, correct: Array) -> int:
    """Set ``correct[i]`` to the rows that would get their own class if they were read from step ``i`` on.

    Return the number of rows that the program gets wrong. Only as many rows count as ``correct`` has room for.
    """
    words = correct.shape[1]
    for position in range(len(program) - 1, -1, -1):
        step = program[position]
        if step.feature != NO_FEATURE:
            source = step.source
            negation = step.negation
            after = step.end
            for word in range(words):
                meets = met[source, word] ^ negation
                correct[position, word] = (meets & correct[position + 1, word]) | (~meets & correct[after, word])
        else:
            label = step.label
            for word in range(words):
                correct[position, word] = of_class[label, word]
    return WORD_BITS * words - overlap(correct[0], correct[0])


@kernel
def find_arrivals(program: Array, met: Array) -> Array:
    """Return the set of rows that arrive at each step."""
    arrivals = np.zeros((len(program), met.shape[1]), np.uint64)
    arrivals[0] = ALL
    for position in range(len(program)):
        step = program[position]
        if is_test(program, position):
            for word in range(met.shape[1]):
                meets = met[step.source, word] ^ step.negation
                arrivals[position + 1, word] |= arrivals[position, word] & meets
                arrivals[step.end, word] |= arrivals[position, word] & ~meets
    return arrivals
