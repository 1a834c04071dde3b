"""The edits of one feature, and what those that were tried say of its effect."""

import numpy as np

from rulelens._core.matrix import Array
from rulelens.evaluation.reliance.trials import Edits, Trials
from rulelens.networks.base import number_moves
from rulelens.rules.effect import DIRECTIONS, Effect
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
    decisions : ndarray
        The class index or the number of each of all the rows, before any edit.
    gives_number : bool
        Which of the two they are.
    """

    def __init__(
        self, trials: Trials, feature: int, kind: Kind, column: Array, decisions: Array, gives_number: bool
    ) -> None:
        self._gives_number = gives_number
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
        self._decisions = decisions
        self._decisions_after = np.empty(0, np.intp)

    @property
    def edits_left(self) -> int:
        """The number of edits that have not been tried."""
        return len(self._origins) - len(self._decisions_after)

    def next_edits(self, count: int) -> Edits:
        """Return the next edits to try."""
        start = len(self._decisions_after)
        span = slice(start, start + count)
        return Edits(self._origins[span], np.full(count, self._feature), self._values[span])

    def record(self, decisions: Array) -> None:
        """Note the decisions that the `next_edits` led to."""
        self._decisions_after = np.concatenate([self._decisions_after, decisions])

    def effect(self) -> Effect:
        """Return the effect if the edits that are left did as those that were tried."""
        tried_count = len(self._decisions_after)
        own = self._decisions[self._origins[:tried_count]]
        changed = np.flatnonzero(number_moves(self._decisions_after, own))
        if len(changed) == 0:
            return Effect(self._feature, 0.0, None)
        tried_share = self._shares[:tried_count].sum()
        shares = self._shares[changed] * (self._shares.sum() / tried_share)
        before = own[changed]
        after = self._decisions_after[changed]
        with_larger = np.where(self._rises[changed], after, before)
        with_smaller = np.where(self._rises[changed], before, after)
        weigh = self._effect_on_number if self._gives_number else self._effect_on_class
        return weigh(with_larger, with_smaller, shares)

    def _effect_on_number(self, with_larger: Array, with_smaller: Array, shares: Array) -> Effect:
        """Return the mean move, given the numbers with the larger and the smaller value in each edit."""
        rises = with_larger - with_smaller
        net_rise = float(shares @ rises)
        # The moves of a word cancel out as its changes of class do.
        move = abs(net_rise) if self._kind == "word" else float(shares @ np.abs(rises))
        has_direction = self._kind != "category" and abs(net_rise) >= _ONE_DIRECTION * move > 0
        direction = DIRECTIONS.index("higher" if net_rise > 0 else "lower")
        return Effect(self._feature, move, direction if has_direction else None)

    def _effect_on_class(self, with_larger: Array, with_smaller: Array, shares: Array) -> Effect:
        """Return the share of changes, given the classes with the larger and the smaller value in each edit."""
        class_count = max(with_larger.max(), with_smaller.max()) + 1
        gains = np.bincount(with_larger, shares, class_count) - np.bincount(with_smaller, shares, class_count)
        favoured = int(gains.argmax())
        gain = float(gains[favoured])
        if self._kind == "word":
            # A weak word tips close decisions in all directions, and those changes cancel out.
            if gain > shares.min() / 2:
                return Effect(self._feature, gain, favoured)
            return Effect(self._feature, 0.0, None)
        share = float(shares.sum())
        has_direction = self._kind != "category" and gain >= _ONE_DIRECTION * share
        return Effect(self._feature, share, favoured if has_direction else None)
