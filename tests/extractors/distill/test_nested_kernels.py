"""The kernels of the search for lists, trees and nested lists, against a plain reading of the steps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens._core.bitsets import pack, unpack
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import index_rows, literal_of, mask_length
from rulelens.extractors.distill.drawing import NO_FEATURE, Turns, count_rows, draw_test, new_search_state
from rulelens.extractors.distill.nested.moves import rearranged, shuffle_conjunctions
from rulelens.extractors.distill.nested.program import (
    LIST,
    NESTED,
    RULE_SET,
    STEP,
    TREE,
    constant,
    find_arrivals,
    find_correct,
    keeps_form,
    mark_tests,
    tidy,
)
from rulelens.extractors.distill.nested.sweep import Objective, sweep
from rulelens.induction.binning import fit_bins
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf, Step
from rulelens.rules.size import condition_length
from rulelens.schema import Schema

ROWS = 128
CLASSES = 3
seeds = st.integers(0, 10_000)


class Sample:
    """Random labelled rows with numbers and categories, both with and without missing values."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {
                "a": rng.integers(-4, 5, ROWS),
                "b": np.where(rng.random(ROWS) < 0.2, np.nan, rng.integers(0, 6, ROWS)),
                "c": rng.choice(np.array([*"pqrs", None]), ROWS),
                "d": rng.choice([*"tuvwxy"], ROWS),
            }
        )
        self.schema, self.rows = Schema.infer(frame)
        sums = np.nan_to_num(self.rows, nan=7) @ rng.normal(0, 0.3, 4)
        self.labels = np.floor(sums + rng.normal(0, 0.2, ROWS)).astype(int) % CLASSES
        self.bins = fit_bins(self.rows, self.schema)
        self.table = index_rows(self.bins, self.rows, self.labels, CLASSES)
        self.state = new_search_state(rng)
        self.tests = [(feature, mask) for feature in range(4) for mask in self.masks_of(feature)]

    def masks_of(self, feature):
        """Return the mask of every test that some of the feature's bins meet and some fail."""
        bin_count = int(np.diff(self.bins.starts)[feature])
        everything = 2**bin_count - 1
        if self.bins.is_category[feature]:
            return range(1, everything)
        range_count = bin_count - int(self.bins.has_missing[feature])
        ranges = 2**range_count - 1
        low_sides = {2**count - 1 for count in range(range_count + 1)}
        sides = low_sides | {ranges ^ side for side in low_sides}
        with_missing = {side | (everything ^ ranges) for side in sides}
        return sorted((sides | with_missing) - {0, everything})

    def literal(self, feature, mask):
        return literal_of(self.bins, self.schema, int(feature), int(mask))

    def meeting(self, feature, mask):
        """Return which rows meet a test, as finished rules would judge them."""
        graph = Graph.from_steps([Step(0, self.literal(feature, mask)), Step(1, Leaf(1)), Step(0, Leaf(0))])
        return Evaluator(graph, self.schema).labels(self.rows) == 1

    def random_program(self):
        """Return a tidy program with any nesting."""
        program = np.zeros(24, STEP)
        depth = 0
        for step in program:
            step["depth"] = depth
            if depth == 0 or (depth < 4 and self.rng.random() < 0.5):
                feature, mask = self.tests[self.rng.integers(len(self.tests))]
                step["feature"] = feature
                step["mask"] = mask
                depth += 1
            else:
                step["feature"] = NO_FEATURE
                step["label"] = self.rng.integers(CLASSES)
                depth = self.rng.integers(depth)
        program[-1] = constant(0)[0]
        return tidy(program)

    def marked(self, program):
        """Return the ``met`` and ``correct`` sets of a program, and its errors."""
        met = np.zeros((len(program), self.table.of_class.shape[1]), np.uint64)
        correct = np.zeros_like(met)
        mark_tests(self.table, program, met)
        return met, correct, find_correct(program, met, self.table.of_class, correct)

    def paths(self, program, start=0):
        """Return for each row the steps that it visits, going by their depths alone."""
        depths = program["depth"].tolist()
        meets = {
            position: self.meeting(step["feature"], step["mask"])
            for position, step in enumerate(program)
            if step["feature"] != NO_FEATURE
        }
        paths = []
        for row in range(ROWS):
            path = [start]
            while path[-1] in meets:
                test = path[-1]
                following = test + 1
                while not meets[test][row] and depths[following] > depths[test]:
                    following += 1
                path.append(following)
            paths.append(path)
        return paths

    def answers(self, program, start=0):
        return program["label"][[path[-1] for path in self.paths(program, start)]]

    def graph(self, program):
        steps = []
        for step in program:
            is_answer = step["feature"] == NO_FEATURE
            item = Leaf(int(step["label"])) if is_answer else self.literal(step["feature"], step["mask"])
            steps.append(Step(int(step["depth"]), item))
        return Graph.from_steps(steps)

    def swept(self, program, objective):
        met, correct, _ = self.marked(program)
        return sweep(self.table, program, met, correct, objective, tuning.ANNEALING.sweep, self.state)

    def moved(self, program):
        return rearranged(self.table, program, tuning.ANNEALING.moves, self.state)


def has_form(graph, form, max_depth):
    """Judge a form by the finished rules. A chain of single rules is both a list and a tree."""
    names = {LIST: {"list"}, RULE_SET: {"list"}, TREE: {"list", "tree"}, NESTED: {"list", "tree", "nested"}}
    return graph.form in names[form] and max(step.depth for step in graph.steps()) <= max_depth


@given(seeds)
def test_correct_rows_and_arrivals_against_reading_the_steps(seed):
    sample = Sample(seed)
    program = sample.random_program()
    met, correct, errors = sample.marked(program)
    assert errors == (sample.answers(program) != sample.labels).sum()
    assert (sample.answers(program) == Evaluator(sample.graph(program), sample.schema).labels(sample.rows)).all()

    start = int(sample.rng.integers(len(program)))
    assert (unpack(correct[start]) == (sample.answers(program, start) == sample.labels)).all()
    paths = sample.paths(program)
    visits = [[position in path for path in paths] for position in range(len(program))]
    assert unpack(find_arrivals(program, met)).tolist() == visits


@given(seeds)
def test_shuffling_conjunctions_changes_no_answer(seed):
    sample = Sample(seed)
    program = sample.random_program()
    answers = sample.answers(program)
    shuffle_conjunctions(program, sample.state)
    assert (sample.answers(program) == answers).all()


@given(seeds)
def test_a_move_is_judged_rightly_without_marking_its_tests_again(seed):
    sample = Sample(seed)
    program = sample.random_program()
    met, correct, _ = sample.marked(program)
    for _ in range(30):
        changed = sample.moved(program)
        if len(changed) > 1 and keeps_form(changed, NESTED, 10):
            program = changed
    errors = find_correct(program, met, sample.table.of_class, correct)
    assert errors == (sample.answers(program) != sample.labels).sum()


@pytest.mark.parametrize("form", [LIST, TREE, NESTED, RULE_SET])
@given(seed=seeds, max_depth=st.integers(1, 4))
def test_sweeps_and_moves_keep_the_form(form, seed, max_depth):
    sample = Sample(seed)
    objective = Objective(form, max_depth, temperature=0.5, penalty=0.5, rule_penalty=0.1)
    program = constant(0)
    for _ in range(8):
        program = sample.swept(program, objective)
        assert keeps_form(program, form, max_depth)
        assert has_form(sample.graph(program), form, max_depth)
        if form == RULE_SET:
            assert np.flatnonzero((program["feature"] == NO_FEATURE) & (program["label"] == 0)) == [len(program) - 1]
        elif len(program) > 1:
            changed = sample.moved(program)
            if len(changed) and keeps_form(changed, form, max_depth):
                assert has_form(sample.graph(changed), form, max_depth)
                program = changed


@given(seeds, st.sampled_from([0.01, 1.5, 4.5]))
def test_a_draw_without_noise_finds_the_best_test(seed, penalty):
    sample = Sample(seed)
    table = sample.table
    is_good = sample.labels == 0
    histogram = np.zeros(table.starts[-1], np.int32)
    counted = pack(np.zeros(ROWS, bool))
    # The second count updates the first.
    for _ in range(2):
        at_stake = sample.rng.random(ROWS) < 0.8
        total = count_rows(table, histogram, pack(at_stake), pack(is_good), counted, sample.state)
        gain, feature, mask = draw_test(table, histogram, total, 1e-9, penalty, Turns(True, True), sample.state)

    def gain_of(feature, mask):
        literal = sample.literal(feature, mask)
        length = condition_length(literal.condition)
        assert length == mask_length(table, feature, np.uint64(mask))
        return np.where(is_good, 1, -1) @ (at_stake & sample.meeting(feature, mask)) - penalty * length

    assert gain == pytest.approx(gain_of(feature, mask))
    assert gain == pytest.approx(max(gain_of(*test) for test in sample.tests))
