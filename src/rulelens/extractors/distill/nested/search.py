"""The steps by which a list, a tree or a nested list is found, shortened and fitted again."""

from __future__ import annotations

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import literal_of
from rulelens.extractors.distill.drawing import NO_FEATURE
from rulelens.extractors.distill.material import Candidate, FormSearch, Material
from rulelens.extractors.distill.nested.annealing import Limits, ProgramAnnealer, scout
from rulelens.extractors.distill.nested.finishing import Finisher
from rulelens.extractors.distill.nested.greedy_tree import greedy_tree
from rulelens.extractors.distill.nested.program import LIST
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Graph, Leaf, Step


class NestedSearch(FormSearch):
    """The `FormSearch` for lists, trees and nested lists.

    Parameters
    ----------
    material : Material
        What the rules are fitted to.
    limits : Limits
        The form and the budgets.
    work : float
        For the longest rules. The others take a share of it in addition.
    prunes_strictly : bool
        See `Finisher.prune`.
    rng : Generator
        The source of all randomness.
    """

    def __init__(
        self, material: Material, limits: Limits, work: float, prunes_strictly: bool, rng: np.random.Generator
    ) -> None:
        self._material = material
        self._limits = limits
        self._work = work
        self._prunes_strictly = prunes_strictly
        self._rng = rng

    def longest(self, deadline: Deadline) -> Candidate:
        """Make several quick tries, and return the best."""
        material = self._material
        work = tuning.SCOUTING_WORK * self._work
        if len(material.classes) > 2 and self._limits.form != LIST and not material.source.is_monotone:
            self._best_try = self._scout_also_from_a_tree(work, deadline)
        else:
            self._best_try = scout(material.table, self._limits, material.min_gain, work, self._rng, deadline)
        return self._candidate(self._best_try)

    def improved(self, candidate: Candidate, deadline: Deadline) -> Candidate:
        """Go on annealing the best try, on more rows."""
        work = (1 - tuning.SCOUTING_WORK) * self._work
        self._best_try.run(self._limits, work, tuning.IMPROVING, deadline)
        return self._candidate(self._best_try)

    def shortened(self, candidate: Candidate, length: int, deadline: Deadline) -> Candidate:
        """Anneal briefly, while a rising penalty drives out the weakest parts."""
        material = self._material
        annealer = ProgramAnnealer(material.table, candidate.solution, material.min_gain, self._rng)
        work = tuning.SHRINKING_WORK * self._work * (length / self._limits.length) ** 0.5
        annealer.run(self._limits._replace(length=length), work, tuning.SHRINKING, deadline)
        return self._candidate(annealer)

    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Anneal a little more, at a low temperature."""
        annealer = ProgramAnnealer(material.table, candidate.solution, material.min_gain, self._rng)
        limits = self._limits._replace(length=length)
        annealer.run(limits, tuning.REFIT_WORK * self._work, tuning.REFITTING, deadline)
        return self._finish(annealer.program, material)

    def _scout_also_from_a_tree(self, work: float, deadline: Deadline) -> ProgramAnnealer:
        """Give half of the work to a start from a greedy tree, and return the best try."""
        table = self._material.table
        min_gain = self._material.min_gain
        tree = greedy_tree(table, self._limits.length, self._limits.depth, deadline.share(1 / 3))
        from_tree = ProgramAnnealer(table, tree, min_gain, self._rng)
        from_tree.run(self._limits, work / 2, tuning.FROM_A_TREE, deadline.share(1 / 2))
        from_scratch = scout(table, self._limits, min_gain, work / 2, self._rng, deadline)
        return min(from_tree, from_scratch, key=ProgramAnnealer.value)

    def _candidate(self, annealer: ProgramAnnealer) -> Candidate:
        return Candidate(self._finish(annealer.program, self._material), self, annealer.program)

    def _finish(self, program: Array, material: Material) -> Graph:
        space = material.source.space
        steps = []
        for step in program:
            item: Literal | Leaf = Leaf(int(step["label"]))
            if step["feature"] != NO_FEATURE:
                item = literal_of(material.source.bins, space.schema, int(step["feature"]), int(step["mask"]))
            steps.append(Step(int(step["depth"]), item))

        finisher = Finisher(steps, material.queries, material.real, material.min_gain)
        finisher.refine_thresholds()
        finisher.prune(strictly=self._prunes_strictly)
        return Graph.from_steps(finisher.steps())
