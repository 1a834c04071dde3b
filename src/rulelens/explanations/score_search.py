"""The nearest row on which a score gives a wanted class.

A class wins where its total exceeds every earlier total and no later total exceeds it. So an integer program finds the
nearest row for each wanted class, with a limit for each of the other totals.
"""

import math
from collections import defaultdict
from collections.abc import Collection

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.explanations.integer_program import (
    ANY_SOLUTION_GAP,
    NEARLY_LEAST_GAP,
    Expression,
    IntegerProgram,
    Limit,
    combined,
)
from rulelens.explanations.neighbourhood import Changes, Neighbourhood
from rulelens.rules.conditions import Atom, Literal
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.score import ClassScore, Score, ScoreLine


class ScoreSearch:
    """A search for changes to a row after which a score gives it one of the ``wanted`` class indices."""

    def __init__(self, score: Score, evaluator: Evaluator, around: Neighbourhood, wanted: Collection[int]) -> None:
        self._evaluator = evaluator
        self._around = around
        self._old_totals = self._totals({})
        # The highest totals are likely to be the easiest to put on top, and each result narrows the later searches.
        positions = [position for position, total in enumerate(score.totals) if total.label in wanted]
        self._candidates = sorted(positions, key=lambda position: -self._old_totals[position])

        self._program = IntegerProgram(around)
        self._inputs = _inputs_by_feature(score)
        for feature, inputs in self._inputs.items():
            self._program.add_feature(feature, inputs)
        self._shifts = [self._shift_of_total(total) for total in score.totals]
        self._largest_steps = [self._largest_step(total) for total in score.totals]

    def smallest(self, deadline: Deadline) -> Changes | None:
        """Return the smallest changes, or the smallest so far if time ran out; None if none were found."""
        best = None
        for position in self._candidates:
            if deadline.passed:
                break
            best_distance = math.inf if best is None else self._around.distance(best)
            changes = self._changes_for(position, deadline, NEARLY_LEAST_GAP, max_distance=best_distance)
            if changes is not None and self._around.distance(changes) < best_distance:
                best = changes
        return best

    def quickest(self, deadline: Deadline) -> Changes | None:
        """Return the first changes that are found."""
        for position in self._candidates:
            changes = self._changes_for(position, deadline, ANY_SOLUTION_GAP, max_distance=math.inf)
            if changes is not None:
                return changes
        return None

    def _changes_for(self, winner: int, deadline: Deadline, gap: float, max_distance: float) -> Changes | None:
        """Return changes after which the total at this position wins."""
        rivals = [position for position in range(len(self._shifts)) if position != winner]

        def are_beaten(changes: Changes) -> list[bool]:
            totals = self._totals(changes)
            beats_earlier = totals[winner] > totals[:winner]
            beats_later = totals[winner] >= totals[winner + 1 :]
            return [*beats_earlier, *beats_later]

        if all(are_beaten({})):
            return {}
        if not self._inputs:
            return None
        limits = [self._limit(winner, rival) for rival in rivals]
        return self._program.solve(limits, are_beaten, deadline, gap, max_distance)

    def _limit(self, winner: int, rival: int) -> Limit:
        """Return the demand that one total beats another. The later of two totals wins only if it is higher."""
        earlier, later = sorted([winner, rival])
        return Limit(
            expression=combined([(1.0, self._shifts[later]), (-1.0, self._shifts[earlier])]),
            threshold=self._old_totals[earlier] - self._old_totals[later],
            must_exceed=winner == later,
            largest_step=max(self._largest_steps[earlier], self._largest_steps[later]),
        )

    def _totals(self, changes: Changes) -> Array:
        return self._evaluator.totals(self._around.changed_row(changes))[0]

    def _shift_of_total(self, total: ClassScore) -> Expression:
        terms = []
        for outer in total.lines:
            terms.append((_signed_points(outer), self._program.shift(outer.input)))
            for inner in outer.inner:
                assert isinstance(outer.item, Literal)
                terms.append((_signed_points(inner), self._program.shift_of_product(outer.item, inner.input)))
                if inner.is_negated:
                    # The line adds its points wherever the outer one is met, and takes them back where its test holds.
                    sign = -1.0 if outer.is_negated else 1.0
                    terms.append((sign * inner.points, self._program.shift(outer.input)))
        return combined(terms)

    def _largest_step(self, total: ClassScore) -> float:
        return max((abs(line.points) * self._program.step(line.input) for line in total.all_lines()), default=0.0)


def _signed_points(line: ScoreLine) -> float:
    """Return by how much a line's points rise when its input rises by 1."""
    return -line.points if line.is_negated else line.points


def _inputs_by_feature(score: Score) -> dict[int, list[int | Atom]]:
    inputs = defaultdict(list)
    for line in score.all_lines():
        inputs[line.feature].append(line.input)
    return inputs
