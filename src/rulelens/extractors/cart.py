"""CART fitted to the network's labels."""

from dataclasses import dataclass

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_choice, require_whole
from rulelens.extractors.base import Extractor
from rulelens.induction.grower import grow
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import to_graph
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph


@dataclass(eq=False, repr=False, kw_only=True)
class Cart(Extractor):
    """A best-first tree on the training rows (Breiman, Friedman, Olshen and Stone, 1984): the usual surrogate.

    Thresholds are sought among binned values. The budgets stop the growth, in place of cost-complexity pruning,
    and a split whose leaves all agree is dropped.

    Parameters
    ----------
    criterion : ``gini`` or ``entropy``
    min_samples_leaf : the fewest rows in a leaf
    """

    name = "cart"

    max_rules: int | None = 64
    criterion: str = "gini"
    min_samples_leaf: int = 1

    def _validate(self) -> None:
        super()._validate()
        require_choice("criterion", self.criterion, ("gini", "entropy"))
        require_whole("min_samples_leaf", self.min_samples_leaf)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        pool = Pool.of(problem)
        search = FeatureSearch(pool, self.criterion, self.min_samples_leaf)
        return to_graph(grow(pool, search, max_leaves=self.max_rules, max_depth=self.max_conditions, deadline=deadline))
