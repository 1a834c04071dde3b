"""C4.5 fitted to the network's labels."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_whole
from rulelens.extractors.base import Extractor
from rulelens.induction.binning import Bins
from rulelens.induction.grower import grow
from rulelens.induction.histograms import Candidates
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import Node, descendants, prune_to, to_graph
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph

_OVERGROWTH = 16  # Leaves grown for each that may be kept.


@dataclass(eq=False, repr=False, kw_only=True)
class C45(Extractor):
    """C4.5 (Quinlan, 1993) on the training rows: splits by gain ratio, then pessimistic pruning.

    We depart from the source where its trees would not print as one rule per row: categories are split into
    two sets, and missing values go to one side. Thresholds are sought among binned values, and pruning
    replaces a subtree by a leaf but never raises it. A tree still over ``max_rules`` is pruned to that size.

    Parameters
    ----------
    confidence : the confidence factor; lower prunes more, and None turns pessimistic pruning off
    min_samples_leaf : the fewest rows in a leaf
    """

    name = "c45"

    max_rules: int | None = 64
    confidence: float | None = 0.25
    min_samples_leaf: int = 2

    def _validate(self) -> None:
        super()._validate()
        require_between("confidence", self.confidence, 1e-6, 0.5, optional=True)
        require_whole("min_samples_leaf", self.min_samples_leaf)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        pool = Pool.of(problem)
        choose = partial(best_gain_ratio, pool.bins)
        root = grow(
            pool,
            FeatureSearch(pool, "entropy", self.min_samples_leaf, choose),
            max_leaves=self.max_rules and _OVERGROWTH * self.max_rules,
            max_depth=self.max_conditions,
            deadline=deadline.share(0.9),
        )
        if self.confidence is not None:
            prune_pessimistically(root, self.confidence)
        if self.max_rules is not None:
            prune_to(root, self.max_rules)
        return to_graph(root)


def best_gain_ratio(bins: Bins, node: Node, best: Candidates) -> int | None:
    """Return the feature of the highest gain ratio, among those of at least average gain.

    As in release 8, a number pays for the choice among its thresholds, and must part off a tenth of the mean
    rows per class, or 25.
    """
    count = len(node.rows)
    large_enough = np.minimum(best.low_rows, count - best.low_rows) >= min(0.1 * count / len(node.counts), 25)
    features = np.flatnonzero((best.gain >= 0) & (large_enough | bins.is_category))
    thresholds = np.where(bins.is_category, 1, np.diff(bins.starts) - 1)
    gain = best.gain[features] - np.log(np.minimum(thresholds[features], count - 1))
    if not (useful := gain > 1e-9).any():
        return None
    eligible = useful & (gain >= gain[gain > -1e-9].mean() - 1e-9)
    share = best.low_rows[features[eligible]] / count
    return int(features[eligible][np.argmax(gain[eligible] / (special.entr(share) + special.entr(1 - share)))])


def pessimistic_errors(errors: Array | int, rows: Array | int, confidence: float) -> Array:
    """Return a leaf's rows times the upper binomial confidence limit of its error rate."""
    return rows * special.betaincinv(errors + 1, rows - errors, 1 - confidence)


def prune_pessimistically(root: Node, confidence: float) -> None:
    """From the leaves up, make a leaf of each subtree that is not expected to err less than a leaf would."""
    nodes = descendants(root)
    errors, rows = np.array([(node.errors, len(node.rows)) for node in nodes]).T
    expected = dict(zip(nodes, pessimistic_errors(errors, rows, confidence), strict=True))
    for node in reversed(nodes):
        if node.children is not None and (below := sum(expected[child] for child in node.children)) < expected[node]:
            expected[node] = below
        else:
            node.children = None
