"""ARFF, columns aligned with spaces, and folders of Parquet files."""

import gzip

import arff
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.formats import read_table
from rulelens.errors import InputError

WEKA = r"""% Made up
@RELATION	staff
@ATTRIBUTE	'years\' service'	INTEGER [0,50] % since joining
@attribute "pay grade" { 1, 2, '3' }
@attribute job{clerk,'night nurse, 50%'}
@attribute joined date "yyyyMMdd"
@attribute note string
@attribute label {no,yes}

@DATA
% The first row
1.5,1,clerk,20240131,'it\'s all fine here',yes % checked
?, 3, 'night nurse, 50%', 20240201, "two\nlines of text", no
{0 7, 1 2, 3 20240202, 4 'and one more note'}
"""
SPARSE = """@relation words
@attribute label {ham,spam}
@attribute free numeric
@attribute win {0,1}
@attribute count numeric
@data
{0 spam, 1 2.5, 2 1, 3 4}
{3 1}
{0 ?, 1 9, 3 1}
{0 spam, 2 1}
"""


def cells(dataset):
    return dataset.X.astype(object).where(dataset.X.notna(), None).to_dict("list")


@pytest.mark.parametrize("content", [WEKA, "\ufeff" + WEKA.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_arff_columns_are_read_as_declared(read, content):
    dataset = read(gzip.compress(content.encode()), "a.arff.gz")
    assert cells(dataset) == {
        "years' service": [1.5, None, 7],
        "pay grade": [1, 3, 2],
        "job": ["clerk", "night nurse, 50%", "clerk"],
        "note": ["it's all fine here", "two\nlines of text", "and one more note"],
    }
    assert dataset.X["pay grade"].dtype == "category"
    assert dataset.labels.tolist() == ["yes", "no", "no"]
    assert "left out as date: joined" in dataset.notes


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.text("ab ,'\"%{}\\\né", max_size=6).map("< {} >".format), min_size=1, max_size=4))
def test_any_strings_that_are_written_as_arff_come_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("arff") / "a.arff"
    rows = [[text, 1] for text in texts]
    content = {"relation": "r", "attributes": [("text", "STRING"), ("n", "REAL")], "data": rows}
    path.write_text(arff.dumps(content), encoding="utf-8")
    assert read_table(path, FileSettings())["text"].to_pylist() == texts


def test_sparse_arff_stays_sparse_and_an_omitted_class_is_the_first(read):
    dataset = read(SPARSE, "a.arff", weight="count")
    assert sparse.issparse(dataset.X)
    assert dataset.feature_names == ["free", "win"]
    np.testing.assert_array_equal(dataset.X.toarray(), [[2.5, 1], [0, 0]])
    assert dataset.labels.tolist() == ["spam", "ham"]
    assert dataset.weights.tolist() == [4, 1]


def test_sparse_arff_with_categories_or_gaps_becomes_a_table(read):
    dataset = read(SPARSE.replace("{0,1}", "{2,1}").replace("{3 1}", "{3 ?}"), "a.arff")
    assert cells(dataset) == {"free": [2.5, 0, 0], "win": [1, 2, 1], "count": [4, None, 0]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,label\n1,x\n", "no line @data.*csv"),
        (WEKA.replace("note string", "note relational"), r"line 7 .*'numeric'"),
        (WEKA.replace("1.5,1,clerk", "1.5,1,pilot"), "line 12 .*does not list"),
        (WEKA.replace("1.5,1,", "many,1,"), "line 12 .*no number"),
        (WEKA.replace("1.5,1,", "1,"), "line 12 .*one value for each"),
        (WEKA.replace("note string", "job string"), "line 7 .*repeats the name"),
        (WEKA.partition("% The first")[0], "empty"),
        (SPARSE.replace("{3 1}", "{9 1}"), "line 8 .*one value for each"),
        (SPARSE.replace("{3 1}", "{3 1}, {0.5}"), "line 8 .*no weight"),
    ],
    ids=range(9),
)
def test_bad_arff_names_the_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "a.arff")


ALIGNED = '  18.0   8  "amc rebel"  x \n   9.5  12  vw           y\n\n  ?      4  vw           x\n'


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (ALIGNED, {}),
        (ALIGNED.replace("8  ", "8\t").replace("\n", "\r\n"), {"separator": " "}),
        ('18.0 8 "amc rebel" x\n9.5 12 vw y\n 4 vw x\n', {"separator": " "}),
    ],
    ids=["detected", "with tabs", "single spaces around an empty cell"],
)
def test_columns_aligned_with_spaces(read, content, options):
    dataset = read(content, "a.data", target="x3", file={"header_row": 0, **options})
    assert cells(dataset) == {"x0": [18, 9.5, None], "x1": [8, 12, 4], "x2": ["amc rebel", "vw", "vw"]}


def test_an_aligned_row_with_a_gap_is_refused_and_texts_are_not_cut_at_spaces(read):
    with pytest.raises(InputError, match="line 4 has 2 cells"):
        read("a  b   label\n1  22  x\n3  44  y\n5      x\n", "a.data", file={"separator": " "})
    for name, texts in ("full name", ["Ada King", "Alan Turing"]), ("note", ["paid 2 bills", "owes 3 bills"] * 9):
        assert cells(read("\n".join([name, *texts]), target=None)) == {name: texts}


def test_a_parquet_folder_is_read_in_order_with_its_partitions(read, tmp_path):
    parts = {"shop=007/label=a%2Fb/part.2": [1, 2], "shop=007/label=a%2Fb/part.10": [2.5], "shop=12/label=c/p": [4]}
    for name, sizes in {**parts, "_temporary/p": [9]}.items():
        (path := tmp_path / "sales" / f"{name}.parquet").parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"size": sizes}).to_parquet(path)
    (tmp_path / "sales" / "_SUCCESS").touch()
    dataset = read(None, "sales")
    assert cells(dataset) == {"size": [1, 2, 2.5, 4], "shop": ["007", "007", "007", "12"]}
    assert dataset.labels.tolist() == ["a/b", "a/b", "a/b", "c"]

    for other, message in [({"price": [1]}, "only one of.*'price', 'size'"), ({"size": ["big"]}, "different types")]:
        pd.DataFrame(other).to_parquet(tmp_path / "sales" / "other.parquet")
        with pytest.raises(InputError, match=message):
            read(None, "sales")


@pytest.mark.parametrize("content", [WEKA, SPARSE], ids=["dense", "sparse"])
def test_arff_keeps_the_limits(read, monkeypatch, content):
    monkeypatch.setattr("rulelens.schema.tables.MAX_ROWS", 2)
    with pytest.raises(InputError, match="at most 2"):
        read(content, "a.arff")


def test_ordered_categories_keep_their_order(read, tmp_path):
    sizes = pd.Categorical(["large", "small", "large"], ["small", "medium", "large"], ordered=True)
    pd.DataFrame({"size": sizes, "label": ["x", "y", "x"]}).to_parquet(tmp_path / "a.parquet")
    assert read(None, "a.parquet").X["size"].dtype == pd.CategoricalDtype(["small", "large"], ordered=True)
