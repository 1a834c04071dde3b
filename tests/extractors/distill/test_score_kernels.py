"""The selection of a score's lines and the derivatives of its loss, against plain linear algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.drawing import new_search_state
from rulelens.extractors.distill.score.likelihood import Likelihood
from rulelens.extractors.distill.score.lines import LINE, bases
from rulelens.extractors.distill.score.loss import with_ridge
from rulelens.extractors.distill.score.stepwise import select

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 12), st.integers(1, 4))
def test_the_selected_weights_solve_least_squares_on_the_chosen_lines(seed, max_length, overshoot):
    rng = np.random.default_rng(seed)
    present = 5
    lines = np.concatenate([bases(np.arange(2)), np.zeros(15, LINE)])
    lines["length"][1:] = rng.integers(1, 3, 15)
    # The last present line and the last proposals are inner lines.
    lines["parent"][[4, 13, 14, 15]] = [1, 1, 2, 3]
    lines["weight"][:present] = rng.normal(size=present)
    values = rng.normal(size=(200, 16)) + rng.normal(size=(200, 1))
    targets = values @ (rng.normal(size=16) * (rng.random(16) < 0.6)) + rng.normal(size=200)

    descent = values.T @ (targets - values @ lines["weight"])
    state = new_search_state(rng)
    chosen, weights = select(lines, present, descent, values.T @ values, max_length, overshoot, tuning.STEPWISE, state)
    assert weights[chosen] == pytest.approx(np.linalg.lstsq(values[:, chosen], targets)[0], abs=1e-8)
    assert lines["length"][chosen].sum() <= max_length
    assert chosen[0]
    assert chosen[lines["parent"][1:][chosen[1:]]].all()


def test_the_selection_finds_the_lines_that_make_the_targets():
    rng = np.random.default_rng(0)
    lines = np.concatenate([bases(np.arange(2)), np.zeros(20, LINE)])
    lines["length"][1:] = 1
    values = rng.normal(size=(200, 21))
    targets = values[:, [7, 12, 19]] @ [3, -2, 1]
    chosen, _ = select(lines, 4, values.T @ targets, values.T @ values, 6, 2, tuning.STEPWISE, new_search_state(rng))
    assert np.flatnonzero(chosen).tolist() == [0, 7, 12, 19]


@given(seeds, st.sampled_from([(0, 1), (1, 3), (0, 1, 2), (0, 2, 3, 5)]), st.sampled_from([0.001, 0.04, 0.5]))
def test_the_descent_against_finite_differences(seed, classes, floor):
    rng = np.random.default_rng(seed)
    classes = np.array(classes)
    likelihood = Likelihood(rng.choice(classes, 64), classes, floor)
    lines = np.repeat(bases(classes), 3)
    lines["weight"] = rng.normal(size=len(lines))
    values = rng.normal(size=(len(lines), 64))

    def loss(change):
        changed = lines.copy()
        changed["weight"] += change
        return likelihood.fit_of(changed, values).loss

    expected = [(loss(-step) - loss(step)) / 2e-5 for step in 1e-5 * np.eye(len(lines))]
    descent = likelihood.descent(lines, values, likelihood.fit_of(lines, values), slice(None))
    assert descent == pytest.approx(expected, abs=1e-5)


@given(seeds, st.integers(3, 6), st.sampled_from([0.1, 3.0]))
def test_the_hessian_of_many_classes_against_the_sum_over_rows(seed, class_count, weight_size):
    rng = np.random.default_rng(seed)
    classes = np.arange(class_count)
    likelihood = Likelihood(rng.choice(classes, 64), classes, floor=0.04)
    lines = rng.permutation(np.repeat(bases(classes), 2))
    lines["weight"] = rng.normal(0, weight_size, len(lines))
    values = rng.uniform(-1, 1, (len(lines), 64)).astype(np.float32)
    fit = likelihood.fit_of(lines, values)

    owners = likelihood.owners(lines)
    expected = np.zeros((len(lines), len(lines)))
    for row, (chances, own_chance) in enumerate(zip(fit.chances.T, fit.own_chances, strict=True)):
        by_class = (np.diag(chances) - np.outer(chances, chances)) * own_chance / (own_chance + 0.04)
        expected += by_class[np.ix_(owners, owners)] * np.outer(values[:, row], values[:, row])

    hessian = likelihood.hessian(lines, values, fit, np.arange(64))
    # Each row may leave out a curvature of a thousandth.
    assert hessian == pytest.approx(with_ridge(expected), abs=0.064)
    assert np.linalg.eigvalsh(hessian).min() > 0


def test_weights_that_overshoot_are_taken_only_in_part():
    classes = np.arange(3)
    likelihood = Likelihood(np.repeat(classes, [50, 30, 20]), classes, floor=0.001)
    lines = bases(classes)
    values = np.ones((len(lines), 100), np.float32)
    start = likelihood.fit_of(lines, values)
    best = np.log([0.5, 0.3, 0.2])[likelihood.owners(lines)] + 1.2
    assert likelihood.moved_towards(lines, values, best, start.loss).lines["weight"] == pytest.approx(best)
    assert likelihood.moved_towards(lines, values, 10 * best, start.loss).lines["weight"] == pytest.approx(best)
