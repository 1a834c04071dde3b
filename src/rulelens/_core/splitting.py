"""Splitting rows so that none is scored against a copy of itself."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array

# Some rows recur because they are common cases, which new rows will repeat too. To hold all their copies back would
# score the rules on what they will never meet. That is so in a table of few cases, and for a row that fills a fold.
_FEW_CASES = 50
_MANY_COPIES = 10
_TOO_FEW_TO_SPLIT = 10
_FOLD_SHARE = 0.2
_HASHED_VALUES = 2**18  # In one step, which stays in the processor's cache.


def row_hashes(rows: Any) -> Array:
    """Return a 64-bit hash of each row of a DataFrame, or of a dense or CSR matrix."""
    if isinstance(rows, pd.DataFrame):
        return pd.util.hash_pandas_object(rows, index=False).to_numpy()
    factors = pd.util.hash_array(np.arange(1, rows.shape[1] + 1)) | np.uint64(1)
    if sparse.issparse(rows):
        terms = _value_hashes(rows.data) * factors[rows.indices]
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
        return np.diff(totals[rows.indptr])
    step = _HASHED_VALUES // rows.shape[1] + 1
    parts = [_value_hashes(rows[start : start + step]) @ factors for start in range(0, len(rows), step)]
    return np.concatenate(parts)


def copy_groups(rows: Any) -> Array | None:
    """Return a group number for each row that its copies share, or None if no rows need to be kept together."""
    return groups_of(row_hashes(rows))


def groups_of(hashes: Array) -> Array | None:
    """Do as `copy_groups`, given the rows' hashes."""
    groups = pd.factorize(hashes)[0]
    is_common = _in_common_group(groups)
    groups[is_common] = groups.max() + 1 + np.arange(is_common.sum())
    return groups if np.bincount(groups).max() > 1 else None


def is_common_case(hashes: Array) -> Array:
    """Return a mask of the rows that recur so often that their copies need not be kept together."""
    return _in_common_group(pd.factorize(hashes)[0])


def _in_common_group(groups: Array) -> Array:
    sizes = np.bincount(groups)
    has_few_cases = len(sizes) <= _FEW_CASES and sizes.mean() >= _MANY_COPIES
    if has_few_cases or len(sizes) < _TOO_FEW_TO_SPLIT:
        return sizes[groups] > 1
    return sizes[groups] > max(_MANY_COPIES, _FOLD_SHARE * len(groups))


def stratified_parts(
    strata: Array, parts: int, seed: int, groups: Array | None = None, copies: Array | None = None
) -> Array:
    """Deal rows into parts.

    Parameters
    ----------
    strata : each row's class; every class is spread as evenly as its size allows
    parts : the number of parts
    seed : decides the order of the rows
    groups : each row's group, which stays within one part
    copies : a number that identical rows share; without ``groups``, they stay within one part

    Returns
    -------
    Each row's part, from 0.
    """
    classes = np.unique(strata, return_inverse=True)[1]
    together = copies if groups is None else groups
    units = np.arange(len(classes)) if together is None else np.unique(together, return_inverse=True)[1]
    sizes = np.bincount(units)
    order = np.random.default_rng(seed).permutation(len(sizes))
    part_of_unit = np.empty(len(sizes), np.intp)

    # Largest first, each group goes to the part that holds least of its classes, or else least of all.
    is_group = (sizes[order] > 1) | (groups is not None)
    larger = order[is_group]
    larger = larger[np.argsort(-sizes[larger], kind="stable")]
    class_sizes = np.bincount(classes)
    counts = sparse.csr_array((np.ones(len(classes)), (units, classes)))
    filled = np.zeros((parts, len(class_sizes)))
    for group, shares in zip(larger, counts[larger].toarray() / class_sizes, strict=True):
        part_of_unit[group] = np.argmin(filled @ (shares + 1e-9))
        filled[part_of_unit[group]] += shares

    # Single rows go round, class after class, starting at the emptiest part.
    class_of_unit = np.empty(len(sizes), np.intp)
    class_of_unit[units] = classes
    singles = order[~is_group]
    singles = singles[np.argsort(class_of_unit[singles], kind="stable")]
    turns = np.argsort(filled.sum(axis=1), kind="stable")
    part_of_unit[singles] = turns[np.arange(len(singles)) % parts]
    return part_of_unit[units]


def hold_back(shuffled: Array, count: int, groups: Array | None) -> tuple[Array, Array]:
    """Split shuffled rows into about ``count`` that are held back and the rest, keeping each group on one side.

    ``groups`` has an entry for every row of the table, and ``shuffled`` may hold only some of them.
    """
    if groups is None or not count:
        return shuffled[:count], shuffled[count:]
    own = np.unique(groups[shuffled], return_inverse=True)[1]
    sizes = np.bincount(own)
    # A group takes the turn of its lowest row, so that large groups are no likelier to be held back than small ones.
    turns = pd.Series(shuffled).groupby(own).idxmin().to_numpy()
    queue = np.argsort(turns)
    queue = queue[sizes[queue] <= max(count, sizes.min())]
    chosen = queue[np.cumsum(sizes[queue]) <= max(count, sizes.min())]
    is_held = np.isin(own, chosen)
    return shuffled[is_held], shuffled[~is_held]


def _value_hashes(values: Array) -> Array:
    """Hash numbers so that equal ones, and all NaNs, have one hash. Zero has the hash 0, stored or not."""
    canonical = np.where(np.isnan(values), np.nan, values + 0.0)
    return pd.util.hash_array(canonical.ravel()).reshape(values.shape)
