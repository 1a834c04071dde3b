"""The selection of a score's lines and the derivatives of its loss, against plain linear algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.drawing import new_search_state
from rulelens.extractors.distill.score.likelihood import Likelihood
from rulelens.extractors.distill.score.lines import LINE, bases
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
