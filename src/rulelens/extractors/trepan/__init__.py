"""TREPAN: a tree of m-of-n tests, grown on the training rows and on queries to the network."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_between, require_choice, require_whole
from rulelens.extractors.base import Extractor
from rulelens.extractors.trepan.m_of_n import MofNSearch
from rulelens.extractors.trepan.queries import QuerySampler
from rulelens.induction.grower import grow
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node, Split, descendants, prune_to, to_graph
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph

_TEST_COST = 0.25  # The rows that a test must mend to outlast pruning.


@dataclass(eq=False, repr=False, kw_only=True)
class Trepan(Extractor):
    """TREPAN (Craven and Shavlik, 1996). Each node is topped up with queries that meet its constraints.

    We depart from the source in three ways. A feature may recur in several m-of-n tests of a path, without
    which "exactly two of six" has no short tree. Thresholds are sought among binned values. And a node that
    less than one training row is expected to reach is a leaf.

    Parameters
    ----------
    tests : ``m_of_n``, ``one_of_n`` or ``simple``; ``max_terms`` limits n
    order : ``best_first``, on reach times infidelity, or ``breadth_first``
    min_samples : the rows that each node is topped up to, or fewer once queries would pass 2**26 values in all
    beam_width : the tests kept at each step of the m-of-n search
    significance : the level of the chi-squared test that each step of that search must pass
    epsilon, delta : a node is a leaf if, with probability ``1 - delta``, at most ``epsilon`` of it is of other classes
    prune : whether the tree grows to twice ``max_rules``, and is then labelled and pruned back for the training
        rows, which the source does not do
    """

    name = "trepan"

    max_rules: int | None = 64
    max_terms: int | None = 8
    tests: str = "m_of_n"
    order: str = "best_first"
    min_samples: int = 1000
    beam_width: int = 2
    significance: float = 0.05
    epsilon: float = 0.01
    delta: float = 0.05
    prune: bool = True

    def _validate(self) -> None:
        super()._validate()
        require_choice("tests", self.tests, ("m_of_n", "one_of_n", "simple"))
        require_choice("order", self.order, _PRIORITIES)
        require_whole("min_samples", self.min_samples, least=0)
        require_whole("beam_width", self.beam_width)
        require_choice("prune", self.prune, (True, False))
        require_between("significance", self.significance, 0, 1)
        require_between("epsilon", self.epsilon, 0, 1)
        require_between("delta", self.delta, 0, 1)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        pool = Pool.of(problem)
        max_terms = 1 if self.tests == "simple" else self.max_terms
        root = grow(
            pool,
            MofNSearch(pool, max_terms, self.tests == "m_of_n", self.beam_width, self.significance, deadline),
            top_up=QuerySampler(pool, problem.network, self.min_samples, rng),
            priority=_PRIORITIES[self.order],
            stop=lambda node: node.reach * len(problem) < 1 or self._is_pure(node),
            max_leaves=self.max_rules and (2 if self.prune else 1) * self.max_rules,
            max_depth=self.max_conditions,
            deadline=deadline,
        )
        if self.prune:
            _prune(root, pool, self.max_rules)
        self.details_["queries"] = len(pool) - len(problem)
        return to_graph(root)

    def _is_pure(self, node: Node) -> bool:
        return bool(special.bdtr(node.errors, len(node.rows), self.epsilon) < self.delta)


def _prune(root: Node, pool: Pool, max_leaves: int | None) -> None:
    """Label and prune with a node's queries worth two real rows, since queries can lie far from any real data."""
    for node in reversed(descendants(root)):
        real = pool.labels[node.rows[node.rows < pool.real_count]]
        node.counts = np.bincount(real, minlength=pool.class_count) + 2 * node.counts / len(node.rows)
        mended = sum(child.counts.max() - child.counts[node.label] for child in node.children or ())
        node.saving = mended - _TEST_COST
    if max_leaves is not None:
        prune_to(root, max_leaves)


def _best_first(node: Node, split: Split) -> float:
    return node.reach * node.errors / len(node.rows)


def _breadth_first(node: Node, split: Split) -> float:
    return -len(node.path)


_PRIORITIES = {"best_first": _best_first, "breadth_first": _breadth_first}
