"""The extractor: budgets, class weights, the fidelity curve and the target fidelity."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.splitting import hold_back
from rulelens._core.validation import require_between, require_choice
from rulelens.errors import InputError, quote_some, warn
from rulelens.extractors.base import Extractor
from rulelens.extractors.distill.lists.annealing import Budget
from rulelens.extractors.distill.lists.search import ListSearch
from rulelens.extractors.distill.search_space import is_mostly_text
from rulelens.networks.problem import Problem
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.record import CurvePoint
from rulelens.rules.size import measure

_HELD_BACK = 0.2
# The search's memory grows with the product of the three budgets, so larger ones are not used up.
_LARGEST = Budget(rules=1024, conditions=16, terms=100)


@dataclass(eq=False, repr=False, kw_only=True)
class Distill(Extractor):
    """An ordered list that is optimised for fidelity itself, within the budgets.

    The network labels the real rows and many blends of neighbouring rows. Simulated annealing then redraws each
    test of each rule on those queries, while rules are added, dropped and reordered. If a condition may have
    several terms, the annealer builds m-of-n tests, gradient descent turns them into weighted sums, and the list
    that does better on unused queries is kept. Last, parts that mend too few rows go, and numbers are rounded.

    Parameters
    ----------
    max_rules : by default 16, or twice the classes if that is more
    max_conditions : by default 6, or 2 for text
    max_terms : by default 1, or 10 for text
    effort : scales the work; 1 takes about a second for each thousand rows, and at most about 20 seconds
    class_weight : ``"balanced"``, or a weight by class label, for the rows to which the network gives that class
    curve : hold back a fifth of the rows and measure lists of growing size on them, for ``rules.curve``
    target_fidelity : as ``curve``, but return the smallest list that reaches this fidelity, and warn if none does
    """

    name = "distill"

    effort: float = 1.0
    class_weight: Any = None
    curve: bool = False
    target_fidelity: float | None = None

    def preview(self, effort_share: float) -> Self:
        """Return a copy that searches with this share of the effort."""
        return replace(self, effort=self.effort * effort_share)

    def _validate(self) -> None:
        super()._validate()
        require_between("effort", self.effort, 0.001, 100)
        require_between("target_fidelity", self.target_fidelity, 0, 1, optional=True)
        require_choice("curve", self.curve, (False, True))
        if not isinstance(self.class_weight, Mapping):
            require_choice("class_weight", self.class_weight, (None, "balanced"))

    def _budget(self, problem: Problem) -> Budget:
        is_text = is_mostly_text(problem.schema)
        terms = self.max_terms or (10 if is_text else 1)
        rules = self.max_rules or max(64 if self.target_fidelity else 16, 2 * len(np.unique(problem.labels)))
        wanted = rules, self.max_conditions or (2 if is_text and terms > 1 else 6), terms
        return Budget(*(int(min(pair)) for pair in zip(wanted, _LARGEST, strict=True)))

    def _class_weights(self, problem: Problem) -> Array:
        if self.class_weight == "balanced":
            return 1 / np.maximum(np.bincount(problem.labels, minlength=len(problem.classes)), 1)
        given, labels = dict(self.class_weight or {}), problem.classes.tolist()
        if bad := [
            key
            for key, value in given.items()
            if key not in labels or not (isinstance(value, int | float) and 0 < value < np.inf)
        ]:
            raise InputError(
                f"class_weight needs positive weights for classes among {quote_some(labels)}, "
                f"and fails at {quote_some(bad)}"
            )
        return np.array([given.get(label, 1.0) for label in labels], np.float64)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        budget, weights = self._budget(problem), self._class_weights(problem)
        # The search runs its own threads, and the library's would make sums depend on their number.
        with threadpool_limits(1, "blas"):
            if self.curve or self.target_fidelity is not None:
                return self._trace_curve(problem, budget, weights, rng, deadline)
            if budget.rules == 1:
                return Graph((Leaf(int(np.bincount(problem.labels, weights[problem.labels]).argmax())),))
            search = ListSearch(problem, weights, self.effort, rng, deadline)
            self.details_["queries"] = search.query_count
            return search.best_list(budget, 1.0, deadline)

    def _trace_curve(
        self, problem: Problem, budget: Budget, weights: Array, rng: np.random.Generator, deadline: Deadline
    ) -> Graph:
        if len(problem) < 2 / _HELD_BACK:
            raise InputError(f"a fidelity curve needs rows to hold back, and {len(problem)} rows are too few")
        shuffled = rng.permutation(len(problem))
        held, fitted = map(problem.take, hold_back(shuffled, int(_HELD_BACK * len(problem)), problem.copies))
        search, target = ListSearch(fitted, weights, self.effort, rng, deadline), self.target_fidelity
        found: dict[int, tuple[CurvePoint, Graph]] = {}

        def reaches(size: int) -> bool:
            share = size / budget.rules
            graph = search.best_list(budget._replace(rules=size), max(share / 2, 0.05), deadline.share(min(share, 1.0)))
            fidelity = float((Evaluator(graph, problem.schema).labels(held.rows) == held.labels).mean())
            measured = measure(graph)
            point = CurvePoint(graph.rule_count, measured.term_count, fidelity, measured.length, graph.form)
            found[size] = point, graph
            return target is not None and fidelity >= target

        low = 0
        for size in sorted(
            {min(round(2 ** (step / 2)), budget.rules) for step in range(2 * budget.rules.bit_length() + 1)}
        ):
            if reaches(size):
                while size - low > 1 and not deadline.passed:
                    middle = (low + size) // 2
                    low, size = (low, middle) if reaches(middle) else (middle, size)
                break
            if deadline.passed:
                break
            low = size
        self._curve = sorted(
            {point.rule_count: point for point, _ in sorted(found.values(), key=lambda pair: pair[0].fidelity)}.values()
        )
        goal = 1.0 if target is None else target
        point, graph = min(found.values(), key=lambda pair: (-min(pair[0].fidelity, goal), *pair[0]))
        self.details_ |= {"queries": search.query_count, "held_back_fidelity": point.fidelity}
        if target is not None and point.fidelity < target:
            warn(
                f"no list of up to {max(found)} rules reached the target fidelity {target}; "
                f"the best, which is returned, has {point.fidelity:.3f} with {point.rule_count} rules"
            )
        return graph
