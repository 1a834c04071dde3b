"""C4.5, fitted to the network's labels on the training rows.

Quinlan, "C4.5: Programs for Machine Learning", 1993. Numeric features are handled as in its release 8.

Departures from the source:

- Categories are split into two sets, and missing values go to one side, so that one rule decides each row.
- Thresholds are sought among binned values.
- Pruning replaces a subtree by a leaf, but never by one of its branches. It uses the exact binomial limit.
- A tree that is still over ``max_rules`` or ``max_length`` is pruned to its best subtree of that size.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_whole
from rulelens.extractors.base import Extractor
from rulelens.induction.binning import Bins
from rulelens.induction.grower import grow, size_to_grow
from rulelens.induction.histograms import GAIN_TOLERANCE, NO_SPLIT, Candidates
from rulelens.induction.lengths import best_rules, length_limits
from rulelens.induction.pool import Pool
from rulelens.induction.short_sets import longest_set
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import Node, descendants, prune_to, to_graph
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph

DEFAULT_CONFIDENCE = 0.25

# The source grows a full tree. We stop at this many times the size that may be kept, which bounds the work.
_OVERGROWTH = 16
# The share of the time that growing gets. The rest is for pruning.
_GROWTH_TIME_SHARE = 0.9
# As in the source, each side of a threshold needs this share of the node's mean rows per class, but never more than
# this many rows.
_MIN_SIDE_SHARE = 0.1
_MIN_SIDE_CAP = 25


@dataclass(eq=False, repr=False, kw_only=True)
class C45(Extractor):
    """A decision tree that splits by gain ratio and is then pruned pessimistically (Quinlan, 1993).

    Parameters
    ----------
    max_rules : int or None, default 64
        The most leaves. With None, pruning alone decides the size.
    confidence : float or None, default 0.25
        The confidence factor, up to 0.5. A lower one prunes more, and None turns pessimistic pruning off.
    min_samples_leaf : int, default 2
        The fewest rows in a leaf.
    max_length, max_conditions, max_terms, time_limit, seed
        See `Extractor`. ``max_conditions`` limits the depth.

    Examples
    --------
    >>> X = np.arange(20.0).reshape(20, 1)
    >>> rules = C45(max_rules=None).fit(lambda rows: rows[:, 0] > 7, X, feature_names=["dose"]).rules_
    >>> rules.to_frame()["rule"].tolist()
    ['dose > 7', 'dose <= 7']
    """

    name = "c45"
    takes_weights = True

    max_rules: int | None = 64
    confidence: float | None = DEFAULT_CONFIDENCE
    min_samples_leaf: int = 2

    def _validate(self) -> None:
        super()._validate()
        require_between("confidence", self.confidence, 1e-6, 0.5, optional=True)
        require_whole("min_samples_leaf", self.min_samples_leaf)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        pool = Pool.of(problem)
        limits = length_limits(self.max_length, longest_set(pool.schema), deadline)
        return best_rules([self._tree(pool, limit, deadline) for limit in limits], pool)

    def _tree(self, pool: Pool, max_test_length: int | None, deadline: Deadline) -> Graph:
        root = c45_tree(
            pool,
            self.min_samples_leaf,
            self.confidence,
            max_leaves=size_to_grow(self.max_rules, _OVERGROWTH),
            max_depth=self.max_conditions,
            max_length=size_to_grow(self.max_length, _OVERGROWTH),
            max_test_length=max_test_length,
            deadline=deadline.share(_GROWTH_TIME_SHARE),
        )
        prune_to(root, self.max_rules, self.max_length)
        return to_graph(root)


def c45_tree(pool: Pool, min_rows: int, confidence: float | None, **limits: Any) -> Node:
    """Grow a tree by gain ratio within these limits of `grow`, and prune it pessimistically if given a confidence."""
    choose_feature = partial(_choose_by_gain_ratio, pool.bins)
    root = grow(pool, FeatureSearch(pool, "entropy", min_rows, choose_feature), **limits)
    if confidence is not None:
        prune_pessimistically(root, confidence)
    return root


def _choose_by_gain_ratio(bins: Bins, node: Node, candidates: Candidates) -> int | None:
    """Return the feature of the highest gain ratio among those of at least average gain, or None if none gains."""
    features = _admissible_features(bins, node, candidates)
    row_count = node.weight

    # A numeric feature's gain is lowered by the information that it takes to name one of its thresholds.
    threshold_counts = np.where(bins.is_category, 1, np.diff(bins.starts) - 1)
    penalties = np.log(np.minimum(threshold_counts[features], max(row_count - 1, 1)))
    gains = candidates.gain[features] - penalties
    is_positive = gains > GAIN_TOLERANCE
    if not is_positive.any():
        return None

    average_gain = gains[gains > -GAIN_TOLERANCE].mean()
    is_eligible = is_positive & (gains >= average_gain - GAIN_TOLERANCE)
    features = features[is_eligible]
    low_shares = candidates.low_rows[features] / row_count
    split_information = special.entr(low_shares) + special.entr(1 - low_shares)
    gain_ratios = gains[is_eligible] / split_information
    return int(features[gain_ratios.argmax()])


def _admissible_features(bins: Bins, node: Node, candidates: Candidates) -> Array:
    """Return the features that can split the node, without those whose best threshold leaves one side too small."""
    row_count = node.weight
    class_count = len(node.counts)
    min_side = min(_MIN_SIDE_SHARE * row_count / class_count, _MIN_SIDE_CAP)
    smaller_sides = np.minimum(candidates.low_rows, row_count - candidates.low_rows)
    is_large_enough = bins.is_category | (smaller_sides >= min_side)
    return np.flatnonzero((candidates.gain != NO_SPLIT) & is_large_enough)


def pessimistic_errors(errors: Array | int, rows: Array | int, confidence: float) -> Array:
    """Estimate how many errors leaves will make on new data.

    Parameters
    ----------
    errors, rows : ndarray or int
        Each leaf's errors on the training rows, and the number of those rows.
    confidence : float
        The confidence factor.

    Returns
    -------
    ndarray
        Each leaf's rows times the upper binomial confidence limit of its error rate.
    """
    upper_error_rate = special.betaincinv(errors + 1, rows - errors, 1 - confidence)
    return rows * upper_error_rate


def prune_pessimistically(root: Node, confidence: float) -> None:
    """From the leaves up, replace each subtree by a leaf unless the subtree has fewer `pessimistic_errors`."""
    nodes = descendants(root)
    errors = np.array([node.errors for node in nodes])
    row_counts = np.array([node.weight for node in nodes])
    expected_errors = dict(zip(nodes, pessimistic_errors(errors, row_counts, confidence), strict=True))
    for node in reversed(nodes):
        if node.children is None:
            continue
        subtree_errors = sum(expected_errors[child] for child in node.children)
        if subtree_errors < expected_errors[node]:
            expected_errors[node] = subtree_errors
        else:
            node.children = None
