from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulelens import InputError
from rulelens.data.dataset import Dataset
from rulelens.experiment.jobs.tuning_rows import choosers, save_choosers

X = pd.DataFrame({"age": range(20, 28), "zip": [101, 102] * 4})
LABELS = np.array(list("aaaabbbb"))
CHOSEN = [True] * 3 + [False] * 5


@pytest.fixture
def path(tmp_path):
    save_choosers(Dataset("people", X, LABELS), np.arange(3), tmp_path / "rows.npz")
    return tmp_path / "rows.npz"


def test_a_retyped_column_is_a_changed_column(path):
    retyped = Dataset("people", X.astype({"zip": "category"}), LABELS)
    assert choosers(retyped, path).tolist() == CHOSEN
    with pytest.raises(InputError, match="both the rows and the columns differ"):
        choosers(retyped.take(np.arange(7)), path)


def test_a_list_without_the_columns_types_still_opens(path):
    with np.load(path) as stored:
        older = {name: stored[name] for name in ("format", "keys", "positions", "classes", "columns")}
    np.savez(path, **older)
    assert choosers(Dataset("people", X[:7], LABELS[:7]), path).tolist() == CHOSEN[:7]


@pytest.fixture
def measured(tmp_path):
    """A table sorted by class, in which the first 30 rows of each class chose the architecture."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"height": rng.random(80), "gain": np.where(np.arange(80) % 8, 0, rng.random(80))})
    dataset, is_chooser = Dataset("people", table, np.repeat(["a", "b"], 40)), np.arange(80) % 40 < 30
    save_choosers(dataset, np.flatnonzero(is_chooser), tmp_path / "rows.npz")
    return dataset, is_chooser, tmp_path / "rows.npz"


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_new_unit_with_a_dropped_row_is_refused(measured, is_format_1):
    dataset, is_chooser, path = measured
    if is_format_1:
        with np.load(path) as stored:
            np.savez(path, **{name: stored[name] for name in stored if name not in ("other_keys", "orders")})
    rescaled = replace(dataset, X=dataset.X.assign(height=dataset.X["height"] * 100))
    assert choosers(rescaled, path).tolist() == is_chooser.tolist()
    for changed in rescaled, replace(rescaled, X=rescaled.X.add_suffix("_cm")):
        with pytest.raises(InputError, match="both the rows and the columns differ"):
            choosers(changed.take(np.arange(1, 80)), path)


def test_a_new_unit_that_changes_few_rows_bars_those(measured):
    dataset, is_chooser, path = measured
    changed = replace(dataset, X=dataset.X.assign(gain=dataset.X["gain"] * 100)).take(np.arange(1, 80))
    assert choosers(changed, path).tolist() == (is_chooser | (np.arange(80) % 8 == 0))[1:].tolist()


def test_positions_are_not_trusted_after_a_shuffle_within_the_classes(measured):
    dataset, is_chooser, path = measured
    order = np.arange(80).reshape(2, 40)[:, ::-1].ravel()
    assert choosers(dataset.take(order), path).tolist() == is_chooser[order].tolist()
    with pytest.raises(InputError, match="tune again"):
        choosers(replace(dataset, X=dataset.X * 100).take(order), path)


def test_a_new_copy_of_a_chooser_is_barred(measured):
    dataset, is_chooser, path = measured
    assert choosers(dataset.take(np.r_[0:80, 0, 79]), path).tolist() == [*is_chooser, True, False]
