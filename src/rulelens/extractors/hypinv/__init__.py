"""HypInv: a tree over hyperplanes that touch the network's decision boundary."""

from dataclasses import dataclass

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_between, require_choice, require_whole
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.extractors.hypinv.evolution import MAX_INPUTS, EvolvedBoundary
from rulelens.extractors.hypinv.inversion import InvertedBoundary
from rulelens.extractors.hypinv.planes import Inputs, Plane, PlaneTree
from rulelens.extractors.hypinv.points import Points
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph
from rulelens.rules.simplify import simplify

_PATIENCE = 5  # Rounds in a row that may find no new plane.
_CUTS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)


@dataclass(eq=False, repr=False, kw_only=True)
class HypInv(Extractor):
    """HypInv (Saad and Wunsch, 2007), in the multi-class form that builds a tree over the hyperplanes.

    We depart from the source in five ways. Distances are in standard deviations, so units do not matter. The
    searches take Newton steps on the logit of f_c, which does not saturate. Each round adds a batch of planes,
    half as many as there are. The tree may shift a plane, which mends what attribute reduction costs. And it
    also learns from generated samples where rows are few, since any planes at all would fit those.

    Parameters
    ----------
    search : how the closest boundary point is found: ``modified_error``, ``sliding``, or ``evolutionary``,
        which alone needs no gradients
    next_point : among misclassified points, ``misclassified`` takes any training row, ``farthest`` the generated
        sample farthest from the boundary, and ``worst_leaf`` the farthest row in the leaf with the most errors
    max_planes : the most hyperplanes to generate; ``max_conditions`` limits the tree's depth
    target_fidelity : the training fidelity at which no more planes are sought
    mu : the weight of the distance in the modified error
    reduction_cost : the training fidelity that attribute reduction may give up; None turns it off
    shift_planes : whether a test may use any parallel of a plane, or only the one through its boundary point
    samples_per_row : generated samples that join each training row, while there are under 150 points a plane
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
        require_between("mu", self.mu, 0, 1e6)
        require_between("reduction_cost", self.reduction_cost, 0, 1, optional=True)

    def check(self, problem: Problem) -> None:
        """Also refuse an evolutionary search in more dimensions than points can cover."""
        width = problem.network.design.width
        try:
            super().check(problem)
        except NotApplicableError as error:
            if width > MAX_INPUTS:
                raise
            raise NotApplicableError(f"{error}. So does hypinv with search='evolutionary'") from None
        if self.search == "evolutionary" and width > MAX_INPUTS:
            raise NotApplicableError(
                f"hypinv's evolutionary search covers at most {MAX_INPUTS:,} inputs, and the data has {width:,}; "
                "use search='modified_error', or select features"
            )

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        points = Points(problem, self.samples_per_row, self.max_planes, rng)
        inputs = Inputs(points.problem)
        boundary: EvolvedBoundary | InvertedBoundary
        if self.search == "evolutionary":
            boundary = EvolvedBoundary(inputs, rng, deadline.share(0.3))
        else:
            boundary = InvertedBoundary(inputs, rng, self.mu if self.search == "modified_error" else None)

        searching, planes, fruitless = deadline.share(0.7), dict[bytes, Plane](), 0
        tree, max_terms = self._tree(inputs, [], self.max_rules, searching), self._affordable_terms(problem)
        while len(planes) < self.max_planes and fruitless < _PATIENCE and not searching.passed:
            known = len(planes)
            count = min(max(known // 2, 1), self.max_planes - known)
            starts, labels = points.choose(self.next_point, tree, boundary.distance, count)
            if not len(labels):
                break
            for normal, offset in zip(*boundary.closest(starts, labels), strict=True):
                if not searching.passed and (plane := inputs.plane(normal, offset, max_terms)) is not None:
                    planes.setdefault(plane.key(self.shift_planes), plane)
            fruitless = fruitless + 1 if len(planes) == known else 0
            if not fruitless and not searching.passed:
                grown = self._tree(inputs, list(planes.values()), self.max_rules, searching)
                tree = tree if searching.passed and grown.fidelity < tree.fidelity else grown
            if self.target_fidelity is not None and points.fidelity(tree) >= self.target_fidelity:
                break

        floor = min(self.target_fidelity or 0.0, points.fidelity(tree))
        shorter, cut = self._reduced(inputs, tree, deadline.share(0.5))
        tree, cut = (shorter, cut) if points.fidelity(shorter) >= floor else (tree, 0.0)
        self.details_ |= {"planes": len(planes), "planes_used": len(tree.used), "reduction_cut": cut}
        return simplify(tree.graph())

    def _affordable_terms(self, problem: Problem) -> int | None:
        """Keep planes short enough for the finished rules to be built and counted within ``time_limit``."""
        if self.time_limit is None:
            return self.max_terms
        seconds_per_term = 2e-8 * len(problem) + 5e-6 * min(self.max_planes, self.max_rules or self.max_planes)
        return int(min(self.max_terms or 1e9, max(0.15 * self.time_limit / seconds_per_term, 200)))

    def _tree(self, inputs: Inputs, planes: list[Plane], max_leaves: int | None, deadline: Deadline) -> PlaneTree:
        return PlaneTree(inputs, planes, self.shift_planes, max_leaves, self.max_conditions, deadline)

    def _reduced(self, inputs: Inputs, tree: PlaneTree, deadline: Deadline) -> tuple[PlaneTree, float]:
        """Zero the small weights at the highest cut that costs at most ``reduction_cost``, and refit the tree."""
        if self.reduction_cost is None:
            return tree, 0.0
        floor, planes, chosen = tree.fidelity - self.reduction_cost, tree.used, 0.0
        for cut in _CUTS:
            if deadline.passed:
                return tree, 0.0
            shorter = [inputs.reduced(plane, cut) for plane in planes]
            if tree.fidelity_with(shorter) < floor:
                break
            planes, chosen = shorter, cut
        if chosen and (refitted := self._tree(inputs, planes, tree.leaf_count, deadline)).fidelity >= floor:
            return refitted, chosen
        return tree, 0.0
