from dataclasses import dataclass

import numpy as np
import pytest

from rulelens import NotApplicableError
from rulelens._core.deadline import Deadline
from rulelens._core.splitting import stratified_parts
from rulelens.extractors.cart import Cart
from rulelens.extractors.distill import Distill
from rulelens.method_selection.losses import mcnemar_p_value
from rulelens.method_selection.race import FoldFit, Race
from rulelens.networks.problem import Problem


@pytest.fixture(scope="module")
def problem():
    X = np.random.default_rng(0).normal(size=(5000, 2))
    return Problem.of(lambda rows: np.c_[rows[:, 0], rows[:, 1]], X)


def scripted(problem, tolerance=0.01, method=Cart, **scripts):
    """Race candidates whose missed rows, of 1000 a fold, and lengths are put into the race's cache."""
    candidates = {name: method(max_rules=number) for number, name in enumerate(scripts, 1)}
    race = Race(candidates, tolerance)
    for name, (misses, length) in scripts.items():
        race.cache |= {race.key(candidates[name], fold): FoldFit(list(misses), length, 1, 1, 0.0) for fold in range(5)}
    race.run(problem, Deadline())
    return race.evidence()


def test_a_clear_loser_runs_one_fold_and_a_lone_leader_stops(problem):
    evidence = scripted(problem, small=(range(100), 2), faithful=(range(10), 50))
    assert evidence[["folds", "fidelity", "outcome"]].to_numpy().tolist() == [
        [1, 0.99, "chosen"],
        [1, 0.9, "dropped: clearly less faithful"],
    ]
    assert evidence.index[0] == "faithful"


def test_the_smallest_of_the_indistinguishable_wins(problem):
    evidence = scripted(problem, best=(range(50), 90), close=(range(100, 153), 20), closer=(range(200, 251), 40))
    assert evidence.index.tolist() == ["close", "best", "closer"]
    assert evidence["folds"].tolist() == [4, 4, 4]


def test_a_larger_candidate_that_gains_nothing_stops_early(problem):
    evidence = scripted(problem, small=(range(20), 10), large=(range(5, 26), 90))
    assert evidence.loc["large", ["folds", "outcome"]].tolist() == [
        1,
        "dropped: longer than small, and no more faithful",
    ]


def test_a_narrow_but_consistent_loss_is_distinguishable(problem):
    assert scripted(problem, best=(range(50), 90), nested=(range(53), 20)).index[0] == "best"


@pytest.mark.parametrize(("tolerance", "winner"), [(0.01, "best"), (0.02, "small")])
def test_the_tolerance_caps_an_insignificant_loss(problem, tolerance, winner):
    assert scripted(problem, tolerance, best=(range(300), 90), small=(range(400, 713), 20)).index[0] == winner


@dataclass(eq=False, repr=False, kw_only=True)
class WithPreview(Cart):
    def preview(self, effort_share):
        return Cart(max_rules=self.max_rules)


@dataclass(eq=False, repr=False, kw_only=True)
class WithoutPreview(Cart):
    effort: float = 1.0  # A setting of this name does not make a method slow.


@pytest.mark.parametrize(
    ("method", "folds"),
    [
        (Distill, [4, 4, 2, 2, 1, 1, 1]),
        (WithPreview, [4, 4, 2, 2, 1, 1, 1]),
        (WithoutPreview, [4] * 7),
        (Cart, [4] * 7),
    ],
)
def test_only_slow_and_larger_methods_are_cut_by_their_place(problem, method, folds):
    scripts = {f"m{n}": (range(100 * n, 100 * n + 50 + n), 100 - n) for n in range(7)}
    evidence = scripted(problem, method=method, **scripts)
    assert evidence.index[:4].tolist() == ["m6", "m0", "m1", "m2"]
    assert evidence["folds"].tolist() == folds


def test_a_smaller_candidate_out_of_reach_stops_early(problem):
    evidence = scripted(problem, best=(range(50), 90), small=(range(100, 175), 20))
    assert evidence.loc["small", ["folds", "outcome"]].tolist() == [
        1,
        "dropped: unlikely to come within the tolerance of best",
    ]


@pytest.mark.parametrize(("method", "winner"), [(Distill, "small"), (Cart, "best")])
def test_a_method_at_low_effort_survives_one_bad_fold(problem, method, winner):
    candidates = {"best": Cart(max_rules=1), "small": method(max_rules=2)}
    race = Race(candidates)
    for fold in range(5):
        race.cache[race.key(candidates["best"], fold)] = FoldFit(list(range(50)), 90, 1, 1, 0.0)
        race.cache[race.key(candidates["small"], fold)] = FoldFit(list(range(100, 145 if fold else 180)), 20, 1, 1, 0.0)
    assert race.run(problem, Deadline()) == winner


@dataclass(eq=False, repr=False, kw_only=True)
class Picky(Cart):
    def check(self, problem):
        raise NotApplicableError("it needs layers")


def test_an_inapplicable_method_is_reported(problem):
    race = Race({"picky": Picky(), "cart": Cart(max_rules=4)})
    assert race.run(problem, Deadline()) == "cart"
    assert race.evidence().loc["picky", "outcome"] == "not applicable: it needs layers"
    with pytest.raises(NotApplicableError, match="it needs layers"):
        Race({"picky": Picky()}).run(problem, Deadline())


def test_without_time_the_first_candidate_wins_and_nothing_is_remembered(problem):
    race = Race({"first": Cart(max_rules=4), "second": Cart(max_rules=64)})
    assert race.run(problem, Deadline(0)) == "first"
    assert (race.outcomes["second"], race.cache) == ("not tried: the time was up", {})


def test_mcnemar():
    assert [mcnemar_p_value(*pair) for pair in ((0, 0), (5, 0), (4, 1))] == pytest.approx([1, 1 / 32, 6 / 32])


def test_misses_count_with_their_weights_but_add_no_evidence(problem):
    fold_of_row = stratified_parts(problem.labels, 5, seed=0)
    weights = np.ones(len(problem))
    for fold in range(5):
        weights[np.flatnonzero(fold_of_row == fold)[0]] = 1001
    weighted = Problem(problem.network, problem.rows, problem.probabilities, weights)
    evidence = scripted(weighted, few_heavy=([0], 2), many_light=(range(1, 101), 2))
    assert evidence.index[0] == "many_light"
    assert evidence["fidelity"].tolist() == pytest.approx([1 - 100 / 2000, 1 - 1001 / 2000])
    assert evidence.loc["few_heavy", "p_value"] > 0.01
