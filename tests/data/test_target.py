"""Targets that hold numbers to predict, and telling them from classes."""

import numpy as np
import pandas as pd
import pytest

from rulelens import InputError
from rulelens.data.data_settings import DataSettings, SelectionSettings
from rulelens.data.dataset import Dataset
from rulelens.data.load import load
from rulelens.data.preparation.fold_features import fit_features
from rulelens.data.preparation.folds import folds, small_classes_note

ROWS = np.arange(300)
PRICES = ROWS % 60 * 25 + 0.5


def table(label, separator=",", **columns):
    other = np.random.default_rng(0).integers(0, 1000, len(label))
    return pd.DataFrame({"other": other, "label": label} | columns).to_csv(index=False, sep=separator)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (PRICES, PRICES),
        ([f"${price:,.2f}" for price in PRICES], PRICES),
        ([f"{price:,.1f} €".replace(",", " ").replace(".", ",") for price in PRICES], PRICES),
        ([f"({price})" if price > 700 else price for price in PRICES], np.where(PRICES > 700, -PRICES, PRICES)),
        (ROWS % 150 * 7, ROWS % 150 * 7),
        (ROWS[:30] * 1000, ROWS[:30] * 1000),
        (PRICES[:12], PRICES[:12]),
    ],
)
def test_a_plainly_continuous_target_is_a_number_to_predict(read, cells, expected):
    for types in {}, {"label": "number"}:
        dataset = read(table(cells), types=types)
        assert (dataset.task, dataset.classes.tolist()) == ("regression", ["label"])
        assert dataset.y.tolist() == expected.tolist()


def test_the_summary_says_that_the_task_is_regression_and_where_the_target_is_missing(read):
    cells = PRICES.astype(object)
    cells[[3, 10, 20]] = None, "NA", "?"
    assert read(table(cells)).summary.splitlines()[:3] == [
        "data: 297 rows, 1 column, regression",
        "  left out: 3 rows where label is missing (data rows 4, 11, 21)",
        "  target: label, a number from 0.5 to 1475.5",
    ]


@pytest.mark.parametrize("cells", [ROWS % 29 + 3, ROWS % 80 * 5, ROWS[:12] * 1000])
def test_whole_numbers_that_may_be_codes_need_a_task(read, cells):
    with pytest.raises(InputError, match=r"different whole numbers.*--task regression.*--task classification"):
        read(table(cells))
    as_number = read(table(cells), task="regression")
    as_classes = read(table(cells), task="classification")
    assert as_number.y.tolist() == cells.tolist()
    assert as_classes.classes.tolist() == sorted(set(cells))
    assert read(table(cells), types={"label": "category"}).fingerprint == as_classes.fingerprint


@pytest.mark.parametrize(
    "cells",
    [
        ROWS % 2,
        ROWS % 10,
        ROWS % 26 + 1,
        ROWS % 10 / 2,
        ROWS % 4 * 100,
        [f"{row % 30:03}" for row in ROWS],
        ["1,500", "2,000"] * 150,
        [*ROWS % 30 * 7, *["none"] * 400],
    ],
)
def test_a_few_numbers_numbered_classes_and_codes_are_classes(read, cells):
    dataset = read(table(cells))
    assert (dataset.task, len(dataset.classes)) == ("classification", len(set(cells)))


def test_the_same_column_has_another_fingerprint_as_a_number(read):
    ratings = table(ROWS % 10 / 2)
    assert read(ratings).fingerprint != read(ratings, task="regression").fingerprint


def test_a_target_with_two_readings_takes_the_files_decimal_mark(read):
    cells = [f"{row % 9 + 1},{row:03}" for row in ROWS]
    with pytest.raises(InputError, match="--decimal"):
        read(table(cells, ";"))
    assert read(table(cells, ";", area=["1,5"] * 300)).y[:2].tolist() == [1, 2.001]
    assert read(table(cells, ";"), file={"decimal": "."}).y[:2].tolist() == [1000, 2001]


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ([*PRICES, "on request"], {}, r"target 'label' must hold numbers, but data row 301 holds 'on request'"),
        ([*PRICES[:60], *["unknown"] * 200], {}, "data row 61 holds 'unknown'"),
        ([*PRICES, "inf"], {}, "data row 301 holds the infinite value 'inf'"),
        (["yes", "no"] * 5, {"task": "regression"}, "holds none, only text such as 'yes'"),
        (["NA"] * 10, {"task": "regression"}, "is empty"),
        ([7.5] * 10, {"task": "regression"}, r"is 7\.5 in every row"),
        (PRICES, {"binary": True}, "--binary regroups classes"),
        (PRICES, {"merge_below": 5}, "--merge-below regroups classes"),
        (PRICES, {"task": "regression", "types": {"label": "category"}}, "leave out one of the two"),
        (PRICES, {"task": "ranking"}, "--task"),
        (ROWS / 7, {"task": "classification"}, "300 different values in 300 rows"),
    ],
)
def test_a_target_that_does_not_fit_the_task_is_refused(read, cells, settings, message):
    with pytest.raises(InputError, match=message):
        read(table(cells), **settings)


def test_an_svmlight_file_may_hold_numbers(read):
    dataset = read("".join(f"{price} 1:{row}\n" for row, price in enumerate(PRICES)), "data.svm", target=None)
    assert dataset.gives_number
    assert dataset.y.tolist() == PRICES.tolist()


def test_folds_share_out_a_skewed_number_and_keep_copies_together():
    amounts = np.random.default_rng(0).lognormal(0, 2, 200)
    X = pd.DataFrame({"x": np.r_[np.arange(190), np.arange(10)]})
    dataset = Dataset("claims", X, amounts, number_name="amount")
    is_largest = amounts >= np.sort(amounts)[-10]
    for training, validation in folds(dataset.strata, 5, 0, copies=dataset.copies):
        assert 1 <= is_largest[validation].sum() <= 3
        assert set(X["x"][training]).isdisjoint(X["x"][validation])
    assert small_classes_note(dataset, 5) == ""


def test_features_are_selected_for_a_number_on_the_training_rows_alone():
    X = pd.DataFrame(np.random.default_rng(0).random((400, 4)), columns=list("abcd"))
    is_training = np.arange(400) < 100
    amounts = np.where(is_training, np.exp(9 * X["b"]), 1e6 * X["d"])
    dataset = Dataset("claims", X, amounts, number_name="amount")
    schema, _ = fit_features(dataset, np.flatnonzero(is_training), SelectionSettings("fsen", 1))
    assert schema.names == ["b"]


@pytest.mark.parametrize(
    ("name", "target", "shape"),
    [("diabetes", "progression", (442, 10)), ("friedman1", "y", (2000, 10)), ("friedman2", "y", (2000, 4))],
)
def test_built_in_numbers_need_no_task(name, target, shape):
    dataset = load(DataSettings(name=name))
    assert dataset.number_name == target
    assert dataset.X.shape == shape
