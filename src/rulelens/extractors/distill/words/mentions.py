"""The search for an ordered list of rules that each say: if a text mentions any of these words, it has this class.

The order of the rules is fixed beforehand. Each class has two *places* in it, so that its surest words can come before
the other classes' rules and its weaker ones after them. The search puts words into the places, and a place without
words is no rule.
"""

from __future__ import annotations

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.material import Candidate, FormSearch, Material
from rulelens.extractors.distill.words.table import WordTable, mentions
from rulelens.rules.conditions import Literal, MofN
from rulelens.rules.graph import Graph, Leaf, Rule

_PLACES_PER_CLASS = 2


class MentionSearch(FormSearch):
    """The `FormSearch` for lists of "mentions any of".

    Parameters
    ----------
    material : Material
        What the rules are fitted to.
    max_length : int
        The most words, in all rules together.
    max_rules, max_words : int
        The most rules, the default rule included, and the most words in one.
    """

    def __init__(self, material: Material, max_length: int, max_rules: int, max_words: int) -> None:
        self._table = WordTable(material, tuning.MENTION_ROWS)
        self._max_length = max_length
        self._limits = (max_rules, max_words)

    def longest(self, deadline: Deadline) -> Candidate:
        """Try the commonest classes as the answer for texts without any of the words."""
        commonest = np.argsort(-np.bincount(self._table.targets), kind="stable")
        tries = tuning.MENTION_DEFAULTS if len(commonest) <= tuning.MENTION_FEW_CLASSES else 1
        found: list[MentionList] = []
        for default in commonest[:tries]:
            # Rare classes come first, since their texts often have the words of common ones too.
            others = commonest[commonest != default][::-1]
            order = np.tile(np.append(default, others), _PLACES_PER_CLASS)
            rules = MentionList(self._table, np.append(order, default), np.empty((0, 2), np.intp))
            rules.grow(self._max_length, *self._limits, deadline.share(1 / (tries - len(found))))
            found.append(rules)
        return self._candidate(min(found, key=MentionList.cost))

    def shortened(self, candidate: Candidate, length: int, deadline: Deadline) -> Candidate:
        """Drop the weakest words."""
        rules = MentionList(self._table, *candidate.solution)
        rules.prune(length)
        return self._candidate(rules)

    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Drop the words that the new queries do not bear out, and add others."""
        rules = MentionList(WordTable(material, tuning.MENTION_ROWS), *candidate.solution)
        rules.grow(length, *self._limits, deadline)
        return rules.graph()

    def _candidate(self, rules: MentionList) -> Candidate:
        return Candidate(rules.graph(), self, (rules.owners, rules.entries))


class MentionList:
    """Words in places, and the place that decides each text.

    Parameters
    ----------
    table : WordTable
        The texts.
    owners : ndarray
        For each place, the position of its class in ``table.classes``. The last place is the default rule.
    entries : ndarray of shape (words, 2)
        Each word, and its place.
    """

    def __init__(self, table: WordTable, owners: Array, entries: Array) -> None:
        self._table = table
        self.owners = owners
        self.entries = entries
        self._default = len(owners) - 1
        self._assess()

    def cost(self) -> float:
        """Return the number of wrong texts, and the least that the words must gain."""
        error_count = np.count_nonzero(self.owners[self._deciding] != self._table.targets)
        return error_count + self._table.min_gain * len(self.entries)

    def grow(self, length: int, max_rules: int, max_words: int, deadline: Deadline) -> None:
        """Add words and drop those that they make idle, until the length is reached or no word helps."""
        while True:
            cost = self.cost()
            step = max(int(tuning.WORD_GROWTH * len(self.entries)), len(self._table.classes))
            self._add(step, max_rules, max_words)
            self.prune(length)
            if self.cost() >= cost * (1 - tuning.MENTION_PROGRESS) or deadline.passed:
                return

    def prune(self, length: int) -> None:
        """Drop the words that gain too little, and then the weakest until the length is kept."""
        while True:
            gains = self._assess()
            unwanted = max(len(gains) - length, np.count_nonzero(gains <= self._table.min_gain))
            if unwanted == 0:
                return
            count = min(unwanted, int(tuning.WORD_DROPPED_SHARE * len(gains)) + 1)
            self.entries = np.delete(self.entries, np.argsort(gains, kind="stable")[:count], axis=0)

    def graph(self) -> Graph:
        """Return the rules, with the most useful words of each first."""
        by_gain = self.entries[np.argsort(-self._assess(), kind="stable")]
        rules = []
        for place in np.unique(by_gain[:, 1]):
            literals = tuple(mentions(word) for word in by_gain[by_gain[:, 1] == place, 0])
            any_word = literals[0] if len(literals) == 1 else Literal(MofN(1, literals))
            rules.append(Rule((any_word,), self._leaf(place)))
        return Graph.from_list([*rules, Rule((), self._leaf(self._default))])

    def _leaf(self, place: int) -> Leaf:
        return Leaf(int(self._table.classes[self.owners[place]]))

    def _add(self, count: int, max_rules: int, max_words: int) -> None:
        """Add up to this many words, best first, each if it still gains after those before it."""
        table = self._table
        is_right = self.owners[self._deciding] == table.targets
        places = np.arange(self._default)
        would_be_right = self.owners[places] == table.targets[:, None]
        changes = (places < self._deciding[:, None]) * (would_be_right.astype(np.float32) - is_right[:, None])
        gains = table.presence[: table.any_text] @ changes
        word_counts = np.bincount(self.entries[:, 1], minlength=self._default)
        gains[:, ~_has_room(word_counts, max_rules, max_words)] = 0

        best_gains = gains.max(axis=1)
        words = np.argsort(-best_gains, kind="stable")[: count + 1]
        asked_gain = max(best_gains[words[-1]], table.min_gain) if len(words) > count else table.min_gain
        for word in words[:count]:
            place = int(gains[word].argmax())
            texts = table.texts_with(word)
            texts = texts[self._deciding[texts] > place]
            gain = self._right_count(texts, place) - self._right_count(texts, self._deciding[texts])
            has_room = _has_room(word_counts, max_rules, max_words)[place]
            if has_room and gain >= asked_gain and gain > table.min_gain:
                self._deciding[texts] = place
                self.entries = np.vstack([self.entries, [word, place]])
                word_counts[place] += 1

    def _right_count(self, texts: Array, places: Array | int) -> int:
        return int(np.count_nonzero(self.owners[places] == self._table.targets[texts]))

    def _assess(self) -> Array:
        """Find the place that decides each text, and return for each word how many more would be wrong without it."""
        presence = self._table.presence
        last_first = np.argsort(-self.entries[:, 1], kind="stable")
        self._deciding, gains = _places_and_gains(
            presence.indptr, presence.indices, self._table.targets, self.owners, self.entries, last_first
        )
        return gains


@kernel
def _places_and_gains(
    starts: Array, texts: Array, targets: Array, owners: Array, entries: Array, last_first: Array
) -> tuple[Array, Array]:
    # For each text, the place of its first word and that of its second, which may be the same.
    first = np.full(len(targets), len(owners) - 1)
    second = first.copy()
    for position in last_first:
        word, place = entries[position]
        for text in texts[starts[word] : starts[word + 1]]:
            second[text] = first[text]
            first[text] = place

    gains = np.zeros(len(entries), np.int64)
    for position in range(len(entries)):
        word, place = entries[position]
        for text in texts[starts[word] : starts[word + 1]]:
            if first[text] == place:
                gains[position] += int(owners[place] == targets[text]) - int(owners[second[text]] == targets[text])
    return first, gains


def _has_room(word_counts: Array, max_rules: int, max_words: int) -> Array:
    """Return a mask of the places that can take another word."""
    may_add_rule = np.count_nonzero(word_counts) + 1 < max_rules
    return (word_counts < max_words) & (may_add_rule | (word_counts > 0))
