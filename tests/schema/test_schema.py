import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from rulelens import InputError
from rulelens.schema import Feature, Schema, as_table
from rulelens.schema.tables import MAX_FEATURES

TABLE = pd.DataFrame(
    {
        "age": pd.array([30, None, 50], "Int64"),
        "size": [0.5, 1.5, 2.5],
        "job": pd.Categorical(["b", "a", None]),
        "member": [True, False, True],
    }
)


def test_kinds_ranges_and_codes():
    schema, matrix = Schema.infer(TABLE)
    assert schema[0] == Feature("age", "integer", (), True, 30, 50, 30)
    assert schema[1] == Feature("size", "number", (), False, 0.5, 2.5, 1.5)
    assert (schema[2].categories, schema[3].categories) == (("a", "b"), (False, True))
    np.testing.assert_array_equal(matrix, [[30, 0.5, 1, 1], [np.nan, 1.5, 0, 0], [50, 2.5, np.nan, 1]])
    assert Schema.from_dict(schema.to_dict()).features == schema.features


def test_new_rows_match_by_name_in_any_container():
    schema, _ = Schema.infer(TABLE)
    row = {"member": False, "job": "new", "size": 9, "age": 1}
    for rows in row, pd.Series(row), pd.DataFrame([row | {"other": "x"}]), [[1, 9, "new", False]]:
        assert schema.encode(rows).tolist() == [[1, 9, -1, 0]]
    assert schema.encode({"size": 2}, needed=[1])[0, 1] == 2


def test_a_table_matches_made_up_names_by_position():
    schema, _ = Schema.infer(np.eye(2))
    assert schema.encode(pd.DataFrame({"p": [1], "q": [2]})).tolist() == [[1, 2]]
    assert schema.encode(pd.DataFrame({"x1": [1], "x0": [2]})).tolist() == [[2, 1]]


def test_a_sparse_matrix_is_neither_changed_nor_made_dense():
    X = sparse.csr_matrix(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    schema, matrix = Schema.infer(X, ["cat", "dog"])
    assert (X.indices.tolist(), matrix.data.tolist()) == ([1, 0, 1], [2, 4])
    assert schema[1] == Feature("dog", "word", high=4)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (TABLE[:0], "empty"),
        (TABLE.assign(size=[1, np.inf, 2]), "'size' holds an infinite value"),
        (sparse.csr_array([[0, -np.inf]]), "'x1' holds an infinite value"),
        (TABLE.assign(day=pd.Timestamp("2020-01-01")), "column 'day' holds Timestamp"),
        (TABLE.set_axis(["a", "b", "a", "c"], axis=1), "more than one column is named 'a'"),
        (np.arange(3), r"shape \(3,\)"),
        (sparse.csr_array((1, MAX_FEATURES + 1)), "at most 2,000,000"),
    ],
)
def test_bad_training_rows_are_named(X, cause):
    with pytest.raises(InputError, match=cause):
        Schema.infer(X)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (TABLE.drop(columns="job"), "lacks the column 'job'"),
        (TABLE.assign(size=["1", "big", "2"]), "'size' must hold numbers, but holds 'big'"),
        (np.ones((2, 3)), "3 columns, but 4 are expected"),
    ],
)
def test_bad_new_rows_are_named(X, cause):
    with pytest.raises(InputError, match=cause):
        Schema.infer(TABLE)[0].encode(X)


def test_texts_are_a_column_and_a_row_of_categories_is_a_row():
    texts = ["good film", None]
    for X in texts, tuple(texts), np.array(texts), pd.Series(texts):
        table = as_table(X)
        assert (table.shape, table["text"][0]) == ((2, 1), "good film")
    assert as_table(pd.Series(texts, name="review")).columns.tolist() == ["review"]
    assert as_table(pd.DataFrame({"job": ["cook"], "city": ["Brno"]}).iloc[0]).shape == (1, 2)
    assert as_table(pd.DataFrame([["cook", "Brno"]]).iloc[0]).shape == (1, 2)


@pytest.mark.parametrize("constructor", [pl.Series, pa.array])
def test_a_foreign_column_of_strings_is_texts(constructor):
    texts = ["good film", "bad film"]
    column = constructor(texts)

    assert as_table(column).to_dict("list") == {"text": texts}


def test_an_object_that_holds_no_rows_is_named():
    with pytest.raises(InputError, match="not a generator; give the rows themselves"):
        as_table(row for row in [[1, 2]])
