import json

import numpy as np
import pytest
from scipy import stats

import rulelens
from rulelens._core.deadline import Deadline
from rulelens._core.splitting import stratified_parts
from rulelens.extractors import Cart
from rulelens.method_selection.candidates import candidates
from rulelens.method_selection.losses import SquaredGaps
from rulelens.method_selection.race import FoldFit, Race
from rulelens.networks.problem import Problem


def tariff(rows):
    return np.where(rows[:, 0] > 4, 900.5, np.where(rows[:, 1] > 2, 300.0, 0.0)) + rows[:, 2] / 10


@pytest.fixture(scope="module")
def X():
    return np.random.default_rng(0).integers(10, size=(300, 5)).astype(float)


def test_the_most_faithful_wins_and_the_text_speaks_of_r_squared(X):
    methods = [Cart(max_rules=2), Cart(max_rules=3), "c45"]
    selection = rulelens.select(tariff, X[:200], output="number", methods=methods, validation=X[200:])
    assert selection.evidence["outcome"].tolist()[:2] == ["chosen", "dropped: clearly less faithful"]
    assert selection.evidence.loc["c45", "outcome"].startswith("not applicable: c45 gives only classes")
    assert selection.rules.size.rule_count == 3

    gaps = selection.rules.predict(X[200:]) - tariff(X[200:])
    assert selection.fidelity == pytest.approx(1 - np.mean(gaps**2) / np.var(tariff(X[200:])))
    text = selection.to_text()
    assert "Fidelity (R² against the network): >0.999" in text
    assert f"The gap from the network is {np.abs(gaps).mean():.3g} on average" in text
    assert "%" not in text.replace("95%", "")

    again = rulelens.extract(tariff, X[:200], selection.method, **selection.settings)
    assert again.to_json() == selection.rules.to_json()


def test_the_evidence_is_r_squared_by_weight_and_survives_storing(X):
    weights = np.random.default_rng(1).uniform(1, 5, len(X))
    problem = Problem.of(tariff, X, sample_weight=weights, output="number")
    race = Race({"stump": Cart(max_rules=2)})
    race.run(problem, Deadline())

    is_scored = stratified_parts(problem.strata, 5, seed=0, copies=problem.copies) == 0
    stump = Cart(max_rules=2).fit(tariff, X[~is_scored], sample_weight=weights[~is_scored], output="number")
    squared_gap = np.average((stump.predict(X) - tariff(X))[is_scored] ** 2, weights=weights[is_scored])
    variance = np.cov(tariff(X), aweights=weights, ddof=0)
    assert race.evidence().loc["stump", "fidelity"] == pytest.approx(1 - squared_gap / variance)

    stored = {key: FoldFit(*fields) for key, fields in json.loads(json.dumps(race.cache)).items()}
    later = Race(race.candidates, cache=stored)
    later.run(problem, Deadline())
    assert later.reused == 1
    assert later.evidence().equals(race.evidence())


def test_the_p_value_is_that_of_flipping_signs(X):
    loss = SquaredGaps(Problem.of(tariff, X, output="number"))
    excess = np.random.default_rng(0).normal(0.15, 1, 100)
    flipped = stats.permutation_test((excess,), np.sum, permutation_type="samples", alternative="greater", rng=0)
    assert loss.p_value(excess, np.ones(100)) == pytest.approx(flipped.pvalue, abs=0.005)
    assert loss.p_value(np.zeros(100), np.ones(100)) == 1


def test_by_default_only_methods_for_numbers_race():
    found = candidates(None, 1, gives_number=True, seed=0)
    assert {"cart", "ann_dt"} <= set(found) <= {"cart", "ann_dt", "distill", "distill_plain"}
    assert found["cart"].max_length == 40
