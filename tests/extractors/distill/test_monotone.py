"""Monotone rules are monotone on every row of a full grid, also for models that are not."""

import itertools

import numpy as np
import pandas as pd
import pytest

import rulelens

QUICK = 0.1
GRADES = pd.CategoricalDtype(["low", "middle", "high", "top"], ordered=True)
AXES = {"debt": range(12), "income": range(12), "age": range(6), "grade": GRADES.categories}
GRID = pd.DataFrame(itertools.product(*AXES.values()), columns=list(AXES)).astype({"grade": GRADES})
ROWS = GRID.sample(900, random_state=0)
DIRECTIONS = {"debt": 1, "income": -1, "grade": -1}


def risk(rows):
    """Mostly monotone, but with a dip in debt and in grade, and an effect of income that turns with age."""
    grade = rows["grade"].astype(GRADES).cat.codes
    dips = 5 * rows["debt"].between(6, 7) + 4 * (grade == 1)
    return rows["debt"] - dips - rows["income"] * np.where(rows["age"] > 0, 0.8, -0.5) - grade


def two_classes(rows):
    return (risk(rows) > -1).astype(int)


def three_classes(rows):
    return np.digitize(risk(rows), [-4, 1])


def breaches(predict, directions):
    labels = np.asarray(predict(GRID)).reshape([len(values) for values in AXES.values()])
    steps = [direction * np.diff(labels, axis=list(AXES).index(name)) for name, direction in directions.items()]
    return [int((step < 0).sum()) for step in steps]


@pytest.mark.parametrize("model", [two_classes, three_classes])
@pytest.mark.parametrize(
    "settings", [{}, {"form": "score"}, {"form": "tree"}, {"max_terms": 1, "max_length": 30}, {"max_rules": 8}], ids=str
)
def test_no_row_of_the_grid_moves_the_wrong_way(model, settings):
    rules = rulelens.extract(model, ROWS, monotone=DIRECTIONS, effort=QUICK, **settings)
    assert min(breaches(model, DIRECTIONS)) > 0
    assert breaches(rules.predict, DIRECTIONS) == [0, 0, 0]
    assert rules.monotone == DIRECTIONS
    majority = np.bincount(model(GRID)).max() / len(GRID)
    assert np.mean(rules.predict(GRID) == model(GRID)) > majority + 0.15


def test_a_monotone_model_loses_nothing():
    def model(rows):
        return ((rows["debt"] > 7) & (rows["income"] <= 5)) | ((rows["debt"] > 3) & (rows["age"] == 0))

    rules = rulelens.extract(model, ROWS, monotone={"Debt": 1, "income": -1}, effort=QUICK)
    assert (rules.predict(GRID) == model(GRID)).all()
    assert rules.size.length == 4


@pytest.mark.parametrize("form", ["list", "score"])
def test_the_opposite_direction_leaves_the_column_out(form):
    def model(rows):
        return rows["debt"] + 2 * rows["age"] > 10

    rules = rulelens.extract(model, ROWS, monotone={"debt": -1}, form=form, effort=QUICK)
    assert {rules.schema[feature].name for feature in rules.graph.features} == {"age"}


@pytest.mark.parametrize(
    ("monotone", "message"),
    [
        ({"debts": 1}, "has 'debts', which is none of the model's columns"),
        ({"debt": "up"}, "1 or -1"),
        (["debt"], "1 or -1"),
        ({"job": 1}, "'job', whose categories have no order"),
    ],
)
def test_bad_directions_are_refused(monotone, message):
    rows = ROWS.assign(job=np.resize(["nurse", "pilot"], len(ROWS)))
    with pytest.raises(rulelens.InputError, match=message):
        rulelens.extract(two_classes, rows, monotone=monotone)


def test_one_dummy_column_has_no_direction():
    rows = pd.get_dummies(ROWS[["debt", "age"]], columns=["age"])
    with pytest.raises(rulelens.InputError, match="monotone names 'age_2'"):
        rulelens.extract(lambda rows: rows["debt"] > 5, rows, monotone={"age_2": 1})
