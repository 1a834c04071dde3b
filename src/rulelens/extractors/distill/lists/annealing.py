"""Simulated annealing of an ordered list whose conditions are single tests or m-of-n tests.

Each round proposes new rules, redraws the tests of all rules, drops the weakest rules and moves some others. All
choices are random, and favour fewer errors the more the temperature falls.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import ALL, ONE, WORD_BITS
from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.threads import in_threads
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import BinnedRows, literal_of
from rulelens.extractors.distill.drawing import NO_FEATURE, WORK, new_search_state
from rulelens.extractors.distill.lists.coverage import CoverageList, NewRule, stack_bodies
from rulelens.extractors.distill.lists.redrawing import (
    CountingBody,
    DrawSettings,
    cover_of,
    empty_body,
    redraw_list,
    redraw_rule,
)
from rulelens.induction.binning import Bins
from rulelens.rules.conditions import Atom, Literal, MofN, Sum, WeightedSum, as_sum
from rulelens.rules.graph import Leaf, Rule
from rulelens.schema import Schema

_THREAD_WORDS = 256  # On fewer words of rows, a thread costs more than it saves.
_ROUND_WORK = 4e5  # The work of a round's Python code.
_COVER_WORD_WORK = 4  # The work of one pass over a word of a rule's cover.
# A longer list has more rules proposed and moved in a round, and each of those passes over all covers.
_BASE_PASSES = 2
_RULES_PER_PASS = 16


class Budget(NamedTuple):
    """The most rules, conditions in a rule, and terms in a condition."""

    rules: int
    conditions: int
    terms: int


class _RuleSeed(NamedTuple):
    """What a new rule is grown from: its class, its place in the list, its first conditions and a random state."""

    label: int
    place: int
    body: CountingBody
    state: Array


def draw_settings(temperature: float, penalty: float) -> DrawSettings:
    """Return the settings for redrawing at this temperature and penalty, both in rows."""
    return DrawSettings(float(temperature), float(penalty), tuning.LIST_TEST_BONUS, tuning.LIST_OTHER_NEED_SHARE)


class Annealer:
    """Improves a list, which starts as the default rule alone.

    Parameters
    ----------
    table : BinnedRows
        The shuffled rows to fit.
    budget : Budget
        The size of the list.
    rng : Generator
        The source of all randomness.
    default_label : int, optional
        The class that the default rule keeps during `anneal`. Otherwise it follows the rows that reach it.

    Attributes
    ----------
    rules : CoverageList
        The list so far.
    """

    def __init__(
        self, table: BinnedRows, budget: Budget, rng: np.random.Generator, default_label: int | None = None
    ) -> None:
        self.table = table
        self._budget = budget
        self._rng = rng
        self._word_count = table.of_class.shape[1]
        self._uses_threads = self._word_count > _THREAD_WORDS
        self._round_states: list[Array] = []

        self._keeps_default = default_label is not None
        if default_label is None:
            default_label = int(np.bincount(table.labels).argmax())
        self.rules = CoverageList(
            of_class=table.of_class,
            labels=np.array([default_label]),
            covers=np.full((1, self._word_count), ALL),
            bodies=stack_bodies([empty_body(budget.conditions, budget.terms)]),
        )

    def anneal(self, work: float, deadline: Deadline, few_rows: bool = False) -> None:
        """Run rounds at a falling temperature until the work is done.

        With ``few_rows``, each test must correct about a row or more, so that the list does not learn them by heart.
        """
        spent = 0.0
        schedule = deadline.progress()
        progress = schedule(0.0)
        while progress < 1:
            self._run_round(progress, few_rows)
            spent += max(self._work_of_round(), work / tuning.LIST_MAX_ROUNDS)
            progress = schedule(spent / work)

    def quench(self, penalty_share: float, deadline: Deadline) -> None:
        """Finish on all rows and with next to no noise, where a test must correct this share of the rows."""
        self._keeps_default = False
        penalty = penalty_share * WORD_BITS * self._word_count
        settings = draw_settings(tuning.LIST_QUENCH_TEMPERATURE, penalty)
        # The last pass is on one thread, so that each rule is fitted to the final form of those before it.
        for in_halves in (self._uses_threads, False):
            if deadline.passed:
                return
            self._use_words(self._word_count)
            self._redraw(settings, in_halves)
            self._prune(penalty)

    def test_counts(self) -> Array:
        """Return the number of tests in each rule but the default."""
        is_filled = self.rules.bodies.features[:-1] != NO_FEATURE
        return is_filled.sum(axis=(1, 2))

    def error_rate(self) -> float:
        """Return the share of the rows in use that the list gets wrong."""
        return self.rules.error_count() / (WORD_BITS * self.rules.covers.shape[1])

    def to_rules(self, bins: Bins, schema: Schema) -> list[Rule]:
        """Return the list with tests on the features' values in place of their bins."""
        rules = []
        for index, label in enumerate(self.rules.labels):
            body = self.rules.body(index)
            literals = []
            for condition in np.flatnonzero(body.needs):
                slots = sorted(zip(body.features[condition].tolist(), body.masks[condition].tolist(), strict=True))
                tests = [literal_of(bins, schema, feature, mask) for feature, mask in slots if feature != NO_FEATURE]
                literals.append(_at_least(int(body.needs[condition]), tests))
            rules.append(Rule(tuple(literals), Leaf(int(label))))
        return rules

    def propose(self, rules: CoverageList, temperature: float, count: int) -> list[NewRule]:
        """Return new rules for a list on the same rows, each grown for the class of a random row that it gets wrong."""
        right = rules.right_from()[0]
        words_with_errors = np.flatnonzero(~right)
        if not len(words_with_errors):
            return []
        seeds = []
        for word in self._rng.choice(words_with_errors, count):
            wrong_bits = int(~right[word])
            lowest_bit = (wrong_bits & -wrong_bits).bit_length() - 1
            seeds.append(self._draw_seed(rules, word, lowest_bit))
        settings = draw_settings(temperature, penalty=0)

        def grow(seed: _RuleSeed) -> NewRule:
            reaching = ~np.bitwise_or.reduce(rules.covers[: seed.place])
            own_class = self.table.of_class[seed.label, : len(right)]
            good = reaching & own_class & ~right
            bad = reaching & ~own_class & right
            for balance in (True, False):
                cover = redraw_rule(self.table, seed.body, good, bad, balance, settings, seed.state)
            return NewRule(seed.label, cover, seed.body)

        if self._uses_threads:
            return in_threads(grow, seeds)
        return [grow(seed) for seed in seeds]

    def _draw_seed(self, rules: CoverageList, word: int, bit: int) -> _RuleSeed:
        """Return the start of a rule for the wrong row at this word and bit."""
        rng = self._rng
        label = int(self.table.labels[WORD_BITS * word + bit])
        covers_row = (rules.covers[:, word] >> np.uint64(bit)) & ONE
        deciding_rule = int(np.argmax(covers_row))

        body = empty_body(self._budget.conditions, self._budget.terms)
        # Another list may have conditions of another kind, which cannot be inherited.
        if rules is self.rules and rng.random() < tuning.LIST_INHERITING_SHARE:
            parent = deciding_rule
            if rng.random() < tuning.LIST_SAME_CLASS_PARENT_SHARE:
                parent = rng.choice(np.append(np.flatnonzero(rules.labels == label), deciding_rule))
            is_inherited = rng.random(self._budget.conditions) < tuning.LIST_INHERITED_CONDITIONS
            for own, parents in zip(body, rules.bodies, strict=True):
                own[is_inherited] = parents[parent][is_inherited]

        place = deciding_rule
        if rng.random() < tuning.LIST_EARLIER_PLACE_SHARE:
            place = int(rng.integers(deciding_rule + 1))
        return _RuleSeed(label, place, body, self._new_state())

    def _run_round(self, progress: float, few_rows: bool) -> None:
        size = self._budget.rules
        self._use_words(self._words_at(progress))
        settings = self._settings_at(progress, few_rows)

        proposal_pairs = size // tuning.LIST_RULES_PER_PROPOSAL_PAIR
        if not few_rows:
            free_places = size - len(self.rules)
            proposal_pairs = max(proposal_pairs, free_places // tuning.LIST_FREE_PLACES_PER_PROPOSAL_PAIR)
        for rule in self.propose(self.rules, settings.temperature, 2 * (proposal_pairs + 1)):
            self.rules.insert(rule, settings.temperature, self._rng)

        self._redraw(settings, self._uses_threads)
        if few_rows:
            self._prune(settings.penalty)
        else:
            self.rules.truncate(size)
        self.rules.move_some(int(tuning.LIST_MOVED_SHARE * size) + 1, settings.temperature, self._rng)

    def _words_at(self, progress: float) -> int:
        """Return how many words of rows to use. They grow in a few stages, since each change recomputes all covers."""
        stages = tuning.LIST_ROW_STAGES
        stage = round(stages * progress)
        remaining = max(1 - stage / (stages - 1), 0)
        wanted = int(tuning.LIST_FIRST_ROW_SHARE**remaining * self._word_count)
        fewest = min(self._word_count, tuning.LIST_MIN_ROWS // WORD_BITS)
        return max(wanted, fewest)

    def _settings_at(self, progress: float, few_rows: bool) -> DrawSettings:
        errors_per_rule = self.rules.error_count() / self._budget.rules
        temperature = geometric(tuning.LIST_TEMPERATURE, progress) * errors_per_rule + tuning.LIST_MIN_TEMPERATURE
        penalty = temperature
        if few_rows:
            temperature = max(temperature, tuning.LIST_FEW_ROWS_TEMPERATURE * (1 - progress))
            penalty = max(penalty, geometric(tuning.LIST_FEW_ROWS_PENALTY, progress))
        return draw_settings(temperature, penalty)

    def _use_words(self, word_count: int) -> None:
        if word_count == self.rules.covers.shape[1]:
            return
        covers = [cover_of(self.table, self.rules.body(rule), word_count) for rule in range(len(self.rules))]
        self.rules.covers = np.stack(covers)

    def _redraw(self, settings: DrawSettings, in_halves: bool) -> None:
        """Redraw every rule. With ``in_halves``, a second thread redraws every other rule in a copy of the list."""
        rules = self.rules
        is_chosen = np.ones(len(rules), bool)
        is_chosen[-1] = not self._keeps_default

        def redraw(job: tuple[CoverageList[CountingBody], Array, Array]) -> None:
            target, is_its_turn, state = job
            redraw_list(self.table, target.bodies, target.labels, target.covers, is_its_turn, settings, state)

        if not in_halves:
            redraw((rules, is_chosen, self._new_state()))
            return
        copy = rules.copy()
        is_in_copy = is_chosen & (np.arange(len(rules)) % 2 == self._rng.integers(2))
        own_job = (rules, is_chosen & ~is_in_copy, self._new_state())
        copy_job = (copy, is_in_copy, self._new_state())
        in_threads(redraw, [own_job, copy_job])
        rules.adopt(copy, is_in_copy, tuning.LIST_ADOPTION_SLACK * (settings.temperature + settings.penalty))

    def _prune(self, penalty: float) -> None:
        self.rules.prune(self._budget.rules, tuning.LIST_RULE_PENALTY_SHARE * penalty * self.test_counts())

    def _new_state(self) -> Array:
        state = new_search_state(self._rng)
        self._round_states.append(state)
        return state

    def _work_of_round(self) -> float:
        """Return the work done since the last call."""
        drawing = sum(int(state[WORK]) for state in self._round_states)
        self._round_states.clear()
        passes = _BASE_PASSES + self._budget.rules // _RULES_PER_PASS
        return drawing + _ROUND_WORK + _COVER_WORD_WORK * self.rules.covers.size * passes


def geometric(ends: tuple[float, float], progress: float) -> float:
    """Return the value that goes from the first end to the second by a constant factor, as progress goes to 1."""
    start, end = ends
    return float(start * (end / start) ** progress)


def _at_least(need: int, tests: list[Literal]) -> Literal:
    """Return "at least ``need`` of the tests" in its plainest form."""
    for test in tests.copy():
        has_opposite = test in tests and test.negated() in tests
        if has_opposite and len(tests) > 2 and need > 1:  # Exactly one of the two holds.
            tests.remove(test)
            tests.remove(test.negated())
            need -= 1
    if len(tests) == need == 1:
        return tests[0]
    if len(set(tests)) < len(tests):
        return Literal(_with_repeats_as_weights(MofN(need, tuple(tests))))

    mostly_negated = 2 * sum(test.holds for test in tests) < len(tests)
    if mostly_negated and need <= len(tests):
        opposites = tuple(test.negated() for test in tests)
        return Literal(MofN(len(tests) - need + 1, opposites), holds=False)
    return Literal(MofN(need, tuple(tests)))


def _with_repeats_as_weights(condition: MofN) -> WeightedSum:
    repeated = as_sum(condition)
    weights = Counter[int | Atom]()
    for item, weight in zip(repeated.sum.inputs, repeated.sum.weights, strict=True):
        weights[item] += int(weight)
    merged = Sum(tuple(weights), tuple(map(float, weights.values())))
    return WeightedSum(merged, repeated.value)
