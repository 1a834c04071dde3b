import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens.data.dataset import Dataset
from rulelens.data.preparation.folds import folds, majority_by_group, small_classes_note
from rulelens.errors import InputError

ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=5).map(np.array)


@given(ROWS, st.integers(2, 5))
def test_each_class_is_spread_evenly_however_small(rows, count):
    y = rows[:, 0]
    splits = folds(y, count, 0)
    assert sorted(np.concatenate([validation for _, validation in splits])) == list(range(len(y)))
    assert all(sorted([*train, *validation]) == list(range(len(y))) for train, validation in splits)
    counts = np.array([np.bincount(y[validation], minlength=4) for _, validation in splits])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@given(ROWS.filter(lambda rows: len(set(rows[:, 1])) >= 3))
def test_a_group_stays_within_one_fold(rows):
    y, groups = rows.T
    splits = folds(y, 3, 0, groups)
    assert sorted(np.concatenate([validation for _, validation in splits])) == list(range(len(y)))
    assert all(len(validation) and not set(groups[train]) & set(groups[validation]) for train, validation in splits)


def test_groups_are_stratified():
    groups = np.repeat(np.arange(30), 4)
    for _, validation in folds(groups % 3, 5, 0, groups):
        assert np.bincount(groups[validation] % 3).tolist() == [8, 8, 8]


def test_the_seed_decides_the_folds():
    first, same, other = (folds(np.arange(50) % 2, 5, seed)[0][1].tolist() for seed in (0, 0, 1))
    assert first == same != other


def test_more_folds_than_groups_are_refused():
    with pytest.raises(InputError, match="5 folds from 2 groups"):
        folds(np.arange(10) % 2, 5, 0, np.arange(10) // 5)


def test_classes_smaller_than_the_folds_are_named():
    dataset = Dataset("d", pd.DataFrame({"a": range(7)}), np.array(["big"] * 5 + ["tiny"] * 2, object))
    assert "'tiny'" in small_classes_note(dataset, 5)
    assert "'big'" not in small_classes_note(dataset, 5)
    assert small_classes_note(dataset, 2) == ""


def test_majority_vote():
    assert majority_by_group(np.array([2, 2, 1, 0, 1, 1]), np.array([7, 7, 7, 3, 3, 9])).tolist() == [0, 2, 1]
