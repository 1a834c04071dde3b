"""ANN-DT: a tree grown on the training rows and on queries to the network."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_choice, require_whole
from rulelens.extractors.base import Extractor
from rulelens.induction.grower import grow
from rulelens.induction.histograms import Candidates
from rulelens.induction.pool import Pool
from rulelens.induction.samplers import NodeSampler
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import Node, prune_to, to_graph
from rulelens.induction.variation import significance
from rulelens.networks.base import Network
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph

_IMPURITIES = {"entropy": "entropy", "fidgain": "error", "var": "variance", "absvar-var": "variance"}
_OVERGROWTH = 2  # Leaves grown for each that is kept.


@dataclass(eq=False, repr=False, kw_only=True)
class AnnDT(Extractor):
    """ANN-DT (Schmitz, Aldrich and Gouws, 1999). A node with few rows is topped up with queries before it is split.

    We depart from the source in three ways. ``var`` and ``absvar-var`` sum over the outputs, so they take any
    number of classes. Queries blend a node's own rows, which keeps them valid and near the data. And the tree
    grows best first past ``max_rules`` and is then pruned to it, in place of a depth limit and a statistical
    test, because users ask for a size.

    Parameters
    ----------
    criterion : ``entropy``, ``fidgain`` (the share outside the largest class), ``var`` (the variance of the
        network's output), or ``absvar-var`` (the feature by absolute variation, its threshold by variance)
    min_samples : the rows that each node is topped up to
    """

    name = "ann_dt"

    max_rules: int | None = 64
    criterion: str = "entropy"
    min_samples: int = 50

    def _validate(self) -> None:
        super()._validate()
        require_choice("criterion", self.criterion, _IMPURITIES)
        require_whole("min_samples", self.min_samples, least=0)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        pool = Pool.of(problem)
        choose = None
        if self.criterion == "absvar-var":
            choose = partial(_most_significant, pool, problem.network.for_queries(), rng)
        root = grow(
            pool,
            FeatureSearch(pool, _IMPURITIES[self.criterion], choose=choose),
            top_up=NodeSampler(pool, problem.network, self.min_samples, rng),
            # Queries could refine a boundary for ever, far below what the real rows can confirm.
            stop=lambda node: node.reach * len(problem) < 1,
            max_leaves=self.max_rules and _OVERGROWTH * self.max_rules,
            max_depth=self.max_conditions,
            deadline=deadline,
        )
        if self.max_rules is not None:
            prune_to(root, self.max_rules)
        self.details_["queries"] = len(pool) - len(problem)
        return to_graph(root)


def _most_significant(pool: Pool, network: Network, rng: np.random.Generator, node: Node, best: Candidates) -> int:
    scores = significance(network, pool.matrix, node.rows, rng)
    return int(np.where(best.gain > 0, scores, -np.inf).argmax())
