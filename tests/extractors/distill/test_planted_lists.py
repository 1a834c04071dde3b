"""A model that is itself a short list comes back as that list, wherever its thresholds lie among the bins."""

import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.rules.conditions import Threshold


def boxes(rows):
    return np.select([(rows["x0"] > 0.537) & (rows["x1"] <= 0.291), rows["x2"] > 0.813], ["a", "b"], "c")


def rare_default(rows):
    return np.select([rows["x0"] > 0.613, (rows["x1"] > 0.172) & (rows["x2"] <= 0.871)], ["a", "b"], "c")


def exceptions(rows):
    rules = [
        (rows["x0"] > 0.713) & (rows["x1"] > 0.447),
        (rows["x2"] <= 0.338) & (rows["shop"] == "north"),
        (rows["x3"] > 0.562) & (rows["x4"] <= 0.659),
        rows["x5"] <= 0.227,
    ]
    return np.select(rules, ["a", "b", "a", "b"], "c")


# For each model, its rules, its terms, and the threshold of each numeric feature.
PLANTED = {
    boxes: (3, 3, {0: 0.537, 1: 0.291, 2: 0.813}),
    rare_default: (3, 3, {0: 0.613, 1: 0.172, 2: 0.871}),
    exceptions: (5, 7, {0: 0.713, 1: 0.447, 2: 0.338, 3: 0.562, 4: 0.659, 5: 0.227}),
}


def table(row_count, decimals, seed):
    rng = np.random.default_rng(seed)
    numbers = pd.DataFrame(rng.random((row_count, 7)).round(decimals)).add_prefix("x")
    return numbers.assign(shop=rng.choice(["north", "south", "west"], row_count))


@pytest.mark.parametrize("model", PLANTED)
@pytest.mark.parametrize("decimals", [2, 6])
@pytest.mark.parametrize(("effort", "seed"), [(0.03, 0), (0.03, 1), (0.03, 2), (0.3, 3)])
def test_a_planted_list_comes_back(model, decimals, effort, seed):
    rule_count, term_count, thresholds = PLANTED[model]
    rules = rulelens.extract(model, table(800, decimals, seed), max_rules=16, effort=effort, seed=seed)
    assert (rules.size.rule_count, rules.size.term_count) == (rule_count, term_count)
    found = {test.feature: test.value for test in rules.graph.conditions if isinstance(test, Threshold)}
    assert found == pytest.approx(thresholds, abs=0.01)
    # Between two neighbouring queries, a threshold cannot be placed more exactly.
    least_fidelity = 1 if decimals == 2 else 0.995
    assert rulelens.evaluate(rules, model, table(2000, decimals, 9)).fidelity >= least_fidelity


def test_a_threshold_near_zero_is_not_taken_for_zero():
    def model(rows):
        return rows["x0"] > 0.013

    X = pd.DataFrame({"x0": np.linspace(-1, 1, 2001).round(3), "x1": 1.0})
    rules = rulelens.extract(model, X, max_rules=16, effort=0.03)
    assert rules.size.term_count == 1
    assert rulelens.evaluate(rules, model, X).fidelity == 1
