"""Simulated annealing of an ordered list whose conditions are single tests or m-of-n tests."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL
from rulelens._core.deadline import Deadline
from rulelens._core.kernel_random import new_state
from rulelens._core.matrix import Array
from rulelens._core.threads import in_threads
from rulelens.extractors.distill.binned_rows import BinnedRows, literal_of
from rulelens.extractors.distill.lists.ordering import Ordering
from rulelens.extractors.distill.lists.refit import refit, rule_rows, sweep
from rulelens.induction.binning import Bins
from rulelens.rules.conditions import Atom, Literal, MofN, Sum, WeightedSum, as_sum
from rulelens.rules.graph import Leaf, Rule
from rulelens.schema import Schema

_HEAT = 0.04, 0.002  # At the start and at the end, as a share of the errors per rule.
_FIRST_ROWS = 0.1  # While the heat is high, its noise drowns what more rows would tell.
_ROUND_WORK = 4e5
_MAX_ROUNDS = 1000
_THREAD_WORDS = 256  # On fewer rows, a thread costs more than it saves.


class Budget(NamedTuple):
    """The most rules, conditions in a rule, and terms in a condition."""

    rules: int
    conditions: int
    terms: int


class Annealer:
    """Improves a list on a table. Its `Ordering` has the parts features, masks and needs; see `refit`."""

    def __init__(self, table: BinnedRows, budget: Budget, rng: np.random.Generator, default: int | None = None) -> None:
        self.table, self.budget, self._rng = table, budget, rng
        self._states: list[Array] = []
        self.words, self._keeps_default = table.of_class.shape[1], default is not None
        label = np.array([np.bincount(table.labels).argmax() if default is None else default])
        parts = tuple(part[None] for part in self._blank())
        self.rules = Ordering(table.of_class, label, np.full((1, self.words), ALL), parts)

    def _state(self) -> Array:
        self._states.append(np.append(new_state(self._rng), np.uint64(0)))
        return self._states[-1]

    def _blank(self) -> tuple[Array, Array, Array]:
        """Return the parts of a rule that always fires."""
        shape = self.budget.conditions, self.budget.terms
        return np.full(shape, -1), np.zeros(shape, np.uint64), np.zeros(shape[0], np.int64)

    def _use_rows(self, words: int) -> None:
        if words != self.rules.fires.shape[1]:
            rules = zip(*self.rules.parts, strict=True)
            self.rules.fires = np.stack(
                [rule_rows(self.table, features, masks, needs, words) for features, masks, needs in rules]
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
            parts = self._blank()
            if rules is self.rules and rng.random() < 0.6:
                label = self.table.labels[64 * word + bit]
                source = (
                    rng.choice(np.append(np.flatnonzero(rules.labels == label), owner)) if rng.random() < 0.6 else owner
                )
                kept = rng.random(self.budget.conditions) < 0.5
                for part, old in zip(parts, rules.parts, strict=True):
                    part[kept] = old[source][kept]
            place = owner if rng.random() < 0.6 else int(rng.integers(owner + 1))
            jobs.append((int(self.table.labels[64 * word + bit]), place, parts, self._state()))

        def grown(job: tuple[int, int, tuple[Array, Array, Array], Array]) -> tuple[int, Array, tuple[Array, ...]]:
            label, place, parts, state = job
            reach, own = ~np.bitwise_or.reduce(rules.fires[:place]), self.table.of_class[label, : len(right)]
            good, bad = reach & own & ~right, reach & ~own & right
            refit(self.table, *parts, good, bad, heat, 0.0, 1.0, state)
            return label, refit(self.table, *parts, good, bad, heat, 0.0, 0.0, state), parts

        return in_threads(grown, jobs) if self.words > _THREAD_WORDS else list(map(grown, jobs))

    def _sweep(self, heat: float, price: float, split: bool) -> None:
        """Redraw every rule. If ``split``, half are redrawn side by side on a copy, and taken where they fit."""
        rules = self.rules
        aside = (np.arange(len(rules)) + self._rng.integers(2)) % 2 < split
        here = ~aside
        if self._keeps_default:
            here[-1] = aside[-1] = False
        jobs = [(rules, here, self._state())] + ([(rules.copy(), aside, self._state())] if split else [])

        def run(job: tuple[Ordering, Array, Array]) -> None:
            own, chosen, state = job
            features, masks, needs = own.parts
            sweep(self.table, features, masks, needs, own.labels, own.fires, chosen, heat, price, state)

        in_threads(run, jobs)
        if split:
            rules.adopt(jobs[1][0], aside, 4 * (heat + price))

    def anneal(self, work: float, deadline: Deadline, scarce: bool = False) -> None:
        """Add rules, redraw all, drop the weakest and reorder, round after round, while the heat falls.

        If rows are ``scarce``, every atom must mend a row or more, so that the list does not learn them by heart.
        """
        rules, size, spent = self.rules, self.budget.rules, 0.0
        hurried = deadline.progress()
        while (progress := hurried(spent / work)) < 1:
            share = _FIRST_ROWS ** max(1 - round(10 * progress) / 9, 0)
            self._use_rows(max(int(share * self.words), min(self.words, 32)))
            price = heat = _HEAT[0] * (_HEAT[1] / _HEAT[0]) ** progress * rules.errors() / size + 0.01
            if scarce:
                heat, price = max(heat, 1.5 * (1 - progress)), max(price, 0.75 * 3 ** (1 - progress))
            # A short list grows quickly, so that even a brief search fills the budget.
            for proposal in self.propose(
                rules, heat, 2 * (max(size // 32, 0 if scarce else (size - len(rules)) // 6) + 1)
            ):
                rules.insert(*proposal, heat, self._rng)
            self._sweep(heat, price, self.words > _THREAD_WORDS)
            rules.shrink(size, price / 2 * self.atom_counts() if scarce else None)
            for rule in self._rng.permutation(len(rules) - 1)[: size // 8 + 1]:
                rules.move(rule, heat, self._rng)
            upkeep = _ROUND_WORK + 4 * rules.fires.size * (2 + size // 16)
            spent += max(sum(int(state[1]) for state in self._states) + upkeep, work / _MAX_ROUNDS)
            self._states.clear()

    def atom_counts(self) -> Array:
        """Return the atoms in each rule but the default."""
        return (self.rules.parts[0][:-1] >= 0).sum(axis=(1, 2))

    def error_rate(self) -> float:
        """Return the share of the rows in use that the list gets wrong."""
        return self.rules.errors() / (64 * self.rules.fires.shape[1])

    def settle(self, price: float, deadline: Deadline) -> None:
        """Without heat and on all rows, drop what mends less than the share ``price`` of them for each atom."""
        self._keeps_default = False
        for split in self.words > _THREAD_WORDS, False:
            if not deadline.passed:
                self._use_rows(self.words)
                self._sweep(1e-3, price * 64 * self.words, split)
                self.rules.shrink(self.budget.rules, price * 32 * self.words * self.atom_counts())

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
    for atom in atoms.copy():
        if len(atoms) > 2 and need > 1 and atom in atoms and atom.negated() in atoms:  # Exactly one of the two holds.
            atoms.remove(atom)
            atoms.remove(atom.negated())
            need -= 1
    if len(atoms) == need == 1:
        return atoms[0]
    if len(set(atoms)) < len(atoms):  # An atom that counts twice is a weight.
        test, weights = as_sum(MofN(need, tuple(atoms))), Counter[int | Atom]()
        for item, weight in zip(test.sum.inputs, test.sum.weights, strict=True):
            weights[item] += int(weight)
        return Literal(WeightedSum(Sum(tuple(weights), tuple(map(float, weights.values()))), test.value))
    if 2 * sum(atom.holds for atom in atoms) >= len(atoms) or need > len(atoms):
        return Literal(MofN(need, tuple(atoms)))
    return Literal(MofN(len(atoms) - need + 1, tuple(atom.negated() for atom in atoms)), False)
