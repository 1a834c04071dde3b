"""CART, fitted to the network's labels or numbers on the training rows.

Breiman, Friedman, Olshen and Stone, "Classification and Regression Trees", 1984.

Departures from the source:

- Thresholds are sought among binned values.
- The tree grows best first until it meets the budgets, in place of cost-complexity pruning.
- A split whose leaves all agree is dropped.
- For a number, each leaf's mean is rounded for reading.
"""

from dataclasses import dataclass

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_choice, require_whole
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.induction.grower import grow
from rulelens.induction.lengths import best_rules, length_limits
from rulelens.induction.pool import Pool
from rulelens.induction.short_sets import longest_set
from rulelens.induction.splits import FeatureSearch
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph


@dataclass(eq=False, repr=False, kw_only=True)
class Cart(Extractor):
    """A decision tree on the training rows (Breiman et al., 1984). It is the usual surrogate, and the quickest method.

    Parameters
    ----------
    max_rules : int or None, default 64
        The most leaves.
    criterion : {"gini", "entropy"}, default "gini"
        The impurity that each split lowers. For a number it is the variance, and ``"entropy"`` is refused.
    min_samples_leaf : int, default 1
        The fewest rows in a leaf.
    max_length, max_conditions, max_terms, time_limit, seed
        See `Extractor`. ``max_conditions`` limits the depth.

    Examples
    --------
    >>> X = np.arange(10.0).reshape(10, 1)
    >>> rules = Cart().fit(lambda rows: rows[:, 0] > 4, X, feature_names=["dose"]).rules_
    >>> rules.to_frame()["rule"].tolist()
    ['dose > 4', 'dose <= 4']
    """

    name = "cart"
    takes_weights = True
    takes_numbers = True

    max_rules: int | None = 64
    criterion: str = "gini"
    min_samples_leaf: int = 1

    def _validate(self) -> None:
        super()._validate()
        require_choice("criterion", self.criterion, ("gini", "entropy"))
        require_whole("min_samples_leaf", self.min_samples_leaf)

    def check(self, problem: Problem) -> None:
        """Also refuse entropy for a number."""
        super().check(problem)
        if problem.gives_number and self.criterion == "entropy":
            raise NotApplicableError(
                "cart with criterion='entropy' needs classes, but the model gives a number; "
                "leave criterion out, and its splits lower the variance"
            )

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        pool = Pool.of(problem)
        search = FeatureSearch(pool, self.criterion, self.min_samples_leaf)
        trees = []
        for max_test_length in length_limits(self.max_length, longest_set(pool.schema), deadline):
            root = grow(
                pool,
                search,
                max_leaves=self.max_rules,
                max_depth=self.max_conditions,
                max_length=self.max_length,
                max_test_length=max_test_length,
                deadline=deadline,
            )
            trees.append(pool.graph_of(root))
        return best_rules(trees, pool)
