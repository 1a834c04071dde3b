"""HypInv, in the multi-class form that builds a tree over the hyperplanes.

The method is from Saad and Wunsch, "Neural network explanation using inversion" (Neural Networks, 2007). It repeats:

1. Choose a point that the rules so far get wrong (`points`).
2. Find the closest point of the network's decision boundary (`inversion` or `evolution`).
3. Add the hyperplane through that point, perpendicular to the line between the two (`planes`).
4. Grow a tree over all the hyperplanes (`plane_tree`).

At the end, attribute reduction drops the hyperplanes' small terms. A tree that is longer than ``max_length`` is first
grown anew over planes of fewer terms (`short_planes`).

We depart from the source in five ways:

- Distances are in standard deviations, so the columns' units do not matter.
- The searches take Newton steps on the logit margin, which does not saturate as a probability does.
- Each round adds a batch of planes, half as many as there are already.
- The tree may shift a plane, which wins back what attribute reduction costs.
- Where rows are few, the tree also learns from generated samples, since any planes at all would fit a few rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_between, require_choice, require_whole
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.extractors.hypinv.evolution import EVOLUTION_QUERIES, MAX_INPUTS, EvolvedBoundary
from rulelens.extractors.hypinv.inputs import StandardisedInputs
from rulelens.extractors.hypinv.inversion import InvertedBoundary
from rulelens.extractors.hypinv.plane_tree import PlaneTree
from rulelens.extractors.hypinv.planes import Plane, make_plane, without_small_terms
from rulelens.extractors.hypinv.points import TrainingPoints
from rulelens.extractors.hypinv.short_planes import PlaneShortener
from rulelens.induction.lengths import length_limits, rule_limit, tightest
from rulelens.induction.teacher import Teacher
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import WeightedSum, mentions
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph
from rulelens.rules.simplify import simplify, without_unreached

_PATIENCE = 5  # Rounds in a row that may find no new plane.
# Attribute reduction tries these in turn. A term goes if it varies less than this share of its plane's largest.
_REDUCTION_CUTS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
_NO_REDUCTION = 0.0
_MAX_MU = 1e6
# Under ``max_length``, a term must correct this many rows. Otherwise whole planes are spent on a few training rows.
_TERM_COST_IN_ROWS = 0.5

# The share of the time left that each stage may use.
_EVOLUTION_TIME_SHARE = 0.3
_SEARCH_TIME_SHARE = 0.7
_SHORTENING_TIME_SHARE = 0.6
_REDUCTION_TIME_SHARE = 0.5

# Building the finished rules and counting their rows cannot be interrupted, so a time limit also limits the terms.
_FINISHING_TIME_SHARE = 0.15
_SECONDS_PER_TERM_AND_ROW = 2e-8
_SECONDS_PER_TERM_AND_PLANE = 5e-6
_ALWAYS_AFFORDABLE_TERMS = 200


@dataclass(eq=False, repr=False, kw_only=True)
class HypInv(Extractor):
    """A tree over hyperplanes that touch the network's decision boundary (Saad and Wunsch, 2007).

    The settings of `Extractor` apply too. ``max_conditions`` limits the tree's depth.

    Parameters
    ----------
    search : {"modified_error", "sliding", "evolutionary"}, default "modified_error"
        How the closest boundary point is found. Only the last needs no gradients.
    next_point : {"misclassified", "farthest", "worst_leaf"}, default "misclassified"
        Which misclassified point is taken next: any training row, the generated sample farthest from the boundary, or
        the farthest row in the leaf with most errors.
    max_planes : int, default 200
        The most hyperplanes to generate.
    target_fidelity : float, optional
        The training fidelity at which no more planes are sought.
    mu : float, default 0.01
        The weight of the distance in the modified error.
    reduction_cost : float or None, default 0.001
        The training fidelity that attribute reduction may give up. None turns it off.
    shift_planes : bool, default True
        Whether a test may use any parallel of a plane, or only the one through its boundary point.
    samples_per_row : int, default 3
        The generated samples that join each training row, while there are under 150 points for each plane.

    Attributes
    ----------
    details_ : dict
        The ``"planes"`` generated, the ``"planes_used"`` by the tree, the ``"reduction_cut"`` that was chosen, and the
        ``"queries"``.

    Examples
    --------
    A linear model has one hyperplane, and HypInv finds it.

    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = LogisticRegression().fit(X, X[:, 0] > X[:, 1])
    >>> HypInv(max_planes=4).fit(model, X).details_["planes_used"]
    1
    """

    name = "hypinv"

    max_rules: int | None = 64
    max_terms: int | None = 10_000
    search: str = "modified_error"
    next_point: str = "misclassified"
    max_planes: int = 200
    target_fidelity: float | None = None
    mu: float = 0.01
    reduction_cost: float | None = 0.001
    shift_planes: bool = True
    samples_per_row: int = 3

    @property
    def access(self) -> Access:
        """Gradients, except for the evolutionary search."""
        return Access.PROBABILITIES if self.search == "evolutionary" else Access.GRADIENTS

    def _validate(self) -> None:
        super()._validate()
        require_choice("search", self.search, ("modified_error", "sliding", "evolutionary"))
        require_choice("next_point", self.next_point, ("misclassified", "farthest", "worst_leaf"))
        require_choice("shift_planes", self.shift_planes, (True, False))
        require_whole("max_planes", self.max_planes)
        require_whole("samples_per_row", self.samples_per_row, least=0)
        require_between("target_fidelity", self.target_fidelity, 0, 1, optional=True)
        require_between("mu", self.mu, 0, _MAX_MU)
        require_between("reduction_cost", self.reduction_cost, 0, 1, optional=True)

    def check(self, problem: Problem) -> None:
        """Also refuse an evolutionary search that cannot be made, and point to one that can."""
        try:
            super().check(problem)
        except NotApplicableError as error:
            if self.search == "evolutionary" or not self._can_evolve(problem):
                raise
            raise NotApplicableError(f"{error}. So does hypinv with search='evolutionary'") from None
        if self.search != "evolutionary":
            return
        width = problem.network.design.width
        if width > MAX_INPUTS:
            raise NotApplicableError(
                f"hypinv's evolutionary search covers at most {MAX_INPUTS:,} inputs, and the data has {width:,}; "
                "use search='modified_error', or select features"
            )
        self._require_queries(problem, EVOLUTION_QUERIES, "search='evolutionary'", "method='cart'")

    def _can_evolve(self, problem: Problem) -> bool:
        try:
            replace(self, search="evolutionary").check(problem)
        except NotApplicableError:
            return False
        return True

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        teacher = Teacher(problem)
        spare_queries = teacher.left - EVOLUTION_QUERIES if self.search == "evolutionary" else teacher.left
        max_samples = min(self.samples_per_row * len(problem), spare_queries)
        points = TrainingPoints(problem, teacher, max_samples, self.max_planes, rng)
        inputs = StandardisedInputs(points.problem)
        boundary = self._boundary(inputs, teacher, rng, deadline)
        max_terms = self._affordable_terms(problem)
        tree, plane_count = self._add_planes(points, inputs, boundary, max_terms, deadline.share(_SEARCH_TIME_SHARE))
        if not self._is_short_enough(tree):
            tree = self._shorten(inputs, tree, deadline.share(_SHORTENING_TIME_SHARE))

        # Attribute reduction must not undo a target that was reached, nor fall further short of one that was not.
        required_fidelity = min(self.target_fidelity or 0.0, points.fidelity(tree))
        reduced_tree, cut = self._reduce_attributes(inputs, tree, deadline.share(_REDUCTION_TIME_SHARE))
        if points.fidelity(reduced_tree) >= required_fidelity and self._is_short_enough(reduced_tree):
            tree = reduced_tree
        else:
            cut = _NO_REDUCTION

        # The tree also learnt from samples, so some of its rules may decide no real row.
        graph = tree.graph()
        graph = simplify(without_unreached(graph, Evaluator(graph, problem.schema).leaves(problem.rows)))
        used_planes = {test.sum if isinstance(test, WeightedSum) else mentions(test) for test in graph.conditions}
        self.details_ |= {
            "planes": plane_count,
            "planes_used": len(used_planes),
            "reduction_cut": cut,
            "queries": teacher.count,
        }
        return graph

    def _boundary(
        self, inputs: StandardisedInputs, teacher: Teacher, rng: np.random.Generator, deadline: Deadline
    ) -> EvolvedBoundary | InvertedBoundary:
        if self.search == "evolutionary":
            return EvolvedBoundary(inputs, teacher, rng, deadline.share(_EVOLUTION_TIME_SHARE))
        mu = self.mu if self.search == "modified_error" else None
        return InvertedBoundary(inputs, rng, mu)

    def _add_planes(
        self,
        points: TrainingPoints,
        inputs: StandardisedInputs,
        boundary: EvolvedBoundary | InvertedBoundary,
        max_terms: int | None,
        deadline: Deadline,
    ) -> tuple[PlaneTree, int]:
        """Run the main loop, and return the last tree and the number of distinct planes found."""
        planes: dict[bytes, Plane] = {}
        max_leaves = rule_limit(self.max_rules, self.max_length)
        tree = self._grow_tree(inputs, [], max_leaves, deadline)
        rounds_without_plane = 0
        while len(planes) < self.max_planes and rounds_without_plane < _PATIENCE and not deadline.passed:
            known_count = len(planes)
            batch_size = min(max(known_count // 2, 1), self.max_planes - known_count)
            rows, labels = points.choose_misclassified(self.next_point, tree, boundary.distance, batch_size)
            if not len(labels):
                break

            normals, offsets = boundary.closest_planes(rows, labels)
            for normal, offset in zip(normals, offsets, strict=True):
                if deadline.passed:
                    break
                plane = make_plane(inputs, normal, offset, max_terms)
                if plane is not None:
                    planes.setdefault(plane.key(ignore_offset=self.shift_planes), plane)

            if len(planes) == known_count:
                rounds_without_plane += 1
            elif not deadline.passed:
                rounds_without_plane = 0
                new_tree = self._grow_tree(inputs, list(planes.values()), max_leaves, deadline)
                # A tree whose growth the deadline cut short can be worse than the last one.
                if not deadline.passed or new_tree.fidelity >= tree.fidelity:
                    tree = new_tree
            if self.target_fidelity is not None and points.fidelity(tree) >= self.target_fidelity:
                break
        return tree, len(planes)

    def _is_short_enough(self, tree: PlaneTree) -> bool:
        return self.max_length is None or tree.length <= self.max_length

    def _shorten(self, inputs: StandardisedInputs, tree: PlaneTree, deadline: Deadline) -> PlaneTree:
        """Share ``max_length`` evenly among 1, 2, ... tests, and return the best of those trees."""
        assert self.max_length is not None
        shortener = PlaneShortener(inputs, tree.used_planes)
        term_cost = _TERM_COST_IN_ROWS / len(inputs.problem)
        trees = []
        for test_count in length_limits(self.max_length, tree.leaf_count - 1, deadline):
            assert test_count is not None
            planes = shortener.with_terms(self.max_length // test_count)
            most_terms = max(len(plane.columns) for plane in planes)
            max_leaves = tightest(self.max_rules, self.max_length // most_terms + 1)
            trees.append(
                PlaneTree(inputs, planes, self.shift_planes, max_leaves, self.max_conditions, deadline, term_cost)
            )
        return max(trees, key=lambda short_tree: short_tree.fidelity - term_cost * short_tree.length)

    def _reduce_attributes(
        self, inputs: StandardisedInputs, tree: PlaneTree, deadline: Deadline
    ) -> tuple[PlaneTree, float]:
        """Drop small terms at the highest cut that costs at most ``reduction_cost``; return the tree and the cut."""
        if self.reduction_cost is None:
            return tree, _NO_REDUCTION
        required_fidelity = tree.fidelity - self.reduction_cost
        planes = tree.used_planes
        chosen_cut = _NO_REDUCTION
        for cut in _REDUCTION_CUTS:
            if deadline.passed:
                return tree, _NO_REDUCTION
            shorter_planes = [without_small_terms(inputs, plane, cut) for plane in planes]
            if tree.fidelity_with(shorter_planes) < required_fidelity:
                break
            planes = shorter_planes
            chosen_cut = cut

        if chosen_cut != _NO_REDUCTION:
            refitted = self._grow_tree(inputs, planes, tree.leaf_count, deadline)
            if refitted.fidelity >= required_fidelity:
                return refitted, chosen_cut
        return tree, _NO_REDUCTION

    def _grow_tree(
        self, inputs: StandardisedInputs, planes: list[Plane], max_leaves: int | None, deadline: Deadline
    ) -> PlaneTree:
        return PlaneTree(inputs, planes, self.shift_planes, max_leaves, self.max_conditions, deadline)

    def _affordable_terms(self, problem: Problem) -> int | None:
        """Return the most terms in a plane with which the rules can be finished within ``time_limit``."""
        if self.time_limit is None:
            return self.max_terms
        plane_count = min(self.max_planes, self.max_rules or self.max_planes)
        seconds_per_term = _SECONDS_PER_TERM_AND_ROW * len(problem) + _SECONDS_PER_TERM_AND_PLANE * plane_count
        affordable = max(_FINISHING_TIME_SHARE * self.time_limit / seconds_per_term, _ALWAYS_AFFORDABLE_TERMS)
        max_terms = self.max_terms or problem.network.design.width
        return int(min(max_terms, affordable))
