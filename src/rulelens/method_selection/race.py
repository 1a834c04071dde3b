"""A race between extractors: a cross-validation in which those that fall behind stop early.

All candidates are fitted and scored on the same folds, so that they can be compared row by row. A *miss* is a scored
row on which a candidate's rules differ from the network. It counts with its loss, which is 1 for a class and grows
with the gap for a number, times the row's weight. After each fold:

- The *leader* is the candidate with the least loss.
- The *choice* is the candidate with the shortest rules among those that are about as faithful as the leader.
- The other candidates are the choice's *rivals*. Those that are unlikely to replace it are dropped.

The choice after the last fold wins. A method that offers an `Extractor.preview` counts as *slow*, and its cheaper
preview races in its place. A candidate that cannot be fitted leaves with the cause, and the race is then judged as if
it had never entered.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.splitting import stratified_parts
from rulelens._core.validation import require
from rulelens.errors import BudgetError, InputError, NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.method_selection.losses import Loss, loss_for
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
_AVOIDABLE_LOSS = 0.25  # The share of a preview's loss that the method is assumed to avoid at full effort.
_CLOSE_RIVALS = 3  # After the first fold, a slow rival that is longer than the choice must be among this many best.

_CHOSEN = "chosen"
_EVIDENCE_COLUMNS = ["folds", "fidelity", "behind", "p_value", "length", "rule_count", "term_count", "seconds"]


class FoldFit(NamedTuple):
    """The result of fitting one candidate on one fold.

    ``misses`` are positions among the fold's scored rows. ``losses`` has the loss of each, or is None if all are 1.
    """

    misses: list[int]
    length: int
    rule_count: int
    term_count: int
    seconds: float
    losses: list[float] | None = None


@dataclass(frozen=True)
class _Standing:
    """How a candidate has done on all the folds scored so far.

    Attributes
    ----------
    folds : int
        The number of those folds.
    fidelity : float
        1 minus its mean loss on their rows.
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
    # The outcomes of the candidates that were ruled out or could not be fitted, which hold if the race is run again.
    _excluded: dict[str, str] | None = field(default=None, init=False)
    # Each candidate's fits on the first folds. They too are kept for another run.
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
        if self._excluded is None:
            self._excluded = dict(self.outcomes)
        problem = self._sample(problem)
        winner = None
        while winner is None:
            winner = self._run_folds(problem, deadline)
        return winner

    def drop_out(self, name: str, error: Exception) -> None:
        """Keep a candidate out of any further `run`, because a fit of it has raised this error.

        A built-in method only drops out if it does not apply or breaks a budget. Any other error of its fit is due to
        the user's input or to us, and is raised again.
        """
        if isinstance(error, NotApplicableError):
            outcome = f"not applicable: {error}"
        elif isinstance(error, BudgetError):
            outcome = f"ruled out: {error}"
        elif not self.candidates[name].is_outside:
            raise error
        elif isinstance(error, InputError):
            outcome = f"failed: {error}"
        else:
            outcome = f"failed: {type(error).__name__}: {error}"
        assert self._excluded is not None
        on_one_line = " ".join(outcome.split())
        self._excluded[name] = on_one_line
        self.outcomes[name] = on_one_line

    def _run_folds(self, problem: Problem, deadline: Deadline) -> str | None:
        """Return the winner, or None if a candidate has dropped out that may have pushed others out before."""
        self.outcomes = dict(self._excluded or {})
        self._standings = {}
        self._weights = []
        loss = loss_for(problem)
        fold_of_row = stratified_parts(problem.strata, _FOLDS, self.seed, copies=problem.copies)
        weights = np.ones(len(problem)) if problem.weights is None else problem.weights / problem.weights.mean()
        for fold in range(_SCORED_FOLDS):
            train = problem.take(np.flatnonzero(fold_of_row != fold))
            scored = problem.take(np.flatnonzero(fold_of_row == fold))
            self._weights.append(weights[fold_of_row == fold])
            starters = self._running()
            self._run_fold(fold, train, scored, loss, deadline)
            if fold > 0 and self._running() != starters:
                return None
            if not self._running():
                reasons = "; ".join(f"{name} ({outcome})" for name, outcome in self.outcomes.items())
                raise NotApplicableError(f"no method is left to choose from: {reasons}")

            ranking = self._rank(loss)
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

    def _run_fold(self, fold: int, train: Problem, scored: Problem, loss: Loss, deadline: Deadline) -> None:
        """Add a fit for each running candidate, and retire those that cannot be fitted."""
        running = self._running()
        # All get the same number of queries. Those that a method leaves go to the later folds.
        queries_per_fit = train.queries_left / (max(len(running), 1) * (_SCORED_FOLDS - fold))
        for position, name in enumerate(running):
            if len(self._fits.get(name, ())) > fold:
                continue
            # One candidate is always tried, so that there is a winner. Later folds must be run by all, to be fair.
            has_winner = any(other in self._fits for other in self._running())
            if fold == 0 and has_winner and deadline.passed:
                self.outcomes[name] = "not tried: the time was up"
                continue
            self.announce(f"{name}, fold {fold + 1}")
            fits_left = len(running) - position
            fit_deadline = deadline.share(_TIME_SHARES_PER_FIT / (fits_left + 1))
            allowed = train.with_queries(queries_per_fit)
            try:
                fit = self._fit(self.candidates[name], fold, allowed, scored, loss, fit_deadline)
            except Exception as error:
                self.drop_out(name, error)
            else:
                self._fits.setdefault(name, []).append(fit)

    def _fit(
        self, candidate: Extractor, fold: int, train: Problem, scored: Problem, loss: Loss, deadline: Deadline
    ) -> FoldFit:
        key = self.key(candidate, fold)
        if key in self.cache:
            self.reused += 1
            return self.cache[key]

        extractor = candidate.preview(_PREVIEW_EFFORT)
        if extractor is None:
            extractor = clone(candidate)
        start = time.perf_counter()
        rules = extractor.fit_problem(train, deadline, is_trial=True).rules_
        losses = loss(rules.decisions(scored.rows), scored.decisions)
        misses = np.flatnonzero(losses)
        fit = FoldFit(
            misses=misses.tolist(),
            length=rules.size.length,
            rule_count=rules.size.rule_count,
            term_count=rules.size.term_count,
            seconds=time.perf_counter() - start,
            losses=None if (losses[misses] == 1).all() else losses[misses].tolist(),
        )
        # A fit under a limit on time or queries may not come out the same again, so it is not cached. Nor is
        # that of an outside method, whose author may change its code under the same name.
        if math.isinf(deadline.remaining) and math.isinf(train.queries_left) and not candidate.is_outside:
            self.cache[key] = fit
        return fit

    def _scored_fits(self, name: str) -> list[FoldFit]:
        """Return a candidate's fits on the folds that this run has come to."""
        return self._fits[name][: len(self._weights)]

    def _losses(self, name: str) -> Array:
        """Return a candidate's loss on each row that has been scored."""
        by_fold = [np.zeros(len(weights)) for weights in self._weights]
        for losses, fit in zip(by_fold, self._scored_fits(name), strict=True):
            losses[fit.misses] = 1 if fit.losses is None else fit.losses
        return np.concatenate(by_fold)

    @property
    def _row_weights(self) -> Array:
        return np.concatenate(self._weights)

    def _total_loss(self, name: str) -> float:
        return float(np.sum(self._row_weights * self._losses(name)))

    def _rank(self, loss: Loss) -> list[str]:
        """Update the standings of the running candidates, and return their names with the leader first."""

        def loss_then_length(name: str) -> tuple[float, int]:
            total_length = sum(fit.length for fit in self._scored_fits(name))
            return self._total_loss(name), total_length

        ranking = sorted(self._running(), key=loss_then_length)
        for name in ranking:
            self._standings[name] = self._standing(name, ranking[0], loss)
        return ranking

    def _standing(self, name: str, leader: str, loss: Loss) -> _Standing:
        fits = self._scored_fits(name)
        row_count = float(self._row_weights.sum())
        return _Standing(
            folds=len(fits),
            fidelity=1 - self._total_loss(name) / row_count,
            behind=(self._total_loss(name) - self._total_loss(leader)) / row_count,
            p_value=loss.p_value(self._losses(name) - self._losses(leader), self._row_weights),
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
        expected_loss = self._total_loss(rival)
        if self._has_handicap(rival, choice):
            expected_loss *= 1 - _AVOIDABLE_LOSS
        lead = self._total_loss(choice) - expected_loss

        # Each row moves the lead by its weight times the difference of their losses. One miss is added, so that the
        # margin is never zero.
        differences = self._row_weights * (self._losses(rival) - self._losses(choice))
        variance = np.square(differences).sum() + 1
        optimistic_lead = lead + _Z_90 * math.sqrt(variance)
        tolerated_rows = self.tolerance * self._row_weights.sum()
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
