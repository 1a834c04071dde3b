"""An ordered list seen only as the rows that each rule fires on: what a rule is worth, and where it belongs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rulelens._core.bitsets import ALL, overlap, popcount
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array


@kernel
def right_from(of_class: Array, fires: Array, labels: Array) -> Array:
    """Return, for each place in the list, the rows that it and the later rules would get right."""
    right = np.zeros((len(fires) + 1, fires.shape[1]), np.uint64)
    for rule in range(len(fires) - 1, -1, -1):
        fire, own, here, later = fires[rule], of_class[labels[rule]], right[rule], right[rule + 1]
        for word in range(len(fire)):
            here[word] = (fire[word] & own[word]) | (~fire[word] & later[word])
    return right


@kernel
def _worth(right: Array, fires: Array) -> Array:
    reach, worth = np.full(fires.shape[1], ALL), np.empty(len(fires), np.int64)
    for rule in range(len(fires)):
        worth[rule] = overlap(reach, right[rule]) - overlap(reach, right[rule + 1])
        for word in range(len(reach)):
            reach[word] &= ~fires[rule, word]
    return worth


@kernel
def _gains(of_class: Array, fires: Array, labels: Array, fire: Array, label: int, skipped: int) -> Array:
    """Return the rows that a rule would mend, net, in front of each rule of the list less ``skipped``."""
    rest, gains, own = fire.copy(), np.zeros(len(fires), np.int64), of_class[label]
    for rule in range(len(fires)):
        if rule != skipped:
            won = lost = np.uint64(0)
            other, present = fires[rule], of_class[labels[rule]]
            for word in range(len(rest)):
                taken = rest[word] & other[word]
                won, lost = won + popcount(taken & own[word]), lost + popcount(taken & present[word])
                rest[word] ^= taken
            gains[rule] = np.int64(won) - np.int64(lost)
    for rule in range(len(fires) - 2, -1, -1):
        gains[rule] += gains[rule + 1]
    return gains


@kernel
def _adopt(
    of_class: Array, fires: Array, labels: Array, new_fires: Array, new_labels: Array, offered: Array, slack: float
) -> None:
    right, reach = right_from(of_class, fires, labels), np.full(fires.shape[1], ALL)
    trial = np.empty_like(reach)
    for rule in range(len(fires)):
        fire, new = fires[rule], new_fires[rule]
        if offered[rule]:
            own, later = of_class[new_labels[rule]], right[rule + 1]
            for word in range(len(reach)):
                trial[word] = (new[word] & own[word]) | (~new[word] & later[word])
            offered[rule] = overlap(reach, trial) + slack >= overlap(reach, right[rule])
        if offered[rule]:
            labels[rule] = new_labels[rule]
            for word in range(len(reach)):
                fire[word] = new[word]
        for word in range(len(reach)):
            reach[word] &= ~fire[word]


@dataclass
class Ordering:
    """Rules with their class, their rows, and any other arrays with an entry per rule. The last is the default."""

    of_class: Array
    labels: Array
    fires: Array
    parts: tuple[Array, ...]

    def __len__(self) -> int:
        return len(self.labels)

    def right(self) -> Array:
        """Return the rows that the list gets right from each place on."""
        return right_from(self.of_class, self.fires, self.labels)

    def errors(self) -> int:
        """Count the rows that the list gets wrong."""
        wrong = ~self.right()[0]
        return overlap(wrong, wrong)

    def keep(self, rules: Array) -> None:
        """Keep these rules, in this order."""
        self.labels, self.fires = self.labels[rules], self.fires[rules]
        self.parts = tuple(part[rules] for part in self.parts)

    def copy(self) -> Ordering:
        """Return a list that can change without this one."""
        return Ordering(self.of_class, self.labels.copy(), self.fires.copy(), tuple(part.copy() for part in self.parts))

    def adopt(self, other: Ordering, offered: Array, slack: float) -> None:
        """Take the other list's version of each offered rule, unless that adds more than ``slack`` errors."""
        taken = offered.copy()
        _adopt(self.of_class, self.fires, self.labels, other.fires, other.labels, taken, slack)
        for part, new in zip(self.parts, other.parts, strict=True):
            part[taken] = new[taken]

    def _best_place(self, fire: Array, label: int, skipped: int, heat: float, rng: np.random.Generator) -> int:
        gains = _gains(self.of_class, self.fires, self.labels, fire, label, skipped)
        return int(np.argmax(gains + heat * rng.gumbel(size=len(gains))))

    def insert(self, label: int, fire: Array, parts: tuple[Array, ...], heat: float, rng: np.random.Generator) -> None:
        """Add a rule where it mends most, give or take ``heat`` rows."""
        place = self._best_place(fire, label, -1, heat, rng)

        def extended(array: Array, entry: Array | int) -> Array:
            return np.concatenate([array[:place], np.asarray(entry, array.dtype)[None], array[place:]])

        self.labels, self.fires = extended(self.labels, label), extended(self.fires, fire)
        self.parts = tuple(extended(*pair) for pair in zip(self.parts, parts, strict=True))

    def move(self, rule: int, heat: float, rng: np.random.Generator) -> None:
        """Take a rule out and put it back where it mends most."""
        place = self._best_place(self.fires[rule], int(self.labels[rule]), rule, heat, rng)
        order = list(range(len(self)))
        order.insert(place - (place > rule), order.pop(rule))
        self.keep(np.array(order))

    def worth(self) -> Array:
        """Return the errors that the loss of each rule but the default would add."""
        return _worth(self.right(), self.fires)[:-1]

    def shrink(self, size: int, prices: Array | None = None) -> None:
        """Drop the least useful rule until ``size`` are left, and then while one is worth no more than its price."""
        while len(self) > 1:
            net = self.worth() - (0 if prices is None else prices)
            if len(self) <= size and (prices is None or net.min() > 0):
                return
            self.keep(np.delete(np.arange(len(self)), net.argmin()))
            prices = None if prices is None else np.delete(prices, net.argmin())
