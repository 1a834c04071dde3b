"""A method that is not ours may fail at any step of a selection."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import rulelens
from rulelens._core.deadline import Deadline
from rulelens.extractors import Cart
from rulelens.method_selection.candidates import candidates
from rulelens.method_selection.race import Race
from rulelens.networks.problem import Problem

X = np.random.default_rng(0).integers(10, size=(300, 4))


def corner(rows):
    return (rows[:, 0] > 4) & (rows[:, 1] > 2)


@dataclass(eq=False, repr=False, kw_only=True)
class Flaky(Cart):
    """Finds exact rules, until it has been fitted a number of times."""

    fit_count: ClassVar[int] = 0
    good_fits: int = 0

    def _extract(self, problem, rng, deadline):
        Flaky.fit_count += 1
        if Flaky.fit_count > self.good_fits:
            raise KeyError("no such\ncolumn")
        return super()._extract(problem, rng, deadline)


@pytest.fixture(autouse=True)
def no_fits_yet():
    Flaky.fit_count = 0


@pytest.mark.parametrize(
    ("good_fits", "validation"),
    [(0, None), (1, None), (2, None), (1, X + 10)],
    ids=["in the race", "when scored", "on all rows", "with validation"],
)
def test_a_crash_is_shown_and_the_candidate_that_it_had_beaten_wins(good_fits, validation):
    selection = rulelens.select(
        corner, X, methods=[Flaky(good_fits=good_fits), Cart(max_rules=2)], validation=validation
    )
    assert selection.evidence["outcome"].tolist() == ["chosen", r"failed: KeyError: 'no such\ncolumn'"]
    assert selection.rules.size.rule_count == 2


def test_a_crash_on_a_later_fold_leaves_the_race_as_if_it_had_never_entered():
    problem = Problem.of(corner, X)
    others = {"stump": Cart(max_rules=2), "twin": Cart(max_rules=2, seed=1)}
    steps = []
    race = Race(
        {"flaky": Flaky(good_fits=2), "also flaky": Flaky(good_fits=2), **others}, tolerance=0, announce=steps.append
    )
    alone = Race(others, tolerance=0)
    assert race.run(problem, Deadline()) == alone.run(problem, Deadline())
    assert race.evidence().drop(columns="seconds")[:2].equals(alone.evidence().drop(columns="seconds"))
    assert "flaky, fold 2" in steps
    assert len(steps) == len(set(steps))


@dataclass(eq=False, repr=False, kw_only=True)
class Nonsense(Cart):
    def _extract(self, problem, rng, deadline):
        return "IF it rains"


def test_nonsense_is_named_and_without_another_candidate_is_an_error():
    evidence = rulelens.select(corner, X, methods=[Nonsense(), "cart"]).evidence
    assert evidence.loc["Nonsense()", "outcome"].startswith("failed: Nonsense returned str")
    with pytest.raises(rulelens.NotApplicableError, match=r"no method is left.*Nonsense returned str"):
        rulelens.select(corner, X, methods=[Nonsense()])


def test_the_fits_of_an_outside_method_are_not_kept_for_later_races():
    race = Race({"flaky": Flaky(good_fits=9)})
    assert race.run(Problem.of(corner, X), Deadline()) == "flaky"
    assert race.cache == {}


def test_two_classes_of_one_name_both_race():
    other_version = type("Nonsense", (Cart,), {})
    assert list(candidates([Nonsense(), other_version(), Nonsense()], 2, seed=0)) == ["Nonsense()", "Nonsense() #2"]


def test_a_class_is_not_taken_for_a_method():
    with pytest.raises(rulelens.InputError, match=r"extractors such as Cart\(\)"):
        rulelens.select(corner, X, methods=[Cart])
