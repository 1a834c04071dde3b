"""ANN-DT: a decision tree that is grown on the training rows and on queries to the network.

Schmitz, Aldrich and Gouws, "ANN-DT: An Algorithm for Extraction of Decision Trees from Artificial Neural Networks",
IEEE Transactions on Neural Networks 10, 1999.

Departures from the source:

- The criteria ``var`` and ``absvar-var`` are those for a number. They also take classes, by summing over the outputs.
- The Gini index breaks the many ties of ``fidgain``.
- Queries are interpolated between a node's own rows, which keeps them valid and near the data. A model of raw
  text is asked about edits of a node's texts.
- The tree grows best first past its budgets and is then pruned to them, because users ask for a size. The source has
  a depth limit and a statistical test.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_choice, require_whole
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.induction.grower import grow, size_to_grow
from rulelens.induction.histograms import Candidates
from rulelens.induction.lengths import best_rules, length_limits
from rulelens.induction.pool import Pool
from rulelens.induction.samplers import EditSampler, NodeSampler
from rulelens.induction.short_sets import longest_set
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.teacher import Teacher
from rulelens.induction.tree import Node, prune_to
from rulelens.induction.variation import SIGNIFICANCE_QUERIES, significance
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph

# The impurity that chooses a threshold under each criterion.
_IMPURITIES = {"entropy": "entropy", "fidgain": "error", "var": "variance", "absvar-var": "variance"}
# The tree grows to this many times the size that is kept, which gives the pruning a choice.
_OVERGROWTH = 2


@dataclass(eq=False, repr=False, kw_only=True)
class AnnDT(Extractor):
    """A decision tree whose small nodes are topped up with queries before they are split (Schmitz et al., 1999).

    Parameters
    ----------
    max_rules : int or None, default 64
        The most leaves.
    criterion : {"entropy", "fidgain", "var", "absvar-var"}, default "entropy"
        What a split lowers: the entropy of the labels, the share outside the largest class (``"fidgain"``), or the
        variance of the network's output (``"var"``). ``"absvar-var"`` chooses the feature by absolute variation, and
        its threshold by variance. For a number, the default means ``"var"``, and ``"fidgain"`` is refused.
    min_samples : int, default 50
        The number of rows that each node is topped up to.
    max_length, max_conditions, max_terms, time_limit, seed
        See `Extractor`. ``max_conditions`` limits the depth.

    Attributes
    ----------
    details_ : dict
        ``"queries"`` is the number of queries that the network answered.

    Examples
    --------
    >>> X = np.arange(10.0).reshape(10, 1)
    >>> extractor = AnnDT().fit(lambda rows: rows[:, 0] > 4, X, feature_names=["dose"])
    >>> extractor.rules_.to_frame()["rule"].tolist()
    ['dose > 4', 'dose <= 4']
    >>> extractor.details_["queries"] > 0
    True
    """

    name = "ann_dt"
    takes_weights = True
    takes_numbers = True

    max_rules: int | None = 64
    criterion: str = "entropy"
    min_samples: int = 50

    def _validate(self) -> None:
        super()._validate()
        require_choice("criterion", self.criterion, _IMPURITIES)
        require_whole("min_samples", self.min_samples, least=0)

    def check(self, problem: Problem) -> None:
        """Also refuse a criterion that cannot be measured on this model."""
        super().check(problem)
        if problem.gives_number and self.criterion == "fidgain":
            raise NotApplicableError(
                "ann_dt with criterion='fidgain' needs classes, but the model gives a number; "
                "use criterion='var' or criterion='absvar-var'"
            )
        if self.criterion == "absvar-var":
            self._require_queries(problem, SIGNIFICANCE_QUERIES, "criterion='absvar-var'", "criterion='var'")

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        teacher = Teacher(problem, deadline)
        limits = length_limits(self.max_length, longest_set(problem.schema), deadline)
        trees = [self._tree(Pool.of(problem), teacher, limit, rng, deadline) for limit in limits]
        self.details_["queries"] = teacher.count
        return best_rules(trees, Pool.of(problem))

    def _tree(
        self, pool: Pool, teacher: Teacher, max_test_length: int | None, rng: np.random.Generator, deadline: Deadline
    ) -> Graph:
        choose_feature = None
        if self.criterion == "absvar-var":
            choose_feature = partial(_most_significant_feature, pool, teacher, rng)

        def is_too_rare(node: Node) -> bool:
            # Queries could refine a boundary for ever, far below what the real rows can confirm.
            expected_real_rows = node.reach * pool.real_count
            return expected_real_rows < 1

        sampler = EditSampler if teacher.takes_edits else NodeSampler
        root = grow(
            pool,
            FeatureSearch(pool, _IMPURITIES[self.criterion], choose=choose_feature),
            top_up=sampler(pool, teacher, self.min_samples, rng),
            stop=is_too_rare,
            max_leaves=size_to_grow(self.max_rules, _OVERGROWTH),
            max_depth=self.max_conditions,
            max_length=size_to_grow(self.max_length, _OVERGROWTH),
            max_test_length=max_test_length,
            deadline=deadline,
        )
        prune_to(root, self.max_rules, self.max_length)
        return pool.graph_of(root)


def _most_significant_feature(
    pool: Pool, teacher: Teacher, rng: np.random.Generator, node: Node, candidates: Candidates
) -> int:
    """Return the feature of the highest significance, among those whose split lowers the variance."""
    if teacher.left < SIGNIFICANCE_QUERIES:
        # Once the queries are spent, the variance chooses the feature too.
        return int(candidates.gain.argmax())
    rows = pool.draw(node.rows, node.rows.shape, rng) if pool.is_weighted else node.rows
    scores = significance(teacher, pool.matrix, rows, rng)
    return int(np.where(candidates.gain > 0, scores, -np.inf).argmax())
