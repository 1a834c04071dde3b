from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulelens import InputError
from rulelens.data.dataset import Dataset
from rulelens.experiment.jobs.tuning_rows import find_tuning_rows, save_tuning_rows

X = pd.DataFrame({"age": range(20, 28), "zip": [101, 102] * 4})
LABELS = np.array(list("aaaabbbb"))
IS_TUNING_ROW = [True] * 3 + [False] * 5


@pytest.fixture
def path(tmp_path):
    save_tuning_rows(Dataset("people", X, LABELS), np.arange(3), tmp_path / "rows.npz")
    return tmp_path / "rows.npz"


def test_a_retyped_column_is_a_changed_column(path):
    retyped = Dataset("people", X.astype({"zip": "category"}), LABELS)
    assert find_tuning_rows(retyped, path).tolist() == IS_TUNING_ROW
    with pytest.raises(InputError, match="both the rows and the columns differ"):
        find_tuning_rows(retyped.take(np.arange(7)), path)


def test_a_list_without_the_columns_types_still_opens(path):
    with np.load(path) as stored:
        older = {name: stored[name] for name in ("format", "keys", "positions", "classes", "columns")}
    np.savez(path, **older)
    assert find_tuning_rows(Dataset("people", X[:7], LABELS[:7]), path).tolist() == IS_TUNING_ROW[:7]


@pytest.fixture
def measured(tmp_path):
    """A table sorted by class, in which the first 30 rows of each class chose the architecture."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"height": rng.random(80), "gain": np.where(np.arange(80) % 8, 0, rng.random(80))})
    dataset = Dataset("people", table, np.repeat(["a", "b"], 40))
    is_tuning_row = np.arange(80) % 40 < 30
    save_tuning_rows(dataset, np.flatnonzero(is_tuning_row), tmp_path / "rows.npz")
    return dataset, is_tuning_row, tmp_path / "rows.npz"


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_new_unit_with_a_dropped_row_is_refused(measured, is_format_1):
    dataset, is_tuning_row, path = measured
    if is_format_1:
        with np.load(path) as stored:
            np.savez(path, **{name: stored[name] for name in stored if name not in ("other_keys", "orders")})
    rescaled = replace(dataset, X=dataset.X.assign(height=dataset.X["height"] * 100))
    assert find_tuning_rows(rescaled, path).tolist() == is_tuning_row.tolist()
    for changed in rescaled, replace(rescaled, X=rescaled.X.add_suffix("_cm")):
        with pytest.raises(InputError, match="both the rows and the columns differ"):
            find_tuning_rows(changed.take(np.arange(1, 80)), path)


def test_a_new_unit_that_changes_few_rows_keeps_those_from_being_scored(measured):
    dataset, is_tuning_row, path = measured
    changed = replace(dataset, X=dataset.X.assign(gain=dataset.X["gain"] * 100)).take(np.arange(1, 80))
    assert find_tuning_rows(changed, path).tolist() == (is_tuning_row | (np.arange(80) % 8 == 0))[1:].tolist()


def test_positions_are_not_trusted_after_a_shuffle_within_the_classes(measured):
    dataset, is_tuning_row, path = measured
    order = np.arange(80).reshape(2, 40)[:, ::-1].ravel()
    assert find_tuning_rows(dataset.take(order), path).tolist() == is_tuning_row[order].tolist()
    with pytest.raises(InputError, match="tune again"):
        find_tuning_rows(replace(dataset, X=dataset.X * 100).take(order), path)


def test_a_new_copy_of_a_tuning_row_is_not_scored(measured):
    dataset, is_tuning_row, path = measured
    assert find_tuning_rows(dataset.take(np.r_[0:80, 0, 79]), path).tolist() == [*is_tuning_row, True, False]
