"""The edits of one feature, and what those that were tried say of its effect."""

import numpy as np

from rulelens._core.matrix import Array
from rulelens.evaluation.reliance.trials import Edits, Trials
from rulelens.rules.effect import Effect
from rulelens.schema.feature import Kind
from rulelens.schema.user_rows import differs

# A number favours a class if this share of the changes that it causes, net of the opposite ones, lead there.
_ONE_DIRECTION = 0.8
# If a word was deleted from only some of its texts, fewer changed decisions than this are put down to chance.
_MIN_SAMPLED_CHANGES = 2


class Probe:
    """The edits of one feature, which are tried in the order of the trials.

    Parameters
    ----------
    trials : Trials
        The trials. Those in which the feature keeps its value need no edit.
    feature, kind
        The feature's index and its kind.
    column : ndarray
        Its value in each of the trials' distinct rows.
    labels : ndarray
        The class index of each of all the rows, before any edit.
    """

    def __init__(self, trials: Trials, feature: int, kind: Kind, column: Array, labels: Array) -> None:
        self._feature = feature
        self._kind = kind
        if kind == "word":
            # Deleting a word from the same row again would tell nothing new.
            old_values = column
            new_values = np.zeros(len(column))
        else:
            old_values = np.resize(column, len(trials.origins))
            new_values = column[trials.donors]
        edited = np.flatnonzero(differs(old_values, new_values))
        self._origins = trials.origins[edited]
        self._values = new_values[edited]
        self._rises = self._values > old_values[edited]
        self._shares = trials.weights[edited] / trials.weights[: len(old_values)].sum()
        self._labels = labels
        self._classes_after = np.empty(0, np.intp)

    @property
    def edits_left(self) -> int:
        """The number of edits that have not been tried."""
        return len(self._origins) - len(self._classes_after)

    def next_edits(self, count: int) -> Edits:
        """Return the next edits to try."""
        start = len(self._classes_after)
        span = slice(start, start + count)
        return Edits(self._origins[span], np.full(count, self._feature), self._values[span])

    def record(self, classes: Array) -> None:
        """Note the class indices that the `next_edits` led to."""
        self._classes_after = np.concatenate([self._classes_after, classes])

    def estimate(self) -> Effect:
        """Return the effect if the edits that are left did as those that were tried."""
        changed = self._changed()
        if len(changed) == 0:
            return Effect(self._feature, 0.0, None)
        tried_share = self._shares[: len(self._classes_after)].sum()
        shares = self._shares[changed] * (self._shares.sum() / tried_share)
        before = self._labels[self._origins[changed]]
        after = self._classes_after[changed]
        with_larger = np.where(self._rises[changed], after, before)
        with_smaller = np.where(self._rises[changed], before, after)

        class_count = max(before.max(), after.max()) + 1
        gains = np.bincount(with_larger, shares, class_count) - np.bincount(with_smaller, shares, class_count)
        favoured = int(gains.argmax())
        gain = float(gains[favoured])
        if self._kind == "word":
            # A common word tips close decisions in all directions, and those changes cancel out.
            return (
                Effect(self._feature, gain, favoured) if gain > shares.min() / 2 else Effect(self._feature, 0.0, None)
            )
        share = float(shares.sum())
        has_direction = self._kind != "category" and gain >= _ONE_DIRECTION * share
        return Effect(self._feature, share, favoured if has_direction else None)

    def effect(self) -> Effect:
        """Return the `estimate`, unless it rests on one text that would stand for many."""
        if self._kind == "word" and self.edits_left and len(self._changed()) < _MIN_SAMPLED_CHANGES:
            return Effect(self._feature, 0.0, None)
        return self.estimate()

    def _changed(self) -> Array:
        """Return the positions of the edits that changed the class."""
        tried_origins = self._origins[: len(self._classes_after)]
        return np.flatnonzero(self._classes_after != self._labels[tried_origins])
