"""A race between extractors on paired folds, in which those that fall behind stop early."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.base import clone

from rulelens._core.deadline import Deadline
from rulelens._core.splitting import stratified_parts
from rulelens.errors import BudgetError, InputError, NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.networks.problem import Problem

FOLDS = 5
ROUNDS = 4  # Scoring the last fold too seldom changes the choice.
MOST_ROWS = 15_000
EFFORT = 0.25
DROP_LEVEL, TIE_LEVEL = 0.01, 0.05
_Z_90 = 1.28
_FORGIVEN = 0.25  # Of the misses of a fit at `EFFORT`, the share that one at full effort may avoid.
_CLOSE_RIVALS = 3


class Trial(NamedTuple):
    """One extractor on one fold; ``misses`` are the scored rows on which its rules contradict the network."""

    misses: list[int]
    rule_count: int
    term_count: int
    seconds: float


def chance_of_losing(own_misses: int, other_misses: int) -> float:
    """Return McNemar's exact one-sided p-value, given the rows that only one of two rule sets misses."""
    return float(binom.sf(own_misses - 1, own_misses + other_misses, 0.5))


@dataclass
class Race:
    """Finds the smallest of the most faithful candidates.

    ``memory`` holds the trials of races on the same problem with the same seed; it is read and added to.
    ``outcomes`` says of each candidate why it left the race, and may start with some that are ruled out.
    ``announce`` is told of each fit before it starts.
    """

    candidates: Mapping[str, Extractor]
    tolerance: float = 0.01
    seed: int = 0
    memory: dict[str, Trial] = field(default_factory=dict)
    outcomes: dict[str, str] = field(default_factory=dict)
    announce: Callable[[str], object] = lambda step: None
    reused: int = field(default=0, init=False)
    _trials: dict[str, list[Trial]] = field(default_factory=dict, init=False)
    _standings: dict[str, dict[str, float]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance <= 1):
            raise InputError(f"tolerance must be a share between 0 and 1, not {self.tolerance!r}")

    def run(self, problem: Problem, deadline: Deadline) -> str:
        """Return the winner's name."""
        if len(problem) > MOST_ROWS:
            problem = problem.take(np.sort(np.random.default_rng(self.seed).permutation(len(problem))[:MOST_ROWS]))
        parts = stratified_parts(problem.labels, FOLDS, self.seed, copies=problem.copies)
        for fold in range(ROUNDS):
            train, scored = (problem.take(np.flatnonzero(rows)) for rows in (parts != fold, parts == fold))
            self._round(fold, train, scored, deadline)
            table = self._rank(row_count := int((parts <= fold).sum()))
            tied = table[(table["p_value"] >= TIE_LEVEL) & (table["behind"] <= self.tolerance)]
            winner = str(tied["term_count"].idxmin())
            if fold < ROUNDS - 1:
                self._thin(table, winner, row_count, is_first=fold == 0)
            running = self._running()
            if len(running) == 1 or deadline.remaining < sum(self._trials[name][-1].seconds for name in running):
                break
        self.outcomes[winner] = "chosen"
        self._retire(tied.index, "as faithful, but no smaller")
        self._retire(running, "less faithful")
        return winner

    def evidence(self) -> pd.DataFrame:
        """Return how each candidate stood when it left the race, the winner first."""
        columns = ["folds", "fidelity", "behind", "p_value", "rule_count", "term_count", "seconds"]
        table = pd.DataFrame(self._standings, columns, list(self.candidates), float).T.rename_axis("candidate")
        table = table.assign(folds=table["folds"].fillna(0).astype(int), outcome=pd.Series(self.outcomes))
        order = table.assign(lost=table["outcome"] != "chosen", folds=-table["folds"])
        return table.loc[order.sort_values(["lost", "folds", "behind"], kind="stable").index]

    @staticmethod
    def key(extractor: Extractor, fold: int) -> str:
        """Name a trial in ``memory``."""
        return f"{type(extractor).__qualname__} {extractor.get_params()} {fold}"

    def _running(self) -> list[str]:
        return [name for name in self.candidates if name not in self.outcomes]

    def _retire(self, names: "pd.Index | list[str]", reason: str) -> None:
        for name in names:
            self.outcomes.setdefault(name, reason)

    def _round(self, fold: int, train: Problem, scored: Problem, deadline: Deadline) -> None:
        running = self._running()
        for position, name in enumerate(running):
            if fold == 0 and self._trials and deadline.passed:
                self.outcomes[name] = "not tried: the time was up"
                continue
            self.announce(f"{name}, fold {fold + 1}")
            # Most methods need far less than an even share of the time, so each may take two.
            allowed = deadline.share(2 / (len(running) - position + 1))
            try:
                trial = self._trial(self.candidates[name], fold, train, scored, allowed)
            except NotApplicableError as error:
                self.outcomes[name] = f"not applicable: {error}"
            except BudgetError as error:
                self.outcomes[name] = f"ruled out: {error}"
            else:
                self._trials.setdefault(name, []).append(trial)
        if not self._running():
            reasons = "; ".join(f"{name} is {outcome}" for name, outcome in self.outcomes.items())
            raise NotApplicableError(f"no method is left to choose from: {reasons}")

    def _trial(self, candidate: Extractor, fold: int, train: Problem, scored: Problem, deadline: Deadline) -> Trial:
        extractor = clone(candidate)
        if effort := getattr(extractor, "effort", None):
            extractor.set_params(effort=effort * EFFORT)
        if (key := self.key(candidate, fold)) in self.memory:
            self.reused += 1
            return self.memory[key]
        start = time.perf_counter()
        rules = extractor.fit_problem(train, deadline).rules_
        misses = np.flatnonzero(rules.decide(scored.rows) != scored.labels).tolist()
        trial = Trial(misses, rules.size.rule_count, rules.size.term_count, time.perf_counter() - start)
        if deadline.remaining == np.inf:  # A hurried fit would not come out the same again.
            self.memory[key] = trial
        return trial

    def _thin(self, table: pd.DataFrame, choice: str, row_count: int, is_first: bool) -> None:
        """Retire the rivals that are unlikely to replace the current choice."""
        for name in table.index.drop(choice):
            is_hopeless = self._is_hopeless(name, choice, row_count)
            if table.at[name, "p_value"] < DROP_LEVEL and (is_hopeless or not self._is_understated(name, choice)):
                self.outcomes[name] = "dropped: clearly less faithful"
            elif is_hopeless and self._is_larger(name, choice):
                self.outcomes[name] = f"dropped: larger than {choice}, and no more faithful"
            elif is_hopeless:
                self.outcomes[name] = f"dropped: unlikely to come within the tolerance of {choice}"
        rivals = table["behind"][[name for name in self._running() if name != choice]]
        if is_first:
            weak = rivals[rivals.rank(method="min") > _CLOSE_RIVALS]
        else:
            weak = rivals[table.at[choice, "behind"] - rivals <= self.tolerance / 2]
        # A fold of a small table says little, so methods that cost next to nothing stay until they clearly lose.
        slow = [name for name in weak.index if self._is_slow(name) and self._is_larger(name, choice)]
        self._retire(slow, f"dropped: slow, and unlikely to replace {choice}")

    def _is_slow(self, name: str) -> bool:
        return hasattr(self.candidates[name], "effort")

    def _is_understated(self, name: str, choice: str) -> bool:
        return self._is_slow(name) and not self._is_slow(choice)

    def _is_larger(self, name: str, choice: str) -> bool:
        return self._standings[name]["term_count"] > self._standings[choice]["term_count"]

    def _misses(self, name: str) -> set[tuple[int, int]]:
        return {(fold, row) for fold, trial in enumerate(self._trials[name]) for row in trial.misses}

    def _is_hopeless(self, name: str, choice: str, row_count: int) -> bool:
        """Whether a candidate is unlikely to pass the choice by the tolerance or, if smaller, to come within it."""
        own, chosen = self._misses(name), self._misses(choice)
        lead = len(chosen) - len(own) * (1 - _FORGIVEN * self._is_understated(name, choice))
        needed = self.tolerance * row_count * (1 if self._is_larger(name, choice) else -1)
        return bool(lead <= 0 and lead + _Z_90 * np.sqrt(len(own ^ chosen) + 1) < needed)

    def _rank(self, row_count: int) -> pd.DataFrame:
        """Compare those still running with their leader on all rows scored so far, and return them best first."""
        trials = {name: self._trials[name] for name in self._running()}
        misses = {name: self._misses(name) for name in trials}
        terms = {name: sum(trial.term_count for trial in done) / len(done) for name, done in trials.items()}
        order = sorted(trials, key=lambda name: (len(misses[name]), terms[name]))
        best = misses[order[0]]
        for name, done in trials.items():
            self._standings[name] = {
                "folds": len(done),
                "fidelity": 1 - len(misses[name]) / row_count,
                "behind": (len(misses[name]) - len(best)) / row_count,
                "p_value": chance_of_losing(len(misses[name] - best), len(best - misses[name])),
                "rule_count": sum(trial.rule_count for trial in done) / len(done),
                "term_count": terms[name],
                "seconds": sum(trial.seconds for trial in done),
            }
        return pd.DataFrame([self._standings[name] for name in order], order)
