"""Choosing words and their weights for a softmax model of the network's class, by coordinate descent.

A word is in few texts, so a step for one word reads only those. That keeps a thousand words affordable, where the
Hessian of `score` is not. Once the words are being exchanged, each text counts by a power of the chance of its class.
This is the generalised cross-entropy of Zhang and Sabuncu (2018), which comes closer to a count of errors.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulelens._core.kernels import as_index, simd_kernel
from rulelens._core.matrix import Array
from rulelens._core.threads import in_spans, in_threads
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.words.table import ENTRY, WordTable

_RIDGE = 0.5  # Keeps the weight of a word finite if all its texts have one class.
_MAX_STEP = 1.5  # In logits. Newton's method overshoots where a class's chance is near 0 or 1.
_LEAST_LOGIT = -40  # Relative to a text's highest, so that no odds become 0.
_NEWTON_STEPS = 3  # For the weight of a new word.
_SCREENED_PER_WORD = 3  # The candidates whose gain is worked out exactly, for each word that is wanted.
_SPARE_CANDIDATES = 10
_ENTRIES_PER_THREAD = 50
# The base takes over some of the work of a frequent word. This is the least share that counts as the word's own.
_MIN_OWN_SHARE = 0.1
# A candidate is passed over once the words added before it leave it less than this share of the gain that is asked for.
_STILL_GOOD = 0.9
# Where a class is unlikely, the curvature alone would promise a rare word far more than it can gain.
_GRADIENT_DAMPING = 1 / 3


class _State(NamedTuple):
    """The texts of each word, and the model's view of each text."""

    starts: Array
    texts: Array
    targets: Array
    odds: Array
    """For each class and text, the exponential of its total."""
    odds_sums: Array
    trust: Array
    """How much each text counts."""
    class_curvatures: Array


class SoftmaxFitter:
    """Adds and drops the entries of a word list, and fits their weights.

    Parameters
    ----------
    table : WordTable
        The texts.
    entries : ndarray, optional
        Where to start. By default, each class has only its base.

    Attributes
    ----------
    entries : ndarray
        The base of each class, followed by the words.
    """

    def __init__(self, table: WordTable, entries: Array | None = None) -> None:
        self._table = table
        self._class_count = len(table.classes)
        self._trust_power = 0.0 if entries is None else tuning.WORD_TRUST_POWER
        self.entries = self._bases() if entries is None else entries.copy()
        self._refresh()

    @property
    def length(self) -> int:
        """The number of words."""
        return len(self.entries) - self._class_count

    def add(self, count: int) -> None:
        """Add up to this many of the words that lower the loss most."""
        self._refresh()
        candidates = self._promising(_SCREENED_PER_WORD * count + _SPARE_CANDIDATES)
        gains = self._for_each(_gains_with, candidates)
        order = np.argsort(-gains, kind="stable")
        asked_gain = _STILL_GOOD * gains[order[count]] if count < len(order) else 0.0
        added = _add_while_good(self._state, candidates[order], count, max(asked_gain, self._table.min_gain))
        self.entries = np.concatenate([self.entries, added])
        self._sweep(2)

    def drop_to(self, length: int) -> None:
        """Drop the words that are missed least, a few at a time, since of two words that say the same one must stay."""
        while self.length > length:
            count = min(int(tuning.WORD_DROPPED_SHARE * self.length) + 1, self.length - length)
            losses = self._for_each(_losses_without, self.entries[self._class_count :])
            dropped = self._class_count + np.argsort(losses, kind="stable")[:count]
            for entry in self.entries[dropped]:
                _shift(self._state, int(entry["word"]), int(entry["owner"]), -float(entry["weight"]))
            self.entries = np.delete(self.entries, dropped)
            self._sweep(1)

    def exchange(self, length: int) -> None:
        """Add words beyond a length, and drop the weakest until it is kept."""
        self._trust_power = tuning.WORD_TRUST_POWER
        self.add(int(tuning.WORD_OVERSHOOT * length) + 1)
        self.drop_to(length)

    def settle(self) -> None:
        """Bring the weights close to their best."""
        for _ in range(tuning.WORD_SETTLING_ROUNDS):
            self._refresh()
            self._sweep(2)

    def _bases(self) -> Array:
        bases = np.zeros(self._class_count, ENTRY)
        bases["word"] = self._table.any_text
        bases["owner"] = np.arange(self._class_count)
        bases["weight"] = np.log1p(np.bincount(self._table.targets, minlength=self._class_count))
        bases["weight"] -= bases["weight"].mean()
        return bases

    def _for_each(self, measure: Callable[[_State, Array], Array], entries: Array) -> Array:
        """Return a kernel's figure for each entry, from several threads. The kernel must leave the state as it is."""

        def measure_span(start: int, stop: int) -> Array:
            return measure(self._state, entries[start:stop])

        return np.concatenate(in_spans(measure_span, len(entries), _ENTRIES_PER_THREAD))

    def _sweep(self, count: int) -> None:
        for _ in range(count):
            _sweep(self._state, self.entries)

    def _refresh(self) -> None:
        """Work out each text's odds afresh, and from them how much it counts."""
        table = self._table
        totals = table.totals(self.entries)
        totals -= totals.max(axis=0)
        odds = np.exp(np.maximum(totals, _LEAST_LOGIT, out=totals), out=totals)
        odds /= odds.sum(axis=0)
        trust = odds[table.targets, np.arange(len(table))] ** self._trust_power
        class_curvatures = (odds - odds * odds) @ trust + _RIDGE
        presence = table.presence
        self._state = _State(
            presence.indptr, presence.indices, table.targets, odds, np.ones(len(table)), trust, class_curvatures
        )

    def _promising(self, count: int) -> Array:
        """Return the new entries that promise most, by the loss's derivatives. The state must be fresh."""
        table = self._table
        state = self._state
        chances = np.ascontiguousarray(state.odds.T, np.float32)
        trusted_chances = chances * state.trust[:, None].astype(np.float32)
        residuals = -trusted_chances
        residuals[np.arange(len(table)), table.targets] += state.trust
        gradients, curvatures = in_threads(table.presence.dot, [residuals, trusted_chances * (1 - chances)])

        own_curvatures = curvatures * np.maximum(1 - curvatures / state.class_curvatures, _MIN_OWN_SHARE)
        promise = gradients**2 / (own_curvatures + _GRADIENT_DAMPING * np.abs(gradients) + _RIDGE)
        promise[self.entries["word"], self.entries["owner"]] = 0
        if self._class_count == 2:  # Points for one class are points against the other, so one list of words serves.
            promise[:, 0] = 0

        best = np.argsort(-promise, axis=None, kind="stable")[:count]
        best = best[promise.take(best) > 0]
        candidates = np.zeros(len(best), ENTRY)
        candidates["word"], candidates["owner"] = np.unravel_index(best, promise.shape)
        return candidates


@simd_kernel
def _derivatives(state: _State, word: int, owner: int, change: float) -> tuple[float, float]:
    """Return how fast the loss would fall with a weight that has changed by this much, and the curvature there."""
    factor = math.exp(change)
    odds = state.odds[owner]
    gradient = 0.0
    curvature = 0.0
    for text in state.texts[state.starts[word] : state.starts[word + 1]]:
        chance = odds[text] * factor / (state.odds_sums[text] + odds[text] * (factor - 1))
        gradient += state.trust[text] * ((state.targets[text] == owner) - chance)
        curvature += state.trust[text] * chance * (1 - chance)
    return gradient, curvature


@simd_kernel
def _gain(state: _State, word: int, owner: int, change: float) -> float:
    """Return how much the loss would fall if a weight changed by this much."""
    growth = math.exp(change) - 1
    odds = state.odds[owner]
    gain = 0.0
    for text in state.texts[state.starts[word] : state.starts[word + 1]]:
        own_change = change if state.targets[text] == owner else 0.0
        gain += state.trust[text] * (own_change - math.log1p(growth * odds[text] / state.odds_sums[text]))
    return gain


@simd_kernel
def _shift(state: _State, word: int, owner: int, change: float) -> None:
    """Change the odds as a change of a weight does."""
    factor = math.exp(change)
    odds = state.odds[owner]
    for text in state.texts[state.starts[word] : state.starts[word + 1]]:
        state.odds_sums[text] += odds[text] * (factor - 1)
        odds[text] *= factor


@simd_kernel
def _newton_step(gradient: float, curvature: float, weight: float) -> float:
    step = (gradient - _RIDGE * weight) / (curvature + _RIDGE)
    return min(max(step, -_MAX_STEP), _MAX_STEP)


@simd_kernel
def _own_share(state: _State, word: int, owner: int) -> float:
    """Return the share of a word's effect that its class's base cannot take over."""
    _, curvature = _derivatives(state, word, owner, 0.0)
    return float(max(1 - curvature / state.class_curvatures[owner], _MIN_OWN_SHARE))


@simd_kernel
def _sweep(state: _State, entries: Array) -> None:
    """Take one step of Newton's method for each weight in turn."""
    for entry in entries:
        word = as_index(entry.word)
        owner = as_index(entry.owner)
        gradient, curvature = _derivatives(state, word, owner, 0.0)
        step = _newton_step(gradient, curvature, entry.weight)
        entry.weight += step
        _shift(state, word, owner, step)


@simd_kernel
def _fit_new(state: _State, entry: np.record) -> float:
    """Give an entry that is not in the list its best weight, and return what it would gain."""
    word = as_index(entry["word"])
    owner = as_index(entry["owner"])
    weight = 0.0
    for _ in range(_NEWTON_STEPS):
        gradient, curvature = _derivatives(state, word, owner, weight)
        weight += _newton_step(gradient, curvature, weight)
    entry["weight"] = weight
    return (_gain(state, word, owner, weight) - _RIDGE * weight**2 / 2) / _own_share(state, word, owner)


@simd_kernel
def _gains_with(state: _State, candidates: Array) -> Array:
    """Return for each candidate what it would gain."""
    gains = np.empty(len(candidates))
    for position, candidate in enumerate(candidates):
        gains[position] = _fit_new(state, candidate)
    return gains


@simd_kernel
def _add_while_good(state: _State, candidates: Array, count: int, asked_gain: float) -> Array:
    """Apply up to ``count`` candidates in turn, if they still gain enough after those before, and return them."""
    added = 0
    for candidate in candidates:
        if added < count and _fit_new(state, candidate) >= asked_gain:
            _shift(state, as_index(candidate.word), as_index(candidate.owner), candidate.weight)
            candidates[added] = candidate
            added += 1
    return candidates[:added]


@simd_kernel
def _losses_without(state: _State, entries: Array) -> Array:
    """Return for each entry how much the loss would rise without it."""
    losses = np.empty(len(entries))
    for position, entry in enumerate(entries):
        word = as_index(entry.word)
        owner = as_index(entry.owner)
        loss = -_gain(state, word, owner, -entry.weight) - _RIDGE * entry.weight**2 / 2
        losses[position] = loss * _own_share(state, word, owner)
    return losses
