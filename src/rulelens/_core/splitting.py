"""Splitting rows into folds or a held-back part, so that no row is scored by a fit on a copy of itself.

Every split in rulelens is made here. `copy_groups` finds the identical rows that must stay together,
`stratified_parts` makes folds, and `hold_back` makes a single split.

scikit-learn's ``StratifiedKFold`` and ``StratifiedGroupKFold`` are not used. They refuse data in which every class
has fewer rows than there are folds, and they would assign rows differently from the folds of stored runs.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array

# Some rows recur because they are common cases, which new data will repeat too. Holding all their copies back would
# score the rules on a situation that they will never meet, so such rows are split one by one. A recurring row is
# a common case in these three situations:
# 1. The table has at most this many distinct rows, with at least this many copies of each on average.
_FEW_CASES = 50
_MANY_COPIES = 10
# 2. The table has fewer distinct rows than this, which is too few to fill the folds.
_MIN_DISTINCT_ROWS = 10
# 3. The row has more than `_MANY_COPIES` copies, and they are over this share of the table: one of five folds.
_FOLD_SHARE = 0.2

_FOLD_STRATA = 20  # With this many ranges, each fold gets its share of a skewed number's tail.
_VALUES_PER_BLOCK = 2**18  # Dense rows are hashed in blocks that stay in the processor's cache.
_TIE_BREAK_WEIGHT = 1e-9  # Small enough to count only where all else is equal.


def row_hashes(rows: Any) -> Array:
    """Return a 64-bit hash of each row of a DataFrame, or of a dense or CSR matrix.

    A matrix has the same hashes whether it is dense or sparse.
    """
    if isinstance(rows, pd.DataFrame):
        return pd.util.hash_pandas_object(rows, index=False).to_numpy()

    # A row's hash is the sum, modulo 2**64, of each value's hash times a factor for its column. The factors are odd,
    # because only then do different values give different products.
    row_count, column_count = rows.shape
    column_factors = pd.util.hash_array(np.arange(1, column_count + 1)) | np.uint64(1)
    if sparse.issparse(rows):
        products = _value_hashes(rows.data) * column_factors[rows.indices]
        running_totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(products)])
        return np.diff(running_totals[rows.indptr])

    hashes = np.empty(row_count, np.uint64)
    rows_per_block = _VALUES_PER_BLOCK // column_count + 1
    for start in range(0, row_count, rows_per_block):
        block = slice(start, start + rows_per_block)
        hashes[block] = _value_hashes(rows[block]) @ column_factors
    return hashes


def _value_hashes(values: Array) -> Array:
    """Hash numbers so that equal ones, and all NaNs, have one hash. Zero has the hash 0, as if it were not stored."""
    without_negative_zero = values + 0.0
    normalised = np.where(np.isnan(values), np.nan, without_negative_zero)
    return pd.util.hash_array(normalised.ravel()).reshape(values.shape)


def copy_groups(rows: Any) -> Array | None:
    """Find the identical rows that a split must keep together.

    Parameters
    ----------
    rows : DataFrame, array or CSR matrix
        The rows to split.

    Returns
    -------
    array or None
        A group number for each row, which its copies share unless it is a common case (see `is_common_case`).
        None if every row is alone in its group.
    """
    return copy_groups_of_hashes(row_hashes(rows))


def copy_groups_of_hashes(hashes: Array) -> Array | None:
    """Return what `copy_groups` does, given the rows' hashes."""
    groups, _ = pd.factorize(hashes)
    is_common = _in_common_group(groups)
    first_unused = groups.max() + 1
    groups[is_common] = first_unused + np.arange(is_common.sum())
    largest_size = np.bincount(groups).max()
    return groups if largest_size > 1 else None


def is_common_case(hashes: Array) -> Array:
    """Return a mask of the rows that recur so often that their copies need not be kept together."""
    groups, _ = pd.factorize(hashes)
    return _in_common_group(groups)


def _in_common_group(groups: Array) -> Array:
    sizes = np.bincount(groups)
    distinct_count = len(sizes)
    has_few_cases = distinct_count <= _FEW_CASES and sizes.mean() >= _MANY_COPIES
    if has_few_cases or distinct_count < _MIN_DISTINCT_ROWS:
        return sizes[groups] > 1
    rows_in_a_fold = _FOLD_SHARE * len(groups)
    return sizes[groups] > max(_MANY_COPIES, rows_in_a_fold)


def quantile_ranges(numbers: Array, count: int = _FOLD_STRATA) -> Array:
    """Cut numbers into ranges of about equal size, which can stand in for classes.

    Parameters
    ----------
    numbers : array
        A number for each row.
    count : int
        The most ranges. There are fewer if many numbers are equal, since those share a range.

    Returns
    -------
    array
        Each row's range, counted from 0 for the lowest.

    Examples
    --------
    >>> quantile_ranges(np.array([0.5, 900.0, 0.7, 3.0]), count=2).tolist()
    [0, 1, 0, 1]
    """
    ranks = pd.Series(numbers).rank().to_numpy()
    shares_below = (ranks - 0.5) / len(ranks)
    ranges, _ = pd.factorize(np.floor(shares_below * count), sort=True)
    return ranges


def stratified_parts(
    strata: Array, parts: int, seed: int, groups: Array | None = None, copies: Array | None = None
) -> Array:
    """Divide rows into parts, such as folds, that have about the same share of each class.

    Parameters
    ----------
    strata : array
        Each row's class. Every class is spread as evenly as its size allows.
    parts : int
        The number of parts.
    seed : int
        Decides the order in which rows are assigned.
    groups : array, optional
        Each row's group. A group stays within one part.
    copies : array, optional
        A number that identical rows share. Without ``groups``, they stay within one part.

    Returns
    -------
    array
        Each row's part, from 0.

    Examples
    --------
    >>> labels = np.array(["a", "a", "a", "a", "b", "b"])
    >>> part = stratified_parts(labels, parts=2, seed=0)
    >>> labels[part == 0].tolist()
    ['a', 'a', 'b']
    """
    # A unit is what is assigned as a whole: a group, the copies of a row, or a single row.
    class_of_row = _numbered(strata)
    if groups is not None:
        unit_of_row = _numbered(groups)
    elif copies is not None:
        unit_of_row = _numbered(copies)
    else:
        unit_of_row = np.arange(len(strata))
    unit_sizes = np.bincount(unit_of_row)
    shuffled_units = np.random.default_rng(seed).permutation(len(unit_sizes))
    part_of_unit = np.empty(len(unit_sizes), np.intp)

    # Units of several rows go first, from the largest down, so that smaller ones can even out the parts.
    is_group = (unit_sizes[shuffled_units] > 1) | (groups is not None)
    group_units = shuffled_units[is_group]
    group_units = group_units[np.argsort(-unit_sizes[group_units], kind="stable")]
    class_counts = sparse.csr_array((np.ones(len(strata)), (unit_of_row, class_of_row)))
    class_shares = class_counts[group_units].toarray() / np.bincount(class_of_row)
    part_of_group, part_loads = _assign_groups(class_shares, parts)
    part_of_unit[group_units] = part_of_group

    class_of_unit = np.empty(len(unit_sizes), np.intp)
    class_of_unit[unit_of_row] = class_of_row
    single_units = shuffled_units[~is_group]
    part_of_unit[single_units] = _assign_in_turn(class_of_unit[single_units], part_loads)
    return part_of_unit[unit_of_row]


def _numbered(values: Array) -> Array:
    """Replace each value by its position among the sorted distinct values."""
    _, positions = np.unique(values, return_inverse=True)
    return positions


def _assign_groups(class_shares: Array, parts: int) -> tuple[Array, Array]:
    """Give each group in turn to the part that holds least of its classes, or in a tie least of all classes.

    ``class_shares[group, label]`` is the share of a class's rows that are in the group. The results are each group's
    part, and each part's load, which is the sum of the shares that it got.
    """
    group_count, class_count = class_shares.shape
    part_of_group = np.empty(group_count, np.intp)
    part_shares = np.zeros((parts, class_count))
    for group, shares in enumerate(class_shares):
        part = np.argmin(part_shares @ (shares + _TIE_BREAK_WEIGHT))
        part_of_group[group] = part
        part_shares[part] += shares
    return part_of_group, part_shares.sum(axis=1)


def _assign_in_turn(classes: Array, part_loads: Array) -> Array:
    """Return a part for each single row. The parts take turns, class after class, starting with the emptiest."""
    parts_in_turn = np.argsort(part_loads, kind="stable")
    rows_by_class = np.argsort(classes, kind="stable")
    turns = np.arange(len(classes)) % len(part_loads)
    part_of_row = np.empty(len(classes), np.intp)
    part_of_row[rows_by_class] = parts_in_turn[turns]
    return part_of_row


def hold_back(shuffled: Array, count: int, groups: Array | None) -> tuple[Array, Array]:
    """Split rows into some that are held back and the rest, keeping each group on one side.

    Parameters
    ----------
    shuffled : array
        Row numbers in random order. They may be only some of a table's rows.
    count : int
        How many rows to hold back. With groups it may be fewer, or more if even the smallest group is larger.
    groups : array or None
        The group of every row of the table, as `copy_groups` returns it.

    Returns
    -------
    held_back, rest : array
        Row numbers, in the order of ``shuffled``.
    """
    if groups is None or not count:
        return shuffled[:count], shuffled[count:]
    group_of_row = _numbered(groups[shuffled])
    sizes = np.bincount(group_of_row)
    capacity = max(count, sizes.min())

    # Groups queue by where the shuffle put their lowest row number. Queueing by whichever row came first would
    # favour large groups.
    places = pd.Series(shuffled).groupby(group_of_row).idxmin().to_numpy()
    queue = np.argsort(places)
    queue = queue[sizes[queue] <= capacity]
    held_groups = queue[np.cumsum(sizes[queue]) <= capacity]

    is_held = np.isin(group_of_row, held_groups)
    return shuffled[is_held], shuffled[~is_held]
