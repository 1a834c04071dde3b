"""HypInv: a tree over hyperplanes that touch the network's decision boundary."""

from dataclasses import dataclass

import numpy as np

from rulelens.compute import Deadline
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.extractors.hypinv.evolution import MAX_INPUTS, EvolvedBoundary
from rulelens.extractors.hypinv.inversion import InvertedBoundary
from rulelens.extractors.hypinv.planes import Inputs, Plane, PlaneTree
from rulelens.induction.samplers import Blender
from rulelens.matrix import Array, Matrix
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph

_MAX_ROWS = 50_000  # The projections take rows times planes numbers.
_CANDIDATES = 2000  # The most points whose distance from the boundary is measured in one round.
_SWAP = 0.2
_PATIENCE = 5  # Rounds in a row that may find no new plane.
_CUTS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)


@dataclass(eq=False, repr=False, kw_only=True)
class HypInv(Extractor):
    """HypInv (Saad and Wunsch, 2007), in the multi-class form that builds a tree over the hyperplanes.

    We depart from the source in four ways. Distances are in standard deviations, so units do not matter. The
    searches take Newton steps on the logit of f_c, which does not saturate. Each round adds a batch of planes,
    half as many as there are. And the tree may shift a plane, which mends what attribute reduction costs.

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
    """

    name = "hypinv"

    max_rules: int | None = 64
    max_terms: int | None = 1000
    search: str = "modified_error"
    next_point: str = "misclassified"
    max_planes: int = 200
    target_fidelity: float | None = None
    mu: float = 0.01
    reduction_cost: float | None = 0.005
    shift_planes: bool = True

    @property
    def access(self) -> Access:
        """Gradients, except for the evolutionary search."""
        return Access.PROBABILITIES if self.search == "evolutionary" else Access.GRADIENTS

    def _validate(self) -> None:
        super()._validate()
        self._require_choice("search", ("modified_error", "sliding", "evolutionary"))
        self._require_choice("next_point", ("misclassified", "farthest", "worst_leaf"))
        self._require_choice("shift_planes", (True, False))
        self._require_whole("max_planes")
        self._require_between("target_fidelity", 0, 1, optional=True)
        self._require_between("mu", 0, 1e6)
        self._require_between("reduction_cost", 0, 1, optional=True)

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
        problem = _thinned(problem, rng)
        inputs, searching = Inputs(problem), deadline.share(0.65)
        boundary: EvolvedBoundary | InvertedBoundary
        if self.search == "evolutionary":
            boundary = EvolvedBoundary(problem, inputs, rng, deadline.share(0.3))
        else:
            boundary = InvertedBoundary(problem, inputs, rng, self.mu if self.search == "modified_error" else None)

        planes: dict[bytes, Plane] = {}
        tree, fruitless = self._tree(inputs, [], searching), 0
        target = np.inf if self.target_fidelity is None else self.target_fidelity
        while len(planes) < self.max_planes and tree.fidelity < target and fruitless < _PATIENCE:
            known = len(planes)
            count = min(max(known // 2, 1), self.max_planes - known)
            points, labels = self._next_points(problem, tree, boundary, count, rng)
            if searching.passed or not len(labels):
                break
            for normal, offset in zip(*boundary.closest(points, labels), strict=True):
                if not searching.passed and (plane := inputs.plane(normal, offset, self.max_terms)) is not None:
                    planes.setdefault(plane.key(self.shift_planes), plane)
            fruitless = fruitless + 1 if len(planes) == known else 0
            if not fruitless and not searching.passed:
                grown = self._tree(inputs, list(planes.values()), searching)
                tree = tree if searching.passed and grown.fidelity < tree.fidelity else grown

        tree = self._reduced(inputs, tree, deadline.share(0.5))
        self.details_ |= {"planes": len(planes), "planes_used": len(tree.used)}
        return tree.graph()

    def _tree(self, inputs: Inputs, planes: list[Plane], deadline: Deadline) -> PlaneTree:
        return PlaneTree(inputs, planes, self.shift_planes, self.max_rules, self.max_conditions, deadline)

    def _next_points(
        self,
        problem: Problem,
        tree: PlaneTree,
        boundary: EvolvedBoundary | InvertedBoundary,
        count: int,
        rng: np.random.Generator,
    ) -> tuple[Matrix, Array]:
        """Return up to ``count`` points that the tree gets wrong, with the network's class for each."""
        by_leaf = sorted(tree.errors_by_leaf(), key=len, reverse=True)
        if self.next_point == "farthest" or not by_leaf:
            pairs = rng.integers(len(problem), size=(2, _CANDIDATES))
            points = Blender(problem.rows, problem.schema, rng)(*pairs, swap=_SWAP)
            labels = problem.network.for_queries().labels(points)
            wrong = np.flatnonzero(Evaluator(tree.graph(), problem.schema).labels(points) != labels)
            if len(wrong) > count:
                wrong = wrong[np.argsort(-boundary.distance(points[wrong], labels[wrong]), kind="stable")[:count]]
            if len(wrong) or not by_leaf:
                return points[wrong], labels[wrong]
        if self.next_point == "worst_leaf":
            # A batch takes the farthest row of each of the worst leaves, then the second farthest, and so on.
            worst = [rng.permutation(rows)[: max(_CANDIDATES // count, count)] for rows in by_leaf[:count]]
            wrong, sizes = np.concatenate(worst), [len(rows) for rows in worst]
            distances = boundary.distance(problem.rows[wrong], problem.labels[wrong])
            wrong = wrong[np.lexsort((-distances, np.repeat(range(len(sizes)), sizes)))]
            chosen = wrong[np.argsort(np.concatenate([np.arange(size) for size in sizes]), kind="stable")[:count]]
        else:
            chosen = rng.permutation(np.concatenate(by_leaf))[:count]
        return problem.rows[chosen], problem.labels[chosen]

    def _reduced(self, inputs: Inputs, tree: PlaneTree, deadline: Deadline) -> PlaneTree:
        """Zero the small weights, at the highest cut that costs the tree at most ``reduction_cost``."""
        self.details_["reduction_cut"] = 0.0
        if self.reduction_cost is None:
            return tree
        floor, planes, chosen = tree.fidelity - self.reduction_cost, tree.used, 0.0
        for cut in _CUTS:
            if deadline.passed:
                return tree
            shorter = [inputs.reduced(plane, cut) for plane in planes]
            if tree.fidelity_with(shorter) < floor:
                break
            planes, chosen = shorter, cut
        if not chosen or (refitted := self._tree(inputs, planes, deadline)).fidelity < floor:
            return tree
        self.details_["reduction_cut"] = chosen
        return refitted


def _thinned(problem: Problem, rng: np.random.Generator) -> Problem:
    """Return a sample of a large problem's rows, with at least one of each class."""
    if len(problem) <= _MAX_ROWS:
        return problem
    firsts = np.unique(problem.labels, return_index=True)[1]
    return problem.take(np.union1d(firsts, rng.choice(len(problem), _MAX_ROWS, replace=False)))
