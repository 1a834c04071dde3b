"""Simulated annealing of a program, towards the fewest errors within a length.

The length is not a hard limit during the search. Each unit of it is charged a penalty, which rises while the program
is too long and falls while it is too short, so that parts come and go freely. The best program that fits is kept.
"""

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import WORD_BITS
from rulelens._core.deadline import Deadline
from rulelens._core.kernel_random import uniform
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import BinnedRows
from rulelens.extractors.distill.drawing import WORK, new_search_state
from rulelens.extractors.distill.nested.monotone import NO_BREACH, first_breach, without_breaches
from rulelens.extractors.distill.nested.moves import rearranged, shuffle_conjunctions
from rulelens.extractors.distill.nested.program import (
    LIST,
    RULE_SET,
    constant,
    find_correct,
    keeps_form,
    mark_tests,
    size_of,
)
from rulelens.extractors.distill.nested.sweep import Objective, cost_of, sweep
from rulelens.extractors.distill.tuning import AnnealingTuning

_ROUND_WORK = 3000  # Of a round, beside its passes over sets of rows.
_MOVE_WORK = 20  # Of a step in a move that is tried, beside its pass over a set of rows.
_LIST_STARTS = 3  # A free list, and a rule set for each of the two commonest default classes.
_MIN_WORDS = 32  # A stage on fewer rows would save no time.
_LENGTH_MARGIN = 4  # Added to a length before an excess is measured against it, so that short ones do not swing.


class Limits(NamedTuple):
    """The form of a program, as `program` numbers them, and the most length, rules and tests in a rule."""

    form: int
    length: int
    rules: int
    depth: int


class _Stage(NamedTuple):
    """A part of the annealing. Penalties are in rows, and the temperature is a multiple of the penalty."""

    words: int
    work: float
    temperature: float
    penalty: float
    min_penalty: float
    must_fit: bool


class ProgramAnnealer:
    """Improves a program on a table.

    Parameters
    ----------
    table : BinnedRows
        The queries.
    program : ndarray
        Where to start.
    min_penalty : float
        The share of the rows that each unit of length must gain, however much room is left.
    rng : Generator
        The source of all randomness.
    """

    def __init__(self, table: BinnedRows, program: Array, min_penalty: float, rng: np.random.Generator) -> None:
        self.program = program
        self._table = table
        self._min_penalty = min_penalty
        self._penalty: float | None = None  # As a share of the rows.
        self._state = new_search_state(rng)

    def error_rate(self) -> float:
        """Return the share of the rows that the program gets wrong."""
        met = np.empty((len(self.program), self._table.of_class.shape[1]), np.uint64)
        mark_tests(self._table, self.program, met)
        return find_correct(self.program, met, self._table.of_class, np.empty_like(met)) / len(self._table.labels)

    def value(self) -> float:
        """Return what the annealing lowers: the error rate, and the least penalty for the length."""
        length, _ = size_of(self.program)
        return self.error_rate() + self._min_penalty * length

    def run(self, limits: Limits, work: float, schedule: tuning.Schedule, deadline: Deadline) -> None:
        """Anneal in stages, with a falling temperature and on more and more rows. The result keeps the limits.

        It is never worse than a start that kept them too.
        """
        if self._penalty is None:
            self._penalty = tuning.FIRST_PENALTY * self.error_rate() / limits.length
        start = self.program
        start_value = self.value() if _fits(start, limits) else math.inf
        all_words = self._table.of_class.shape[1]
        position_in_schedule = deadline.progress()
        for number in range(1, schedule.stages + 1):
            progress = min(position_in_schedule(number / schedule.stages), 1)
            words = max(int(all_words * _between(schedule.row_shares, progress)), min(all_words, _MIN_WORDS))
            rows = WORD_BITS * words
            stage = _Stage(
                words=words,
                work=0.0 if deadline.passed else work / schedule.stages,
                temperature=_between(schedule.temperatures, progress),
                penalty=max(self._penalty, self._min_penalty) * rows,
                min_penalty=self._min_penalty * rows,
                must_fit=progress == 1,
            )
            self.program, penalty = _anneal(self._table, self.program, limits, stage, tuning.ANNEALING, self._state)
            self._penalty = penalty / rows
            if stage.must_fit:
                break
        if self.value() > start_value:
            self.program = start


def _fits(program: Array, limits: Limits) -> bool:
    length, rule_count = size_of(program)
    return length <= limits.length and rule_count <= limits.rules


def scout(
    table: BinnedRows, limits: Limits, min_penalty: float, work: float, rng: np.random.Generator, deadline: Deadline
) -> ProgramAnnealer:
    """Make as many quick tries from scratch as the work pays for, and return the best."""
    is_list = limits.form == LIST
    work_per_try = tuning.WORK_PER_ENTRY * (len(table.entries) + len(table.from_bin)) * limits.length
    tries = int(np.clip(work / work_per_try, _LIST_STARTS if is_list else 1, tuning.MAX_TRIES))
    commonest = np.argsort(-np.bincount(table.labels, minlength=2), kind="stable")
    annealers = []
    for number in range(tries):
        # A list drifts towards broad rules with exceptions, and so misses a concept that is a plain set of rules.
        is_rule_set = is_list and number % _LIST_STARTS != 0
        own_limits = limits._replace(form=RULE_SET) if is_rule_set else limits
        annealer = ProgramAnnealer(table, constant(commonest[number % 2]), min_penalty, rng)
        annealer.run(own_limits, work / tries, tuning.SCOUTING, deadline.share(1 / (tries - number)))
        annealers.append(annealer)
    return min(annealers, key=ProgramAnnealer.value)


def _between(ends: tuple[float, float], progress: float) -> float:
    """Go from the first value to the second by equal factors."""
    first, last = ends
    return float(first * (last / first) ** progress)


@kernel
def _anneal(
    table: BinnedRows, program: Array, limits: Limits, stage: _Stage, tuning: AnnealingTuning, state: Array
) -> tuple[Array, float]:
    """Run one stage. Return its last program, or the best within the limits if it ``must_fit``; and the penalty."""
    program = program.copy()
    penalty = stage.penalty
    rule_weight = tuning.min_rule_weight
    best = program
    best_value = np.inf
    met = np.empty((0, stage.words), np.uint64)
    correct = met
    state[WORK] = 0
    while True:
        if len(program) > len(met):
            met = np.empty((2 * len(program), stage.words), np.uint64)
            correct = np.empty_like(met)
        shuffle_conjunctions(program, state)
        mark_tests(table, program, met)
        errors = find_correct(program, met, table.of_class, correct)
        length, rule_count = size_of(program)
        value = errors + stage.min_penalty * (length + tuning.min_rule_weight * rule_count)
        if length <= limits.length and rule_count <= limits.rules and value <= best_value:
            best = program.copy()
            best_value = value

        is_overtime = state[WORK] >= stage.work
        if is_overtime and not stage.must_fit:
            return program, penalty
        if is_overtime and best_value < np.inf:
            return best, penalty

        excess = (length - limits.length) / (limits.length + _LENGTH_MARGIN)
        change = tuning.max_change if is_overtime else min(max(excess, -tuning.max_change), tuning.max_change)
        penalty = max(penalty * math.exp(change), stage.min_penalty)
        change = tuning.max_change if rule_count > limits.rules else -tuning.max_change / 2
        rule_weight = max(rule_weight * math.exp(change), tuning.min_rule_weight)
        objective = Objective(limits.form, limits.depth, stage.temperature * penalty, penalty, rule_weight * penalty)

        if limits.form != RULE_SET:  # A move could change its default class.
            program = _rearrange(table, program, errors, met, correct, objective, tuning, state)
            mark_tests(table, program, met)
            find_correct(program, met, table.of_class, correct)
        program = sweep(table, program, met, correct, objective, tuning.sweep, state)
        # A new or changed answer can undo what allowed a test before it.
        program = without_breaches(table, program)
        state[WORK] += np.uint64(_ROUND_WORK + 2 * len(program) * stage.words)


@kernel
def _rearrange(
    table: BinnedRows,
    program: Array,
    errors: int,
    met: Array,
    correct: Array,
    objective: Objective,
    tuning: AnnealingTuning,
    state: Array,
) -> Array:
    """Try random moves, and accept each by the Metropolis rule."""
    value = errors + cost_of(program, objective)
    is_monotone = table.directions.any()
    for _ in range(min(tuning.moves_per_round, 2 * len(program))):
        changed = rearranged(table, program, tuning.moves, state)
        if len(changed) == 0 or not keeps_form(changed, objective.form, objective.max_depth):
            continue
        if is_monotone and first_breach(table, changed) != NO_BREACH:
            continue
        new_value = find_correct(changed, met, table.of_class, correct) + cost_of(changed, objective)
        state[WORK] += np.uint64(len(changed) * (_MOVE_WORK + met.shape[1] // 3))
        if uniform(state) < math.exp(min(value - new_value, 0) / objective.temperature):
            program = changed
            value = new_value
    return program
