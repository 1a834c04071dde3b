"""Values for the excluded columns of a query, taken from real rows that resemble it.

A regression tree predicts those columns from the others, and a query's *donor* is a real row in its leaf. Fixing the
columns at a typical value would teach the rules a model that nobody uses. Drawing them from any row would hide what the
other columns tell about them.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens._core.splitting import row_hashes
from rulelens.evaluation.reliance.association import category_target, number_target
from rulelens.networks.problem import Problem

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeRegressor

_MAX_DONORS = 10_000  # More would slow the tree down, and hardly change it.
_MIN_DONORS_PER_LEAF = 10  # Enough for similar queries to get different values.
_MAX_DEPTH = 16  # A tree over words would otherwise grow one long branch.
_MAX_TARGETS = 16  # An excluded text column has thousands of words. The tree predicts only the commonest.
_LARGEST_VALUE = 1e30  # scikit-learn's trees add up float32 values.


class _Leaves(NamedTuple):
    """A tree that predicts the excluded features, with the donors in the order of their leaves."""

    tree: DecisionTreeRegressor
    leaf_of_donor: Array
    values: Matrix


class Donors:
    """Completes rows that lack some features. The same row always gets the same values.

    Parameters
    ----------
    problem : Problem
        The real rows, with all features.
    is_excluded : ndarray
        A mask of the features to fill in.
    seed : int
        Decides which rows are donors.
    """

    def __init__(self, problem: Problem, is_excluded: Array, seed: int) -> None:
        self._problem = problem
        self._kept = np.flatnonzero(~is_excluded)
        self._excluded = np.flatnonzero(is_excluded)
        self._seed = seed

    def complete(self, narrow: Matrix) -> Matrix:
        """Return rows of the kept features as rows of all features."""
        tree, leaf_of_donor, values = self._leaves
        leaves = tree.apply(self._tree_inputs(narrow))
        first = np.searchsorted(leaf_of_donor, leaves, "left")
        sizes = np.searchsorted(leaf_of_donor, leaves, "right") - first
        places = row_hashes(narrow) % sizes.astype(np.uint64)
        donated = values[first + places.astype(np.intp)]

        original_order = np.argsort(np.concatenate([self._kept, self._excluded]))
        if isinstance(narrow, np.ndarray):
            return np.hstack([narrow, dense(donated)]).take(original_order, axis=1)
        return canonical(sparse.hstack([narrow, donated], format="csr")[:, original_order])

    @cached_property
    def _leaves(self) -> _Leaves:
        """Grown when the first query comes, since many methods make none."""
        # Imported here, because it loads slowly, and every extractor imports this module.
        from sklearn.tree import DecisionTreeRegressor

        donors = self._draw_donors()
        inputs = self._tree_inputs(donors[:, self._kept])
        values = donors[:, self._excluded]
        tree = DecisionTreeRegressor(max_depth=_MAX_DEPTH, min_samples_leaf=_MIN_DONORS_PER_LEAF, random_state=0)
        leaves = tree.fit(inputs, self._targets(values)).apply(inputs)
        by_leaf = np.argsort(leaves, kind="stable")
        return _Leaves(tree, leaves[by_leaf], values[by_leaf])

    def _draw_donors(self) -> Matrix:
        problem = self._problem
        rng = np.random.default_rng(self._seed)
        count = min(len(problem), _MAX_DONORS)
        if problem.weights is None:
            return problem.rows[rng.permutation(len(problem))[:count]]
        return problem.rows[rng.choice(len(problem), count, p=problem.weights / problem.weights.sum())]

    def _targets(self, values: Matrix) -> Array:
        commonest = np.argsort(-(values != 0).sum(axis=0), kind="stable")[:_MAX_TARGETS]
        are_categories = self._problem.schema.is_category[self._excluded[commonest]]
        targets = []
        for column, is_category in zip(dense(values[:, commonest]).T, are_categories, strict=True):
            # Ranks are scaled to the range of a category's indicators.
            targets.append(category_target(column) if is_category else number_target(column) / len(column))
        return np.column_stack(targets)

    @staticmethod
    def _tree_inputs(narrow: Matrix) -> Matrix:
        """Return rows as a tree takes them: in the range of float32, and if sparse without missing values."""
        if isinstance(narrow, np.ndarray):
            return narrow.clip(-_LARGEST_VALUE, _LARGEST_VALUE)
        values = np.nan_to_num(narrow.data).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
        parts = (values, narrow.indices.astype(np.int32), narrow.indptr.astype(np.int32))
        return sparse.csr_array(parts, narrow.shape)
