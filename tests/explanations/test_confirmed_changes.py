"""Counterfactuals that are searched for on the network, against brute force and known answers."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import rulelens

GRID = pd.DataFrame(product(range(8), range(8), range(5), "pqr"), columns=list("abcd"))


def random_model(seed, gives_labels):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(6, 5)), rng.normal(size=(5, 3))

    def model(rows):
        inputs = np.column_stack([rows[["a", "b", "c"]] / 2 - 1.5, rows["d"].to_numpy(str)[:, None] == list("pqr")])
        probabilities = special.softmax(np.tanh(inputs @ first) @ second, axis=1)
        return np.eye(3)[probabilities.argmax(axis=1)] if gives_labels else probabilities

    return model


@pytest.fixture(scope="module")
def coarse_rules():
    return rulelens.extract(lambda rows: np.eye(3)[(rows["a"] // 3).to_numpy()], GRID, "cart")


@settings(max_examples=25)
@given(
    model=st.builds(random_model, st.integers(0, 999), st.booleans()),
    place=st.integers(0, len(GRID) - 1),
    to=st.sampled_from([None, 0, 2]),
    fixed=st.sampled_from([[], ["a"], ["b", "d"]]),
    direction=st.sampled_from([1, -1]),
)
def test_a_change_is_confirmed_wherever_a_grid_has_one(coarse_rules, model, place, to, fixed, direction):
    row = GRID.iloc[place]
    labels = model(GRID).argmax(axis=1)
    is_wanted = labels != labels[place] if to is None else labels == to
    is_allowed = (GRID[fixed] == row[fixed]).all(axis=1) & (direction * (GRID["c"] - row["c"]) >= 0)

    found = rulelens.counterfactual(
        coarse_rules, row, model, to=to, fixed=fixed, directions={"c": direction}, time_limit=600
    )
    assert (found is not None and found.confirmed) == (is_wanted & is_allowed).any()
    if found is not None:
        (reached,) = np.flatnonzero((found.row.iloc[0] == GRID).all(axis=1))
        assert is_allowed[reached] and found.network_label == labels[reached]
        assert found.rules_label == coarse_rules.predict(found.row)[0]
        assert found.change == {name: (row[name], new) for name, new in GRID.iloc[reached].items() if new != row[name]}


def both_high(rows):
    return (rows["b"] >= 6) & (rows["c"] >= 3)


def test_columns_that_the_rules_lack_are_changed_no_further_than_needed():
    rules = rulelens.extract(lambda rows: rows["a"] > 3, GRID, "cart")
    found = rulelens.counterfactual(rules, GRID.iloc[0], both_high, fixed=["a"])
    assert found.change == {"b": (0, 6), "c": (0, 3)}
    assert (found.label, found.rules_label, found.confirmed, found.is_smallest) == (True, False, True, False)


def test_a_row_that_has_the_class_needs_no_change():
    rules = rulelens.extract(lambda rows: rows["a"] < 3, GRID, "cart")
    found = rulelens.counterfactual(rules, GRID.iloc[-1], both_high, to=True)
    assert (found.change, found.label, found.confirmed) == ({}, True, True)


def test_max_queries_bounds_the_search(coarse_rules):
    asked = []

    def never(rows):
        asked.append(len(rows))
        return np.eye(3)[np.zeros(len(rows), int)]

    assert rulelens.counterfactual(coarse_rules, GRID.iloc[0], never, max_queries=30).confirmed is False
    assert sum(asked) == 30


def test_dummy_columns_keep_exactly_one_level():
    X = pd.get_dummies(GRID[["a", "d"]].drop_duplicates(), dtype=int)

    def model(rows):
        assert (rows.filter(like="d_").sum(axis=1) == 1).all()
        return (rows["d_r"] == 1) & (rows["a"] > 1)

    rules = rulelens.extract(lambda rows: rows["a"] > 1, X, "cart")
    found = rulelens.counterfactual(rules, X[:1], model)
    assert found.change == {"a": (0, 2), "d": ("p", "r")} and model(found.row).all()
    assert not rulelens.counterfactual(rules, X[:1], model, fixed=["d_q"]).confirmed
    assert model(rulelens.audit(rules, model, X).counterexample_rows).tolist() == [False]


def test_one_label_of_a_module_with_two_inputs_is_explained_at_its_threshold():
    class Tags(torch.nn.Module):
        def forward(self, left, right):
            return torch.sigmoid(torch.cat([left[:, :1] - 2, right - 4], dim=1))

    X = (torch.tensor(GRID[["a", "c"]].to_numpy(), dtype=torch.float32), torch.tensor(GRID[["b"]].to_numpy() * 1.0))
    X = (X[0], X[1].float())
    rules = rulelens.extract(Tags(), X, "cart", label=1, output="probabilities", threshold=0.4)
    row = tuple(part[:1] for part in X)
    found = rulelens.counterfactual(rules, row, Tags(), threshold=0.8)
    assert list(found.change.values()) == [(0, 6)] and Tags()(*found.row)[0, 1] >= 0.8
    assert rulelens.reasons(rules, Tags(), row)["evidence"][0][0]["column"] in found.change
    assert rulelens.audit(rules, Tags(), X).evaluation.fidelity == 1


def test_saved_predictions_are_refused(coarse_rules):
    with pytest.raises(rulelens.InputError, match=r"saved predictions.*rules\.counterfactual"):
        rulelens.counterfactual(coarse_rules, GRID[:1], np.eye(3)[:1])
