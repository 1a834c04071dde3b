import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.cells import CellReader
from rulelens.data.readers.columns import read_column
from rulelens.data.readers.formats import table_from_frame
from rulelens.errors import InputError

N = range(60)


def column(values, name="c", **settings):
    return read_column(
        CellReader(table_from_frame(pd.DataFrame({name: values, "other": 0})), FileSettings(**settings)), name
    )


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("amount", [str(i * i) for i in N], "number"),
        ("paid", [str(i * 7) for i in N], "number"),
        ("share", [f"{i}.5 %" for i in N], "number"),
        ("n", [str(i + 1) for i in N], "identifier"),
        ("customerID", [str(i * i) for i in N], "identifier"),
        ("ticket", [f"T-{i}" for i in N], "identifier"),
        ("ticket", [f"{i * 3:05}" for i in N], "identifier"),
        ("card", [str(10**17 + 3 * i) for i in N], "identifier"),
        ("store_id", ["a", "b", "c"] * 20, "category"),
        ("doors", ["2", "3", "4", "5more"] * 15, "category"),
        ("age", ["10-19", "20-29", "30-39"] * 20, "category"),
        ("grade", ["1", "1-", "2", "2-"] * 15, "category"),
        ("square", ["(1,2)", "(3,4)"] * 30, "category"),
        ("month", ["jan", "may"] * 30, "category"),
        ("school", ["some college but no degree", "left before high school"] * 30, "category"),
        ("note", [f"call me at {i}" for i in N], "text"),
        ("blank", ["?"] * 60, "empty"),
        ("tags", [[1, 2]] * 60, "nested"),
        ("day", pd.date_range("2024-01-01", periods=60), "date"),
        *[
            ("day", [spelling] * 60, "date")
            for spelling in (
                "2024-01-31",
                "2024-01-31T10:00:00+01:00",
                "2024-01",
                "31. 1. 2024",
                "1/31/24 9:05 PM",
                "31 Jan 2024",
                "January 31, 2024",
            )
        ],
    ],
)
def test_kinds(name, values, kind):
    assert column(values, name).kind == kind


def test_words_for_nothing_stay_categories():
    assert column(["NA", "None", "null", "nan", "EU"]).values.tolist() == ["NA", "None", "null", "nan", "EU"]


@pytest.mark.parametrize("cell", ["(1,200.50)", "($1,200.50)", "$ (1,200.50)", "1200.50-", "1.200,50-"])
def test_negative_numbers_as_accounts_write_them(cell):
    assert column([cell, "7"]).values.tolist() == [-1200.5, 7]


@pytest.mark.parametrize(
    ("values", "written"), [([420777123456.0, None], ["420777123456", None]), ([1e10, 0.5], ["10000000000", "0.5"])]
)
def test_long_whole_numbers_keep_their_digits_as_text(values, written):
    cells = CellReader(table_from_frame(pd.DataFrame({"phone": values, "other": 0})), FileSettings())
    assert cells.strings("phone").to_pylist() == written


def test_truth_values_in_any_case():
    assert column(["TRUE", "false", "True"]).values.tolist() == [True, False, True]


def test_a_word_that_stands_for_many_missing_numbers_is_named():
    with pytest.raises(InputError, match=r"'unknown'.*--missing.*--type c=category"):
        column([str(i * 1.5) for i in N] + ["unknown"] * 30)


@pytest.mark.parametrize("values", [["-999", "1.5", "-999.0"], [-999, 1.5, -999]])
def test_a_number_may_mark_missing_values(values):
    np.testing.assert_array_equal(column(values, missing=["-999"]).values, [np.nan, 1.5, np.nan])


@given(st.lists(st.floats(-1e12, 1e12), min_size=1), st.sampled_from(".,"))
def test_numbers_are_read_exactly(numbers, mark):
    assert column([repr(number).replace(".", mark) for number in numbers], decimal=mark).values.tolist() == numbers


TABLE = "id,zip,joined,job,label\n" + "".join(
    f"{i},{10001 + i % 3},2024-01-{i % 9 + 1:02},{'Cook' if i == 5 else 'cook'},{'' if i == 7 else i % 3 + 1}\n"
    for i in N
)


def test_the_account_says_how_each_column_was_read(read):
    assert read(TABLE).summary.splitlines() == [
        "data: 59 rows, 2 columns, 3 classes",
        "  left out: 1 row without a label",
        "  target: label",
        "  each of its 3 numbers is a class; to predict it as a number, give --task regression",
        "  number: zip",
        "  category: job (2 values)",
        "  left out as identifier: id",
        "  left out as date: joined",
        "  to keep a column that was left out, give --type COLUMN=number, category or text",
        "  check job: 'cook', 'Cook' differ only in case or spelling, and count as different",
        "  58 rows are copies of 3 frequent rows; these are both trained on and scored, "
        "since new data will repeat them too",
    ]


def test_labels_keep_their_values(read):
    dataset = read(TABLE)
    assert repr(dataset.classes.tolist()) == "[1, 2, 3]"
    assert dataset.classes[dataset.y].tolist() == [i % 3 + 1 for i in N if i != 7]
    assert read("a,label\n1,None\n2,NA\n").labels.tolist() == ["None", "NA"]
    assert read("a,label\n1,01\n2,1\n").labels.tolist() == ["01", "1"]
    assert read("a,label\n1,1.1\n2,1.10\n3,5%\n").labels.tolist() == ["1.1", "1.10", "5%"]
    assert read("a,label\n1,0\n2,NA\n3,1.0\n").labels.tolist() == [0, 1]


def test_columns_can_be_dropped_kept_and_retyped(read):
    dataset = read(TABLE, drop=["JOB"], types={"zip": "category", "id": "number"})
    assert list(dataset.X) == ["id", "zip"]
    assert dataset.X["zip"].cat.categories.tolist() == [10001, 10002, 10003]
    assert list(read(TABLE, columns=["job", "zip"]).X) == ["job", "zip"]
    with pytest.raises(InputError, match="no column 'jbo'"):
        read(TABLE, drop=["jbo"])


def test_the_group_is_no_feature_and_must_be_filled(read):
    dataset = read(TABLE, group="zip")
    assert list(dataset.X) == ["job"]
    assert dataset.groups.tolist() == [i % 3 for i in N if i != 7]
    with pytest.raises(InputError, match="row 2 has no value in the group column 'g'"):
        read("a,g,label\n1,p,x\n2,,y\n", group="g")
