"""Nested rules for each length of a curve: anneal at the longest, and then shrink them step by step."""

from __future__ import annotations

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import literal_of
from rulelens.extractors.distill.drawing import NO_FEATURE
from rulelens.extractors.distill.material import Candidate, Material
from rulelens.extractors.distill.nested.annealing import Annealer, Limits
from rulelens.extractors.distill.nested.finishing import Finisher
from rulelens.extractors.distill.nested.program import LIST, RULE_SET, constant, size_of
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Graph, Leaf, Step

_LIST_STARTS = 3  # A free list, and a rule set for each of the two commonest default classes.


class NestedSearch:
    """Finds lists, trees or nested lists.

    Parameters
    ----------
    limits : Limits
        The form and the budgets.
    work : float
        For the longest rules. The others take a share of it in addition.
    rng : Generator
        The source of all randomness.
    """

    def __init__(self, limits: Limits, work: float, rng: np.random.Generator) -> None:
        self._limits = limits
        self._work = work
        self._rng = rng

    def candidates(self, material: Material, lengths: list[int], deadline: Deadline) -> list[Candidate]:
        """Return rules for each of these descending lengths, except where shorter ones came out anyway."""
        annealer = self._anneal(material, deadline.share(tuning.MAIN_TIME_SHARE))
        found = [Candidate(self._finish(annealer.program, material), self, annealer.program)]
        for length in lengths:
            if deadline.passed:
                break
            if length < size_of(annealer.program)[0]:
                work = tuning.SHRINKING_WORK * self._work * length / sum(lengths)
                annealer.run(self._limits._replace(length=length), work, tuning.SHRINKING, deadline)
                found.append(Candidate(self._finish(annealer.program, material), self, annealer.program))
        return found

    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Return a candidate's rules after a little more annealing on other material, within a length."""
        annealer = Annealer(material.table, candidate.solution, material.min_gain, self._rng)
        limits = self._limits._replace(length=length)
        annealer.run(limits, tuning.REFIT_WORK * self._work, tuning.REFITTING, deadline)
        return self._finish(annealer.program, material)

    def _anneal(self, material: Material, deadline: Deadline) -> Annealer:
        """Make several quick tries from scratch, as many as the work pays for, and go on with the best."""
        table = material.table
        is_list = self._limits.form == LIST
        scouting_work = tuning.SCOUTING_WORK * self._work
        work_per_try = tuning.WORK_PER_ENTRY * (len(table.entries) + len(table.from_bin)) * self._limits.length
        tries = int(np.clip(scouting_work / work_per_try, _LIST_STARTS if is_list else 1, tuning.MAX_TRIES))
        commonest = np.argsort(-np.bincount(table.labels, minlength=2), kind="stable")

        scouting = deadline.share(tuning.SCOUTING_WORK)
        annealers = []
        for number in range(tries):
            # A list drifts towards broad rules with exceptions, and so misses a concept that is a plain set of rules.
            is_rule_set = is_list and number % _LIST_STARTS != 0
            limits = self._limits._replace(form=RULE_SET) if is_rule_set else self._limits
            annealer = Annealer(table, constant(commonest[number % 2]), material.min_gain, self._rng)
            annealer.run(limits, scouting_work / tries, tuning.SCOUTING, scouting.share(1 / (tries - number)))
            annealers.append(annealer)

        best = min(annealers, key=Annealer.value)
        best.run(self._limits, self._work - scouting_work, tuning.IMPROVING, deadline)
        return best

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
        finisher.prune()
        return Graph.from_steps(finisher.steps())
