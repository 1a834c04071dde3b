"""A race between extractors: a cross-validation in which those that fall behind stop early.

All candidates are fitted and scored on the same folds, so that they can be compared row by row. A *miss* is a scored
row on which a candidate's rules disagree with the network; it counts with the row's weight. After each fold:

- The *leader* is the candidate with the fewest misses.
- The *choice* is the candidate with the shortest rules among those that are about as faithful as the leader.
- The other candidates are the choice's *rivals*. Those that are unlikely to replace it are dropped.

The choice after the last fold wins. A method that offers an `Extractor.preview` counts as *slow*, and its cheaper
preview races in its place.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.base import clone

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.splitting import stratified_parts
from rulelens._core.validation import require
from rulelens._core.weights import effective_count
from rulelens.errors import BudgetError, NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.networks.problem import Problem

DROP_LEVEL = 0.01  # A candidate that is behind the leader with a lower p-value is clearly less faithful.
_TIE_LEVEL = 0.05  # One that is behind with this p-value or a higher one may be as faithful.

_FOLDS = 5
# Scoring the last fold too would seldom change the choice. With only two, the choice on a few hundred rows can be
# several points less faithful.
_SCORED_FOLDS = 4
_MAX_ROWS = 15_000  # A larger problem is sampled, which bounds the time of a race.
_Z_90 = 1.28  # A normal variable stays below its mean plus this many standard deviations with probability 90%.
_TIME_SHARES_PER_FIT = 2  # Most methods need far less than an equal share of the time, so each may take two.

_PREVIEW_EFFORT = 0.25  # The share of its effort with which a slow method races.
_AVOIDABLE_MISSES = 0.25  # The share of a preview's misses that the method is assumed to avoid at full effort.
_CLOSE_RIVALS = 3  # After the first fold, a slow rival that is longer than the choice must be among this many best.

_CHOSEN = "chosen"
_EVIDENCE_COLUMNS = ["folds", "fidelity", "behind", "p_value", "length", "rule_count", "term_count", "seconds"]


class FoldFit(NamedTuple):
    """The result of fitting one candidate on one fold. ``misses`` are positions among the fold's scored rows."""

    misses: list[int]
    length: int
    rule_count: int
    term_count: int
    seconds: float


@dataclass(frozen=True)
class _Standing:
    """How a candidate has done on all the folds scored so far.

    Attributes
    ----------
    folds : int
        The number of those folds.
    fidelity : float
        The share of their rows that it did not miss.
    behind : float
        The leader's fidelity minus its own.
    p_value : float
        The chance of being so far behind the leader if both were equally faithful.
    length, rule_count, term_count : float
        The mean size of its rules.
    seconds : float
        The total time of its fits.
    """

    folds: int
    fidelity: float
    behind: float
    p_value: float
    length: float
    rule_count: float
    term_count: float
    seconds: float


def mcnemar_p_value(own_misses: int, other_misses: int) -> float:
    """Return the one-sided p-value of McNemar's exact test, which is small if the first rule set is less faithful.

    Parameters
    ----------
    own_misses, other_misses : int
        The numbers of rows that only the first rule set misses, and that only the second does.

    Examples
    --------
    >>> round(mcnemar_p_value(5, 0), 3)
    0.031
    """
    disagreements = own_misses + other_misses
    return float(binom.sf(own_misses - 1, disagreements, 0.5))


@dataclass
class Race:
    """Finds the shortest of the most faithful candidates.

    Attributes
    ----------
    candidates : mapping
        The extractors by name, in the order in which they are fitted.
    tolerance : float
        The most fidelity to give up for shorter rules.
    seed : int
        Decides the folds.
    cache : dict
        Fits by their `key`, which the race reads and adds to. It may be filled from earlier races on
        the same problem with the same seed.
    outcomes : dict
        Why each candidate left the race. To rule a candidate out, enter it before the race.
    announce : callable
        Is given a description of each fit before it starts.
    reused : int
        The number of fits that came from ``cache``.
    """

    candidates: Mapping[str, Extractor]
    tolerance: float = 0.01
    seed: int = 0
    cache: dict[str, FoldFit] = field(default_factory=dict)
    outcomes: dict[str, str] = field(default_factory=dict)
    announce: Callable[[str], object] = lambda step: None
    reused: int = field(default=0, init=False)
    _fits: dict[str, list[FoldFit]] = field(default_factory=dict, init=False)
    _standings: dict[str, _Standing] = field(default_factory=dict, init=False)
    # The weights of each scored fold's rows. Those of all folds have a mean of 1.
    _weights: list[Array] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        is_share = isinstance(self.tolerance, Real) and 0 <= self.tolerance <= 1
        require(is_share, "tolerance", self.tolerance, "a share between 0 and 1")

    def run(self, problem: Problem, deadline: Deadline) -> str:
        """Run the race and return the winner's name.

        Raises
        ------
        NotApplicableError
            If no candidate can work on the problem within its budgets.
        """
        problem = self._sample(problem)
        fold_of_row = stratified_parts(problem.labels, _FOLDS, self.seed, copies=problem.copies)
        weights = np.ones(len(problem)) if problem.weights is None else problem.weights / problem.weights.mean()
        for fold in range(_SCORED_FOLDS):
            train = problem.take(np.flatnonzero(fold_of_row != fold))
            scored = problem.take(np.flatnonzero(fold_of_row == fold))
            self._weights.append(weights[fold_of_row == fold])
            self._run_fold(fold, train, scored, deadline)

            ranking = self._rank()
            tied = [name for name in ranking if self._is_tied_with_leader(name)]
            choice = min(tied, key=lambda name: self._standings[name].length)
            if fold < _SCORED_FOLDS - 1:
                self._drop_unpromising_rivals(choice)
                self._drop_slow_rivals(choice, is_first_fold=fold == 0)
            if len(self._running()) == 1 or deadline.remaining < self._seconds_per_fold():
                break

        self.outcomes[choice] = _CHOSEN
        self._retire(tied, "as faithful, but no shorter")
        self._retire(self._running(), "less faithful")
        return choice

    def evidence(self) -> pd.DataFrame:
        """Return how each candidate stood when it left the race.

        The winner comes first. The others are ordered by how long they lasted, and then by how close they were.
        """
        names = pd.Index(list(self.candidates), name="candidate")
        standings = [asdict(self._standings[name]) if name in self._standings else {} for name in names]
        table = pd.DataFrame(standings, index=names, columns=_EVIDENCE_COLUMNS, dtype=float)
        table["folds"] = table["folds"].fillna(0).astype(int)
        table["outcome"] = pd.Series(self.outcomes)
        table["is_winner"] = table["outcome"] == _CHOSEN
        table = table.sort_values(["is_winner", "folds", "behind"], ascending=[False, False, True])
        return table.drop(columns="is_winner")

    @staticmethod
    def key(extractor: Extractor, fold: int) -> str:
        """Return the key of a fit in ``cache``."""
        return f"{type(extractor).__qualname__} {extractor.get_params()} {fold}"

    def _sample(self, problem: Problem) -> Problem:
        if len(problem) <= _MAX_ROWS:
            return problem
        shuffled = np.random.default_rng(self.seed).permutation(len(problem))
        return problem.take(np.sort(shuffled[:_MAX_ROWS]))

    def _running(self) -> list[str]:
        return [name for name in self.candidates if name not in self.outcomes]

    def _retire(self, names: Iterable[str], reason: str) -> None:
        """Give an outcome to those of these candidates that are still running."""
        for name in names:
            self.outcomes.setdefault(name, reason)

    def _seconds_per_fold(self) -> float:
        """Estimate the time of another fold from that of the last."""
        return sum(self._fits[name][-1].seconds for name in self._running())

    def _run_fold(self, fold: int, train: Problem, scored: Problem, deadline: Deadline) -> None:
        """Add a fit for each running candidate, and retire those that cannot be fitted."""
        running = self._running()
        # All get the same number of queries. Those that a method leaves go to the later folds.
        queries_per_fit = train.queries_left / (max(len(running), 1) * (_SCORED_FOLDS - fold))
        for position, name in enumerate(running):
            # One candidate is always tried, so that there is a winner. Later folds must be run by all, to be fair.
            if fold == 0 and self._fits and deadline.passed:
                self.outcomes[name] = "not tried: the time was up"
                continue
            self.announce(f"{name}, fold {fold + 1}")
            fits_left = len(running) - position
            fit_deadline = deadline.share(_TIME_SHARES_PER_FIT / (fits_left + 1))
            try:
                fit = self._fit(self.candidates[name], fold, train.with_queries(queries_per_fit), scored, fit_deadline)
            except NotApplicableError as error:
                self.outcomes[name] = f"not applicable: {error}"
            except BudgetError as error:
                self.outcomes[name] = f"ruled out: {error}"
            else:
                self._fits.setdefault(name, []).append(fit)

        if not self._running():
            reasons = "; ".join(f"{name} is {outcome}" for name, outcome in self.outcomes.items())
            raise NotApplicableError(f"no method is left to choose from: {reasons}")

    def _fit(self, candidate: Extractor, fold: int, train: Problem, scored: Problem, deadline: Deadline) -> FoldFit:
        key = self.key(candidate, fold)
        if key in self.cache:
            self.reused += 1
            return self.cache[key]

        extractor = candidate.preview(_PREVIEW_EFFORT)
        if extractor is None:
            extractor = clone(candidate)
        start = time.perf_counter()
        rules = extractor.fit_problem(train, deadline, is_trial=True).rules_
        is_missed = rules.decide(scored.rows) != scored.labels
        fit = FoldFit(
            misses=np.flatnonzero(is_missed).tolist(),
            length=rules.size.length,
            rule_count=rules.size.rule_count,
            term_count=rules.size.term_count,
            seconds=time.perf_counter() - start,
        )
        # A fit under a limit on time or queries may not come out the same again, so it is not cached.
        if math.isinf(deadline.remaining) and math.isinf(train.queries_left):
            self.cache[key] = fit
        return fit

    def _misses(self, name: str) -> set[tuple[int, int]]:
        """Return a candidate's misses so far, as pairs of a fold and a row within it."""
        misses: set[tuple[int, int]] = set()
        for fold, fit in enumerate(self._fits[name]):
            misses.update((fold, row) for row in fit.misses)
        return misses

    def _weights_of(self, misses: set[tuple[int, int]]) -> Array:
        return np.array([self._weights[fold][row] for fold, row in sorted(misses)])

    def _count(self, misses: set[tuple[int, int]]) -> float:
        """Return the number of some misses, by their weights."""
        return float(self._weights_of(misses).sum())

    @property
    def _scored_row_count(self) -> float:
        return float(sum(weights.sum() for weights in self._weights))

    def _p_value(self, misses: set[tuple[int, int]], other_misses: set[tuple[int, int]]) -> float:
        """Return `mcnemar_p_value`, on the effective number of the rows that only one of two candidates misses."""
        weights = self._weights_of(misses ^ other_misses)
        if len(weights) == 0:
            return 1.0
        rows_per_weight = effective_count(weights) / weights.sum()
        own_rows = self._count(misses - other_misses) * rows_per_weight
        other_rows = self._count(other_misses - misses) * rows_per_weight
        return mcnemar_p_value(round(own_rows), round(other_rows))

    def _rank(self) -> list[str]:
        """Update the standings of the running candidates, and return their names with the leader first."""

        def misses_then_length(name: str) -> tuple[float, int]:
            total_length = sum(fit.length for fit in self._fits[name])
            return self._count(self._misses(name)), total_length

        ranking = sorted(self._running(), key=misses_then_length)
        leader_misses = self._misses(ranking[0])
        for name in ranking:
            self._standings[name] = self._standing(name, leader_misses)
        return ranking

    def _standing(self, name: str, leader_misses: set[tuple[int, int]]) -> _Standing:
        fits = self._fits[name]
        misses = self._misses(name)
        return _Standing(
            folds=len(fits),
            fidelity=1 - self._count(misses) / self._scored_row_count,
            behind=(self._count(misses) - self._count(leader_misses)) / self._scored_row_count,
            p_value=self._p_value(misses, leader_misses),
            length=sum(fit.length for fit in fits) / len(fits),
            rule_count=sum(fit.rule_count for fit in fits) / len(fits),
            term_count=sum(fit.term_count for fit in fits) / len(fits),
            seconds=sum(fit.seconds for fit in fits),
        )

    def _is_tied_with_leader(self, name: str) -> bool:
        standing = self._standings[name]
        return standing.p_value >= _TIE_LEVEL and standing.behind <= self.tolerance

    def _rivals(self, choice: str) -> list[str]:
        return [name for name in self._running() if name != choice]

    def _drop_unpromising_rivals(self, choice: str) -> None:
        """Drop the rivals that are clearly behind the leader, or unlikely to replace the choice."""
        for rival in self._rivals(choice):
            is_clearly_behind = self._standings[rival].p_value < DROP_LEVEL
            may_replace_choice = self._may_replace(rival, choice)
            may_catch_up_at_full_effort = may_replace_choice and self._has_handicap(rival, choice)
            if is_clearly_behind and not may_catch_up_at_full_effort:
                self.outcomes[rival] = "dropped: clearly less faithful"
            elif may_replace_choice:
                continue
            elif self._is_longer(rival, choice):
                self.outcomes[rival] = f"dropped: longer than {choice}, and no more faithful"
            else:
                self.outcomes[rival] = f"dropped: unlikely to come within the tolerance of {choice}"

    def _may_replace(self, rival: str, choice: str) -> bool:
        """Return whether a rival leads the choice, or might lead by enough once chance is allowed for.

        A longer rival must lead by the tolerance. A shorter one may trail by as much.
        """
        rival_misses = self._misses(rival)
        choice_misses = self._misses(choice)
        expected_misses = self._count(rival_misses)
        if self._has_handicap(rival, choice):
            expected_misses *= 1 - _AVOIDABLE_MISSES
        lead = self._count(choice_misses) - expected_misses

        # Each row that only one of them misses moves the lead by its weight. One row is added, so that the margin is
        # never zero.
        variance = np.square(self._weights_of(rival_misses ^ choice_misses)).sum() + 1
        optimistic_lead = lead + _Z_90 * math.sqrt(variance)
        tolerated_rows = self.tolerance * self._scored_row_count
        required_lead = tolerated_rows if self._is_longer(rival, choice) else -tolerated_rows
        return lead > 0 or optimistic_lead >= required_lead

    def _drop_slow_rivals(self, choice: str, is_first_fold: bool) -> None:
        """Drop the slow rivals that are longer than the choice, unless they are doing well.

        Fast rivals are spared this stricter test. They cost little, and one fold of a small table says little.
        """
        behind = {rival: self._standings[rival].behind for rival in self._rivals(choice)}
        for rival in behind:
            if not (self._is_slow(rival) and self._is_longer(rival, choice)):
                continue
            if is_first_fold:
                better_rivals = [other for other in behind if behind[other] < behind[rival]]
                is_doing_well = len(better_rivals) < _CLOSE_RIVALS
            else:
                lead = self._standings[choice].behind - behind[rival]
                is_doing_well = lead > self.tolerance / 2
            if not is_doing_well:
                self.outcomes[rival] = f"dropped: slow, and unlikely to replace {choice}"

    def _is_slow(self, name: str) -> bool:
        return self.candidates[name].preview(_PREVIEW_EFFORT) is not None

    def _has_handicap(self, rival: str, choice: str) -> bool:
        """Return whether a rival races at reduced effort while the choice does not."""
        return self._is_slow(rival) and not self._is_slow(choice)

    def _is_longer(self, rival: str, choice: str) -> bool:
        return self._standings[rival].length > self._standings[choice].length
