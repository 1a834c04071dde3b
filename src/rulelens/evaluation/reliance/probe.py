"""The edits of one feature, and what those that were tried say of its effect."""

import numpy as np

from rulelens._core.matrix import Array
from rulelens.evaluation.reliance.trials import Edits, Trials
from rulelens.rules.effect import Effect
from rulelens.schema.feature import Kind
from rulelens.schema.user_rows import differs

# A number favours a class if this share of the changes that it causes, net of the opposite ones, lead there.
_ONE_DIRECTION = 0.8


class Probe:
    """The edits of one feature, which are tried in the order of the trials.

    Parameters
    ----------
    trials : Trials
        The trials. Those in which the feature keeps its value need no edit.
    feature, kind
        The feature's index and its kind.
    column : ndarray
        Its value in each of the trials' distinct rows. A word must occur in some of them.
    labels : ndarray
        The class index of each of all the rows, before any edit.
    """

    def __init__(self, trials: Trials, feature: int, kind: Kind, column: Array, labels: Array) -> None:
        self._feature = feature
        self._kind = kind
        if kind == "word":
            # A text loses the word or gains it. Doing so twice to one text would tell nothing new.
            is_present = column != 0
            old_values = column
            new_values = np.where(is_present, 0, np.median(column[is_present]))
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

    def effect(self) -> Effect:
        """Return the effect if the edits that are left did as those that were tried."""
        tried_count = len(self._classes_after)
        changed = np.flatnonzero(self._classes_after != self._labels[self._origins[:tried_count]])
        if len(changed) == 0:
            return Effect(self._feature, 0.0, None)
        tried_share = self._shares[:tried_count].sum()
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
            # A weak word tips close decisions in all directions, and those changes cancel out.
            return (
                Effect(self._feature, gain, favoured) if gain > shares.min() / 2 else Effect(self._feature, 0.0, None)
            )
        share = float(shares.sum())
        has_direction = self._kind != "category" and gain >= _ONE_DIRECTION * share
        return Effect(self._feature, share, favoured if has_direction else None)
