"""The kernels that send encoded rows through a compiled graph.

Rows go through in blocks of 64, so that the rows at a node are the bits of one word. A test is made on the whole block
at once, in a loop without branches that the compiler vectorises. Sparse rows are expanded one block at a time, and only
in the features that the graph reads.

Nothing here checks bounds: `rulelens.rules.storage` checks the indices in a graph, and the evaluator a matrix's width.
"""

import math

import numpy as np

from rulelens._core.bitsets import ALL, ONE, WORD_BITS, lowest_set_bit
from rulelens._core.kernels import as_index, inlined, kernel
from rulelens._core.matrix import Array, MatrixView
from rulelens.rules.program import CATEGORY_TERM, LEAF, NO_SLOT, SUM_TEST, THRESHOLD_TERM, Program

BLOCK_ROWS = WORD_BITS
_DESCENDING_ROWS = 128  # Enough to keep the processor busy, and few enough to stay in its nearest cache.
_CACHE_LINE_VALUES = 8
_MAX_FETCHED_ROW_VALUES = 64  # Of a wider row, a path reads too small a part to make fetching all of it pay.


@kernel
def find_leaves(
    program: Program, matrix: MatrixView, start: int, stop: int, edge_weights: Array, leaves: Array, path_sums: Array
) -> None:
    """Find the leaf of each row from ``start`` up to ``stop``, and add up the weights of the edges on its path.

    Parameters
    ----------
    edge_weights : int64 array of shape (nodes, 2, weights)
        The weights of each node's false and true edge. The last axis may be empty.
    leaves : int array of shape (rows,)
        Receives each row's leaf, as a node index.
    path_sums : int64 array of shape (rows, weights)
        Has the weights of each row's edges added to it.
    """
    nodes = program.nodes
    terms = program.terms
    category_flags = program.category_flags
    block, has_values = _empty_block(program)
    sum_slot = len(program.features)
    rows_at = np.zeros(len(nodes), np.uint64)
    for first_row in range(start, stop, BLOCK_ROWS):
        row_count = min(BLOCK_ROWS, stop - first_row)
        _load_block(program, matrix, first_row, row_count, block, has_values)
        rows_at[0] = ALL >> np.uint64(BLOCK_ROWS - row_count)

        # Edges only lead forwards, so all of a node's rows have arrived when its turn comes.
        for index in range(len(nodes)):
            rows = rows_at[index]
            if not rows:
                continue
            rows_at[index] = 0
            node = nodes[index]
            if node.kind == LEAF:
                while rows:
                    leaves[np.uint64(first_row) + lowest_set_bit(rows)] = index
                    rows &= rows - ONE
                continue

            slot = node.slot
            if node.kind == SUM_TEST:
                _add_terms(
                    terms,
                    category_flags,
                    as_index(node.first_term),
                    as_index(node.end_term),
                    block,
                    has_values,
                )
                slot = sum_slot
            met = _rows_above(block, slot, node.threshold, node.holds_if_missing)
            rows_at[np.uint64(node.if_true)] |= rows & met
            rows_at[np.uint64(node.if_false)] |= rows & ~met
            if edge_weights.shape[2]:
                _add_edge_weights(edge_weights, index, rows, met, first_row, path_sums)


@kernel
def descend(program: Program, successors: Array, matrix: MatrixView, start: int, stop: int, leaves: Array) -> None:
    """Do as `find_leaves` for dense rows in a tree of threshold tests, where a row meets few of the many nodes.

    All of a block's rows that are not yet at a leaf take one step in turn. No step branches or waits for the one before
    it, so the processor overlaps them. ``successors`` is as `compile_successors` returns it.
    """
    nodes = program.nodes
    moving = np.empty(_DESCENDING_ROWS, np.uint64)
    scratch = np.empty(1, np.int64)
    for first_row in range(start, stop, _DESCENDING_ROWS):
        moving_count = min(_DESCENDING_ROWS, stop - first_row)
        _fetch_rows(matrix, first_row, moving_count, scratch)
        for place in range(moving_count):
            moving[place] = first_row + place
            leaves[first_row + place] = 0
        while moving_count:
            for place in range(moving_count):
                row = moving[place]
                index = np.uint64(leaves[row])
                node = nodes[index]
                column = program.features[np.uint64(node.slot)]
                value = matrix.data[row * np.uint64(matrix.row_step) + np.uint64(column * matrix.column_step)]
                outcome = np.uint64(value > node.threshold) | np.uint64(math.isnan(value)) << ONE
                leaves[row] = successors[index, outcome]

            # In the loop above, these writes would make each row wait until the value of the one before is read.
            still_moving = np.uint64(0)
            for place in range(moving_count):
                row = moving[place]
                moving[still_moving] = row
                still_moving += np.uint64(nodes[np.uint64(leaves[row])].kind != LEAF)
            moving_count = as_index(still_moving)


@inlined
def _fetch_rows(matrix: MatrixView, first_row: int, row_count: int, scratch: Array) -> None:
    """Bring dense rows that lie one after another into the processor's cache.

    Memory gives them several times faster in their own order than in that of a tree's tests. A count is written to
    ``scratch`` only so that the compiler keeps the reading.
    """
    if not _CACHE_LINE_VALUES < matrix.row_step <= _MAX_FETCHED_ROW_VALUES:
        return
    stop = min((first_row + row_count) * matrix.row_step, len(matrix.data))
    positive_count = 0
    for position in range(first_row * matrix.row_step, stop, _CACHE_LINE_VALUES):
        positive_count += matrix.data[np.uint64(position)] > 0
    scratch[0] = positive_count


@kernel
def find_sums(program: Program, matrix: MatrixView, start: int, stop: int, sums: Array) -> None:
    """Write into ``sums`` the value of a program's only sum on each row from ``start`` up to ``stop``."""
    terms = program.terms
    category_flags = program.category_flags
    block, has_values = _empty_block(program)
    sum_slot = len(program.features)
    for first_row in range(start, stop, BLOCK_ROWS):
        row_count = min(BLOCK_ROWS, stop - first_row)
        _load_block(program, matrix, first_row, row_count, block, has_values)
        _add_terms(terms, category_flags, as_index(0), len(terms), block, has_values)
        for row in range(row_count):
            sums[first_row + row] = block[sum_slot, row]


@kernel
def find_highest_totals(
    program: Program,
    bases: Array,
    lines: Array,
    matrix: MatrixView,
    start: int,
    stop: int,
    winners: Array,
    totals: Array,
) -> None:
    """Add up a score on each row from ``start`` up to ``stop``.

    Parameters
    ----------
    bases, lines : ndarray
        As `compile_lines` returns them.
    winners : int array of shape (rows,)
        Receives the position of each row's highest total, and of equal ones the first.
    totals : array of shape (rows, totals)
        Receives the totals. The last axis may be empty.
    """
    terms = program.terms
    category_flags = program.category_flags
    block, has_values = _empty_block(program)
    block_totals = np.empty((len(bases), BLOCK_ROWS))
    meets_outer = np.zeros(BLOCK_ROWS, np.bool_)
    for first_row in range(start, stop, BLOCK_ROWS):
        row_count = min(BLOCK_ROWS, stop - first_row)
        _load_block(program, matrix, first_row, row_count, block, has_values)
        for position in range(len(bases)):
            for row in range(BLOCK_ROWS):
                block_totals[position, row] = bases[position]
        for index in range(len(lines)):
            _add_terms(terms, category_flags, index, index + 1, block, has_values)
            _add_line(lines, index, block, meets_outer, block_totals)

        for row in range(row_count):
            winner = 0
            for position in range(1, len(bases)):
                if block_totals[position, row] > block_totals[winner, row]:
                    winner = position
            winners[first_row + row] = winner
            for position in range(totals.shape[1]):
                totals[first_row + row, position] = block_totals[position, row]


@inlined
def _add_line(lines: Array, index: int, block: Array, meets_outer: Array, block_totals: Array) -> None:
    """Add a line's points to its total, given its input in the block's last slot. An outer line sets `meets_outer`."""
    input_slot = np.uint64(len(block) - 1)
    total = np.uint64(lines[index].total)
    points = lines[index].points
    if lines[index].is_negated:
        for row in range(BLOCK_ROWS):
            block[input_slot, row] = 1.0 - block[input_slot, row]
    if lines[index].is_inner:
        for row in range(BLOCK_ROWS):
            block_totals[total, row] += points * block[input_slot, row] if meets_outer[row] else 0.0
    else:
        for row in range(BLOCK_ROWS):
            block_totals[total, row] += points * block[input_slot, row]
            meets_outer[row] = block[input_slot, row] != 0.0


@kernel
def _empty_block(program: Program) -> tuple[Array, Array]:
    """Return room for a block's values, and for each feature's slot a flag that is false while it holds only zeros.

    A further, last slot takes the sum that is being tested.
    """
    slot_count = len(program.features)
    return np.zeros((slot_count + 1, BLOCK_ROWS)), np.zeros(slot_count, np.bool_)


@kernel
def _load_block(
    program: Program, matrix: MatrixView, first_row: int, row_count: int, block: Array, has_values: Array
) -> None:
    """Copy the rows' values of each feature in the program to its slot."""
    if len(matrix.indptr) == 0:
        for slot in range(len(program.features)):
            has_values[slot] = True
            first_value = first_row * matrix.row_step + program.features[slot] * matrix.column_step
            for row in range(row_count):
                # An unsigned index spares numba the check for a negative one.
                block[slot, row] = matrix.data[np.uint64(first_value + row * matrix.row_step)]
        return

    for slot in range(len(has_values)):
        if has_values[slot]:
            has_values[slot] = False
            for row in range(BLOCK_ROWS):
                block[slot, row] = 0.0
    for row in range(row_count):
        for entry in range(matrix.indptr[first_row + row], matrix.indptr[first_row + row + 1]):
            slot = program.slots[matrix.indices[entry]]
            if slot != NO_SLOT:
                block[slot, row] = matrix.data[entry]
                has_values[slot] = True


@inlined
def _add_terms(
    terms: Array, category_flags: Array, first_term: int, end_term: int, block: Array, has_values: Array
) -> None:
    """Put a sum's value on each row into the block's last slot, adding the terms from left to right."""
    sum_slot = len(has_values)
    for row in range(BLOCK_ROWS):
        block[sum_slot, row] = 0.0
    for position in range(first_term, end_term):
        term = terms[position]
        # Local copies let the compiler see that writing to the block does not change them.
        slot = np.uint64(term.slot)
        weight = term.weight
        if_missing = term.if_missing
        if term.kind == THRESHOLD_TERM:
            threshold = term.threshold
            for row in range(BLOCK_ROWS):
                value = block[slot, row]
                indicator = 1.0 if value > threshold else 0.0
                block[sum_slot, row] += weight * (if_missing if math.isnan(value) else indicator)
        elif term.kind == CATEGORY_TERM:
            first_flag = term.first_flag
            flag_count = np.float64(term.flag_count)
            for row in range(BLOCK_ROWS):
                value = block[slot, row]
                code = value if 0 <= value < flag_count else flag_count
                indicator = category_flags[np.uint64(first_flag + int(code))]
                block[sum_slot, row] += weight * (if_missing if math.isnan(value) else indicator)
        elif has_values[slot]:  # Zeros add nothing, and most words of a vocabulary occur in no row of a block.
            for row in range(BLOCK_ROWS):
                value = block[slot, row]
                block[sum_slot, row] += weight * (if_missing if math.isnan(value) else value)


@inlined
def _rows_above(block: Array, slot: int, threshold: float, holds_if_missing: bool) -> np.uint64:
    """Return as bits the rows whose value in a slot exceeds the threshold."""
    rows = np.uint64(0)
    # Every comparison with NaN is false, so a missing value meets the first form of the test and fails the second.
    if holds_if_missing:
        for row in range(BLOCK_ROWS):
            rows |= np.uint64(not block[np.uint64(slot), row] <= threshold) << np.uint64(row)
    else:
        for row in range(BLOCK_ROWS):
            rows |= np.uint64(block[np.uint64(slot), row] > threshold) << np.uint64(row)
    return rows


@kernel
def _add_edge_weights(
    edge_weights: Array, node: int, rows: np.uint64, met: np.uint64, first_row: int, path_sums: Array
) -> None:
    """Add to each of the rows at a node the weights of the edge by which it leaves."""
    while rows:
        row = lowest_set_bit(rows)
        outcome = (met >> row) & ONE
        for weight in range(edge_weights.shape[2]):
            path_sums[np.uint64(first_row) + row, weight] += edge_weights[node, outcome, weight]
        rows &= rows - ONE
