"""A tree that is grown best first by entropy, as a start for the annealing.

With many classes, a good first test often corrects no row by itself. Annealing counts errors, and so is slow to find
such tests.
"""

import math

import numpy as np

from rulelens._core.bitsets import ALL, ONE, overlap
from rulelens._core.deadline import Deadline
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import RARE_CODE, BinnedRows, lowest_bits, mark
from rulelens.extractors.distill.nested.program import constant, tidy

_MAX_WORDS = 128  # Some 8,000 rows are enough for a start.


def greedy_tree(table: BinnedRows, max_length: int, max_depth: int, deadline: Deadline) -> Array:
    """Return the program of a tree whose tests are thresholds or single categories."""
    words = min(table.of_class.shape[1], _MAX_WORDS)
    all_rows = np.full(words, ALL)
    # For each step, the rows that arrive there and their best split. A test has no split left to offer.
    program = _answer(table, all_rows, depth=0)
    rows = [all_rows]
    splits = [_best_split(table, all_rows)]
    for _ in range(max_length):
        gains = [gain if step["depth"] < max_depth else 0 for (gain, _, _), step in zip(splits, program, strict=True)]
        position = int(np.argmax(gains))
        if gains[position] <= 0 or deadline.passed:
            break
        _, feature, mask = splits[position]
        met = np.empty(words, np.uint64)
        mark(table, feature, np.uint64(mask), met)
        inside = rows[position] & met
        outside = rows[position] & ~met

        depth = program["depth"][position]
        test = program[position : position + 1].copy()
        test["feature"] = feature
        test["mask"] = mask
        test["length"] = 1
        answers = [_answer(table, inside, depth + 1), _answer(table, outside, depth)]
        program = np.concatenate([program[:position], test, *answers, program[position + 1 :]], dtype=program.dtype)
        rows[position : position + 1] = [rows[position], inside, outside]
        splits[position : position + 1] = [
            (0.0, feature, mask),
            _best_split(table, inside),
            _best_split(table, outside),
        ]
    return tidy(program)


def _answer(table: BinnedRows, rows: Array, depth: int) -> Array:
    """Return the step that gives these rows their commonest class."""
    step = constant(int(np.argmax([overlap(rows, own) for own in table.of_class])))
    step["depth"] = depth
    return step


@kernel
def _best_split(table: BinnedRows, rows: Array) -> tuple[float, int, np.uint64]:
    """Return the most that a test lowers the rows' entropy, with its feature and mask."""
    by_class = np.empty((len(table.of_class), len(rows)), np.uint64)
    counts = np.empty(len(by_class))
    for label in range(len(by_class)):
        for word in range(len(rows)):
            by_class[label, word] = rows[word] & table.of_class[label, word]
        counts[label] = overlap(by_class[label], rows)
    before = _entropy(counts)

    best = (0.0, 0, ONE)
    met = np.empty_like(rows)
    inside = np.empty_like(counts)
    for feature in range(len(table.common)):
        range_count = table.starts[feature + 1] - table.starts[feature] - table.has_missing[feature]
        is_category = table.is_category[feature]
        for offset in range(min(range_count, RARE_CODE) if is_category else range_count - 1):
            mask = ONE << np.uint64(offset) if is_category else lowest_bits(offset + 1)
            mark(table, feature, mask, met)
            for label in range(len(by_class)):
                inside[label] = overlap(by_class[label], met) if counts[label] > 0 else 0
            gain = before - _entropy(inside) - _entropy(counts - inside)
            if gain > best[0]:
                best = (gain, feature, mask)
    return best


@kernel
def _entropy(counts: Array) -> float:
    """Return the entropy of some rows' classes, times their number."""
    total = counts.sum()
    entropy = 0.0
    for count in counts:
        if count > 0:
            entropy -= count * math.log(count / total)
    return entropy
