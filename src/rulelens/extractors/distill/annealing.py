"""Simulated annealing of an ordered list whose conditions are single tests or m-of-n tests."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulelens.compute import Deadline, in_threads
from rulelens.extractors.distill.bits import ALL
from rulelens.extractors.distill.ordering import Ordering
from rulelens.extractors.distill.refit import refit, rule_rows, sweep
from rulelens.extractors.distill.table import Table, literal_of
from rulelens.induction.binning import Bins
from rulelens.induction.chance import new_state
from rulelens.matrix import Array
from rulelens.rules.conditions import Literal, MofN
from rulelens.rules.graph import Leaf, Rule
from rulelens.schema import Schema

K = {"h0": 0.1, "h1": 0.002, "w0": 0.1, "adds": 16, "price": 1.0, "par": 1}
_ROUND_WORK = 1e6
_MAX_ROUNDS = 1000


class Budget(NamedTuple):
    """The most rules, conditions in a rule, and terms in a condition."""

    rules: int
    conditions: int
    terms: int


class Annealer:
    """Improves a list on a table. Its `Ordering` has the parts features, masks and needs; see `refit`."""

    def __init__(self, table: Table, budget: Budget, rng: np.random.Generator) -> None:
        self.table, self.budget, self._rng = table, budget, rng
        self._states: list[Array] = []
        self.words = table.of_class.shape[1]
        default = np.array([np.bincount(table.labels).argmax()])
        parts = tuple(part[None] for part in self.blank())
        self.rules = Ordering(table.of_class, default, np.full((1, self.words), ALL), parts)

    def _state(self) -> Array:
        self._states.append(np.append(new_state(self._rng), np.uint64(0)))
        return self._states[-1]

    def blank(self) -> tuple[Array, Array, Array]:
        """Return the parts of a rule that always fires."""
        shape = self.budget.conditions, self.budget.terms
        return np.full(shape, -1), np.zeros(shape, np.uint64), np.zeros(shape[0], np.int64)

    def _use_rows(self, words: int) -> None:
        if words != self.rules.fires.shape[1]:
            self.rules.fires = np.stack(
                [rule_rows(self.table, *parts, words) for parts in zip(*self.rules.parts, strict=True)]
            )

    def propose(self, rules: Ordering, heat: float, count: int) -> list[tuple[int, Array, tuple[Array, ...]]]:
        """Return new rules (class, rows, parts), each grown to mend errors of the class of a random wrong row."""
        right, rng = rules.right()[0], self._rng
        words = np.flatnonzero(~right)
        jobs = []
        for word in rng.choice(words, count) if len(words) else ():
            wrong = int(~right[word])
            bit = (wrong & -wrong).bit_length() - 1
            owner = int(np.argmax(rules.fires[:, word] >> np.uint64(bit) & np.uint64(1)))
            parts = self.blank()
            if rules is self.rules and rng.random() < 0.6:
                label = self.table.labels[64 * word + bit]
                source = (
                    rng.choice(np.append(np.flatnonzero(rules.labels == label), owner)) if rng.random() < 0.6 else owner
                )
                kept = rng.random(self.budget.conditions) < 0.5
                for part, old in zip(parts, rules.parts, strict=True):
                    part[kept] = old[source][kept]
            place = owner if rng.random() < 0.6 else rng.integers(owner + 1)
            jobs.append((int(self.table.labels[64 * word + bit]), place, parts, self._state()))

        def grown(job: tuple[int, int, tuple[Array, ...], Array]) -> tuple[int, Array, tuple[Array, ...]]:
            label, place, parts, state = job
            reach, own = ~np.bitwise_or.reduce(rules.fires[:place]), self.table.of_class[label, : len(right)]
            good, bad = reach & own & ~right, reach & ~own & right
            refit(self.table, *parts, good, bad, heat, 0.0, 1.0, state)
            return label, refit(self.table, *parts, good, bad, heat, 0.0, 0.0, state), parts

        return in_threads(grown, jobs)

    def _sweep(self, heat: float, price: float, teams: int) -> None:
        """Redraw every rule. Each team of rules sees the others as they were, so teams can run side by side."""
        rules = self.rules
        team_of = (np.arange(len(rules)) + self._rng.integers(teams)) % teams

        def run(job: tuple[int, Array]) -> tuple[Array, Array]:
            labels, fires = rules.labels.copy(), rules.fires.copy()
            sweep(self.table, *rules.parts, labels, fires, team_of == job[0], heat, price, job[1])
            return labels, fires

        for team, (labels, fires) in enumerate(in_threads(run, [(t, self._state()) for t in range(teams)])):
            rules.labels[team_of == team], rules.fires[team_of == team] = (
                labels[team_of == team],
                fires[team_of == team],
            )

    def anneal(self, work: float, deadline: Deadline) -> None:
        """Add rules, redraw all, drop the weakest and reorder, round after round, while the heat falls."""
        rules, size = self.rules, self.budget.rules
        spent = 0.0
        for progress in deadline.schedule(lambda: spent / work):
            # While the heat is high, its noise drowns what more rows would tell.
            self._use_rows(max(int(self.words * K["w0"] ** max(1 - round(10 * progress) / 9, 0)), min(self.words, 32)))
            heat = K["h0"] * (K["h1"] / K["h0"]) ** progress * rules.errors() / size + 0.01
            if progress < 0.95:
                for proposal in self.propose(rules, heat, 2 * (size // (2 * K["adds"]) + 1)):
                    rules.insert(*proposal, heat, self._rng)
            self._sweep(heat, K["price"] * heat, 1 + K["par"])
            rules.shrink(size)
            for rule in self._rng.permutation(len(rules) - 1)[: size // 8 + 1]:
                rules.move(rule, heat, self._rng)
            upkeep = _ROUND_WORK + 4 * rules.fires.size * (2 + size // 16)
            spent += max(sum(int(state[1]) for state in self._states) + upkeep, work / _MAX_ROUNDS)
            self._states.clear()

    def error_rate(self) -> float:
        """Return the share of the rows in use that the list gets wrong."""
        return self.rules.errors() / (64 * self.rules.fires.shape[1])

    def settle(self, price: float, deadline: Deadline) -> None:
        """Without heat and on all rows, drop each atom and rule that mends no more than ``price`` rows an atom."""
        self._use_rows(self.words)
        for teams in 2, 1:
            if deadline.passed:
                return
            self._sweep(1e-3, price, teams)
            self.rules.shrink(self.budget.rules, price * (self.rules.parts[0][:-1] >= 0).sum(axis=(1, 2)) / 2)

    def listed(self, bins: Bins, schema: Schema) -> list[Rule]:
        """Return the list as tests on the features."""
        rules = []
        for label, features, masks, needs in zip(self.rules.labels, *self.rules.parts, strict=True):
            literals = []
            for test in np.flatnonzero(needs):
                slots = zip(features[test].tolist(), masks[test].tolist(), strict=True)
                atoms = [literal_of(bins, schema, *slot) for slot in sorted(slots) if slot[0] >= 0]
                literals.append(_counting(int(needs[test]), atoms))
            rules.append(Rule(tuple(literals), Leaf(int(label))))
        return rules


def _counting(need: int, atoms: list[Literal]) -> Literal:
    """Return "at least ``need`` of the atoms", or if most are negations, the same in terms of their opposites."""
    if len(atoms) == need == 1:
        return atoms[0]
    if 2 * sum(atom.holds for atom in atoms) >= len(atoms) or need > len(atoms):
        return Literal(MofN(need, tuple(atoms)))
    return Literal(MofN(len(atoms) - need + 1, tuple(atom.negated() for atom in atoms)), False)
