"""TREPAN's settings and main steps.

Craven and Shavlik, "Extracting Tree-Structured Representations of Trained Networks", Advances in Neural Information
Processing Systems 8, 1996.

Departures from the source:

- A feature may recur in several m-of-n tests of a path. Without that, "exactly two of six" has no short tree.
- Thresholds are sought among binned values.
- Queries are made to meet a node's path by a short Markov chain.
- A model of raw text is asked about edits of a node's own texts.
- A node stays a leaf if less than one training row is expected to reach it.
- By default the tree is pruned, and ``epsilon`` is 0.01. The source's 0.05 would hide any class rarer than 5%.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_between, require_choice, require_whole
from rulelens.extractors.base import Extractor
from rulelens.extractors.trepan.m_of_n import MofNSearch
from rulelens.extractors.trepan.queries import QuerySampler
from rulelens.induction.grower import grow, size_to_grow
from rulelens.induction.lengths import best_rules, length_limits
from rulelens.induction.pool import Pool
from rulelens.induction.samplers import EditSampler
from rulelens.induction.teacher import Teacher
from rulelens.induction.tree import Node, Split, descendants, prune_to, to_graph
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph

# With pruning, the tree grows to this many times the size that is kept, which gives the pruning a choice.
_OVERGROWTH = 2
# In pruning, all the rows that a node was grown on together add the weight of this many real rows. It is small,
# because queries can lie far from any real data.
_SAMPLE_WEIGHT = 2
# Pruning keeps a test only if it corrects the label of more than this many rows.
_TEST_PENALTY = 0.25


def _best_first(node: Node, split: Split) -> float:
    """Rank a node by ``reach * (1 - fidelity)``."""
    return node.reach * node.errors / node.weight


def _breadth_first(node: Node, split: Split) -> float:
    return -len(node.path)


_PRIORITIES = {"best_first": _best_first, "breadth_first": _breadth_first}


@dataclass(eq=False, repr=False, kw_only=True)
class Trepan(Extractor):
    """A tree of m-of-n tests, whose nodes are topped up with queries (Craven and Shavlik, 1996).

    Parameters
    ----------
    max_rules : int or None, default 64
        The most leaves.
    max_terms : int or None, default 8
        The largest n of an m-of-n test.
    tests : {"m_of_n", "one_of_n", "simple"}, default "m_of_n"
        The kind of test. A simple test is one threshold or one category.
    order : {"best_first", "breadth_first"}, default "best_first"
        Which leaf is split next. Best first takes the one of the highest ``reach * (1 - fidelity)``.
    min_samples : int, default 1000
        The number of rows that each node is topped up to. On wide data it falls, so that all queries together hold
        at most ``2**26`` values.
    beam_width : int, default 2
        The number of tests that are kept at each step of the m-of-n search.
    significance : float, default 0.05
        The level of the chi-squared test that each step of that search must pass. 1 turns the test off.
    epsilon, delta : float, default 0.01 and 0.05
        A node stays a leaf if, with probability ``1 - delta``, at most the share ``epsilon`` of it is of other classes.
    prune : bool, default True
        Whether the tree grows to twice its budgets, and is then labelled and pruned to fit the training rows.
    max_length, max_conditions, time_limit, seed
        See `Extractor`. ``max_conditions`` limits the depth.

    Attributes
    ----------
    details_ : dict
        ``"queries"`` is the number of queries that the network answered.

    Examples
    --------
    >>> import pandas as pd
    >>> votes = np.random.default_rng(0).choice(["yes", "no"], (100, 3))
    >>> X = pd.DataFrame(votes, columns=["ann", "bob", "eve"])
    >>> rules = Trepan().fit(lambda rows: (rows == "yes").sum(axis=1) >= 2, X).rules_
    >>> rules.to_frame()["rule"].iloc[0]
    'at least 2 of {ann = ..., bob = ..., eve = ...}'
    """

    name = "trepan"
    takes_weights = True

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
        teacher = Teacher(problem, deadline)
        limits = length_limits(self.max_length, self._max_literals, deadline)
        trees = [self._tree(Pool.of(problem), teacher, limit, rng, deadline) for limit in limits]
        self.details_["queries"] = teacher.count
        return best_rules(trees, Pool.of(problem))

    @property
    def _max_literals(self) -> int | None:
        return 1 if self.tests == "simple" else self.max_terms

    def _tree(
        self, pool: Pool, teacher: Teacher, max_test_length: int | None, rng: np.random.Generator, deadline: Deadline
    ) -> Graph:
        search = MofNSearch(
            pool,
            max_terms=self._max_literals,
            may_raise_m=self.tests == "m_of_n",
            beam_width=self.beam_width,
            significance=self.significance,
            deadline=deadline,
        )
        overgrowth = _OVERGROWTH if self.prune else 1
        sampler = EditSampler if teacher.takes_edits else QuerySampler
        root = grow(
            pool,
            search,
            top_up=sampler(pool, teacher, self.min_samples, rng),
            priority=_PRIORITIES[self.order],
            stop=partial(self._stays_leaf, pool),
            max_leaves=size_to_grow(self.max_rules, overgrowth),
            max_depth=self.max_conditions,
            max_length=size_to_grow(self.max_length, overgrowth),
            max_test_length=max_test_length,
            deadline=deadline,
        )
        if self.prune:
            _weigh_by_real_rows(root, pool)
            prune_to(root, self.max_rules, self.max_length)
        return to_graph(root)

    def _stays_leaf(self, pool: Pool, node: Node) -> bool:
        """Return whether a node is too rare to split, or nearly pure by a one-sided binomial test."""
        expected_real_rows = node.reach * pool.real_count
        if expected_real_rows < 1:
            return True
        wrong_rows = round(len(node.rows) * node.errors / node.weight)
        probability_of_so_few_errors = special.bdtr(wrong_rows, len(node.rows), self.epsilon)
        return bool(probability_of_so_few_errors < self.delta)


def _weigh_by_real_rows(root: Node, pool: Pool) -> None:
    """Reset each node's class counts, and so its label and its split's saving, to follow mainly the real rows."""
    mean_weight = pool.weights[: pool.real_count].mean()
    for node in reversed(descendants(root)):
        real_counts = pool.class_counts(pool.real_among(node.rows)) / mean_weight
        node.counts = real_counts + _SAMPLE_WEIGHT * node.counts / node.weight
        if node.children is not None:
            corrected_rows = sum(child.counts.max() - child.counts[node.label] for child in node.children)
            node.saving = corrected_rows - _TEST_PENALTY
