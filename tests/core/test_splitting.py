import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import rulelens
from rulelens._core.matrix import canonical
from rulelens._core.splitting import copy_groups, hold_back, row_hashes, stratified_parts
from rulelens.data.preparation.folds import folds

RNG = np.random.default_rng(0)


@given(
    st.lists(st.lists(st.sampled_from([0.0, -0.0, 1.0, 2.0, 0.5, np.nan, -np.nan]), min_size=3, max_size=3), min_size=1)
)
def test_rows_have_one_hash_exactly_if_they_are_equal(rows):
    matrix = np.array(rows)
    expected = pd.factorize(np.array([repr(row) for row in (matrix + 0.0).tolist()]))[0].tolist()
    stored_zeros = sparse.csr_array((matrix.ravel(), np.tile(range(3), len(rows)), np.arange(len(rows) + 1) * 3))
    for form in matrix, np.asfortranarray(matrix), canonical(matrix), stored_zeros:
        assert pd.factorize(row_hashes(form))[0].tolist() == expected
    assert (row_hashes(matrix) == row_hashes(canonical(matrix))).all()


@given(st.lists(st.integers(0, 30), min_size=20, max_size=200), st.integers(0, 9))
def test_no_split_divides_a_group(numbers, seed):
    groups = np.array(numbers)
    for parts in stratified_parts(groups % 3, 4, seed, groups), stratified_parts(groups % 3, 4, seed, copies=groups):
        assert (pd.Series(parts).groupby(groups).nunique() == 1).all()
        assert len(set(parts)) == min(4, len(set(numbers)))
    held, rest = hold_back(np.random.default_rng(seed).permutation(len(groups)), len(groups) // 5, groups)
    assert sorted([*held, *rest]) == list(range(len(groups)))
    assert len(held) > 0
    assert set(groups[held]).isdisjoint(groups[rest])


@given(st.lists(st.integers(0, 4), min_size=1, max_size=60), st.integers(2, 5))
def test_parts_are_balanced_in_every_class(labels, parts):
    labels = np.array(labels)
    dealt = stratified_parts(labels, parts, 0)
    for rows in (dealt, *(dealt[labels == label] for label in range(5))):
        assert np.ptp(np.bincount(rows, minlength=parts)) <= 1


def test_a_table_of_a_few_cases_is_split_row_by_row():
    assert copy_groups(RNG.integers(2, size=(400, 3)).astype(float)) is None
    assert len(set(copy_groups(np.repeat(RNG.random((40, 3)), 5, axis=0)))) == 40


def test_the_copies_of_a_row_that_would_fill_a_fold_are_split_one_by_one():
    groups = copy_groups(np.vstack([np.zeros((100, 3)), np.repeat(RNG.random((50, 3)), 2, axis=0)]))
    assert (len(set(groups[:100])), len(set(groups[100:]))) == (100, 50)


def test_copies_in_other_groups_are_kept_from_training_and_do_not_merge_the_groups():
    groups = np.arange(60) // 10
    copies = np.where(np.arange(60) % 10 == 0, 0, np.arange(60))  # Every lecture opens with the same slide.
    for train, validation in folds(groups % 2, 3, 0, groups, copies):
        assert (len(train), len(validation)) == (36, 20)
        assert set(copies[train]).isdisjoint(copies[validation])


def memorised(copies):
    """A network that knows 200 rows with random labels by heart."""
    rows, labels = RNG.random((200, 4)), RNG.integers(2, size=200)

    def model(asked):
        return labels[((asked[:, None] - rows) ** 2).sum(axis=2).argmin(axis=1)]

    return model, np.tile(rows, (copies, 1))


def test_select_and_the_curve_score_no_copy_of_a_fitted_row():
    model, X = memorised(5)
    selection = rulelens.select(model, X, max_rules=200, methods=["cart"])
    assert selection.fidelity < 0.7
    assert selection.evidence["fidelity"].max() < 0.7
    rules = rulelens.extract(model, X, max_rules=32, curve=True, effort=0.02)
    assert rules.curve["fidelity"].max() < 0.75


def test_select_calls_its_figure_held_out_only_with_validation_rows():
    model, X = memorised(1)
    without = rulelens.select(model, X, methods=["cart"])
    assert not without.is_held_out
    assert "held" not in without.to_text()
    assert "can be lower" in without.to_text()
    new = RNG.random((150, 4))
    selection = rulelens.select(model, X, validation=np.vstack([new, X[:50]]), methods=["cart"])
    assert selection.is_held_out
    assert "on 150 held-out rows" in selection.to_text()
    assert selection.fidelity == rulelens.evaluate(selection.rules, model, new).fidelity
    with pytest.raises(rulelens.InputError, match="also in X"):
        rulelens.select(model, X, validation=X[:50])
