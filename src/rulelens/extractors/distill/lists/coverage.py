"""An ordered list seen through the rows that each rule covers: what a rule is worth, and where it belongs.

A rule *covers* the rows that meet its conditions. A row *reaches* a rule if no earlier rule covers it. All sets of rows
are bit sets.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from rulelens._core.bitsets import ALL, overlap, popcount
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array

_NO_RULE = -1

Body = TypeVar("Body", bound=tuple[Array, ...])
"""A named tuple of arrays that describes a rule's conditions. With one more axis in front, it describes a list's."""


def _body_like(body: Body, arrays: Iterable[Array]) -> Body:
    named_tuple: Any = type(body)
    result: Body = named_tuple(*arrays)
    return result


def stack_bodies(bodies: list[Body]) -> Body:
    """Return the bodies of single rules as that of a list."""
    stacked = [np.stack(arrays) for arrays in zip(*bodies, strict=True)]
    return _body_like(bodies[0], stacked)


class NewRule(NamedTuple):
    """A rule that is not in a list yet: its class index, the rows that it covers, and its conditions."""

    label: int
    cover: Array
    body: Any


@dataclass
class CoverageList(Generic[Body]):
    """Rules in order. The last is the default rule, which covers all rows.

    Attributes
    ----------
    of_class : ndarray
        For each class, the set of its rows.
    labels : ndarray
        Each rule's class index.
    covers : ndarray
        The set of rows that each rule covers. It may span only the first rows.
    bodies : named tuple of ndarray
        The rules' conditions, which are moved along with the rules and never read here.
    """

    of_class: Array
    labels: Array
    covers: Array
    bodies: Body

    def __len__(self) -> int:
        return len(self.labels)

    def body(self, rule: int) -> Body:
        """Return a view of one rule's conditions."""
        return _body_like(self.bodies, [array[rule] for array in self.bodies])

    def copy(self) -> CoverageList[Body]:
        """Return a list that can change without changing this one."""
        bodies = _body_like(self.bodies, [array.copy() for array in self.bodies])
        return replace(self, labels=self.labels.copy(), covers=self.covers.copy(), bodies=bodies)

    def right_from(self) -> Array:
        """Return for each place the rows that the list would get right if it began there."""
        return right_from(self.of_class, self.covers, self.labels)

    def error_count(self) -> int:
        """Count the rows that the list gets wrong."""
        wrong = ~self.right_from()[0]
        return overlap(wrong, wrong)

    def worth(self) -> Array:
        """Return for each rule but the default the errors that dropping it would add."""
        return _worth(self.right_from(), self.covers)[:-1]

    def insert(self, rule: NewRule, temperature: float, rng: np.random.Generator) -> None:
        """Add a rule at a random place, which is likelier the more rows it corrects there."""
        place = self._draw_place(rule.cover, rule.label, _NO_RULE, temperature, rng)
        self.labels = _inserted(self.labels, place, rule.label)
        self.covers = _inserted(self.covers, place, rule.cover)
        arrays = [_inserted(array, place, entry) for array, entry in zip(self.bodies, rule.body, strict=True)]
        self.bodies = _body_like(self.bodies, arrays)

    def move(self, rule: int, temperature: float, rng: np.random.Generator) -> None:
        """Take a rule out, and put it back as `insert` would."""
        place = self._draw_place(self.covers[rule], int(self.labels[rule]), rule, temperature, rng)
        if place > rule:
            place -= 1
        order = list(range(len(self)))
        order.remove(rule)
        order.insert(place, rule)
        self._keep(np.array(order))

    def move_some(self, count: int, temperature: float, rng: np.random.Generator) -> None:
        """Move this many random rules, never the default."""
        for rule in rng.permutation(len(self) - 1)[:count]:
            self.move(rule, temperature, rng)

    def truncate(self, size: int) -> None:
        """Drop the rule that is worth least, until at most ``size`` are left."""
        while len(self) > max(size, 1):
            self._drop(int(self.worth().argmin()))

    def prune(self, size: int, penalties: Array) -> None:
        """Drop rules until at most ``size`` are left and each is worth more than its penalty, which is in rows."""
        while len(self) > 1:
            net_worth = self.worth() - penalties
            weakest = int(net_worth.argmin())
            if len(self) <= size and net_worth[weakest] > 0:
                return
            self._drop(weakest)
            penalties = np.delete(penalties, weakest)

    def adopt(self, other: CoverageList[Body], is_offered: Array, slack: float) -> None:
        """Take the other list's version of each offered rule, unless that adds more than ``slack`` errors."""
        is_taken = _adopt(self.of_class, self.covers, self.labels, other.covers, other.labels, is_offered, slack)
        for own, offered in zip(self.bodies, other.bodies, strict=True):
            own[is_taken] = offered[is_taken]

    def _draw_place(self, cover: Array, label: int, ignored: int, temperature: float, rng: np.random.Generator) -> int:
        gains = _gains_by_place(self.of_class, self.covers, self.labels, cover, label, ignored)
        noise = temperature * rng.gumbel(size=len(gains))
        return int(np.argmax(gains + noise))

    def _drop(self, rule: int) -> None:
        self._keep(np.delete(np.arange(len(self)), rule))

    def _keep(self, rules: Array) -> None:
        self.labels = self.labels[rules]
        self.covers = self.covers[rules]
        self.bodies = _body_like(self.bodies, [array[rules] for array in self.bodies])


def _inserted(array: Array, place: int, entry: Array | int) -> Array:
    # On arrays this small, np.insert takes several times as long.
    middle = np.asarray(entry, array.dtype)[np.newaxis]
    return np.concatenate([array[:place], middle, array[place:]])


@kernel
def right_from(of_class: Array, covers: Array, labels: Array) -> Array:
    """Return for each place, and for the end of the list, the rows that the rules from there on get right."""
    right = np.zeros((len(covers) + 1, covers.shape[1]), np.uint64)
    for rule in range(len(covers) - 1, -1, -1):
        cover = covers[rule]
        own_class = of_class[labels[rule]]
        right_here = right[rule]
        right_later = right[rule + 1]
        for word in range(len(cover)):
            right_here[word] = (cover[word] & own_class[word]) | (~cover[word] & right_later[word])
    return right


@kernel
def _worth(right: Array, covers: Array) -> Array:
    reaching = np.full(covers.shape[1], ALL)
    worth = np.empty(len(covers), np.int64)
    for rule in range(len(covers)):
        worth[rule] = overlap(reaching, right[rule]) - overlap(reaching, right[rule + 1])
        for word in range(len(reaching)):
            reaching[word] &= ~covers[rule, word]
    return worth


@kernel
def _gains_by_place(of_class: Array, covers: Array, labels: Array, cover: Array, label: int, ignored: int) -> Array:
    """Return the errors that a new rule would save in front of each rule, if the list lacked the ``ignored`` one."""
    undecided = cover.copy()
    new_class = of_class[label]
    gains = np.zeros(len(covers), np.int64)
    for rule in range(len(covers)):
        if rule == ignored:
            continue
        old_cover = covers[rule]
        old_class = of_class[labels[rule]]
        won = np.uint64(0)
        lost = np.uint64(0)
        for word in range(len(undecided)):
            taken_over = undecided[word] & old_cover[word]
            won += popcount(taken_over & new_class[word])
            lost += popcount(taken_over & old_class[word])
            undecided[word] ^= taken_over
        gains[rule] = np.int64(won) - np.int64(lost)
    # In front of a rule, the new one takes rows from all later rules too.
    for rule in range(len(covers) - 2, -1, -1):
        gains[rule] += gains[rule + 1]
    return gains


@kernel
def _adopt(
    of_class: Array, covers: Array, labels: Array, new_covers: Array, new_labels: Array, is_offered: Array, slack: float
) -> Array:
    """Update ``covers`` and ``labels`` in place, and return which of the offered rules were taken."""
    right = right_from(of_class, covers, labels)
    reaching = np.full(covers.shape[1], ALL)
    right_if_taken = np.empty_like(reaching)
    is_taken = np.zeros_like(is_offered)
    for rule in range(len(covers)):
        cover = covers[rule]
        new_cover = new_covers[rule]
        if is_offered[rule]:
            new_class = of_class[new_labels[rule]]
            right_later = right[rule + 1]
            for word in range(len(reaching)):
                right_if_taken[word] = (new_cover[word] & new_class[word]) | (~new_cover[word] & right_later[word])
            is_taken[rule] = overlap(reaching, right_if_taken) + slack >= overlap(reaching, right[rule])
        if is_taken[rule]:
            labels[rule] = new_labels[rule]
            for word in range(len(reaching)):
                cover[word] = new_cover[word]
        for word in range(len(reaching)):
            reaching[word] &= ~cover[word]
    return is_taken
