"""A search on the network itself for a small change that alters its decision.

It needs only the network's answers, and asks for many at a time. It *climbs*: it tries each change of one feature, and
then the most useful of those together. Where that leads nowhere, as on a model that gives only labels, it starts again
from random changes. Once the decision has changed, it *shrinks* the change for as long as the decision stays.
"""

import math
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Matrix
from rulelens.explanations.edits import AskNetwork, margins, with_changes
from rulelens.explanations.moves import Moves
from rulelens.explanations.neighbourhood import Changes, Neighbourhood
from rulelens.explanations.steps import value_of_steps
from rulelens.networks.edited_rows import text_columns
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows

# The most changes in one call to the model. Models of raw text are often a thousand times slower than others.
_BATCH_ROWS = 1024
_BATCH_TEXTS = 96
_MAX_CLIMBING_ROUNDS = 8
_MAX_SHRINKING_ROUNDS = 12
_RESTARTS = 8
_SHRUNK_CHANGES = 2  # So many of the nearest changes that work are shrunk, each on other features.
_STOPS_ON_THE_WAY_BACK = 10  # So many are evenly spaced, and as many again lie ever nearer to the changed value.
_MAX_COMBINATIONS = 48
_STRETCHES = (1.05, 1.15, 1.3, 1.6, 2.0)  # To make up for a feature that is left out, the others go so much further.
_COST_OF_FEATURE = 0.05  # Added to the distance for each changed feature, since a few changes are easier to make.
# In log odds. A model's last digits depend on the batch, so a smaller lead might vanish when the row is asked alone.
_SAFE_MARGIN = 1e-4
_LEAST_DISTANCE = 1e-9  # Keeps a gain for each unit of distance finite.


class Trial(NamedTuple):
    """Changes to the row, with what the network and the rules answer afterwards.

    Attributes
    ----------
    changes : dict of int to float
        The new encoded value of each changed feature.
    distance : float
        Their size.
    margin : float
        By how much, in log odds, the likeliest wanted class leads the others.
    label, rules_label : int
        The class index that the network gives, and the one that the rules give.
    """

    changes: Changes
    distance: float
    margin: float
    label: int
    rules_label: int

    @property
    def cost(self) -> float:
        """What the search keeps low: the distance, and the number of changed features."""
        return self.distance + _COST_OF_FEATURE * len(self.changes)


class NetworkSearch:
    """A search for changes to a row after which the network gives it one of the ``wanted`` class indices.

    Parameters
    ----------
    rules : RuleModel
        The rules, which suggest features and values.
    row : UserRows
        One row.
    around : Neighbourhood
        The changes that may be made to it.
    wanted : collection of int
        The classes to reach.
    ask : callable
        Gives the network's answers on edits of the row.
    queries_left : callable
        Says how many more rows may be asked.
    """

    def __init__(
        self,
        rules: RuleModel,
        row: UserRows,
        around: Neighbourhood,
        wanted: Collection[int],
        ask: AskNetwork,
        queries_left: Callable[[], float],
    ) -> None:
        self._rules = rules
        self._row = row
        self._around = around
        self._is_wanted = np.isin(np.arange(len(rules.classes_)), list(wanted))
        self._ask = ask
        self._queries_left = queries_left
        self._are_texts = bool(text_columns(row))
        self._batch_size = _BATCH_TEXTS if self._are_texts else _BATCH_ROWS
        self._rng = np.random.default_rng(0)
        self._moves = Moves(rules.graph, around, self._are_texts, self._rng)
        self._tried: dict[frozenset[tuple[int, float]], Trial] = {}

    def check(self, changes: Changes) -> Trial | None:
        """Ask the network about one change. The result is None if no query is left."""
        trials = self._try([changes], with_rules=False)
        return trials[0] if trials else None

    def nearest(self, start: Changes, with_rules: bool, deadline: Deadline) -> Trial | None:
        """Return the nearest change that is found to work, or None.

        Parameters
        ----------
        start : dict of int to float
            The changes from which to climb first.
        with_rules : bool
            Whether the rules must give the same new class as the network.
        deadline : Deadline
            When to return the best so far.
        """
        self._climb(self._try([start], with_rules), with_rules, deadline)
        for _ in range(_RESTARTS):
            if self._successes(with_rules) or deadline.passed or self._queries_left() < 1:
                break
            drawn = [self._joined(start, changes) for changes in self._moves.random(self._batch_size)]
            self._climb(self._try(drawn, with_rules), with_rules, deadline)

        nearest_by_features: dict[frozenset[int], Trial] = {}
        for trial in self._successes(with_rules):
            nearest_by_features.setdefault(frozenset(trial.changes), trial)
        for trial in list(nearest_by_features.values())[:_SHRUNK_CHANGES]:
            self._shrink(trial, with_rules, deadline)
        return next(iter(self._successes(with_rules)), None)

    def _climb(self, trials: list[Trial], with_rules: bool, deadline: Deadline) -> None:
        """Improve on the best of some trials until a change works, or none helps."""
        highest_margin = -math.inf
        for _ in range(_MAX_CLIMBING_ROUNDS):
            if not trials or deadline.passed or any(_works(trial, with_rules) for trial in trials):
                return
            current = max(trials, key=lambda trial: (trial.margin, -trial.distance))
            if current.margin <= highest_margin:
                return
            highest_margin = current.margin
            undoing = [self._undone(feature) for feature in current.changes]
            moved = [self._joined(current.changes, move) for move in [*undoing, *self._moves.singles()]]
            trials = self._try(moved, with_rules)
            trials += self._try(self._helpful_together(current, trials), with_rules)

    def _helpful_together(self, current: Trial, singles: Sequence[Trial]) -> list[Changes]:
        """Add up the helpful moves one by one, first those that gain most for their distance."""

        def gain_for_distance(trial: Trial) -> float:
            return (trial.margin - current.margin) / max(trial.cost - current.cost, _LEAST_DISTANCE)

        margin_by_feature: dict[int, float] = {}
        moves = []
        for trial in sorted(singles, key=gain_for_distance, reverse=True):
            for feature, value in self._moved_values(current, trial).items():
                # A later move of the same feature replaces the earlier one, so it must gain more.
                if trial.margin > margin_by_feature.get(feature, current.margin):
                    margin_by_feature[feature] = trial.margin
                    moves.append({feature: value})
        return self._running_totals(current.changes, moves)

    def _shrink(self, current: Trial, with_rules: bool, deadline: Deadline) -> None:
        """Move a change that works back towards the row, for as long as it still works."""
        for _ in range(_MAX_SHRINKING_ROUNDS):
            if deadline.passed:
                return
            moved = [self._joined(current.changes, move) for move in self._moves_back(current.changes)]
            singles = [trial for trial in self._try(moved, with_rules) if _works(trial, with_rules)]
            combined = self._try(self._harmless_together(current, singles) + self._fewer(current.changes), with_rules)
            working = [*singles, *(trial for trial in combined if _works(trial, with_rules))]
            nearest = min(working, key=attrgetter("cost"), default=current)
            if nearest.cost >= current.cost:
                return
            current = nearest

    def _harmless_together(self, current: Trial, singles: Sequence[Trial]) -> list[Changes]:
        """Add up each feature's longest harmless move back, first those that lose least for the distance saved."""

        def loss_for_distance(trial: Trial) -> float:
            return (current.margin - trial.margin) / max(current.distance - trial.distance, _LEAST_DISTANCE)

        longest: dict[frozenset[int], Trial] = {}
        for trial in sorted(singles, key=attrgetter("distance")):
            longest.setdefault(frozenset(self._moved_values(current, trial)), trial)
        moves = [self._moved_values(current, trial) for trial in sorted(longest.values(), key=loss_for_distance)]
        return self._running_totals(current.changes, moves)

    def _moves_back(self, changes: Changes) -> list[Changes]:
        """Return for each changed feature its own value, and for a number, some values on the way there."""
        moves = []
        for feature, value in changes.items():
            moves.append(self._undone(feature))
            if not self._is_gradual(feature):
                continue
            start = self._around.start[feature]
            step = self._around.steps[feature]
            way = max(abs(start - value) / step, 1)
            steps_back = [np.linspace(1, way, _STOPS_ON_THE_WAY_BACK), np.geomspace(1, way, _STOPS_ON_THE_WAY_BACK)]
            step_counts = np.rint(value / step + np.sign(start - value) * np.concatenate(steps_back)).astype(int)
            between = {value_of_steps(count, step) for count in step_counts.tolist()}
            moves += [{feature: new} for new in sorted(between) if min(start, value) < new < max(start, value)]
        return moves

    def _fewer(self, changes: Changes) -> list[Changes]:
        """Return the changes without one of their features, and with the other numbers moved further instead."""
        if len(changes) > _MAX_COMBINATIONS:
            return []
        fewer = []
        for stretch in _STRETCHES:
            stretched = {feature: self._stretched(feature, value, stretch) for feature, value in changes.items()}
            fewer += [self._joined({}, stretched | self._undone(feature)) for feature in changes]
        return fewer

    def _stretched(self, feature: int, value: float, stretch: float) -> float:
        if not self._is_gradual(feature):
            return value
        start = self._around.start[feature]
        step = self._around.steps[feature]
        further = value_of_steps(round((start + stretch * (value - start)) / step), step)
        allowed = [value, *self._moves.values.get(feature, [])]
        return min(max(further, min(allowed)), max(allowed))

    def _is_gradual(self, feature: int) -> bool:
        """Return whether a feature can be changed by degrees. A category, a gap or a word of a text cannot."""
        kind = self._around.schema[feature].kind
        is_toggled = self._are_texts and kind == "word"
        return not (kind == "category" or is_toggled or math.isnan(self._around.start[feature]))

    def _running_totals(self, base: Changes, moves: Sequence[Changes]) -> list[Changes]:
        """Return ``base`` with the first two moves, the first three, and so on; of very many, ever fewer."""
        if len(moves) < 2:
            return []
        kept_counts = set(np.rint(np.geomspace(2, len(moves), _MAX_COMBINATIONS)).astype(int).tolist())
        totals = []
        for count, move in enumerate(moves, start=1):
            base = self._joined(base, move)
            if count in kept_counts:
                totals.append(base)
        return totals

    def _undone(self, feature: int) -> Changes:
        return {feature: self._around.start[feature]}

    def _joined(self, changes: Changes, move: Changes) -> Changes:
        """Return some changes followed by a move. A feature that is back at the row's own value is no change."""
        joined = changes | move
        for feature, value in move.items():
            # No value is made missing, so a missing one is the row's own.
            if math.isnan(value) or value == self._around.start[feature]:
                del joined[feature]
        return joined

    def _moved_values(self, current: Trial, trial: Trial) -> Changes:
        """Return the move that leads from one trial to another."""
        features = {feature for feature, _ in current.changes.items() ^ trial.changes.items()}
        return {feature: trial.changes.get(feature, self._around.start[feature]) for feature in features}

    def _successes(self, with_rules: bool) -> list[Trial]:
        """Return all changes that have worked, the nearest first."""
        working = [trial for trial in self._tried.values() if _works(trial, with_rules)]
        return sorted(working, key=attrgetter("cost"))

    def _try(self, candidates: Sequence[Changes], with_rules: bool) -> list[Trial]:
        """Return the trials of some changes, or of a random part if there are too many. None is asked twice.

        ``with_rules`` leaves out those after which the rules give no wanted class.
        """
        by_key = {frozenset(changes.items()): changes for changes in candidates}
        new = [changes for key, changes in by_key.items() if key not in self._tried]
        if new and with_rules:
            rule_labels = self._rules.decide(self._edits(new))
            new = [new[number] for number in np.flatnonzero(self._is_wanted[rule_labels])]
        most = int(min(self._batch_size, self._queries_left()))
        if len(new) > most:
            new = [new[number] for number in np.sort(self._rng.choice(len(new), most, replace=False))]
        if new:
            self._record(new)
        trials = [self._tried[key] for key in by_key if key in self._tried]
        return [trial for trial in trials if self._is_wanted[trial.rules_label] or not with_rules]

    def _record(self, new: Sequence[Changes]) -> None:
        edits, probabilities = self._ask(np.zeros(len(new), np.intp), self._edits(new))
        answers = zip(
            margins(probabilities, self._is_wanted).tolist(),
            probabilities.argmax(axis=1).tolist(),
            self._rules.decide(edits).tolist(),
            strict=True,
        )
        for changes, answer in zip(new, answers, strict=True):
            self._tried[frozenset(changes.items())] = Trial(changes, self._around.distance(changes), *answer)

    def _edits(self, candidates: Sequence[Changes]) -> Matrix:
        return with_changes(self._row.matrix, candidates)


def _works(trial: Trial, with_rules: bool) -> bool:
    return trial.margin > _SAFE_MARGIN and (trial.rules_label == trial.label or not with_rules)
