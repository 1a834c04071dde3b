import gzip
import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from rulelens._core import memory
from rulelens.errors import InputError

CLEAN = "age,income,job,code,label\n34,1200.5,clerk,007,yes\n41,2300.25,žák,012,no\n29,,NA,007,yes\n"
EXPECTED = {
    "age": [34, 41, 29],
    "income": [1200.5, 2300.25, None],
    "job": ["clerk", "žák", "NA"],
    "code": ["007", "012", "007"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_clean(dataset):
    assert dataset.X.astype(object).where(dataset.X.notna(), None).to_dict("list") == EXPECTED
    assert dataset.labels.tolist() == ["yes", "no", "yes"]


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("2300", "2.300"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "currency": CLEAN.replace("1200.5", "$1200.5").replace("2300.25", "$2300.25"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("yes\n", "yes\n\n   \n,,,,\n"),
    "title": "Staff report\n\n" + CLEAN,
    "padded title": "\ufeffStaff report,,,,\r\nExported,2024-01-02,,,\r\n,,,,\r\n" + CLEAN,
    "group names": "Person,Money,Work,Work,Outcome\n" + CLEAN,
    "excel's separator line": "sep=;\n" + EUROPEAN,
    "question mark": CLEAN.replace(",,", ", ?,"),
    "NA among numbers": CLEAN.replace(",,", ",NA,"),
    "padded cells": CLEAN.replace(",", " ,  "),
    "no-break spaces": CLEAN.replace("clerk", "\u00a0clerk\u3000"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"),
    "totals": CLEAN + "Total,3500.75,,,\n",
    "target in capitals": CLEAN.replace("label", "LABEL"),
    "decomposed accents": CLEAN.replace("žá", "z\u030ca\u0301"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, content):
    assert_clean(read(content))


@pytest.mark.parametrize("name", ["a.CSV.gz", "a.tsv.gz", "a.parquet", "a.xlsx", "a.jsonl", "a.jsonl.gz"])
def test_every_format_gives_the_same_data_set(read, tmp_path, name):
    frame, path = pd.DataFrame({**EXPECTED, "label": ["yes", "no", "yes"]}, index=[5, 3, 9]), tmp_path / name
    if name == "a.parquet":
        frame.to_parquet(path)
    elif name == "a.xlsx":
        frame.to_excel(path, index=False, startrow=2, startcol=1)
    elif "jsonl" in name:
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, index=False, sep="\t" if "tsv" in name else ",")
    assert_clean(dataset := read(None, name))
    assert dataset.fingerprint == read(CLEAN).fingerprint != read(CLEAN.replace("34", "35")).fingerprint


REFUSED = {
    "encoding": (CLEAN.encode("cp1250"), "--encoding", {"encoding": "cp1250"}),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "marker": (CLEAN.replace(",,", ",#DIV/0!,"), "'income'.*row 3.*--missing='#DIV/0!'", {"missing": ["#DIV/0!"]}),
}


@pytest.mark.parametrize(("content", "message", "option"), REFUSED.values(), ids=REFUSED)
def test_the_message_names_the_option_that_corrects_the_file(read, content, message, option):
    with pytest.raises(InputError, match=message):
        read(content)
    assert_clean(read(content, file=option))


@pytest.mark.parametrize("encoding", ["UTF-8", "utf8"])
def test_a_byte_order_mark_is_skipped_however_the_encoding_is_spelt(read, encoding):
    assert_clean(read("\ufeff" + CLEAN, file={"encoding": encoding}))


def test_parquet_decimals_are_the_nearest_floats_and_uuids_are_left_out(read, tmp_path):
    prices, keys = [Decimal(cents) / 100 for cents in range(300)], pa.array([b"\xff" * 16] * 300, pa.binary(16))
    columns = {"price": prices, "hash": keys, "key": keys.cast(pa.uuid()), "label": ["x", "y"] * 150}
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert read(None, "a.parquet").X.to_dict("list") == {"price": [cents / 100 for cents in range(300)]}


def test_ambiguous_numbers_follow_the_other_columns_or_ask(read):
    content = "a;label\n1,234;x\n5,678;y\n"
    with pytest.raises(InputError, match=r"'1,234'.*1\.234 or 1234.*--decimal"):
        read(content)
    assert read(content, file={"decimal": ","}).X["a"].tolist() == [1.234, 5.678]
    assert read(content, file={"decimal": "."}).X["a"].tolist() == [1234, 5678]
    assert read("a;b;label\n1.234;0,5;x\n5.678;1,25;y\n").X["a"].tolist() == [1234, 5678]
    assert read("a;label\n1.234;x\n5.678;y\n").X["a"].tolist() == [1.234, 5.678]


def test_a_stray_quote_swallows_no_rows(read):
    content = 'label\ttext\nx\t"so it goes\ny\tand on it goes\nx\t"and so on\ny\tto the end\n'
    with pytest.raises(InputError, match=r"line 2 opens a quote.*--quote"):
        read(content)
    assert read(content, file={"quote": ""}).X["text"].tolist()[::2] == ['"so it goes', '"and so on']


def test_texts_may_be_long_and_span_lines(read):
    text = "one; two; three\n" * 20_000 + "end"
    assert read(f'text,label\n"{text}",x\n"a, ""b"" c",y\n').X["text"].tolist() == [text, 'a, "b" c']


def test_a_file_without_a_header(read):
    with pytest.raises(InputError, match="--header-row 0"):
        read("5.1,3.5,x\n4.9,3.0,y\n")
    assert read("5.1,3.5,x\n4.9,3.0,y\n", target="x2", file={"header_row": 0}).X["x0"].tolist() == [5.1, 4.9]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (None, "a.csv", "does not exist"),
        ("", "a.csv", "empty"),
        ("a,label\n", "a.csv", "no rows"),
        ("a,b\n1,x\n", "a.csv", "no column 'label'.*'a', 'b'"),
        ("a,a,label\n1,2,x\n", "a.csv", "more than one column is named 'a'"),
        ("a,label\n1,x\n2,y\n3,x,7\n", "a.csv", "line 4 has 3 cells"),
        ("a,label\n1,x\n2,x\n", "a.csv", "one class"),
        ("a,label\n1,\n2,?\n", "a.csv", "'label' is empty"),
        ("a,label\n1,x\ninf,y\n", "a.csv", "'a'.*row 2.*infinite"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "a.csv.gz", "cannot read"),
        ("not a workbook", "a.xlsx", "cannot read"),
        ("not parquet", "a.parquet", "cannot read"),
        ('{"a": 1}\n{"a": ', "a.jsonl", "line 2 is not JSON"),
        ("1 2:x", "a.svmlight", "cannot read"),
        ("anything", "a.pkl", "save the data as"),
        (b"\xff", "a.xlsm", "save the data as"),
    ],
)
def test_bad_files_name_the_cause(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_the_sheet_with_the_target_is_read_and_two_such_sheets_ask(read):
    book = openpyxl.Workbook()
    book.active.append(["Read", "me"])
    for name, value in (("2023", 1.234), ("2024", 5.678)):
        sheet = book.create_sheet(name)
        for row in (["a", "label"], [value, "x"], [2, "y"]):
            sheet.append(row)
        book.save(saved := io.BytesIO())
        if name == "2023":
            assert read(saved.getvalue(), "a.xlsx").X["a"][0] == 1.234
    with pytest.raises(InputError, match=r"'2023', '2024'.*--sheet"):
        read(saved.getvalue(), "a.xlsx")
    assert read(None, "a.xlsx", file={"sheet": "2024", "decimal": ","}).X["a"][0] == 5.678


def test_svmlight_stays_sparse_and_keeps_its_indices(read):
    dataset = read("1 1:0.5 3:2\n-1 2:1\n", "a.svm")
    assert sparse.issparse(dataset.X)
    assert dataset.feature_names == ["f1", "f2", "f3"]
    assert repr(dataset.labels.tolist()) == "[1, -1]"
    np.testing.assert_array_equal(dataset.X.toarray(), [[0.5, 0, 2], [0, 1, 0]])


def test_a_folder_of_texts_per_class(read, tmp_path):
    for name, text in {"cat/1.txt": "purr", "dog/old/2.txt": "\ufeffhaf", "dog/.DS_Store": "", "README": "x"}.items():
        (path := tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    dataset = read(None, "pets", target=None)
    assert dataset.X.to_dict("list") == {"text": ["purr", "haf"]}
    assert dataset.labels.tolist() == ["cat", "dog"]
    assert list(dataset.text_specs) == ["text"]


def test_too_many_rows_are_refused_from_the_start_of_the_file(read, monkeypatch):
    monkeypatch.setattr("rulelens.schema.tables.MAX_ROWS", 200_000)
    rows = ("1" * 40 + ",x\n") * 250_000
    with pytest.raises(InputError, match="at most 200,000"):
        read("a,label\n" + rows + "a,line,that,is,never,reached\n")


def test_too_many_features_are_refused(read):
    with pytest.raises(InputError, match="2,000,000,000 features"):
        read("1 1:1\n0 2000000000:1\n", "a.svm")


def test_data_beyond_the_free_memory_is_refused(read, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 100)
    with pytest.raises(InputError, match="memory"):
        read(CLEAN)
