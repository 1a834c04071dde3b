from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.extractors.cart import Cart
from rulelens.method_selection.candidates import CANDIDATES, candidates, ruled_out
from rulelens.schema import Feature, Schema


def diagonal(rows):
    margin = 20 * (rows["a"] - rows["b"]).to_numpy()
    return np.c_[-margin, margin]


@pytest.fixture(scope="module")
def X():
    return pd.DataFrame(np.random.default_rng(0).uniform(size=(400, 2)), columns=["a", "b"])


@pytest.fixture(scope="module")
def selection(X):
    return rulelens.select(diagonal, X, max_rules=4, classes=["b", "a"])


def test_a_weighted_rule_wins_on_a_diagonal(selection, X):
    assert selection.rules.size.term_count <= 4
    assert selection.fidelity_interval[0] < selection.fidelity >= 0.97
    assert rulelens.evaluate(selection.rules, diagonal, 1 - X).fidelity >= 0.97


def test_every_candidate_is_accounted_for(selection):
    assert set(selection.evidence.index) == set(CANDIDATES) - {"distill_plain"}
    assert selection.evidence.loc["deepred", "outcome"].startswith("not applicable")
    assert selection.evidence["rule_count"].max() <= 4
    assert f"Chosen: {selection.evidence.index[0]}." in selection.to_text()


def test_the_settings_give_the_same_rules(selection, X):
    again = rulelens.extract(diagonal, X, selection.method, classes=["b", "a"], **selection.settings)
    assert again.to_json() == selection.rules.to_json()


def test_auto_repeats_the_choice(X):
    settings = {"methods": ["cart", "ann_dt"], "max_rules": 6, "seed": 3}
    chosen = rulelens.select(diagonal, X, **settings)
    assert rulelens.extract(diagonal, X, "auto", **settings).to_json() == chosen.rules.to_json()


@dataclass(eq=False, repr=False, kw_only=True)
class Spy(Cart):
    fits: ClassVar[list] = []
    effort: float = 1.0

    def preview(self, effort_share):
        return replace(self, effort=self.effort * effort_share)

    def _extract(self, problem, rng, deadline):
        self.fits.append((self.effort, set(problem.rows[:, 0])))
        return super()._extract(problem, rng, deadline)


def test_the_figure_comes_from_rows_outside_the_race(X):
    chosen = rulelens.select(diagonal, X, methods=[Spy(), Spy(max_conditions=99)])
    *raced, (scored_effort, scored), (final_effort, final) = Spy.fits
    assert {effort for effort, _ in raced} == {0.25} and scored_effort == final_effort == 1
    assert set().union(*(rows for _, rows in raced)) == scored
    assert final == set(X["a"])
    held = ~X["a"].isin(scored)
    expected = rulelens.evaluate(Cart(max_length=40).fit(diagonal, X[~held]).rules_, diagonal, X[held])
    assert (chosen.fidelity, chosen.evaluation.row_count) == (expected.fidelity, 80)


def test_budgets_tighten_a_candidate_and_never_loosen_it():
    found = candidates([Cart(max_rules=4), Cart(max_rules=99), "distill", "distill_weighted"], 2, max_rules=8, seed=0)
    assert [extractor.max_rules for extractor in found.values()] == [4, 8, 8, 8]
    for limit, expected in (1, [1]), (4, [4, 1]), (9, [9, 1, 4]):
        found = candidates(None, 2, max_rules=8, max_terms=limit, seed=0)
        assert [extractor.max_terms for extractor in found.values() if extractor.name == "distill"] == expected


def budgets(class_count=2, **given):
    found = candidates(None, class_count, seed=0, **given)
    return {name: (extractor.max_length, extractor.max_rules) for name, extractor in found.items()}


@pytest.mark.parametrize(("class_count", "screen"), [(2, 40), (26, 208)])
def test_by_default_all_keep_to_a_screen_and_distill_chooses_its_size(class_count, screen):
    found = budgets(class_count)
    assert found.pop("distill") == found.pop("distill_plain") == (None, None)
    assert "distill_weighted" not in found
    assert set(found.values()) == {(screen, None)}


def test_a_size_of_the_users_replaces_the_screen():
    assert set(budgets(max_rules=8).values()) == {(None, 8)}
    assert set(budgets(max_length=100).values()) == {(100, None)}
    assert set(budgets(max_length=10, max_rules=8).values()) == {(10, 8)}
    assert budgets(max_length=None)["cart"] == (None, 64)
    assert candidates([Cart(max_length=100)], 2, seed=0).popitem()[1].max_length == 100


def test_budgets_that_do_not_bound_the_size_leave_the_screen():
    assert set(budgets(max_conditions=3).values()) == {(40, None)}
    assert set(budgets(max_terms=3).values()) == {(40, None)}


@pytest.mark.parametrize(
    ("given", "variants"),
    [
        ({}, {"distill_plain"}),
        ({"max_length": 20}, {"distill_plain"}),
        ({"max_length": None}, {"distill_plain", "distill_weighted"}),
        ({"max_terms": 1}, set()),
        ({"max_terms": 9}, set()),
        ({"max_conditions": 3}, set()),
        ({"max_rules": 8}, {"distill_weighted"}),
        ({"max_rules": 8, "max_length": 20}, set()),
    ],
)
def test_variants_of_distill_race_only_where_they_differ_from_it(given, variants):
    assert {name for name in budgets(**given) if name.startswith("distill_")} == variants


def test_the_evidence_shows_the_length(X):
    chosen = rulelens.select(diagonal, X, max_length=5, methods=["cart", "trepan"])
    assert chosen.evidence["length"].max() <= 5
    assert f"have the length {chosen.rules.size.length}." in chosen.to_text()


def test_a_constant_model_gives_one_rule(X):
    chosen = rulelens.select(lambda rows: np.tile([0.2, 0.8], (len(rows), 1)), X)
    assert (chosen.rules.size.rule_count, chosen.fidelity) == (1, 1)


@pytest.mark.parametrize(
    "setting",
    [
        {"max_rules": 0},
        {"max_length": "screen"},
        {"time_limit": "1m"},
        {"tolerance": 5},
        {"seed": -1},
        {"methods": ["id3"]},
    ],
)
def test_bad_settings_are_named(X, setting):
    with pytest.raises(rulelens.InputError, match="id3" if "methods" in setting else next(iter(setting))):
        rulelens.select(diagonal, X, **setting)


def test_too_few_rows_are_refused(X):
    with pytest.raises(rulelens.InputError, match="at least 15 rows"):
        rulelens.select(diagonal, X[:4])


def test_methods_unsuited_to_words_do_not_race_unless_they_are_asked_for():
    schema = Schema((Feature("good", "word"),))
    found = candidates(None, 2, max_rules=8, seed=0)
    assert list(ruled_out(found, schema, are_default=True)) == ["distill_weighted", "eclaire", "hypinv"]
    assert ruled_out(found, schema, are_default=False) == {}
    assert candidates(["cart"], 5, is_text=True, seed=0)["cart"].max_length == 100
