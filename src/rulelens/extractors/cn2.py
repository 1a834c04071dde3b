"""CN2 fitted to the network's labels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_choice, require_whole
from rulelens.extractors.base import Extractor
from rulelens.induction.literals import ENTROPY, ESTIMATE, SIGNIFICANT, Goal, LiteralSearch
from rulelens.induction.pool import Pool
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.region import Region
from rulelens.rules.simplify import simplify


class _Complex(NamedTuple):
    """A conjunction, with the rows that it covers and its score."""

    literals: tuple[Literal, ...]
    rows: Array
    score: float


@dataclass(eq=False, repr=False, kw_only=True)
class CN2(Extractor):
    """CN2 (Clark and Niblett, 1989) on the training rows: an ordered list, each rule found by beam search.

    We depart from the source in three ways. Thresholds are sought among binned values, and a complex offers
    the beam one specialisation per feature. Significant complexes enter the beam before others, so that tiny
    pure ones cannot fill it. And the default rule gives the commonest class of the rows that reach it.

    Parameters
    ----------
    quality : ``entropy`` (the original), ``laplace`` (Clark and Boswell, 1991) or ``m_estimate``
    m : the m-estimate's imagined rows; None follows the rows that each remaining rule has to cover
    beam_width : the complexes kept at each step
    significance : the level of the likelihood-ratio test that each rule must pass; 1 turns it off
    """

    name = "cn2"

    max_rules: int | None = 64
    max_conditions: int | None = 8
    quality: str = "m_estimate"
    m: float | None = None
    beam_width: int = 5
    significance: float = 0.05

    def _validate(self) -> None:
        super()._validate()
        require_choice("quality", self.quality, ("m_estimate", "laplace", "entropy"))
        require_between("m", self.m, 0, 1e12, optional=True)
        require_whole("beam_width", self.beam_width)
        require_between("significance", self.significance, 1e-12, 1)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        search = LiteralSearch(Pool.of(problem))
        rules, rows = list[Rule](), np.arange(len(problem))
        while len(rules) + 1 != self.max_rules and np.count_nonzero(total := search.counts(rows)) > 1:
            best = self._best_complex(search, rows, self._goal(total, len(rules)), deadline)
            if best is None:
                break
            rules.append(Rule(best.literals, Leaf(int(search.counts(best.rows).argmax()))))
            rows = np.setdiff1d(rows, best.rows, assume_unique=True)
        return simplify(Graph.from_list([*rules, Rule((), Leaf(int(search.counts(rows).argmax())))]))

    def _goal(self, total: Array, rule_count: int) -> Goal:
        classes = np.count_nonzero(total)
        critical = float(special.chdtri(classes - 1, self.significance))
        if self.quality != "m_estimate":
            return Goal(ENTROPY if self.quality == "entropy" else ESTIMATE, total, np.sign(total), critical)
        # Pure but tiny rules would use up the budget, so m grows with the rows that each rule has to cover.
        per_rule = 0 if self.max_rules is None else total.sum() / (self.max_rules - rule_count)
        m = max(classes, np.sqrt(classes) * per_rule) if self.m is None else self.m
        return Goal(ESTIMATE, total, m * total / total.sum(), critical)

    def _best_complex(self, search: LiteralSearch, rows: Array, goal: Goal, deadline: Deadline) -> _Complex | None:
        """Specialise the beam until nothing in it can beat the best significant complex, and return that."""
        beam, best = [_Complex((), rows, -np.inf)], None
        to_beat = SIGNIFICANT / 2
        while beam:
            offers = []
            for parent in beam:
                if not deadline.passed:
                    offers += [(*extension, parent) for extension in search.best(parent.rows, goal, self.beam_width)]
            star: dict[bytes, _Complex] = {}  # Complexes that cover the same rows count as one.
            for score, literal, parent in sorted(offers, key=lambda offer: -offer[0]):
                covered = parent.rows[search.mask(literal, parent.rows)]
                star.setdefault(
                    covered.tobytes(), _Complex(Region((*parent.literals, literal)).literals, covered, score)
                )
                if score > to_beat:
                    best, to_beat = star[covered.tobytes()], score + 1e-12
                if len(star) == self.beam_width:
                    break
            beam = [
                found
                for found in star.values()
                if len(found.literals) != self.max_conditions and _promise(goal, search.counts(found.rows)) > to_beat
            ]
        return best


def _promise(goal: Goal, counts: Array) -> float:
    """Return the highest score of any specialisation: it keeps one class and nothing else."""
    if np.count_nonzero(counts) < 2:
        return -np.inf
    counts, total, prior = (values[counts > 0] for values in (counts, goal.total, goal.prior))
    quality = (
        (counts + prior) / (counts + goal.prior.sum()) if goal.measure == ESTIMATE else 1e-6 * counts / goal.total.sum()
    )
    can_be_significant = -2 * counts @ np.log(total / goal.total.sum()) >= goal.critical
    return float(quality.max()) + SIGNIFICANT * can_be_significant
