"""The last work on nested rules, on the rows' own values: exact thresholds, no idle parts, and a helpful order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import overlap, set_sizes, unpack
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.cuts import better_cut
from rulelens.extractors.distill.drawing import NO_FEATURE
from rulelens.extractors.distill.labelled_columns import LabelledColumns
from rulelens.extractors.distill.nested.program import STEP, find_arrivals, find_correct, tidy
from rulelens.rules.conditions import InSet, Literal, above, mentions
from rulelens.rules.graph import Leaf, Step
from rulelens.rules.region import Region
from rulelens.rules.size import condition_length


class _Outcomes(NamedTuple):
    """What a program does with some rows. Each field but the last has a set of rows for each step."""

    meeting: Array
    """The rows that arrive at the step, and meet it if it is a test."""
    failing: Array
    right_inside: Array
    """The rows that get their class if they enter the test's block."""
    right_after: Array
    """The rows that get their class if they skip it."""
    right_overall: Array
    """The one set of the rows that the program gets right."""

    def gains(self, rows: Array, as_now: Array, otherwise: Array) -> Array:
        """Return for each step how many more of its ``rows`` are right as they go now than the other way."""
        return set_sizes(rows & as_now) - set_sizes(rows & otherwise)

    @property
    def test_gains(self) -> Array:
        """For each test, the errors that there would be in addition if every row met it."""
        return self.gains(self.failing, self.right_after, self.right_inside)

    @property
    def block_gains(self) -> Array:
        """For each test, the errors that there would be in addition without it and its block."""
        return self.gains(self.meeting, self.right_inside, self.right_after)


class _Judge:
    """Some labelled rows, with those that meet each of a program's literals."""

    def __init__(self, rows: LabelledColumns, items: list[Literal | Leaf]) -> None:
        self.rows = rows
        self.met = np.zeros((len(items), len(rows.everything)), np.uint64)
        for source, item in enumerate(items):
            self.met[source] = rows.meeting(item) if isinstance(item, Literal) else rows.everything

    def outcomes(self, program: Array) -> _Outcomes:
        correct = np.empty((len(program) + 1, self.met.shape[1]), np.uint64)
        find_correct(program, self.met, self.rows.of_class, correct)
        arrivals = find_arrivals(program, self.met) & self.rows.everything
        met = self.met[program["source"]]
        return _Outcomes(arrivals & met, arrivals & ~met, correct[1:], correct[program["end"]], correct[0])

    def reaches_all(self, program: Array) -> bool:
        """Tell whether some row arrives at every step."""
        return bool((find_arrivals(program, self.met) & self.rows.everything).any(axis=1).all())

    def answers(self, program: Array) -> Array:
        """Return the rows that get each class."""
        is_answer = program["feature"] == NO_FEATURE
        arrivals = find_arrivals(program, self.met)
        answers = np.zeros_like(self.rows.of_class)
        np.bitwise_or.at(answers, program["label"][is_answer], arrivals[is_answer])
        return answers


class Finisher:
    """Edits nested rules.

    Parameters
    ----------
    steps : sequence of Step
        The rules, over the schema of the rows.
    queries, real : LabelledColumns
        Many queries, which judge what a part is worth; and the real rows, on which every part must matter.
    min_gain : float
        The share of the queries that each unit of length must gain. At -1, only the real rows judge.
    """

    def __init__(self, steps: Sequence[Step], queries: LabelledColumns, real: LabelledColumns, min_gain: float) -> None:
        self._items = [step.item for step in steps]
        self._queries = _Judge(queries, self._items)
        self._real = _Judge(real, self._items)
        self._min_gain = min_gain * len(queries.labels)

        program = np.zeros(len(steps), STEP)
        program["depth"] = [step.depth for step in steps]
        program["source"] = np.arange(len(steps))
        for step, item in zip(program, self._items, strict=True):
            if isinstance(item, Leaf):
                step["feature"] = NO_FEATURE
                step["label"] = item.label
            else:
                step["feature"] = mentions(item.condition)[0]
                step["length"] = condition_length(item.condition)
        self._program = tidy(program)

    def steps(self) -> list[Step]:
        """Return the rules as they are now. Tests that must all hold are merged where they list the same feature."""
        steps = []
        open_ends: list[int] = []
        for conjunction in self._conjunctions():
            open_ends = [end for end in open_ends if end > conjunction[0]]
            if self._program["feature"][conjunction[0]] == NO_FEATURE:
                steps.append(Step(len(open_ends), self._items[self._program["source"][conjunction[0]]]))
                continue
            for literal in Region(map(self._literal, conjunction)).literals:
                steps.append(Step(len(open_ends), literal))
                open_ends.append(self._program["end"][conjunction[0]])
        return steps

    def refine_thresholds(self) -> None:
        """Move each threshold to the shortest number that does as well as the best one near it."""
        rows = self._queries.rows
        outcomes = self._queries.outcomes(self._program)
        errors = overlap(rows.everything, ~outcomes.right_overall)
        slack = max(self._min_gain / 2, tuning.THRESHOLD_LOSS * errors / max(int(self._program["length"].sum()), 1))
        for position, source in enumerate(self._program["source"]):
            literal = self._items[source]
            if not isinstance(literal, Literal):
                continue
            test = literal.condition
            if not rows.has_free_threshold(test):
                continue
            inside = outcomes.right_inside[position]
            arriving = outcomes.meeting[position] | outcomes.failing[position]
            stake = np.flatnonzero(unpack(arriving & (inside ^ outcomes.right_after[position])))
            wants_above = unpack(inside)[stake] == literal.holds
            values = rows.column(test.feature)[stake]
            cut = better_cut(values, np.where(wants_above, 1.0, -1.0), test.value, slack)
            if cut != test.value:
                self._replace(source, Literal(above(rows.schema, test.feature, cut, test.missing), literal.holds))
                outcomes = self._queries.outcomes(self._program)

    def prune(self, strictly: bool) -> None:
        """Drop, least useful first, the tests and blocks that gain too little or that the real rows do not bear out.

        Every test must part the real rows that come to it. If ``strictly``, it must also keep one of them from a wrong
        answer. Where real rows are few, that drops tests which new rows would need.
        """
        while True:
            program = self._program
            is_test = program["feature"] != NO_FEATURE
            on_queries = self._queries.outcomes(program)
            on_real = self._real.outcomes(program)
            length_before = np.append(0, np.cumsum(program["length"]))
            block_lengths = length_before[program["end"]] - length_before[:-1]
            test_profits = on_queries.test_gains - self._min_gain * program["length"]
            block_profits = on_queries.block_gains - self._min_gain * block_lengths

            is_idle_test = is_test & ((test_profits <= 0) | self._lacks_real_evidence(on_real, strictly))
            is_idle_block = is_test & ((block_profits <= 0) | (set_sizes(on_real.meeting) == 0))
            test_profits = np.where(is_idle_test, test_profits, np.inf)
            block_profits = np.where(is_idle_block, block_profits, np.inf)
            if not (is_idle_test | is_idle_block).any():
                return
            if block_profits.min() <= test_profits.min():
                self._drop_block(int(block_profits.argmin()))
            else:
                self._drop_test(int(test_profits.argmin()))

    def _replace(self, source: int, literal: Literal) -> None:
        self._items[source] = literal
        for judge in self._queries, self._real:
            judge.met[source] = judge.rows.meeting(literal)

    def _lacks_real_evidence(self, on_real: _Outcomes, strictly: bool) -> Array:
        """Tell for each test whether too few real rows need it."""
        needing = on_real.failing & on_real.right_after & ~on_real.right_inside if strictly else on_real.failing
        row_count = len(self._real.rows.labels)
        is_nearly_always_met = set_sizes(self._real.met[self._program["source"]]) > tuning.NEARLY_ALL * row_count
        is_convincing = on_real.test_gains >= tuning.MIN_GAIN_IF_NEARLY_ALL
        return (set_sizes(needing) == 0) | (is_nearly_always_met & ~is_convincing)

    def _drop_test(self, position: int) -> None:
        program = self._program.copy()
        program["depth"][position + 1 : program["end"][position]] -= 1
        self._program = tidy(np.delete(program, position))

    def _drop_block(self, position: int) -> None:
        self._program = tidy(np.delete(self._program, slice(position, self._program["end"][position])))

    def sort_conditions(self) -> None:
        """Order the tests that must all hold by their gain, with those on one feature together, lower bound first."""
        program = self._program
        gains = self._queries.outcomes(program).test_gains
        for conjunction in self._conjunctions():
            if len(conjunction) == 1:
                continue
            features = program["feature"][conjunction]
            feature_gains = [gains[conjunction[features == feature]].sum() for feature in features]
            is_upper_bound = [not self._literal(position).holds for position in conjunction]
            order = np.lexsort(np.array([is_upper_bound, features, np.negative(feature_gains)]))
            depths = program["depth"][conjunction]
            program[conjunction] = program[conjunction[order]]
            program["depth"][conjunction] = depths

    def _conjunctions(self) -> list[Array]:
        """Return the positions in groups: tests in a row whose blocks end together, and each answer on its own."""
        is_test = self._program["feature"] != NO_FEATURE
        continues = is_test[1:] & is_test[:-1] & (np.diff(self._program["end"]) == 0)
        return np.split(np.arange(len(is_test)), np.flatnonzero(~continues) + 1)

    def _literal(self, position: int) -> Literal:
        item = self._items[self._program["source"][position]]
        assert isinstance(item, Literal)
        return item

    def group_classes(self) -> None:
        """Bring rules of one class together, the larger first, if no row's answer changes and all keep rows."""
        answers = [judge.answers(self._program) for judge in (self._queries, self._real)]
        ranks = self._block_ranks()
        position = 0
        while position < len(self._program) - 1:
            program = self._program
            second = program["end"][position]
            are_neighbours = (
                second < len(program)
                and program["depth"][second] == program["depth"][position]
                and NO_FEATURE not in program["feature"][[position, second]]
            )
            if are_neighbours and ranks[program["source"][second]] < ranks[program["source"][position]]:
                order = np.r_[:position, second : program["end"][second], position:second]
                swapped = tidy(np.append(program[order], program[len(order) :]))
                new_answers = [judge.answers(swapped) for judge in (self._queries, self._real)]
                if all(map(np.array_equal, answers, new_answers)) and self._real.reaches_all(swapped):
                    self._program = swapped
                    position = _previous_sibling(swapped, position)
                    continue
            position += 1

    def _block_ranks(self) -> dict[int, tuple[int, int]]:
        """Rank each step, by source: classes in the order of their first rule, and in one the larger block first."""
        program = self._program
        is_answer = program["feature"] == NO_FEATURE
        first_rule = {label: rank for rank, label in reversed(list(enumerate(program["label"][is_answer].tolist())))}
        ranks = {}
        for position, step in enumerate(program):
            block = slice(position, step["end"])
            label = int(program["label"][block][is_answer[block]][0])
            conjunction = program["source"][block][program["end"][block] == step["end"]]
            covered = np.bitwise_and.reduce(self._real.met[conjunction])
            ranks[int(step["source"])] = (first_rule[label], -overlap(covered, self._real.rows.of_class[label]))
        return ranks


def with_plain_last_tests(steps: Sequence[Step]) -> list[Step]:
    """Turn each "IF x != a THEN b ELSE c" that ends a block into "IF x = a THEN c ELSE b", which says the same."""
    turned = list(steps)
    for position in range(len(steps) - 2):
        test, answer, otherwise = steps[position : position + 3]
        literal = test.item
        if isinstance(literal, Leaf) or literal.holds or not isinstance(literal.condition, InSet):
            continue
        has_two_answers = isinstance(answer.item, Leaf) and isinstance(otherwise.item, Leaf)
        if has_two_answers and otherwise.depth == test.depth:
            turned[position] = Step(test.depth, literal.negated())
            turned[position + 1] = Step(answer.depth, otherwise.item)
            turned[position + 2] = Step(otherwise.depth, answer.item)
    return turned


def _previous_sibling(program: Array, position: int) -> int:
    """Return the start of the block that ends at this position at the same depth, or the position if there is none."""
    is_sibling = (program["end"] == position) & (program["depth"] == program["depth"][position])
    return int(is_sibling.argmax()) if is_sibling.any() else position
