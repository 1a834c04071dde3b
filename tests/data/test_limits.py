"""Small files that unpack to far more than the limits allow."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from rulelens._core import memory
from rulelens.errors import InputError

# More than the start from which a file's layout is found.
CSV = "a,label\n" + f"{'1' * 1000},x\n" * 5000
ARFF = "@relation r\n@attribute a numeric\n@attribute label {x,y}\n@data\n"
ROWS = "at most 50,000,000"
LINE = "at most 100,000,000 bytes"
MEGABYTE = 2**20

# Each file's start, what its tail repeats, the megabytes of that tail, and the limit that it must meet.
HUGE_TAILS = {
    "rows.csv.gz": (CSV, "1,x\n", 4000, ROWS),
    "empty_rows.csv.gz": (CSV, "\n", 4000, ROWS),
    "line.csv.gz": (CSV, "a", 4000, LINE),
    "first_line.csv.gz": ("a,label\n", "a", 4000, LINE),
    "columns.csv.gz": ("a,label\n", "1,", 10, "at most 2,000,000 features"),
    "aligned.data.gz": (CSV.replace(",", "  "), "1 x\n", 4000, ROWS),
    "rows.jsonl.gz": ('{"a": 1, "label": "x"}\n', '{"a":1}\n', 4000, ROWS),
    "rows.arff.gz": (ARFF, "1,x\n", 4000, ROWS),
    "sparse.arff.gz": (ARFF, "{}\n", 4000, ROWS),
    "line.arff.gz": (ARFF, "a", 4000, LINE),
    "line.svm.gz": ("1 1:1\n", "1 ", 4000, LINE),
    "texts/sport/line.txt.gz": ("A match.\n", "a", 4000, LINE),
    "new_rows.txt.gz": ("A match.\n", "a\n", 4000, ROWS),
}

READ_UNDER_A_CAP = """
import resource
import sys
from pathlib import Path

import psutil
import sklearn.datasets

from rulelens._core import memory
from rulelens.data.data_settings import DataSettings, FileSettings
from rulelens.data.load import load
from rulelens.data.readers.new_rows import read_rows
from rulelens.errors import InputError
from rulelens.schema import Feature, Schema
from rulelens.schema.vocabulary import Vocabulary

# On a small machine, the free memory would be the first limit to be met.
memory.available_memory = lambda: 2**40
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
schema = Schema((Feature("text:a", "word", source="text"),), (Vocabulary.of_presence("text", ["a"]),))
for name in sys.argv[1:]:
    try:
        if name.startswith("new_rows"):
            read_rows(Path(name), schema, [0], FileSettings(), keep=[])
        else:
            load(DataSettings(path=Path(name).parts[0], target="label"))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_a_huge_tail_is_refused_at_the_stated_limit_under_a_memory_cap(tmp_path):
    for name, (start, repeated, megabytes, _) in HUGE_TAILS.items():
        member = gzip.compress(repeated.encode() * (MEGABYTE // len(repeated)))
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(start.encode()) + member * megabytes)

    command = [sys.executable, "-c", READ_UNDER_A_CAP, *HUGE_TAILS]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    for message, (*_, limit) in zip(finished.stdout.splitlines(), HUGE_TAILS.values(), strict=True):
        assert limit in message


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_the_limit_counts_rows_and_not_the_header_or_lines_within_a_cell(read, monkeypatch, line_end):
    monkeypatch.setattr("rulelens.schema.tables.MAX_ROWS", 2)
    content = 'a,label\n"one\ntwo\nthree",x\nfour,y\n'.replace("\n", line_end)
    assert len(read(content)) == 2
    with pytest.raises(InputError, match="has 3 rows"):
        read(content + "five,y" + line_end)


def test_a_long_line_far_down_a_file_is_read(read):
    document = "a " * 20 * MEGABYTE + "z"
    dataset = read(f"{CSV}{document},y\n", types={"a": "text"})
    assert len(dataset.X["a"].iloc[-1]) == len(document)


def test_a_far_row_of_a_workbook_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr("rulelens.schema.tables.MAX_ROWS", 10_000)
    workbook = openpyxl.Workbook()
    workbook.active.append(["a", "label"])
    workbook.save(tmp_path / "near.xlsx")
    far_row = b'<row r="2000000000"><c><v>1</v></c></row></sheetData>'
    with zipfile.ZipFile(tmp_path / "near.xlsx") as near, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as far:
        for name in near.namelist():
            far.writestr(name, near.read(name).replace(b"</sheetData>", far_row))
    with pytest.raises(InputError, match="at most 10,000"):
        read(None, "far.xlsx")


def test_a_text_that_parquet_stores_once_counts_in_each_row(read, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 10 * MEGABYTE)
    texts = pa.DictionaryArray.from_arrays(np.zeros(1024, np.int32), ["a" * (MEGABYTE // 8)])
    parquet.write_table(pa.table({"label": texts}), tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(InputError, match=r"needs about 0\.1 GB"):
        read(None, "a.parquet")


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_texts_without_a_dictionary_are_read(read, tmp_path, encoding):
    table = pa.table({"job": ["nurse", "pilot"], "label": ["x", "y"]})
    parquet.write_table(table, tmp_path / "a.parquet", use_dictionary=False, column_encoding=encoding)
    assert read(None, "a.parquet").labels.tolist() == ["x", "y"]
